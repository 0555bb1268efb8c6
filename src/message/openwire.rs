//! A message as OpenWire has it, and its conversion to and from the JMS model.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::jms::{GROUP_ID, GROUP_SEQUENCE, PROPERTIES_MAX, Value};
use mqgate_codecs::mq::{
    ApplicationType, Feedback, Id, Identity, MessageFlags, MessageType, Origin, ReportOptions,
};
use mqgate_codecs::openwire::{
    self as wire, BodyKind, Data, Destination, DestinationKind, MessageId, primitive,
};
use mqgate_codecs::{Chars, DecodeError};
use serde::{Deserialize, Serialize};

use super::destination::{queue_address, queue_destination, topic_string};
use super::jms::parse_hex_id;
use super::selection::report_mask;
use super::{
    Body, Content, ConversionError, Envelope, JmsContent, Message, PRIORITY_MAX, Timestamp,
    id_from_text, long_id, parse_id,
};

/// What a compressed body may inflate to.
const INFLATED_MAX: usize = super::MESSAGE_LENGTH_MAX as usize;
const DELAY: &str = "AMQ_SCHEDULED_DELAY";
const REPORT_PREFIX: &str = "JMS_IBM_Report_";
const MESSAGE_TYPE: &str = "JMS_IBM_MsgType";
const FEEDBACK: &str = "JMS_IBM_Feedback";
/// ActiveMQ's client shows a property of this name for a message that has no user.
const USER: &str = "JMSXUserID";
/// ActiveMQ's name for why a message is a dead letter.
const FAILURE_CAUSE: &str = "dlqDeliveryFailureCause";
/// What a selector calls [`OpenWireContent::sender`].
const SENDER: &str = "mqgate.Sender";

/// The headers that the envelope cannot hold whole, and the properties and body as they came.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenWireContent {
    pub message_id: String,
    pub correlation_id: Option<String>,
    pub jms_type: Option<String>,
    pub timestamp: i64,
    pub group_id: Option<String>,
    pub group_sequence: i32,
    pub reply_to: Option<Destination>,
    /// A hash of its sender's client id.
    pub sender: i64,
    pub properties: Bytes,
    pub body: wire::Body,
    /// Of a compressed body, or else 0. It is measured again when the message is read from a store.
    #[serde(skip)]
    pub inflated_length: usize,
}

/// The connection that a message comes from.
#[derive(Clone, Debug, Default)]
pub struct Sender {
    user: Chars<12>,
    application: Chars<28>,
    key: i64,
    ids: Option<long_id::Folder>,
    inflated_max: Option<usize>,
    /// Of its last message. Many come within a millisecond, and a date takes long to work out.
    last_origin: Option<(Timestamp, Origin)>,
}

/// What a dispatch adds to a stored message.
pub struct OpenWireView<'a> {
    /// The sender's id is added as its text.
    pub id: MessageId<'a>,
    /// Whether the client may be given that id's own numbers instead, which need not be unique.
    pub takes_senders_id: bool,
    pub destination: Cow<'a, Destination>,
    pub manager: &'a str,
    /// Gives the long id that an id was folded from.
    pub spell: &'a dyn Fn(&Id) -> Option<String>,
    /// Whether a message that cannot be converted is to be given as its bytes.
    pub takes_raw: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Unsendable {
    #[error("the properties are malformed: {0}")]
    Malformed(#[from] DecodeError),
    #[error("property {0:?} does not hold one of its values")]
    Value(String),
    #[error("the message has over {PROPERTIES_MAX} properties")]
    TooManyProperties,
    #[error("the compressed body inflates to over the {0} bytes that the queue manager allows")]
    Inflates(usize),
}

impl Sender {
    pub fn new(user: &str, client_id: &str, connection: &str) -> Self {
        Self {
            user: Chars::new(user),
            application: Chars::new(client_id),
            key: i64::from_be_bytes(long_id::hash(client_id)) & i64::MAX,
            ids: long_id::Folder::of(connection),
            ..Self::default()
        }
    }

    fn origin(&mut self, now: Timestamp) -> Origin {
        self.last_origin.take_if(|(time, _)| *time != now);
        let made = || (now, now.origin(ApplicationType::JAVA, self.application));
        self.last_origin.get_or_insert_with(made).1
    }

    /// A compressed body is measured no further than this, so that its refusal is quick.
    pub fn limited_to(&mut self, length_max: usize) -> &mut Self {
        self.inflated_max = Some(length_max);
        self
    }

    /// Selects the messages of all other senders.
    pub fn selector_for_others(&self) -> String {
        format!("{SENDER} IS NULL OR {SENDER} <> {}", self.key)
    }
}

/// Whether a property says what other protocols have in the envelope.
fn is_for_envelope(name: &str) -> bool {
    matches!(name, DELAY | MESSAGE_TYPE | FEEDBACK)
        || name
            .strip_prefix(REPORT_PREFIX)
            .and_then(report_mask)
            .is_some()
}

/// Those that a message may well be without.
fn apply_headers(
    envelope: &mut Envelope,
    message: &wire::Message,
    now: Timestamp,
) -> Result<(), Unsendable> {
    if let Some(queue) = message.reply_to.as_ref().filter(|it| !it.is_topic()) {
        (envelope.kind, envelope.reply_to) = (MessageType::REQUEST, queue_address(queue));
    }
    if let Some(group) = &message.group_id {
        envelope.grouping.group_id = id_from_text(group);
        envelope.grouping.sequence = message.group_sequence.max(1);
        envelope.grouping.flags |= MessageFlags::IN_GROUP;
    }
    for (name, value) in primitive::read_map(&message.properties, is_for_envelope)? {
        if value != Value::Null {
            apply_property(envelope, &name, &value, now).ok_or(Unsendable::Value(name))?;
        }
    }
    Ok(())
}

fn apply_property(
    envelope: &mut Envelope,
    name: &str,
    value: &Value,
    now: Timestamp,
) -> Option<()> {
    let number = value.to_i64()?;
    match name {
        DELAY => {
            let delay = Duration::from_millis(number.try_into().ok()?);
            envelope.deliver_at = (!delay.is_zero()).then(|| now + delay);
        }
        MESSAGE_TYPE => {
            envelope.kind = MessageType(number.try_into().ok().filter(|kind| *kind > 0)?)
        }
        FEEDBACK => envelope.feedback = Feedback(number.try_into().ok().filter(|code| *code >= 0)?),
        _ => {
            let mask = report_mask(name.strip_prefix(REPORT_PREFIX)?)?;
            let asked = ReportOptions::from_bits(number.try_into().ok()?);
            envelope.reports |= asked.filter(|asked| mask.contains(*asked))?;
        }
    }
    Some(())
}

fn time(milliseconds: i64) -> Option<Timestamp> {
    milliseconds
        .try_into()
        .ok()
        .filter(|time| *time > 0)
        .map(Timestamp)
}

fn milliseconds(time: Option<Timestamp>) -> i64 {
    time.map_or(0, |time| time.0.try_into().unwrap_or(i64::MAX))
}

impl OpenWireContent {
    /// A compressed body counts as inflated, since any other protocol, and a report, gets it so.
    pub(super) fn length(&self) -> usize {
        self.size() + self.inflated_length.saturating_sub(self.body_size())
    }

    pub(super) fn measure(&mut self) {
        self.inflated_length = (self.body.inflated_length(INFLATED_MAX)).unwrap_or(INFLATED_MAX);
    }

    fn body_size(&self) -> usize {
        self.body.content.as_ref().map_or(0, Bytes::len)
    }

    pub(super) fn size(&self) -> usize {
        let texts = [&self.correlation_id, &self.jms_type, &self.group_id];
        let texts = texts.map(|text| text.as_ref().map_or(0, String::len));
        let reply_to = self.reply_to.as_ref().map_or(0, |it| it.name.len());
        let headers = texts.iter().sum::<usize>() + reply_to + self.message_id.len();
        headers + self.properties.len() + self.body_size()
    }

    /// The body is left empty, but is of the right kind.
    pub(super) fn headers(&self) -> JmsContent {
        let body = match self.body.kind {
            BodyKind::Empty => Body::Empty,
            BodyKind::Text => Body::Text(Bytes::new()),
            BodyKind::Bytes => Body::Bytes(Bytes::new()),
            BodyKind::Object => Body::Object(Bytes::new()),
            BodyKind::Map => Body::Map(Vec::new()),
            BodyKind::Stream => Body::Stream(Vec::new()),
        };
        let group =
            [GROUP_ID, GROUP_SEQUENCE].map(|name| Some((name.to_owned(), self.property(name)?)));
        JmsContent {
            message_id: Some(self.message_id.clone()),
            correlation_id: self.correlation_id.clone(),
            jms_type: self.jms_type.clone(),
            timestamp: time(self.timestamp),
            reply_topic: self
                .reply_to
                .as_ref()
                .filter(|it| it.is_topic())
                .map(topic_string),
            properties: group.into_iter().flatten().collect(),
            ..JmsContent::new(body)
        }
    }

    /// The properties were found sound when the message came.
    fn without_body(&self) -> JmsContent {
        let mut content = self.headers();
        let is_own =
            |name: &str| !is_for_envelope(name) && name != GROUP_ID && name != GROUP_SEQUENCE;
        content
            .properties
            .extend(primitive::read_map(&self.properties, is_own).unwrap_or_default());
        content
    }

    pub(super) fn to_jms(&self) -> Result<JmsContent, ConversionError> {
        let decode = || {
            let bytes = self.body.inflated(INFLATED_MAX)?;
            Ok(match self.body.kind {
                BodyKind::Empty => Body::Empty,
                BodyKind::Text => Body::Text(wire::Body::read_text(&bytes)?),
                BodyKind::Bytes => Body::Bytes(bytes),
                BodyKind::Object => Body::Object(bytes),
                BodyKind::Map => Body::Map(wire::Body::read_map(&bytes)?),
                BodyKind::Stream => Body::Stream(wire::Body::read_stream(&bytes)?),
            })
        };
        let body = decode().map_err(ConversionError::Body)?;
        Ok(JmsContent {
            body,
            ..self.without_body()
        })
    }

    /// A body that cannot be decoded is given as its bytes.
    pub(super) fn to_jms_or_bytes(&self) -> JmsContent {
        self.to_jms().unwrap_or_else(|_| {
            let JmsContent { body, coding, .. } =
                JmsContent::new(Body::Bytes(self.body.content.clone().unwrap_or_default()));
            JmsContent {
                body,
                coding,
                ..self.without_body()
            }
        })
    }

    /// Decodes nothing but what is named.
    pub(super) fn property(&self, name: &str) -> Option<Value> {
        match name {
            SENDER => Some(Value::Long(self.sender)),
            GROUP_ID => self.group_id.clone().map(Value::String),
            GROUP_SEQUENCE => (self.group_sequence != 0).then_some(Value::Int(self.group_sequence)),
            _ => primitive::find(&self.properties, name),
        }
    }

    fn fill<'a>(&'a self, message: &mut wire::Message<'a>) {
        message.id.text = Some(self.message_id.as_str().into());
        message.correlation_id = self.correlation_id.as_deref().map(Cow::from);
        message.jms_type = self.jms_type.as_deref().map(Cow::from);
        message.timestamp = self.timestamp;
        message.group_id = self.group_id.as_deref().map(Cow::from);
        message.group_sequence = self.group_sequence;
        message.reply_to = self.reply_to.as_ref().map(Cow::Borrowed);
        message.properties = Data::Borrowed(&self.properties);
        message.body = (&self.body).into();
    }
}

impl Message {
    pub fn from_openwire(
        message: &wire::Message,
        sender: &mut Sender,
        now: Timestamp,
    ) -> Result<Arc<Self>, Unsendable> {
        if primitive::count(&message.properties) > PROPERTIES_MAX {
            return Err(Unsendable::TooManyProperties);
        }
        let inflated_max = sender.inflated_max.unwrap_or(INFLATED_MAX);
        let body = message.body.to_kept();
        let inflated_length = body.inflated_length(inflated_max);
        let inflated_length = inflated_length.ok_or(Unsendable::Inflates(inflated_max))?;
        let message_id = message.id.to_text();
        let own_id = sender.ids.as_ref().and_then(|ids| ids.fold(&message.id));
        let owned = |text: &Option<Cow<str>>| text.as_deref().map(str::to_owned);
        let mut kept = Arc::new(Self {
            envelope: Envelope {
                message_id: (own_id.or_else(|| parse_id(&message_id))).unwrap_or(Id::NONE),
                correlation_id: (message.correlation_id.as_deref()).map_or(Id::NONE, id_from_text),
                priority: i32::from(message.priority).clamp(0, PRIORITY_MAX.into()),
                persistent: message.persistent,
                expires_at: time(message.expiration),
                identity: Identity {
                    user: sender.user,
                    ..Identity::default()
                },
                origin: sender.origin(now),
                ..Envelope::default()
            },
            content: Content::OpenWire(OpenWireContent {
                message_id,
                correlation_id: owned(&message.correlation_id),
                jms_type: owned(&message.jms_type),
                timestamp: message.timestamp,
                group_id: owned(&message.group_id),
                group_sequence: message.group_sequence,
                reply_to: message.reply_to.as_deref().cloned(),
                sender: sender.key,
                properties: message.properties.to_bytes(),
                body,
                inflated_length,
            }),
        });
        apply_headers(&mut Arc::make_mut(&mut kept).envelope, message, now)?;
        Ok(kept)
    }

    pub fn to_openwire<'a>(
        &'a self,
        view: OpenWireView<'a>,
    ) -> Result<wire::Message<'a>, ConversionError> {
        let envelope = &self.envelope;
        let mut message = wire::Message {
            persistent: envelope.persistent,
            expiration: milliseconds(envelope.expires_at),
            arrival: milliseconds(envelope.deliver_at),
            priority: envelope.priority.clamp(0, PRIORITY_MAX.into()) as i8,
            user: Some(envelope.identity.user.name()).filter(|user| !user.is_empty()),
            ..wire::Message::new(view.id, view.destination)
        };
        if let Content::OpenWire(content) = &self.content {
            content.fill(&mut message);
            if view.takes_senders_id {
                message.id.adopt_text();
            }
        } else {
            let converted = self
                .to_jms()
                .and_then(|content| Ok((encode_body(&content)?, content)));
            let (body, content) =
                converted.or_else(|flaw| view.takes_raw.then(|| self.raw()).ok_or(flaw))?;
            message.body = body.into();
            self.fill_from_jms(&mut message, content, view.manager);
        }
        // An MQ application knows an ActiveMQ id only in its folded form, and replies with that.
        let correlation_id = message.correlation_id.as_deref().and_then(parse_hex_id);
        if let Some(text) = correlation_id.as_ref().and_then(view.spell) {
            message.correlation_id = Some(text.into());
        }
        if let Some(letter) = &envelope.dead_letter {
            let cause = format!(
                "{} {}",
                letter.reason.0,
                letter.reason.name().unwrap_or_default()
            );
            let added = [(FAILURE_CAUSE.to_owned(), cause.trim_end().into())];
            message.properties = primitive::extend_map(&message.properties, &added).into();
            message.original_destination =
                Some(queue_destination(&letter.destination, view.manager));
        }
        Ok(message)
    }

    fn raw(&self) -> (wire::Body, JmsContent) {
        let data = match &self.content {
            Content::Mq { data, .. }
            | Content::Jms(JmsContent {
                body: Body::Text(data),
                ..
            }) => data.clone(),
            _ => Bytes::new(),
        };
        let content = JmsContent {
            message_id: Some(super::id_to_text(&self.envelope.message_id)),
            ..JmsContent::new(Body::Empty)
        };
        (wire::Body::new(BodyKind::Bytes, data), content)
    }

    fn fill_from_jms(&self, message: &mut wire::Message, mut content: JmsContent, manager: &str) {
        let envelope = &self.envelope;
        message.group_id = content
            .property(GROUP_ID)
            .map(|group| group.to_text().into());
        let sequence = content.property(GROUP_SEQUENCE).and_then(Value::to_i64);
        message.group_sequence = sequence
            .and_then(|number| number.try_into().ok())
            .unwrap_or(0);
        let properties = &mut content.properties;
        // Only the envelope speaks for these, so that a peer cannot forge a user or a report.
        let reserved = [GROUP_ID, GROUP_SEQUENCE, USER, MESSAGE_TYPE, FEEDBACK];
        properties.retain(|(name, _)| !reserved.contains(&name.as_str()));
        if !matches!(envelope.kind, MessageType::DATAGRAM | MessageType::REQUEST) {
            properties.push((MESSAGE_TYPE.into(), Value::Int(envelope.kind.0)));
        }
        if envelope.feedback != Feedback::NONE {
            properties.push((FEEDBACK.into(), Value::Int(envelope.feedback.0)));
        }
        if !properties.is_empty() {
            message.properties = primitive::write_map(properties).into();
        }
        let queue = Some(&envelope.reply_to).filter(|address| !address.queue.is_empty());
        let topic = content
            .reply_topic
            .map(|name| Destination::new(DestinationKind::Topic, name));
        message.reply_to = topic
            .or_else(|| queue.map(|address| queue_destination(address, manager)))
            .map(Cow::Owned);
        message.id.text = content.message_id.map(Cow::from);
        message.correlation_id = content.correlation_id.map(Cow::from);
        message.jms_type = content.jms_type.map(Cow::from);
        message.timestamp = milliseconds(content.timestamp);
    }
}

fn encode_body(content: &JmsContent) -> Result<wire::Body, ConversionError> {
    Ok(match &content.body {
        Body::Empty => wire::Body::default(),
        Body::Text(bytes) => wire::Body::of_text(&content.text(bytes)?),
        Body::Bytes(bytes) => wire::Body::new(BodyKind::Bytes, bytes.clone()),
        Body::Object(bytes) => wire::Body::new(BodyKind::Object, bytes.clone()),
        Body::Map(entries) => wire::Body::of_map(entries),
        Body::Stream(items) => wire::Body::of_stream(items),
    })
}
