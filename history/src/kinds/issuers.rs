//! FederationDomains and the issuer: conflicts, signing keys and serving certificates.

use std::collections::BTreeMap;

use bursar_decisions::{
    Actor, Cause, Event, Fact, Failure, Id, Key, Name, Ready, Source,
    issuers::{Certificate, KeyChange, View, domain, issuer, verdict_of},
};

use super::Narrator;
use crate::{
    Diagnosis, Object, Tone,
    account::{Account, Change},
    chronicle::Lines,
    ledger::Ledger,
    moment::Moment,
    overview::Expiry,
    words::named,
};

#[derive(Default)]
pub struct Keys {
    /// The sentence for the write under way.
    writing: Option<String>,
}

impl Narrator for Keys {
    fn note(&mut self, _: &Account, moment: &Moment, _: &[Change], lines: &mut Lines) {
        if moment.outcomes().any(|outcome| matches!(outcome, domain::Outcome::KeysWritten(Ok(())))) {
            self.writing.take().into_iter().for_each(|sentence| lines.say(Tone::Change, sentence));
        }
        for effect in moment.effects() {
            self.writing = Some(match effect {
                domain::Effect::CreateKeys(algorithm) => format!("Made its first signing key ({algorithm:?})"),
                domain::Effect::ChangeKeys { change, .. } => match change {
                    KeyChange::Announce(algorithm) => format!("Published its next signing key ({algorithm:?})"),
                    KeyChange::Promote => "Began to sign with its next key, and retired the old one".into(),
                    KeyChange::Withdraw(key) => format!("Withdrew the retired key {key}"),
                },
                _ => continue,
            });
        }
    }

    fn covers(&self, event: &Event) -> bool {
        &*event.reason == "Ready"
    }
}

/// `Ready` says only to look at the other conditions, so a failure is told in the words of the first of those. A CRD
/// may keep nothing but the summary.
pub fn condition(View { status, .. }: &View) -> Option<Ready> {
    let Some(ready) = status.condition("Ready") else {
        let summary = status.summary.as_ref()?;
        return Some(Ready::after(
            None,
            summary.updated,
            &*summary.status == "Success",
            &summary.status,
            &summary.message,
        ));
    };
    let ok = ready.holds == Some(true);
    let bears = |r#type: &str| !["Ready", "IdentityProvidersSupported"].contains(&r#type);
    let failed = status.conditions.iter().find(|it| !ok && it.holds == Some(false) && bears(&it.r#type));
    let telling = failed.unwrap_or(ready);
    Some(Ready::after(None, ready.since, ok, &telling.reason, &telling.message))
}

pub fn diagnose(account: &Account, view: &View) -> Option<Diagnosis> {
    let verdict = account.facts.get(&verdict_of(&account.id.key.name)).and_then(Fact::issuer_verdict)?;
    let url = view.spec.as_ref().map_or("", |spec| &spec.issuer);
    let conflict = |other: &Name, what: &str| {
        let other = named(&Source::FederationDomain.at(account.id.key.sibling(other)));
        let failure =
            Failure::new(Cause::Misconfigured, format_args!("{other} has {what} {url}, so neither is served"));
        Diagnosis { topic: "Issuers conflict".into(), culprit: url.into(), ..Diagnosis::of(account, &failure) }
    };
    let tls = verdict.serving.as_ref().and_then(|serving| serving.tls.as_ref()?.as_ref().err());
    Some(match (&verdict.duplicate, &verdict.rival, tls) {
        (Some(other), ..) => conflict(other, "the same issuer,").fix("Delete one, or give it another spec.issuer."),
        (_, Some(other), _) => conflict(other, "another TLS Secret for the hostname of")
            .fix("Give all domains of one hostname the same spec.tls.secretName."),
        (.., tls) => Diagnosis { topic: "An issuer cannot serve TLS".into(), ..Diagnosis::of(account, tls?) }
            .fix("Put a valid certificate for the issuer's hostname, with its key, into that Secret."),
    })
}

/// The domain that a verdict is about.
pub fn domain_of<'a>(ledger: &'a Ledger, id: &Id) -> Option<&'a Account> {
    let key = Key::new(ledger.settings.issuers.namespace.clone(), id.key.name.clone());
    ledger.accounts.get(&Object { kind: Actor::FederationDomain, key }).filter(|_| id.source == Source::IssuerVerdict)
}

/// The issuer's certificates, by the name of their Secret. No fact holds them.
#[derive(Default)]
pub struct Served(BTreeMap<Name, Certificate>);

impl Served {
    pub fn note(&mut self, moment: &Moment) {
        type Read = Result<Certificate, Failure>;
        let resumed = moment.progress.as_ref().filter(|progress| progress.get::<issuer::Issuer>().is_some());
        let resumed = resumed.map(|progress| progress.json()["certificates"]["secrets"].take());
        let resumed =
            resumed.and_then(|secrets| serde_json::from_value::<BTreeMap<Name, (u64, Option<Read>)>>(secrets).ok());
        self.0.extend(resumed.into_iter().flatten().filter_map(|(name, (_, read))| Some((name, read?.ok()?))));
        for outcome in moment.outcomes() {
            let issuer::Outcome::CertificatesRead(results) = outcome else { continue };
            self.0.extend(results.iter().filter_map(|(name, read)| Some((name.clone(), read.clone().ok()?))));
        }
    }
}

pub fn expiries(account: &Account) -> impl Iterator<Item = Expiry> {
    let in_use = account.facts.of(&Source::IssuerSecret).filter_map(|(key, _)| account.served.0.get(&key.name));
    in_use.map(|it| Expiry { expires: it.not_after, subject: it.subject.to_string(), object: account.object.clone() })
}
