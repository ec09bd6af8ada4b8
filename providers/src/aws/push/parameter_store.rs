//! Pushing to Parameter Store, where a parameter is one text with no properties.

use async_trait::async_trait;
use base64::prelude::*;
use bursar_api::{SecretValue, meta::StringMap};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{DESCRIPTION, sync_tags, tag_list, write};
use crate::{
    Error, Result,
    aws::parameter_store::ParameterStore,
    provider::optional,
    push::{
        Part, is_marked,
        marked::{Backend, Existing, Write},
        options::Options,
        property::Properties,
        text, unowned, with_marker,
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    secret_type: Option<Kind>,
    #[serde(rename = "kmsKeyID")]
    kms_key_id: Option<String>,
    tier: Tier,
    /// Whether a whole Secret's values are written as they are, and not in base64.
    encode_as_decoded: bool,
    tags: StringMap,
    description: Option<String>,
}

impl Options for Settings {
    fn tags(&self) -> Option<&StringMap> {
        Some(&self.tags)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    String,
    StringList,
    SecureString,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tier {
    r#type: Option<String>,
    policies: Option<Value>,
}

pub(crate) struct State {
    kind: Kind,
    tags: StringMap,
}

#[async_trait]
impl Backend for ParameterStore {
    type Options = Settings;
    type State = State;

    const PROPERTIES: Option<Properties> = None;

    fn unowned() -> Error {
        unowned("tag")
    }

    async fn address(&self, key: &str) -> Result<String> {
        Ok(format!("ssm {} {}", self.client.session.region.as_str(), self.name(key)))
    }

    async fn load(&self, key: &str) -> Result<Option<Existing<State>>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Answer {
            parameter: Parameter,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Parameter {
            value: String,
            r#type: Kind,
        }
        let input = json!({ "Name": self.name(key), "WithDecryption": true });
        let Some(Answer { parameter }) = optional(self.client.call("GetParameter", &input).await)? else {
            return Ok(None);
        };
        let tags = self.tags(&self.name(key)).await?;
        let value = Some(SecretValue::new(parameter.value));
        Ok(Some(Existing { value, marked: is_marked(&tags), state: State { kind: parameter.r#type, tags } }))
    }

    fn value(&self, part: &Part, options: Option<&Settings>) -> Result<SecretValue> {
        if !part.secret_key.is_empty() || options.is_some_and(|options| options.encode_as_decoded) {
            return part.value();
        }
        let encoded = part.source.data.iter().map(|(key, value)| (key.clone(), BASE64_STANDARD.encode(value.expose())));
        Ok(SecretValue::new(crate::json::strings(&encoded.collect(), bursar_gocompat::json::Html::Literal)))
    }

    fn normalise(&self, _: &str, value: &SecretValue, _: Option<&Settings>) -> Result<SecretValue> {
        match text(value, "Parameter Store")? {
            "" => Err(Error::content("the value is empty, which Parameter Store cannot hold")),
            _ => Ok(value.clone()),
        }
    }

    async fn store(&self, Write { remote, value, changed, existing, options }: Write<'_, Self>) -> Result<bool> {
        let (name, blank, state) =
            (self.name(&remote.key), Settings::default(), existing.map(|existing| &existing.state));
        let options = options.unwrap_or(&blank);
        // Saying nothing must not turn a SecureString into plain text.
        let kind = options.secret_type.or(state.map(|state| state.kind)).unwrap_or(Kind::String);
        let changed = changed || state.is_some_and(|state| state.kind != kind);
        if changed {
            let policies =
                options.tier.policies.as_ref().map(|list| list.as_str().map_or_else(|| list.to_string(), Into::into));
            let input = json!({
                "Name": name,
                "Value": text(value, "Parameter Store")?,
                "Type": kind,
                "KeyId": options.kms_key_id.as_ref().filter(|_| kind == Kind::SecureString),
                "Tier": options.tier.r#type.as_ref().filter(|tier| *tier != "Standard"),
                "Policies": policies,
                "Description": options.description.as_deref().or(state.is_none().then_some(DESCRIPTION)),
                "Overwrite": state.is_some(),
                "Tags": state.is_none().then(|| tag_list(&with_marker(&options.tags))),
            });
            write(&self.client, "PutParameter", input).await?;
        }
        let Some(state) = state else { return Ok(true) };
        let (actions, resource) = (
            ["AddTagsToResource", "RemoveTagsFromResource"],
            json!({ "ResourceType": "Parameter", "ResourceId": name }),
        );
        Ok(sync_tags(&self.client, actions, resource, &state.tags, &options.tags).await? || changed)
    }

    async fn erase(&self, key: &str, _: &Existing<State>) -> Result<()> {
        write(&self.client, "DeleteParameter", json!({ "Name": self.name(key) })).await
    }
}

impl ParameterStore {
    fn name(&self, key: &str) -> String {
        format!("{}{key}", self.config.prefix)
    }
}
