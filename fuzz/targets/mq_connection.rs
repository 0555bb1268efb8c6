//! MQ's listener from the first byte on, with a receiver channel and the PCF command server behind it.

#[path = "mq_seeds.rs"]
pub mod seeds;

use std::sync::Arc;

use bytes::BytesMut;
use futures_util::FutureExt;
use mqgate_codecs::ByteOrder;
use mqgate_codecs::mq::*;

use super::Server;
use super::socket::{Liveness, converse, offer_to_receivers};
use crate::engine::Engine;
use crate::fuzz::connections::{self, ADDRESS, Client, Listener};
use crate::fuzz::{Target, reach};
use crate::listeners::HANDSHAKE_TIME;
use crate::security::{Gate, Remote};

pub const TARGET: Target = Target {
    name: "mq_connection",
    seeds: seeds::conversations,
    body: |input| connections::play::<MqClient>(input, listen),
    landmarks: &[
        "MQCONN",
        "MQPUT",
        "MQPUT1",
        "MQGET",
        "MQCMIT",
        "MQBACK",
        "MQSUB",
        "MQINQ",
        "SPI",
        "XA_PREPARE",
        "XA_COMMIT",
        "push",
        "PCF reply",
        "batch",
    ],
};

fn listen(engine: &Engine, gate: Gate) -> Listener {
    let commands = connections::commands(engine);
    let server = Arc::new(Server {
        engine: engine.clone(),
        receivers: commands.channels.clone(),
        gate,
        neighbours: Default::default(),
    });
    let accept = move |pipe| {
        let (server, remote) = (Arc::clone(&server), Remote::new(ADDRESS, None));
        let serving = async move {
            let liveness = Liveness::new();
            let limit = tokio::time::Instant::now() + HANDSHAKE_TIME;
            if let Ok(Some((pipe, input))) =
                offer_to_receivers(pipe, &server, &remote, None, limit).await
            {
                converse(
                    tokio::io::split(pipe),
                    input,
                    server,
                    remote,
                    None,
                    liveness,
                )
                .await;
            }
        };
        serving.boxed_local()
    };
    Listener {
        accept: Box::new(accept),
        background: Some(crate::admin::pcf::serve(Arc::new(commands)).boxed_local()),
    }
}

#[derive(Default)]
struct MqClient {
    reassembler: Reassembler,
    fap_level: u8,
}

/// A segment from its type, control flags, conversation and body.
pub fn frame(content: &[u8]) -> Vec<u8> {
    let [kind, control, conversation, body @ ..] = content else {
        return Vec::new();
    };
    let segment = Segment {
        address: match conversation & 0x7F {
            0 => Address::Channel,
            0x7F => Address::Socket,
            id => Address::Conversation {
                id: id.into(),
                request: 0,
            },
        },
        order: [ByteOrder::Big, ByteOrder::Little][usize::from(conversation >> 7)],
        kind: SegmentType(*kind),
        control: Control::from_bits_retain(*control),
        unit_of_work: mqgate_codecs::Octets::new(b"batch"),
        body: body.to_vec().into(),
    };
    let mut out = BytesMut::new();
    segment.write(&mut out, 1024);
    out.into()
}

impl Client for MqClient {
    fn login(way: u8) -> Vec<Vec<u8>> {
        seeds::login(way)
    }

    fn frame(&mut self, content: &[u8]) -> Vec<u8> {
        frame(content)
    }

    fn hear(&mut self, output: &mut BytesMut) {
        while let Some(segment) = Segment::split_from(output, 1 << 20).unwrap() {
            let Some(whole) = self.reassembler.push(segment, 1 << 30).unwrap() else {
                continue;
            };
            let flow = Flow::parse(&whole, self.fap_level);
            match flow.unwrap_or_else(|error| panic!("{:?}: {error}", whole.kind)) {
                Flow::InitialData(terms) => self.fap_level = terms.fap_level,
                Flow::Call(_, header, call) if header.completion == CompletionCode::OK => {
                    reach(call.kind().name().unwrap_or("other"));
                    if matches!(call, Call::Get(get) if get.descriptor.coding.format.is_pcf()) {
                        reach("PCF reply");
                    }
                }
                Flow::Xa(_, call) if call.header.code == XaCode::OK => {
                    reach(call.kind.name().unwrap_or("other"));
                }
                Flow::AsyncMessage(_) => reach("push"),
                Flow::Status(_) if !whole.control.contains(Control::ERROR) => reach("batch"),
                _ => {}
            }
        }
    }
}
