//! The HTTPS listener. It has threads of its own, so that handshakes and signing never stall the actors.

use std::{convert::Infallible, fmt, io, net::IpAddr, pin::pin, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs::default_provider,
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{
    Authority, ServingCertificate,
    limits::Connections,
    routes::{Peer, respond},
};

const MOST_THREADS: usize = 4;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// For a request's head to arrive, which is also how long an idle connection is kept.
const IDLE: Duration = Duration::from_secs(30);
/// After this a connection gets [`IDLE`] to finish its request, so one that never reads cannot stay for ever.
const LIFETIME: Duration = Duration::from_secs(600);
const LARGEST_HEAD: usize = 16 << 10;
/// What a client may still send after its last answer, and for how long, before the connection is reset.
const LINGER: (u64, Duration) = (4 << 20, Duration::from_secs(1));

/// Dropping it ends every connection at once.
pub struct Listener {
    /// The accepting task and each connection hold a receiver.
    closing: watch::Sender<bool>,
    runtime: Option<Runtime>,
}

struct Resolver {
    authority: Arc<Authority>,
    bootstrap: ServingCertificate,
}

impl Listener {
    pub fn serve(socket: std::net::TcpListener, authority: Arc<Authority>) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let resolver = Resolver {
            authority: authority.clone(),
            bootstrap: ServingCertificate::bootstrap().map_err(io::Error::other)?,
        };
        let mut tls = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(resolver));
        tls.alpn_protocols = vec![b"http/1.1".to_vec()];

        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("issuer")
            .enable_all()
            .build()?;
        let listener = Self { closing: watch::Sender::new(false), runtime: Some(runtime) };
        let inside = listener.runtime.as_ref().map(Runtime::enter);
        tokio::spawn(accept(
            TcpListener::from_std(socket)?,
            Arc::new(tls).into(),
            authority,
            listener.closing.subscribe(),
        ));
        drop(inside);
        Ok(listener)
    }

    /// Accepts no more connections, and resolves when the requests under way have been answered.
    pub async fn close(&self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn accept(socket: TcpListener, tls: TlsAcceptor, authority: Arc<Authority>, mut closing: watch::Receiver<bool>) {
    let connections = Connections::new(authority.options.connections);
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            _ = closing.changed() => return,
        };
        let Ok((stream, peer)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection"))
        else {
            sleep(Duration::from_millis(100)).await; // out of file descriptors, most likely
            continue;
        };
        let peer = peer.ip().to_canonical();
        if let Some(place) = connections.admit(peer) {
            let connection = serve(stream, peer, tls.clone(), authority.clone(), closing.clone());
            tokio::spawn(async move {
                if let Err(error) = connection.await {
                    tracing::debug!(%peer, %error, "a connection to the issuer failed");
                }
                drop(place);
            });
        }
    }
}

async fn serve(
    stream: TcpStream,
    address: IpAddr,
    tls: TlsAcceptor,
    authority: Arc<Authority>,
    mut closing: watch::Receiver<bool>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = timeout(HANDSHAKE, tls.accept(stream)).await??;
    let peer = Peer { address, server_name: stream.get_ref().1.server_name().map(Into::into) };
    {
        let service = service_fn(|request| async { Ok::<_, Infallible>(respond(&authority, &peer, request).await) });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(LARGEST_HEAD);
        let mut connection = pin!(http.serve_connection(TokioIo::new(&mut stream), service));
        let ended = tokio::select! {
            result = &mut connection => Some(result),
            _ = timeout(LIFETIME, closing.changed()) => None,
        };
        connection.as_mut().graceful_shutdown();
        match ended {
            Some(result) => result,
            None => timeout(IDLE, connection).await?,
        }
        .map_err(io::Error::other)?;
    }
    drop(closing);
    // Closing on unread data would reset the connection, and a client that is still sending would miss its refusal.
    let (mut socket, _) = stream.into_inner();
    socket.shutdown().await?;
    let (mut rest, mut nowhere) = (tokio::io::AsyncReadExt::take(socket, LINGER.0), tokio::io::sink());
    timeout(LINGER.1, tokio::io::copy(&mut rest, &mut nowhere)).await?.map(drop)
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.authority.set().certificate(hello.server_name()).unwrap_or(&self.bootstrap).0.clone())
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Resolver")
    }
}
