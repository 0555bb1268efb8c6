//! Seeded transactions of real messages, with the truth about each, for the tests of the tools.

use super::*;
use crate::broker::inspection::message_entry;
use crate::message::{Body, Envelope, JmsContent, Message, Timestamp};
use mqgate_codecs::mq::Id;

pub const NOW: Timestamp = Timestamp(1_798_200_000_000);

pub struct Traffic {
    rng: fastrand::Rng,
    backlog: usize,
    last: u64,
    pub live: Contents,
    /// All that was ever committed.
    pub committed: Contents,
}

pub fn queue_of(EntryId(id): EntryId) -> String {
    format!("Q{}", id % 3)
}

pub fn message_id_of(EntryId(id): EntryId) -> Id {
    Id::new(id.to_string().as_bytes())
}

impl Traffic {
    pub fn new(seed: u64, backlog: usize) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            backlog,
            last: 0,
            live: Contents::new(),
            committed: Contents::new(),
        }
    }

    /// One in eight is rolled back. The others end with their commit, which may need several frames.
    pub fn transaction(&mut self) -> Vec<Request> {
        let count = self
            .rng
            .choice([0, 1, 1, 1, 1, 1, 2, 2, 3, 3, 5, 35])
            .unwrap();
        let puts: Vec<Entry> = (0..count).map(|_| self.message()).collect();
        let mut requests: Vec<Request> = puts.iter().cloned().map(Request::Stage).collect();
        if self.rng.u8(..8) == 0 {
            requests.extend(puts.iter().map(|put| Request::Abandon(put.id)));
            return requests;
        }
        let mut remove = Vec::new();
        while self.live.len() > self.rng.usize(self.backlog..self.backlog + 5) {
            let id = *self.rng.choice(self.live.keys()).unwrap();
            self.live.remove(&id);
            remove.push(id);
        }
        let add = puts.iter().map(|put| put.id).collect();
        for Entry { id, head, body } in puts {
            self.live.insert(id, (head.clone(), body.clone()));
            self.committed.insert(id, (head, body));
        }
        self.last += 1;
        let id = CommitId(self.last);
        requests.push(Request::Commit(Commit { id, add, remove }));
        requests
    }

    fn message(&mut self) -> Entry {
        self.last += 1;
        let (id, length) = (id(self.last), self.rng.choice([0, 10, 100, 700]).unwrap());
        let envelope = Envelope {
            message_id: message_id_of(id),
            ..Envelope::default()
        };
        let content = JmsContent::new(Body::Bytes(noise(self.last, length)));
        message_entry(
            id,
            &queue_of(id),
            &Message::from_jms(envelope, content),
            NOW,
        )
    }
}
