//! Which applications are connected, and what they have open.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;

use super::{Broker, SessionId};

/// As a listener describes its client. The broker only passes it on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Application {
    /// The client's own claim.
    pub name: String,
    pub protocol: &'static str,
    pub address: IpAddr,
    pub user: String,
}

/// Of all the open connections that are described alike.
#[derive(Debug, Default)]
pub struct ApplicationStatus<'a> {
    pub connections: usize,
    pub puts: u64,
    pub gets: u64,
    /// Queues that are open for input or browsing.
    pub reads: BTreeSet<&'a str>,
    pub writes: BTreeSet<&'a str>,
}

impl Broker {
    /// Makes the session a connection of the application, with its user's rights.
    pub fn introduce(&mut self, id: SessionId, application: Application) {
        self.set_user(id, &application.user);
        if let Some(session) = self.sessions.get_mut(&id) {
            session.application = Some(Arc::new(application));
        }
    }

    /// Counts `other` as part of the connection that `first` is.
    pub fn join_connection(&mut self, first: SessionId, other: SessionId) {
        let application = (self.sessions.get(&first)).and_then(|first| first.application.clone());
        if let Some(session) = self.sessions.get_mut(&other) {
            session.application = application;
        }
    }

    /// For a session that outlasts its connection. It keeps its user.
    pub fn leave_connection(&mut self, id: SessionId) {
        if let Some(session) = self.sessions.get_mut(&id) {
            (session.application, session.puts, session.gets) = (None, 0, 0);
        }
    }

    pub(super) fn count_put(&mut self, id: SessionId) {
        self.sessions
            .entry(id)
            .and_modify(|session| session.puts += 1);
    }

    pub fn applications(&self) -> BTreeMap<&Application, ApplicationStatus<'_>> {
        let mut all = BTreeMap::<_, ApplicationStatus>::new();
        let mut connections = BTreeSet::new();
        for session in self.sessions.values() {
            let Some(application) = &session.application else {
                continue;
            };
            let status = all.entry(&**application).or_default();
            status.connections += usize::from(connections.insert(Arc::as_ptr(application)));
            status.puts += session.puts;
            status.gets += session.gets;
            for &id in &session.handles {
                let Ok((handle, queue)) = self.handle_and_queue(id) else {
                    continue;
                };
                if handle.access.input.is_some() || handle.access.browse {
                    status.reads.insert(&queue.name);
                }
                if handle.access.output {
                    status.writes.insert(&queue.name);
                }
            }
        }
        all
    }
}
