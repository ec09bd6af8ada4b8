//! `status.syncedPushSecrets`, in upstream's form, so that either operator can delete what the other pushed.

use bursar_api::{
    external_secret::{StoreKind, StoreRef},
    push_secret::{PushData, SyncedPushSecrets},
};
use bursar_decisions::{
    Failure, Id, Key, Sealable, Sealed,
    push_secret::{Entry, Place},
};
use serde_json::Value;

use crate::{
    secrets::{open, spec},
    shell::Keyring,
};

/// What an [`Entry::detail`] holds.
pub struct Detail(pub PushData);

impl Sealable for Detail {}

pub fn place(store: &Id, data: &PushData) -> Place {
    let remote = &data.r#match.remote_ref;
    let scope = member(member(data.metadata.as_ref(), "spec"), "remoteNamespace").and_then(Value::as_str);
    Place {
        store: store.clone(),
        scope: scope.unwrap_or_default().into(),
        key: remote.remote_key.as_str().into(),
        property: remote.property.as_str().into(),
    }
}

/// Metadata's fields may be spelt in any case.
fn member<'a>(object: Option<&'a Value>, name: &str) -> Option<&'a Value> {
    object?.as_object()?.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, member)| member)
}

pub fn entry(store: &Id, data: PushData, keyring: &Keyring) -> Entry {
    let fingerprint = keyring.of(&[&serde_json::to_vec(&data).unwrap_or_default()]);
    Entry { place: place(store, &data), detail: Sealed::new(fingerprint, Detail(data)) }
}

pub fn read(own: &Key, synced: SyncedPushSecrets, keyring: &Keyring) -> Vec<Entry> {
    let mut record = Vec::new();
    for (title, entries) in synced {
        let (kind, name) = title.split_once('/').unwrap_or(("", &title));
        let kind = if kind == "ClusterSecretStore" { StoreKind::ClusterSecretStore } else { StoreKind::SecretStore };
        let store = spec::store_id(own, &StoreRef { name: name.into(), kind });
        record.extend(entries.into_values().map(|data| entry(&store, data, keyring)));
    }
    record
}

pub fn write(record: &[Entry]) -> Result<SyncedPushSecrets, Failure> {
    let mut synced = SyncedPushSecrets::new();
    for Entry { place: Place { store, key, property, .. }, detail } in record {
        let entries = synced.entry(format!("{}/{}", store.source.kind(), store.key.name)).or_default();
        let mut title = if property.is_empty() { key.to_string() } else { format!("{key}/{property}") };
        // Key `a/b` and property `b` of key `a` have one title, and neither may be forgotten.
        while entries.contains_key(&title) {
            title.push('#');
        }
        entries.insert(title, open::<Detail>(detail)?.0.clone());
    }
    Ok(synced)
}
