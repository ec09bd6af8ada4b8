//! Stores, for their own sake and as the cause of their users' trouble.

use bursar_decisions::{
    Cause, Event, Fact, Failure, Id, Source,
    store::{self, Access, Outcome, Validation, View},
};

use super::Narrator;
use crate::{
    Diagnosis, Tone,
    account::{Account, Change},
    chronicle::Lines,
    diagnosis::examine,
    ledger::Ledger,
    moment::Moment,
    words::{listed, named},
};

pub struct Validations;

impl Narrator for Validations {
    fn note(&mut self, _: &Account, moment: &Moment, _: &[Change], lines: &mut Lines) {
        if moment.outcomes().any(|outcome| matches!(outcome, Outcome::Validated(Validation::Valid))) {
            lines.say(Tone::Routine, "Validated");
        }
    }

    fn covers(&self, event: &Event) -> bool {
        !event.reason.starts_with("Store")
    }
}

fn access(ledger: &Ledger, user: &Account, store: &Id) -> Access {
    store::access(store, &user.id.key.namespace, &user.facts, &ledger.settings)
}

pub fn are_ours(ledger: &Ledger, user: &Account, stores: &[Id]) -> bool {
    let is_ours = |store| access(ledger, user, store) != Access::Foreign;
    if stores.is_empty() { ledger.settings.serves("") } else { stores.iter().all(is_ours) }
}

pub fn diagnose(ledger: &Ledger, account: &Account, view: &View, setback: Option<&Failure>) -> Option<Diagnosis> {
    let verdict = account.published.iter().find_map(|(_, fact)| fact.store_verdict()?.problem.as_ref());
    let diagnosis = Diagnosis::of(account, verdict.or(setback)?);
    let diagnosis = if diagnosis.class == Cause::Denied { diagnosis.fix(renewal(view, None)) } else { diagnosis };
    Some(diagnosis.or_create(ledger, account))
}

/// How to get a store's login accepted again.
pub fn renewal(view: &View, user: Option<&Account>) -> String {
    let ids = view.config.iter().flat_map(|config| {
        config
            .credentials(None)
            .chain(user.into_iter().flat_map(|user| config.credentials(Some(&user.id.key.namespace))))
    });
    let credentials: Vec<_> =
        ids.filter(|id| matches!(id.source, Source::Secret | Source::ServiceAccount)).map(|id| named(&id)).collect();
    match credentials[..] {
        [] => "Grant the store's identity access at the provider.".into(),
        _ => format!(
            "The provider refuses the credential from {}. If it has expired or was revoked, replace it there, which \
             is acted on at once; otherwise grant it access at the provider.",
            listed(&credentials)
        ),
    }
}

/// Why one of `stores` cannot be used, if one cannot.
pub fn obstacle(ledger: &Ledger, user: &Account, stores: &[Id]) -> Option<Diagnosis> {
    stores.iter().find_map(|id| {
        let Access::Refused(failure) = access(ledger, user, id) else { return None };
        let own = Diagnosis { culprit: named(id), ..Diagnosis::of(user, &failure) };
        let root = ledger.account_of(id).and_then(|store| examine(ledger, store).1);
        Some(match (user.facts.get(id), root) {
            (None, _) if user.facts.unavailable(&id.source).is_some() => own,
            (None, _) => Diagnosis { topic: "A store does not exist".into(), ..own }
                .fix(format!("Create {}, or correct the name and the kind in the reference to it.", named(id))),
            _ if failure.message.ends_with("spec.condition") => {
                Diagnosis { topic: "A store does not admit the namespace".into(), ..own }
                    .fix(format!("Admit the namespace in spec.conditions of {}, or use another store.", named(id)))
            }
            (_, Some(root)) => Diagnosis { cause: format!("{} is not Ready: {}", named(id), root.cause), ..root },
            (_, None) => own,
        })
    })
}

/// Lays a failure to reach a provider at the door of the store that its message names.
pub fn blame(user: &Account, stores: &[Id], failure: &Failure) -> Option<Diagnosis> {
    let id = stores.iter().find(|id| stores.len() == 1 || failure.message.contains(&id.to_string()))?;
    let diagnosis = Diagnosis { culprit: named(id), ..Diagnosis::of(user, failure) };
    match failure.cause {
        Cause::Denied => Some(diagnosis.fix(renewal(user.facts.get(id).and_then(Fact::store)?, Some(user)))),
        Cause::Throttled | Cause::Unavailable if failure.message.contains(&id.to_string()) => Some(diagnosis),
        _ => None,
    }
}

/// The stores whose verdict `user` is waiting for.
pub fn awaited(ledger: &Ledger, user: &Account, stores: &[Id]) -> Vec<String> {
    let pending = stores.iter().filter(|id| access(ledger, user, id) == Access::Pending);
    pending.map(|id| format!("It waits for {} to be validated.", named(id))).collect()
}
