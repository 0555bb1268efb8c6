//! Secrets from files and variables.

use super::*;

#[test]
fn every_secret_comes_from_a_file_or_a_variable_and_is_never_printed() {
    let file = "[users]
        a.password_env = 'PASSWORD'
        b.password_file = 'password'
        [peers]
        c = { url = 'amqp://app@127.0.0.1:1', password_env = 'PASSWORD' }
        d.url_env = ['FIRST', 'SECOND']
        e.url_file = 'url'";
    let url = "\u{feff}mqtt://app:hunter2@127.0.0.1:4\r\n".encode_utf16();
    let url = Vec::from_iter(url.flat_map(u16::to_le_bytes));
    let files = [
        ("a.toml", file.as_bytes()),
        ("password", b"hunter2"),
        ("url", &url),
    ];
    let variables = [
        ("PASSWORD", "hunter2"),
        ("FIRST", "amqp://app:hunter2@127.0.0.1:2\r\n"),
        ("SECOND", "amqp://app:hunter2@127.0.0.1:3"),
    ];
    let checked = check(&files, &["--config", "a.toml"], &variables);
    let urls = [
        "amqp://127.0.0.1:1",
        "amqp://127.0.0.1:2, amqp://127.0.0.1:3",
        "mqtt://127.0.0.1:4",
    ];
    assert_eq!(checked.fields("peer", "url"), urls);
    assert!(!format!("{:?}{}", checked.items, checked.stderr).contains("hunter2"));
}

#[test]
fn a_url_on_the_command_line_is_not_repeated_with_its_password() {
    for arguments in [
        "status",
        "status --help",
        "status --url ftp://a:hunter2@h",
        "check amqp://a:hunter2@h",
    ] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mqgate"));
        command.env("MQGATE_URL", "http://a:hunter2@127.0.0.1:1");
        let output = command.args(arguments.split(' ')).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            printed.contains("--help") && !printed.contains("hunter2"),
            "{printed}"
        );
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_a_mistake_that_does_not_repeat_it() {
    let marked = "[users]
        a.password = 'hunter2'                     <- error: use password_file or password_env
        b.password_env = 'hunter2'                 <- error: the variable of this name is not set
        c.password_env = 'ABSENT'                  <- error: ABSENT is not set
        d.password_env = '$PASSWORD'               <- error: without $
        e.pasword = 'hunter2'                      <- error: unknown key
        z = 'hunter2'                              <- error: must be a table
        [peers]
        f.url_env = 'PASSWORD'                     <- error: must begin with
        g.url_file = 'amqp://a:hunter2@127.0.0.1'  <- error: is no URL
        h.url = 'amqp://a:${hunter2}@127.0.0.1'    <- error: not expanded
        i = { url = 'amqp://h', url_env = 'URL' }  <- error: not both
        j = {}                                     <- error: url is missing";
    assert_diagnostics(
        |text| {
            let checked = toml(text);
            assert!(!checked.stderr.contains("hunter2"), "{}", checked.stderr);
            checked
        },
        marked,
    );
}
