//! `/metrics`. Everything is read at the time of the scrape, so no series outlives its object.

mod anchors;
mod objects;
mod text;

use std::{
    convert::Infallible,
    sync::{Arc, OnceLock},
};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use futures::{StreamExt, stream};
use tokio::runtime::Handle;

use self::text::{
    Text,
    Type::{Counter, Gauge},
};
use crate::wiring::Wired;

/// Empty until the operator has started.
#[derive(Clone, Default)]
pub struct Metrics(Arc<OnceLock<(Wired, Handle)>>);

impl Metrics {
    pub fn routes(&self) -> Router {
        Router::new().route("/metrics", get(scrape)).with_state(self.clone())
    }

    /// Must be called on the actors' runtime.
    pub fn follow(&self, wired: &Wired) {
        let _ = self.0.set((wired.clone(), Handle::current()));
    }
}

async fn scrape(State(metrics): State<Metrics>) -> Response {
    let Some((wired, runtime)) = metrics.0.get() else {
        return (StatusCode::SERVICE_UNAVAILABLE, "starting\n").into_response();
    };
    let (operator, context) = (&wired.operator, &wired.operator.context);
    let mut kinds = Vec::new();
    // Only the leader reports objects, so that a sum over replicas counts each once.
    for (actor, _) in
        operator.steps().into_iter().filter(|(actor, _)| !actor.is_singleton() && context.leadership.leads())
    {
        let mut readings = operator.readings(actor).await;
        readings.retain(|reading| objects::is_ours(&reading.fact, &context.board, &context.settings));
        kinds.push(objects::pieces(actor, readings));
    }
    let anchors = context.leadership.leads().then(|| anchors::expiries(&context.board));
    let pieces = [process(wired, runtime)].into_iter().chain(anchors).chain(kinds.into_iter().flatten());
    // Probes share this thread.
    let body = stream::iter(pieces).then(async |piece| {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(piece)
    });
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], Body::from_stream(body)).into_response()
}

/// The series that are not about one object.
fn process(Wired { operator, secrets, issuers, .. }: &Wired, runtime: &Handle) -> String {
    let (context, mut text) = (&operator.context, Text::default());
    text.heading("bursar_build_info", Gauge, "The version that is running.");
    text.sample("bursar_build_info", &[("version", env!("CARGO_PKG_VERSION"))], 1);
    text.single("bursar_leader", Gauge, "Whether this replica writes.", u8::from(context.leadership.leads()));
    text.single("bursar_ready", Gauge, "Whether /readyz succeeds.", u8::from(operator.unready().is_empty()));
    text.heading("bursar_steps_total", Counter, "Decisions made.");
    for (actor, steps) in operator.steps() {
        text.sample("bursar_steps_total", &[("actor", &format!("{actor:?}"))], steps);
    }

    let (scheduler, (waiting, running)) = (&context.scheduler, context.scheduler.load());
    text.single("bursar_jobs_waiting", Gauge, "Effects in the queues.", waiting);
    text.single("bursar_jobs_running", Gauge, "Effects under way.", running);
    text.single("bursar_jobs_finished_total", Counter, "Effects that have ended.", scheduler.finished());
    let tasks = runtime.metrics().num_alive_tasks();
    text.single("bursar_tasks", Gauge, "Tasks beside the actors: effects, watches and connections.", tasks);
    let age = scheduler.longest_wait().as_secs_f64();
    text.single("bursar_queue_age_seconds", Gauge, "How long the oldest queued effect has waited.", age);

    let calls = "externalsecret_provider_api_calls_count";
    text.heading(calls, Counter, "Requests to providers.");
    for count in secrets.clients.environment().calls() {
        text.sample(
            calls,
            &[("call", count.call), ("provider", count.provider), ("status", count.status)],
            count.count,
        );
    }
    let saved = secrets.clients.reads_saved();
    text.single("bursar_provider_reads_saved_total", Counter, "Reads that another object's read answered.", saved);

    if let Some(counts) = issuers.as_ref().map(|issuers| issuers.counts()) {
        text.single("bursar_issuers", Gauge, "Issuers in the served set.", counts.issuers);
        text.heading("bursar_issuer_tokens_total", Counter, "Requests for a token.");
        text.sample("bursar_issuer_tokens_total", &[("result", "granted")], counts.granted);
        text.sample("bursar_issuer_tokens_total", &[("result", "refused")], counts.refused);
    }

    let log = context.journal.0.stats();
    text.single("bursar_log_size_bytes", Gauge, "What the event log takes on disk.", log.stored_bytes);
    text.single("bursar_log_healthy", Gauge, "Whether records are being stored.", u8::from(log.healthy));
    text.single("bursar_log_records_total", Counter, "Records appended.", log.records);
    text.single("bursar_log_dropped_records_total", Counter, "Records that could not be stored.", log.dropped_records);
    text.single("bursar_log_gaps_total", Counter, "Runs of dropped records.", log.gaps);
    text.0
}
