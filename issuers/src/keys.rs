//! One domain's keys, and how its Secret holds them. `activeJWK` and `jwks` are as Pinniped has them.

use std::{collections::BTreeMap, sync::Arc};

use bursar_api::{SecretData, SecretValue};
use bursar_decisions::{
    Name, Time,
    issuers::{Algorithm, KeyChange, KeyInfo},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Error, SigningKey, entry, jwk::PublicJwk};

pub const SECRET_TYPE: &str = "secrets.pinniped.dev/federation-domain-jwks";

const ACTIVE: &str = "activeJWK";
/// The one entry of the Secret that comes and goes.
pub const NEXT_KEY: &str = "nextJWK";
const PUBLIC: &str = "jwks";
/// When each key entered its present stage, by `kid`.
const SINCE: &str = "since";

#[derive(Clone)]
pub struct KeySet {
    pub(crate) active: Arc<SigningKey>,
    next: Option<Arc<SigningKey>>,
    /// Their private halves are gone.
    retired: Vec<PublicJwk>,
    since: BTreeMap<Name, Time>,
}

#[derive(Serialize, Deserialize)]
struct Jwks {
    keys: Vec<PublicJwk>,
}

impl KeySet {
    pub fn generate(algorithm: Algorithm, now: impl FnOnce() -> Time) -> Result<Self, Error> {
        let active = Arc::new(SigningKey::generate(algorithm)?);
        let since = [(active.public.kid.clone(), now())].into();
        Ok(Self { active, next: None, retired: Vec::new(), since })
    }

    /// A key with no recorded time is as old as the Secret, which was `created` then.
    pub fn parse(data: &SecretData, created: Time) -> Result<Self, Error> {
        let private = |key: &str| {
            let parsed = SigningKey::parse(entry(data, key)?).map(Arc::new);
            parsed.ok_or_else(|| Error(format!("its {key:?} is not a private JWK for RS256 or ES256")))
        };
        let (active, next) = (private(ACTIVE)?, data.contains_key(NEXT_KEY).then(|| private(NEXT_KEY)).transpose()?);
        let Jwks { keys: mut retired } = serde_json::from_slice(entry(data, PUBLIC)?)
            .map_err(|_| Error(format!("its {PUBLIC:?} is not a set of JWKs for RS256 or ES256")))?;
        retired.retain(|key| next.iter().chain([&active]).all(|own| own.public.kid != key.kid));

        let times = data.get(SINCE).map_or(&b"{}"[..], SecretValue::expose);
        let times = serde_json::from_slice::<BTreeMap<Name, String>>(times).ok();
        let since = times.and_then(|times| times.into_iter().map(|(kid, at)| Some((kid, at.parse().ok()?))).collect());
        let mut since: BTreeMap<_, _> = since.ok_or_else(|| Error(format!("its {SINCE:?} is not a map of times")))?;
        for key in next.iter().chain([&active]).map(|key| &key.public).chain(&retired) {
            since.entry(key.kid.clone()).or_insert(created);
        }
        Ok(Self { active, next, retired, since })
    }

    /// The data of its Secret.
    pub fn entries(&self) -> SecretData {
        let since: BTreeMap<_, _> = self.published().map(|key| (&key.kid, self.info(key).since.to_string())).collect();
        let always = [
            (ACTIVE, self.active.stored.clone()),
            (PUBLIC, SecretValue::new(self.jwks())),
            (SINCE, SecretValue::new(json!(since).to_string())),
        ];
        let next = self.next.as_ref().map(|key| (NEXT_KEY, key.stored.clone()));
        always.into_iter().chain(next).map(|(key, value)| (key.into(), value)).collect()
    }

    /// `now` is asked after any key has been generated, so that the time spent does not count as notice.
    pub fn changed(&self, change: &KeyChange, now: impl FnOnce() -> Time) -> Result<Self, Error> {
        let mut set = self.clone();
        match change {
            KeyChange::Announce(algorithm) => {
                let key = set.next.insert(Arc::new(SigningKey::generate(*algorithm)?));
                set.since.insert(key.public.kid.clone(), now());
            }
            KeyChange::Promote => {
                set.active = set.next.take().ok_or_else(|| Error("there is no next key".into()))?;
                set.retired.push(self.active.public.clone());
                let now = now();
                set.since.extend([&set.active, &self.active].map(|key| (key.public.kid.clone(), now)));
            }
            KeyChange::Withdraw(kid) => set.retired.retain(|key| key.kid != *kid),
        }
        Ok(set)
    }

    pub fn active(&self) -> KeyInfo {
        self.info(&self.active.public)
    }

    pub fn next(&self) -> Option<KeyInfo> {
        self.next.as_ref().map(|key| self.info(&key.public))
    }

    pub fn retired(&self) -> Vec<KeyInfo> {
        self.retired.iter().map(|key| self.info(key)).collect()
    }

    /// The public keys, as they are served.
    pub fn jwks(&self) -> String {
        json!(Jwks { keys: self.published().cloned().collect() }).to_string()
    }

    pub(crate) fn published(&self) -> impl Iterator<Item = &PublicJwk> {
        [&self.active].into_iter().chain(&self.next).map(|key| &key.public).chain(&self.retired)
    }

    fn info(&self, key: &PublicJwk) -> KeyInfo {
        KeyInfo {
            kid: key.kid.clone(),
            algorithm: key.alg,
            since: self.since.get(&key.kid).copied().unwrap_or_default(),
        }
    }
}
