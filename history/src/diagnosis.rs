//! How an object is doing and, when that is badly, why and what would help.

use bursar_decisions::{Cause, Failure};
use serde::{Deserialize, Serialize};

use crate::{account::Account, kinds, ledger::Ledger};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Health {
    Failing,
    /// It has no verdict yet.
    Pending,
    Ready,
    /// Another operator's.
    Unserved,
    Gone,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The same for all objects that suffer from the same kind of thing.
    pub topic: String,
    /// The object at the root of it.
    pub culprit: String,
    pub cause: String,
    pub fix: String,
}

impl Diagnosis {
    /// What the class of a failure says by itself.
    pub fn of(account: &Account, Failure { cause, message }: &Failure) -> Self {
        let (topic, fix) = match cause {
            Cause::NotFound => ("Something is missing", "Create what is missing, or correct the reference to it."),
            Cause::Unsupported => ("Not supported", "Use a provider or option that bursar supports."),
            Cause::Misconfigured => ("A manifest is wrong", "Correct the manifest; an edit is acted on at once."),
            Cause::Denied => ("A provider refuses access", "Renew the credential, or grant it access at the provider."),
            Cause::Throttled => ("A provider is throttling", "Raise the provider's quota, or refresh less often."),
            Cause::Unavailable => ("A server is unreachable", "Check that the server is up, and its address and CA."),
            Cause::Content => ("A value is not as expected", "Correct the value, or what the manifest expects of it."),
            Cause::Template => ("A template fails", "Correct the template; an edit is acted on at once."),
            Cause::Conflict => ("Another writer interferes", "Find what else keeps writing the object, and stop it."),
            Cause::Forbidden => ("bursar lacks a permission", "Grant bursar's ServiceAccount that permission."),
            Cause::Rejected => ("The API server refuses it", "Change the manifest so that the result is valid."),
            Cause::Immutable => ("A target is immutable", "Delete the target to have it made anew, or rename it."),
            Cause::Ownership => ("A target has another owner", "Give each object a target of its own."),
        };
        Self { topic: topic.into(), culprit: account.object.to_string(), cause: message.clone(), fix: fix.into() }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }
}

pub fn examine(ledger: &Ledger, account: &Account) -> (Health, Option<Diagnosis>) {
    if account.is_gone() {
        return (Health::Gone, None);
    }
    if !kinds::is_served(ledger, account) {
        return (Health::Unserved, None);
    }
    let condition = account.condition();
    let complaint = condition.as_ref().filter(|ready| !ready.ok);
    // The failure behind the condition has the class, and the condition the fuller message.
    let setback = account.setback.as_ref().map(|setback| match complaint {
        Some(ready) if ready.message.ends_with(&setback.failure.message) => {
            Failure::new(setback.failure.cause, &ready.message)
        }
        _ => setback.failure.clone(),
    });
    if complaint.is_none() && setback.is_none() {
        let has_verdict = condition.is_some() || !kinds::reports(account.object.kind);
        return (if has_verdict { Health::Ready } else { Health::Pending }, None);
    }
    let generic = || {
        let unexplained = complaint.map(|ready| Diagnosis {
            topic: ready.reason.to_string(),
            ..Diagnosis::of(account, &Failure::new(Cause::Misconfigured, &ready.message))
        });
        setback.as_ref().map(|failure| Diagnosis::of(account, failure)).or(unexplained)
    };
    (Health::Failing, kinds::diagnose(ledger, account, setback.as_ref()).or_else(generic))
}
