//! Performs the effects of the ExternalSecret machine.

use std::{mem, sync::Arc};

use bursar_decisions::{
    Cause, Fact, Failure, Id, Name, Sealed,
    external_secret::{Effect, ExternalSecret, Fetch, Outcome, Status, View},
    record::digest,
};
use serde_json::json;

use super::{STATUS_MANAGER, Secrets, fetch, open, reads::Ticket, spec, target};
use crate::shell::{Api, Driver, Lane, Task};

pub struct ExternalSecrets(pub Arc<Secrets>);

impl Driver for ExternalSecrets {
    type Machine = ExternalSecret;

    fn prepare(self: &Arc<Self>, object: &Id, own: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let (context, object) = (self.0.context.clone(), object.clone());
        let view = own.and_then(Fact::external_secret).cloned();
        match effect {
            Effect::Fetch(fetch) => self.fetch(object, view, fetch),
            Effect::Inspect { target } => Task::new(Lane::ApiRead, async move || {
                Outcome::Inspected(target::inspect(&context, &object, &target).await)
            }),
            Effect::Write(write) => Task::new(Lane::ApiWrite, async move || {
                Outcome::Written(
                    async { target::write(&context, &object, plan_of(view.as_deref())?, &write).await }.await,
                )
            }),
            Effect::Delete { target, meta } => {
                Task::new(Lane::ApiWrite, async move || Outcome::Deleted(context.api.delete(&target, &meta).await))
            }
            Effect::WriteStatus { version, status, spec, binding } => Task::new(Lane::ApiWrite, async move || {
                Outcome::StatusWritten(write_status(&context.api, &object, version, status, spec, binding).await)
            }),
            Effect::SetFinalizer { version, finalizer } => Task::new(Lane::ApiWrite, async move || {
                Outcome::FinalizerSet(context.api.set_finalizer(&object, version, spec::FINALIZER, finalizer).await)
            }),
        }
    }

    fn forget(&self, object: &Id) {
        self.0.forget_consumer(object);
    }
}

impl ExternalSecrets {
    fn fetch(&self, object: Id, view: Option<Arc<View>>, mut fetch: Box<Fetch>) -> Task<Outcome> {
        // Tickets take their place in the job, of which thousands can be queued.
        let (connections, reads) = (mem::take(&mut fetch.connections), mem::take(&mut fetch.reads));
        let clients: Vec<_> = connections.iter().map(|connection| self.0.clients.get(connection)).collect();
        let tickets = reads
            .iter()
            .filter_map(|read| Some(Ticket::take(clients.get(usize::from(read.store))?.clone(), read.key.clone())));
        let mut tickets = Vec::from_iter(tickets);
        tickets.shrink_to_fit();
        // An object with no store shares a limit with the others of its namespace.
        let identities: Vec<_> = connections.iter().map(|connection| &connection.identity).collect();
        let generates = plan_of(view.as_deref()).is_ok_and(|plan| !plan.generators.is_empty());
        let lane = if generates { Lane::RemoteWrite } else { Lane::Remote };
        let lane = lane(if identities.is_empty() { digest(&object.key.namespace) } else { digest(&identities) });
        let job = fetch::Job {
            secrets: self.0.clone(),
            tickets,
            intake: Default::default(),
            object,
            fetch,
            has_siblings: view.as_ref().is_some_and(|view| view.lineage.is_some()),
        };
        Task::new(lane, async move || {
            Outcome::Fetched(async { job.run(plan_of(view.as_deref())?).await.map(Arc::new) }.await)
        })
    }
}

fn plan_of(view: Option<&View>) -> Result<&bursar_decisions::external_secret::Plan, Failure> {
    view.ok_or_else(|| Failure::new(Cause::NotFound, "the ExternalSecret is gone"))?
        .plan
        .as_ref()
        .map_err(Failure::clone)
}

async fn write_status(
    api: &Api,
    object: &Id,
    version: u64,
    status: Status,
    spec: Option<Sealed>,
    binding: Option<Name>,
) -> Result<(), Failure> {
    let conditions: Vec<_> = status.ready.iter().map(|ready| Api::condition("Ready", ready)).collect();
    let mut patch = json!({"conditions": conditions, "observedGeneration": status.observed_generation});
    if let Some((spec, synced)) = spec.zip(status.synced) {
        patch["syncedResourceVersion"] = json!(open::<spec::Definition>(&spec)?.resource_version);
        patch["refreshTime"] = json!(synced.at.to_string());
    }
    if let Some(name) = binding {
        patch["binding"] = json!({"name": name});
    }
    api.patch_status(object, version, STATUS_MANAGER, patch).await
}
