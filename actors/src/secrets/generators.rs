//! The door of generators, and running one for an ExternalSecret or a PushSecret.

use std::sync::Arc;

use bursar_api::{
    SecretData,
    external_secret::GeneratorRef,
    generators::{self as api, CLUSTER_GENERATOR},
};
use bursar_cluster::{Resource, Scope};
use bursar_decisions::{Cause, ClassRule, Fact, Failure, Id, Name, Time, generator::View};
use bursar_providers::{
    Context,
    generators::{Generator, Reach},
};
use serde_json::Value;

use super::{Secrets, generator_state, provider_failure, store::source_of};
use crate::{
    doors::{Doorway, Parts},
    shell::{api_failure, contained},
};

/// The object that a generator runs for.
pub struct Consumer<'a> {
    pub object: &'a Id,
    pub uid: &'a str,
    /// When its pass began.
    pub began: Time,
    /// Which of its entries this is: an index into `dataFrom`, or `__pushsecret`.
    pub entry: &'a str,
    /// Whether what it writes stays when it is deleted. A lease is then left to expire.
    pub outlived: bool,
}

/// A generator that exists, is well formed and may run.
pub struct Resolved {
    pub(super) generator: Generator,
    pub(super) name: String,
    pub(super) cluster_wide: bool,
}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let (parts, Id { source, key }) = (Parts::parse(object)?, doorway.id);
    let generator = Generator::parse(source.kind(), &key.namespace, &key.name, parts.spec());
    let references = generator
        .iter()
        .flat_map(Generator::references)
        .map(|reference| (source_of(reference.kind), reference.name.as_str().into()));
    let view =
        View { meta: doorway.meta(&parts.metadata), class: class(parts.spec()), references: references.collect() };
    Ok(Fact::Generator(Arc::new(view)))
}

/// Read apart from the rest, so that another operator's generator is left alone whatever else it holds.
fn class(spec: &str) -> Name {
    let spec: Value = serde_json::from_str(spec).unwrap_or_default();
    let inner = spec["generator"].as_object().and_then(|specs| specs.values().next());
    inner.unwrap_or(&spec)["controller"].as_str().unwrap_or_default().into()
}

/// Runs a `generatorRef`. It may write to a provider and to the cluster, so it belongs in `Lane::RemoteWrite`.
pub async fn generate(
    secrets: &Secrets,
    consumer: &Consumer<'_>,
    reference: &GeneratorRef,
) -> Result<SecretData, Failure> {
    resolve(secrets, &consumer.object.key.namespace, reference).await?.run(secrets, consumer).await
}

/// The first half of [`generate`], which makes nothing. It reads the generator live, so that one that was applied
/// together with its user is never run in its old form.
pub async fn resolve(secrets: &Secrets, namespace: &str, reference: &GeneratorRef) -> Result<Resolved, Failure> {
    let GeneratorRef { api_version, kind, name } = reference;
    let (settings, cluster_wide) = (&secrets.context.settings, kind == CLUSTER_GENERATOR);
    let refuse = |why: &str| Err(Failure::new(Cause::Unsupported, why));
    if !api::is_supported(kind) {
        return refuse(&format!("generator {kind:?} is not supported"));
    }
    if api_version.as_deref().is_some_and(|version| !version.is_empty() && version != api::API_VERSION) {
        return refuse(&format!("a generator's apiVersion must be {}", api::API_VERSION));
    }
    if cluster_wide && settings.confined {
        return refuse("ClusterGenerators are not served under --namespace");
    }
    let resource = Resource {
        api_version: api::API_VERSION.into(),
        kind: kind.clone().into(),
        plural: format!("{}s", kind.to_lowercase()).into(),
        scope: if cluster_wide { Scope::Cluster } else { Scope::Namespaced },
    };
    // Never `NotFound`, which stands for a remote value and can delete a target.
    let object = match secrets.context.api.cluster().get(resource.at(namespace, name)).await.map_err(api_failure) {
        Ok(Some(object)) => object,
        Err(failure) if failure.cause != Cause::NotFound => return Err(failure),
        _ => return Err(Failure::new(Cause::Misconfigured, "the generator does not exist")),
    };
    let spec = Parts::parse(&object)?.spec();
    let class = class(spec);
    if !class.is_empty() && !settings.serves(&class) {
        return refuse(&format!("the generator belongs to controller class {class:?}"));
    }
    let generator = Generator::parse(kind, namespace, name, spec).map_err(provider_failure)?;
    match (generator.reach(), generator.kind()) {
        (_, kind) if !settings.run_generators => refuse(&format!("left out: its {kind} generator is not run")),
        (Reach::Remote | Reach::Leasing, kind) if !settings.remote_writes => {
            refuse(&format!("left out: {kind} mints a remote credential, which only `bursar run` does"))
        }
        (Reach::Leasing, kind) if settings.class_rule == ClassRule::NamedOnly => {
            refuse(&format!("{kind} needs GeneratorState, which is not served beside another operator"))
        }
        _ => Ok(Resolved { generator, name: name.clone(), cluster_wide }),
    }
}

impl Resolved {
    /// A lease is on record before its values are returned.
    pub async fn run(&self, secrets: &Secrets, consumer: &Consumer<'_>) -> Result<SecretData, Failure> {
        let context = self.context(secrets, &consumer.object.key.namespace);
        let generated = contained(self.generator.generate(context.clone())).await?.map_err(provider_failure)?;
        if let Some(lease) = generated.lease.filter(|_| secrets.context.settings.keeps_generator_state())
            && let Err(failure) = generator_state::record(&secrets.context, consumer, self, &lease).await
        {
            contained(self.generator.revoke(context, &lease)).await.ok(); // failing that, it expires
            return Err(Failure::new(Cause::Unavailable, format_args!("cannot record the lease: {failure}")));
        }
        Ok(generated.data)
    }

    pub(super) fn context(&self, secrets: &Secrets, namespace: &str) -> Context {
        Context {
            cluster_authored: self.cluster_wide,
            ..Context::new(secrets.clients.environment().clone(), namespace)
        }
    }
}
