//! `aws`: Secrets Manager and Parameter Store.

pub(crate) mod client;
pub(crate) mod credentials;
pub(crate) mod parameter_store;
mod push;
pub(crate) mod secrets_manager;
pub(crate) mod sts;

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::meta::StringMap;
use serde::Deserialize;
use serde_json::Value;

use self::{
    client::{Client, Region},
    credentials::{Auth, Session},
    parameter_store::ParameterStore,
    secrets_manager::SecretsManager,
    sts::Role,
};
use crate::{
    Error, Provider, Result,
    access::Access,
    settings::{Checker, Settings},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Config {
    service: ServiceName,
    #[serde(default)]
    region: String,
    #[serde(default)]
    auth: Auth,
    #[serde(default)]
    role: String,
    #[serde(default)]
    additional_roles: Vec<String>,
    #[serde(default, rename = "externalID")]
    external_id: String,
    #[serde(default)]
    session_tags: Vec<SessionTag>,
    #[serde(default)]
    session_tags_policy: TagsPolicy,
    #[serde(default)]
    custom_session_tags: StringMap,
    #[serde(default)]
    transitive_tag_keys: Vec<String>,
    /// Goes before every key, but not before a find's filters.
    #[serde(default)]
    pub prefix: String,
    #[serde(default)]
    pub secrets_manager: Deletion,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum ServiceName {
    SecretsManager,
    ParameterStore,
    CertificateManager,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SessionTag {
    key: String,
    value: String,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
enum TagsPolicy {
    #[default]
    None,
    Simple,
    Custom,
}

/// How Secrets Manager deletes what was pushed.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Deletion {
    pub force_delete_without_recovery: bool,
    /// Zero is the service's default.
    pub recovery_window_in_days: u8,
}

/// A tag as both services write it.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

pub(crate) fn tag_map(tags: Option<Vec<Tag>>) -> StringMap {
    tags.into_iter().flatten().map(|tag| (tag.key, tag.value)).collect()
}

/// The input for one page. The services refuse an empty list where they accept none.
fn paged(mut input: Value, token: Option<String>) -> Value {
    input["NextToken"] = token.into();
    if let Some(members) = input.as_object_mut() {
        members.retain(|_, member| !member.is_null() && !member.as_array().is_some_and(Vec::is_empty));
    }
    input
}

#[async_trait]
impl Settings for Config {
    fn check(&self, checker: &mut Checker) -> Result<()> {
        if self.service == ServiceName::CertificateManager {
            return Err(Error::unsupported("service CertificateManager is not supported"));
        }
        if !self.region.is_empty() {
            Region::parse(&self.region)?;
        }
        match (self.secrets_manager.force_delete_without_recovery, self.secrets_manager.recovery_window_in_days) {
            (_, 0) | (false, 7..=30) => {}
            _ => {
                return Err(Error::misconfigured(
                    "secretsManager.recoveryWindowInDays must be from 7 to 30, without forceDeleteWithoutRecovery",
                ));
            }
        }
        // The consumer's namespace becomes a session tag, on which IAM policies decide.
        checker.per_consumer |= self.session_tags_policy != TagsPolicy::None && !self.role.is_empty();
        self.auth.check("auth", checker)
    }

    async fn connect(self: Arc<Self>, mut access: Access) -> Result<Arc<dyn Provider>> {
        // Here `maxRetries` counts the first attempt too.
        access.retry.retries = access.retry.retries.map(|attempts| attempts.saturating_sub(1));
        let region = Region::or_default(&self.region, access.environment())?;
        let session = Session::new(access.clone(), region, self.auth.clone(), self.roles(&access))?;
        Ok(match self.service {
            ServiceName::ParameterStore => {
                let client = Client::connect(session, &parameter_store::SERVICE).await?;
                Arc::new(ParameterStore { client, config: self })
            }
            _ => Arc::new(SecretsManager::new(Client::connect(session, &secrets_manager::SERVICE).await?, self)),
        })
    }
}

impl Config {
    /// In the order in which they are assumed.
    fn roles(&self, access: &Access) -> Vec<Role> {
        let mut roles: Vec<_> = self.additional_roles.iter().map(|arn| Role::named(arn)).collect();
        if !self.role.is_empty() {
            roles.push(Role {
                arn: self.role.clone(),
                external_id: self.external_id.clone(),
                tags: self.tags(access),
                transitive_tag_keys: self.transitive_tag_keys.clone(),
            });
        }
        roles
    }

    fn tags(&self, access: &Access) -> StringMap {
        let mut tags = match self.session_tags_policy {
            TagsPolicy::None => {
                return self.session_tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect();
            }
            TagsPolicy::Simple => StringMap::new(),
            TagsPolicy::Custom => self.custom_session_tags.clone(),
        };
        tags.retain(|key, value| !key.is_empty() && !value.is_empty());
        tags.insert("esoNamespace".into(), access.consumer().into());
        tags.insert("esoStoreName".into(), access.owner.name.clone());
        tags.insert("esoStoreKind".into(), format!("{:?}", access.owner.kind));
        tags
    }
}
