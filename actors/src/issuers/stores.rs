//! Logins of stores that carry `bursar.dev/issuer`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use bursar_api::{SecretValue, federation_domain::ISSUER, meta::Metadata};
use bursar_cluster::Resource;
use bursar_decisions::{
    Cause, Failure, Id, Key, Name, Source, Span,
    issuers::{Channel, verdict_of},
    store::Reference,
};
use bursar_issuers::Denial;
use bursar_providers::{Error, ErrorClass, TokenSource};

use super::Issuers;
use crate::shell::aside;

/// The issuer that a store names, as one more thing that its login depends on.
pub fn issuer_of(store: &Metadata, references: &[Reference]) -> Result<Option<Reference>, Failure> {
    let Some(name) = store.annotations.get(ISSUER).map(|name| name.trim()) else { return Ok(None) };
    let refuse = |why| Err(Failure::new(Cause::Misconfigured, format_args!("{ISSUER} {why}")));
    if name.is_empty() || name.contains('/') {
        return refuse("must be the name of a FederationDomain in the operator's namespace");
    }
    if !references.iter().any(|reference| reference.source == Source::ServiceAccount) {
        return refuse("needs a login by serviceAccountRef, and this store has none");
    }
    let Id { source, key } = verdict_of(&name.into());
    Ok(Some(Reference { source, namespace: Some(key.namespace), name: key.name }))
}

pub struct StoreTokens {
    /// `None` when this process serves none.
    pub issuers: Option<Arc<Issuers>>,
    pub domain: Name,
    pub store: Key,
}

#[async_trait]
impl TokenSource for StoreTokens {
    /// The provider has already confined `namespace` to what the store may name.
    async fn token(
        &self,
        namespace: &str,
        account: &str,
        audiences: &[String],
        lifetime: Duration,
    ) -> Result<SecretValue, Error> {
        let Some(issuers) = self.issuers.clone() else {
            return Err(Error::new(ErrorClass::Misconfigured, format!("{ISSUER} needs issuers among --controllers")));
        };
        // Otherwise every start would find these stores broken for a moment.
        let _ = issuers.is_open.subscribe().wait_for(|is_open| *is_open).await;
        match issuers.context.api.cluster().get(Resource::SERVICE_ACCOUNT.at(namespace, account)).await {
            Ok(Some(_)) => {}
            Ok(None) => return Err(Error::new(ErrorClass::Misconfigured, "it does not exist")),
            Err(error) => return Err(Error::new(ErrorClass::Unavailable, error.message)),
        }
        let (domain, channel) = (issuers.own(self.domain.clone()), Channel::Store(self.store.clone()));
        let account = Key::new(namespace, account);
        let audiences: Vec<Name> = audiences.iter().map(|audience| audience.as_str().into()).collect();
        let latest = issuers.context.clock.now() + Span::seconds(lifetime.as_secs().try_into().unwrap_or(i64::MAX));
        let issued = aside(move || issuers.authority.issue(&domain, channel, &account, &audiences, latest)).await;
        match issued.map_err(|failure| Error::new(ErrorClass::Unavailable, failure.message))? {
            Ok(token) => Ok(SecretValue::new(token.jwt.as_bytes())),
            Err(Denial::Unavailable(why)) => Err(Error::new(ErrorClass::Misconfigured, why)),
            Err(denial) => Err(Error::new(ErrorClass::Denied, denial.to_string())),
        }
    }
}
