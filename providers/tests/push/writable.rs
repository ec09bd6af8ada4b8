//! Lets each backend be written to: rights on the real servers, and the write calls of the mocks.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    backends::{
        Backend,
        aws::Aws,
        azure::{self, Azure},
        gcp::{self, Gcp},
        kubernetes::Kubernetes,
        vault::Mounted,
    },
    support::{
        VAULT,
        server::{Reply, Seen},
        with,
    },
};

pub trait Writable: Backend {
    /// The option without which a whole Secret is written in base64.
    const WHOLE_AS_TEXT: Option<&str> = None;

    fn allow_writes(&self) {}

    fn writable() -> Self {
        let backend = Self::start();
        backend.allow_writes();
        backend
    }
}

impl<const PARAMETERS: bool> Writable for Aws<PARAMETERS> {
    const WHOLE_AS_TEXT: Option<&str> = if PARAMETERS { Some("encodeAsDecoded") } else { None };
}

impl<const VERSION: u8> Writable for Mounted<VERSION, false> {
    fn allow_writes(&self) {
        let rules = json!({ "path": { format!("{}/*", self.mount): { "capabilities": ["read", "create", "update", "delete"] } } });
        VAULT.post(&format!("sys/policies/acl/{}", self.mount), json!({ "policy": rules.to_string() }));
    }
}

impl Writable for Kubernetes {
    /// A grant is awaited by its `get`, so that goes first.
    fn allow_writes(&self) {
        self.grant(&["list"], &[]);
        self.grant(&["get", "create", "update", "delete"], &[]);
    }
}

/// What was created here is served here, and the rest by the mock behind.
impl Writable for Gcp {
    fn allow_writes(&self) {
        let (mut secrets, state) = (BTreeMap::<String, Value>::new(), self.state.clone());
        self.setup.front.intercept(move |seen: &Seen| {
            let (_, rest) = seen.path().split_once("/secrets")?;
            let (name, action) =
                rest.trim_start_matches('/').split_once(':').unwrap_or((rest.trim_start_matches('/'), ""));
            let stale = |secret: &Value, etag: &str| {
                (secret["etag"] != etag).then(|| gcp::error(409, "ABORTED", "The etag is stale."))
            };
            let answer = match (seen.method.as_str(), secrets.get_mut(name), action) {
                ("POST", None, "") => {
                    let (name, secret) = (seen.field("secretId"), seen.json());
                    if secret["replication"].is_null() != seen.path().contains("/locations/") {
                        return Some(gcp::error(
                            400,
                            "INVALID_ARGUMENT",
                            "Only a global secret has, and needs, replication.",
                        ));
                    }
                    state.lock().secrets.insert(name.clone(), Default::default());
                    secrets.entry(name.clone()).or_insert(with(secret, json!({ "name": name, "etag": "1" }))).clone()
                }
                ("POST", Some(_), "addVersion") => {
                    let data = base64::Engine::decode(
                        &base64::prelude::BASE64_STANDARD,
                        seen.json()["payload"]["data"].as_str()?,
                    );
                    state.lock().secrets.get_mut(name)?.1.push(("ENABLED", data.unwrap()));
                    json!({})
                }
                ("GET", Some(secret), "") => secret.clone(),
                ("PATCH", Some(secret), "") => {
                    if let Some(refusal) = stale(secret, seen.json()["etag"].as_str()?) {
                        return Some(refusal);
                    }
                    seen.field("updateMask").split(',').for_each(|field| secret[field] = seen.json()[field].clone());
                    secret["etag"] = format!("{}+", secret["etag"].as_str()?).into();
                    secret.clone()
                }
                ("DELETE", Some(secret), "") => {
                    if let Some(refusal) = stale(secret, &seen.field("etag")) {
                        return Some(refusal);
                    }
                    secrets.remove(name);
                    state.lock().secrets.remove(name);
                    json!({})
                }
                _ => return None,
            };
            Some(Reply::json(200, answer))
        });
    }
}

/// The same, with soft deletion.
impl Writable for Azure {
    fn allow_writes(&self) {
        let mut objects = BTreeMap::<String, Value>::new();
        self.setup.front.intercept(move |seen: &Seen| {
            let path = seen.path()[1..].trim_end_matches("/import").trim_end_matches("/recover");
            let (live, deleted) = (
                path.trim_start_matches("deleted").to_owned(),
                format!("deleted{}", path.trim_start_matches("deleted")),
            );
            let (from, to) = match seen.method.as_str() {
                "GET" => return objects.get(path).map(|object| Reply::json(200, object.clone())),
                "DELETE" => (objects.remove(&live)?, deleted),
                _ if seen.path().ends_with("/recover") => (objects.remove(&deleted)?, live),
                _ if objects.contains_key(&deleted) => {
                    return Some(azure::error(409, "Conflict", Some("ObjectIsDeletedButRecoverable")));
                }
                _ if path.starts_with("certificates/") => {
                    let pem = crate::support::unbase64(&seen.json()["value"]);
                    let der: String = pem.lines().skip(1).take_while(|line| !line.starts_with('-')).collect();
                    (json!({ "cer": der, "tags": seen.json()["tags"] }), live)
                }
                _ => (seen.json(), live),
            };
            objects.insert(to, from.clone());
            Some(Reply::json(200, from))
        });
    }
}
