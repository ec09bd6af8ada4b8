//! Performs the effects of the Bundle machine.

use std::sync::Arc;

use bursar_decisions::{
    Fact, Id,
    trust::bundle::{Bundle, Effect, Outcome, Status},
};
use bursar_trust::Package;
use serde_json::{Value, json};

use super::{MANAGER, build, target};
use crate::shell::{Api, Context, Driver, Lane, Task};

pub struct Bundles {
    pub context: Arc<Context>,
    pub default_cas: Option<Package>,
}

impl Driver for Bundles {
    type Machine = Bundle;

    fn prepare(self: &Arc<Self>, object: &Id, own: Option<&Fact>, effect: Effect) -> Task<Outcome> {
        let (bundles, object) = (self.clone(), object.clone());
        match effect {
            Effect::Build(build) => Task::new(Lane::ApiRead, async move || {
                Outcome::Built(build::run(bundles, object.key.name, *build).await)
            }),
            Effect::Write { kind, namespace, over, body } => {
                let uid = own.and_then(Fact::meta).map(|meta| meta.uid.clone()).unwrap_or_default();
                Task::new(Lane::ApiWrite, async move || {
                    let id = kind.target(&namespace, &object);
                    let result = target::write(&bundles.context.api, &id, &uid, over, &body).await;
                    Outcome::Delivered { kind, namespace, result }
                })
            }
            Effect::Retract { kind, namespace, meta } => Task::new(Lane::ApiWrite, async move || {
                let result = target::retract(&bundles.context.api, &kind.target(&namespace, &object), &meta).await;
                Outcome::Delivered { kind, namespace, result }
            }),
            Effect::WriteStatus { version, status } => Task::new(Lane::ApiWrite, async move || {
                Outcome::Reported(bundles.context.api.patch_status(&object, version, MANAGER, to_json(&status)).await)
            }),
        }
    }
}

fn to_json(status: &Status) -> Value {
    let conditions = status.synced.iter().map(|synced| {
        let mut condition = Api::condition("Synced", synced);
        condition["observedGeneration"] = status.observed_generation.into();
        condition
    });
    json!({"conditions": Value::from_iter(conditions), "defaultCAVersion": status.default_cas})
}
