//! Domains and the issuer together, with the test in the place of the cluster and the shell.

mod keys;
mod verdicts;

use std::collections::{BTreeMap, VecDeque};

use super::{domain::keys_secret, issuer::Swap, *};
use crate::{
    Action, Cause, Event, Fact, Failure, Fingerprint, Id, Input, Key, Machine, Sealed, Source, State, Time,
    object::{Meta, Referent},
};

const DAY: Span = Span::minutes(24 * 60);

#[derive(Clone, Copy, Default, PartialEq)]
enum Crd {
    #[default]
    Both,
    OnlySummary,
    OnlyConditions,
}

#[derive(Default)]
struct World {
    now: Time,
    settings: crate::Settings,
    crd: Crd,
    /// Writes are left in `held`.
    standby: bool,
    status_failure: Option<Failure>,
    version: u64,
    board: BTreeMap<Id, Fact>,
    keys: BTreeMap<Key, Result<Keys, Failure>>,
    certificates: BTreeMap<Name, Result<Certificate, Failure>>,
    domains: BTreeMap<Key, State<Domain>>,
    issuer: State<Issuer>,
    outcomes: VecDeque<(Key, domain::Outcome)>,
    issuer_outcomes: Vec<issuer::Outcome>,
    held: BTreeMap<Key, domain::Effect>,
    swaps: Vec<Swap>,
    status_writes: Vec<Name>,
    events: Vec<(Name, Event)>,
}

fn id(name: &str) -> Id {
    Source::FederationDomain.at(Key::new("default", name))
}

fn sealed(number: u64) -> Sealed {
    Fingerprint(std::array::from_fn(|index| number.to_le_bytes()[index % 8])).into()
}

/// Steps a machine if anything that it needs has changed, or it has other inputs.
fn step<M: Machine>(
    world: &World,
    state: &mut State<M>,
    own: &Id,
    others: Vec<Input<M>>,
) -> Option<Vec<Action<M::Effect>>> {
    let (mut facts, mut inputs) = (state.facts.clone(), Vec::new());
    for _ in 0..3 {
        let needs = M::needs(own, &facts, &world.settings);
        let wanted =
            world.board.iter().filter(|(id, fact)| *id == own || needs.iter().any(|need| need.covers(id, fact)));
        facts = Default::default();
        wanted.for_each(|(id, fact)| facts.set(id, Some(fact)));
    }
    for (id, _) in facts.iter().chain(state.facts.iter()).filter(|(id, _)| facts.get(id) != state.facts.get(id)) {
        inputs.push(Input::Fact { id: id.clone(), fact: facts.get(id).cloned(), cause: None });
    }
    inputs.extend(others.into_iter().chain(state.timer.filter(|timer| timer.at <= world.now).map(|_| Input::Timer)));
    (!inputs.is_empty()).then(|| state.step(own, &world.settings, world.now, inputs))
}

impl World {
    fn new() -> Self {
        let mut world = Self { now: Time::from_seconds(1_000_000), ..Self::default() };
        world.certificate("bursar-default-tls-certificate", "a.com");
        world
    }

    fn meta(&mut self) -> Meta {
        self.version += 1;
        Meta { uid: "uid".into(), version: self.version, generation: 1, ..Meta::default() }
    }

    fn put(&mut self, id: Id, fact: Option<Fact>) {
        match fact {
            Some(fact) => self.board.insert(id, fact),
            None => self.board.remove(&id),
        };
    }

    fn touch_secret(&mut self, name: &str) -> u64 {
        let fact = Fact::Referent(Referent { meta: self.meta(), ..Referent::default() }.into());
        self.put(Source::IssuerSecret.at(Key::new("default", name)), Some(fact));
        self.version
    }

    fn remove_secret(&mut self, name: &str) {
        self.put(Source::IssuerSecret.at(Key::new("default", name)), None);
    }

    fn certificate(&mut self, secret: &str, host: &str) {
        let (sealed, not_after) = (sealed(self.touch_secret(secret)), self.now + Span(DAY.0 * 365));
        let certificate =
            Certificate { sealed, subject: "".into(), names: vec![host.into()], not_before: self.now, not_after };
        self.certificates.insert(secret.into(), Ok(certificate));
    }

    fn add(&mut self, name: &str, issuer: &str, secret: Option<&str>) {
        let spec = Spec { issuer: issuer.into(), tls_secret: secret.map(Name::from), has_identity_providers: false };
        let view = View { meta: self.meta(), spec: Ok(spec), grants: Ok([].into()), status: Status::default() };
        self.put(id(name), Some(Fact::FederationDomain(view.into())));
        self.domains.entry(id(name).key).or_default();
    }

    fn status(&self, name: &str) -> &Status {
        &self.board[&id(name)].federation_domain().unwrap().status
    }

    fn says(&self, name: &str, r#type: &str) -> (Option<bool>, &str) {
        self.status(name).condition(r#type).map(|condition| (condition.holds, &*condition.message)).unwrap()
    }

    fn served(&self) -> BTreeMap<&str, &Claim> {
        let latest: BTreeMap<_, _> =
            self.swaps.iter().flat_map(|swap| &swap.domains).map(|(name, claim)| (&**name, claim)).collect();
        latest.into_iter().filter_map(|(name, claim)| Some((name, claim.as_deref()?))).collect()
    }

    fn shown(&self, hostname: &str) -> Option<Sealed> {
        self.swaps.iter().flat_map(|swap| &swap.certificates).rfind(|(host, _)| &**host == hostname)?.1.clone()
    }

    fn stored_keys(&self, name: &str) -> Keys {
        self.keys[&id(name).key].clone().unwrap()
    }

    fn wait(&mut self, span: Span) {
        self.now = self.now + span;
        self.settle();
    }

    fn settle(&mut self) {
        for _ in 0..100 {
            let keys: Vec<_> = self.domains.keys().cloned().collect();
            if keys.iter().filter(|key| self.step_domain(key)).count() + usize::from(self.step_issuer()) == 0 {
                return;
            }
        }
        panic!("the machines never come to rest");
    }

    fn step_issuer(&mut self) -> bool {
        let (mut state, own) = (std::mem::take(&mut self.issuer), crate::Actor::Issuer.object(Key::default()));
        let outcomes = self.issuer_outcomes.drain(..).map(Input::Outcome).collect();
        let actions = step(self, &mut state, &own, outcomes);
        self.issuer = state;
        for action in actions.iter().flatten().cloned() {
            match action {
                Action::Publish(id, fact) => self.put(id, fact),
                Action::Run(_, issuer::Effect::Swap(swap)) => {
                    self.swaps.push(swap);
                    self.issuer_outcomes.push(issuer::Outcome::Swapped(Ok(())));
                }
                Action::Run(_, issuer::Effect::ReadCertificates(names)) => {
                    let read = names.into_iter().map(|name| (name.clone(), self.certificates[&name].clone()));
                    self.issuer_outcomes.push(issuer::Outcome::CertificatesRead(read.collect()));
                }
                _ => {}
            }
        }
        actions.is_some()
    }

    fn step_domain(&mut self, key: &Key) -> bool {
        let mut state = self.domains.remove(key).unwrap();
        let outcome = self.outcomes.iter().position(|(owner, _)| owner == key).and_then(|at| self.outcomes.remove(at));
        let actions = step(self, &mut state, &id(&key.name), Vec::from_iter(outcome.map(|(_, it)| Input::Outcome(it))));
        self.domains.insert(key.clone(), state);
        for action in actions.iter().flatten().cloned() {
            match action {
                Action::Publish(id, fact) => self.put(id, fact),
                Action::Event(event) => self.events.push((key.name.clone(), event)),
                Action::Cancel => {
                    self.held.remove(key);
                    self.outcomes.retain(|(owner, _)| owner != key);
                }
                Action::Run(_, write) if self.standby && write != domain::Effect::ReadKeys => {
                    assert_eq!(self.held.insert(key.clone(), write), None, "a second write");
                }
                Action::Run(_, effect) => {
                    let outcome = self.perform(key, effect);
                    self.outcomes.push_back((key.clone(), outcome));
                }
                Action::Wake(_) => {}
            }
        }
        actions.is_some()
    }

    fn perform(&mut self, key: &Key, effect: domain::Effect) -> domain::Outcome {
        let (since, kid) = (self.now, Name::from(self.version.to_string()));
        let mut keys = match effect {
            domain::Effect::ReadKeys => return domain::Outcome::KeysRead(self.keys[key].clone()),
            domain::Effect::WriteStatus { status, .. } => {
                return domain::Outcome::Reported(self.write_status(key, status));
            }
            domain::Effect::CreateKeys(algorithm) => Keys {
                sealed: sealed(0),
                version: 0,
                active: KeyInfo { kid, algorithm, since },
                next: None,
                retired: vec![],
            },
            domain::Effect::ChangeKeys { mut from, change } => {
                match change {
                    KeyChange::Announce(algorithm) => from.next = Some(KeyInfo { kid, algorithm, since }),
                    KeyChange::Withdraw(kid) => from.retired.retain(|key| key.kid != kid),
                    KeyChange::Promote => {
                        from.retired.push(KeyInfo { since, ..from.active });
                        from.active = KeyInfo { since, ..from.next.take().unwrap() };
                    }
                }
                from
            }
        };
        keys.version = self.touch_secret(&keys_secret(key).key.name);
        keys.sealed = sealed(keys.version);
        self.keys.insert(key.clone(), Ok(keys));
        domain::Outcome::KeysWritten(Ok(()))
    }

    fn write_status(&mut self, key: &Key, mut status: Status) -> Result<(), Failure> {
        self.status_writes.push(key.name.clone());
        self.status_failure.clone().map_or(Ok(()), Err)?;
        assert!(&*status.phase != "Ready" || self.served()[&*key.name].keys.is_some(), "Ready before it is served");
        match self.crd {
            Crd::Both => {}
            Crd::OnlySummary => (status.phase, status.conditions) = Default::default(),
            Crd::OnlyConditions => status.summary = None,
        }
        let before = View::clone(self.board[&id(&key.name)].federation_domain().unwrap());
        let view = View { meta: self.meta(), status, ..before };
        self.put(id(&key.name), Some(Fact::FederationDomain(view.into())));
        Ok(())
    }

    fn restart(&mut self) {
        self.board.retain(|id, _| !id.source.is_published());
        self.domains.values_mut().for_each(|state| *state = State::default());
        (self.issuer, self.swaps, self.status_writes) = Default::default();
        self.settle();
    }
}
