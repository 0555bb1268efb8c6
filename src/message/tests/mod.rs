//! Conversion between MQ and JMS, and what reports contain.

mod conversion;
mod openwire;
mod reports;

use bytes::Bytes;
use mqgate_codecs::mq::{Chain, Coding, Descriptor, Folder, Format, Id, Persistence, Rfh2};

use super::*;

const NOON: Timestamp = Timestamp(1_798_200_000_000);

fn view(properties: Properties) -> MqView<'static> {
    MqView {
        now: NOON,
        queue: "Q",
        backout_count: 0,
        properties,
    }
}

/// As an MQ client puts it, with an RFH2 if there are folders.
fn from_mq(folders: &[&str], coding: Coding, body: &[u8]) -> Message {
    let folders = Vec::from_iter(folders.iter().map(|text| Folder((*text).to_owned())));
    let header = (!folders.is_empty()).then(|| Rfh2 { folders }.to_header());
    let chain = Chain {
        headers: Vec::from_iter(header),
        body_coding: coding,
        body: Bytes::copy_from_slice(body),
    };
    let (coding, data) = chain.join();
    let descriptor = Descriptor {
        coding,
        message_id: Id::new(b"original"),
        priority: 4,
        persistence: Persistence::PERSISTENT,
        ..Descriptor::default()
    };
    Message::from_mq(&descriptor, data, NOON)
}

fn mq_text(folders: &[&str], text: &str) -> Message {
    from_mq(folders, Coding::utf8(Format::STRING), text.as_bytes())
}

fn text_body(text: &str) -> Body {
    Body::Text(text.to_owned().into())
}

/// What an MQ client that gets the message and puts it again hands over.
fn through_mq(message: &Message, properties: Properties) -> Message {
    let (descriptor, data) = message.to_mq(view(properties));
    Message::from_mq(&descriptor, data, NOON)
}
