//! Vault's login methods: what each is configured with, and what it sends.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::cloud::{Gcp, Iam};
use crate::{
    Error, ErrorClass, Result,
    access::Access,
    settings::{AccountRef, Checker, KeyRef, or, required},
};

const OWN_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// The shortest life that TokenRequest grants.
const JWT_SECONDS: u64 = 600;

/// Of several methods, the first in this order is used.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Auth {
    pub namespace: Option<String>,
    token_secret_ref: Option<KeyRef>,
    app_role: Option<AppRole>,
    kubernetes: Option<Kubernetes>,
    ldap: Option<Password>,
    user_pass: Option<Password>,
    jwt: Option<Jwt>,
    cert: Option<Cert>,
    iam: Option<Iam>,
    gcp: Option<Gcp>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct AppRole {
    path: String,
    role_id: String,
    role_ref: Option<KeyRef>,
    secret_ref: KeyRef,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Kubernetes {
    mount_path: String,
    role: String,
    service_account_ref: Option<AccountRef>,
    secret_ref: Option<KeyRef>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Password {
    path: String,
    username: String,
    secret_ref: KeyRef,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Jwt {
    path: String,
    role: String,
    secret_ref: Option<KeyRef>,
    kubernetes_service_account_token: Option<AccountToken>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct AccountToken {
    service_account_ref: AccountRef,
    audiences: Option<Vec<String>>,
    expiration_seconds: Option<u64>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Cert {
    path: String,
    client_cert: KeyRef,
    secret_ref: KeyRef,
    vault_role: String,
}

enum Method<'a> {
    Token(&'a KeyRef),
    AppRole(&'a AppRole),
    Kubernetes(&'a Kubernetes),
    /// With the field's name, which in lower case is also the default mount.
    Password(&'static str, &'a Password),
    Jwt(&'a Jwt),
    Cert(&'a Cert),
    Iam(&'a Iam),
    Gcp(&'a Gcp),
}

/// What gets a client its token.
pub(super) enum Proof {
    /// Somebody else's, so neither renewed nor revoked.
    Token(String),
    /// A POST to `auth/<mount>/login[/<user>]`.
    Login { mount: String, user: Option<String>, body: Value },
}

impl Proof {
    pub fn login(mount: &str, body: Value) -> Self {
        Self::Login { mount: mount.into(), user: None, body }
    }
}

impl Auth {
    fn methods(&self) -> impl Iterator<Item = Method<'_>> {
        let methods = [
            self.token_secret_ref.as_ref().map(Method::Token),
            self.app_role.as_ref().map(Method::AppRole),
            self.kubernetes.as_ref().map(Method::Kubernetes),
            self.ldap.as_ref().map(|ldap| Method::Password("ldap", ldap)),
            self.user_pass.as_ref().map(|user| Method::Password("userPass", user)),
            self.jwt.as_ref().map(Method::Jwt),
            self.cert.as_ref().map(Method::Cert),
            self.iam.as_ref().map(Method::Iam),
            self.gcp.as_ref().map(Method::Gcp),
        ];
        methods.into_iter().flatten()
    }

    fn method(&self) -> Result<Method<'_>> {
        self.methods().next().ok_or_else(|| Error::misconfigured("auth names no login method"))
    }

    /// Whether it names one method, and one that OpenBao stores have.
    pub fn suits_openbao(&self) -> bool {
        let mut methods = self.methods();
        matches!(
            (methods.next(), methods.next()),
            (Some(Method::Token(_) | Method::AppRole(_) | Method::Password("userPass", _)), None)
        )
    }

    pub fn client_identity(&self) -> Option<(KeyRef, KeyRef)> {
        let Ok(Method::Cert(cert)) = self.method() else { return None };
        Some((cert.client_cert.or_key("tls.crt"), cert.secret_ref.or_key("tls.key")))
    }

    pub fn check(&self, checker: &mut Checker) -> Result<()> {
        match self.method()? {
            Method::Token(token) => checker.secret("auth.tokenSecretRef", token),
            Method::AppRole(AppRole { role_id, role_ref, secret_ref, .. }) => {
                match role_ref {
                    Some(role) if role_id.is_empty() => checker.secret("auth.appRole.roleRef", role)?,
                    _ => required("auth.appRole.roleId or roleRef", role_id)?,
                }
                checker.secret("auth.appRole.secretRef", secret_ref)
            }
            Method::Kubernetes(Kubernetes { role, service_account_ref, secret_ref, .. }) => {
                required("auth.kubernetes.role", role)?;
                match (service_account_ref, secret_ref) {
                    (None, Some(secret)) => checker.secret("auth.kubernetes.secretRef", &secret.or_key("token")),
                    (account, _) => checker.account("auth.kubernetes.serviceAccountRef", account.as_ref()),
                }
            }
            Method::Password(field, Password { username, secret_ref, .. }) => {
                required(&format!("auth.{field}.username"), username)?;
                checker.secret(&format!("auth.{field}.secretRef"), secret_ref)
            }
            Method::Jwt(jwt) => match (&jwt.secret_ref, &jwt.kubernetes_service_account_token) {
                (Some(secret), _) => checker.secret("auth.jwt.secretRef", secret),
                (None, Some(AccountToken { service_account_ref: account, .. })) => {
                    checker.account("auth.jwt.kubernetesServiceAccountToken.serviceAccountRef", account)
                }
                (None, None) => Err(Jwt::no_source()),
            },
            Method::Iam(iam) => iam.check(checker),
            Method::Gcp(gcp) => gcp.check(checker),
            Method::Cert(cert) => {
                checker.secret("auth.cert.clientCert", &cert.client_cert.or_key("tls.crt"))?;
                checker.secret("auth.cert.secretRef", &cert.secret_ref.or_key("tls.key"))
            }
        }
    }

    pub(super) async fn proof(&self, access: &Access) -> Result<Proof> {
        Ok(match self.method()? {
            Method::Token(token) => Proof::Token(access.token(token).await?),
            Method::AppRole(AppRole { path, role_id, role_ref, secret_ref }) => {
                let role_id = match role_ref {
                    Some(role) if role_id.is_empty() => access.token(role).await?,
                    _ => role_id.trim().into(),
                };
                let body = json!({ "role_id": role_id, "secret_id": access.token(secret_ref).await? });
                Proof::login(or(path, "approle"), body)
            }
            Method::Kubernetes(kubernetes) => {
                let body = json!({ "role": kubernetes.role, "jwt": kubernetes.jwt(access).await? });
                Proof::login(or(&kubernetes.mount_path, "kubernetes"), body)
            }
            Method::Password(field, Password { path, username, secret_ref }) => Proof::Login {
                mount: or(path, &field.to_lowercase()).into(),
                user: Some(username.clone()),
                body: json!({ "password": access.text(secret_ref).await? }),
            },
            Method::Jwt(jwt) => {
                Proof::login(or(&jwt.path, "jwt"), json!({ "role": jwt.role.trim(), "jwt": jwt.jwt(access).await? }))
            }
            Method::Iam(iam) => iam.proof(access).await?,
            Method::Gcp(gcp) => gcp.proof(access).await?,
            Method::Cert(cert) => Proof::login(or(&cert.path, "cert"), json!({ "name": cert.vault_role })),
        })
    }
}

impl Kubernetes {
    async fn jwt(&self, access: &Access) -> Result<String> {
        match (&self.service_account_ref, &self.secret_ref) {
            (Some(account), _) => match access.account_token(account, &[], Duration::from_secs(JWT_SECONDS)).await {
                Err(refusal) if refusal.class == ErrorClass::Denied && access.context.tokens.is_none() => {
                    stored_token(access, account).await.ok_or(refusal)
                }
                outcome => outcome,
            },
            (None, Some(secret)) => access.token(&secret.or_key("token")).await,
            (None, None) => access.ambient_file("the operator's ServiceAccount token", OWN_TOKEN).await,
        }
    }
}

/// For an operator that may not request tokens: a long-lived one from a Secret that the account lists.
async fn stored_token(access: &Access, account: &AccountRef) -> Option<String> {
    for name in access.account(account).await.ok()?.secrets {
        let reference = KeyRef { name, namespace: account.namespace.clone(), key: "token".into() };
        if let Ok(token) = access.token(&reference).await {
            return Some(token);
        }
    }
    None
}

impl Jwt {
    fn no_source() -> Error {
        Error::misconfigured("auth.jwt needs secretRef or kubernetesServiceAccountToken")
    }

    async fn jwt(&self, access: &Access) -> Result<String> {
        if let Some(secret) = &self.secret_ref {
            return access.token(secret).await;
        }
        let token = self.kubernetes_service_account_token.as_ref().ok_or_else(Self::no_source)?;
        let audiences = token.audiences.as_ref().map_or(vec!["vault"], |all| all.iter().map(String::as_str).collect());
        let lifetime = Duration::from_secs(token.expiration_seconds.unwrap_or(JWT_SECONDS));
        access.account_token(&token.service_account_ref, &audiences, lifetime).await
    }
}
