//! A kubeconfig from a Secret. Only inline credentials count: a path or a command would be the operator's.

use std::collections::BTreeMap;

use bursar_gocompat::base64::decode_std;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::config::server_url;
use crate::{
    Error, Result,
    net::tls::{self, Identity, Tls},
};

const CLUSTER_FIELDS: [&str; 4] = ["server", "certificate-authority-data", "disable-compression", "extensions"];
const USER_FIELDS: [&str; 4] = ["token", "client-certificate-data", "client-key-data", "extensions"];

pub(super) struct Connection {
    pub url: Url,
    pub tls: Tls,
    pub token: Option<String>,
}

type Fields = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Kubeconfig {
    current_context: String,
    contexts: Option<Vec<Named>>,
    clusters: Option<Vec<Named>>,
    users: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    #[serde(default, alias = "context", alias = "cluster", alias = "user")]
    fields: Fields,
}

fn named<'a>(entries: &'a Option<Vec<Named>>, name: &str, what: &str) -> Result<&'a Fields> {
    let entry = entries.iter().flatten().find(|entry| entry.name == name);
    entry.map(|entry| &entry.fields).ok_or_else(|| Error::misconfigured(format!("it lacks its current {what}")))
}

fn text<'a>(fields: &'a Fields, name: &str) -> &'a str {
    fields.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn only(fields: &Fields, allowed: &[&str]) -> Result<()> {
    let is_unset = |value: &Value| value.is_null() || value == false || value == "";
    match fields.iter().find(|(name, value)| !allowed.contains(&name.as_str()) && !is_unset(value)) {
        Some((name, _)) => Err(Error::unsupported(format!(
            "{name:.32} is not supported: it may hold only a server, an inline CA, and a token or an inline certificate"
        ))),
        None => Ok(()),
    }
}

pub(super) fn parse(yaml: &str) -> Result<Connection> {
    let config: Kubeconfig =
        serde_saphyr::from_str(yaml).map_err(|_| Error::misconfigured("it is not a kubeconfig"))?;
    let context = named(&config.contexts, &config.current_context, "context")?;
    let cluster = named(&config.clusters, text(context, "cluster"), "cluster")?;
    let user = named(&config.users, text(context, "user"), "user")?;
    only(cluster, &CLUSTER_FIELDS)?;
    only(user, &USER_FIELDS)?;
    let mut tls = Tls::default();
    if let ca @ [_, ..] = text(cluster, "certificate-authority-data").as_bytes() {
        tls.roots = tls::certificates(ca).map_err(|error| error.during("certificate-authority-data"))?;
    }
    if let chain @ [_, ..] = text(user, "client-certificate-data").as_bytes() {
        let key = decode_std(text(user, "client-key-data").as_bytes()).unwrap_or_default();
        tls.identity = Some(Identity::parse(chain, &key)?);
    }
    let token = Some(text(user, "token")).filter(|token| !token.is_empty()).map(Into::into);
    Ok(Connection { url: server_url("server", text(cluster, "server"))?, tls, token })
}
