//! The doors and drivers of stores and ExternalSecrets.

mod clients;
mod driver;
pub(crate) mod fan_out;
mod fetch;
pub(crate) mod generator_state;
pub mod generators;
mod limits;
pub mod markers;
pub(crate) mod push;
mod reads;
mod restart;
pub(crate) mod spec;
pub(crate) mod store;
pub(crate) mod target;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use bursar_decisions::{Actor, Cause, Failure, Id, Sealable, Sealed, Source};
use bursar_providers::{Environment, ErrorClass};
use bursar_templates::Renderer;

pub use self::{clients::Clients, spec::RESTART};
use crate::{Operator, shell::Context};

pub const API_VERSION: &str = "external-secrets.io/v1";
/// The field manager of statuses, which is upstream's.
const STATUS_MANAGER: &str = "external-secrets";

/// What the drivers of all secrets kinds share.
pub struct Secrets {
    pub context: Arc<Context>,
    pub clients: Clients,
    pub renderer: Arc<Renderer>,
}

pub struct Options {
    pub environment: Arc<Environment>,
    pub renderer: Renderer,
    /// For one read from a provider, with its login and retries.
    pub deadline: Duration,
    /// Reads in flight for one identity.
    pub concurrency: usize,
}

impl Secrets {
    pub fn new(operator: &Operator, options: Options) -> Arc<Self> {
        let Options { environment, renderer, deadline, concurrency } = options;
        let context = operator.context.clone();
        let clients = Clients::new(environment, context.clock, deadline, concurrency);
        Arc::new(Self { context, clients, renderer: Arc::new(renderer) })
    }

    pub fn start(self: &Arc<Self>, operator: &Operator) {
        // The longest list, which a standby should have before it takes over.
        self.context.board.open(&Source::TargetSecret);
        let stores = Arc::new(store::Stores(self.clone()));
        operator.start(Actor::SecretStore, stores.clone());
        if self.context.settings.cluster_stores {
            operator.start(Actor::ClusterSecretStore, stores);
        }
        operator.start(Actor::ExternalSecret, Arc::new(driver::ExternalSecrets(self.clone())));
        // Neither kind names a class, so beside another operator they are that one's.
        let settings = &self.context.settings;
        let (alone, fan_outs) = (settings.serves(""), Arc::new(fan_out::FanOuts(self.context.clone())));
        if alone && settings.cluster_external_secrets {
            operator.start(Actor::ClusterExternalSecret, fan_outs.clone());
            operator.start(Actor::Leftovers, Arc::new(fan_out::NamespaceFinalizers(self.context.clone())));
        }
        if alone && settings.cluster_push_secrets {
            operator.start(Actor::ClusterPushSecret, fan_outs);
        }
        operator.start(Actor::Restart, Arc::new(restart::Restarts::new(self.context.clone())));
        if self.context.settings.keeps_generator_state() && self.context.settings.remote_writes {
            operator.start(Actor::GeneratorState, Arc::new(generator_state::GeneratorStates(self.clone())));
        }
        if self.context.settings.push_secrets {
            operator.start(Actor::PushSecret, Arc::new(push::PushSecrets(self.clone())));
        }
    }

    /// Namespaces come and go under a cluster store that stays. A login for one ends with the last object there.
    fn forget_consumer(&self, object: &Id) {
        let (board, namespace) = (&self.context.board, &object.key.namespace);
        if ![Source::ExternalSecret, Source::PushSecret].iter().any(|source| board.has_any_in(source, namespace)) {
            self.clients.forget_namespace(namespace);
        }
    }
}

pub fn provider_failure(error: bursar_providers::Error) -> Failure {
    let cause = match error.class {
        ErrorClass::NotFound => Cause::NotFound,
        ErrorClass::Unsupported => Cause::Unsupported,
        ErrorClass::Misconfigured => Cause::Misconfigured,
        ErrorClass::Denied => Cause::Denied,
        ErrorClass::Throttled => Cause::Throttled,
        ErrorClass::Unavailable => Cause::Unavailable,
        ErrorClass::Content => Cause::Content,
        ErrorClass::Unowned => Cause::Ownership,
        ErrorClass::Conflict => Cause::Conflict,
    };
    Failure::new(cause, error)
}

/// Only a machine that mixed up its sealed values could make this fail.
pub fn open<T: Sealable>(sealed: &Sealed) -> Result<Arc<T>, Failure> {
    sealed.open().ok_or_else(|| Failure::new(Cause::Unsupported, format_args!("internal error: {sealed:?} is empty")))
}
