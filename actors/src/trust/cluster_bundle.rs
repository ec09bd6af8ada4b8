//! The door of ClusterTrustBundles, and the annotation that refers to them.

use std::sync::Arc;

use bursar_api::{
    bundle::{ClusterTrustBundleSpec, TRUST_BUNDLES_ANNOTATION, TrustBundleRef},
    meta::Metadata,
};
use bursar_decisions::{
    Cause, Fact, Failure, Id, Sealed,
    trust::{ClusterBundle, Listing, Lookup, Never, View},
};
use bursar_trust::Anchors;

use super::{Held, describe};
use crate::{
    doors::{self, Doorway, Parts},
    shell::{Driver, Task},
};

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let spec: Result<ClusterTrustBundleSpec, _> =
        serde_json::from_str(parts.spec()).map_err(|error| doors::undecodable("spec", &error));
    let signer = spec.as_ref().ok().map(|spec| spec.signer_name.as_str()).filter(|signer| !signer.is_empty());
    let signer = signer.map(Into::into);
    let anchors = spec.and_then(|spec| {
        Anchors::from_pem(spec.trust_bundle.as_bytes()).map_err(|error| Failure::new(Cause::Content, error))
    });
    let certificates = anchors.as_ref().map(describe).unwrap_or_default();
    let anchors = anchors.map_err(|failure| failure.context(format_args!("invalid PEM data in {}", doorway.id)));
    let anchors = anchors.map(|anchors| {
        let fingerprint = anchors.iter().fold(doorway.keyring.begin(), |all, anchor| all.part(anchor.digest)).finish();
        Sealed::new(fingerprint, Held(anchors))
    });
    let meta = doorway.meta(&parts.metadata);
    let listing = Arc::new(Listing { version: meta.version, signer, labels: parts.metadata.labels, anchors });
    Ok(Fact::ClusterTrustBundle(Arc::new(View { meta, listing, certificates })))
}

/// The look-ups that a Bundle or a store asks for.
pub fn lookups(metadata: &Metadata) -> Result<Vec<Lookup>, Failure> {
    let Some(text) = metadata.annotations.get(TRUST_BUNDLES_ANNOTATION) else { return Ok(Vec::new()) };
    let options = serde_saphyr::options! { with_snippet: false };
    let references: Result<Vec<TrustBundleRef>, _> =
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            Failure::new(
                Cause::Misconfigured,
                format_args!("expected a list of {{name}} or {{signerName, labelSelector}}: {error}"),
            )
        });
    let lookups = references.and_then(|references| references.into_iter().map(Lookup::try_from).collect());
    lookups.map_err(|failure| failure.context(format_args!("annotation {TRUST_BUNDLES_ANNOTATION}")))
}

pub struct ClusterBundles;

impl Driver for ClusterBundles {
    type Machine = ClusterBundle;

    fn prepare(self: &Arc<Self>, _: &Id, _: Option<&Fact>, effect: Never) -> Task<Never> {
        match effect {}
    }
}
