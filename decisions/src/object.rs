//! What machines know of any Kubernetes object.

use bursar_api::meta::StringMap;
use serde::{Deserialize, Serialize};

use crate::{Name, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub uid: Name,
    /// The resourceVersion.
    pub version: u64,
    pub generation: i64,
    pub deleting: bool,
    /// When this version reached bursar.
    pub seen: Time,
}

/// An object of which only the metadata is watched.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Referent {
    pub meta: Meta,
    pub labels: StringMap,
    /// The latest time in its `managedFields`.
    pub modified: Option<Time>,
    /// Only [`HELD`](crate::fan_out::leftovers::HELD) so far.
    pub tags: Vec<Name>,
}

/// The owner reference that has `controller: true`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Controller {
    pub group: Name,
    pub kind: Name,
    pub name: Name,
    pub uid: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Finalizer {
    Hold,
    #[default]
    Release,
}
