//! The list of actors: whose objects each looks after, and with which machine.

use serde::{Deserialize, Serialize};

use crate::{Id, Key, Machine, Source, external_secret::ExternalSecret, store::Store, trust};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Actor {
    SecretStore,
    ClusterSecretStore,
    ExternalSecret,
    ClusterTrustBundle,
    TrustBundle,
    Bundle,
    GeneratorState,
    Restart,
    FederationDomain,
    Issuer,
    PushSecret,
    ClusterExternalSecret,
    ClusterPushSecret,
    Leftovers,
}

/// Code that is generic over the machine, for callers that learn the actor from a record.
pub trait Visitor {
    type Output;

    fn visit<M: Machine>(self) -> Self::Output;
}

impl Actor {
    /// Where its objects come from. A singleton names the source that it publishes.
    pub fn source(self) -> Source {
        match self {
            Self::SecretStore => Source::SecretStore,
            Self::ClusterSecretStore => Source::ClusterSecretStore,
            Self::ExternalSecret => Source::ExternalSecret,
            Self::ClusterTrustBundle => Source::ClusterTrustBundle,
            Self::TrustBundle => Source::TrustBundle,
            Self::Bundle => Source::Bundle,
            Self::GeneratorState => Source::GeneratorState,
            Self::Restart => Source::Restart,
            Self::FederationDomain => Source::FederationDomain,
            Self::Issuer => Source::IssuerVerdict,
            Self::PushSecret => Source::PushSecret,
            Self::ClusterExternalSecret => Source::ClusterExternalSecret,
            Self::ClusterPushSecret => Source::ClusterPushSecret,
            Self::Leftovers => Source::Leftovers,
        }
    }

    /// A singleton has one object, with the empty key, that always exists.
    pub fn is_singleton(self) -> bool {
        self.source().is_published() && self != Self::Restart
    }

    pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
        match self {
            Self::SecretStore | Self::ClusterSecretStore => visitor.visit::<Store>(),
            Self::ExternalSecret => visitor.visit::<ExternalSecret>(),
            Self::ClusterTrustBundle => visitor.visit::<trust::ClusterBundle>(),
            Self::TrustBundle => visitor.visit::<trust::TrustBundle>(),
            Self::Bundle => visitor.visit::<trust::bundle::Bundle>(),
            Self::GeneratorState => visitor.visit::<crate::generator_state::GeneratorState>(),
            Self::Restart => visitor.visit::<crate::restart::Restart>(),
            Self::FederationDomain => visitor.visit::<crate::issuers::Domain>(),
            Self::Issuer => visitor.visit::<crate::issuers::Issuer>(),
            Self::PushSecret => visitor.visit::<crate::push_secret::PushSecret>(),
            Self::ClusterExternalSecret | Self::ClusterPushSecret => visitor.visit::<crate::fan_out::FanOut>(),
            Self::Leftovers => visitor.visit::<crate::fan_out::leftovers::Leftovers>(),
        }
    }

    pub fn object(self, key: Key) -> Id {
        self.source().at(key)
    }
}
