//! Performs the effects of ClusterExternalSecrets and ClusterPushSecrets.

mod content;
pub mod doors;

use std::sync::Arc;

use bursar_api::meta::{Metadata, OwnerReference};
use bursar_cluster::{Json, Write};
use bursar_decisions::{
    Cause, Fact, Failure, Fingerprint, Id, Key, Ready, Source,
    fan_out::{
        Effect, FanOut, Listing, Outcome, Plan, View, children_of,
        leftovers::{self, Leftovers},
    },
    object::Finalizer,
};
use serde_json::{Value, json};

use super::{STATUS_MANAGER, open};
use crate::{
    doors::Parts,
    shell::{Api, Context, Driver, Lane, Task},
};

const FINALIZER: &str = "externalsecrets.external-secrets.io/clusterexternalsecret-cleanup";
/// ESO's finalizers on namespaces begin with this.
pub const NAMESPACE_FINALIZER: &str = "externalsecrets.external-secrets.io/ces-";

pub struct FanOuts(pub Arc<Context>);

impl Driver for FanOuts {
    type Machine = FanOut;

    fn prepare(self: &Arc<Self>, object: &Id, own: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let (context, id, view) = (self.0.clone(), object.clone(), own.and_then(Fact::fan_out).cloned());
        Task::new(Lane::ApiWrite, async move || {
            let api = &context.api;
            match (&effect, view.as_deref()) {
                (
                    Effect::Create(key) | Effect::Update(key) | Effect::Delete(key),
                    Some(view @ View { plan: Ok(plan), .. }),
                ) => {
                    let child = children_of(&id.source).at(key.clone());
                    let job = Job { api, parent: &id, uid: &view.meta.uid, plan, child };
                    let result = match effect {
                        Effect::Delete(_) => job.delete().await.map(|()| None),
                        _ => job.place(matches!(effect, Effect::Update(_))).await.map(Some),
                    };
                    Outcome::Child { key: key.clone(), template: plan.template.fingerprint, result }
                }
                (Effect::WriteStatus { version, ready, listing }, _) => Outcome::Reported(
                    api.patch_status(&id, *version, STATUS_MANAGER, status(&id, ready, listing)).await,
                ),
                (Effect::ReleaseFinalizer { version }, _) => {
                    Outcome::Reported(api.set_finalizer(&id, *version, FINALIZER, Finalizer::Release).await)
                }
                _ => Outcome::Reported(Err(Failure::new(Cause::Unsupported, "internal error: there is no plan"))),
            }
        })
    }
}

fn status(parent: &Id, ready: &Ready, listing: &Listing) -> Value {
    let name = if parent.source == Source::ClusterExternalSecret { "externalSecretName" } else { "pushSecretName" };
    json!({
        name: listing.child_name,
        "provisionedNamespaces": listing.provisioned,
        "failedNamespaces": listing.failed,
        "conditions": [Api::condition("Ready", ready)],
    })
}

/// A write to one child. The machine does not follow children's versions, so each is read first.
struct Job<'a> {
    api: &'a Api,
    parent: &'a Id,
    uid: &'a str,
    plan: &'a Plan,
    child: Id,
}

impl Job<'_> {
    /// The child, provided that it is still this parent's.
    async fn live(&self) -> Result<Option<(Json, Metadata)>, Failure> {
        let Some(object) = self.api.get(&self.child).await? else { return Ok(None) };
        let metadata = Parts::parse(&object)?.metadata;
        match metadata.controller() {
            Some(owner) if owner.kind == self.parent.source.kind() && *owner.name == *self.parent.key.name => {
                Ok(Some((object, metadata)))
            }
            _ => Err(Failure::new(Cause::Conflict, format_args!("{} has another owner", self.child))),
        }
    }

    async fn place(&self, exists: bool) -> Result<Fingerprint, Failure> {
        let (template, key) = (open::<doors::Template>(&self.plan.template)?, &self.child.key);
        let live = if exists { self.live().await? } else { None };
        let (mut object, mut owners, request): (Value, _, fn(_) -> _) = match live {
            Some((object, metadata)) => {
                (serde_json::from_slice(&object).unwrap_or_default(), metadata.owner_references, Write::Replace)
            }
            None => {
                let kind = self.api.resource(&self.child.source)?;
                let metadata = json!({"name": key.name, "namespace": key.namespace});
                (
                    json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata}),
                    Vec::new(),
                    Write::Create,
                )
            }
        };
        let parent = self.api.resource(&self.parent.source)?;
        owners.retain(|owner| owner.controller != Some(true));
        owners.push(OwnerReference {
            api_version: parent.api_version.to_string(),
            kind: parent.kind.to_string(),
            name: self.parent.key.name.to_string(),
            uid: self.uid.into(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        });
        object["metadata"]["ownerReferences"] = json!(owners);
        object["metadata"]["labels"] = json!(template.metadata.labels);
        object["metadata"]["annotations"] = json!(template.metadata.annotations);
        object["spec"] = template.spec.clone();
        let stored =
            self.api.write(&self.child, None, STATUS_MANAGER, request(object.to_string().into_bytes())).await?;
        let stored = Parts::parse(&stored)?;
        Ok(doors::content_of(&self.api.keyring, &stored.metadata, stored.spec()))
    }

    /// A child takes its Secret with it, so the namespace's labels are not taken from a watch that may be behind.
    async fn delete(&self) -> Result<(), Failure> {
        let Key { namespace, name } = &self.child.key;
        if *name == self.plan.name
            && let Some(live) = self.api.get(&Source::Namespace.at(Key::cluster(namespace.clone()))).await?
            && self.plan.selects(namespace, &Parts::parse(&live)?.metadata.labels)
        {
            return Err(Failure::new(Cause::Conflict, "the namespace is selected after all"));
        }
        let Some((_, metadata)) = self.live().await? else { return Ok(()) };
        self.api.delete(&self.child, &self.api.doorway(&self.child).meta(&metadata)).await
    }
}

pub struct NamespaceFinalizers(pub Arc<Context>);

impl Driver for NamespaceFinalizers {
    type Machine = Leftovers;

    fn prepare(self: &Arc<Self>, _: &Id, _: Option<&Fact>, effect: leftovers::Effect) -> Task<leftovers::Outcome> {
        let (context, leftovers::Effect::Release(key)) = (self.0.clone(), effect);
        Task::new(Lane::ApiWrite, async move || {
            leftovers::Outcome::Released(release(&context.api, &Source::Namespace.at(key)).await)
        })
    }
}

async fn release(api: &Api, namespace: &Id) -> Result<(), Failure> {
    let Some(live) = api.get(namespace).await? else { return Ok(()) };
    let Metadata { resource_version, mut finalizers, .. } = Parts::parse(&live)?.metadata;
    finalizers.retain(|finalizer| !finalizer.starts_with(NAMESPACE_FINALIZER));
    let patch = json!({"metadata": {"resourceVersion": resource_version, "finalizers": finalizers}});
    api.write(namespace, None, "bursar", Write::Merge(patch.to_string().into_bytes())).await.map(drop)
}
