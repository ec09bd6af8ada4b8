//! What is pushed to a `fake` store stays in this process's memory.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use bursar_api::SecretData;
use parking_lot::Mutex;

use super::Fake;
use crate::{
    Error, ErrorClass, Result,
    push::{
        marked::{Backend, Existing, Write},
        property::Properties,
    },
    settings::Owner,
};

/// Each store's values, which outlive its clients. Only a cluster store has no namespace.
#[derive(Default)]
pub(crate) struct Memory(Mutex<BTreeMap<(String, String), Values>>);

type Values = Arc<Mutex<SecretData>>;

impl Memory {
    pub fn of(&self, store: &Owner) -> Values {
        let mut stores = self.0.lock();
        stores.retain(|_, values| Arc::strong_count(values) > 1 || !values.lock().is_empty());
        stores.entry((store.namespace.clone(), store.name.clone())).or_default().clone()
    }
}

#[async_trait]
impl Backend for Fake {
    type Options = ();
    type State = ();

    const PROPERTIES: Option<Properties> = Some(Properties::Dotted);

    async fn address(&self, key: &str) -> Result<String> {
        // Each store has values of its own.
        Ok(format!("fake {:p} {key}", self.pushed))
    }

    async fn load(&self, key: &str) -> Result<Option<Existing<()>>> {
        let listed = self.values.get(key).and_then(|versions| versions.values().next_back()).cloned();
        let value = listed.or_else(|| self.pushed.lock().get(key).cloned());
        Ok(value.map(|value| Existing { value: Some(value), marked: !self.values.contains_key(key), state: () }))
    }

    fn unowned() -> Error {
        Error::new(ErrorClass::Unowned, "the key is in the store's own data")
    }

    async fn store(&self, write: Write<'_, Self>) -> Result<bool> {
        self.pushed.lock().insert(write.remote.key.clone(), write.value.clone());
        Ok(write.changed)
    }

    async fn erase(&self, key: &str, _: &Existing<()>) -> Result<()> {
        self.pushed.lock().remove(key);
        Ok(())
    }
}
