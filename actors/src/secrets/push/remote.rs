//! The effects that reach a provider: one call for each remote secret, whatever the number of its properties.

use std::sync::Arc;

use bursar_api::push_secret::PushData;
use bursar_decisions::{
    Cause, Failure, Name,
    push_secret::{Batch, Change, Entry, Place, Progress},
};
use bursar_providers::{Mode, Part, Push, Pushed, Remote, Removed};

use super::{prepare::Content, record::Detail};
use crate::secrets::{clients::Client, open};

/// A write reads first, and may have settings to bring in line.
const DEADLINES: u32 = 3;

/// Places in one remote secret that have the same metadata.
struct Group<T> {
    remote: Remote,
    places: Vec<Place>,
    parts: Vec<T>,
}

/// `members` are sorted by place, so a whole secret comes before its properties.
fn group<'a, T>(namespace: &Name, members: impl IntoIterator<Item = (Place, &'a PushData, T)>) -> Vec<Group<T>> {
    let mut groups: Vec<Group<T>> = Vec::new();
    for (place, entry, part) in members {
        let mut beside = groups.iter_mut().rev().take_while(|group| group.places[0].secret() == place.secret());
        if let Some(group) = beside.find(|group| group.remote.metadata == entry.metadata) {
            group.places.push(place);
            group.parts.push(part);
        } else {
            let remote = Remote {
                key: place.key.to_string(),
                secret_key: entry.r#match.secret_key.clone(),
                metadata: entry.metadata.clone(),
                namespace: namespace.to_string(),
            };
            groups.push(Group { remote, places: vec![place], parts: vec![part] });
        }
    }
    groups
}

/// Adds a group's result. A store that does not answer is asked no further; one bad key holds up no other.
fn note(progress: &mut Progress, places: Vec<Place>, result: Result<Vec<Change>, Failure>) -> bool {
    match result {
        Ok(changes) => progress.done.extend(places.into_iter().zip(changes)),
        Err(failure) => {
            let answers = !matches!(failure.cause, Cause::Unavailable | Cause::Throttled);
            progress.failure.get_or_insert_with(|| failure.context(&places[0]));
            return answers;
        }
    }
    true
}

pub async fn push(client: &Client, namespace: &Name, batch: Batch, mode: Mode) -> Progress {
    let mut progress = Progress::default();
    let content = match open::<Content>(&batch.content) {
        Ok(content) => content,
        Err(failure) => return Progress { failure: Some(failure), ..progress },
    };
    let members = batch.places.into_iter().filter_map(|place| {
        let item = content.items.get(&place)?;
        let secret_key = item.data.r#match.secret_key.clone();
        let part = Part { property: place.property.to_string(), secret_key, source: item.source.clone() };
        Some((place, &item.data, part))
    });
    for Group { remote, places, parts } in group(namespace, members) {
        let push = Push { remote, parts, update: batch.update };
        let pushed = async {
            let provider = client.provider().await?;
            client.call(DEADLINES, async { provider.writer()?.push(&push, mode).await }).await
        };
        let change = |pushed| match pushed {
            Pushed::Written => Change::Written,
            Pushed::Unchanged => Change::None,
            Pushed::Spared => Change::Spared,
        };
        if !note(&mut progress, places, pushed.await.map(|pushed| pushed.into_iter().map(change).collect())) {
            break;
        }
    }
    progress
}

/// `last_login` is tried where `client` fails, as it does once the store's credentials have been deleted.
pub async fn remove(
    client: &Client,
    last_login: Option<Arc<Client>>,
    namespace: &Name,
    entries: Vec<Entry>,
) -> Progress {
    let mut progress = Progress::default();
    let details = match entries.iter().map(|entry| open::<Detail>(&entry.detail)).collect::<Result<Vec<_>, _>>() {
        Ok(details) => details,
        Err(failure) => return Progress { failure: Some(failure), ..progress },
    };
    let members = entries.into_iter().zip(&details).map(|(Entry { place, .. }, detail)| {
        let property = place.property.to_string();
        (place, &detail.0, property)
    });
    for Group { remote, places, parts } in group(namespace, members) {
        let mut removed = remove_with(client, &remote, &parts).await;
        if let (Err(_), Some(last_login)) = (&removed, &last_login) {
            removed = remove_with(last_login, &remote, &parts).await;
        }
        let change = |removed| match removed {
            Removed::Deleted => Change::Deleted,
            Removed::Absent => Change::None,
            Removed::Spared => Change::Spared,
        };
        if !note(&mut progress, places, removed.map(|removed| vec![change(removed); parts.len()])) {
            break;
        }
    }
    progress
}

async fn remove_with(client: &Client, remote: &Remote, properties: &[String]) -> Result<Removed, Failure> {
    let provider = client.provider().await?;
    client.call(DEADLINES, async { provider.writer()?.remove(remote, properties).await }).await
}
