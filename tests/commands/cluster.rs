//! What the commands make of `[cluster]`, with a real PostgreSQL.

use std::fs;

use rustix::process::Signal;

use crate::gateway::{Gateway, await_that, stdout_of};
use crate::postgres::SERVER;

pub const QUEUES: &str = "queues.JOBS.distributed = true
    queues.BATCHES.unit_of_work = true
    queues.OUT = {}
";

/// By the name of its database.
pub struct Cluster(String);

impl Cluster {
    /// Gives the gateway a `cluster.toml` that names no member.
    pub fn for_store_of(gateway: &Gateway) -> Self {
        let (cluster, home) = (Self(SERVER.new_database()), gateway.directory.path());
        let single = fs::read_to_string(home.join("mqgate.toml")).unwrap();
        fs::write(home.join("cluster.toml"), single + &cluster.table()).unwrap();
        cluster
    }

    pub fn table(&self) -> String {
        let (port, name) = (SERVER.port, &self.0);
        format!(
            "[cluster]\nurl = 'postgres://mqgate:hunter2@127.0.0.1:{port}/{name}'\nlease = '1min'\n"
        )
    }

    pub fn member(&self, name: &str) -> Gateway {
        Gateway::with_files("", &format!("{QUEUES}{}member = '{name}'", self.table()))
    }

    pub fn sql(&self, sql: &str) -> String {
        SERVER.sql(&self.0, sql)
    }
}

#[test]
fn a_check_and_a_trial_run_leave_the_database_as_it_is_and_a_member_warns_of_a_store() {
    let mut gateway = Gateway::start();
    gateway.stop(Signal::TERM);
    let cluster = Cluster::for_store_of(&gateway);
    let check = "check --config cluster.toml --member a --connect";
    assert!(gateway.run(check).contains("ok       [cluster]: use "));
    let mut trial = gateway.command("serve --config cluster.toml --member a -- /bin/sh -c :");
    stdout_of(trial.output().unwrap());
    assert_eq!(cluster.sql("select to_regnamespace('mqgate')"), "");

    let home = gateway.directory.path();
    let file = fs::read_to_string(home.join("cluster.toml")).unwrap();
    fs::write(home.join("mqgate.toml"), file + "member = 'a'").unwrap();
    gateway.start_again();
    assert!(gateway.log().contains("does not serve the store here"));
    let refused = gateway.command(&format!("{check} --name QM2")).output();
    let refused = refused.unwrap();
    let text = String::from_utf8(refused.stdout).unwrap();
    assert!(
        text.contains("belongs to the queue manager \"QM1\""),
        "{text}"
    );
    assert!(!refused.status.success() && !text.contains("hunter2"));
}

#[test]
fn a_reload_keeps_the_cluster_and_what_is_distributed() {
    let member = Cluster(SERVER.new_database()).member("a");
    let file = member.directory.path().join("mqgate.toml");
    let text = fs::read_to_string(&file).unwrap();
    let reload = |old, new| {
        fs::write(&file, text.replace(old, new)).unwrap();
        member.hang_up()
    };
    let spread = "queues.JOBS.distributed = true";
    let log = reload(
        spread,
        "queues.JOBS = { distributed = true, balance = 'random' }",
    );
    assert!(
        log.contains("INFO reloaded") && !log.contains("WARN"),
        "{log}"
    );
    let log = reload("'1min'", "'2min'");
    assert!(log.contains("until the next start: cluster"), "{log}");
    let log = reload(spread, "queues.JOBS = {}");
    assert!(log.contains("not reloaded"), "{log}");
    member.run("put JOBS still");
    assert_eq!(member.texts("get JOBS"), ["still"]);
}

#[test]
fn status_lists_the_members_and_where_messages_lie() {
    let cluster = Cluster(SERVER.new_database());
    let (first, second) = (cluster.member("a"), cluster.member("b"));
    let has_rows = |gateway: &Gateway, rows: &[&str]| {
        let status = gateway.run("status");
        let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
        rows.iter()
            .all(|row| status.lines().any(|line| words(line) == *row))
    };
    await_that(|| has_rows(&first, &["a alive 0 yes yes", "b alive 0"]));
    (0..4).for_each(|_| _ = first.run("put JOBS text"));
    await_that(|| has_rows(&second, &["b alive 2 yes", "JOBS a 2", "JOBS b 2"]));
}
