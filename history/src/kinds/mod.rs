//! What there is to say of particular kinds. A kind that is not named here is explained from what all kinds share.

mod external_secret;
mod issuers;
mod push_secret;
mod store;
mod trust;

use bursar_decisions::{Actor, Event, Fact, Failure, Id, Key, Ready, Source, Time, push_secret::OUTBOX_PREFIX};

pub use self::issuers::{Served, domain_of};
use crate::{
    Diagnosis, Health,
    account::{Account, Change},
    chronicle::{Lines, what_happened},
    ledger::Ledger,
    moment::{Moment, Opaque},
    overview::Expiry,
    words::{listed, named},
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

/// What has happened to an object's sources since that was last asked: the reasons for its next change.
#[derive(Default)]
struct Stirrings(Vec<String>);

impl Stirrings {
    const MOST: usize = 100;

    fn note<'a>(&mut self, changes: impl IntoIterator<Item = &'a Change>) {
        for change in changes {
            let Some(verb) = what_happened(change).filter(|verb| !verb.ends_with("Ready")) else { continue };
            let news = format!("{} {verb}", named(&change.id));
            if self.0.len() < Self::MOST && !self.0.contains(&news) {
                self.0.push(news);
            }
        }
    }

    fn take(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.0)).filter(|news| !news.is_empty()).map(|news| listed(&news))
    }
}

pub fn narrator(actor: Actor) -> Box<dyn Narrator> {
    match actor {
        Actor::ExternalSecret => Box::<external_secret::Passes>::default(),
        Actor::Bundle | Actor::ClusterTrustBundle => Box::<trust::Anchors>::default(),
        Actor::PushSecret => Box::<push_secret::Pushes>::default(),
        Actor::FederationDomain => Box::<issuers::Keys>::default(),
        _ if is_store(actor) => Box::new(store::Validations),
        _ => Box::new(()),
    }
}

/// The actor in whose history this one's Events also belong, under the same key.
pub fn principal(actor: Actor) -> Option<Actor> {
    (actor == Actor::Restart).then_some(Actor::ExternalSecret)
}

fn is_store(actor: Actor) -> bool {
    matches!(actor, Actor::SecretStore | Actor::ClusterSecretStore)
}

/// Whether an object in `namespace` may have this one in its chain, beyond the first link.
pub fn may_be_depended_on(actor: Actor, key: &Key, namespace: Option<&str>) -> bool {
    let is_near = key.namespace.is_empty() || namespace.is_none_or(|namespace| *key.namespace == *namespace);
    (is_store(actor) && is_near) || actor == Actor::FederationDomain
}

/// Whether `actor` needs the object for its own sake, and not just to know of its users or its own scratch space.
pub fn is_dependency(actor: Actor, id: &Id) -> bool {
    match id.source {
        Source::PushSecret => !is_store(actor),
        Source::FederationDomain => actor != Actor::Issuer,
        _ => !id.key.name.starts_with(OUTBOX_PREFIX),
    }
}

/// The condition that sums an object up: the first that is false, if it has several.
pub fn condition(fact: &Fact) -> Option<Ready> {
    match fact {
        Fact::ExternalSecret(_) | Fact::Store(_) | Fact::Bundle(_) | Fact::PushSecret(_) => fact.ready().cloned(),
        Fact::FederationDomain(view) => issuers::condition(view),
        Fact::ClusterTrustBundle(view) => Some(trust::condition(view)),
        _ if fact.meta().is_none() || fact.referent().is_some() || is_output(fact) => None,
        _ => (fact as &dyn Opaque).find::<Ready>("since").into_iter().min_by_key(|ready| ready.ok),
    }
}

/// Whether its objects get a condition.
pub fn reports(actor: Actor) -> bool {
    !actor.is_singleton() && !matches!(actor, Actor::GeneratorState | Actor::Restart)
}

/// Whether it is something that bursar writes.
pub fn is_output(fact: &Fact) -> bool {
    matches!(fact, Fact::Target(_) | Fact::BundleTarget(_))
}

/// What its timer is for while all is well.
pub fn routine(actor: Actor) -> &'static str {
    match actor {
        Actor::Bundle | Actor::ClusterTrustBundle => "A check for expiring certificates",
        Actor::FederationDomain => "The next step of key rotation",
        Actor::Issuer => "A check of its certificates",
        Actor::GeneratorState => "The revocation",
        Actor::Restart => "The next restart",
        _ if is_store(actor) => "A validation",
        _ => "A refresh",
    }
}

pub fn is_served(ledger: &Ledger, account: &Account) -> bool {
    match account.own() {
        Some(Fact::Store(view)) => ledger.settings.serves(&view.class),
        Some(Fact::ExternalSecret(view)) => {
            let generators = view.generators(&account.id, &account.facts, &ledger.settings);
            let is_claimed = view.stores.is_empty() && generators.is_ours();
            !generators.is_foreign() && (is_claimed || store::are_ours(ledger, account, &view.stores))
        }
        Some(Fact::PushSecret(view)) => {
            let stores = push_secret::stores(account, view);
            stores.is_empty() || stores.chunks(1).any(|store| store::are_ours(ledger, account, store))
        }
        _ => true,
    }
}

/// Called for an object that is failing. `setback` is the failure of its last effect, if that failed.
pub fn diagnose(ledger: &Ledger, account: &Account, setback: Option<&Failure>) -> Option<Diagnosis> {
    match account.own()? {
        Fact::Store(view) => store::diagnose(ledger, account, view, setback),
        Fact::ExternalSecret(view) => external_secret::diagnose(ledger, account, view, setback),
        Fact::PushSecret(view) => push_secret::diagnose(ledger, account, view, setback),
        Fact::FederationDomain(view) => issuers::diagnose(account, view),
        Fact::Bundle(view) => trust::diagnose(ledger, account, view),
        Fact::ClusterTrustBundle(view) => Some(Diagnosis::of(account, view.listing.anchors.as_ref().err()?)),
        _ => None,
    }
}

pub fn remarks(ledger: &Ledger, account: &Account, now: Time) -> Vec<String> {
    match account.own() {
        Some(Fact::ExternalSecret(view)) => external_secret::remarks(ledger, account, view, now),
        _ => trust::remarks(account, now),
    }
}

/// How a fact stands, as a link of a chain.
pub fn state(fact: &Fact) -> Option<(Health, String)> {
    match fact {
        Fact::Target(target) => Some(external_secret::target_state(target)),
        Fact::BundleTarget(_) => Some((Health::Ready, "a target".into())),
        _ => None,
    }
}

pub fn certificates(account: &Account) -> Vec<Expiry> {
    let expiries = trust::anchors(account).into_iter().flatten().map(|certificate| Expiry {
        expires: certificate.not_after,
        subject: certificate.subject.to_string(),
        object: account.object.clone(),
    });
    expiries.chain(issuers::expiries(account)).collect()
}

/// Its URL, if it is a FederationDomain.
pub fn issuer(account: &Account) -> Option<String> {
    Some(account.own()?.federation_domain()?.spec.as_ref().ok()?.issuer.to_string())
}
