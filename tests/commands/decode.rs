//! `mqgate decode`. Other people's captures and messages may not be copied here, so their tests are
//! left out, with a message, where those files are absent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::gateway::{mqgate, stdout_of};

fn outside_files(folder: &str, extension: &str) -> Option<Vec<PathBuf>> {
    let shared = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    if !shared.is_dir() {
        eprintln!("left out: {folder} is not on this machine");
        return None;
    }
    let files = shared
        .join(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files =
        Vec::from_iter(files.filter(|file| file.extension() == Some(extension.as_ref())));
    files.sort();
    Some(files)
}

fn decode(file: &Path, flags: &[&str]) -> Output {
    mqgate(&["decode"]).arg(file).args(flags).output().unwrap()
}

fn objects(output: Output) -> Vec<Value> {
    let lines = stdout_of(output);
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn counts(names: impl Iterator<Item = String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// By tshark's own names for the types, but for the three that differ.
fn tshark_counts(file: &Path) -> BTreeMap<String, usize> {
    let mut tshark = Command::new("tshark");
    let listing = tshark
        .args(["-n", "-Y", "mq", "-O", "mq", "-r"])
        .arg(file)
        .output();
    let listing = stdout_of(listing.unwrap());
    let names = listing
        .lines()
        .filter_map(|line| line.trim().strip_prefix("SegmType..: "));
    counts(names.map(|name| match name.split(' ').next().unwrap() {
        "USERID_DATA" => "USER_ID".to_owned(),
        "STATUS_DATA" => "STATUS".to_owned(),
        "CONAUTH_INFO" => "CONAUTH".to_owned(),
        same => same.to_owned(),
    }))
}

#[test]
fn the_counts_in_real_captures_agree_with_tsharks() {
    let Some(files) = outside_files("captures", "pcap") else {
        return;
    };
    assert!(files.len() >= 3);
    for file in files {
        let output = decode(&file, &["--json"]);
        let warnings = String::from_utf8(output.stderr.clone()).unwrap();
        let has_loss = file.ends_with("jms-9.3.5-connect-send.pcap");
        assert_eq!(
            warnings.contains("missing from the capture"),
            has_loss,
            "{warnings}"
        );
        let calls = objects(output);
        let converted = tempfile::NamedTempFile::new().unwrap();
        let mut editcap = Command::new("editcap");
        editcap
            .args(["-F", "pcapng"])
            .arg(&file)
            .arg(converted.path());
        assert!(editcap.status().unwrap().success());
        assert!(objects(decode(converted.path(), &["--json"])) == calls);
        let types = calls
            .iter()
            .map(|call| call["type"].as_str().unwrap().to_owned());
        assert_eq!(counts(types), tshark_counts(&file), "{file:?}");
        for put in calls.iter().filter(|call| call["type"] == "MQPUT") {
            assert!(
                put["object_name"].is_string() && put["from"] == "client",
                "{put}"
            );
        }
    }
}

#[test]
fn real_messages_decode() {
    let Some(files) = outside_files("samples/messages", "dat") else {
        return;
    };
    let expected = [
        ("/headers/1/length", json!(284)),
        ("/pcf/command", json!(99)),
        ("/pcf/reason", json!(2412)),
        ("/headers/0/next/format", json!("MQSTR")),
        ("/pcf/parameters/22/parameters/0/id_name", json!("Q_NAME")),
    ];
    assert_eq!(files.len(), expected.len());
    for (file, (pointer, expected)) in files.iter().zip(expected) {
        let messages = objects(decode(file, &["--json"]));
        assert_eq!(messages[0].pointer(pointer), Some(&expected), "{file:?}");
    }
}

/// An MQRFH2 with one folder, and a text that would clear the screen and fake a line.
const MESSAGE: &str = "52464820 00000002 00000030 00000111 000004b8 4d515354 52202020 00000000 \
    000004b8 00000008 3c613e3c 2f613e20 1b5b324a 0a78";

#[test]
fn text_is_escaped_and_damage_gives_a_part_an_offset_and_a_failure() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, MESSAGE).unwrap();
    let output = decode(file.path(), &[]);
    assert!(
        output.stderr.is_empty(),
        "not even a progress bar: {output:?}"
    );
    let text = stdout_of(output);
    assert!(
        text.ends_with("folders: \"<a></a>\"\n  text: \"\\u{1b}[2J\\nx\"\n"),
        "{text}"
    );

    std::fs::write(&file, MESSAGE.replace("00000008", "00000080")).unwrap();
    let mut command = mqgate(&["decode", "-", "--json"]);
    let output = command.stdin(file.reopen().unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        output
            .stderr
            .starts_with(b"error: offset 40: MQRFH2.folder"),
        "{output:?}"
    );
    let message: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(message["text"], "\u{1b}[2J\nx");
}
