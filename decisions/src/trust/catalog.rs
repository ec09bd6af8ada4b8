//! The TrustBundle singleton: gathers the ClusterTrustBundles' messages into the snapshot that look-ups read.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Listing, Never};
use crate::{Fact, Facts, Failure, Id, Machine, Name, Need, Settings, Source, Step};

/// Every ClusterTrustBundle at one moment, or why the cluster cannot say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalog(pub Result<BTreeMap<Name, Arc<Listing>>, Failure>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrustBundle {
    /// The last complete one, which stands while messages are on their way.
    catalog: Option<Arc<Catalog>>,
}

impl Machine for TrustBundle {
    type Effect = Never;
    type Outcome = Never;

    /// The watch says which messages make a complete set.
    fn needs(_: &Id, _: &Facts, _: &Settings) -> Vec<Need> {
        vec![Need::all(Source::ClusterTrustBundle), Need::all(Source::TrustListing)]
    }

    fn tolerates(_: &Source) -> bool {
        true
    }

    fn absorb(&mut self, _: &mut Step<'_, Never>, outcome: Never) {
        match outcome {}
    }

    fn decide(&mut self, step: &mut Step<'_, Never>) {
        let watched =
            step.facts.of(&Source::ClusterTrustBundle).filter_map(|(key, it)| Some((key, it.meta()?.version)));
        let told = || step.facts.of(&Source::TrustListing).filter_map(|(key, it)| Some((key, it.trust_listing()?)));
        if let Some(failure) = step.facts.unavailable(&Source::ClusterTrustBundle) {
            self.catalog = Some(Arc::new(Catalog(Err(failure.clone()))));
        } else if watched.eq(told().map(|(key, listing)| (key, listing.version))) {
            let listings = told().map(|(key, listing)| (key.name.clone(), listing.clone()));
            self.catalog = Some(Arc::new(Catalog(Ok(listings.collect()))));
        }
        if let Some(catalog) = &self.catalog {
            step.publish(step.object.clone(), Fact::TrustCatalog(catalog.clone()));
        }
    }
}
