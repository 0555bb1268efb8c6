//! What sender and receiver channels say to each other, beyond their terms and statuses.

use bytes::{Bytes, BytesMut};

use super::{Address, Control};
use crate::wire::{ByteOrder, Reader, Wire, layout, length_field};
use crate::{DecodeError, Problem};

layout! {
    MessageSegmentHeader("MSH", b"MSH ") {
        /// The message's, so all of its pieces have the same.
        sequence: u32,
        length: i32,
        /// From zero.
        number: u32,
        message_length: i32,
    }
}

layout! {
    /// The body of a RESYNC, with the last number used, or of a RESET, with the next.
    Sequence("RESET") { length: i32 = 8, number: u32 }
}

const PIECE_HEADER_LENGTH: usize = 20;

/// Some or all of a message that begins with its transmission header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub header: MessageSegmentHeader,
    pub data: Bytes,
}

impl Piece {
    /// Cuts a message into pieces that each fit one segment.
    pub fn cut(
        sequence: u32,
        message: &Bytes,
        segment_length_max: usize,
    ) -> impl Iterator<Item = (Control, Self)> {
        let overhead = Address::Channel.header_length() + PIECE_HEADER_LENGTH;
        let room = segment_length_max.saturating_sub(overhead).max(1);
        let count = message.len().div_ceil(room);
        message.chunks(room).zip(0..).map(move |(data, number)| {
            let mut control = Control::empty();
            control.set(Control::FIRST, number == 0);
            control.set(Control::LAST, number as usize + 1 == count);
            let header = MessageSegmentHeader {
                sequence,
                length: length_field(data.len()),
                number,
                message_length: length_field(message.len()),
            };
            (
                control,
                Self {
                    header,
                    data: message.slice_ref(data),
                },
            )
        })
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self, DecodeError> {
        let header: MessageSegmentHeader = reader.read("header")?;
        Ok(Self {
            header,
            data: reader.take("data", header.length)?,
        })
    }

    pub(super) fn write(&self, out: &mut BytesMut, order: ByteOrder) {
        self.header.write(out, order);
        out.extend_from_slice(&self.data);
    }
}

/// Puts the pieces of one message after another together again.
#[derive(Debug, Default)]
pub struct Joiner {
    first: Option<MessageSegmentHeader>,
    data: BytesMut,
}

impl Joiner {
    pub fn is_between_messages(&self) -> bool {
        self.first.is_none()
    }

    /// Gives the message once its last piece has come. Memory grows only with the bytes received.
    pub fn push(
        &mut self,
        control: Control,
        Piece { header, data }: &Piece,
        length_max: usize,
    ) -> Result<Option<Bytes>, DecodeError> {
        let invalid = |what: &str| Problem::Invalid(what.into()).at("MSH", "sequence", 4);
        let first = match (self.first, control.contains(Control::FIRST)) {
            (None, true) => *header,
            (Some(first), false) if first.sequence == header.sequence => first,
            (None, false) => return Err(invalid("a message continues that never began")),
            (Some(_), _) => return Err(invalid("a message begins before the last one has ended")),
        };
        let is_last = control.contains(Control::LAST);
        let length = Problem::check_length(first.message_length, 0, length_max)
            .map_err(|problem| problem.at("MSH", "message_length", 16))?;
        let joined = length_field(self.data.len() + data.len());
        Problem::check_length(joined, if is_last { length } else { 0 }, length)
            .map_err(|problem| problem.at("MSH", "length", 8))?;
        self.data.extend_from_slice(data);
        self.first = (!is_last).then_some(first);
        Ok(is_last.then(|| std::mem::take(&mut self.data).freeze()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(sequence: u32, length: usize) -> (Bytes, Vec<(Control, Piece)>) {
        let message: Bytes = (0..length).map(|index| index as u8).collect();
        let pieces = Piece::cut(sequence, &message, 58).collect();
        (message, pieces)
    }

    #[test]
    fn a_message_of_any_length_is_cut_to_fit_and_joined_again() {
        let mut joiner = Joiner::default();
        for length in 1..=35 {
            let (message, pieces) = pieces(7, length);
            assert_eq!(pieces.len(), length.div_ceil(10));
            let joined = pieces
                .iter()
                .filter_map(|(control, piece)| joiner.push(*control, piece, 35).unwrap());
            assert_eq!(joined.collect::<Vec<_>>(), [message]);
        }
    }

    #[test]
    fn pieces_that_are_missing_repeated_mixed_or_too_long_are_refused() {
        let ((_, one), (_, other)) = (pieces(1, 25), pieces(2, 25));
        for (run, length_max) in [
            (vec![&one[1]], 25),
            (vec![&one[0], &one[2]], 25),
            (vec![&one[0], &one[0]], 25),
            (vec![&one[0], &one[1], &one[1]], 25),
            (vec![&one[0], &other[1]], 25),
            (vec![&one[0]], 24),
        ] {
            let mut joiner = Joiner::default();
            let refused = run
                .iter()
                .position(|(control, piece)| joiner.push(*control, piece, length_max).is_err());
            assert_eq!(refused, Some(run.len() - 1), "{run:?}");
        }
    }
}
