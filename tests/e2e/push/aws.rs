//! PushSecrets on moto: one PushSecret, both of AWS's services, each policy.

use bursar_testbed::{Moto, eventually};
use serde_json::{Value, json};

use super::{entry, recorded};
use crate::harness::{ES, Scene};

const REGION: &str = "eu-west-1";

/// The names and values in Secrets Manager and in Parameter Store.
fn contents(moto: &Moto) -> [Value; 2] {
    let secrets = moto.secrets_manager(REGION, "ListSecrets", json!({}));
    let secrets = secrets["SecretList"].as_array().unwrap().iter().map(|secret| {
        let found = moto.secrets_manager(REGION, "GetSecretValue", json!({"SecretId": secret["Name"]}));
        let binary = || crate::harness::data_of(&json!({"data": {"v": found["SecretBinary"]}}))["v"].clone();
        (secret["Name"].as_str().unwrap().to_owned(), found.get("SecretString").cloned().unwrap_or_else(binary))
    });
    let parameters = moto.ssm(REGION, "GetParametersByPath", json!({"Path": "/app", "Recursive": true}));
    let parameters = parameters["Parameters"].as_array().unwrap().iter();
    [
        secrets.collect(),
        parameters.map(|one| (one["Name"].as_str().unwrap().to_owned(), one["Value"].clone())).collect(),
    ]
}

#[test]
fn both_services_follow_each_policy() {
    let (moto, mut scene) = (Moto::start(), Scene::new("push-aws"));
    scene.variables.push(("AWS_ENDPOINT_URL", moto.url().into()));
    scene.apply("{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {id: AKID, key: canary-key}}");
    for service in ["SecretsManager", "ParameterStore"] {
        let keys = json!({"accessKeyIDSecretRef": {"name": "keys", "key": "id"}, "secretAccessKeySecretRef": {"name": "keys", "key": "key"}});
        let aws = json!({"service": service, "region": REGION, "auth": {"secretRef": keys}});
        let metadata =
            json!({"name": service.to_lowercase(), "namespace": scene.namespace, "labels": {"cloud": "aws"}});
        scene.apply_value(
            json!({"apiVersion": ES, "kind": "SecretStore", "metadata": metadata, "spec": {"provider": {"aws": aws}}}),
        );
    }
    moto.secrets_manager(REGION, "CreateSecret", json!({"Name": "/app/theirs", "SecretString": "canary-theirs"}));
    moto.ssm(REGION, "PutParameter", json!({"Name": "/app/theirs", "Value": "canary-theirs", "Type": "String"}));
    scene.start(&[]);
    let apply = |update: &str, deletion: &str, keys: &[&str]| {
        let data: Vec<_> = keys.iter().map(|key| entry("a", key, "")).collect();
        let stores = json!([{"labelSelector": {"matchLabels": {"cloud": "aws"}}}]);
        scene.apply_push(
            "aws",
            json!({"updatePolicy": update, "deletionPolicy": deletion, "secretStoreRefs": stores, "data": data}),
        );
    };
    let both = |ours: Option<&str>| {
        let all: Value =
            ours.map(|value| ("/app/ours", value)).into_iter().chain([("/app/theirs", "canary-theirs")]).collect();
        [all.clone(), all]
    };
    let delete = || {
        scene.remove("PushSecret", "aws");
        scene.await_gone("PushSecret", "aws");
    };

    scene.apply_source("source", json!({"a": "canary-1"}));
    apply("Replace", "Delete", &["/app/ours", "/app/theirs"]);
    scene.await_refusal("aws", "secret not managed by external-secrets");
    assert_eq!(contents(&moto), both(Some("canary-1")));
    scene.apply_source("source", json!({"a": "canary-2"}));
    eventually("the new value, although another entry fails", || contents(&moto) == both(Some("canary-2")));

    apply("IfNotExists", "Delete", &["/app/ours", "/app/theirs"]);
    assert_eq!(
        recorded(&scene.await_pushed("aws")),
        ["SecretStore/parameterstore /app/ours", "SecretStore/secretsmanager /app/ours"]
    );
    delete();
    assert_eq!(contents(&moto), both(None));

    // Secrets Manager still holds the name, for its recovery window.
    scene.apply_source("source", json!({"a": "canary-3"}));
    apply("Replace", "None", &["/app/ours"]);
    scene.await_pushed("aws");
    delete();
    assert_eq!(contents(&moto), both(Some("canary-3")));
}
