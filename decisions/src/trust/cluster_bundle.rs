//! ClusterTrustBundle: tells the TrustBundle actor what it holds, and people what is wrong with it.

use std::sync::Arc;

use bursar_api::meta::StringMap;
use serde::{Deserialize, Serialize};

use super::{Certificate, Never, expiry::Warner};
use crate::{Event, Fact, Facts, Failure, Id, Machine, Name, Need, Sealed, Settings, Source, Step, object::Meta};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    pub listing: Arc<Listing>,
    pub certificates: Vec<Certificate>,
}

/// All that a look-up needs of one ClusterTrustBundle. It is also the message to the TrustBundle actor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The resourceVersion.
    pub version: u64,
    pub signer: Option<Name>,
    pub labels: StringMap,
    pub anchors: Result<Sealed, Failure>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterBundle {
    warner: Warner,
    /// The damage that has been reported.
    damage: Option<Failure>,
}

impl Machine for ClusterBundle {
    type Effect = Never;
    type Outcome = Never;

    fn needs(_: &Id, _: &Facts, _: &Settings) -> Vec<Need> {
        Vec::new()
    }

    fn absorb(&mut self, _: &mut Step<'_, Never>, outcome: Never) {
        match outcome {}
    }

    fn decide(&mut self, step: &mut Step<'_, Never>) {
        let Some(view) = step.own().and_then(Fact::cluster_trust_bundle) else { return };
        step.publish(Source::TrustListing.at(step.object.key.clone()), Fact::TrustListing(view.listing.clone()));
        self.warner.check(step, &view.certificates);
        let damage = view.listing.anchors.as_ref().err();
        if let Some(failure) = damage.filter(|_| damage != self.damage.as_ref()) {
            step.event(Event::warning("InvalidTrustBundle", &failure.message));
        }
        self.damage = damage.cloned();
    }
}
