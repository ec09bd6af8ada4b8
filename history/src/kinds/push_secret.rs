//! PushSecrets: what was pushed or removed, and why.

use bursar_decisions::{
    Event, Failure, Id,
    push_secret::{Change as Done, Effect, Outcome, Progress, View, Why},
};

use super::{Narrator, Stirrings, store};
use crate::{
    Diagnosis, Tone,
    account::{Account, Change},
    chronicle::Lines,
    ledger::Ledger,
    moment::Moment,
    words::listed,
};

#[derive(Default)]
pub struct Pushes {
    stirrings: Stirrings,
    /// Why the pass under way began.
    reason: Option<String>,
}

impl Narrator for Pushes {
    fn note(&mut self, account: &Account, moment: &Moment, changes: &[Change], lines: &mut Lines) {
        self.stirrings.note(changes.iter().filter(|change| change.id != account.id));
        for outcome in moment.outcomes() {
            match outcome {
                Outcome::Pushed(progress) => {
                    let because = self.reason.as_ref().map(|reason| format!(", because {reason}")).unwrap_or_default();
                    if let Some(places) = places(progress, Done::Written) {
                        lines.say(Tone::Change, format!("Pushed {places}{because}"));
                    }
                }
                Outcome::Removed(progress) => {
                    if let Some(places) = places(progress, Done::Deleted) {
                        lines.say(Tone::Change, format!("Removed {places}, because deletionPolicy is Delete"));
                    }
                }
                Outcome::Rehearsed(progress @ Progress { failure: None, .. })
                    if places(progress, Done::Written).is_none() =>
                {
                    lines.say(Tone::Routine, "Checked a store, and nothing had to be pushed");
                }
                _ => {}
            }
        }
        for effect in moment.effects() {
            let Effect::Prepare { why, .. } = effect else { continue };
            let stirred = self.stirrings.take();
            self.reason = match why {
                Why::New => Some("this was the first push".into()),
                Why::Edited => Some("the PushSecret was edited or force-synced".into()),
                Why::Retry => stirred.or(self.reason.take()),
                Why::Interval => stirred.or(Some("a refresh found other values at the provider".into())),
                _ => stirred,
            };
        }
    }

    fn covers(&self, event: &Event) -> bool {
        ["Synced", "Errored"].contains(&&*event.reason)
    }
}

fn places(progress: &Progress, wanted: Done) -> Option<String> {
    let places: Vec<_> = progress.done.iter().filter(|(_, done)| *done == wanted).map(|(place, _)| place).collect();
    (!places.is_empty()).then(|| listed(&places))
}

/// Those that it names, and those that its selectors have found.
pub fn stores(account: &Account, view: &View) -> Vec<Id> {
    let found = account.facts.iter().filter(|(_, fact)| fact.store().is_some()).map(|(id, _)| id.clone());
    let mut stores: Vec<_> = view.stores.iter().filter_map(|choice| choice.named()).chain(found).collect();
    stores.sort();
    stores.dedup();
    stores
}

pub fn diagnose(ledger: &Ledger, account: &Account, view: &View, setback: Option<&Failure>) -> Option<Diagnosis> {
    let stores = stores(account, view);
    let unusable = view.plan.as_ref().err().map(|failure| Diagnosis::of(account, failure));
    unusable.or_else(|| store::obstacle(ledger, account, &stores)).or_else(|| store::blame(account, &stores, setback?))
}
