//! moto, a third party's stand-in for AWS. It accepts any credentials, and each region starts empty.

use std::process::Command;

use serde_json::Value;

use crate::{Process, Scratch, block_on, free_port, http::Client, tool};

pub struct Moto {
    url: String,
    client: reqwest::Client,
    _process: Process,
    _scratch: Scratch,
}

impl Moto {
    pub fn start() -> Self {
        let (scratch, port) = (Scratch::new(), free_port());
        let url = format!("http://127.0.0.1:{port}");
        let mut command = Command::new(tool("moto_server"));
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        let mut process = Process::spawn(&command, scratch.path().join("moto.log"));
        let probe = Client::new(&url, "", None);
        process.await_ready("moto to answer", || probe.is_ok("/moto-api/data.json"));
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("a client can be built");
        Self { url, client, _process: process, _scratch: scratch }
    }

    /// Without a trailing slash. It serves every service, so it suits `AWS_ENDPOINT_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A Secrets Manager action that must succeed. Returns its result.
    #[track_caller]
    pub fn secrets_manager(&self, region: &str, action: &str, input: Value) -> Value {
        self.call(region, "secretsmanager", &format!("secretsmanager.{action}"), input)
    }

    /// The same for Parameter Store.
    #[track_caller]
    pub fn ssm(&self, region: &str, action: &str, input: Value) -> Value {
        self.call(region, "ssm", &format!("AmazonSSM.{action}"), input)
    }

    #[track_caller]
    fn call(&self, region: &str, service: &str, target: &str, input: Value) -> Value {
        // moto takes the region and the service from the signature's scope, and checks nothing else in it.
        let scope = format!("AWS4-HMAC-SHA256 Credential=test/20260101/{region}/{service}/aws4_request, Signature=0");
        let request = self.client.post(&self.url).header("authorization", scope).header("x-amz-target", target);
        let request = request.header("content-type", "application/x-amz-json-1.1").body(input.to_string());
        let answer = block_on(async {
            let response = request.send().await?;
            reqwest::Result::Ok((response.status(), response.text().await?))
        });
        let (status, text) = answer.expect("moto answers");
        assert!(status.is_success(), "{target}: {status} {text}");
        serde_json::from_str(&text).unwrap_or_default()
    }
}
