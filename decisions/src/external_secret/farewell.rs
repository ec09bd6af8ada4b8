//! The deletion of an ExternalSecret that holds the finalizer.

use bursar_api::external_secret::DeletionPolicy;

use super::{
    Effect, ExternalSecret, View, Why,
    pass::{Doing, Pass},
};
use crate::{Backoff, Event, Span, Step, Urgency, object::Finalizer};

impl ExternalSecret {
    pub(super) fn say_farewell(&mut self, step: &mut Step<'_, Effect>, view: &View) {
        if view.finalizer == Finalizer::Release || self.pass.as_ref().is_some_and(|pass| pass.in_flight.is_some()) {
            return;
        }
        let plan = view.plan.as_ref().ok().filter(|plan| {
            let reachable = step.facts.unavailable(&plan.target.source).is_none()
                && (step.settings.generic_targets || !plan.is_generic());
            plan.deletion == DeletionPolicy::Delete && reachable
        });
        let Some(plan) = plan else { return self.set_finalizer(step, view, Finalizer::Release) };
        if self.failed_in.take().is_some() {
            self.backoff = Backoff::default();
        }
        if let Some((_, failure)) = self.pass.take_if(|pass| pass.failed.is_some()).and_then(|pass| Some(*pass.failed?))
        {
            if self.backoff.failures == 0 {
                step.event(Event::warning("UpdateFailed", &format!("could not delete secret: {failure}")));
            }
            self.backoff.fail(step.now, Span::minutes(1));
        }
        if self.backoff.holds(step) {
            return;
        }
        let pass = self.pass.get_or_insert_with(|| Box::new(Pass::new(Why::Deleting, step.now, view)));
        let target = plan.target.clone();
        let (doing, effect) = match &pass.inspected {
            None => (Doing::Inspect, Effect::Inspect { target }),
            Some(Some(live)) if live.target.is_controlled_by(view) && pass.deleted.is_empty() => {
                (Doing::Delete(live.target.meta.version), Effect::Delete { target, meta: live.target.meta.clone() })
            }
            Some(_) => return self.set_finalizer(step, view, Finalizer::Release),
        };
        pass.in_flight = Some(doing);
        step.run(Urgency::Change, effect);
    }
}
