//! The store's finalizer, and the index through which a PushSecret wakes exactly the stores that it concerns.

use std::collections::BTreeSet;

use bursar_api::{
    push_secret::PushDeletionPolicy,
    selector::{LabelSelector, Operator},
};

use super::{Effect, Store, View};
use crate::{
    Cause, Id, Name, Need, Settings, Source, Step, Urgency,
    object::Finalizer,
    push_secret::{Choice, Entry, Pick},
};

/// What a PushSecret is filed under: the names of its stores, and for each selector a label that every match has.
pub fn tags(deletion: PushDeletionPolicy, choices: &[Choice], record: &[Entry]) -> Vec<Name> {
    if deletion == PushDeletionPolicy::None {
        return Vec::new();
    }
    let chosen = choices.iter().flat_map(|Choice { source, namespace, pick }| {
        let terms = match pick {
            Pick::Named(name) => vec![name.to_string()],
            Pick::Labelled(selector) => terms(selector),
        };
        terms.into_iter().map(|term| tag(source, namespace, &term))
    });
    let recorded = record.iter().map(|entry| &entry.place.store);
    let recorded = recorded.map(|store| tag(&store.source, &store.key.namespace, &store.key.name));
    chosen.chain(recorded).collect::<BTreeSet<_>>().into_iter().collect()
}

/// `key=value` or `key=` for any value; `=` where a store needs no label at all to match.
fn terms(selector: &LabelSelector) -> Vec<String> {
    let with = |operator| selector.match_expressions.iter().find(|requirement| requirement.operator == operator);
    match (selector.match_labels.first_key_value(), with(Operator::In), with(Operator::Exists)) {
        (Some((key, value)), ..) => vec![format!("{key}={value}")],
        (None, Some(any), _) => any.values.iter().map(|value| format!("{}={value}", any.key)).collect(),
        (None, None, exists) => vec![format!("{}=", exists.map_or("", |requirement| &requirement.key))],
    }
}

fn tag(source: &Source, namespace: &str, term: &str) -> Name {
    format!("{} {namespace} {term}", source.kind()).into()
}

pub(super) fn needs(store: &Id, view: &View, settings: &Settings) -> Vec<Need> {
    let labels = view.labels.iter().flat_map(|(key, value)| [format!("{key}={value}"), format!("{key}=")]);
    let terms = labels.chain([store.key.name.to_string(), "=".into()]).filter(|_| settings.push_secrets);
    terms.map(|term| Need::Tagged(Source::PushSecret, tag(&store.source, &store.key.namespace, &term))).collect()
}

impl Store {
    pub(super) fn keep_finalizer(&mut self, step: &mut Step<'_, Effect>, view: &View) {
        // A cluster without the CRD has no PushSecrets. Any other failure to list them proves nothing.
        let unknown = step.facts.unavailable(&Source::PushSecret).is_some_and(|why| why.cause != Cause::NotFound);
        if !step.settings.push_secrets || unknown {
            return;
        }
        let mut pushes = step.facts.of(&Source::PushSecret).filter_map(|(_, fact)| fact.push_secret());
        let finalizer = match (view.meta.deleting, pushes.any(|push| push.depends_on(step.object, &view.labels))) {
            (false, true) => Finalizer::Hold,
            (true, true) => view.finalizer, // remote values still have to be deleted through this store
            (_, false) => Finalizer::Release,
        };
        if finalizer != view.finalizer && self.reporter.begin(step, view.meta.version) {
            step.run(Urgency::Change, Effect::SetFinalizer { version: view.meta.version, finalizer });
        }
    }
}
