//! `mqgate store`, on the data directory of a real gateway.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::gateway::{Gateway, error_of, serve};

pub fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    paths
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

fn start_on(gateway: &mut Gateway, store: &str) {
    let home = gateway.directory.path();
    fs::rename(home.join("mqgate-data"), home.join("old")).unwrap();
    fs::rename(home.join(store), home.join("mqgate-data")).unwrap();
    gateway.start_again();
}

/// Flips the bit that lies `distance` after this text in the journal. Gives the file's name.
pub fn damage(dir: &Path, text: &str, distance: impl Fn(&[u8]) -> usize) -> String {
    let mut segments = files(dir).into_iter().rev();
    let found = segments.find_map(|(path, bytes)| {
        let at = bytes
            .windows(text.len())
            .position(|window| window == text.as_bytes());
        Some((
            at.filter(|_| path.extension().is_some_and(|end| end == "log"))?,
            path,
            bytes,
        ))
    });
    let (at, path, mut bytes) = found.unwrap();
    let at = at + distance(&bytes[at..]);
    bytes[at] ^= 1;
    fs::write(&path, bytes).unwrap();
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

fn report(gateway: &Gateway, line: &str) -> String {
    let output = gateway.command(line).output().unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_backup_of_a_running_gateway_is_restored_by_moving_it() {
    let mut gateway = Gateway::start();
    gateway.run("put Q before");
    let summary = gateway.json("store backup mqgate-data copy").remove(0);
    assert_eq!(
        (&summary["sound"], &summary["queues"]),
        (&json!(true), &json!({"Q": 1}))
    );
    gateway.run("put Q after");
    assert!(
        gateway
            .refusal("store verify mqgate-data")
            .contains("mqgate store backup")
    );
    assert!(gateway.refusal("store verify .").contains("holds no store"));
    for line in ["store backup mqgate-data copy", "store salvage copy copy"] {
        assert!(gateway.refusal(line).contains("already holds a store"));
    }
    gateway.stop(Signal::KILL);
    assert!(
        gateway
            .run("store verify mqgate-data")
            .contains("is sound. Intact messages: 2.")
    );
    start_on(&mut gateway, "copy");
    assert_eq!(gateway.texts("browse Q"), ["before"]);
}

#[test]
fn salvage_names_a_lost_message_and_dead_letters_one_whose_commit_is_lost() {
    let mut gateway = Gateway::start();
    let [_, doubted, ruined, _] =
        ["first", "doubted", "ruined", "last"].map(|text| gateway.run(&format!("put Q {text}")));
    gateway.stop(Signal::TERM);
    let data = gateway.directory.path().join("mqgate-data");
    let file = damage(&data, "ruined", |_| 0);
    // The kind and flags of a commit in one piece.
    damage(&data, "doubted", |rest| {
        rest.windows(4).position(|w| w == [2, 0, 3, 0]).unwrap()
    });
    let before = files(&data);
    let refusal = error_of(
        serve(gateway.directory.path(), "127.0.0.1:0")
            .output()
            .unwrap(),
    );
    assert!(
        refusal.contains(&file) && refusal.contains("mqgate store salvage"),
        "{refusal}"
    );

    let text = report(&gateway, "store verify mqgate-data");
    for expected in [
        format!("damaged       {file}, bytes "),
        format!("lost          message on Q {}", ruined.trim()),
        format!("dead letter   message on Q {}", doubted.trim()),
        "may return    message on Q: 1 ".to_owned(),
    ] {
        assert!(text.contains(&expected), "{text}");
    }
    let lines = report(&gateway, "store salvage mqgate-data saved --json");
    let lines: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    let lost = lines.iter().find(|line| line["verdict"] == "lost").unwrap();
    assert_eq!(lost["message_id"], ruined.trim());
    assert!(files(&data) == before);

    start_on(&mut gateway, "saved");
    assert_eq!(gateway.texts("browse Q"), ["first", "last"]);
    assert!(gateway.run("dlq list").contains("2101 OBJECT_DAMAGED"));
    gateway.run("dlq replay --reason 2101");
    assert_eq!(gateway.texts("browse Q"), ["first", "last", "doubted"]);
}
