//! Starting, stopping and finding a gateway.

use std::net::TcpListener;
use std::process::Stdio;

use rustix::process::Signal;

use crate::gateway::{Gateway, await_that, error_of, serve, stdout_of};

#[test]
fn persistent_messages_and_their_reports_outlive_any_stop() {
    let mut gateway = Gateway::start();
    for signal in [Signal::TERM, Signal::INT, Signal::KILL] {
        gateway.run("put Q kept --coa --cod --reply-to REPLIES");
        gateway.run("put Q fleeting --non-persistent");
        assert_eq!(gateway.stop(signal).success(), signal != Signal::KILL);
        gateway.start_again();
        assert_eq!(gateway.texts("get Q --all"), ["kept"]);
        assert_eq!(gateway.json("get REPLIES --all").len(), 2);
    }
}

#[test]
fn a_waiting_get_does_not_delay_a_stop_and_is_told_of_it() {
    let mut gateway = Gateway::start();
    let mut get = gateway.command("get Q --wait 1h");
    let waiting = get
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    await_that(|| gateway.queue("Q")["input_handles"] == 1);
    assert!(gateway.stop(Signal::TERM).success());
    let error = error_of(waiting.wait_with_output().unwrap());
    assert!(error.contains("stopping"), "{error}");
}

#[test]
fn a_second_gateway_on_one_directory_is_refused() {
    let gateway = Gateway::start();
    let error = error_of(
        serve(gateway.directory.path(), "127.0.0.1:0")
            .output()
            .unwrap(),
    );
    assert!(
        error.contains("mqgate-data") && error.contains("in use"),
        "{error}"
    );
    gateway.run("put Q unharmed");
}

#[test]
fn a_port_in_use_is_named() {
    let mut gateway = Gateway::start();
    gateway.stop(Signal::TERM);
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = occupant.local_addr().unwrap().to_string();
    let error = error_of(serve(gateway.directory.path(), &address).output().unwrap());
    assert!(
        error.contains(&format!("cannot listen for http on {address}")),
        "{error}"
    );
    assert!(!error.contains("INFO ready"), "{error}");
}

#[test]
fn a_command_says_when_no_gateway_answers() {
    let mut gateway = Gateway::start();
    // A connected socket keeps its port from other tests, and accepts nothing.
    let socket = std::net::TcpStream::connect(&gateway.address).unwrap();
    gateway.address = socket.local_addr().unwrap().to_string();
    let error = gateway.refusal("status");
    assert!(
        error.contains(&format!("no gateway answers at http://{}", gateway.address)),
        "{error}"
    );
}

#[test]
fn a_proxy_is_not_used_for_loopback() {
    let gateway = Gateway::start();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let mut status = gateway.command("status");
    status.envs(["ALL_PROXY", "HTTP_PROXY", "http_proxy"].map(|name| (name, &url)));
    assert!(stdout_of(status.output().unwrap()).starts_with("QM1 "));
}

#[test]
fn status_lists_each_queue() {
    let gateway = Gateway::with_mqsc("ALTER QLOCAL(Q) MAXDEPTH(7)");
    gateway.run("put Q one");
    gateway.post("clock", serde_json::json!({ "advance_ms": 7_200_000 }));
    let status = gateway.run(&format!("status --url {}", gateway.address));
    let row = status.lines().find(|line| line.starts_with("Q ")).unwrap();
    assert_eq!(
        Vec::from_iter(row.split_whitespace().take(6)),
        ["Q", "1", "7", "0", "0", "2h"]
    );
    assert!(status.contains("Receipts awaited: 0"), "{status}");
}

#[test]
fn a_peer_that_is_down_shows_in_the_status_and_leaves_the_gateway_ready() {
    let peer = TcpListener::bind("127.0.0.1:0").unwrap();
    let toml = format!(
        "peers.hub.url = 'mqtt://{}'\n[[routes]]\nfrom.queue = 'Q'\nto = {{ peer = 'hub', topic = 't' }}",
        peer.local_addr().unwrap()
    );
    let gateway = Gateway::with_files("", &toml);
    peer.set_nonblocking(true).unwrap();
    await_that(|| {
        drop(peer.accept());
        gateway.json("status")[0]["routes"][0]["last_error"].is_string()
    });
    let status = gateway.run("status");
    let row = status
        .lines()
        .find(|line| line.starts_with("hub "))
        .unwrap();
    let cells = Vec::from_iter(row.split_whitespace().take(5));
    assert_eq!(cells, ["hub", "outbound", "Q", "connecting", "0"]);
    assert_eq!(gateway.http("GET /ready", &[], "").0, 200);
    gateway.run("put Q stored");
}
