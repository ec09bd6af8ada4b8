//! The doors and drivers of ClusterTrustBundles and Bundles, and the cache that answers look-ups.

mod build;
mod cache;
pub(crate) mod cluster_bundle;
mod driver;
pub(crate) mod spec;
pub(crate) mod target;

use std::sync::Arc;

use bursar_decisions::{Actor, Failure, Sealable, Sealed, Time, trust::Certificate};
use bursar_trust::{Anchors, Package};

pub use self::cache::{CacheOptions, Freshness, TrustCache};
use crate::{Operator, secrets::open};

pub const API_VERSION: &str = "trust.cert-manager.io/v1alpha1";
/// Newest first.
pub const CLUSTER_BUNDLE_VERSIONS: [&str; 3] =
    ["certificates.k8s.io/v1", "certificates.k8s.io/v1beta1", "certificates.k8s.io/v1alpha1"];
/// The field manager of targets and statuses, which is upstream's.
const MANAGER: &str = "trust-manager";

/// Starts the actors. `default_cas` is what `useDefaultCAs` stands for.
pub fn start(operator: &Operator, cache: CacheOptions, default_cas: Option<Package>) -> Arc<TrustCache> {
    let context = &operator.context;
    let cache = Arc::new(TrustCache::new(context.clone(), cache));
    operator.start(Actor::ClusterTrustBundle, Arc::new(cluster_bundle::ClusterBundles));
    operator.start(Actor::TrustBundle, cache.clone());
    if context.settings.trust.namespace.is_some() {
        operator.start(Actor::Bundle, Arc::new(driver::Bundles { context: context.clone(), default_cas }));
    }
    cache
}

/// What a ClusterTrustBundle's sealed anchors hold. They are public, and sealed only to keep the log small.
struct Held(Anchors);

impl Sealable for Held {}

/// The anchors of several ClusterTrustBundles, each once.
pub fn union(sealed: &[Sealed]) -> Result<Anchors, Failure> {
    let mut all = Anchors::default();
    for anchors in sealed {
        all.add(&open::<Held>(anchors)?.0);
    }
    Ok(all)
}

fn describe(anchors: &Anchors) -> Vec<Certificate> {
    const LONGEST_SUBJECT: usize = 256;
    let certificates = anchors.iter().map(|anchor| Certificate {
        digest: hex::encode(anchor.digest).into(),
        subject: anchor.subject[..anchor.subject.floor_char_boundary(LONGEST_SUBJECT)].into(),
        not_after: Time::from_seconds(anchor.not_after),
    });
    certificates.collect()
}
