//! The settings that sway decisions. The log holds them as JSON, so fields may be added, with a default.

use serde::{Deserialize, Serialize};

use crate::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub controller_class: String,
    pub class_rule: ClassRule,
    /// Whether ExternalSecrets wait for their store to be Ready.
    pub flood_gate: bool,
    pub cluster_stores: bool,
    pub generic_targets: bool,
    pub store_interval: Span,
    /// Off for commands that only look: nothing is pushed to a provider or minted there, and statuses say so.
    pub remote_writes: bool,
    /// Off for `diff`: a generator is checked and not run, even one that reaches no provider.
    pub run_generators: bool,
    pub push_secrets: bool,
    /// How long a PushSecret that cannot delete its remote values holds up the deletion of its namespace.
    pub push_cleanup: Span,
    pub trust: crate::trust::Settings,
    /// Whether one namespace is served, and nothing cluster-wide.
    pub confined: bool,
    /// Whether leases are put on record, and so renewed and revoked.
    pub generator_state: bool,
    /// How long a lease outlives the write of its successor.
    pub generator_grace: Span,
    /// The time between two restarts of workloads.
    pub restart_interval: Span,
    pub issuers: crate::issuers::Settings,
    pub cluster_external_secrets: bool,
    pub cluster_push_secrets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClassRule {
    /// Objects that name our class, or none.
    NamedOrUnset,
    /// Only objects that name our class; the rest is another operator's.
    NamedOnly,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            controller_class: "default".into(),
            class_rule: ClassRule::NamedOrUnset,
            flood_gate: true,
            cluster_stores: true,
            generic_targets: false,
            store_interval: Span::minutes(5),
            trust: crate::trust::Settings::default(),
            confined: false,
            generator_state: true,
            cluster_external_secrets: true,
            cluster_push_secrets: true,
            generator_grace: Span::minutes(2),
            restart_interval: Span::seconds(2),
            issuers: Default::default(),
            remote_writes: true,
            run_generators: true,
            push_secrets: true,
            push_cleanup: Span::minutes(1),
        }
    }
}

impl Settings {
    /// Whether an object with this `spec.controller` is ours.
    pub fn serves(&self, class: &str) -> bool {
        class == self.controller_class || (class.is_empty() && self.class_rule == ClassRule::NamedOrUnset)
    }

    /// A GeneratorState names no class that ESO would respect, so beside ESO there are none of ours.
    pub fn keeps_generator_state(&self) -> bool {
        self.generator_state && self.class_rule == ClassRule::NamedOrUnset
    }
}
