//! `GET /trust`: the kubelet's look-ups of ClusterTrustBundles.

use axum::{
    extract::{Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use bursar_actors::trust::Freshness;
use bursar_api::bundle::TrustBundleRef;
use bursar_decisions::{Cause, Failure, trust::Lookup};
use bytes::Bytes;
use clap::Args;
use serde::{Deserialize, Serialize};

use crate::wiring::Wired;

/// The route's parameters, which are also the flags of `bursar trust`.
#[derive(Args, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Question {
    /// One ClusterTrustBundle
    #[arg(long)]
    name: Option<String>,
    /// The ClusterTrustBundles of this signer that match --label-selector
    #[arg(long, visible_alias = "signer", value_name = "SIGNER")]
    signer_name: Option<String>,
    /// As for kubectl; an empty one matches all, and none at all matches nothing
    #[arg(short, long, visible_alias = "selector", value_name = "SELECTOR")]
    label_selector: Option<String>,
    /// Answer with nothing, and not with an error, when nothing matches
    #[arg(long)]
    optional: bool,
    /// Answer from what the daemon has seen, without confirming with the API server that it is current
    #[arg(long)]
    cached: bool,
}

impl Question {
    pub fn lookup(self) -> Result<Lookup, Failure> {
        let Self { name, signer_name, label_selector, optional, cached: _ } = self;
        let label_selector = label_selector.as_deref().map(Lookup::selector).transpose()?;
        TrustBundleRef { name, signer_name, label_selector, optional }.try_into()
    }

    async fn answer(self, wired: &Wired) -> Result<Bytes, Failure> {
        let freshness = if self.cached { Freshness::Watched } else { Freshness::Confirmed };
        let lookup = self.lookup()?;
        let off = || Failure::new(Cause::Unsupported, "trust is not served: see --controllers and --namespace");
        wired.trust.as_ref().ok_or_else(off)?.look_up(&lookup, freshness).await
    }
}

pub async fn look_up(State(wired): State<Wired>, Query(question): Query<Question>) -> Response {
    match question.answer(&wired).await {
        Ok(pem) => ([(header::CONTENT_TYPE, "application/x-pem-file"), (header::CACHE_CONTROL, "no-store")], pem)
            .into_response(),
        Err(Failure { cause, message }) => {
            let status = match cause {
                Cause::Misconfigured => StatusCode::BAD_REQUEST,
                Cause::NotFound => StatusCode::NOT_FOUND,
                Cause::Content => StatusCode::UNPROCESSABLE_ENTITY,
                Cause::Unsupported => StatusCode::NOT_IMPLEMENTED,
                _ => StatusCode::SERVICE_UNAVAILABLE,
            };
            (status, message + "\n").into_response()
        }
    }
}
