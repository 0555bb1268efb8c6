//! The least of an MQ client that scenarios need: one conversation, and one call at a time.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use bytes::BytesMut;
use mqgate_codecs::mq::{
    Address, ApiHeader, ApplicationType, Call, Capabilities1, Connect, ConnectStart, Control,
    Credentials, Direction, Flow, InitialData, Name, Object, Open, OpenOptions, Reason,
    Reassembler, Secret, Segment, StatusCode, UserId,
};
use mqgate_codecs::{ByteOrder, Chars};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const FAP_LEVEL: u8 = 12;
const SEGMENT_LENGTH_MAX: usize = 32 * 1024;
const APPLICATION: &str = "mqgate test";

pub(super) struct Login {
    pub channel: String,
    pub user: String,
    pub password: Option<String>,
}

pub(super) struct Connection {
    stream: TcpStream,
    input: BytesMut,
    reassembler: Reassembler,
    /// By queue, use and selector. They stay open, since a cursor or a unit belongs to its handle.
    handles: BTreeMap<(String, u32, String), i32>,
}

/// A call that has been answered, perhaps with a warning.
pub(super) struct Answer {
    pub reason: Reason,
    handle: i32,
    pub call: Call,
}

impl Connection {
    pub async fn open(address: SocketAddr, login: &Login) -> Result<Self, Reason> {
        let stream = TcpStream::connect(address)
            .await
            .map_err(|_| Reason::HOST_NOT_AVAILABLE)?;
        _ = stream.set_nodelay(true);
        let mut this = Self {
            stream,
            input: BytesMut::new(),
            reassembler: Reassembler::default(),
            handles: BTreeMap::new(),
        };
        this.negotiate(&login.channel).await?;
        let (short_user, user) = (Chars::new(&login.user), Chars::new(&login.user));
        this.send(&Flow::UserId(UserId {
            short_user,
            user,
            ..UserId::default()
        }))
        .await?;
        if let Some(password) = &login.password {
            let (user, password) = (login.user.clone().into(), Secret(password.clone().into()));
            this.send(&Flow::Credentials(Credentials {
                authentication_type: 1,
                user,
                password,
            }))
            .await?;
            this.receive().await?;
        }
        let start = ConnectStart {
            application_name: Chars::new(APPLICATION),
            application_type: ApplicationType::UNIX,
            ..ConnectStart::default()
        };
        this.call(
            0,
            Call::Connect(Connect {
                start,
                ..Connect::default()
            }),
        )
        .await?;
        Ok(this)
    }

    /// The first answer has the gateway's terms, which the second proposal repeats.
    async fn negotiate(&mut self, channel: &str) -> Result<(), Reason> {
        let mut terms = InitialData {
            fap_level: FAP_LEVEL,
            capabilities1: Capabilities1::MQI,
            segment_length_max: SEGMENT_LENGTH_MAX as u32,
            channel: Chars::new(channel),
            ..InitialData::default()
        };
        for _ in 0..2 {
            self.send(&Flow::InitialData(terms)).await?;
            match self.receive().await? {
                Flow::InitialData(answer) if answer.changed1.is_empty() => return Ok(()),
                Flow::InitialData(answer) => terms = answer,
                Flow::Status(Some(status)) if status.code == StatusCode::NO_SUCH_CHANNEL => {
                    return Err(Reason::UNKNOWN_CHANNEL_NAME);
                }
                _ => break,
            }
        }
        Err(Reason::CHANNEL_CONFIG_ERROR)
    }

    /// Gives the handle, and the queue's name, which for a model is a new one.
    pub async fn handle(
        &mut self,
        queue: &str,
        options: OpenOptions,
        selector: &str,
    ) -> Result<(i32, String), Reason> {
        let key = |queue: &str| (queue.to_owned(), options.bits(), selector.to_owned());
        if let Some(handle) = self.handles.get(&key(queue)) {
            return Ok((*handle, queue.to_owned()));
        }
        let mut object = Object::with_selector(selector);
        (object.descriptor.name, object.descriptor.dynamic_name) =
            (Name::new(queue), Name::new("AMQ.*"));
        let answer = self
            .call(
                0,
                Call::Open(Open {
                    object,
                    options,
                    ..Open::default()
                }),
            )
            .await?;
        let Call::Open(opened) = answer.call else {
            return Err(Reason::UNEXPECTED_ERROR);
        };
        let name = opened.object.descriptor.name.name();
        self.handles.insert(key(&name), answer.handle);
        Ok((answer.handle, name))
    }

    pub async fn call(&mut self, handle: i32, call: Call) -> Result<Answer, Reason> {
        let header = ApiHeader {
            handle,
            ..ApiHeader::default()
        };
        self.send(&Flow::Call(Direction::Request, header, call))
            .await?;
        loop {
            match self.receive().await? {
                Flow::Call(_, header, _)
                    if header.completion == mqgate_codecs::mq::CompletionCode::FAILED =>
                {
                    return Err(header.reason);
                }
                Flow::Call(_, ApiHeader { reason, handle, .. }, call) => {
                    return Ok(Answer {
                        reason,
                        handle,
                        call,
                    });
                }
                Flow::Heartbeat => {}
                _ => return Err(Reason::UNEXPECTED_ERROR),
            }
        }
    }

    /// Returns when the gateway has noticed, and has rolled the connection's work back.
    pub async fn close(mut self) {
        _ = self.stream.shutdown().await;
        while self.receive().await.is_ok() {}
    }

    async fn send(&mut self, flow: &Flow) -> Result<(), Reason> {
        let (order, mut out) = (ByteOrder::Big, BytesMut::new());
        let (kind, body) = flow.encode(order, FAP_LEVEL);
        let (address, control, unit_of_work) =
            (Address::Channel, Control::WHOLE, Default::default());
        Segment {
            address,
            order,
            kind,
            control,
            unit_of_work,
            body,
        }
        .write(&mut out, SEGMENT_LENGTH_MAX);
        self.stream
            .write_all(&out)
            .await
            .map_err(|_| Reason::CONNECTION_BROKEN)
    }

    async fn receive(&mut self) -> Result<Flow, Reason> {
        let malformed = |_| Reason::UNEXPECTED_ERROR;
        loop {
            while let Some(piece) =
                Segment::split_from(&mut self.input, SEGMENT_LENGTH_MAX).map_err(malformed)?
            {
                if let Some(whole) = self
                    .reassembler
                    .push(piece, i32::MAX as usize)
                    .map_err(malformed)?
                {
                    return Flow::parse(&whole, FAP_LEVEL).map_err(malformed);
                }
            }
            self.input.reserve(SEGMENT_LENGTH_MAX);
            let read: io::Result<usize> = self.stream.read_buf(&mut self.input).await;
            if !matches!(read, Ok(1..)) {
                return Err(Reason::CONNECTION_BROKEN);
            }
        }
    }
}
