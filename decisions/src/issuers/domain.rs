//! One FederationDomain: its signing keys, its claim to be served, and its status.
//!
//! A standby's writes never end, so neither reading keys nor claiming waits for one. One write is under way at most.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Algorithm, Claim, KeyChange, Keys, Status, Url, View, status::Findings, verdict_of};
use crate::{
    Backoff, Cause, Event, Fact, Facts, Failure, Id, Key, Machine, Need, Reporter, Settings, Source, Span, Step,
    Urgency, record::digest,
};

const LONGEST_BACKOFF: Span = Span::minutes(1);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Domain {
    /// The last that could be read. They stay in use while their Secret is damaged or out of reach.
    keys: Option<Keys>,
    /// The version of the Secret that the last read was for.
    read_for: Option<u64>,
    reading: Attempt,
    writing: Attempt,
    /// Until then the issuer waits, so that a replica that starts never answers without its keys.
    has_claimed: bool,
    reporter: Reporter,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Attempt {
    in_flight: bool,
    failure: Option<Failure>,
    backoff: Backoff,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    ReadKeys,
    CreateKeys(Algorithm),
    ChangeKeys { from: Keys, change: KeyChange },
    WriteStatus { version: u64, status: Status },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    KeysRead(Result<Keys, Failure>),
    KeysWritten(Result<(), Failure>),
    Reported(Result<(), Failure>),
}

/// The Secret that holds a domain's keys.
pub fn keys_secret(domain: &Key) -> Id {
    Source::IssuerSecret.at(domain.sibling(&format!("{}-jwks", domain.name).into()))
}

impl Machine for Domain {
    type Effect = Effect;
    type Outcome = Outcome;

    fn needs(object: &Id, facts: &Facts, _: &Settings) -> Vec<Need> {
        let needs = || [keys_secret(&object.key), verdict_of(&object.key.name)].map(Need::One).into();
        facts.get(object).map_or(Vec::new(), |_| needs())
    }

    fn tolerates(source: &Source) -> bool {
        *source == Source::IssuerSecret
    }

    fn absorb(&mut self, step: &mut Step<'_, Effect>, outcome: Outcome) {
        match outcome {
            Outcome::KeysRead(result) => {
                self.reading.end(step, result.as_ref().err());
                self.keys = result.ok().or(self.keys.take());
            }
            Outcome::KeysWritten(result) => self.writing.end(step, result.as_ref().err()),
            Outcome::Reported(result) => self.reporter.end(step.now, &result),
        }
    }

    fn decide(&mut self, step: &mut Step<'_, Effect>) {
        let Some(view) = step.own().and_then(Fact::federation_domain).filter(|view| !view.meta.deleting) else {
            return;
        };
        let url = match &view.spec {
            Ok(spec) => Url::check(&spec.issuer),
            Err(failure) => Url { address: None, problem: Some(failure.message.clone()) },
        };
        let unreachable = step.facts.unavailable(&Source::IssuerSecret);
        if unreachable.is_none() {
            self.keep_keys(step, url.problem.is_none());
        }
        self.has_claimed |= !self.reading.in_flight && !self.reading.failure.as_ref().is_some_and(super::is_outage);
        if !self.has_claimed {
            return;
        }
        let claim = self.claim(view, &url);
        let verdict = step.facts.get(&verdict_of(&step.object.key.name)).and_then(Fact::issuer_verdict);
        let verdict = verdict.filter(|verdict| verdict.revision == claim.revision);
        step.publish(
            Source::IssuerClaim.at(Key::cluster(step.object.key.name.clone())),
            Fact::IssuerClaim(claim.into()),
        );

        let Some(verdict) = verdict.filter(|_| !self.reading.in_flight && !self.writing.in_flight) else { return };
        let key_problem = unreachable.or(self.reading.lasting_failure()).or(self.writing.lasting_failure());
        let findings = Findings {
            view,
            url: &url,
            verdict,
            keys_secret: &keys_secret(&step.object.key).key.name,
            has_keys: self.keys.is_some(),
            key_problem,
        };
        if let Some(status) = findings.status(step.now).filter(|status| !view.status.says(status)) {
            let (version, events) = (view.meta.version, findings.events(&status));
            if self.reporter.write(step, version, Urgency::Change, Effect::WriteStatus { version, status }) {
                events.into_iter().for_each(|event| step.event(event));
            }
        }
    }
}

impl Domain {
    fn keep_keys(&mut self, step: &mut Step<'_, Effect>, wanted: bool) {
        if self.reading.in_flight {
            return;
        }
        let secret = keys_secret(&step.object.key);
        let stored = step.facts.get(&secret).and_then(Fact::meta).map(|meta| meta.version);
        if stored != self.read_for {
            self.read_for = stored;
            self.reading = Attempt::default();
            // A write for an older version can only fail, and a standby would make its key on coming to lead.
            if std::mem::take(&mut self.writing).in_flight {
                step.cancel();
            }
            if stored.is_some() {
                return self.reading.begin(step, Urgency::Change, Effect::ReadKeys);
            }
            // Deleting the Secret is how keys are revoked, so they go at once.
            if self.keys.take().is_some() {
                let message = format!("{secret} was deleted: tokens signed with its keys no longer verify");
                step.event(Event::warning("SigningKeysLost", &message));
            }
        }
        match &self.reading.failure {
            // Damage lasts until the Secret changes, and is never written over.
            Some(failure) if failure.cause == Cause::Content => {}
            Some(_) => self.reading.begin(step, Urgency::Change, Effect::ReadKeys),
            None if wanted && !self.reporter.in_flight() => self.rotate(step),
            None => {}
        }
    }

    fn rotate(&mut self, step: &mut Step<'_, Effect>) {
        let settings = &step.settings.issuers;
        let Some(keys) = &self.keys else {
            return self.writing.begin(step, Urgency::Change, Effect::CreateKeys(settings.algorithm));
        };
        match keys.plan(settings) {
            Some((due, _)) if step.now < due => step.wake_at(due),
            Some((_, change)) => {
                self.writing.begin(step, Urgency::Refresh, Effect::ChangeKeys { from: keys.clone(), change });
            }
            None => {}
        }
    }

    fn claim(&self, view: &View, url: &Url) -> Claim {
        let spec = view.spec.clone().unwrap_or_default();
        let grants = view.grants.clone().unwrap_or_else(|_| Arc::default());
        let claim = Claim {
            authority: digest(&(&view.meta.uid, &spec.issuer, &grants)),
            revision: 0,
            issuer: spec.issuer,
            address: url.address.clone(),
            valid: url.problem.is_none(),
            tls_secret: spec.tls_secret,
            grants,
            keys: self.keys.as_ref().map(|keys| keys.sealed.clone()),
        };
        Claim { revision: digest(&claim), ..claim }
    }
}

impl Attempt {
    fn begin(&mut self, step: &mut Step<'_, Effect>, urgency: Urgency, effect: Effect) {
        if !self.in_flight && !self.backoff.holds(step) {
            self.in_flight = true;
            step.run(urgency, effect);
        }
    }

    fn end(&mut self, step: &Step<'_, Effect>, failure: Option<&Failure>) {
        (self.in_flight, self.failure) = (false, failure.cloned());
        match failure {
            Some(_) => self.backoff.fail(step.now, LONGEST_BACKOFF),
            None => self.backoff = Backoff::default(),
        }
    }

    /// Losing a race only means that the watch has yet to tell who won.
    fn lasting_failure(&self) -> Option<&Failure> {
        self.failure.as_ref().filter(|failure| !matches!(failure.cause, Cause::Conflict | Cause::NotFound))
    }
}
