//! A message as MQ has it: a descriptor and data.

use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::markup::Element;
use mqgate_codecs::mq::{
    Chain, Coding, DeadLetterHeader, Descriptor, EXPIRY_UNLIMITED, Folder, Format, Header, Name,
    Persistence, Rfh2,
};
use mqgate_codecs::{Version, length_field};

use super::{
    Address, Content, DeadLetter, Envelope, Message, Publication, Timestamp, mq_jms, transmission,
};

/// MQ counts a message's life in these.
const TENTH: Duration = Duration::from_millis(100);

/// What a get adds to a stored message, and what it asks for.
#[derive(Clone, Copy, Debug)]
pub struct MqView<'a> {
    pub now: Timestamp,
    pub queue: &'a str,
    pub backout_count: u32,
    pub properties: Properties,
}

/// Which of a message's properties a getter receives, in an RFH2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Properties {
    All,
    None,
    /// All, if any is in a folder that JMS uses; otherwise none.
    Compatible,
}

impl Message {
    /// The descriptor's defaults must have been resolved.
    pub fn from_mq(descriptor: &Descriptor, data: Bytes, now: Timestamp) -> Self {
        let envelope = Envelope {
            message_id: descriptor.message_id,
            correlation_id: descriptor.correlation_id,
            kind: descriptor.message_type,
            feedback: descriptor.feedback,
            priority: descriptor.priority,
            persistent: descriptor.persistence == Persistence::PERSISTENT,
            expires_at: u32::try_from(descriptor.expiry)
                .ok()
                .map(|tenths| now + TENTH * tenths),
            reply_to: Address {
                queue: descriptor.reply_queue.name(),
                manager: descriptor.reply_manager.name(),
            },
            reports: descriptor.report,
            grouping: descriptor.grouping,
            identity: descriptor.identity,
            origin: descriptor.origin,
            origin_data: descriptor.origin_data,
            dead_letter: None,
            deliver_at: None,
            destination: None,
            publication: None,
            hops: 0,
        };
        Self {
            envelope,
            content: Content::Mq {
                coding: descriptor.coding,
                data,
            },
        }
    }

    /// Gives a version 2 descriptor and the data that it describes.
    pub fn to_mq(&self, view: MqView) -> (Descriptor, Bytes) {
        let envelope = &self.envelope;
        let (mut coding, mut data) = match &self.content {
            Content::Mq { coding, data } => (*coding, data.clone()),
            Content::Jms(content) => mq_jms::write(envelope, content, view.queue).join(),
            Content::OpenWire(content) => {
                mq_jms::write(envelope, &content.to_jms_or_bytes(), view.queue).join()
            }
        };
        if let Some(marked) = envelope
            .publication
            .as_ref()
            .and_then(|publication| with_topic(publication, coding, &data))
        {
            (coding, data) = marked;
        }
        let wanted = if envelope.destination.is_some() {
            Properties::All
        } else {
            view.properties
        };
        if let Some(stripped) = without_properties(coding, &data, wanted) {
            (coding, data) = stripped;
        }
        if let Some(dead_letter) = &envelope.dead_letter {
            (coding, data) = with_dead_letter_header(dead_letter, coding, data);
        }
        let tenths_left = |expires_at| {
            view.now
                .until(expires_at)
                .as_millis()
                .div_ceil(TENTH.as_millis())
        };
        let expiry = envelope
            .expires_at
            .map(|at| i32::try_from(tenths_left(at)).unwrap_or(i32::MAX).max(1));
        let descriptor = Descriptor {
            version: Version(2),
            report: envelope.reports,
            message_type: envelope.kind,
            expiry: expiry.unwrap_or(EXPIRY_UNLIMITED),
            feedback: envelope.feedback,
            coding,
            priority: envelope.priority,
            persistence: envelope.persistent.into(),
            message_id: envelope.message_id,
            correlation_id: envelope.correlation_id,
            backout_count: length_field(view.backout_count as usize),
            reply_queue: Name::new(&envelope.reply_to.queue),
            reply_manager: Name::new(&envelope.reply_to.manager),
            identity: envelope.identity,
            origin: envelope.origin,
            origin_data: envelope.origin_data,
            grouping: envelope.grouping,
        };
        match &envelope.destination {
            Some(destination) => transmission::wrap(destination, descriptor, data),
            None => (descriptor, data),
        }
    }
}

/// Replaces the folder that tells a subscriber where a message was published.
fn with_topic(publication: &Publication, coding: Coding, data: &Bytes) -> Option<(Coding, Bytes)> {
    const FOLDER: &str = "mqps";
    let (mut folders, mut rest) = mq_jms::split_folders(coding, data).ok()?;
    let mut fields = vec![Element::leaf("Top", publication.topic.as_str().into())];
    fields.extend(
        publication
            .is_retained
            .then(|| Element::leaf("Ret", Value::Boolean(true))),
    );
    fields.extend(
        (!publication.user_data.is_empty())
            .then(|| Element::leaf("Sud", publication.user_data.as_str().into())),
    );
    folders.retain(|folder| folder.name() != FOLDER);
    folders.push(Folder::from(&Element::group(FOLDER, fields)));
    rest.headers.insert(0, Rfh2 { folders }.to_header());
    Some(rest.join())
}

/// `None` if nothing is to be removed.
fn without_properties(coding: Coding, data: &Bytes, wanted: Properties) -> Option<(Coding, Bytes)> {
    if wanted == Properties::All {
        return None;
    }
    let (mut folders, mut rest) = mq_jms::split_folders(coding, data).ok()?;
    let is_for_jms = folders
        .iter()
        .any(|folder| matches!(folder.name(), "mcd" | "jms" | "usr" | "mqext"));
    if !folders.iter().any(mq_jms::is_property_folder)
        || (wanted == Properties::Compatible && is_for_jms)
    {
        return None;
    }
    folders.retain(|folder| !mq_jms::is_property_folder(folder));
    if !folders.is_empty() {
        rest.headers.insert(0, Rfh2 { folders }.to_header());
    }
    Some(rest.join())
}

fn with_dead_letter_header(
    dead_letter: &DeadLetter,
    coding: Coding,
    data: Bytes,
) -> (Coding, Bytes) {
    let header = DeadLetterHeader {
        version: Version(1),
        reason: dead_letter.reason,
        queue: Name::new(&dead_letter.destination.queue),
        manager: Name::new(&dead_letter.destination.manager),
        next: coding,
        origin: dead_letter.origin,
    };
    Chain {
        headers: vec![Header::of(Format::DEAD_LETTER, &header)],
        body_coding: coding,
        body: data,
    }
    .join()
}
