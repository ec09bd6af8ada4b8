//! What a machine knows of the world, and how it asks for it.

use std::sync::Arc;

use bursar_api::{meta::StringMap, selector::LabelSelector};
use serde::{Deserialize, Serialize};

use crate::{
    Failure, Id, Key, Name, Ready, Source, external_secret, issuers,
    object::{Meta, Referent},
    store, trust,
};

/// Declares [`Fact`], and a typed look-up on it for each variant.
macro_rules! facts {
    ($($(#[$doc:meta])* $variant:ident($type:ty) as $getter:ident,)*) => {
        /// An object cut down to what decisions depend on, or a message from another actor.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Fact {
            $($(#[$doc])* $variant(Arc<$type>),)*
        }

        impl Fact {
            $(pub fn $getter(&self) -> Option<&Arc<$type>> {
                if let Self::$variant(inner) = self { Some(inner) } else { None }
            })*
        }
    };
}

facts! {
    /// Filed under the empty key of a source that cannot be listed.
    Unavailable(Failure) as failure,
    Referent(Referent) as referent,
    Store(store::View) as store,
    StoreVerdict(store::Verdict) as store_verdict,
    ExternalSecret(external_secret::View) as external_secret,
    Target(external_secret::Target) as target,
    ClusterTrustBundle(trust::View) as cluster_trust_bundle,
    TrustListing(trust::Listing) as trust_listing,
    TrustCatalog(trust::Catalog) as trust_catalog,
    Bundle(trust::bundle::View) as bundle,
    BundleContent(trust::bundle::Content) as bundle_content,
    BundleTarget(trust::bundle::Target) as bundle_target,
    Generator(crate::generator::View) as generator,
    GeneratorState(crate::generator_state::View) as generator_state,
    RestartOrder(crate::restart::Order) as restart_order,
    FederationDomain(issuers::View) as federation_domain,
    IssuerClaim(issuers::Claim) as issuer_claim,
    IssuerVerdict(issuers::Verdict) as issuer_verdict,
    IssuerRollCalled(issuers::RollCalled) as issuer_roll_called,
    PushSecret(crate::push_secret::View) as push_secret,
    FanOut(crate::fan_out::View) as fan_out,
    Child(crate::fan_out::Child) as child,
    ChildTemplate(crate::fan_out::Template) as child_template,
}

impl Fact {
    /// Absent from messages, which are not objects.
    pub fn meta(&self) -> Option<&Meta> {
        match self {
            Self::Unavailable(_) | Self::StoreVerdict(_) => None,
            Self::IssuerClaim(_) | Self::IssuerVerdict(_) | Self::IssuerRollCalled(_) => None,
            Self::FederationDomain(object) => Some(&object.meta),
            Self::Referent(object) => Some(&object.meta),
            Self::Store(object) => Some(&object.meta),
            Self::ExternalSecret(object) => Some(&object.meta),
            Self::Target(object) => Some(&object.meta),
            Self::TrustListing(_) | Self::TrustCatalog(_) | Self::BundleContent(_) => None,
            Self::ClusterTrustBundle(object) => Some(&object.meta),
            Self::Bundle(object) => Some(&object.meta),
            Self::BundleTarget(object) => Some(&object.meta),
            Self::Generator(object) => Some(&object.meta),
            Self::GeneratorState(object) => Some(&object.meta),
            Self::RestartOrder(order) => Some(&order.meta),
            Self::PushSecret(object) => Some(&object.meta),
            Self::FanOut(object) => Some(&object.meta),
            Self::Child(object) => Some(&object.meta),
            Self::ChildTemplate(_) => None,
        }
    }

    /// The condition in the object's status, for metrics.
    pub fn ready(&self) -> Option<&Ready> {
        match self {
            Self::Store(object) => object.status.ready.as_ref(),
            Self::ExternalSecret(object) => object.status.ready.as_ref(),
            Self::FanOut(object) => object.ready.as_ref(),
            Self::GeneratorState(object) => object.ready.as_ref(),
            Self::Bundle(object) => object.status.synced.as_ref(),
            Self::PushSecret(object) => object.status.ready.as_ref(),
            _ => None,
        }
    }

    /// What [`Need::Selected`] matches.
    pub fn labels(&self) -> Option<&StringMap> {
        match self {
            Self::Referent(object) => Some(&object.labels),
            Self::Store(object) => Some(&object.labels),
            _ => None,
        }
    }

    /// What [`Need::Tagged`] matches.
    pub fn tags(&self) -> &[Name] {
        match self {
            Self::Target(object) => object.controller.as_ref().map_or(&[], |owner| std::slice::from_ref(&owner.uid)),
            Self::ClusterTrustBundle(object) => object.listing.signer.as_slice(),
            Self::BundleTarget(object) => object.bundle.as_slice(),
            Self::GeneratorState(state) => state.owner.as_ref().map_or(&[], |(_, uid)| std::slice::from_ref(uid)),
            Self::PushSecret(object) => &object.tags,
            Self::Child(object) => &object.tags,
            Self::Referent(object) => &object.tags,
            _ => &[],
        }
    }
}

/// A standing request for facts. A machine decides nothing until each of its needs has been answered.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Need {
    One(Id),
    /// Found through an index, so any number of objects can have such a need.
    Tagged(Source, Name),
    /// Tried against every change in its namespace, so better kept to few objects.
    Selected(Arc<Selection>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selection {
    pub source: Source,
    /// `None` is every namespace.
    pub namespace: Option<Name>,
    pub selector: LabelSelector,
}

impl Selection {
    pub fn spans(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|only| only == namespace)
    }

    pub fn covers(&self, key: &Key, fact: &Fact) -> bool {
        self.spans(&key.namespace) && self.selector.matches(fact.labels().unwrap_or(&StringMap::new()))
    }
}

impl Need {
    pub fn all(source: Source) -> Self {
        Self::selected(source, None, LabelSelector::default())
    }

    pub fn selected(source: Source, namespace: Option<Name>, selector: LabelSelector) -> Self {
        Self::Selected(Arc::new(Selection { source, namespace, selector }))
    }

    pub fn source(&self) -> &Source {
        match self {
            Self::One(id) => &id.source,
            Self::Tagged(source, _) => source,
            Self::Selected(selection) => &selection.source,
        }
    }

    pub fn covers(&self, id: &Id, fact: &Fact) -> bool {
        *self.source() == id.source
            && fact.failure().is_none()
            && match self {
                Self::One(wanted) => wanted.key == id.key,
                Self::Tagged(_, tag) => fact.tags().contains(tag),
                Self::Selected(selection) => selection.covers(&id.key, fact),
            }
    }
}

/// One machine's facts, its own object among them. Sorted by id: most machines have a handful.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts(Vec<(Id, Fact)>);

impl Facts {
    pub fn get(&self, id: &Id) -> Option<&Fact> {
        self.position(id).ok().map(|index| &self.0[index].1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Id, &Fact)> {
        self.0.iter().map(|(id, fact)| (id, fact))
    }

    /// Everything known from `source`, in key order.
    pub fn of<'a>(&'a self, source: &Source) -> impl Iterator<Item = (&'a Key, &'a Fact)> + use<'a> {
        let start = self.0.partition_point(|(id, _)| id.source < *source);
        let end = self.0.partition_point(|(id, _)| id.source <= *source);
        self.0[start..end].iter().filter(|(_, fact)| fact.failure().is_none()).map(|(id, fact)| (&id.key, fact))
    }

    pub fn matching<'a>(&'a self, need: &'a Need) -> impl Iterator<Item = (&'a Id, &'a Fact)> {
        self.iter().filter(move |(id, fact)| need.covers(id, fact))
    }

    /// Why nothing is known from `source`. Only a machine that [tolerates](crate::Machine::tolerates) it is told.
    pub fn unavailable(&self, source: &Source) -> Option<&Failure> {
        self.get(&source.clone().at(Key::default()))?.failure().map(Arc::as_ref)
    }

    pub fn set(&mut self, id: &Id, fact: Option<&Fact>) {
        match (self.position(id), fact) {
            (Ok(index), Some(fact)) => self.0[index].1 = fact.clone(),
            (Ok(index), None) => drop(self.0.remove(index)),
            (Err(index), Some(fact)) => {
                self.0.reserve_exact(usize::from(self.0.len() < 8));
                self.0.insert(index, (id.clone(), fact.clone()));
            }
            (Err(_), None) => {}
        }
    }

    fn position(&self, id: &Id) -> Result<usize, usize> {
        self.0.binary_search_by(|(known, _)| known.cmp(id))
    }
}
