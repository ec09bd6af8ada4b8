//! The admin listener. It is read-only and has no login, so it belongs on loopback.

pub mod history;
mod page;
pub mod trust;

use std::net::IpAddr;

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header, uri::Authority},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::net::TcpListener;

use crate::wiring::Wired;

pub async fn serve(listener: TcpListener, wired: Wired) {
    let routes = Router::new().route("/readyz", get(ready)).route("/trust", get(trust::look_up));
    let routes = routes.merge(history::routes(&wired.operator.context)).merge(page::routes());
    if let Err(error) = axum::serve(listener, routes.layer(middleware::from_fn(check_host)).with_state(wired)).await {
        tracing::error!(%error, "the admin listener stopped");
    }
}

/// A web page can point a name of its own at loopback and then read the answers; it cannot do so with these.
async fn check_host(request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_literal =
        |host: &str| host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if host.is_some_and(|authority| is_literal(authority.host())) {
        next.run(request).await
    } else {
        (StatusCode::MISDIRECTED_REQUEST, "the admin listener answers only to localhost or an IP address\n")
            .into_response()
    }
}

async fn ready(State(wired): State<Wired>) -> (StatusCode, String) {
    crate::health::verdict(wired.operator.unready())
}
