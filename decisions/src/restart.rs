//! `bursar.dev/restart`: rolling an ExternalSecret's workloads, once for each change of its target.
//!
//! The target's stamp holds the change's revision until the target is marked as done. Putting that revision on a pod
//! template again changes nothing, so after a crash the whole list is simply gone through anew.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Backoff, Cause, Event, Fact, Facts, Failure, Id, Machine, Name, Need, Settings, Source, Step, Time, Urgency,
    external_secret, object::Meta,
};

/// Published by an ExternalSecret, under its own key, for as long as a change awaits its restarts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// The ExternalSecret's UID, and nothing that changes.
    pub meta: Meta,
    pub target: Id,
    pub revision: Name,
    pub workloads: Vec<Workload>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Restart {
    revision: Name,
    done: Vec<Workload>,
    /// Those that failed since the last back-off. The others go first.
    failed: Vec<Workload>,
    marked: bool,
    turn: Option<Time>,
    in_flight: Option<Effect>,
    backoff: Backoff,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    /// Ask for a place in the one queue that all restarts share.
    Queue,
    Roll {
        workload: Workload,
        revision: Name,
    },
    MarkDone {
        target: Id,
        revision: Name,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Turn(Time),
    Written(Result<(), Failure>),
}

/// The ExternalSecret's part: says whether its target has a change that awaits restarts.
pub(crate) fn order<E>(step: &mut Step<'_, E>, view: &external_secret::View) {
    let Some(plan) = view.plan.as_ref().ok().filter(|plan| !plan.restarts.is_empty()) else { return };
    let target = step.facts.get(&plan.target).and_then(Fact::target);
    let Some(revision) = target.and_then(|target| target.stamp_of(view)?.change.clone()) else { return };
    let meta = Meta { uid: view.meta.uid.clone(), ..Meta::default() };
    let order = Order { meta, target: plan.target.clone(), revision, workloads: plan.restarts.clone() };
    step.publish(Source::Restart.at(step.object.key.clone()), Fact::RestartOrder(Arc::new(order)));
}

impl Machine for Restart {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(_: &Id, _: &Facts, _: &Settings) -> Vec<Need> {
        Vec::new()
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match (self.in_flight.take(), outcome) {
            (_, Outcome::Turn(at)) => self.turn = Some(at),
            (Some(Effect::Roll { workload, .. }), Outcome::Written(result)) => self.rolled(step, workload, result),
            (_, Outcome::Written(Ok(()))) => self.marked = true,
            (_, Outcome::Written(Err(_))) => self.backoff.fail(step.now, Backoff::LONGEST),
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(order) = step.own().and_then(Fact::restart_order).filter(|_| self.in_flight.is_none()) else { return };
        if self.revision != order.revision {
            *self = Self { revision: order.revision.clone(), turn: self.turn, ..Self::default() };
        }
        let left = || order.workloads.iter().filter(|workload| !self.done.contains(workload));
        let next = left().find(|workload| !self.failed.contains(workload));
        if next.is_none() && !std::mem::take(&mut self.failed).is_empty() {
            self.backoff.fail(step.now, Backoff::LONGEST);
        }
        if self.marked || self.backoff.holds(step) {
            return;
        }
        let revision = order.revision.clone();
        let effect = match (next, self.turn) {
            (None, _) => Effect::MarkDone { target: order.target.clone(), revision },
            (Some(_), None) => Effect::Queue,
            (Some(_), Some(turn)) if step.now < turn => return step.wake_at(turn),
            (Some(workload), Some(_)) => {
                self.turn = None;
                Effect::Roll { workload: workload.clone(), revision }
            }
        };
        self.in_flight = Some(effect.clone());
        step.run(Urgency::Change, effect);
    }
}

impl Restart {
    fn rolled(&mut self, step: &mut Step<'_, Effect>, workload: Workload, result: Result<(), Failure>) {
        let title = format!("{:?} {:?}", workload.kind, workload.name);
        match result {
            Ok(()) => step.event(Event::normal("Restarted", &format!("restarted {title}"))),
            // If it is made later, its pods start with the new content.
            Err(failure) if failure.cause == Cause::NotFound => {
                step.event(Event::warning("RestartFailed", &format!("could not restart {title}: it does not exist")));
            }
            Err(failure) => {
                if self.backoff.failures == 0 {
                    step.event(Event::warning("RestartFailed", &format!("could not restart {title}: {failure}")));
                }
                return self.failed.push(workload);
            }
        }
        self.done.push(workload);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Action, Input, Key, State};

    #[test]
    fn a_refused_restart_holds_up_no_other_and_is_tried_again_before_the_change_counts_as_done() {
        let workload = |name: &str| Workload { kind: WorkloadKind::Deployment, name: name.into() };
        let (id, revision) = (Source::Restart.at(Key::new("team", "db")), Name::from("r1"));
        let target = Source::TargetSecret.at(id.key.clone());
        let workloads = vec![workload("a"), workload("b")];
        let order = Order { meta: Meta::default(), target: target.clone(), revision: revision.clone(), workloads };
        let roll = |name| Some(Effect::Roll { workload: workload(name), revision: revision.clone() });
        let turn = |second| Input::Outcome(Outcome::Turn(Time::from_seconds(second)));
        let written = |result| Input::Outcome(Outcome::Written(result));

        let mut state = State::<Restart>::default();
        for (second, input, expected) in [
            (
                0,
                Input::Fact { id: id.clone(), fact: Some(Fact::RestartOrder(order.into())), cause: None },
                Some(Effect::Queue),
            ),
            (0, turn(0), roll("a")),
            (0, written(Err(Failure::new(Cause::Forbidden, "no"))), Some(Effect::Queue)),
            (0, turn(2), None),
            (2, Input::Timer, roll("b")),
            (2, written(Ok(())), None),
            (3, Input::Timer, Some(Effect::Queue)),
            (3, turn(3), roll("a")),
            (3, written(Ok(())), Some(Effect::MarkDone { target, revision: revision.clone() })),
            (3, written(Ok(())), None),
        ] {
            let actions = state.step(&id, &Settings::default(), Time::from_seconds(second), vec![input]);
            let effect =
                actions.into_iter().find_map(|it| if let Action::Run(_, effect) = it { Some(effect) } else { None });
            assert_eq!(effect, expected, "at second {second}");
        }
    }
}
