//! Label selectors: their structured form, their text form and what they match.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::meta::StringMap;

/// The empty selector matches everything. Stored in the log, so no field may be skipped or added.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct LabelSelector {
    pub match_labels: StringMap,
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SelectorError {
    #[error("{0:?} is not a valid label key")]
    Key(String),
    #[error("{0:?} is not a valid label value")]
    Value(String),
    #[error("the requirement on {0:?} needs at least one value")]
    NeedsValues(String),
    #[error("the requirement on {0:?} takes no values")]
    TakesNoValues(String),
    #[error("cannot read {0:?} as a requirement")]
    Syntax(String),
}

impl LabelSelector {
    pub fn label(key: &str, value: &str) -> Self {
        Self { match_labels: [(key.into(), value.into())].into(), match_expressions: Vec::new() }
    }

    /// Objects that have the label, whatever its value.
    pub fn exists(key: &str) -> Self {
        let requirement = Requirement { key: key.into(), operator: Operator::Exists, values: Vec::new() };
        Self { match_labels: StringMap::new(), match_expressions: vec![requirement] }
    }

    pub fn matches(&self, labels: &StringMap) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    /// The checks that the API server makes on a selector, and does not make on one inside a custom resource.
    pub fn validate(&self) -> Result<(), SelectorError> {
        self.match_labels.iter().try_for_each(|(key, value)| check_label(key, std::slice::from_ref(value)))?;
        self.match_expressions.iter().try_for_each(|Requirement { key, operator, values }| {
            match (operator, values.is_empty()) {
                (Operator::In | Operator::NotIn, true) => Err(SelectorError::NeedsValues(key.clone())),
                (Operator::Exists | Operator::DoesNotExist, false) => Err(SelectorError::TakesNoValues(key.clone())),
                _ => check_label(key, values),
            }
        })
    }
}

fn check_label(key: &str, values: &[String]) -> Result<(), SelectorError> {
    let is_word = |text: &str, limit: usize| {
        let inner = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let edge = |c: char| c.is_ascii_alphanumeric();
        text.len() <= limit && text.chars().all(inner) && text.starts_with(edge) && text.ends_with(edge)
    };
    let is_dns_label = |text: &str| is_word(text, 253) && !text.contains(|c: char| c == '_' || c.is_uppercase());
    let key_is_valid = match key.split_once('/') {
        Some((prefix, name)) => prefix.len() <= 253 && prefix.split('.').all(is_dns_label) && is_word(name, 63),
        None => is_word(key, 63),
    };
    if !key_is_valid {
        return Err(SelectorError::Key(key.into()));
    }
    match values.iter().find(|value| !value.is_empty() && !is_word(value, 63)) {
        Some(value) => Err(SelectorError::Value(value.clone())),
        None => Ok(()),
    }
}

impl Requirement {
    fn matches(&self, labels: &StringMap) -> bool {
        let found = labels.get(&self.key);
        let listed = found.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => found.is_some(),
            Operator::DoesNotExist => found.is_none(),
        }
    }

    fn parse(text: &str) -> Result<Self, SelectorError> {
        let new = |key: &str, operator, values: &[&str]| Self {
            key: key.trim().into(),
            operator,
            values: values.iter().map(|value| value.trim().into()).collect(),
        };
        if let Some((head, list)) = text.strip_suffix(')').and_then(|open| open.split_once('(')) {
            let values: Vec<_> = list.split(',').collect();
            return match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, "in"] => Ok(new(key, Operator::In, &values)),
                [key, "notin"] => Ok(new(key, Operator::NotIn, &values)),
                _ => Err(SelectorError::Syntax(text.into())),
            };
        }
        Ok(if let Some((key, value)) = text.split_once("!=") {
            new(key, Operator::NotIn, &[value])
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            new(key, Operator::In, &[value])
        } else if let Some(key) = text.strip_prefix('!') {
            new(key, Operator::DoesNotExist, &[])
        } else {
            new(text, Operator::Exists, &[])
        })
    }
}

/// Reads what `kubectl -l` takes.
impl FromStr for LabelSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let parts = text.split(|c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        });
        let match_expressions = parts.map(|part| Requirement::parse(part.trim())).collect::<Result<_, _>>()?;
        let selector = Self { match_labels: StringMap::new(), match_expressions };
        selector.validate().map(|()| selector)
    }
}

/// The form that the API server takes and that Go prints: requirements sorted by key.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<_> = self.match_labels.iter().map(|(key, value)| (key, format!("{key}={value}"))).collect();
        parts.extend(self.match_expressions.iter().map(|Requirement { key, operator, values }| {
            let mut values = values.clone();
            values.sort();
            let text = match operator {
                Operator::In => format!("{key} in ({})", values.join(",")),
                Operator::NotIn => format!("{key} notin ({})", values.join(",")),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
            };
            (key, text)
        }));
        parts.sort_by_key(|(key, _)| *key);
        f.write_str(&parts.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_selectors_match_as_kubernetes_does() {
        let labels: StringMap = [("env".into(), "prod".into()), ("a.io/tier".into(), "web".into())].into();
        for (text, expected) in [
            ("", true),
            ("env=prod", true),
            ("env == prod, a.io/tier", true),
            ("env!=prod", false),
            ("absent!=x", true),
            ("env in (dev, prod),!absent", true),
            ("env notin (prod)", false),
            ("absent", false),
        ] {
            let selector: LabelSelector = text.parse().unwrap();
            assert_eq!(selector.matches(&labels), expected, "{text}");
            assert_eq!(selector.to_string().parse::<LabelSelector>().unwrap().matches(&labels), expected, "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in
            ["a=b c", "=x", "a,,b", "a within (b)", "a in (b", "a=b=c", "Example.com/a", "a_b/c", "a..b/c", "a-.b/c"]
        {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
