//! For each source that comes from the cluster: what is watched, and the door that its objects come through.

use bursar_api::{federation_domain, selector::LabelSelector};
use bursar_cluster::Detail;
use bursar_decisions::{Settings, Source};

use crate::{
    doors::{self, Door},
    secrets, trust,
};

pub struct Watch {
    /// The first that serves the source's kind is used.
    pub api_versions: Vec<String>,
    pub labels: LabelSelector,
    pub detail: Detail,
    /// The one namespace to watch, whatever `--namespace` says.
    pub namespace: Option<String>,
}

impl Watch {
    fn new(api_versions: &[&str], detail: Detail) -> Self {
        Self {
            api_versions: api_versions.iter().map(ToString::to_string).collect(),
            labels: LabelSelector::default(),
            detail,
            namespace: None,
        }
    }

    fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    fn managed(api_version: &str) -> Self {
        Self {
            labels: LabelSelector::label(secrets::markers::MANAGED, "true"),
            ..Self::new(&[api_version], Detail::Whole)
        }
    }
}

pub fn watch(source: &Source, settings: &Settings) -> Option<Watch> {
    Some(match source {
        Source::Namespace | Source::Secret | Source::ConfigMap | Source::ServiceAccount => {
            Watch::new(&["v1"], Detail::Metadata)
        }
        Source::SecretStore | Source::ClusterSecretStore | Source::ExternalSecret => {
            Watch::new(&[secrets::API_VERSION], Detail::Whole)
        }
        Source::PushSecret => Watch::new(&[secrets::push::API_VERSION], Detail::Whole),
        Source::TargetSecret => Watch::managed("v1"),
        Source::GenericTarget(kind) => Watch::managed(&kind.api_version),
        Source::ClusterTrustBundle => Watch::new(&trust::CLUSTER_BUNDLE_VERSIONS, Detail::Whole),
        Source::Bundle => Watch::new(&[trust::API_VERSION], Detail::Whole),
        Source::BundleConfigMap | Source::BundleSecret => {
            Watch { labels: LabelSelector::exists(trust::target::LABEL), ..Watch::new(&["v1"], Detail::Metadata) }
        }
        Source::TrustListing | Source::TrustBundle | Source::BundleContent => return None,
        Source::Generator(_) | Source::GeneratorState => {
            Watch::new(&[bursar_api::generators::API_VERSION], Detail::Whole)
        }
        Source::FederationDomain => {
            Watch::new(&[federation_domain::API_VERSION], Detail::Whole).within(&settings.issuers.namespace)
        }
        Source::IssuerSecret => Watch::new(&["v1"], Detail::Metadata).within(&settings.issuers.namespace),
        Source::IssuerClaim | Source::IssuerVerdict => return None,
        Source::ClusterExternalSecret | Source::ChildExternalSecret => {
            Watch::new(&[secrets::API_VERSION], Detail::Whole)
        }
        Source::ClusterPushSecret | Source::ChildPushSecret => {
            Watch::new(&["external-secrets.io/v1alpha1"], Detail::Whole)
        }
        Source::Restart | Source::ChildTemplate | Source::Leftovers => return None,
        Source::StoreVerdict => return None,
    })
}

pub fn door(source: &Source) -> Option<Door> {
    Some(match source {
        Source::Namespace | Source::Secret | Source::ConfigMap | Source::ServiceAccount => doors::referent,
        Source::SecretStore | Source::ClusterSecretStore => secrets::store::door,
        Source::ExternalSecret => secrets::spec::door,
        Source::PushSecret => secrets::push::door,
        Source::TargetSecret | Source::GenericTarget(_) => secrets::target::door,
        Source::ClusterTrustBundle => trust::cluster_bundle::door,
        Source::Bundle => trust::spec::door,
        Source::BundleConfigMap | Source::BundleSecret => trust::target::door,
        Source::TrustListing | Source::TrustBundle | Source::BundleContent => return None,
        Source::Generator(_) => secrets::generators::door,
        Source::GeneratorState => secrets::generator_state::door,
        Source::FederationDomain => crate::issuers::domain::door,
        Source::IssuerSecret => doors::referent,
        Source::IssuerClaim | Source::IssuerVerdict => return None,
        Source::ClusterExternalSecret | Source::ClusterPushSecret => secrets::fan_out::doors::parent,
        Source::ChildExternalSecret | Source::ChildPushSecret => secrets::fan_out::doors::child,
        Source::Restart | Source::ChildTemplate | Source::Leftovers => return None,
        Source::StoreVerdict => return None,
    })
}
