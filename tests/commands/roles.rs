//! The roles of viewer, operator and administrator.

use serde_json::Value;

use crate::gateway::{Gateway, error_of, mqgate, stdout_of};
use crate::logins::{HASH, run_as};

const ROLES: [&str; 3] = ["viewer", "operator", "administrator"];
const OBJECTS: &str = "ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) FAILDLAY(0)
    DEFINE CHANNEL(FROM.PARIS) CHLTYPE(RCVR)\n";

/// A role decides alike whether or not other users are bound by records.
#[test]
fn each_role_may_do_what_the_one_below_may_and_more() {
    let users = ROLES
        .map(|role| format!("users.{role} = {{ password_hash = '{HASH}', role = '{role}' }}\n"));
    for records in [
        "",
        "SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT)",
    ] {
        let gateway = Gateway::with_files(&format!("{OBJECTS}{records}"), &users.concat());
        // Its report has nowhere to go, and so is a dead letter.
        stdout_of(run_as(
            &gateway,
            "administrator",
            "put Q secret --coa --reply-to LATER --correlation-id order-1",
        ));
        stdout_of(run_as(
            &gateway,
            "administrator",
            "mqsc|DEFINE QLOCAL(LATER)",
        ));
        for (least, line) in [
            ("viewer", "status"),
            ("viewer", "drain"),
            ("viewer", "trace order-1"),
            ("viewer", "trace --unconfirmed"),
            ("viewer", "mqsc|DISPLAY QLOCAL(Q)"),
            ("viewer", "mqsc|DISPLAY CHANNEL(FROM.PARIS)"),
            ("operator", "browse Q"),
            ("operator", "dlq list"),
            ("operator", "dlq replay --all"),
            ("operator", "mqsc|STOP CHANNEL(FROM.PARIS)"),
            ("operator", "mqsc|START CHANNEL(FROM.PARIS)"),
            ("administrator", "get Q"),
            ("administrator", "put Q more"),
            ("administrator", "get DEV.DEAD.LETTER.QUEUE --all"),
            ("administrator", "mqsc|CLEAR QLOCAL(Q)"),
            ("administrator", "mqsc|ALTER QLOCAL(Q) MAXDEPTH(9)"),
            ("administrator", "mqsc|DEFINE CHANNEL(C) CHLTYPE(SVRCONN)"),
            ("administrator", "reset"),
        ] {
            for lesser in ROLES.iter().take_while(|role| **role != least) {
                let error = error_of(run_as(&gateway, lesser, line));
                assert!(
                    error.contains(&format!("user {lesser:?}")),
                    "{line}: {error}"
                );
            }
            stdout_of(run_as(&gateway, least, line));
        }
        let reset = error_of(run_as(
            &gateway,
            "operator",
            "mqsc|RESET CHANNEL(FROM.PARIS)",
        ));
        assert!(reset.contains("administrator"), "{reset}");
        for role in ROLES {
            let status = stdout_of(run_as(&gateway, role, "status --json"));
            let status: Value = serde_json::from_str(&status).unwrap();
            assert_eq!(
                [&status["role"], &status["channels"][0]["name"]],
                [role, "FROM.PARIS"]
            );
        }
    }
}

#[test]
fn records_add_to_a_role() {
    let gateway = Gateway::with_files(
        "SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('v') AUTHADD(PUT)",
        &format!("users.v = {{ password_hash = '{HASH}', role = 'viewer' }}"),
    );
    stdout_of(run_as(&gateway, "v", "put Q a"));
    assert!(error_of(run_as(&gateway, "v", "put REPLIES a")).contains("2035"));
}

#[test]
fn a_misspelt_role_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("a.toml"), "users.v.role = 'veiwer'").unwrap();
    let check = mqgate(&["check", "--config=a.toml"])
        .current_dir(&directory)
        .output();
    assert!(error_of(check.unwrap()).contains("viewer, operator, administrator"));
}
