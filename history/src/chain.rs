//! What an object depends on, across actors: its store, that store's credential, and so on.

use std::collections::BTreeMap;

use bursar_decisions::{Fact, Id, Machine, Need, Time, Visitor};
use serde::{Deserialize, Serialize};

use crate::{
    Health, Object,
    account::Account,
    actors, kinds,
    ledger::Ledger,
    words::{named, when},
};

const DEEPEST: usize = 3;
/// Of each kind. Those that are failing come first.
const MOST_SHOWN: usize = 8;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// 0 for what the object itself depends on.
    pub depth: usize,
    pub name: String,
    /// Present if it can be explained in its turn.
    pub object: Option<Object>,
    pub health: Health,
    pub state: String,
}

pub fn of(ledger: &Ledger, account: &Account, now: Time) -> Vec<Link> {
    let mut chain = Vec::new();
    extend(&mut chain, ledger, account, now, 0);
    chain
}

/// The objects that it names and that do not exist.
pub fn missing(ledger: &Ledger, account: &Account) -> Vec<Id> {
    struct Needs<'a>(&'a Ledger, &'a Account);
    impl Visitor for Needs<'_> {
        type Output = Vec<Need>;

        fn visit<M: Machine>(self) -> Vec<Need> {
            M::needs(&self.1.id, &self.1.facts, &self.0.settings)
        }
    }
    let needs = account.object.kind.visit(Needs(ledger, account)).into_iter();
    let ids = needs.filter_map(|need| if let Need::One(id) = need { Some(id) } else { None });
    let is_absent = |id: &Id| {
        *id != account.id && account.facts.get(id).is_none() && account.facts.unavailable(&id.source).is_none()
    };
    let mut missing: Vec<_> = ids.filter(|id| account.known && !id.source.is_published() && is_absent(id)).collect();
    missing.sort_by_cached_key(named);
    missing.dedup_by_key(|id| named(id));
    missing
}

fn extend(chain: &mut Vec<Link>, ledger: &Ledger, account: &Account, now: Time, depth: usize) {
    let missing = missing(ledger, account);
    let present = account.facts.iter().filter(|(id, _)| **id != account.id).map(|(id, fact)| (id, Some(fact)));
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for (id, fact) in present.chain(missing.iter().map(|id| (id, None))) {
        let domain = kinds::domain_of(ledger, id).filter(|domain| domain.id != account.id);
        let (id, fact) = domain.map_or((id, fact), |domain| (&domain.id, domain.own()));
        if !kinds::is_dependency(account.object.kind, id) {
            continue;
        }
        let Some((health, state)) = state(fact, now) else { continue };
        let object = actors().find(|actor| actor.source() == id.source && !actor.is_singleton() && fact.is_some());
        let link =
            Link { depth, name: named(id), object: object.map(|actor| Object::new(actor, &id.key)), health, state };
        by_kind.entry(&id.source).or_default().push((id, link));
    }
    for (source, mut links) in by_kind {
        links.sort_by_key(|(_, link)| link.health);
        let rest = links.split_off(links.len().min(MOST_SHOWN));
        for (id, link) in links {
            let deeper = ledger.account_of(id).filter(|_| link.object.is_some() && depth + 1 < DEEPEST);
            chain.push(link);
            deeper.into_iter().for_each(|account| extend(chain, ledger, account, now, depth + 1));
        }
        if let Some((_, Link { health, .. })) = rest.first() {
            let name = format!("{} more of kind {}", rest.len(), source.kind());
            chain.push(Link { depth, name, object: None, health: *health, state: "not shown".into() });
        }
    }
}

/// Nothing for a fact that only repeats what another link says.
fn state(fact: Option<&Fact>, now: Time) -> Option<(Health, String)> {
    let Some(fact) = fact else { return Some((Health::Failing, "does not exist".into())) };
    if let Some(failure) = fact.failure() {
        return Some((Health::Failing, format!("cannot be watched: {failure}")));
    }
    if let Some(state) = kinds::state(fact) {
        return Some(state);
    }
    let meta = fact.meta()?;
    Some(match (kinds::condition(fact), fact.referent().and_then(|object| object.modified)) {
        (Some(ready), _) if ready.ok => (Health::Ready, "Ready".into()),
        (Some(ready), _) => (Health::Failing, format!("not Ready: {}", ready.message)),
        (None, Some(modified)) => (Health::Ready, format!("last written at {}", when(modified, now))),
        (None, None) => (Health::Ready, format!("unchanged since {}", when(meta.seen, now))),
    })
}
