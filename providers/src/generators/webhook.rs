//! `Webhook`: the members of the object that an HTTP service answers with.

use std::sync::Arc;

use async_trait::async_trait;
use bursar_api::SecretValue;
use http::Method;
use serde::Deserialize;

use super::{Generated, Reach, Recipe};
use crate::{
    Result,
    access::Access,
    settings::Checker,
    webhook::{
        Config,
        client::{Client, Variables},
        select,
    },
};

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Spec(Arc<Config>);

#[async_trait]
impl Recipe for Spec {
    fn reach(&self) -> Reach {
        Reach::Remote
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        self.0.check(checker)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let client = Client::connect(self.0.clone(), &access).await?;
        let path = client.json_path(&Variables::new())?;
        let request = client.request(self.0.method(Method::GET)?, Variables::new()).await?;
        let response = client.send(request.once()).await?;
        if !response.status.is_success() {
            return Err(response.failure(None));
        }
        Ok(Generated { data: select::members(&SecretValue::new(response.body), &path)?, lease: None })
    }
}
