//! The door and the drivers of FederationDomains and of the issuer, and the issuer's way to the cluster and the log.

mod backend;
pub(crate) mod domain;
mod issuer;
mod stores;

use std::{net::TcpListener, sync::Arc};

use base64::prelude::*;
use bursar_api::{
    SecretData, SecretValue,
    meta::{Metadata, StringMap},
};
use bursar_cluster::Resource;
use bursar_decisions::{Actor, Cause, Failure, Key, Span};
pub use bursar_issuers::Counts;
use bursar_issuers::{Authority, Listener};
use serde::Deserialize;
use tokio::sync::{Semaphore, watch};

pub use self::backend::TOKEN_REVIEW;
pub(crate) use self::stores::{StoreTokens, issuer_of};
use crate::{
    Operator,
    shell::{Context, api_failure},
};

const MANAGER: &str = "bursar";

pub struct Issuers {
    context: Arc<Context>,
    authority: Arc<Authority>,
    listener: Result<Option<Listener>, Failure>,
    /// Set by the first swap, which waits for the keys and certificates that existed at the start.
    is_open: watch::Sender<bool>,
    /// Making keys for many domains leaves half the cores for everything else.
    key_makers: Semaphore,
}

pub struct Options {
    /// `None` where nothing listens, as in `render`. A failure goes into the status of every domain.
    pub socket: Option<Result<TcpListener, Failure>>,
    /// Requests a second to the token endpoints.
    pub rate: u32,
    pub connections: u32,
}

impl Issuers {
    pub fn start(operator: &Operator, Options { socket, rate, connections }: Options) -> std::io::Result<Arc<Self>> {
        let context = operator.context.clone();
        let settings = &context.settings.issuers;
        // A cached key set is always fetched again before a key that it lacks begins to sign.
        let cache = Span::minutes(5).min(Span(settings.notice().0 / 2));
        let options = bursar_issuers::Options { token_lifetime: settings.token_lifetime, cache, rate, connections };
        let authority = Authority::new(Arc::new(backend::Shell(context.clone())), options);
        let listener = match socket.transpose() {
            Ok(socket) => Ok(socket.map(|socket| Listener::serve(socket, authority.clone())).transpose()?),
            Err(failure) => Err(failure),
        };
        let key_makers =
            Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2)));
        let issuers = Arc::new(Self { context, authority, listener, is_open: watch::Sender::new(false), key_makers });
        operator.start_on_every_replica(Actor::FederationDomain, Arc::new(domain::Domains(issuers.clone())));
        operator.start_on_every_replica(Actor::Issuer, Arc::new(issuer::Singleton(issuers.clone())));
        let gated = issuers.clone();
        operator.gate_readiness(move || gated.unready());
        Ok(issuers)
    }

    /// Why this replica should get no traffic yet.
    fn unready(&self) -> Option<String> {
        match &self.listener {
            _ if !*self.is_open.borrow() => Some("loading the issuers' keys and certificates".into()),
            Err(failure) if self.counts().issuers > 0 => Some(failure.message.clone()),
            _ => None,
        }
    }

    pub fn counts(&self) -> Counts {
        self.authority.counts()
    }

    /// Accepts no more connections, and resolves when the requests under way have been answered.
    pub async fn close(&self) {
        if let Ok(Some(listener)) = &self.listener {
            listener.close().await;
        }
    }

    async fn read_secret(&self, key: &Key) -> Result<Secret, Failure> {
        #[derive(Deserialize)]
        struct Stored {
            metadata: Metadata,
            r#type: Option<String>,
            data: Option<StringMap>,
        }
        let name = &key.name;
        let json =
            self.context.api.cluster().get(Resource::SECRET.at(&key.namespace, name)).await.map_err(api_failure)?;
        let json = json.ok_or_else(|| Failure::new(Cause::NotFound, format_args!("Secret {name:?} does not exist")))?;
        let secret = serde_json::from_slice(&json).ok().and_then(|Stored { metadata, r#type, data }| {
            let decode = |(key, text)| Some((key, SecretValue::new(BASE64_STANDARD.decode::<String>(text).ok()?)));
            let data = data.into_iter().flatten().map(decode).collect::<Option<_>>()?;
            Some(Secret { metadata, r#type: r#type.unwrap_or_default(), data })
        });
        secret.ok_or_else(|| Failure::new(Cause::Unavailable, format_args!("Secret {name:?} is malformed")))
    }
}

struct Secret {
    metadata: Metadata,
    r#type: String,
    data: SecretData,
}
