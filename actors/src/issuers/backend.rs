//! TokenReviews, and the log's record of each token.

use std::sync::Arc;

use async_trait::async_trait;
use bursar_cluster::{Resource, Scope, Write};
use bursar_decisions::{Time, issuers::TokenRecord, record::Entry};
use bursar_issuers::{Backend, Review};
use serde::Deserialize;
use serde_json::{Value, json};

use super::MANAGER;
use crate::shell::Context;

pub const TOKEN_REVIEW: Resource =
    Resource::new("authentication.k8s.io/v1", "TokenReview", "tokenreviews", Scope::Cluster);

pub struct Shell(pub Arc<Context>);

#[async_trait]
impl Backend for Shell {
    /// A review stores nothing, so a standby makes it too.
    async fn review(&self, token: &str, audience: &str) -> Result<Review, String> {
        let request = json!({
            "apiVersion": TOKEN_REVIEW.api_version,
            "kind": TOKEN_REVIEW.kind,
            "spec": {"token": token, "audiences": [audience]},
        });
        let write = Write::Create(request.to_string().into_bytes());
        let answer = self.0.api.cluster().write(TOKEN_REVIEW.at("", ""), MANAGER, write).await;
        let answer: Value = serde_json::from_slice(&answer.map_err(|error| error.message)?).unwrap_or_default();
        let status = &answer["status"];
        Ok(match status["user"]["username"].as_str().filter(|_| status["authenticated"] == true) {
            Some(username) => Review::Authenticated {
                username: username.into(),
                audiences: Vec::deserialize(&status["audiences"]).unwrap_or_default(),
            },
            None => Review::Rejected,
        })
    }

    fn record(&self, record: TokenRecord) {
        self.0.journal.note(self.now(), Entry::Token(Box::new(record)));
    }

    fn now(&self) -> Time {
        self.0.clock.now()
    }
}
