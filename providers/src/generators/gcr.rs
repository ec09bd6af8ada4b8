//! `GCRAccessToken`: a Google access token, as a registry login.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;

use super::{Generated, Reach, Recipe};
use crate::{
    Result,
    access::Access,
    gcp::{auth::Auth, google::Google},
    settings::Checker,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Spec {
    auth: Auth,
    #[serde(rename = "projectID")]
    project_id: String,
}

#[async_trait]
impl Recipe for Spec {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        self.auth.check("auth", checker)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let (token, lifetime) = self.auth.token(&Google::new(access)?, &self.project_id).await?;
        let expiry = (Timestamp::now() + lifetime.remaining()).as_second().to_string();
        Ok(Generated::of([("username", "oauth2accesstoken"), ("password", &token), ("expiry", &expiry)]))
    }
}
