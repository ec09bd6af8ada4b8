//! The fetch-and-render effect. Values go in and a sealed content comes out.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bursar_api::{
    SecretData, SecretValue,
    external_secret::{
        ConversionStrategy, CreationPolicy, Data, DataFrom, DecodingStrategy, DeletionPolicy, ExternalSecretSpec,
        NullBytePolicy, RemoteRef, SourceRef,
    },
};
use bursar_decisions::{
    Cause, Failure, Fingerprint, Id, Name, Sealed, Source,
    external_secret::{Fetch, Fetched, Plan, Product, Rendered, Why},
};
use bursar_providers::Document;
use bursar_templates::{Shape, Sources, TargetInput};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};

use super::{
    Secrets,
    generators::{self, Consumer, Resolved},
    limits::Intake,
    markers, open, provider_failure,
    reads::Ticket,
    spec::{self, Definition},
    target::{Content, Snapshot},
};
use crate::shell::aside;

/// One object's entries that are read at once. The store's own limit applies on top.
const CONCURRENT_ENTRIES: usize = 8;
/// How long a child keeps what it read, for the siblings that their parent has yet to write.
const LINGER: Duration = Duration::from_secs(3);

pub struct Job {
    pub secrets: Arc<Secrets>,
    pub object: Id,
    pub fetch: Box<Fetch>,
    pub tickets: Vec<Ticket>,
    pub intake: Intake,
    /// Whether it is for the child of a ClusterExternalSecret.
    pub has_siblings: bool,
}

/// What one entry of `data` or `dataFrom` gave.
enum Entry {
    Read {
        data: SecretData,
        version: Option<(Name, Name)>,
    },
    /// It has yet to run.
    Generator(Box<Resolved>),
}

impl Job {
    pub async fn run(mut self, plan: &Plan) -> Result<Fetched, Failure> {
        let definition = open::<Definition>(&self.fetch.spec)?;
        let spec = definition.spec()?;
        // Before any generator runs: what it makes would be lost if a source then turned out to be missing.
        let sources = template_sources(&self.secrets.context.api, &plan.template_sources, &self.intake).await?;
        let (data, versions, missing) = self.gather(&spec, &definition).await?;
        let tickets = std::mem::take(&mut self.tickets);
        if self.has_siblings && matches!(self.fetch.why, Why::New | Why::Edited) {
            tokio::spawn(tokio::time::sleep(LINGER).map(|()| drop(tickets)));
        } else {
            drop(tickets);
        }

        let inputs = self.inputs(&definition, &spec, &data, &sources);
        let product = if data.is_empty() && plan.deletion != DeletionPolicy::Merge {
            Product::Nothing
        } else if self.fetch.rendered_from == Some(inputs) {
            Product::Unchanged
        } else {
            let mut content = self.render(&definition, spec, plan, data, sources).await?;
            content.unrepeatable |= !plan.generators.is_empty();
            content.stamped = content.unrepeatable || definition.annotations.contains_key(spec::RESTART);
            content.inputs = inputs;
            let fingerprint = content.fingerprint(&self.secrets.context.keyring, &self.object.key.namespace);
            let stamped = content.stamped;
            Product::Rendered(Rendered { content: Sealed::new(fingerprint, content), stamped })
        };
        Ok(Fetched { versions, missing, inputs, product })
    }

    /// All of `dataFrom` and then all of `data`; later entries win, and the first failure in that order stands.
    /// Generators run last, so that no failed read wastes what they made.
    async fn gather(
        &self,
        spec: &ExternalSecretSpec,
        definition: &Definition,
    ) -> Result<(SecretData, Vec<(Name, Name)>, Vec<Name>), Failure> {
        let sets = spec.data_from.iter().map(|entry| self.set(spec, entry).boxed());
        let singles = spec.data.iter().map(|entry| self.single(spec, entry).boxed());
        let entries: Vec<BoxFuture<'_, _>> = sets.chain(singles).collect();
        let mut entries = stream::iter(entries).buffered(CONCURRENT_ENTRIES).enumerate();
        let (mut found, mut missing) = (Vec::new(), Vec::new());
        while let Some((index, entry)) = entries.next().await {
            match entry {
                Ok(entry) => found.push((index, entry)),
                Err(failure)
                    if failure.cause == Cause::NotFound && spec.target.deletion_policy != DeletionPolicy::Retain =>
                {
                    missing.push(self.describe(spec, index).into());
                }
                Err(failure) => return Err(failure.context(self.describe(spec, index))),
            }
        }
        let (mut data, mut versions) = (SecretData::new(), BTreeSet::new());
        for (index, entry) in found {
            match entry {
                Entry::Read { data: read, version } => {
                    data.extend(read);
                    versions.extend(version);
                }
                Entry::Generator(generator) => {
                    let made = self.generate(spec, definition, index, &generator).boxed().await;
                    data.extend(made.map_err(|failure| failure.context(self.describe(spec, index)))?);
                }
            }
        }
        Ok((data, versions.into_iter().collect(), missing))
    }

    async fn generate(
        &self,
        spec: &ExternalSecretSpec,
        definition: &Definition,
        index: usize,
        generator: &Resolved,
    ) -> Result<SecretData, Failure> {
        let consumer = Consumer {
            object: &self.object,
            uid: &definition.uid,
            began: self.fetch.began,
            entry: &index.to_string(),
            outlived: spec.target.creation_policy != CreationPolicy::Owner,
        };
        let (data, entry) = (generator.run(&self.secrets, &consumer).await?, &spec.data_from[index]);
        self.intake.data(&data)?;
        if entry.rewrite.is_empty() {
            return bursar_templates::check_keys(data).map_err(content);
        }
        self.name_keys(entry, ConversionStrategy::default(), data).await
    }

    fn describe(&self, spec: &ExternalSecretSpec, index: usize) -> String {
        let (place, source, key) = match index.checked_sub(spec.data_from.len()) {
            Some(index) => {
                (format!("spec.data[{index}]"), &spec.data[index].source_ref, Some(&spec.data[index].remote_ref.key))
            }
            None => {
                let entry = &spec.data_from[index];
                (format!("spec.dataFrom[{index}]"), &entry.source_ref, entry.extract.as_ref().map(|remote| &remote.key))
            }
        };
        let origin = match source.as_ref().and_then(|source| source.generator_ref.as_ref()) {
            Some(generator) => format!("{} {:?}", generator.kind, generator.name),
            None => spec::store_of(spec, source.as_ref())
                .map(|store| spec::store_id(&self.object.key, store).to_string())
                .unwrap_or_default(),
        };
        key.map_or_else(|| format!("{place} ({origin})"), |key| format!("{place} (key {key:?} of {origin})"))
    }

    fn ticket(
        &self,
        spec: &ExternalSecretSpec,
        source: Option<&SourceRef>,
        key: Option<&str>,
    ) -> Result<&Ticket, Failure> {
        let store = spec::store_of(spec, source).map(|store| spec::store_id(&self.object.key, store));
        let ticket = self
            .tickets
            .iter()
            .find(|ticket| ticket.key() == key && Some(&ticket.client.connection.store) == store.as_ref());
        ticket.ok_or_else(|| Failure::new(Cause::Misconfigured, "there is no store"))
    }

    async fn document(&self, ticket: &Ticket, remote: &RemoteRef) -> Result<(Document, Option<(Name, Name)>), Failure> {
        let document = ticket.read(ticket.client.provider().await?.request(remote), self.fetch.not_before).await?;
        self.intake.answer(&document.body)?;
        let version = document.version.as_deref().map(|version| (remote.key.as_str().into(), version.into()));
        Ok((document, version))
    }

    async fn single(&self, spec: &ExternalSecretSpec, entry: &Data) -> Result<Entry, Failure> {
        let remote = &entry.remote_ref;
        let ticket = self.ticket(spec, entry.source_ref.as_ref(), Some(&remote.key))?;
        let (document, version) = self.document(ticket, remote).await?;
        let value = ticket.client.provider().await?.value(&document, remote).map_err(provider_failure)?;
        let data = bursar_templates::check_keys([(entry.secret_key.clone(), value)].into()).map_err(content)?;
        self.intake.data(&data)?;
        Ok(Entry::Read { data: decode(data, remote.decoding_strategy, remote.null_byte_policy)?, version })
    }

    async fn set(&self, spec: &ExternalSecretSpec, entry: &DataFrom) -> Result<Entry, Failure> {
        let source = entry.source_ref.as_ref();
        let (data, version, conversion, decoding, null_bytes) = match (&entry.extract, &entry.find) {
            (Some(remote), _) => {
                let ticket = self.ticket(spec, source, Some(&remote.key))?;
                let (document, version) = self.document(ticket, remote).await?;
                let data = ticket.client.provider().await?.extract(&document, remote).map_err(provider_failure)?;
                (data, version, remote.conversion_strategy, remote.decoding_strategy, remote.null_byte_policy)
            }
            (None, Some(find)) => {
                let data = self.ticket(spec, source, None)?.find(find, self.fetch.not_before).await?;
                (data, None, find.conversion_strategy, find.decoding_strategy, find.null_byte_policy)
            }
            (None, None) => {
                let reference = source.and_then(|source| source.generator_ref.as_ref());
                let reference = reference.ok_or_else(|| Failure::new(Cause::Misconfigured, "there is no source"))?;
                let generator =
                    generators::resolve(&self.secrets, &self.object.key.namespace, reference).boxed().await?;
                return Ok(Entry::Generator(Box::new(generator)));
            }
        };
        self.intake.data(&data)?;
        let data = self.name_keys(entry, conversion, data).await?;
        Ok(Entry::Read { data: decode(data, decoding, null_bytes)?, version })
    }

    async fn name_keys(
        &self,
        entry: &DataFrom,
        conversion: ConversionStrategy,
        data: SecretData,
    ) -> Result<SecretData, Failure> {
        let named = if entry.rewrite.is_empty() {
            bursar_templates::convert_keys(conversion, data)
        } else {
            let (renderer, rewrites) = (self.secrets.renderer.clone(), entry.rewrite.clone());
            aside(move || renderer.rewrite(&rewrites, data)).await?
        };
        named.and_then(bursar_templates::check_keys).map_err(content)
    }

    /// Stands for all that the target's content depends on. `force-sync` is part of it, to ask for new random values.
    fn inputs(
        &self,
        definition: &Definition,
        spec: &ExternalSecretSpec,
        data: &SecretData,
        sources: &Sources,
    ) -> Fingerprint {
        #[derive(Default, serde::Deserialize)]
        struct Block<'a> {
            #[serde(borrow)]
            target: Option<&'a serde_json::value::RawValue>,
        }
        let target = serde_json::from_str::<Block<'_>>(&definition.json).unwrap_or_default().target;
        let copied = spec.target.template.is_none();
        let annotations = definition.annotations.iter().filter(|(key, _)| {
            *key == markers::FORCE_SYNC || key.starts_with("bursar.dev/") || (copied && !markers::is_tracking(key))
        });
        let settings = self.secrets.context.keyring.within(&self.object.key.namespace);
        let settings = settings.part(target.map_or("", |target| target.get()));
        let settings = settings.entries(annotations).entries(definition.labels.iter().filter(|_| copied));
        let maps = [data].into_iter().chain(sources.config_maps.values()).chain(sources.secrets.values());
        maps.fold(settings, |so_far, map| so_far.entries(map.iter().map(|(key, value)| (key, value.expose())))).finish()
    }

    async fn render(
        &self,
        definition: &Definition,
        spec: ExternalSecretSpec,
        plan: &Plan,
        data: SecretData,
        sources: Sources,
    ) -> Result<Content, Failure> {
        let immutable = plan.immutable;
        let Some(template) = spec.target.template else {
            let mut annotations = definition.annotations.clone();
            annotations.retain(|key, _| !markers::is_tracking(key));
            return Ok(Content {
                data,
                labels: definition.labels.clone(),
                annotations,
                immutable,
                ..Content::default()
            });
        };
        let (renderer, engine) = (self.secrets.renderer.clone(), spec::engine(&definition.annotations)?);
        let shape = if plan.is_generic() { Shape::Generic } else { Shape::Secret };
        aside(move || {
            let rendered =
                renderer.target(TargetInput { template: &template, engine, data: &data, sources: &sources, shape });
            let rendered = rendered.map_err(|error| Failure::new(Cause::Template, error))?;
            Ok(Content {
                data: rendered.data,
                labels: rendered.labels,
                annotations: rendered.annotations,
                paths: rendered.paths,
                unrepeatable: rendered.random,
                templated: !template.data.is_empty() || !template.template_from.is_empty(),
                r#type: template.r#type,
                finalizers: template.metadata.finalizers,
                immutable,
                ..Content::default()
            })
        })
        .await?
    }
}

/// Reads the objects that `templateFrom` names.
pub async fn template_sources(api: &crate::shell::Api, ids: &[Id], intake: &Intake) -> Result<Sources, Failure> {
    let mut sources = Sources::default();
    for id in ids {
        let (resource, objects) = match id.source {
            Source::Secret => (&bursar_cluster::Resource::SECRET, &mut sources.secrets),
            _ => (&bursar_cluster::Resource::CONFIG_MAP, &mut sources.config_maps),
        };
        let failed =
            |why: &dyn std::fmt::Display| Failure::new(Cause::Template, format_args!("templateFrom {id}: {why}"));
        let live = api.cluster().get(resource.at(&id.key.namespace, &id.key.name)).await;
        let live = live.map_err(|error| failed(&error))?.ok_or_else(|| failed(&"not found"))?;
        intake.bytes(live.len())?;
        objects.insert(id.key.name.to_string(), Snapshot::of(&id.source, &live)?.data);
    }
    Ok(sources)
}

fn content(error: bursar_templates::Error) -> Failure {
    Failure::new(Cause::Content, error)
}

fn decode(data: SecretData, strategy: DecodingStrategy, null_bytes: NullBytePolicy) -> Result<SecretData, Failure> {
    let one = |value: &SecretValue| match bursar_templates::decode(strategy, value).map_err(content)? {
        value if null_bytes == NullBytePolicy::Fail && value.expose().contains(&0) => {
            Err(Failure::new(Cause::Content, "the value holds a null byte, and nullBytePolicy is Fail"))
        }
        value => Ok(value),
    };
    data.into_iter()
        .map(|(key, value)| {
            one(&value).map_err(|failure| failure.context(format_args!("{key:?}"))).map(|value| (key, value))
        })
        .collect()
}
