//! What the end of a pass means for the status, and the writes to the ExternalSecret itself.

use bursar_api::external_secret::CreationPolicy;
use serde::{Deserialize, Serialize};

use super::{
    Effect, ExternalSecret, Settled, Status, Synced, View,
    situation::Situation,
    wording::{Stage, Success},
};
use crate::{Event, Failure, Name, Ready, Sealed, Step, Urgency, object::Finalizer};

/// A status that has yet to be written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    urgency: Urgency,
    status: Status,
    spec: Option<Sealed>,
    binding: Option<Name>,
}

impl ExternalSecret {
    /// Nothing is due: notes what later changes are measured against, and that this generation has been looked at.
    pub(super) fn rest(&mut self, situation: &Situation<'_>) {
        let Situation { view, status, .. } = situation;
        self.settled.get_or_insert_with(|| Settled { target: None, inputs: None, sources: situation.sources() });
        let status = Status { observed_generation: Some(view.meta.generation), ..(*status).clone() };
        self.tell(view, Report { urgency: Urgency::Refresh, status, spec: None, binding: None });
    }

    /// `synced` is absent when no provider was read.
    pub(super) fn succeed(
        &mut self,
        step: &mut Step<'_, Effect>,
        situation: &Situation<'_>,
        urgency: Urgency,
        success: Success,
        synced: Option<Synced>,
    ) {
        let Situation { view, plan, status, .. } = situation;
        let generic = plan.is_generic();
        let ready =
            Ready::after(status.ready.as_ref(), step.now, true, success.reason(generic), success.message(generic));
        if status.ready.as_ref().is_some_and(|before| !before.ok) {
            step.event(Event::normal(&ready.reason, &ready.message));
        }
        let bound = success == Success::Synced && !generic && plan.creation != CreationPolicy::None;
        let report = Report {
            urgency,
            spec: synced.as_ref().map(|_| view.spec.clone()),
            binding: bound.then(|| plan.target.key.name.clone()),
            status: Status {
                ready: Some(ready),
                synced: synced.or(status.synced.clone()),
                observed_generation: Some(view.meta.generation),
            },
        };
        self.tell(view, report);
    }

    pub(super) fn fail(
        &mut self,
        step: &mut Step<'_, Effect>,
        view: &View,
        urgency: Urgency,
        stage: Stage,
        generic: bool,
        failure: &Failure,
    ) {
        let message = format!("{}: {failure}", stage.message(generic));
        let ready = Ready::after(view.status.ready.as_ref(), step.now, false, Stage::reason(generic), &message);
        if view.status.ready.as_ref() != Some(&ready) {
            step.event(Event::warning("UpdateFailed", &message));
        }
        let status = Status {
            ready: Some(ready),
            synced: view.status.synced.clone(),
            observed_generation: Some(view.meta.generation),
        };
        self.tell(view, Report { urgency, status, spec: None, binding: None });
    }

    /// Queues a status, unless the object already says the same.
    fn tell(&mut self, view: &View, report: Report) {
        let (old, new) = (&view.status, &report.status);
        let generation_differs =
            old.observed_generation.is_some() && old.observed_generation != new.observed_generation;
        if old.ready != new.ready || old.synced != new.synced || generation_differs {
            self.unreported = Some(Box::new(report));
        }
    }

    /// Returns whether a status is still on its way.
    pub(super) fn report(&mut self, step: &mut Step<'_, Effect>, view: &View) -> bool {
        let Some(report) = &self.unreported else { return false };
        let (Report { urgency, status, spec, binding }, version) = ((**report).clone(), view.meta.version);
        self.reporter.write(step, version, urgency, Effect::WriteStatus { version, status, spec, binding });
        true
    }

    pub(super) fn set_finalizer(&mut self, step: &mut Step<'_, Effect>, view: &View, finalizer: Finalizer) {
        let version = view.meta.version;
        self.reporter.write(step, version, Urgency::Change, Effect::SetFinalizer { version, finalizer });
    }
}
