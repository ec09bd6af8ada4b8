//! One pass over a PushSecret: prepare, rehearse what is new, record it, push, and delete what is no longer wanted.
//!
//! The order is what makes a crash harmless. A place is in the record before it is written to and until it has been
//! deleted, and nothing is deleted until all that is wanted has been pushed. Where the record decides nothing, a place
//! enters it with the result, which saves the rehearsal and a status write.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Batch, Change, Effect, Entry, Making, Outcome, Place, Plan, Prepared, Progress, Why,
    situation::Situation,
    wording::{Doing, Trouble},
};
use crate::{
    Cause, Failure, Fingerprint, Id, Span, Step, Time,
    store::{Access, Connection},
};

/// How long a pass waits for its stores to take their finalizer.
const PROTECTION: Span = Span::seconds(10);
/// Tools replace a Secret by deleting and creating it, and apply manifests in any order. An absence must last this long,
/// and a second live read must show it, before it deletes anything.
const GRACE: Span = Span::seconds(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub why: Why,
    pub began: Time,
    /// A pass is dropped, between effects, when this changes.
    pub revision: Fingerprint,
    /// What the [`Situation`] gave when it began.
    pub sources: u64,
    pub stores: u64,
    pub secrets: usize,
    pub circumstances: u64,
    /// Whether the status then said what the stores' values are made from.
    pub vouched: bool,
    /// The effects in flight: one, or one for each store.
    pub in_flight: u32,
    /// What comes after them.
    stage: Stage,
    pub prepared: Option<Arc<Prepared>>,
    /// Why there is no source.
    pub missing: Option<Failure>,
    /// Places that are to be added to the record.
    claimed: BTreeSet<Place>,
    /// Places that are to leave it.
    pub forgotten: BTreeSet<Place>,
    /// Whether anything changed at a provider.
    pub changed: bool,
    deleted: bool,
    pub trouble: Option<Trouble>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Stage {
    Prepare,
    Hold,
    Rehearse,
    Push,
    Remove,
    /// Until then.
    Grace(Time),
    Confirm,
    Restore,
    Overtaken,
    NothingHeld,
    End,
    /// The push was to places that are not in the record yet.
    List,
}

/// What the stores are known to hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Stock {
    MadeFrom(Fingerprint),
    Unknown,
    /// A pass wrote to them and did not succeed.
    Disturbed,
}

pub enum Next {
    /// For effects in flight, or for a store.
    Wait,
    /// Before the pass goes on, the status must list these, and no longer say what the stores' values are made from.
    Record(Vec<Entry>),
    /// The values are made from what they were made from last time.
    Unneeded,
    /// What it was about to delete may be wanted again.
    Overtaken,
    NothingHeld,
    /// Remote writes are off.
    LeftOut,
    Ended,
}

impl Pass {
    pub fn new(why: Why, situation: &Situation<'_>) -> Self {
        Self {
            why,
            began: situation.now,
            revision: situation.view.revision.fingerprint,
            sources: situation.sources(),
            stores: situation.stores(),
            secrets: situation.secrets(),
            circumstances: situation.circumstances(),
            vouched: situation.view.status.inputs.is_some(),
            in_flight: 0,
            stage: if why == Why::Deleting { Stage::Remove } else { Stage::Prepare },
            prepared: None,
            missing: None,
            claimed: BTreeSet::new(),
            forgotten: BTreeSet::new(),
            changed: false,
            deleted: false,
            trouble: None,
        }
    }

    /// The first failure stands.
    pub fn fail(&mut self, doing: Doing, failure: Failure) {
        self.trouble.get_or_insert(Trouble { doing, failure });
    }

    /// Ends the pass with no further effect.
    pub fn abort(&mut self, doing: Doing, failure: Failure) {
        self.fail(doing, failure);
        self.claimed.clear();
        self.stage = Stage::End;
    }

    pub fn note(&mut self, outcome: Outcome) {
        self.in_flight = self.in_flight.saturating_sub(1);
        let confirming = self.stage == Stage::Confirm;
        match outcome {
            Outcome::Prepared(Ok(again)) if confirming => self.confirm(Some(&again)),
            Outcome::SourceMissing(_) if confirming => self.confirm(None),
            Outcome::Prepared(Ok(prepared)) => self.prepared = Some(prepared),
            Outcome::Prepared(Err(failure)) | Outcome::Held(Err(failure)) => self.abort(Doing::Prepare, failure),
            Outcome::SourceMissing(failure) => (self.missing, self.stage) = (Some(failure), Stage::Remove),
            Outcome::NothingHeld => self.stage = Stage::NothingHeld,
            Outcome::Rehearsed(progress) => {
                let done = self.tally(Doing::Push, progress);
                self.claimed.extend(done.filter(|(_, change)| *change != Change::Spared).map(|(place, _)| place));
            }
            Outcome::Pushed(progress) => {
                for (place, change) in self.tally(Doing::Push, progress) {
                    self.changed |= change == Change::Written;
                    if self.stage == Stage::List {
                        self.claimed.insert(place);
                    } else if self.claimed.remove(&place) && change == Change::Spared {
                        // Someone else created it between the rehearsal and the push.
                        self.forgotten.insert(place);
                    }
                }
            }
            Outcome::Removed(progress) => {
                for (place, change) in self.tally(Doing::Remove, progress) {
                    self.deleted |= change == Change::Deleted;
                    self.changed |= self.deleted;
                    self.forgotten.insert(place);
                }
            }
            Outcome::Held(Ok(())) | Outcome::Discarded(_) | Outcome::StatusWritten(_) | Outcome::FinalizerSet(_) => {}
        }
    }

    fn confirm(&mut self, again: Option<&Prepared>) {
        if self.prepared.as_ref().map(|first| &first.content) != again.map(|again| &again.content) {
            self.stage = Stage::Overtaken;
        }
    }

    fn tally(&mut self, doing: Doing, progress: Progress) -> std::vec::IntoIter<(Place, Change)> {
        progress.failure.into_iter().for_each(|failure| self.fail(doing, failure));
        progress.done.into_iter()
    }

    pub fn wanted(&self) -> &[Entry] {
        self.prepared.as_ref().map_or(&[], |prepared| &prepared.entries)
    }

    /// The entries of the places that were written to and have yet to enter the record.
    pub fn unlisted(&self) -> impl Iterator<Item = &Entry> {
        self.wanted().iter().filter(|entry| self.claimed.contains(&entry.place))
    }

    /// Starts whatever comes next.
    pub fn advance(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>, stock: Stock) -> Next {
        let Situation { view, .. } = situation;
        while self.in_flight == 0 {
            if self.stage != Stage::End && situation.access.values().any(|access| *access == Access::Pending) {
                break;
            }
            self.stage = match (self.stage, &view.plan, self.prepared.clone()) {
                (Stage::Prepare, Ok(plan), _) => match self.prepare(step, situation, plan) {
                    Some(stage) => stage,
                    None => break,
                },
                (Stage::Hold, _, Some(_)) if !step.settings.remote_writes && self.trouble.is_none() => {
                    return Next::LeftOut;
                }
                (Stage::Hold, _, Some(prepared)) if self.is_unneeded(situation, &prepared, stock) => {
                    return Next::Unneeded;
                }
                (Stage::Hold, _, Some(prepared)) if step.settings.remote_writes => {
                    if prepared.making == Making::Fresh {
                        self.run(step, Effect::Hold(prepared.content.clone()));
                    }
                    Stage::Rehearse
                }
                (Stage::Rehearse, Ok(plan), Some(prepared)) if !situation.records_first(plan, &prepared) => {
                    if self.outdates_status(situation) {
                        return Next::Record(Vec::new());
                    }
                    self.for_each_store(step, situation, plan, &prepared, |_| true, Effect::Push);
                    Stage::List
                }
                (Stage::List, ..) => Stage::Remove,
                (Stage::Rehearse, Ok(plan), Some(prepared)) => {
                    let is_new = |place: &Place| !view.status.records(place);
                    self.for_each_store(step, situation, plan, &prepared, is_new, Effect::Rehearse);
                    Stage::Push
                }
                (Stage::Push, Ok(plan), Some(prepared)) => {
                    let is_recorded = |place: &Place| view.status.records(place);
                    let unrecorded: Vec<_> = self.unlisted().filter(|it| !is_recorded(&it.place)).cloned().collect();
                    if !unrecorded.is_empty() || self.outdates_status(situation) {
                        return Next::Record(unrecorded);
                    }
                    self.for_each_store(step, situation, plan, &prepared, is_recorded, Effect::Push);
                    // Deleting is done once: the second round only restores.
                    if self.deleted { Stage::End } else { Stage::Remove }
                }
                (Stage::Grace(_) | Stage::Confirm, ..) if situation.sources() != self.sources => Stage::Overtaken,
                (Stage::Grace(until), plan, _) => {
                    if step.now < until {
                        step.wake_at(until);
                        break;
                    }
                    // The watch may be behind, or hang.
                    let was_read = self.prepared.is_some() || self.missing.is_some();
                    if let Some(plan) = plan.as_ref().ok().filter(|plan| was_read && !plan.is_generated()) {
                        self.read(step, situation, plan);
                    }
                    Stage::Confirm
                }
                (stage @ (Stage::Remove | Stage::Confirm), ..)
                    if self.trouble.is_none() && step.settings.remote_writes =>
                {
                    let stale = self.stale(situation);
                    if stale.is_empty() {
                        Stage::End
                    } else if stage == Stage::Remove && !self.was_asked_to_remove(situation) {
                        Stage::Grace(step.now + GRACE)
                    } else if self.outdates_status(situation) {
                        return Next::Record(Vec::new());
                    } else {
                        self.remove(step, situation, &stale);
                        Stage::Restore
                    }
                }
                // Two stores, or two keys, can be names for one remote secret, so a deletion may have hit a wanted value.
                (Stage::Restore, _, Some(_)) if self.deleted => Stage::Rehearse,
                (Stage::Overtaken, ..) => return Next::Overtaken,
                (Stage::NothingHeld, ..) => return Next::NothingHeld,
                _ => return Next::Ended,
            };
        }
        Next::Wait
    }

    fn run(&mut self, step: &mut Step<'_, Effect>, effect: Effect) {
        self.in_flight += 1;
        step.run(self.why.urgency(), effect);
    }

    /// `None` is a wait.
    fn prepare(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>, plan: &Plan) -> Option<Stage> {
        if let Some(failure) = situation.unlisted() {
            self.fail(Doing::Choose, failure.clone());
            return Some(Stage::End);
        }
        if let Some(store) = situation.unprotected_store() {
            if step.now < self.began + PROTECTION {
                step.wake_at(self.began + PROTECTION);
                return None;
            }
            let why = format_args!("{store} has not taken its finalizer: check that bursar may patch it");
            self.fail(Doing::Choose, Failure::new(Cause::Forbidden, why));
            return Some(Stage::End);
        }
        // Nothing has been read yet, so whatever changed during a wait is part of this pass.
        *self = Self::new(self.why, situation);
        let mut usable = false;
        for id in &situation.chosen {
            match situation.writable(id) {
                Access::Refused(failure) => self.fail(Doing::Choose, failure),
                _ => usable = true,
            }
        }
        if !usable {
            return Some(Stage::Remove);
        }
        self.read(step, situation, plan);
        Some(Stage::Hold)
    }

    fn read(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>, plan: &Plan) {
        let (stores, spent) = (situation.labelled_stores(), situation.spent(plan));
        self.run(step, Effect::Prepare { why: self.why, stores, began: self.began, spent });
    }

    fn is_unneeded(&self, situation: &Situation<'_>, prepared: &Prepared, stock: Stock) -> bool {
        let same = stock == Stock::MadeFrom(prepared.inputs(self.stores));
        self.trouble.is_none()
            && matches!(self.why, Why::SourceChanged | Why::Started | Why::Retry)
            && match prepared.making {
                // A failed pass may have left other values behind.
                Making::Repeatable => same && !situation.is_failing(),
                // Pushing would change random values, which takes a reason.
                Making::Fresh => {
                    same || (stock == Stock::Unknown && self.why == Why::Started && !situation.modified_since_sync())
                }
                Making::Held => false,
            }
    }

    /// Whether the status vouches for other values than this pass will leave. After a crash, a source that had gone
    /// back to those would pass for pushed.
    fn outdates_status(&self, situation: &Situation<'_>) -> bool {
        let inputs = self.prepared.as_ref().map(|prepared| prepared.inputs(self.stores));
        self.why != Why::Deleting && situation.view.status.inputs.is_some_and(|vouched| Some(vouched) != inputs)
    }

    /// What an edit leaves out was meant, unless a selector may be missing something for a moment.
    fn was_asked_to_remove(&self, situation: &Situation<'_>) -> bool {
        self.why == Why::Deleting || (self.why == Why::Edited && self.prepared.is_some() && !situation.selects())
    }

    /// One effect for each store that has `chosen` places among the wanted ones.
    fn for_each_store(
        &mut self,
        step: &mut Step<'_, Effect>,
        situation: &Situation<'_>,
        plan: &Plan,
        prepared: &Prepared,
        chosen: impl Fn(&Place) -> bool,
        effect: fn(Box<Batch>) -> Effect,
    ) {
        let places = prepared.entries.iter().map(|entry| &entry.place);
        let places: Vec<_> = places.filter(|place| chosen(place) && !self.forgotten.contains(place)).cloned().collect();
        for places in places.chunk_by(|a, b| a.store == b.store) {
            if let Some(connection) = self.connection(Doing::Choose, situation.writable(&places[0].store)) {
                let batch =
                    Batch { connection, content: prepared.content.clone(), places: places.into(), update: plan.update };
                self.run(step, effect(Box::new(batch)));
            }
        }
    }

    fn connection(&mut self, doing: Doing, access: Access) -> Option<Connection> {
        match access {
            Access::Granted(connection) => return Some(connection),
            Access::Refused(failure) => self.fail(doing, failure),
            Access::Pending | Access::Foreign => {}
        }
        None
    }

    /// The entries to delete. Those that only leave the record are noted as forgotten.
    fn stale(&mut self, situation: &Situation<'_>) -> Vec<Entry> {
        if self.prepared.is_none() && !situation.deletes() {
            return Vec::new(); // with no source or no store, the record stays as it is
        }
        let prepared = self.prepared.clone();
        let wanted = prepared.iter().flat_map(|prepared| &prepared.entries).map(|entry| &entry.place);
        let places: BTreeSet<_> = wanted.clone().collect();
        let secrets: BTreeSet<_> = wanted.clone().map(Place::secret).collect();
        let wholes: BTreeSet<_> = wanted.filter(|place| place.property.is_empty()).map(Place::secret).collect();
        let is_ours = |store: &Id| situation.access.contains_key(store);
        let mut stale = Vec::new();
        for entry in &situation.view.status.record {
            let place = &entry.place;
            if places.contains(place) || !is_ours(&place.store) || self.forgotten.contains(place) {
                continue;
            }
            // A whole secret stays while a property of it is wanted, and a property is replaced by the whole.
            match (situation.deletes(), place.property.is_empty()) {
                (true, true) if secrets.contains(&place.secret()) => {}
                (true, _) if !wholes.contains(&place.secret()) => stale.push(entry.clone()),
                _ => drop(self.forgotten.insert(place.clone())),
            }
        }
        stale
    }

    fn remove(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>, stale: &[Entry]) {
        for entries in stale.chunk_by(|a, b| a.place.store == b.place.store) {
            let access = match situation.access[&entries[0].place.store].clone() {
                Access::Refused(failure) => Access::Refused(
                    failure.context("restore the store, or set deletionPolicy None to leave its values"),
                ),
                access => access,
            };
            if let Some(connection) = self.connection(Doing::Remove, access) {
                self.run(step, Effect::Remove { connection, entries: entries.into() });
            }
        }
    }
}
