//! A cluster-wide object and its children, cut down to what decisions depend on.

use bursar_api::{cluster_kinds::NamespaceFailure, meta::StringMap, selector::LabelSelector};
use serde::{Deserialize, Serialize};

use crate::{
    Fact, Facts, Failure, Fingerprint, Id, Key, Name, Ready, Sealed, Source, Span, Time,
    object::{Finalizer, Meta},
    record::digest,
};

/// A child shares no read that began longer than this before it was seen, however old its parent is.
const OLDEST_SHARED_READ: Span = Span::seconds(15);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    /// The failure is whatever makes the spec unusable.
    pub plan: Result<Plan, Failure>,
    /// ESO's. bursar leaves the children to garbage collection, and adds none.
    pub finalizer: Finalizer,
    pub ready: Option<Ready>,
    /// The [`Listing::digest`] of its status.
    pub listed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Each child's name.
    pub name: Name,
    pub selectors: Vec<LabelSelector>,
    pub namespaces: Vec<Name>,
    /// Each child's spec, labels and annotations. Its fingerprint is the [`Child::content`] of one that has just those.
    pub template: Sealed,
}

/// The namespaces in a status, sorted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub child_name: Name,
    pub provisioned: Vec<Name>,
    pub failed: Vec<NamespaceFailure>,
}

/// An ExternalSecret or a PushSecret, as a parent sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Child {
    pub meta: Meta,
    /// Its name and, if it has a controller, that one's [`parent_tag`].
    pub tags: Vec<Name>,
    pub parent_uid: Option<Name>,
    pub content: Fingerprint,
}

/// A new resourceVersion alone is no news, so the statuses of a thousand children cost their parent no step.
impl PartialEq for Child {
    fn eq(&self, other: &Self) -> bool {
        (&self.meta.uid, self.meta.deleting, &self.tags, &self.parent_uid, self.content)
            == (&other.meta.uid, other.meta.deleting, &other.tags, &other.parent_uid, other.content)
    }
}

/// A ClusterExternalSecret's message to its children.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub content: Fingerprint,
    /// When bursar first saw the parent ask for it.
    pub since: Time,
}

/// What an ExternalSecret knows of being a child.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    pub parent: Name,
    pub content: Fingerprint,
}

/// By name and not by UID, so that a parent that was deleted and applied again keeps the children that are left.
pub fn parent_tag(kind: &str, name: &str) -> Name {
    format!("{kind}/{name}").into()
}

impl Plan {
    pub fn selects(&self, namespace: &str, labels: &StringMap) -> bool {
        self.namespaces.iter().any(|listed| **listed == *namespace)
            || self.selectors.iter().any(|selector| selector.matches(labels))
    }
}

impl Listing {
    pub fn digest(&self) -> u64 {
        digest(self)
    }
}

impl Lineage {
    pub fn template(&self) -> Id {
        Source::ChildTemplate.at(Key::cluster(self.parent.clone()))
    }

    /// From when a read is fresh enough for a child that was seen at `seen`. An edit of its own gets its own read.
    pub fn not_before(&self, seen: Time, facts: &Facts) -> Time {
        let template = facts.get(&self.template()).and_then(Fact::child_template);
        let template = template.filter(|template| template.content == self.content);
        template.map_or(seen, |template| template.since.clamp(seen - OLDEST_SHARED_READ, seen))
    }
}
