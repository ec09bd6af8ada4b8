//! A store's spec, checked and ready to make clients. The list of providers is here.

use std::{sync::Arc, time::Duration};

use bursar_api::{
    external_secret::StoreKind,
    store::{Capabilities, RefreshInterval, SecretStoreSpec},
};
use bursar_gocompat::{duration, regex};
use serde::de::DeserializeOwned;

use crate::{
    Context, Error, Provider, Reference, Result,
    access::Access,
    net::Retry,
    settings::{self, Checker, Owner, Settings},
};

/// Has no `Debug`: settings can hold values.
#[derive(Clone)]
pub struct Store {
    provider_name: String,
    settings: Arc<dyn Settings>,
    owner: Owner,
    references: Vec<Reference>,
    per_consumer: bool,
    retry: Retry,
    refresh_interval: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    Maintained,
    Unmaintained,
    Deprecated,
}

fn settings_of(provider: &str, json: &str) -> Result<Arc<dyn Settings>> {
    fn decode<S: Settings + DeserializeOwned + 'static>(provider: &str, json: &str) -> Result<Arc<dyn Settings>> {
        Ok(Arc::new(settings::decode::<S>(&format!("provider.{provider}"), json)?))
    }
    match provider {
        #[cfg(feature = "aws")]
        "aws" => decode::<crate::aws::Config>(provider, json),
        #[cfg(feature = "azure")]
        "azurekv" => decode::<crate::azure::Config>(provider, json),
        #[cfg(feature = "gcp")]
        "gcpsm" => decode::<crate::gcp::Config>(provider, json),
        "kubernetes" => decode::<crate::kubernetes::Config>(provider, json),
        "openBao" => decode::<crate::openbao::Config>(provider, json),
        "fake" => decode::<crate::fake::Config>(provider, json),
        "vault" => decode::<crate::vault::Config>(provider, json),
        "webhook" => decode::<crate::webhook::Config>(provider, json),
        _ if ["aws", "azurekv", "gcpsm"].contains(&provider) => {
            Err(Error::unsupported(format!("provider {provider:?} was left out of this build")))
        }
        _ => Err(Error::unsupported(format!("provider {provider:?} is not supported"))),
    }
}

impl Store {
    /// Makes every check that needs no I/O. `namespace` is ignored for a ClusterSecretStore.
    pub fn parse(kind: StoreKind, namespace: &str, name: &str, spec: &SecretStoreSpec) -> Result<Self> {
        let given: Vec<_> = spec.provider.0.iter().filter(|(_, json)| json.get() != "null").collect();
        let [(provider, json)] = given[..] else {
            let count = given.len();
            return Err(Error::misconfigured(format!("provider must name exactly one provider, and names {count}")));
        };
        let settings = settings_of(provider, json.get())?;
        let namespace = if kind == StoreKind::SecretStore { namespace } else { "" };
        let mut checker = Checker::new(Owner { kind, namespace: namespace.into(), name: name.into() });
        settings.check(&mut checker).map_err(|error| error.during(format!("provider.{provider}")))?;
        check_conditions(spec)?;
        Ok(Self {
            provider_name: provider.clone(),
            settings,
            per_consumer: checker.per_consumer && checker.owner.is_cluster_scoped(),
            owner: checker.owner,
            references: checker.references,
            retry: Retry::parse(spec.retry_settings.as_ref())?,
            refresh_interval: refresh_interval(spec)?,
        })
    }

    /// The key under `spec.provider`.
    pub fn provider_name(&self) -> &str {
        &self.provider_name
    }

    pub fn capabilities(&self) -> Capabilities {
        self.settings.capabilities()
    }

    pub fn maintenance(&self) -> Maintenance {
        self.settings.maintenance()
    }

    /// Every object that the login or the CA reads. A client is stale once one of them changes.
    pub fn references(&self) -> Vec<Reference> {
        self.references.clone()
    }

    /// Whether the consumer's namespace is part of the identity. Such a store cannot be validated on its own.
    pub fn is_referent(&self) -> bool {
        self.per_consumer
    }

    /// `None` when it is absent or zero, which both mean the operator's default.
    pub fn refresh_interval(&self) -> Option<Duration> {
        self.refresh_interval
    }

    /// The namespace whose Secrets this store reads, if they are in the operator's own cluster. A remote key is then
    /// a Secret's name. A change there is only a reason to read again: the read itself uses the store's identity.
    /// `own_server` is the URL that the operator itself uses, by which a store may name the cluster too.
    pub fn local_source(&self, own_server: &str) -> Option<&str> {
        self.settings.local_source(own_server)
    }

    /// Reads the CA and any client certificate from the cluster. The backend hears nothing until the first use.
    pub async fn connect(&self, context: Context) -> Result<Arc<dyn Provider>> {
        self.settings.clone().connect(Access { owner: self.owner.clone(), context, retry: self.retry }).await
    }
}

fn check_conditions(spec: &SecretStoreSpec) -> Result<()> {
    for (index, condition) in spec.conditions.iter().enumerate() {
        let invalid =
            |field: &str, cause: String| Error::misconfigured(format!("conditions[{index}].{field}: {cause}"));
        if let Some(selector) = &condition.namespace_selector {
            selector.validate().map_err(|error| invalid("namespaceSelector", error.to_string()))?;
        }
        for pattern in &condition.namespace_regexes {
            regex::compile(pattern).map_err(|error| invalid("namespaceRegexes", format!("{pattern:?}: {error}")))?;
        }
    }
    Ok(())
}

fn refresh_interval(spec: &SecretStoreSpec) -> Result<Option<Duration>> {
    let interval = match &spec.refresh_interval {
        None => Duration::ZERO,
        Some(RefreshInterval::Seconds(seconds)) => parse_duration("refreshInterval", &format!("{seconds}s"))?,
        Some(RefreshInterval::Duration(text)) => parse_duration("refreshInterval", settings::or(text, "0"))?,
    };
    Ok(Some(interval).filter(|interval| !interval.is_zero()))
}

/// A Go duration that is not negative.
pub(crate) fn parse_duration(field: &str, text: &str) -> Result<Duration> {
    let nanoseconds =
        duration::parse(text).map_err(|error| Error::misconfigured(format!("{field} {text:?}: {error}")))?;
    let nanoseconds = nanoseconds.try_into().map_err(|_| Error::misconfigured(format!("{field} is negative")))?;
    Ok(Duration::from_nanos(nanoseconds))
}
