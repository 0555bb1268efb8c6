//! One real PostgreSQL for a test process, and a database in it for each test.
//!
//! The tests of the commands use this file too, so it names nothing of the library.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Its standard input closes when the test process ends, however that ends.
const WATCHED: &str = r#"
    "$0" -D data -p "$1" >log 2>&1 </dev/null &
    read -r _
    kill -QUIT $!
    wait
    rm -rf "$PWD""#;

const CERTIFICATES: &str = "
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    leaf='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
    $new -subj /CN=authority -keyout ca.key -out ca.crt
    $new -subj /CN=stranger -keyout other.key -out other.crt
    $new $leaf -subj /CN=server -addext subjectAltName=IP:127.0.0.1 -keyout data/server.key -out data/server.crt
    $new $leaf -subj /CN=certified -keyout client.key -out client.crt";

/// `synchronous_commit` is off to show that a member turns it on.
const SETTINGS: &str = "
    listen_addresses = '127.0.0.1'
    unix_socket_directories = ''
    dynamic_shared_memory_type = mmap
    shared_buffers = 32MB
    max_connections = 300
    fsync = off
    synchronous_commit = off
    autovacuum = off
    ssl = on
    ssl_ca_file = '../ca.crt'";

const ACCESS: &str = "
    host all postgres,mqgate 127.0.0.1/32 trust
    hostssl all secretive 127.0.0.1/32 scram-sha-256
    hostssl all certified 127.0.0.1/32 cert";

const USERS: &str = "create user mqgate;
    create user secretive password 'p@ss/word' in role mqgate;
    create user certified in role mqgate";

pub static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

pub struct Server {
    pub port: u16,
    /// It has `ca.crt`, `client.crt` with `client.key`, and `other.crt` of another authority.
    pub directory: PathBuf,
    programs: PathBuf,
    watcher: Child,
}

impl Server {
    fn start() -> Self {
        let (programs, directory) = (programs(), tempfile::tempdir().unwrap().keep());
        if rustix::process::geteuid().is_root() {
            chown(&directory, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split(' ');
        output_of(unprivileged(&programs.join("initdb"), &directory).args(options));
        output_of(unprivileged(Path::new("sh"), &directory).args(["-ec", CERTIFICATES]));
        fs::write(directory.join("data/postgresql.conf"), SETTINGS).unwrap();
        fs::write(directory.join("data/pg_hba.conf"), ACCESS).unwrap();

        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let watcher = unprivileged(Path::new("sh"), &directory)
            .args(["-c", WATCHED])
            .arg(programs.join("postgres"))
            .arg(port.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server = Self {
            port,
            directory,
            programs,
            watcher,
        };
        server.await_start();
        server.sql("postgres", USERS);
        server
    }

    fn await_start(&self) {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let log = fs::read_to_string(self.directory.join("log")).unwrap_or_default();
            if log.contains("ready to accept connections") {
                return;
            }
            let has_failed = log.contains("FATAL") || Instant::now() > deadline;
            assert!(
                !has_failed,
                "PostgreSQL under process {}: {log}",
                self.watcher.id()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Its owner is mqgate, which is no superuser.
    pub fn new_database(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("test{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("create database {name} owner mqgate"));
        name
    }

    /// As the superuser. Gives a line for each row, with `|` between the columns.
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let mut psql = Command::new(self.programs.join("psql"));
        let target = format!(
            "postgres://postgres@127.0.0.1:{}/{database}?sslmode=disable",
            self.port
        );
        psql.env(
            "PGOPTIONS",
            "-c search_path=mqgate -c default_transaction_read_only=off",
        );
        output_of(psql.args(["-XAtq", &target, "-c", sql]))
    }

    /// The statements that make the schema mqgate again, without what only one version understands.
    pub fn dump(&self, database: &str, option: &str) -> String {
        let mut dump = Command::new(self.programs.join("pg_dump"));
        let port = self.port.to_string();
        dump.args("-h 127.0.0.1 -U postgres -n mqgate --no-owner --no-privileges".split(' '));
        let text = output_of(dump.args(["-p", &port, option, database]));
        let noise = ["--", "SET ", "\\", "SELECT pg_catalog.set_config"];
        let is_kept =
            |line: &&str| !line.is_empty() && !noise.iter().any(|it| line.starts_with(it));
        (text.lines().filter(is_kept).flat_map(|line| [line, "\n"])).collect()
    }
}

/// Debian keeps them off the path, and a link to one may stand without the others.
fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let of_debian = versions.map(|version| version.unwrap().path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut all = std::env::split_paths(&path).chain(of_debian);
    let initdb = all.find_map(|it| it.join("initdb").canonicalize().ok());
    let initdb = initdb.expect("PostgreSQL is missing: run scripts/install-tools postgres");
    initdb.parent().unwrap().to_owned()
}

fn unprivileged(program: &Path, directory: &Path) -> Command {
    let mut command = Command::new(program);
    if rustix::process::geteuid().is_root() {
        command = Command::new("setpriv");
        command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")]);
        command.arg("--clear-groups").arg(program);
    }
    command.current_dir(directory);
    command
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
