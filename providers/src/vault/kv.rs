//! The key-value engine: where a key lives, and how it is read and listed.

use std::collections::{BTreeMap, HashSet};

use bursar_api::{SecretValue, meta::StringMap};
use bursar_gocompat::json::{self as go, RawValue};
use futures::{StreamExt, stream};
use http::{Method, StatusCode};
use parking_lot::Mutex;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    KvVersion,
    client::{Client, failure, success},
};
use crate::{
    Document, Error, Result,
    find::{Budget, READS_AT_ONCE},
    net::{Request, Response},
    provider::optional,
};

pub(crate) struct Kv {
    pub client: Client,
    /// Empty when each key begins with its mount.
    mount: String,
    pub version: KvVersion,
    /// Mounts that are known not to contradict `version`.
    confirmed: Mutex<HashSet<String>>,
}

/// A secret or a folder. Its data, metadata and listing all derive from this, so they cannot disagree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub mount: String,
    pub name: String,
}

impl Place {
    pub fn child(&self, name: &str) -> Self {
        Self { mount: self.mount.clone(), name: format!("{}/{name}", self.name) }
    }
}

/// The two trees of version 2. Version 1 has only one.
#[derive(Clone, Copy)]
pub(crate) enum Tree {
    Data,
    Metadata,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    One,
    All,
}

#[derive(Deserialize)]
pub(crate) struct Answer<T> {
    pub data: T,
}

#[derive(Deserialize)]
struct Versioned<'a> {
    #[serde(borrow)]
    data: &'a RawValue,
    metadata: Option<Revision>,
}

#[derive(Deserialize)]
struct Revision {
    version: Option<u64>,
}

#[derive(Deserialize)]
pub(crate) struct Mount {
    pub r#type: String,
    /// Ends in a slash. Vault describes the engine that a path is in, however deep.
    #[serde(default)]
    path: String,
    options: Option<StringMap>,
}

impl Mount {
    pub fn version(&self) -> KvVersion {
        match self.options.as_ref().and_then(|options| options.get("version")) {
            Some(version) if version == "2" => KvVersion::V2,
            _ => KvVersion::V1,
        }
    }
}

/// A member as a Secret holds it. Vault has written it compact and sorted, and a number keeps its text.
pub(crate) fn text(member: &RawValue) -> SecretValue {
    SecretValue::new(match member.get() {
        "null" => String::new(),
        other => go::string(member).unwrap_or_else(|| other.into()),
    })
}

fn locate(mount: &str, version: KvVersion, key: &str) -> Place {
    let is_v2 = version == KvVersion::V2;
    let (mount, name) = if mount.is_empty() {
        let key = key.trim_start_matches('/');
        key.split_once("/data/").filter(|_| is_v2).or_else(|| key.split_once('/')).unwrap_or((key, ""))
    } else {
        match key.strip_prefix(mount).and_then(|rest| rest.strip_prefix('/')) {
            Some(rest) => (mount, rest.strip_prefix("data/").filter(|_| is_v2).unwrap_or(rest)),
            None => (mount, key),
        }
    };
    Place { mount: mount.into(), name: name.into() }
}

impl Kv {
    pub fn new(client: Client, mount: &str, version: KvVersion) -> Self {
        Self { client, mount: mount.trim_matches('/').into(), version, confirmed: Mutex::default() }
    }

    /// A key may repeat the mount, and `data/` after it.
    pub fn locate(&self, key: &str) -> Place {
        locate(&self.mount, self.version, key)
    }

    /// `name` in the store's mount, taken as it stands.
    pub fn in_mount(&self, name: &str) -> Place {
        Place { mount: self.mount.clone(), name: name.into() }
    }

    pub fn locate_folder(&self, path: &str) -> Result<Place> {
        match (self.mount.as_str(), path) {
            ("", "") => Err(Error::misconfigured("find.path must name the mount when the store has no path")),
            ("", path) => Ok(self.locate(&format!("{path}/"))),
            (_, path) => Ok(self.in_mount(path)),
        }
    }

    pub fn request(&self, call: &'static str, method: Method, tree: Tree, place: &Place) -> Result<Request> {
        let tree = match (self.version, tree) {
            (KvVersion::V1, _) => "",
            (KvVersion::V2, Tree::Data) => "data",
            (KvVersion::V2, Tree::Metadata) => "metadata",
        };
        self.client.request(call, method, &[&place.mount, tree, &place.name])
    }

    /// The secret's members, as a JSON object. An empty `version` is the latest; a v1 engine has no other.
    pub async fn read(&self, place: &Place, version: &str) -> Result<Document> {
        let mut request = self.request("ReadSecretData", Method::GET, Tree::Data, place)?;
        if !version.is_empty() && self.version == KvVersion::V2 {
            if version.parse::<u32>().is_err() {
                return Err(Error::misconfigured("remoteRef.version must be a number"));
            }
            request = request.query("version", version);
        }
        let response = self.fetch(request, place).await?;
        let (data, revision) = match self.version {
            KvVersion::V1 => (response.json::<Answer<&RawValue>>()?.data, None),
            KvVersion::V2 => {
                let Versioned { data, metadata } = response.json::<Answer<Versioned>>()?.data;
                (data, metadata.and_then(|metadata| metadata.version))
            }
        };
        match data.get() {
            "null" if revision.is_some() => Err(Error::not_found()),
            data if data.starts_with('{') => Ok(Document::new(data, revision.map(|number| number.to_string()))),
            _ => Err(response.nonsense()),
        }
    }

    /// Vault's own facts about a secret, overlaid with its custom metadata.
    pub async fn metadata(&self, place: &Place) -> Result<StringMap> {
        if self.version == KvVersion::V1 {
            return Err(Error::unsupported("metadataPolicy: Fetch needs version v2 of the key-value engine"));
        }
        let response = self.fetch(self.request("ReadSecretData", Method::GET, Tree::Metadata, place)?, place).await?;
        let all = response.json::<Answer<BTreeMap<String, &RawValue>>>()?.data;
        let custom = all.get("custom_metadata").and_then(|custom| go::members(custom.get().as_bytes()).ok());
        let own = all
            .into_iter()
            .filter(|(name, _)| matches!(name.as_str(), "created_time" | "current_version" | "delete_version_after"));
        let facts = own.chain(custom.unwrap_or_default());
        Ok(facts.map(|(name, value)| (name, go::string(value).unwrap_or_else(|| value.get().into()))).collect())
    }

    /// The names of the secrets in `folder`, relative to it and sorted. A folder without any is `NotFound`.
    pub async fn list(&self, folder: &Place, depth: Depth) -> Result<Vec<String>> {
        let (mut secrets, mut level, mut budget) = (Vec::new(), vec![String::new()], Budget::default());
        while !level.is_empty() {
            let listings = stream::iter(std::mem::take(&mut level)).map(|prefix| async move {
                let keys = self.keys(&folder.child(&prefix)).await;
                // A folder inside may have been emptied since its parent was listed.
                let keys = if prefix.is_empty() { keys? } else { optional(keys)?.unwrap_or_default() };
                Ok::<Vec<_>, Error>(keys.into_iter().map(|key| format!("{prefix}{key}")).collect())
            });
            let mut listings = listings.buffered(READS_AT_ONCE);
            while let Some(names) = listings.next().await.transpose()? {
                budget.spend_page(names.len())?;
                let (folders, leaves): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.ends_with('/'));
                secrets.extend(leaves);
                level.extend(folders.into_iter().filter(|_| depth == Depth::All));
            }
        }
        secrets.sort();
        Ok(secrets)
    }

    async fn keys(&self, folder: &Place) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Listing {
            keys: Vec<String>,
        }
        let request = self.request("ListSecrets", Method::GET, Tree::Metadata, folder)?.query("list", "true");
        Ok(self.fetch(request, folder).await?.json::<Answer<Listing>>()?.data.keys)
    }

    /// Sends a read. A 404 is `NotFound` only when it is the engine itself saying so.
    pub async fn fetch(&self, request: Request, place: &Place) -> Result<Response> {
        #[derive(Deserialize)]
        struct Absence {
            errors: Option<Vec<IgnoredAny>>,
            /// The metadata of a deleted version.
            data: Option<Revisions>,
        }
        #[derive(Deserialize)]
        struct Revisions {
            metadata: Option<IgnoredAny>,
        }
        let response = self.client.send(request).await?;
        if response.status != StatusCode::NOT_FOUND {
            return success(response);
        }
        match response.json() {
            Ok(Absence { data: Some(Revisions { metadata: Some(_) }), .. }) => Err(Error::not_found()),
            Ok(Absence { errors: Some(errors), .. }) if errors.is_empty() => {
                Box::pin(self.confirm_version(&place.mount)).await?;
                Err(Error::not_found())
            }
            _ if response.mentions(&["versioned K/V"]).is_some() => Err(match self.version {
                KvVersion::V1 => wrong_version(&place.mount, "v2"),
                KvVersion::V2 => not_a_mount(&place.mount),
            }),
            _ => Err(failure(&response)),
        }
    }

    /// A version 1 engine answers every version 2 path as if the secret were absent, and so does version 2 for a
    /// store whose path ends in `/data`.
    async fn confirm_version(&self, mount: &str) -> Result<()> {
        if self.version == KvVersion::V1 || self.confirmed.lock().contains(mount) {
            return Ok(());
        }
        let response = self.describe_mount(mount).await?;
        // A proxy in front of Vault may not pass this path; the engine's own answer stands then.
        if !response.status.is_client_error() {
            let found = success(response)?.json::<Answer<Mount>>()?.data;
            if found.version() != KvVersion::V2 {
                return Err(wrong_version(mount, "v1"));
            }
            if !found.path.is_empty() && mount.trim_matches('/').starts_with(&found.path) {
                return Err(not_a_mount(mount));
            }
        }
        self.confirmed.lock().insert(mount.into());
        Ok(())
    }

    /// Any token that may use a path under the mount may ask this.
    pub async fn describe_mount(&self, mount: &str) -> Result<Response> {
        self.client.send(self.client.request("ReadMount", Method::GET, &["sys/internal/ui/mounts", mount])?).await
    }
}

fn not_a_mount(path: &str) -> Error {
    Error::misconfigured(format!("{path:?} is inside an engine, not its mount"))
}

pub(crate) fn wrong_version(mount: &str, actual: &str) -> Error {
    Error::misconfigured(format!("the engine at {mount:?} is version {actual}, and the store's version is not"))
}

#[cfg(test)]
mod tests {
    use super::{KvVersion::*, *};

    #[test]
    fn a_key_may_repeat_its_mount_or_supply_it() {
        for (mount, version, key, expected) in [
            ("team/kv", V2, "app/db", ("team/kv", "app/db")),
            ("team/kv", V2, "team/kv/app", ("team/kv", "app")),
            ("team/kv", V2, "team/kv/data/app", ("team/kv", "app")),
            ("kv", V2, "data/app", ("kv", "data/app")),
            ("kv", V2, "kv2/app", ("kv", "kv2/app")),
            ("kv", V1, "kv/data/app", ("kv", "data/app")),
            ("", V2, "kv/app/db", ("kv", "app/db")),
            ("", V2, "team/kv/data/app/data/x", ("team/kv", "app/data/x")),
            ("", V1, "kv/data/app", ("kv", "data/app")),
        ] {
            let place = locate(mount, version, key);
            assert_eq!((place.mount.as_str(), place.name.as_str()), expected, "{mount} {key}");
        }
    }
}
