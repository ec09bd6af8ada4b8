//! Manifest files as a cluster, kept up with edits to them.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use anyhow::{Result, bail};
use bursar_actors::Operator;
use bursar_cluster::{MemoryCluster, manifests};

use super::summary::Summary;

const POLL: Duration = Duration::from_millis(300);

pub struct Files {
    pub cluster: MemoryCluster,
    paths: Vec<PathBuf>,
    /// Each file's time and size when it was last read.
    marks: Vec<(PathBuf, Option<(SystemTime, u64)>)>,
}

impl Files {
    pub fn load(paths: Vec<PathBuf>) -> Result<Self> {
        let mut files = Self { cluster: MemoryCluster::new(), paths, marks: Vec::new() };
        files.changed();
        files.apply()?;
        Ok(files)
    }

    /// Prints a summary whenever things settle differently. Files that do not parse leave the cluster as it was.
    pub async fn follow(mut self, operator: Operator) {
        let (mut summarised, mut printed) = (0, Vec::new());
        loop {
            if self.cluster.resource_version() != summarised {
                // A provider that hangs must not keep edits from being seen.
                let settled = tokio::time::timeout(POLL * 10, operator.settled()).await.is_ok();
                summarised = self.cluster.resource_version();
                let summary = Summary::of(&self.cluster);
                let rows = summary.rows();
                if rows != printed && (settled || printed.is_empty()) {
                    let _ = summary.print(); // a daemon outlives whoever reads its output
                    printed = rows;
                }
            }
            tokio::time::sleep(POLL).await;
            if self.changed() {
                match self.apply() {
                    Ok(()) => tracing::info!("read the manifests again"),
                    Err(error) => tracing::error!(error = ?error.to_string(), "cannot follow an edit"),
                }
            }
        }
    }

    fn changed(&mut self) -> bool {
        let mark = |path: &PathBuf| fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        let marks = manifests::files(&self.paths)
            .unwrap_or_default()
            .into_iter()
            .map(|path| (path.clone(), mark(&path)))
            .collect();
        std::mem::replace(&mut self.marks, marks) != self.marks
    }

    fn apply(&self) -> Result<()> {
        let refused = self.cluster.sync_manifests(manifests::load(&self.paths)?);
        if !refused.is_empty() {
            bail!(refused.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"));
        }
        Ok(())
    }
}
