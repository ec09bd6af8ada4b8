//! Decides which queued effect runs next, so that nobody waits for a stranger.
//!
//! Jobs wait in lanes: one per actor for the API server, and one per store for providers. Lanes take turns, and
//! changes go ahead of refreshes. Provider jobs are held back while their actor has a backlog at the API server,
//! which bounds the values in memory and keeps a new object's writes near the front.

use std::{
    collections::{HashMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bursar_decisions::{Actor, Urgency};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

/// Provider jobs that may run at once, not counting slow ones.
const BRISK_JOBS: usize = 32;
/// After this long a provider job no longer holds up other lanes, only its own.
const SLOW: Duration = Duration::from_millis(100);
const BACKLOG: usize = 32;

/// What an effect talks to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lane {
    /// Reads from the API server.
    ApiRead,
    /// Writes to the API server: only a leader does, and only once the step that explains it is in the log.
    ApiWrite,
    /// Reads from a provider, or other work with no lasting effect. Equal numbers share a limit.
    Remote(u64),
    /// Writes to a provider, on the same terms as [`Self::ApiWrite`].
    RemoteWrite(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Requests in flight to the API server. Each takes a connection, and more are no faster.
    pub api: usize,
    /// Jobs in flight for one store.
    pub per_store: usize,
}

pub struct Scheduler {
    limits: Limits,
    state: Mutex<State>,
}

pub(super) struct Job {
    pub cancelled: Arc<AtomicBool>,
    pub start: Box<dyn FnOnce() -> BoxFuture<'static, ()> + Send>,
}

/// Events have a queue of their own, under no actor.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum QueueId {
    Api(Option<Actor>),
    Remote(Option<Actor>, u64),
}

type Held = (Option<Actor>, Lane, Urgency, Job);

#[derive(Default)]
struct Queue {
    /// By urgency, as is `has_turn`; each with the time when it was queued.
    waiting: [VecDeque<(Job, Instant)>; 2],
    has_turn: [bool; 2],
    running: usize,
}

#[derive(Default)]
struct Pool {
    turns: [VecDeque<QueueId>; 2],
    running: usize,
}

#[derive(Default)]
struct State {
    queues: HashMap<QueueId, Queue>,
    api: Pool,
    remote: Pool,
    /// On a standby: the writes that wait for it to lead. They are in no queue, so they keep no read waiting.
    held: Option<Vec<Held>>,
    stopping: bool,
    finished: u64,
}

impl Lane {
    pub(super) fn writes(self) -> bool {
        matches!(self, Self::ApiWrite | Self::RemoteWrite(_))
    }
}

impl State {
    fn give_turns(&mut self, id: QueueId) {
        let Some(queue) = self.queues.get_mut(&id) else { return };
        let pool = if let QueueId::Api(_) = id { &mut self.api } else { &mut self.remote };
        for rank in 0..2 {
            if !queue.has_turn[rank] && !queue.waiting[rank].is_empty() {
                queue.has_turn[rank] = true;
                pool.turns[rank].push_back(id);
            }
        }
        if queue.running == 0 && queue.has_turn == [false; 2] {
            self.queues.remove(&id);
        }
    }

    fn backlog(&self, actor: Option<Actor>, rank: usize) -> usize {
        self.queues.get(&QueueId::Api(actor)).map_or(0, |queue| queue.waiting[..=rank].iter().map(VecDeque::len).sum())
    }

    fn next(&mut self, limits: Limits) -> Option<(QueueId, Job)> {
        for rank in 0..2 {
            while self.api.running < limits.api
                && let Some(id) = self.api.turns[rank].pop_front()
            {
                if let Some(job) = self.take(id, rank, usize::MAX) {
                    self.api.running += 1;
                    return Some((id, job));
                }
            }
            // A quarter of each limit is kept for changes.
            let share = |limit: usize| limit - rank * (limit / 4);
            for _ in 0..self.remote.turns[rank].len() {
                if self.remote.running >= share(BRISK_JOBS) {
                    break;
                }
                let Some(id @ QueueId::Remote(actor, _)) = self.remote.turns[rank].pop_front() else { break };
                if self.backlog(actor, rank) >= BACKLOG {
                    self.remote.turns[rank].push_front(id);
                    break;
                }
                if let Some(job) = self.take(id, rank, share(limits.per_store)) {
                    self.remote.running += 1;
                    return Some((id, job));
                }
            }
        }
        None
    }

    /// Spends a queue's turn. A queue at its limit gets the next one when a job of its ends.
    fn take(&mut self, id: QueueId, rank: usize, limit: usize) -> Option<Job> {
        let queue = self.queues.get_mut(&id)?;
        queue.has_turn[rank] = false;
        if queue.running >= limit {
            return None;
        }
        let job = std::iter::from_fn(|| Some(queue.waiting[rank].pop_front()?.0))
            .find(|job| !job.cancelled.load(Ordering::Relaxed));
        queue.running += usize::from(job.is_some());
        self.give_turns(id);
        job
    }
}

impl Scheduler {
    pub fn new(limits: Limits) -> Arc<Self> {
        Arc::new(Self { limits, state: Mutex::default() })
    }

    /// The jobs that are waiting and those that are running.
    pub fn load(&self) -> (usize, usize) {
        let state = self.state.lock();
        let waiting = state.queues.values().flat_map(|queue| &queue.waiting).map(VecDeque::len).sum();
        (waiting, state.queues.values().map(|queue| queue.running).sum())
    }

    /// How long the oldest waiting job has waited.
    pub fn longest_wait(&self) -> Duration {
        let state = self.state.lock();
        let fronts = state.queues.values().flat_map(|queue| &queue.waiting).filter_map(VecDeque::front);
        fronts.map(|(_, queued)| queued.elapsed()).max().unwrap_or_default()
    }

    pub(super) fn hold_writes(&self) {
        self.state.lock().held = Some(Vec::new());
    }

    pub(super) fn release_writes(self: &Arc<Self>) {
        let held = self.state.lock().held.take();
        held.into_iter().flatten().for_each(|(actor, lane, urgency, job)| self.submit(actor, lane, urgency, job));
    }

    /// How many jobs have ended, ever.
    pub fn finished(&self) -> u64 {
        self.state.lock().finished
    }

    /// From now on only requests to the API server start, so that what has been fetched is written and reported.
    pub(crate) fn wind_down(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        state.remote.turns = Default::default();
        state
            .queues
            .iter_mut()
            .filter(|(id, _)| matches!(id, QueueId::Remote(..)))
            .for_each(|(_, queue)| queue.waiting = Default::default());
    }

    pub(super) fn events_waiting(&self) -> usize {
        self.state.lock().backlog(None, 1)
    }

    pub(super) fn submit(self: &Arc<Self>, actor: Option<Actor>, lane: Lane, urgency: Urgency, job: Job) {
        let mut state = self.state.lock();
        if let Some(held) = state.held.as_mut().filter(|_| lane.writes()) {
            held.retain(|(.., job)| !job.cancelled.load(Ordering::Relaxed));
            return held.push((actor, lane, urgency, job));
        }
        let id = match lane {
            Lane::ApiRead | Lane::ApiWrite => QueueId::Api(actor),
            Lane::Remote(_) | Lane::RemoteWrite(_) if state.stopping => return,
            Lane::Remote(number) | Lane::RemoteWrite(number) => QueueId::Remote(actor, number),
        };
        state.queues.entry(id).or_default().waiting[urgency as usize].push_back((job, Instant::now()));
        state.give_turns(id);
        self.dispatch(&mut state);
    }

    fn dispatch(self: &Arc<Self>, state: &mut State) {
        while let Some((id, job)) = state.next(self.limits) {
            tokio::spawn(self.clone().run(id, job));
        }
    }

    async fn run(self: Arc<Self>, id: QueueId, job: Job) {
        let mut work = (job.start)();
        let counted = match id {
            QueueId::Api(_) => {
                work.await;
                true
            }
            QueueId::Remote(..) if tokio::time::timeout(SLOW, &mut work).await.is_ok() => true,
            QueueId::Remote(..) => {
                self.update(|state| state.remote.running -= 1);
                work.await;
                false
            }
        };
        self.update(|state| {
            let pool = if let QueueId::Api(_) = id { &mut state.api } else { &mut state.remote };
            pool.running -= usize::from(counted);
            state.queues.entry(id).and_modify(|queue| queue.running -= 1);
            state.finished += 1;
            state.give_turns(id);
        });
    }

    fn update(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.dispatch(&mut state);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::time::sleep;

    use super::*;

    struct Bench {
        scheduler: Arc<Scheduler>,
        started: Arc<Mutex<Vec<&'static str>>>,
    }

    impl Bench {
        fn new(api: usize, per_store: usize) -> Self {
            Self { scheduler: Scheduler::new(Limits { api, per_store }), started: Arc::default() }
        }

        fn submit(&self, name: &'static str, lane: Lane, urgency: Urgency, seconds: u64) -> Arc<AtomicBool> {
            let (started, cancelled) = (self.started.clone(), Arc::<AtomicBool>::default());
            let start = Box::new(move || {
                started.lock().push(name);
                sleep(Duration::from_secs(seconds)).boxed()
            });
            self.scheduler.submit(
                Some(Actor::ExternalSecret),
                lane,
                urgency,
                Job { cancelled: cancelled.clone(), start },
            );
            cancelled
        }

        fn count(&self, name: &str) -> usize {
            self.started.lock().iter().filter(|started| **started == name).count()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn change_goes_ahead_of_queued_refreshes_and_cancelled_jobs_never_start() {
        let bench = Bench::new(1, 1);
        bench.submit("first", Lane::ApiWrite, Urgency::Refresh, 1);
        bench.submit("cancelled", Lane::ApiWrite, Urgency::Refresh, 1).store(true, Ordering::Relaxed);
        bench.submit("refresh", Lane::ApiWrite, Urgency::Refresh, 1);
        bench.submit("change", Lane::ApiWrite, Urgency::Change, 1);
        sleep(Duration::from_secs(10)).await;
        assert_eq!(*bench.started.lock(), ["first", "change", "refresh"]);
        assert_eq!(bench.scheduler.load(), (0, 0));
        assert!(bench.scheduler.state.lock().queues.is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn standby_reads_and_keeps_its_writes_until_it_leads() {
        let bench = Bench::new(1, 1);
        bench.scheduler.hold_writes();
        (0..=BACKLOG).for_each(|_| drop(bench.submit("write", Lane::ApiWrite, Urgency::Change, 0)));
        bench.submit("write", Lane::RemoteWrite(1), Urgency::Change, 0);
        bench.submit("read", Lane::ApiRead, Urgency::Refresh, 0);
        bench.submit("read", Lane::Remote(1), Urgency::Refresh, 0);
        sleep(Duration::from_secs(1)).await;
        assert_eq!((bench.count("read"), bench.count("write"), bench.scheduler.load()), (2, 0, (0, 0)));
        bench.scheduler.release_writes();
        sleep(Duration::from_secs(1)).await;
        assert_eq!(bench.count("write"), BACKLOG + 2);
    }

    #[tokio::test(start_paused = true)]
    async fn hanging_stores_hold_up_only_themselves() {
        let bench = Bench::new(4, 16);
        for store in 0..4 {
            (0..100).for_each(|_| drop(bench.submit("hanging", Lane::Remote(store), Urgency::Change, 3600)));
        }
        sleep(Duration::from_secs(1)).await;
        bench.submit("healthy", Lane::Remote(9), Urgency::Refresh, 0);
        sleep(Duration::from_millis(1)).await;
        assert_eq!((bench.count("hanging"), bench.count("healthy")), (4 * 16, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn refreshes_leave_room_in_their_store_for_a_change() {
        let bench = Bench::new(4, 8);
        (0..100).for_each(|_| drop(bench.submit("refresh", Lane::Remote(1), Urgency::Refresh, 3600)));
        bench.submit("change", Lane::Remote(1), Urgency::Change, 0);
        sleep(Duration::from_secs(1)).await;
        assert_eq!((bench.count("refresh"), bench.count("change")), (6, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn reads_wait_while_their_writes_are_backed_up() {
        let bench = Bench::new(1, 8);
        (0..=BACKLOG).for_each(|_| drop(bench.submit("write", Lane::ApiWrite, Urgency::Refresh, 10)));
        bench.submit("refresh", Lane::Remote(1), Urgency::Refresh, 0);
        bench.submit("change", Lane::Remote(1), Urgency::Change, 0);
        sleep(Duration::from_secs(1)).await;
        assert_eq!((bench.count("refresh"), bench.count("change")), (0, 1));
        sleep(Duration::from_secs(10)).await;
        assert_eq!(bench.count("refresh"), 1);
    }
}
