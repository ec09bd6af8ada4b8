//! Naming objects as people do with kubectl, and picking out their records.

use std::fmt;

use bursar_decisions::{Actor, Key, Name, record};
use serde::{Deserialize, Serialize};

const SHORT_NAMES: [(&str, &str); 6] = [
    ("es", "ExternalSecret"),
    ("ss", "SecretStore"),
    ("css", "ClusterSecretStore"),
    ("ces", "ClusterExternalSecret"),
    ("ps", "PushSecret"),
    ("gs", "GeneratorState"),
];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadName {
    #[error("{0:?} is not a kind that bursar looks after; those are {kinds}", kinds = kinds())]
    Kind(String),
    #[error("{0:?} does not name an object; write KIND/NAME, such as es/database")]
    Form(String),
}

/// Every actor. They are stored as consecutive numbers.
pub fn actors() -> impl Iterator<Item = Actor> {
    (0..=u8::MAX).map_while(|number| Some(record::decode(&[number]).ok()?.0))
}

fn kinds() -> String {
    actors().map(|actor| format!("{actor:?}")).collect::<Vec<_>>().join(", ")
}

/// Takes the singular, the plural or the short name, in any case, with or without the API group.
pub fn parse_kind(text: &str) -> Result<Actor, BadName> {
    let word = text.trim().split('.').next().unwrap_or_default().to_ascii_lowercase();
    let word = SHORT_NAMES.iter().find(|(short, _)| *short == word).map_or(&*word, |(_, kind)| kind);
    let singular = word.strip_suffix('s').unwrap_or(word);
    actors().find(|actor| format!("{actor:?}").eq_ignore_ascii_case(singular)).ok_or_else(|| BadName::Kind(text.into()))
}

/// What one machine looks after.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Object {
    pub kind: Actor,
    #[serde(flatten)]
    pub key: Key,
}

impl Object {
    pub fn new(kind: Actor, key: &Key) -> Self {
        Self { kind, key: key.clone() }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.key.name {
            "" => write!(f, "{:?}", self.kind),
            _ => write!(f, "{:?} {}", self.kind, self.key),
        }
    }
}

/// What is absent matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub kind: Option<Actor>,
    pub namespace: Option<Name>,
    pub name: Option<Name>,
}

impl Filter {
    /// Reads `KIND` or `KIND/NAME`.
    pub fn parse(text: &str, namespace: Option<&str>) -> Result<Self, BadName> {
        let (kind, name) = text.split_once('/').map_or((text, None), |(kind, name)| (kind, Some(name.trim())));
        if name.is_some_and(|name| name.is_empty() || name.contains('/')) {
            return Err(BadName::Form(text.into()));
        }
        Ok(Self { kind: Some(parse_kind(kind)?), namespace: namespace.map(Name::from), name: name.map(Name::from) })
    }

    /// As with kubectl, a namespace is ignored when a cluster-scoped kind is asked for.
    pub fn admits(&self, actor: Actor, key: &Key) -> bool {
        let unscoped = self.kind.is_some() && key.namespace.is_empty();
        self.kind.is_none_or(|kind| kind == actor)
            && self.name.as_ref().is_none_or(|name| *name == key.name)
            && (unscoped || self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_read_as_kubectl_reads_them() {
        for text in ["es", "ES", "externalsecret", "ExternalSecrets", "externalsecrets.external-secrets.io"] {
            assert_eq!(parse_kind(text), Ok(Actor::ExternalSecret), "{text}");
        }
        assert_eq!(parse_kind("ss"), Ok(Actor::SecretStore));
        assert_eq!(parse_kind("CSS"), Ok(Actor::ClusterSecretStore));
        assert!(parse_kind("pod").unwrap_err().to_string().contains("ClusterSecretStore, ExternalSecret"));
    }

    #[test]
    fn name_has_one_slash() {
        for text in ["es/", "es/team/db"] {
            assert_eq!(Filter::parse(text, None), Err(BadName::Form(text.into())));
        }
    }

    #[test]
    fn namespace_is_ignored_for_a_cluster_scoped_kind() {
        let filter = Filter::parse("css/vault", Some("team")).unwrap();
        assert!(filter.admits(Actor::ClusterSecretStore, &Key::cluster("vault")));
        let filter = Filter::parse("ss/vault", Some("team")).unwrap();
        assert!(!filter.admits(Actor::SecretStore, &Key::new("other", "vault")));
    }
}
