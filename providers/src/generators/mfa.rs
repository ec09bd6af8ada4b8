//! `MFA`: a time-based one-time password, as RFC 6238 defines it.

use async_trait::async_trait;
use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde::Deserialize;

use super::{Generated, Reach, Recipe};
use crate::{
    Error, Result,
    access::Access,
    settings::{Checker, KeyRef},
};

/// Zero and empty mean the default.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Spec {
    secret: KeyRef,
    length: u8,
    time_period: u32,
    algorithm: String,
    when: Option<Timestamp>,
}

impl Spec {
    fn algorithm(&self) -> Result<hmac::Algorithm> {
        match self.algorithm.to_ascii_uppercase().replace('-', "").as_str() {
            "" | "SHA1" => Ok(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY),
            "SHA256" => Ok(hmac::HMAC_SHA256),
            "SHA512" => Ok(hmac::HMAC_SHA512),
            _ => Err(Error::unsupported("algorithm must be SHA1, SHA256 or SHA512")),
        }
    }
}

/// Sites show a seed in groups, in either case, with or without padding, and with stray bits at its end.
fn seed(text: &str) -> Option<Vec<u8>> {
    let mut base32 = data_encoding::BASE32_NOPAD.specification();
    base32.check_trailing_bits = false;
    let text = text.replace(|c: char| c.is_whitespace() || c == '-' || c == '=', "").to_ascii_uppercase();
    base32.encoding().ok()?.decode(text.as_bytes()).ok().filter(|seed| !seed.is_empty())
}

#[async_trait]
impl Recipe for Spec {
    fn reach(&self) -> Reach {
        Reach::Local
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        if self.length > 10 {
            return Err(Error::misconfigured("length is over 10, the most digits that a code has"));
        }
        self.algorithm()?;
        checker.secret("secret", &self.secret)
    }

    async fn generate(&self, access: Access) -> Result<Generated> {
        let KeyRef { name, key, .. } = &self.secret;
        let seed = seed(&access.text(&self.secret).await?)
            .ok_or_else(|| Error::misconfigured(format!("key {key:?} of Secret {name:?} is not base32")))?;
        let length = if self.length == 0 { 6 } else { self.length };
        let period = i64::from(if self.time_period == 0 { 30 } else { self.time_period });
        let now = self.when.unwrap_or_else(Timestamp::now).as_second();

        let tag = hmac::sign(&hmac::Key::new(self.algorithm()?, &seed), &now.div_euclid(period).to_be_bytes());
        let tag = tag.as_ref();
        let offset = usize::from(tag[tag.len() - 1] & 0xf);
        let number = u32::from_be_bytes(std::array::from_fn(|index| tag[offset + index])) & 0x7fff_ffff;
        let code = format!("{:01$}", u64::from(number) % 10u64.pow(length.into()), usize::from(length));
        Ok(Generated::of([("token", code), ("timeLeft", (period - now.rem_euclid(period)).to_string())]))
    }
}
