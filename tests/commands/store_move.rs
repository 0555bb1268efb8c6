//! `mqgate store move`, from a real gateway's directory to real members.

use std::fs;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::{Cluster, QUEUES};
use crate::gateway::{Gateway, await_that, error_of, serve};
use crate::store::{damage, files};

const MOVE: &str = "store move mqgate-data --config cluster.toml";

fn single() -> Gateway {
    Gateway::with_files("", QUEUES)
}

fn assert_cannot_be_served(gateway: &Gateway) {
    let output = serve(gateway.directory.path(), "127.0.0.1:0").output();
    let refusal = error_of(output.unwrap());
    assert!(refusal.contains("was handed to the cluster"), "{refusal}");
}

fn take(member: &Gateway, queue: &str, count: usize) -> Vec<Value> {
    member.json(&format!("get {queue} --count {count} --wait 30s"))
}

fn texts(messages: &[Value]) -> Vec<&str> {
    Vec::from_iter(messages.iter().map(|it| it["text"].as_str().unwrap()))
}

#[test]
fn members_serve_a_moved_store_in_order_and_its_directory_is_kept_but_never_served() {
    let mut old = single();
    let script = "DEFINE QLOCAL(LATER) MAXDEPTH(7) MSGDLVSQ(FIFO)";
    assert_eq!(old.post("mqsc", json!({ "script": script })).0, 200);
    let unit = "--property JMS_BEA_UnitOfOrder=unit";
    for line in [
        "Q consumed --priority 9",
        "Q low --priority 1",
        "Q high --priority 8",
        "LATER first --priority 1",
        "LATER second --priority 8",
        &format!("JOBS one {unit}"),
        &format!("JOBS two {unit}"),
    ] {
        old.run(&format!("put {line}"));
    }
    old.run("get Q");
    // More than is loaded at once.
    for letter in ["a", "b", "c"] {
        fs::write(old.directory.path().join("long"), letter.repeat(5 << 19)).unwrap();
        old.run("put REPLIES --file long");
    }
    let before = ["Q", "LATER"].map(|queue| old.json(&format!("browse {queue}")));
    let cluster = Cluster::for_store_of(&old);
    assert!(old.refusal(MOVE).contains("is in use"));
    old.stop(Signal::KILL);
    let data = old.directory.path().join("mqgate-data");
    let kept = files(&data);

    let summary = old.json(MOVE).remove(0);
    let depths = json!({ "JOBS": 2, "LATER": 2, "Q": 2, "REPLIES": 3 });
    assert_eq!(summary["queues"], depths);
    assert_eq!(summary["already_moved"], false);
    let mut now = files(&data);
    let mark = String::from_utf8(now.remove(&data.join("moved")).unwrap()).unwrap();
    assert!(now == kept && !mark.contains("hunter2"));
    assert_cannot_be_served(&old);
    for line in [
        "store backup mqgate-data copy",
        "store salvage mqgate-data copy",
    ] {
        assert!(old.refusal(line).contains("was handed to the cluster"));
    }
    let control = fs::read(data.join("store")).unwrap();
    let store = i64::from_le_bytes(control[12..20].try_into().unwrap());
    assert_eq!(cluster.sql("select store from cluster"), store.to_string());

    let (a, b) = (cluster.member("a"), cluster.member("b"));
    assert!(old.run(MOVE).contains("was already moved"));
    assert_eq!(b.queue("LATER")["max_depth"], 7);
    b.run(&format!("put JOBS three {unit}"));
    assert_eq!(texts(&take(&b, "JOBS", 3)), ["one", "two", "three"]);
    assert_eq!([take(&b, "Q", 2), take(&a, "LATER", 2)], before);
    let long = ["a", "b", "c"].map(|letter| letter.repeat(5 << 19));
    assert!(texts(&take(&a, "REPLIES", 3)) == long);
    for queue in ["Q", "LATER", "JOBS", "REPLIES"] {
        await_that(|| a.queue(queue)["depth"] == 0 && b.queue(queue)["depth"] == 0);
    }
}

#[test]
fn members_serve_a_store_of_the_first_format_as_a_single_gateway_does() {
    let mut old = single();
    old.stop(Signal::TERM);
    let home = old.directory.path().to_owned();
    fs::remove_dir_all(home.join("mqgate-data")).unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/store-v1");
    for copy in ["mqgate-data", "leaving"].map(|name| home.join(name)) {
        fs::create_dir(&copy).unwrap();
        for (path, bytes) in files(fixture.as_ref()) {
            fs::write(copy.join(path.file_name().unwrap()), bytes).unwrap();
        }
    }
    let cluster = Cluster::for_store_of(&old);
    old.run("store move leaving --config cluster.toml");
    let refusal = old.refusal(MOVE);
    assert!(refusal.contains("already has this store"), "{refusal}");

    old.start_again();
    let (_a, b) = (cluster.member("a"), cluster.member("b"));
    for queue in ["Q", "OUT", "SYSTEM.DEAD.LETTER.QUEUE"] {
        let expected = old.json(&format!("get {queue} --all"));
        assert!(!expected.is_empty());
        assert_eq!(take(&b, queue, expected.len()), expected, "{queue}");
    }
    assert_eq!(b.queue("DEFINED")["max_depth"], 9);
}

#[test]
fn a_move_that_is_cut_off_at_any_step_is_finished_by_a_repeat_and_loads_once() {
    let mut old = single();
    old.run("put Q first");
    old.stop(Signal::TERM);
    let cluster = Cluster::for_store_of(&old);

    // The database is reserved and the directory is not marked, so the gateway may go on.
    let obstacle = old.directory.path().join("mqgate-data/moved.tmp");
    fs::create_dir(&obstacle).unwrap();
    assert!(old.refusal(MOVE).contains("run the same command again"));
    fs::remove_dir(&obstacle).unwrap();
    old.start_again();
    old.run("put Q second");
    old.stop(Signal::TERM);

    cluster.sql(
        "create table pauses (step text); grant all on pauses to mqgate;
        create function pause() returns trigger language plpgsql as $$ begin
            while exists (select from pauses where step = tg_name) loop
                perform pg_sleep(0.01);
            end loop;
            return new;
        end $$;
        create trigger loading after insert on entries execute function pause();
        create constraint trigger committing after insert on lives initially deferred
            for each row execute function pause()",
    );
    let sessions = "select count(*) from pg_stat_activity
        where datname = current_database() and usename = 'mqgate'";
    let kill_while = |step: &str| {
        cluster.sql(&format!("insert into pauses values ('{step}')"));
        let mut mover = old.command(MOVE).stdout(Stdio::null()).spawn().unwrap();
        await_that(|| cluster.sql(&format!("{sessions} and wait_event = 'PgSleep'")) == "1");
        mover.kill().unwrap();
        mover.wait().unwrap();
        cluster.sql("delete from pauses");
        await_that(|| cluster.sql(sessions) == "0");
        assert_cannot_be_served(&old);
    };
    kill_while("loading");
    assert_eq!(cluster.sql("select count(*) from entries"), "0");

    let log = old.directory.path().join("log");
    let mut early =
        old.command("serve --config cluster.toml --member early --listen-http 127.0.0.1:0");
    let mut early = early
        .stderr(fs::File::create(&log).unwrap())
        .spawn()
        .unwrap();
    await_that(|| fs::read_to_string(&log).unwrap().contains("is being moved"));
    early.kill().unwrap();
    early.wait().unwrap();

    kill_while("committing");
    assert_eq!(old.json(MOVE)[0]["already_moved"], true);
    let member = cluster.member("a");
    assert_eq!(member.texts("get Q --all"), ["first", "second"]);
}

#[test]
fn a_refused_move_changes_nothing_and_a_salvaged_store_keeps_its_dead_letters() {
    let mut old = single();
    old.run("put Q doubted");
    old.run("put Q last");
    old.stop(Signal::TERM);
    let data = old.directory.path().join("mqgate-data");
    let assert_refused = |line: &str, expected: &str| {
        let (before, refusal) = (files(&data), old.refusal(line));
        assert!(refusal.contains(expected), "{refusal}");
        assert!(files(&data) == before && !refusal.contains("hunter2"));
    };
    assert_refused(
        "store move mqgate-data --config mqgate.toml",
        "no [cluster]",
    );
    let used = Cluster::for_store_of(&old);
    assert_refused("store move . --config cluster.toml", "holds no store");
    let bare = old.directory.path().join("bare.toml");
    fs::write(bare, used.table()).unwrap();
    assert_refused(
        "store move mqgate-data --config bare.toml",
        "not defined: [\"Q\"]",
    );
    drop(used.member("a"));
    assert_refused(MOVE, "only into a new one");

    // The kind and flags of a commit in one piece.
    damage(&data, "doubted", |rest| {
        rest.windows(4).position(|w| w == [2, 0, 3, 0]).unwrap()
    });
    let cluster = Cluster::for_store_of(&old);
    assert_refused(MOVE, "mqgate store salvage");
    let salvage = old.command("store salvage mqgate-data saved").output();
    assert_eq!(salvage.unwrap().status.code(), Some(3));
    old.run("store move saved --config cluster.toml");
    let (_a, b) = (cluster.member("a"), cluster.member("b"));
    assert_eq!(texts(&take(&b, "DEV.DEAD.LETTER.QUEUE", 1)), ["doubted"]);

    let other = Cluster::for_store_of(&old);
    assert_refused("store move saved --config cluster.toml", "moves only once");
    assert_eq!(other.sql("select to_regnamespace('mqgate')"), "");
}
