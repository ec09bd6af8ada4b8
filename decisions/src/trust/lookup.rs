//! The kubelet's two ways to name ClusterTrustBundles.

use bursar_api::{bundle::TrustBundleRef, selector::LabelSelector};
use serde::{Deserialize, Serialize};

use super::Listing;
use crate::{Cause, Facts, Failure, Key, Name, Need, Sealed, Source};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub wanted: Wanted,
    pub optional: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Wanted {
    Named(Name),
    /// No selector matches nothing, and the empty one everything.
    Signed(Name, Option<LabelSelector>),
}

fn invalid(message: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Misconfigured, message)
}

impl TryFrom<TrustBundleRef> for Lookup {
    type Error = Failure;

    fn try_from(reference: TrustBundleRef) -> Result<Self, Failure> {
        let TrustBundleRef { name, signer_name, label_selector, optional } = reference;
        if let Some(selector) = &label_selector {
            Self::check_length(&selector.to_string())?;
            selector.validate().map_err(Self::bad_selector)?;
        }
        let wanted = match (name, signer_name, label_selector) {
            (Some(text), None, _) | (None, Some(text), _) if text.is_empty() => {
                return Err(invalid("name and signerName must not be empty"));
            }
            (Some(name), None, None) => Wanted::Named(name.into()),
            (None, Some(signer), selector) => Wanted::Signed(signer.into(), selector),
            (Some(_), None, Some(_)) => return Err(invalid("labelSelector goes with signerName, not with name")),
            _ => return Err(invalid("exactly one of name and signerName must be set")),
        };
        Ok(Self { wanted, optional })
    }
}

impl Lookup {
    const LONGEST_SELECTOR: usize = 100 * 1024;

    /// Reads a selector in `kubectl -l`'s form.
    pub fn selector(text: &str) -> Result<LabelSelector, Failure> {
        Self::check_length(text)?;
        text.parse().map_err(Self::bad_selector)
    }

    fn check_length(selector: &str) -> Result<(), Failure> {
        let (length, limit) = (selector.len(), Self::LONGEST_SELECTOR);
        if length > limit {
            return Err(invalid(format_args!("label selector length ({length}) is larger than {limit}")));
        }
        Ok(())
    }

    fn bad_selector(error: bursar_api::selector::SelectorError) -> Failure {
        invalid(error).context("while parsing label selector")
    }

    /// What [`resolve`] reads.
    pub fn need(&self) -> Need {
        match &self.wanted {
            Wanted::Named(name) => Need::One(Source::ClusterTrustBundle.at(Key::cluster(name.clone()))),
            Wanted::Signed(signer, _) => Need::Tagged(Source::ClusterTrustBundle, signer.clone()),
        }
    }

    /// The anchors of each match. One damaged match fails the whole, so that no answer is partial.
    pub fn select<'a>(&self, all: impl IntoIterator<Item = (&'a Name, &'a Listing)>) -> Result<Vec<Sealed>, Failure> {
        let matches = all.into_iter().filter(|(name, listing)| match &self.wanted {
            Wanted::Named(wanted) => wanted == *name,
            Wanted::Signed(signer, selector) => {
                listing.signer.as_ref() == Some(signer)
                    && selector.as_ref().is_some_and(|selector| selector.matches(&listing.labels))
            }
        });
        let found: Vec<_> = matches.map(|(_, listing)| listing.anchors.clone()).collect::<Result<_, _>>()?;
        if self.optional || !found.is_empty() { Ok(found) } else { Err(Failure::new(Cause::NotFound, self.absence())) }
    }

    fn absence(&self) -> String {
        const NO_MATCH: &str = "combination of signerName and labelSelector matched zero ClusterTrustBundles";
        match &self.wanted {
            Wanted::Named(name) => format!("while getting ClusterTrustBundle: {name:?} not found"),
            Wanted::Signed(signer, Some(selector)) => {
                format!("{NO_MATCH}: signer {signer:?}, selector {:?}", selector.to_string())
            }
            Wanted::Signed(signer, None) => {
                format!("{NO_MATCH}: signer {signer:?} has no labelSelector; an empty one matches all")
            }
        }
    }

    /// A cluster that cannot list ClusterTrustBundles fails even an optional look-up: it may well have some.
    pub fn unserved(why: &Failure) -> Failure {
        Failure::new(Cause::Unsupported, format_args!("ClusterTrustBundles are not available: {why}"))
    }
}

/// The anchors that an annotation's look-ups find among a machine's facts.
pub fn resolve(lookups: &[Lookup], facts: &Facts) -> Result<Vec<Sealed>, Failure> {
    let source = Source::ClusterTrustBundle;
    let known = || facts.of(&source).filter_map(|(key, it)| Some((&key.name, &*it.cluster_trust_bundle()?.listing)));
    let mut found = Vec::new();
    for lookup in lookups {
        found.extend(
            facts.unavailable(&source).map_or_else(|| lookup.select(known()), |why| Err(Lookup::unserved(why)))?,
        );
    }
    Ok(found)
}
