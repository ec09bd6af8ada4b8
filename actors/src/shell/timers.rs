//! One actor's timers, and the cohorts that fire together.

use std::collections::{BTreeMap, BTreeSet};

use bursar_decisions::{Key, Time, Timer};

#[derive(Default)]
pub struct Timers {
    by_time: BTreeSet<(Timer, Key)>,
    by_cohort: BTreeSet<(u64, Key)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Firing {
    Own,
    Joined,
}

impl Timers {
    pub fn replace(&mut self, key: &Key, old: Option<Timer>, new: Option<Timer>) {
        if let Some(timer) = old {
            self.by_time.remove(&(timer, key.clone()));
            timer.cohort.map(|cohort| self.by_cohort.remove(&(cohort, key.clone())));
        }
        if let Some(timer) = new {
            self.by_time.insert((timer, key.clone()));
            self.by_cohort.extend(timer.cohort.map(|cohort| (cohort, key.clone())));
        }
    }

    pub fn next(&self) -> Option<Time> {
        self.by_time.first().map(|(timer, _)| timer.at)
    }

    /// Removes the timers that are due. The others in their cohorts are named too, and keep their timers.
    pub fn fire(&mut self, now: Time) -> BTreeMap<Key, Firing> {
        let (mut fired, mut cohorts) = (BTreeMap::new(), BTreeSet::new());
        while let Some((timer, key)) = self.by_time.first().filter(|(timer, _)| timer.at <= now).cloned() {
            self.replace(&key, Some(timer), None);
            cohorts.extend(timer.cohort);
            fired.insert(key, Firing::Own);
        }
        for cohort in cohorts {
            let members = self.by_cohort.range((cohort, Key::default())..).take_while(|(other, _)| *other == cohort);
            fired.extend(members.map(|(_, key)| (key.clone(), Firing::Joined)));
        }
        fired
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_firing_timer_brings_its_cohort_along() {
        let mut timers = Timers::default();
        for (name, at, cohort) in
            [("due", 5, Some(1)), ("mate", 50, Some(1)), ("stranger", 20, Some(2)), ("alone", 30, None)]
        {
            timers.replace(&Key::cluster(name), None, Some(Timer { at: Time(at), cohort }));
        }
        let expected = [(Key::cluster("due"), Firing::Own), (Key::cluster("mate"), Firing::Joined)];
        assert_eq!(timers.fire(Time(10)), expected.into());
        assert_eq!(timers.next(), Some(Time(20)));
    }
}
