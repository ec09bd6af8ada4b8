//! ExternalSecrets: which keys changed and why, and what stands in the way.

use std::{collections::BTreeMap, mem};

use bursar_api::external_secret::CreationPolicy;
use bursar_decisions::{
    Cause, Event, Fact, Failure, Id, Name, Time,
    external_secret::{Change as Written, Effect, Fetched, Integrity, Outcome, Plan, Refresh, Target, View, Why},
};

use super::{Narrator, Stirrings, store};
use crate::{
    Diagnosis, Health, Tone,
    account::{Account, Change},
    chronicle::Lines,
    ledger::Ledger,
    moment::Moment,
    words::{listed, named, when},
};

const METADATA_EDIT: &str = "labels or annotations changed, as with force-sync";

#[derive(Default)]
pub struct Passes {
    /// The provider's version of each remote key, at the last read.
    versions: BTreeMap<Name, Name>,
    /// What has happened since the target was last found or made right.
    news: News,
    /// Whether the pass under way has read the providers and changed nothing so far.
    quiet: bool,
    /// The write or the deletion under way.
    writing: Option<(Id, Option<Why>)>,
}

#[derive(Default)]
struct News {
    edit: Option<String>,
    sources: Stirrings,
    /// Each key's old version and its new one.
    versions: BTreeMap<Name, (Name, Name)>,
}

impl Narrator for Passes {
    fn note(&mut self, account: &Account, moment: &Moment, changes: &[Change], lines: &mut Lines) {
        let Some(view) = account.own().and_then(Fact::external_secret) else { return };
        changes.iter().for_each(|change| self.note_change(account, view, change, lines));
        for outcome in moment.outcomes() {
            match outcome {
                Outcome::Fetched(Ok(fetched)) => self.note_read(fetched),
                Outcome::Written(Ok(written)) => self.note_write(view, &written.change, lines),
                Outcome::Deleted(Ok(())) => self.note_deletion(view, lines),
                Outcome::Written(Err(failure)) if failure.cause == Cause::Conflict => {}
                Outcome::Inspected(Err(_)) | Outcome::Written(Err(_)) | Outcome::Deleted(Err(_)) => self.quiet = false,
                _ => {}
            }
        }
        let (mut goes_on, mut ready) = (false, view.status.ready.as_ref());
        for effect in moment.effects() {
            match effect {
                Effect::Write(write) => self.writing = Some((write.target.clone(), Some(write.why.clone()))),
                Effect::Delete { target, .. } => self.writing = Some((target.clone(), None)),
                Effect::WriteStatus { status, .. } => ready = status.ready.as_ref(),
                _ => {}
            }
            goes_on |= matches!(effect, Effect::Inspect { .. } | Effect::Write(_) | Effect::Delete { .. });
        }
        let has_ended = !moment.outcomes.is_empty() && !goes_on;
        if has_ended && mem::take(&mut self.quiet) && ready.is_some_and(|ready| ready.ok) {
            lines.say(Tone::Routine, "Refreshed, and nothing had changed");
            self.news = News::default();
        }
    }

    fn covers(&self, event: &Event) -> bool {
        let is_recovery = event.reason.starts_with("Secret") || event.reason.starts_with("Resource");
        is_recovery || ["Created", "Updated", "Deleted", "UpdateFailed"].contains(&&*event.reason)
    }
}

impl Passes {
    fn note_change(&mut self, account: &Account, view: &View, change: &Change, lines: &mut Lines) {
        let is_target = view.plan.as_ref().is_ok_and(|plan| plan.target == change.id);
        match (&change.old, &change.new) {
            (Some(Fact::ExternalSecret(old)), _) if change.id == account.id && old.spec != view.spec => {
                if old.meta.generation != view.meta.generation {
                    self.news.edit = Some("the spec was edited".into());
                } else if old.meta.uid == view.meta.uid {
                    lines.say(Tone::Cause, format!("Its {METADATA_EDIT}"));
                    self.news.edit.get_or_insert(format!("the ExternalSecret's {METADATA_EDIT}"));
                }
            }
            (Some(Fact::Target(old)), Some(Fact::Target(new)))
                if !new.integrity.hash_fits() && old.content != new.content =>
            {
                lines.say(Tone::Cause, format!("{} was edited{}", named(&change.id), by(new.edited_by.as_ref())));
            }
            (Some(_), None) if is_target && self.writing.is_none() && view.status.ready.is_some() => {
                lines.say(Tone::Cause, format!("{} was deleted, or lost its managed label", named(&change.id)));
            }
            (Some(_), _) if change.id != account.id => self.news.sources.note([change]),
            _ => {}
        }
    }

    fn note_read(&mut self, fetched: &Fetched) {
        // One key may be read at several versions; the last stands for them.
        let before = mem::replace(&mut self.versions, fetched.versions.iter().cloned().collect());
        for (key, new) in &self.versions {
            if let Some(old) = before.get(key).filter(|old| *old != new) {
                self.news.versions.entry(key.clone()).or_insert((old.clone(), new.clone())).1 = new.clone();
            }
        }
        self.quiet = true;
    }

    fn note_write(&mut self, view: &View, written: &Written, lines: &mut Lines) {
        let Some((target, Some(why))) = self.writing.take() else { return };
        let target = named(&target);
        let did = match written {
            Written::None => return,
            Written::Created { keys } if keys.is_empty() => format!("Created {target}"),
            Written::Created { keys } => format!("Created {target} with {}", listed(keys)),
            Written::Updated { added, changed, removed } => {
                let parts = [("changed", changed), ("added", added), ("removed", removed)].into_iter();
                let parts = parts.filter(|(_, keys)| !keys.is_empty());
                let parts: Vec<_> = parts.map(|(verb, keys)| format!("{verb} {}", listed(keys))).collect();
                let parts = if parts.is_empty() { "no key changed".into() } else { parts.join("; ") };
                format!("Updated {target} ({parts})")
            }
        };
        lines.say(Tone::Change, format!("{did}, because {}", mem::take(&mut self.news).reason(&why, view)));
        self.quiet = false;
    }

    fn note_deletion(&mut self, view: &View, lines: &mut Lines) {
        let Some((target, _)) = self.writing.take() else { return };
        let because = match &view.plan {
            _ if view.meta.deleting => "the ExternalSecret is being deleted",
            Ok(plan) if plan.target != target => "the target was renamed",
            _ => "the provider has none of its keys, and deletionPolicy is Delete",
        };
        lines.say(Tone::Change, format!("Deleted {}, because {because}", named(&target)));
        self.quiet = false;
    }
}

impl News {
    fn reason(mut self, why: &Why, view: &View) -> String {
        let is_generated = view.plan.as_ref().is_ok_and(|plan| !plan.generators.is_empty());
        let mut reasons = match why {
            Why::New => return "this was the first sync".into(),
            Why::Edited => vec![self.edit.unwrap_or("the ExternalSecret was edited or force-synced".into())],
            Why::TargetMissing => vec!["it was missing".into()],
            Why::Drift(manager) => vec![format!("it had been edited{}", by(manager.as_ref()))],
            Why::SourceChanged => vec![self.sources.take().unwrap_or("a store or a template source changed".into())],
            Why::Expiring => vec!["the lease of its generated credential was about to end".into()],
            _ if is_generated => vec!["its refresh interval ran out, which reruns its generator".into()],
            _ => Vec::new(),
        };
        let versions = self.versions.iter();
        reasons.extend(
            versions.map(|(key, (old, new))| format!("the provider's {key:?} went from version {old} to {new}")),
        );
        if reasons.is_empty() { "a refresh found other values at the provider".into() } else { listed(&reasons) }
    }
}

fn by(manager: Option<&Name>) -> String {
    manager.map_or(" by someone else".into(), |manager| format!(" by field manager {manager:?}"))
}

pub fn diagnose(ledger: &Ledger, account: &Account, view: &View, setback: Option<&Failure>) -> Option<Diagnosis> {
    let plan = match &view.plan {
        Ok(plan) => plan,
        Err(failure) => return Some(Diagnosis::of(account, failure)),
    };
    let complaint = view.status.ready.as_ref().filter(|ready| !ready.ok).map_or("", |ready| &ready.message);
    let target = account.facts.get(&plan.target).and_then(Fact::target);
    let rival = target.filter(|target| !target.is_controlled_by(view)).and_then(|target| target.controller.as_ref());
    if let Some(rival) = rival.filter(|rival| complaint.contains(&format!("{} {:?}", rival.kind, rival.name))) {
        let fix = format!(
            "Give one of the two another target.name, or delete {} {}. To share a target, use creationPolicy Merge on \
             one that neither owns.",
            rival.kind, rival.name
        );
        let diagnosis = Diagnosis::of(account, &Failure::new(Cause::Ownership, complaint));
        return Some(Diagnosis { culprit: named(&plan.target), ..diagnosis }.fix(fix));
    }
    store::obstacle(ledger, account, &view.stores).or_else(|| {
        let failure = setback?;
        if failure.message.ends_with("the generator does not exist") {
            return Some(Diagnosis::of(account, failure).or_create(ledger, account));
        }
        let diagnosis = Diagnosis::of(account, failure);
        Some(match failure.cause {
            _ if failure.cause == Cause::NotFound || failure.message.contains("has no property") => {
                Diagnosis { topic: "A key or property is missing".into(), ..diagnosis }
                    .fix("Add it at the provider, or correct the key or property in the ExternalSecret.")
            }
            Cause::Template if !plan.template_sources.is_empty() => {
                let sources: Vec<_> = plan.template_sources.iter().map(named).collect();
                diagnosis.fix(format!("Correct target.template or {}; an edit is acted on at once.", listed(&sources)))
            }
            _ => store::blame(account, &view.stores, failure).unwrap_or(diagnosis),
        })
    })
}

pub fn remarks(ledger: &Ledger, account: &Account, view: &View, now: Time) -> Vec<String> {
    let mut remarks = store::awaited(ledger, account, &view.stores);
    let Ok(plan) = &view.plan else { return remarks };
    let target = account.facts.get(&plan.target).and_then(Fact::target);
    let is_failing = view.status.ready.as_ref().is_some_and(|ready| !ready.ok);
    if let Some(target) = target.filter(|target| target.integrity == Integrity::Altered && !plan.is_shared()) {
        let kept =
            (plan.creation == CreationPolicy::Orphan).then_some("; creationPolicy Orphan leaves that until a refresh");
        let editor = by(target.edited_by.as_ref());
        remarks.push(format!("{} was edited{editor}{}.", named(&plan.target), kept.unwrap_or_default()));
    }
    if let Some(synced) = &view.status.synced {
        let kept = (is_failing && target.is_some()).then(|| format!(" {} keeps what it held.", named(&plan.target)));
        remarks.push(format!("Its values were last read at {}.{}", when(synced.at, now), kept.unwrap_or_default()));
        remarks.extend(staleness(plan, synced.at, now).map(Into::into));
    }
    if !is_failing && let Some(obstacle) = store::obstacle(ledger, account, &view.stores) {
        remarks.push(format!("Its next refresh will fail: {}", obstacle.cause));
    }
    remarks
}

/// Why a value that changes at the provider does not arrive.
fn staleness(plan: &Plan, synced: Time, now: Time) -> Option<&'static str> {
    match &plan.refresh {
        Refresh::Never => Some("It is never refreshed: refreshPolicy is CreatedOnce, or refreshInterval is 0."),
        Refresh::OnChange => Some("refreshPolicy is OnChange, so only an edit or force-sync reads the provider again."),
        Refresh::Periodic { interval, windows } => (windows.is_some() && synced + *interval < now)
            .then_some("A refresh is due, and syncWindows holds it back."),
    }
}

pub fn target_state(target: &Target) -> (Health, String) {
    let owner = target.controller.as_ref().map(|owner| format!(", owned by {} {}", owner.kind, owner.name));
    let (health, state) = match target.integrity {
        Integrity::Intact | Integrity::IntactFor(_) => (Health::Ready, "as written".into()),
        Integrity::Untidy => (Health::Ready, format!("added to{}", by(target.edited_by.as_ref()))),
        Integrity::Altered => (Health::Failing, format!("edited{}", by(target.edited_by.as_ref()))),
    };
    (health, format!("the target, {state}{}", owner.unwrap_or_default()))
}
