//! Works out, from `data` and `dataTo`, which value goes to which place.

use std::{cell::OnceCell, collections::BTreeMap, sync::Arc};

use bursar_api::{
    SecretData, SecretValue,
    external_secret::Rewrite,
    meta::StringMap,
    push_secret::{DataTo, Match, PushConversion, PushData, PushRemoteRef, PushSecretSpec},
};
use bursar_decisions::{Cause, Failure, Id, Key, push_secret::Place};
use bursar_gocompat::regex;
use bursar_providers::Source;
use bursar_templates::Renderer;

use super::{door, record};
use crate::secrets::limits::Intake;

/// The record must fit into the object's status.
const MOST_PLACES: usize = 2000;

/// Sources by what messages call them.
pub type Sources = BTreeMap<String, Arc<Source>>;

#[derive(Clone)]
pub struct Item {
    pub data: PushData,
    pub source: Arc<Source>,
    /// Where in the spec it comes from, and from which source.
    origin: String,
}

/// A source, which is converted once however many entries ask for that.
struct Named<'a> {
    title: &'a str,
    source: &'a Arc<Source>,
    reversed: OnceCell<Result<Arc<Source>, Failure>>,
}

pub fn expand(
    own: &Key,
    spec: &PushSecretSpec,
    sources: &Sources,
    stores: &[(Id, StringMap)],
    renderer: &Renderer,
) -> Result<BTreeMap<Place, Item>, Failure> {
    let (mut places, intake) = (BTreeMap::new(), Intake::default());
    let sources =
        &Vec::from_iter(sources.iter().map(|(title, source)| Named { title, source, reversed: OnceCell::new() }));
    for (index, entry) in spec.data.iter().enumerate() {
        let items = single(entry, sources, &format!("spec.data[{index}]"))?;
        stores.iter().try_for_each(|(store, _)| add(&mut places, store, &items, &intake))?;
    }
    for (index, entry) in spec.data_to.iter().enumerate() {
        let (field, audience) = (format!("spec.dataTo[{index}]"), door::audience(own, entry)?);
        let mut items = Vec::new();
        for source in sources {
            let origin = format!("{field} ({})", source.title);
            items.extend(set(spec, entry, source, &origin, renderer).map_err(|why| why.context(&origin))?);
        }
        let mut stores = stores.iter().filter(|(store, labels)| audience.covers(store, labels)).peekable();
        if stores.peek().is_none() {
            let why = format_args!("{field}: storeRef matches none of the stores in secretStoreRefs");
            return Err(Failure::new(Cause::Content, why));
        }
        stores.try_for_each(|(store, _)| add(&mut places, store, &items, &intake))?;
    }
    Ok(places)
}

fn content(why: impl std::fmt::Display) -> Failure {
    Failure::new(Cause::Content, why)
}

fn add(places: &mut BTreeMap<Place, Item>, store: &Id, items: &[Item], intake: &Intake) -> Result<(), Failure> {
    for item in items {
        let place = record::place(store, &item.data);
        // Parts with the same metadata are written together. Others would undo each other on every pass.
        let whole = Place { property: Default::default(), ..place.clone() };
        let mut beside = places.range(&whole..).take_while(|(other, _)| other.secret() == place.secret());
        let rival = beside.find(|(other, first)| {
            let covers = other.property.is_empty() || place.property.is_empty();
            **other == place || (covers && first.data.metadata != item.data.metadata)
        });
        if let Some((_, first)) = rival {
            return Err(content(format_args!(
                "duplicate remote key: {} and {} both write {place}",
                first.origin, item.origin
            )));
        }
        if places.len() == MOST_PLACES {
            return Err(content(format_args!("a PushSecret may write to {MOST_PLACES} places at most")));
        }
        let Source { data, labels, annotations, .. } = &*item.source;
        match data.get(&item.data.r#match.secret_key) {
            Some(value) => intake.bytes(value.expose().len())?,
            // A source that an entry takes whole may be a copy of its own.
            None => {
                intake.data(data)?;
                intake.bytes(labels.iter().chain(annotations).map(|(key, value)| key.len() + value.len()).sum())?;
            }
        }
        places.insert(place, item.clone());
    }
    Ok(())
}

/// An entry of `data`, from each source that has its key.
fn single(entry: &PushData, sources: &[Named<'_>], field: &str) -> Result<Vec<Item>, Failure> {
    let (key, mut items) = (&entry.r#match.secret_key, Vec::new());
    for source in sources {
        let origin = format!("{field} ({})", source.title);
        let source = source.converted(entry.conversion_strategy).map_err(|why| why.context(&origin))?;
        if key.is_empty() || source.data.contains_key(key) {
            items.push(Item { data: entry.clone(), source, origin });
        }
    }
    if items.is_empty() {
        let titles = sources.iter().map(|source| source.title).collect::<Vec<_>>().join(", ");
        return Err(content(format_args!("{field}: secret key {key} does not exist in {titles}")));
    }
    Ok(items)
}

/// An entry of `dataTo`, from one source.
fn set(
    spec: &PushSecretSpec,
    entry: &DataTo,
    named: &Named<'_>,
    origin: &str,
    renderer: &Renderer,
) -> Result<Vec<Item>, Failure> {
    let pattern = entry.r#match.as_ref().map_or("", |matching| &matching.regexp);
    let pattern =
        regex::compile(pattern).map_err(|error| content(format_args!("match.regexp {pattern:?}: {error}")))?;
    let item = |secret_key: &str, remote_key: &str, source: &Arc<Source>| {
        let remote_ref = PushRemoteRef { remote_key: remote_key.into(), property: String::new() };
        let r#match = Match { secret_key: secret_key.into(), remote_ref };
        let data = PushData { r#match, metadata: entry.metadata.clone(), conversion_strategy: PushConversion::None };
        let origin = if secret_key.is_empty() { origin.into() } else { format!("key {secret_key:?} of {origin}") };
        Item { data, source: source.clone(), origin }
    };
    let (source, mut matched) = (named.source, (*named.converted(entry.conversion_strategy)?).clone());
    matched.data.retain(|key, _| pattern.is_match(key.as_bytes()));
    if !entry.remote_key.is_empty() {
        return Ok(Vec::from_iter((!matched.data.is_empty()).then(|| item("", &entry.remote_key, &Arc::new(matched)))));
    }
    // Each name carries the source's own key through the rewrites, in place of a value.
    let is_in_data =
        |key: &str| spec.data.iter().any(|data| data.r#match.secret_key == name(key, data.conversion_strategy));
    let names = source.data.keys().filter(|key| !is_in_data(key));
    let names = names.map(|key| (name(key, entry.conversion_strategy), SecretValue::new(key.as_str())));
    let names: SecretData = names.filter(|(name, _)| matched.data.contains_key(name)).collect();
    let rewrites = entry.rewrite.iter().cloned();
    let rewrites: Vec<_> =
        rewrites.map(|rule| Rewrite { merge: None, regexp: rule.regexp, transform: rule.transform }).collect();
    let names = renderer
        .rewrite(&rewrites, names)
        .map_err(|error| content(format_args!("duplicate remote key or bad rewrite: {error}")))?;
    let items =
        names.iter().map(|(remote_key, key)| match (remote_key.as_str(), String::from_utf8_lossy(key.expose())) {
            ("", key) => Err(content(format_args!("the rewrite leaves key {key:?} with no remote key"))),
            (remote_key, key) => Ok(item(&key, remote_key, source)),
        });
    items.collect()
}

impl Named<'_> {
    fn converted(&self, strategy: PushConversion) -> Result<Arc<Source>, Failure> {
        match strategy {
            PushConversion::None => Ok(self.source.clone()),
            PushConversion::ReverseUnicode => self.reversed.get_or_init(|| convert(self.source, strategy)).clone(),
        }
    }
}

fn convert(source: &Source, strategy: PushConversion) -> Result<Arc<Source>, Failure> {
    let mut data = SecretData::new();
    for (key, value) in &source.data {
        if data.insert(name(key, strategy), value.clone()).is_some() {
            return Err(content(format_args!("key {key:?} converts to the name of another key")));
        }
    }
    Ok(Arc::new(Source { data, ..source.clone() }))
}

/// `ReverseUnicode` reads `_U<4 or 5 hex digits>_` as a character.
fn name(key: &str, strategy: PushConversion) -> String {
    let (mut name, mut rest) = (String::new(), key);
    while let Some((before, after)) = rest.split_once("_U").filter(|_| strategy == PushConversion::ReverseUnicode) {
        let escape = after.split_once('_').and_then(|(digits, tail)| {
            let is_code = (4..=5).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| is_code)?)?.to_string(), tail))
        });
        let (text, tail) = escape.unwrap_or_else(|| ("_U".into(), after));
        name.extend([before, &text]);
        rest = tail;
    }
    name + rest
}

#[cfg(test)]
mod tests {
    use bursar_decisions::Source::SecretStore;
    use serde_json::{Value, json};

    use super::*;

    /// `store key/property <- secretKey` for each place, from Secrets with these keys.
    fn expanded(spec: Value, secrets: &[&[&str]]) -> Result<Vec<String>, String> {
        let source = |keys: &[&str]| Source {
            data: keys.iter().map(|key| (key.to_string(), SecretValue::default())).collect(),
            ..Source::default()
        };
        let sources = secrets
            .iter()
            .enumerate()
            .map(|(index, keys)| (format!("Secret {index}"), Arc::new(source(keys))))
            .collect();
        let stores = ["a", "b"].map(|name| (SecretStore.at(Key::new("ns", name)), [("id".into(), name.into())].into()));
        let places = expand(
            &Key::new("ns", "push"),
            &serde_json::from_value(spec).unwrap(),
            &sources,
            &stores,
            &Renderer::default(),
        );
        let line = |(place, item): (Place, Item)| {
            format!("{} {}/{} <- {}", place.store.key.name, place.key, place.property, item.data.r#match.secret_key)
        };
        places.map(|places| places.into_iter().map(line).collect()).map_err(|failure| failure.message)
    }

    fn data(secret_key: &str, remote_key: &str) -> Value {
        json!({"match": {"secretKey": secret_key, "remoteRef": {"remoteKey": remote_key}}})
    }

    #[test]
    fn data_goes_to_every_store_and_wins_over_data_to() {
        let rewrite = json!([{"regexp": {"source": "^db-", "target": "db/"}}]);
        let data_to = json!({"storeRef": {"labelSelector": {"matchLabels": {"id": "b"}}}, "match": {"regexp": "^db-"}, "rewrite": rewrite});
        let places = expanded(
            json!({"data": [data("db-user", "user")], "dataTo": [data_to]}),
            &[&["db-user", "db-host", "other"]],
        );
        assert_eq!(places.unwrap(), ["a user/ <- db-user", "b db/host/ <- db-host", "b user/ <- db-user"]);
    }

    #[test]
    fn selected_secrets_with_different_keys_add_up() {
        let spec = json!({"data": [data("x", "one")], "dataTo": [{"storeRef": {"name": "a"}}]});
        assert_eq!(expanded(spec, &[&["x"], &["y"]]).unwrap(), ["a one/ <- x", "a y/ <- y", "b one/ <- x"]);
    }

    #[test]
    fn escapes_in_keys_are_reversed() {
        let spec = json!({"dataTo": [{"storeRef": {"name": "a"}, "conversionStrategy": "ReverseUnicode"}]});
        let places = expanded(spec, &[&["a_U002f_b_U1f600_", "_U_U0041_", "_Uzzzz_"]]).unwrap();
        assert_eq!(places, ["a _UA/ <- _U_U0041_", "a _Uzzzz_/ <- _Uzzzz_", "a a/b😀/ <- a_U002f_b_U1f600_"]);
    }

    #[test]
    fn what_cannot_be_placed_is_named() {
        let all = |more: Value| json!({"dataTo": [{"storeRef": {"name": "a"}, "rewrite": more}]});
        for (spec, secrets, expected) in [
            (
                json!({"data": [data("x", "k"), data("y", "k")]}),
                &[&["x", "y"][..]][..],
                r#"spec.data[0] (Secret 0) and spec.data[1] (Secret 0) both write key "k" of SecretStore "a""#,
            ),
            (json!({"data": [data("x", "k")]}), &[&["x"], &["x"]], "(Secret 0) and spec.data[0] (Secret 1) both write"),
            (json!({"data": [data("z", "k")]}), &[&["x"]], "secret key z does not exist in Secret 0"),
            (all(json!([{"regexp": {"source": ".*", "target": "k"}}])), &[&["x", "y"]], "would get the same name"),
            (all(json!([{"regexp": {"source": ".*", "target": ""}}])), &[&["x"]], "no remote key"),
            (json!({"dataTo": [{"storeRef": {"name": "c"}}]}), &[&["x"]], "matches none of the stores"),
            (json!({"dataTo": [{"storeRef": {"name": "a"}, "match": {"regexp": "("}}]}), &[&["x"]], "match.regexp"),
        ] {
            let message = expanded(spec, secrets).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
