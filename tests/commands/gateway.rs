//! The real binary, as a server on a free port and as its commands.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub fn mqgate(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mqgate"));
    command.env_clear().args(arguments).stdin(Stdio::null());
    command
}

pub fn serve(directory: &Path, http: &str) -> Command {
    let mut command = mqgate(&[
        "serve",
        "--listen-mq=127.0.0.1:0",
        "--listen-openwire=127.0.0.1:0",
        "--listen-http",
        http,
    ]);
    command
        .args(["--config", "mqgate.toml"])
        .current_dir(directory);
    command
}

pub fn stdout_of(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn error_of(output: Output) -> String {
    assert!(
        !output.status.success() && output.stdout.is_empty(),
        "{output:?}"
    );
    String::from_utf8(output.stderr).unwrap()
}

pub fn await_that(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never came about");
        std::thread::sleep(Duration::from_millis(5));
    }
}

type Log = Arc<Mutex<String>>;

pub struct Gateway {
    process: Child,
    log: Log,
    pub address: String,
    pub directory: TempDir,
}

impl Gateway {
    pub fn start() -> Self {
        Self::with_mqsc("")
    }

    pub fn with_mqsc(script: &str) -> Self {
        Self::with_files(script, "")
    }

    pub fn with_files(script: &str, toml: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let script = format!("DEFINE QLOCAL(Q)\nDEFINE QLOCAL(REPLIES)\n{script}");
        std::fs::write(directory.path().join("objects.mqsc"), script).unwrap();
        let toml = format!("dev = true\nmqsc = ['objects.mqsc']\n{toml}");
        std::fs::write(directory.path().join("mqgate.toml"), toml).unwrap();
        let (process, address, log) = launch(directory.path());
        Self {
            process,
            log,
            address,
            directory,
        }
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.await_exit()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        self.process.wait().unwrap()
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Gives what is logged from the signal to the end of the reload.
    pub fn hang_up(&self) -> String {
        let start = self.log().len();
        kill_process(Pid::from_child(&self.process), Signal::HUP).unwrap();
        await_that(|| self.log()[start..].contains(" reloaded"));
        self.log().split_off(start)
    }

    pub fn start_again(&mut self) {
        (self.process, self.address, self.log) = launch(self.directory.path());
    }

    /// In place of one that has ended, so that it too ends with the test.
    pub fn adopt(&mut self, process: Child) {
        self.process = process;
    }

    /// Arguments are split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = mqgate(&line.split(' ').collect::<Vec<_>>());
        command.env("MQGATE_URL", format!("http://{}", self.address));
        command.current_dir(self.directory.path());
        command
    }

    pub fn run(&self, line: &str) -> String {
        stdout_of(self.command(line).output().unwrap())
    }

    pub fn refusal(&self, line: &str) -> String {
        error_of(self.command(line).output().unwrap())
    }

    pub fn json(&self, line: &str) -> Vec<Value> {
        let lines = self.run(&format!("{line} --json"));
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    pub fn texts(&self, line: &str) -> Vec<String> {
        let text = |message: &Value| message["text"].as_str().unwrap().to_owned();
        self.json(line).iter().map(text).collect()
    }

    pub fn queue(&self, name: &str) -> Value {
        let status = self.json("status").remove(0);
        let mut queues = status["queues"].as_array().unwrap().iter();
        queues.find(|queue| queue["name"] == name).unwrap().clone()
    }

    /// Sends a request. `Host` is added unless `headers` has it.
    pub fn send(&self, route: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut head = format!("{route} HTTP/1.1\r\nContent-Length: {}\r\n", body.len());
        if !headers.iter().any(|header| header.starts_with("Host:")) {
            head += &format!("Host: {}\r\n", self.address);
        }
        head.extend(headers.iter().map(|header| format!("{header}\r\n")));
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
            .write_all(format!("{head}Connection: close\r\n\r\n{body}").as_bytes())
            .unwrap();
        stream
    }

    pub fn http(&self, route: &str, headers: &[&str], body: &str) -> (u16, String) {
        let mut answer = String::new();
        self.send(route, headers, body)
            .read_to_string(&mut answer)
            .unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (
            head.split(' ').nth(1).unwrap().parse().unwrap(),
            body.to_owned(),
        )
    }

    pub fn post(&self, call: &str, body: Value) -> (u16, Value) {
        let (status, body) = self.http(&format!("POST /api/v1/{call}"), &[JSON], &body.to_string());
        (status, serde_json::from_str(&body).unwrap())
    }
}

pub const JSON: &str = "Content-Type: application/json";

impl Drop for Gateway {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn launch(directory: &Path) -> (Child, String, Log) {
    let mut process = serve(directory, "127.0.0.1:0")
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
    let mut log = String::new();
    while !log.contains("INFO ready") {
        let line = lines
            .next()
            .unwrap_or_else(|| panic!("the gateway ended:\n{log}"));
        log += &(line.unwrap() + "\n");
    }
    let whole = Arc::new(Mutex::new(log.clone()));
    let growing = Arc::clone(&whole);
    std::thread::spawn(move || {
        for line in lines.map_while(Result::ok) {
            *growing.lock().unwrap() += &(line + "\n");
        }
    });
    let (_, rest) = log
        .split_once("listening protocol=\"http\" address=")
        .unwrap();
    (
        process,
        rest.split_whitespace().next().unwrap().to_owned(),
        whole,
    )
}
