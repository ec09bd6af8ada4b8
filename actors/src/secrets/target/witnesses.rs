//! For whom the data-hash of a shared target speaks.
//!
//! There is one hash for all keys, and each writer renews it. One that renews a hash which did not fit, or that makes
//! the target anew, would hide the damage to the others' keys from them. So it leaves a list that names only itself,
//! and each of the others joins the list with its own repair.

use std::{collections::BTreeSet, fmt};

use bursar_api::meta::StringMap;
use bursar_decisions::{Name, external_secret::Integrity};

use super::Snapshot;
use crate::secrets::markers;

/// The ExternalSecrets that have looked at their keys since the hash last failed.
#[derive(Default)]
pub struct Witnesses(BTreeSet<Name>);

impl Witnesses {
    /// With no list, the hash speaks for every writer.
    pub fn listed(annotations: &StringMap) -> Option<Self> {
        annotations.get(markers::CHECKED_BY).map(|names| Self(names.split_terminator(',').map(Into::into).collect()))
    }

    /// Those for whom a hash may speak that is renewed over `before`.
    pub fn surviving(before: Option<&Snapshot>) -> Option<Self> {
        match before.filter(|before| before.integrity() != Integrity::Altered) {
            Some(before) => Self::listed(&before.metadata.annotations),
            None => Some(Self::default()),
        }
    }

    pub fn and(mut self, writer: Option<&Name>) -> Self {
        self.0.extend(writer.cloned());
        self
    }

    pub fn into_integrity(self) -> Integrity {
        Integrity::IntactFor(self.0.into_iter().collect())
    }
}

impl fmt::Display for Witnesses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|name| &**name)).join(","))
    }
}
