//! Listing, following and exporting the log, and reading it from everywhere.

use std::{fs, path::Path, process::Output};

use bursar_testbed::{Process, eventually};
use serde_json::{Value, json};

use super::{ask, await_named, extract, synced};
use crate::harness::{assert_no_canary, bursar, stdout_of};

fn read(from: &Path, arguments: &[&str]) -> Output {
    bursar().args(arguments).arg("--from").arg(from).output().unwrap()
}

#[track_caller]
fn assert_says(output: &Output, status: i32, words: &str) {
    stdout_of(output, status);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(stderr.contains(words), "{stderr}");
}

#[test]
fn log_is_filtered_and_followed() {
    let (scene, _) = synced("log-filters", "root");
    let url = format!("http://{}", scene.address("admin").unwrap());
    let mut command = bursar();
    let follower = Process::spawn(command.args(["log", "-f", "--from", &url]), scene.scratch.path().join("follower"));
    eventually("the follower to catch up", || follower.output().contains("StatusWritten"));
    scene.apply_external_secret("absent", extract("log-filters/absent"));
    eventually("the follower to see the failure", || follower.output().contains("Fetched failed"));
    let followed = follower.output();
    let numbers: Vec<u64> = followed.lines().filter_map(|line| line.split_whitespace().nth(1)?.parse().ok()).collect();
    assert!(numbers.is_sorted_by(|a, b| a < b), "{followed}");

    let names = |arguments: &[&str]| {
        let text = stdout_of(&ask(&scene, &[&["log", "-o", "json"], arguments].concat()), 0);
        assert_no_canary("the decoded log", &text);
        let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut names: Vec<_> = records.filter_map(|record| Some(record["name"].as_str()?.to_owned())).collect();
        names.retain(|name| !name.is_empty());
        names.sort();
        names.dedup();
        names
    };
    assert_eq!(names(&["-n", "log-filters", "--since", "1h"]), ["absent", "db", "vault"]);
    assert_eq!(names(&["es"]), ["absent", "db"]);
    assert_eq!(names(&["es/db"]), ["db"]);
    assert_eq!(names(&["--failures"]), ["absent"]);
    for arguments in [["-n", "other"], ["--until", "1h"], ["--since", "2999-01-01"]] {
        assert_eq!(names(&arguments), [""; 0], "{arguments:?}");
    }
}

#[test]
fn export_and_stopped_folder_give_the_same_answers_with_no_daemon() {
    let (mut scene, _) = synced("log-export", "root");
    await_named(&scene, "es/db", &["is Ready"]);
    let (file, folder) = (scene.scratch.path().join("export"), scene.data_dir());
    assert_says(&read(&folder, &["replay"]), 2, &format!("--from http://{}", scene.address("admin").unwrap()));
    (0..2).for_each(|_| drop(stdout_of(&ask(&scene, &["log", "export", file.to_str().unwrap()]), 0)));
    let notes = scene.scratch.write("notes", "mine");
    assert_says(&ask(&scene, &["log", "export", notes.to_str().unwrap()]), 2, "exists and is not an export");
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    scene.stop();
    assert_says(&ask(&scene, &["explain", "es/db"]), 2, "no daemon answers at");

    for source in [&file, &folder] {
        let explanation = stdout_of(&read(source, &["explain", "es/db"]), 0);
        assert!(explanation.contains("Created Secret log-export/db with password and user"), "{explanation}");
        assert!(stdout_of(&read(source, &["log", "es/db"]), 0).contains("Fetched => Write"));
        let counts: Value = serde_json::from_str(&stdout_of(&read(source, &["replay", "-o", "json"]), 0)).unwrap();
        assert!(counts["divergences"] == 0 && counts["decisions"].as_u64() > Some(5), "{counts}");
        let steps = stdout_of(&read(source, &["replay", "es/db"]), 0);
        assert!(["  input ", "  state ", "  effect  Run(Change, Fetch"].iter().all(|line| steps.contains(line)));
        assert_no_canary("the steps", &steps);
    }
    assert_says(&read(&file, &["log", "--follow"]), 2, "only a running daemon");

    let whole = fs::read(&file).unwrap();
    let cut = scene.scratch.write("cut", &whole[..whole.len() - 4]);
    for command in [&["replay"][..], &["log"], &["explain", "es/db"]] {
        let output = read(&cut, command);
        assert_says(&output, 1, &format!("byte {} of the export: the file is cut short", whole.len() - 8));
        assert!(!output.stdout.is_empty());
    }
    let newer = scene.scratch.write("newer", [&whole[..12], &[9, 0, 0, 0], &whole[16..]].concat());
    assert_says(&read(&newer, &["replay"]), 2, "format version 9");
    assert_says(&read(&scene.scratch.write("other", "text"), &["log"]), 2, "not an exported event log");
}

#[test]
fn control_characters_are_shown_and_not_obeyed() {
    let (scene, _) = synced("log-controls", "root");
    let nasty = "\u{1b}[2J\u{7}\rx";
    let conditions = json!([{"namespaceRegexes": [format!("({nasty}")]}]);
    scene.edit("SecretStore", "vault", json!({"spec": {"conditions": conditions}}));
    await_named(&scene, "ss/vault", &["is not Ready"]);
    for command in [&["explain", "ss/vault"][..], &["log"], &["replay", "ss/vault"]] {
        let text = String::from_utf8(ask(&scene, command).stdout).unwrap();
        assert!(text.contains("u{1b}[2J") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    }
}
