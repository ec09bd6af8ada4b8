//! How all objects are doing: what the timeline page opens with.

use std::{cmp::Reverse, collections::BTreeMap};

use bursar_decisions::{Actor, Key, Time};
use serde::{Deserialize, Serialize};

use crate::{
    Diagnosis, Error, Health, Object, Record, Records,
    diagnosis::examine,
    kinds,
    ledger::{Clerk, Ledger},
    words::rfc3339,
};

/// Where the search for the last checkpoint begins, in records before the end.
const FIRST_LOOK: u64 = 30_000;
const MOST_ROWS: usize = 200;
const MOST_CULPRITS: usize = 3;

/// Every object's account. Kept between requests, it has to read only what is new.
#[derive(Default)]
pub struct Books(Ledger);

struct Everything;

impl Clerk for Everything {
    fn wants(&mut self, _: Actor, _: &Key, _: &Record<'_>) -> bool {
        true
    }
}

/// Narrows [`Overview::rows`]. What is empty matches anything.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Search {
    /// Words that must all be in the kind, the namespace and name, or the message.
    pub text: String,
    #[serde(deserialize_with = "any_kind")]
    pub kind: Option<Actor>,
    pub topic: String,
}

fn any_kind<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Actor>, D::Error> {
    let text = String::deserialize(deserializer)?;
    (!text.is_empty()).then(|| crate::filter::parse_kind(&text)).transpose().map_err(serde::de::Error::custom)
}

#[derive(Debug, Serialize)]
pub struct Overview {
    #[serde(with = "rfc3339")]
    pub at: Time,
    pub kinds: Vec<Tally>,
    /// Largest first.
    pub troubles: Vec<Trouble>,
    /// The worst of those that match.
    pub rows: Vec<Row>,
    pub matching: usize,
    /// Soonest to expire first.
    pub certificates: Vec<Expiry>,
    pub issuers: Vec<Row>,
    pub damage: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Tally {
    pub kind: Actor,
    pub counts: BTreeMap<Health, usize>,
}

#[derive(Debug, Serialize)]
pub struct Trouble {
    pub topic: String,
    pub count: usize,
    /// The objects at the root of it that affect the most, with how many.
    pub culprits: Vec<(String, usize)>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub object: Object,
    pub health: Health,
    pub message: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Expiry {
    #[serde(with = "rfc3339")]
    pub expires: Time,
    pub subject: String,
    /// One of the objects that hold it.
    #[serde(flatten)]
    pub object: Object,
}

impl Books {
    pub fn open(records: &dyn Records) -> Result<Self, Error> {
        Ledger::recent(records, None, FIRST_LOOK, || Everything).map(|(ledger, ..)| Self(ledger))
    }

    pub fn catch_up(&mut self, records: &dyn Records) -> Result<(), Error> {
        self.0.read(records, self.0.next_seq(), None, &mut Everything)
    }

    pub fn standing(&self, object: &Object) -> Option<(Health, Option<Diagnosis>)> {
        self.0.accounts.get(object).map(|account| examine(&self.0, account))
    }

    pub fn overview(&self, search: &Search, now: Time) -> Overview {
        let ledger = &self.0;
        let text = search.text.to_lowercase();
        let mut tallies = BTreeMap::<Actor, BTreeMap<Health, usize>>::new();
        let mut troubles = BTreeMap::<String, BTreeMap<String, usize>>::new();
        let (mut rows, mut issuers, mut certificates) = (Vec::new(), Vec::new(), Vec::new());
        for account in ledger.accounts.values().filter(|account| account.known && !account.is_gone()) {
            certificates.extend(kinds::certificates(account));
            let object = &account.object;
            if object.kind.is_singleton() {
                continue;
            }
            let (health, diagnosis) = examine(ledger, account);
            *tallies.entry(object.kind).or_default().entry(health).or_default() += 1;
            if let Some(diagnosis) = &diagnosis {
                *troubles.entry(diagnosis.topic.clone()).or_default().entry(diagnosis.culprit.clone()).or_default() +=
                    1;
            }
            issuers.extend(kinds::issuer(account).map(|message| Row { object: object.clone(), health, message }));

            let topic = diagnosis.as_ref().map_or("", |diagnosis| &diagnosis.topic);
            if search.kind.is_some_and(|kind| kind != object.kind)
                || !(search.topic.is_empty() || search.topic == topic)
            {
                continue;
            }
            let message = diagnosis.map(|diagnosis| diagnosis.cause);
            let message = message.or_else(|| Some(account.condition()?.message.to_string())).unwrap_or_default();
            let haystack = if text.is_empty() { String::new() } else { format!("{object} {message}").to_lowercase() };
            if text.split_whitespace().all(|word| haystack.contains(word)) {
                rows.push(Row { object: object.clone(), health, message });
            }
        }
        let matching = rows.len();
        rows.sort_by_key(|row| row.health);
        rows.truncate(MOST_ROWS);
        certificates.sort();
        certificates.dedup_by(|a, b| (a.expires, &a.subject) == (b.expires, &b.subject));
        certificates.truncate(MOST_ROWS);
        let mut troubles: Vec<_> = troubles.into_iter().map(trouble).collect();
        troubles.sort_by_key(|trouble| Reverse(trouble.count));
        let kinds = tallies.into_iter().map(|(kind, counts)| Tally { kind, counts }).collect();
        Overview { at: now, kinds, troubles, rows, matching, certificates, issuers, damage: ledger.damage.clone() }
    }
}

fn trouble((topic, culprits): (String, BTreeMap<String, usize>)) -> Trouble {
    let mut culprits: Vec<_> = culprits.into_iter().collect();
    let count = culprits.iter().map(|(_, count)| count).sum();
    culprits.sort_by_key(|(_, count)| Reverse(*count));
    culprits.truncate(MOST_CULPRITS);
    Trouble { topic, count, culprits }
}
