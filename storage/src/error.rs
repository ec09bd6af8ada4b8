//! Why a log or an export cannot be used at all. Partial loss is [`Damage`](crate::Damage) instead.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::FORMAT_VERSION;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the log in {} is in use by another process", .0.display())]
    Locked(PathBuf),
    #[error("the log has format version {0}, and this build reads only up to version {FORMAT_VERSION}")]
    NewerFormat(u32),
    #[error("{} holds no event log", .0.display())]
    NotALog(PathBuf),
    #[error("this is not an exported event log")]
    NotAnExport,
    #[error("cannot use {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("cannot read the export: {0}")]
    ReadExport(io::Error),
    #[error("cannot write the export: {0}")]
    WriteExport(io::Error),
}

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Folder { path: path.into(), cause }
    }

    pub(crate) fn check_version(version: u32) -> Result<(), Self> {
        if version > FORMAT_VERSION { Err(Self::NewerFormat(version)) } else { Ok(()) }
    }
}

pub(crate) fn corrupt(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}
