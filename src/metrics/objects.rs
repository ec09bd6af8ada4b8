//! The series of single objects, under ESO's names where it has them.

use std::sync::Arc;

use bursar_actors::shell::{Board, Reading};
use bursar_decisions::{Actor, Fact, Settings};

use super::text::{Text, Type};

/// Objects in one piece of the answer.
const PIECE: usize = 256;

#[derive(Clone, Copy)]
enum Family {
    Condition,
    Duration,
    Calls,
    Errors,
    LastSuccess,
}

impl Family {
    fn of(actor: Actor) -> &'static [Self] {
        match actor {
            Actor::ExternalSecret => &[Self::Condition, Self::Duration, Self::Calls, Self::Errors, Self::LastSuccess],
            Actor::ClusterTrustBundle | Actor::GeneratorState | Actor::Restart => &[],
            _ => &[Self::Condition, Self::Duration],
        }
    }

    fn describe(self) -> (&'static str, Type, &'static str) {
        match self {
            Self::Condition => ("status_condition", Type::Gauge, "1 for the status that the condition has."),
            Self::Duration => ("reconcile_duration", Type::Gauge, "Nanoseconds that the last round of work took."),
            Self::Calls => ("sync_calls_total", Type::Counter, "Rounds of work."),
            Self::Errors => ("sync_calls_error", Type::Counter, "Rounds of work that left the object not Ready."),
            Self::LastSuccess => ("last_success_timestamp_seconds", Type::Gauge, "When the last good sync began."),
        }
    }

    fn write(self, text: &mut Text, metric: &str, Reading { key, fact, tally }: &Reading) {
        let [name, namespace] = [("name", &*key.name), ("namespace", &*key.namespace)];
        let value = match self {
            Self::Condition => {
                let condition = if fact.bundle().is_some() { "Synced" } else { "Ready" };
                let Some(ready) = is_ready(fact) else { return };
                for (status, ok) in [("False", false), ("True", true)] {
                    let labels = [("condition", condition), name, namespace, ("status", status)];
                    text.sample(metric, &labels, u8::from(ready == ok));
                }
                return;
            }
            Self::Duration => (tally.rounds > 0).then(|| i64::from(tally.last_round_micros) * 1000),
            Self::Calls => Some(tally.rounds.into()),
            Self::Errors => Some(tally.failed_rounds.into()),
            Self::LastSuccess => {
                fact.external_secret().and_then(|view| Some(view.status.synced.as_ref()?.at.seconds()))
            }
        };
        if let Some(value) = value {
            text.sample(metric, &[name, namespace], value);
        }
    }
}

/// `None` until the status says.
fn is_ready(fact: &Fact) -> Option<bool> {
    let Some(domain) = fact.federation_domain() else { return Some(fact.ready()?.ok) };
    // A CRD may keep either form of its status.
    match (&*domain.status.phase, &domain.status.summary) {
        ("", summary) => Some(&*summary.as_ref()?.status == "Success"),
        (phase, _) => Some(phase == "Ready"),
    }
}

/// Whether the object is this operator's to report. Another class's is reported by the operator that serves it.
pub fn is_ours(fact: &Fact, board: &Board, settings: &Settings) -> bool {
    match fact {
        Fact::Store(store) => settings.serves(&store.class),
        Fact::ExternalSecret(view) if view.stores.is_empty() => settings.serves(""),
        Fact::ExternalSecret(view) => view
            .stores
            .iter()
            .all(|id| board.get(id).map_or(settings.serves(""), |store| is_ours(&store, board, settings))),
        Fact::PushSecret(view) => {
            let mut named = view.stores.iter().filter_map(|choice| board.get(&choice.named()?)).peekable();
            named.peek().is_none() || named.any(|store| is_ours(&store, board, settings))
        }
        _ => true,
    }
}

/// The text is made piece by piece as it is sent, so that it is never in memory whole.
pub fn pieces(actor: Actor, readings: Vec<Reading>) -> impl Iterator<Item = String> {
    let (readings, kind) = (Arc::new(readings), actor.source().kind().to_lowercase());
    Family::of(actor).iter().flat_map(move |family| {
        let (suffix, r#type, help) = family.describe();
        let (readings, metric) = (readings.clone(), format!("{kind}_{suffix}"));
        (0..readings.len()).step_by(PIECE).map(move |start| {
            let mut text = Text::default();
            if start == 0 {
                text.heading(&metric, r#type, help);
            }
            readings[start..].iter().take(PIECE).for_each(|reading| family.write(&mut text, &metric, reading));
            text.0
        })
    })
}
