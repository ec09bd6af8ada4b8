//! ClusterExternalSecret and ClusterPushSecret: one child in each chosen namespace, and none elsewhere.

pub mod leftovers;
#[cfg(test)]
mod tests;
mod view;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bursar_api::cluster_kinds::NamespaceFailure;
use serde::{Deserialize, Serialize};

pub use self::view::{Child, Lineage, Listing, Plan, Template, View, parent_tag};
use crate::{
    Backoff, Cause, Fact, Facts, Failure, Fingerprint, Id, Key, Machine, Name, Need, Ready, Reporter, Settings, Source,
    Span, Step, Urgency, object::Finalizer,
};

/// Writes in flight for one parent. Namespaces are gone through again only when half of them have ended.
const WINDOW: usize = 64;
/// Also how long a child is remembered after the pause that followed its last write.
const LONGEST_BACKOFF: Span = Span::minutes(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FanOut {
    template: Option<Template>,
    in_flight: BTreeSet<Key>,
    attempts: BTreeMap<Key, Attempt>,
    reporter: Reporter,
}

/// The last write to one child. Even one that succeeds is followed by a pause, in case something fights over it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Attempt {
    pause: Backoff,
    /// What the server stored, where that is not the template. Admission may change it, and that is no reason to write.
    result: Result<Option<Fingerprint>, Failure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    Create(Key),
    Update(Key),
    Delete(Key),
    WriteStatus { version: u64, ready: Ready, listing: Listing },
    ReleaseFinalizer { version: u64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// `template` is what was sent, and the result is the content that was stored.
    Child {
        key: Key,
        template: Fingerprint,
        result: Result<Option<Fingerprint>, Failure>,
    },
    Reported(Result<(), Failure>),
}

/// One look at all namespaces.
#[derive(Default)]
struct Survey {
    provisioned: Vec<Name>,
    failed: BTreeMap<Name, String>,
    /// Whether the status would be out of date at once.
    unsettled: bool,
}

/// Where the children of this kind of parent are seen.
pub fn children_of(parent: &Source) -> Source {
    if *parent == Source::ClusterExternalSecret { Source::ChildExternalSecret } else { Source::ChildPushSecret }
}

impl Machine for FanOut {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, _: &Settings) -> Vec<Need> {
        let Some(Ok(plan)) = facts.get(object).and_then(Fact::fan_out).map(|view| &view.plan) else {
            return Vec::new();
        };
        let children = [plan.name.clone(), parent_tag(object.source.kind(), &object.key.name)];
        let children = children.into_iter().map(|tag| Need::Tagged(children_of(&object.source), tag));
        let selected = plan.selectors.iter().map(|selector| Need::selected(Source::Namespace, None, selector.clone()));
        children.chain(selected).chain(plan.namespaces.iter().map(|name| Need::One(namespace(name)))).collect()
    }

    /// So that the status can say that the children's kind is not served.
    fn tolerates(source: &Source) -> bool {
        *source != Source::Namespace
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::Reported(result) => self.reporter.end(step.now, &result),
            Outcome::Child { key, template, result } => {
                self.in_flight.remove(&key);
                if self.template.is_some_and(|current| current.content == template) {
                    let mut pause = self.attempts.get(&key).map(|attempt| attempt.pause).unwrap_or_default();
                    pause.fail(step.now, LONGEST_BACKOFF);
                    let result = result.map(|stored| stored.filter(|stored| *stored != template));
                    self.attempts.insert(key, Attempt { pause, result });
                }
            }
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(view) = step.own().and_then(Fact::fan_out) else { return };
        if view.meta.deleting {
            if view.finalizer == Finalizer::Hold {
                let version = view.meta.version;
                self.reporter.write(step, version, Urgency::Change, Effect::ReleaseFinalizer { version });
            }
            return;
        }
        let plan = match (&view.plan, step.facts.unavailable(&children_of(&step.object.source))) {
            (Ok(plan), None) => plan,
            (Err(failure), _) | (_, Some(failure)) => {
                let message = format!("invalid {}: {failure}", step.object.source.kind());
                return self.report(step, view, Some(message), Listing::default());
            }
        };
        let content = plan.template.fingerprint;
        if self.template.is_none_or(|template| template.content != content) {
            self.template = Some(Template { content, since: view.meta.seen });
            self.attempts.clear();
        }
        if let Some(template) = self.template.filter(|_| step.object.source == Source::ClusterExternalSecret) {
            step.publish(Source::ChildTemplate.at(step.object.key.clone()), Fact::ChildTemplate(Arc::new(template)));
        }
        if self.in_flight.len() > WINDOW / 2 {
            return;
        }
        let Survey { provisioned, failed, unsettled } = self.survey(step, view, plan);
        if unsettled {
            return;
        }
        let problem = failed.first_key_value().map(|(namespace, reason)| match failed.len() - 1 {
            0 => format!("one or more namespaces failed: {namespace}: {reason}"),
            more => format!("one or more namespaces failed: {namespace}: {reason} (and {more} more)"),
        });
        let failed = failed.into_iter().map(|(name, reason)| NamespaceFailure { namespace: name.to_string(), reason });
        self.report(
            step,
            view,
            problem,
            Listing { child_name: plan.name.clone(), provisioned, failed: failed.collect() },
        );
    }
}

impl FanOut {
    /// A namespace that is being deleted is left alone: it takes its child with it, and admits no new one.
    fn survey(&mut self, step: &mut Step<'_, Effect>, view: &View, plan: &Plan) -> Survey {
        let (facts, parent, mut survey) = (step.facts, step.object, Survey::default());
        let (children, ours) = (children_of(&parent.source), parent_tag(parent.source.kind(), &parent.key.name));
        let noun = if children == Source::ChildExternalSecret { "external secret" } else { "push secret" };
        self.attempts.retain(|key, attempt| {
            let exists = || facts.get(&children.clone().at(key.clone())).is_some();
            step.now < attempt.pause.until + LONGEST_BACKOFF || (matches!(attempt.result, Ok(Some(_))) && exists())
        });
        let open = facts.of(&Source::Namespace).filter(|(_, fact)| fact.meta().is_some_and(|meta| !meta.deleting));
        for (Key { name: namespace, .. }, _) in open {
            let id = children.clone().at(Key::new(namespace.clone(), plan.name.clone()));
            let is_current = |child: &Child| {
                let accepted = || self.attempts.get(&id.key).is_some_and(|last| last.result == Ok(Some(child.content)));
                child.parent_uid.as_ref() == Some(&view.meta.uid)
                    && (child.content == plan.template.fingerprint || accepted())
            };
            match facts.get(&id).and_then(Fact::child) {
                None => self.write(step, &mut survey, id.key, Effect::Create),
                Some(child) if !child.tags.contains(&ours) => {
                    survey.failed.insert(namespace.clone(), format!("{noun} already exists in namespace"));
                }
                Some(child) if child.meta.deleting => {
                    survey.failed.insert(namespace.clone(), format!("{noun} is being deleted"));
                }
                Some(child) if is_current(child) => survey.provisioned.push(namespace.clone()),
                Some(_) => self.write(step, &mut survey, id.key, Effect::Update),
            }
        }
        for (key, fact) in facts.of(&children) {
            let wanted = key.name == plan.name && facts.get(&namespace(&key.namespace)).is_some();
            if !wanted && fact.child().is_some_and(|child| child.tags.contains(&ours) && !child.meta.deleting) {
                self.write(step, &mut survey, key.clone(), Effect::Delete);
            }
        }
        survey
    }

    fn write(&mut self, step: &mut Step<'_, Effect>, survey: &mut Survey, key: Key, effect: fn(Key) -> Effect) {
        let last = self.attempts.get(&key);
        match last.map(|last| (&last.result, last.pause.failures)) {
            // A first conflict only means that a watch is behind.
            Some((Err(failure), tries)) if failure.cause != Cause::Conflict || tries > 2 => {
                survey.failed.insert(key.namespace.clone(), failure.message.clone());
            }
            _ => survey.unsettled = true,
        }
        if self.in_flight.len() < WINDOW
            && !last.is_some_and(|last| last.pause.holds(step))
            && self.in_flight.insert(key.clone())
        {
            step.run(Urgency::Change, effect(key));
        }
    }

    /// ESO's CRD keeps neither a reason nor a time, so those are not compared.
    fn report(&mut self, step: &mut Step<'_, Effect>, view: &View, problem: Option<String>, listing: Listing) {
        let (ok, message) = (problem.is_none(), problem.unwrap_or_default());
        let says_so = view.ready.as_ref().is_some_and(|ready| ready.ok == ok && *ready.message == message);
        if says_so && view.listed == listing.digest() {
            return;
        }
        let reason = if ok { "Provisioned" } else { "ProvisioningFailed" };
        let ready = Ready::after(view.ready.as_ref(), step.now, ok, reason, &message);
        let version = view.meta.version;
        self.reporter.write(step, version, Urgency::Change, Effect::WriteStatus { version, ready, listing });
    }
}

fn namespace(name: &Name) -> Id {
    Source::Namespace.at(Key::cluster(name.clone()))
}
