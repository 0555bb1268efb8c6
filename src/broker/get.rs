//! Finding messages for a getter, now or when they come.
//!
//! A get only takes a message or looks at it; what becomes of a taken one is settled afterwards. It
//! takes nothing until the message is in memory, so it can be called off at any moment.

use std::sync::Arc;

use mqgate_codecs::mq::Id;

use super::bodies::{Bodies, Resume};
use super::ledger::Ledger;
use super::queue::{Place, Queue};
use super::session::Held;
use super::{Broker, Event, HandleId, Refusal};
use crate::message::{DeliveryId, Envelope, Message, Report};

/// When a get has to go to disk, this much of what follows is read with it.
const READ_AHEAD_COUNT: usize = 256;
const READ_AHEAD_BYTES: usize = 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Get {
    pub mode: GetMode,
    pub matching: Matching,
    /// Whether to wait for a first message. The caller keeps any timer: see [`Broker::stop_waiting`].
    pub wait: bool,
    pub count_max: usize,
    /// No further message is added once the answer holds this many bytes.
    pub bytes_max: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GetMode {
    /// The session holds the messages until it settles them.
    Take,
    Browse {
        after: Option<Place>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matching {
    pub message_id: Option<Id>,
    pub correlation_id: Option<Id>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub id: DeliveryId,
    pub place: Place,
    pub message: Arc<Message>,
    pub backout_count: u32,
}

impl Get {
    /// Any one message, without waiting.
    pub fn one(mode: GetMode) -> Self {
        Self {
            mode,
            matching: Matching::default(),
            wait: false,
            count_max: 1,
            bytes_max: usize::MAX,
        }
    }
}

impl Matching {
    fn accepts(&self, envelope: &Envelope) -> bool {
        self.message_id.is_none_or(|id| id == envelope.message_id)
            && self
                .correlation_id
                .is_none_or(|id| id == envelope.correlation_id)
    }
}

enum Attempt {
    Found(Vec<Delivery>),
    Loading,
    Nothing,
}

impl Broker {
    /// Answered by one [`Event::Got`], unless the handle is closed first.
    pub fn get(&mut self, id: HandleId, get: Get) -> Result<(), Refusal> {
        let (handle, queue) = self.handle_and_queue(id)?;
        match get.mode {
            _ if handle.get.is_some() => return Err(Refusal::GetInProgress),
            GetMode::Take if handle.access.input.is_none() => return Err(Refusal::NotOpenForInput),
            GetMode::Browse { .. } if !handle.access.browse => {
                return Err(Refusal::NotOpenForBrowse);
            }
            _ if !queue.definition.get_enabled => {
                return Err(Refusal::GetInhibited(queue.name.clone()));
            }
            _ => {}
        }
        self.handles
            .entry(id)
            .and_modify(|handle| handle.get = Some(get));
        self.runnable.push_back(id);
        Ok(())
    }

    /// Makes the handle's get answer with what there is. Does nothing if it has been answered.
    pub fn stop_waiting(&mut self, id: HandleId) {
        let Some(handle) = self.handles.get_mut(&id) else {
            return;
        };
        let (Some(get), Some(queue)) = (&mut handle.get, self.queues.get_mut(&handle.queue)) else {
            return;
        };
        get.wait = false;
        if let Some(position) = queue.waiting.iter().position(|waiting| *waiting == id) {
            queue.waiting.remove(position);
            self.runnable.push_back(id);
        }
    }

    /// Gets that have waited come before new ones.
    pub(super) fn serve_gets(&mut self) {
        while let Some(queue_id) = self.stirred.pop() {
            let mut position = 0;
            while let Some(queue) = self
                .queues
                .get(&queue_id)
                .filter(|queue| queue.has_visible())
                && let Some(&handle) = queue.waiting.get(position)
            {
                if self.serve(handle) {
                    self.queues
                        .entry(queue_id)
                        .and_modify(|queue| _ = queue.waiting.remove(position));
                } else {
                    position += 1;
                }
            }
        }
        while let Some(id) = self.runnable.pop_front() {
            if !self.serve(id)
                && let Some(queue) = self
                    .handles
                    .get(&id)
                    .and_then(|handle| self.queues.get_mut(&handle.queue))
            {
                queue.waiting.push_back(id);
            }
        }
    }

    /// False if the get has to wait for a message to come.
    fn serve(&mut self, id: HandleId) -> bool {
        let Some((session, get)) = self
            .handles
            .get_mut(&id)
            .and_then(|handle| Some((handle.session, handle.get.take()?)))
        else {
            return true;
        };
        let deliveries = match self.attempt(id, &get) {
            Attempt::Found(deliveries) => deliveries,
            Attempt::Nothing if !get.wait => Vec::new(),
            unanswered => {
                self.handles
                    .entry(id)
                    .and_modify(|handle| handle.get = Some(get));
                return matches!(unanswered, Attempt::Loading);
            }
        };
        self.events.push((session, Event::Got(id, Ok(deliveries))));
        true
    }

    fn attempt(&mut self, id: HandleId, get: &Get) -> Attempt {
        let Some(handle) = self.handles.get(&id) else {
            return Attempt::Nothing;
        };
        let (Some(queue), Some(session)) = (
            self.queues.get_mut(&handle.queue),
            self.sessions.get_mut(&handle.session),
        ) else {
            return Attempt::Nothing;
        };
        let (mut after, is_browsing) = match get.mode {
            GetMode::Take => (None, false),
            GetMode::Browse { after } => (after, true),
        };
        let mut found = Vec::new();
        let mut bytes = 0;
        while found.len() < get.count_max.max(1)
            && bytes < get.bytes_max.max(1)
            && let Some((place, _)) = queue.next(after, &get.matching, is_browsing)
        {
            let Some(message) = self.bodies.get(place.id).cloned() else {
                self.bodies.load(
                    &mut self.ledger,
                    place.id,
                    found.is_empty().then_some(Resume::Get(id)),
                );
                read_ahead(queue, place, get, &mut self.bodies, &mut self.ledger);
                return if found.is_empty() {
                    Attempt::Loading
                } else {
                    Attempt::Found(found)
                };
            };
            after = Some(place);
            if !get.matching.accepts(&message.envelope) {
                continue;
            }
            if !is_browsing {
                queue.take(place);
                session.held.insert(
                    place.id,
                    Held {
                        handle: id,
                        queue: handle.queue,
                        place,
                    },
                );
                if let Some(route) = queue
                    .route
                    .as_ref()
                    .filter(|_| message.asks_for(Report::Delivery))
                {
                    self.receipts.offer(
                        route,
                        message.envelope.message_id,
                        handle.queue,
                        place,
                        Some(handle.session),
                    );
                }
            }
            bytes += message.length();
            let backout_count = self.backouts.get(&place.id).map_or(0, |(count, _)| *count);
            found.push(Delivery {
                id: DeliveryId {
                    store: self.store.0,
                    number: place.id.0,
                },
                place,
                message,
                backout_count,
            });
        }
        if found.is_empty() {
            Attempt::Nothing
        } else {
            Attempt::Found(found)
        }
    }
}

fn read_ahead(
    queue: &mut Queue,
    mut last: Place,
    get: &Get,
    bodies: &mut Bodies,
    ledger: &mut Ledger,
) {
    let mut bytes = 0;
    for _ in 0..READ_AHEAD_COUNT {
        let Some((place, slot)) = queue.next(Some(last), &get.matching, get.mode != GetMode::Take)
        else {
            return;
        };
        bytes += slot.length as usize;
        if bytes > READ_AHEAD_BYTES {
            return;
        }
        if bodies.get(place.id).is_none() {
            bodies.load(ledger, place.id, None);
        }
        last = place;
    }
}
