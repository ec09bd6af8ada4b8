//! Puts the shell together, starts the actors, and answers for the whole.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use actix::{Actor as _, Recipient};
use bursar_cluster::Cluster;
use bursar_decisions::{Actor, Cause, Settings, Source};
use bursar_storage::Log;
use tokio::{sync::watch, time::sleep};

use crate::shell::{
    Api, Board, Clock, Context, Driver, Election, Journal, Keyring, Leadership, Limits, Reading, Scheduler,
    actor::{Checkpoint, Counters, Read, Shell},
    feed, journal,
};

/// What an operator is made of.
pub struct Parts {
    pub cluster: Arc<dyn Cluster>,
    pub log: Log,
    pub keyring: Keyring,
    pub clock: Clock,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub settings: Settings,
    /// Confines every watch to this namespace.
    pub namespace: Option<String>,
    /// Confines the watch of Secrets that are not targets, where only Bundles read any.
    pub secrets_namespace: Option<String>,
    pub limits: Limits,
}

/// Must be made and used inside an actix system.
#[derive(Clone)]
pub struct Operator {
    pub context: Arc<Context>,
    actors: Arc<parking_lot::Mutex<Vec<Running>>>,
    gates: Arc<parking_lot::Mutex<Vec<Gate>>>,
    /// Whether it serves one namespace, and so may have no right to look at Namespaces.
    confined: bool,
}

type Gate = Box<dyn Fn() -> Option<String> + Send>;

#[derive(Clone)]
struct Running {
    actor: Actor,
    address: Recipient<Checkpoint>,
    reader: Recipient<Read>,
    counters: Arc<Counters>,
}

impl Operator {
    /// Opens an epoch of the log. Nothing is watched or decided until actors are [started](Self::start).
    pub fn new(Parts { cluster, log, keyring, clock }: Parts, options: Options) -> Self {
        let (board, new_sources) = Board::new();
        let (board, keyring) = (Arc::new(board), Arc::new(keyring));
        let context = Arc::new(Context {
            api: Api { cluster, board: board.clone(), clock, keyring: keyring.clone() },
            board,
            clock,
            journal: Journal(log),
            keyring,
            leadership: Leadership::default(),
            scheduler: Scheduler::new(options.limits),
            settings: options.settings,
            timers_ring: true.into(),
            fault: watch::Sender::new(None),
        });
        Journal::open_epoch(&context);
        let confined = options.namespace.is_some();
        let feeds = feed::start_all(context.clone(), options.namespace, options.secrets_namespace, new_sources);
        context.supervise("the feeds".into(), feeds);
        let operator = Self { context, actors: Arc::default(), gates: Arc::default(), confined };
        let (listed, counted) = (operator.clone(), operator.clone());
        let checkpoints =
            journal::write_checkpoints(operator.context.clone(), move || listed.addresses(), move || counted.objects());
        operator.context.supervise("checkpointing".into(), checkpoints);
        operator
    }

    /// Makes this replica a standby until it wins the Lease. Call it before any actor is started.
    pub fn campaign(&self, election: Election) {
        Leadership::campaign(&self.context, election);
    }

    /// Starts the actor once this replica leads. Its source is watched from now on, so that a standby is warm.
    pub fn start<D: Driver>(&self, actor: Actor, driver: Arc<D>) {
        self.context.board.open(&actor.source());
        let operator = self.clone();
        self.context.leadership.when_leading(move || operator.start_on_every_replica(actor, driver));
    }

    /// On a standby the actor decides and reads, its writes wait until the replica leads, and it records no Events.
    pub fn start_on_every_replica<D: Driver>(&self, actor: Actor, driver: Arc<D>) {
        let counters = Arc::<Counters>::default();
        self.context.board.open(&actor.source());
        let address = Shell::new(actor, self.context.clone(), driver, counters.clone()).start();
        let (address, reader) = (address.clone().recipient(), address.recipient());
        self.actors.lock().push(Running { actor, address, reader, counters });
    }

    /// Resolves when every actor has come to the end of its mailbox.
    pub async fn ping(&self) {
        let actors = self.actors.lock().clone();
        for running in actors {
            let _ = running.reader.send(Read { after: None, limit: 0 }).await; // one that has stopped is a fault already
        }
    }

    /// The actor's objects, in key order. They are asked for a few at a time, so that it works on in between.
    pub async fn readings(&self, actor: Actor) -> Vec<Reading> {
        let reader = self.actors.lock().iter().find(|running| running.actor == actor).map(|it| it.reader.clone());
        let mut readings: Vec<Reading> = Vec::new();
        while let Some(reader) = &reader {
            match reader.send(Read { after: readings.last().map(|last| last.key.clone()), limit: 1024 }).await {
                Ok(more) if !more.is_empty() => readings.extend(more),
                _ => break,
            }
        }
        readings
    }

    /// Writes a checkpoint now, and not when the log has grown enough to call for one.
    pub async fn checkpoint(&self) {
        journal::checkpoint(&self.context, self.addresses()).await;
    }

    fn addresses(&self) -> Vec<Recipient<Checkpoint>> {
        self.actors.lock().iter().map(|running| running.address.clone()).collect()
    }

    pub fn objects(&self) -> u64 {
        self.actors.lock().iter().map(|running| running.counters.objects.load(Ordering::Relaxed)).sum()
    }

    /// How many steps each actor has taken.
    pub fn steps(&self) -> Vec<(Actor, u64)> {
        self.actors
            .lock()
            .iter()
            .map(|running| (running.actor, running.counters.steps.load(Ordering::Relaxed)))
            .collect()
    }

    /// What keeps the operator from being ready. A kind that the cluster lacks does not, nor does a watch that any
    /// tenant can cause.
    pub fn unready(&self) -> Vec<String> {
        let unsynced = self.context.board.unsynced().into_iter();
        let essential = unsynced.filter(|(source, _)| {
            let optional = self.confined && *source == Source::Namespace;
            !optional && !source.is_on_demand() && !matches!(source, Source::GenericTarget(_) | Source::Generator(_))
        });
        let reasons = essential.filter_map(|(source, failure)| match failure {
            None => Some(format!("listing {}", source.kind())),
            Some(failure) => (failure.cause != Cause::NotFound).then_some(failure.message),
        });
        reasons.chain(self.gates.lock().iter().filter_map(|gate| gate())).collect()
    }

    /// Keeps the operator unready for as long as `gate` gives a reason.
    pub fn gate_readiness(&self, gate: impl Fn() -> Option<String> + Send + 'static) {
        self.gates.lock().push(Box::new(gate));
    }

    /// No refresh or retry from now on, so that work comes to an end however short the intervals.
    pub fn stop_timers(&self) {
        self.context.timers_ring.store(false, Ordering::Relaxed);
    }

    /// Resolves when nothing is left to do but wait for timers. Only the in-process cluster is quick enough for this
    /// to mean that no watch event is still on its way.
    pub async fn settled(&self) {
        let mut before = None;
        loop {
            sleep(Duration::from_millis(2)).await;
            let Context { board, scheduler, .. } = &*self.context;
            let idle = scheduler.load() == (0, 0)
                && board.inboxes_are_empty()
                && board.unsynced().iter().all(|(_, failure)| failure.is_some());
            let now = idle.then(|| (self.steps(), scheduler.finished()));
            if now.is_some() && now == before {
                return;
            }
            before = now;
        }
    }

    /// Resolves, with the reason, if a part of the operator dies.
    pub async fn fault(&self) -> String {
        let mut fault = self.context.fault.subscribe();
        fault.wait_for(Option::is_some).await.ok().and_then(|why| why.clone()).unwrap_or_default()
    }

    /// Begins no further provider work, and gives what is under way `patience` to be written and reported.
    pub async fn wind_down(&self, patience: Duration) {
        self.stop_timers();
        self.context.scheduler.wind_down();
        let drained = async {
            while self.context.scheduler.load() != (0, 0) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        if tokio::time::timeout(patience, drained).await.is_err() {
            tracing::warn!("stopping with work under way; the next start takes it up");
        }
    }
}
