//! Where a setting comes from: its flag, else `BURSAR_<FLAG>`, else the settings file, else its default.
//!
//! The flags of `run` are the one definition of every setting. The file only replaces their defaults, in each
//! command that has them.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use clap::{
    Arg, ArgAction, Command, CommandFactory, FromArgMatches,
    error::{ContextKind, ErrorKind},
};

use crate::{cli::Cli, retired};

const DEFAULT_FILE: &str = "config.toml";

/// Each setting's values, as they would be typed after its flag.
type Defaults = BTreeMap<String, Vec<String>>;

pub fn parse() -> Result<Cli> {
    let known = setting_names();
    check_environment(&known)?;
    let early = command(&known, &Defaults::new()).ignore_errors(true).get_matches();
    let named = early.get_one::<PathBuf>("config").cloned();
    let defaults = match named.or_else(|| Some(PathBuf::from(DEFAULT_FILE)).filter(|path| path.exists())) {
        Some(path) => {
            let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            read_defaults(&text, &known).with_context(|| path.display().to_string())?
        }
        None => Defaults::new(),
    };
    let matches = command(&known, &defaults).try_get_matches().or_else(|error| -> Result<_> {
        let unknown = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::UnknownArgument);
        refuse_if_retired(unknown.map(ToString::to_string).unwrap_or_default().trim_start_matches('-'))?;
        error.exit()
    });
    Ok(Cli::from_arg_matches(&matches?)?)
}

fn refuse_if_retired(name: &str) -> Result<()> {
    retired::explain(name).map_or(Ok(()), |why| bail!(why))
}

fn settings(root: &Command) -> impl Iterator<Item = &Arg> {
    root.get_arguments().chain(root.find_subcommand("run").into_iter().flat_map(Command::get_arguments))
}

fn setting_names() -> Vec<String> {
    settings(&Cli::command()).filter_map(Arg::get_long).map(Into::into).collect()
}

fn variable(setting: &str) -> String {
    format!("BURSAR_{}", setting.replace('-', "_").to_uppercase())
}

fn command(known: &[String], defaults: &Defaults) -> Command {
    let layer = |mut arg: Arg| {
        let Some(name) = arg.get_long().filter(|long| known.iter().any(|name| name == long)).map(str::to_owned) else {
            return arg;
        };
        // As in Go: `--flag` is true, and `--flag=false` turns off what is on by default.
        if matches!(arg.get_action(), ArgAction::SetTrue) {
            let default = arg.get_default_values().first().cloned().unwrap_or("false".into());
            arg = arg.action(ArgAction::Set).num_args(0..=1).require_equals(true).default_missing_value("true");
            arg = arg.default_value(default).value_name("BOOL").hide_possible_values(true);
        }
        if let Some(values) = defaults.get(&name) {
            arg = arg.default_values(values);
        }
        arg.env(variable(&name)).hide_env(true)
    };
    Cli::command().mut_args(layer).mut_subcommands(|command| command.mut_args(layer))
}

fn read_defaults(text: &str, known: &[String]) -> Result<Defaults> {
    let root = Cli::command();
    let mut defaults = Defaults::new();
    for (key, value) in text.parse::<toml::Table>()? {
        let name = key.replace('_', "-");
        let Some(arg) = settings(&root).find(|arg| arg.get_long() == Some(&name) && name != "config") else {
            refuse_if_retired(&name)?;
            bail!("unknown setting {key:?}{}", suggestion(&name, known.iter().cloned()));
        };
        let items = match value {
            toml::Value::Array(items) if matches!(arg.get_action(), ArgAction::Append) => items,
            single => vec![single],
        };
        let texts = items.into_iter().map(|item| match item {
            toml::Value::String(text) => Ok(text),
            toml::Value::Array(_) | toml::Value::Table(_) => bail!("{key} takes a single value"),
            other => Ok(other.to_string()),
        });
        let texts = texts.collect::<Result<Vec<_>>>()?;
        // clap would take a bad default for a bug in the program.
        let flags = texts.iter().map(|text| format!("--{name}={text}"));
        if let Err(error) = command(known, &Defaults::new())
            .try_get_matches_from(["bursar".into(), "run".into()].into_iter().chain(flags))
        {
            let error = error.to_string();
            bail!("{key}: {}", error.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "));
        }
        defaults.insert(name, texts);
    }
    Ok(defaults)
}

fn check_environment(known: &[String]) -> Result<()> {
    // Kubernetes sets variables with these words for a Service whose name starts with `bursar`.
    let is_ours = |name: &String| {
        name.starts_with("BURSAR_") && !["_SERVICE_", "_PORT", "BURSAR_TEST_"].iter().any(|word| name.contains(word))
    };
    let variables = || known.iter().map(|name| variable(name));
    let mut set = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_ours);
    match set.find(|name| !variables().any(|known| known == *name)) {
        Some(name) => {
            refuse_if_retired(&name["BURSAR_".len()..].replace('_', "-").to_lowercase())?;
            bail!("unknown setting {name} in the environment{}", suggestion(&name, variables()))
        }
        None => Ok(()),
    }
}

fn suggestion(name: &str, known: impl Iterator<Item = String>) -> String {
    let nearest =
        known.map(|other| (strsim::levenshtein(name, &other), other)).min().filter(|(distance, _)| *distance <= 3);
    nearest.map_or(String::new(), |(_, other)| format!("; did you mean {other}?"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shipped_file_holds_every_setting_at_its_default() {
        let (known, text) = (setting_names(), include_str!("../config.toml"));
        let defaults = read_defaults(text, &known).unwrap();
        for arg in settings(&command(&known, &Defaults::new())).filter(|arg| arg.get_id() != "config") {
            let name = arg.get_long().unwrap();
            let built_in: Vec<_> = arg.get_default_values().iter().map(|value| value.to_str().unwrap()).collect();
            match defaults.get(name) {
                Some(values) => assert_eq!(values.join(","), built_in.join(","), "{name}"),
                None => assert!(built_in.is_empty() && text.contains(&format!("\n# {name} = ")), "{name} is missing"),
            }
        }
    }

    #[test]
    fn bad_files_name_the_setting() {
        for (text, expected) in [
            ("client-qps = 50", "client-qps is an upstream setting that does not apply to bursar: requests are"),
            ("concurent = 4", "unknown setting \"concurent\"; did you mean concurrent?"),
            ("concurrent = \"many\"", "concurrent: invalid value 'many'"),
            ("concurrent = [1, 2]", "concurrent takes a single value"),
            ("enable-flood-gate = \"perhaps\"", "enable-flood-gate: invalid value 'perhaps'"),
        ] {
            let error = read_defaults(text, &setting_names()).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn file_saved_on_windows_reads_the_same() {
        let defaults =
            read_defaults("\u{feff}concurrent = 4\r\ncontroller_class = \"x\"\r\n", &setting_names()).unwrap();
        assert_eq!(
            defaults,
            [("concurrent".into(), vec!["4".into()]), ("controller-class".into(), vec!["x".into()])].into()
        );
    }
}
