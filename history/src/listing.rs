//! The records themselves, one line each.

use std::ops::ControlFlow;

use bursar_decisions::{
    Actor, Machine, Seq, Severity, Time, Visitor,
    record::{DecodeError, Entry},
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Error, Filter, Object, Record, Records,
    account::is_setback,
    moment::{Moment, Opaque},
    read,
    words::{listed, named, rfc3339},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub filter: Filter,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Only steps with a failed effect or a warning.
    pub failures: bool,
    /// Also the records of checkpoints.
    pub checkpoints: bool,
    /// Whether lines carry their inputs and actions in full.
    pub detail: bool,
}

#[derive(Debug, Serialize)]
pub struct Line {
    pub seq: Seq,
    #[serde(with = "rfc3339")]
    pub time: Time,
    #[serde(flatten)]
    pub object: Option<Object>,
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Value>,
}

pub struct Listed {
    /// Where to go on, or `None` once `until` has passed or `visit` has had enough.
    pub next: Option<Seq>,
    pub damage: Vec<String>,
}

pub fn list(
    records: &dyn Records,
    from: Seq,
    options: &Options,
    mut visit: impl FnMut(Line) -> ControlFlow<()>,
) -> Result<Listed, Error> {
    let mut next = Some(from);
    let damage = read(records, from, |record| {
        next = Some(record.seq + 1);
        let flow = match options.until {
            Some(until) if record.time.whole() > until => ControlFlow::Break(()),
            _ => line(record, options)?.map_or(ControlFlow::Continue(()), &mut visit),
        };
        next = next.filter(|_| flow.is_continue());
        Ok(flow)
    })?;
    Ok(Listed { next, damage })
}

fn line(record: &Record<'_>, options: &Options) -> Result<Option<Line>, DecodeError> {
    let is_checkpoint = !matches!(record.entry, Entry::Step { .. } | Entry::Epoch { .. } | Entry::Token(_));
    if options.since.is_some_and(|since| record.time < since) || (is_checkpoint && !options.checkpoints) {
        return Ok(None);
    }
    let (seq, time) = (record.seq, record.time);
    if let Entry::Token(token) = &record.entry {
        let (actor, key) = (Actor::FederationDomain, &token.domain);
        let is_shown = options.filter.admits(actor, key) && (!options.failures || token.is_refusal());
        let (object, summary) = (Some(Object::new(actor, key)), token.to_string());
        return Ok(is_shown.then(|| Line { seq, time, object, summary, inputs: Vec::new(), actions: Vec::new() }));
    }
    let Some((actor, key)) = record.object() else {
        let summary = match &record.entry {
            Entry::Epoch { build, settings } => format!("bursar {build} started with {settings}"),
            Entry::CheckpointBegin { .. } => "a checkpoint begins".into(),
            _ => "the checkpoint is complete".into(),
        };
        let line = Line { seq, time, object: None, summary, inputs: Vec::new(), actions: Vec::new() };
        return Ok((options.filter == Filter::default() && !options.failures).then_some(line));
    };
    if !options.filter.admits(actor, key) {
        return Ok(None);
    }
    let moment = Moment::decode(actor, record)?;
    if options.failures && !has_failure(&moment) {
        return Ok(None);
    }
    let summary = if is_checkpoint { "checkpoint".into() } else { summary(&moment) };
    let (inputs, actions) = if options.detail { actor.visit(Detail(record))? } else { Default::default() };
    Ok(Some(Line { seq, time, object: Some(Object::new(actor, key)), summary, inputs, actions }))
}

fn has_failure(moment: &Moment) -> bool {
    moment.events.iter().any(|event| event.severity == Severity::Warning)
        || moment.outcomes.iter().any(|outcome| outcome.failures().iter().any(is_setback))
}

/// `inputs => actions`.
fn summary(moment: &Moment) -> String {
    let facts = moment.facts.iter().map(|arrival| {
        let cause = arrival.cause.map(|seq| format!(" from record {seq}")).unwrap_or_default();
        format!("{} {}{cause}", if arrival.fact.is_some() { "saw" } else { "lost" }, named(&arrival.id))
    });
    let outcomes = moment.outcomes.iter().map(|outcome| match outcome.failures().first() {
        Some(failure) => format!("{} failed ({failure})", outcome.name()),
        None => outcome.name(),
    });
    let inputs: Vec<_> = moment.rang.then(|| "timer".into()).into_iter().chain(outcomes).chain(facts).collect();

    let mut actions: Vec<String> = moment.cancelled.then(|| "cancel".into()).into_iter().collect();
    actions.extend(moment.effects.iter().map(|effect| effect.name()));
    actions.extend(moment.events.iter().map(|event| format!("Event {} ({})", event.reason, event.message)));
    let published = moment.published.iter();
    actions.extend(
        published.map(|(id, fact)| format!("{} {}", if fact.is_some() { "publish" } else { "withdraw" }, named(id))),
    );
    actions.extend(moment.timer.flatten().map(|timer| format!("wake at {}", timer.at)));
    let [inputs, actions] =
        [inputs, actions].map(|list| if list.is_empty() { "nothing".into() } else { listed(&list) });
    format!("{inputs} => {actions}")
}

struct Detail<'a>(&'a Record<'a>);

impl Visitor for Detail<'_> {
    type Output = Result<(Vec<Value>, Vec<Value>), DecodeError>;

    fn visit<M: Machine>(self) -> Self::Output {
        let (inputs, actions) = self.0.body::<M>()?;
        Ok((inputs.iter().map(Opaque::json).collect(), actions.iter().map(Opaque::json).collect()))
    }
}
