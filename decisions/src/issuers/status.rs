//! What a FederationDomain's status and Events say.

use super::{Condition, Status, Summary, Url, Verdict, View};
use crate::{Event, Failure, Name, Time};

const READY: &str = "Ready";
const IS_UNIQUE: &str = "IssuerIsUnique";
const ONE_SECRET: &str = "OneTLSSecretPerIssuerHostname";
/// The one condition that does not bear on readiness: workloads get their tokens all the same.
const HUMAN_LOGIN: &str = "IdentityProvidersSupported";

pub struct Findings<'a> {
    pub view: &'a View,
    pub url: &'a Url,
    pub verdict: &'a Verdict,
    pub keys_secret: &'a Name,
    pub has_keys: bool,
    pub key_problem: Option<&'a Failure>,
}

enum Check {
    Passed(String),
    Failed(&'static str, String),
    Unknown(String),
}

impl Findings<'_> {
    /// `None` while keys or a certificate are on their way.
    pub fn status(&self, now: Time) -> Option<Status> {
        let mut checks = Vec::from(self.issuer_checks());
        checks.extend([("SigningKeysValid", self.keys()?), ("TLSCertificateValid", self.tls()?)]);
        checks.push(match &self.view.grants {
            Ok(_) => ("TokenGrantsValid", Check::Passed("the token grants, if any, are valid".into())),
            Err(failure) => {
                ("TokenGrantsValid", Check::Failed("InvalidTokenGrants", format!("no token is granted: {failure}")))
            }
        });
        let is_ready = checks.iter().all(|(_, check)| matches!(check, Check::Passed(_)));
        checks.push((READY, self.ready(is_ready)));
        if self.view.spec.as_ref().is_ok_and(|spec| spec.has_identity_providers) {
            let message =
                "spec.identityProviders is not used: bursar issues tokens to workloads and has no human login";
            checks.push((HUMAN_LOGIN, Check::Failed("HumanLoginNotSupported", message.into())));
        }
        checks.sort_by_key(|(r#type, _)| *r#type);
        let stored = &self.view.status;
        Some(Status {
            summary: Some(self.summary(now)),
            phase: if is_ready { "Ready" } else { "Error" }.into(),
            conditions: checks.into_iter().map(|(r#type, check)| self.condition(r#type, check, now)).collect(),
            keys_secret: self.has_keys.then(|| self.keys_secret.clone()).or_else(|| stored.keys_secret.clone()),
        })
    }

    /// A warning for each new failure, and word of a recovery.
    pub fn events(&self, status: &Status) -> Vec<Event> {
        let events = status.conditions.iter().filter_map(|condition| {
            let Condition { r#type, holds, reason, message, .. } = condition;
            let before = self.view.status.condition(r#type);
            if &**r#type == READY {
                let recovered = *holds == Some(true) && before.is_some_and(|before| before.holds == Some(false));
                return recovered.then(|| Event::normal(READY, message));
            }
            let other = match &**r#type {
                IS_UNIQUE => self.verdict.duplicate.as_ref(),
                ONE_SECRET => self.verdict.rival.as_ref(),
                _ => None,
            };
            let other = other.map(|other| format!("conflicts with FederationDomain {other:?}: ")).unwrap_or_default();
            let is_new = *holds == Some(false) && before.is_none_or(|before| before.message != *message);
            is_new.then(|| Event::warning(reason, &format!("{other}{message}")))
        });
        events.collect()
    }

    fn issuer(&self) -> &str {
        self.view.spec.as_ref().map_or("", |spec| &spec.issuer)
    }

    fn summary(&self, now: Time) -> Summary {
        let (status, message) = match (&self.url.address, &self.url.problem) {
            _ if self.verdict.duplicate.is_some() => ("Duplicate", format!("Duplicate issuer: {}", self.issuer())),
            (Some(address), _) if self.verdict.rival.is_some() => (
                "SameIssuerHostMustUseSameSecret",
                format!(
                    "Issuers with the same DNS hostname (address not including port) must use the same secretName: {}",
                    address.hostname.trim_matches(['[', ']'])
                ),
            ),
            (_, Some(problem)) => ("Invalid", format!("Invalid: {problem}")),
            (_, None) => ("Success", "Provider successfully created".into()),
        };
        let same = self.view.status.summary.as_ref().filter(|old| *old.status == *status && *old.message == message);
        Summary { status: status.into(), message: message.into(), updated: same.map_or(now.whole(), |old| old.updated) }
    }

    fn issuer_checks(&self) -> [(&'static str, Check); 3] {
        let against_others = |other: &Option<Name>, passed: &str, reason, failed: &str| match other {
            _ if self.url.address.is_none() => {
                Check::Unknown(format!("unable to check if {passed} because URL cannot be parsed"))
            }
            Some(_) => Check::Failed(reason, failed.into()),
            None => Check::Passed(passed.into()),
        };
        let valid = match &self.url.problem {
            Some(problem) => Check::Failed("InvalidIssuerURL", problem.clone()),
            None => Check::Passed("spec.issuer is a valid URL".into()),
        };
        let unique = against_others(
            &self.verdict.duplicate,
            "spec.issuer is unique among all FederationDomains",
            "DuplicateIssuer",
            "multiple FederationDomains have the same spec.issuer URL: these URLs must be unique (can use different \
             hosts or paths)",
        );
        let one_secret = against_others(
            &self.verdict.rival,
            "all FederationDomains are using the same TLS secret when using the same hostname in the spec.issuer URL",
            "DifferentSecretRefsFound",
            "when different FederationDomains are using the same hostname in the spec.issuer URL then they must also \
             use the same TLS secretRef: different secretRefs found",
        );
        [("IssuerURLValid", valid), (IS_UNIQUE, unique), (ONE_SECRET, one_secret)]
    }

    fn keys(&self) -> Option<Check> {
        Some(match self.key_problem {
            Some(failure) => {
                let meanwhile = if self.has_keys { "; the keys that were last read stay in use" } else { "" };
                Check::Failed("SigningKeysUnusable", format!("{failure}{meanwhile}"))
            }
            None if self.has_keys => Check::Passed(format!("the signing keys are in Secret {:?}", self.keys_secret)),
            None if self.url.problem.is_some() => Check::Unknown("an invalid issuer gets no signing keys".into()),
            None => return None,
        })
    }

    fn tls(&self) -> Option<Check> {
        let Some(serving) = &self.verdict.serving else {
            return Some(Check::Unknown("unable to check the certificate because the issuer is not served".into()));
        };
        Some(match serving.tls.as_ref()? {
            Ok(message) => Check::Passed(message.to_string()),
            Err(failure) => Check::Failed("CannotServeTLS", failure.message.clone()),
        })
    }

    fn ready(&self, is_ready: bool) -> Check {
        if !is_ready {
            return Check::Failed(
                "NotReady",
                "the FederationDomain is not ready: see other conditions for details".into(),
            );
        }
        Check::Passed(format!(
            "the FederationDomain is ready and its endpoints are available: the discovery endpoint is \
             {}/.well-known/openid-configuration",
            self.issuer()
        ))
    }

    fn condition(&self, r#type: &str, check: Check, now: Time) -> Condition {
        let (holds, reason, message) = match check {
            Check::Passed(message) => (Some(true), "Success", message),
            Check::Failed(reason, message) => (Some(false), reason, message),
            Check::Unknown(message) => (None, "UnableToValidate", message),
        };
        let before = self.view.status.condition(r#type).filter(|before| before.holds == holds);
        Condition {
            r#type: r#type.into(),
            holds,
            reason: reason.into(),
            message: message.into(),
            since: before.map_or(now.whole(), |before| before.since),
            generation: self.view.meta.generation,
        }
    }
}
