//! The rules of backends that mark what is ours: an unmarked secret is neither overwritten nor deleted, an equal value
//! is not written again, and a property leaves the rest of its secret alone.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use async_trait::async_trait;
use bursar_api::SecretValue;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::{
    Mode, Part, Push, Pushed, Remote, Removed, Writer, options::Options, property::Properties, text, until_undisturbed,
    verdicts,
};
use crate::{Error, Result};

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// What `metadata.spec` may hold.
    type Options: Options;
    /// What a write needs to know of the secret that is there.
    type State: Send + Sync;

    /// `None` where a property is ignored.
    const PROPERTIES: Option<Properties>;

    /// The refusal of an unmarked secret.
    fn unowned() -> Error;

    /// Equal for all stores that mean the same secret. They take turns, so whatever one of them alone can be kept
    /// waiting for, such as its login, belongs here.
    async fn address(&self, key: &str) -> Result<String>;

    async fn load(&self, key: &str) -> Result<Option<Existing<Self::State>>>;

    fn value(&self, part: &Part, _options: Option<&Self::Options>) -> Result<SecretValue> {
        part.value()
    }

    /// Refuses a value that the backend cannot hold, and gives the form in which `load` would find it.
    fn normalise(&self, _key: &str, value: &SecretValue, _options: Option<&Self::Options>) -> Result<SecretValue> {
        Ok(value.clone())
    }

    /// Writes whatever differs, the marker no later than the value, and says whether anything did.
    async fn store(&self, write: Write<'_, Self>) -> Result<bool>;

    async fn erase(&self, key: &str, existing: &Existing<Self::State>) -> Result<()>;
}

pub(crate) struct Existing<State> {
    /// `None` when there is only a name, as after a soft delete.
    pub value: Option<SecretValue>,
    pub marked: bool,
    pub state: State,
}

pub(crate) struct Write<'a, B: Backend + ?Sized> {
    pub remote: &'a Remote,
    pub value: &'a SecretValue,
    /// Whether `value` differs from the one that is there.
    pub changed: bool,
    pub existing: Option<&'a Existing<B::State>>,
    /// With none, the secret's settings stay as they are.
    pub options: Option<&'a B::Options>,
}

#[async_trait]
impl<B: Backend> Writer for B {
    async fn push(&self, push: &Push, mode: Mode) -> Result<Vec<Pushed>> {
        if B::PROPERTIES.is_none() {
            push.only_part()?;
        }
        let options = B::Options::parse(push.remote.metadata.as_ref())?;
        let _turn = turn(self.address(&push.remote.key).await?).await;
        until_undisturbed(|| set(self, push, options.as_ref(), mode)).await
    }

    async fn remove(&self, remote: &Remote, properties: &[String]) -> Result<Removed> {
        let _turn = turn(self.address(&remote.key).await?).await;
        until_undisturbed(|| unset(self, remote, properties)).await
    }
}

async fn set<B: Backend>(backend: &B, push: &Push, options: Option<&B::Options>, mode: Mode) -> Result<Vec<Pushed>> {
    let remote = &push.remote;
    let existing = backend.load(&remote.key).await?;
    let before = existing.as_ref().and_then(|existing| existing.value.as_ref());
    let is_inside = |part: &Part| B::PROPERTIES.is_some() && !part.property.is_empty();
    let properties = B::PROPERTIES.filter(|_| push.parts.iter().any(is_inside));
    let mut there = properties.zip(before).map(|(kind, before)| kind.open(before)).transpose()?;
    let due = push.due(|part| match &mut there {
        Some(document) if is_inside(part) => document.has(&part.property),
        _ => before.is_some(),
    });
    if due.iter().all(Option::is_none) {
        return Ok(verdicts(&due, false));
    }
    if existing.as_ref().is_some_and(|existing| !existing.marked) {
        return Err(B::unowned());
    }
    let (inside, whole): (Vec<&Part>, Vec<_>) = due.iter().flatten().partition(|part| is_inside(part));
    let mut value = match whole.last() {
        Some(part) => backend.value(part, options)?,
        None => before.cloned().unwrap_or_default(),
    };
    if let Some(kind) = properties {
        let mut document = kind.open(&value)?;
        for part in inside {
            document.set(&part.property, text(&backend.value(part, options)?, "a property")?)?;
        }
        value = document.close()?;
    }
    let changed = before != Some(&backend.normalise(&remote.key, &value, options)?);
    let wrote = match mode {
        Mode::Rehearse => changed,
        Mode::Write => {
            backend.store(Write { remote, value: &value, changed, existing: existing.as_ref(), options }).await?
        }
    };
    Ok(verdicts(&due, wrote))
}

async fn unset<B: Backend>(backend: &B, remote: &Remote, properties: &[String]) -> Result<Removed> {
    let Some(existing) = backend.load(&remote.key).await? else { return Ok(Removed::Absent) };
    if !existing.marked {
        return Ok(Removed::Spared);
    }
    if let Some(kind) = B::PROPERTIES.filter(|_| !properties.iter().any(String::is_empty)) {
        // Versions that are deleted or disabled can be had back, and may hold the properties of others.
        let Some(before) = &existing.value else { return Ok(Removed::Absent) };
        let mut document = kind.open(before)?;
        properties.iter().for_each(|property| document.unset(property));
        let rest = document.close()?;
        if rest == *before {
            return Ok(Removed::Absent);
        }
        if rest.expose() != b"{}" {
            backend
                .store(Write { remote, value: &rest, changed: true, existing: Some(&existing), options: None })
                .await?;
            return Ok(Removed::Deleted);
        }
    }
    backend.erase(&remote.key, &existing).await.map(|()| Removed::Deleted)
}

/// Most backends have no conditional write, so PushSecrets that share a secret would lose each other's properties.
async fn turn(address: String) -> OwnedMutexGuard<()> {
    static TURNS: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let lock = {
        let mut turns = TURNS.lock();
        turns.retain(|_, lock| lock.strong_count() > 0);
        turns.get(&address).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lock = Arc::default();
            turns.insert(address, Arc::downgrade(&lock));
            lock
        })
    };
    lock.lock_owned().await
}
