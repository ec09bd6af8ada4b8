//! What there is to say of particular kinds. A kind that is not named here is explained from what all kinds share.

mod external_secret;
mod store;

use bursar_decisions::{Actor, Event, Fact, Failure, Key, Ready, Time};

use crate::{
    Diagnosis, Health,
    account::{Account, Change},
    chronicle::Lines,
    ledger::Ledger,
    moment::{Moment, Opaque},
};

/// Adds a kind's own sentences to one object's history.
pub trait Narrator {
    /// `account` already reflects `moment`.
    fn note(&mut self, _account: &Account, _moment: &Moment, _changes: &[Change], _lines: &mut Lines) {}

    /// Whether its sentences, or the condition, already say what this Event does.
    fn covers(&self, _event: &Event) -> bool {
        false
    }
}

impl Narrator for () {}

pub fn narrator(actor: Actor) -> Box<dyn Narrator> {
    match actor {
        Actor::ExternalSecret => Box::<external_secret::Passes>::default(),
        _ if is_store(actor) => Box::new(store::Validations),
        _ => Box::new(()),
    }
}

fn is_store(actor: Actor) -> bool {
    matches!(actor, Actor::SecretStore | Actor::ClusterSecretStore)
}

/// Whether an object in `namespace` may have this one in its chain, beyond the first link.
pub fn may_be_depended_on(actor: Actor, key: &Key, namespace: Option<&str>) -> bool {
    is_store(actor) && (key.namespace.is_empty() || namespace.is_none_or(|namespace| *key.namespace == *namespace))
}

/// The condition that sums an object up: the first that is false, if it has several.
pub fn condition(fact: &Fact) -> Option<Ready> {
    match fact {
        Fact::ExternalSecret(view) => view.status.ready.clone(),
        Fact::Store(view) => view.status.ready.clone(),
        Fact::Referent(_) | Fact::Target(_) => None,
        _ => (fact as &dyn Opaque).find::<Ready>("since").into_iter().min_by_key(|ready| ready.ok),
    }
}

/// Whether its objects get a condition.
pub fn reports(actor: Actor) -> bool {
    !actor.is_singleton() && !matches!(actor, Actor::ClusterTrustBundle | Actor::GeneratorState | Actor::Restart)
}

/// Whether it is something that bursar writes.
pub fn is_output(fact: &Fact) -> bool {
    matches!(fact, Fact::Target(_) | Fact::BundleTarget(_))
}

/// What its timer is for while all is well.
pub fn routine(actor: Actor) -> &'static str {
    match actor {
        Actor::Bundle | Actor::ClusterTrustBundle => "A check for expiring certificates",
        Actor::GeneratorState => "The revocation",
        Actor::Restart => "The next restart",
        _ if is_store(actor) => "A validation",
        _ => "A refresh",
    }
}

pub fn is_served(ledger: &Ledger, account: &Account) -> bool {
    match account.own() {
        Some(Fact::Store(view)) => ledger.settings.serves(&view.class),
        Some(Fact::ExternalSecret(view)) => store::are_ours(ledger, account, &view.stores),
        _ => true,
    }
}

/// Called for an object that is failing. `setback` is the failure of its last effect, if that failed.
pub fn diagnose(ledger: &Ledger, account: &Account, setback: Option<&Failure>) -> Option<Diagnosis> {
    match account.own()? {
        Fact::Store(view) => store::diagnose(ledger, account, view, setback),
        Fact::ExternalSecret(view) => external_secret::diagnose(ledger, account, view, setback),
        _ => None,
    }
}

pub fn remarks(ledger: &Ledger, account: &Account, now: Time) -> Vec<String> {
    match account.own() {
        Some(Fact::ExternalSecret(view)) => external_secret::remarks(ledger, account, view, now),
        _ => Vec::new(),
    }
}

/// How a fact stands, as a link of a chain.
pub fn state(fact: &Fact, _now: Time) -> Option<(Health, String)> {
    match fact {
        Fact::Target(target) => Some(external_secret::target_state(target)),
        _ => None,
    }
}

pub fn certificates(account: &Account) -> Vec<crate::overview::Expiry> {
    let own = account.own().and_then(Fact::cluster_trust_bundle).map(|view| &view.certificates);
    let delivered = account.published.iter().filter_map(|(_, fact)| Some(&fact.bundle_content()?.certificates));
    let expiries = own.into_iter().chain(delivered).flatten().map(|certificate| crate::overview::Expiry {
        expires: certificate.not_after,
        subject: certificate.subject.to_string(),
        object: account.object.clone(),
    });
    expiries.collect()
}

pub fn issuer(_account: &Account) -> Option<String> {
    None
}
