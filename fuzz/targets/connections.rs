//! Two clients of one listener, on pipes in memory. Each piece of the input is a step of one of them.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use super::pieces;
use crate::admin::Commands;
use crate::bridges::Links;
use crate::bridges::channel::Channels;
use crate::broker::fuzz::Rig;
use crate::config::{Config, Flags, ScenarioFile};
use crate::current::Current;
use crate::engine::Engine;
use crate::security::{Gate, Password};

pub const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub const USER: &str = "app";
pub const PASSWORD: &str = "secret";

// A step's first byte. Any other sends a frame, and waits for all that follows from it.
/// Added to any of them for the second client.
pub const SECOND: u8 = 1;
pub const SEND: u8 = 0;
/// The next byte chooses among the ways to do it.
pub const LOG_IN: u8 = 2;
/// The journal completes nothing until the next step that waits.
pub const SEND_AHEAD_OF_DISK: u8 = 4;
pub const HANG_UP: u8 = 6;
const SEND_UNFRAMED: u8 = 8;
/// By the square of the next byte, in seconds.
pub const ADVANCE_CLOCK: u8 = 10;
/// Lets short timers ring, which takes real time.
pub const PAUSE: u8 = 12;
const STEP_MASK: u8 = 0x1E;

const PIPE_SIZE: usize = 1 << 20;
const ROUNDS_MAX: usize = 20_000;

const SCENARIO: &str = "
DEFINE CHANNEL(C) CHLTYPE(SVRCONN)
DEFINE CHANNEL(R) CHLTYPE(RCVR)
DEFINE QLOCAL(Q) BOTHRESH(2) BOQNAME(S)
DEFINE QLOCAL(S) MAXDEPTH(2) MAXMSGL(300) MSGDLVSQ(FIFO)
DEFINE QLOCAL(X) USAGE(XMITQ)
DEFINE QLOCAL(SYSTEM.ADMIN.COMMAND.QUEUE) REPLACE
DEFINE QALIAS(A) TARGET(Q)
DEFINE QREMOTE(R) RNAME(Q) RQMNAME(FAR) XMITQ(X)
DEFINE QMODEL(M)
DEFINE QMODEL(P) DEFTYPE(PERMDYN)
DEFINE TOPIC(T) TOPICSTR('t')
--- config
[queues.W]
unit_of_work = true
[queues.D]
redelivery_delay = '2s'
redelivery_limit = 1
";

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let flags = Flags {
        ignores_image: true,
        ..Flags::default()
    };
    let file = ScenarioFile::from_text("fuzz", SCENARIO).unwrap();
    let (mut config, _) = file.config(&flags).unwrap_or_else(|it| panic!("{it}"));
    (config.security.passwords).insert(USER.into(), Password::clear(PASSWORD));
    config
});

/// No sender channel is started, so nothing dials.
pub fn commands(engine: &Engine) -> Commands {
    let definitions = CONFIG.definitions.message_channels.clone();
    Commands {
        engine: engine.clone(),
        routes: Links::new(engine).status(),
        channels: Channels::new(engine, definitions, &CONFIG.security),
        baseline: Current::new(CONFIG.baseline.clone()),
    }
}

pub type Task = LocalBoxFuture<'static, ()>;

/// The client's end of a protocol.
pub trait Client: Default {
    fn login(way: u8) -> Vec<Vec<u8>>;
    fn frame(&mut self, content: &[u8]) -> Vec<u8>;
    /// Takes the whole frames, which must all be sound.
    fn hear(&mut self, output: &mut BytesMut);
}

pub struct Listener {
    pub accept: Box<dyn Fn(DuplexStream) -> Task>,
    pub background: Option<Task>,
}

struct Connection<C> {
    client: C,
    pipe: DuplexStream,
    output: BytesMut,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Stage<C> {
    rig: Rig,
    tasks: Vec<Task>,
    connections: [Option<Connection<C>>; 2],
}

impl<C: Client> Stage<C> {
    fn settle(&mut self, waits_for_disk: bool) {
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(Arc::clone(&woken));
        let context = &mut Context::from_waker(&waker);
        for _ in 0..ROUNDS_MAX {
            (self.tasks).retain_mut(|task| task.poll_unpin(context).is_pending());
            for slot in &mut self.connections {
                while let Some(it) = slot {
                    it.output.reserve(4096);
                    let read = pin!(it.pipe.read_buf(&mut it.output)).poll(context);
                    match read {
                        Poll::Pending => break,
                        Poll::Ready(Ok(1..)) => it.client.hear(&mut it.output),
                        Poll::Ready(_) => *slot = None,
                    }
                }
            }
            let is_busy = woken.0.swap(false, Ordering::Relaxed)
                || (waits_for_disk && self.rig.complete_one().unwrap());
            if !is_busy {
                return;
            }
        }
        panic!("the gateway never comes to rest");
    }

    fn send(&mut self, index: usize, listener: &Listener, bytes: impl FnOnce(&mut C) -> Vec<u8>) {
        let connection = self.connections[index].get_or_insert_with(|| {
            let (pipe, theirs) = tokio::io::duplex(PIPE_SIZE);
            self.tasks.push((listener.accept)(theirs));
            Connection {
                client: C::default(),
                pipe,
                output: BytesMut::new(),
            }
        });
        let bytes = bytes(&mut connection.client);
        _ = connection.pipe.write_all(&bytes).now_or_never();
    }
}

pub fn play<C: Client>(input: &[u8], listen: impl FnOnce(&Engine, Gate) -> Listener) {
    // It has no driver for sockets, and its timers ring only in a pause.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().build().unwrap();
    let _context = runtime.enter();

    let (config, steps) = (&*CONFIG, pieces(input));
    let has_memory = steps[0].first().is_none_or(|first| *first < 0x80);
    let rig = Rig::recover(config, BTreeMap::new(), has_memory).unwrap();
    let gate = Gate::new(&config.security, &config.definitions.authority, ADDRESS);
    let mut listener = listen(&rig.engine, gate);
    let mut stage = Stage::<C> {
        rig,
        tasks: Vec::from_iter(listener.background.take()),
        connections: [None, None],
    };
    let mut has_paused = false;
    for (&tag, content) in steps.iter().filter_map(|step| step.split_first()) {
        let (index, step) = (usize::from(tag & SECOND), tag & STEP_MASK);
        let number = content.first().copied().unwrap_or(0);
        match step {
            LOG_IN => {
                stage.connections[index] = None;
                for frame in C::login(number) {
                    stage.send(index, &listener, |client| client.frame(&frame));
                }
            }
            HANG_UP => stage.connections[index] = None,
            SEND_UNFRAMED => stage.send(index, &listener, |_| content.to_vec()),
            ADVANCE_CLOCK => {
                let (engine, seconds) = (&stage.rig.engine, u64::from(number).pow(2));
                (engine.clock().advance(Duration::from_secs(seconds))).unwrap();
                engine.with(|_| ());
            }
            PAUSE if !std::mem::replace(&mut has_paused, true) => {
                runtime.block_on(tokio::time::sleep(Duration::from_millis(1)));
            }
            _ => stage.send(index, &listener, |client| client.frame(content)),
        }
        stage.settle(!matches!(step, SEND_AHEAD_OF_DISK | HANG_UP));
    }
    stage.connections = [None, None];
    stage.settle(true);
    stage.tasks.clear();
    // The HTTP listener keeps the messages that its clients hold.
    drop(listener);
    stage.rig.assert_deserted(config);
}
