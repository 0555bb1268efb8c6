//! Logins and rights on the HTTP listener.

use std::io::Read;
use std::process::Output;

use crate::gateway::{Gateway, JSON, error_of, stdout_of};

const PASSWORD: &str = "correct horse";
/// By the reference implementation's `argon2` command.
pub const HASH: &str =
    "$argon2id$v=19$m=19456,t=2,p=1$c2FsdHNhbHRzYWx0$sDq4SJydHwxWnLTlXqq5ZzNDfmXrJUlaeTohxQaFrio";
const APP: &str = "Authorization: Basic YXBwOmNvcnJlY3QgaG9yc2U=";
const ROOT: &str = "Authorization: basic cm9vdDpjb3JyZWN0IGhvcnNl";

fn guarded() -> Gateway {
    let user = |name, groups| {
        format!("users.{name} = {{ password_hash = '{HASH}', groups = [{groups}] }}\n")
    };
    Gateway::with_files(
        "ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) FAILDLAY(0)
         DEFINE QLOCAL(APP.OLD)
         SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT)
         SET AUTHREC OBJTYPE(QUEUE) PROFILE(Q) PRINCIPAL('app') AUTHADD(PUT, INQ)
         SET AUTHREC OBJTYPE(QUEUE) PROFILE('APP.**') PRINCIPAL('app') AUTHADD(CRT, DSP, CLR, GET)
         SET AUTHREC OBJTYPE(TOPIC) PROFILE('@CLASS') PRINCIPAL('app') AUTHADD(CRT)",
        &[user("app", ""), user("outsider", ""), user("root", "'mqm'")].concat(),
    )
}

/// Arguments are split at `|`.
pub fn run_as(gateway: &Gateway, user: &str, line: &str) -> Output {
    let mut arguments = line.split('|');
    let mut command = gateway.command(arguments.next().unwrap());
    command
        .args(arguments)
        .args(["--user", user])
        .env("MQGATE_PASSWORD", PASSWORD)
        .output()
        .unwrap()
}

#[test]
fn once_a_user_has_a_password_every_route_but_the_probes_needs_one() {
    let gateway = guarded();
    let message = "/ibmmq/rest/v2/messaging/qmgr/QM1/queue/Q/message";
    let posts = "mqsc put get settle browse inspect trace dlq/list dlq/replay"
        .split(' ')
        .map(|call| format!("POST /api/v1/{call}"));
    let others = [
        "GET /api/v1/status",
        "GET /api/v1/unconfirmed",
        "POST /ibmmq/rest/v2/admin/action/qmgr/QM1/mqsc",
    ];
    let messages = ["GET", "POST", "DELETE"].map(|method| format!("{method} {message}"));
    for route in posts.chain(others.map(String::from)).chain(messages) {
        assert_eq!(gateway.http(&route, &[JSON], "").0, 401, "{route}");
    }
    let mut challenge = String::new();
    gateway
        .send("GET /api/v1/status", &[], "")
        .read_to_string(&mut challenge)
        .unwrap();
    assert!(
        challenge.contains("www-authenticate: Basic realm="),
        "{challenge}"
    );
    assert_eq!(gateway.http("GET /ready", &[], "").0, 200);

    assert_eq!(gateway.http("GET /api/v1/status", &[APP], "").0, 200);
    assert_eq!(
        gateway
            .http(
                "GET /api/v1/status",
                &[APP, "Origin: https://page.example"],
                ""
            )
            .0,
        403
    );
    // A wrong password, none, no Base64 and another scheme.
    for login in [
        "Basic YXBwOndyb25n",
        "Basic YXBwOg==",
        "Basic *",
        "Bearer YXBwOmNvcnJlY3QgaG9yc2U=",
    ] {
        assert_eq!(
            gateway
                .http(
                    "GET /api/v1/status",
                    &[&format!("Authorization: {login}")],
                    ""
                )
                .0,
            401,
            "{login}"
        );
    }
    assert!(gateway.refusal("status").contains("MQGATE_PASSWORD"));
    assert!(error_of(run_as(&gateway, "outsider", "status")).contains("2035"));
}

#[test]
fn a_request_has_the_rights_of_its_user() {
    let gateway = guarded();
    for allowed in [
        "put Q mine",
        "mqsc|DEFINE QLOCAL(APP.NEW)",
        "mqsc|CLEAR QLOCAL(APP.OLD)",
        "mqsc|DEFINE TOPIC(T) TOPICSTR(T)",
    ] {
        stdout_of(run_as(&gateway, "app", allowed));
    }
    for (refused, lack) in [
        ("get Q", "get"),
        ("browse Q", "browse"),
        ("put REPLIES other", "put"),
        ("dlq list", "browse"),
        ("dlq replay --all", "administrator"),
        ("trace ID:00", "administrator"),
        ("trace --unconfirmed", "administrator"),
        ("mqsc|DEFINE QLOCAL(OTHER)", "crt"),
        ("mqsc|DEFINE QLOCAL(APP.COPY) LIKE(Q)", "dsp"),
        ("mqsc|DEFINE QLOCAL(APP.OLD) REPLACE", "chg"),
        ("mqsc|DELETE QLOCAL(APP.OLD)", "dlt"),
        ("mqsc|CLEAR QLOCAL(Q)", "clr"),
        ("mqsc|DISPLAY QLOCAL(Q)", "dsp"),
        ("mqsc|ALTER TOPIC(T) DESCR(A)", "chg"),
        ("mqsc|ALTER QMGR DESCR(A)", "chg"),
        ("mqsc|DEFINE CHANNEL(C) CHLTYPE(SVRCONN)", "administrator"),
        ("mqsc|DISPLAY CHANNEL(*)", "administrator"),
        ("mqsc|STOP CHANNEL(DEV.APP.SVRCONN)", "administrator"),
    ] {
        let error = error_of(run_as(&gateway, "app", refused));
        assert!(
            error.contains("user \"app\"") && error.contains(lack),
            "{refused}: {error}"
        );
    }
    assert_eq!(
        stdout_of(run_as(&gateway, "app", "mqsc|DISPLAY QUEUE(*) TYPE")),
        "QUEUE(APP.NEW) TYPE(QLOCAL)\nQUEUE(APP.OLD) TYPE(QLOCAL)\n"
    );
    let status = stdout_of(run_as(&gateway, "app", "status"));
    assert!(
        status.contains("APP.OLD") && !status.contains("REPLIES"),
        "{status}"
    );
    let take = "DELETE /ibmmq/rest/v2/messaging/qmgr/QM1/queue/Q/message";
    assert_eq!(
        gateway
            .http(take, &[APP, "ibm-mq-rest-csrf-token: a"], "")
            .0,
        403
    );

    let (_, held) = gateway.http(
        "POST /api/v1/get",
        &[ROOT, JSON],
        r#"{"queue":"Q","hold":true}"#,
    );
    let held: serde_json::Value = serde_json::from_str(&held).unwrap();
    let settle = format!(r#"{{"hold_id":{},"outcome":"consumed"}}"#, held["hold_id"]);
    assert_eq!(
        [APP, ROOT].map(|login| gateway
            .http("POST /api/v1/settle", &[login, JSON], &settle)
            .0),
        [409, 200]
    );
}

#[test]
fn a_script_for_the_developer_image_alters_its_authinfo() {
    for connauth in ["", "ALTER QMGR CONNAUTH(DEV.AUTHINFO)"] {
        let gateway = Gateway::with_mqsc(&format!(
            "ALTER AUTHINFO(DEV.AUTHINFO) AUTHTYPE(IDPWOS) CHCKCLNT(REQUIRED)\n{connauth}"
        ));
        assert_eq!(gateway.http("GET /api/v1/status", &[], "").0, 401);
    }
}
