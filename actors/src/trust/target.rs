//! A Bundle's targets: their door, the body that all namespaces share, and writing and retracting it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use base64::prelude::*;
use bursar_api::{
    bundle::{AdditionalFormats, TargetTemplate},
    meta::{Metadata, OwnerReference, StringMap},
};
use bursar_cluster::Write;
use bursar_decisions::{
    Cause, Fact, Failure, Fingerprint, Id, Name, Sealable, Sealed,
    object::Meta,
    trust::bundle::{Kind, Target},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::{API_VERSION, MANAGER};
use crate::{
    doors::{self, Doorway, Parts},
    secrets::open,
    shell::{Api, Keyring},
};

pub const LABEL: &str = "trust.cert-manager.io/bundle";
pub const HASH: &str = "trust.cert-manager.io/hash";
/// Which key store is at which key. Upstream's hash does not tell.
const FORMATS: &str = "trust.bursar.dev/formats";
/// No object has this resourceVersion, so an apply that names it creates the target or conflicts. A POST would too,
/// but would file the keys under an `Update`, from which neither our later applies nor trust-manager's could drop them.
const ABSENT: u64 = 1;
/// What the API server allows in one ConfigMap or Secret.
const MOST_BYTES: usize = 1 << 20;

/// The fields that our field manager has applied and nobody has touched since.
#[derive(Default)]
pub struct Owned {
    pub keys: BTreeSet<String>,
    labels: BTreeSet<String>,
    annotations: BTreeSet<String>,
}

impl Owned {
    pub fn of(metadata: &Metadata) -> Self {
        let mut owned = Self::default();
        for entry in metadata.managed_fields.iter().filter(|it| it.manager == MANAGER && it.operation == "Apply") {
            let fields = entry.fields_v1.as_ref().and_then(|fields| serde_json::from_str(fields.get()).ok());
            let fields: Value = fields.unwrap_or_default();
            let under = |pointer| {
                let steps = fields.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(Map::keys);
                steps.filter_map(|step| step.strip_prefix("f:")).map(String::from)
            };
            owned.keys.extend(under("/f:data").chain(under("/f:binaryData")));
            owned.labels.extend(under("/f:metadata/f:labels"));
            owned.annotations.extend(under("/f:metadata/f:annotations"));
        }
        owned
    }

    /// Keyed, because the hash covers passwords.
    fn stamp(&self, keyring: &Keyring, annotations: &StringMap) -> Fingerprint {
        let [hash, formats] = [HASH, FORMATS].map(|name| annotations.get(name).map_or("", String::as_str));
        let sets = [&self.keys, &self.labels, &self.annotations];
        sets.iter()
            .fold(keyring.begin().part(hash).part(formats), |all, set| all.entries(set.iter().map(|name| (name, ""))))
            .finish()
    }
}

pub fn door(doorway: &Doorway<'_>, object: &[u8]) -> Result<Fact, Failure> {
    Ok(Fact::BundleTarget(Arc::new(view(doorway, &Parts::parse(object)?.metadata))))
}

fn view(doorway: &Doorway<'_>, metadata: &Metadata) -> Target {
    let name = &doorway.id.key.name;
    Target {
        meta: doorway.meta(metadata),
        bundle: metadata.labels.get(LABEL).filter(|label| **label == **name).map(|_| name.clone()),
        controller: metadata.controller().map(doors::controller),
        stamp: Owned::of(metadata).stamp(doorway.keyring, &metadata.annotations),
    }
}

/// All of a target that is the same in every namespace.
struct Body {
    labels: StringMap,
    annotations: StringMap,
    /// A JSON object with everything but the metadata. It is large, so it is serialised once.
    content: String,
    /// The namespace in which the target's place is taken by a source.
    spared: Option<Name>,
}

impl Sealable for Body {}

/// A Bundle's certificates in each of its formats.
pub struct Encoded<'a> {
    pub pem: String,
    pub formats: Option<&'a AdditionalFormats>,
    pub stores: BTreeMap<&'a str, Vec<u8>>,
}

impl Encoded<'_> {
    /// What to write, and then what trust-manager would have written, if that differs. Either is in order.
    pub fn bodies(
        &self,
        keyring: &Keyring,
        bundle: &str,
        kind: Kind,
        template: &TargetTemplate,
        spared: Option<Name>,
    ) -> Result<Vec<Sealed>, Failure> {
        let size = self.pem.len() + self.stores.values().map(Vec::len).sum::<usize>();
        if size > MOST_BYTES {
            let message = format_args!("the bundle takes {size} bytes, and a {kind:?} holds {MOST_BYTES} at most");
            return Err(Failure::new(Cause::Content, message));
        }
        let (mut labels, mut annotations) = (template.metadata.labels.clone(), template.metadata.annotations.clone());
        labels.insert(LABEL.into(), bundle.into());
        annotations.insert(HASH.into(), self.hash(template));

        let mut content = json!({"apiVersion": "v1", "kind": kind.targets().kind()});
        let (pem, binary) = match kind {
            Kind::ConfigMap => (self.pem.clone(), "binaryData"),
            Kind::Secret => (BASE64_STANDARD.encode(&self.pem), "data"),
        };
        content["data"][&template.key] = pem.into();
        self.stores.iter().for_each(|(key, store)| content[binary][*key] = BASE64_STANDARD.encode(store).into());

        let stamp = |annotations: &StringMap| {
            let keys = self.stores.keys().copied().chain([&*template.key]).map(Into::into).collect();
            let names = |map: &StringMap| map.keys().cloned().collect();
            Owned { keys, labels: names(&labels), annotations: names(annotations) }.stamp(keyring, annotations)
        };
        let upstreams = self.layout().map(|layout| {
            let without = stamp(&annotations);
            annotations.insert(FORMATS.into(), layout);
            Sealed::from(without)
        });
        let ours = Sealed::new(stamp(&annotations), Body { labels, annotations, content: content.to_string(), spared });
        Ok([ours].into_iter().chain(upstreams).collect())
    }

    fn layout(&self) -> Option<String> {
        let AdditionalFormats { jks, pkcs12 } = self.formats?;
        let jks = jks.iter().map(|store| format!("jks={}", store.key));
        let places: Vec<_> = jks.chain(pkcs12.iter().map(|store| format!("pkcs12={}", store.key))).collect();
        (!places.is_empty()).then(|| places.join(","))
    }

    /// trust-manager's, so that neither operator rewrites what the other wrote.
    fn hash(&self, template: &TargetTemplate) -> String {
        let mut text = self.pem.clone();
        if let Some(AdditionalFormats { jks, pkcs12 }) = self.formats {
            text.extend(jks.iter().map(|jks| &*jks.password));
            text.extend(pkcs12.iter().flat_map(|it| [&*it.password, it.profile.map_or("", |profile| profile.name())]));
        }
        let entries = template.metadata.annotations.iter().chain(&template.metadata.labels);
        text.extend(entries.flat_map(|(key, value)| [key.as_str(), value]));
        hex::encode(bursar_trust::sha256(text.as_bytes()))
    }
}

/// `uid` is the Bundle's.
pub async fn write(api: &Api, id: &Id, uid: &Name, over: Option<u64>, body: &Sealed) -> Result<(), Failure> {
    let body = open::<Body>(body)?;
    if body.spared.as_ref() == Some(&id.key.namespace) {
        let why =
            "is a source of this Bundle, which would overwrite it; rename one of them, or leave that namespace out";
        return Err(Failure::new(Cause::Ownership, format_args!("{id} {why}")));
    }
    let owner = OwnerReference {
        api_version: API_VERSION.into(),
        kind: "Bundle".into(),
        name: id.key.name.to_string(),
        uid: uid.to_string(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    };
    let apply = async |version: u64| {
        let mut metadata = address(id, version);
        metadata["labels"] = json!(body.labels);
        metadata["annotations"] = json!(body.annotations);
        metadata["ownerReferences"] = json!([owner]);
        let object = format!("{{\"metadata\":{metadata},{}", &body.content[1..]);
        api.write(id, None, MANAGER, Write::Apply(object.into_bytes())).await.map(drop)
    };
    let conflict = match apply(over.unwrap_or(ABSENT)).await {
        Err(failure) if failure.cause == Cause::Conflict && over.is_none() => failure,
        result => return result,
    };
    let Some(live) = api.get(id).await? else { return Err(conflict) };
    let live = view(&api.doorway(id), &Parts::parse(&live)?.metadata);
    if live.yields_to(uid) {
        // With the label it is on its way to the machine, and may be newer than `body`. Without, only we can see it.
        return if live.bundle.is_some() { Err(conflict) } else { apply(live.meta.version).await };
    }
    let whose = match live.controller {
        Some(owner) => format!("belongs to {} {:?}", owner.kind, owner.name),
        None => format!("is not this Bundle's; to hand it over, label it {LABEL}={}", id.key.name),
    };
    Err(Failure::new(Cause::Ownership, format_args!("{id} exists and {whose}")))
}

/// A target that holds someone else's keys stays, with nothing of ours: the Bundle's deletion must not take it along.
pub async fn retract(api: &Api, id: &Id, meta: &Meta) -> Result<(), Failure> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Keys {
        metadata: Metadata,
        data: BTreeMap<String, IgnoredAny>,
        binary_data: BTreeMap<String, IgnoredAny>,
    }
    let Some(live) = api.get(id).await? else { return Ok(()) };
    let live: Keys = serde_json::from_slice(&live).map_err(|error| doors::undecodable("the target", &error))?;
    let owned = Owned::of(&live.metadata);
    if live.data.keys().chain(live.binary_data.keys()).all(|key| owned.keys.contains(key)) {
        return api.delete(id, meta).await;
    }
    let nothing = json!({"apiVersion": "v1", "kind": id.source.kind(), "metadata": address(id, meta.version)});
    api.write(id, None, MANAGER, Write::Apply(nothing.to_string().into_bytes())).await.map(drop)
}

fn address(id: &Id, version: u64) -> Value {
    json!({"name": id.key.name, "namespace": id.key.namespace, "resourceVersion": version.to_string()})
}
