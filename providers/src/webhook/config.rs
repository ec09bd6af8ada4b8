//! The settings of a webhook, and their static checks. All of its templates count as secret values.

use std::time::Duration;

use bursar_api::meta::StringMap;
use http::Method;
use serde::Deserialize;

use crate::{
    Error, Result,
    net::{header_name, parse_url},
    settings::{CaProvider, Checker, KeyRef, ReferenceKind, required},
    store::parse_duration,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    pub url: String,
    method: String,
    pub body: String,
    pub headers: StringMap,
    pub result: Selection,
    timeout: String,
    pub secrets: Vec<NamedSecret>,
    pub auth: Auth,
    pub ca_bundle: String,
    pub ca_provider: Option<CaProvider>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Selection {
    pub json_path: String,
}

/// Templates see every key of the Secret, under `name`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct NamedSecret {
    pub name: String,
    pub secret_ref: KeyRef,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Auth {
    pub ntlm: Option<Ntlm>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Ntlm {
    pub username_secret: KeyRef,
    pub password_secret: KeyRef,
}

impl Config {
    pub fn check(&self, checker: &mut Checker) -> Result<()> {
        required("url", &self.url)?;
        if !self.url.contains("{{") {
            parse_url("url", &self.url)?;
        }
        self.method(Method::GET)?;
        self.timeout()?;
        self.headers.keys().try_for_each(|name| header_name(name).map(drop))?;
        checker.ca(&self.ca_bundle, self.ca_provider.as_ref())?;
        for (index, NamedSecret { secret_ref, .. }) in self.secrets.iter().enumerate() {
            let field = format!("secrets[{index}].secretRef");
            checker.fixed_namespace(&field, &secret_ref.namespace)?;
            checker.object(&field, ReferenceKind::Secret, &secret_ref.namespace, &secret_ref.name)?;
        }
        let Some(Ntlm { username_secret, password_secret }) = &self.auth.ntlm else { return Ok(()) };
        [("auth.ntlm.usernameSecret", username_secret), ("auth.ntlm.passwordSecret", password_secret)]
            .into_iter()
            .try_for_each(|(field, secret)| {
                checker.fixed_namespace(field, &secret.namespace).and(checker.secret(field, secret))
            })
    }

    pub fn method(&self, default: Method) -> Result<Method> {
        if self.method.is_empty() {
            return Ok(default);
        }
        self.method.to_uppercase().parse().map_err(|_| Error::misconfigured("method is not an HTTP method"))
    }

    /// `None` when it is absent or zero.
    pub fn timeout(&self) -> Result<Option<Duration>> {
        let timeout = parse_duration("timeout", crate::settings::or(&self.timeout, "0"))?;
        Ok(Some(timeout).filter(|timeout| !timeout.is_zero()))
    }

    pub fn request_templates(&self) -> impl Iterator<Item = &String> {
        [&self.url, &self.body].into_iter().chain(self.headers.values())
    }

    pub fn request_may_use(&self, field: &str) -> bool {
        self.request_templates().any(|template| may_use(template, field))
    }
}

/// False only when the template cannot see `.remoteRef.<field>`: it neither names it nor handles what holds it.
pub(super) fn may_use(template: &str, field: &str) -> bool {
    let starts_name = |text: &str| text.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    // Text before the first action cannot see anything.
    let Some((_, actions)) = template.split_once("{{") else { return false };
    actions.contains(&format!(".{field}"))
        || actions.split(['.', '$']).skip(1).any(|after| !starts_name(after))
        || actions.split("remoteRef").skip(1).any(|after| !after.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_may_use_whatever_it_can_reach() {
        for (template, expected) in [
            ("https://a.example/property", false),
            ("https://a.example/{{ .remoteRef.key }}?t={{ .auth.token | b64enc }}", false),
            ("{{ .remoteRef.property }}", true),
            ("{{ with .remoteRef }}{{ .key }}{{ end }}", true),
            (r#"{{ index .remoteRef "property" }}"#, true),
            ("{{ toJson . }}", true),
            ("{{toJson $}}", true),
        ] {
            assert_eq!(may_use(template, "property"), expected, "{template}");
        }
    }
}
