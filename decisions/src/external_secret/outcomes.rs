//! What the outcome of an effect teaches a pass, and the Events that it calls for.

use super::{
    Change, Effect, Outcome, View, Why,
    pass::{Doing, Pass},
    wording::{self, Success},
};
use crate::{Cause, Event, Fact, Step};

/// A write that meets more conflicts than this in one pass counts as failed.
const MOST_CONFLICTS: u8 = 5;

/// Adds an outcome to what the pass has learnt, and announces what changed in the cluster.
pub fn note(step: &mut Step<'_, Effect>, pass: &mut Pass, outcome: Outcome) {
    let Some(doing) = pass.in_flight.take() else { return };
    let result = match outcome {
        Outcome::Fetched(result) => result.map(|fetched| pass.fetched = Some(fetched)),
        Outcome::Inspected(result) => result.map(|live| pass.inspected = Some(live.map(Box::new))),
        Outcome::Written(result) => result.map(|written| {
            pass.written = Some(written.version);
            announce(step, pass, doing, Some(&written.change));
        }),
        Outcome::Deleted(result) => result.map(|()| {
            if let Doing::Delete(version) | Doing::DeleteOrphan(version) = doing {
                pass.deleted.push(version);
            }
            announce(step, pass, doing, None);
        }),
        Outcome::StatusWritten(_) | Outcome::FinalizerSet(_) => Ok(()),
    };
    match result {
        Err(failure) if failure.cause == Cause::Conflict && pass.conflicts < MOST_CONFLICTS => {
            (pass.conflicts, pass.inspected) = (pass.conflicts + 1, None);
        }
        Err(failure) => pass.failed = Some(Box::new((doing, failure))),
        Ok(()) => {}
    }
}

fn announce(step: &mut Step<'_, Effect>, pass: &Pass, doing: Doing, change: Option<&Change>) {
    let Some(View { plan: Ok(plan), status, .. }) = step.own().and_then(Fact::external_secret).map(|view| &**view)
    else {
        return;
    };
    let (reason, message) = match (doing, change) {
        _ if pass.why == Why::Deleting => return,
        (Doing::Delete(_), _) => ("Deleted", Success::Deleted.message(false)),
        (Doing::DeleteOrphan(_), _) => {
            return step.event(Event::normal("Deleted", "secret deleted because it was orphaned"));
        }
        (_, Some(Change::Created { .. })) if status.synced.is_some() => ("Created", "secret created"),
        (_, Some(Change::Updated { .. })) => ("Updated", "secret updated"),
        _ => return,
    };
    step.event(Event::normal(reason, &wording::happened(reason, plan, message)));
    for entry in pass.fetched.iter().flat_map(|fetched| &fetched.missing) {
        step.event(Event::normal("MissingProviderSecret", &format!("secret does not exist at provider using {entry}")));
    }
}
