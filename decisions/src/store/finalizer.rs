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
        if finalizer != view.finalizer {
            let version = view.meta.version;
            self.reporter.write(step, version, Urgency::Change, Effect::SetFinalizer { version, finalizer });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Action, Failure, Key,
        push_secret::tests::{World, store_view},
    };

    fn set(world: &World, store: &Id) -> Option<Finalizer> {
        world.actions::<Store>(store, &mut Default::default(), Vec::new()).into_iter().find_map(|action| match action {
            Action::Run(_, Effect::SetFinalizer { finalizer, .. }) => Some(finalizer),
            _ => None,
        })
    }

    #[test]
    fn the_finalizer_is_held_while_needed_and_never_added_to_a_deleted_store() {
        use {Finalizer::*, PushDeletionPolicy::Delete};
        for (deletion, deleting, present, expected) in [
            (Delete, false, Release, Some(Hold)),
            (Delete, true, Release, None),
            (Delete, true, Hold, None),
            (PushDeletionPolicy::None, true, Hold, Some(Release)),
            (PushDeletionPolicy::None, false, Release, None),
        ] {
            let mut world = World::new();
            world.edit(|push| push.deletion = deletion);
            let mut store = View { finalizer: present, ..store_view() };
            store.meta.deleting = deleting;
            world.put_store(store);
            assert_eq!(set(&world, &World::store()), expected, "{deletion:?} {deleting} {present:?}");
        }
    }

    #[test]
    fn a_record_holds_a_store_that_is_no_longer_named_and_a_failed_list_releases_nothing() {
        let mut world = World::new();
        world.edit(|push| push.stores.clear());
        assert_eq!(set(&world, &World::store()), None);
        world.edit(|push| push.status.record.clear());
        assert_eq!(set(&world, &World::store()), Some(Finalizer::Release));
        for (cause, expected) in [(Cause::Forbidden, None), (Cause::NotFound, Some(Finalizer::Release))] {
            let failure = crate::Fact::Unavailable(Failure::new(cause, "no list").into());
            world.board.insert(Source::PushSecret.at(Key::default()), failure);
            assert_eq!(set(&world, &World::store()), expected);
        }
    }

    #[test]
    fn a_push_secret_wakes_only_the_stores_that_it_may_select() {
        let store = View { labels: [("tier".into(), "gold".into())].into(), ..store_view() };
        let needs = needs(&World::store(), &store, &Settings::default());
        for (namespace, selector, wakes) in [
            ("team", "tier=gold", true),
            ("team", "tier in (tin, gold)", true),
            ("team", "tier", true),
            ("team", "!other", true),
            ("team", "tier=tin", false),
            ("team", "other", false),
            ("rival", "tier=gold", false),
        ] {
            let pick = Pick::Labelled(selector.parse().unwrap());
            let choice = Choice { source: Source::SecretStore, namespace: namespace.into(), pick };
            let mut tags = tags(PushDeletionPolicy::Delete, &[choice], &[]).into_iter();
            assert_eq!(tags.any(|tag| needs.contains(&Need::Tagged(Source::PushSecret, tag))), wakes, "{selector}");
        }
    }
}
