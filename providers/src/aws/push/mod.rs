//! Pushing to both services, and what they share: tags, and the way a lost race is told.

mod parameter_store;
mod secrets_manager;

use bursar_api::meta::StringMap;
use serde_json::Value;

use super::client::{Client, code, failure};
use crate::{
    Result,
    push::{conflict, with_marker},
};

const DESCRIPTION: &str = "secret 'managed-by:external-secrets'";

/// Sends a write. The services refuse an empty member where they accept none.
async fn write(client: &Client, action: &'static str, input: Value) -> Result<()> {
    let response = client.send(action, &super::paged(input, None)).await?;
    match code(&response).as_deref() {
        _ if response.status.is_success() => Ok(()),
        Some("ResourceExistsException" | "ParameterAlreadyExists") => Err(conflict()),
        _ => Err(failure(&response)),
    }
}

fn tag_list(tags: &StringMap) -> Value {
    tags.iter().map(|(key, value)| serde_json::json!({ "Key": key, "Value": value })).collect()
}

/// Makes the tags those that were given, if any were. `actions` add and remove them on `resource`.
async fn sync_tags(
    client: &Client,
    actions: [&'static str; 2],
    resource: Value,
    present: &StringMap,
    given: &StringMap,
) -> Result<bool> {
    if given.is_empty() {
        return Ok(false);
    }
    let mut wanted = with_marker(given);
    // AWS's own tags cannot be removed.
    let unwanted: Vec<_> =
        present.keys().filter(|key| !wanted.contains_key(*key) && !key.starts_with("aws:")).collect();
    wanted.retain(|key, value| present.get(key) != Some(value));
    let changes = [(actions[0], "Tags", tag_list(&wanted)), (actions[1], "TagKeys", serde_json::json!(unwanted))];
    for (action, member, list) in changes.into_iter().filter(|(.., list)| list[0] != Value::Null) {
        let mut input = resource.clone();
        input[member] = list;
        write(client, action, input).await?;
    }
    Ok(!wanted.is_empty() || !unwanted.is_empty())
}
