//! `fake`: values that are written in the store itself, for trying things out.

pub(crate) mod push;

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, MetadataPolicy, RemoteRef},
};
use serde::Deserialize;

use crate::{
    Document, Error, ErrorClass, Maintenance, Provider, Read, Result, Validation,
    access::Access,
    find::Filter,
    json::{self, Prefer},
    settings::{Checker, Settings, required},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    data: Vec<Entry>,
    /// 0 is valid, 1 unknown and 2 an error.
    validation_result: u8,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entry {
    key: String,
    value: String,
    version: String,
}

#[async_trait]
impl Settings for Config {
    fn check(&self, _: &mut Checker) -> Result<()> {
        if self.validation_result > 2 {
            return Err(Error::misconfigured("validationResult must be 0, 1 or 2"));
        }
        self.data.iter().enumerate().try_for_each(|(index, entry)| {
            required(&format!("data[{index}].key"), &entry.key)?;
            required(&format!("data[{index}].value"), &entry.value)
        })
    }

    async fn connect(self: Arc<Self>, access: Access) -> Result<Arc<dyn Provider>> {
        let mut values = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Entry { key, value, version } in &self.data {
            values.entry(key.clone()).or_default().insert(version.clone(), SecretValue::new(value.as_str()));
        }
        let pushed = access.environment().fake.of(&access.owner);
        Ok(Arc::new(Fake { values, pushed, validation_result: self.validation_result }))
    }

    fn maintenance(&self) -> Maintenance {
        Maintenance::Unmaintained
    }
}

struct Fake {
    /// By key, then version.
    values: BTreeMap<String, BTreeMap<String, SecretValue>>,
    pushed: Arc<parking_lot::Mutex<SecretData>>,
    validation_result: u8,
}

#[async_trait]
impl Provider for Fake {
    fn writer(&self) -> Result<&dyn crate::Writer> {
        Ok(self)
    }

    async fn validate(&self) -> Result<Validation> {
        match self.validation_result {
            0 => Ok(Validation::Valid),
            1 => Ok(Validation::Unknown("validationResult is 1".into())),
            _ => Err(Error::misconfigured("validationResult is 2")),
        }
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        if request.metadata == MetadataPolicy::Fetch {
            return Err(Error::unsupported("fake has no metadata for metadataPolicy: Fetch"));
        }
        let body = self.values.get(&request.key).and_then(|versions| versions.get(&request.version));
        let pushed = || self.pushed.lock().get(&request.key).filter(|_| request.version.is_empty()).cloned();
        Ok(Document { body: body.cloned().or_else(pushed).ok_or_else(Error::not_found)?, version: None })
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        if remote.property.is_empty() {
            return Ok(document.body.clone());
        }
        // Only here is a missing property a missing secret.
        json::lookup(document.body.expose(), &remote.property, Prefer::Path)?
            .ok_or_else(|| Error { class: ErrorClass::NotFound, ..json::missing(&remote.property) })
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        let filter = Filter::new(find)?;
        if !filter.has_name() {
            return Err(Error::unsupported("fake finds only by find.name"));
        }
        let listed =
            self.values.iter().filter_map(|(key, versions)| Some((key.clone(), versions.last_key_value()?.1.clone())));
        let pushed = self.pushed.lock().clone();
        Ok(pushed.into_iter().chain(listed).filter(|(key, _)| filter.matches_name(key)).collect())
    }
}
