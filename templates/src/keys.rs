//! What happens to fetched keys and values before any template sees them: rewrites, conversion, checks, decoding.

use std::collections::BTreeMap;

use bursar_api::{
    SecretData, SecretValue,
    external_secret::{
        ConflictPolicy, ConversionStrategy, DecodingStrategy, MergeRewrite, MergeStrategy, PriorityPolicy, Rewrite,
    },
};
use bursar_gocompat::{
    base64,
    json::{self, Html},
};

use crate::{
    Error, Renderer,
    error::{Because, Result},
    exec::{self, Missing},
    functions::Pattern,
    renderer::strings,
    run::Run,
    unicode,
};

const MAX_KEY: usize = 253;

impl Renderer {
    /// Applies the rewrites in order.
    pub fn rewrite(&self, rewrites: &[Rewrite], mut data: SecretData) -> Result<SecretData, Error> {
        let run = Run::new();
        for (index, rewrite) in rewrites.iter().enumerate() {
            let failed =
                |operation: &'static str| move |fault| Error::at(format!("rewrite[{index}].{operation}"), fault);
            data = match rewrite {
                Rewrite { merge: Some(rule), .. } => merge(rule, data)?,
                Rewrite { regexp: Some(rule), .. } => {
                    let pattern = Pattern::shared(&run, rule.source.as_bytes()).map_err(failed("regexp"))?;
                    rename(data, |key| {
                        let renamed = pattern.replace(&run, key.as_bytes(), rule.target.as_bytes(), true);
                        renamed.and_then(|key| new_key(&run, key)).map_err(failed("regexp"))
                    })?
                }
                Rewrite { transform: Some(rule), .. } => {
                    let program = self.plain.parse(rule.template.as_bytes()).map_err(failed("transform"))?;
                    rename(data, |key| {
                        let dot = strings([("value", SecretValue::new(key))]);
                        let renamed = exec::execute(&program, "", &dot, Missing::IsNil, &run);
                        renamed.and_then(|key| new_key(&run, key)).map_err(failed("transform"))
                    })?
                }
                _ => data,
            };
        }
        Ok(data)
    }
}

fn new_key(run: &Run, key: Vec<u8>) -> Result<String> {
    run.allocate(key.len())?;
    String::from_utf8(key).because("the new key is not UTF-8")
}

fn rename(data: SecretData, mut name: impl FnMut(&str) -> Result<String, Error>) -> Result<SecretData, Error> {
    let mut renamed = BTreeMap::new();
    for (key, value) in data {
        // An empty name is how a rewrite drops keys, so any number of them may get it.
        let new = name(&key)?;
        let drops = new.is_empty();
        if let Some((first, _)) = renamed.insert(new, (key.clone(), value)).filter(|_| !drops) {
            return Err(Error::Collision { first, second: key, problem: "would get the same name" });
        }
    }
    Ok(renamed.into_iter().map(|(key, (_, value))| (key, value)).collect())
}

fn merge(rule: &MergeRewrite, data: SecretData) -> Result<SecretData, Error> {
    let refuse = |key: &String, problem| Error::Key { key: key.clone(), problem };
    let mut merged = BTreeMap::new();
    for key in data.keys().filter(|key| !rule.priority.contains(key)).chain(&rule.priority) {
        let members = match data.get(key).map(|value| value.expose()) {
            None if rule.priority_policy == PriorityPolicy::IgnoreNotFound => continue,
            None => return Err(refuse(key, "is a merge priority but was not fetched")),
            Some(value) if value.trim_ascii() == b"null" => continue,
            Some(value) => {
                json::members(value).map_err(|_| refuse(key, "cannot be merged: it is not a JSON object"))?
            }
        };
        for (name, member) in members {
            if let Some((first, _)) = merged.insert(name, (key, member))
                && rule.conflict_policy == ConflictPolicy::Error
            {
                let problem = "cannot be merged: they have a member in common, and conflictPolicy is Error";
                return Err(Error::Collision { first: first.clone(), second: key.clone(), problem });
            }
        }
    }
    if rule.strategy == MergeStrategy::Extract {
        return Ok(merged
            .into_iter()
            .map(|(name, (_, member))| (name, SecretValue::new(json::as_text(member))))
            .collect());
    }
    if rule.into.is_empty() {
        return Err(Error::at("rewrite merge", "the JSON strategy needs `into`"));
    }
    let mut object = vec![b'{'];
    for (index, (name, (_, member))) in merged.iter().enumerate() {
        object.extend((index > 0).then_some(b','));
        json::write_string(&mut object, name.as_bytes(), Html::Literal);
        object.push(b':');
        object.extend(json::canonical_with(member, Html::Literal).bytes());
    }
    object.push(b'}');
    Ok(data.into_iter().chain([(rule.into.clone(), SecretValue::new(object))]).collect())
}

/// Replaces the characters of each key that are not letters, numbers or one of `-._`.
pub fn convert_keys(strategy: ConversionStrategy, data: SecretData) -> Result<SecretData, Error> {
    rename(data, |key| {
        let mut converted = String::with_capacity(key.len());
        for c in key.chars() {
            match strategy {
                _ if is_name_character(c) => converted.push(c),
                ConversionStrategy::Default => converted.push('_'),
                ConversionStrategy::Unicode => converted += &format!("_U{:04x}_", c as u32),
            }
        }
        Ok(converted)
    })
}

fn is_name_character(c: char) -> bool {
    unicode::is_letter(c) || c.is_numeric() || "-._".contains(c)
}

/// For fetched keys, which a template may yet rename: drops the empty one, and allows the letters of any script.
pub fn check_keys(mut data: SecretData) -> Result<SecretData, Error> {
    data.remove("");
    check_each(&data, is_name_character).map(|()| data)
}

/// Refuses any key that a Secret or a ConfigMap cannot have.
pub fn check_target_keys(data: &SecretData) -> Result<(), Error> {
    check_each(data, |c| c.is_ascii() && is_name_character(c))
}

fn check_each(data: &SecretData, is_allowed: fn(char) -> bool) -> Result<(), Error> {
    for key in data.keys() {
        let problem = if key.len() > MAX_KEY {
            "is longer than 253 bytes"
        } else if !key.chars().all(is_allowed) {
            "may hold only ASCII letters, digits, '-', '_' and '.'; use a rewrite"
        } else {
            continue;
        };
        return Err(Error::Key { key: key.chars().take(MAX_KEY).collect(), problem });
    }
    Ok(())
}

pub fn decode(strategy: DecodingStrategy, value: &SecretValue) -> Result<SecretValue, Error> {
    let text = value.expose();
    let decoded = match strategy {
        DecodingStrategy::None => return Ok(value.clone()),
        DecodingStrategy::Base64 => base64::decode_std(text),
        DecodingStrategy::Base64Url => base64::decode_url(text),
        DecodingStrategy::Auto => {
            base64::decode_std(text).or_else(|_| base64::decode_url(text)).or_else(|_| Ok(text.into()))
        }
    };
    decoded.map(SecretValue::new).map_err(Error::Decode)
}
