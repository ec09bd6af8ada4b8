//! The annotation `bursar.dev/restart`, and the driver that rolls workloads.

use std::sync::Arc;

use bursar_api::meta::StringMap;
use bursar_cluster::{Resource, Scope, Write};
use bursar_decisions::{
    Cause, Fact, Failure, Id, Key, Span, Time,
    restart::{Effect, Outcome, Restart, Workload},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{markers, spec::RESTART};
use crate::doors::undecodable;
use crate::shell::{Context, Driver, Lane, Task, api_failure};

const MOST_WORKLOADS: usize = 100;
const MANAGER: &str = "bursar-restart";

/// The workloads that an ExternalSecret's annotations name.
pub fn workloads(annotations: &StringMap) -> Result<Vec<Workload>, Failure> {
    let Some(text) = annotations.get(RESTART).filter(|text| !text.trim().is_empty()) else { return Ok(Vec::new()) };
    let invalid = |why: &str| Failure::new(Cause::Misconfigured, format_args!("annotation {RESTART}: {why}"));
    let listed: Vec<Workload> = serde_saphyr::from_str(text)
        .map_err(|_| invalid("expected a list of {kind, name}, where kind is Deployment, StatefulSet or DaemonSet"))?;
    if listed.len() > MOST_WORKLOADS {
        return Err(invalid(&format!("it names more than {MOST_WORKLOADS} workloads")));
    }
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-' || b == b'.')
    };
    match listed.iter().find(|workload| !is_name(&workload.name)) {
        Some(Workload { name, .. }) => {
            Err(invalid(&format!("{name:?} is not the name of an object in this namespace")))
        }
        None => Ok(listed),
    }
}

pub struct Restarts {
    context: Arc<Context>,
    /// The earliest turn that has not been given out.
    next_turn: Mutex<Time>,
}

impl Restarts {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, next_turn: Mutex::default() }
    }

    fn queue(&self, interval: Span) -> Time {
        let mut next = self.next_turn.lock();
        let turn = self.context.clock.now().max(*next);
        *next = turn + interval;
        turn
    }

    /// Each ExternalSecret has its own annotation, so two that name one workload do not undo each other.
    async fn roll(&self, writer: &Key, workload: &Workload, revision: &str) -> Result<(), Failure> {
        let kind = format!("{:?}", workload.kind);
        let plural = format!("{}s", kind.to_lowercase()).into();
        let resource = Resource { api_version: "apps/v1".into(), kind: kind.into(), plural, scope: Scope::Namespaced };
        let name = if writer.name.len() <= 63 { writer.name.to_string() } else { markers::hash(&writer.name) };
        let annotations = json!({format!("restart.bursar.dev/{name}"): revision});
        let patch = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
        let (address, write) =
            (resource.at(&writer.namespace, &workload.name), Write::Merge(patch.to_string().into_bytes()));
        self.context.api.cluster().write(address, MANAGER, write).await.map(drop).map_err(api_failure)
    }

    /// An update and not a patch, so that it needs no right on targets beyond the writer's own.
    async fn mark_done(&self, writer: &Key, target: &Id, revision: &str) -> Result<(), Failure> {
        let key = format!("{}{}.done", markers::STAMP_PREFIX, markers::created_by(&writer.namespace, &writer.name));
        let api = &self.context.api;
        let Some(live) = api.get(target).await? else { return Ok(()) };
        let mut object: Value = serde_json::from_slice(&live).map_err(|error| undecodable("the target", &error))?;
        object["metadata"]["annotations"][key] = revision.into();
        api.write(target, None, MANAGER, Write::Replace(object.to_string().into_bytes())).await.map(drop)
    }
}

impl Driver for Restarts {
    type Machine = Restart;

    fn prepare(self: &Arc<Self>, object: &Id, _: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let (this, writer) = (self.clone(), object.key.clone());
        Task::new(Lane::ApiWrite, async move || match effect {
            Effect::Queue => Outcome::Turn(this.queue(this.context.settings.restart_interval)),
            Effect::Roll { workload, revision } => Outcome::Written(this.roll(&writer, &workload, &revision).await),
            Effect::MarkDone { target, revision } => {
                Outcome::Written(this.mark_done(&writer, &target, &revision).await)
            }
        })
    }
}
