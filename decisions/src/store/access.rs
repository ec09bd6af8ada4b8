//! Whether an object in some namespace may use a store now, and as whom.

use bursar_api::meta::StringMap;
use serde::{Deserialize, Serialize};

use super::{Condition, Config};
use crate::{Cause, Fact, Facts, Failure, Id, Key, Name, Need, Sealed, Settings, Source, record::digest};

/// Who a provider is asked as. Clients, logins and reads are shared within an identity and never beyond it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub uid: Name,
    pub generation: i64,
    /// Stands for the versions of the credentials, and for the trust anchors.
    pub credentials: u64,
    /// The consumer's namespace, where that affects the login.
    pub namespace: Option<Name>,
}

/// All that the shell needs to reach a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub store: Id,
    pub identity: Identity,
    pub spec: Sealed,
    /// Those of the store's ClusterTrustBundles.
    pub anchors: Vec<Sealed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Access {
    Granted(Connection),
    /// The store is being validated.
    Pending,
    Refused(Failure),
    /// The store is another operator's, and so is whatever uses it.
    Foreign,
}

/// What [`access`] reads.
pub fn needs(store: &Id, consumer: &Name, facts: &Facts, settings: &Settings, needs: &mut Vec<Need>) {
    if store.source == Source::ClusterSecretStore && !settings.cluster_stores {
        return;
    }
    needs.extend([Need::One(store.clone()), Need::One(Source::StoreVerdict.at(store.key.clone()))]);
    let view = facts.get(store).and_then(Fact::store).filter(|view| settings.serves(&view.class));
    let Some(Ok(config)) = view.map(|view| &view.config) else { return };
    needs.extend(config.credentials(Some(consumer)).map(Need::One));
    if config.conditions.iter().any(|condition| condition.selector.is_some()) {
        needs.push(Need::One(namespace(consumer)));
    }
}

pub fn access(store: &Id, consumer: &Name, facts: &Facts, settings: &Settings) -> Access {
    if store.source == Source::ClusterSecretStore && !settings.cluster_stores {
        return Access::Foreign;
    }
    let view = facts.get(store).and_then(Fact::store);
    if !settings.serves(view.map_or("", |view| &view.class)) {
        return Access::Foreign;
    }
    let Some(view) = view else {
        let missing = || Failure::new(Cause::Misconfigured, format_args!("{store} not found"));
        return Access::Refused(
            facts.unavailable(&store.source).map_or_else(missing, |why| why.clone().context(store)),
        );
    };
    let not_ready = |why: &Failure| Access::Refused(why.clone().context(format_args!("{store} is not ready")));
    let config = match &view.config {
        Ok(config) => config,
        Err(failure) => return not_ready(failure),
    };
    if !admits(config, consumer, facts) {
        let name = &store.key.name;
        return Access::Refused(Failure::new(
            Cause::Misconfigured,
            format_args!(
                "using cluster store {name:?} is not allowed from namespace {consumer:?}: denied by spec.condition"
            ),
        ));
    }
    let verdict = facts.get(&Source::StoreVerdict.at(store.key.clone())).and_then(Fact::store_verdict);
    let Some(verdict) = verdict
        .filter(|verdict| verdict.identity.uid == view.meta.uid && verdict.identity.generation == view.meta.generation)
    else {
        return Access::Pending;
    };
    if let Some(problem) = verdict.problem.as_ref().filter(|_| settings.flood_gate) {
        return not_ready(problem);
    }
    let mut identity = verdict.identity.clone();
    if config.referent {
        let versions =
            config.credentials(Some(consumer)).map(|id| facts.get(&id).and_then(Fact::meta).map(|meta| meta.version));
        identity.credentials = digest(&(identity.credentials, versions.collect::<Vec<_>>()));
        identity.namespace = Some(consumer.clone());
    }
    Access::Granted(Connection {
        store: store.clone(),
        identity,
        spec: view.spec.clone(),
        anchors: verdict.anchors.clone(),
    })
}

fn namespace(name: &Name) -> Id {
    Source::Namespace.at(Key::cluster(name.clone()))
}

fn admits(config: &Config, consumer: &Name, facts: &Facts) -> bool {
    let labels = facts.get(&namespace(consumer)).and_then(Fact::labels);
    config.conditions.is_empty() || config.conditions.iter().any(|condition| condition.admits(consumer, labels))
}

impl Condition {
    /// A namespace that has not been seen yet matches no selector, not even a negative one.
    fn admits(&self, namespace: &str, labels: Option<&StringMap>) -> bool {
        let matches = |pattern: &String| {
            bursar_gocompat::regex::compile(pattern).is_ok_and(|regex| regex.is_match(namespace.as_bytes()))
        };
        self.namespaces.iter().any(|listed| listed == namespace)
            || self.selector.as_ref().zip(labels).is_some_and(|(selector, labels)| selector.matches(labels))
            || self.regexes.iter().any(matches)
    }
}
