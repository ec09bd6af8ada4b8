//! The admin routes that read the log. Each reads on a thread of its own, never on the actors'.

use std::{
    fmt::Display,
    fs,
    io::{self, BufWriter, Write},
    net::SocketAddr,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Body,
    extract::{Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use bursar_actors::shell::Context;
use bursar_decisions::{Seq, Time};
use bursar_history::{
    Question,
    overview::{Books, Search},
};
use bursar_storage::Log;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore, mpsc};

/// In the data folder: where the daemon that holds it listens.
pub const ADDRESS_FILE: &str = "admin-address";
/// Each holds a generation of the log in memory.
const CONCURRENT_EXPORTS: usize = 4;
const CONCURRENT_EXPLANATIONS: usize = 2;
/// The accounts of all objects take memory, so they are kept only while a page keeps asking.
const BOOKS_KEPT: Duration = Duration::from_secs(30);

/// Where an export may begin. It is the latest of these.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub from: Seq,
    pub since: Option<Time>,
    /// This many records before the end.
    pub tail: Option<u64>,
}

struct Reader {
    log: Log,
    context: Arc<Context>,
    exports: Arc<Semaphore>,
    explanations: Arc<Semaphore>,
    /// With when they were last asked for.
    books: Arc<Mutex<Option<(Books, Instant)>>>,
}

pub fn routes<S>(context: &Arc<Context>) -> Router<S> {
    let reader = Reader {
        log: context.journal.0.clone(),
        context: context.clone(),
        exports: Arc::new(Semaphore::new(CONCURRENT_EXPORTS)),
        explanations: Arc::new(Semaphore::new(CONCURRENT_EXPLANATIONS)),
        books: Arc::default(),
    };
    let routes = Router::new().route("/api/export", get(export)).route("/api/explain", get(explain));
    routes.route("/api/overview", get(overview)).with_state(Arc::new(reader))
}

pub fn note_address(data_dir: &Path, address: SocketAddr) {
    let _ = fs::write(data_dir.join(ADDRESS_FILE), address.to_string()); // only an error message depends on it
}

impl Reader {
    /// So that an answer covers what has just happened. A slow disk makes it older, not late.
    async fn catch_up(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(200), self.log.committed(self.log.next_seq() - 1)).await;
    }
}

async fn answer<T: Serialize, E: Display>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Response {
    let respond = || match work() {
        Ok(answer) => Json(answer).into_response(),
        Err(error) => (StatusCode::UNPROCESSABLE_ENTITY, error.to_string()).into_response(),
    };
    tokio::task::spawn_blocking(respond).await.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn explain(State(reader): State<Arc<Reader>>, Query(question): Query<Question>) -> Response {
    let turn = reader.explanations.clone().acquire_owned().await;
    reader.catch_up().await;
    answer(move || {
        let _turn = turn;
        let advice =
            if reader.context.leadership.leads() { "" } else { "; this replica is a standby, so ask the leader" };
        let explanation = bursar_history::explain(&reader.log, &question, Some(reader.context.clock.now()));
        explanation.map_err(|error| format!("{error}{advice}"))
    })
    .await
}

async fn overview(State(reader): State<Arc<Reader>>, Query(search): Query<Search>) -> Response {
    let (mut kept, shelf) = (reader.books.clone().lock_owned().await, reader.books.clone());
    if kept.is_none() {
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(BOOKS_KEPT).await;
                let mut kept = shelf.lock().await;
                kept.take_if(|(_, asked)| asked.elapsed() >= BOOKS_KEPT);
                if kept.is_none() {
                    return;
                }
            }
        });
    }
    reader.catch_up().await;
    answer(move || {
        let books = match kept.take() {
            Some((mut books, _)) => books.catch_up(&reader.log).map(|()| books),
            None => Books::open(&reader.log),
        };
        books.map(|books| kept.insert((books, Instant::now())).0.overview(&search, reader.context.clock.now()))
    })
    .await
}

async fn export(State(reader): State<Arc<Reader>>, Query(start): Query<Start>) -> Response {
    let Ok(turn) = reader.exports.clone().try_acquire_owned() else {
        return (StatusCode::TOO_MANY_REQUESTS, "other exports are under way\n").into_response();
    };
    reader.catch_up().await;
    let (sender, mut receiver) = mpsc::channel(4);
    tokio::task::spawn_blocking(move || {
        let (log, _turn) = (&reader.log, turn);
        let since = start.since.map_or(0, |since| bursar_history::seek(log, since).start);
        let from = start.from.max(since).max(start.tail.map_or(0, |tail| log.next_seq().saturating_sub(tail)));
        // The reader notices that the end marker is missing.
        if let Err(error) = log.export(from, BufWriter::with_capacity(64 << 10, Pipe(sender))) {
            tracing::debug!(%error, "an export was cut short");
        }
    });
    let chunks = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
    ([(header::CONTENT_TYPE, "application/octet-stream")], Body::from_stream(chunks)).into_response()
}

struct Pipe(mpsc::Sender<io::Result<Vec<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.into())).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
