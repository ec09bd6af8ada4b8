//! The door and the driver of PushSecrets.

mod door;
mod expand;
mod outbox;
mod prepare;
mod record;
mod remote;

use std::sync::Arc;

use bursar_api::push_secret::PushDeletionPolicy;
use bursar_cluster::{Subresource, Write};
use bursar_decisions::{
    Cause, Event, Fact, Failure, Id, Key, Sealed, Source,
    object::Finalizer,
    push_secret::{Batch, Effect, Outcome, Progress, PushSecret, Status, View},
    record::digest,
};
use bursar_providers::Mode;
use serde_json::json;

pub use self::door::door;
use self::{
    door::{FINALIZER, Version},
    prepare::Content,
};
use super::{STATUS_MANAGER, Secrets, open};
use crate::shell::{Api, Driver, Lane, Task, events};

pub const API_VERSION: &str = "external-secrets.io/v1alpha1";

pub struct PushSecrets(pub Arc<Secrets>);

impl Driver for PushSecrets {
    type Machine = PushSecret;

    fn prepare(self: &Arc<Self>, object: &Id, own: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let (secrets, context, object) = (self.0.clone(), self.0.context.clone(), object.clone());
        let Some(view) = own.and_then(Fact::push_secret).cloned() else {
            return Task::new(Lane::ApiRead, async || {
                Outcome::Prepared(Err(Failure::new(Cause::NotFound, "the PushSecret is gone")))
            });
        };
        match effect {
            Effect::Prepare { why, stores, began, spent } => {
                // A generator may mint credentials. The objects of a namespace share a limit.
                let generated = view.plan.as_ref().is_ok_and(|plan| plan.is_generated());
                let lane = if generated { Lane::RemoteWrite } else { Lane::Remote }(digest(&object.key.namespace));
                Task::new(lane, move || prepare::Job { secrets, object, view, why, stores, began, spent }.run())
            }
            Effect::Hold(content) => Task::new(Lane::ApiWrite, async move || {
                Outcome::Held(hold(&context.api, &object, &view, &content).await)
            }),
            Effect::Rehearse(batch) => self.push(object, &view, *batch, Mode::Rehearse, Outcome::Rehearsed),
            Effect::Push(batch) => self.push(object, &view, *batch, Mode::Write, Outcome::Pushed),
            Effect::Remove { connection, entries } => {
                let (client, last_login) = (secrets.clients.get(&connection), secrets.clients.last_login(&connection));
                Task::new(Lane::RemoteWrite(digest(&connection.identity)), async move || {
                    Outcome::Removed(remote::remove(&client, last_login, &object.key.namespace, entries).await)
                })
            }
            Effect::Discard(meta) => Task::new(Lane::ApiWrite, async move || {
                Outcome::Discarded(context.api.delete(&view.outbox(&object.key), &meta).await)
            }),
            Effect::WriteStatus { version, status } => Task::new(Lane::ApiWrite, async move || {
                Outcome::StatusWritten(write_status(&context.api, &object, version, status).await)
            }),
            Effect::SetFinalizer { version, finalizer } => Task::new(Lane::ApiWrite, async move || {
                Outcome::FinalizerSet(context.api.set_finalizer(&object, version, FINALIZER, finalizer).await)
            }),
            Effect::Abandon { version, message } => Task::new(Lane::ApiWrite, async move || {
                let released = context.api.set_finalizer(&object, version, FINALIZER, Finalizer::Release).await;
                if released.is_ok() {
                    // A terminating namespace takes no Events, but one about the namespace itself goes elsewhere.
                    let namespace = Source::Namespace.at(Key::cluster(object.key.namespace));
                    let uid = context.board.get(&namespace).and_then(|fact| Some(fact.meta()?.uid.clone()));
                    events::emit(&context, &namespace, uid, Event::warning("RemoteSecretsLeftBehind", &message));
                }
                Outcome::FinalizerSet(released)
            }),
        }
    }

    fn forget(&self, object: &Id) {
        self.0.forget_consumer(object);
    }
}

impl PushSecrets {
    fn push(
        &self,
        object: Id,
        view: &View,
        batch: Batch,
        mode: Mode,
        outcome: fn(Progress) -> Outcome,
    ) -> Task<Outcome> {
        let (secrets, client) = (self.0.clone(), self.0.clients.get(&batch.connection));
        let lane =
            if mode == Mode::Write { Lane::RemoteWrite } else { Lane::Remote }(digest(&batch.connection.identity));
        let deletes = view.deletion == PushDeletionPolicy::Delete;
        Task::new(lane, async move || {
            let progress = remote::push(&client, &object.key.namespace, batch, mode).await;
            if deletes && !progress.done.is_empty() {
                secrets.clients.keep(&client);
            }
            outcome(progress)
        })
    }
}

async fn hold(api: &Api, object: &Id, view: &View, content: &Sealed) -> Result<(), Failure> {
    match &open::<Content>(content)?.fresh {
        Some((outbox, replaced)) => outbox.write(api, object, view, replaced.as_deref()).await,
        None => Ok(()),
    }
}

/// Replaces the status, since a merge could not take entries out of the record without knowing each.
async fn write_status(api: &Api, object: &Id, version: u64, status: Status) -> Result<(), Failure> {
    let conditions: Vec<_> = status.ready.iter().map(|ready| Api::condition("Ready", ready)).collect();
    let mut fields = json!({"conditions": conditions});
    if !status.record.is_empty() {
        fields["syncedPushSecrets"] = json!(record::write(&status.record)?);
    }
    if let Some(synced) = status.synced {
        fields["syncedResourceVersion"] = json!(open::<Version>(&synced.revision)?.0);
        fields["refreshTime"] = json!(synced.at.to_string());
    }
    if let Some(inputs) = status.inputs {
        fields["syncedInputs"] = json!(inputs.to_string());
    }
    let metadata =
        json!({"name": object.key.name, "namespace": object.key.namespace, "resourceVersion": version.to_string()});
    let whole = json!({"apiVersion": API_VERSION, "kind": "PushSecret", "metadata": metadata, "status": fields});
    api.write(object, Some(Subresource::Status), STATUS_MANAGER, Write::Replace(whole.to_string().into_bytes()))
        .await
        .map(drop)
}
