//! SecretStore and ClusterSecretStore: validating them, and telling their users the verdict.

mod access;
mod finalizer;
mod view;

use std::sync::Arc;

use bursar_api::store::Capabilities;
use serde::{Deserialize, Serialize};

pub use self::{
    access::{Access, Connection, Identity, access, needs},
    finalizer::tags,
    view::{Condition, Config, Maintenance, Reference, Status, Verdict, View},
};
use crate::{
    Backoff, Cause, Event, Fact, Facts, Failure, Id, Machine, Need, Ready, Reporter, Sealed, Settings, Source, Span,
    Step, Time, Urgency,
    object::Finalizer,
    record::digest,
    trust::{self, Lookup},
};

/// A failing store holds up all its users, so it is tried again sooner than they would be.
const LONGEST_BACKOFF: Span = Span::minutes(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Store {
    /// The identity that is being validated.
    validating: Option<Identity>,
    last: Option<Validated>,
    backoff: Backoff,
    reporter: Reporter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Validated {
    identity: Identity,
    at: Time,
    result: Validation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    Validate(Connection),
    WriteStatus { version: u64, status: Status },
    SetFinalizer { version: u64, finalizer: Finalizer },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Validated(Validation),
    Reported(Result<(), Failure>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Validation {
    Valid,
    Unknown(String),
    NoClient(Failure),
    Invalid(Failure),
}

impl Machine for Store {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, settings: &Settings) -> Vec<Need> {
        let view = facts.get(object).and_then(Fact::store).filter(|view| settings.serves(&view.class));
        let config = view.and_then(|view| view.config.as_ref().ok());
        let pushes = view.into_iter().flat_map(|view| finalizer::needs(object, view, settings));
        let anchors = config.iter().flat_map(|config| &config.trust).map(Lookup::need);
        config.iter().flat_map(|config| config.credentials(None)).map(Need::One).chain(anchors).chain(pushes).collect()
    }

    /// Credentials are watched only to notice changes early. Without ClusterTrustBundles, the condition says why.
    /// A cluster may lack the CRD of PushSecrets.
    fn tolerates(source: &Source) -> bool {
        source.is_on_demand() || matches!(source, Source::ClusterTrustBundle | Source::PushSecret)
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::Reported(result) => self.reporter.end(step.now, &result),
            Outcome::Validated(result) => {
                let Some(identity) = self.validating.take() else { return };
                match result {
                    Validation::Valid | Validation::Unknown(_) => self.backoff = Backoff::default(),
                    Validation::NoClient(_) | Validation::Invalid(_) => self.backoff.fail(step.now, LONGEST_BACKOFF),
                }
                self.last = Some(Validated { identity, at: step.now, result });
            }
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(view) = step.own().and_then(Fact::store).filter(|view| step.settings.serves(&view.class)) else {
            return;
        };
        self.keep_finalizer(step, view);
        let anchors = view.config.as_ref().map_or(Ok(Vec::new()), |config| trust::resolve(&config.trust, step.facts));
        let identity = Identity {
            uid: view.meta.uid.clone(),
            generation: view.meta.generation,
            credentials: digest(&(credentials_digest(view, step.facts), &anchors)),
            namespace: None,
        };
        let result = match (&view.config, &anchors) {
            (Err(failure), _) => Some(Validation::NoClient(failure.clone())),
            // Neither `NotFound`, which would pass for a missing remote value, nor an unsupported provider.
            (_, Err(failure)) => Some(Validation::NoClient(Failure::new(Cause::Misconfigured, failure))),
            // Its credentials are in each consumer's namespace, so there is nothing to try here.
            (Ok(config), _) if config.referent => Some(Validation::Valid),
            (Ok(config), Ok(anchors)) => self.validate(step, view, config, &identity, anchors),
        };
        let Some(result) = result else { return };

        let ready = condition(&result, view, step.now);
        let problem = match result {
            Validation::NoClient(failure) | Validation::Invalid(failure) => {
                Some(Failure::new(failure.cause, &ready.message))
            }
            Validation::Valid | Validation::Unknown(_) => None,
        };
        let verdict = Verdict { identity, problem, anchors: anchors.unwrap_or_default() };
        step.publish(Source::StoreVerdict.at(step.object.key.clone()), Fact::StoreVerdict(Arc::new(verdict)));
        self.report(step, view, ready);
    }
}

impl Store {
    /// Starts a validation if one is due, and returns the latest result for this very identity.
    fn validate(
        &mut self,
        step: &mut Step<'_, Effect>,
        view: &View,
        config: &Config,
        identity: &Identity,
        anchors: &[Sealed],
    ) -> Option<Validation> {
        let last = self.last.as_ref().filter(|last| last.identity == *identity);
        let urgency = match (&self.validating, last) {
            (Some(running), _) if running == identity => None,
            (Some(_), _) if self.reporter.in_flight() => None, // cancelling would lose that write's outcome
            (Some(_), _) => {
                step.cancel();
                Some(Urgency::Change)
            }
            (None, None) => {
                self.backoff = Backoff::default();
                Some(Urgency::Change)
            }
            (None, Some(_)) if self.backoff.failures > 0 => (!self.backoff.holds(step)).then_some(Urgency::Change),
            (None, Some(last)) => {
                let due = last.at + config.interval.unwrap_or(step.settings.store_interval).max(Span::SECOND);
                if step.now < due {
                    step.wake_at(due);
                }
                (step.now >= due).then_some(Urgency::Refresh)
            }
        };
        if let Some(urgency) = urgency {
            self.validating = Some(identity.clone());
            let store = step.object.clone();
            step.run(
                urgency,
                Effect::Validate(Connection {
                    store,
                    identity: identity.clone(),
                    spec: view.spec.clone(),
                    anchors: anchors.to_vec(),
                }),
            );
        }
        last.map(|last| last.result.clone())
    }

    fn report(&mut self, step: &mut Step<'_, Effect>, view: &View, ready: Ready) {
        let valid = view.config.as_ref().ok().filter(|_| &*ready.reason == "Valid");
        let capabilities: Option<Capabilities> = valid.map(|config| config.capabilities).or(view.status.capabilities);
        let status = Status { ready: Some(ready.clone()), capabilities };
        let version = view.meta.version;
        if status == view.status
            || !self.reporter.write(step, version, Urgency::Change, Effect::WriteStatus { version, status })
        {
            return;
        }
        step.event(if valid.is_some() { Event::normal } else { Event::warning }(&ready.reason, &ready.message));
        match valid.map(|config| config.maintenance) {
            Some(Maintenance::Unmaintained) => step.event(Event::warning(
                "StoreUnmaintained",
                "store isn't currently maintained. Please plan and prepare accordingly.",
            )),
            Some(Maintenance::Deprecated) => {
                step.event(Event::warning("StoreDeprecated", "the store's provider is deprecated and will be removed"));
            }
            Some(Maintenance::Quiet) | None => {}
        }
    }
}

/// Changes whenever something that the store's client was built from does.
fn credentials_digest(view: &View, facts: &Facts) -> u64 {
    let ids = view.config.iter().flat_map(|config| config.credentials(None));
    let version = |fact: &Fact| match fact.issuer_verdict() {
        Some(verdict) => verdict.serving.as_ref()?.signer,
        None => fact.meta().map(|meta| meta.version),
    };
    digest(&ids.map(|id| facts.get(&id).and_then(version)).collect::<Vec<_>>())
}

fn condition(result: &Validation, view: &View, now: Time) -> Ready {
    let (ok, reason, message) = match result {
        Validation::Valid => (true, "Valid", "store validated".into()),
        Validation::Unknown(why) => {
            (true, "ValidationUnknown", format!("could not determine validation status: {why}"))
        }
        Validation::NoClient(failure) => {
            let reason = if failure.cause == Cause::Unsupported { "ProviderNotFound" } else { "InvalidProviderConfig" };
            (false, reason, format!("unable to create client: {failure}"))
        }
        Validation::Invalid(failure) => {
            (false, "InvalidProviderConfig", format!("unable to validate store: {failure}"))
        }
    };
    Ready::after(view.status.ready.as_ref(), now, ok, reason, &message)
}
