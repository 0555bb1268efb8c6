//! The journal in PostgreSQL, which the members of a cluster share.
//!
//! All that waits becomes one database transaction, which is fenced by the member's life and
//! numbered, so that its outcome can be looked up. `docs/storage.md` gives the schema and the rules.

mod batch;
mod connection;
mod error;
mod exchange;
mod fetch;
mod join;
pub mod load;
mod member;
mod schema;
#[cfg(test)]
pub mod tests;
mod writes;

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;

pub use self::error::Error as JoinError;
use self::error::{Error, Kind};
use self::member::Member;
use super::cluster::Joined;
use super::{Completion, Journal, Request};
use crate::config::{Host, Secret};
use crate::security::Connector;

/// Dropping the journal waits for a lease, but no longer than this.
const CLOSING_MAX: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub database: Database,
    /// The queue manager's, which is the same for all members.
    pub name: String,
    pub member: String,
    pub lease: Duration,
}

/// Neither `Debug` nor `Display` shows the password.
#[derive(Clone, Debug, PartialEq)]
pub struct Database {
    /// Never empty. The one that accepts writes is used.
    pub hosts: Vec<Host>,
    pub name: String,
    pub user: String,
    pub password: Option<Secret>,
    /// With it, TLS is required and the server's certificate must be for its host.
    pub tls: Option<Connector>,
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = Vec::from_iter(self.hosts.iter().map(Host::to_string)).join(",");
        write!(out, "postgres://{hosts}/{}", self.name.escape_debug())
    }
}

/// Dropping it finishes the submitted requests, if the database allows, and ends the lease.
pub struct PostgresJournal {
    /// `None` only while dropping.
    running: Option<Running>,
}

struct Running {
    requests: mpsc::UnboundedSender<Vec<Request>>,
    /// Dropped to start the time for closing.
    open: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl PostgresJournal {
    /// Begins a new life of the member, and makes the schema if there is none. Blocks meanwhile,
    /// which includes the rest of the lease of an earlier life that has not left.
    ///
    /// `complete` is called from the journal's thread, and must not block.
    pub fn join(
        settings: &Settings,
        complete: impl FnMut(Vec<Completion>) + Send + 'static,
    ) -> Result<(Self, Joined), JoinError> {
        let (requests, submitted) = mpsc::unbounded_channel();
        let (open, closing) = oneshot::channel();
        let (answer, answered) = std::sync::mpsc::channel();
        let settings = settings.clone();
        let run = async move |answer: &std::sync::mpsc::Sender<_>| {
            let patience = settings.lease.min(CLOSING_MAX);
            let outlet = Outlet(Rc::new(RefCell::new(Some(Box::new(complete)))));
            let (member, joined) = Member::join(settings, outlet).await?;
            _ = answer.send(Ok(joined));
            let overdue = async {
                _ = closing.await;
                tokio::time::sleep(patience).await;
            };
            tokio::select! {
                () = member.serve(submitted) => {}
                () = overdue => {}
            }
            Ok::<_, Error>(())
        };
        let thread = std::thread::Builder::new().name("journal".to_owned());
        let thread = thread.spawn(move || {
            if let Err(error) = block_on(run(&answer)) {
                _ = answer.send(Err(error));
            }
        })?;
        let ended = |_| Error::new(Kind::Lasting, "the journal's thread has ended");
        let joined = answered.recv().map_err(ended)??;
        let running = Some(Running {
            requests,
            open,
            thread,
        });
        Ok((Self { running }, joined))
    }
}

/// Does what a joining member does to the schema, and takes it all back. Blocks meanwhile.
pub fn try_out(settings: &Settings) -> Result<(), JoinError> {
    block_on(async {
        let mut connection =
            connection::Connection::open(&settings.database, join::PATIENCE).await?;
        schema::begin(&mut connection, settings).await?;
        connection.script("rollback").await
    })
}

fn block_on<T, E: From<Error>>(work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().map_err(Error::from)?;
    let outcome = LocalSet::new().block_on(&runtime, work);
    // A look-up of a host's name cannot be cancelled, and is not waited for.
    runtime.shutdown_background();
    outcome
}

impl Journal for PostgresJournal {
    fn submit(&mut self, requests: Vec<Request>) {
        if let Some(running) = &self.running {
            // The thread is gone only after it has reported a failure.
            _ = running.requests.send(requests);
        }
    }
}

impl Drop for PostgresJournal {
    fn drop(&mut self) {
        if let Some(running) = self.running.take() {
            drop((running.requests, running.open));
            _ = running.thread.join();
        }
    }
}

type Complete = Box<dyn FnMut(Vec<Completion>)>;

/// Where the journal's tasks send completions, until one of them fails.
#[derive(Clone)]
struct Outlet(Rc<RefCell<Option<Complete>>>);

impl Outlet {
    fn send(&self, completions: Vec<Completion>) {
        if let Some(complete) = self.0.borrow_mut().as_mut()
            && !completions.is_empty()
        {
            complete(completions);
        }
    }

    fn fail(&self, error: &Error) {
        self.send(vec![Completion::Failed(error.to_string())]);
        self.0.take();
    }

    fn has_failed(&self) -> bool {
        self.0.borrow().is_none()
    }
}
