//! A gateway on a thread of the calling process.

use std::net::SocketAddr;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::{Builder, Handle};

use super::Testkit;
use super::crash::{Fuse, Fused};
use crate::config::{Config, Flags, ScenarioFile};
use crate::engine::Clock;
use crate::gateway::{self, Running};
use crate::store::file::Options;

/// Small, since a new segment is filled before use and this store lives for one test.
const SEGMENT_SIZE: u32 = 256 * 1024;

/// A gateway in dev mode for a test, with free loopback ports, throw-away data and a clock of its
/// own. Dropping it stops it and removes its data. Its methods block, and work in async tests too.
///
/// ```
/// let gateway = mqgate::Gateway::start("DEFINE QLOCAL(ORDERS)")?;
/// let _client = std::net::TcpStream::connect(gateway.mq_address())?;
/// gateway.reset()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Gateway {
    config: Config,
    pub(super) clock: Clock,
    pub(super) run: Run,
    /// After `run`, so that it is removed once the store is closed.
    _data: TempDir,
}

/// Why a gateway could not start, or could not do what it was asked.
#[derive(thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// As text, since that is what `unwrap` and a failing test show.
impl std::fmt::Debug for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

impl Error {
    fn of(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }

    fn stopped() -> Self {
        Self::of("the gateway has stopped")
    }
}

/// From one start to the next stop.
pub(super) struct Run {
    pub running: Running,
    pub fuse: Arc<Fuse>,
    runtime: Handle,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

pub(super) fn flags() -> Flags {
    let free = || Some("127.0.0.1:0".to_owned());
    Flags {
        listen_mq: free(),
        listen_openwire: free(),
        listen_http: free(),
        ignores_image: true,
        ..Flags::default()
    }
}

impl Gateway {
    /// `definitions` is MQSC, which a line `--- config` and TOML settings may follow, as in a scenario.
    pub fn start(definitions: &str) -> Result<Self, Error> {
        let file = ScenarioFile::from_text("definitions", definitions).map_err(Error::of)?;
        Self::with_config(file.config(&flags()).map_err(Error::of)?.0)
    }

    pub(super) fn with_config(mut config: Config) -> Result<Self, Error> {
        let data = tempfile::Builder::new().prefix("mqgate-").tempdir();
        let data = data.map_err(|cause| Error(format!("no room for the data: {cause}")))?;
        (config.data_dir, config.cluster) = (data.path().to_owned(), None);
        let clock = Clock::default();
        let run = Run::start(&config, &clock)?;
        Ok(Self {
            config,
            clock,
            run,
            _data: data,
        })
    }

    /// Where MQ clients connect, on channel `DEV.APP.SVRCONN`.
    pub fn mq_address(&self) -> SocketAddr {
        opened(self.run.running.listen.mq)
    }

    /// Where ActiveMQ's clients connect.
    pub fn openwire_address(&self) -> SocketAddr {
        opened(self.run.running.listen.openwire)
    }

    /// Where the HTTP API is, which also adds stubs and faults.
    pub fn http_address(&self) -> SocketAddr {
        opened(self.run.running.listen.http)
    }

    /// Empties every queue, and sets the stubs and faults of the definitions afresh.
    pub fn reset(&self) -> Result<(), Error> {
        self.control(|testkit| async move { testkit.reset().await.map(|_| ()).map_err(Error::of) })
    }

    /// Moves this gateway's clock forward, and returns when all that has become due has happened.
    pub fn advance_clock(&self, by: Duration) -> Result<(), Error> {
        self.control(move |testkit| async move { testkit.advance(by).await.map_err(Error::of) })
    }

    /// Starts again on the same data and clock, and on other ports.
    pub(super) fn restart(&mut self) -> Result<(), Error> {
        self.run.stop()?;
        self.run = Run::start(&self.config, &self.clock)?;
        Ok(())
    }

    fn control<F>(&self, call: impl FnOnce(Arc<Testkit>) -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        let testkit = self
            .run
            .running
            .testkit
            .clone()
            .ok_or_else(Error::stopped)?;
        let (call, (done, outcome)) = (call(testkit), mpsc::channel());
        self.run
            .runtime
            .spawn(async move { _ = done.send(call.await) });
        outcome.recv().map_err(|_| Error::stopped())?
    }
}

/// [`flags`] opens every listener.
fn opened(address: Option<SocketAddr>) -> SocketAddr {
    address.unwrap_or_else(|| ([127, 0, 0, 1], 0).into())
}

impl Run {
    fn start(config: &Config, clock: &Clock) -> Result<Self, Error> {
        let (config, clock, fuse) = (config.clone(), clock.clone(), Arc::<Fuse>::default());
        let (own_fuse, (ready, started)) = (Arc::clone(&fuse), mpsc::channel());
        let serve = move || {
            let runtime = Builder::new_current_thread()
                .enable_all()
                .build()
                .map_err(Error::of)?;
            let options = Options {
                segment_size: SEGMENT_SIZE,
                ..Options::default()
            };
            let fused = |journal| Fused {
                journal,
                fuse: Arc::clone(&own_fuse),
            };
            let ready = move |running| _ = ready.send((running, Handle::current()));
            let ending = own_fuse.ending.notified();
            let serving = gateway::serve_on(&config, None, clock, (options, fused), ready, ending);
            runtime.block_on(serving).map_err(Error::of)
        };
        let thread = std::thread::Builder::new().name("mqgate".to_owned());
        let thread = thread.spawn(serve).map_err(Error::of)?;
        match started.recv() {
            Ok((running, runtime)) => Ok(Self {
                running,
                fuse,
                runtime,
                thread: Some(thread),
            }),
            Err(_) => Err(join(thread).err().unwrap_or_else(Error::stopped)),
        }
    }

    fn stop(&mut self) -> Result<(), Error> {
        self.fuse.ending.notify_one();
        self.thread.take().map_or(Ok(()), join)
    }
}

fn join(thread: JoinHandle<Result<(), Error>>) -> Result<(), Error> {
    thread
        .join()
        .map_err(|_| Error::of("the gateway has panicked"))?
}

impl Drop for Run {
    fn drop(&mut self) {
        _ = self.stop();
    }
}
