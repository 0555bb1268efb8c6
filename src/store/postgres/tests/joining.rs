//! Reaching the server, the schema, and the beginning of a life.

use std::io::{Read, Write};

use super::relay::Relay;
use super::*;
use crate::config::Secret;
use crate::security::{Connector, Identity};
use crate::store::postgres::connection::{BEGIN, COMMIT, Connection};
use crate::store::postgres::{block_on, schema};

#[track_caller]
fn assert_refused(settings: &Settings, is_temporary: bool, expected: &str) {
    let error = Node::join(settings).err().expect("it has joined");
    assert!(error.to_string().contains(expected), "{error}");
    assert_eq!(error.is_temporary(), is_temporary, "{error}");
}

#[test]
fn members_that_start_at_once_make_one_schema_and_get_stripes_of_their_own() {
    let cluster = Cluster::create();
    let mut nodes = std::thread::scope(|scope| {
        let threads = ["a", "b", "c", "d"].map(|name| scope.spawn(|| cluster.join(name)));
        Vec::from(threads.map(|thread| thread.join().unwrap()))
    });
    nodes.sort_by_key(Node::life);
    let numbers = Vec::from_iter(nodes.iter().map(|it| (it.life().0, it.joined.stripe)));
    assert_eq!(numbers, [(2, 0), (3, 1), (4, 2), (5, 3)]);
    assert!(nodes.iter().all(|node| node.store_id == nodes[0].store_id));

    nodes[1].exchange_with(|it| it.id_limit = 900);
    nodes.remove(1);
    let mut e = cluster.join("e");
    assert_eq!(
        (e.life(), e.joined.stripe, e.joined.id_limit),
        (Life(6), 1, 900)
    );
    assert_eq!(nodes[0].exchange().inherited, []);
    assert_eq!(e.exchange().inherited, [Life(3)]);

    cluster.sql("select begin_life('m' || n, '1 hour', 64) from generate_series(5, 64) n");
    assert_refused(&cluster.settings("f"), false, "has 64 members");
    cluster.end_lease(&e);
    assert_eq!(cluster.join("f").joined.stripe, 1);
}

#[test]
fn a_name_is_refused_while_its_lease_is_renewed_and_inherited_once_that_lapses() {
    let cluster = Cluster::create();
    let mut a = cluster.join("a");
    a.commit(put(1, 10));
    let again = Settings {
        lease: SHORT,
        ..cluster.settings("a")
    };
    std::thread::scope(|scope| {
        let second = scope.spawn(|| assert_refused(&again, false, "member a is running already"));
        await_that(|| {
            cluster.sql("update lives set lease_until = lease_until + interval '1 min'");
            second.is_finished()
        });
    });
    cluster.sql("update lives set lease_until = now() + interval '0.5s'");
    assert_eq!(cluster.open().recovered(), contents([1], 10));
    a.journal.submit(put(2, 10));
    assert!(a.failure().contains("taken over"));
}

#[test]
fn migrations_apply_once_and_wholly_and_a_later_schema_or_another_name_is_refused() {
    let cluster = Cluster::create();
    cluster.open().commit(put(1, 10));
    let settings = cluster.settings("a");
    let other = Settings {
        name: "QM2".to_owned(),
        ..settings.clone()
    };
    assert_refused(&other, false, "belongs to the queue manager \"QM1\"");

    let migrate = |later: &[&str]| {
        block_on(async {
            let mut connection = Connection::open(&settings.database, PATIENCE).await?;
            connection.script(BEGIN).await?;
            schema::migrate(&mut connection, &[schema::MIGRATIONS, later].concat()).await?;
            connection.script(COMMIT).await
        })
    };
    let addition = "alter table entries add extra text default 'new'";
    assert!(migrate(&[addition, "no such statement"]).is_err());
    assert_eq!(cluster.open().recovered(), contents([1], 10));
    (0..2).for_each(|_| migrate(&[addition]).unwrap());
    assert_eq!(cluster.sql("select extra from entries"), "new");
    assert_refused(&settings, false, "use a later one");
}

#[test]
fn only_a_host_that_answers_and_accepts_writes_is_used() {
    let (cluster, closed) = (Cluster::create(), Relay::start());
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    closed.refuse(true);
    let mut settings = cluster.settings("a");
    settings.database.hosts = vec![at(closed.port)];
    assert_refused(&settings, true, &format!("127.0.0.1:{}", closed.port));
    settings.database.hosts.push(at(SERVER.port));
    let set_read_only = |value| {
        let sql = format!(
            "alter database {} set default_transaction_read_only = {value}",
            cluster.0
        );
        cluster.sql(&sql)
    };
    set_read_only("on");
    assert_refused(&settings, true, "the server is read-only");
    set_read_only("off");
    settings
        .database
        .hosts
        .insert(0, at(silent.local_addr().unwrap().port()));
    Node::join(&settings).unwrap().commit(put(1, 10));

    settings = Cluster("absent".to_owned()).settings("a");
    assert_refused(&settings, false, "does not exist");
}

#[test]
fn tls_checks_the_server_and_carries_a_password_or_a_certificate() {
    let cluster = Cluster::create();
    drop(cluster.join("a"));
    let file = |name| std::fs::read_to_string(SERVER.directory.join(name)).unwrap();
    let identity = Identity::from_pem(&file("client.crt"), &file("client.key")).unwrap();
    let with = |user: &str, password: Option<&str>, authority, identity| {
        let mut settings = cluster.settings("a");
        settings.database.user = user.to_owned();
        settings.database.password = password.map(Secret::new);
        settings.database.tls = Some(Connector::new(&file(authority), "ca", identity).unwrap());
        settings
    };
    let mut by_password = with("secretive", Some("p@ss/word"), "ca.crt", None);
    Node::join(&by_password).unwrap().commit(put(1, 100_000));
    let mut node = Node::join(&with("certified", None, "ca.crt", Some(&identity))).unwrap();
    assert_eq!(node.read(id(1)), Some(noise(1, 100_000)));

    for (settings, expected) in [
        (
            with("secretive", Some("wrong"), "ca.crt", None),
            "authentication failed",
        ),
        (with("secretive", None, "ca.crt", None), "password missing"),
        (
            with("certified", None, "ca.crt", None),
            "requires a valid client certificate",
        ),
        (with("mqgate", None, "other.crt", None), "UnknownIssuer"),
    ] {
        assert_refused(&settings, false, expected);
    }
    by_password.database.hosts[0].name = "localhost".to_owned();
    assert_refused(&by_password, false, "not valid for name");
}

#[test]
fn a_server_without_tls_is_refused_and_told_nothing() {
    let plain = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut settings = Cluster("any".to_owned()).settings("a");
    let authority = std::fs::read_to_string(SERVER.directory.join("ca.crt")).unwrap();
    settings.database.tls = Some(Connector::new(&authority, "ca", None).unwrap());
    settings.database.hosts = vec![at(plain.local_addr().unwrap().port())];
    let server = std::thread::spawn(move || {
        let (mut stream, mut rest) = (plain.accept().unwrap().0, Vec::new());
        stream.read_exact(&mut [0; 8]).unwrap();
        stream.write_all(b"N").unwrap();
        stream.read_to_end(&mut rest).unwrap()
    });
    assert_refused(&settings, false, "does not offer TLS");
    assert_eq!(server.join().unwrap(), 0);
}
