//! MQPUT and MQPUT1: MQ's checks on a descriptor, and the fields that a put fills in.

use bytes::Bytes;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{
    CHANNEL_CCSID, Chain, CompletionCode, Descriptor, EXPIRY_UNLIMITED, Format, Grouping, Id,
    Identity, MessageFlags, Name, Object, OpenOptions, Origin, PRIORITY_AS_QUEUE_DEFINES,
    Persistence, Put, PutFlags, PutStatus, Reason, ReportOptions, StatusCall, StatusKind,
};
use mqgate_codecs::{Chars, length_field};

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use crate::broker::{Broker, HandleId, Scope};
use crate::message::{Message, PRIORITY_MAX};

/// The largest message type, feedback, sequence number and offset.
const NUMBER_MAX: i32 = 999_999_999;
/// Unknown report options in these bits are accepted with a warning; elsewhere they are refused.
const REPORT_BITS_TOLERATED: u32 = 0xEFE0_00FF;
const MESSAGE_FLAG_BITS_TOLERATED: u32 = 0xFFF0_0000;

impl Conversation {
    pub fn put(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        put: &mut Put,
    ) -> Result<Answer, Failure> {
        let target = self
            .object(handle)
            .and_then(|object| Ok((object.queue()?, object.options)));
        let outcome = target.and_then(|(queue, options)| self.put_to(broker, queue, options, put));
        self.answer_put(put, outcome)
    }

    pub fn put1(
        &mut self,
        broker: &mut Broker,
        object: &mut Object,
        put: &mut Put,
    ) -> Result<Answer, Failure> {
        let outcome = self
            .open_queue(broker, object, OpenOptions::OUTPUT)
            .and_then(|queue| {
                let outcome = self.put_to(broker, queue, OpenOptions::all(), put);
                broker.close(queue);
                outcome
            });
        self.answer_put(put, outcome)
    }

    pub fn report_status(&mut self, call: &mut StatusCall) {
        let found = if call.kind == StatusKind::ASYNC_ERROR {
            std::mem::take(&mut self.put_status)
        } else {
            PutStatus::default()
        };
        call.status = PutStatus {
            version: call.status.version,
            ..found
        };
    }

    fn answer_put(
        &mut self,
        put: &Put,
        outcome: Result<Answer, Failure>,
    ) -> Result<Answer, Failure> {
        if !put.options.flags.contains(PutFlags::ASYNC_RESPONSE) {
            return outcome;
        }
        self.has_lost_put |= outcome.is_err() && put.options.flags.contains(PutFlags::SYNCPOINT);
        let status = &mut self.put_status;
        let (count, completion, reason) = match outcome {
            Ok(Answer::Warning(reason)) => (&mut status.warnings, CompletionCode::WARNING, reason),
            Ok(_) => (&mut status.successes, CompletionCode::OK, Reason::NONE),
            Err(Failure { reason, cause }) => {
                tracing::warn!(?reason, "an asynchronous put is refused: {cause}");
                (&mut status.failures, CompletionCode::FAILED, reason)
            }
        };
        *count = count.saturating_add(1);
        // The first failure is kept, or else the first warning.
        if completion.0 > status.completion.0 {
            (status.completion, status.reason) = (completion, reason);
        }
        Ok(Answer::Unanswered)
    }

    fn put_to(
        &mut self,
        broker: &mut Broker,
        queue: HandleId,
        opened_for: OpenOptions,
        put: &mut Put,
    ) -> Result<Answer, Failure> {
        let flags = put.options.flags;
        let scope = scope(flags)?;
        let warning = check_descriptor(&put.descriptor)?;
        require(
            put.data.len() <= self.terms.message_length_max,
            Reason::DATA_LENGTH_ERROR,
            "the message is too long for the channel",
        )?;
        if flags.contains(PutFlags::LOGICAL_ORDER) {
            return Err(Failure::unsupported("a put in logical order"));
        }

        // These fields go back to the caller; those resolved below only into the message.
        self.set_context(broker, opened_for, put)?;
        if flags.contains(PutFlags::NEW_MSG_ID) {
            put.descriptor.message_id = Id::NONE;
        }
        if flags.contains(PutFlags::NEW_CORREL_ID) {
            put.descriptor.correlation_id = broker.new_id();
        }
        put.descriptor.grouping = settle_grouping(broker, put.descriptor.grouping, put.data.len());

        let (name, definition) = broker.queue_of(queue)?;
        let mut descriptor = put.descriptor;
        if descriptor.priority == PRIORITY_AS_QUEUE_DEFINES {
            descriptor.priority = definition.default_priority.into();
        }
        if descriptor.persistence == Persistence::AS_QUEUE_DEFINES {
            descriptor.persistence = definition.default_persistent.into();
        }
        if descriptor.coding.ccsid == Ccsid::QUEUE_MANAGER {
            descriptor.coding.ccsid = CHANNEL_CCSID;
        }
        check_headers(&descriptor, &put.data)?;
        put.options.resolved_name = Name::new(name);
        put.options.resolved_manager = Name::new(&broker.manager().name);

        // A slice would keep the socket's whole buffer in memory for as long as the message.
        let data = Bytes::copy_from_slice(&std::mem::take(&mut put.data));
        let length = data.len();
        let accepted = broker.put(
            queue,
            Message::from_mq(&descriptor, data, broker.now()),
            scope,
        )?;
        self.output.wait_for(accepted.progress, length);
        put.descriptor.message_id = accepted.message_id;
        put.options.known_count = 1;
        Ok(warning.map_or(Answer::Done, Answer::Warning))
    }

    fn set_context(
        &self,
        broker: &Broker,
        opened_for: OpenOptions,
        put: &mut Put,
    ) -> Result<(), Failure> {
        let Some(application) = &self.application else {
            return Ok(());
        };
        let (descriptor, start) = (&mut put.descriptor, &application.start);
        let own_identity = Identity {
            user: application.user,
            ..Identity::default()
        };
        let own_origin = (
            broker
                .now()
                .origin(start.application_type, start.application_name),
            Chars::BLANK,
        );
        let needs = |options, reason| {
            require(
                opened_for.intersects(options),
                reason,
                "the handle is not open for that context option",
            )
        };
        let choices = PutFlags::DEFAULT_CONTEXT
            | PutFlags::NO_CONTEXT
            | PutFlags::PASS_IDENTITY_CONTEXT
            | PutFlags::PASS_ALL_CONTEXT
            | PutFlags::SET_IDENTITY_CONTEXT
            | PutFlags::SET_ALL_CONTEXT;
        (
            descriptor.identity,
            (descriptor.origin, descriptor.origin_data),
        ) = match put.options.flags & choices {
            PutFlags::NO_CONTEXT => (Identity::default(), (Origin::default(), Chars::BLANK)),
            PutFlags::SET_ALL_CONTEXT => {
                return needs(OpenOptions::SET_ALL_CONTEXT, Reason::NOT_OPEN_FOR_SET_ALL);
            }
            PutFlags::SET_IDENTITY_CONTEXT => {
                needs(
                    OpenOptions::SET_IDENTITY_CONTEXT | OpenOptions::SET_ALL_CONTEXT,
                    Reason::NOT_OPEN_FOR_SET_IDENT,
                )?;
                (descriptor.identity, own_origin)
            }
            PutFlags::PASS_IDENTITY_CONTEXT | PutFlags::PASS_ALL_CONTEXT => {
                return Err(Failure::unsupported("passing context"));
            }
            default if PutFlags::DEFAULT_CONTEXT.contains(default) => (own_identity, own_origin),
            _ => {
                return Err(Failure::new(
                    Reason::OPTIONS_ERROR,
                    "the put has two context options",
                ));
            }
        };
        Ok(())
    }
}

fn scope(flags: PutFlags) -> Result<Scope, Failure> {
    require(
        !flags.contains(PutFlags::SYNCPOINT | PutFlags::NO_SYNCPOINT),
        Reason::OPTIONS_ERROR,
        "the put is both in and out of syncpoint",
    )?;
    Ok(if flags.contains(PutFlags::SYNCPOINT) {
        Scope::Transaction
    } else {
        Scope::Alone
    })
}

/// Gives the warning, if the descriptor deserves one.
fn check_descriptor(descriptor: &Descriptor) -> Result<Option<Reason>, Failure> {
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
    }
    Ok((priority > PRIORITY_MAX.into())
        .then_some(Reason::PRIORITY_EXCEEDS_MAXIMUM)
        .or((unknown_reports != 0).then_some(Reason::UNKNOWN_REPORT_OPTION)))
}

fn check_headers(descriptor: &Descriptor, data: &Bytes) -> Result<(), Failure> {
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
fn settle_grouping(broker: &mut Broker, asked: Grouping, length: usize) -> Grouping {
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
        (grouping.offset, grouping.original_length) = (asked.offset, length_field(length));
    }
    grouping
}
