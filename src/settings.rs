//! The settings of the operator itself, which every command that runs one shares.

mod issuers;

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
};

use bursar_decisions::{ClassRule, Span};
use bursar_providers::Destination;
use clap::{Args, ValueEnum};

#[derive(Args, Clone)]
#[command(next_help_heading = "Scope")]
pub struct Settings {
    /// The areas to serve
    #[arg(long, value_delimiter = ',', default_value = "secrets,trust,issuers")]
    pub controllers: Vec<Area>,
    /// Serve only this namespace, and no cluster-wide kind
    #[arg(long)]
    pub namespace: Option<String>,
    /// Where bursar keeps its own objects [default: that of the pod or the kubeconfig's context]
    #[arg(long, value_name = "NAMESPACE")]
    pub operator_namespace: Option<String>,
    /// Serve stores whose spec.controller is this, or empty
    #[arg(long, default_value = "default", value_name = "CLASS")]
    pub controller_class: String,
    /// Leave stores that name no class, and the kinds that have none, to another operator
    #[arg(long)]
    pub require_controller_class: bool,
    /// Requests in flight to the API server
    #[arg(long, default_value = "32", value_name = "N")]
    pub api_concurrency: NonZeroUsize,
    #[command(flatten)]
    pub secrets: Secrets,
    #[command(flatten)]
    pub trust: crate::trust::Trust,
    /// Set by the commands that must change nothing at a provider.
    #[arg(skip)]
    pub read_only: bool,
    #[command(flatten)]
    pub issuers: issuers::Issuers,
    #[arg(skip)]
    pub no_generators: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Area {
    Secrets,
    Trust,
    Issuers,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Secrets")]
pub struct Secrets {
    /// Reads in flight for each store
    #[arg(long, default_value = "16", value_name = "N")]
    pub concurrent: NonZeroUsize,
    /// How long one read from a provider may take, with its login and retries
    #[arg(long, default_value = "30s", value_name = "DURATION", value_parser = positive)]
    pub provider_timeout: Span,
    /// How often a store with no refreshInterval is validated
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = positive)]
    pub store_requeue_interval: Span,
    /// Make ExternalSecrets wait until their store is Ready
    #[arg(long, default_value = "true")]
    pub enable_flood_gate: bool,
    /// Serve ClusterSecretStores and what uses them
    #[arg(long, default_value = "true")]
    pub enable_cluster_store_reconciler: bool,
    /// Serve PushSecrets, and keep the finalizer of the stores that they use
    #[arg(long, default_value = "true")]
    pub enable_push_secret_reconciler: bool,
    /// How long a PushSecret that has no login left holds up the deletion of its namespace
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = positive)]
    pub push_cleanup_timeout: Span,
    /// Serve ClusterExternalSecrets
    #[arg(long, default_value = "true")]
    pub enable_cluster_external_secret_reconciler: bool,
    /// Serve ClusterPushSecrets
    #[arg(long, default_value = "true")]
    pub enable_cluster_push_secret_reconciler: bool,
    /// Keep a GeneratorState for each Vault lease, to refresh before it ends and revoke it when it is replaced
    #[arg(long, default_value = "true")]
    pub enable_generator_state: bool,
    /// How long a lease stays valid after its successor was written
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = positive)]
    pub generator_gc_grace_period: Span,
    /// The time between two restarts of workloads for bursar.dev/restart
    #[arg(long, default_value = "2s", value_name = "DURATION", value_parser = positive)]
    pub restart_interval: Span,
    /// Let ExternalSecrets write ConfigMaps and custom resources, which are not protected as Secrets are
    #[arg(long)]
    pub unsafe_allow_generic_targets: bool,
    /// What opens an action in a Go template
    #[arg(long, default_value = "{{", value_name = "TEXT")]
    pub template_left_delimiter: String,
    /// What closes an action in a Go template
    #[arg(long, default_value = "}}", value_name = "TEXT")]
    pub template_right_delimiter: String,
    /// Addresses or CIDRs that URLs from objects may reach although they are link-local or loopback
    #[arg(long, value_delimiter = ',', value_name = "CIDR")]
    pub egress_allow: Vec<Destination>,
    /// Namespaces whose objects may log in with the operator's own identity; * is all
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACE")]
    pub ambient_identity_namespaces: Vec<String>,
}

impl Settings {
    pub fn serves(&self, area: Area) -> bool {
        self.controllers.contains(&area)
    }

    pub fn only_namespace(&self) -> Option<String> {
        self.namespace.clone().filter(|namespace| !namespace.is_empty())
    }

    /// The part that sways decisions, and so goes into the log.
    pub fn for_machines(&self, operator_namespace: &str) -> bursar_decisions::Settings {
        bursar_decisions::Settings {
            controller_class: self.controller_class.clone(),
            class_rule: if self.require_controller_class { ClassRule::NamedOnly } else { ClassRule::NamedOrUnset },
            flood_gate: self.secrets.enable_flood_gate,
            cluster_stores: self.secrets.enable_cluster_store_reconciler && self.only_namespace().is_none(),
            generic_targets: self.secrets.unsafe_allow_generic_targets,
            trust: self.trust.for_machines(),
            store_interval: self.secrets.store_requeue_interval,
            confined: self.only_namespace().is_some(),
            cluster_external_secrets: self.secrets.enable_cluster_external_secret_reconciler
                && self.only_namespace().is_none(),
            cluster_push_secrets: self.secrets.enable_cluster_push_secret_reconciler && self.only_namespace().is_none(),
            generator_state: self.secrets.enable_generator_state,
            generator_grace: self.secrets.generator_gc_grace_period,
            restart_interval: self.secrets.restart_interval,
            issuers: self.issuers.for_machines(operator_namespace),
            run_generators: !self.no_generators,
            remote_writes: !self.read_only,
            push_secrets: self.secrets.enable_push_secret_reconciler,
            push_cleanup: self.secrets.push_cleanup_timeout,
        }
    }
}

pub fn positive(text: &str) -> Result<Span, String> {
    match text.parse() {
        Ok(span) if span > Span::ZERO => Ok(span),
        Ok(_) => Err("must be more than zero".into()),
        Err(error) => Err(format!("{error}")),
    }
}

/// `host:port`, or `:port` for every interface.
pub fn listen_address(text: &str) -> Result<SocketAddr, String> {
    if let Some(port) = text.strip_prefix(':') {
        return Ok((Ipv4Addr::UNSPECIFIED, port.parse().map_err(|error| format!("port: {error}"))?).into());
    }
    text.to_socket_addrs().map_err(|error| error.to_string())?.next().ok_or_else(|| "the host has no address".into())
}

/// A number of bytes, written as Kubernetes does: `256Mi`, `1Gi`.
pub fn byte_size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let factor: u64 = match unit.trim().trim_end_matches('B') {
        "" => 1,
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        "k" | "K" => 1_000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        _ => return Err("expected a whole number and a unit, such as 256Mi".into()),
    };
    number.parse::<u64>().map_err(|error| error.to_string())?.checked_mul(factor).ok_or_else(|| "too large".into())
}
