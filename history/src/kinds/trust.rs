//! Bundles and ClusterTrustBundles: which anchors came and went, and why.

use std::collections::BTreeMap;

use bursar_decisions::{
    Cause, Event, Fact, Failure, Id, Ready, Time,
    trust::{
        self, Certificate,
        bundle::{self, Effect, Outcome},
    },
};

use super::{Narrator, Stirrings};
use crate::{
    Diagnosis, Tone,
    account::{Account, Change},
    chronicle::Lines,
    ledger::Ledger,
    moment::Moment,
    words::{listed, named, when},
};

#[derive(Default)]
pub struct Anchors {
    /// Unknown until the log has shown them.
    known: Option<Vec<Certificate>>,
    stirrings: Stirrings,
    /// Whether the writes under way deliver new content, and so need no sentence each.
    is_spreading: bool,
    /// The sentence for each write under way.
    writing: BTreeMap<Id, String>,
}

/// What a ClusterTrustBundle holds, or a Bundle delivers.
pub fn anchors(account: &Account) -> Option<&Vec<Certificate>> {
    let own = account.own().and_then(Fact::cluster_trust_bundle).map(|view| &view.certificates);
    own.or_else(|| account.published.iter().find_map(|(_, fact)| Some(&fact.bundle_content()?.certificates)))
}

impl Narrator for Anchors {
    fn note(&mut self, account: &Account, moment: &Moment, changes: &[Change], lines: &mut Lines) {
        self.stirrings.note(changes.iter().filter(|change| change.id.source.kind() != "Namespace"));
        for outcome in moment.outcomes() {
            let Outcome::Delivered { kind, namespace, result } = outcome else { continue };
            match self.writing.remove(&kind.target(namespace, &account.id)).filter(|_| result.is_ok()) {
                Some(_) if self.is_spreading => lines.say(Tone::Routine, "Wrote a target"),
                Some(sentence) => lines.say(Tone::Change, sentence),
                None => {}
            }
        }
        let is_built = moment.outcomes().any(|outcome| matches!(outcome, Outcome::Built(Ok(_))));
        if let Some(now) = anchors(account).filter(|now| is_built || Some(*now) != self.known.as_ref()) {
            let because = self.stirrings.take().map(|what| format!(", because {what}")).unwrap_or_default();
            match self.known.replace(now.clone()) {
                Some(before) if before != *now => {
                    lines.say(Tone::Change, format!("Its anchors changed ({}){because}", difference(&before, now)));
                }
                _ if is_built => lines.say(Tone::Routine, format!("Built from {}{because}", counted(now))),
                _ => {}
            }
            self.is_spreading = is_built;
        }
        for effect in moment.effects() {
            let (kind, namespace, verb, why) = match effect {
                Effect::Write { kind, namespace, over: None, .. } => (kind, namespace, "Created", "it was missing"),
                Effect::Write { kind, namespace, .. } => (kind, namespace, "Rewrote", "it had been edited"),
                Effect::Retract { kind, namespace, .. } => (kind, namespace, "Withdrew", "it is no longer a target"),
                _ => continue,
            };
            let target = kind.target(namespace, &account.id);
            self.writing.insert(target.clone(), format!("{verb} {}, because {why}", named(&target)));
        }
        self.is_spreading &= !self.writing.is_empty();
    }

    fn covers(&self, event: &Event) -> bool {
        !event.reason.starts_with("Anchor")
    }
}

fn counted(anchors: &[Certificate]) -> String {
    format!("{} anchor{}", anchors.len(), if anchors.len() == 1 { "" } else { "s" })
}

fn difference(before: &[Certificate], now: &[Certificate]) -> String {
    let parts = [("removed", before, now), ("added", now, before)].into_iter().filter_map(|(verb, these, those)| {
        let only = these.iter().filter(|anchor| !those.contains(anchor));
        let subjects: Vec<_> = only.map(|anchor| format!("{:?}", anchor.subject)).collect();
        (!subjects.is_empty()).then(|| format!("{verb} {}", listed(&subjects)))
    });
    Some(parts.collect::<Vec<_>>().join("; ")).filter(|parts| !parts.is_empty()).unwrap_or("in their order".into())
}

/// A ClusterTrustBundle has no status; this is what it would say.
pub fn condition(view: &trust::View) -> Ready {
    let message = match &view.listing.anchors {
        Ok(_) => format!("it holds {}", counted(&view.certificates)),
        Err(failure) => failure.to_string(),
    };
    Ready::after(None, view.meta.seen, view.listing.anchors.is_ok(), "InvalidTrustBundle", &message)
}

pub fn diagnose(ledger: &Ledger, account: &Account, view: &bundle::View) -> Option<Diagnosis> {
    let complaint = view.status.synced.as_ref().filter(|ready| !ready.ok)?;
    let of = |cause| Diagnosis::of(account, &Failure::new(cause, &complaint.message));
    match &*complaint.reason {
        "SourceNotFound" => Some(of(Cause::NotFound).or_create(ledger, account)),
        "SecretTargetsDisabled" => Some(of(Cause::Unsupported).fix("Run bursar with --secret-targets-enabled.")),
        _ => view.plan.as_ref().err().map(|failure| of(failure.cause)),
    }
}

pub fn remarks(account: &Account, now: Time) -> Vec<String> {
    let Some(anchors) = anchors(account) else { return Vec::new() };
    let first = anchors.iter().min_by_key(|anchor| anchor.not_after);
    let expiry = first.map(|anchor| {
        let (subject, time) = (&anchor.subject, when(anchor.not_after, now));
        format!("Of its {}, the first to expire is {subject:?}, at {time}.", counted(anchors))
    });
    let is_failing = account.own().and_then(Fact::ready).is_some_and(|ready| !ready.ok);
    is_failing.then(|| "Its targets keep what they held.".into()).into_iter().chain(expiry).collect()
}
