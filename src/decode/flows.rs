//! The fields of each MQ flow. Bytes of unknown meaning are counted and never shown, since clients
//! leave old data in them, and security exits send secrets.

use mqgate_codecs::describe::{Describe, Item, Record};
use mqgate_codecs::mq::{
    Address, ApiHeader, AsyncMessage, AttributeSelector, Attributes, CHANNEL_CCSID, Call, Control,
    Descriptor, Direction, Flow, Format, MessageFlags, MessageType, Object, Spi, SpiNotify,
    SpiOpen, SpiPutInput, SpiSubscribe, Strings, Subscription, VariableString, Verb, XaBody,
    XaCall,
};
use mqgate_codecs::{ByteOrder, DecodeError};

use super::message;
use super::tracker::Seen;

type Outcome = Result<(), String>;

/// The type, as many fields as could be read, and any fault.
pub(super) fn describe(seen: &Seen) -> (String, Record, Outcome) {
    let segment = &seen.segment;
    let (request, direction) = segment.kind.request();
    let kind = match (request.name(), direction) {
        (Some(name), Direction::Request) => name.to_owned(),
        (Some(name), Direction::Reply) => format!("{name}_REPLY"),
        (None, _) => format!("TYPE_{}", segment.kind.0),
    };
    let mut fields = Fields {
        record: Record::default(),
        order: segment.order,
    };
    let record = &mut fields.record;
    if let Address::Conversation { id, request } = segment.address {
        record.add("conversation", id.describe());
        record.add_rated("request_id", request.describe(), true);
    }
    let is_plain = (segment.control - Control::WHOLE).is_empty();
    record.add_rated("control", segment.control.describe(), is_plain);
    if let Some(unit) = segment.unit_of_work.some() {
        record.add("unit_of_work", unit.describe());
    }
    if let Some(target) = seen.target.as_ref().filter(|it| !it.name.is_empty()) {
        record.add("object_name", Item::text(&target.name));
    }
    let outcome = (seen.flow.as_ref().map_err(String::clone)).and_then(|it| fields.flow(it, seen));
    if let Err(fault) = &outcome {
        fields.record.add("damage", Item::text(fault));
    }
    (kind, fields.record, outcome)
}

struct Fields {
    record: Record,
    order: ByteOrder,
}

impl Fields {
    fn add(&mut self, name: &'static str, value: &impl Describe) -> &mut Self {
        self.record.add(name, value.describe());
        self
    }

    fn merge(&mut self, value: &impl Describe) -> &mut Self {
        self.record.merge(value.describe());
        self
    }

    fn text(&mut self, name: &'static str, bytes: &[u8]) -> &mut Self {
        let text = std::str::from_utf8(bytes).map(Into::into);
        let text = text.or_else(|_| CHANNEL_CCSID.decode(bytes, self.order));
        let text = Item::text(text.unwrap_or_default().trim_end_matches([' ', '\0']));
        self.record.add_rated(name, text, bytes.is_empty());
        self
    }

    fn flow(&mut self, flow: &Flow, seen: &Seen) -> Outcome {
        match flow {
            Flow::InitialData(terms) => self.merge(terms),
            Flow::UserId(user) => self.merge(user),
            Flow::Credentials(login) => self
                .add("authentication_type", &login.authentication_type)
                .text("user", &login.user)
                .add("password", &login.password),
            Flow::Status(Some(status)) => self.merge(status),
            Flow::Status(None) | Flow::Heartbeat => self,
            Flow::Resync(sequence) | Flow::Reset(sequence) => self.merge(sequence),
            Flow::SocketAction(action) => self.add("action", action),
            Flow::RequestMessages(request) => self.merge(request),
            Flow::Notification(notification) => self.merge(notification),
            Flow::Other(_, body) => self.add("length", &body.len()),
            Flow::Xa(_, call) => self.xa(call),
            Flow::AsyncMessage(message) => return self.pushed(message),
            Flow::Message(piece) => {
                self.add("sequence", &piece.header.sequence);
                let coding = message::coding_of(&piece.data).map(|(_, coding)| coding);
                let coding = coding.filter(|coding| coding.format == Format::TRANSMISSION);
                let coding = coding.ok_or("the message does not begin with an MQXQH")?;
                let outcome = message::describe(&mut self.record, coding, piece.data.clone());
                return outcome.map_err(|fault| fault.to_string());
            }
            Flow::Call(direction, header, call) => {
                return self.call(*direction, header, call, seen);
            }
        };
        Ok(())
    }

    fn call(
        &mut self,
        direction: Direction,
        header: &ApiHeader,
        call: &Call,
        seen: &Seen,
    ) -> Outcome {
        let is_reply = direction == Direction::Reply;
        if is_reply {
            self.merge(header).record.remove("length");
        } else {
            (self.record).add_rated("handle", header.handle.describe(), header.handle <= 0);
        }
        let described = self.body(call, is_reply).and_then(|()| seen.put());
        if let Some(put) = described.map_err(|error| error.to_string())? {
            self.add("options", &put.options)
                .add("descriptor", &put.descriptor);
            if !is_reply {
                return self.message(&put.descriptor, &put.data, put.length);
            }
        }
        match call {
            Call::Get(get) if is_reply && get.length > 0 => {
                self.message(&get.descriptor, &get.data, get.length)
            }
            _ => Ok(()),
        }
    }

    fn body(&mut self, call: &Call, is_reply: bool) -> Result<(), DecodeError> {
        match call {
            Call::Connect(connect) => self.merge(&connect.start),
            Call::Open(open) => self.add("options", &open.options).object(&open.object)?,
            Call::Close(Some(options)) => self.add("options", options),
            Call::Get(get) => {
                if !is_reply {
                    self.add("buffer_length", &get.length);
                }
                self.add("options", &get.options)
                    .add("descriptor", &get.descriptor)
            }
            Call::Put1(object, _) => self.object(object)?,
            Call::Set(Some(attributes)) | Call::Inquire(attributes) => self.attributes(attributes),
            Call::Spi(spi) => self.spi(spi, is_reply)?,
            Call::Status(status) => self.merge(status),
            Call::Subscribe(subscribe) => self.subscription(&subscribe.subscription)?,
            Call::RequestRetained(request) => self.merge(request),
            Call::Other(_, body) => self.add("length", &body.len()),
            Call::Put(_) | Call::Disconnect | Call::Commit | Call::Backout => self,
            Call::Close(None) | Call::Set(None) => self,
        };
        Ok(())
    }

    fn spi(&mut self, spi: &Spi, is_reply: bool) -> Result<&mut Self, DecodeError> {
        let order = self.order;
        self.add("verb", &spi.start.verb);
        Ok(match spi.start.verb {
            // A refusal may leave the output block empty.
            _ if spi.one_way.content.is_empty() => self,
            Verb::OPEN => {
                let open: SpiOpen = spi.content(order)?;
                self.add("options", &open.options.options)
                    .object(&open.object)?
            }
            Verb::SUBSCRIBE => {
                self.subscription(&spi.content::<SpiSubscribe>(order)?.subscription)?
            }
            Verb::NOTIFY if !is_reply => self.add("notify", &spi.content::<SpiNotify>(order)?),
            Verb::PUT if !is_reply => {
                self.add("delay_ms", &spi.content::<SpiPutInput>(order)?.start.delay)
            }
            _ => self,
        })
    }

    fn object(
        &mut self,
        Object {
            descriptor: it,
            strings,
        }: &Object,
    ) -> Result<&mut Self, DecodeError> {
        let pointers = [
            ("object_string", it.object_string),
            ("selection_string", it.selection_string),
            ("resolved_string", it.resolved_string),
        ];
        self.with_strings("object", it, strings, &pointers)
    }

    fn subscription(&mut self, subscription: &Subscription) -> Result<&mut Self, DecodeError> {
        let it = &subscription.descriptor;
        let pointers = [
            ("object_string", it.object_string),
            ("name", it.name),
            ("user_data", it.user_data),
            ("selection_string", it.selection_string),
            ("resolved_string", it.resolved_string),
        ];
        self.with_strings("subscription", it, &subscription.strings, &pointers)
    }

    /// Adds a structure with its strings in place of the pointers to them.
    fn with_strings(
        &mut self,
        name: &'static str,
        structure: &impl Describe,
        strings: &Strings,
        pointers: &[(&'static str, VariableString)],
    ) -> Result<&mut Self, DecodeError> {
        let mut record = Record::of(structure.describe());
        for (field, pointer) in pointers {
            let text = strings.text(field, *pointer, self.order)?;
            record.remove(field);
            if !text.is_empty() {
                record.add(field, Item::Text(text));
            }
        }
        self.record.add(name, Item::Record(record));
        Ok(self)
    }

    fn attributes(&mut self, attributes: &Attributes) -> &mut Self {
        let name = |selector: &i32| match AttributeSelector(*selector).name() {
            Some(name) => name.to_owned(),
            None => selector.to_string(),
        };
        let selectors = attributes.selectors.iter().map(name).map(Item::Text);
        self.record
            .add("selectors", Item::List(selectors.collect()));
        let integers = &attributes.integers;
        (self.record).add_rated("integers", integers.describe(), integers.is_empty());
        self.text("characters", &attributes.characters)
    }

    fn xa(&mut self, call: &XaCall) -> &mut Self {
        self.merge(&call.header).record.remove("length");
        let xid = |xid| Item::Text(format!("{xid:?}"));
        match &call.body {
            XaBody::Other(_) => &mut self.record,
            XaBody::Branch(branch) => self.record.add("xid", xid(branch)),
            XaBody::Count(count) => self.record.add("count", count.describe()),
            XaBody::Branches(all) => {
                (self.record).add("xids", Item::List(all.iter().map(xid).collect()))
            }
        };
        self
    }

    fn pushed(
        &mut self,
        AsyncMessage {
            header,
            start,
            data,
        }: &AsyncMessage,
    ) -> Outcome {
        self.merge(header).record.remove("length").remove("piece");
        let Some(start) = start else {
            return Ok(());
        };
        self.add("summary", &start.summary)
            .text("queue_name", &start.queue_name);
        self.add("descriptor", &start.descriptor);
        self.message(&start.descriptor, data, start.summary.message_length)
    }

    fn message(
        &mut self,
        descriptor: &Descriptor,
        data: &bytes::Bytes,
        whole_length: i32,
    ) -> Outcome {
        let outcome = message::describe(&mut self.record, descriptor.coding, data.clone());
        let is_part = data.len() < whole_length.max(0) as usize
            || descriptor.message_type == MessageType::REPORT
            || (descriptor.grouping.flags)
                .intersects(MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT);
        match outcome {
            Err(fault) if !is_part => Err(format!("the message is malformed at {fault}")),
            _ => Ok(()),
        }
    }
}
