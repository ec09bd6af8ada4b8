//! What is particular to the `aws` provider, on moto.

use std::process::Command;

use bursar_providers::ErrorClass::*;
use serde_json::{Value, json};

use crate::{
    backends::{
        Backend,
        aws::{ParameterStore, REGION, ROLE, SecretsManager, refusal},
    },
    support::{
        CANARY, MOTO, Rig, assert_fails,
        server::{Reply, Seen, Server},
        signing::sigv4_credential,
        unique,
    },
};

fn is(seen: &Seen, action: &str) -> bool {
    seen.header("x-amz-target").ends_with(&format!(".{action}"))
}

#[test]
fn requests_carry_a_signature_that_verifies() {
    let aws = SecretsManager::start();
    let reference = aws.put(&unique("signed"), b"v", "none");
    aws.setup.connect(json!({ "role": null })).get(reference).unwrap();
    let credential = sigv4_credential(&aws.setup.front.last("/"), CANARY).unwrap();
    assert!(credential.starts_with("AKIDEXAMPLE/") && credential.ends_with("/eu-west-1/secretsmanager/aws4_request"));
}

#[test]
fn secrets_manager_reads_stages_ids_and_tags_under_a_prefix() {
    let (aws, prefix) = (SecretsManager::start(), unique("team") + "/");
    let name = format!("{prefix}db");
    aws.put(&name, b"one", "web");
    let second = MOTO.secrets_manager(
        REGION,
        "PutSecretValue",
        json!({ "SecretId": name, "SecretString": r#"{"a.b":1.50,"a":{"b":2}}"# }),
    );
    let client = aws.setup.connect(json!({ "prefix": prefix }));
    assert_eq!(client.get(json!({ "key": "db", "version": "AWSPREVIOUS" })).unwrap(), "one");
    let id = format!("uuid/{}", second["VersionId"].as_str().unwrap());
    assert_eq!(client.get(json!({ "key": "db", "version": id, "property": "a.b" })).unwrap(), "1.5");
    assert_eq!(client.extract("db").unwrap(), json!({ "a.b": "1.50", "a": r#"{"b":2}"# }));
    assert_eq!(client.get(json!({ "key": "db", "metadataPolicy": "Fetch" })).unwrap(), r#"{"team":"web"}"#);
    assert_fails(client.get(json!({ "key": "absent", "metadataPolicy": "Fetch" })), Content, "does not exist");
    assert_eq!(
        client.names(json!({ "path": prefix, "name": { "regexp": "db" }, "tags": { "team": "web" } })),
        [name.as_str()]
    );

    MOTO.secrets_manager(REGION, "DeleteSecret", json!({ "SecretId": name }));
    assert_fails(client.get("db"), NotFound, "");
    let message = "You can't perform this operation on the secret because it was marked for deletion.";
    aws.setup
        .front
        .answer_next(1, Reply::json(400, json!({ "__type": "InvalidRequestException", "Message": message })));
    assert_fails(client.get("db"), NotFound, "");
    aws.setup.front.answer_next(1, refusal("InvalidRequestException"));
    assert_fails(client.get("db"), Misconfigured, "InvalidRequestException");
}

#[test]
fn a_batch_that_leaves_secrets_out_is_completed_or_fails() {
    let (aws, prefix) = (SecretsManager::start(), unique("batch"));
    let names = ["a", "b"].map(|suffix| format!("{prefix}/{suffix}"));
    names.iter().for_each(|name| drop(aws.put(name, b"v", "none")));
    let (client, search) = (aws.client(), json!({ "path": prefix, "name": { "regexp": "" } }));
    assert_eq!((client.names(search.clone()), client.calls("GetSecretValue")), (names.to_vec(), 0));

    let partial =
        json!({ "SecretValues": [{ "Name": names[0], "SecretString": "v" }], "Errors": [{ "SecretId": names[1] }] });
    let with_single_reads_refused_as = |code: &'static str| {
        let partial = partial.clone();
        aws.setup.front.intercept(move |seen| match is(seen, "BatchGetSecretValue") {
            true => Some(Reply::json(200, partial.clone())),
            false => is(seen, "GetSecretValue").then(|| refusal(code)),
        });
        client.find(search.clone())
    };
    assert_fails(with_single_reads_refused_as("DecryptionFailure"), Denied, &names[1]);
    assert_eq!(with_single_reads_refused_as("ResourceNotFoundException").unwrap(), json!({ &names[0]: "v" }));

    aws.setup.front.intercept(|seen| is(seen, "BatchGetSecretValue").then(|| refusal("AccessDeniedException")));
    let before = client.calls("BatchGet");
    (0..2).for_each(|_| assert_eq!(client.names(search.clone()), names));
    assert_eq!(client.calls("BatchGet"), before + 1);
}

#[test]
fn parameter_store_reads_versions_and_falls_back_to_describing() {
    let (aws, path) = (ParameterStore::start(), format!("/{}", unique("app")));
    let name = format!("{path}/db/password");
    aws.put(&name, b"one", "web");
    MOTO.ssm(
        REGION,
        "PutParameter",
        json!({ "Name": name, "Value": "two", "Type": "SecureString", "Overwrite": true }),
    );
    let client = aws.client();
    let get = |version| client.get(json!({ "key": name, "version": version }));
    assert_eq!([get(""), get("1")].map(Result::unwrap), ["two", "one"]);
    assert_fails(get("9"), Misconfigured, "ParameterVersionNotFound");
    assert_eq!(client.get(json!({ "key": name, "metadataPolicy": "Fetch", "property": "team" })).unwrap(), "web");
    aws.setup.front.intercept(|seen| is(seen, "GetParametersByPath").then(|| refusal("AccessDeniedException")));
    assert_eq!(client.find(json!({ "path": path, "name": { "regexp": "password" } })).unwrap(), json!({ name: "two" }));
}

#[test]
fn a_service_account_assumes_its_role_and_then_the_chain() {
    let (aws, sts) = (SecretsManager::start(), Server::relay(MOTO.url(), None));
    let rig = aws.setup.rig.cluster_scoped().with_variable("AWS_STS_ENDPOINT", &sts.url);
    let role = |name: &str| ROLE.replace("reader", name);
    rig.account("app", json!({ "eks.amazonaws.com/role-arn": role("first") }));
    let provider = aws.setup.changed(json!({
        "auth": { "jwt": { "serviceAccountRef": { "name": "app", "audiences": ["extra"] } } },
        "additionalRoles": [role("second")],
        "externalID": "outside",
        "sessionTagsPolicy": "Custom",
        "customSessionTags": { "esoNamespace": "forged", "cost": "web" },
        "transitiveTagKeys": ["cost"],
    }));
    assert_eq!(rig.connect(provider).get(aws.put(&unique("chained"), b"v", "none")).unwrap(), "v");
    let [first, second, last] = &sts.seen()[..] else { panic!("expected three calls to STS") };
    assert_eq!([first, second, last].map(|call| call.field("RoleArn")), ["first", "second", "reader"].map(role));
    assert_eq!(first.field("WebIdentityToken"), format!("{}/app/sts.amazonaws.com,extra", rig.namespace));
    assert_eq!([second, last].map(|call| call.field("ExternalId")), ["", "outside"]);
    let tags: Value = (1..=4)
        .map(|n| (last.field(&format!("Tags.member.{n}.Key")), last.field(&format!("Tags.member.{n}.Value"))))
        .collect();
    let expected = json!({ "cost": "web", "esoNamespace": rig.namespace, "esoStoreName": "store", "esoStoreKind": "ClusterSecretStore" });
    assert_eq!((tags, last.field("TransitiveTagKeys.member.1")), (expected, "cost".into()));

    sts.answer_all(Reply::new(
        403,
        format!("<ErrorResponse><Error><Code>AccessDenied</Code><Message>{CANARY}</Message>"),
    ));
    assert_fails(
        rig.connect(aws.setup.provider.clone()).validate(),
        Denied,
        "role/reader: AWS STS answered 403 Forbidden: AccessDenied",
    );
    let unbound = json!({ "auth": { "jwt": { "serviceAccountRef": rig.account("bare", json!({})) } } });
    assert_fails(aws.setup.connect(unbound).validate(), Misconfigured, "eks.amazonaws.com/role-arn");
}

/// The SDK reads the process's own variables, so the test runs itself again with nothing but these.
#[test]
fn the_operators_identity_serves_only_those_who_may_use_it() {
    if std::env::var("AWS_SECRET_ACCESS_KEY").as_deref() != Ok(CANARY) {
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", "aws::the_operators_identity_serves_only_those_who_may_use_it"]).env_clear();
        again.envs([
            ("AWS_ACCESS_KEY_ID", "OPERATOR"),
            ("AWS_SECRET_ACCESS_KEY", CANARY),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        let output = String::from_utf8(again.output().unwrap().stdout).unwrap();
        return assert!(output.contains("1 passed"), "{output}");
    }
    let service = Server::start(|_| Reply::json(200, json!({ "SecretString": "v" })));
    let rig = Rig::in_memory().with_variable("AWS_ENDPOINT_URL", &service.url).with_variable("AWS_REGION", REGION);
    let get = |rig: &Rig| rig.connect(json!({ "aws": { "service": "SecretsManager" } })).get("k");
    assert_fails(get(&rig), Misconfigured, "--ambient-identity-namespaces");
    assert!(service.seen().is_empty());
    for allowed in [rig.cluster_scoped(), rig.with_ambient_identity()] {
        assert_eq!(get(&allowed).unwrap(), "v");
        assert!(sigv4_credential(&service.last("/"), CANARY).unwrap().starts_with("OPERATOR/"));
    }
}
