//! A provider that reads the world's remote values, pushes through the real `fake` one, and often fails.

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::{
    SecretData, SecretValue,
    external_secret::{Find, RemoteRef},
};
use bursar_providers::{
    Document, Error, ErrorClass, Mode, Provider, Push, Pushed, Read, Remote, Removed, Result, Validation, Writer,
};

use crate::{
    user::{KEEPER, UNOWNED},
    world::{Bug, NAMESPACES, World},
};

pub struct Flaky {
    pub world: Arc<World>,
    /// The store's namespace.
    pub owner: String,
    pub fake: Arc<dyn Provider>,
}

impl Flaky {
    async fn weather(&self) -> Result<()> {
        self.world.delay().await;
        if self.world.mishap(60) {
            std::future::pending::<()>().await;
        }
        if !self.world.mishap(10) {
            return Ok(());
        }
        let class = match self.world.bug {
            Some(Bug::FailuresAreAbsence) => ErrorClass::NotFound,
            _ => self.world.pick(&[ErrorClass::Unavailable, ErrorClass::Denied, ErrorClass::Throttled]),
        };
        Err(Error { class, message: "injected".into() })
    }

    /// The change has been made, and the operator may never hear of it.
    async fn landed<T>(&self, key: &str, answer: T) -> Result<T> {
        let stored = self.fake.read(&self.fake.request(&RemoteRef { key: key.into(), ..Default::default() })).await;
        let place = (self.owner.clone(), key.to_owned());
        match stored {
            Ok(document) => self.world.state.lock().pushed.insert(place, document.body.expose().into()),
            Err(_) => self.world.state.lock().pushed.remove(&place),
        };
        self.world.perhaps_crash().await;
        self.weather().await.map(|()| answer)
    }
}

#[async_trait]
impl Provider for Flaky {
    async fn validate(&self) -> Result<Validation> {
        self.weather().await.map(|()| Validation::Valid)
    }

    async fn read(&self, request: &Read) -> Result<Document> {
        self.weather().await?;
        let owner = if self.world.bug == Some(Bug::OneIdentityForAll) { NAMESPACES[0] } else { &self.owner };
        let value = self.world.state.lock().remote.get(&(owner.into(), request.key.clone())).cloned();
        self.world.delay().await;
        let absent = || Error { class: ErrorClass::NotFound, message: "absent".into() };
        Ok(Document { body: SecretValue::new(value.ok_or_else(absent)?), version: None })
    }

    fn value(&self, document: &Document, remote: &RemoteRef) -> Result<SecretValue> {
        self.fake.value(document, remote)
    }

    fn extract(&self, document: &Document, remote: &RemoteRef) -> Result<SecretData> {
        self.fake.extract(document, remote)
    }

    async fn find(&self, find: &Find) -> Result<SecretData> {
        self.fake.find(find).await
    }

    fn writer(&self) -> Result<&dyn Writer> {
        Ok(self)
    }
}

#[async_trait]
impl Writer for Flaky {
    async fn push(&self, push: &Push, mode: Mode) -> Result<Vec<Pushed>> {
        self.weather().await?;
        let pushed = self.fake.writer()?.push(push, mode).await?;
        if push.remote.key == UNOWNED {
            self.world.violate("a push to an unowned remote value was let through".into());
        }
        self.landed(&push.remote.key, pushed).await
    }

    async fn remove(&self, remote: &Remote, properties: &[String]) -> Result<Removed> {
        self.weather().await?;
        if remote.key == UNOWNED || remote.key.starts_with(KEEPER) {
            self.world.violate(format!("the remote value {} is not the operator's to delete", remote.key));
        }
        self.landed(&remote.key, self.fake.writer()?.remove(remote, properties).await?).await
    }
}
