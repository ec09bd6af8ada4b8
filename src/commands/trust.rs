//! `bursar trust`: asks a daemon for the anchors of ClusterTrustBundles.

use std::io::{self, Write};

use anyhow::{Result, bail};
use bursar_decisions::Time;
use bursar_trust::Anchors;
use clap::Args;
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{
    Verdict,
    origin::{self, From, Origin, Refusal},
};
use crate::{
    admin::trust::Question,
    output::{self, Format},
};

#[derive(Args)]
#[command(mut_arg("from", |from| from.value_name("URL").help("A daemon's admin URL [default: that of --admin-addr]")))]
pub struct Arguments {
    #[command(flatten)]
    question: Question,
    /// PEM, or a document that also describes each anchor
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    from: From,
}

pub fn run(arguments: &Arguments) -> Result<Verdict> {
    arguments.question.clone().lookup()?;
    let Origin::Daemon(daemon) = arguments.from.open()? else {
        bail!("the log holds no certificates, so --from must be a running daemon's admin URL");
    };
    let pem = match daemon.get("trust", &arguments.question) {
        Ok(body) => io::read_to_string(body)?,
        Err(error) => {
            let refusal: Refusal = error.downcast()?;
            if ![StatusCode::NOT_FOUND, StatusCode::UNPROCESSABLE_ENTITY].contains(&refusal.status) {
                bail!(refusal);
            }
            origin::warn(&[refusal.reason]);
            return Ok(Verdict::Finding);
        }
    };
    let anchors = Anchors::from_pem(pem.as_bytes())?;
    if arguments.output == Format::Text {
        io::stdout().write_all(pem.as_bytes())?;
        return Ok(Verdict::Fine);
    }
    let described = anchors.iter().map(|anchor| {
        let [not_before, not_after] =
            [anchor.not_before, anchor.not_after].map(|at| Time::from_seconds(at).to_string());
        let digest = hex::encode(anchor.digest);
        json!({"sha256": digest, "subject": anchor.subject, "notBefore": not_before, "notAfter": not_after})
    });
    output::document(arguments.output, &json!({"anchors": Value::from_iter(described), "pem": pem}))?;
    Ok(Verdict::Fine)
}
