//! What doors have in common. A door cuts an object down to a fact, and lets no secret value through.

use std::sync::Arc;

use bursar_api::meta::{Condition, Metadata, OwnerReference};
use bursar_decisions::{
    Cause, Fact, Failure, Id, Ready, Time,
    fan_out::leftovers::HELD,
    object::{Controller, Finalizer, Meta, Referent},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{names::intern, secrets::fan_out::NAMESPACE_FINALIZER, shell::Keyring};

/// It fails only if the metadata cannot be read. A spec that cannot is a fact, so that its status can say why.
pub type Door = fn(&Doorway<'_>, &[u8]) -> Result<Fact, Failure>;

pub struct Doorway<'a> {
    pub id: &'a Id,
    pub now: Time,
    pub keyring: &'a Keyring,
    /// The API server that the object came from.
    pub server_url: &'a str,
}

/// An object whose spec and status are yet to be decoded.
#[derive(Deserialize)]
pub struct Parts<'a> {
    pub metadata: Metadata,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

impl<'a> Parts<'a> {
    pub fn parse(object: &'a [u8]) -> Result<Self, Failure> {
        serde_json::from_slice(object).map_err(|error| undecodable("the object", &error))
    }

    pub fn spec(&self) -> &'a str {
        self.spec.map_or("{}", RawValue::get)
    }

    /// A status that cannot be read is as good as none.
    pub fn status<T: DeserializeOwned + Default>(&self) -> T {
        self.status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default()
    }
}

impl Doorway<'_> {
    pub fn meta(&self, metadata: &Metadata) -> Meta {
        Meta {
            uid: intern(&metadata.uid),
            version: metadata.resource_version.parse().unwrap_or_default(),
            generation: metadata.generation,
            deleting: metadata.deletion_timestamp.is_some(),
            seen: self.now,
        }
    }
}

/// Decodes a spec, and refuses a field that bursar would otherwise ignore. Errors name the place and never the value.
pub fn decode_spec<T: DeserializeOwned>(spec: &str) -> Result<T, Failure> {
    let mut unknown = None;
    let note = |path: serde_ignored::Path<'_>| {
        unknown.get_or_insert_with(|| path.to_string().replace(".?", ""));
    };
    let decoded = serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(spec), note);
    match (decoded, unknown) {
        (Ok(decoded), None) => Ok(decoded),
        (Ok(_), Some(path)) => {
            Err(Failure::new(Cause::Misconfigured, format_args!("spec.{path} is not a field that bursar knows")))
        }
        // Tracking the path costs something, so it is done only to explain an error.
        (Err(error), _) => {
            Err(match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(spec)) {
                Err(error) if error.path().iter().len() > 0 => {
                    undecodable(&format!("spec.{}", error.path()), error.inner())
                }
                _ => undecodable("spec", &error),
            })
        }
    }
}

/// serde quotes what it found, so only what it expected is kept.
pub fn undecodable(place: &str, error: &serde_json::Error) -> Failure {
    let text = error.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(text, _)| text);
    let why = match text.rsplit_once(", expected ") {
        Some((_, expected)) => format!("expected {expected}"),
        None if text.starts_with("missing field") => text.into(),
        None => "not a valid value".into(),
    };
    Failure::new(Cause::Misconfigured, format_args!("{place}: {why}"))
}

pub fn ready(conditions: &[Condition], r#type: &str) -> Option<Ready> {
    let condition = conditions.iter().find(|condition| condition.r#type == r#type)?;
    Some(Ready {
        ok: condition.status == "True",
        reason: intern(&condition.reason),
        message: intern(&condition.message),
        since: time(condition.last_transition_time.as_deref()).unwrap_or_default(),
    })
}

pub fn time(text: Option<&str>) -> Option<Time> {
    text?.parse().ok()
}

pub fn finalizer(metadata: &Metadata, name: &str) -> Finalizer {
    if metadata.finalizers.iter().any(|held| held == name) { Finalizer::Hold } else { Finalizer::Release }
}

pub fn controller(owner: &OwnerReference) -> Controller {
    Controller {
        group: intern(owner.api_version.split_once('/').map_or("", |(group, _)| group)),
        kind: intern(&owner.kind),
        name: intern(&owner.name),
        uid: intern(&owner.uid),
    }
}

pub fn referent(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    let metadata = Parts::parse(object)?.metadata;
    let modified = metadata.managed_fields.iter().filter_map(|entry| time(entry.time.as_deref())).max();
    let held = metadata.deletion_timestamp.is_some()
        && metadata.finalizers.iter().any(|it| it.starts_with(NAMESPACE_FINALIZER));
    let tags = Vec::from_iter(held.then(|| HELD.into()));
    Ok(Fact::Referent(Arc::new(Referent { meta: doorway.meta(&metadata), labels: metadata.labels, modified, tags })))
}

#[cfg(test)]
mod tests {
    use bursar_api::external_secret::ExternalSecretSpec;

    use super::*;

    #[test]
    fn undecodable_spec_names_the_field_and_not_its_value() {
        for (spec, expected) in [
            (r#"{"target":{"immutable":"canary"}}"#, "spec.target.immutable: expected a boolean"),
            (r#"{"target":{"template":{"data":"canary, expected x"}}}"#, "spec.target.template.data: expected a map"),
            (
                r#"{"refreshPolicy":"canary"}"#,
                "spec.refreshPolicy: expected one of `CreatedOnce`, `Periodic`, `OnChange`",
            ),
            (r#"{"data":[{"secretKey":"a"}]}"#, "spec.data[0]: missing field `remoteRef`"),
            (r#"{"target":{"template":{"dat":{}}}}"#, "spec.target.template.dat is not a field that bursar knows"),
        ] {
            assert_eq!(decode_spec::<ExternalSecretSpec>(spec).err().unwrap().message, expected);
        }
    }
}
