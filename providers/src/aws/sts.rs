//! The Security Token Service, which takes forms and answers in XML.

use aws_credential_types::Credentials;
use bursar_api::meta::StringMap;
use url::Url;

use super::client::{self, Region, Service};
use crate::{
    Result,
    access::Access,
    net::{Http, Request, Response, tls::Tls},
};

/// Trust policies may name it in a condition.
const SESSION_NAME: &str = "external-secrets-provider-aws";

static SERVICE: Service = Service {
    provider: "AWS/STS",
    title: "AWS STS",
    host: "sts",
    signing_name: "sts",
    target: "",
    variables: ["AWS_STS_ENDPOINT", "AWS_ENDPOINT_URL_STS"],
    is_absent: |_, _| false,
};

#[derive(Clone, Default)]
pub(crate) struct Role {
    pub arn: String,
    pub external_id: String,
    pub tags: StringMap,
    pub transitive_tag_keys: Vec<String>,
}

impl Role {
    pub fn named(arn: &str) -> Self {
        Self { arn: arn.into(), ..Self::default() }
    }
}

pub(crate) struct Sts {
    http: Http,
    url: Url,
    region: Region,
}

/// The text of the first element of this name. STS's values are tokens and dates, which need no unescaping.
pub(super) fn element<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    let (_, rest) = str::from_utf8(&response.body).ok()?.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0.trim())
}

impl Sts {
    pub fn new(access: &Access, region: &Region) -> Result<Self> {
        let mut http = access.http(SERVICE.provider, SERVICE.title, Tls::default())?;
        http.is_throttled = client::is_throttled;
        Ok(Self { http, url: SERVICE.endpoint(access.environment(), region)?, region: region.clone() })
    }

    pub async fn assume_with_token(&self, arn: &str, token: &str) -> Result<Credentials> {
        let input = [("RoleArn", arn), ("RoleSessionName", SESSION_NAME), ("WebIdentityToken", token)];
        let outcome = self.call("AssumeRoleWithWebIdentity", &input, None).await;
        outcome.map_err(|error| error.during(format!("cannot assume role {arn}")))
    }

    pub async fn assume(&self, role: &Role, credentials: &Credentials) -> Result<Credentials> {
        let mut input = vec![("RoleArn".to_owned(), role.arn.as_str()), ("RoleSessionName".into(), SESSION_NAME)];
        if !role.external_id.is_empty() {
            input.push(("ExternalId".into(), &role.external_id));
        }
        for (number, (key, value)) in (1..).zip(&role.tags) {
            input.push((format!("Tags.member.{number}.Key"), key));
            input.push((format!("Tags.member.{number}.Value"), value));
        }
        for (number, key) in (1..).zip(&role.transitive_tag_keys) {
            input.push((format!("TransitiveTagKeys.member.{number}"), key));
        }
        let input: Vec<_> = input.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let outcome = self.call("AssumeRole", &input, Some(credentials)).await;
        outcome.map_err(|error| error.during(format!("cannot assume role {}", role.arn)))
    }

    /// An action that answers with credentials.
    pub async fn call(
        &self,
        action: &'static str,
        input: &[(&str, &str)],
        signer: Option<&Credentials>,
    ) -> Result<Credentials> {
        let form = [&[("Action", action), ("Version", "2011-06-15")], input].concat();
        let mut request = Request::post(action, self.url.clone()).chosen_by_operator().repeatable().form(&form);
        if let Some(signer) = signer {
            request = client::sign(request, signer, self.region.as_str(), SERVICE.signing_name)?;
        }
        let response = self.http.send(&request).await?;
        if !response.status.is_success() {
            return Err(client::failure(&response));
        }
        let field = |name| element(&response, name).ok_or_else(|| response.nonsense());
        let expiry: jiff::Timestamp = field("Expiration")?.parse().map_err(|_| response.nonsense())?;
        let expiry = expiry.try_into().map_err(|_| response.nonsense())?;
        let token = Some(field("SessionToken")?.into());
        Ok(Credentials::new(field("AccessKeyId")?, field("SecretAccessKey")?, token, Some(expiry), "sts"))
    }
}
