//! Reads Kubernetes objects from files and folders, as `kubectl apply -R -f` does.

mod syntax;

use std::{
    collections::HashSet,
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value;

use crate::Json;

/// A larger file is refused.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// One object from a file. Has no `Debug`: it may hold values.
#[derive(Clone)]
pub struct Manifest {
    pub origin: Origin,
    pub api_version: String,
    pub kind: String,
    /// Empty when the file gives none.
    pub namespace: String,
    pub name: String,
    pub json: Json,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub file: Arc<str>,
    pub line: Option<u64>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// Never quotes the file, whose lines may hold values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {cause}")]
pub struct Error {
    pub origin: Origin,
    pub cause: String,
}

impl Origin {
    fn of(path: &Path) -> Self {
        Self { file: path.to_string_lossy().into(), line: None }
    }

    fn at(&self, line: Option<u64>) -> Self {
        Self { file: self.file.clone(), line }
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> Error {
        Error { origin: self.clone(), cause: cause.to_string() }
    }
}

/// Reads files, folders and, for `-`, standard input. In a folder, documents that are no Kubernetes objects are
/// passed over; in a file that was named, they are errors.
pub fn load(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<Manifest>, Error> {
    let mut manifests = Vec::new();
    for (path, strangers) in find(paths)? {
        let is_stdin = path == Path::new("-");
        let origin = Origin::of(if is_stdin { Path::new("standard input") } else { &path });
        let bytes = if is_stdin { read(io::stdin()) } else { File::open(&path).and_then(read) };
        let bytes = bytes.map_err(|error| origin.error(error))?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            origin.at(Some(line as u64)).error("the text is not UTF-8")
        })?;
        collect(&origin, text, strangers, &mut manifests)?;
    }
    Ok(manifests)
}

/// Reads YAML or JSON documents. `file` names the text in errors.
pub fn parse(file: &str, text: &str) -> Result<Vec<Manifest>, Error> {
    let mut manifests = Vec::new();
    collect(&Origin::of(Path::new(file)), text, Strangers::Refuse, &mut manifests).map(|()| manifests)
}

/// The files that [`load`] would read, for noticing edits.
pub fn files(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<PathBuf>, Error> {
    Ok(find(paths)?.into_iter().map(|(path, _)| path).collect())
}

/// What to do with a document that is no Kubernetes object.
#[derive(Clone, Copy, PartialEq)]
enum Strangers {
    Refuse,
    Skip,
}

fn find(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<(PathBuf, Strangers)>, Error> {
    let mut pending: Vec<_> = paths.into_iter().map(|path| (path.as_ref().to_owned(), Strangers::Refuse)).collect();
    pending.reverse();
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    while let Some((path, strangers)) = pending.pop() {
        // Links and overlapping arguments can lead to one place twice.
        if !seen.insert(fs::canonicalize(&path).unwrap_or_else(|_| path.clone())) {
            continue;
        }
        if path.is_dir() {
            let entries = entries(&path).map_err(|error| Origin::of(&path).error(error))?;
            pending.extend(entries.into_iter().rev().map(|entry| (entry, Strangers::Skip)));
        } else {
            found.push((path, strangers));
        }
    }
    Ok(found)
}

/// Leaves out hidden entries, such as `.git`, editors' lock files and the `..data` of a mounted ConfigMap.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let has_extension = |wanted| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
        !is_hidden && (path.is_dir() || ["yaml", "yml", "json"].into_iter().any(has_extension))
    });
    paths.sort();
    Ok(paths)
}

fn read(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

fn collect(file: &Origin, text: &str, strangers: Strangers, manifests: &mut Vec<Manifest>) -> Result<(), Error> {
    syntax::each_document(file, text, |origin, mut document| {
        drop_nulls(&mut document);
        add(&origin, document, strangers, manifests)
    })
}

fn add(origin: &Origin, mut object: Value, strangers: Strangers, manifests: &mut Vec<Manifest>) -> Result<(), Error> {
    let has = |field| object.get(field).is_some();
    let is_build_file = object["kind"] == "Kustomization" && !has("spec")
        || object["apiVersion"].as_str().is_some_and(|version| version.starts_with("kustomize.config.k8s.io/"));
    // Any one of these fields is common elsewhere too, as `apiVersion` is in a Helm chart's description.
    let is_meant_as_object = ["apiVersion", "kind", "metadata"].into_iter().filter(|field| has(*field)).count() > 1;
    let is_list = object["kind"].as_str().is_some_and(|kind| kind == "List" || kind.ends_with("List") && has("items"));
    let is_tool_config = !is_list && !has("metadata") && !has("spec") && !has("data") && !has("stringData");
    if object.is_null() || is_build_file || strangers == Strangers::Skip && (!is_meant_as_object || is_tool_config) {
        return Ok(());
    }
    if is_list {
        let items = match object["items"].take() {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            _ => return Err(origin.error("items must be a list")),
        };
        return items.into_iter().try_for_each(|item| add(origin, item, Strangers::Refuse, manifests));
    }
    let text = |field: &str, value: &Value| match value {
        Value::String(text) if !text.is_empty() => Ok(text.clone()),
        Value::Null | Value::String(_) if field == "metadata.namespace" => Ok(String::new()),
        Value::Null | Value::String(_) => Err(origin.error(format!("{field} is missing"))),
        _ => Err(origin.error(format!("{field} must be a string"))),
    };
    manifests.push(Manifest {
        origin: origin.clone(),
        api_version: text("apiVersion", &object["apiVersion"])?,
        kind: text("kind", &object["kind"])?,
        namespace: text("metadata.namespace", &object["metadata"]["namespace"])?,
        name: text("metadata.name", &object["metadata"]["name"])?,
        json: crate::memory::encode(&object),
    });
    Ok(())
}

/// A field that is null is a field that is absent, as after `annotations:` with nothing under it.
pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
