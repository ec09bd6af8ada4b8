//! Where AWS credentials come from, and the roles that they then assume.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError},
};
use parking_lot::Mutex;
use serde::Deserialize;

use super::{
    client::Region,
    sts::{Role, Sts},
};
use crate::{
    Error, Result,
    access::Access,
    login::{Lifetime, Login},
    settings::{AccountRef, Checker, KeyRef},
};

/// `jwt` wins over `secretRef`. With neither, the operator's own identity is used.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Auth {
    pub jwt: Option<Jwt>,
    pub secret_ref: Option<Keys>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Jwt {
    service_account_ref: AccountRef,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Keys {
    #[serde(rename = "accessKeyIDSecretRef")]
    access_key_id_secret_ref: KeyRef,
    secret_access_key_secret_ref: KeyRef,
    session_token_secret_ref: Option<KeyRef>,
}

impl Auth {
    pub fn check(&self, field: &str, checker: &mut Checker) -> Result<()> {
        match (&self.jwt, &self.secret_ref) {
            (Some(jwt), _) => checker.account(&format!("{field}.jwt.serviceAccountRef"), &jwt.service_account_ref),
            (None, Some(keys)) => {
                let field = |name: &str| format!("{field}.secretRef.{name}SecretRef");
                checker.secret(&field("accessKeyID"), &keys.access_key_id_secret_ref)?;
                checker.secret(&field("secretAccessKey"), &keys.secret_access_key_secret_ref)?;
                checker.secret(&field("sessionToken"), keys.session_token_secret_ref.as_ref())
            }
            (None, None) => Ok(()),
        }
    }
}

/// One identity's credentials, kept until shortly before they expire.
pub(crate) struct Session {
    pub access: Access,
    pub region: Region,
    pub sts: Sts,
    auth: Auth,
    roles: Vec<Role>,
    login: Login<Credentials>,
}

impl Session {
    pub fn new(access: Access, region: Region, auth: Auth, roles: Vec<Role>) -> Result<Self> {
        Ok(Self { sts: Sts::new(&access, &region)?, access, region, auth, roles, login: Login::default() })
    }

    pub async fn credentials(&self) -> Result<Arc<Credentials>> {
        self.login.get(|| self.obtain()).await
    }

    pub fn reject(&self, credentials: &Arc<Credentials>) {
        self.login.reject(credentials);
    }

    async fn obtain(&self) -> Result<(Credentials, Lifetime)> {
        let access = &self.access;
        let mut credentials = match (&self.auth.jwt, &self.auth.secret_ref) {
            (Some(jwt), _) => self.of_account(&jwt.service_account_ref).await?,
            (None, Some(keys)) => {
                let token = match &keys.session_token_secret_ref {
                    Some(token) => Some(access.token(token).await?),
                    None => None,
                };
                let id = access.token(&keys.access_key_id_secret_ref).await?;
                Credentials::new(id, access.token(&keys.secret_access_key_secret_ref).await?, token, None, "store")
            }
            (None, None) => {
                access.ambient("the operator's AWS identity")?;
                access.environment().aws.credentials(&self.region).await?
            }
        };
        for role in &self.roles {
            credentials = self.sts.assume(role, &credentials).await?;
        }
        Ok(with_lifetime(credentials))
    }

    /// IAM roles for service accounts.
    async fn of_account(&self, reference: &AccountRef) -> Result<Credentials> {
        const ROLE: &str = "eks.amazonaws.com/role-arn";
        let account = self.access.account(reference).await?;
        let (arn, audience) = (account.annotation(ROLE), account.annotation("eks.amazonaws.com/audience"));
        let arn = arn.ok_or_else(|| Error::misconfigured(format!("{} lacks the annotation {ROLE}", account.title)))?;
        let audiences = [audience.unwrap_or("sts.amazonaws.com")];
        let token = self.access.account_token(reference, &audiences, Duration::from_secs(600)).await?;
        self.sts.assume_with_token(arn, &token).await
    }
}

fn with_lifetime(credentials: Credentials) -> (Credentials, Lifetime) {
    let left = |expiry: SystemTime| expiry.duration_since(SystemTime::now()).unwrap_or_default();
    let lifetime = credentials.expiry().map_or_else(Lifetime::endless, |expiry| Lifetime::of(left(expiry)));
    (credentials, lifetime)
}

/// The operator's own credentials, from the SDK's chain: obtained once per region, however many stores use them.
#[derive(Default)]
pub(crate) struct Ambient(Mutex<HashMap<Region, Arc<Login<Credentials>>>>);

impl Ambient {
    async fn credentials(&self, region: &Region) -> Result<Credentials> {
        let login = self.0.lock().entry(region.clone()).or_default().clone();
        let credentials = login.get(|| async {
            let region = aws_config::Region::new(region.as_str().to_owned());
            let chain = DefaultCredentialsChain::builder().region(region).build().await;
            chain.provide_credentials().await.map(with_lifetime).map_err(|error| match error {
                CredentialsError::CredentialsNotLoaded(_) => Error::misconfigured("the operator has no AWS identity"),
                CredentialsError::InvalidConfiguration(_) => {
                    Error::misconfigured("the operator's AWS_* settings are invalid")
                }
                _ => Error::unavailable("cannot get the operator's AWS credentials"),
            })
        });
        let credentials = credentials.await?;
        // Keys in a mounted file have no expiry, and can still be rotated: the next login reads them again.
        if credentials.expiry().is_none() {
            login.reject(&credentials);
        }
        Ok((*credentials).clone())
    }
}
