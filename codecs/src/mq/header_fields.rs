//! Which bytes of each kind of header are characters and which are integers.

use super::Format;

#[derive(Clone, Copy)]
pub(super) enum Field {
    /// So many integers in a row.
    Integers(usize),
    Text(usize),
    Binary(usize),
}

use Field::{Binary, Integers, Text};

const START: &[Field] = &[Text(4), Integers(4), Text(8), Integers(1)];
const ORIGIN: &[Field] = &[Integers(1), Text(28), Text(8), Text(8)];
const NAMES: &[Field] = &[Text(48); 2];

#[rustfmt::skip]
fn groups(format: Format) -> Option<&'static [&'static [Field]]> {
    Some(match format.normalised() {
        Format::RFH => &[START],
        Format::RFH2 => &[START, &[Integers(1)]],
        Format::EXTENSION => &[START, &[Binary(24), Integers(4)]],
        Format::DEAD_LETTER => &[&[Text(4), Integers(2)], NAMES, &[Integers(2), Text(8)], ORIGIN],
        Format::TRANSMISSION => &[
            &[Text(4), Integers(1)], NAMES,
            // A version 1 descriptor.
            &[Text(4), Integers(7), Text(8), Integers(2), Binary(48), Integers(1)], NAMES,
            &[Text(12), Binary(32), Text(32)], ORIGIN, &[Text(4)],
        ],
        Format::CICS => &[
            START, &[Integers(11), Binary(8)],
            &[Text(4); 2], &[Text(8); 3], &[Text(4); 8], &[Text(8); 2],
            // Version 2 only.
            &[Integers(4)],
        ],
        Format::IMS => &[START, &[Text(8); 4], &[Binary(16)], &[Text(1); 4]],
        _ => return None,
    })
}

pub(super) type Fields<'a> = Vec<(Field, &'a [u8])>;

/// Splits the fixed part of a header into its fields, as far as the bytes go, and gives what is
/// left. `None` for a kind of header whose fields are not known.
pub(super) fn split(format: Format, bytes: &[u8]) -> Option<(Fields<'_>, &[u8])> {
    split_by(groups(format)?, bytes)
}

/// Likewise a descriptor, whose version 2 fields hold no characters.
pub(super) fn split_descriptor(bytes: &[u8]) -> Option<(Fields<'_>, &[u8])> {
    split_by(groups(Format::TRANSMISSION)?.get(2..)?, bytes)
}

fn split_by<'a>(groups: &[&[Field]], mut bytes: &'a [u8]) -> Option<(Fields<'a>, &'a [u8])> {
    let fields = groups.iter().copied().flatten();
    let fields = fields.map_while(|field| {
        let length = match *field {
            Integers(count) => 4 * count,
            Text(length) | Binary(length) => length,
        };
        Some((*field, bytes.split_off(..length)?))
    });
    Some((fields.collect(), bytes))
}
