//! Why one object is as it is.

use std::collections::{BTreeMap, BTreeSet};

use bursar_decisions::{Actor, Key, Time, record::Entry as Heading};
use serde::{Deserialize, Serialize};

use crate::{
    Diagnosis, Entry, Filter, Health, Link, Object, Record, Records, Tone,
    account::{Account, Change},
    chain,
    chronicle::Chronicle,
    diagnosis::examine,
    kinds,
    ledger::{Clerk, Ledger, Reach},
    moment::Moment,
    words::{listed, rfc3339, when},
};

/// The records that a running daemon reads unless it is asked for all: about as many as it can in half a second.
const RECENT_RECORDS: u64 = 400_000;
const MOST_SUGGESTIONS: usize = 5;

/// Also the query string of the daemon's route.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub kind: Actor,
    /// With none, the name must be unique.
    pub namespace: Option<String>,
    pub name: String,
    pub at: Option<Time>,
    /// Whether to read the whole log, however long that takes.
    #[serde(default)]
    pub all: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error(transparent)]
    Log(#[from] crate::Error),
    #[error("{0}")]
    Unknown(String),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub object: Object,
    #[serde(with = "rfc3339")]
    pub at: Time,
    pub health: Health,
    pub summary: String,
    #[serde(flatten)]
    pub diagnosis: Option<Diagnosis>,
    /// What is worth knowing although nothing fails.
    pub remarks: Vec<String>,
    pub last_change: Option<String>,
    pub next: Option<String>,
    /// What it depends on, depth first.
    pub chain: Vec<Link>,
    pub history: Vec<Entry>,
    /// Entries before the first of `history`.
    pub omitted: u64,
    #[serde(with = "rfc3339")]
    pub history_begins: Time,
    /// Whether the log goes back further than was read.
    pub older_records: bool,
    pub damage: Vec<String>,
}

/// `now` is absent for a log that has ended, which is explained as of its last record.
pub fn explain(records: &dyn Records, question: &Question, now: Option<Time>) -> Result<Explanation, Unanswered> {
    let depth = if question.all { u64::MAX } else { RECENT_RECORDS };
    let (ledger, mut inquiry, reach) = Ledger::recent(records, question.at, depth, || Inquiry::new(question))?;
    let Some([(_, begins), (_, ends)]) = ledger.span else {
        let until = question.at.map(|at| format!(" up to {at}")).unwrap_or_default();
        return Err(Unanswered::Unknown(format!("the log holds no records{until}{}", damaged(&ledger))));
    };
    let account = inquiry.subject(&ledger).map_err(|mut why| {
        if reach == Reach::Recent {
            why += &format!("\nIf it was deleted before {begins}, add --all.");
        }
        Unanswered::Unknown(why + &damaged(&ledger))
    })?;
    let lines = inquiry.chronicles.remove(&account.object).map(|chronicle| chronicle.lines).unwrap_or_default();
    let latest = now.unwrap_or(ends);
    let at = question.at.map_or(latest, |at| at.min(latest));
    let (health, diagnosis) = examine(&ledger, account);
    let is_live = !matches!(health, Health::Gone | Health::Unserved);

    let mut remarks = if is_live { kinds::remarks(&ledger, account, at) } else { Vec::new() };
    if !account.known || !ledger.complete {
        remarks.push("Records are missing since the last checkpoint, so this may be out of date.".into());
    }
    let tense = if question.at.is_some() || now.is_none() { format!("As of {at}, ") } else { String::new() };
    Ok(Explanation {
        object: account.object.clone(),
        at,
        health,
        summary: format!("{tense}{} {}", account.object, summary(account, health, at)),
        diagnosis,
        remarks,
        last_change: lines.last_change.map(|entry| format!("{}: {}", when(entry.time, at), entry.text)),
        next: is_live.then(|| next(account, health, at)),
        chain: if is_live { chain::of(&ledger, account, at) } else { Vec::new() },
        history: lines.entries.into(),
        omitted: lines.forgotten,
        history_begins: begins,
        older_records: reach == Reach::Recent,
        damage: ledger.damage.clone(),
    })
}

fn damaged(ledger: &Ledger) -> String {
    ledger.damage.iter().map(|line| format!("\n{line}")).collect()
}

fn summary(account: &Account, health: Health, now: Time) -> String {
    match (health, account.condition(), &account.setback) {
        (Health::Gone, ..) => match account.missed {
            Some(missed) => format!("has not been seen since {}.", when(missed, now)),
            None => format!("was deleted at {}.", when(account.time, now)),
        },
        (Health::Unserved, ..) => {
            "is left to another operator: its controller class, or its store's, is not one that bursar serves.".into()
        }
        (_, Some(ready), _) if !ready.ok => format!("is not Ready, since {}.", when(ready.since, now)),
        (Health::Failing, _, Some(setback)) => {
            format!("is failing, although no status says so. It last failed at {}.", when(setback.time, now))
        }
        (_, Some(ready), _) => format!("is Ready, since {}: {}.", when(ready.since, now), ready.message),
        (Health::Pending, ..) => "has no status yet.".into(),
        _ => "is in order.".into(),
    }
}

fn next(account: &Account, health: Health, now: Time) -> String {
    match (account.under_way.front(), account.timer) {
        (Some((since, effect)), _) => format!("{effect} has been queued or under way since {}.", when(*since, now)),
        (None, Some(timer)) if health == Health::Failing => format!("Another attempt at {}.", when(timer.at, now)),
        (None, Some(timer)) => format!("{} at {}.", kinds::routine(account.object.kind), when(timer.at, now)),
        (None, None) => "Nothing is scheduled; bursar acts when it, or something that it depends on, changes.".into(),
    }
}

/// Keeps the accounts of the object in question and of whatever it may depend on, and skips the rest undecoded.
struct Inquiry {
    filter: Filter,
    chronicles: BTreeMap<Object, Chronicle>,
    /// The names that are nearest to the one asked for, by distance.
    near: BTreeSet<(usize, Object)>,
}

impl Inquiry {
    fn new(Question { kind, namespace, name, .. }: &Question) -> Self {
        let namespace = namespace.as_deref().filter(|namespace| !namespace.is_empty()).map(Into::into);
        let name = (!kind.is_singleton()).then(|| name.as_str().into());
        Self {
            filter: Filter { kind: Some(*kind), namespace, name },
            chronicles: BTreeMap::new(),
            near: BTreeSet::new(),
        }
    }

    fn subject<'a>(&self, ledger: &'a Ledger) -> Result<&'a Account, String> {
        let mut found: Vec<_> = self.chronicles.keys().filter_map(|object| ledger.accounts.get(object)).collect();
        if found.iter().any(|account| !account.is_gone()) {
            found.retain(|account| !account.is_gone());
        }
        let Filter { kind, namespace, name } = &self.filter;
        let kind = kind.map(|kind| format!("{kind:?}")).unwrap_or_default();
        let name = name.as_deref().unwrap_or_default();
        match found[..] {
            [account] => Ok(account),
            [] => {
                let place = namespace.as_ref().map(|namespace| format!(" in namespace {namespace:?}"));
                let near: Vec<_> = self.near.iter().map(|(_, object)| object.to_string()).collect();
                let near = (!near.is_empty()).then(|| format!("; did you mean {}?", near.join(" or ")));
                Err(format!("the log has no {kind} {name:?}{}{}", place.unwrap_or_default(), near.unwrap_or_default()))
            }
            _ => {
                let namespaces: Vec<_> = found.iter().map(|account| &account.object.key.namespace).collect();
                Err(format!("{kind} {name:?} is in each of {}; choose with -n", listed(&namespaces)))
            }
        }
    }

    fn consider(&mut self, actor: Actor, key: &Key) {
        let name = self.filter.name.as_deref().unwrap_or_default();
        let typos = strsim::damerau_levenshtein(name, &key.name);
        let is_near = typos <= 1 + name.len() / 4 || (name.len() > 2 && key.name.contains(name));
        let elsewhere = self.filter.namespace.as_ref().is_some_and(|namespace| *namespace != key.namespace);
        if typos == 0 || (is_near && self.filter.kind == Some(actor)) {
            self.near.insert((typos + usize::from(elsewhere), Object::new(actor, key)));
        }
        if self.near.len() > MOST_SUGGESTIONS {
            self.near.pop_last();
        }
    }
}

impl Clerk for Inquiry {
    fn wants(&mut self, actor: Actor, key: &Key, record: &Record<'_>) -> bool {
        if self.filter.admits(actor, key) || kinds::principal(actor).is_some_and(|it| self.filter.admits(it, key)) {
            return true;
        }
        if self.chronicles.is_empty() && !matches!(record.entry, Heading::Step { first: false, .. }) {
            self.consider(actor, key);
        }
        kinds::may_be_depended_on(actor, key, self.filter.namespace.as_deref())
    }

    fn note(&mut self, account: &Account, moment: &Moment, changes: &[Change]) -> bool {
        let is_subject = self.filter.admits(account.object.kind, &account.object.key);
        if is_subject {
            let chronicle = self.chronicles.entry(account.object.clone()).or_insert_with(|| Chronicle::new(account));
            chronicle.note(account, moment, changes);
        }
        let principal = kinds::principal(account.object.kind).map(|actor| Object::new(actor, &account.object.key));
        if let Some(chronicle) = principal.and_then(|object| self.chronicles.get_mut(&object)) {
            moment.events.iter().for_each(|event| chronicle.lines.at(moment.seq, moment.time).tell(event));
        }
        is_subject
    }

    fn announce(&mut self, record: &Record<'_>, text: &str) {
        for chronicle in self.chronicles.values_mut() {
            chronicle.lines.at(record.seq, record.time).say(Tone::Routine, text);
        }
    }
}
