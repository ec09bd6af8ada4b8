//! The door and the driver of FederationDomains.

use std::sync::Arc;

use base64::prelude::*;
use bursar_api::federation_domain::{
    API_VERSION, DomainCondition, DomainSecrets, FederationDomainSpec, FederationDomainStatus, SecretName,
    TOKEN_GRANTS, TokenGrant,
};
use bursar_cluster::Write;
use bursar_decisions::{
    Cause, Fact, Failure, Id, Name, Sealable, Sealed, Span, Time,
    issuers::{
        Condition, Domain, Keys, Spec, Status, Summary, View,
        domain::{Effect, Outcome, keys_secret},
    },
};
use bursar_issuers::{KeySet, SECRET_TYPE};
use serde_json::{Value, json};

use super::{Issuers, MANAGER};
use crate::shell::aside;
use crate::{
    doors::{self, Doorway, Parts},
    secrets::open,
    shell::{Driver, Lane, Task},
};

/// What [`Keys::sealed`] holds.
pub struct PrivateKeys(pub KeySet);

impl Sealable for PrivateKeys {}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let spec = doors::decode_spec(parts.spec()).map(|spec: FederationDomainSpec| Spec {
        issuer: spec.issuer.into(),
        tls_secret: spec.tls.map(|tls| tls.secret_name).filter(|name| !name.is_empty()).map(Name::from),
        has_identity_providers: !spec.identity_providers.is_empty(),
    });
    let grants = parts.metadata.annotations.get(TOKEN_GRANTS).map_or(Ok(Arc::default()), |yaml| grants(yaml));
    let grants = grants.map_err(|why| Failure::new(Cause::Misconfigured, format_args!("{TOKEN_GRANTS}: {why}")));
    let view = View { meta: doorway.meta(&parts.metadata), spec, grants, status: read_status(parts.status()) };
    Ok(Fact::FederationDomain(Arc::new(view)))
}

fn grants(yaml: &str) -> Result<Arc<[TokenGrant]>, String> {
    let grants = serde_saphyr::from_str::<Option<Vec<TokenGrant>>>(yaml);
    let grants = grants.map_err(|error| error.without_snippet().to_string())?.unwrap_or_default();
    for (index, TokenGrant { namespace, service_account, audiences }) in grants.iter().enumerate() {
        let is_name =
            |name: &str| !name.is_empty() && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
        if !is_name(namespace) || !is_name(service_account) {
            return Err(format!("[{index}]: namespace and serviceAccount must each be one name, with no wildcard"));
        }
        if audiences.is_empty() || audiences.iter().any(|audience| matches!(audience.trim(), "" | "*")) {
            return Err(format!("[{index}]: audiences must list each audience, with no wildcard"));
        }
    }
    Ok(grants.into())
}

fn read_status(status: FederationDomainStatus) -> Status {
    let conditions = status.conditions.into_iter().map(|condition| Condition {
        holds: [true, false].into_iter().find(|holds| truth(Some(*holds)) == condition.status),
        r#type: condition.r#type.into(),
        reason: condition.reason.into(),
        message: condition.message.into(),
        since: doors::time(condition.last_transition_time.as_deref()).unwrap_or_default(),
        generation: condition.observed_generation,
    });
    Status {
        summary: status.status.map(|verdict| Summary {
            status: verdict.into(),
            message: status.message.unwrap_or_default().into(),
            updated: doors::time(status.last_update_time.as_deref()).unwrap_or_default(),
        }),
        phase: status.phase.unwrap_or_default().into(),
        conditions: conditions.collect(),
        keys_secret: status.secrets.map(|secrets| secrets.jwks.name.into()),
    }
}

fn write_status(Status { summary, phase, conditions, keys_secret }: Status) -> FederationDomainStatus {
    let conditions = conditions.into_iter().map(|condition| DomainCondition {
        r#type: condition.r#type.to_string(),
        status: truth(condition.holds).into(),
        reason: condition.reason.to_string(),
        message: condition.message.to_string(),
        last_transition_time: Some(condition.since.to_string()),
        observed_generation: condition.generation,
    });
    FederationDomainStatus {
        status: summary.as_ref().map(|summary| summary.status.to_string()),
        message: summary.as_ref().map(|summary| summary.message.to_string()),
        last_update_time: summary.map(|summary| summary.updated.to_string()),
        phase: Some(phase.to_string()),
        conditions: conditions.collect(),
        secrets: keys_secret.map(|name| DomainSecrets { jwks: SecretName { name: name.to_string() } }),
    }
}

fn truth(holds: Option<bool>) -> &'static str {
    holds.map_or("Unknown", |holds| if holds { "True" } else { "False" })
}

pub struct Domains(pub Arc<Issuers>);

impl Driver for Domains {
    type Machine = Domain;

    fn prepare(self: &Arc<Self>, object: &Id, own: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        /// Keys are made inside the write, so a standby makes none, and their times are those of the write.
        const KEY_WRITES: Lane = Lane::RemoteWrite(0);
        let (issuers, object) = (self.0.clone(), object.clone());
        let (secret, clock) = (keys_secret(&object.key), issuers.context.clock);
        // Rounded up, since the Secret holds whole seconds and no period may come out short.
        let now = move || (clock.now() + Span::SECOND).whole();
        match effect {
            Effect::ReadKeys => {
                Task::new(Lane::ApiRead, async move || Outcome::KeysRead(issuers.read_keys(&secret).await))
            }
            Effect::CreateKeys(algorithm) => {
                let uid = own.and_then(Fact::meta).map(|meta| meta.uid.clone());
                Task::new(KEY_WRITES, async move || {
                    let owner = json!({"apiVersion": API_VERSION, "kind": object.source.kind(), "name": object.key.name, "uid": uid, "controller": true});
                    let metadata =
                        json!({"name": secret.key.name, "namespace": secret.key.namespace, "ownerReferences": [owner]});
                    let body = json!({"apiVersion": "v1", "kind": "Secret", "type": SECRET_TYPE, "metadata": metadata});
                    let make = move || KeySet::generate(algorithm, now).map_err(unmade);
                    Outcome::KeysWritten(issuers.write_keys(&secret, body, Write::Create, make).await)
                })
            }
            Effect::ChangeKeys { from, change } => Task::new(KEY_WRITES, async move || {
                let body = json!({"metadata": {"resourceVersion": from.version.to_string()}, "data": {bursar_issuers::NEXT_KEY: null}});
                let make = move || open::<PrivateKeys>(&from.sealed)?.0.changed(&change, now).map_err(unmade);
                Outcome::KeysWritten(issuers.write_keys(&secret, body, Write::Merge, make).await)
            }),
            Effect::WriteStatus { version, status } => Task::new(Lane::ApiWrite, async move || {
                Outcome::Reported(
                    issuers.context.api.patch_status(&object, version, MANAGER, json!(write_status(status))).await,
                )
            }),
        }
    }
}

fn unmade(error: bursar_issuers::Error) -> Failure {
    Failure::new(Cause::Unavailable, error)
}

impl Issuers {
    async fn read_keys(&self, id: &Id) -> Result<Keys, Failure> {
        let super::Secret { metadata, r#type, data } = self.read_secret(&id.key).await?;
        if r#type != SECRET_TYPE {
            let message = format!("{id} is in the way of the signing keys: its type is not {SECRET_TYPE}");
            return Err(Failure::new(Cause::Content, message));
        }
        let entries = data.iter().map(|(key, value)| (key, value.expose()));
        let fingerprint = self.context.keyring.begin().entries(entries).finish();
        let created: Time = doors::time(metadata.creation_timestamp.as_deref()).unwrap_or_default();
        let set = aside(move || KeySet::parse(&data, created)).await?.map_err(|why| {
            Failure::new(
                Cause::Content,
                format_args!("{id} is damaged: {why}; restore it, or delete it to get new keys"),
            )
        })?;
        Ok(Keys {
            version: metadata.resource_version.parse().unwrap_or_default(),
            active: set.active(),
            next: set.next(),
            retired: set.retired(),
            sealed: Sealed::new(fingerprint, PrivateKeys(set)),
        })
    }

    async fn write_keys(
        &self,
        id: &Id,
        mut body: Value,
        write: fn(Vec<u8>) -> Write,
        make: impl FnOnce() -> Result<KeySet, Failure> + Send + 'static,
    ) -> Result<(), Failure> {
        let set = {
            let _turn = self.key_makers.acquire().await;
            aside(make).await??
        };
        for (key, value) in set.entries() {
            body["data"][key] = BASE64_STANDARD.encode(value.expose()).into();
        }
        self.context.api.write(id, None, MANAGER, write(body.to_string().into_bytes())).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_read_the_same_however_they_were_typed() {
        let clean = grants("- {namespace: '2024', serviceAccount: no, audiences: [vault]}").unwrap();
        assert_eq!((&*clean[0].namespace, &*clean[0].service_account), ("2024", "no"));
        for typed in [
            "\u{feff}# who\r\n- namespace: 2024\r\n  serviceAccount: no\r\n  audiences:\r\n  - vault \r\n",
            r#"[{"namespace": "2024", "serviceAccount": "no", "audiences": ["vault"]}]"#,
        ] {
            assert_eq!(grants(typed).unwrap(), clean);
        }
        assert!(["", "[]", "# none yet\n"].iter().all(|empty| grants(empty).unwrap().is_empty()));
    }

    #[test]
    fn bad_grants_name_their_fault() {
        for (yaml, expected) in [
            ("- {namespace: a, serviceaccount: b, audiences: [c]}", "serviceaccount"),
            ("- {namespace: a, audiences: [c]}", "serviceAccount"),
            ("- {namespace: '*', serviceAccount: b, audiences: [c]}", "[0]: namespace and serviceAccount"),
            ("- {namespace: a, serviceAccount: b, audiences: []}", "[0]: audiences"),
            ("- {namespace: a, serviceAccount: b, audiences: c}", "line 1"),
            ("{namespace: a", "line 1"),
        ] {
            let error = grants(yaml).unwrap_err();
            assert!(error.contains(expected) && !error.contains('\n'), "{yaml}: {error}");
        }
    }
}
