//! Property paths, through the `fake` provider.

use bursar_providers::{ErrorClass::*, Result};
use serde_json::json;

use crate::support::{Rig, assert_fails};

fn get(value: &str, property: &str) -> Result<String> {
    let client = Rig::in_memory().connect(json!({ "fake": { "data": [{ "key": "k", "value": value }] } }));
    client.get(json!({ "key": "k", "property": property }))
}

/// The file holds a document, and then what gjson 1.18.0 gives for each path.
#[test]
fn paths_give_what_gjson_gives() {
    let (document, cases) = include_str!("properties.txt").split_once('\n').unwrap();
    let differing = cases.lines().filter_map(|case| {
        let (path, expected) = case.split_once(" => ").unwrap();
        let actual = get(document, path).unwrap_or_else(|_| "<none>".into());
        (actual != expected).then(|| format!("{case}, not {actual}"))
    });
    assert_eq!(differing.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn text_that_is_nearly_json_still_has_properties() {
    for (value, expected) in [
        ("\u{feff}{\"a\": \"bom\"}\r\n", "bom"),
        ("{\"x\": 1, \"a\": \"comma\",}", "comma"),
        ("{\"a\": \"raw\nbreak\\t\"}", "raw\nbreak\t"),
        ("{\"a\": \"unclosed\"", "unclosed"),
    ] {
        assert_eq!(get(value, "a").unwrap(), expected);
    }
    ["plain", "{\"a\": \"cut", "{\"a\\", "{\"a\":"]
        .iter()
        .for_each(|value| assert_fails(get(value, "a"), NotFound, ""));
}

#[test]
fn a_dotted_property_is_tried_both_ways() {
    assert_eq!(get(r#"{"tls.crt": "c"}"#, "tls.crt").unwrap(), "c");
}

#[test]
fn a_path_that_explodes_or_is_unsupported_is_refused() {
    assert_fails(get("[1]", &["[@this,@this]"; 36].join(".")), Content, "too much work");
    assert_fails(get(&"[".repeat(100_000), &["0"; 300].join(".")), Misconfigured, "longer than");
    assert_fails(get("{}", "@pretty"), Unsupported, "@pretty");
    assert_eq!(get(&format!("{}1{}", "[".repeat(256), "]".repeat(256)), &["0"; 256].join(".")).unwrap(), "1");
}
