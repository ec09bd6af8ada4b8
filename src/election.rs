//! The settings of leader election, and the names of the Lease and of this replica.

use std::{env, fs, io, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Result, ensure};
use bursar_actors::shell::{Election, Timings};
use bursar_decisions::{Span, record::digest};
use clap::{Args, ValueEnum};

use crate::settings::{Area, Settings, positive};

#[derive(Args)]
#[command(next_help_heading = "Leader election")]
pub struct Flags {
    /// Write only while holding a Lease, so that several replicas can run
    #[arg(long, default_value = "true")]
    enable_leader_election: bool,
    /// The Lease's name [default: one for each combination of class, namespace and controllers]
    #[arg(long, value_name = "NAME")]
    leader_election_id: Option<String>,
    /// How long standbys wait after the last renewal
    #[arg(long, default_value = "15s", value_name = "DURATION", value_parser = positive)]
    leader_election_lease_duration: Span,
    /// How long a leader goes on without a renewal before it exits
    #[arg(long, default_value = "10s", value_name = "DURATION", value_parser = positive)]
    leader_election_renew_deadline: Span,
    /// The pause between renewals
    #[arg(long, default_value = "2s", value_name = "DURATION", value_parser = positive)]
    leader_election_retry_period: Span,
}

impl Flags {
    /// The event log in `data_dir` must be open: see [`identity`].
    pub fn election(&self, settings: &Settings, namespace: &str, data_dir: &Path) -> Result<Option<Election>> {
        if !self.enable_leader_election {
            return Ok(None);
        }
        let timings = Timings {
            lease_duration: self.leader_election_lease_duration.into(),
            renew_deadline: self.leader_election_renew_deadline.into(),
            retry_period: self.leader_election_retry_period.into(),
        };
        ensure!(
            timings.retry_period < timings.renew_deadline && timings.renew_deadline < timings.lease_duration,
            "--leader-election-retry-period must be shorter than --leader-election-renew-deadline, \
             and that shorter than --leader-election-lease-duration"
        );
        let name = self.leader_election_id.clone().unwrap_or_else(|| lease_name(settings));
        Ok(Some(Election { namespace: namespace.into(), name, identity: identity(data_dir), timings }))
    }
}

/// Deployments that split the work differently get different Leases.
fn lease_name(settings: &Settings) -> String {
    let class = &settings.controller_class;
    let is_plain =
        (1..64).contains(&class.len()) && class.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    let class = (class != "default")
        .then(|| if is_plain { format!(".class-{class}") } else { format!(".class-{:016x}", digest(class)) });
    let namespace = settings.only_namespace().map(|namespace| format!(".namespace-{namespace}"));
    let all = Area::value_variants();
    let served: Vec<_> = all.iter().filter(|area| settings.serves(**area)).map(|area| format!(".{area:?}")).collect();
    let areas = (served.len() < all.len()).then(|| served.concat().to_lowercase());
    [Some("bursar".into()), class, namespace, areas].into_iter().flatten().collect()
}

/// The host's name and a mark of the data folder. Only one process can have the folder's log open, so whoever held the
/// Lease under this identity before is dead, and a restart need not wait for it. A pod's name alone would not prove
/// that. The inode tells a copy of the folder from the original.
fn identity(data_dir: &Path) -> String {
    let (path, fresh) = (data_dir.join("identity"), rand::random::<u64>());
    let lasting = || {
        if fs::metadata(&path).map_or(true, |file| file.len() == 0) {
            fs::write(&path, format!("{fresh:016x}\n"))?;
        }
        io::Result::Ok(digest(&(fs::read(&path)?, fs::metadata(&path)?.ino())))
    };
    let host = env::var("HOSTNAME").unwrap_or("bursar".into());
    format!("{host}_{:016x}", lasting().unwrap_or(fresh))
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        settings: Settings,
    }

    #[test]
    fn each_split_of_the_work_has_its_own_lease() {
        let name = |flags: &str| lease_name(&Line::parse_from(format!("bursar {flags}").split_whitespace()).settings);
        assert_eq!(name("--controllers issuers,trust,secrets"), "bursar");
        assert_eq!(name("--controllers issuers,secrets"), "bursar.secrets.issuers");
        assert_eq!(name("--controller-class canary --namespace shop"), "bursar.class-canary.namespace-shop");
        assert_ne!(name("--controller-class Team/A"), name("--controller-class team/a"));
        assert!(
            name("--controller-class Team/A")
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'))
        );
    }

    #[test]
    fn identity_lasts_with_its_folder_and_does_not_follow_a_copy() {
        let [original, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let first = identity(original.path());
        fs::copy(original.path().join("identity"), copy.path().join("identity")).unwrap();
        assert_eq!(identity(original.path()), first);
        assert_ne!(identity(copy.path()), first);
        let missing = original.path().join("missing");
        assert_ne!(identity(&missing), identity(&missing));
    }
}
