//! One object's history in sentences. What is said here holds for every kind; [`kinds`] add their own.

use std::collections::{BTreeMap, VecDeque};

use bursar_decisions::{Event, Fact, Ready, Seq, Severity, Span, Time};
use serde::{Deserialize, Serialize};

use crate::{
    account::{Account, Change, is_setback},
    kinds::{self, Narrator},
    moment::Moment,
    words::{listed, named},
};

/// Older entries are only counted.
const MOST_ENTRIES: usize = 500;
/// A condition is written this soon after the failure or the Event that it repeats.
const ECHO: Span = Span::seconds(10);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Tone {
    /// bursar changed something.
    Change,
    Failure,
    Recovery,
    /// Something was done to the object, or to what it depends on.
    Cause,
    Routine,
}

/// Something that happened, `count` times in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(with = "crate::words::rfc3339")]
    pub time: Time,
    #[serde(with = "crate::words::rfc3339")]
    pub until: Time,
    pub count: u64,
    /// The first record.
    pub seq: Seq,
    pub tone: Tone,
    pub text: String,
}

#[derive(Default)]
pub struct Lines {
    pub entries: VecDeque<Entry>,
    pub forgotten: u64,
    pub last_change: Option<Entry>,
    now: (Seq, Time),
}

impl Lines {
    pub fn at(&mut self, seq: Seq, time: Time) -> &mut Self {
        self.now = (seq, time);
        self
    }

    pub fn say(&mut self, tone: Tone, text: impl Into<String>) {
        let (seq, time) = self.now;
        let entry = Entry { time, until: time, count: 1, seq, tone, text: text.into() };
        if tone == Tone::Change {
            self.last_change = Some(entry.clone());
        }
        match self.entries.back_mut() {
            Some(last) if last.text == entry.text => (last.until, last.count) = (time, last.count + 1),
            _ => self.entries.push_back(entry),
        }
        if self.entries.len() > MOST_ENTRIES {
            self.entries.pop_front();
            self.forgotten += 1;
        }
    }

    pub fn tell(&mut self, Event { severity, reason, message }: &Event) {
        let tone = if *severity == Severity::Warning { Tone::Failure } else { Tone::Routine };
        match message.strip_prefix(&reason.to_lowercase()) {
            Some(rest) => self.say(tone, format!("{reason}{rest}")),
            None => self.say(tone, format!("{reason}: {message}")),
        }
    }

    /// Takes back the failures just now that `message` says again.
    fn retract(&mut self, message: &str) {
        let echoes = |entry: &mut Entry| {
            let said = entry.text.split_once(": ").map_or(&*entry.text, |(_, said)| said);
            entry.tone == Tone::Failure && entry.count == 1 && self.now.1 - entry.time < ECHO && message.ends_with(said)
        };
        while self.entries.pop_back_if(echoes).is_some() {}
    }
}

pub struct Chronicle {
    pub lines: Lines,
    narrator: Box<dyn Narrator>,
}

impl Chronicle {
    pub fn new(account: &Account) -> Self {
        Self { lines: Lines::default(), narrator: kinds::narrator(account.object.kind) }
    }

    pub fn note(&mut self, account: &Account, moment: &Moment, changes: &[Change]) {
        let lines = self.lines.at(moment.seq, moment.time);
        let own = changes.iter().find(|change| change.id == account.id);
        let edited = own.is_some_and(|change| own_change(change, lines));
        // After an edit, facts come and go because it names others.
        let others =
            changes.iter().filter(|it| it.id != account.id && kinds::is_dependency(account.object.kind, &it.id));
        surroundings(others.filter(|change| !edited || (change.old.is_some() && change.new.is_some())), lines);

        let condition = account.condition().filter(|ready| !ready.ok);
        for failure in moment.outcomes.iter().flat_map(|outcome| outcome.failures()).filter(is_setback) {
            match &condition {
                Some(ready) if ready.message.ends_with(&failure.message) => {
                    lines.say(Tone::Failure, "Tried again, and failed in the same way");
                }
                _ => lines.say(Tone::Failure, format!("Failed: {failure}")),
            }
        }
        self.narrator.note(account, moment, changes, lines);
        moment.events.iter().filter(|event| !self.narrator.covers(event)).for_each(|event| lines.tell(event));
        if let Some([old, Some(new)]) = own.map(Change::conditions) {
            condition_change(old.as_ref(), &new, lines);
        }
    }
}

/// Returns whether it is now another object, or has another spec.
fn own_change(Change { old, new, .. }: &Change, lines: &mut Lines) -> bool {
    let text = match [old, new].map(|fact| fact.as_ref().and_then(Fact::meta)) {
        [Some(_), None] => "It was deleted".into(),
        [None, Some(_)] => "It was created again".into(),
        [Some(old), Some(new)] if old.uid != new.uid => "It was deleted and created again".into(),
        [Some(old), Some(new)] if new.deleting && !old.deleting => "Its deletion was asked for".into(),
        [Some(old), Some(new)] if old.generation != new.generation => {
            format!("Its spec was edited (generation {})", new.generation)
        }
        _ => return false,
    };
    lines.say(Tone::Cause, text);
    true
}

fn condition_change(old: Option<&Ready>, new: &Ready, lines: &mut Lines) {
    if old.is_some_and(|old| (old.ok, &old.message) == (new.ok, &new.message)) {
        return;
    }
    if new.ok {
        lines.say(Tone::Recovery, format!("Ready: {}", new.message));
    } else {
        lines.retract(&new.message);
        lines.say(Tone::Failure, format!("Not Ready: {}", new.message));
    }
}

fn surroundings<'a>(changes: impl Iterator<Item = &'a Change>, lines: &mut Lines) {
    let mut happened = BTreeMap::<_, Vec<_>>::new();
    for change in changes {
        if let Some(failure) = change.new.as_ref().and_then(Fact::failure) {
            lines.say(Tone::Failure, format!("Cannot watch {}s: {failure}", change.id.source.kind()));
        } else if let Some(verb) = what_happened(change) {
            happened.entry(verb).or_default().push(named(&change.id));
        }
    }
    happened.into_iter().for_each(|(verb, names)| lines.say(Tone::Cause, format!("{} {verb}", listed(&names))));
}

/// Nothing for messages and targets, which only a kind's own narrator can make sense of.
pub fn what_happened(change: &Change) -> Option<&'static str> {
    let fact = change.new.as_ref().or(change.old.as_ref()).filter(|fact| !kinds::is_output(fact))?;
    fact.meta()?;
    Some(match [&change.old, &change.new].map(|fact| fact.as_ref().and_then(Fact::meta)) {
        [None, _] => "appeared",
        [_, None] => "went away",
        [Some(old), Some(new)] if old.uid != new.uid => "was created again",
        [Some(old), Some(new)] if old.generation != new.generation => "was edited",
        [Some(old), Some(new)] => match change.conditions().map(|ready| ready.map(|ready| ready.ok)) {
            [None, None] if old.version != new.version => "changed",
            [Some(true) | None, Some(false)] => "stopped being Ready",
            [Some(false), Some(true)] => "became Ready",
            _ => return None,
        },
    })
}
