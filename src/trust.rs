//! The settings of the trust area, and starting it.

use std::{fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use bursar_actors::{
    Operator,
    trust::{self, CacheOptions, TrustCache},
};
use bursar_decisions::Span;
use bursar_trust::Package;
use clap::Args;

use crate::settings::positive;

#[derive(Args, Clone)]
#[command(next_help_heading = "Trust")]
pub struct Trust {
    /// Where Bundles' sources are; the daemon serves Bundles only when this is set [render's default: cert-manager]
    #[arg(long, value_name = "NAMESPACE")]
    pub trust_namespace: Option<String>,
    /// The only namespaces that Bundles may write to [default: all]
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACE")]
    target_namespaces: Vec<String>,
    /// Let Bundles write Secrets
    #[arg(long)]
    secret_targets_enabled: bool,
    /// Leave expired certificates out of Bundles
    #[arg(long)]
    filter_expired_certificates: bool,
    /// Leave certificates that are not CAs out of Bundles
    #[arg(long)]
    filter_non_ca_certs: bool,
    /// The JSON package of public CAs that useDefaultCAs stands for
    #[arg(long, value_name = "FILE")]
    default_package_location: Option<PathBuf>,
    /// How long before a trust anchor expires a Warning Event says so
    #[arg(long, default_value = "720h", value_name = "DURATION", value_parser = positive)]
    trust_expiry_warning: Span,
    /// How many answers to look-ups are cached
    #[arg(long, default_value = "256", value_name = "N")]
    trust_cache_size: u64,
    /// How long an answer stays cached; a change shows at once whatever this is
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = positive)]
    trust_cache_ttl: Span,
}

impl Trust {
    pub fn for_machines(&self) -> bursar_decisions::trust::Settings {
        let named = |name: &str| Some(name.trim().to_owned()).filter(|name| !name.is_empty());
        let listed: Vec<_> = self.target_namespaces.iter().filter_map(|name| named(name)).collect();
        bursar_decisions::trust::Settings {
            namespace: self.trust_namespace.as_deref().and_then(named).map(Into::into),
            target_namespaces: Some(listed).filter(|listed| !listed.is_empty()),
            secret_targets: self.secret_targets_enabled,
            filter_expired: self.filter_expired_certificates,
            filter_non_ca: self.filter_non_ca_certs,
            expiry_warning: self.trust_expiry_warning,
        }
    }

    pub fn start(&self, operator: &Operator) -> Result<Arc<TrustCache>> {
        let load = |path: &PathBuf| {
            let package = fs::read_to_string(path).map_err(anyhow::Error::from).and_then(|it| Ok(Package::parse(&it)?));
            package.with_context(|| format!("cannot load {} (--default-package-location)", path.display()))
        };
        let default_cas = self.default_package_location.as_ref().map(load).transpose()?;
        let cache = CacheOptions { answers: self.trust_cache_size, ttl: self.trust_cache_ttl.into() };
        Ok(trust::start(operator, cache, default_cas))
    }
}
