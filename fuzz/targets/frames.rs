//! MQ's segments, flows and calls in both directions, and OpenWire's commands and primitives.

use bytes::BytesMut;
use mqgate_codecs::mq::*;
use mqgate_codecs::openwire::{self, Body, ClientCache, Request, WireFormat, primitive};

use super::{Target, messages, reach, tagged};
use crate::listeners::{mq::fuzz as mq_client, openwire::fuzz as openwire_client};

pub const TARGET: Target = Target {
    name: "frames",
    seeds,
    body,
    landmarks: &["flow", "command", "cached", "map", "stream"],
};

const SEGMENTS: u8 = 0;
const FLOW: u8 = 1;
const COMMAND: u8 = 2;
const PRIMITIVES: u8 = 3;
const CACHED: u8 = 4;
const LENGTH_MAX: usize = 1 << 16;

fn body(input: &[u8]) {
    match input {
        [SEGMENTS, fap_level, rest @ ..] => segments(rest, *fap_level),
        [FLOW, fap_level, rest @ ..] => segments(&mq_client::frame(rest), *fap_level),
        [COMMAND, frame @ ..] => {
            _ = WireFormat::parse(frame);
            let cache = &mut ClientCache::default();
            _ = Request::parse(frame, false, cache);
            if Request::parse(frame, true, cache).is_ok() {
                reach("command");
            }
        }
        [CACHED, frames @ ..] => cached_commands(frames),
        [PRIMITIVES, content @ ..] => primitives(content),
        _ => {}
    }
}

/// Each frame follows its length, in one byte.
fn cached_commands(mut frames: &[u8]) {
    let cache = &mut ClientCache::new(true);
    while let Some((length, rest)) = frames.split_first()
        && let Some((frame, rest)) = rest.split_at_checked(usize::from(*length))
        && Request::parse(frame, true, cache).is_ok()
    {
        frames = rest;
        if frames.is_empty() {
            reach("cached");
        }
    }
}

fn segments(input: &[u8], fap_level: u8) {
    let (mut input, mut reassembler) = (BytesMut::from(input), Reassembler::default());
    let mut joiner = Joiner::default();
    while let Ok(Some(piece)) = Segment::split_from(&mut input, LENGTH_MAX) {
        let mut written = BytesMut::new();
        piece.write(&mut written, LENGTH_MAX);
        let read = Segment::split_from(&mut written, LENGTH_MAX).unwrap();
        assert_eq!(read.as_ref(), Some(&piece));
        let Ok(Some(segment)) = reassembler.push(piece, LENGTH_MAX) else {
            continue;
        };
        let Ok(flow) = Flow::parse(&segment, fap_level) else {
            continue;
        };
        reach("flow");
        let (order, control) = (segment.order, segment.control);
        // The first encoding may mend lengths and padding. The second changes nothing.
        let (kind, body) = flow.encode(order, fap_level);
        let encoded = Segment {
            kind,
            body,
            ..segment
        };
        let again = Flow::parse(&encoded, fap_level).unwrap();
        assert_eq!(again.encode(order, fap_level), (kind, encoded.body));
        match flow {
            Flow::Message(piece) => _ = joiner.push(control, &piece, LENGTH_MAX),
            Flow::Call(_, _, Call::Spi(spi)) => {
                _ = (spi.put(order), spi.content::<SpiPutInput>(order));
                _ = (
                    spi.content::<SpiOpen>(order),
                    spi.content::<SpiSubscribe>(order),
                );
                _ = spi.content::<VerbTable>(order);
            }
            Flow::Call(_, _, Call::Open(Open { object, .. })) => {
                _ = (object.strings).text("selector", object.descriptor.selection_string, order);
            }
            _ => {}
        }
    }
}

/// Values are compared as text, in which NaN equals itself.
fn primitives(content: &[u8]) {
    if let Ok(entries) = primitive::read_map(content, |_| true) {
        reach("map");
        let again = primitive::read_map(&primitive::write_map(&entries), |_| true).unwrap();
        assert_eq!(format!("{again:?}"), format!("{entries:?}"));
        primitive::read_map(&primitive::extend_map(content, &entries), |_| true).unwrap();
    }
    if let Ok(items) = Body::read_stream(content) {
        reach("stream");
        let again = Body::read_stream(&Body::of_stream(&items).content.unwrap_or_default());
        assert_eq!(format!("{:?}", again.unwrap()), format!("{items:?}"));
    }
    let text = openwire::text::decode(content);
    assert_eq!(openwire::text::decode(&openwire::text::encode(&text)), text);
    _ = (
        primitive::find(content, "a"),
        Body::read_text(&content.to_vec().into()),
    );
    let mut body = Body::new(openwire::BodyKind::Bytes, content.to_vec());
    body.is_compressed = true;
    assert!(body.inflated(LENGTH_MAX).unwrap_or_default().len() <= LENGTH_MAX);
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let steps = mq_client::seeds::scripts().concat();
    let flows = steps.iter().map(|step| step[1..].to_vec());
    for flow in mq_client::seeds::login(0).into_iter().chain(flows) {
        seeds.push([&[FLOW, 12], &flow[..]].concat());
        seeds.push([vec![SEGMENTS, 12], mq_client::frame(&flow)].concat());
    }
    let steps = openwire_client::seeds::scripts().concat();
    seeds.extend(steps.iter().map(|step| tagged(COMMAND, &step[1..])));
    seeds.extend((openwire_client::seeds::login(0).iter()).map(|it| tagged(COMMAND, it)));
    let framed = |frame: Vec<u8>| tagged(frame.len() as u8, frame);
    let frames = openwire_client::seeds::cached().map(framed);
    seeds.push(tagged(CACHED, frames.concat()));
    let values = messages::values();
    let items = Vec::from_iter(values.iter().map(|(_, value)| value.clone()));
    for body in [
        Body::of_map(&values),
        Body::of_stream(&items),
        Body::of_text("é\0"),
    ] {
        seeds.push(tagged(PRIMITIVES, body.content.unwrap_or_default()));
    }
    seeds
}
