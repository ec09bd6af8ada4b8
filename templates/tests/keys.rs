//! Rewrites, conversion, the key check and decoding.

use bursar_api::{
    SecretData, SecretValue,
    external_secret::{ConversionStrategy, DecodingStrategy, Rewrite},
};
use bursar_templates::{Delimiters, Renderer, check_keys, check_target_keys, convert_keys, decode};
use serde_json::{Value, json};

use crate::support::data;

fn rewrite(rules: Value, pairs: &[(&str, &str)]) -> Result<SecretData, String> {
    let rules: Vec<Rewrite> = serde_json::from_value(rules).unwrap();
    let renderer = Renderer::new(Delimiters { left: "<<".into(), right: ">>".into() });
    renderer.rewrite(&rules, data(pairs)).map_err(|error| error.to_string())
}

#[test]
fn rewrites_apply_in_order_with_the_default_delimiters() {
    let rules = json!([
        {"regexp": {"source": "^app/(?P<name>.*)", "target": "${name}_$1_b"}},
        {"transform": {"template": "{{ .value | upper }}{{ if .other }}!{{ end }}"}},
    ]);
    assert_eq!(rewrite(rules, &[("app/db", "1"), ("x", "2")]).unwrap(), data(&[("DB_", "1"), ("X", "2")]));
}

#[test]
fn two_keys_cannot_get_one_name_unless_it_is_empty() {
    let pairs = [("a/x", "1"), ("b/x", "2")];
    let error = rewrite(json!([{"regexp": {"source": ".*/", "target": ""}}]), &pairs).unwrap_err();
    assert_eq!(error, r#"keys "a/x" and "b/x" would get the same name"#);
    assert!(rewrite(json!([{"transform": {"template": "same"}}]), &pairs).is_err());
    assert!(convert_keys(ConversionStrategy::Default, data(&[("a/b", "1"), ("a_b", "2")])).is_err());
    let dropped = rewrite(json!([{"regexp": {"source": ".*", "target": ""}}]), &pairs).unwrap();
    assert_eq!(check_keys(dropped).unwrap(), data(&[]));
}

#[test]
fn merge_extracts_members_with_their_digits_and_priority_keys_win() {
    let pairs = [("a", r#"{"n":12345678901234567891,"s":"a"}"#), ("b", r#"{"s":"b","o":{"z":1.50,"y":"<"},"e":null}"#)];
    let merged = rewrite(json!([{"merge": {"conflictPolicy": "Ignore", "priority": ["a"]}}]), &pairs).unwrap();
    assert_eq!(
        merged,
        data(&[("n", "12345678901234567891"), ("s", "a"), ("o", r#"{"y":"\u003c","z":1.5}"#), ("e", "")])
    );
    let merged =
        rewrite(json!([{"merge": {"conflictPolicy": "Ignore", "strategy": "JSON", "into": "all"}}]), &pairs).unwrap();
    assert_eq!(merged["all"].expose(), br#"{"e":null,"n":12345678901234567891,"o":{"y":"<","z":1.5},"s":"b"}"#);
    assert_eq!(merged.len(), 3);
}

#[test]
fn merge_refuses_conflicts_missing_priorities_and_other_values() {
    let object = r#"{"hunter2":1}"#;
    for (rule, second, wanted) in [
        (json!({}), object, "have a member in common"),
        (json!({}), "hunter2", r#"key "b" cannot be merged"#),
        (json!({"priority": ["c"]}), "{}", r#"key "c" is a merge priority"#),
        (json!({"strategy": "JSON"}), "{}", "needs `into`"),
    ] {
        let error = rewrite(json!([{"merge": rule}]), &[("a", object), ("b", second)]).unwrap_err();
        assert!(error.contains(wanted) && !error.contains("hunter2"), "{error}");
    }
    assert!(
        rewrite(json!([{"merge": {"priority": ["c"], "priorityPolicy": "IgnoreNotFound"}}]), &[("a", object)]).is_ok()
    );
}

#[test]
fn conversion_keeps_letters_and_the_check_wants_ascii() {
    let fetched = data(&[("a/é🔑", "1")]);
    assert_eq!(convert_keys(ConversionStrategy::Default, fetched.clone()).unwrap(), data(&[("a_é_", "1")]));
    assert_eq!(convert_keys(ConversionStrategy::Unicode, fetched).unwrap(), data(&[("a_U002f_é_U1f511_", "1")]));
    assert!(check_target_keys(&check_keys(data(&[("é", "1")])).unwrap()).is_err());
    assert!(check_keys(data(&[("a/b", "1")])).is_err());
    assert!(check_keys(data(&[(&"k".repeat(254), "1")])).is_err());
    assert!(check_keys(data(&[(&"k".repeat(253), "1"), ("a-b_c.D9", "2")])).is_ok());
}

#[test]
fn auto_tries_both_alphabets_and_then_leaves_the_value() {
    let decoded =
        |strategy, text: &str| decode(strategy, &SecretValue::new(text)).ok().map(|value| value.expose().to_vec());
    assert_eq!(decoded(DecodingStrategy::Auto, "aGk=\n").unwrap(), b"hi");
    assert_eq!(decoded(DecodingStrategy::Auto, "-_8=").unwrap(), [0xfb, 0xff]);
    assert_eq!(decoded(DecodingStrategy::Auto, "aGk").unwrap(), b"aGk");
    assert_eq!(decoded(DecodingStrategy::None, "aGk=").unwrap(), b"aGk=");
    assert_eq!(decoded(DecodingStrategy::Base64, "-_8="), None);
    assert_eq!(decoded(DecodingStrategy::Base64Url, "+/8="), None);
}
