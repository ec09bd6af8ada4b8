//! Bundle: builds its content once, delivers it to every namespace, and reports.

mod delivery;
mod view;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::delivery::{Delivery, Goal, Standing};
pub use self::view::{Content, Kind, ObjectSource, Plan, Status, Target, View};
use super::{Certificate, Lookup, expiry::Warner, resolve};
use crate::{
    Backoff, Cause, Event, Fact, Facts, Failure, Id, Machine, Name, Need, Ready, Reporter, Sealed, Settings, Source,
    Span, Step, Time, Urgency, object::Meta, record::digest,
};

const LONGEST_BACKOFF: Span = Span::minutes(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    /// Stands for the inputs of the build that is running.
    building: Option<u64>,
    built: Option<(u64, Result<Arc<Content>, Failure>)>,
    backoff: Backoff,
    delivery: Delivery,
    /// What was last handed to `delivery`, which the targets keep while a build fails.
    delivered: Option<Arc<Content>>,
    warner: Warner,
    reporter: Reporter,
    /// The failure that the last Event told of.
    announced: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    Build(Box<Build>),
    /// `over` is the version of the target that is replaced; there is none if it is to be created.
    Write {
        kind: Kind,
        namespace: Name,
        over: Option<u64>,
        body: Sealed,
    },
    /// Takes our keys out of a target, and deletes it if it has no others.
    Retract {
        kind: Kind,
        namespace: Name,
        meta: Meta,
    },
    WriteStatus {
        version: u64,
        status: Status,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    pub spec: Sealed,
    /// For each of the plan's sources, the objects to read.
    pub objects: Vec<Vec<Id>>,
    /// What the annotation's look-ups found.
    pub anchors: Vec<Sealed>,
    /// Certificates that have expired by then are left out.
    pub valid_at: Option<Time>,
    pub only_cas: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Built(Result<Arc<Content>, Failure>),
    /// Of a write or a retraction.
    Delivered {
        kind: Kind,
        namespace: Name,
        result: Result<(), Failure>,
    },
    Reported(Result<(), Failure>),
}

/// Why a Bundle is not synced: a condition's reason and message.
struct Problem(&'static str, String);

impl Problem {
    fn of_sources(failure: &Failure) -> Self {
        match failure.cause {
            Cause::NotFound => Self("SourceNotFound", format!("Bundle source was not found: {failure}")),
            _ => Self("SourceBuildError", format!("Failed to build bundle sources: {failure}")),
        }
    }
}

impl Machine for Bundle {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        let plan = facts.get(object).and_then(Fact::bundle).and_then(|view| view.plan.as_ref().ok());
        let (Some(plan), Some(home)) = (plan, &settings.trust.namespace) else { return Vec::new() };
        let sources = plan.sources.iter().map(|source| source.need(home)).chain(plan.lookups.iter().map(Lookup::need));
        let targets = kinds(settings).iter().map(|kind| Need::Tagged(kind.targets(), object.key.name.clone()));
        sources.chain(targets).chain([Need::selected(Source::Namespace, None, plan.namespaces.clone())]).collect()
    }

    /// So that the condition can say what may not be listed.
    fn tolerates(_: &Source) -> bool {
        true
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::Built(result) => {
                match &result {
                    Ok(_) => self.backoff = Backoff::default(),
                    Err(_) => self.backoff.fail(step.now, LONGEST_BACKOFF),
                }
                self.built = self.building.take().map(|inputs| (inputs, result));
            }
            Outcome::Delivered { kind, namespace, result } => self.delivery.end(step.now, (kind, namespace), result),
            Outcome::Reported(result) => self.reporter.end(step.now, &result),
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        // The garbage collector is removing its targets.
        let Some(view) = step.own().and_then(Fact::bundle).filter(|view| !view.meta.deleting) else { return };
        if let Some(verdict) = self.sync(step, view).transpose() {
            self.report(step, view, verdict);
        }
        if let Some(content) = &self.delivered {
            self.warner.check(step, &content.certificates);
            step.publish(Source::BundleContent.at(step.object.key.clone()), Fact::BundleContent(content.clone()));
        }
    }
}

/// The kinds of target that may be touched.
fn kinds(settings: &Settings) -> &'static [Kind] {
    if settings.trust.secret_targets { &[Kind::ConfigMap, Kind::Secret] } else { &[Kind::ConfigMap] }
}

impl Bundle {
    /// The message of success, or `None` while work is under way. No target is touched until the content is sound.
    fn sync(&mut self, step: &mut Step<'_, Effect>, view: &View) -> Result<Option<String>, Problem> {
        let plan = view.plan.as_ref().map_err(Problem::of_sources)?;
        if plan.targets.contains(&Kind::Secret) && !step.settings.trust.secret_targets {
            let message = "Bundle has Secret targets but the feature is disabled";
            return Err(Problem("SecretTargetsDisabled", message.into()));
        }
        let Some(content) = self.content(step, plan).map_err(|failure| Problem::of_sources(&failure))? else {
            return Ok(None);
        };
        if let Some(why) = step.facts.unavailable(&Source::Namespace) {
            return Err(Problem("NamespaceListError", format!("Failed to list namespaces: {why}")));
        }
        for kind in kinds(step.settings) {
            if let Some(why) = step.facts.unavailable(&kind.targets()) {
                return Err(Problem(failed_reason(*kind), format!("Failed to list {kind:?}s: {why}")));
            }
        }
        let goal = Goal { uid: &view.meta.uid, bodies: &content.bodies };
        let standing = self.delivery.advance(step, &goal);
        self.delivered = Some(content);
        match standing {
            Standing::Busy => Ok(None),
            Standing::Complete => Ok(Some(success(plan, step.settings))),
            Standing::Failing { first: ((kind, namespace), failure), others } => {
                let more = if others > 0 { format!(" (and {others} more)") } else { String::new() };
                let message = format!("Failed to sync bundle {kind:?} to namespace {namespace:?}: {failure}{more}");
                Err(Problem(failed_reason(kind), message))
            }
        }
    }

    /// What the present inputs make, if that has been built. Otherwise a build is started, unless one is running.
    fn content(&mut self, step: &mut Step<'_, Effect>, plan: &Plan) -> Result<Option<Arc<Content>>, Failure> {
        let (build, inputs) = recipe(step, plan)?;
        let last = self.built.as_ref().filter(|(from, _)| *from == inputs).map(|(_, result)| result.clone());
        let lapses = |content: &Content| content.certificates.iter().map(Certificate::lapses).min();
        let (answer, is_due) = match last {
            None => (Ok(None), true),
            Some(Ok(content)) => match lapses(&content).filter(|_| build.valid_at.is_some()) {
                Some(at) if at <= step.now => (Ok(None), true),
                next => {
                    next.into_iter().for_each(|at| step.wake_at(at));
                    (Ok(Some(content)), false)
                }
            },
            Some(Err(failure)) => {
                // The others are in the inputs, and end only when those change.
                let may_pass = !matches!(failure.cause, Cause::NotFound | Cause::Content);
                (Err(failure), may_pass && !self.backoff.holds(step))
            }
        };
        if is_due && self.building.is_none() {
            self.building = Some(inputs);
            step.run(Urgency::Change, Effect::Build(Box::new(build)));
        }
        answer
    }

    fn report(&mut self, step: &mut Step<'_, Effect>, view: &View, verdict: Result<String, Problem>) {
        let previous = view.status.synced.as_ref();
        let synced = match &verdict {
            Ok(message) => Ready::after(previous, step.now, true, "Synced", message),
            Err(Problem(reason, message)) => Ready::after(previous, step.now, false, reason, message),
        };
        let changed = self.delivery.take_changed();
        let failure = (!synced.ok).then(|| synced.message.clone());
        match (&failure, &self.announced) {
            (Some(_), announced) if failure != *announced && previous != Some(&synced) => {
                step.event(Event::warning(&synced.reason, &synced.message));
            }
            (None, announced) if announced.is_some() || changed => step.event(Event::normal("Synced", &synced.message)),
            _ => {}
        }
        self.announced = failure;

        let default_cas = self.delivered.as_ref().map_or(&view.status.default_cas, |content| &content.default_cas);
        let status = Status {
            synced: Some(synced),
            observed_generation: view.meta.generation,
            default_cas: default_cas.clone(),
        };
        if status != view.status {
            let version = view.meta.version;
            self.reporter.write(step, version, Urgency::Change, Effect::WriteStatus { version, status });
        }
    }
}

/// The build that the facts call for, and a number that changes whenever its result could.
fn recipe(step: &Step<'_, Effect>, plan: &Plan) -> Result<(Build, u64), Failure> {
    let settings = &step.settings.trust;
    let home = settings.namespace.clone().unwrap_or_default();
    let (mut objects, mut versions) = (Vec::new(), Vec::new());
    for need in plan.sources.iter().map(|source| source.need(&home)) {
        if let Some(why) = step.facts.unavailable(need.source()) {
            return Err(why.clone());
        }
        let known = step.facts.of(need.source()).map(|(key, fact)| (need.source().clone().at(key.clone()), fact));
        let found: Vec<_> = known.filter(|(id, fact)| need.covers(id, fact)).collect();
        if let (Need::One(id), []) = (&need, &found[..]) {
            return Err(missing(id));
        }
        versions.extend(found.iter().map(|(_, fact)| fact.meta().map(|meta| meta.version)));
        objects.push(found.into_iter().map(|(id, _)| id).collect());
    }
    let anchors = resolve(&plan.lookups, step.facts)?;
    let inputs = digest(&(&plan.spec, &objects, versions, &anchors));
    let valid_at = settings.filter_expired.then_some(step.now);
    Ok((Build { spec: plan.spec.clone(), objects, anchors, valid_at, only_cas: settings.filter_non_ca }, inputs))
}

pub fn missing(source: &Id) -> Failure {
    Failure::new(Cause::NotFound, format_args!("failed to get {} {}: not found", source.source.kind(), source.key))
}

fn failed_reason(kind: Kind) -> &'static str {
    match kind {
        Kind::ConfigMap => "SyncConfigMapTargetFailed",
        Kind::Secret => "SyncSecretTargetFailed",
    }
}

fn success(plan: &Plan, settings: &Settings) -> String {
    let allowed = if settings.trust.target_namespaces.is_some() { "allowed " } else { "" };
    match plan.namespaces.to_string().as_str() {
        "" => format!("Successfully synced Bundle to all {allowed}namespaces"),
        selector => {
            format!("Successfully synced Bundle to {allowed}namespaces that match this label selector: {selector}")
        }
    }
}
