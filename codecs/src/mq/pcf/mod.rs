//! Programmable command format: the body of commands, their replies, events and statistics.

mod names;

use bytes::{BufMut, Bytes, BytesMut};

use super::{CompletionCode, Format, Reason};
use crate::ccsid::{Ccsid, TextError};
use crate::jms::ITEMS_MAX;
use crate::wire::{ByteOrder, Reader, Wire, layout, length_field, pad};
use crate::{DecodeError, Problem};
pub use names::*;

const HEADER_LENGTH: i32 = 36;
/// A parameter's type, length and id.
const START_LENGTH: usize = 12;
const GROUP_DEPTH_MAX: usize = 16;

const INTEGER: i32 = 3;
const TEXT: i32 = 4;
const INTEGERS: i32 = 5;
const TEXTS: i32 = 6;
const BYTES: i32 = 9;
const INTEGER_FILTER: i32 = 13;
const TEXT_FILTER: i32 = 14;
const BYTES_FILTER: i32 = 15;
const GROUP: i32 = 20;
const LONG: i32 = 23;
const LONGS: i32 = 25;

impl Format {
    pub const ADMIN: Self = Self(*b"MQADMIN ");
    pub const EVENT: Self = Self(*b"MQEVENT ");
    pub const PCF: Self = Self(*b"MQPCF   ");

    pub fn is_pcf(self) -> bool {
        matches!(self.normalised(), Self::ADMIN | Self::EVENT | Self::PCF)
    }
}

layout! {
    /// Without its count of parameters.
    Header("MQCFH") {
        kind: Kind = Kind::COMMAND,
        length: i32 = HEADER_LENGTH,
        version: i32 = 1,
        command: Command,
        sequence: i32 = 1,
        /// 1 in the last message of a set.
        control: i32 = 1,
        completion: CompletionCode,
        reason: Reason,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pcf {
    pub header: Header,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub id: ParameterId,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Integer(i32),
    Integers(Vec<i32>),
    Long(i64),
    Longs(Vec<i64>),
    Text(Text),
    /// They are written at the length of the longest, in the CCSID of the first.
    Texts(Vec<Text>),
    Bytes(Bytes),
    IntegerFilter(Operator, i32),
    TextFilter(Operator, Text),
    BytesFilter(Operator, Bytes),
    Group(Vec<Parameter>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// Zero stands for the message's.
    pub ccsid: Ccsid,
    pub bytes: Bytes,
}

impl Text {
    /// Without its padding. `ccsid` is the message's.
    pub fn decode(&self, ccsid: Ccsid, order: ByteOrder) -> Result<String, TextError> {
        let text = self.ccsid_in(ccsid).decode(&self.bytes, order)?;
        let before_nul = text.split('\0').next().unwrap_or_default();
        Ok(before_nul.trim_end_matches(' ').to_owned())
    }

    pub(super) fn ccsid_in(&self, message: Ccsid) -> Ccsid {
        if self.ccsid.0 > 0 {
            self.ccsid
        } else {
            message
        }
    }
}

impl Pcf {
    /// The order in which a message without a descriptor was written, by its header's length.
    pub fn order_of(bytes: &[u8]) -> Option<ByteOrder> {
        [ByteOrder::Big, ByteOrder::Little]
            .into_iter()
            .find(|order| {
                Header::parse(bytes, *order).is_ok_and(|(_, header)| {
                    header.length == HEADER_LENGTH && header.kind.name().is_some()
                })
            })
    }

    pub fn parse(bytes: Bytes, order: ByteOrder) -> Result<Self, DecodeError> {
        let (pcf, fault) = Self::parse_sound_part(bytes, order)?;
        fault.map_or(Ok(pcf), Err)
    }

    /// All that comes before any fault, and the fault. It fails only without a header.
    pub fn parse_sound_part(
        bytes: Bytes,
        order: ByteOrder,
    ) -> Result<(Self, Option<DecodeError>), DecodeError> {
        let mut reader = Reader::new("PCF", bytes, order);
        let header: Header = reader.read("header")?;
        Problem::check_length(
            header.length,
            HEADER_LENGTH as usize,
            HEADER_LENGTH as usize,
        )
        .map_err(|problem| problem.at("MQCFH", "length", 4))?;
        let count = reader.read("parameter_count")?;
        let (mut parameters, mut values) = (Vec::new(), 0);
        let fault = read_parameters(&mut reader, count, 0, &mut values, &mut parameters).err();
        let excess = (!reader.peek().is_empty()).then(|| {
            let problem = Problem::Invalid("there is more than the header counts".to_owned());
            reader.error("parameters", problem)
        });
        Ok((Self { header, parameters }, fault.or(excess)))
    }

    /// `ccsid` is the message's, for the blanks that fill out a list of texts.
    pub fn to_bytes(&self, ccsid: Ccsid, order: ByteOrder) -> Bytes {
        let mut out = BytesMut::new();
        self.header.write(&mut out, order);
        length_field(self.parameters.len()).write(&mut out, order);
        for parameter in &self.parameters {
            parameter.write(&mut out, ccsid, order);
        }
        out.freeze()
    }
}

fn read_parameters(
    reader: &mut Reader,
    count: i32,
    depth: usize,
    values: &mut usize,
    found: &mut Vec<Parameter>,
) -> Result<(), DecodeError> {
    Problem::check_length(count, 0, usize::MAX)
        .map_err(|problem| reader.error("count", problem))?;
    for _ in 0..count {
        count_values(reader, values, 1)?;
        let kind = reader.read("type")?;
        let length = Problem::check_length(reader.read::<i32>("length")?, START_LENGTH, usize::MAX)
            .map_err(|problem| reader.error("length", problem))?;
        let id = reader.read("id")?;
        let offset = reader.offset();
        let fields = reader.take("value", length_field(length - START_LENGTH))?;
        let mut fields = Reader::new("PCF", fields, reader.order);
        let placed = |error: DecodeError| error.within("PCF", "parameter", offset);
        if kind != GROUP {
            let value = read_value(kind, &mut fields, values).map_err(placed)?;
            found.push(Parameter { id, value });
            continue;
        }
        if depth == GROUP_DEPTH_MAX {
            let problem = Problem::Invalid("groups are nested too deeply".to_owned());
            return Err(reader.error("group", problem));
        }
        let (count, mut members) = (fields.read("count").map_err(placed)?, Vec::new());
        let outcome = read_parameters(reader, count, depth + 1, values, &mut members);
        let value = Value::Group(members);
        found.push(Parameter { id, value });
        outcome?;
    }
    Ok(())
}

/// Parameters and the texts of lists, which take far more room in memory than in the message.
fn count_values(reader: &Reader, values: &mut usize, more: usize) -> Result<(), DecodeError> {
    *values += more;
    if *values > ITEMS_MAX {
        let problem = Problem::Invalid(format!("there are over {ITEMS_MAX} values"));
        return Err(reader.error("count", problem));
    }
    Ok(())
}

fn read_value(kind: i32, fields: &mut Reader, values: &mut usize) -> Result<Value, DecodeError> {
    fn bytes(fields: &mut Reader) -> Result<Bytes, DecodeError> {
        let length: i32 = fields.read("length")?;
        fields.take("string", length)
    }
    fn text(fields: &mut Reader) -> Result<Text, DecodeError> {
        let (ccsid, bytes) = (fields.read("ccsid")?, bytes(fields)?);
        Ok(Text { ccsid, bytes })
    }
    fn count(fields: &Reader, count: i32, max: usize) -> Result<usize, DecodeError> {
        Problem::check_length(count, 0, max).map_err(|problem| fields.error("count", problem))
    }
    let long = |fields: &mut Reader| fields.read("value").map(u64::cast_signed);
    Ok(match kind {
        INTEGER => Value::Integer(fields.read("value")?),
        TEXT => Value::Text(text(fields)?),
        BYTES => Value::Bytes(bytes(fields)?),
        INTEGER_FILTER => Value::IntegerFilter(fields.read("operator")?, fields.read("value")?),
        TEXT_FILTER => Value::TextFilter(fields.read("operator")?, text(fields)?),
        BYTES_FILTER => Value::BytesFilter(fields.read("operator")?, bytes(fields)?),
        INTEGERS => {
            let count = fields.read("count")?;
            Value::Integers(fields.integers("values", count)?)
        }
        LONG => {
            fields.read::<i32>("reserved")?;
            Value::Long(long(fields)?)
        }
        LONGS => {
            let given = fields.read("count")?;
            let longs = (0..count(fields, given, fields.peek().len() / 8)?).map(|_| long(fields));
            Value::Longs(longs.collect::<Result<_, _>>()?)
        }
        TEXTS => {
            let (ccsid, given) = (fields.read("ccsid")?, fields.read("count")?);
            let length: i32 = fields.read("length")?;
            // Empty texts take no room, so the structure's own length bounds their number.
            let count = count(fields, given, fields.offset() + fields.peek().len())?;
            count_values(fields, values, count)?;
            let texts = (0..count).map(|_| {
                fields
                    .take("string", length)
                    .map(|bytes| Text { ccsid, bytes })
            });
            Value::Texts(texts.collect::<Result<_, _>>()?)
        }
        _ => {
            let problem = Problem::Invalid(format!("{kind} is not a type of parameter"));
            return Err(fields.error("type", problem));
        }
    })
}

impl Parameter {
    fn write(&self, out: &mut BytesMut, ccsid: Ccsid, order: ByteOrder) {
        let mut fields = BytesMut::new();
        let mut put = |numbers: &[i32], bytes: &[u8]| {
            numbers
                .iter()
                .for_each(|number| number.write(&mut fields, order));
            fields.put_slice(bytes);
        };
        let long_bytes = |long: &i64| match order {
            ByteOrder::Big => long.to_be_bytes(),
            ByteOrder::Little => long.to_le_bytes(),
        };
        let (kind, ()) = match &self.value {
            Value::Integer(value) => (INTEGER, put(&[*value], &[])),
            Value::Long(value) => (LONG, put(&[0], &long_bytes(value))),
            Value::Integers(values) => {
                put(&[length_field(values.len())], &[]);
                (INTEGERS, put(values, &[]))
            }
            Value::Longs(values) => {
                let bytes = Vec::from_iter(values.iter().flat_map(long_bytes));
                (LONGS, put(&[length_field(values.len())], &bytes))
            }
            Value::Text(Text { ccsid, bytes }) => {
                (TEXT, put(&[ccsid.0, length_field(bytes.len())], bytes))
            }
            Value::Texts(texts) => {
                let length = texts.iter().map(|text| text.bytes.len()).max().unwrap_or(0);
                let own = texts.first().map_or(0, |text| text.ccsid.0);
                put(&[own, length_field(texts.len()), length_field(length)], &[]);
                for text in texts {
                    let blanks = " ".repeat(length);
                    let blanks = text
                        .ccsid_in(ccsid)
                        .encode(&blanks, order)
                        .unwrap_or_default();
                    let mut bytes = [&text.bytes[..], &blanks].concat();
                    bytes.resize(length, 0);
                    put(&[], &bytes);
                }
                (TEXTS, ())
            }
            Value::Bytes(bytes) => (BYTES, put(&[length_field(bytes.len())], bytes)),
            Value::IntegerFilter(operator, value) => {
                (INTEGER_FILTER, put(&[operator.0, *value], &[]))
            }
            Value::TextFilter(operator, Text { ccsid, bytes }) => {
                let numbers = [operator.0, ccsid.0, length_field(bytes.len())];
                (TEXT_FILTER, put(&numbers, bytes))
            }
            Value::BytesFilter(operator, bytes) => (
                BYTES_FILTER,
                put(&[operator.0, length_field(bytes.len())], bytes),
            ),
            Value::Group(members) => (GROUP, put(&[length_field(members.len())], &[])),
        };
        pad(&mut fields, 0, 0);
        for number in [kind, length_field(START_LENGTH + fields.len()), self.id.0] {
            number.write(out, order);
        }
        out.put_slice(&fields);
        if let Value::Group(members) = &self.value {
            members
                .iter()
                .for_each(|member| member.write(out, ccsid, order));
        }
    }

    /// Its own, and those of its members.
    pub fn texts_mut(&mut self) -> Vec<&mut Text> {
        match &mut self.value {
            Value::Text(text) | Value::TextFilter(_, text) => vec![text],
            Value::Texts(texts) => texts.iter_mut().collect(),
            Value::Group(members) => members.iter_mut().flat_map(Self::texts_mut).collect(),
            _ => Vec::new(),
        }
    }
}
