//! The token endpoint: a ServiceAccount's token in, the issuer's own out (RFC 8693).

use std::{borrow::Cow, collections::HashMap, net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bursar_decisions::{
    Key, Name, Time,
    issuers::{Channel, Url},
};
use http::{Request, header::CONTENT_TYPE};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{Authority, Denial, Provider, Review};

pub const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";
const JWT: &str = "urn:ietf:params:oauth:token-type:jwt";
const ID_TOKEN: &str = "urn:ietf:params:oauth:token-type:id_token";
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";
const FORM: &str = "application/x-www-form-urlencoded";

const LARGEST_BODY: usize = 16 << 10;
/// Shorter than a ServiceAccount's token, so that one sent in its place is not recorded.
const LONGEST_AUDIENCE: usize = 256;
/// For the body to arrive, and again for the review.
const PATIENCE: Duration = Duration::from_secs(10);

struct Form {
    subject_token: String,
    audience: Name,
    token_type: &'static str,
}

fn invalid(why: impl Into<String>) -> Denial {
    Denial::InvalidRequest(why.into())
}

pub async fn exchange(
    authority: &Authority,
    provider: &Provider,
    peer: IpAddr,
    request: Request<Incoming>,
) -> Result<Value, Denial> {
    let channel = Channel::Exchange(peer.to_string().into());
    let identified = async {
        // Read first: closing a connection on an unread body can lose the answer.
        let body = read(request).await?;
        if !authority.requests.admits(peer, authority.backend.now()) {
            return Err(Denial::Throttled);
        }
        let form = Form::parse(&body)?;
        let expires = screen(authority, provider, &form.subject_token)?;
        Ok((review(authority, provider, &form.subject_token).await?, expires, form))
    };
    let (account, expires, form) =
        identified.await.inspect_err(|denial| authority.refuse_anonymous(&provider.domain, channel.clone(), denial))?;
    let token = authority.issue(&provider.domain, channel, &account, &[form.audience], expires)?;
    Ok(json!({
        "access_token": *token.jwt,
        "issued_token_type": form.token_type,
        "token_type": if form.token_type == ACCESS_TOKEN { "Bearer" } else { "N_A" },
        "expires_in": Duration::from(token.lifetime).as_secs(),
    }))
}

async fn read(request: Request<Incoming>) -> Result<bytes::Bytes, Denial> {
    let (head, body) = request.into_parts();
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(Denial::TooLarge(LARGEST_BODY));
    }
    let body = match timeout(PATIENCE, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(Denial::TooLarge(LARGEST_BODY)),
        _ => return Err(invalid("the body did not arrive")),
    };
    let media_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(FORM)) {
        return Err(invalid(format!("the Content-Type must be {FORM}")));
    }
    Ok(body)
}

impl Form {
    fn parse(body: &[u8]) -> Result<Self, Denial> {
        let mut fields = HashMap::<_, Vec<Cow<'_, str>>>::new();
        // A parameter without a value counts as left out, and an unknown one is ignored (RFC 6749, 3.2).
        for (name, value) in url::form_urlencoded::parse(body).filter(|(_, value)| !value.is_empty()) {
            fields.entry(name).or_default().push(value);
        }
        let optional = |name: &str| match fields.get(name).map(Vec::as_slice) {
            None => Ok(None),
            Some([value]) => Ok(Some(&**value)),
            Some(_) if name == "audience" => Err(Denial::InvalidTarget("a token has one audience".into())),
            Some(_) => Err(invalid(format!("{name} is repeated"))),
        };
        let required = |name: &str| optional(name)?.ok_or_else(|| invalid(format!("{name} is missing")));

        if required("grant_type")? != GRANT_TYPE {
            return Err(Denial::UnsupportedGrantType);
        }
        // A token that was read from a file often ends in a line break.
        let subject_token = required("subject_token")?.trim().into();
        if required("subject_token_type")? != JWT {
            return Err(invalid(format!("subject_token_type must be {JWT}")));
        }
        if fields.contains_key("actor_token") || fields.contains_key("actor_token_type") {
            return Err(invalid("actor_token is not supported"));
        }
        if fields.contains_key("resource") {
            return Err(Denial::InvalidTarget("resource is not supported: name an audience".into()));
        }
        if fields.contains_key("scope") {
            return Err(Denial::InvalidScope);
        }
        let requested = optional("requested_token_type")?.unwrap_or(JWT);
        let token_type = [JWT, ID_TOKEN, ACCESS_TOKEN].into_iter().find(|known| *known == requested);
        let token_type =
            token_type.ok_or_else(|| invalid("requested_token_type must be jwt, id_token or access_token"))?;
        match required("audience")? {
            audience if audience.len() <= LONGEST_AUDIENCE => {
                Ok(Self { subject_token, audience: audience.into(), token_type })
            }
            _ => Err(Denial::InvalidTarget(format!("audience is longer than {LONGEST_AUDIENCE} bytes"))),
        }
    }
}

/// Refuses what no review could accept, without troubling the API server, and returns when the token expires. The
/// claims are unverified here: they can only refuse or shorten.
fn screen(authority: &Authority, provider: &Provider, token: &str) -> Result<Time, Denial> {
    let claims = match token.split('.').collect::<Vec<_>>()[..] {
        [_, claims, _] => BASE64_URL_SAFE_NO_PAD.decode(claims).ok(),
        _ => None,
    };
    let claims = claims.and_then(|claims| serde_json::from_slice::<Value>(&claims).ok());
    let claims = claims.ok_or_else(|| invalid("subject_token is not a JWT"))?;
    let origin = claims["iss"].as_str().and_then(|issuer| Url::check(issuer).address);
    if origin.is_some_and(|origin| authority.set().at(&origin).is_some()) {
        return Err(invalid("subject_token is one of this server's own tokens"));
    }
    let audiences = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    if !audiences.iter().any(|audience| *audience == *provider.claim.issuer) {
        return Err(wrong_audience());
    }
    match claims["exp"].as_i64().map(Time::from_seconds) {
        Some(expires) if expires > authority.backend.now() => Ok(expires),
        Some(_) => Err(invalid("subject_token has expired")),
        None => Err(invalid("subject_token has no expiry")),
    }
}

fn wrong_audience() -> Denial {
    invalid("subject_token must have this issuer's URL as its audience")
}

/// The answer is never cached: a token dies with its pod or its account.
async fn review(authority: &Authority, provider: &Provider, token: &str) -> Result<Key, Denial> {
    let issuer = &*provider.claim.issuer;
    let review = async {
        let _turn = authority.reviews.acquire().await;
        authority.backend.review(token, issuer).await
    };
    match timeout(PATIENCE, review).await.unwrap_or_else(|_| Err("the API server gave no answer".into())) {
        Err(why) => Err(Denial::Unavailable(format!("cannot check subject_token: {why}"))),
        Ok(Review::Rejected) => Err(invalid("the cluster does not accept subject_token")),
        Ok(Review::Authenticated { audiences, .. }) if !audiences.iter().any(|audience| audience == issuer) => {
            Err(wrong_audience())
        }
        Ok(Review::Authenticated { username, .. }) => match username.split(':').collect::<Vec<_>>()[..] {
            ["system", "serviceaccount", namespace, name] => Ok(Key::new(namespace, name)),
            _ => Err(invalid("subject_token is not a ServiceAccount's")),
        },
    }
}
