//! An MQTT 5 peer that a test plays, for what no real broker does on request.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use bytes::BytesMut;
use rumqttc::v5::mqttbytes::v5::{Packet, Publish, PublishProperties};
use rumqttc::v5::mqttbytes::{Error, QoS};

use crate::gateway::{Gateway, PATIENCE, await_that};

/// Its topic `in` leads to the queue `IN`, and the queue `Q` to its topic `out`.
pub struct Peer {
    listener: TcpListener,
    /// With their client ids.
    unanswered: RefCell<Vec<(String, Link)>>,
}

pub struct Link {
    stream: TcpStream,
    buffer: BytesMut,
}

impl Peer {
    pub fn start() -> (Self, Gateway) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let toml = format!(
            "[peers.hub]\nurl = 'mqtt://{}'\n\
             [[routes]]\nfrom = {{ peer = 'hub', topic = 'in' }}\nto = {{ queue = 'IN' }}\n\
             [[routes]]\nfrom = {{ queue = 'Q' }}\nto = {{ peer = 'hub', topic = 'out' }}\n",
            listener.local_addr().unwrap()
        );
        let peer = Self {
            listener,
            unanswered: RefCell::default(),
        };
        (peer, Gateway::with_files("DEFINE QLOCAL(IN)", &toml))
    }

    /// Lets the next connection log in whose client id is that of this queue or filter.
    fn admit(&self, subject: impl Fn(&str) -> String) -> Link {
        let is_meant = |(id, _): &(String, Link)| {
            let (stem, digest) = id.rsplit_once('-').unwrap();
            digest == format!("{:08x}", crc32fast::hash(subject(stem).as_bytes()))
        };
        await_that(|| {
            while let Ok((stream, _)) = self.listener.accept() {
                stream.set_nonblocking(false).unwrap();
                stream.set_nodelay(true).unwrap();
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                let buffer = BytesMut::new();
                let mut link = Link { stream, buffer };
                if let Packet::Connect(connect, ..) = link.next() {
                    self.unanswered.borrow_mut().push((connect.client_id, link));
                }
            }
            self.unanswered.borrow().iter().any(is_meant)
        });
        let position = self.unanswered.borrow().iter().rposition(is_meant);
        let (_, mut link) = self.unanswered.borrow_mut().remove(position.unwrap());
        link.write(&[0x20, 3, 1, 0, 0]);
        link
    }

    pub fn outbound(&self) -> Link {
        self.admit(|_| "Q".into())
    }

    /// Its subscription is not granted yet.
    pub fn inbound(&self) -> Link {
        self.admit(|_| "in".into())
    }

    /// Those for receipts and for replies.
    pub fn inboxes(&self) -> [Link; 2] {
        ["receipts", "replies"].map(|last| {
            let filter = |stem: &str| format!("{}/{last}", stem.trim_end_matches("-in"));
            self.admit(|stem| filter(stem).replace('-', "/")).granted()
        })
    }
}

impl Link {
    pub fn granted(mut self) -> Self {
        assert!(matches!(self.next(), Packet::Subscribe(_)));
        self.write(&[0x90, 4, 0, 1, 0, 1]);
        self
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    pub fn next(&mut self) -> Packet {
        loop {
            match Packet::read(&mut self.buffer, None) {
                Ok(Packet::PingReq(_)) => self.write(&[0xD0, 0]),
                Err(Error::InsufficientBytes(_)) => {
                    let mut chunk = [0; 4096];
                    let count = self.stream.read(&mut chunk).unwrap();
                    assert!(count > 0, "the gateway has closed the connection");
                    self.buffer.extend(&chunk[..count]);
                }
                packet => return packet.unwrap(),
            }
        }
    }

    /// Takes a publish, and gives it this reason code.
    pub fn answer(&mut self, reason: u8) {
        assert!(matches!(self.next(), Packet::Publish(_)));
        self.write(&[0x40, 3, 0, 1, reason]);
    }

    pub fn publish(&mut self, text: &str, correlation: Option<&str>, headers: &[(&str, &str)]) {
        let pair = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
        let properties = PublishProperties {
            payload_format_indicator: Some(1),
            correlation_data: correlation.map(|id| id.to_owned().into()),
            user_properties: headers.iter().map(pair).collect(),
            ..PublishProperties::default()
        };
        let mut publish = Publish::new("in", QoS::AtLeastOnce, text.to_owned(), Some(properties));
        publish.pkid = 1;
        let mut bytes = BytesMut::new();
        publish.write(&mut bytes).unwrap();
        self.write(&bytes);
    }

    pub fn await_acknowledgements(&mut self, count: usize) {
        for _ in 0..count {
            while !matches!(self.next(), Packet::PubAck(_)) {}
        }
    }

    /// Returns when the gateway has acknowledged it.
    pub fn deliver(&mut self, text: &str, correlation: Option<&str>, headers: &[(&str, &str)]) {
        self.publish(text, correlation, headers);
        self.await_acknowledgements(1);
    }
}
