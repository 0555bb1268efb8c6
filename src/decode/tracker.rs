//! Follows the conversations of one MQ socket from outside: joins what was cut into segments, and
//! remembers what each handle stands for.

use std::collections::HashMap;
use std::rc::Rc;

use bytes::{Bytes, BytesMut};
use mqgate_codecs::mq::{
    Address, Call, CompletionCode, Control, Direction, Flow, Object, ObjectType, Put, Segment,
    SegmentType, SpiOpen, SpiPutInput, SpiSubscribe, Subscription, Verb,
};
use mqgate_codecs::{ByteOrder, DecodeError};

use super::FRAME_LENGTH_MAX;

/// What an entry in a table costs, about.
const ENTRY_BYTES: usize = 512;
/// The levels with and without the two further lengths in a CONAUTH.
const FAP_LEVELS: [u8; 2] = [12, 17];

/// 0 or 1: the two ends of a connection.
pub type Side = usize;

/// A whole flow. The data of a message that came in pieces is all in its first.
pub struct Seen {
    pub segment: Segment,
    pub flow: Result<Flow, String>,
    /// What the flow opens or uses.
    pub target: Option<Rc<Target>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub kind: ObjectType,
    /// Of a topic, its string.
    pub name: String,
    pub manager: String,
    /// The model from which the open has made a queue.
    pub model: Option<String>,
}

#[derive(Default)]
pub struct Tracker {
    /// The first segment of each unfinished flow, and what has followed it.
    unfinished: [HashMap<Address, (Segment, BytesMut)>; 2],
    unfinished_bytes: [usize; 2],
    /// Sides whose first segments may have been missed.
    is_incomplete: [bool; 2],
    /// By conversation and handle. An open that has no answer yet has no handle.
    targets: HashMap<(u32, Option<i32>), Rc<Target>>,
    target_bytes: usize,
    has_greeted: [bool; 2],
}

impl Seen {
    /// Zero on a socket that is not shared.
    pub fn conversation(&self) -> u32 {
        conversation_of(self.segment.address)
    }

    /// What a put says, in any of its three forms.
    pub fn put(&self) -> Result<Option<Put>, DecodeError> {
        let order = self.segment.order;
        Ok(match &self.flow {
            Ok(Flow::Call(_, _, Call::Put(put) | Call::Put1(_, put))) => Some(put.clone()),
            Ok(Flow::Call(direction, _, Call::Spi(spi))) if spi.start.verb == Verb::PUT => {
                let mut put = spi.put(order)?;
                if *direction == Direction::Request {
                    let SpiPutInput { start, data } = spi.content(order)?;
                    (put.length, put.data) = (start.length, data);
                }
                Some(put)
            }
            _ => None,
        })
    }
}

impl Tracker {
    pub fn held(&self) -> usize {
        self.target_bytes + self.unfinished_bytes.iter().sum::<usize>()
    }

    pub fn is_unfinished(&self, side: Side) -> bool {
        !self.unfinished[side].is_empty()
    }

    /// Some of what the side has sent is missing.
    pub fn lose(&mut self, side: Side) {
        self.unfinished[side] = HashMap::new();
        self.unfinished_bytes[side] = 0;
        self.is_incomplete[side] = true;
    }

    pub fn push(&mut self, side: Side, segment: Segment) -> Option<Seen> {
        self.has_greeted[side] |= segment.kind == SegmentType::INITIAL_DATA;
        let (segment, flow) = match self.join(side, segment.clone()) {
            Ok(joined) => {
                let (whole, data) = joined?;
                let flow = parse(&whole, &data).map_err(|error| error.to_string());
                (whole, flow)
            }
            Err(fault) => (segment, Err(fault)),
        };
        let target = (flow.as_ref().ok()).and_then(|flow| self.follow(&segment, flow));
        Some(Seen {
            segment,
            flow,
            target,
        })
    }

    /// Gives a whole call, or the first piece of a message and the data of the others.
    fn join(&mut self, side: Side, segment: Segment) -> Result<Option<(Segment, Bytes)>, String> {
        let is_call = segment.kind.0 >= SegmentType::MQCONN.0;
        let is_piece = matches!(
            segment.kind,
            SegmentType::ASYNC_MESSAGE | SegmentType::MESSAGE
        );
        if !is_call && !is_piece {
            return Ok(Some((segment, Bytes::new())));
        }
        let (address, control) = (segment.address, segment.control);
        let cost =
            |(first, rest): &(Segment, BytesMut)| ENTRY_BYTES + first.body.len() + rest.len();
        let earlier = self.unfinished[side].remove(&address);
        self.unfinished_bytes[side] -= earlier.as_ref().map_or(0, cost);
        let mut joined = match (earlier, control.contains(Control::FIRST)) {
            (None, true) => (segment, BytesMut::new()),
            (Some((first, mut rest)), false) if first.kind == segment.kind => {
                rest.extend_from_slice(&match is_call {
                    true => segment.body,
                    false => data_of_piece(&segment).map_err(|error| error.to_string())?,
                });
                (first, rest)
            }
            (None, false) if self.is_incomplete[side] || !self.has_greeted[side] => {
                return Ok(None);
            }
            (earlier, _) => {
                self.is_incomplete[side] = true;
                return Err(match earlier {
                    Some(_) => "it begins before the last call has ended".to_owned(),
                    None => "it continues a call that never began".to_owned(),
                });
            }
        };
        if joined.1.len() > FRAME_LENGTH_MAX {
            self.is_incomplete[side] = true;
            return Err(format!("it is longer than {FRAME_LENGTH_MAX} bytes"));
        }
        if !control.contains(Control::LAST) {
            // A slice would keep all of the buffer that it came from.
            if joined.1.is_empty() {
                joined.0.body = Bytes::copy_from_slice(&joined.0.body);
            }
            self.unfinished_bytes[side] += cost(&joined);
            self.unfinished[side].insert(address, joined);
            return Ok(None);
        }
        let (mut whole, rest) = joined;
        whole.control |= control;
        if is_call {
            append(&mut whole.body, &rest);
            return Ok(Some((whole, Bytes::new())));
        }
        Ok(Some((whole, rest.freeze())))
    }

    fn follow(&mut self, segment: &Segment, flow: &Flow) -> Option<Rc<Target>> {
        let conversation = conversation_of(segment.address);
        let key = |handle| (conversation, Some(handle));
        let handle = match flow {
            Flow::RequestMessages(request) => request.handle,
            Flow::AsyncMessage(message) => message.header.handle,
            Flow::Notification(notification) => notification.handle,
            Flow::Call(_, _, Call::Put1(object, _)) => {
                return Some(Rc::new(Target::of(object, segment.order)));
            }
            Flow::Call(Direction::Request, header, Call::Close(_)) => {
                return self.set(key(header.handle), None);
            }
            Flow::Call(direction, header, call) => {
                let Some(mut target) = Target::opened_by(call, segment.order) else {
                    return self.targets.get(&key(header.handle)).cloned();
                };
                let opening = (conversation, None);
                if *direction == Direction::Request {
                    let target = Rc::new(target);
                    self.set(opening, Some(Rc::clone(&target)));
                    return Some(target);
                }
                match self.set(opening, None) {
                    Some(asked) if asked.kind != ObjectType::QUEUE => {
                        target = Target::clone(&asked)
                    }
                    Some(asked) if asked.name != target.name => {
                        target.model = Some(asked.name.clone())
                    }
                    _ => {}
                }
                let target = Rc::new(target);
                if header.completion != CompletionCode::FAILED {
                    self.set(key(header.handle), Some(Rc::clone(&target)));
                }
                return Some(target);
            }
            _ => return None,
        };
        self.targets.get(&key(handle)).cloned()
    }

    /// Gives the one that was there.
    fn set(&mut self, key: (u32, Option<i32>), target: Option<Rc<Target>>) -> Option<Rc<Target>> {
        let cost = |target: &Rc<Target>| ENTRY_BYTES + target.name.len();
        self.target_bytes += target.as_ref().map_or(0, cost);
        let old = match target {
            Some(target) => self.targets.insert(key, target),
            None => self.targets.remove(&key),
        };
        self.target_bytes -= old.as_ref().map_or(0, cost);
        old
    }
}

fn conversation_of(address: Address) -> u32 {
    match address {
        Address::Conversation { id, .. } => id,
        _ => 0,
    }
}

fn parse(segment: &Segment, further_data: &[u8]) -> Result<Flow, DecodeError> {
    // The negotiated level may have been missed, and assuming too high a one would show a part of
    // the password as the user. Too low a one shows zeros.
    let mut flow = Flow::parse(segment, FAP_LEVELS[0])?;
    match &mut flow {
        Flow::Credentials(login) if login.user.first() == Some(&0) => {
            return Flow::parse(segment, FAP_LEVELS[1]);
        }
        Flow::AsyncMessage(message) => append(&mut message.data, further_data),
        Flow::Message(piece) => append(&mut piece.data, further_data),
        _ => {}
    }
    Ok(flow)
}

fn data_of_piece(segment: &Segment) -> Result<Bytes, DecodeError> {
    Ok(match Flow::parse(segment, FAP_LEVELS[0])? {
        Flow::AsyncMessage(message) => message.data,
        Flow::Message(piece) => piece.data,
        _ => Bytes::new(),
    })
}

fn append(bytes: &mut Bytes, more: &[u8]) {
    if !more.is_empty() {
        *bytes = [bytes, more].concat().into();
    }
}

impl Target {
    fn opened_by(call: &Call, order: ByteOrder) -> Option<Self> {
        Some(match call {
            Call::Open(open) => Self::of(&open.object, order),
            Call::Subscribe(subscribe) => Self::of_subscription(&subscribe.subscription, order),
            Call::Spi(spi) if spi.start.verb == Verb::OPEN => {
                Self::of(&spi.content::<SpiOpen>(order).ok()?.object, order)
            }
            Call::Spi(spi) if spi.start.verb == Verb::SUBSCRIBE => {
                let subscribe = spi.content::<SpiSubscribe>(order).ok()?;
                Self::of_subscription(&subscribe.subscription, order)
            }
            _ => return None,
        })
    }

    fn of(
        Object {
            descriptor,
            strings,
        }: &Object,
        order: ByteOrder,
    ) -> Self {
        let string = strings.text("object_string", descriptor.object_string, order);
        let string = string.ok().filter(|string| !string.is_empty());
        Self {
            kind: descriptor.kind,
            name: string.unwrap_or_else(|| descriptor.name.name()),
            manager: descriptor.manager.name(),
            model: None,
        }
    }

    fn of_subscription(
        Subscription {
            descriptor,
            strings,
        }: &Subscription,
        order: ByteOrder,
    ) -> Self {
        let string = strings.text("object_string", descriptor.object_string, order);
        let string = string.ok().filter(|string| !string.is_empty());
        Self {
            kind: ObjectType::TOPIC,
            name: string.unwrap_or_else(|| descriptor.object_name.name()),
            manager: String::new(),
            model: None,
        }
    }
}
