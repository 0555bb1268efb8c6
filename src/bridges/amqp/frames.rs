//! Screens the frames that a peer sends before lapin sees them.
//!
//! lapin drops the connection for a message whose ids, header names or routing key are not UTF-8,
//! or whose properties have outgrown a frame. The broker would deliver it again for ever. So lapin
//! gets each delivery without its properties, which travel beside it in an [`Envelope`].

use std::io;

use lapin::protocol::{AMQPClass, connection, parse_class};
use lapin::types::AMQPValue;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{mpsc, oneshot};

const METHOD: u8 = 1;
const HEADER: u8 = 2;
const FRAME_END: u8 = 0xCE;
/// Many times any `frame_max` in use.
const FRAME_MAX: usize = 4 * 1024 * 1024;
const BUFFER_BYTES: usize = 64 * 1024;
/// The class and method numbers of `basic.deliver`.
const DELIVER: [u8; 4] = [0, 60, 0, 60];
/// Between its consumer tag and its exchange: the delivery tag, and whether it is redelivered.
const DELIVERY_TAG_AND_FLAG: usize = 9;
/// Before a header's properties: the class, the weight and the size of the body.
const HEADER_PREFIX: usize = 12;
const NO_PROPERTIES: [u8; 2] = [0, 0];

/// What lapin is not shown of a delivery.
#[derive(Debug, PartialEq, Eq)]
pub struct Envelope {
    /// As on the wire.
    pub properties: Vec<u8>,
    /// The routing key, if it or the exchange's name is not UTF-8.
    pub binary_key: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    RabbitMq { major: u32 },
    Other,
}

pub struct Screen {
    product: Option<oneshot::Sender<Product>>,
    envelopes: mpsc::UnboundedSender<Envelope>,
    /// Of the delivery whose header comes next. Only one channel consumes.
    delivering: Option<Envelope>,
}

impl Screen {
    pub fn new() -> (
        Self,
        oneshot::Receiver<Product>,
        mpsc::UnboundedReceiver<Envelope>,
    ) {
        let (product, named) = oneshot::channel();
        let (envelopes, received) = mpsc::unbounded_channel();
        let screen = Self {
            product: Some(product),
            envelopes,
            delivering: None,
        };
        (screen, named, received)
    }

    /// Ends only with an error.
    pub async fn pass_on(
        mut self,
        from: impl AsyncRead + Unpin,
        to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut from = BufReader::with_capacity(BUFFER_BYTES, from);
        let mut to = BufWriter::with_capacity(BUFFER_BYTES, to);
        let mut payload = Vec::new();
        let closed = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the peer has closed the connection"),
            _ => error,
        };
        let foreign = || io::Error::other("the peer does not speak AMQP 0-9-1 here");
        loop {
            let mut head = [0; 7];
            if from.buffer().len() < head.len() {
                to.flush().await?;
            }
            from.read_exact(&mut head).await.map_err(closed)?;
            let [kind, high, low, length @ ..] = head;
            let length = u32::from_be_bytes(length) as usize;
            if length > FRAME_MAX {
                return Err(foreign());
            }
            if from.buffer().len() <= length {
                to.flush().await?;
            }
            payload.resize(length + 1, 0);
            from.read_exact(&mut payload).await.map_err(closed)?;
            if payload.pop() != Some(FRAME_END) {
                return Err(foreign());
            }
            self.screen(kind, &mut payload);
            to.write_all(&[kind, high, low]).await?;
            to.write_u32(payload.len() as u32).await?;
            to.write_all(&payload).await?;
            to.write_u8(FRAME_END).await?;
        }
    }

    fn screen(&mut self, kind: u8, payload: &mut Vec<u8>) {
        if let Some(product) = self.product.take() {
            _ = product.send(named_product(payload).unwrap_or(Product::Other));
        } else if kind == METHOD && payload.starts_with(&DELIVER) {
            self.delivering = Some(Envelope {
                properties: Vec::new(),
                binary_key: mask_binary_address(payload),
            });
        } else if kind == HEADER
            && payload.len() >= HEADER_PREFIX
            && let Some(mut envelope) = self.delivering.take()
        {
            envelope.properties = payload.split_off(HEADER_PREFIX);
            payload.extend(NO_PROPERTIES);
            _ = self.envelopes.send(envelope);
        }
    }
}

/// lapin keeps the server's properties to itself.
fn named_product(start: &[u8]) -> Option<Product> {
    let (_, AMQPClass::Connection(connection::AMQPMethod::Start(start))) =
        parse_class(start).ok()?
    else {
        return None;
    };
    let text = |name: &str| match start.server_properties.inner().get(name)? {
        AMQPValue::LongString(text) => str::from_utf8(text.as_bytes()).ok(),
        _ => None,
    };
    let major = text("version")?.split('.').next()?.parse().ok()?;
    (text("product")? == "RabbitMQ").then_some(Product::RabbitMq { major })
}

/// Gives the routing key as it was, if anything had to be masked.
fn mask_binary_address(deliver: &mut [u8]) -> Option<Vec<u8>> {
    fn short_string(bytes: &mut [u8]) -> Option<(&mut [u8], &mut [u8])> {
        let (length, rest) = bytes.split_first_mut()?;
        rest.split_at_mut_checked((*length).into())
    }
    let (_consumer_tag, rest) = short_string(deliver.get_mut(DELIVER.len()..)?)?;
    let (exchange, rest) = short_string(rest.get_mut(DELIVERY_TAG_AND_FLAG..)?)?;
    let (key, _) = short_string(rest)?;
    if str::from_utf8(exchange).is_ok() && str::from_utf8(key).is_ok() {
        return None;
    }
    let original = key.to_vec();
    exchange.fill(b'?');
    key.fill(b'?');
    Some(original)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn frame(kind: u8, payload: &[u8]) -> Vec<u8> {
        let length = (payload.len() as u32).to_be_bytes();
        [&[kind, 0, 1], &length[..], payload, &[FRAME_END]].concat()
    }

    fn delivery(key: u8, properties: &[u8]) -> Vec<u8> {
        let deliver = [&DELIVER[..], &[1, b't'], &[7; 9], &[0, 1, key]].concat();
        let header = [&[9; HEADER_PREFIX][..], properties].concat();
        [frame(METHOD, &deliver), frame(HEADER, &header)].concat()
    }

    fn screened(input: &[u8]) -> (Vec<u8>, Vec<Envelope>, String) {
        let (mut screen, _, mut envelopes) = Screen::new();
        screen.product = None;
        let mut output = Vec::new();
        let end = screen.pass_on(input, &mut output).now_or_never().unwrap();
        let envelopes = std::iter::from_fn(|| envelopes.try_recv().ok()).collect();
        (output, envelopes, end.unwrap_err().to_string())
    }

    #[test]
    fn lapin_sees_neither_a_deliverys_properties_nor_a_binary_key() {
        let returned = frame(HEADER, &[5; 20]);
        let input = [
            delivery(b'k', &[1, 2, 3]),
            delivery(0xFF, &[4]),
            returned.clone(),
        ];
        let (output, envelopes, _) = screened(&input.concat());
        let plain = |key| delivery(key, &NO_PROPERTIES);
        assert_eq!(output, [plain(b'k'), plain(b'?'), returned].concat());
        let envelope = |properties, binary_key| Envelope {
            properties,
            binary_key,
        };
        assert_eq!(
            envelopes,
            [
                envelope(vec![1, 2, 3], None),
                envelope(vec![4], Some(vec![0xFF]))
            ]
        );
    }

    #[test]
    fn another_protocol_is_named_and_a_cut_frame_is_not_passed_on() {
        assert!(screened(b"HTTP/1.1 400 Bad Request").2.contains("AMQP"));
        let whole = delivery(b'k', &[1]);
        for length in 0..whole.len() {
            let (_, envelopes, end) = screened(&whole[..length]);
            assert!(envelopes.is_empty() && end.contains("closed"));
        }
    }
}
