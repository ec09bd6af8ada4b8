//! Reads a Bundle's sources, and encodes what they hold once for all its targets.

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::*;
use bursar_api::{
    SecretData, SecretValue,
    bundle::{BundleSpec, ObjectSource},
    meta::{Metadata, StringMap},
};
use bursar_cluster::Json;
use bursar_decisions::{
    Cause, Failure, Id, Name, Source,
    trust::bundle::{Build, Content, Kind, missing},
};
use bursar_trust::{Anchors, jks, pkcs12};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::{
    describe,
    driver::Bundles,
    spec::{self, Definition},
    target::{Encoded, HASH, LABEL, Owned},
    union,
};
use crate::{doors, secrets::open};

const CONCURRENT_READS: usize = 8;

pub async fn run(bundles: Arc<Bundles>, name: Name, build: Build) -> Result<Arc<Content>, Failure> {
    let ids: Vec<_> = build.objects.iter().flatten().cloned().collect();
    let reads = stream::iter(ids).map(|id| {
        let context = bundles.context.clone();
        async move { Ok::<_, Failure>((id.clone(), context.api.get(&id).await?.ok_or_else(|| missing(&id))?)) }
    });
    let objects = reads.buffer_unordered(CONCURRENT_READS).try_collect().await?;
    // Parsing and key derivation take long enough to hold up the actors.
    let work = move || Builder { bundles: &bundles, name: &name, build: &build, objects }.content().map(Arc::new);
    crate::shell::aside(work).await?
}

struct Builder<'a> {
    bundles: &'a Bundles,
    name: &'a str,
    build: &'a Build,
    objects: BTreeMap<Id, Json>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    metadata: Metadata,
    r#type: String,
    data: StringMap,
    binary_data: StringMap,
}

struct Read {
    anchors: Anchors,
    /// Whether it has the name of the Bundle's targets, and a key that they have.
    would_be_overwritten: bool,
}

fn absent(message: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::NotFound, message)
}

fn damaged(place: &str, why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Content, format_args!("invalid PEM data in {place}: {why}"))
}

fn parse(place: &str, text: &[u8]) -> Result<Anchors, Failure> {
    Anchors::from_pem(text).map_err(|error| damaged(place, error))
}

impl Builder<'_> {
    fn content(&self) -> Result<Content, Failure> {
        let Definition(spec) = &*open(&self.build.spec)?;
        let (mut anchors, mut default_cas) = (union(&self.build.anchors)?, None);
        let mut in_the_way = BTreeMap::new();
        let mut found = self.build.objects.iter();
        for (index, source) in spec.sources.iter().enumerate() {
            if let Some((kind, reference)) = spec::object_source(source) {
                for id in found.next().into_iter().flatten() {
                    let read = self.read(spec, kind, reference, id)?;
                    anchors.add(&read.anchors);
                    in_the_way.extend(read.would_be_overwritten.then(|| (kind, id.key.namespace.clone())));
                }
            } else if let Some(text) = &source.in_line {
                anchors.add(&parse(&format!("spec.sources[{index}].inLine"), text.as_bytes())?);
            } else if source.use_default_cas == Some(true) {
                let unset = || absent("default CAs are not available: bursar has no --default-package-location");
                let package = self.bundles.default_cas.as_ref().ok_or_else(unset)?;
                anchors.add(&package.anchors);
                default_cas = Some(package.version.as_str().into());
            }
        }
        let Build { valid_at, only_cas, .. } = *self.build;
        anchors.retain(|it| (it.is_ca || !only_cas) && valid_at.is_none_or(|now| now.seconds() <= it.not_after));
        if anchors.is_empty() {
            return Err(absent("couldn't find any valid certificates in bundle"));
        }
        let encoded = encode(spec, &anchors)?;
        let mut bodies = Vec::new();
        for (kind, template) in spec::templates(&spec.target) {
            let (keyring, spared) = (&self.bundles.context.keyring, in_the_way.remove(&kind));
            bodies.extend(encoded.bodies(keyring, self.name, kind, template, spared)?.into_iter().map(|it| (kind, it)));
        }
        Ok(Content { bodies, certificates: describe(&anchors), default_cas })
    }

    fn read(&self, spec: &BundleSpec, kind: Kind, reference: &ObjectSource, id: &Id) -> Result<Read, Failure> {
        let title = format!("{kind:?} {}", id.key);
        let object: Object = serde_json::from_slice(self.objects.get(id).ok_or_else(|| missing(id))?)
            .map_err(|error| doors::undecodable(&title, &error))?;
        if reference.include_all_keys && object.r#type == "kubernetes.io/tls" {
            let message = format_args!("includeAllKeys is not supported for TLS Secrets such as {}", id.key);
            return Err(Failure::new(Cause::Content, message));
        }
        let mut values = object.values(&id.source);
        // What the Bundle wrote itself is no source: a CA that was removed would live on in it.
        let template = spec::templates(&spec.target).find(|(of, _)| *of == kind && *id.key.name == *self.name);
        let written = || template.iter().map(|(_, it)| &it.key).chain(spec::store_keys(&spec.target));
        let Metadata { labels, annotations, .. } = &object.metadata;
        let owned = Owned::of(&object.metadata).keys;
        let was_written = annotations.contains_key(HASH) || !owned.is_empty();
        let is_own_target = *id.key.name == *self.name && labels.contains_key(LABEL) && was_written;
        if is_own_target {
            written().cloned().chain(owned).for_each(|key| drop(values.remove(&key)));
        }
        let would_be_overwritten = template.is_some() && written().any(|key| values.contains_key(key));
        if let Some(key) = &reference.key {
            values.retain(|other, _| other == key);
            if values.is_empty() && !(is_own_target && reference.selector.is_some()) {
                return Err(absent(format_args!("no data found in {title} at key {key:?}")));
            }
        }
        let mut anchors = Anchors::default();
        for (key, value) in &values {
            let place = format!("{title} at key {key:?}");
            let held = parse(&place, value.expose())?;
            if held.is_empty() && reference.key.is_some() && value.expose().contains(&0) {
                return Err(damaged(&place, "it is binary, such as DER, and not PEM text"));
            }
            anchors.add(&held);
        }
        Ok(Read { anchors, would_be_overwritten })
    }
}

impl Object {
    fn values(&self, source: &Source) -> SecretData {
        let maps = [(&self.binary_data, true), (&self.data, *source == Source::Secret)];
        let entries = maps.into_iter().flat_map(|(map, is_encoded)| {
            map.iter().map(move |(key, text)| {
                let bytes =
                    if is_encoded { BASE64_STANDARD.decode(text).unwrap_or_default() } else { text.clone().into() };
                (key.clone(), SecretValue::new(bytes))
            })
        });
        entries.collect()
    }
}

fn encode<'a>(spec: &'a BundleSpec, anchors: &Anchors) -> Result<Encoded<'a>, Failure> {
    let (formats, mut stores) = (spec.target.additional_formats.as_ref(), BTreeMap::new());
    if let Some(store) = formats.and_then(|formats| formats.jks.as_ref()) {
        stores.insert(&*store.key, jks::encode(anchors, &store.password));
    }
    if let Some(store) = formats.and_then(|formats| formats.pkcs12.as_ref()) {
        let bytes = pkcs12::encode(anchors, &store.password, store.profile.unwrap_or_default());
        stores.insert(&*store.key, bytes.map_err(|error| Failure::new(Cause::Content, error))?);
    }
    Ok(Encoded { pem: anchors.to_sorted_pem(), formats, stores })
}
