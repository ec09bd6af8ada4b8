//! A mount of its own in the real Vault, read through an AppRole by the `vault` or the `openBao` provider.

use serde_json::{Value, json};

use super::{Backend, Setup};
use crate::support::{CANARY, Rig, VAULT, server::Server, unique};

pub type Vault = Mounted<2, false>;
pub type VaultV1 = Mounted<1, false>;
pub type OpenBao = Mounted<2, true>;

pub struct Mounted<const VERSION: u8, const OPENBAO: bool> {
    pub setup: Setup,
    /// Also the name of its policy and of its AppRole mount.
    pub mount: String,
}

impl<const VERSION: u8, const OPENBAO: bool> Mounted<VERSION, OPENBAO> {
    pub fn write(&self, name: &str, data: Value) {
        match VERSION {
            1 => VAULT.post(&format!("{}/{name}", self.mount), data),
            _ => VAULT.post(&format!("{}/data/{name}", self.mount), json!({ "data": data })),
        };
    }

    /// Changes the AppRole, and returns `auth` with a new secret id.
    pub fn role(&self, settings: Value) -> Value {
        let (role, id) = (format!("auth/{}/role/reader", self.mount), unique(CANARY));
        VAULT.post(
            &role,
            crate::support::with(json!({ "token_policies": [self.mount], "role_id": "reader" }), settings),
        );
        VAULT.post(&format!("{role}/custom-secret-id"), json!({ "secret_id": id }));
        json!({ "appRole": { "path": self.mount, "roleId": "reader", "secretRef": self.setup.rig.secret(id) } })
    }
}

impl<const VERSION: u8, const OPENBAO: bool> Backend for Mounted<VERSION, OPENBAO> {
    const HOLDS_BINARY: bool = false;
    const LARGEST: usize = 900_000;
    const FINDS_BY_TAGS: bool = VERSION == 2 && !OPENBAO;

    fn start() -> Self {
        let mount = unique("kv");
        VAULT.post(
            &format!("sys/mounts/{mount}"),
            json!({ "type": "kv", "options": { "version": VERSION.to_string() } }),
        );
        // A new version 2 engine refuses requests for a moment.
        bursar_testbed::eventually("the engine", || {
            VERSION == 1 || VAULT.request("GET", &format!("{mount}/config"), Value::Null).is_success()
        });
        let rules = json!({ "path": {
            format!("{mount}/*"): { "capabilities": ["read", "list"] },
            format!("{mount}/forbidden"): { "capabilities": ["deny"] },
            format!("{mount}/data/forbidden"): { "capabilities": ["deny"] },
            "unmounted/*": { "capabilities": ["read", "list"] },
        } });
        VAULT.post(&format!("sys/policies/acl/{mount}"), json!({ "policy": rules.to_string() }));
        VAULT.post(&format!("sys/auth/{mount}"), json!({ "type": "approle" }));
        let setup = Setup { rig: Rig::in_memory(), front: Server::relay(VAULT.url(), None), provider: Value::Null };
        let mut this = Self { setup, mount };
        this.setup.provider = json!({ if OPENBAO { "openBao" } else { "vault" }: {
            "server": this.setup.front.url,
            "path": this.mount,
            "version": format!("v{VERSION}"),
            "auth": this.role(json!({})),
        } });
        this
    }

    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn put(&self, name: &str, value: &[u8], team: &str) -> Value {
        self.write(name, json!({ "value": str::from_utf8(value).unwrap() }));
        if Self::FINDS_BY_TAGS {
            VAULT.post(&format!("{}/metadata/{name}", self.mount), json!({ "custom_metadata": { "team": team } }));
        }
        json!({ "key": name, "property": "value" })
    }

    fn put_json(&self, name: &str, object: &str) -> Value {
        self.write(name, serde_json::from_str(object).unwrap());
        json!({ "key": name })
    }

    fn forbidden(&self) -> String {
        self.put("forbidden", b"x", "none");
        "forbidden".into()
    }

    fn expire_logins(&self) {
        VAULT.post(&format!("sys/leases/revoke-prefix/auth/{}", self.mount), json!({ "sync": true }));
    }
}
