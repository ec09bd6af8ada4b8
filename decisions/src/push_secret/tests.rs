//! The rules that depend on time, with the test in the place of the shell.

use std::{assert_matches, collections::BTreeMap};

use bursar_api::{
    push_secret::{PushDeletionPolicy, UpdatePolicy},
    store::Capabilities,
};

use super::*;
use crate::{
    Action, Input, Key, Sealed, State,
    object::{Meta, Referent},
    store::{self, Config, Identity, Maintenance, Verdict},
};

/// A PushSecret under `Delete` that has pushed one key to one store.
pub struct World {
    now: Time,
    pub board: BTreeMap<Id, Fact>,
    state: State<PushSecret>,
}

pub fn store_view() -> store::View {
    let config = Config {
        provider: "vault".into(),
        capabilities: Capabilities::ReadWrite,
        maintenance: Maintenance::Quiet,
        interval: None,
        conditions: Vec::new(),
        references: Vec::new(),
        referent: false,
        local_namespace: None,
        trust: Vec::new(),
    };
    store::View {
        meta: Meta::default(),
        labels: Default::default(),
        class: "".into(),
        spec: Sealed::default(),
        config: Ok(config),
        status: Default::default(),
        finalizer: Finalizer::Hold,
    }
}

fn own() -> Id {
    Source::PushSecret.at(Key::new("team", "push"))
}

fn referent(version: u64, deleting: bool) -> Fact {
    Fact::Referent(Referent { meta: Meta { version, deleting, ..Meta::default() }, ..Referent::default() }.into())
}

impl World {
    pub fn store() -> Id {
        Source::SecretStore.at(Key::new("team", "vault"))
    }

    pub fn new() -> Self {
        let now = Time::from_seconds(1_000_000);
        let place = Place { store: Self::store(), scope: "".into(), key: "db".into(), property: "".into() };
        let view = View {
            meta: Meta::default(),
            spec: Sealed::default(),
            revision: Sealed::default(),
            stores: vec![Choice {
                source: Source::SecretStore,
                namespace: "team".into(),
                pick: Pick::Named("vault".into()),
            }],
            deletion: PushDeletionPolicy::Delete,
            plan: Ok(Plan {
                origin: Origin::Secrets(Pick::Named("source".into())),
                update: UpdatePolicy::Replace,
                interval: Some(Span::minutes(60)),
                templated: false,
                template_sources: Vec::new(),
            }),
            finalizer: Finalizer::Hold,
            status: Status {
                ready: Some(Ready::after(None, now, true, wording::SYNCED, "")),
                synced: Some(Synced { revision: Sealed::default(), at: now }),
                inputs: None,
                record: vec![Entry { place, detail: Sealed::default() }],
            },
            tags: Vec::new(),
        };
        let verdict = Verdict { identity: Identity::default(), problem: None, anchors: Vec::new() };
        let board = [
            (own(), Fact::PushSecret(view.into())),
            (Source::StoreVerdict.at(Self::store().key), Fact::StoreVerdict(verdict.into())),
        ];
        let mut world = Self { now, board: board.into(), state: State::default() };
        world.put_store(store_view());
        world.edit(|_| {});
        world
    }

    pub fn put_store(&mut self, view: store::View) {
        self.board.insert(Self::store(), Fact::Store(view.into()));
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut View)) {
        let mut view = (**self.board[&own()].push_secret().unwrap()).clone();
        change(&mut view);
        view.meta.version += 1;
        view.tags = store::tags(view.deletion, &view.stores, &view.status.record);
        self.board.insert(own(), Fact::PushSecret(view.into()));
    }

    /// One step, on all that is on the board.
    pub fn actions<M: Machine>(&self, id: &Id, state: &mut State<M>, inputs: Vec<Input<M>>) -> Vec<Action<M::Effect>> {
        state.facts = Facts::default();
        self.board.iter().for_each(|(id, fact)| state.facts.set(id, Some(fact)));
        state.step(id, &Settings::default(), self.now, inputs)
    }

    /// The effect that follows, once any status has been written.
    fn next(&mut self, outcome: Option<Outcome>) -> Option<Effect> {
        let mut state = std::mem::take(&mut self.state);
        let actions = self.actions(&own(), &mut state, Vec::from_iter(outcome.map(Input::Outcome)));
        self.state = state;
        match actions
            .into_iter()
            .find_map(|action| if let Action::Run(_, effect) = action { Some(effect) } else { None })?
        {
            Effect::WriteStatus { status, .. } => {
                self.edit(|view| view.status = status);
                self.next(Some(Outcome::StatusWritten(Ok(()))))
            }
            effect => Some(effect),
        }
    }

    /// One that has just pushed content 1, from the source at version 7.
    fn synced(making: Making) -> Self {
        let mut world = Self::new();
        world.source(Some(7));
        let mut effect = world.next(world.prepared(1, making));
        if effect.take_if(|effect| matches!(effect, Effect::Hold(_))).is_some() {
            effect = world.next(Some(Outcome::Held(Ok(()))));
        }
        let Some(Effect::Push(batch)) = effect else { panic!("{effect:?}") };
        let done = vec![(batch.places[0].clone(), Change::Written)];
        assert_eq!(world.next(Some(Outcome::Pushed(Progress { done, failure: None }))), None);
        assert!(world.status().inputs.is_some());
        world
    }

    fn status(&self) -> &Status {
        &self.board[&own()].push_secret().unwrap().status
    }

    /// The watch shows the source at this version, just written, or not at all.
    fn source(&mut self, version: Option<u64>) -> Option<Effect> {
        let id = Source::Secret.at(Key::new("team", "source"));
        self.board.remove(&id);
        if let Some(version) = version {
            let (meta, modified) = (Meta { version, ..Meta::default() }, Some(self.now + Span::SECOND));
            self.board.insert(id, Fact::Referent(Referent { meta, modified, ..Referent::default() }.into()));
        }
        self.next(None)
    }

    /// A read that finds `content`, for the places in the record.
    fn prepared(&self, content: u8, making: Making) -> Option<Outcome> {
        let (entries, content) = (self.status().record.clone(), Fingerprint([content; 12]).into());
        Some(Outcome::Prepared(Ok(Prepared { entries, content, making, secrets: 1, as_of: self.now }.into())))
    }

    fn ring(&mut self) -> Option<Effect> {
        self.now = self.state.timer.expect("a timer is set").at;
        self.next(None)
    }
}

fn gone() -> Option<Outcome> {
    Some(Outcome::SourceMissing(Failure::new(Cause::NotFound, "gone")))
}

#[test]
fn a_missing_source_deletes_only_if_it_is_still_missing_a_grace_after_it_was_read() {
    for (watch_shows_it, read_finds_it) in [(false, false), (true, true), (false, true)] {
        let mut world = World::synced(Making::Repeatable);
        assert_matches!(world.source(None), Some(Effect::Prepare { .. }));
        world.now = world.now + Span::minutes(1);
        let read = world.now;
        assert_eq!(world.next(gone()), None);
        let again = if watch_shows_it { world.source(Some(8)) } else { world.ring() };
        assert_matches!(again, Some(Effect::Prepare { .. }));
        let after = world.next(if read_finds_it { world.prepared(1, Making::Repeatable) } else { gone() });
        assert_eq!(matches!(after, Some(Effect::Remove { .. })), !read_finds_it);
        assert_eq!(world.now - read, Span::seconds(if watch_shows_it { 0 } else { 5 }));
    }
}

#[test]
fn a_source_that_comes_back_as_it_was_is_pushed_again_if_its_values_were_deleted() {
    for (making, crashes) in [Making::Repeatable, Making::Fresh].into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut world = World::synced(making);
        let prepared = world.prepared(1, making);
        world.source(None);
        world.next(gone());
        world.ring();
        assert_matches!(world.next(gone()), Some(Effect::Remove { .. }));
        if crashes {
            world.state = State::default();
        } else {
            let done = world.status().record.iter().map(|entry| (entry.place.clone(), Change::Deleted)).collect();
            assert_eq!(world.next(Some(Outcome::Removed(Progress { done, failure: None }))), None);
        }
        assert_matches!(world.source(Some(8)), Some(Effect::Prepare { .. }));
        let next = world.next(prepared);
        assert_matches!(next, Some(Effect::Hold(_) | Effect::Rehearse(_) | Effect::Push(_)), "{making:?} {crashes}");
    }
}

#[test]
fn a_source_that_is_reverted_is_pushed_again_if_the_change_may_have_landed() {
    for crashes in [false, true] {
        let mut world = World::synced(Making::Repeatable);
        world.source(Some(8));
        // It wants a place less, so the pass waits before it deletes that.
        let changed = world.prepared(2, Making::Repeatable);
        let other = Place { key: "other".into(), ..world.status().record[0].place.clone() };
        world.edit(|view| view.status.add([Entry { place: other, detail: Sealed::default() }]));
        assert_matches!(world.next(changed), Some(Effect::Push(_)));
        assert_eq!(world.next(Some(Outcome::Pushed(Progress::default()))), None);
        if crashes {
            world.state = State::default();
        }
        assert_matches!(world.source(Some(9)), Some(Effect::Prepare { .. }));
        assert_matches!(world.next(world.prepared(1, Making::Repeatable)), Some(Effect::Push(_)), "{crashes}");
    }
}

#[test]
fn taking_an_annotation_back_finishes_what_was_begun_and_runs_no_generator() {
    let named = Origin::Secrets(Pick::Named("source".into()));
    let generated = Origin::Generator(crate::external_secret::Generator { kind: "UUID".into(), name: "id".into() });
    for (origin, ok, has_outbox, expected) in [
        (&named, false, false, Some(Why::Retry)),
        (&generated, false, false, None),
        (&generated, false, true, Some(Why::Unfinished)),
        (&generated, true, true, Some(Why::Unfinished)),
    ] {
        let mut world = World::new();
        world.edit(|view| {
            view.plan = view.plan.clone().map(|plan| Plan { origin: origin.clone(), interval: None, ..plan });
            view.status.ready = Some(Ready::after(None, Time::default(), ok, wording::ERRORED, "invalid spec"));
        });
        if has_outbox {
            world.board.insert(world.board[&own()].push_secret().unwrap().outbox(&own().key), referent(3, false));
        }
        let why = world.next(None).map(|effect| if let Effect::Prepare { why, .. } = effect { why } else { panic!() });
        assert_eq!(why, expected);
        if has_outbox {
            assert_matches!(world.next(Some(Outcome::NothingHeld)), Some(Effect::Discard(_)));
        }
        assert_eq!(world.status().ready.as_ref().unwrap().ok, *origin == generated);
    }
}

#[test]
fn a_start_that_finds_other_inputs_and_equal_values_records_the_inputs() {
    let mut world = World::synced(Making::Repeatable);
    world.state = State::default();
    assert_matches!(world.next(None), Some(Effect::Prepare { why: Why::Started, .. }));
    assert_matches!(world.next(world.prepared(2, Making::Repeatable)), Some(Effect::Push(_)));
    assert_eq!(world.status().inputs, None);
    assert_eq!(world.next(Some(Outcome::Pushed(Progress::default()))), None);
    assert!(world.status().inputs.is_some());
}

#[test]
fn a_source_that_the_watch_never_showed_is_looked_for_again() {
    for watched in [true, false] {
        let mut world = World::new();
        if watched {
            world.board.insert(Source::Secret.at(Key::new("team", "source")), referent(7, false));
        }
        let (began, entries) = (world.now, world.board[&own()].push_secret().unwrap().status.record.clone());
        let prepared =
            Prepared { entries, content: Sealed::default(), making: Making::Repeatable, secrets: 1, as_of: began };
        assert_matches!(world.next(None), Some(Effect::Prepare { .. }));
        assert_matches!(world.next(Some(Outcome::Prepared(Ok(prepared.into())))), Some(Effect::Push(_)));
        assert_eq!(world.next(Some(Outcome::Pushed(Progress::default()))), None);
        assert_matches!(world.ring(), Some(Effect::Prepare { .. }));
        assert_eq!(world.now - began, if watched { Span::minutes(60) } else { WATCH_LAG });
    }
}

#[test]
fn a_place_is_recorded_before_its_push_only_where_the_record_decides_something() {
    use {PushDeletionPolicy as Deletion, UpdatePolicy as Update};
    for (deletion, update, first) in [
        (Deletion::None, Update::Replace, false),
        (Deletion::None, Update::IfNotExists, true),
        (Deletion::Delete, Update::Replace, true),
    ] {
        let mut world = World::new();
        world.edit(|view| {
            let good = view.status.record[0].clone();
            view.status.record.push(Entry { place: Place { key: "refused".into(), ..good.place.clone() }, ..good });
        });
        let (prepared, good) = (world.prepared(1, Making::Repeatable), world.status().record[0].clone());
        world.edit(|view| {
            (view.deletion, view.plan.as_mut().unwrap().update, view.status) = (deletion, update, Status::default());
            view.finalizer = if deletion == Deletion::Delete { Finalizer::Hold } else { Finalizer::Release };
        });
        world.source(Some(7));
        let failure = Some(Failure::new(Cause::Ownership, "not ours"));
        let progress = Progress { done: vec![(good.place.clone(), Change::Written)], failure };
        let mut effect = world.next(prepared);
        if effect.take_if(|effect| matches!(effect, Effect::Rehearse(_))).is_some() {
            effect = world.next(Some(Outcome::Rehearsed(progress.clone())));
        }
        assert_matches!(effect, Some(Effect::Push(_)));
        assert_eq!(world.status().records(&good.place), first);
        assert_eq!(world.next(Some(Outcome::Pushed(progress))), None);
        assert_eq!(world.status().record, [good]);
    }
}

#[test]
fn nothing_more_is_removed_once_the_finalizer_has_been_released() {
    let mut world = World::new();
    world.edit(|view| view.meta.deleting = true);
    assert_matches!(world.next(None), Some(Effect::Remove { .. }));
    let done = vec![(world.status().record[0].place.clone(), Change::Deleted)];
    let released = world.next(Some(Outcome::Removed(Progress { done, failure: None })));
    assert_matches!(released, Some(Effect::SetFinalizer { finalizer: Finalizer::Release, .. }));
    // The watch has yet to show that it is gone.
    assert_eq!(world.next(Some(Outcome::FinalizerSet(Ok(())))), None);
}

#[test]
fn nothing_is_pushed_until_the_store_holds_its_finalizer() {
    let mut world = World::new();
    world.put_store(store::View { finalizer: Finalizer::Release, ..store_view() });
    assert_eq!((world.next(None), world.ring()), (None, None));
    assert!(world.board[&own()].ready().unwrap().message.contains("has not taken its finalizer"));
    world.put_store(store_view());
    assert_matches!(world.next(None), Some(Effect::Prepare { .. }));
}

#[test]
fn only_a_terminating_namespace_makes_a_deletion_give_up_and_an_outage_gets_longer() {
    for (terminating, cause, expected) in [
        (true, Cause::Misconfigured, Some(Span::minutes(1))),
        (true, Cause::Unavailable, Some(Span::minutes(10))),
        (false, Cause::Misconfigured, None),
    ] {
        let mut world = World::new();
        let began = world.now;
        world.board.insert(Source::Namespace.at(Key::cluster("team")), referent(1, terminating));
        world.edit(|view| view.meta.deleting = true);
        let mut effect = world.next(None);
        let gave_up = loop {
            effect = match effect {
                _ if world.now - began > Span::minutes(60) => break None,
                Some(Effect::Remove { .. }) => {
                    let failure = Some(Failure::new(cause, "no login"));
                    world.next(Some(Outcome::Removed(Progress { done: Vec::new(), failure })))
                }
                Some(Effect::Abandon { message, .. }) => {
                    assert!(
                        message.contains(r#"key "db" of SecretStore "vault""#) && message.ends_with("no login"),
                        "{message}"
                    );
                    break Some(world.now - began);
                }
                Some(other) => panic!("{other:?}"),
                None => world.ring(),
            };
        };
        assert_eq!(gave_up, expected, "{terminating} {cause:?}");
    }
}
