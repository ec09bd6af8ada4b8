//! An error says where and why, and never quotes a value or the template.

use bursar_templates::{Engine, Renderer};

use crate::support::{data, functions, render, text};

#[test]
fn an_error_names_the_key_line_column_and_cause() {
    for (template, wanted) in [
        ("a\né {{ .nope }}", "line 2, column 6: map has no entry for this key"),
        ("{{ .x | fail }}", "line 1, column 9: fail: the template asked to fail"),
        ("{{ range .x }}{{ end }}", "line 1, column 10: expected a list, map or integer to range over, got string"),
        ("{{ upper (repeat .x 1) }}", "line 1, column 18: repeat: expected int, got string"),
        ("{{ upper }}", "line 1, column 4: upper: takes 1 argument, got 0"),
        ("{{ upper .nope }}", "line 1, column 10: map has no entry for this key"),
        ("{{ .x | nosuch }}", "line 1, column 9: no function has this name"),
        ("\n{{ if .x }}\n", "line 2, column 4: this block has no end"),
        ("{{ .x ", "line 1, column 1: unclosed action"),
        ("{{ .my-key }}", "line 1, column 4: a name cannot hold a dash; write (index . \"my-key\")"),
        ("{{ b64dec .x }}", "line 1, column 4: b64dec: invalid base64: a character is outside the alphabet"),
        ("{{ b32dec .x }}", "line 1, column 4: b32dec: invalid base32"),
        ("{{ hexdec .x }}", "line 1, column 4: hexdec: invalid hex"),
        (
            "{{ bcrypt (repeat 10 .x) }}",
            "line 1, column 4: bcrypt: the password is longer than the 72 bytes that bcrypt reads",
        ),
        ("{{ genPrivateKey .x }}", "line 1, column 4: genPrivateKey: the type must be rsa, ecdsa or ed25519"),
    ] {
        let error = text(Engine::Go, template, &data(&[("x", "hunter2!")])).unwrap_err();
        assert_eq!(error, format!("template.data key \"out\", {wanted}"));
    }
}

#[test]
fn no_function_quotes_its_arguments_when_it_fails() {
    let (renderer, data) = (Renderer::default(), data(&[("x", "(hunter2 %zz: [\"")]));
    let mut failures = 0;
    for (name, _) in functions().filter(|(name, _)| *name != "bcrypt") {
        for count in 1..=4 {
            for (engine, argument) in [(Engine::Go, " .x"), (Engine::Handlebars, " x"), (Engine::Go, " \"hunter2\"")] {
                if let Err(error) =
                    render(&renderer, engine, &format!("{{{{{name}{}}}}}", argument.repeat(count)), &data)
                {
                    assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
                    failures += 1;
                }
            }
        }
    }
    assert!(failures > 1500, "{failures}");
}

#[test]
fn a_syntax_error_does_not_quote_the_template() {
    for template in ["{{ hunter2 1 }}", "{{ \"hunter2 }}", "{{#hunter2}}{{/other}}", "{{ $hunter2 }}", "{{> hunter2}}"]
    {
        for engine in [Engine::Go, Engine::Handlebars] {
            let error = text(engine, template, &data(&[])).unwrap_err();
            assert!(error.contains("line 1, column") && !error.contains("hunter2"), "{error}");
        }
    }
}
