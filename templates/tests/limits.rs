//! A template that asks for too much fails with the limit's name, on a small stack, and real use stays far below.

use bursar_api::template::Template;
use bursar_templates::{
    Engine::{self, Go, Handlebars},
    Renderer,
};

use crate::support::{data, target, text};

fn on_small_stack(engine: Engine, template: &str) -> Result<String, String> {
    let render = || text(engine, template, &data(&[("x", "x")]));
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(2 << 20).spawn_scoped(scope, render).unwrap().join().unwrap()
    })
}

#[track_caller]
fn exceeds(engine: Engine, template: &str, limit: &str) {
    let error = on_small_stack(engine, template).map(|output| output.len()).unwrap_err();
    assert!(error.contains("limit exceeded") && error.contains(limit), "{template:.80}: {error}");
}

/// `open` and `close` so many times around `inner`.
fn nest(count: usize, open: &str, inner: &str, close: &str) -> String {
    [open.repeat(count), inner.into(), close.repeat(count)].concat()
}

#[test]
fn a_huge_count_is_refused_before_anything_is_built() {
    for call in ["until 1000000000", "seq 1000000000", "untilStep -9223372036854775808 9223372036854775807 1"] {
        exceeds(Go, &format!("{{{{ range {call} }}}}{{{{ end }}}}"), "64 MiB");
    }
    for call in
        ["repeat 9223372036854775807 \"ab\"", "indent 1000000000000 .x", "randBytes 1000000000", "randAlpha 1000000000"]
    {
        exceeds(Go, &format!("{{{{ {call} }}}}"), "4 MiB");
    }
    exceeds(Handlebars, "{{#each (until 1000000000)}}{{/each}}", "64 MiB");
}

#[test]
fn a_string_cannot_be_multiplied_past_its_limit() {
    for call in [
        "replace .x $s $s",
        "regexReplaceAll .x $s $s",
        "wrapWith 1 $s $s",
        "join $s (until 100000)",
        "printf (repeat 1000 \"%1000000[1]s\") .x",
    ] {
        exceeds(Go, &format!("{{{{ $s := repeat 100000 .x }}}}{{{{ {call} | len }}}}"), "4 MiB");
    }
    exceeds(Go, "{{ $s := .x }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}", "4 MiB");
}

#[test]
fn loops_end_at_the_limits_on_steps_output_and_memory() {
    exceeds(Go, "{{ range 1000000000000 }}{{ end }}", "steps");
    exceeds(Go, "{{ $s := repeat 1000000 .x }}{{ range 1000000 }}{{ $_ := len $s }}{{ end }}", "steps");
    exceeds(Go, "{{ $s := repeat 1000000 .x }}{{ range 5 }}{{ $s }}{{ end }}", "output");
    exceeds(Go, "{{ $l := list }}{{ range 100000 }}{{ $l = append $l 1 }}{{ end }}", "64 MiB");
    exceeds(Go, "{{ regexMatch \"[a-z]{1000}y\" (repeat 1000000 .x) }}", "steps");
}

#[test]
fn the_keys_of_a_target_share_one_account() {
    let keys = (0..5).map(|index| (format!("k{index}"), "{{ repeat 1000000 \"x\" }}".into()));
    let template = Template { data: keys.collect(), ..Template::default() };
    let error = target(&Renderer::default(), Go, &template, &data(&[])).err().unwrap().to_string();
    assert!(error.contains("\"k4\"") && error.contains("output is larger"), "{error}");
}

#[test]
fn deep_or_large_templates_are_refused() {
    exceeds(Go, &"x".repeat((1 << 20) + 1), "1 MiB");
    exceeds(Go, &nest(10_000, "{{ if 1 }}", "", "{{ end }}"), "nest");
    exceeds(Go, &format!("{{{{ {} }}}}", nest(20_000, "(", "1", ")")), "nest");
    exceeds(Go, "{{ define \"a\" }}{{ range 1 }}{{ template \"a\" }}{{ end }}{{ end }}{{ template \"a\" }}", "nest");
    exceeds(Handlebars, &nest(20_000, "{{#if x}}", "", "{{/if}}"), "nest");
    exceeds(Handlebars, &nest(20_000, "{{#if x}}{{! {{/if}}\\{{/if}}", "", ""), "nest");
    exceeds(Handlebars, &format!("{{{{#if x}}}}{}{{{{/if}}}}", "{{else if x}}".repeat(20_000)), "nest");
    exceeds(Handlebars, &format!("{{{{not {}}}}}", nest(20_000, "(or ')}}' ", "1", ")")), "nest");
    exceeds(Handlebars, &"{{x}}".repeat(20_000), "tags");
    exceeds(Go, &"{{.x}}".repeat(40_000), "tokens");
}

#[test]
fn the_deepest_template_can_encode_the_deepest_value() {
    let value = nest(99, "[", "", "]");
    let pattern = nest(24, "(x|y", "z", ")+");
    let call = format!(
        "(fromYaml `k: {value}` | deepCopy | toYaml | fromYaml | toJson | fromJson | print | mustRegexFind `{pattern}` | len)"
    );
    assert!(on_small_stack(Go, &format!("{{{{ {} }}}}", nest(148, "(now.AddDate 0 0 ", &call, ").Day"))).is_ok());
    assert!(on_small_stack(Go, &nest(148, "{{ range 1 }}", &format!("{{{{ {call} }}}}"), "{{ end }}")).is_ok());
    assert_eq!(on_small_stack(Handlebars, &nest(50, "{{#with @root}}", "{{x}}", "{{/with}}")).unwrap(), "x");
    assert_eq!(on_small_stack(Handlebars, &format!("{{{{lower {}}}}}", nest(50, "(upper ", "x", ")"))).unwrap(), "x");
}

#[test]
fn values_that_are_deep_or_contain_themselves_do_not_exhaust_the_stack() {
    for use_it in ["print", "toJson", "toYaml", "deepCopy", "deepEqual $d", "merge $d"] {
        exceeds(Go, &format!("{{{{ $d := dict }}}}{{{{ set $d \"k\" $d | {use_it} }}}}"), "nests");
    }
    exceeds(Go, "{{ fromJson (print (repeat 50000 \"[\") (repeat 50000 \"]\")) }}", "nests");
    exceeds(Go, "{{ fromYaml (repeat 50000 \"- \") }}", "nests");
    let built = "{{ $v := 1 }}{{ range 30000 }}{{ $v = list (dict \"k\" $v) }}{{ end }}dropped";
    assert_eq!(on_small_stack(Go, built).unwrap(), "dropped");
}

#[test]
fn shared_parts_cannot_expand_without_bound() {
    exceeds(Go, "{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ deepEqual $l $l }}", "steps");
    let aliases: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    exceeds(Go, &format!("{{{{ fromYaml `a0: &a0 x\n{aliases}` | len }}}}"), "64 MiB");
}

#[test]
fn a_large_real_template_stays_within_the_limits() {
    let pairs: Vec<_> = (0..1500).map(|index| (format!("key{index}"), "v".repeat(400))).collect();
    let data = data(&pairs.iter().map(|(key, value)| (&**key, &**value)).collect::<Vec<_>>());
    let template = r#"{{ $l := list }}{{ range $k, $v := . }}
        {{- $l = append $l (printf "%s=%s" (regexReplaceAll "[^a-z0-9]" $k "_" | upper) (b64enc $v | quote)) }}
        {{- end }}{{ join "\n" $l }}"#;
    assert_eq!(text(Go, template, &data).unwrap().lines().count(), 1500);
    let chain = format!("{{{{ if 0 }}}}{}{{{{ else }}}}last{{{{ end }}}}", "{{ else if 0 }}".repeat(1000));
    assert_eq!(on_small_stack(Go, &chain).unwrap(), "last");
}
