//! The verdict on one object, from how the operator fared with it and what it would have written.

use std::sync::LazyLock;

use bursar_decisions::Cause;
use bursar_history::{Diagnosis, Health, Object};
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::change::{Action, Change};

/// How the operator's messages mark what it does not do while it only looks.
const LEFT_OUT: &str = "left out: ";
const MOST_TARGETS_SHOWN: usize = 3;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Unsupported,
    Fails,
    Differs,
    /// It could be compared only by running a generator or writing to a provider.
    Unchecked,
    /// The same, but for what a template makes anew each time.
    Random,
    Same,
}

#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub object: Object,
    pub verdict: Outcome,
    pub reason: String,
    pub targets: Vec<Change>,
}

impl Finding {
    /// `live` is the object as the cluster holds it.
    pub fn of(
        object: Object,
        live: &Value,
        standing: Option<(Health, Option<Diagnosis>)>,
        mut targets: Vec<Change>,
    ) -> Self {
        targets.iter_mut().filter(|change| change.is_unrepeatable).for_each(|change| set_random_aside(change, live));
        let wrote = !targets.is_empty();
        targets.retain(|change| change.is_difference() || !change.random.is_empty());
        let kind = format!("{:?}", object.kind);
        let (verdict, reason) = match standing {
            None if kind == "Bundle" => (Outcome::Unsupported, "Bundles are served only with --trust-namespace".into()),
            None => (Outcome::Unsupported, format!("the settings turn {kind}s off")),
            Some((Health::Unserved, _)) => (
                Outcome::Unsupported,
                "it has another class, or none; see --controller-class and --require-controller-class".into(),
            ),
            Some((_, Some(diagnosis))) => failure(diagnosis, live),
            _ if targets.iter().any(Change::is_difference) => {
                (Outcome::Differs, format!("{}{}", describe(&targets), why(live, &targets)))
            }
            _ if !targets.is_empty() => (Outcome::Random, describe(&targets)),
            _ if kind == "PushSecret" => {
                (Outcome::Unchecked, "its source and stores are in order; nothing is pushed".into())
            }
            Some((Health::Pending, _)) if !wrote => (Outcome::Unchecked, "bursar reached no verdict".into()),
            _ => (Outcome::Same, String::new()),
        };
        Self { object, verdict, reason, targets }
    }
}

fn failure(Diagnosis { class, cause, fix, .. }: Diagnosis, live: &Value) -> (Outcome, String) {
    match (cause.split_once(LEFT_OUT), class) {
        (Some((_, what)), _) => (Outcome::Unchecked, what.into()),
        (None, Cause::Unsupported) if fix.contains(" --") && !cause.contains(" --") => {
            (Outcome::Unsupported, format!("{cause}. {fix}"))
        }
        (None, Cause::Unsupported) => (Outcome::Unsupported, cause),
        _ if is_failing(live) => (Outcome::Fails, format!("{cause} (it is failing at present too)")),
        _ => (Outcome::Fails, cause),
    }
}

fn is_failing(live: &Value) -> bool {
    live["status"]["conditions"].as_array().into_iter().flatten().any(|condition| condition["status"] == "False")
}

fn describe(targets: &[Change]) -> String {
    // They come in the order in which concurrent writes happened to end.
    let mut shown: Vec<_> = targets.iter().map(Change::describe).collect();
    shown.sort();
    shown.truncate(MOST_TARGETS_SHOWN);
    match targets.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// As far as that can be told without knowing what the provider held before.
fn why(live: &Value, targets: &[Change]) -> String {
    let (spec, refreshed) = (&live["spec"], live["status"]["refreshTime"].as_str());
    let is_zero = |interval: &str| interval.parse() == Ok(bursar_decisions::Span::ZERO);
    let is_periodic = !["CreatedOnce", "OnChange"].iter().any(|policy| spec["refreshPolicy"] == *policy)
        && !spec["refreshInterval"].as_str().is_some_and(is_zero);
    let changes_values = targets.iter().any(|change| change.action == Action::Update && change.touches_data());
    match refreshed {
        _ if is_failing(live) => ": it is failing at present".into(),
        _ if live["status"]["conditions"].is_null() => ": it has not been synced yet".into(),
        _ if targets.iter().any(|change| change.was_edited) => ": the target was edited after it was written".into(),
        Some(time) if changes_values => format!(
            ": the provider's values changed after the sync at {time}, or bursar renders them differently{}",
            if is_periodic { "" } else { "; its refresh policy keeps the target as it is for now" }
        ),
        _ => String::new(),
    }
}

/// The operator says whether the templates as a whole are repeatable. This narrows that down, so that a real
/// difference is not hidden beside a random key.
fn set_random_aside(change: &mut Change, live: &Value) {
    static UNREPEATABLE: LazyLock<Regex> = LazyLock::new(|| {
        let functions = r"rand\w+|uuidv4|shuffle|gen[A-Z]\w+|bcrypt|htpasswd|encryptAES|\w+ToPkcs12\w*|now|ago|\w*[dD]ate\w*|durationRound";
        Regex::new(&format!(r"[^\w.$]({functions})\b")).expect("the pattern is valid")
    });
    let template = &live["spec"]["target"]["template"];
    let has_other_sources = template["templateFrom"].as_array().is_some_and(|sources| !sources.is_empty());
    let may_be_random = |text: &Value| text.as_str().map_or(has_other_sources, |text| UNREPEATABLE.is_match(text));
    change.random.extend(change.changed.extract_if(.., |key| may_be_random(&template["data"][&*key])));
    change.random.extend(change.fields.extract_if(.., |path| match path.splitn(3, '.').collect::<Vec<_>>()[..] {
        ["metadata", map, key] => may_be_random(&template["metadata"][map][key]),
        ["spec", ..] => has_other_sources,
        _ => false,
    }));
}
