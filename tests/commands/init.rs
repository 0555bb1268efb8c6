//! The files that people start from: that of `mqgate init`, and a dump.

use std::fs;

use rustix::process::Signal;

use crate::gateway::{Gateway, error_of, mqgate, stdout_of};

#[test]
fn the_starting_file_serves_and_is_never_overwritten() {
    let mut gateway = Gateway::start();
    gateway.stop(Signal::TERM);
    let file = gateway.directory.path().join("mqgate.toml");
    let own = fs::read(&file).unwrap();
    assert!(gateway.refusal("init").contains("exists already"));
    assert_eq!(fs::read(&file).unwrap(), own);

    fs::remove_file(&file).unwrap();
    gateway.run("init");
    let checked = gateway
        .command("check --config mqgate.toml")
        .output()
        .unwrap();
    assert!(
        checked.status.success() && checked.stderr.is_empty(),
        "{checked:?}"
    );
    gateway.start_again();
    gateway.run("put ORDERS.OUT hello");
    assert_eq!(gateway.texts("get ORDERS.OUT"), ["hello"]);
}

#[test]
fn a_dump_of_a_queue_manager_serves() {
    let gateway = Gateway::with_files(include_str!("../configuration/dump.mqsc"), "");
    gateway.run("put IN hello --user clerk");
    assert!(gateway.refusal("get ORDERS --user clerk").contains("2035"));
    assert!(!gateway.log().contains("ERROR"), "{}", gateway.log());
}

#[test]
fn the_starting_files_examples_lack_only_the_files_that_they_name() {
    let directory = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        let mut command = mqgate(arguments);
        command
            .current_dir(&directory)
            .env("RABBIT_PASSWORD", "x")
            .output()
            .unwrap()
    };
    stdout_of(run(&["init", "."]));
    let file = directory.path().join("mqgate.toml");
    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, text.replace("\n# ", "\n## ").replace("\n#", "\n")).unwrap();
    let mistakes = error_of(run(&["check", "--config", "mqgate.toml"]));
    assert_eq!(
        mistakes.matches("error: cannot read").count(),
        4,
        "{mistakes}"
    );
    assert!(mistakes.contains("has 4 mistakes"), "{mistakes}");
}
