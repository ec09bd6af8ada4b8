//! An ExternalSecret's facts, read together: is its target sound, and is a pass due?

use std::sync::Arc;

use bursar_api::{external_secret::CreationPolicy, selector::LabelSelector};

use super::{
    Integrity, Plan, Refresh, Status, Target, View, Why,
    refresh::{Gate, gate},
    wording::Success,
};
use crate::{
    Fact, Facts, Id, Key, Name, Need, Source, Span, Time, Timer,
    record::digest,
    store::{Access, Connection},
};

pub struct Situation<'a> {
    pub now: Time,
    pub name: &'a Name,
    pub facts: &'a Facts,
    pub view: &'a View,
    pub plan: &'a Plan,
    /// The status, with what has yet to be written to it.
    pub status: &'a Status,
    /// One for each store.
    pub access: &'a [Access],
    pub generators: crate::generator::Used<'a>,
}

/// What the refresh policy says.
pub enum Due {
    Now(Why),
    At(Timer),
    /// A failure stands in the status, but nothing calls for a read any more.
    Recovered,
    Never,
}

/// How the target stands towards what was last written.
#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Sound,
    /// Our own keys are certainly, or had better be taken to be, as we wrote them.
    Untidy,
    Broken,
}

impl<'a> Situation<'a> {
    pub fn watched_target(&self) -> Option<&'a Arc<Target>> {
        self.facts.get(&self.plan.target).and_then(Fact::target)
    }

    pub fn connections(&self) -> impl Iterator<Item = &'a Connection> + use<'a> {
        self.access
            .iter()
            .filter_map(|access| if let Access::Granted(connection) = access { Some(connection) } else { None })
    }

    pub fn health(&self, target: Option<&Target>) -> Health {
        let Some(target) = target else { return Health::Broken };
        let generated = !self.plan.generators.is_empty();
        match (&target.integrity, target.stamp_of(self.view)) {
            (_, Some(stamp)) if !stamp.intact => Health::Broken,
            (Integrity::Intact, _) | (Integrity::IntactFor(_), Some(_)) => Health::Sound,
            (Integrity::IntactFor(writers), None) if writers.contains(self.name) || !self.plan.is_shared() => {
                Health::Sound
            }
            (Integrity::Untidy, _) | (Integrity::Altered, Some(_)) => Health::Untidy,
            // With no stamp, a change to others' keys looks like a change to ours. A guess must not cost a password.
            (Integrity::Altered | Integrity::IntactFor(_), None) if generated && self.plan.is_shared() => {
                Health::Untidy
            }
            (Integrity::Altered | Integrity::IntactFor(_), None) => Health::Broken,
        }
    }

    /// Whether nothing but the hash of all its data tells of damage to our keys.
    pub fn goes_by_hash(&self, target: &Target) -> bool {
        self.plan.is_shared() && self.plan.generators.is_empty() && target.stamp_of(self.view).is_none()
    }

    /// Whether the target calls for a repair, under any refresh policy and window.
    pub fn damage(&self, target: Option<&Target>) -> Option<Why> {
        if matches!(self.plan.creation, CreationPolicy::Orphan | CreationPolicy::None) {
            return None;
        }
        let Some(target) = target else {
            let appeared = self.facts.get(&unmanaged(self.plan)).is_some();
            let meant = Success::Deleted.is(self.status) || (Success::Missing.is(self.status) && !appeared);
            return (!meant).then_some(Why::TargetMissing);
        };
        if Success::Missing.is(self.status) {
            return Some(Why::TargetMissing);
        }
        // With no data it writes nothing, so it never joins those for whom the hash speaks.
        if Success::Retained.is(self.status) && matches!(target.integrity, Integrity::IntactFor(_)) {
            return None;
        }
        (self.health(Some(target)) != Health::Sound).then(|| Why::Drift(target.edited_by.clone()))
    }

    /// `sources` is [`Self::sources`] as it was at the last success, if this process has seen one.
    pub fn due(&self, sources: Option<u64>, joined: bool) -> Due {
        let Some(synced) = &self.status.synced else { return Due::Now(Why::New) };
        let failing = self.status.ready.as_ref().is_none_or(|ready| !ready.ok);
        let at_rest = if failing { Due::Recovered } else { Due::Never };
        let (interval, windows) = match &self.plan.refresh {
            Refresh::Never => return at_rest,
            _ if synced.revision != self.view.spec.fingerprint => return Due::Now(Why::Edited),
            Refresh::OnChange => return at_rest,
            Refresh::Periodic { interval, windows } => (*interval, windows.as_deref()),
        };
        // Nothing but its own interval or lease reruns a generator.
        let wakeable = self.plan.generators.is_empty();
        // Not even a former leader whose clock was a little ahead does.
        if synced.at > self.now + if wakeable { Span::ZERO } else { interval } {
            return Due::Now(Why::Interval);
        }
        let next = (synced.at + interval).min(self.generators.renewal(synced.at).unwrap_or(Time(i64::MAX)));
        let why = if failing && (wakeable || next <= self.now) {
            Why::Retry
        } else if next <= self.now {
            if next < synced.at + interval { Why::Expiring } else { Why::Interval }
        } else if wakeable && self.sources_changed(sources, synced.at) {
            Why::SourceChanged
        } else if failing {
            return Due::Recovered;
        } else if joined && wakeable && synced.at + Span::SECOND <= self.now {
            Why::Joined
        } else {
            let cohort =
                (wakeable && windows.is_none()).then(|| digest(&(&self.view.stores, &self.plan.reads, interval)));
            return Due::At(Timer { at: next, cohort });
        };
        match gate(windows, self.now) {
            Gate::Open => Due::Now(why),
            Gate::Closed(Some(at)) => Due::At(Timer { at, cohort: None }),
            Gate::Closed(None) => Due::Never,
        }
    }

    /// Changes when a store's spec, a template source or a followed Secret does.
    pub fn sources(&self) -> u64 {
        let stores = self
            .view
            .stores
            .iter()
            .map(|id| self.facts.get(id).and_then(Fact::meta).map(|meta| (&meta.uid, meta.generation)));
        let objects = self.followed().into_iter().map(|(id, fact)| (id, fact.meta().map(|meta| meta.version)));
        digest(&(stores.collect::<Vec<_>>(), objects.collect::<Vec<_>>()))
    }

    /// Changes when a failed pass has a new chance.
    pub fn circumstances(&self) -> u64 {
        let target = [self.plan.target.clone(), unmanaged(self.plan)]
            .map(|id| self.facts.get(&id).and_then(Fact::meta).map(|meta| meta.version));
        digest(&(self.view.spec.fingerprint, self.access, self.sources(), target, self.generators.versions()))
    }

    fn sources_changed(&self, before: Option<u64>, synced: Time) -> bool {
        match before {
            Some(before) => before != self.sources(),
            None => self
                .followed()
                .iter()
                .any(|(_, fact)| fact.referent().is_some_and(|object| object.modified > Some(synced))),
        }
    }

    fn followed(&self) -> Vec<(&'a Id, &'a Fact)> {
        // Following its own target, an object would answer each of its writes with another.
        let (needs, own_target) = (followed(self.view, self.plan, self.facts), unmanaged(self.plan));
        self.facts
            .iter()
            .filter(|(id, fact)| **id != own_target && needs.iter().any(|need| need.covers(id, fact)))
            .collect()
    }
}

/// The objects in this cluster whose content goes into the target.
pub fn followed(view: &View, plan: &Plan, facts: &Facts) -> Vec<Need> {
    let local = plan.reads.iter().filter_map(|read| {
        let store = facts.get(view.stores.get(usize::from(read.store))?)?.store()?;
        let namespace = store.config.as_ref().ok()?.local_namespace.clone()?;
        Some(match &read.key {
            Some(name) => Need::One(Source::Secret.at(Key::new(namespace, name.clone()))),
            None => Need::selected(Source::Secret, Some(namespace), LabelSelector::default()),
        })
    });
    plan.template_sources.iter().cloned().map(Need::One).chain(local).collect()
}

/// The target Secret as it is seen before it carries the managed label.
pub fn unmanaged(plan: &Plan) -> Id {
    Source::Secret.at(plan.target.key.clone())
}
