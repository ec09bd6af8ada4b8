//! The Handlebars engine.

use bursar_api::SecretValue;
use bursar_templates::{Engine::Handlebars, Renderer};

use crate::support::{data, render, text};

fn run(template: &str) -> Result<String, String> {
    let doc = r#"{"port":5432,"none":null,"users":[{"name":"ann"},{"name":"bo"}]}"#;
    text(
        Handlebars,
        template,
        &data(&[("user", "a<&=b"), ("my.key", "v"), ("date", "today"), ("empty", ""), ("doc", doc)]),
    )
}

#[test]
fn renders_without_escaping_and_with_the_go_functions_as_helpers() {
    for (template, wanted) in [
        ("{{user}} {{{user}}} {{[my.key]}} {{lookup this \"my.key\"}}", "a<&=b a<&=b v v"),
        ("{{b64enc (printf \"%s:%d\" (upper date) 7)}}", "VE9EQVk6Nw=="),
        ("{{date}} {{date \"2006\" 0}} {{hello}} {{toJson (list)}}", "today 1970 Hello! []"),
        ("{{repeat (add 1 1) 'x'}} {{hasKey this \"user\"}} {{gte 2 2}}", "xx true true"),
        ("a {{! note }} \\{{user}} {{{{raw}}}}{{x}}{{{{/raw}}}}", "a  {{user}} {{x}}"),
    ] {
        assert_eq!(run(template).unwrap(), wanted);
    }
}

#[test]
fn blocks_choose_repeat_and_change_the_context() {
    for (template, wanted) in [
        ("{{#if nope}}a{{else if empty}}b{{else if user}}c{{else}}d{{/if}}{{#unless nope}}e{{/unless}}", "ce"),
        ("{{#with (fromJson doc)}}{{port}}[{{none}}]{{users.[1].name}}{{../date}}{{/with}}", "5432[]botoday"),
        ("{{#with nope}}a{{else}}b{{/with}}{{#each (list)}}c{{else}}d{{/each}}", "bd"),
        ("{{#each (get (fromJson doc) 'users')}}{{@index}}{{name}}{{#unless @last}},{{/unless}}{{/each}}", "0ann,1bo"),
        (
            "{{#each (dict 'b' 1 'a' 2) as |n key|}}{{key}}{{n}}{{@key}}{{this}}{{@first}} {{/each}}",
            "a2a2true b1b1false ",
        ),
        (
            "{{#each (until 2)}}{{#each (list 'x')}}{{@../index}}{{../this}}{{@root.date}}{{/each}}{{/each}}",
            "00today11today",
        ),
        ("a:\n{{#each (until 2)}}\n  - {{this}}\n{{/each}}\nb {{~date~}} !", "a:\n  - 0\n  - 1\nbtoday!"),
    ] {
        assert_eq!(run(template).unwrap(), wanted);
    }
}

#[test]
fn what_is_missing_or_unsupported_is_refused_with_its_position() {
    for (template, wanted) in [
        ("x\n {{nope}}", "line 2, column 2: nothing has this name or index"),
        ("{{#if user}}\nx{{upper nope}}{{/if}}", "line 2, column 2: nothing has this name or index"),
        ("{{#each nope}}{{/each}}", "line 1, column 1: nothing has this name or index"),
        ("{{nosuch user}}", "line 1, column 1: no helper has this name"),
        ("{{upper user x=1}}", "line 1, column 1: helpers take no name=value arguments"),
        ("{{> other}}", "line 1, column 1: partials and decorators are not supported"),
        ("{{../user}}", "line 1, column 1: the path leads outside the blocks around it"),
        ("{{b64dec date}}", "line 1, column 1: b64dec: invalid base64: wrong length or padding"),
    ] {
        assert_eq!(run(template).unwrap_err(), format!("template.data key \"out\", {wanted}"));
    }
}

#[test]
fn binary_values_pass_unchanged() {
    let data = [("bin".to_owned(), SecretValue::new([0xff, 0]))].into();
    assert_eq!(render(&Renderer::default(), Handlebars, "{{bin}}{{b64dec '/g=='}}", &data).unwrap(), [0xff, 0, 0xfe]);
}
