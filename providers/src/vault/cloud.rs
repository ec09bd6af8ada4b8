//! Vault logins that prove a cloud identity: `iam` for AWS and `gcp` for Google.

#[cfg(feature = "gcp")]
pub(super) use gcp::Gcp;
#[cfg(feature = "aws")]
pub(super) use iam::Iam;
#[cfg(not(feature = "gcp"))]
pub(super) use left_out::LeftOut as Gcp;
#[cfg(not(feature = "aws"))]
pub(super) use left_out::LeftOut as Iam;
use serde::Deserialize;
use serde_json::json;

use super::auth::Proof;
use crate::{
    Error, Result,
    access::Access,
    settings::{Checker, or, required},
};

#[cfg(feature = "aws")]
mod iam {
    use std::collections::BTreeMap;

    use base64::{Engine, prelude::BASE64_STANDARD};

    use super::*;
    use crate::{
        aws::{
            client::{Region, sign},
            credentials::{Auth, Jwt, Keys, Session},
            sts::Role,
        },
        net::{Request, header_value, parse_url},
    };

    #[derive(Clone, Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    pub(crate) struct Iam {
        path: String,
        vault_role: String,
        region: String,
        role: String,
        #[serde(rename = "externalID")]
        external_id: String,
        #[serde(rename = "vaultAwsIamServerID")]
        server_id: String,
        jwt: Option<Jwt>,
        secret_ref: Option<Keys>,
    }

    impl Iam {
        fn auth(&self) -> Auth {
            Auth { jwt: self.jwt.clone(), secret_ref: self.secret_ref.clone() }
        }

        fn region(&self) -> Result<Region> {
            Region::parse(or(&self.region, "us-east-1"))
        }

        pub(in crate::vault) fn check(&self, checker: &mut Checker) -> Result<()> {
            required("auth.iam.vaultRole", &self.vault_role)?;
            self.region()?;
            self.auth().check("auth.iam", checker)
        }

        /// A signed GetCallerIdentity request, which Vault sends on to AWS.
        pub(in crate::vault) async fn proof(&self, access: &Access) -> Result<Proof> {
            let region = self.region()?;
            let role = (!self.role.is_empty())
                .then(|| Role { external_id: self.external_id.clone(), ..Role::named(&self.role) });
            let credentials =
                Session::new(access.clone(), region.clone(), self.auth(), Vec::from_iter(role))?.credentials().await?;
            // Vault asks the global endpoint unless it is configured otherwise, and that signs as us-east-1.
            let url = match region.as_str() {
                "us-east-1" => "https://sts.amazonaws.com/".into(),
                other => format!("https://sts.{other}.{}/", region.domain()),
            };
            let mut request = Request::post("GetCallerIdentity", parse_url("region", &url)?)
                .form(&[("Action", "GetCallerIdentity"), ("Version", "2011-06-15")]);
            if !self.server_id.is_empty() {
                request =
                    request.header("x-vault-aws-iam-server-id", header_value("vaultAwsIamServerID", &self.server_id)?);
            }
            let request = sign(request, &credentials, region.as_str(), "sts")?;
            let headers: BTreeMap<_, _> = request
                .headers
                .iter()
                .map(|(name, value)| (as_go_spells(name.as_str()), [value.to_str().ok()]))
                .collect();
            let headers = serde_json::to_string(&headers).map_err(|_| Error::misconfigured("cannot encode headers"))?;
            let body = json!({
                "role": self.vault_role,
                "iam_http_request_method": "POST",
                "iam_request_url": BASE64_STANDARD.encode(url),
                "iam_request_body": BASE64_STANDARD.encode(&request.body),
                "iam_request_headers": BASE64_STANDARD.encode(headers),
            });
            Ok(Proof::login(or(&self.path, "aws"), body))
        }
    }

    /// `X-Amz-Date`: Vault looks some headers up by exactly that spelling.
    fn as_go_spells(name: &str) -> String {
        let capitalised =
            |word: &str| word.get(..1).unwrap_or_default().to_uppercase() + word.get(1..).unwrap_or_default();
        name.split('-').map(capitalised).collect::<Vec<_>>().join("-")
    }
}

#[cfg(feature = "gcp")]
mod gcp {
    use super::*;
    use crate::{
        gcp::{
            auth::{Auth, KeySecret, WorkloadIdentity, bound_account},
            google::Google,
        },
        settings::AccountRef,
    };

    #[derive(Clone, Default, Deserialize)]
    #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
    pub(crate) struct Gcp {
        path: String,
        role: String,
        #[serde(rename = "projectID")]
        project_id: String,
        location: String,
        secret_ref: Option<KeySecret>,
        workload_identity: Option<WorkloadIdentity>,
        /// Short for `workloadIdentity` in the operator's own cluster.
        service_account_ref: Option<AccountRef>,
    }

    impl Gcp {
        fn auth(&self) -> Auth {
            let short = |service_account_ref| WorkloadIdentity { service_account_ref, ..WorkloadIdentity::default() };
            let mut workload_identity = self.workload_identity.clone().or(self.service_account_ref.clone().map(short));
            if let Some(identity) = workload_identity.as_mut().filter(|identity| identity.cluster_location.is_empty()) {
                identity.cluster_location = self.location.clone();
            }
            Auth { secret_ref: self.secret_ref.clone(), workload_identity, workload_identity_federation: None }
        }

        pub(in crate::vault) fn check(&self, checker: &mut Checker) -> Result<()> {
            required("auth.gcp.role", &self.role)?;
            self.auth().check("auth.gcp", checker)
        }

        /// A JWT that a service account has signed, or else the node's identity token.
        pub(in crate::vault) async fn proof(&self, access: &Access) -> Result<Proof> {
            let (google, audience) = (Google::new(access.clone())?, format!("vault/{}", self.role));
            // Vault refuses one that lasts over 15 minutes.
            let expiry = jiff::Timestamp::now().as_second() + 600;
            let claims = |email: &str| json!({ "sub": email, "aud": audience, "exp": expiry });
            let jwt = match self.auth() {
                Auth { secret_ref: Some(secret), .. } => {
                    let key = secret.key(access).await?;
                    key.sign(&claims(&key.client_email))?
                }
                Auth { workload_identity: Some(identity), .. } => {
                    let email = bound_account(access, &identity.service_account_ref).await?.ok_or_else(|| {
                        Error::misconfigured("the ServiceAccount lacks the annotation iam.gke.io/gcp-service-account")
                    })?;
                    let (token, _) = identity.token(&google, &self.project_id).await?;
                    google.sign_jwt(&token, &email, &claims(&email)).await?
                }
                _ => {
                    access.ambient("the operator's Google identity")?;
                    let request = google.metadata_request("instance/service-accounts/default/identity")?;
                    google
                        .text(request.query("audience", &format!("http://{audience}")).query("format", "full"))
                        .await?
                }
            };
            Ok(Proof::login(or(&self.path, "gcp"), json!({ "role": self.role, "jwt": jwt })))
        }
    }
}

#[cfg(not(all(feature = "aws", feature = "gcp")))]
mod left_out {
    use super::*;

    /// Stands for a login whose cloud is not compiled in.
    #[derive(Clone, Deserialize)]
    pub(crate) struct LeftOut {}

    fn refusal() -> Error {
        Error::unsupported("the cloud that auth.iam or auth.gcp needs was left out of this build")
    }

    impl LeftOut {
        pub(in crate::vault) fn check(&self, _: &mut Checker) -> Result<()> {
            Err(refusal())
        }

        pub(in crate::vault) async fn proof(&self, _: &Access) -> Result<Proof> {
            Err(refusal())
        }
    }
}
