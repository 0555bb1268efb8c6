//! A file that is no capture: one message, or what one end of a connection sent, as bytes or hex.

use std::io::{self, Read};

use bytes::Bytes;
use mqgate_codecs::describe::{Item, Record};

use super::streams::{Finding, Streams};
use super::tcp::Piece;
use super::{Event, FRAME_LENGTH_MAX, Place, Sink, hex_dump, message};

const GZIP: &[u8] = &[0x1F, 0x8B];
const KNOWN: &str = "pcap, pcapng, MQMD, MQRFH2, MQDLH, MQXQH, MQMDE, PCF, TSH or OpenWire";

pub(super) fn decode(mut input: impl Read, sink: &mut dyn Sink) -> io::Result<()> {
    let mut bytes = Vec::new();
    input.by_ref().take(2).read_to_end(&mut bytes)?;
    if bytes == GZIP {
        sink.damage("offset 0: it is compressed; use gunzip -c FILE | mqgate decode -".to_owned());
        return Ok(());
    }
    input
        .take(FRAME_LENGTH_MAX as u64)
        .read_to_end(&mut bytes)?;
    if bytes.len() > FRAME_LENGTH_MAX {
        sink.damage("offset 0: it is no capture, and is too long for a message".to_owned());
    } else if let Err(bytes) = decode_bytes(bytes.into(), sink) {
        let (from_hex, fault) = hex_dump::parse(&bytes);
        let start = hex::encode(&from_hex[..from_hex.len().min(8)]);
        match (decode_bytes(from_hex.into(), sink), fault) {
            (Ok(()), None) => {}
            (Ok(()), Some(fault)) => sink.damage(fault),
            (Err(_), _) if bytes.is_empty() => sink.damage("offset 0: it is empty".to_owned()),
            (Err(_), None) if !start.is_empty() => {
                sink.damage(format!("offset 0: hex that begins {start} is not {KNOWN}"));
            }
            (Err(_), _) => sink.damage(format!("offset 0: this is not {KNOWN}, as bytes or hex")),
        }
    }
    Ok(())
}

/// Gives back what it does not recognise.
fn decode_bytes(bytes: Bytes, sink: &mut dyn Sink) -> Result<(), Bytes> {
    if Streams::begins_with_frame(&bytes) {
        decode_frames(&bytes, sink);
        return Ok(());
    }
    let Some((kind, coding)) = message::coding_of(&bytes) else {
        return Err(bytes);
    };
    let mut fields = Record::default();
    let outcome = match kind {
        message::DESCRIPTOR => message::describe_with_descriptor(&mut fields, coding, bytes),
        _ => message::describe(&mut fields, coding, bytes),
    };
    if let Err(fault) = &outcome {
        fields.add("damage", Item::Text(fault.to_string()));
    }
    sink.event(Event {
        kind: kind.to_owned(),
        origin: None,
        fields,
    });
    if let Err(fault) = outcome {
        sink.damage(fault.to_string());
    }
    Ok(())
}

fn decode_frames(bytes: &[u8], sink: &mut dyn Sink) {
    let report = &mut |finding| match finding {
        Finding::Flow(_, _, kind, fields) => sink.event(Event {
            kind,
            origin: None,
            fields,
        }),
        Finding::Client(_) => {}
        // No capture can have dropped anything here.
        Finding::Warning(place, text) | Finding::Damage(place, text) => {
            sink.damage(format!("{place}: {text}"));
        }
    };
    let mut streams = Streams::default();
    streams.accept(0, Piece::Data(bytes), Place::default(), report);
    streams.end(0, report);
}
