//! Where `explain`, `replay` and `log` read from: a running daemon, a stopped one's folder, or an export.

use std::{
    fs::{self, File},
    io::{self, Read},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use bursar_decisions::{Seq, Span, Time};
use bursar_history::{Export, Filter, Records};
use bursar_storage::{Log, StoppedLog};
use bytes::{Buf, Bytes};
use clap::Args;
use jiff::{Timestamp, civil, tz::TimeZone};
use serde::Serialize;
use tokio::runtime::Handle;
use url::Url;

use super::Verdict;
use crate::{
    admin::history::{ADDRESS_FILE, Start},
    output::printable,
    settings::listen_address,
};

#[derive(Args)]
pub struct From {
    /// A daemon's admin URL, a stopped daemon's data folder, or an exported file [default: the URL of --admin-addr]
    #[arg(long, global = true, value_name = "SOURCE")]
    from: Option<PathBuf>,
    /// Where the daemon listens
    #[arg(long, global = true, default_value = "127.0.0.1:8090", value_name = "ADDRESS", value_parser = listen_address)]
    admin_addr: SocketAddr,
}

pub enum Origin {
    Daemon(Daemon),
    Folder(StoppedLog),
    File(PathBuf),
}

impl From {
    pub fn open(&self) -> Result<Origin> {
        let mut address = self.admin_addr;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let Some(path) = &self.from else { return Daemon::at(&format!("http://{address}")) };
        let text = path.to_string_lossy();
        match fs::metadata(path) {
            _ if text.contains("://") => Daemon::at(&text),
            Ok(found) if found.is_dir() => open_folder(path, address),
            Ok(_) => Ok(Origin::File(path.clone())),
            Err(_) if text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => {
                Daemon::at(&format!("http://{text}"))
            }
            Err(error) => Err(error).with_context(|| format!("cannot read {text} (--from)")),
        }
    }
}

fn open_folder(path: &Path, usual: SocketAddr) -> Result<Origin> {
    match Log::read_folder(path) {
        Err(locked @ bursar_storage::Error::Locked(_)) => {
            let noted = fs::read_to_string(path.join(ADDRESS_FILE)).ok().and_then(|text| text.parse().ok());
            bail!("{locked}; ask that daemon, with --from http://{}", noted.unwrap_or(usual))
        }
        opened => Ok(Origin::Folder(opened?)),
    }
}

impl Origin {
    /// Only a daemon goes by `start`, which spares it sending what the caller would skip.
    pub fn with_records<T>(&self, start: Start, read: impl FnOnce(&dyn Records) -> T) -> T {
        match self {
            Self::Daemon(daemon) => read(&Export(|from: Seq| daemon.export(Start { from, ..start }))),
            Self::Folder(log) => read(log),
            Self::File(path) => read(&Export(|_| File::open(path))),
        }
    }
}

/// Its calls block, so they belong off the runtime's thread.
pub struct Daemon {
    url: Url,
    client: reqwest::Client,
}

impl Daemon {
    fn at(url: &str) -> Result<Origin> {
        let url = Url::parse(url).with_context(|| format!("{url} is not a URL (--from)"))?;
        let mut client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        if url.scheme() == "http" {
            client = client.tls_certs_only([]); // loading the system's is slow, and fails where there are none
        }
        let client = client.connect_timeout(Duration::from_secs(5)).read_timeout(Duration::from_secs(300)).build()?;
        Ok(Origin::Daemon(Self { url, client }))
    }

    pub fn get(&self, path: &str, query: &impl Serialize) -> Result<Body> {
        let request = self.client.get(self.url.join(path)?).query(query);
        Handle::current().block_on(async {
            let response = request.send().await.map_err(|error| {
                let error = anyhow!(error);
                let advice = "start or port-forward to one, or give --from a data folder or an export";
                anyhow!("no daemon answers at {} ({}); {advice}", self.url, error.root_cause())
            })?;
            let status = response.status();
            let mut body = Body { response, chunk: Bytes::new() };
            if status.is_success() {
                return Ok(body);
            }
            let kind = body.response.headers().get(reqwest::header::CONTENT_TYPE);
            let is_text = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
            match body.response.chunk().await?.filter(|_| is_text) {
                Some(reason) => bail!(Refusal { status, reason: String::from_utf8_lossy(&reason).trim().into() }),
                None => bail!("{} answered {status}", self.url),
            }
        })
    }

    pub fn export(&self, start: Start) -> io::Result<Body> {
        self.get("api/export", &start).map_err(io::Error::other)
    }
}

/// A daemon's own words for why it gives no answer.
#[derive(Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    pub status: reqwest::StatusCode,
    pub reason: String,
}

pub struct Body {
    response: reqwest::Response,
    chunk: Bytes,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match Handle::current().block_on(self.response.chunk()).map_err(io::Error::other)? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok(0),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

#[derive(Args)]
pub struct Selection {
    /// Only this kind, or this object
    #[arg(value_name = "KIND[/NAME]")]
    object: Option<String>,
    /// Only this namespace
    #[arg(short, long)]
    namespace: Option<String>,
}

impl Selection {
    pub fn filter(&self) -> Result<Filter> {
        let namespace = self.namespace.as_deref().filter(|namespace| !namespace.is_empty());
        Ok(match &self.object {
            Some(object) => Filter::parse(object, namespace)?,
            None => Filter { namespace: namespace.map(Into::into), ..Filter::default() },
        })
    }
}

/// Runs a command that blocks, while the runtime's thread serves its requests.
pub async fn blocking(command: impl FnOnce() -> Result<Verdict> + Send + 'static) -> Result<Verdict> {
    tokio::task::spawn_blocking(command).await?
}

pub fn warn(damage: &[String]) {
    damage.iter().for_each(|line| eprintln!("bursar: {}", printable(line)));
}

pub fn time(text: &str) -> Result<Time, String> {
    time_before(Timestamp::now(), text.trim()).ok_or_else(|| {
        "expected a time such as 2027-01-02T03:00:00Z, \"2027-01-02 03:00\" or 03:00, or an age such as 90m".into()
    })
}

/// A time with no zone is in UTC, like all that is printed; one with no date is the latest such.
fn time_before(now: Timestamp, text: &str) -> Option<Time> {
    let in_utc = |civil: civil::DateTime| Some(Time(TimeZone::UTC.to_timestamp(civil).ok()?.as_microsecond()));
    let (today, now) = (TimeZone::UTC.to_datetime(now).date(), Time(now.as_microsecond()));
    let clock = || {
        let time = in_utc(today.to_datetime(text.trim_end_matches('Z').parse().ok()?))?;
        Some(if time > now { time - Span::minutes(24 * 60) } else { time })
    };
    let age = || {
        let age = text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        Some(now - Span::seconds(age.as_secs().abs()))
    };
    let is_clock = text.len() <= "00:00:00Z".len() && text.get(2..3) == Some(":") && !text.contains(['+', '-']);
    if is_clock { clock() } else { text.parse().ok().or_else(|| in_utc(text.parse().ok()?)).or_else(age) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        let now = "2027-01-02T12:00:00Z".parse().unwrap();
        for (text, expected) in [
            ("2027-01-02T03:00:00+01:00", "2027-01-02T02:00:00Z"),
            ("2027-01-01 03:00", "2027-01-01T03:00:00Z"),
            ("2027-01-01", "2027-01-01T00:00:00Z"),
            ("03:00", "2027-01-02T03:00:00Z"),
            ("23:00:05Z", "2027-01-01T23:00:05Z"),
            ("90m", "2027-01-02T10:30:00Z"),
            ("2d ago", "2026-12-31T12:00:00Z"),
        ] {
            assert_eq!(time_before(now, text).unwrap().to_string(), expected, "{text}");
        }
        for text in ["", "yesterday", "25:00", "03:00+01"] {
            assert_eq!(time_before(now, text), None, "{text}");
        }
    }
}
