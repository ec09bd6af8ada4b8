//! Mocks of Key Vault's REST API 7.4, and of Microsoft Entra and the instance metadata service.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Backend, Setup};
use crate::support::{
    CANARY, Rig,
    server::{Reply, Seen, Server},
    unique, with,
};

#[derive(Default)]
pub struct State {
    /// By `secrets/<name>`, `keys/<name>` or `certificates/<name>`: each version's bundle.
    objects: BTreeMap<String, Vec<Value>>,
    tokens: Vec<String>,
}

pub struct Azure {
    pub setup: Setup,
    state: Arc<Mutex<State>>,
    pub identity: Server,
}

pub fn error(status: u16, code: &str, inner: Option<&str>) -> Reply {
    let mut error = json!({ "code": code, "message": CANARY });
    if let Some(inner) = inner {
        error["innererror"] = json!({ "code": inner });
    }
    Reply::json(status, json!({ "error": error }))
}

impl State {
    fn identity(&mut self, seen: &Seen) -> Reply {
        if seen.field("client_secret") != CANARY
            && seen.field("client_assertion").is_empty()
            && seen.header("metadata") != "true"
        {
            return Reply::json(
                401,
                json!({ "error": "invalid_client", "error_description": CANARY, "error_codes": [7000215] }),
            );
        }
        self.tokens.push(unique(CANARY));
        let seconds = if seen.method == "GET" { json!("3599") } else { json!(3599) };
        Reply::json(200, json!({ "access_token": self.tokens.last(), "expires_in": seconds, "token_type": "Bearer" }))
    }

    fn vault(&self, seen: &Seen) -> Reply {
        if !self.tokens.iter().any(|token| seen.header("authorization") == format!("Bearer {token}")) {
            return error(401, "Unauthorized", None);
        }
        if seen.field("api-version") != "7.4" {
            return error(400, "BadParameter", None);
        }
        let base = format!("http://{}", seen.header("host"));
        let (collection, name, version) = match seen.path().split('/').collect::<Vec<_>>()[1..] {
            ["secrets"] => return self.list(seen, &base),
            [collection, name] => (collection, name, None),
            [collection, name, version] => (collection, name, usize::from_str_radix(version, 16).ok()),
            _ => return error(400, "BadParameter", None),
        };
        let versions = self.objects.get(&format!("{collection}/{name}")).map_or(&[][..], Vec::as_slice);
        let number = version.unwrap_or(versions.len());
        let id = format!("{base}/{collection}/{name}/{number:032x}");
        match (versions.get(number.wrapping_sub(1)).cloned(), collection) {
            _ if name == "forbidden" => error(403, "Forbidden", Some("ForbiddenByRbac")),
            (Some(bundle), _) if bundle["attributes"]["enabled"] == false => {
                error(403, "Forbidden", Some("SecretDisabled"))
            }
            (Some(bundle), "keys") => Reply::json(200, with(bundle, json!({ "key": { "kid": id } }))),
            (Some(bundle), _) => Reply::json(200, with(bundle, json!({ "id": id }))),
            (None, "keys") => error(404, "KeyNotFound", None),
            (None, "certificates") => error(404, "CertificateNotFound", None),
            (None, _) => error(404, "SecretNotFound", None),
        }
    }

    fn list(&self, seen: &Seen, base: &str) -> Reply {
        let (start, size) =
            (seen.field("$skiptoken").parse().unwrap_or(0), seen.field("maxresults").parse().unwrap_or(25));
        if size > 25 {
            return error(400, "BadParameter", None);
        }
        let mut secrets = self.objects.iter().filter(|(path, _)| path.starts_with("secrets/")).skip(start);
        let items = secrets.by_ref().take(size).map(|(path, versions)| {
            let last = versions.last().unwrap();
            json!({ "id": format!("{base}/{path}"), "attributes": last["attributes"], "tags": last["tags"] })
        });
        let items: Value = items.collect();
        let next = secrets
            .next()
            .map(|_| format!("{base}/secrets?api-version=7.4&$skiptoken={}&maxresults={size}", start + size));
        Reply::json(200, json!({ "value": items, "nextLink": next }))
    }
}

impl Azure {
    /// Adds a version, enabled and without tags unless `bundle` says otherwise.
    pub fn store(&self, path: &str, bundle: Value) {
        let plain = json!({ "attributes": { "enabled": true, "created": 1_700_000_000 }, "tags": {} });
        self.state.lock().objects.entry(path.into()).or_default().push(with(plain, bundle));
    }
}

impl Backend for Azure {
    const HOLDS_BINARY: bool = false;
    const LARGEST: usize = 25_000;

    fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (for_vault, for_identity) = (state.clone(), state.clone());
        let front = Server::start(move |seen| for_vault.lock().vault(seen));
        let identity = Server::start(move |seen| for_identity.lock().identity(seen));
        let rig = Rig::in_memory()
            .with_variable("AZURE_AUTHORITY_HOST", &identity.url)
            .with_variable("AZURE_POD_IDENTITY_AUTHORITY_HOST", &identity.url);
        let secrets = json!({ "clientId": rig.secret("app"), "clientSecret": rig.secret(CANARY) });
        let provider = json!({ "azurekv": { "vaultUrl": front.url, "tenantId": "tenant", "authSecretRef": secrets } });
        Self { setup: Setup { rig, front, provider }, state, identity }
    }

    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn put(&self, name: &str, value: &[u8], team: &str) -> Value {
        self.store(
            &format!("secrets/{name}"),
            json!({ "value": str::from_utf8(value).unwrap(), "tags": { "team": team } }),
        );
        json!({ "key": name })
    }

    fn forbidden(&self) -> String {
        "forbidden".into()
    }

    fn expire_logins(&self) {
        self.state.lock().tokens.clear();
    }

    fn throttled() -> Reply {
        error(429, "Throttled", None)
    }
}
