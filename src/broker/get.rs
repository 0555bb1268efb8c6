//! Finding messages for a getter, now or when they come.
//!
//! A get only takes a message or looks at it; what becomes of a taken one is settled afterwards. It
//! takes nothing until the message is in memory, so it can be called off at any moment.

use std::sync::Arc;
use std::time::Duration;

use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::Grouping;

use super::queue::{Place, Places, Queue, Viewer};
use super::search::{Found, Search, Searcher};
use super::session::{Handle, Held};
use super::{Affinity, Broker, Event, HandleId, Matching, Refusal, Whole};
use crate::message::{DeliveryId, Message, Report, id_from_text, parse_id};

/// What comes after a longer lull may be other work than its getter was quick at.
const RUN_PATIENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Get {
    pub mode: GetMode,
    pub matching: Matching,
    /// Whether to wait for a first message. The caller keeps any timer: see [`Broker::stop_waiting`].
    pub wait: bool,
    /// Give a segmented message as one, once all of it is there.
    pub joins_segments: bool,
    /// The messages go to a buffer before the application asks, so it gets one of a unit of order at a time.
    pub prefetches: bool,
    /// Buffers that wait together share what comes together. From a steady stream without groups or
    /// units, this one takes up to so many even if that is more than its share.
    pub run: usize,
    /// Give all parts of a unit of work in one answer, whatever its limits.
    pub whole_units: bool,
    pub affinity: Affinity,
    /// Messages to leave where they are, with whatever waits behind them. The handle may go on
    /// passing over one that a later get omits.
    pub passes_over: Vec<Place>,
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
    /// Browses, and holds what it finds so that no other handle sees it.
    Lock {
        after: Option<Place>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    pub id: DeliveryId,
    pub place: Place,
    pub message: Arc<Message>,
    pub backout_count: u32,
    /// False if it was only browsed. Another handle of the session may hold the same message.
    pub(super) is_held: bool,
    /// Whether `message` lacks its content.
    pub(super) is_light: bool,
    pub unit: Option<Unit>,
    /// The message's own, or else that of its unit of work.
    pub grouping: Grouping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Order,
    Work { is_last: bool },
}

impl Delivery {
    pub fn is_keyed(&self) -> bool {
        self.unit.is_some() || !self.grouping.group_id.is_none()
    }
}

impl Get {
    /// Any one message, without waiting.
    pub fn one(mode: GetMode) -> Self {
        Self {
            mode,
            matching: Matching::default(),
            wait: false,
            joins_segments: false,
            prefetches: false,
            run: 1,
            whole_units: false,
            affinity: Affinity::None,
            passes_over: Vec::new(),
            count_max: 1,
            bytes_max: usize::MAX,
        }
    }
}

/// Decides which messages a handle sees. Its answer for a message must never change.
pub trait Filter: Send + Sync {
    fn accepts(&self, message: &Message, backout_count: u32) -> bool;
}

impl Filter for Selector {
    fn accepts(&self, message: &Message, backout_count: u32) -> bool {
        message.matches(self, backout_count)
    }
}

/// A handle's selector, and the ids that it implies, by which the queue's indexes can be used.
pub(super) struct Selection {
    selector: Arc<dyn Filter>,
    implied: Matching,
}

enum Attempt {
    Found(Vec<Delivery>),
    Loading,
    Nothing,
}

impl Broker {
    /// From now on, the handle sees only the messages that the selector accepts.
    pub fn select(&mut self, id: HandleId, selector: Arc<Selector>) {
        // A client pads a short id in hex form, so its text does not give its bytes.
        let implied = Matching {
            message_id: selector.required_id("JMSMessageID").and_then(parse_id),
            correlation_id: selector
                .required_id("JMSCorrelationID")
                .filter(|text| !text.starts_with("ID:") || parse_id(text).is_some())
                .map(id_from_text),
            ..Matching::default()
        };
        self.restrict(id, Selection { selector, implied });
    }

    /// Like [`Self::select`], by any rule.
    pub fn filter(&mut self, id: HandleId, selector: Arc<dyn Filter>) {
        let implied = Matching::default();
        self.restrict(id, Selection { selector, implied });
    }

    fn restrict(&mut self, id: HandleId, selection: Selection) {
        self.handles
            .entry(id)
            .and_modify(|handle| handle.selection = Some(selection));
    }

    /// Answered by one [`Event::Got`], unless the handle is closed first.
    pub fn get(&mut self, id: HandleId, mut get: Get) -> Result<(), Refusal> {
        let (handle, queue) = self.handle_and_queue(id)?;
        self.may_get(id, get.mode)?;
        // A unit of work is selected by its end, and found by its beginning.
        if let Some(Selection { implied, .. }) = &handle.selection
            && !queue.definition.rules.unit_of_work
        {
            get.matching.message_id = get.matching.message_id.or(implied.message_id);
            get.matching.correlation_id = get.matching.correlation_id.or(implied.correlation_id);
        }
        if get.joins_segments {
            get.matching.offset = Some(0);
            get.matching.whole = get.matching.whole.max(Whole::Message);
        }
        let lingering = self
            .begin_lingering(&get)
            .filter(|_| queue.is_cluster_wide());
        self.handles
            .entry(id)
            .and_modify(|handle| handle.get = Some(Search::new(get, self.now, lingering)));
        self.runnable.push_back(id);
        Ok(())
    }

    /// Also for a getter that has locked its message, and so needs no search.
    pub fn may_get(&self, id: HandleId, mode: GetMode) -> Result<(), Refusal> {
        let (handle, _) = self.handle_and_queue(id)?;
        match mode {
            _ if handle.get.is_some() => Err(Refusal::GetInProgress),
            GetMode::Take if handle.access.input.is_none() => Err(Refusal::NotOpenForInput),
            GetMode::Browse { .. } | GetMode::Lock { .. } if !handle.access.browse => {
                Err(Refusal::NotOpenForBrowse)
            }
            _ => self.check_get(id),
        }
    }

    /// What can change while a get waits.
    fn check_get(&self, id: HandleId) -> Result<(), Refusal> {
        let (handle, queue) = self.handle_and_queue(id)?;
        self.check_aliases(
            &handle.aliases,
            |alias| alias.get_enabled,
            Refusal::GetInhibited,
        )?;
        if queue.definition.get_enabled {
            Ok(())
        } else {
            Err(Refusal::GetInhibited(queue.name.clone()))
        }
    }

    /// Makes the handle's get answer with what there is. Does nothing if it has been answered.
    pub fn stop_waiting(&mut self, id: HandleId) {
        let Some(Handle {
            get: Some(search), ..
        }) = self.handles.get_mut(&id)
        else {
            return;
        };
        (search.get.wait, search.lingering) = (false, None);
        self.wake_lingering_if(|handle, _| handle == id);
        if let Some(queue) = self.queue_behind(id)
            && let Some(position) = queue.waiting.iter().position(|waiting| *waiting == id)
        {
            queue.waiting.remove(position);
            self.runnable.push_back(id);
        }
    }

    pub(super) fn queue_behind(&mut self, id: HandleId) -> Option<&mut Queue> {
        self.queues.get_mut(&self.handles.get(&id)?.target.queue()?)
    }

    /// Gets that have waited come before new ones.
    pub(super) fn serve_gets(&mut self) {
        while let Some(queue_id) = self.stirred.pop() {
            self.sweep(queue_id);
            self.give_up_units(queue_id);
            let mut position = 0;
            while let Some(queue) = self
                .queues
                .get(&queue_id)
                .filter(|queue| queue.available_count() > 0)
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
                && let Some(queue) = self.queue_behind(id)
            {
                queue.waiting.push_back(id);
                self.announce_wait(id);
            }
        }
    }

    /// False if the get has to wait for a message to come.
    fn serve(&mut self, id: HandleId) -> bool {
        let Some((session, mut search)) = self
            .handles
            .get_mut(&id)
            .and_then(|handle| Some((handle.session, handle.get.take()?)))
        else {
            return true;
        };
        let answer = match self
            .check_get(id)
            .and_then(|()| self.attempt(id, &mut search))
        {
            Err(refusal) => Err(refusal),
            Ok(Attempt::Found(deliveries)) => {
                self.deliver(session, (id, search.get.mode), deliveries);
                return true;
            }
            Ok(Attempt::Nothing)
                if !search.get.wait
                    && !(search.lingering).is_some_and(|it| self.linger(id, &search.get, it)) =>
            {
                Ok(Vec::new())
            }
            Ok(unanswered) => {
                let is_woken_otherwise = matches!(unanswered, Attempt::Loading) || !search.get.wait;
                self.handles
                    .entry(id)
                    .and_modify(|handle| handle.get = Some(search));
                return is_woken_otherwise;
            }
        };
        self.events.push((session, Event::Got(id, answer)));
        true
    }

    fn attempt(&mut self, id: HandleId, search: &mut Search) -> Result<Attempt, Refusal> {
        let (mut found, mut bytes) = (Vec::new(), 0);
        let share = match self.queue_behind(id).filter(|_| search.get.prefetches) {
            Some(queue) => queue.available_count().div_ceil(queue.waiting.len().max(1)),
            None => usize::MAX,
        };
        let is_steady = search.since.until(self.now) <= RUN_PATIENCE;
        let run = if is_steady { search.get.run } else { 0 };
        let count_max = search.get.count_max.min(share.max(run));
        while found.len() < count_max.max(1) && bytes < search.get.bytes_max.max(1) {
            // Keys stick to their getter, so a run would skew the load for long.
            if found.len() >= share && found.iter().any(Delivery::is_keyed) {
                break;
            }
            // Only a get that has nothing yet is woken by the read, or fails.
            match self.find_next(id, search, found.is_empty()) {
                Ok(Found::Message(places, message)) => {
                    bytes += message.length();
                    found.push(self.hand_over(id, search.get.mode, places, message)?);
                }
                Ok(Found::Unit(parts)) => {
                    for (place, part) in parts {
                        bytes += part.length();
                        found.push(self.hand_over(id, search.get.mode, [place].into(), part)?);
                    }
                }
                Ok(Found::OnDisk) if found.is_empty() => return Ok(Attempt::Loading),
                Err(refusal) if found.is_empty() => return Err(refusal),
                _ => break,
            }
        }
        Ok(if found.is_empty() {
            Attempt::Nothing
        } else {
            Attempt::Found(found)
        })
    }

    fn find_next(
        &mut self,
        id: HandleId,
        search: &mut Search,
        wakes: bool,
    ) -> Result<Found, Refusal> {
        let Some(handle) = self.handles.get(&id) else {
            return Err(Refusal::UnknownHandle);
        };
        let viewer = match search.get.mode {
            GetMode::Browse { .. } => Viewer::Browser,
            GetMode::Take | GetMode::Lock { .. } => Viewer::Taker {
                handle: id.into(),
                transaction: (!search.get.prefetches).then(|| self.holder_of(handle.session)),
            },
        };
        let queue = handle
            .target
            .queue()
            .and_then(|id| self.queues.get_mut(&id));
        let Some(queue) = queue else {
            return Err(Refusal::QueueDeleted);
        };
        Searcher {
            handle: id,
            viewer,
            selector: handle
                .selection
                .as_ref()
                .map(|selection| &*selection.selector),
            search,
            wakes,
            queue,
            bodies: &mut self.bodies,
            ledger: &mut self.ledger,
            backouts: &self.backouts,
        }
        .find_next()
    }

    fn hand_over(
        &mut self,
        id: HandleId,
        mode: GetMode,
        places: Places,
        message: Arc<Message>,
    ) -> Result<Delivery, Refusal> {
        let handle = self.handles.get(&id);
        let queue_id = handle.and_then(|handle| handle.target.queue());
        let (Some(handle), Some(queue_id), Some(&place)) = (handle, queue_id, places.first())
        else {
            return Err(Refusal::UnknownHandle);
        };
        let is_held = !matches!(mode, GetMode::Browse { .. });
        let taker = Some((id.into(), self.holder_of(handle.session)));
        let membership = self
            .queues
            .get(&queue_id)
            .and_then(|queue| queue.unit_of(place));
        if is_held
            && let (Some(queue), Some(session)) = (
                self.queues.get_mut(&queue_id),
                self.sessions.get_mut(&handle.session),
            )
        {
            places
                .iter()
                .for_each(|place| queue.hand_out(*place, taker));
            if let Some(route) = queue
                .route
                .as_ref()
                .filter(|_| message.asks_for(Report::Delivery))
            {
                self.receipts.offer(
                    route,
                    message.envelope.message_id,
                    queue_id,
                    place,
                    Some(handle.session),
                );
            }
            session.held.insert(
                place.id,
                Held {
                    handle: id,
                    queue: queue_id,
                    places,
                },
            );
            self.trace_taken((queue_id, place.id), &message);
        }
        Ok(Delivery {
            id: DeliveryId {
                store: self.store.0,
                number: place.id.0,
            },
            place,
            backout_count: self.backout_count(place.id),
            is_held,
            is_light: false,
            unit: membership.map(|(unit, _)| unit),
            grouping: match membership {
                Some((Unit::Work { .. }, grouping))
                    if message.envelope.grouping.group_id.is_none() =>
                {
                    grouping
                }
                _ => message.envelope.grouping,
            },
            message,
        })
    }
}

impl Queue {
    fn unit_of(&self, place: Place) -> Option<(Unit, Grouping)> {
        let slot = (self.lanes.count() > 0).then(|| self.slot(place))??;
        let seat = slot.seat?;
        let unit = self
            .lanes
            .assembly(seat.lane)
            .map_or(Unit::Order, |unit| Unit::Work {
                is_last: unit.last_place() == Some(place),
            });
        Some((unit, slot.grouping()))
    }
}
