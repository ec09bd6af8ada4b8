//! Secrets Manager and Parameter Store on moto, read through an assumed role. moto refuses nothing, so the relay does.

use serde_json::{Value, json};

use super::{Backend, Setup};
use crate::support::{
    CANARY, MOTO, Rig, base64,
    server::{Reply, Server},
};

pub const REGION: &str = "eu-west-1";
/// In moto's default account, where the tests put their secrets.
pub const ROLE: &str = "arn:aws:iam::123456789012:role/reader";

pub type SecretsManager = Aws<false>;
pub type ParameterStore = Aws<true>;

pub struct Aws<const PARAMETERS: bool> {
    pub setup: Setup,
}

pub fn refusal(code: &str) -> Reply {
    Reply::json(400, json!({ "__type": format!("com.amazonaws.service#{code}"), "message": CANARY }))
}

/// A `secretRef` whose secret key is the canary.
pub fn keys(rig: &Rig) -> Value {
    json!({ "accessKeyIDSecretRef": rig.secret("AKIDEXAMPLE\n"), "secretAccessKeySecretRef": rig.secret(CANARY) })
}

impl<const PARAMETERS: bool> Backend for Aws<PARAMETERS> {
    const HOLDS_BINARY: bool = !PARAMETERS;
    const HOLDS_EMPTY: bool = false;
    const LARGEST: usize = if PARAMETERS { 4096 } else { 65_536 };
    const OVER_A_PAGE: usize = if PARAMETERS { 30 } else { 105 };

    fn start() -> Self {
        let front = Server::relay(MOTO.url(), None);
        let (service, variable) = if PARAMETERS {
            ("ParameterStore", "AWS_SSM_ENDPOINT")
        } else {
            ("SecretsManager", "AWS_SECRETSMANAGER_ENDPOINT")
        };
        let rig = Rig::in_memory().with_variable("AWS_ENDPOINT_URL", MOTO.url()).with_variable(variable, &front.url);
        let provider = json!({ "aws": { "service": service, "region": REGION, "role": ROLE, "auth": { "secretRef": keys(&rig) } } });
        Self { setup: Setup { rig, front, provider } }
    }

    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn put(&self, name: &str, value: &[u8], team: &str) -> Value {
        let tags = json!([{ "Key": "team", "Value": team }]);
        match str::from_utf8(value) {
            Ok(text) if PARAMETERS => MOTO.ssm(
                REGION,
                "PutParameter",
                json!({ "Name": name, "Value": text, "Type": "SecureString", "Tags": tags }),
            ),
            Ok(text) => MOTO.secrets_manager(
                REGION,
                "CreateSecret",
                json!({ "Name": name, "SecretString": text, "Tags": tags }),
            ),
            Err(_) => {
                MOTO.secrets_manager(REGION, "CreateSecret", json!({ "Name": name, "SecretBinary": base64(value) }))
            }
        };
        json!({ "key": name })
    }

    fn forbidden(&self) -> String {
        self.setup.front.answer_all(refusal("AccessDeniedException"));
        "forbidden".into()
    }

    fn expire_logins(&self) {
        let old = self.setup.front.last("/").header("x-amz-security-token").to_owned();
        let expired = move |token: &str| (token == old).then(|| refusal("ExpiredTokenException"));
        self.setup.front.intercept(move |seen| expired(seen.header("x-amz-security-token")));
    }

    fn throttled() -> Reply {
        refusal("ThrottlingException")
    }
}
