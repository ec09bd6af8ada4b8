//! Opening the daemon's ports, and the thread that serves probes and metrics.

use std::{
    io::ErrorKind,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
    thread,
};

use anyhow::{Context, Result};
use axum::Router;
use bursar_decisions::{Cause, Failure};
use tokio::runtime::{Builder, Handle};

use crate::settings::listen_address;

pub const ADMIN: &str = "127.0.0.1:8090";
pub const METRICS: &str = ":8080";
pub const LIVE: &str = ":8082";
pub const ISSUER: &str = ":8443";

/// An address, or `0` for no listener.
#[derive(Clone, Copy)]
pub struct Optional(pub Option<SocketAddr>);

pub fn optional_address(text: &str) -> Result<Optional, String> {
    Ok(Optional((text != "0").then(|| listen_address(text)).transpose()?))
}

pub struct Listeners {
    /// With no cluster there is no pod around the process: nothing listens beyond loopback, and other programs may
    /// have the usual ports.
    on_a_workstation: bool,
    pub addresses: Vec<SocketAddr>,
    side: Handle,
}

impl Listeners {
    pub fn new(on_a_workstation: bool) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let side = runtime.handle().clone();
        thread::Builder::new().name("probes".into()).spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self { on_a_workstation, addresses: Vec::new(), side })
    }

    /// For the actors' thread. `purpose` is the flag's name without `-addr`.
    pub fn open(&mut self, purpose: &str, address: SocketAddr) -> Result<tokio::net::TcpListener> {
        let listener = self.bind(purpose, address);
        let listener = listener.with_context(|| format!("cannot listen on {address} (--{purpose}-addr)"))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        tracing::info!(purpose, %address, "listening");
        self.addresses.push(address);
        Ok(tokio::net::TcpListener::from_std(listener)?)
    }

    /// Most installations have no issuer, so finding the default port taken fails only the FederationDomains. Their
    /// URLs lead to that port, so no other would do.
    pub fn open_for_issuers(&mut self, address: SocketAddr) -> Result<Result<TcpListener, Failure>> {
        match self.open("issuer", address) {
            Ok(listener) => Ok(Ok(listener.into_std()?)),
            Err(error) if listen_address(ISSUER) == Ok(address) => {
                tracing::warn!("no issuer can be served: {error:#}");
                Ok(Err(Failure::new(Cause::Unavailable, format_args!("{error:#}"))))
            }
            Err(error) => Err(error),
        }
    }

    /// Serves on the other thread, which goes on answering whatever the actors do.
    pub fn serve_aside(&mut self, purpose: &'static str, address: Optional, routes: Router) -> Result<()> {
        let Optional(Some(address)) = address else { return Ok(()) };
        let side = self.side.clone();
        let _entered = side.enter();
        let listener = self.open(purpose, address)?;
        side.spawn(async move {
            if let Err(error) = axum::serve(listener, routes).await {
                tracing::error!(purpose, %error, "a listener stopped");
            }
        });
        Ok(())
    }

    fn bind(&self, purpose: &str, address: SocketAddr) -> std::io::Result<TcpListener> {
        if !self.on_a_workstation {
            // Every interface means both families, where the host has IPv6.
            let both =
                address.ip().is_unspecified().then(|| TcpListener::bind((Ipv6Addr::UNSPECIFIED, address.port())));
            return both.and_then(Result::ok).map_or_else(|| TcpListener::bind(address), Ok);
        }
        let ip = if address.ip().is_loopback() { address.ip() } else { Ipv4Addr::LOCALHOST.into() };
        let is_default = [ADMIN, METRICS, LIVE].into_iter().any(|default| listen_address(default) == Ok(address));
        match TcpListener::bind((ip, address.port())) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && is_default => {
                tracing::warn!("port {} is taken, so --{purpose}-addr is a free one", address.port());
                TcpListener::bind((ip, 0))
            }
            result => result,
        }
    }
}
