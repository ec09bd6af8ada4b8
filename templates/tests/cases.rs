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
