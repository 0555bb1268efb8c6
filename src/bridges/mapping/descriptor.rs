//! The fields of MQ's descriptor that no peer has a place for. Those at their defaults are left out.
//!
//! The user and the reply address are sent, and never read back: they carry rights.

use std::ops::RangeInclusive;

use mqgate_codecs::jms::Value;
use mqgate_codecs::mq::{
    ApplicationType, Feedback, MessageFlags, MessageType, NUMBER_MAX, Origin, Reason, ReportOptions,
};
use mqgate_codecs::{Chars, Octets};

use super::{Parcel, Unfit, header};
use crate::message::{Envelope, JmsContent, Timestamp, id_to_text, parse_id};

const DATE_LENGTH: usize = 8;

pub fn pack(envelope: &Envelope, content: &JmsContent, parcel: &mut Parcel) {
    parcel.add(header::PRIORITY, Some(Value::Int(envelope.priority)));
    let transient = (!envelope.persistent).then_some(Value::Boolean(false));
    parcel.add(header::PERSISTENT, transient);

    // What the far side would make of the message without these headers.
    let mut implied = Envelope::default();
    content.describe(&mut implied);
    for ((name, number), (_, default)) in numbers(envelope).into_iter().zip(numbers(&implied)) {
        parcel.add(name, (number != default).then_some(Value::Int(number)));
    }
    let group = envelope.grouping.group_id;
    let group = (group != implied.grouping.group_id).then(|| id_to_text(&group));
    let time = put_time(&envelope.origin);
    let is_implied = time == put_time(&stamped(content.timestamp));
    parcel.add(
        header::PUT_TIME,
        (!is_implied).then_some(Value::String(time)),
    );

    let (reply_to, identity) = (&envelope.reply_to, &envelope.identity);
    let manager = (!reply_to.queue.is_empty()).then(|| reply_to.manager.clone());
    let token = identity.accounting_token.some();
    let application = envelope.origin.application_name.text();
    for (name, text) in [
        (header::REPLY_QUEUE, Some(reply_to.queue.clone())),
        (header::REPLY_MANAGER, manager),
        (header::USER, Some(identity.user.name())),
        (header::ACCOUNTING_TOKEN, token.map(|it| hex::encode(it.0))),
        (header::IDENTITY_DATA, Some(identity.data.text())),
        (header::APPLICATION_NAME, Some(application)),
        (header::ORIGIN_DATA, Some(envelope.origin_data.text())),
        (header::GROUP_ID, group),
    ] {
        parcel.add_text(name, text.as_deref());
    }
}

fn numbers(envelope: &Envelope) -> [(&'static str, i32); 8] {
    let grouping = &envelope.grouping;
    [
        (header::MESSAGE_TYPE, envelope.kind.0),
        (header::FEEDBACK, envelope.feedback.0),
        (header::REPORT, envelope.reports.bits().cast_signed()),
        (header::APPLICATION_TYPE, envelope.origin.application_type.0),
        (header::FLAGS, grouping.flags.bits().cast_signed()),
        (header::SEQUENCE, grouping.sequence),
        (header::OFFSET, grouping.offset),
        (header::ORIGINAL_LENGTH, grouping.original_length),
    ]
}

pub fn stamped(time: Option<Timestamp>) -> Origin {
    let origin = |time: Timestamp| time.origin(ApplicationType::NO_CONTEXT, Chars::BLANK);
    time.map(origin).unwrap_or_default()
}

fn put_time(origin: &Origin) -> String {
    let bytes = origin.date.0.iter().chain(&origin.time.0);
    bytes.copied().map(char::from).collect()
}

/// Changes the fields that the parcel has headers for.
pub fn unpack(parcel: &Parcel, envelope: &mut Envelope) -> Result<(), Unfit> {
    envelope.reports = reports(parcel)?;
    let malformed = |name| Unfit::new(Reason::MD_ERROR, format!("{name} has an impossible value"));
    let number = |name, range: RangeInclusive<i32>, default| match parcel.header(name) {
        None => Ok(default),
        Some(_) => (parcel.number(name).filter(|number| range.contains(number)))
            .ok_or_else(|| malformed(name)),
    };
    let any = || i32::MIN..=i32::MAX;
    let text = |name| parcel.header(name).map(Value::to_text);

    envelope.kind = MessageType(number(
        header::MESSAGE_TYPE,
        1..=NUMBER_MAX,
        envelope.kind.0,
    )?);
    envelope.feedback = Feedback(number(header::FEEDBACK, 0..=NUMBER_MAX, 0)?);
    let grouping = &mut envelope.grouping;
    let flags = number(header::FLAGS, any(), grouping.flags.bits().cast_signed())?;
    grouping.flags = MessageFlags::from_bits_retain(flags.cast_unsigned());
    grouping.sequence = number(header::SEQUENCE, 1..=NUMBER_MAX, grouping.sequence)?;
    let is_segment = grouping.flags.contains(MessageFlags::SEGMENT);
    grouping.offset = number(
        header::OFFSET,
        0..=if is_segment { NUMBER_MAX } else { 0 },
        0,
    )?;
    grouping.original_length = number(header::ORIGINAL_LENGTH, -1..=NUMBER_MAX, -1)?;
    if let Some(id) = text(header::GROUP_ID) {
        grouping.group_id = parse_id(&id).ok_or_else(|| malformed(header::GROUP_ID))?;
    }

    let origin = &mut envelope.origin;
    let kind = number(header::APPLICATION_TYPE, any(), origin.application_type.0)?;
    origin.application_type = ApplicationType(kind);
    if let Some(name) = text(header::APPLICATION_NAME) {
        origin.application_name = Chars::new(&name);
    }
    if let Some(time) = text(header::PUT_TIME) {
        origin.date = Chars::new(&time);
        origin.time = Chars::new(&String::from_iter(time.chars().skip(DATE_LENGTH)));
    }
    envelope.origin_data = Chars::new(&text(header::ORIGIN_DATA).unwrap_or_default());
    envelope.identity.data = Chars::new(&text(header::IDENTITY_DATA).unwrap_or_default());
    let token = hex::decode(text(header::ACCOUNTING_TOKEN).unwrap_or_default());
    let token = token.map_err(|_| malformed(header::ACCOUNTING_TOKEN))?;
    envelope.identity.accounting_token = Octets::new(&token);
    Ok(())
}

/// MQ's number, or its names for the options, as in `"coa, cod_with_data"`.
fn reports(parcel: &Parcel) -> Result<ReportOptions, Unfit> {
    if let Some(bits) = parcel.number::<i32>(header::REPORT) {
        return Ok(ReportOptions::from_bits_retain(bits.cast_unsigned()));
    }
    let list = parcel.header(header::REPORT).map(Value::to_text);
    let list = list.unwrap_or_default();
    let words = list.split([',', ' ']).filter(|word| !word.is_empty());
    let option = |word: &str| {
        ReportOptions::from_name(&word.to_ascii_uppercase()).ok_or_else(|| {
            let cause = format!("{} has the unknown option {word:?}", header::REPORT);
            Unfit::new(Reason::REPORT_OPTIONS_ERROR, cause)
        })
    };
    words.map(option).collect()
}
