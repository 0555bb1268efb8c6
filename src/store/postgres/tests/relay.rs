//! Stands between a member and the server, and breaks its connections in chosen ways.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::SERVER;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    /// The member gets nothing more.
    DropsAnswers,
    /// The server gets all but this many bytes of the next write, and nothing after it.
    Withholds(usize),
}

struct Link {
    member: TcpStream,
    server: TcpStream,
    fault: Fault,
    held: Vec<u8>,
}

#[derive(Default)]
struct State {
    links: Vec<Link>,
    refuses: bool,
}

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|it| link(it, &shared))
        });
        Self { port, state }
    }

    /// For the connections that it has now.
    pub fn cause(&self, fault: Fault) {
        (self.state.lock().links.iter_mut()).for_each(|link| link.fault = fault);
    }

    pub fn refuse(&self, refuses: bool) {
        self.state.lock().refuses = refuses;
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        let has_them = |link: &Link| link.held.windows(bytes.len()).any(|it| it == bytes);
        self.state.lock().links.iter().any(has_them)
    }

    /// The server is not told of it where bytes are withheld.
    pub fn cut(&self) {
        (self.state.lock().links.iter()).for_each(|link| _ = link.member.shutdown(Shutdown::Both));
    }

    /// Delivers what was withheld, and then ends those connections.
    pub fn release(&self) {
        for link in self
            .state
            .lock()
            .links
            .iter_mut()
            .filter(|it| !it.held.is_empty())
        {
            _ = link.server.write_all(&link.held);
            _ = link.server.shutdown(Shutdown::Write);
        }
    }
}

fn link(member: TcpStream, shared: &Arc<Mutex<State>>) {
    let mut state = shared.lock();
    if state.refuses {
        return;
    }
    let (index, server) = (
        state.links.len(),
        TcpStream::connect(("127.0.0.1", SERVER.port)).unwrap(),
    );
    let pump = |from: &TcpStream, pass: fn(&mut Link, &[u8])| {
        from.set_nodelay(true).unwrap();
        let (mut from, state) = (from.try_clone().unwrap(), Arc::clone(shared));
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                pass(&mut state.lock().links[index], &buffer[..length]);
            }
            let link = &state.lock().links[index];
            if link.held.is_empty() {
                _ = (
                    link.member.shutdown(Shutdown::Both),
                    link.server.shutdown(Shutdown::Both),
                );
            }
        });
    };
    pump(&member, |link, bytes| {
        let passing = match link.fault {
            Fault::Withholds(count) if link.held.is_empty() => bytes.len().saturating_sub(count),
            Fault::Withholds(_) => 0,
            _ => bytes.len(),
        };
        _ = link.server.write_all(&bytes[..passing]);
        link.held.extend(&bytes[passing..]);
    });
    pump(&server, |link, bytes| {
        if link.fault != Fault::DropsAnswers {
            _ = link.member.write_all(bytes);
        }
    });
    state.links.push(Link {
        member,
        server,
        fault: Fault::None,
        held: Vec::new(),
    });
}
