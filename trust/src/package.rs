//! The package of public CAs that `useDefaultCAs` stands for, in trust-manager's JSON form.

use serde::Deserialize;

use crate::{Anchors, PemError, sha256};

#[derive(Debug)]
pub struct Package {
    /// What a Bundle's `status.defaultCAVersion` says.
    pub version: String,
    pub anchors: Anchors,
}

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("expected a JSON object with \"name\", \"version\" and \"bundle\" (line {0})")]
    Shape(usize),
    #[error("its {0:?} is empty")]
    Empty(&'static str),
    #[error("in its \"bundle\", {0}")]
    Pem(PemError),
}

impl Package {
    pub fn parse(json: &str) -> Result<Self, PackageError> {
        #[derive(Deserialize)]
        struct File {
            name: String,
            version: String,
            bundle: String,
        }
        let File { name, version, bundle } = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| PackageError::Shape(error.line()))?;
        let anchors = Anchors::from_pem(bundle.as_bytes()).map_err(PackageError::Pem)?;
        let fields = [("name", name.is_empty()), ("version", version.is_empty()), ("bundle", anchors.is_empty())];
        match fields.into_iter().find(|(_, is_empty)| *is_empty) {
            Some((field, _)) => Err(PackageError::Empty(field)),
            None => {
                let digest = hex::encode(&sha256(bundle.as_bytes())[..8]);
                Ok(Self { version: format!("{name}-{version}-{digest}"), anchors })
            }
        }
    }
}
