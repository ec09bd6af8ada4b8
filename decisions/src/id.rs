//! What things are called.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

/// One pointer wide, since each object's names are in a dozen indexes.
pub type Name = arcstr::ArcStr;

/// An object within its kind. The namespace is empty for a cluster-scoped one.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ApiKind {
    pub api_version: String,
    pub kind: String,
}

/// Where facts come from: a watch on the cluster, or an actor that publishes them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Source {
    Namespace,
    /// The metadata of any Secret that something refers to.
    Secret,
    /// The metadata of any ConfigMap that something refers to.
    ConfigMap,
    /// The metadata of any ServiceAccount that something refers to.
    ServiceAccount,
    SecretStore,
    ClusterSecretStore,
    /// Published by both kinds of store, under the store's key.
    StoreVerdict,
    ExternalSecret,
    /// Secrets that carry the managed label.
    TargetSecret,
    /// Objects of any other kind that carry the managed label.
    GenericTarget(Arc<ApiKind>),
    ClusterTrustBundle,
    /// Published by each ClusterTrustBundle, under its key, for the TrustBundle actor.
    TrustListing,
    /// The catalog that the TrustBundle actor publishes, under the empty key.
    TrustBundle,
    Bundle,
    /// Published by each Bundle, under its key: what its targets hold.
    BundleContent,
    /// The metadata of ConfigMaps that carry a Bundle's label.
    BundleConfigMap,
    /// The metadata of Secrets that carry a Bundle's label.
    BundleSecret,
    /// The generators of this kind.
    Generator(Name),
    GeneratorState,
    /// Published by an ExternalSecret, under its key, while its workloads are to be restarted.
    Restart,
    FederationDomain,
    /// The metadata of the Secrets in the operator's namespace, where issuers keep keys and certificates.
    IssuerSecret,
    /// Published by each FederationDomain, under its name.
    IssuerClaim,
    /// Published by the issuer, under each FederationDomain's name.
    IssuerVerdict,
    PushSecret,
    ClusterExternalSecret,
    ClusterPushSecret,
    /// ExternalSecrets, cut down further, for a parent that has a thousand of them.
    ChildExternalSecret,
    /// The same for PushSecrets.
    ChildPushSecret,
    /// Published by a ClusterExternalSecret, under its key.
    ChildTemplate,
    /// Holds nothing: it names the singleton that frees namespaces from ESO's finalizers.
    Leftovers,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id {
    pub source: Source,
    pub key: Key,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn cluster(name: impl Into<Name>) -> Self {
        Self { namespace: Name::default(), name: name.into() }
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, name: &Name) -> Self {
        Self { namespace: self.namespace.clone(), name: name.clone() }
    }
}

impl Source {
    pub fn at(self, key: Key) -> Id {
        Id { source: self, key }
    }

    /// Whether its facts come from an actor and not from the cluster.
    pub fn is_published(&self) -> bool {
        matches!(
            self,
            Self::Restart
                | Self::ChildTemplate
                | Self::Leftovers
                | Self::StoreVerdict
                | Self::TrustListing
                | Self::TrustBundle
                | Self::BundleContent
                | Self::IssuerClaim
                | Self::IssuerVerdict
        )
    }

    /// Whether only the objects that something refers to are known, and only by their metadata.
    pub fn is_on_demand(&self) -> bool {
        matches!(self, Self::Secret | Self::ConfigMap | Self::ServiceAccount)
    }

    /// The Kubernetes kind, as people call it.
    pub fn kind(&self) -> &str {
        match self {
            Self::Namespace => "Namespace",
            Self::Secret | Self::TargetSecret | Self::BundleSecret | Self::IssuerSecret => "Secret",
            Self::ConfigMap | Self::BundleConfigMap => "ConfigMap",
            Self::ServiceAccount => "ServiceAccount",
            Self::SecretStore => "SecretStore",
            Self::ClusterSecretStore => "ClusterSecretStore",
            Self::StoreVerdict => "store verdict",
            Self::ExternalSecret => "ExternalSecret",
            Self::FederationDomain => "FederationDomain",
            Self::IssuerClaim => "issuer claim",
            Self::IssuerVerdict => "issuer verdict",
            Self::PushSecret => "PushSecret",
            Self::GenericTarget(api) => &api.kind,
            Self::ClusterTrustBundle => "ClusterTrustBundle",
            Self::TrustListing => "trust listing",
            Self::TrustBundle => "TrustBundle",
            Self::Bundle => "Bundle",
            Self::BundleContent => "bundle content",
            Self::Generator(kind) => kind,
            Self::GeneratorState => "GeneratorState",
            Self::Restart => "restart",
            Self::ClusterExternalSecret => "ClusterExternalSecret",
            Self::ClusterPushSecret => "ClusterPushSecret",
            Self::ChildExternalSecret => "ExternalSecret",
            Self::ChildPushSecret => "PushSecret",
            Self::ChildTemplate => "child template",
            Self::Leftovers => "namespace finalizers",
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.namespace {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// As upstream's messages name an object: `SecretStore "vault"`.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.source.kind(), self.key.name)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.source, self.key)
    }
}
