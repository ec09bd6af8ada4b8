//! ExternalSecret: when a pass begins, and what is remembered of its end.

mod effects;
mod farewell;
mod outcomes;
mod pass;
mod refresh;
mod situation;
mod status;
mod view;
mod wording;

use bursar_api::external_secret::DeletionPolicy;
use serde::{Deserialize, Serialize};

pub use self::{
    effects::{Change, Effect, Fetch, Fetched, Outcome, Product, Rendered, Why, Write, Written},
    refresh::{Refresh, check_windows},
    view::{Generator, Integrity, Live, Plan, Read, Stamp, Status, Synced, Target, View},
};
use self::{
    pass::{Doing, Next, Pass},
    situation::{Due, Health, Situation},
    status::Report,
    wording::{Stage, Success},
};
use crate::{
    Backoff, Cause, Fact, Facts, Failure, Fingerprint, Id, Machine, Need, Reporter, Settings, Source, Span, Step,
    Urgency,
    object::Finalizer,
    record::digest,
    repairs::Repairs,
    store::{self, Access},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExternalSecret {
    pass: Option<Box<Pass>>,
    settled: Option<Settled>,
    /// The [`Situation::circumstances`] in which the last pass failed.
    failed_in: Option<u64>,
    backoff: Backoff,
    repairs: Repairs,
    /// The last version of a shared target that was seen altered. ESO, as another writer of it, renews the hash
    /// with no trace of that.
    altered: u64,
    unreported: Option<Box<Report>>,
    reporter: Reporter,
}

/// How things stood when the last pass ended well.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settled {
    /// The target's resourceVersion. Whatever its state, that version has been dealt with.
    target: Option<u64>,
    /// What the target was rendered from.
    inputs: Option<Fingerprint>,
    sources: u64,
}

impl Machine for ExternalSecret {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        let mut needs = Vec::new();
        let Some(view) = facts.get(object).and_then(Fact::external_secret) else { return needs };
        for id in &view.stores {
            store::needs(id, &object.key.namespace, facts, settings, &mut needs);
        }
        needs.extend(view.lineage.iter().map(|lineage| Need::One(lineage.template())));
        needs.extend(view.generators(object, facts, settings).needs());
        let Some(plan) = view.plan.as_ref().ok().filter(|plan| settings.generic_targets || !plan.is_generic()) else {
            return needs;
        };
        needs.extend([Need::One(plan.target.clone()), Need::Tagged(plan.target.source.clone(), view.meta.uid.clone())]);
        needs.extend(situation::followed(view, plan, facts));
        if Success::Missing.is(&view.status) && !plan.is_generic() {
            needs.push(Need::One(situation::unmanaged(plan)));
        }
        needs
    }

    fn tolerates(source: &Source) -> bool {
        source.is_on_demand()
            || matches!(source, Source::Generator(_) | Source::GeneratorState)
            || matches!(source, Source::SecretStore | Source::ClusterSecretStore | Source::GenericTarget(_))
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::StatusWritten(result) => {
                self.reporter.end(step.now, &result);
                self.unreported.take_if(|_| result.is_ok());
            }
            Outcome::FinalizerSet(result) => self.reporter.end(step.now, &result),
            outcome => {
                if let Some(pass) = &mut self.pass {
                    outcomes::note(step, pass, outcome);
                }
            }
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(view) = step.own().and_then(Fact::external_secret) else { return };
        let (facts, settings, key) = (step.facts, step.settings, &step.object.key);
        let access: Vec<_> = view.stores.iter().map(|id| store::access(id, &key.namespace, facts, settings)).collect();
        let generators = view.generators(step.object, facts, settings);
        let unclaimed = access.is_empty() && !settings.serves("") && !generators.is_ours();
        if access.contains(&Access::Foreign) || generators.is_foreign() || unclaimed {
            return;
        }
        crate::restart::order(step, view);
        let shared =
            view.plan.iter().filter(|plan| plan.is_shared()).find_map(|plan| facts.get(&plan.target)?.target());
        if let Some(target) = shared.filter(|target| target.integrity == Integrity::Altered) {
            self.altered = target.meta.version;
        }
        self.abandon_outdated_pass(step, view, &access);
        if view.meta.deleting {
            return self.say_farewell(step, view);
        }
        // What happened is told before anything else is begun, so a crash can lose one pass's status at most.
        if self.report(step, view) {
            return;
        }
        match usable_plan(view, facts, settings) {
            Err((stage, generic, failure)) => self.fail(step, view, Urgency::Change, stage, generic, &failure),
            Ok(plan) if plan.deletion == DeletionPolicy::Delete && view.finalizer == Finalizer::Release => {
                self.set_finalizer(step, view, Finalizer::Hold);
            }
            Ok(plan) => {
                let situation = Situation {
                    now: step.now,
                    name: &key.name,
                    facts,
                    view,
                    plan,
                    status: &view.status,
                    access: &access,
                    generators,
                };
                self.advance(step, &situation);
            }
        }
        self.report(step, view);
    }
}

impl ExternalSecret {
    /// A generator's pass is seen through, since what it made may already be in use at the provider.
    fn abandon_outdated_pass(&mut self, step: &mut Step<'_, Effect>, view: &View, access: &[Access]) {
        let Some(pass) = &self.pass else { return };
        let outdated =
            if view.meta.deleting { pass.why != Why::Deleting } else { pass.revision != view.spec.fingerprint };
        let generated = view.plan.as_ref().is_ok_and(|plan| !plan.generators.is_empty());
        match pass.in_flight {
            None if outdated => self.pass = None,
            // Cancelling would drop that write's outcome too.
            _ if self.reporter.in_flight() => {}
            // A read that is queued behind a store's old address must not keep the object from the new one.
            Some(Doing::Fetch) if !generated && (outdated || pass.access != digest(&access)) => {
                step.cancel();
                self.pass = None;
            }
            _ => {}
        }
    }

    fn advance(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) {
        if self.pass.is_none() {
            self.pass = self.reason_to_begin(step, situation).map(|why| Box::new(begin(why, situation)));
        }
        let Some(mut pass) = self.pass.take_if(|pass| pass.in_flight.is_none()) else { return };
        let Situation { view, plan, .. } = situation;
        match pass.next(situation, self.settled.as_ref()) {
            Next::Wait => {}
            Next::Run(doing, effect) => {
                step.run(pass.why.urgency(), effect);
                (pass.in_flight, pass.access) = (Some(doing), digest(&situation.access));
                self.pass = Some(pass);
            }
            Next::Failed(stage, failure) => {
                if self.failed_in.replace(pass.circumstances) != Some(pass.circumstances) {
                    self.backoff = Backoff::default();
                }
                self.backoff.fail(step.now, longest_backoff(plan));
                self.fail(step, view, pass.why.urgency(), stage, plan.is_generic(), &failure);
                self.look_again(step, situation);
            }
            Next::Unneeded => {
                let target = pass.target(situation);
                if let Some(stamp) = unreported_stamp(situation, target) {
                    self.succeed(step, situation, Urgency::Change, Success::Synced, Some(stamp.synced.clone()));
                } else if Success::Missing.is(&view.status)
                    && (pass.written.is_some() || situation.health(target) == Health::Sound)
                {
                    // It was restored with our keys as we left them.
                    self.succeed(step, situation, Urgency::Change, Success::Synced, None);
                }
                // The watch is behind the live read. It wakes us when it catches up; this is in case it does not.
                self.failed_in = Some(situation.circumstances());
                self.backoff.fail(step.now, Backoff::LONGEST);
                if let Some(version) = pass.written {
                    let sources = self.settled.as_ref().map_or(pass.sources, |settled| settled.sources);
                    self.settled = Some(Settled { target: Some(version), inputs: None, sources });
                    self.failed_in = None;
                }
                self.look_again(step, situation);
            }
            Next::Succeeded(success) => {
                let target = pass.written.or(pass.target(situation).map(|target| target.meta.version));
                let inputs = pass.fetched.as_ref().filter(|_| success == Success::Synced).map(|fetched| fetched.inputs);
                let target = target.filter(|_| success != Success::Deleted);
                self.settled = Some(Settled { target, inputs, sources: pass.sources });
                (self.failed_in, self.backoff) = (None, Backoff::default());
                let synced = Synced { revision: pass.revision, at: pass.began.whole() };
                self.succeed(step, situation, pass.why.urgency(), success, Some(synced));
                self.look_again(step, situation);
            }
        }
    }

    /// After a pass that leaves the status as it is, no outcome will prompt the next decision.
    fn look_again(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) {
        if self.unreported.is_none() {
            self.advance(step, situation);
        }
    }

    /// If no pass is to begin now, sets the timer for the next one.
    fn reason_to_begin(&mut self, step: &mut Step<'_, Effect>, situation: &Situation<'_>) -> Option<Why> {
        let target = situation.watched_target().map(|target| &**target);
        if let Some(stamp) = unreported_stamp(situation, target) {
            self.succeed(step, situation, Urgency::Change, Success::Synced, Some(stamp.synced.clone()));
            return None;
        }
        let dealt_with = target.is_some_and(|target| {
            self.settled.as_ref().is_some_and(|settled| settled.target == Some(target.meta.version))
        });
        let unchecked = self.settled.as_ref().and_then(|settled| settled.target).unwrap_or(0) + 1;
        let hidden = |target: &Target| (unchecked..target.meta.version).contains(&self.altered);
        let hidden = target.filter(|target| hidden(target) && situation.goes_by_hash(target)).map(|_| Why::Drift(None));
        let damage = situation.damage(target).filter(|_| !dealt_with).or(hidden);
        let why = match (situation.due(self.settled.as_ref().map(|settled| settled.sources), step.joined), damage) {
            (Due::Now(why @ (Why::New | Why::Edited)), _) | (Due::Now(why), None) => why,
            (Due::Now(why), Some(_)) if situation.health(target) == Health::Untidy => why,
            (_, Some(repair)) => repair,
            (Due::Recovered, None) => {
                self.succeed(step, situation, Urgency::Change, Success::Synced, None);
                return None;
            }
            (rest @ (Due::At(_) | Due::Never), None) => {
                if let Due::At(timer) = rest {
                    step.wake(timer);
                }
                self.rest(situation);
                return None;
            }
        };
        match self.failed_in {
            Some(before) if before == situation.circumstances() => {
                // Trying the same again is no news, and must not hold up what is.
                let why = if matches!(why, Why::New | Why::Edited) { Why::Retry } else { why };
                return (!self.backoff.holds(step)).then_some(why);
            }
            _ if !why.is_repair() => return Some(why),
            _ => {}
        }
        if self.repairs.hold(step) {
            return None;
        }
        self.repairs.count(step.now);
        Some(why)
    }
}

fn begin(why: Why, situation: &Situation<'_>) -> Pass {
    Pass {
        sources: situation.sources(),
        circumstances: situation.circumstances(),
        ..Pass::new(why, situation.now, situation.view)
    }
}

/// The plan, or the stage, whether the target is generic, and the failure that stands in its way.
fn usable_plan<'a>(view: &'a View, facts: &Facts, settings: &Settings) -> Result<&'a Plan, (Stage, bool, Failure)> {
    let plan = view.plan.as_ref().map_err(|failure| (Stage::Spec, false, failure.clone()))?;
    if plan.is_generic() && !settings.generic_targets {
        let message = "target.manifest needs the operator to run with --unsafe-allow-generic-targets";
        return Err((Stage::Spec, true, Failure::new(Cause::Misconfigured, message)));
    }
    facts.unavailable(&plan.target.source).map_or(Ok(plan), |failure| Err((Stage::Inspect, true, failure.clone())))
}

/// A stamp that tells of a pass which wrote the target and did not live to write the status.
fn unreported_stamp<'a>(situation: &Situation<'_>, target: Option<&'a Target>) -> Option<&'a Stamp> {
    let stamp = target?.stamp_of(situation.view).filter(|stamp| stamp.intact)?;
    let newer = |reported: &Synced| {
        reported.at < stamp.synced.at || (reported.at == stamp.synced.at && reported.revision != stamp.synced.revision)
    };
    // A time ahead of our clock would be taken up again after every refresh that leaves the stamp as it is.
    let renewed_each_time = !situation.plan.generators.is_empty() && !situation.plan.immutable;
    let current = stamp.synced.revision == situation.view.spec.fingerprint
        && (renewed_each_time || stamp.synced.at <= situation.now);
    let unreported = match &situation.status.synced {
        Some(reported) => current && newer(reported),
        None => current || situation.plan.refresh == Refresh::Never,
    };
    unreported.then_some(stamp)
}

/// A failing object is tried at least as often as a sound one is refreshed.
fn longest_backoff(plan: &Plan) -> Span {
    match plan.refresh {
        Refresh::Periodic { interval, .. } => interval.min(Backoff::LONGEST),
        Refresh::Never | Refresh::OnChange => Backoff::LONGEST,
    }
}
