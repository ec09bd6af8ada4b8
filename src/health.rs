//! `/healthz` and `/readyz`. They are answered on a thread of their own, which can see that the actors' is stuck.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use bursar_actors::Operator;
use parking_lot::Mutex;

const PULSE: Duration = Duration::from_secs(1);
/// Far longer than any handler takes.
const SILENCE: Duration = Duration::from_secs(60);

/// Empty until the operator has started. Until then the process is alive and not ready.
#[derive(Clone, Default)]
pub struct Health(Arc<OnceLock<(Operator, Mutex<Vitals>)>>);

/// Written on the actors' thread, so that judging them takes no lock that a stuck actor could hold.
struct Vitals {
    /// When every actor last answered.
    answered: Instant,
    /// When a job last ended, or there was none.
    progressed: Instant,
    finished: u64,
    /// No job takes longer.
    longest_job: Duration,
}

impl Vitals {
    fn new(now: Instant, longest_job: Duration) -> Self {
        Self { answered: now, progressed: now, finished: 0, longest_job }
    }

    fn note(&mut self, now: Instant, (waiting, running): (usize, usize), finished: u64) {
        if waiting + running == 0 || finished != self.finished {
            self.progressed = now;
        }
        (self.answered, self.finished) = (now, finished);
    }

    fn trouble(&self, now: Instant) -> Option<String> {
        let (silent, stalled) = (now - self.answered, now - self.progressed);
        if silent > SILENCE {
            return Some(format!("an actor has not answered for {}s", silent.as_secs()));
        }
        (stalled > SILENCE + self.longest_job)
            .then(|| format!("work is queued and none has ended for {}s", stalled.as_secs()))
    }
}

impl Health {
    pub fn routes(&self) -> Router {
        Router::new().route("/healthz", get(live)).route("/readyz", get(ready)).with_state(self.clone())
    }

    /// Must be called on the actors' thread.
    pub fn follow(&self, operator: &Operator, longest_job: Duration) {
        let _ = self.0.set((operator.clone(), Mutex::new(Vitals::new(Instant::now(), longest_job))));
        let shared = self.0.clone();
        operator.context.supervise("the pulse".into(), async move {
            while let Some((operator, vitals)) = shared.get() {
                operator.ping().await;
                let scheduler = &operator.context.scheduler;
                let (load, finished) = (scheduler.load(), scheduler.finished());
                vitals.lock().note(Instant::now(), load, finished);
                tokio::time::sleep(PULSE).await;
            }
        });
    }
}

async fn live(State(health): State<Health>) -> (StatusCode, String) {
    verdict(Vec::from_iter(health.0.get().and_then(|(_, vitals)| vitals.lock().trouble(Instant::now()))))
}

async fn ready(State(health): State<Health>) -> (StatusCode, String) {
    verdict(health.0.get().map_or(vec!["starting".into()], |(operator, _)| operator.unready()))
}

pub fn verdict(troubles: Vec<String>) -> (StatusCode, String) {
    if troubles.is_empty() {
        return (StatusCode::OK, "ok\n".into());
    }
    (StatusCode::SERVICE_UNAVAILABLE, troubles.join("\n") + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The trouble after a pulse each second, with the load and the count of ended jobs that `second` gives.
    fn after(seconds: u64, second: impl Fn(u64) -> ((usize, usize), u64)) -> Option<String> {
        let start = Instant::now();
        let mut vitals = Vitals::new(start, Duration::from_secs(300));
        for (at, (load, finished)) in (0..=seconds).map(|at| (at, second(at))) {
            vitals.note(start + Duration::from_secs(at), load, finished);
        }
        vitals.trouble(start + Duration::from_secs(seconds))
    }

    #[test]
    fn idle_busy_and_slow_are_alive_and_a_queue_that_never_moves_is_not() {
        assert_eq!(after(1000, |_| ((0, 0), 7)), None);
        assert_eq!(after(1000, |at| ((5000, 32), at / 300)), None);
        assert_eq!(after(361, |_| ((1, 0), 7)).unwrap(), "work is queued and none has ended for 361s");
    }

    #[test]
    fn actors_that_stop_answering_are_not_alive() {
        let start = Instant::now();
        let trouble = Vitals::new(start, Duration::MAX / 2).trouble(start + Duration::from_secs(61));
        assert_eq!(trouble.unwrap(), "an actor has not answered for 61s");
    }
}
