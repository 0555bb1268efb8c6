//! `/live` and `/ready`. `serving` has a peer that is down, and `stopping` a stop.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use rustix::process::Signal;

use crate::gateway::{Gateway, await_that, serve};

pub fn probes(gateway: &Gateway) -> [u16; 2] {
    ["GET /live", "GET /ready"].map(|route| gateway.http(route, &[], "").0)
}

/// A database that never answers holds the recovery for as long as the test needs.
#[test]
fn during_recovery_the_gateway_is_live_and_not_ready_and_stops_at_once() {
    let mut gateway = Gateway::start();
    gateway.stop(Signal::TERM);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let toml = format!(
        "dev = true\nstop_timeout = '1h'\ncluster = {{ member = 'a', url = 'postgres://app@{}' }}",
        silent.local_addr().unwrap()
    );
    std::fs::write(gateway.directory.path().join("mqgate.toml"), toml).unwrap();
    let mut recovering = serve(gateway.directory.path(), "127.0.0.1:0");
    let mut recovering = recovering.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(recovering.stderr.take().unwrap()).lines();
    let address = |line: String| Some(line.split_once("\"http\" address=")?.1.to_owned());
    gateway.address = log.find_map(|line| address(line.unwrap())).unwrap();
    gateway.adopt(recovering);

    assert_eq!(probes(&gateway), [200, 503]);
    assert!(gateway.refusal("put Q early").contains("2059"));
    assert!(gateway.stop(Signal::TERM).success());
}

#[test]
fn a_gateway_at_its_disk_budget_is_not_ready_until_a_reload_raises_that() {
    let gateway = Gateway::with_files("", "budgets.disk = '256 MiB'");
    std::fs::write(gateway.directory.path().join("long"), vec![b'x'; 4_000_000]).unwrap();
    let put = || gateway.command("put Q --file long").output().unwrap();
    let refusal = (0..64).map(|_| put()).find(|put| !put.status.success());
    let refusal = String::from_utf8(refusal.unwrap().stderr).unwrap();
    assert!(refusal.contains("2056"), "{refusal}");
    assert_eq!(probes(&gateway), [200, 503]);

    let file = gateway.directory.path().join("mqgate.toml");
    let toml = std::fs::read_to_string(&file).unwrap();
    std::fs::write(file, toml.replace("256 MiB", "1.5TB")).unwrap();
    gateway.hang_up();
    await_that(|| probes(&gateway) == [200, 200]);
    gateway.run("put Q more");
}

#[test]
fn idle_connections_do_not_keep_probes_out() {
    let gateway = Gateway::start();
    let connect = |count| {
        let streams = (0..count).map(|_| TcpStream::connect(&gateway.address).unwrap());
        let streams = Vec::from_iter(streams);
        assert_eq!(probes(&gateway), [200, 200]);
        streams
    };
    let idle = [100; 4].map(connect);
    assert!(gateway.refusal("status").contains("2025"));
    drop(idle);
    await_that(|| gateway.http("GET /api/v1/status", &[], "").0 == 200);
}
