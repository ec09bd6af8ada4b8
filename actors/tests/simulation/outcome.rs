//! What must hold once the faults have stopped and the operator has had time.

use std::collections::BTreeMap;

use bursar_cluster::Resource;
use serde_json::Value;

use crate::{
    user::{FOREIGN, GENERATED, KEEPER, TAMPERED, UNOWNED},
    world::{BUNDLE, DOMAIN, EXTERNAL_SECRET, FAN_OUT, NAMESPACES, PUSH_SECRET, World, data, text},
};

fn require(holds: bool, object: &Value, what: &str) -> Result<(), String> {
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    if holds {
        Ok(())
    } else {
        Err(format!("{kind} {namespace}/{name} never settled: {what}; {} {}", object["spec"], object["status"]))
    }
}

fn is_ready(object: &Value) -> bool {
    object["status"]["conditions"][0]["status"] == "True"
}

pub fn check(world: &World) -> Result<(), String> {
    for object in [EXTERNAL_SECRET, PUSH_SECRET, FAN_OUT].into_iter().flat_map(|resource| world.all(resource)) {
        require(object["metadata"]["deletionTimestamp"].is_null(), &object, "it is stuck in deletion")?;
    }
    world.all(EXTERNAL_SECRET).iter().try_for_each(|object| external_secret(world, object))?;
    pushes(world)?;
    let (fan_out, bundle) = (world.get(&FAN_OUT, "", "fanned"), world.get(&BUNDLE, "", "roots"));
    for namespace in NAMESPACES {
        let chosen = world.get(&Resource::NAMESPACE, "", namespace)["metadata"]["labels"]["chosen"] == "yes";
        let has_child = !world.get(&EXTERNAL_SECRET, namespace, "fanned").is_null();
        require(has_child == (chosen && !fan_out.is_null()), &fan_out, &format!("its child in {namespace}"))?;
        let wanted = text(&bundle["spec"]["sources"][0]["inLine"]).trim_end();
        let delivered = world.get(&Resource::CONFIG_MAP, namespace, "roots");
        // A key that someone changed is theirs. It stays when the target is retracted, and is not taken over later.
        let is_theirs = delivered["data"]["ca.pem"] == TAMPERED
            && delivered["metadata"]["labels"].as_object().is_none_or(|labels| labels.is_empty());
        require(
            !chosen || text(&delivered["data"]["ca.pem"]) == wanted || (is_theirs && !is_ready(&bundle)),
            &bundle,
            &format!("its target in {namespace}"),
        )?;
    }
    let domains = world.all(DOMAIN);
    domains.iter().try_for_each(|domain| {
        let rivals = domains.iter().filter(|other| other["spec"] == domain["spec"]).count();
        require((domain["status"]["status"] == "Duplicate") == (rivals > 1), domain, "its verdict")
    })
}

fn external_secret(world: &World, object: &Value) -> Result<(), String> {
    let (spec, namespace, name) =
        (&object["spec"], text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
    let target = spec["target"]["name"].as_str().unwrap_or(name);
    let held = data(&world.get(&Resource::SECRET, namespace, target));
    if GENERATED.contains(&name) {
        return require(
            is_ready(object) && held.len() == 1 && held.get(name).is_some_and(|value| value != TAMPERED),
            object,
            &format!("{held:?}"),
        );
    }
    let owner = if spec["secretStoreRef"]["kind"] == "ClusterSecretStore" { "" } else { namespace };
    let remote =
        world.state.lock().remote.get(&(owner.into(), text(&spec["data"][0]["remoteRef"]["key"]).into())).cloned();
    let periodic = spec["refreshPolicy"] != "OnChange";
    match remote {
        _ if owner.is_empty() && namespace != NAMESPACES[0] => {
            require(!is_ready(object), object, "the store does not admit it")
        }
        None if periodic && spec["target"]["deletionPolicy"] == "Retain" => {
            require(!is_ready(object), object, "its key is absent")
        }
        None => Ok(()),
        Some(_) if target == FOREIGN && !periodic => Ok(()),
        Some(_) if target == FOREIGN => require(!is_ready(object), object, "its target is not ours"),
        Some(_) if held.is_empty() && spec["target"]["creationPolicy"] == "Merge" => {
            require(object["status"]["conditions"][0]["reason"] == "SecretMissing", object, "its target is gone")
        }
        Some(remote) if periodic => {
            require(is_ready(object) && held.get(name) == Some(&remote), object, &format!("{held:?}"))
        }
        Some(_) => {
            let unrepaired = spec["target"]["creationPolicy"] == "Orphan"
                || object["status"]["conditions"][0]["reason"] == "SecretDeleted";
            require(
                is_ready(object) && (unrepaired || held.get(name).is_some_and(|value| value != TAMPERED)),
                object,
                &format!("{held:?}"),
            )
        }
    }
}

/// Exactly what the PushSecrets ask for is at the provider, beside what the keeper left.
fn pushes(world: &World) -> Result<(), String> {
    for (namespace, name) in NAMESPACES.into_iter().flat_map(|namespace| [(namespace, "push"), (namespace, KEEPER)]) {
        let object = world.get(&PUSH_SECRET, namespace, name);
        let key = text(&object["spec"]["data"][0]["match"]["remoteRef"]["remoteKey"]);
        let mut pushed: BTreeMap<_, _> = world
            .state
            .lock()
            .pushed
            .iter()
            .filter(|((owner, key), _)| owner == namespace && key.starts_with(name))
            .map(|((_, key), value)| (key.clone(), String::from_utf8_lossy(value).into_owned()))
            .collect();
        let source = data(&world.get(&Resource::SECRET, namespace, "source")).remove("k");
        pushed.retain(|other, _| name != KEEPER || (other == key && source.is_some()));
        let is_listed = object["status"]["syncedPushSecrets"]["SecretStore/own"][key].is_object();
        match key {
            UNOWNED => require(!is_ready(&object) && !is_listed, &object, "its destination is not ours")?,
            _ if key.is_empty() || source.is_none() => {
                require(pushed.is_empty() && !is_ready(&object), &object, &format!("{pushed:?} are in {namespace}"))?
            }
            _ => require(
                is_ready(&object) && is_listed && pushed.len() == 1 && pushed.get(key) == source.as_ref(),
                &object,
                &format!("{pushed:?}"),
            )?,
        }
    }
    Ok(())
}
