//! GeneratorState: a lease is revoked a grace period after its successor was written, or when its user goes.

use bursar_api::push_secret::UpdatePolicy;
use serde::{Deserialize, Serialize};

use crate::{
    Backoff, Cause, Event, Fact, Facts, Failure, Id, Key, Machine, Name, Need, Ready, Reporter, Settings, Source, Span,
    Step, Time, Urgency,
    object::{Finalizer, Meta},
};

/// How long a state that is deleted while in use waits for the news that its user was deleted first.
const OWNER_LAG: Span = Span::seconds(10);
/// How long a lease that cannot be revoked holds up the deletion of its namespace.
const NAMESPACE_PATIENCE: Span = Span::seconds(30);
/// How long a refusal is given to be put right. An outage is waited out until the lease expires.
const PATIENCE: Span = Span::minutes(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub meta: Meta,
    /// The object whose generator made it, and that object's UID.
    pub owner: Option<(Id, Name)>,
    /// Absent from a state that bursar did not make.
    pub lease: Option<Lease>,
    pub deadline: Option<Time>,
    pub deleted_at: Option<Time>,
    pub finalizer: Finalizer,
    pub ready: Option<Ready>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// That of the operator that made it, and that alone looks after it.
    pub class: Name,
    /// When the pass that made it began, in whole seconds, as stamps and statuses hold it.
    pub pass: Time,
    pub expires: Option<Time>,
    /// Whether the credential stays where it was written when the owner is deleted.
    pub outlives_owner: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GeneratorState {
    revocation: Revocation,
    backoff: Backoff,
    reporter: Reporter,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Revocation {
    #[default]
    Untried,
    Running,
    Failed(Failure),
    /// Done, or given up.
    Over,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    SetDeadline { version: u64, deadline: Option<Time> },
    Delete(Meta),
    Revoke,
    WriteStatus { version: u64, ready: Ready },
    Release { version: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Written(Result<(), Failure>),
    Revoked(Result<(), Failure>),
}

#[derive(Clone, Copy, PartialEq)]
enum Usage {
    /// It was written, or may yet turn out to have been.
    InUse,
    Superseded,
    Ownerless,
}

impl Machine for GeneratorState {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        let Some(view) = facts.get(object).and_then(Fact::generator_state) else { return Vec::new() };
        let mut needs = Vec::from_iter(view.meta.deleting.then(|| Need::One(namespace(object))));
        if let Some((owner, uid)) = &view.owner {
            needs.extend([Need::One(owner.clone()), Need::Tagged(Source::GeneratorState, uid.clone())]);
            let plan = facts.get(owner).and_then(Fact::external_secret).and_then(|owner| owner.plan.as_ref().ok());
            let plan = plan.filter(|plan| settings.generic_targets || !plan.is_generic());
            needs.extend(plan.map(|plan| Need::One(plan.target.clone())));
        }
        needs
    }

    /// A state must not hold up its namespace because that, or its owner's kind, is out of the operator's sight.
    fn tolerates(source: &Source) -> bool {
        !matches!(source, Source::ExternalSecret | Source::TargetSecret)
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::Written(result) => self.reporter.end(step.now, &result),
            Outcome::Revoked(Ok(())) => self.revocation = Revocation::Over,
            Outcome::Revoked(Err(failure)) => {
                self.backoff.fail(step.now, Backoff::LONGEST);
                self.revocation = Revocation::Failed(failure);
            }
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(view) = step.own().and_then(Fact::generator_state) else { return };
        match &view.lease {
            Some(lease) if *lease.class != step.settings.controller_class => {}
            _ if view.meta.deleting && view.finalizer == Finalizer::Hold => self.clean_up(step, view),
            Some(lease) if !view.meta.deleting => self.retire(step, view, lease),
            _ => {}
        }
    }
}

impl GeneratorState {
    /// A state that is in use stays even past its expiry: it is how its owner knows that a refresh is overdue.
    fn retire(&mut self, step: &mut Step<'_, Effect>, view: &View, lease: &Lease) {
        let set = |deadline| Effect::SetDeadline { version: view.meta.version, deadline };
        let end = match (usage(view, lease, step.facts), view.deadline) {
            (Usage::InUse, None) => None,
            (Usage::InUse, Some(_)) => return self.write(step, view, set(None)),
            (Usage::Superseded, None) => {
                let deadline = (step.now + step.settings.generator_grace).whole() + Span::SECOND;
                return self.write(step, view, set(Some(deadline)));
            }
            (Usage::Superseded | Usage::Ownerless, deadline) => deadline.or(lease.expires),
        };
        match end {
            Some(end) if step.now < end => step.wake_at(end),
            // With no finalizer, nothing could be done after the deletion.
            Some(end) if view.finalizer == Finalizer::Release && view.deadline.is_some() => {
                self.revoke(step, view, end, false, Effect::Delete(view.meta.clone()));
            }
            Some(_) => self.write(step, view, Effect::Delete(view.meta.clone())),
            None => {}
        }
    }

    fn clean_up(&mut self, step: &mut Step<'_, Effect>, view: &View) {
        let deleted_at = view.deleted_at.unwrap_or(view.meta.seen);
        let terminating = step.facts.get(&namespace(step.object)).and_then(Fact::meta).is_some_and(|it| it.deleting);
        if let (Revocation::Untried, Some(lease)) = (&self.revocation, &view.lease) {
            let usage = if terminating { Usage::Ownerless } else { usage(view, lease, step.facts) };
            match usage {
                Usage::InUse if step.now < deleted_at + OWNER_LAG => return step.wake_at(deleted_at + OWNER_LAG),
                Usage::InUse => self.give_up(step, lease.expires, "it is still in use"),
                Usage::Ownerless if lease.outlives_owner && view.deadline.is_none() => {
                    self.revocation = Revocation::Over;
                }
                Usage::Ownerless | Usage::Superseded => {}
            }
        }
        self.revoke(step, view, deleted_at, terminating, Effect::Release { version: view.meta.version });
    }

    /// Revokes the lease, which has been due `since` then, and ends with the write `last`.
    fn revoke(&mut self, step: &mut Step<'_, Effect>, view: &View, since: Time, terminating: bool, last: Effect) {
        if let Revocation::Failed(failure) = self.revocation.clone() {
            let expires = view.lease.as_ref().and_then(|lease| lease.expires);
            let outage = matches!(failure.cause, Cause::Unavailable | Cause::Throttled) && expires.is_some();
            let patience = if terminating { Some(NAMESPACE_PATIENCE) } else { (!outage).then_some(PATIENCE) };
            let limit = patience.map(|patience| since + patience).into_iter().chain(expires).min();
            match limit.filter(|limit| step.now < *limit) {
                None => self.give_up(step, expires, &failure.message),
                Some(limit) => {
                    step.wake_at(limit);
                    self.report(step, view, &failure);
                    if self.backoff.holds(step) {
                        return;
                    }
                }
            }
        }
        match self.revocation {
            Revocation::Running => {}
            Revocation::Over => self.write(step, view, last),
            Revocation::Untried | Revocation::Failed(_) => {
                self.revocation = Revocation::Running;
                step.run(Urgency::Refresh, Effect::Revoke);
            }
        }
    }

    fn give_up(&mut self, step: &mut Step<'_, Effect>, expires: Option<Time>, why: &str) {
        self.revocation = Revocation::Over;
        if expires.is_none_or(|expires| step.now < expires) {
            let fate = expires.map_or("stays".into(), |expires| format!("expires at {expires}"));
            step.event(Event::warning("NotRevoked", &format!("the credential was not revoked and {fate}: {why}")));
        }
    }

    fn report(&mut self, step: &mut Step<'_, Effect>, view: &View, failure: &Failure) {
        let message = format!("could not clean up generator state: {failure}");
        let ready = Ready::after(view.ready.as_ref(), step.now, false, "Error", &message);
        if view.ready.as_ref() != Some(&ready) {
            self.write(step, view, Effect::WriteStatus { version: view.meta.version, ready });
        }
    }

    fn write(&mut self, step: &mut Step<'_, Effect>, view: &View, effect: Effect) {
        self.reporter.write(step, view.meta.version, Urgency::Refresh, effect);
    }
}

fn namespace(object: &Id) -> Id {
    Source::Namespace.at(Key::cluster(object.key.namespace.clone()))
}

fn usage(view: &View, lease: &Lease, facts: &Facts) -> Usage {
    let is_alive = |uid: &Name, fact: &Fact| fact.meta().is_some_and(|meta| meta.uid == *uid && !meta.deleting);
    let owner = view.owner.as_ref().and_then(|(id, uid)| facts.get(id).filter(|fact| is_alive(uid, fact)));
    let Some(owner) = owner else { return Usage::Ownerless };
    let siblings = facts.of(&Source::GeneratorState).filter_map(|(_, fact)| fact.generator_state()?.lease.as_ref());
    let mut later = siblings.map(|sibling| sibling.pass).filter(|pass| *pass > lease.pass);
    let superseded = match owner {
        Fact::ExternalSecret(owner) => {
            // The stamp is written with the content, whereas a status also moves on when an immutable target does not.
            let target = owner.plan.as_ref().ok().and_then(|plan| facts.get(&plan.target)?.target());
            let synced = target.and_then(|target| target.stamp_of(owner)).map(|stamp| &stamp.synced);
            match synced.or(owner.status.synced.as_ref()).map(|synced| synced.at) {
                _ if owner.plan.is_err() => false,
                Some(written) if lease.pass <= written => lease.pass < written,
                // A later pass has looked at the live target and found that this one's write never arrived.
                _ => later.next().is_some(),
            }
        }
        Fact::PushSecret(owner) => match (&owner.plan, owner.status.synced.as_ref().map(|synced| synced.at)) {
            (Err(_), _) => false,
            // A store keeps whichever credential reached it first, so each is left to expire.
            (Ok(plan), Some(pushed)) if lease.pass < pushed && plan.update == UpdatePolicy::IfNotExists => {
                return Usage::Ownerless;
            }
            (Ok(_), Some(pushed)) if lease.pass <= pushed => lease.pass < pushed,
            (Ok(plan), _) => plan.update == UpdatePolicy::Replace && later.next().is_some(),
        },
        _ => false,
    };
    if superseded { Usage::Superseded } else { Usage::InUse }
}
