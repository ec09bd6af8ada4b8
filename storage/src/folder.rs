//! The log's folder: its lock, format version and ballast, and the generations that the writer and readers share.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use crate::{Error, FORMAT_VERSION, Seq, generation::Generation};

const LOCK: &str = "lock";
const FORMAT_PREFIX: &str = "format-";
const GENERATION_PREFIX: &str = "generation-";
const TRASH: &str = "generation-removed";
const BALLAST: &str = "ballast";
/// Enough for sled to open a new generation on a disk that is otherwise full.
const BALLAST_BYTES: u64 = 2 << 20;

pub struct Folder {
    path: PathBuf,
    lock: File,
    /// By first number. sled admits one handle per database, so everyone shares it. Held while a generation is
    /// opened or removed, because opening would create a removed one anew.
    generations: Mutex<BTreeMap<Seq, Weak<Generation>>>,
}

impl Folder {
    pub fn for_writing(path: &Path) -> Result<Self, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::at(path))?;
        let lock = File::options().append(true).create(true).open(path.join(LOCK)).map_err(Error::at(path))?;
        let folder = Self::locked(path, lock.try_lock(), lock)?;
        // The version is in the name: an empty file cannot be torn, and fits on a full disk.
        File::create(path.join(format!("{FORMAT_PREFIX}{FORMAT_VERSION}"))).map_err(Error::at(path))?;
        Ok(folder)
    }

    pub fn for_reading(path: &Path) -> Result<Self, Error> {
        if numbered(path, FORMAT_PREFIX)?.is_empty() {
            return Err(Error::NotALog(path.into()));
        }
        let lock = File::open(path.join(LOCK)).map_err(Error::at(path))?;
        Self::locked(path, lock.try_lock_shared(), lock)
    }

    fn locked(path: &Path, outcome: Result<(), TryLockError>, lock: File) -> Result<Self, Error> {
        outcome.map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(path.into()),
            TryLockError::Error(cause) => Error::at(path)(cause),
        })?;
        numbered(path, FORMAT_PREFIX)?
            .into_iter()
            .try_for_each(|version| Error::check_version(version.try_into().unwrap_or(u32::MAX)))?;
        let generations = numbered(path, GENERATION_PREFIX)?.into_iter().map(|first| (first, Weak::new()));
        Ok(Self { path: path.into(), lock, generations: Mutex::new(generations.collect()) })
    }

    pub fn unlock(&self) {
        // Closing the file unlocks it at the latest.
        let _ = self.lock.unlock();
    }

    /// Each generation's first number, oldest first.
    pub fn generations(&self) -> Vec<Seq> {
        self.generations.lock().keys().copied().collect()
    }

    pub fn path_of(&self, first: Seq) -> PathBuf {
        self.path.join(format!("{GENERATION_PREFIX}{first:020}"))
    }

    /// `None` when retention has removed it.
    pub fn open(&self, first: Seq) -> io::Result<Option<Arc<Generation>>> {
        let mut generations = self.generations.lock();
        let Some(shared) = generations.get_mut(&first) else { return Ok(None) };
        if let Some(generation) = shared.upgrade() {
            return Ok(Some(generation));
        }
        let generation = Arc::new(Generation::open(&self.path_of(first))?);
        *shared = Arc::downgrade(&generation);
        Ok(Some(generation))
    }

    pub fn create(&self, first: Seq) -> io::Result<Arc<Generation>> {
        let path = self.path_of(first);
        fs::create_dir(&path)?;
        let created = Generation::open(&path).and_then(|generation| {
            sync(&path.join("conf"))?;
            sync(&path)?;
            sync(&self.path)?;
            Ok(Arc::new(generation))
        });
        match &created {
            Ok(generation) => drop(self.generations.lock().insert(first, Arc::downgrade(generation))),
            Err(_) => drop(fs::remove_dir_all(&path)),
        }
        created
    }

    /// Renames first, so that a crash leaves no half of a generation behind.
    pub fn remove(&self, first: Seq) -> io::Result<()> {
        self.empty_trash()?;
        let mut generations = self.generations.lock();
        unless_absent(fs::rename(self.path_of(first), self.path.join(TRASH)))?;
        generations.remove(&first);
        drop(generations);
        sync(&self.path)?;
        self.empty_trash()
    }

    fn empty_trash(&self) -> io::Result<()> {
        unless_absent(fs::remove_dir_all(self.path.join(TRASH)))
    }

    pub fn bytes_of(&self, first: Seq) -> u64 {
        let files = fs::read_dir(self.path_of(first)).into_iter().flatten().flatten();
        files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
    }

    /// Does nothing on a disk that has no room for it.
    pub fn lay_ballast(&self) {
        let path = self.path.join(BALLAST);
        let write = || io::copy(&mut io::repeat(0xBA).take(BALLAST_BYTES), &mut File::create(&path)?);
        if !fs::metadata(&path).is_ok_and(|ballast| ballast.len() == BALLAST_BYTES) && write().is_err() {
            self.drop_ballast();
        }
    }

    pub fn drop_ballast(&self) {
        let _ = fs::remove_file(self.path.join(BALLAST));
    }
}

impl Drop for Folder {
    /// A child process that is being spawned shares the lock's descriptor, so closing it may not be enough.
    fn drop(&mut self) {
        self.unlock();
    }
}

/// The numbers of the entries named `prefix` and a number.
fn numbered(path: &Path, prefix: &str) -> Result<Vec<u64>, Error> {
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(Error::at(path))?;
    let numbers = entries.iter().filter_map(|entry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok());
    Ok(numbers.filter(|number| *number < u64::MAX / 2).collect())
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
