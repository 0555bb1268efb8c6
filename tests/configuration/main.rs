//! The configuration as a user meets it: files in a folder, and `mqgate check`.

#![cfg(test)]

mod budgets;
mod cluster;
mod dumps;
mod image;
mod scripts;
mod secrets;
mod settings;
mod weblogic;

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

struct Checked {
    is_valid: bool,
    items: Vec<Value>,
    stderr: String,
}

impl Checked {
    fn all(&self, kind: &str) -> Vec<&Value> {
        assert!(self.is_valid, "{}", self.stderr);
        self.items
            .iter()
            .filter(|item| item["kind"] == kind)
            .collect()
    }

    fn fields(&self, kind: &str, field: &str) -> Vec<&str> {
        let items = self.all(kind).into_iter();
        items.map(|item| item[field].as_str().unwrap()).collect()
    }

    fn named(&self, kind: &str, name: &str) -> &Value {
        self.all(kind)
            .into_iter()
            .find(|item| item["name"] == name)
            .unwrap()
    }

    /// The line number and message of each diagnostic of one level.
    fn diagnostics(&self, level: &str) -> Vec<(usize, &str)> {
        let located = self.stderr.split("\n\n").filter_map(|block| {
            let mut lines = block.strip_prefix(level)?.lines();
            let message = lines.next()?;
            Some((lines.next()?.rsplit(':').nth(1)?.parse().unwrap(), message))
        });
        located.collect()
    }
}

fn check(files: &[(&str, &[u8])], arguments: &[&str], variables: &[(&str, &str)]) -> Checked {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_mqgate"))
        .current_dir(&folder)
        .env_clear()
        .envs(variables.iter().copied())
        .args(["check", "--json"])
        .args(arguments)
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{stderr}");
    let stdout = String::from_utf8(output.stdout).unwrap();
    Checked {
        is_valid: output.status.success(),
        items: stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
        stderr,
    }
}

fn toml(text: impl AsRef<[u8]>) -> Checked {
    check(
        &[("a.toml", text.as_ref())],
        &["--config", "a.toml"],
        &[("PASSWORD", "hunter2")],
    )
}

fn mqsc(text: impl AsRef<[u8]>) -> Checked {
    check(&[("a.mqsc", text.as_ref())], &["--mqsc", "a.mqsc"], &[])
}

/// A line marked `<- error: TEXT` or `<- warning: TEXT` must get that diagnostic, and no other may.
fn assert_diagnostics(check: fn(String) -> Checked, marked: &str) {
    let lines = marked
        .lines()
        .map(|line| line.split_once("<- ").unwrap_or((line, "")));
    let (text, marks): (Vec<_>, Vec<_>) = lines.unzip();
    let checked = check(text.join("\n"));
    for level in ["error: ", "warning: "] {
        let expected = (1..)
            .zip(&marks)
            .filter_map(|(line, mark)| Some((line, mark.strip_prefix(level)?)));
        let expected: Vec<_> = expected.collect();
        let found = checked.diagnostics(level);
        let agree = found
            .iter()
            .zip(&expected)
            .all(|(found, expected)| found.0 == expected.0 && found.1.contains(expected.1));
        assert!(
            agree && found.len() == expected.len(),
            "expected {expected:#?}\n{}",
            checked.stderr
        );
    }
    assert_eq!(checked.is_valid, !marked.contains("<- error"));
}
