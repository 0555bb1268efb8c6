//! The flows that set up a channel and its conversations.

use std::fmt;

use bytes::{Bytes, BytesMut};

use super::{ApplicationType, Id, Name};
use crate::DecodeError;
use crate::wire::{ByteOrder, Chars, Octets, Reader, Wire, code, flags, layout, length_field};

flags! {
    Capabilities1(u8) {
        SEQUENCE_NUMBERS = 0x01,
        CONVERSION = 0x02,
        SPLIT_MESSAGES = 0x04,
        REQUEST_INITIATION = 0x08,
        REQUEST_SECURITY = 0x10,
        MQI = 0x20,
        SERVER_CONNECTION_SECURITY = 0x40,
        RUNTIME_APPLICATION = 0x80,
    }
}

flags! {
    Capabilities2(u8) {
        DISTRIBUTION_LISTS = 0x01,
        FAST_MESSAGES = 0x02,
        RESPONDER_CONVERTS = 0x04,
        DUAL_UNIT_OF_WORK = 0x08,
        XA = 0x10,
        XA_RUNTIME_APPLICATION = 0x20,
        SPI = 0x40,
        TRACE_ROUTE = 0x80,
    }
}

flags! {
    /// Which of the values that a client proposed the server has changed.
    Changed1(u8) {
        CCSID = 0x01,
        ENCODING = 0x02,
        SEGMENT_LENGTH = 0x04,
        FAP_LEVEL = 0x08,
        MESSAGE_LENGTH = 0x10,
        BATCH_SIZE = 0x20,
        SEQUENCE_WRAP = 0x40,
        HEARTBEAT = 0x80,
    }
}

flags! {
    Changed2(u8) { HEADER_COMPRESSION = 0x01, MESSAGE_COMPRESSION = 0x02, KEY_RESET = 0x04 }
}

layout! {
    /// Each end's terms. The level of formats and protocols, FAP, decides how many there are.
    InitialData("ID", b"ID  ") {
        fap_level: u8,
        capabilities1: Capabilities1,
        refused1: Capabilities1,
        changed1: Changed1,
        reserved1: u16,
        batch_size: u16,
        segment_length_max: u32,
        message_length_max: u32,
        sequence_wrap: u32,
        channel: Chars<20>,
        capabilities2: Capabilities2 [fap_level >= 4],
        refused2: Capabilities2 [fap_level >= 4],
        ccsid: u16 [fap_level >= 4],
        manager: Name [fap_level >= 4],
        heartbeat_seconds: u32 [fap_level >= 4],
        extension_length: u16 [fap_level >= 4],
        changed2: Changed2 [fap_level >= 7],
        reserved2: u8 [fap_level >= 7],
        header_compression: [u8; 2] [fap_level >= 7] = no_compression(),
        message_compression: [u8; 16] [fap_level >= 7] = no_compression(),
        reserved3: u16 [fap_level >= 7],
        key_reset_count: u32 [fap_level >= 7],
        sharing: u32 [fap_level >= 9],
        capabilities3: u8 [fap_level >= 9],
        refused3: u8 [fap_level >= 9],
        reserved4: u16 [fap_level >= 9],
        process: u32 [fap_level >= 9],
        thread: u32 [fap_level >= 9],
        trace: u32 [fap_level >= 9],
        product: Chars<12> [fap_level >= 9],
        manager_id: Name [fap_level >= 10],
        password_algorithms: Octets<20> [fap_level >= 13],
        nonce: Octets<12> [fap_level >= 13],
    }
}

/// A list of methods that holds only "none".
fn no_compression<const N: usize>() -> [u8; N] {
    std::array::from_fn(|index| if index == 0 { 0 } else { 0xFF })
}

/// Never shown by `Debug`, so that it cannot reach a log.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Secret<T>(pub T);

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("********")
    }
}

type ShortPassword = Secret<Chars<12>>;
crate::wire::transparent!(
    ShortPassword,
    Chars<12>,
    |secret: &ShortPassword| secret.0,
    Secret
);

layout! {
    /// The user that the client says it runs as. Sent once for a socket, and not answered.
    UserId("UID", b"UID ") {
        short_user: Chars<12>,
        password: ShortPassword,
        user: Chars<64>,
        security_id: Octets<40>,
    }
}

layout! {
    CredentialLengths("CAUT", b"CAUT") {
        authentication_type: i32,
        user_max: i32,
        password_max: i32,
        user: i32,
        password: i32,
    }
}

/// The MQCSP of the conversation's next MQCONN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credentials {
    /// 1 is a user and password.
    pub authentication_type: i32,
    pub user: Bytes,
    /// In clear up to FAP level 12.
    pub password: Secret<Bytes>,
}

/// From this level, two more lengths precede the user.
const FAP_WITH_TOKENS: u8 = 17;

impl Credentials {
    pub(super) fn read(reader: &mut Reader, fap_level: u8) -> Result<Self, DecodeError> {
        let lengths: CredentialLengths = reader.read("lengths")?;
        if fap_level >= FAP_WITH_TOKENS {
            reader.read::<[u8; 8]>("token_lengths")?;
        }
        Ok(Self {
            authentication_type: lengths.authentication_type,
            user: reader.take("user", lengths.user)?,
            password: Secret(reader.take("password", lengths.password)?),
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder, fap_level: u8) {
        let (user, password) = (
            length_field(self.user.len()),
            length_field(self.password.0.len()),
        );
        let authentication_type = self.authentication_type;
        CredentialLengths {
            authentication_type,
            user_max: user,
            password_max: password,
            user,
            password,
        }
        .write(out, order);
        if fap_level >= FAP_WITH_TOKENS {
            [0; 8].write(out, order);
        }
        out.extend_from_slice(&self.user);
        out.extend_from_slice(&self.password.0);
    }
}

code! {
    StatusCode(i32) {
        NO_SUCH_CHANNEL = 1,
        WRONG_CHANNEL_TYPE = 2,
        MANAGER_UNAVAILABLE = 3,
        SEQUENCE_ERROR = 4,
        MANAGER_ENDING = 5,
        CANNOT_STORE = 6,
        CLOSED_BY_USER = 7,
        SECURITY_FAILURE = 20,
        SEQUENCE_WRAP = 21,
        CHANNEL_UNAVAILABLE = 22,
        CIPHER_SPEC = 24,
        PEER_NAME = 25,
        CLIENT_CERTIFICATE = 26,
        FAP_LEVEL = 242,
        NEGOTIATION_FAILED = 243,
    }
}

layout! {
    /// Why a channel is refused or closed.
    Status("STATUS") {
        length: i32 = 8,
        code: StatusCode,
        value: i32 [length >= 12],
    }
}

code! {
    SocketActionKind(i32) { START = 1, END = 2, STARTED = 8 }
}

layout! {
    /// Starts or ends a conversation.
    SocketAction("SOCKET_ACTION") {
        conversation: u32,
        request: u32,
        kind: SocketActionKind,
        parameter1: i32,
        parameter2: i32,
    }
}

flags! {
    ConnectFlags(u32) {
        HANDLE_SHARE_NONE = 0x20,
        HANDLE_SHARE_BLOCK = 0x40,
        HANDLE_SHARE_NO_BLOCK = 0x80,
        NO_CONV_SHARING = 0x1_0000,
        ALL_CONVS_SHARE = 0x4_0000,
        GENERATE_CONN_TAG = 0x20_0000,
        RECONNECT = 0x100_0000,
        RECONNECT_DISABLED = 0x200_0000,
        RECONNECT_Q_MGR = 0x400_0000,
    }
}

layout! {
    ConnectStart("MQCONN") {
        manager: Name,
        application_name: Chars<28>,
        application_type: ApplicationType,
        accounting_token: Octets<32>,
        call_flags: u32,
        options: ConnectFlags,
    }
}

layout! {
    ConnectOptions("FCNO", b"FCNO") {
        version: i32 = 1,
        flags: u32,
        /// The start of the connection tag in a request.
        connection_id: Id,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Connect {
    pub start: ConnectStart,
    pub options: Option<ConnectOptions>,
    /// Connection tags, whose length varies with the client's version. A reply repeats it.
    pub tags: Bytes,
}

impl Connect {
    pub(super) fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        Ok(Self {
            start: reader.read("start")?,
            options: reader.read_if_any("options")?,
            tags: reader.take_rest(),
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.start.write(out, order);
        self.options
            .iter()
            .for_each(|options| options.write(out, order));
        out.extend_from_slice(&self.tags);
    }
}
