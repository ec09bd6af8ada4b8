//! `Fake` and `UUID`.

use async_trait::async_trait;
use bursar_api::generators::FakeSpec;
use serde::Deserialize;

use super::{Generated, Reach, Recipe};
use crate::{Result, access::Access};

#[async_trait]
impl Recipe for FakeSpec {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    async fn generate(&self, _: Access) -> Result<Generated> {
        Ok(Generated::of(self.data.clone()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Uuid {}

#[async_trait]
impl Recipe for Uuid {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    async fn generate(&self, _: Access) -> Result<Generated> {
        Ok(Generated::of([("uuid", uuid::Uuid::new_v4().to_string())]))
    }
}
