//! Bounds on what callers can make the server do. No one address gets more than half of anything.

use std::{
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    sync::Arc,
};

use bursar_decisions::{Span, Time};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Addresses are hashed to this many slots, so that their number cannot grow memory.
const SLOTS: usize = 1024;

struct PerAddress<T> {
    hasher: RandomState,
    slots: Vec<T>,
}

impl<T> PerAddress<T> {
    fn new(slot: impl FnMut() -> T) -> Self {
        Self { hasher: RandomState::new(), slots: std::iter::repeat_with(slot).take(SLOTS).collect() }
    }

    fn of(&self, address: IpAddr) -> &T {
        &self.slots[self.hasher.hash_one(address) as usize % SLOTS]
    }
}

/// Admits a steady rate, and a burst of some seconds' worth after a lull.
pub struct Rate {
    spacing: Span,
    burst: Span,
    /// When all that has been admitted will have been earned.
    earned: Mutex<Time>,
}

impl Rate {
    pub fn new(per_second: u32, burst: Span) -> Self {
        Self { spacing: Span(Span::SECOND.0 / i64::from(per_second.max(1))), burst, earned: Mutex::default() }
    }

    pub fn admits(&self, now: Time) -> bool {
        let mut earned = self.earned.lock();
        // The upper bound matters when the clock has been put back.
        *earned = (*earned).clamp(now, now + self.burst);
        let admitted = *earned + self.spacing <= now + self.burst;
        if admitted {
            *earned = *earned + self.spacing;
        }
        admitted
    }
}

pub struct Requests {
    all: Rate,
    each: PerAddress<Rate>,
}

impl Requests {
    pub fn new(per_second: u32) -> Self {
        let burst = Span::seconds(2);
        Self { all: Rate::new(per_second, burst), each: PerAddress::new(|| Rate::new(per_second.div_ceil(2), burst)) }
    }

    pub fn admits(&self, peer: IpAddr, now: Time) -> bool {
        self.each.of(peer).admits(now) && self.all.admits(now)
    }
}

pub struct Connections {
    all: Arc<Semaphore>,
    each: PerAddress<Arc<Semaphore>>,
}

impl Connections {
    pub fn new(most: u32) -> Self {
        let semaphore = |permits: u32| Arc::new(Semaphore::new(permits as usize));
        Self { all: semaphore(most), each: PerAddress::new(|| semaphore(most.div_ceil(2))) }
    }

    /// The connection counts until this is dropped.
    pub fn admit(&self, peer: IpAddr) -> Option<[OwnedSemaphorePermit; 2]> {
        Some([self.each.of(peer).clone().try_acquire_owned().ok()?, self.all.clone().try_acquire_owned().ok()?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_admits_its_burst_then_its_pace_and_survives_a_clock_put_back() {
        let rate = Rate::new(10, Span::seconds(2));
        let admitted = |second| (0..100).filter(|_| rate.admits(Time::from_seconds(second))).count();
        assert_eq!([1000, 1000, 1001, 2000, 500, 501].map(admitted), [20, 0, 10, 20, 0, 10]);
    }

    #[test]
    fn one_address_leaves_half_for_the_others() {
        let (requests, connections, now) = (Requests::new(10), Connections::new(10), Time::from_seconds(1000));
        let greedy = IpAddr::from([192, 0, 2, 0]);
        assert_eq!((0..100).filter(|_| requests.admits(greedy, now)).count(), 10);
        let held: Vec<_> = (0..100).filter_map(|_| connections.admit(greedy)).collect();
        assert_eq!(held.len(), 5);

        let others = || (1..=100).map(|host| IpAddr::from([192, 0, 2, host]));
        assert_eq!(others().filter(|peer| requests.admits(*peer, now)).count(), 10);
        assert_eq!(others().filter_map(|peer| connections.admit(peer)).collect::<Vec<_>>().len(), 5);
    }
}
