//! The deletion of a PushSecret that holds the finalizer.

use super::{Effect, PushSecret, Why, pass::Pass, situation::Situation, wording};
use crate::{Cause, Span, Step, Urgency, object::Finalizer};

/// A provider that is down may come back, which a deleted login will not: it gets this many times as long.
const OUTAGE_FACTOR: i64 = 10;

impl PushSecret {
    pub(super) fn say_farewell(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) {
        let view = situation.view;
        let busy = self.pass.as_ref().is_some_and(|pass| pass.in_flight > 0);
        if view.finalizer == Finalizer::Release || busy || !step.settings.remote_writes {
            return;
        }
        // What a pass has just learnt is taken in first.
        if self.pass.is_some() {
            self.advance(step, situation);
        }
        let status = self.unreported.as_ref().map_or_else(|| view.status.clone(), |report| report.applied_to(view));
        self.cleaned_up |= status.record.is_empty();
        if self.cleaned_up || !situation.deletes() {
            (self.pass, self.unreported) = (None, None);
            return self.set_finalizer(step, view, Finalizer::Release);
        }
        // The rest is for another operator to delete, and so is the finalizer.
        let left: Vec<_> =
            status.record.iter().filter(|entry| situation.access.contains_key(&entry.place.store)).collect();
        let idle = self.pass.as_ref().is_none_or(|pass| pass.in_flight == 0);

        if situation.namespace_is_terminating() && !left.is_empty() && idle {
            let is_outage = self
                .failed
                .as_ref()
                .is_some_and(|failed| matches!(failed.cause, Cause::Unavailable | Cause::Throttled));
            let patience = Span(step.settings.push_cleanup.0.saturating_mul(if is_outage { OUTAGE_FACTOR } else { 1 }));
            let deadline = *self.leaving_since.get_or_insert(step.now) + patience;
            if step.now < deadline {
                step.wake_at(deadline);
            } else {
                let failing = status.ready.as_ref().filter(|ready| !ready.ok);
                let why = failing.map_or("no store answered", |ready| &ready.message);
                let left = wording::list(left.into_iter(), usize::MAX);
                let message =
                    format!("PushSecret {} left behind {left}, after {patience}: {why}", situation.key).into();
                let version = view.meta.version;
                self.reporter.write(step, version, Urgency::Change, Effect::Abandon { version, message });
                return;
            }
        }
        if self.pass.is_none() && self.unreported.is_none() && !left.is_empty() && self.may_try(step, situation) {
            self.pass = Some(Box::new(Pass::new(Why::Deleting, situation)));
            self.advance(step, situation);
            if self.pass.is_none() {
                self.backoff.holds(step); // it failed with no effect, whose outcome would have set the timer
            }
        }
    }
}
