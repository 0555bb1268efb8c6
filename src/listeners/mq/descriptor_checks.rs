//! MQ's checks on the descriptor of a put.

use bytes::Bytes;
use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    Chain, Descriptor, EXPIRY_UNLIMITED, Format, Grouping, MessageFlags, MessageType, NUMBER_MAX,
    PRIORITY_AS_QUEUE_DEFINES, Reason, ReportOptions,
};

use super::failure::{Failure, require};
use crate::broker::Broker;
use crate::message::PRIORITY_MAX;

/// Unknown report options in these bits are accepted with a warning; elsewhere they are refused.
const REPORT_BITS_TOLERATED: u32 = 0xEFE0_00FF;
const MESSAGE_FLAG_BITS_TOLERATED: u32 = 0xFFF0_0000;

/// Gives the warning, if the descriptor deserves one.
pub(super) fn check_descriptor(
    descriptor: &Descriptor,
    length: usize,
) -> Result<Option<Reason>, Failure> {
    let Descriptor {
        report,
        message_type,
        feedback,
        expiry,
        priority,
        persistence,
        grouping,
        ..
    } = *descriptor;
    let unknown_reports = report.bits() & !ReportOptions::all().bits();
    let unknown_flags = grouping.flags.bits() & !MessageFlags::all().bits();
    require(
        (1..=NUMBER_MAX).contains(&message_type.0),
        Reason::MSG_TYPE_ERROR,
        "MsgType is out of range",
    )?;
    require(
        (0..=NUMBER_MAX).contains(&feedback.0),
        Reason::FEEDBACK_ERROR,
        "Feedback is out of range",
    )?;
    require(
        expiry > 0 || expiry == EXPIRY_UNLIMITED,
        Reason::EXPIRY_ERROR,
        "Expiry is neither positive nor unlimited",
    )?;
    require(
        priority >= PRIORITY_AS_QUEUE_DEFINES,
        Reason::PRIORITY_ERROR,
        "Priority is negative",
    )?;
    require(
        persistence.name().is_some(),
        Reason::PERSISTENCE_ERROR,
        "Persistence is not 0, 1 or 2",
    )?;
    require(
        unknown_reports & !REPORT_BITS_TOLERATED == 0,
        Reason::REPORT_OPTIONS_ERROR,
        "Report has an unknown option",
    )?;
    require(
        unknown_flags & !MESSAGE_FLAG_BITS_TOLERATED == 0,
        Reason::MSG_FLAGS_ERROR,
        "MsgFlags has an unknown flag",
    )?;
    if grouping
        .flags
        .intersects(MessageFlags::IN_GROUP | MessageFlags::LAST_IN_GROUP)
    {
        require(
            (1..=NUMBER_MAX).contains(&grouping.sequence),
            Reason::MSG_SEQ_NUMBER_ERROR,
            "MsgSeqNumber is out of range",
        )?;
    }
    if grouping
        .flags
        .intersects(MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT)
    {
        require(
            (0..=NUMBER_MAX).contains(&grouping.offset),
            Reason::OFFSET_ERROR,
            "Offset is out of range",
        )?;
        let is_last = grouping.flags.contains(MessageFlags::LAST_SEGMENT);
        if message_type == MessageType::REPORT {
            let least = length_field(length).max((!is_last).into());
            require(
                grouping.original_length >= least,
                Reason::ORIGINAL_LENGTH_ERROR,
                "OriginalLength is too small",
            )?;
        } else {
            require(
                is_last || length > 0,
                Reason::SEGMENT_LENGTH_ZERO,
                "only the last segment may be empty",
            )?;
        }
    }
    Ok((priority > PRIORITY_MAX.into())
        .then_some(Reason::PRIORITY_EXCEEDS_MAXIMUM)
        .or((unknown_reports != 0).then_some(Reason::UNKNOWN_REPORT_OPTION)))
}

pub(super) fn check_headers(descriptor: &Descriptor, data: &Bytes) -> Result<(), Failure> {
    let reason = match descriptor.coding.format.normalised() {
        Format::RFH2 => Reason::RFH_ERROR,
        Format::DEAD_LETTER => Reason::DLH_ERROR,
        Format::TRANSMISSION => Reason::XQH_ERROR,
        Format::EXTENSION => Reason::MDE_ERROR,
        _ => Reason::HEADER_ERROR,
    };
    Chain::parse(descriptor.coding, data.clone())
        .map(drop)
        .map_err(|cause| Failure::new(reason, cause))
}

/// Fields that the flags make meaningless take their initial values.
pub(super) fn settle_grouping(
    broker: &mut Broker,
    descriptor: &Descriptor,
    length: usize,
) -> Grouping {
    let asked = descriptor.grouping;
    let mut flags = asked.flags;
    flags.set(
        MessageFlags::IN_GROUP,
        flags.intersects(MessageFlags::IN_GROUP | MessageFlags::LAST_IN_GROUP),
    );
    flags.set(
        MessageFlags::SEGMENT,
        flags.intersects(MessageFlags::SEGMENT | MessageFlags::LAST_SEGMENT),
    );
    let mut grouping = Grouping {
        flags,
        ..Grouping::default()
    };
    if flags.intersects(MessageFlags::all()) {
        grouping.group_id = asked.group_id.some().unwrap_or_else(|| broker.new_id());
    }
    if flags.contains(MessageFlags::IN_GROUP) {
        grouping.sequence = asked.sequence;
    }
    if flags.contains(MessageFlags::SEGMENT) {
        let is_report = descriptor.message_type == MessageType::REPORT;
        grouping.offset = asked.offset;
        grouping.original_length = if is_report {
            asked.original_length
        } else {
            length_field(length)
        };
    }
    grouping
}
