//! The effect that reads or generates a PushSecret's source and renders it. Values go in and a sealed content comes out.

use std::{collections::BTreeMap, sync::Arc};

use bursar_api::{
    external_secret::GeneratorRef,
    meta::StringMap,
    push_secret::{PushDeletionPolicy, PushSecretSpec},
    template::{MergePolicy, Template},
};
use bursar_cluster::{Query, Resource};
use bursar_decisions::{
    self as decisions, Cause, Failure, Fingerprint, Id, Sealable, Sealed, Time,
    push_secret::{Making, OUTBOX_PREFIX, Origin, Outcome, Pick, Place, Plan, Prepared, View, Why},
};
use bursar_providers::Source;
use bursar_templates::{Engine, Shape, TargetInput};
use serde_json::Value;

use super::{
    door::Definition,
    expand::{Item, Sources, expand},
    outbox::{Found, Outbox},
    record,
};
use crate::{
    doors,
    secrets::{
        Secrets,
        fetch::template_sources,
        generators::{self, Consumer},
        limits::Intake,
        markers, open,
        target::Snapshot,
    },
    shell::{Fingerprinter, api_failure, aside},
};

const PAGE: u32 = 100;

/// What a [`Prepared::content`] holds.
pub struct Content {
    pub items: BTreeMap<Place, Item>,
    /// For values that are only in memory: their outbox, and the version of the one that it replaces.
    pub fresh: Option<(Outbox, Option<String>)>,
}

impl Sealable for Content {}

pub struct Job {
    pub secrets: Arc<Secrets>,
    pub object: Id,
    pub view: Arc<View>,
    pub why: Why,
    pub stores: Vec<(Id, StringMap)>,
    pub began: Time,
    pub spent: Option<Time>,
}

impl Job {
    pub async fn run(self) -> Outcome {
        let plan = match &self.view.plan {
            Ok(plan) => plan,
            Err(failure) => return Outcome::Prepared(Err(failure.clone())),
        };
        let intake = Intake::default();
        let sources = match &plan.origin {
            Origin::Generator(_) => Ok(Sources::new()),
            Origin::Secrets(pick) => match self.read(pick, &intake).await {
                Ok(sources) if sources.is_empty() => return Outcome::SourceMissing(missing(pick)),
                read => read,
            },
        };
        let prepared = async { self.prepare(plan, sources?, &intake).await }.await.transpose();
        prepared.map_or(Outcome::NothingHeld, |result| Outcome::Prepared(result.map(Arc::new)))
    }

    /// Live, since an absence can delete remote values.
    async fn read(&self, pick: &Pick, intake: &Intake) -> Result<Sources, Failure> {
        let (cluster, namespace) = (self.secrets.context.api.cluster(), &self.object.key.namespace);
        let objects = match pick {
            Pick::Named(name) => {
                Vec::from_iter(cluster.get(Resource::SECRET.at(namespace, name)).await.map_err(api_failure)?)
            }
            Pick::Labelled(selector) => {
                let query = Query {
                    namespace: Some(namespace.to_string()),
                    labels: selector.clone(),
                    ..Query::all(Resource::SECRET)
                };
                let (mut objects, mut next) = (Vec::new(), None);
                loop {
                    let page = cluster.list(&query, PAGE, next.as_deref()).await.map_err(api_failure)?;
                    intake.bytes(page.items.iter().map(|item| item.len()).sum())?;
                    objects.extend(page.items);
                    next = page.next;
                    if next.is_none() {
                        break objects;
                    }
                }
            }
        };
        let mut sources = Sources::new();
        for object in objects {
            let Snapshot { metadata, data, r#type, .. } = Snapshot::of(&decisions::Source::Secret, &object)?;
            let (mut labels, mut annotations) = (metadata.labels, metadata.annotations);
            // They are about this copy, and `last-applied-configuration` holds every value.
            labels.retain(|key, _| !markers::is_marker(key));
            annotations.retain(|key, _| !markers::is_marker(key) && !markers::is_tracking(key));
            if !metadata.name.starts_with(OUTBOX_PREFIX) {
                sources.insert(
                    format!("Secret {:?}", metadata.name),
                    Arc::new(Source { data, r#type, labels, annotations }),
                );
            }
        }
        Ok(sources)
    }

    /// `None` if only the outbox was to be used, and it has nothing.
    async fn prepare(&self, plan: &Plan, read: Sources, intake: &Intake) -> Result<Option<Prepared>, Failure> {
        let (context, definition) = (&self.secrets.context, open::<Definition>(&self.view.spec)?);
        let spec: PushSecretSpec = doors::decode_spec(&definition.json)?;
        // Before any generator runs: what it makes would be lost if a source then turned out to be missing.
        let templates = template_sources(&context.api, &plan.template_sources, intake).await?;
        let start = context.keyring.within(&self.object.key.namespace);
        let (secrets, material) = (read.len(), fingerprint(start, &read, &templates));
        let render =
            async |sources| self.render(spec.template.clone(), definition.engine, sources, templates.clone()).await;
        let (rendered, random) = render(read).await?;

        let (mut sources, mut making, mut as_of, mut fresh) = (rendered, Making::Repeatable, self.began, None);
        if random || plan.is_generated() {
            let basis = self.basis(&definition, material);
            let Found { version, outbox } =
                Outbox::find(&context.api, &self.view.outbox(&self.object.key), basis).await?;
            let outbox = outbox.filter(|outbox| Some(outbox.made.whole()) > self.spent);
            if let Some((made, held)) = outbox.and_then(|outbox| Some((outbox.made, outbox.sources()?))) {
                (sources, making, as_of) = (held, Making::Held, made);
            } else if self.why == Why::Unfinished {
                return Ok(None);
            } else {
                if let Some(generator) = &spec.selector.generator_ref {
                    sources = render(self.generate(generator).await?).await?.0;
                }
                (making, fresh) = (Making::Fresh, Some((Outbox::new(basis, as_of, &sources), version)));
            }
        }

        let (key, stores, renderer) = (self.object.key.clone(), self.stores.clone(), self.secrets.renderer.clone());
        let items = aside(move || expand(&key, &spec, &sources, &stores, &renderer)).await??;
        let entries = items
            .iter()
            .map(|(place, item)| record::entry(&place.store, item.data.clone(), &context.keyring))
            .collect();
        let inputs = context.keyring.of(&[&self.view.revision.fingerprint.0, &material.0]);
        Ok(Some(Prepared { entries, content: Sealed::new(inputs, Content { items, fresh }), making, secrets, as_of }))
    }

    async fn generate(&self, generator: &GeneratorRef) -> Result<Sources, Failure> {
        let consumer = Consumer {
            object: &self.object,
            uid: &self.view.meta.uid,
            began: self.began,
            entry: "__pushsecret",
            outlived: self.view.deletion == PushDeletionPolicy::None,
        };
        let title = format!("{} {:?}", generator.kind, generator.name);
        let data =
            generators::generate(&self.secrets, &consumer, generator).await.map_err(|why| why.context(&title))?;
        Ok([(title, Arc::new(Source { data, ..Source::default() }))].into())
    }

    /// Stands for the push after the one in the status. An edit that only redirects it keeps its values.
    fn basis(&self, definition: &Definition, material: Fingerprint) -> Fingerprint {
        let spec: Value = serde_json::from_str(&definition.json).unwrap_or_default();
        let after =
            self.view.status.synced.as_ref().map(|synced| format!("{} {}", synced.revision.fingerprint, synced.at));
        let made_by =
            self.secrets.context.keyring.begin().part(spec["selector"].to_string()).part(spec["template"].to_string());
        made_by.part(material.0).part(after.unwrap_or_default()).finish()
    }

    /// Lays the template over each source, and says whether it used randomness or the clock.
    async fn render(
        &self,
        template: Option<Template>,
        engine: Engine,
        mut sources: Sources,
        templates: bursar_templates::Sources,
    ) -> Result<(Sources, bool), Failure> {
        let Some(template) = template else { return Ok((sources, false)) };
        let (template, renderer) =
            (Template { merge_policy: MergePolicy::Merge, ..template }, self.secrets.renderer.clone());
        aside(move || {
            let (mut random, output) = (false, Intake::default());
            for (title, source) in &mut sources {
                let source = Arc::make_mut(source);
                let input = TargetInput {
                    template: &template,
                    engine,
                    data: &source.data,
                    sources: &templates,
                    shape: Shape::Secret,
                };
                let rendered =
                    renderer.target(input).map_err(|error| Failure::new(Cause::Template, error).context(title))?;
                output.data(&rendered.data)?;
                random |= rendered.random;
                (source.data, source.r#type) = (rendered.data, template.r#type.clone());
                source.labels.extend(rendered.labels);
                source.annotations.extend(rendered.annotations);
            }
            Ok((sources, random))
        })
        .await?
    }
}

fn missing(pick: &Pick) -> Failure {
    match pick {
        Pick::Named(name) => Failure::new(Cause::NotFound, format_args!("Secret {name:?} not found")),
        Pick::Labelled(selector) => {
            Failure::new(Cause::NotFound, format_args!("no Secret matches {:?}", selector.to_string()))
        }
    }
}

fn fingerprint(start: Fingerprinter, sources: &Sources, templates: &bursar_templates::Sources) -> Fingerprint {
    let described = sources.iter().fold(start, |so_far, (title, source)| {
        so_far.part(title).part(&source.r#type).entries(&source.labels).entries(&source.annotations)
    });
    let maps = sources
        .values()
        .map(|source| &source.data)
        .chain(templates.config_maps.values())
        .chain(templates.secrets.values());
    maps.fold(described, |so_far, map| so_far.entries(map.iter().map(|(key, value)| (key, value.expose())))).finish()
}
