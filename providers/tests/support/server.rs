//! A loopback HTTP server that records what it gets, and can be made to misbehave: a mock, or a relay to a real one.

use std::{collections::BTreeMap, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{ConnectInfo, DefaultBodyLimit},
    response::Response,
};
use bursar_testbed::block_on;
use http::{HeaderMap, Method, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::AbortHandle;

#[derive(Clone)]
pub struct Seen {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// The same for all requests on one connection.
    pub peer: SocketAddr,
}

impl Seen {
    pub fn path(&self) -> &str {
        self.uri.path()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// A field of the query or of a form. Empty when there is none.
    pub fn field(&self, name: &str) -> String {
        let query = url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes());
        let mut fields = query.chain(url::form_urlencoded::parse(&self.body));
        fields.find(|(key, _)| key == name).map(|(_, value)| value.into()).unwrap_or_default()
    }
}

#[derive(Clone)]
pub struct Reply {
    /// Zero never answers.
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: Bytes,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, headers: BTreeMap::new(), body: body.into() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string()).header("content-type", "application/json")
    }

    pub fn hang() -> Self {
        Self::new(0, "")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }
}

type Fault = Box<dyn FnMut(&Seen) -> Option<Reply> + Send>;
type Rewrite = Box<dyn FnMut(Reply) -> Reply + Send>;

enum Source {
    Handler(Box<dyn Fn(&Seen) -> Reply + Send + Sync>),
    Relay(reqwest::Client, String),
}

struct Shared {
    source: Source,
    seen: Mutex<Vec<Seen>>,
    fault: Mutex<Option<Fault>>,
    rewrite: Mutex<Rewrite>,
}

pub struct Server {
    pub address: SocketAddr,
    /// Without a trailing slash.
    pub url: String,
    shared: Arc<Shared>,
    task: AbortHandle,
}

impl Server {
    pub fn start(handler: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        Self::serve(Source::Handler(Box::new(handler)))
    }

    pub fn relay(url: &str, ca: Option<&str>) -> Self {
        let roots = ca.map(|pem| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap());
        let client = reqwest::Client::builder().no_proxy().tls_certs_only(roots).build().unwrap();
        Self::serve(Source::Relay(client, url.into()))
    }

    fn serve(source: Source) -> Self {
        let rewrite = Mutex::<Rewrite>::new(Box::new(|reply| reply));
        let shared = Arc::new(Shared { source, seen: Mutex::default(), fault: Mutex::default(), rewrite });
        let state = shared.clone();
        let route = move |ConnectInfo(peer), method, uri, headers, body| {
            answer(state.clone(), Seen { method, uri, headers, body, peer })
        };
        let service = Router::new().fallback(route).layer(DefaultBodyLimit::disable());
        let (address, task) = block_on(async {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            let serving = axum::serve(listener, service.into_make_service_with_connect_info::<SocketAddr>());
            (address, tokio::spawn(serving.into_future()).abort_handle())
        });
        Self { address, url: format!("http://{address}"), shared, task }
    }

    /// From now on, `fault` may answer in the server's place.
    pub fn intercept(&self, fault: impl FnMut(&Seen) -> Option<Reply> + Send + 'static) {
        *self.shared.fault.lock() = Some(Box::new(fault));
    }

    /// From now on, every answer passes through `rewrite`.
    pub fn rewrite(&self, rewrite: impl FnMut(Reply) -> Reply + Send + 'static) {
        *self.shared.rewrite.lock() = Box::new(rewrite);
    }

    pub fn answer_next(&self, count: usize, reply: Reply) {
        let mut replies = std::iter::repeat_n(reply, count);
        self.intercept(move |_| replies.next());
    }

    pub fn answer_all(&self, reply: Reply) {
        self.answer_next(usize::MAX, reply);
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().clone()
    }

    /// The last request whose path holds `part`.
    #[track_caller]
    pub fn last(&self, part: &str) -> Seen {
        self.seen().into_iter().rfind(|seen| seen.path().contains(part)).expect("a matching request")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer(shared: Arc<Shared>, seen: Seen) -> Response {
    shared.seen.lock().push(seen.clone());
    let fault = shared.fault.lock().as_mut().and_then(|fault| fault(&seen));
    let reply = match (fault, &shared.source) {
        (Some(reply), _) => reply,
        (None, Source::Handler(handler)) => handler(&seen),
        (None, Source::Relay(client, url)) => {
            let request = client.request(seen.method, format!("{url}{}", seen.uri)).headers(seen.headers);
            let response = request.body(seen.body).send().await.unwrap();
            Reply::new(response.status().as_u16(), response.bytes().await.unwrap())
        }
    };
    let reply = shared.rewrite.lock()(reply);
    if reply.status == 0 {
        std::future::pending::<()>().await;
    }
    let head = reply.headers.iter().fold(Response::builder(), |head, (name, value)| head.header(name, value));
    head.status(reply.status).body(Body::from(reply.body)).unwrap()
}
