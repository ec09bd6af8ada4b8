//! How an object is doing and, when that is badly, why and what would help.

use bursar_decisions::{Cause, Failure};
use serde::{Deserialize, Serialize};

use crate::{
    account::{Account, Setback},
    chain, kinds,
    ledger::Ledger,
    words::{listed, named},
};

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
    pub class: Cause,
    /// The same for all objects that suffer from the same kind of thing.
    pub topic: String,
    /// The object at the root of it.
    pub culprit: String,
    pub cause: String,
    pub fix: String,
}

impl Diagnosis {
    /// What the class of a failure says by itself.
    pub(crate) fn of(account: &Account, Failure { cause, message }: &Failure) -> Self {
        let (cause, names_a_flag) = (*cause, message.contains(" --"));
        let class = if cause == Cause::Misconfigured && names_a_flag { Cause::Unsupported } else { cause };
        let (topic, fix) = match class {
            Cause::Unsupported if names_a_flag => ("A setting forbids it", "Change that setting, or do without."),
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
        Self {
            class,
            topic: topic.into(),
            culprit: account.object.to_string(),
            cause: message.clone(),
            fix: fix.into(),
        }
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    /// If the cause names an object that is referred to and absent, the fix is to create that.
    pub(crate) fn or_create(self, ledger: &Ledger, account: &Account) -> Self {
        let missing = chain::missing(ledger, account).into_iter().filter(|id| self.cause.contains(&*id.key.name));
        match &missing.map(|id| named(&id)).collect::<Vec<_>>()[..] {
            [] => self,
            missing => self.fix(format!("Create {}, or correct the reference to it.", listed(missing))),
        }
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
    // A condition that holds has the last word, unless it is the status that cannot be written.
    let is_moot = |setback: &&Setback| condition.as_ref().is_some_and(|ready| ready.ok) && !setback.is_of_own_object();
    let setback = account.setback.as_ref().filter(|setback| !is_moot(setback)).map(|setback| match complaint {
        // The failure has the class, and the condition the fuller message.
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
        let known = setback.as_ref().map(|failure| Diagnosis::of(account, failure));
        known.or(unexplained).map(|diagnosis| diagnosis.or_create(ledger, account))
    };
    (Health::Failing, kinds::diagnose(ledger, account, setback.as_ref()).or_else(generic))
}
