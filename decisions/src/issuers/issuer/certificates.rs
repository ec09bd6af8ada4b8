//! Which certificate each hostname is shown with. A Secret is read once for each version, however many domains name it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Effect;
use crate::{
    Backoff, Cause, Fact, Failure, Id, Key, Name, Sealed, Settings, Source, Span, Step, Time, Urgency,
    issuers::{Certificate, Claim},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Certificates {
    /// The version of each Secret that was last asked for, and what it held once that is known.
    secrets: BTreeMap<Name, (u64, Option<Result<Certificate, Failure>>)>,
    reading: bool,
    backoff: Backoff,
}

pub struct Host {
    /// Without one it is shown the default certificate.
    pub own: Option<Sealed>,
    /// Whether a handshake has any certificate to show.
    pub is_reachable: bool,
    /// `None` while its Secret is being read.
    pub report: Option<Result<Name, Failure>>,
}

/// The default certificate is that of the empty hostname.
static ANY_HOST: std::sync::LazyLock<Name> = std::sync::LazyLock::new(Name::default);

pub fn secret(name: &Name, settings: &Settings) -> Id {
    Source::IssuerSecret.at(Key::new(settings.issuers.namespace.clone(), name.clone()))
}

/// Damage lasts until the Secret changes.
fn may_pass(result: &Result<Certificate, Failure>) -> bool {
    result.as_ref().is_err_and(|failure| failure.cause != Cause::Content)
}

impl Certificates {
    pub fn absorb(&mut self, now: Time, results: Vec<(Name, Result<Certificate, Failure>)>) {
        self.reading = false;
        if results.iter().any(|(_, result)| may_pass(result)) {
            self.backoff.fail(now, Span::minutes(1));
        } else {
            self.backoff = Backoff::default();
        }
        for (name, result) in results {
            self.secrets.entry(name).and_modify(|(_, known)| *known = Some(result));
        }
    }

    /// A host keeps what it was shown with `before` until its Secret holds something usable again, so replacing a
    /// Secret, even by deleting it first, fails no handshake.
    pub fn by_host<'a>(
        &mut self,
        step: &mut Step<'a, Effect>,
        claims: impl Iterator<Item = &'a Claim>,
        before: Option<&BTreeMap<Name, Sealed>>,
    ) -> BTreeMap<&'a Name, Host> {
        let default = &step.settings.issuers.default_certificate;
        let mut named: BTreeMap<&Name, Option<&Name>> = BTreeMap::new();
        for (address, secret) in claims.filter_map(|claim| Some((claim.address.as_ref()?, &claim.tls_secret))) {
            let slot = named.entry(&address.hostname).or_default();
            *slot = slot.or(secret.as_ref().filter(|_| !address.is_ip()));
        }
        named.insert(&ANY_HOST, Some(default));
        self.read(step, named.values().flatten().copied());

        let mut hosts = BTreeMap::<&Name, Host>::new();
        for (hostname, secret) in named {
            let found = self.look_up(step, secret.unwrap_or(default));
            let fresh = found.as_ref().and_then(|found| Some(found.as_ref().ok()?.sealed.clone()));
            let kept = before.and_then(|before| before.get(hostname)).filter(|_| fresh.is_none());
            let own = secret.and(fresh.or(kept.cloned()));
            let has_default = hosts.get(&*ANY_HOST).is_some_and(|any| any.own.is_some());
            let meanwhile = match (&own, has_default) {
                (None, false) => "",
                (None, true) if secret.is_some() => "; the default certificate is shown meanwhile",
                _ => "; the certificate that was last read is shown meanwhile",
            };
            let report = found.map(|found| match (found, secret) {
                (Ok(certificate), _) => judge(step, certificate, hostname, secret),
                (Err(why), Some(_)) => Err(Failure::new(why.cause, format_args!("{why}{meanwhile}"))),
                (Err(why), None) => Err(Failure::new(
                    why.cause,
                    format_args!(
                        "the default certificate is needed, as for any IP address or any hostname without a \
                         spec.tls.secretName, but {why}{meanwhile}"
                    ),
                )),
            });
            hosts.insert(hostname, Host { is_reachable: own.is_some() || has_default, own, report });
        }
        hosts
    }

    /// One effect reads all that are due, so that many Secrets cost few steps.
    fn read<'a>(&mut self, step: &mut Step<'_, Effect>, names: impl Iterator<Item = &'a Name>) {
        if self.reading {
            return;
        }
        let stored: BTreeMap<_, _> = names.filter_map(|name| Some((name, version(step, name)?))).collect();
        self.secrets.retain(|name, (version, _)| stored.get(name) == Some(version));
        let mut due = Vec::new();
        for (name, version) in stored {
            let (_, known) = self.secrets.entry(name.clone()).or_insert((version, None));
            if known.as_ref().is_none_or(|result| may_pass(result) && !self.backoff.holds(step)) {
                due.push(name.clone());
            }
        }
        self.reading = !due.is_empty();
        if self.reading {
            step.run(Urgency::Change, Effect::ReadCertificates(due));
        }
    }

    fn look_up(&self, step: &Step<'_, Effect>, name: &Name) -> Option<Result<&Certificate, Failure>> {
        if let Some(failure) = step.facts.unavailable(&Source::IssuerSecret) {
            return Some(Err(failure.clone()));
        }
        let Some(stored) = version(step, name) else {
            return Some(Err(Failure::new(Cause::NotFound, format_args!("Secret {name:?} does not exist"))));
        };
        let (_, known) = self.secrets.get(name).filter(|(version, _)| *version == stored)?;
        Some(known.as_ref()?.as_ref().map_err(Clone::clone))
    }
}

fn version(step: &Step<'_, Effect>, name: &Name) -> Option<u64> {
    step.facts.get(&secret(name, step.settings)).and_then(Fact::meta).map(|meta| meta.version)
}

/// A good report names no date, so a renewal writes no status.
fn judge(
    step: &mut Step<'_, Effect>,
    certificate: &Certificate,
    hostname: &str,
    named: Option<&Name>,
) -> Result<Name, Failure> {
    let Certificate { not_before, not_after, .. } = *certificate;
    let what = format!("the certificate in Secret {:?}", named.unwrap_or(&step.settings.issuers.default_certificate));
    if let Some(change) = [not_before, not_after].into_iter().find(|time| step.now < *time) {
        step.wake_at(change);
    }
    let problem = match (certificate.covers(hostname), named) {
        _ if step.now < not_before => format!("is not valid before {not_before}"),
        _ if step.now >= not_after => format!("expired at {not_after}"),
        (true, _) => return Ok(format!("{what} is shown").into()),
        // Behind a proxy that ends TLS, the default certificate need only satisfy the proxy.
        (false, None) => {
            return Ok(
                format!("{what} is shown; it is not for {hostname}, so a proxy must show clients another").into()
            );
        }
        (false, Some(_)) => format!("is for {:?}, not for {hostname}", certificate.names),
    };
    Err(Failure::new(Cause::Misconfigured, format_args!("{what} {problem}")))
}
