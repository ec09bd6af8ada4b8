//! PushSecret: when a pass begins, and what its end means for the status.

mod effects;
mod farewell;
mod pass;
mod situation;
#[cfg(test)]
pub(crate) mod tests;
mod view;
mod wording;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::{
    effects::{Batch, Change, Effect, Making, Outcome, Prepared, Progress, Why},
    view::{Choice, Entry, OUTBOX_PREFIX, Origin, Pick, Place, Plan, Status, Synced, View},
};
use self::{
    pass::{Next, Pass, Stock},
    situation::{Due, Situation},
    wording::{Doing, Trouble},
};
use crate::{
    Backoff, Cause, Event, Fact, Facts, Failure, Fingerprint, Id, Machine, Need, Ready, Reporter, Settings, Source,
    Span, Step, Time, Urgency, object::Finalizer,
};

/// A deletion holds up whoever asked for it, so it is tried again sooner than a push.
const LONGEST_DELETING_BACKOFF: Span = Span::seconds(30);
/// How long a watch that is behind a live read is given to catch up.
const WATCH_LAG: Span = Span::seconds(5);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PushSecret {
    pass: Option<Box<Pass>>,
    settled: Option<Settled>,
    /// Whether a store has been written to since then.
    disturbed: bool,
    /// The version of the outbox that is known to hold nothing that has yet to be pushed.
    spent_outbox: Option<u64>,
    failed: Option<Failed>,
    backoff: Backoff,
    unreported: Option<Box<Report>>,
    reporter: Reporter,
    /// Paces the deletion of the outbox.
    discarding: Reporter,
    /// Its deletion has removed every remote value, which the status is never told. Once the finalizer may be gone,
    /// removing them again could hit those of a successor.
    cleaned_up: bool,
    /// When it was first seen to hold up the deletion of its namespace.
    leaving_since: Option<Time>,
}

/// How things stood when the last pass ended well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Settled {
    sources: u64,
    inputs: Fingerprint,
    /// Set when the pass read a Secret that the watch did not show. If that goes again, `sources` is as it was.
    doubted_from: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Failed {
    circumstances: u64,
    cause: Cause,
}

/// A change that has yet to be made to the status. Another operator may keep entries of its own in the record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Report {
    urgency: Urgency,
    ready: Option<Ready>,
    /// With what it was made from.
    synced: Option<(Synced, Fingerprint)>,
    /// Entries to add, or to bring up to date.
    entries: Vec<Entry>,
    forgotten: BTreeSet<Place>,
}

impl Report {
    fn applied_to(&self, view: &View) -> Status {
        let mut status = view.status.clone();
        status.ready = self.ready.clone().or(status.ready);
        if let Some((synced, inputs)) = &self.synced {
            (status.synced, status.inputs) = (Some(synced.clone()), Some(*inputs));
        }
        status.add(self.entries.iter().cloned());
        status.record.retain(|entry| !self.forgotten.contains(&entry.place));
        status
    }
}

impl Machine for PushSecret {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        let view = facts.get(object).and_then(Fact::push_secret);
        view.map_or(Vec::new(), |view| situation::needs(object, view, facts, settings))
    }

    fn tolerates(source: &Source) -> bool {
        source.is_on_demand()
            || matches!(source, Source::Generator(_) | Source::GeneratorState)
            || matches!(source, Source::SecretStore | Source::ClusterSecretStore | Source::Namespace)
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        // Even a write that failed may have landed.
        self.disturbed |= matches!(outcome, Outcome::Pushed(_) | Outcome::Removed(_));
        match (outcome, &mut self.pass) {
            (Outcome::FinalizerSet(result), _) => self.reporter.end(step.now, &result),
            (Outcome::Discarded(result), _) => self.discarding.end(step.now, &result),
            (Outcome::StatusWritten(result), pass) => {
                self.reporter.end(step.now, &result);
                match (result, pass) {
                    (Ok(()), _) => self.unreported = None,
                    (Err(failure), Some(pass)) if failure.cause != Cause::Conflict => {
                        pass.abort(Doing::Record, failure)
                    }
                    (Err(failure), None) if failure.cause != Cause::Conflict => self.give_up_listing(step, failure),
                    (Err(_), _) => {}
                }
            }
            (outcome, Some(pass)) => pass.note(outcome),
            (_, None) => {}
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(view) = step.own().and_then(Fact::push_secret) else { return };
        let situation = Situation::new(step.now, &step.object.key, view, step.facts, step.settings);
        // While the status is being written, the view does not show the record as it will be.
        if situation.foreign || self.reporter.in_flight() {
            return;
        }
        // Remote writes are never cancelled: a deletion that overtook one would leave its value behind.
        self.pass.take_if(|pass| {
            let outdated =
                pass.revision != view.revision.fingerprint || (pass.why == Why::Deleting) != view.meta.deleting;
            outdated && pass.in_flight == 0
        });
        let finalizer = if situation.deletes() { Finalizer::Hold } else { Finalizer::Release };
        if view.meta.deleting {
            self.say_farewell(step, &situation);
        } else if self.unreported.is_some() {
            // What happened is told before anything else is begun.
        } else if self.pass.is_none() && view.finalizer != finalizer {
            self.set_finalizer(step, view, finalizer);
        } else {
            self.work(step, &situation);
        }
        if let Some(report) = &self.unreported {
            self.write_status(step, view, report.urgency, report.applied_to(view));
        }
    }
}

impl PushSecret {
    /// The new entries of a report may be more than the status can hold. Its pass has then failed, and must say so.
    fn give_up_listing(&mut self, step: &Step<'_, Effect>, failure: Failure) {
        let Some(view) = step.own().and_then(Fact::push_secret) else { return };
        let lists_more = |report: &Report| report.entries.iter().any(|entry| !view.status.records(&entry.place));
        if self.unreported.take_if(|report| lists_more(report)).is_some() {
            let situation = Situation::new(step.now, &step.object.key, view, step.facts, step.settings);
            let mut pass = Pass::new(Why::Retry, &situation);
            pass.abort(Doing::Record, failure);
            (self.pass, self.disturbed) = (Some(Box::new(pass)), true);
        }
    }

    fn work(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) {
        // A pass that ends with nothing to report is followed by no outcome, so the next one is looked for at once.
        while self.unreported.is_none() {
            if self.pass.is_none() {
                let Some(why) = self.reason_to_begin(step, situation) else { return };
                self.pass = Some(Box::new(Pass::new(why, situation)));
            }
            self.advance(step, situation);
            if self.pass.is_some() {
                return;
            }
        }
    }

    /// If no pass is to begin now, sets the timer for the next one.
    fn reason_to_begin(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) -> Option<Why> {
        let view = situation.view;
        let plan = match &view.plan {
            Ok(plan) => plan,
            Err(failure) => {
                let message = Trouble { doing: Doing::Spec, failure: failure.clone() }.message(false);
                self.tell(step, view, Report::default(), false, wording::ERRORED, &message);
                return None;
            }
        };
        let settled = self.settled.as_ref().filter(|settled| settled.doubted_from.is_none_or(|at| step.now < at));
        if let Some(at) = settled.and_then(|settled| settled.doubted_from) {
            step.wake_at(at);
        }
        match situation.due(plan, settled.map(|settled| settled.sources), self.stock(view), self.spent_outbox) {
            Due::Now(why) => return self.may_try(step, situation).then_some(why),
            Due::At(next) => step.wake_at(next),
            Due::Recovered => {
                let message = wording::synced(plan, &view.status.record);
                self.tell(step, view, Report::default(), true, wording::SYNCED, &message);
                return None;
            }
            Due::Never => {}
        }
        // The status says that all was pushed, so nothing will ask for those values again.
        if let Some(outbox) = situation.outbox()
            && step.settings.remote_writes
        {
            self.discarding.write(step, outbox.version, Urgency::Change, Effect::Discard(outbox.clone()));
        }
        None
    }

    fn stock(&self, view: &View) -> Stock {
        let inputs = self.settled.as_ref().map(|settled| settled.inputs).or(view.status.inputs);
        if self.disturbed { Stock::Disturbed } else { inputs.map_or(Stock::Unknown, Stock::MadeFrom) }
    }

    /// After a failure, only new circumstances or the end of the back-off give another try.
    fn may_try(&self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) -> bool {
        self.failed.as_ref().is_none_or(|failed| failed.circumstances != situation.circumstances())
            || !self.backoff.holds(step)
    }

    fn advance(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) {
        let Some(mut pass) = self.pass.take() else { return };
        let view = situation.view;
        match pass.advance(step, situation, self.stock(view)) {
            Next::Wait => self.pass = Some(pass),
            Next::Record(entries) => {
                let mut status = Status { inputs: None, ..view.status.clone() };
                status.add(entries);
                self.write_status(step, view, pass.why.urgency(), status);
                self.pass = Some(pass);
            }
            Next::LeftOut => {
                let message = wording::left_out(pass.wanted());
                self.pause(situation, &pass, Cause::Unsupported);
                self.tell(step, view, Report::default(), true, wording::LEFT_OUT, &message);
            }
            Next::Unneeded if situation.is_failing() => self.succeed(step, situation, &pass),
            Next::Unneeded => drop(self.settle(step.now, &pass)),
            Next::NothingHeld => self.spent_outbox = situation.outbox().map(|outbox| outbox.version),
            Next::Overtaken => self.settled = None,
            Next::Ended => self.conclude(step, situation, *pass),
        }
    }

    fn conclude(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>, mut pass: Pass) {
        let view = situation.view;
        let cleaned = !pass.forgotten.is_empty()
            || view.status.ready.as_ref().is_some_and(|ready| &*ready.reason == wording::SOURCE_DELETED);
        match pass.missing.clone() {
            Some(_) if cleaned && situation.deletes() => {}
            Some(failure) => pass.fail(Doing::Source, failure),
            None if pass.why == Why::Deleting => {}
            None if pass.prepared.is_none() => {
                pass.fail(Doing::Choose, Failure::new(Cause::Misconfigured, "secretStoreRefs selects no store"));
            }
            None if pass.trouble.is_none() => return self.succeed(step, situation, &pass),
            None => {}
        }
        let (entries, forgotten) = (pass.unlisted().cloned().collect(), pass.forgotten.clone());
        let report = Report { urgency: pass.why.urgency(), entries, forgotten, ..Report::default() };
        match (&pass.trouble, &pass.missing) {
            (Some(trouble), missing) => {
                self.pause(situation, &pass, trouble.failure.cause);
                self.tell(step, view, report, false, wording::ERRORED, &trouble.message(missing.is_some()));
            }
            (None, Some(missing)) => {
                self.pause(situation, &pass, missing.cause);
                self.tell(step, view, report, false, wording::SOURCE_DELETED, &wording::source_deleted(missing));
            }
            (None, None) => self.unreported = Some(Box::new(report)),
        }
    }

    /// Holds the next pass back, for as long as the circumstances stay the same.
    fn pause(&mut self, situation: &Situation<'_>, pass: &Pass, cause: Cause) {
        let before = self.failed.replace(Failed { circumstances: pass.circumstances, cause });
        if before.is_none_or(|before| before.circumstances != pass.circumstances) {
            self.backoff = Backoff::default();
        }
        let interval = situation.view.plan.as_ref().ok().and_then(|plan| plan.interval).unwrap_or(Backoff::LONGEST);
        let longest = if pass.why == Why::Deleting { LONGEST_DELETING_BACKOFF } else { interval.min(Backoff::LONGEST) };
        self.backoff.fail(situation.now, longest);
    }

    /// Returns what the values were made from.
    fn settle(&mut self, now: Time, pass: &Pass) -> Option<Fingerprint> {
        let prepared = pass.prepared.as_ref()?;
        let (inputs, doubted_from) =
            (prepared.inputs(pass.stores), (prepared.secrets > pass.secrets).then(|| now + WATCH_LAG));
        self.settled = Some(Settled { sources: pass.sources, inputs, doubted_from });
        (self.disturbed, self.failed, self.backoff) = (false, None, Backoff::default());
        Some(inputs)
    }

    fn succeed(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>, pass: &Pass) {
        let view = situation.view;
        let (Ok(plan), Some(prepared), Some(inputs)) = (&view.plan, &pass.prepared, self.settle(step.now, pass)) else {
            return;
        };
        self.spent_outbox = situation.outbox().map(|outbox| outbox.version);
        // Where the status cannot say what was pushed, each start has to look. Finding all in order is no news.
        let only_looked = pass.why == Why::Started && !pass.vouched && prepared.making == Making::Repeatable;
        let is_recorded = |entry: &&Entry| view.status.records(&entry.place);
        let entries = prepared.entries.iter().filter(is_recorded).chain(pass.unlisted().filter(|it| !is_recorded(it)));
        if only_looked && !pass.changed && pass.forgotten.is_empty() && pass.unlisted().all(|it| is_recorded(&it)) {
            return;
        }
        let message = wording::synced(plan, pass.wanted());
        if pass.changed && pass.why != Why::New && !situation.is_failing() {
            step.event(Event::normal(wording::SYNCED, &message));
        }
        let report = Report {
            urgency: pass.why.urgency(),
            ready: None,
            synced: Some((Synced { revision: view.revision.clone(), at: prepared.as_of.whole() }, inputs)),
            entries: entries.cloned().collect(),
            forgotten: pass.forgotten.clone(),
        };
        self.tell(step, view, report, true, wording::SYNCED, &message);
    }

    /// Queues a status with this condition, unless the object already says the same.
    fn tell(
        &mut self,
        step: &mut Step<'_, Effect>,
        view: &View,
        report: Report,
        ok: bool,
        reason: &str,
        message: &str,
    ) {
        let before = view.status.ready.as_ref();
        let ready = Ready::after(before, step.now, ok, reason, message);
        if before != Some(&ready) && (!ok || before.is_some_and(|before| !before.ok)) {
            step.event(if reason == wording::ERRORED { Event::warning } else { Event::normal }(reason, message));
        }
        let report = Report { ready: Some(ready), ..report };
        if report.synced.is_some() || report.applied_to(view) != view.status {
            self.unreported = Some(Box::new(report));
        }
    }

    fn write_status(&mut self, step: &mut Step<'_, Effect>, view: &View, urgency: Urgency, status: Status) {
        let version = view.meta.version;
        self.reporter.write(step, version, urgency, Effect::WriteStatus { version, status });
    }

    fn set_finalizer(&mut self, step: &mut Step<'_, Effect>, view: &View, finalizer: Finalizer) {
        let version = view.meta.version;
        self.reporter.write(step, version, Urgency::Change, Effect::SetFinalizer { version, finalizer });
    }
}
