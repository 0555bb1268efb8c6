//! What connections know of each other.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::{HashMap, HashSet};
use mqgate_codecs::jms::Xid;
use mqgate_codecs::openwire::{ConnectionInfo, Destination};
use tokio::sync::mpsc;

use super::leftovers::Confusion;
use crate::broker::Broker;

const ABANDONED_MAX: usize = 10_000;

pub(super) enum Notice {
    Temporary {
        destination: Destination,
        is_added: bool,
    },
    /// Another connection has ended a branch that this one has worked in.
    Branch { xid: Xid, is_committed: bool },
    /// The client is back on another socket.
    Replaced,
    /// From the connection itself.
    Confused(Confusion),
}

/// A connection drops its end only when it has given up all that it held.
pub(super) type Inbox = mpsc::UnboundedSender<Notice>;

pub(super) enum Claim {
    Granted,
    /// The same connection is still open on this inbox, and has been told to end.
    After(Inbox),
    Taken,
}

#[derive(Default)]
pub(super) struct Directory {
    /// By connection id, with the user.
    connections: HashMap<String, (String, Inbox)>,
    client_ids: HashSet<String>,
    temporaries: HashSet<Destination>,
    branches: HashMap<Xid, Vec<Inbox>>,
    /// Rolled back without their transaction managers, which may yet join them. The oldest first.
    /// Only hashes, which are quick to search.
    abandoned: VecDeque<u64>,
}

impl Directory {
    pub fn claim(&mut self, info: &ConnectionInfo, user: &str, inbox: &Inbox) -> Claim {
        match self.connections.get(&info.id) {
            Some((owner, old)) if owner == user && info.is_reconnect => {
                _ = old.send(Notice::Replaced);
                Claim::After(old.clone())
            }
            None if self.client_ids.insert(info.client_id.clone()) => {
                self.connections
                    .insert(info.id.clone(), (user.to_owned(), inbox.clone()));
                Claim::Granted
            }
            _ => Claim::Taken,
        }
    }

    pub fn leave(&mut self, id: &str, client_id: &str) {
        self.connections.remove(id);
        self.client_ids.remove(client_id);
    }

    pub fn temporaries(&self) -> &HashSet<Destination> {
        &self.temporaries
    }

    /// Of a temporary destination. In a cluster, the other members hear of it too.
    pub fn announce(&mut self, broker: &mut Broker, destination: &Destination, is_added: bool) {
        let fact = postcard::to_stdvec(destination).unwrap_or_default();
        match is_added {
            true => broker.announce(&fact),
            false => broker.retract(&fact),
        }
        self.tell(destination, is_added);
    }

    /// Learns of the other members' temporary destinations.
    pub fn catch_up(&mut self, broker: &mut Broker) {
        for (fact, holds) in broker.take_announcements() {
            if let Ok(destination) = postcard::from_bytes(&fact) {
                self.tell(&destination, holds);
            }
        }
    }

    fn tell(&mut self, destination: &Destination, is_added: bool) {
        let is_news = match is_added {
            true => self.temporaries.insert(destination.clone()),
            false => self.temporaries.remove(destination),
        };
        for (_, inbox) in self.connections.values().filter(|_| is_news) {
            _ = inbox.send(Notice::Temporary {
                destination: destination.clone(),
                is_added,
            });
        }
    }

    pub fn join_branch(&mut self, xid: &Xid, inbox: &Inbox) {
        self.branches
            .entry(xid.clone())
            .or_default()
            .push(inbox.clone());
    }

    pub fn leave_branch(&mut self, xid: &Xid, inbox: &Inbox) {
        if let Some(inboxes) = self.branches.get_mut(xid) {
            inboxes.retain(|other| !other.same_channel(inbox));
            if inboxes.is_empty() {
                self.branches.remove(xid);
            }
        }
    }

    pub fn note_abandoned(&mut self, xid: &Xid) {
        if self.abandoned.len() >= ABANDONED_MAX {
            self.abandoned.pop_front();
        }
        self.abandoned
            .push_back(self.branches.hasher().hash_one(xid));
    }

    pub fn is_abandoned(&self, xid: &Xid) -> bool {
        self.abandoned
            .contains(&self.branches.hasher().hash_one(xid))
    }

    pub fn end_branch(&mut self, xid: &Xid, is_committed: bool, by: &Inbox) {
        let hash = self.branches.hasher().hash_one(xid);
        self.abandoned.retain(|other| *other != hash);
        let inboxes = self.branches.remove(xid).unwrap_or_default();
        for inbox in inboxes.iter().filter(|inbox| !inbox.same_channel(by)) {
            _ = inbox.send(Notice::Branch {
                xid: xid.clone(),
                is_committed,
            });
        }
    }
}
