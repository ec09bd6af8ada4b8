//! Splits a watch's body into events. Only a line that spans chunks is copied.

use std::{io::BufRead, time::Duration};

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, stream::BoxStream};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{decode, split_page, status, within};
use crate::{
    Query, Result, WatchEvent,
    request::{Outcome, Request},
};

/// Several times the largest object that an API server stores.
const MAX_LINE_BYTES: usize = 32 << 20;
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// When the server is to end the watch. Not every kind gets bookmarks, so that end is the only sure sign of life, and
/// it bounds how long a dead connection goes unnoticed. It varies so that watches do not all reconnect at once.
pub fn lifetime(timeout: Duration) -> Duration {
    timeout.mul_f64(0.625 + f64::from(uuid::Uuid::new_v4().as_u128() as u8) / 1024.0).max(Duration::from_secs(1))
}

/// A watch that is silent for `idle` counts as dead.
pub fn events(body: Body, query: Query, idle: Duration) -> BoxStream<'static, Result<WatchEvent>> {
    let lines = Lines { body, idle, chunk: Bytes::new(), partial: BytesMut::new() };
    let next = async |mut lines: Lines| lines.next().await?.map(|line| Ok((parse(&line)?, lines))).transpose();
    let events = futures::stream::try_unfold(lines, next);
    events.map(move |event| event.map_err(|refusal| Request::collection("watch", &query).fail(refusal))).boxed()
}

struct Lines {
    body: Body,
    idle: Duration,
    /// What is left of the newest chunk.
    chunk: Bytes,
    /// The start of a line, from earlier chunks.
    partial: BytesMut,
}

impl Lines {
    async fn next(&mut self) -> Outcome<Option<Bytes>> {
        loop {
            let len = (&self.chunk[..]).skip_until(b'\n').unwrap_or_default();
            let piece = self.chunk.split_to(len);
            let ends_line = piece.ends_with(b"\n");
            if ends_line && self.partial.is_empty() {
                return Ok(Some(piece));
            }
            self.partial.extend_from_slice(&piece);
            if ends_line {
                return Ok(Some(self.partial.split().freeze()));
            }
            if self.partial.len() > MAX_LINE_BYTES {
                return Err(status::unreadable());
            }
            match within(self.idle, async { self.body.frame().await.transpose().map_err(status::transport) }).await? {
                Some(frame) => self.chunk = frame.into_data().unwrap_or_default(),
                None if self.partial.is_empty() => return Ok(None),
                None => return Err(status::unreadable()),
            }
        }
    }
}

fn parse(line: &Bytes) -> Outcome<WatchEvent> {
    #[derive(Deserialize)]
    struct Event<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let event: Event = decode(line)?;
    let object = line.slice_ref(event.object.get().as_bytes());
    match event.r#type {
        "ADDED" | "MODIFIED" => Ok(WatchEvent::Applied(object)),
        "DELETED" => Ok(WatchEvent::Deleted(object)),
        "BOOKMARK" => Ok(WatchEvent::Bookmark(split_page(&object)?.resource_version)),
        "ERROR" => Err(status::refusal(500, &object)),
        _ => Err(status::unreadable()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ErrorClass, Resource};

    async fn outcomes(body: &'static str) -> Vec<String> {
        let events = events(Bytes::from(body).into(), Query::all(Resource::SECRET), DEFAULT_TIMEOUT);
        let describe = |event: Result<WatchEvent>| match event {
            Ok(WatchEvent::Applied(json)) => format!("applied {}", json.escape_ascii()),
            Ok(WatchEvent::Deleted(json)) => format!("deleted {}", json.escape_ascii()),
            Ok(WatchEvent::Bookmark(position)) => format!("bookmark {position}"),
            Err(error) => format!("{:?}", error.class),
        };
        events.map(describe).collect().await
    }

    #[tokio::test]
    async fn a_watch_yields_its_events_and_ends_at_the_first_error() {
        let body = r#"{"type":"ADDED","object":{}}
            {"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"7"}}}
            {"type":"DELETED","object":{}}
            {"type":"ERROR","object":{"kind":"Status","code":410}}
            {"type":"ADDED","object":{}}
        "#;
        assert_eq!(outcomes(body).await, ["applied {}", "bookmark 7", "deleted {}", "Expired"]);
    }

    #[tokio::test]
    async fn a_watch_that_is_cut_short_fails() {
        assert_eq!(outcomes(r#"{"type":"ADDED","obj"#).await, [format!("{:?}", ErrorClass::Unavailable)]);
    }
}
