//! Turns a type's JSON Schema into the structural subset that the API server takes.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

const KNOWN_FORMATS: [&str; 5] = ["byte", "date-time", "double", "int32", "int64"];

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    make_structural(&mut schema);
    schema
}

fn make_structural(schema: &mut Value) {
    if schema.is_boolean() {
        *schema = json!({});
    }
    let Value::Object(schema) = schema else { return };
    fold_alternatives(schema);
    forbid_null(schema);
    if let Some(only) = schema.remove("const") {
        schema.insert("enum".into(), json!([only]));
    }
    // The type applies an enum's default itself; in the schema it would be written into every stored object.
    let is_enum = schema.contains_key("enum");
    schema.retain(|keyword, value| match keyword.as_str() {
        "$schema" | "title" | "uniqueItems" => false,
        "default" => !is_enum && says_something(value),
        "format" => KNOWN_FORMATS.iter().any(|format| value == format),
        "additionalProperties" => *value != false,
        _ => true,
    });
    let is_open = schema.get("additionalProperties").is_some_and(|values| *values == true || *values == json!({}));
    if is_open || !(schema.contains_key("type") || schema.contains_key("x-kubernetes-int-or-string")) {
        schema.remove("additionalProperties");
        schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(make_structural),
            ("items" | "additionalProperties", inner) => make_structural(inner),
            _ => {}
        }
    }
}

/// Folds what an `Option`, a documented field or an enum with documented variants generates into one schema.
/// Alternatives of any other shape cannot be structural, and leave the field untyped.
fn fold_alternatives(schema: &mut Schema) {
    while let Some(Value::Array(mut options)) = ["allOf", "anyOf", "oneOf"].iter().find_map(|key| schema.remove(*key)) {
        options.retain(|option| option["type"] != "null");
        let names =
            |option: &Value| option["enum"].as_array().cloned().or(option.get("const").map(|c| vec![c.clone()]));
        if let [Value::Object(only)] = &mut options[..] {
            std::mem::take(only).into_iter().for_each(|(keyword, value)| _ = schema.entry(keyword).or_insert(value));
        } else if let Some(names) = options.iter().map(names).collect::<Option<Vec<_>>>() {
            schema.extend([("type".into(), "string".into()), ("enum".into(), names.concat().into())]);
        }
    }
}

/// The API server drops a null from a field that is not nullable, and the types read that as absent.
fn forbid_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get("type") {
        match types.iter().filter(|name| *name != "null").cloned().collect::<Vec<_>>().as_slice() {
            [only] => schema.insert("type".into(), only.clone()),
            _ => schema.remove("type"),
        };
    }
    if let Some(Value::Array(names)) = schema.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
}

/// Whether a default differs from leaving the field out.
fn says_something(default: &Value) -> bool {
    match default {
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Null | Value::Array(_) | Value::Object(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;

    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    enum Mode {
        /// Documented.
        #[default]
        First,
        Second,
    }

    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    #[serde(default, deny_unknown_fields)]
    struct Sample {
        mode: Mode,
        optional_mode: Option<Mode>,
        names: Vec<String>,
        #[schemars(extend("default" = 24))]
        length: Option<u32>,
        anything: Value,
    }

    #[test]
    fn options_enums_and_defaults_become_structural() {
        let mode = json!({"type": "string", "enum": ["Second", "First"]});
        let properties = json!({
            "mode": mode,
            "optional_mode": mode,
            "names": {"type": "array", "items": {"type": "string"}},
            "length": {"type": "integer", "minimum": 0, "default": 24},
            "anything": {"x-kubernetes-preserve-unknown-fields": true},
        });
        assert_eq!(of::<Sample>(), json!({"type": "object", "properties": properties}));
    }
}
