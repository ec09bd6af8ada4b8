//! Mocks of Secret Manager's REST API, and of Google's token services and metadata server.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Backend, Setup};
use crate::support::{
    CANARY, Rig, base64,
    server::{Reply, Seen, Server},
    signing::{RSA_KEY, verified},
    unique,
};

pub const EMAIL: &str = "reader@shop.iam.gserviceaccount.com";
/// The service may send fewer than a client asks for.
const PAGE: usize = 25;

/// Its state and its value.
type Version = (&'static str, Vec<u8>);

#[derive(Default)]
pub struct State {
    /// By name: the `team` label, and the versions.
    pub secrets: BTreeMap<String, (String, Vec<Version>)>,
    tokens: Vec<String>,
}

pub struct Gcp {
    pub setup: Setup,
    pub state: Arc<Mutex<State>>,
    /// Every service but Secret Manager.
    pub identity: Server,
}

pub fn error(code: u16, status: &str, message: &str) -> Reply {
    Reply::json(code, json!({ "error": { "code": code, "status": status, "message": format!("{message} {CANARY}") } }))
}

pub fn key_file() -> String {
    let key = RSA_KEY.serialize_pem();
    json!({ "type": "service_account", "client_email": EMAIL, "private_key_id": "k1", "private_key": key }).to_string()
}

impl State {
    fn knows(&self, seen: &Seen) -> bool {
        self.tokens.iter().any(|token| seen.header("authorization") == format!("Bearer {token}"))
    }

    fn mint(&mut self) -> String {
        self.tokens.push(unique(CANARY));
        self.tokens.last().unwrap().clone()
    }

    fn identity(&mut self, seen: &Seen) -> Reply {
        let is_metadata = seen.header("metadata-flavor") == "Google";
        match seen.path().rsplit(['/', ':']).next().unwrap() {
            "token"
                if seen.field("grant_type").ends_with("jwt-bearer") && verified(&seen.field("assertion")).is_none() =>
            {
                Reply::json(400, json!({ "error": "invalid_grant", "error_description": CANARY }))
            }
            "token" | "identitybindingtoken" if is_metadata || seen.method == "POST" => {
                Reply::json(200, json!({ "access_token": self.mint(), "expires_in": 3599, "token_type": "Bearer" }))
            }
            "generateAccessToken" if self.knows(seen) => {
                Reply::json(200, json!({ "accessToken": self.mint(), "expireTime": "2999-01-01T00:00:00Z" }))
            }
            "signJwt" if self.knows(seen) => {
                Reply::json(200, json!({ "keyId": "k2", "signedJwt": "signed-by-google" }))
            }
            last if is_metadata => Reply::new(200, format!("node-{last}")),
            _ => error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials."),
        }
    }

    fn secret_manager(&self, seen: &Seen) -> Reply {
        if !self.knows(seen) {
            return error(401, "UNAUTHENTICATED", "Request had invalid authentication credentials.");
        }
        let (parent, rest) = seen.path().trim_start_matches("/v1/").split_once("/secrets").unwrap();
        let describe = |name: &str| {
            let labels = json!({ "team": self.secrets[name].0 });
            json!({ "name": format!("{parent}/secrets/{name}"), "labels": labels, "replication": { "automatic": {} } })
        };
        let path: Vec<_> = rest.split('/').skip(1).collect();
        let Some(&name) = path.first() else {
            return page(seen, "secrets", self.secrets.keys().map(|name| describe(name)));
        };
        let absent =
            || error(404, "NOT_FOUND", &format!("Secret [{parent}/secrets/{name}] not found or has no versions."));
        let version_name = |number: usize| format!("{parent}/secrets/{name}/versions/{number}");
        match (self.secrets.get(name), &path[1..]) {
            _ if name == "forbidden" => error(403, "PERMISSION_DENIED", "Permission denied."),
            (Some(_), []) => Reply::json(200, describe(name)),
            (Some((_, versions)), ["versions"]) => {
                let all = versions.iter().enumerate().rev();
                page(
                    seen,
                    "versions",
                    all.map(|(index, (state, _))| json!({ "name": version_name(index + 1), "state": state })),
                )
            }
            (Some((_, versions)), ["versions", access]) => {
                let number = access.strip_suffix(":access").unwrap().parse().unwrap_or(versions.len());
                match versions.get(number.wrapping_sub(1)) {
                    Some(("ENABLED", value)) => {
                        // Protocol Buffers' JSON leaves out an empty field.
                        let payload = if value.is_empty() { json!({}) } else { json!({ "data": base64(value) }) };
                        Reply::json(200, json!({ "name": version_name(number), "payload": payload }))
                    }
                    Some((state, _)) => {
                        error(400, "FAILED_PRECONDITION", &format!("Secret Version is in {state} state."))
                    }
                    None => absent(),
                }
            }
            _ => absent(),
        }
    }
}

fn page(seen: &Seen, field: &str, items: impl ExactSizeIterator<Item = Value>) -> Reply {
    let (start, total) = (seen.field("pageToken").parse().unwrap_or(0), items.len());
    let mut body = json!({});
    if total > 0 {
        body = json!({ field: items.skip(start).take(PAGE).collect::<Value>(), "totalSize": total });
    }
    if start + PAGE < total {
        body["nextPageToken"] = (start + PAGE).to_string().into();
    }
    Reply::json(200, body)
}

impl Backend for Gcp {
    const HOLDS_BINARY: bool = true;
    const LARGEST: usize = 65_536;

    fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (for_secrets, for_identity) = (state.clone(), state.clone());
        let front = Server::start(move |seen| for_secrets.lock().secret_manager(seen));
        let identity = Server::start(move |seen| for_identity.lock().identity(seen));
        let mut rig = Rig::in_memory().with_variable("GCE_METADATA_HOST", &identity.address.to_string());
        for service in ["SECRETMANAGER", "OAUTH2", "STS", "SECURETOKEN", "IAMCREDENTIALS"] {
            let url = if service == "SECRETMANAGER" { &front.url } else { &identity.url };
            rig = rig.with_variable(&format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{service}"), url);
        }
        let auth = json!({ "secretRef": { "secretAccessKeySecretRef": rig.secret(key_file()) } });
        Self {
            setup: Setup { rig, front, provider: json!({ "gcpsm": { "projectID": "shop", "auth": auth } }) },
            state,
            identity,
        }
    }

    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn put(&self, name: &str, value: &[u8], team: &str) -> Value {
        let mut state = self.state.lock();
        state.secrets.entry(name.into()).or_insert((team.into(), Vec::new())).1.push(("ENABLED", value.into()));
        json!({ "key": name })
    }

    fn forbidden(&self) -> String {
        "forbidden".into()
    }

    fn expire_logins(&self) {
        self.state.lock().tokens.clear();
    }

    fn throttled() -> Reply {
        error(429, "RESOURCE_EXHAUSTED", "Quota exceeded.")
    }
}
