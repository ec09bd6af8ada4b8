//! The one actor behind every kind: it gathers an object's inputs, steps its machine, logs the step and hands the
//! actions on. No handler waits for I/O.

use std::{
    collections::BTreeMap,
    mem,
    ops::Bound,
    panic::AssertUnwindSafe,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use actix::{AsyncContext, Handler, Message, SpawnHandle, WrapFuture};
use bursar_decisions::{
    Action, Actor, Fact, Id, Input, Key, Machine, Need, Seq, State, Time, Urgency,
    record::{self, Entry},
};
use bursar_storage::Mark;
use futures::FutureExt;

use super::{
    Context, Driver, Journal, Reading, Tally, Task,
    board::Answer,
    events,
    scheduler::Job,
    timers::{Firing, Timers},
};

/// Objects that one message deals with.
const CHUNK: usize = 256;
/// Sleeping is by the monotonic clock and timers are by the wall clock, so a jump goes unnoticed for this long at most.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// A singleton's step takes time for each fact. One with many rests after it, so that a burst of changes makes few.
const MANY_FACTS: usize = 256;
const REST_PER_FACT: Duration = Duration::from_micros(10);

pub struct Shell<D: Driver> {
    actor: Actor,
    context: Arc<Context>,
    driver: Arc<D>,
    objects: BTreeMap<Key, Box<Object<D::Machine>>>,
    timers: Timers,
    alarm: Option<(Time, SpawnHandle)>,
    counters: Arc<Counters>,
}

#[derive(Default)]
pub struct Counters {
    pub objects: AtomicU64,
    pub steps: AtomicU64,
}

#[derive(Default)]
struct Object<M: Machine> {
    state: State<M>,
    /// Sorted, so those for one object come first.
    needs: Vec<Need>,
    /// What has arrived since the last step. It stays here while a need is unanswered.
    held: Option<Box<Held<M>>>,
    stepped: bool,
    /// Shared with its jobs, and replaced when they are cancelled.
    cancelled: Arc<AtomicBool>,
    tally: Tally,
}

#[derive(Default)]
struct Held<M: Machine> {
    /// These are already in the state; each has its message's cause. Sorted: at a start every object holds a few.
    facts: Vec<(Id, Option<Seq>)>,
    others: Vec<Input<M>>,
}

impl<M: Machine> Held<M> {
    fn note(&mut self, id: Id, cause: Option<Seq>) {
        match self.facts.binary_search_by(|(held, _)| held.cmp(&id)) {
            Ok(index) => self.facts[index].1 = cause,
            Err(index) => self.facts.insert(index, (id, cause)),
        }
    }
}

/// There are changes in the actor's inbox on the board.
#[derive(Message)]
#[rtype(result = "()")]
pub struct Nudge;

#[derive(Message)]
#[rtype(result = "()")]
struct ReadInbox;

#[derive(Message)]
#[rtype(result = "()")]
struct Finished<O> {
    key: Key,
    cancelled: Arc<AtomicBool>,
    outcome: O,
}

/// Asks for the next objects of a checkpoint. There is no answer after the last.
#[derive(Message)]
#[rtype(result = "Option<Chunk>")]
pub struct Checkpoint {
    pub after: Option<Key>,
}

/// Asks how the next objects stand.
#[derive(Message)]
#[rtype(result = "Vec<Reading>")]
pub struct Read {
    pub after: Option<Key>,
    pub limit: usize,
}

pub struct Chunk {
    pub last: Key,
    pub seq: Seq,
    pub bytes: u64,
}

type Outcome<D> = <<D as Driver>::Machine as Machine>::Outcome;

impl<M: Machine> Object<M> {
    fn wants(&self, id: &Id, fact: &Fact) -> bool {
        if fact.failure().is_some() {
            return self.needs.iter().any(|need| *need.source() == id.source);
        }
        let (single, broad) = self.needs.split_at(self.needs.partition_point(|need| matches!(need, Need::One(_))));
        single.binary_search(&Need::One(id.clone())).is_ok() || broad.iter().any(|need| need.covers(id, fact))
    }

    /// Reads changed facts from the board, and follows the needs that they give rise to until there are no more.
    fn gather(&mut self, context: &Context, actor: Actor, own: &Id, mut changed: Vec<Id>) {
        let board = &context.board;
        loop {
            for id in changed.drain(..) {
                let (fact, cause) = board.read(&id).filter(|(fact, _)| id == *own || self.wants(&id, fact)).unzip();
                if self.state.facts.get(&id) != fact.as_ref() {
                    self.state.facts.set(&id, fact.as_ref());
                    self.held.get_or_insert_default().note(id, cause.flatten());
                }
            }
            let mut needs = M::needs(own, &self.state.facts, &context.settings);
            needs.sort_unstable();
            needs.dedup();
            if needs == self.needs {
                return;
            }
            needs.shrink_to_fit();
            let before = mem::replace(&mut self.needs, needs);
            for need in self.needs.iter().filter(|need| before.binary_search(need).is_err()) {
                changed.extend(board.subscribe(need, actor, &own.key));
            }
            let mut dropped = before.iter().filter(|need| self.needs.binary_search(need).is_err()).peekable();
            if dropped.peek().is_some() {
                dropped.for_each(|need| board.unsubscribe(need, actor, &own.key));
                changed.extend(self.state.facts.iter().map(|(id, _)| id.clone()));
            }
        }
    }

    /// Nothing is decided on a partial view.
    fn may_decide(&self, context: &Context, own: &Id) -> bool {
        let answered = |need: &Need| match context.board.answer(need.source(), Some(need)) {
            Answer::Pending => false,
            Answer::Given => true,
            Answer::Unavailable => M::tolerates(need.source()),
        };
        context.board.answer(&own.source, None) == Answer::Given && self.needs.iter().all(answered)
    }
}

impl<D: Driver> Shell<D> {
    pub fn new(actor: Actor, context: Arc<Context>, driver: Arc<D>, counters: Arc<Counters>) -> Self {
        Self { actor, context, driver, objects: BTreeMap::new(), timers: Timers::default(), alarm: None, counters }
    }

    fn wake(
        &mut self,
        key: &Key,
        changed: Vec<Id>,
        input: Option<Input<D::Machine>>,
        now: Time,
        mailbox: &mut actix::Context<Self>,
    ) {
        let own = self.actor.object(key.clone());
        let object = self.objects.entry(key.clone()).or_insert_with(|| {
            self.counters.objects.fetch_add(1, Ordering::Relaxed);
            Box::default()
        });
        object.gather(&self.context, self.actor, &own, changed);
        if input.is_some() || !object.stepped {
            object.held.get_or_insert_default().others.extend(input);
        }
        let gone = !self.actor.is_singleton() && object.state.facts.get(&own).is_none();
        let worth_a_step = object.held.is_some() && (object.stepped || !gone);
        if worth_a_step && object.may_decide(&self.context, &own) {
            self.step(&own, now, mailbox);
        } else if worth_a_step {
            return;
        }
        if gone {
            self.objects.remove(key);
            self.counters.objects.fetch_sub(1, Ordering::Relaxed);
            self.driver.forget(&own);
        }
    }

    fn step(&mut self, own: &Id, now: Time, mailbox: &mut actix::Context<Self>) {
        let (actor, context, driver) = (self.actor, &self.context, &self.driver);
        let Some(object) = self.objects.get_mut(&own.key) else { return };
        let Held { facts, others } = *object.held.take().unwrap_or_default();
        let facts =
            facts.into_iter().map(|(id, cause)| Input::Fact { fact: object.state.facts.get(&id).cloned(), id, cause });
        let inputs: Vec<_> = facts.chain(others).collect();

        let first = !mem::replace(&mut object.stepped, true);
        let mut bytes = Journal::begin(now, Entry::Step { actor, key: own.key.clone(), first });
        record::encode(&inputs, &mut bytes);
        let timer = object.state.timer;
        let ended = inputs.iter().filter(|input| matches!(input, Input::Outcome(_))).count();
        let actions = object.state.step(own, &context.settings, now, inputs);
        record::encode(&actions, &mut bytes);
        let seq = context.journal.0.append(Mark::Plain, &bytes);
        self.counters.steps.fetch_add(1, Ordering::Relaxed);
        tracing::trace!(seq, object = ?own, ?actions, "step");

        let fact = object.state.facts.get(own);
        object.tally.note(now, ended, &actions, fact);
        for action in actions {
            match action {
                Action::Run(urgency, effect) => {
                    let task = driver.prepare(own, fact, effect);
                    let reply = (own.key.clone(), object.cancelled.clone(), mailbox.address());
                    submit(context, actor, urgency, seq, task, reply);
                }
                Action::Cancel => mem::take(&mut object.cancelled).store(true, Ordering::Relaxed),
                Action::Event(event) => {
                    events::emit(context, own, fact.and_then(Fact::meta).map(|meta| meta.uid.clone()), event)
                }
                Action::Publish(id, fact) => context.board.publish(&id, fact, seq),
                Action::Wake(new) => self.timers.replace(&own.key, timer, new),
            }
        }
        let facts = object.state.facts.iter().len();
        if actor.is_singleton() && facts >= MANY_FACTS {
            mailbox.wait(tokio::time::sleep(REST_PER_FACT * facts as u32).into_actor(self));
        }
    }

    fn ring(&mut self, mailbox: &mut actix::Context<Self>) {
        if !self.context.timers_ring.load(Ordering::Relaxed) {
            return;
        }
        self.alarm = None;
        let now = self.context.clock.now();
        for (key, firing) in self.timers.fire(now) {
            let changed = self.context.board.take_changes_of(self.actor, &key);
            let input = if firing == Firing::Own { Input::Timer } else { Input::Joined };
            self.wake(&key, changed, Some(input), now, mailbox);
        }
        self.set_alarm(mailbox);
    }

    fn set_alarm(&mut self, mailbox: &mut actix::Context<Self>) {
        let Some(next) = self.timers.next().filter(|next| self.alarm.is_none_or(|(set, _)| *next < set)) else {
            return;
        };
        let sleep = LONGEST_SLEEP.min((next - self.context.clock.now()).into());
        if let Some((_, earlier)) = self.alarm.replace((next, mailbox.run_later(sleep, Self::ring))) {
            mailbox.cancel_future(earlier);
        }
    }
}

fn submit<D: Driver>(
    context: &Arc<Context>,
    actor: Actor,
    urgency: Urgency,
    step: Seq,
    Task { lane, start }: Task<Outcome<D>>,
    (key, cancelled, address): (Key, Arc<AtomicBool>, actix::Addr<Shell<D>>),
) {
    let (shared, flag) = (context.clone(), cancelled.clone());
    let start = Box::new(move || {
        async move {
            if lane.writes() {
                shared.journal.explained(step).await;
                if !shared.leadership.leads() {
                    return shared.fail("lost the Lease: it had run out when a write was to begin".into());
                }
            }
            match AssertUnwindSafe(start()).catch_unwind().await {
                // Awaited, so that the job keeps its place until what follows from it has been queued.
                Ok(outcome) => drop(address.send(Finished { key, cancelled, outcome }).await),
                Err(_) => shared.fail(format!("an effect of {actor:?} {key} panicked")),
            }
        }
        .boxed()
    });
    context.scheduler.submit(Some(actor), lane, urgency, Job { cancelled: flag, start });
}

impl<D: Driver> actix::Actor for Shell<D> {
    type Context = actix::Context<Self>;

    fn started(&mut self, mailbox: &mut Self::Context) {
        // The scheduler bounds the outcomes in flight, and the board the nudges.
        mailbox.set_mailbox_capacity(0);
        self.context.board.register(self.actor, mailbox.address().recipient());
    }
}

/// actix does not restart an actor after a panic; it just drops it.
impl<D: Driver> Drop for Shell<D> {
    fn drop(&mut self) {
        self.context.fail(format!("the {:?} actor stopped", self.actor));
    }
}

impl<D: Driver> Handler<Nudge> for Shell<D> {
    type Result = ();

    /// Outcomes in the mailbox go first, so that a write's outcome and the facts that it changed make one step.
    fn handle(&mut self, Nudge: Nudge, mailbox: &mut Self::Context) {
        mailbox.notify(ReadInbox);
    }
}

impl<D: Driver> Handler<ReadInbox> for Shell<D> {
    type Result = ();

    fn handle(&mut self, ReadInbox: ReadInbox, mailbox: &mut Self::Context) {
        let now = self.context.clock.now();
        let changes = self.context.board.take_changes(self.actor, CHUNK);
        let more = changes.len() == CHUNK;
        for (key, changed) in changes {
            self.wake(&key, changed, None, now, mailbox);
        }
        // In between, effects start and the log catches up, which a whole cluster's worth at once would overrun.
        if more {
            let (journal, address) = (self.context.journal.clone(), mailbox.address());
            tokio::spawn(async move {
                journal.explained(journal.0.next_seq() - 1).await;
                address.do_send(ReadInbox);
            });
        }
        self.set_alarm(mailbox);
    }
}

impl<D: Driver> Handler<Finished<Outcome<D>>> for Shell<D> {
    type Result = ();

    fn handle(&mut self, Finished { key, cancelled, outcome }: Finished<Outcome<D>>, mailbox: &mut Self::Context) {
        if !cancelled.load(Ordering::Relaxed) {
            let changed = self.context.board.take_changes_of(self.actor, &key);
            self.wake(&key, changed, Some(Input::Outcome(outcome)), self.context.clock.now(), mailbox);
            self.set_alarm(mailbox);
        }
    }
}

impl<D: Driver> Handler<Read> for Shell<D> {
    type Result = Vec<Reading>;

    fn handle(&mut self, Read { after, limit }: Read, _: &mut Self::Context) -> Vec<Reading> {
        let rest = self.objects.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        let readings = rest.filter_map(|(key, object)| {
            let fact = object.state.facts.get(&self.actor.object(key.clone()))?.clone();
            Some(Reading { key: key.clone(), fact, tally: object.tally })
        });
        readings.take(limit).collect()
    }
}

impl<D: Driver> Handler<Checkpoint> for Shell<D> {
    type Result = Option<Chunk>;

    fn handle(&mut self, Checkpoint { after }: Checkpoint, _: &mut Self::Context) -> Option<Chunk> {
        let rest = self.objects.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
        rest.filter(|(_, object)| object.stepped).take(CHUNK).fold(None, |chunk: Option<Chunk>, (key, object)| {
            let entry = Entry::Checkpoint { actor: self.actor, key: key.clone() };
            let mut bytes = Journal::begin(self.context.clock.now(), entry);
            record::encode(&object.state.checkpoint(), &mut bytes);
            let seq = self.context.journal.0.append(Mark::Plain, &bytes);
            Some(Chunk { last: key.clone(), seq, bytes: chunk.map_or(0, |chunk| chunk.bytes) + bytes.len() as u64 })
        })
    }
}
