//! The one issuer: on any change it weighs all claims anew, and swaps in the set of those that stand.
//!
//! A step's work is linear in the number of domains, and its record holds only what changed.

mod certificates;
mod conflicts;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use self::{
    certificates::{Certificates, Host},
    conflicts::Conflicts,
};
use super::{Certificate, Claim, RollCalled, Serving, Verdict, verdict_of};
use crate::{
    Fact, Facts, Failure, Id, Key, Machine, Name, Need, Sealed, Settings, Source, Step, Urgency, record::digest,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Issuer {
    certificates: Certificates,
    /// What the last swap left in place; `None` before the first.
    served: Option<Set>,
    /// Known once the first swap has ended.
    listener: Option<Result<(), Failure>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Set {
    /// The revision of each domain's claim.
    domains: BTreeMap<Name, u64>,
    certificates: BTreeMap<Name, Sealed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// By the names of their Secrets.
    ReadCertificates(Vec<Name>),
    /// It takes effect at once and as a whole, before the verdicts of its step are sent.
    Swap(Swap),
}

/// How the new set differs from the last. `None` removes an entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Swap {
    pub domains: Vec<(Name, Option<Arc<Claim>>)>,
    /// By hostname; the default certificate's is empty.
    pub certificates: Vec<(Name, Option<Sealed>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    CertificatesRead(Vec<(Name, Result<Certificate, Failure>)>),
    /// The failure says why no client can connect.
    Swapped(Result<(), Failure>),
}

fn claims(facts: &Facts) -> impl Iterator<Item = (&Name, &Arc<Claim>)> {
    facts.of(&Source::IssuerClaim).filter_map(|(key, fact)| Some((&key.name, fact.issuer_claim()?)))
}

impl Machine for Issuer {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        let mut secrets: Vec<_> = claims(facts).filter_map(|(_, claim)| claim.tls_secret.as_ref()).collect();
        // On a cluster without the CRD, no Secret is watched.
        let in_use = facts.get(object).is_some() || claims(facts).next().is_some();
        secrets.extend(in_use.then_some(&settings.issuers.default_certificate));
        secrets.dedup();
        let secrets = secrets.into_iter().map(|name| Need::One(certificates::secret(name, settings)));
        // The domains themselves are needed only for the roll call.
        let domains = facts.get(object).is_none().then(|| Need::all(Source::FederationDomain));
        secrets.chain(domains).chain([Need::all(Source::IssuerClaim), Need::One(object.clone())]).collect()
    }

    fn tolerates(_: &Source) -> bool {
        true
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::CertificatesRead(results) => self.certificates.absorb(step.now, results),
            Outcome::Swapped(result) => self.listener = Some(result),
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let facts = step.facts;
        // Half the claims could hide a conflict.
        if step.own().is_none() && !all_have_claimed(facts) {
            return;
        }
        if facts.unavailable(&Source::FederationDomain).is_none() {
            step.publish(step.object.clone(), Fact::IssuerRollCalled(Arc::new(RollCalled)));
        }
        let conflicts = Conflicts::among(claims(facts));
        let judged = Vec::from_iter(claims(facts).map(|(name, claim)| (name, claim, conflicts.verdict(name, claim))));
        let stands =
            |claim: &Claim, verdict: &Verdict| claim.valid && verdict.duplicate.is_none() && verdict.rival.is_none();
        let standing: BTreeMap<_, _> = judged
            .iter()
            .filter(|(_, claim, verdict)| stands(claim, verdict))
            .map(|(name, claim, _)| (*name, *claim))
            .collect();

        let before = self.served.as_ref().map(|set| &set.certificates);
        // A host keeps its certificate while its domains are in conflict, so that clients get a plain 404.
        let hosts = self.certificates.by_host(step, claims(facts).map(|(_, claim)| &**claim), before);
        let is_awaited = |host: &Host| host.report.as_ref().is_none_or(|it| it.as_ref().is_err_and(super::is_outage));
        if self.served.is_none() && hosts.values().any(is_awaited) {
            return;
        }
        let certificates = hosts.iter().filter_map(|(hostname, host)| Some(((*hostname).clone(), host.own.clone()?)));
        self.swap(step, &standing, certificates.collect());

        let Some(listener) = &self.listener else { return };
        for (name, claim, mut verdict) in judged {
            let host =
                claim.address.as_ref().filter(|_| stands(claim, &verdict)).and_then(|it| hosts.get(&it.hostname));
            verdict.serving = host.map(|host| Serving {
                tls: listener.clone().map_or_else(|failure| Some(Err(failure)), |()| host.report.clone()),
                signer: claim.keys.as_ref().map(|_| digest(&(claim.authority, host.is_reachable))),
            });
            step.publish(verdict_of(name), Fact::IssuerVerdict(Arc::new(verdict)));
        }
    }
}

impl Issuer {
    fn swap(
        &mut self,
        step: &mut Step<'_, Effect>,
        standing: &BTreeMap<&Name, &Arc<Claim>>,
        certificates: BTreeMap<Name, Sealed>,
    ) {
        let domains = standing.iter().map(|(name, claim)| ((*name).clone(), claim.revision)).collect();
        let set = Set { domains, certificates };
        if self.served.as_ref() == Some(&set) {
            return;
        }
        let before = self.served.take().unwrap_or_default();
        let claim = |name: &Name| (name.clone(), standing.get(name).map(|claim| Arc::clone(claim)));
        let certificate = |hostname: &Name| (hostname.clone(), set.certificates.get(hostname).cloned());
        let swap = Swap {
            domains: differences(&before.domains, &set.domains).map(claim).collect(),
            certificates: differences(&before.certificates, &set.certificates).map(certificate).collect(),
        };
        step.run(Urgency::Change, Effect::Swap(swap));
        self.served = Some(set);
    }
}

fn all_have_claimed(facts: &Facts) -> bool {
    let mut present =
        facts.of(&Source::FederationDomain).filter(|(_, fact)| fact.meta().is_some_and(|meta| !meta.deleting));
    present.all(|(key, _)| facts.get(&Source::IssuerClaim.at(Key::cluster(key.name.clone()))).is_some())
}

fn differences<'a, V: PartialEq>(
    old: &'a BTreeMap<Name, V>,
    new: &'a BTreeMap<Name, V>,
) -> impl Iterator<Item = &'a Name> {
    let changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value)).map(|(name, _)| name);
    old.keys().filter(|name| !new.contains_key(*name)).chain(changed)
}
