//! NTLM version 2 over HTTP, as MS-NLMP defines it. A server that offers only Basic gets that.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use http::{StatusCode, header::WWW_AUTHENTICATE};
use md4::{Digest, Md4};
use md5::Md5;

use crate::{
    Error, Result,
    net::{Http, Request, Response, header_value},
};

const SIGNATURE: &[u8] = b"NTLMSSP\0";
/// Unicode, request target, NTLM, always sign, extended session security, target info, 128 and 56 bits.
const FLAGS: u32 = 0xa088_8205;
const TIMESTAMP_PAIR: u16 = 7;

pub(super) struct Ntlm {
    /// `user`, `DOMAIN\user` or `user@domain`.
    account: String,
    password: String,
}

/// What follows `scheme` in the server's offer of it.
fn offer<'a>(response: &'a Response, scheme: &str) -> Option<&'a str> {
    let offers = response.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
    offers.flat_map(|value| value.split(',')).find_map(|offer| {
        let (name, rest) = offer.trim().split_once(' ').unwrap_or((offer.trim(), ""));
        name.eq_ignore_ascii_case(scheme).then_some(rest.trim())
    })
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn mac(key: &[u8], parts: &[&[u8]]) -> Option<Vec<u8>> {
    Some(Hmac::<Md5>::new_from_slice(key).ok()?.chain_update(parts.concat()).finalize().into_bytes().to_vec())
}

fn number(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// The server's clock, if its target information has it.
fn server_time(mut pairs: &[u8]) -> Option<[u8; 8]> {
    while number(pairs, 0)? != TIMESTAMP_PAIR {
        pairs = pairs.get(4 + usize::from(number(pairs, 2)?)..)?;
    }
    pairs.get(4..)?.first_chunk().copied()
}

impl Ntlm {
    pub fn new(account: &str, password: &str) -> Self {
        Self { account: account.into(), password: password.into() }
    }

    pub async fn send(&self, http: &Http, request: Request) -> Result<Response> {
        // The login belongs to the connection, so no other request may ever use that.
        let http = &http.unshared();
        let send = async |scheme: &str, message: &[u8]| {
            let header = header_value("the login", format!("{scheme} {}", BASE64_STANDARD.encode(message)))?;
            // Lets the last request's connection return to the pool, or this one would open another.
            tokio::time::sleep(Duration::from_millis(10)).await;
            http.send(&request.clone().header("authorization", header)).await
        };
        let refusal = http.send(&request).await?;
        let scheme = ["NTLM", "Negotiate", "Basic"].into_iter().find(|scheme| offer(&refusal, scheme).is_some());
        let scheme = match scheme.filter(|_| refusal.status == StatusCode::UNAUTHORIZED) {
            None => return Ok(refusal),
            Some("Basic") => return send("Basic", format!("{}:{}", self.account, self.password).as_bytes()).await,
            Some(scheme) => scheme,
        };
        let answer = send(scheme, &[SIGNATURE, &1u32.to_le_bytes(), &FLAGS.to_le_bytes(), &[0; 16]].concat()).await?;
        let Some(challenge) = offer(&answer, scheme).filter(|challenge| !challenge.is_empty()) else {
            return Ok(answer);
        };
        // In tenths of a microsecond since 1601.
        let now = (jiff::Timestamp::now().as_microsecond() + 11_644_473_600_000_000) * 10;
        let challenge = BASE64_STANDARD.decode(challenge).ok();
        let proof = challenge.and_then(|challenge| self.authenticate(&challenge, rand::random(), now.to_le_bytes()));
        send(scheme, &proof.ok_or_else(|| Error::unavailable("the webhook's NTLM challenge is malformed"))?).await
    }

    /// The third message, in answer to the second.
    fn authenticate(&self, challenge: &[u8], nonce: [u8; 8], now: [u8; 8]) -> Option<Vec<u8>> {
        challenge.strip_prefix(SIGNATURE)?.strip_prefix(&2u32.to_le_bytes())?;
        let field = |at| challenge.get(usize::from(number(challenge, at + 4)?)..)?.get(..number(challenge, at)?.into());
        let (server_nonce, target_info) = (challenge.get(24..32)?, field(40)?);
        let (domain, user) = match self.account.split_once('\\') {
            Some((domain, user)) => (utf16(domain), user),
            None if self.account.contains('@') => (Vec::new(), self.account.as_str()),
            None => (field(12)?.into(), self.account.as_str()),
        };
        let key = mac(&Md4::digest(utf16(&self.password)), &[&utf16(&user.to_uppercase()), &domain])?;
        let time = server_time(target_info).unwrap_or(now);
        let blob = [&[1, 1, 0, 0, 0, 0, 0, 0], &time, &nonce, [0; 4].as_slice(), target_info, &[0; 4]].concat();
        let response = [mac(&key, &[server_nonce, &blob])?, blob].concat();

        // The LM response, the NT response, the domain, the user, the workstation and the session key.
        let fields: [&[u8]; 6] = [&[0; 24], &response, &domain, &utf16(user), &[], &[]];
        let (mut message, mut offset) = ([SIGNATURE, &3u32.to_le_bytes()].concat(), 64u32);
        for field in fields {
            let length = u16::try_from(field.len()).ok()?;
            message.extend([length.to_le_bytes(), length.to_le_bytes()].as_flattened());
            message.extend(offset.to_le_bytes());
            offset += u32::from(length);
        }
        message.extend(FLAGS.to_le_bytes());
        message.extend(fields.concat());
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    /// The inputs and the result are those of MS-NLMP, section 4.2.4.
    #[test]
    fn the_proof_is_the_specifications_example() {
        let info = [&[2, 0, 12, 0], &utf16("Domain")[..], &[1, 0, 12, 0], &utf16("Server"), &[0; 4]].concat();
        let nonce = 0x0123_4567_89ab_cdef_u64.to_be_bytes();
        let challenge =
            [SIGNATURE, &[2, 0, 0, 0], &[0; 12], &nonce, &[0; 8], &[36, 0, 36, 0, 48, 0, 0, 0], &info].concat();
        let ntlm = Ntlm::new(r"Domain\User", "Password");
        let message = ntlm.authenticate(&challenge, [0xaa; 8], [0; 8]).unwrap();
        assert_eq!(message[88..104], 0x68cd_0ab8_51e5_1c96_aabc_927b_ebef_6a1c_u128.to_be_bytes());
        assert!((0..challenge.len()).all(|length| ntlm.authenticate(&challenge[..length], [0; 8], [0; 8]).is_none()));

        let (mut dice, bare) = (StdRng::seed_from_u64(1), Ntlm::new("User", "Password"));
        let damaged = (0..20_000).map(|_| {
            let mut damaged = challenge.clone();
            (0..3).for_each(|_| {
                damaged[dice.random_range(12..challenge.len())] = *[0, 7, 8, 255].choose(&mut dice).unwrap()
            });
            bare.authenticate(&damaged, [0; 8], [0; 8])
        });
        assert!((1..20_000).contains(&damaged.flatten().count()), "a damaged challenge is answered or refused");
    }
}
