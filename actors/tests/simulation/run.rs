//! One seed: an operator that is started again after every crash, until it has settled and gone quiet.

use std::{cell::Cell, ops::ControlFlow, sync::Arc, time::Duration};

use bursar_actors::{
    Operator, Options, Parts, issuers,
    secrets::{self, Secrets},
    shell::{self, Clock, Keyring, Limits},
    trust,
};
use bursar_cluster::Cluster;
use bursar_decisions::{
    Seq, Settings, Span, Time,
    issuers::Algorithm,
    record::{self, Entry, Header},
};
use bursar_history::{Records, Visit, replay};
use bursar_providers::{Environment, Policy};
use bursar_storage::{Log, Scanned};
use bursar_templates::{Delimiters, Renderer};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::Unreliable,
    outcome,
    provider::Flaky,
    user,
    world::{Bug, World, now},
};

const ACTS: u32 = 60;
/// Longer than the longest back-off.
const SETTLING: Duration = Duration::from_secs(9 * 60);
/// Acts that follow each other closely once there are no more faults.
const BURST: u32 = 20;
/// Room for one refresh, and too little for a back-off that nothing earned.
const PROMPTLY: Duration = Duration::from_secs(90);
/// Later than any time that the in-process cluster takes from the real clock.
const START: Time = Time::from_seconds(4_000_000_000);

#[derive(Clone, Default)]
struct Tape(Arc<Mutex<Vec<Numbered>>>);
type Numbered = (Seq, Vec<u8>);

impl Records for Tape {
    fn scan(&self, from: Seq, visit: Visit<'_>) -> Result<Scanned, bursar_history::Error> {
        let _: ControlFlow<()> =
            self.0.lock().iter().filter(|(seq, _)| *seq >= from).try_for_each(|(seq, bytes)| visit(*seq, bytes));
        Ok(Scanned::default())
    }
}

/// Returns the header of every record, or the first violation.
pub fn simulate(seed: u64, bug: Option<Bug>) -> Result<Vec<Header>, String> {
    shell::work_in_place();
    let world = World::new(seed, bug);
    user::set_up(&world);
    let cluster: Arc<dyn Cluster> = Arc::new(Unreliable(world.clone()));
    // The `fake` provider keeps what was pushed here.
    let environment = Arc::new(Environment::new(cluster.clone(), Policy::default()));
    let (acts, mut time, mut headers) = (Cell::new(0), START, Vec::new());
    loop {
        tracing::trace!(?time, "an operator starts");
        let tape = Tape::default();
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let verdict = actix::System::with_tokio_rt(runtime).block_on(async {
            let clock = Clock::Virtual { origin: time, started: Instant::now() };
            let operator = start(&world, cluster.clone(), environment.clone(), clock, tape.clone());
            let verdict = tokio::select! {
                biased;
                () = world.crashed.notified() => None,
                fault = operator.fault() => Some(Err(fault)),
                verdict = live(&world, &operator, &acts) => Some(verdict),
            };
            time = clock.now();
            verdict
        });
        world.state.lock().violation.take().map_or(Ok(()), Err)?;
        headers.extend(audit(&tape)?);
        if let Some(verdict) = verdict {
            return verdict.map(|()| headers);
        }
        // Things go on while nobody leads, and the next leader's clock is not the same.
        (0..world.below(3)).for_each(|_| user::act(&world));
        time = time + Span::seconds(world.pick(&[0, 1, 15, 15, 3600, -90]));
    }
}

fn start(
    world: &Arc<World>,
    cluster: Arc<dyn Cluster>,
    environment: Arc<Environment>,
    clock: Clock,
    tape: Tape,
) -> Operator {
    let log = Log::tapped(move |seq, record| tape.0.lock().push((seq, record.into())));
    let keyring = now(Keyring::load(&world.cluster, "default")).unwrap();
    let mut settings = Settings::default();
    (settings.trust.namespace, settings.issuers.algorithm) = (Some("default".into()), Algorithm::ES256);
    let limits = Limits { api: world.pick(&[1, 4, 32]), per_store: 4 };
    let operator = Operator::new(
        Parts { cluster, log, keyring, clock },
        Options { settings, namespace: None, secrets_namespace: None, limits },
    );
    let renderer = Renderer::new(Delimiters::default());
    let secrets = Secrets::new(
        &operator,
        secrets::Options { environment, renderer, deadline: Duration::from_secs(30), concurrency: 4 },
    );
    let world = world.clone();
    secrets.clients.intercept(move |connection, fake| {
        Arc::new(Flaky { world: world.clone(), owner: connection.store.key.namespace.to_string(), fake })
    });
    secrets.start(&operator);
    trust::start(&operator, trust::CacheOptions { answers: 8, ttl: Duration::from_secs(60) }, None);
    issuers::Issuers::start(&operator, issuers::Options { socket: None, rate: 1, connections: 1 }).unwrap();
    operator
}

async fn live(world: &World, operator: &Operator, acts: &Cell<u32>) -> Result<(), String> {
    while acts.get() < ACTS {
        acts.set(acts.get() + 1);
        user::act(world);
        sleep(Duration::from_millis(world.below(world.pick(&[20, 200, 3000, 20_000])))).await;
        let straggler = world.state.lock().straggler.take_if(|_| world.below(3) == 0);
        straggler.map(|request| request.land(world));
        if world.mishap(25) {
            operator.checkpoint().await;
        }
        if world.mishap(60) {
            tokio::time::advance(Duration::from_secs(600)).await;
        }
    }
    world.state.lock().calm = true;
    sleep(SETTLING).await;
    outcome::check(world)?;

    world.state.lock().writes.clear();
    sleep(Duration::from_secs(180)).await;
    let writes = std::mem::take(&mut world.state.lock().writes);
    let refreshes = ["ExternalSecret status", "PushSecret status"];
    let most = 4 * world.all(crate::world::EXTERNAL_SECRET).len() + 4;
    if writes.len() > most || writes.iter().any(|write| !refreshes.contains(&&**write)) {
        return Err(format!("it does not go quiet: {writes:?}"));
    }

    for _ in 0..BURST {
        user::act(world);
        sleep(Duration::from_millis(world.below(150))).await;
    }
    sleep(PROMPTLY).await;
    outcome::check(world).map_err(|violation| format!("with no faults, {violation}"))
}

/// The log holds no value, and replays both from its start and from its last checkpoint alone.
fn audit(tape: &Tape) -> Result<Vec<Header>, String> {
    let records = tape.0.lock().clone();
    if records.iter().any(|(_, bytes)| String::from_utf8_lossy(bytes).contains("canary")) {
        return Err("the log holds a value".into());
    }
    let headers: Vec<_> = records.iter().map(|(_, bytes)| record::decode::<Header>(bytes).unwrap().0).collect();
    let checkpoint = headers.iter().rposition(|header| matches!(header.entry, Entry::CheckpointBegin { .. }));
    for start in [0].into_iter().chain(checkpoint) {
        let report =
            replay::replay(&Tape(Arc::new(Mutex::new(records[start..].to_vec()))), &Default::default(), &mut ())
                .unwrap();
        if let Some(divergence) = report.details.first() {
            return Err(format!(
                "replay from record {start} diverges at {}: {}",
                divergence.seq, divergence.difference
            ));
        }
    }
    Ok(headers)
}
