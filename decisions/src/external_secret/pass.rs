//! One pass over an ExternalSecret, from reading the providers to a settled target.
//!
//! A pass is a list of things learnt so far. [`Pass::next`] looks at them and names the next effect or the end.

use std::sync::Arc;

use bursar_api::external_secret::{CreationPolicy, DeletionPolicy};
use serde::{Deserialize, Serialize};

use super::{
    Effect, Fetch, Fetched, Live, Product, Settled, Target, View, Why, Write,
    situation::{Health, Situation},
    wording::{Stage, Success},
};
use crate::{Cause, Fact, Failure, Fingerprint, Time, store::Access};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    pub why: Why,
    pub began: Time,
    /// The revision of the spec. A pass is abandoned when that changes.
    pub revision: Fingerprint,
    /// [`Situation::sources`] and [`Situation::circumstances`] when it began.
    pub sources: u64,
    pub circumstances: u64,
    pub in_flight: Option<Doing>,
    /// Stands for the stores' verdicts when that effect was asked for.
    pub access: u64,
    /// What the last live read of the target found.
    pub inspected: Option<Option<Box<Live>>>,
    pub fetched: Option<Arc<Fetched>>,
    /// The target's resourceVersion after our write.
    pub written: Option<u64>,
    /// Targets deleted so far. The watch may still show them.
    pub deleted: Vec<u64>,
    pub conflicts: u8,
    pub failed: Option<Box<(Doing, Failure)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doing {
    Fetch,
    Inspect,
    Write,
    /// The target with this resourceVersion.
    Delete(u64),
    DeleteOrphan(u64),
}

pub enum Next {
    Run(Doing, Effect),
    /// For a store's verdict.
    Wait,
    /// The live target showed that there is nothing to do, or none that changes the status.
    Unneeded,
    Succeeded(Success),
    Failed(Stage, Failure),
}

impl Pass {
    pub fn new(why: Why, began: Time, view: &View) -> Self {
        Self {
            why,
            began,
            revision: view.spec.fingerprint,
            sources: 0,
            circumstances: 0,
            in_flight: None,
            access: 0,
            inspected: None,
            fetched: None,
            written: None,
            deleted: Vec::new(),
            conflicts: 0,
            failed: None,
        }
    }

    /// The target, by the best knowledge at hand.
    pub fn target<'a>(&'a self, situation: &Situation<'a>) -> Option<&'a Target> {
        match &self.inspected {
            Some(live) => live.as_ref().map(|live| &*live.target),
            None => situation.watched_target().map(Arc::as_ref),
        }
    }

    pub fn next(&self, situation: &Situation<'_>, settled: Option<&Settled>) -> Next {
        if let Some((doing, failure)) = self.failed.as_deref() {
            return Next::Failed(stage(*doing, failure.cause), failure.clone());
        }
        match (&self.fetched, self.written) {
            (None, Some(_)) => Next::Unneeded,
            (None, None) => self.before_fetch(situation, settled),
            (Some(_), Some(_)) => self.remove_orphans(situation),
            (Some(fetched), None) => match &fetched.product {
                Product::Nothing => self.without_data(situation),
                Product::Unchanged | Product::Rendered(_) => self.with_data(situation, fetched),
            },
        }
    }

    fn before_fetch(&self, situation: &Situation<'_>, settled: Option<&Settled>) -> Next {
        let Situation { view, plan, .. } = situation;
        let repair = self.why.is_repair();
        let generated = !plan.generators.is_empty();
        let target = self.target(situation);
        // A watch can lag, and a generated value cannot be had back: look at the real thing first.
        if (repair || generated) && plan.creation != CreationPolicy::None {
            let Some(live) = &self.inspected else { return inspect(situation) };
            if let Some((stage, failure)) = live.as_ref().and_then(|live| self.refusal(situation, live)) {
                return Next::Failed(stage, failure);
            }
            // A copy that was restored has its stamp, and not its field managers.
            let stamped = target.and_then(|target| target.stamp_of(view)).is_some();
            // The spec may have been edited while it was missing, which a read finds out and a generator cannot.
            let trusted = generated || !Success::Missing.is(&view.status);
            let ours = repair && trusted && (stamped || live.as_ref().is_some_and(|live| live.written_by_us));
            let precious = generated || stamped;
            match situation.health(target) {
                // In a shared target, a sound hash may be another writer's, laid over damage to our keys.
                Health::Sound if ours && (precious || !plan.is_shared()) => return Next::Unneeded,
                Health::Untidy if ours && precious => return self.write(situation, None),
                _ if super::unreported_stamp(situation, target).is_some() => return Next::Unneeded,
                _ => {}
            }
        }
        for access in situation.access {
            match access {
                Access::Refused(failure) => return Next::Failed(Stage::Fetch, failure.clone()),
                Access::Pending | Access::Foreign => return Next::Wait,
                Access::Granted(_) => {}
            }
        }
        let rendered_from =
            target.filter(|target| !generated && situation.health(Some(target)) != Health::Broken).and_then(|target| {
                let remembered = settled
                    .filter(|settled| settled.target == Some(target.meta.version))
                    .and_then(|settled| settled.inputs);
                remembered.or(target.stamp_of(view).map(|stamp| stamp.inputs))
            });
        let seen = view.meta.seen;
        let fresh_since = view.lineage.as_ref().map_or(seen, |lineage| lineage.not_before(seen, situation.facts));
        let fetch = Fetch {
            why: self.why.clone(),
            spec: view.spec.clone(),
            connections: situation.connections().cloned().collect(),
            reads: plan.reads.clone(),
            not_before: if matches!(self.why, Why::New | Why::Edited) { fresh_since } else { self.began },
            began: self.began,
            rendered_from,
        };
        Next::Run(Doing::Fetch, Effect::Fetch(Box::new(fetch)))
    }

    fn without_data(&self, situation: &Situation<'_>) -> Next {
        let Situation { view, plan, .. } = situation;
        if plan.creation == CreationPolicy::None {
            return Next::Succeeded(Success::Retained);
        }
        if self.inspected.is_none() && (plan.deletion == DeletionPolicy::Delete || situation.watched_target().is_none())
        {
            return inspect(situation);
        }
        match (plan.deletion, self.target(situation)) {
            (DeletionPolicy::Delete, None) => Next::Succeeded(Success::Deleted),
            (DeletionPolicy::Delete, Some(target)) if self.deleted.contains(&target.meta.version) => {
                Next::Succeeded(Success::Deleted)
            }
            (DeletionPolicy::Delete, Some(target)) if target.is_controlled_by(view) => Next::Run(
                Doing::Delete(target.meta.version),
                Effect::Delete { target: plan.target.clone(), meta: target.meta.clone() },
            ),
            (DeletionPolicy::Delete, Some(_)) => Next::Failed(
                Stage::Delete,
                Failure::new(Cause::Ownership, format_args!("{} is not owned by this ExternalSecret", plan.target)),
            ),
            (_, Some(_)) => Next::Succeeded(Success::Retained),
            (_, None) => Next::Failed(
                Stage::Fetch,
                Failure::new(
                    Cause::NotFound,
                    format_args!("no keys were found, and there is no {} to retain", plan.target),
                ),
            ),
        }
    }

    fn with_data(&self, situation: &Situation<'_>, fetched: &Fetched) -> Next {
        let Situation { view, plan, .. } = situation;
        if plan.creation == CreationPolicy::None {
            return Next::Succeeded(Success::Synced);
        }
        let target = self.target(situation);
        // A write that timed out, or that a former leader sent, may have landed since the pass began. What it
        // wrote may be in use already, so it stands.
        let stamp = target.and_then(|target| target.stamp_of(view)).filter(|stamp| stamp.intact);
        let generated = !plan.generators.is_empty();
        if generated
            && stamp.is_some()
            && (self.why.is_repair() || super::unreported_stamp(situation, target).is_some())
        {
            return Next::Unneeded;
        }
        let rendered = match &fetched.product {
            Product::Rendered(rendered) if generated || stamp.is_none_or(|stamp| stamp.inputs != fetched.inputs) => {
                Some(rendered)
            }
            _ => None,
        };
        let holds_it = |target: &Target| {
            let owned = if plan.creation == CreationPolicy::Owner {
                target.is_controlled_by(view)
            } else {
                target.controller.is_none()
            };
            let equal =
                rendered.is_none_or(|rendered| !rendered.stamped && rendered.content.fingerprint == target.content);
            owned && equal && situation.health(Some(target)) == Health::Sound
        };
        if target.is_some_and(holds_it) {
            return self.remove_orphans(situation);
        }
        let creates = plan.creation != CreationPolicy::Merge;
        match (&self.inspected, rendered) {
            // A target that the watch does not show is created without a look: if it exists, that is a conflict.
            (None, Some(rendered)) if target.is_none() && creates && self.conflicts == 0 => {
                self.write(situation, Some(rendered))
            }
            (None, _) => inspect(situation),
            (Some(None), _) if !creates => Next::Succeeded(Success::Missing),
            (Some(Some(live)), _) if let Some((stage, failure)) = self.refusal(situation, live) => {
                Next::Failed(stage, failure)
            }
            // Nothing was rendered, on the strength of a target that has since been damaged. A repair follows.
            (Some(_), None) if situation.health(target) == Health::Broken => Next::Unneeded,
            (Some(live), _) => self.write(situation, rendered.filter(|_| !(plan.immutable && live.is_some()))),
        }
    }

    /// Why a target that exists must not be written to.
    fn refusal(&self, situation: &Situation<'_>, live: &Live) -> Option<(Stage, Failure)> {
        let Situation { plan, name, .. } = situation;
        let refuse = |stage, why: std::fmt::Arguments<'_>| {
            Some((stage, Failure::new(Cause::Ownership, format_args!("{} {why}", plan.target))))
        };
        match &live.target.controller {
            // By name and not by UID, so that an ExternalSecret that was deleted and applied again gets its target back.
            Some(owner) if (&*owner.group, &*owner.kind) == ("external-secrets.io", "ExternalSecret") => {
                if owner.name == **name {
                    None
                } else {
                    refuse(Stage::OtherExternalSecret, format_args!("belongs to ExternalSecret {:?}", owner.name))
                }
            }
            Some(owner) if plan.creation == CreationPolicy::Owner || (plan.is_generic() && !plan.is_shared()) => {
                refuse(Stage::OtherController, format_args!("is controlled by {} {:?}", owner.kind, owner.name))
            }
            None if plan.is_generic() && !plan.is_shared() && !live.written_by_us => refuse(
                Stage::OtherController,
                format_args!("already exists and would be replaced; delete it, or use creationPolicy Merge"),
            ),
            _ => None,
        }
    }

    fn write(&self, situation: &Situation<'_>, rendered: Option<&super::Rendered>) -> Next {
        let write = Write {
            target: situation.plan.target.clone(),
            spec: situation.view.spec.clone(),
            why: self.why.clone(),
            first: situation.status.synced.is_none(),
            live: self.inspected.iter().flatten().map(|live| live.object.clone()).next(),
            content: rendered.map(|rendered| rendered.content.clone()),
            began: self.began,
        };
        Next::Run(Doing::Write, Effect::Write(Box::new(write)))
    }

    /// After a rename, and only once the new target stands, the old one goes.
    fn remove_orphans(&self, situation: &Situation<'_>) -> Next {
        let Situation { view, plan, facts, .. } = situation;
        let orphan = facts.iter().find_map(|(id, fact)| {
            let target = Fact::target(fact).filter(|target| target.is_controlled_by(view) && !target.meta.deleting)?;
            let beside = id.key.namespace == plan.target.key.namespace && *id != plan.target;
            (beside && !self.deleted.contains(&target.meta.version)).then_some((id, target))
        });
        match orphan.filter(|_| plan.creation == CreationPolicy::Owner) {
            Some((id, target)) => Next::Run(
                Doing::DeleteOrphan(target.meta.version),
                Effect::Delete { target: id.clone(), meta: target.meta.clone() },
            ),
            None => Next::Succeeded(Success::Synced),
        }
    }
}

fn inspect(situation: &Situation<'_>) -> Next {
    Next::Run(Doing::Inspect, Effect::Inspect { target: situation.plan.target.clone() })
}

fn stage(doing: Doing, cause: Cause) -> Stage {
    match (doing, cause) {
        (Doing::Fetch | Doing::Write, Cause::Template) => Stage::Render,
        (Doing::Fetch, _) => Stage::Fetch,
        (Doing::Inspect, _) => Stage::Inspect,
        (Doing::Write, Cause::Immutable) => Stage::Immutable,
        (Doing::Write, _) => Stage::Write,
        (Doing::Delete(_), _) => Stage::Delete,
        (Doing::DeleteOrphan(_), _) => Stage::Orphans,
    }
}
