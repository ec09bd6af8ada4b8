//! Go templates against the recorded output of ESO's engine.

use bstr::BString;
use bursar_templates::{Engine, Renderer};

use crate::support::{self, cases, data, functions, render};

#[test]
fn every_case_gives_the_bytes_that_eso_gives() {
    let renderer = Renderer::default();
    let differing: Vec<_> = (cases().iter())
        .filter_map(|case| {
            let got = render(&renderer, Engine::Go, &case.template, &case.data()).map(BString::from);
            let wanted = case.output().map(BString::from);
            (got.as_ref().ok() != wanted.as_ref()).then(|| format!("{}\n   got {got:?}\nwanted {wanted:?}", case.id))
        })
        .collect();
    assert!(differing.is_empty(), "{}", differing.join("\n"));
}

#[test]
fn both_engines_know_all_227_functions() {
    assert_eq!(functions().count(), 227);
    for (name, _) in functions() {
        assert_eq!(
            support::text(Engine::Go, &format!("{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}"), &data(&[])).unwrap(),
            ""
        );
        assert_eq!(
            support::text(Engine::Handlebars, &format!("{{{{#if false}}}}{{{{{name} 1}}}}{{{{/if}}}}"), &data(&[]))
                .unwrap(),
            ""
        );
    }
}

#[test]
fn integers_from_json_and_yaml_keep_their_digits() {
    let data = data(&[("json", r#"{"n":12345678901234567891,"m":12345678}"#), ("yaml", "k: 123456789012345678901")]);
    for (template, wanted) in [
        ("{{ (fromJson .json).n }} {{ (fromJson .json).m | quote }}", r#"12345678901234567891 "12345678""#),
        ("{{ fromJson .json | toJson }}", r#"{"m":12345678,"n":12345678901234567891}"#),
        (r#"{{ printf "%.0f" (fromJson .json).n }}"#, "12345678901234567891"),
        ("{{ fromYaml .yaml | toYaml }}", "k: 123456789012345678901"),
        (r#"{{ fromJson "9007199254740993" | int64 }}"#, "9007199254740993"),
        (r#"{{ $m := (fromJson .json).m }}{{ kindIs "float64" $m }} {{ eq $m 12345678.0 }}"#, "true true"),
    ] {
        assert_eq!(support::text(Engine::Go, template, &data).unwrap(), wanted);
    }
}

#[test]
fn random_is_reported_exactly_when_randomness_or_the_clock_was_used() {
    let random = |text: &str| {
        let template = support::single(&format!("{{{{ {text} }}}}"));
        support::target(&Renderer::default(), Engine::Go, &template, &data(&[])).unwrap().random
    };
    for text in [
        "now",
        "ago 0",
        r#"date "2006" "x""#,
        r#"durationRound (toDate "2006" "2020")"#,
        "uuidv4",
        "randAlpha 1",
        "randAscii 1",
        "randBytes 1",
        "randInt 0 2",
        r#"shuffle "ab""#,
        r#"bcrypt "a""#,
        r#"encryptAES "a" "b""#,
        r#"genPrivateKey "ecdsa""#,
        r#"pemTruststoreToPKCS12 """#,
    ] {
        assert!(random(text), "{text}");
    }
    for text in [r#"date "2006" 0"#, r#"htpasswd "a" "b" "sha""#, "or 1 uuidv4", r#"keys (dict "b" 1 "a" 2)"#] {
        assert!(!random(text), "{text}");
    }
}

#[test]
fn a_template_may_define_itself_under_its_key() {
    assert_eq!(support::text(Engine::Go, "{{ define \"out\" }}x{{ end }}\n", &data(&[])).unwrap(), "x");
}

#[test]
fn provider_templates_see_nested_data_and_tolerate_missing_keys() {
    let data = serde_json::json!({"remoteRef": {"key": "a b"}});
    let template = br#"{{ .remoteRef.key | urlquery }} {{ .auth.token }} [{{ index .remoteRef "version" }}]"#;
    assert_eq!(Renderer::default().text(template, &data).unwrap().expose(), b"a+b <no value> []");
}
