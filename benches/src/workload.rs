//! The ExternalSecrets that the scenarios sync, and the bytes that each must come to.

use base64::prelude::*;
use serde_json::{Value, json};

pub const ES: &str = "external-secrets.io/v1";

#[derive(Clone, Copy)]
pub struct Workload {
    pub objects: usize,
    pub namespaces: usize,
    /// Distinct remote keys.
    pub keys: usize,
    pub interval: &'static str,
}

impl Workload {
    /// Distinct keys, in up to 100 namespaces.
    pub fn of(objects: usize) -> Self {
        Self { objects, namespaces: objects.min(100), keys: objects, interval: "1h" }
    }

    pub fn namespace(&self, index: usize) -> String {
        format!("team-{}", index % self.namespaces)
    }

    pub fn name(index: usize) -> String {
        format!("app-{index}")
    }

    pub fn key(&self, index: usize) -> String {
        format!("apps/{}", index % self.keys)
    }

    pub fn remote(&self, index: usize) -> Value {
        let key = index % self.keys;
        let password = format!("{:032x}", (key as u128 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835));
        json!({"username": format!("user{key}"), "password": password, "host": "db.example.com"})
    }

    /// Every third is templated.
    pub fn external_secret(&self, index: usize) -> Value {
        let mut object = json!({
            "apiVersion": ES,
            "kind": "ExternalSecret",
            "metadata": {"name": Self::name(index), "namespace": self.namespace(index)},
            "spec": {
                "refreshInterval": self.interval,
                "secretStoreRef": {"kind": "ClusterSecretStore", "name": "main"},
                "dataFrom": [{"extract": {"key": self.key(index)}}],
            },
        });
        if index.is_multiple_of(3) {
            let data = json!({"url": "postgres://{{ .username }}:{{ .password | urlquery }}@{{ .host }}/app", "USER": "{{ .username | upper }}"});
            object["spec"]["target"] = json!({"template": {"data": data}});
        }
        object
    }

    /// The `data` of its Secret, given the remote value.
    pub fn data(index: usize, remote: &Value) -> Value {
        let [user, password, host] =
            ["username", "password", "host"].map(|field| remote[field].as_str().unwrap_or_default());
        let entries = if index.is_multiple_of(3) {
            vec![("url", format!("postgres://{user}:{password}@{host}/app")), ("USER", user.to_uppercase())]
        } else {
            vec![("username", user.into()), ("password", password.into()), ("host", host.into())]
        };
        entries.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect()
    }

    /// A store named `main` that holds every key itself.
    pub fn fake_store(&self) -> Value {
        let data: Vec<_> = (0..self.keys)
            .map(|index| json!({"key": self.key(index), "value": self.remote(index).to_string()}))
            .collect();
        json!({"apiVersion": ES, "kind": "ClusterSecretStore", "metadata": {"name": "main"}, "spec": {"provider": {"fake": {"data": data}}}})
    }
}
