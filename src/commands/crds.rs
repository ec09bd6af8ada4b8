//! `bursar crds`.

use std::io::{self, Write};

use clap::Args;
use serde_json::json;

use super::Verdict;
use crate::output::{self, Format};

#[derive(Args)]
pub struct Arguments {
    /// YAML documents, or a List in JSON
    #[arg(short, long, default_value = "yaml", value_name = "FORMAT")]
    output: Format,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Verdict> {
    let crds = bursar_api::crds::all();
    if arguments.output == Format::Json {
        output::document(Format::Json, &json!({"apiVersion": "v1", "kind": "List", "items": crds}))?;
        return Ok(Verdict::Fine);
    }
    for crd in crds {
        io::stdout().write_all(b"---\n")?;
        output::document(Format::Yaml, &crd)?;
    }
    Ok(Verdict::Fine)
}
