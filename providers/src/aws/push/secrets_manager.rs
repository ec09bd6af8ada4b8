//! Pushing to Secrets Manager.

use async_trait::async_trait;
use base64::prelude::*;
use bursar_api::{SecretValue, meta::StringMap};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{DESCRIPTION, sync_tags, tag_list, write};
use crate::{
    Error, ReferenceKind, Result,
    aws::{
        Tag,
        secrets_manager::{SecretsManager, Version},
        tag_map,
    },
    provider::optional,
    push::{
        is_marked,
        marked::{Backend, Existing, Write},
        options::Options,
        property::Properties,
        text, unowned, with_marker,
    },
    settings::CaKind,
};

const FIRST_VERSION: &str = "00000000-0000-0000-0000-000000000001";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    secret_push_format: Option<Format>,
    tags: StringMap,
    description: Option<String>,
    kms_key_id: Option<String>,
    replication_locations: Vec<String>,
    resource_policy: Option<Policy>,
}

impl Options for Settings {
    fn tags(&self) -> Option<&StringMap> {
        Some(&self.tags)
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Binary,
    String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Policy {
    block_public_policy: Option<bool>,
    policy_source_ref: PolicySource,
}

/// In the PushSecret's namespace.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicySource {
    kind: CaKind,
    name: String,
    key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Description {
    tags: Option<Vec<Tag>>,
    deleted_date: Option<Value>,
    replication_status: Option<Vec<Replica>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Replica {
    region: String,
}

pub(crate) struct State {
    tags: StringMap,
    replicas: Vec<String>,
    /// Whether it is in its recovery window, during which the name stays taken.
    deleted: bool,
    format: Option<Format>,
}

#[async_trait]
impl Backend for SecretsManager {
    type Options = Settings;
    type State = State;

    const PROPERTIES: Option<Properties> = Some(Properties::Dotted);

    fn unowned() -> Error {
        unowned("tag")
    }

    async fn address(&self, key: &str) -> Result<String> {
        Ok(format!("secretsmanager {} {}", self.client.session.region.as_str(), self.name(key)))
    }

    async fn load(&self, key: &str) -> Result<Option<Existing<State>>> {
        let id = json!({ "SecretId": self.name(key) });
        let Some(found) = optional(self.client.call::<Description>("DescribeSecret", &id).await)? else {
            return Ok(None);
        };
        let deleted = found.deleted_date.is_some();
        let version = if deleted { None } else { optional(self.client.call::<Version>("GetSecretValue", &id).await)? };
        let format = version.as_ref().map(|version| if version.is_text() { Format::String } else { Format::Binary });
        let value = version.map(Version::into_document).transpose()?.map(|document| document.body);
        let replicas = found.replication_status.into_iter().flatten().map(|replica| replica.region).collect();
        let tags = tag_map(found.tags);
        Ok(Some(Existing { value, marked: is_marked(&tags), state: State { tags, replicas, deleted, format } }))
    }

    fn normalise(&self, _: &str, value: &SecretValue, options: Option<&Settings>) -> Result<SecretValue> {
        if options.is_some_and(|options| options.secret_push_format == Some(Format::String)) {
            text(value, "secretPushFormat string")?;
        }
        Ok(value.clone())
    }

    async fn store(&self, Write { remote, value, changed, existing, options }: Write<'_, Self>) -> Result<bool> {
        let (name, blank, state) =
            (self.name(&remote.key), Settings::default(), existing.map(|existing| &existing.state));
        let options = options.unwrap_or(&blank);
        // Read first, so that a secret is not created only to be left without its policy.
        let policy = self.policy(options.resource_policy.as_ref(), &remote.namespace).await?;
        let before = state.and_then(|state| state.format);
        let as_text = text(value, "").ok().filter(|_| options.secret_push_format.or(before) == Some(Format::String));
        let mut input = json!({
            "SecretString": as_text,
            "SecretBinary": as_text.is_none().then(|| BASE64_STANDARD.encode(value.expose())),
            "ClientRequestToken": if state.is_none() { FIRST_VERSION.into() } else { version_id() },
        });
        let mut wrote = changed || as_text.is_some() != (before == Some(Format::String));
        if let Some(state) = state {
            if state.deleted {
                write(&self.client, "RestoreSecret", json!({ "SecretId": name })).await?;
            }
            if wrote {
                input["SecretId"] = json!(name);
                write(&self.client, "PutSecretValue", input).await?;
            }
            let (actions, id) = (["TagResource", "UntagResource"], json!({ "SecretId": name }));
            wrote |= sync_tags(&self.client, actions, id, &state.tags, &options.tags).await?;
            wrote |= self.sync_replicas(&name, &state.replicas, options).await?;
        } else {
            input["Name"] = json!(name);
            input["Tags"] = tag_list(&with_marker(&options.tags));
            input["Description"] = json!(options.description.as_deref().unwrap_or(DESCRIPTION));
            input["KmsKeyId"] = json!(options.kms_key_id);
            input["AddReplicaRegions"] = replicas(&options.replication_locations, options);
            write(&self.client, "CreateSecret", input).await?;
        }
        if let Some((policy, settings)) = policy.zip(options.resource_policy.as_ref()) {
            wrote |= self.sync_policy(&name, &policy, settings.block_public_policy).await?;
        }
        Ok(wrote)
    }

    async fn erase(&self, key: &str, Existing { state, .. }: &Existing<State>) -> Result<()> {
        let (name, deletion) = (self.name(key), &self.config.secrets_manager);
        if state.deleted {
            return Ok(());
        }
        self.remove_replicas(&name, &state.replicas).await?;
        let input = json!({
            "SecretId": name,
            "ForceDeleteWithoutRecovery": deletion.force_delete_without_recovery.then_some(true),
            "RecoveryWindowInDays": Some(deletion.recovery_window_in_days).filter(|days| *days > 0),
        });
        write(&self.client, "DeleteSecret", input).await
    }
}

impl SecretsManager {
    fn name(&self, key: &str) -> String {
        format!("{}{key}", self.config.prefix)
    }

    /// Makes the replicas those that were given, if any were.
    async fn sync_replicas(&self, name: &str, present: &[String], options: &Settings) -> Result<bool> {
        let given = &options.replication_locations;
        let lacking = |list: &[String], other: &[String]| {
            Vec::from_iter(list.iter().filter(|region| !other.contains(region)).cloned())
        };
        let (new, old) = (lacking(given, present), lacking(present, given));
        if given.is_empty() || (new.is_empty() && old.is_empty()) {
            return Ok(false);
        }
        if !new.is_empty() {
            let input = json!({ "SecretId": name, "AddReplicaRegions": replicas(&new, options) });
            write(&self.client, "ReplicateSecretToRegions", input).await?;
        }
        self.remove_replicas(name, &old).await.map(|()| true)
    }

    async fn remove_replicas(&self, name: &str, regions: &[String]) -> Result<()> {
        if regions.is_empty() {
            return Ok(());
        }
        write(
            &self.client,
            "RemoveRegionsFromReplication",
            json!({ "SecretId": name, "RemoveReplicaRegions": regions }),
        )
        .await
    }

    /// An empty text is null, which asks for no policy.
    async fn policy(&self, policy: Option<&Policy>, namespace: &str) -> Result<Option<Value>> {
        let Some(PolicySource { kind, name, key }) = policy.map(|policy| &policy.policy_source_ref) else {
            return Ok(None);
        };
        let kind = match kind {
            CaKind::Secret => ReferenceKind::Secret,
            CaKind::ConfigMap => ReferenceKind::ConfigMap,
        };
        let object = self.client.session.access.object(kind, namespace, name).await?;
        let policy =
            serde_json::from_str(crate::settings::or(object.text(key)?.trim_start_matches('\u{feff}').trim(), "null"));
        policy
            .map(Some)
            .map_err(|_| Error::misconfigured(format!("key {key:?} of {} is not a policy in JSON", object.title)))
    }

    async fn sync_policy(&self, name: &str, policy: &Value, block_public: Option<bool>) -> Result<bool> {
        let id = json!({ "SecretId": name });
        let present: Value = self.client.call("GetResourcePolicy", &id).await.map_err(Error::not_deleting)?;
        let present = present["ResourcePolicy"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        match policy {
            _ if present.unwrap_or_default() == *policy => return Ok(false),
            Value::Null => write(&self.client, "DeleteResourcePolicy", id).await?,
            _ => {
                let input = json!({ "SecretId": name, "ResourcePolicy": policy.to_string(), "BlockPublicPolicy": block_public });
                write(&self.client, "PutResourcePolicy", input).await?;
            }
        }
        Ok(true)
    }
}

fn replicas(regions: &[String], options: &Settings) -> Value {
    let replica = |region| crate::aws::paged(json!({ "Region": region, "KmsKeyId": options.kms_key_id }), None);
    regions.iter().map(replica).collect()
}

/// In the form of a UUID.
fn version_id() -> String {
    let hex = format!("{:032x}", rand::random::<u128>());
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
