//! The accounts of many objects, kept by reading the log forwards from a checkpoint.

use std::{collections::BTreeMap, ops::ControlFlow};

use bursar_decisions::{
    Actor, Fact, Id, Key, Seq, Settings, Time,
    record::{DecodeError, Entry},
};

use crate::{
    Error, Object, Record, Records,
    account::{Account, Change},
    actors,
    moment::Moment,
    read, seek,
};

#[derive(Default)]
pub struct Ledger {
    pub accounts: BTreeMap<Object, Account>,
    pub settings: Settings,
    /// The first record that was read, and the last.
    pub span: Option<[(Seq, Time); 2]>,
    /// Whether every object that is wanted has an account, as after a restart or a whole checkpoint.
    pub complete: bool,
    pub damage: Vec<String>,
    /// Where the checkpoint that is being read began.
    checkpoint: Option<Seq>,
    /// The latest of each fact that objects have in common, so that they hold one copy between them.
    shared: BTreeMap<Id, Fact>,
}

/// Says which accounts to keep, and hears what happens to them.
pub trait Clerk {
    fn wants(&mut self, actor: Actor, key: &Key, record: &Record<'_>) -> bool;

    /// Returns whether the account is to be kept although its object is gone.
    fn note(&mut self, _account: &Account, _moment: &Moment, _changes: &[Change]) -> bool {
        false
    }

    /// Something happened to all objects.
    fn announce(&mut self, _record: &Record<'_>, _text: &str) {}
}

impl Ledger {
    /// Reads the last `depth` records up to `until`, or more if those hold no checkpoint. A source that cannot begin
    /// midway is read whole.
    pub fn recent<C: Clerk>(
        records: &dyn Records,
        until: Option<Time>,
        mut depth: u64,
        clerk: impl Fn() -> C,
    ) -> Result<(Self, C, Reach), Error> {
        let end = records.end().map(|end| until.map_or(end, |until| seek(records, until).start));
        loop {
            let (mut ledger, mut clerk) = (Self::default(), clerk());
            let from = end.map_or(0, |end| end.saturating_sub(depth));
            ledger.read(records, from, until, &mut clerk)?;
            let whole = from <= 1 || ledger.span.is_some_and(|[(first, _), _]| first > from && ledger.complete);
            if whole || ledger.complete {
                return Ok((ledger, clerk, if whole { Reach::Whole } else { Reach::Recent }));
            }
            depth = depth.saturating_mul(4);
        }
    }

    pub fn read(
        &mut self,
        records: &dyn Records,
        from: Seq,
        until: Option<Time>,
        clerk: &mut impl Clerk,
    ) -> Result<(), Error> {
        let damage = read(records, from, |record| match until {
            Some(until) if record.time.whole() > until => Ok(ControlFlow::Break(())),
            _ => self.apply(record, clerk).map(ControlFlow::Continue),
        })?;
        self.damage.extend(damage);
        self.damage.dedup();
        Ok(())
    }

    pub fn next_seq(&self) -> Seq {
        self.span.map_or(0, |[_, (last, _)]| last + 1)
    }

    /// The account of the object that a fact is about, if an actor looks after it.
    pub fn account_of(&self, id: &Id) -> Option<&Account> {
        let actor = actors().find(|actor| actor.source() == id.source)?;
        let key = if actor.is_singleton() { Key::default() } else { id.key.clone() };
        self.accounts.get(&Object { kind: actor, key }).filter(|account| !account.is_gone())
    }

    fn apply(&mut self, record: &Record<'_>, clerk: &mut impl Clerk) -> Result<(), DecodeError> {
        let is_start = matches!(record.entry, Entry::Epoch { .. });
        if self.span.is_some() && record.seq != self.next_seq() && !is_start {
            clerk.announce(record, "Records are missing here: the log could not be written, or is damaged");
            (self.checkpoint, self.complete) = (None, false);
        }
        let here = (record.seq, record.time);
        self.span = Some([self.span.map_or(here, |[first, _]| first), here]);
        if is_start {
            clerk.announce(record, "bursar started");
            self.accounts.values_mut().for_each(|account| account.under_way.clear());
        }
        match &record.entry {
            Entry::Epoch { settings, .. } | Entry::CheckpointBegin { settings } => {
                self.settings = serde_json::from_str(settings).unwrap_or_default();
                self.checkpoint = Some(record.seq);
                self.shared.clear();
            }
            Entry::CheckpointEnd => {
                let Some(began) = self.checkpoint.take() else { return Ok(()) };
                self.complete = true;
                for account in self.accounts.values_mut().filter(|account| account.seq < began && !account.is_gone()) {
                    account.missed = Some(record.time);
                }
            }
            _ => {}
        }
        let Some((actor, key)) = record.object().filter(|(actor, key)| clerk.wants(*actor, key, record)) else {
            return Ok(());
        };
        let mut moment = Moment::decode(actor, record)?;
        self.share(&mut moment);
        let object = Object::new(actor, key);
        let account = self.accounts.entry(object.clone()).or_insert_with(|| Account::new(object.clone()));
        let changes = account.apply(&moment);
        if !clerk.note(account, &moment, &changes) && account.is_gone() {
            self.accounts.remove(&object);
        }
        Ok(())
    }

    fn share(&mut self, moment: &mut Moment) {
        for arrival in &mut moment.facts {
            let Some(fact) = arrival.fact.as_mut().filter(|fact| fact.store().is_some()) else { continue };
            match self.shared.get(&arrival.id) {
                Some(known) if known == fact => *fact = known.clone(),
                _ => drop(self.shared.insert(arrival.id.clone(), fact.clone())),
            }
        }
    }
}

/// How much of the log was read.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Whole,
    Recent,
}
