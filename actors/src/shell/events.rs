//! A machine's Events, which go to the process's own log and, as far as there is room, to the cluster.

use std::sync::Arc;

use bursar_cluster::{Resource, Write};
use bursar_decisions::{Event, Id, Name, Severity, Source, Urgency};
use futures::FutureExt;
use serde_json::json;

use super::{Context, Lane, scheduler::Job};

/// Events are a courtesy: beyond this many waiting, an outage's worth is dropped.
const MOST_WAITING: usize = 1000;

pub fn emit(context: &Arc<Context>, object: &Id, uid: Option<Name>, event: Event) {
    let Event { severity, reason, message } = event;
    // A restart is no object, so its Events are those of the ExternalSecret that ordered it.
    let orderer = (object.source == Source::Restart).then(|| Source::ExternalSecret.at(object.key.clone()));
    let object = orderer.as_ref().unwrap_or(object);
    let (kind, key) = (object.source.kind(), &object.key);
    // `?` escapes what users wrote, so that it cannot forge a line or steer a terminal.
    match severity {
        Severity::Normal => tracing::info!(kind, object = %key, %reason, detail = ?message, "event"),
        Severity::Warning => tracing::warn!(kind, object = %key, %reason, detail = ?message, "event"),
    }
    let (Some(uid), Ok(resource)) = (uid, context.api.resource(&object.source)) else { return };
    if !context.leadership.leads() || context.scheduler.events_waiting() >= MOST_WAITING {
        return;
    }
    let (shared, key, now) = (context.clone(), key.clone(), context.clock.now().to_string());
    let send = async move {
        if !shared.leadership.leads() {
            return;
        }
        let namespace = if key.namespace.is_empty() { "default" } else { &key.namespace };
        let stem = key.name[..key.name.floor_char_boundary(200)].replace(':', ".");
        let name = format!("{}.{:016x}", stem.trim_end_matches(['.', '-']), rand::random::<u64>());
        let component =
            if resource.api_version.contains("external-secrets.io/") { "external-secrets" } else { "bursar" };
        let body = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "involvedObject": {
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "namespace": key.namespace,
                "name": key.name,
                "uid": uid,
            },
            "type": severity,
            "reason": reason,
            "message": message,
            "source": {"component": component},
            "reportingComponent": component,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let write = Write::Create(body.to_string().into_bytes());
        if let Err(error) = shared.api.cluster().write(Resource::EVENT.at(namespace, &name), "bursar", write).await {
            tracing::debug!(%error, "cannot record an Event");
        }
    };
    let job = Job { cancelled: Arc::default(), start: Box::new(|| send.boxed()) };
    context.scheduler.submit(None, Lane::ApiWrite, Urgency::Refresh, job);
}
