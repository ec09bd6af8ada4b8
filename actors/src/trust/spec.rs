//! The door of Bundles, with the checks that trust-manager's webhook makes.

use std::sync::Arc;

use bursar_api::{
    bundle::{self as api, BundleSource, BundleSpec, BundleStatus, BundleTarget, TargetTemplate},
    meta::Metadata,
};
use bursar_decisions::{
    Cause, Fact, Failure, Sealable, Sealed,
    trust::bundle::{Kind, ObjectSource, Plan, Status, View},
};

use super::cluster_bundle::lookups;
use crate::doors::{self, Doorway, Parts};

const RESERVED_PREFIXES: [&str; 2] = ["trust.cert-manager.io/", "trust-manager.io/"];

/// What a [`Plan::spec`] holds.
pub struct Definition(pub BundleSpec);

impl Sealable for Definition {}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let parts = Parts::parse(object)?;
    let BundleStatus { conditions, default_ca_version } = parts.status();
    let synced = conditions.into_iter().find(|entry| entry.condition.r#type == "Synced");
    let status = Status {
        observed_generation: synced.as_ref().map_or(0, |entry| entry.observed_generation),
        synced: synced.and_then(|entry| doors::ready(&[entry.condition], "Synced")),
        default_cas: default_ca_version.map(Into::into),
    };
    let plan = plan(doorway, &parts.metadata, parts.spec());
    Ok(Fact::Bundle(Arc::new(View { meta: doorway.meta(&parts.metadata), plan, status })))
}

/// The sources that are objects, in the order of [`Plan::sources`].
pub fn object_source(source: &BundleSource) -> Option<(Kind, &api::ObjectSource)> {
    let config_map = source.config_map.as_ref().map(|reference| (Kind::ConfigMap, reference));
    config_map.or(source.secret.as_ref().map(|reference| (Kind::Secret, reference)))
}

pub fn templates(target: &BundleTarget) -> impl Iterator<Item = (Kind, &TargetTemplate)> {
    let all = [(Kind::ConfigMap, &target.config_map), (Kind::Secret, &target.secret)];
    all.into_iter().filter_map(|(kind, template)| Some((kind, template.as_ref()?)))
}

/// The keys of the key stores.
pub fn store_keys(target: &BundleTarget) -> impl Iterator<Item = &String> {
    target.additional_formats.iter().flat_map(|formats| {
        formats.jks.iter().map(|jks| &jks.key).chain(formats.pkcs12.iter().map(|pkcs12| &pkcs12.key))
    })
}

fn invalid(place: &str, why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Misconfigured, format_args!("{place}: {why}"))
}

fn plan(doorway: &Doorway<'_>, metadata: &Metadata, text: &str) -> Result<Plan, Failure> {
    let spec: BundleSpec = doors::decode_spec(text)?;
    let lookups = lookups(metadata)?;
    let sources = spec.sources.iter().enumerate().filter_map(|(index, source)| {
        let checked = check_source(source, &metadata.name, &spec.target);
        checked.map_err(|why| invalid(&format!("spec.sources[{index}]"), why)).transpose()
    });
    let sources = sources.collect::<Result<_, _>>()?;
    let requests = spec.sources.iter().filter(|source| source.use_default_cas.is_some()).count();
    if requests > 1 {
        let why = format_args!("must request default CAs either once or not at all but got {requests} requests");
        return Err(invalid("spec.sources", why));
    }
    if lookups.is_empty() && spec.sources.iter().all(|source| source.use_default_cas == Some(false)) {
        return Err(invalid("spec.sources", "must define at least one source"));
    }
    check_target(&spec.target)?;
    let namespaces = spec.target.namespace_selector.clone().unwrap_or_default();
    namespaces.validate().map_err(|error| invalid("spec.target.namespaceSelector", error))?;
    let targets = templates(&spec.target).map(|(kind, _)| kind).collect();
    let spec = Sealed::new(doorway.keyring.of(&[text.as_bytes()]), Definition(spec));
    Ok(Plan { spec, sources, lookups, targets, namespaces })
}

fn check_source(source: &BundleSource, bundle: &str, target: &BundleTarget) -> Result<Option<ObjectSource>, String> {
    let BundleSource { config_map, secret, in_line, use_default_cas } = source;
    let set = [config_map.is_some(), secret.is_some(), in_line.is_some(), use_default_cas.is_some()];
    if set.into_iter().filter(|is_set| *is_set).count() != 1 {
        return Err("exactly one of the fields in [configMap secret inLine useDefaultCAs] must be set".into());
    }
    let Some((kind, reference)) = object_source(source) else { return Ok(None) };
    if reference.key.is_some() == reference.include_all_keys {
        return Err("exactly one of key and includeAllKeys must be set".into());
    }
    let is_written = |key: &String| templates(target).any(|(of, template)| of == kind && template.key == *key);
    match (&reference.name, &reference.selector) {
        (Some(name), None) if name == bundle && reference.key.as_ref().is_some_and(is_written) => {
            Err("cannot define the same source as target".into())
        }
        (Some(name), None) => Ok(Some(ObjectSource::Named(kind, name.as_str().into()))),
        (None, Some(selector)) => {
            selector.validate().map_err(|error| error.to_string())?;
            Ok(Some(ObjectSource::Selected(kind, selector.clone())))
        }
        _ => Err("exactly one of the fields in [name selector] must be set".into()),
    }
}

fn check_target(target: &BundleTarget) -> Result<(), Failure> {
    let mut keys: Vec<_> = templates(target).map(|(_, template)| &template.key).collect();
    for key in store_keys(target) {
        if keys.contains(&key) {
            let why = format_args!("{key:?}: key must be unique across all target output keys");
            return Err(invalid("spec.target.additionalFormats", why));
        }
        keys.push(key);
    }
    let mut names =
        templates(target).flat_map(|(_, it)| it.metadata.labels.keys().chain(it.metadata.annotations.keys()));
    match names.find(|name| RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))) {
        Some(name) => Err(invalid("spec.target", format_args!("the label or annotation {name:?} is reserved"))),
        None => Ok(()),
    }
}
