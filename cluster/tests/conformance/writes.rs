//! Creating, updating and deleting.

use super::*;

fn spec(key: &str) -> Value {
    json!({"spec": {"dataFrom": [{"extract": {"key": key}}]}})
}

fn owned_by(owners: &[&Value]) -> Value {
    let reference = |owner: &&Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]});
    json!({"metadata": {"ownerReferences": Value::from_iter(owners.iter().map(reference))}})
}

/// The names under `pointer` that `manager` owns.
fn owned(object: &Value, manager: &str, pointer: &str) -> Vec<String> {
    let entries = object["metadata"]["managedFields"].as_array().unwrap().iter();
    let fields =
        entries.filter(|entry| entry["manager"] == manager).filter_map(|entry| entry["fieldsV1"].pointer(pointer));
    let steps = fields.flat_map(|fields| fields.as_object().unwrap().keys());
    steps.filter_map(|step| step.strip_prefix("f:")).map(String::from).collect()
}

pub fn creating_sets_identity_and_needs_a_free_name_and_a_namespace(it: &Subject) {
    let content =
        json!({"metadata": {"labels": {}}, "data": {"a": "b2xk", "b": "a2Vw\ndA=="}, "stringData": {"a": "new"}});
    let secret = it.create(SECRET, "a", content).unwrap();
    assert_eq!(secret["data"], json!({"a": "bmV3", "b": "a2VwdA=="}));
    assert_eq!((&secret["type"], secret.get("stringData")), (&json!("Opaque"), None));
    let metadata = &secret["metadata"];
    assert!(metadata["uid"].is_string() && metadata["creationTimestamp"].as_str().unwrap().len() == 20);
    assert_eq!((metadata.get("labels"), metadata.get("generation")), (None, None));
    assert_eq!(it.get(SECRET, "a"), Some(secret));
    assert_eq!(class(it.create(SECRET, "a", json!({}))), ErrorClass::AlreadyExists);

    let generated = it.write(SECRET, "", "creator", Write::Create(bytes(json!({"metadata": {"generateName": "g-"}}))));
    assert_eq!(generated.unwrap()["metadata"]["name"].as_str().unwrap().len(), 7);
    let homeless = Write::Create(object(SECRET, "a", json!({})));
    let error = block_on(it.cluster.write(SECRET.at("absent", "a"), "creator", homeless)).unwrap_err();
    assert_eq!(error.message, r#"cannot create secrets in namespace "absent": namespace "absent" not found"#);
    let namespace = it.get(&Resource::NAMESPACE, &it.namespace).unwrap();
    assert_eq!(namespace["metadata"]["labels"], json!({"kubernetes.io/metadata.name": it.namespace}));
}

pub fn stale_versions_and_uids_conflict(it: &Subject) {
    let stale = it.create(CONFIG_MAP, "a", json!({})).unwrap();
    let current = it.merge(CONFIG_MAP, "a", json!({"data": {"k": "v"}})).unwrap();
    let mut stranger = current.clone();
    stranger["metadata"]["uid"] = "another".into();
    let guarded = json!({"metadata": {"resourceVersion": stale["metadata"]["resourceVersion"]}, "data": {"k": "w"}});
    assert_eq!(class(it.merge(CONFIG_MAP, "a", guarded)), ErrorClass::Conflict);
    for seen in [&stale, &stranger] {
        assert_eq!(class(it.write(CONFIG_MAP, "a", "m", Write::Replace(bytes(seen.clone())))), ErrorClass::Conflict);
        assert_eq!(class(it.delete(CONFIG_MAP, seen)), ErrorClass::Conflict);
    }
    it.delete(CONFIG_MAP, &current).unwrap();
    assert_eq!(class(it.delete(CONFIG_MAP, &current)), ErrorClass::NotFound);
    assert_eq!(class(it.merge(CONFIG_MAP, "a", json!({}))), ErrorClass::NotFound);
}

pub fn a_write_that_changes_nothing_keeps_the_version(it: &Subject) {
    let content = json!({"data": {"k": "dg=="}});
    let apply = || Write::Apply(object(SECRET, "a", content.clone()));
    let stored = it.write(SECRET, "a", "m", apply()).unwrap();
    for write in [apply(), Write::Merge(bytes(content.clone())), Write::Replace(bytes(stored.clone()))] {
        assert_eq!(it.write(SECRET, "a", "m", write).unwrap(), stored);
    }
}

pub fn status_and_spec_are_written_apart(it: &Subject) {
    let both = |key: &str| json!({"spec": spec(key)["spec"], "status": {"syncedResourceVersion": key}});
    let summary = |object: Value| {
        let fields = ["/spec/dataFrom/0/extract/key", "/status/syncedResourceVersion", "/metadata/generation"];
        Value::from_iter(fields.map(|field| object.pointer(field).cloned()))
    };
    let status = |patch| {
        let address = EXTERNAL_SECRET.at(&it.namespace, "a").sub(Subresource::Status);
        block_on(it.cluster.write(address, "m", Write::Merge(bytes(patch)))).map(|json| parse(&json))
    };
    let created = it.create(&EXTERNAL_SECRET, "a", both("one")).unwrap();
    assert_eq!(summary(created.clone()), json!(["one", null, 1]));
    assert_eq!(summary(status(both("two")).unwrap()), json!(["one", "two", 1]));
    let labelled = it.merge(&EXTERNAL_SECRET, "a", json!({"metadata": {"labels": {"a": "b"}}})).unwrap();
    assert_eq!(summary(labelled), json!(["one", "two", 1]));
    let edited = it.merge(&EXTERNAL_SECRET, "a", both("three")).unwrap();
    assert_eq!(summary(edited.clone()), json!(["three", "two", 2]));
    assert_eq!(version(&status(both("two")).unwrap()), version(&edited));
    let stale = json!({"metadata": {"resourceVersion": created["metadata"]["resourceVersion"]}, "status": {}});
    assert_eq!(class(status(stale)), ErrorClass::Conflict);
    let unguarded = Write::Replace(object(&EXTERNAL_SECRET, "a", spec("four")));
    assert_eq!(class(it.write(&EXTERNAL_SECRET, "a", "m", unguarded)), ErrorClass::Invalid);
}

pub fn invalid_content_is_refused_without_being_quoted(it: &Subject) {
    for (content, cause) in [
        (json!({"stringData": {"a b": "CANARY"}}), "data[a b]: invalid value"),
        (json!({"stringData": {"..a": "CANARY"}}), "data[..a]: invalid value"),
        (json!({"stringData": {"a": "CANARY".repeat(180_000)}}), "data: too long"),
        (json!({"metadata": {"labels": {"a": "CANARY!"}}}), "metadata.labels: invalid value"),
        (json!({"metadata": {"annotations": {"a b": "CANARY"}}}), "metadata.annotations: invalid value"),
        (json!({"type": "kubernetes.io/tls", "stringData": {"tls.crt": "CANARY"}}), "data[tls.key]: required value"),
        (
            json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "CANARY"}}),
            "data[.dockerconfigjson]: invalid value",
        ),
        (json!({"data": {"a": "CANARY!"}}), ""),
        (json!({"stringData": {"a": ["CANARY"]}}), ""),
        (json!({"metadata": {"namespace": "elsewhere"}}), ""),
    ] {
        let Error { class, message } = it.create(SECRET, "a", content).unwrap_err();
        assert!(class == ErrorClass::Invalid && message.ends_with(cause) && !message.contains("CANARY"), "{message}");
    }
    assert_eq!(class(it.create(SECRET, "Upper", json!({}))), ErrorClass::Invalid);
}

pub fn immutable_fields_stay(it: &Subject) {
    it.create(SECRET, "a", json!({"immutable": true, "stringData": {"k": "v"}})).unwrap();
    for (field, value) in [("type", json!("other")), ("immutable", json!(false)), ("data", json!({"k": "dw=="}))] {
        let error = it.merge(SECRET, "a", json!({field: value})).unwrap_err();
        assert!(error.message.ends_with(&format!("{field}: field is immutable")), "{error}");
    }
    it.merge(SECRET, "a", json!({"metadata": {"labels": {"still": "editable"}}})).unwrap();
}

pub fn updaters_own_the_keys_that_they_changed(it: &Subject) {
    let content = json!({"metadata": {"labels": {"l": "1"}}, "data": {"a": "1", "b": "1", "c": "1"}});
    it.create(CONFIG_MAP, "a", content).unwrap();
    let mut patched = it.merge(CONFIG_MAP, "a", json!({"data": {"a": "1", "b": "2", "c": null, "d": "2"}})).unwrap();
    assert_eq!(owned(&patched, "creator", "/f:data"), ["a"]);
    assert_eq!(owned(&patched, "creator", "/f:metadata/f:labels"), ["l"]);
    assert_eq!(owned(&patched, "patcher", "/f:data"), ["b", "d"]);

    patched["metadata"]["managedFields"].take();
    patched["data"]["d"] = "3".into();
    let replaced = it.write(CONFIG_MAP, "a", "creator", Write::Replace(bytes(patched))).unwrap();
    assert_eq!(owned(&replaced, "creator", "/f:data"), ["a", "d"]);
    assert_eq!(owned(&replaced, "patcher", "/f:data"), ["b"]);
}

pub fn apply_takes_fields_by_force_and_removes_what_it_stops_sending(it: &Subject) {
    let [first, second] = ["first", "second"].map(|name| it.create(CONFIG_MAP, name, json!({})).unwrap());
    let with_data = |owners: &[&Value], data| json!({"metadata": owned_by(owners)["metadata"], "data": data});
    it.create(CONFIG_MAP, "a", with_data(&[&first], json!({"theirs": "1", "shared": "1", "taken": "1"}))).unwrap();
    let apply = |content| it.write(CONFIG_MAP, "a", "applier", Write::Apply(object(CONFIG_MAP, "a", content))).unwrap();

    let applied = apply(with_data(&[&second], json!({"shared": "1", "taken": "2", "mine": "2"})));
    assert_eq!(applied["data"], json!({"theirs": "1", "shared": "1", "taken": "2", "mine": "2"}));
    assert_eq!(applied["metadata"]["ownerReferences"].as_array().unwrap().len(), 2);
    assert_eq!(owned(&applied, "creator", "/f:data"), ["shared", "theirs"]);
    assert_eq!(owned(&applied, "applier", "/f:data"), ["mine", "shared", "taken"]);

    let withdrawn = apply(json!({}));
    assert_eq!(withdrawn["data"], json!({"theirs": "1", "shared": "1"}));
    assert_eq!(withdrawn["metadata"]["ownerReferences"], owned_by(&[&first])["metadata"]["ownerReferences"]);
}

pub fn finalizers_hold_a_deletion(it: &Subject) {
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    it.create(&EXTERNAL_SECRET, "a", spec("k")).unwrap();
    let held = it.merge(&EXTERNAL_SECRET, "a", finalizers(&["a.io/hold"])).unwrap();
    it.delete(&EXTERNAL_SECRET, &held).unwrap();
    let deleting = it.get(&EXTERNAL_SECRET, "a").unwrap();
    assert!(deleting["metadata"]["deletionTimestamp"].is_string() && deleting["metadata"]["generation"] == 2);
    assert_eq!(class(it.merge(&EXTERNAL_SECRET, "a", finalizers(&["a.io/hold", "a.io/new"]))), ErrorClass::Invalid);
    it.merge(&EXTERNAL_SECRET, "a", finalizers(&[])).unwrap();
    assert_eq!(it.get(&EXTERNAL_SECRET, "a"), None);
}

pub fn dependants_go_with_their_last_owner(it: &Subject) {
    let [first, second] = ["first", "second"].map(|name| it.create(CONFIG_MAP, name, json!({})).unwrap());
    let child = it.create(CONFIG_MAP, "child", owned_by(&[&first])).unwrap();
    it.create(SECRET, "grandchild", owned_by(&[&child])).unwrap();
    it.create(SECRET, "shared", owned_by(&[&first, &second])).unwrap();
    it.delete(CONFIG_MAP, &first).unwrap();
    it.await_gone(SECRET, "grandchild");
    it.create(SECRET, "late", owned_by(&[&first])).unwrap();
    it.await_gone(SECRET, "late");
    assert!(it.get(SECRET, "shared").is_some());
    it.delete(CONFIG_MAP, &second).unwrap();
    it.await_gone(SECRET, "shared");
}

pub fn a_deleted_namespace_takes_its_objects_along(it: &Subject) {
    it.create(SECRET, "loose", json!({})).unwrap();
    it.create(SECRET, "held", json!({"metadata": {"finalizers": ["a.io/hold"]}})).unwrap();
    it.delete(&Resource::NAMESPACE, &it.get(&Resource::NAMESPACE, &it.namespace).unwrap()).unwrap();
    it.await_gone(SECRET, "loose");
    assert_eq!(it.get(&Resource::NAMESPACE, &it.namespace).unwrap()["status"]["phase"], "Terminating");
    let error = it.create(SECRET, "new", json!({})).unwrap_err();
    assert!(error.class == ErrorClass::Forbidden && error.message.ends_with("is being deleted"), "{error}");
    it.merge(SECRET, "held", json!({"metadata": {"finalizers": null}})).unwrap();
    it.await_gone(&Resource::NAMESPACE, &it.namespace);
}

pub fn a_new_crd_is_served(it: &Subject) {
    let definitions = Resource::new(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
        Scope::Cluster,
    );
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "zoo.example",
        "scope": "Cluster",
        "names": {"kind": "Goose", "plural": "geese"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    });
    it.create(&definitions, "geese.zoo.example", json!({"spec": spec})).unwrap();
    let goose = Resource::new("zoo.example/v1", "Goose", "geese", Scope::Cluster);
    eventually("the kind", || block_on(it.cluster.discover("zoo.example/v1")).unwrap().contains(&goose));
    let created = it.create(&goose, "a", json!({"status": {"kept": true}})).unwrap();
    assert_eq!((&created["status"]["kept"], created["metadata"].get("namespace")), (&json!(true), None));
}
