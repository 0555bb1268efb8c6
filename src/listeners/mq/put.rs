//! MQPUT and MQPUT1: their options, and the fields that a put fills in.

use std::time::Duration;

use bytes::Bytes;
use mqgate_codecs::Chars;
use mqgate_codecs::ccsid::Ccsid;
use mqgate_codecs::mq::{
    CHANNEL_CCSID, CompletionCode, Descriptor, Id, Identity, Object, OpenOptions, Origin,
    PRIORITY_AS_QUEUE_DEFINES, Persistence, Put, PutFlags, PutStatus, Reason, StatusCall,
    StatusKind, absorb_extension,
};

use super::conversation::{Answer, Conversation};
use super::descriptor_checks::{check_descriptor, check_headers, settle_grouping};
use super::failure::{Failure, require, require_known};
use super::logical_order::{Progression, Step};
use super::open::{OpenObject, resolved_names};
use crate::broker::{Broker, CallOn, FaultCall, HandleId, Publish, Refusal, Scope};
use crate::message::Message;

/// The fields of a descriptor that say where a message comes from.
#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    identity: Identity,
    origin: Origin,
    origin_data: Chars<4>,
}

impl Context {
    pub fn of(descriptor: &Descriptor) -> Self {
        Self {
            identity: descriptor.identity,
            origin: descriptor.origin,
            origin_data: descriptor.origin_data,
        }
    }
}

/// Each context option, the open options of which it needs one, and the reason if it lacks them.
const CONTEXT_OPTIONS: [(PutFlags, OpenOptions, Reason); 4] = {
    let (set_all, set_identity) = (
        OpenOptions::SET_ALL_CONTEXT,
        OpenOptions::SET_IDENTITY_CONTEXT,
    );
    let pass_all = OpenOptions::PASS_ALL_CONTEXT.union(set_all);
    let pass_identity = OpenOptions::PASS_IDENTITY_CONTEXT
        .union(pass_all)
        .union(set_identity);
    [
        (
            PutFlags::SET_ALL_CONTEXT,
            set_all,
            Reason::NOT_OPEN_FOR_SET_ALL,
        ),
        (
            PutFlags::SET_IDENTITY_CONTEXT,
            set_identity.union(set_all),
            Reason::NOT_OPEN_FOR_SET_IDENT,
        ),
        (
            PutFlags::PASS_ALL_CONTEXT,
            pass_all,
            Reason::NOT_OPEN_FOR_PASS_ALL,
        ),
        (
            PutFlags::PASS_IDENTITY_CONTEXT,
            pass_identity,
            Reason::NOT_OPEN_FOR_PASS_IDENT,
        ),
    ]
};

impl Conversation {
    pub fn put(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        put: &mut Put,
        delay: Duration,
    ) -> Result<Answer, Failure> {
        let target = self
            .object(handle)
            .and_then(|object| Ok((object.handle()?, object.options, object.puts)));
        let outcome = target.and_then(|(target, options, mut puts)| {
            let answer = self.put_to(broker, target, options, &mut puts, put, delay)?;
            self.object(handle)?.puts = puts;
            Ok(answer)
        });
        self.answer_put(put, outcome)
    }

    pub fn put1(
        &mut self,
        broker: &mut Broker,
        object: &mut Object,
        put: &mut Put,
    ) -> Result<Answer, Failure> {
        let flags = put.options.flags;
        // The context options have the same bits in both sets of options.
        let context: PutFlags = CONTEXT_OPTIONS.iter().map(|(flag, ..)| *flag).collect();
        let implied = flags & (context | PutFlags::ALTERNATE_USER_AUTHORITY);
        let options = OpenOptions::OUTPUT | OpenOptions::from_bits_retain(implied.bits());
        let outcome = require(
            !flags.contains(PutFlags::LOGICAL_ORDER),
            Reason::OPTIONS_ERROR,
            "logical order needs an open queue",
        )
        .and_then(|()| self.open_object(broker, object, options, false))
        .and_then(|kind| OpenObject::new(kind, options).handle())
        .and_then(|target| {
            let outcome = self.put_to(
                broker,
                target,
                options,
                &mut Progression::default(),
                put,
                Duration::ZERO,
            );
            broker.close(target);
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
        self.is_spoiled |= outcome.is_err() && put.options.flags.contains(PutFlags::SYNCPOINT);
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
        target: HandleId,
        opened_for: OpenOptions,
        puts: &mut Progression,
        put: &mut Put,
        delay: Duration,
    ) -> Result<Answer, Failure> {
        self.meet_fault(broker, FaultCall::Put, CallOn::Handle(target))?;
        let flags = put.options.flags;
        require_known(flags)?;
        if !self.admit_put(broker, flags)? {
            return Ok(Answer::Unanswered);
        }
        let (scope, is_logical) = (scope(flags)?, flags.contains(PutFlags::LOGICAL_ORDER));
        require(
            put.data.len() <= self.terms.message_length_max,
            Reason::DATA_LENGTH_ERROR,
            "the message is too long for the channel",
        )?;
        require(
            !is_logical || put.descriptor.version.0 >= 2,
            Reason::WRONG_MD_VERSION,
            "logical order needs a version 2 descriptor",
        )?;

        // These fields go back to the caller; those resolved below only into the message.
        let Context {
            identity,
            origin,
            origin_data,
        } = self.context(broker, opened_for, put)?;
        put.descriptor = Descriptor {
            identity,
            origin,
            origin_data,
            ..put.descriptor
        };
        if flags.contains(PutFlags::NEW_MSG_ID) {
            put.descriptor.message_id = Id::NONE;
        }
        if flags.contains(PutFlags::NEW_CORREL_ID) {
            put.descriptor.correlation_id = broker.new_id();
        }

        let defaults = broker.defaults(target)?;
        let (mut descriptor, mut data) = (put.descriptor, std::mem::take(&mut put.data));
        if descriptor.coding.ccsid == Ccsid::QUEUE_MANAGER {
            descriptor.coding.ccsid = CHANNEL_CCSID;
        }
        check_headers(&descriptor, &data)?;
        absorb_extension(&mut descriptor, &mut data);
        if is_logical {
            let next = puts.current.map_or((Id::NONE, 1, 0), |next| {
                (next.group_id, next.sequence, next.offset)
            });
            (
                descriptor.grouping.group_id,
                descriptor.grouping.sequence,
                descriptor.grouping.offset,
            ) = next;
        }
        let mut warning = check_descriptor(&descriptor, data.len())?
            .or(puts.unfinished().filter(|_| !is_logical));
        descriptor.grouping = settle_grouping(broker, &descriptor, data.len());
        if descriptor.priority == PRIORITY_AS_QUEUE_DEFINES {
            descriptor.priority = defaults.priority.into();
        }
        if descriptor.persistence == Persistence::AS_QUEUE_DEFINES {
            descriptor.persistence = defaults.persistent.into();
        }
        let persistent = descriptor.persistence == Persistence::PERSISTENT;
        let step = Step {
            grouping: descriptor.grouping,
            length: data.len(),
            persistent,
            scope,
            is_logical,
        };
        if let Some(next) = puts.current.filter(|_| is_logical) {
            next.check_put(step.grouping.flags, persistent, scope)?;
        }

        // A slice would keep the socket's whole buffer in memory for as long as the message.
        let mut message =
            Message::from_mq(&descriptor, Bytes::copy_from_slice(&data), broker.now());
        message.envelope.deliver_at = (!delay.is_zero()).then(|| broker.now() + delay);
        let accepted = if broker.topic_of(target).is_some() {
            if flags.contains(PutFlags::SUPPRESS_REPLYTO) {
                message.envelope.reply_to = Default::default();
            }
            let options = Publish {
                retain: flags.contains(PutFlags::RETAIN),
                skip_own: flags.contains(PutFlags::NOT_OWN_SUBS),
                mark: None,
            };
            let (accepted, subscribers) = broker.publish(target, message, options, scope)?;
            let is_unheard = subscribers == 0 && flags.contains(PutFlags::WARN_IF_NO_SUBS_MATCHED);
            warning = warning.or(is_unheard.then_some(Reason::NO_SUBS_MATCHED));
            accepted
        } else {
            broker.put(target, message, scope)?
        };
        self.output.wait_for(accepted.progress, step.length);
        puts.advance(step);
        put.descriptor.message_id = accepted.message_id;
        put.descriptor.grouping = step.grouping;
        (put.options.resolved_name, put.options.resolved_manager) = resolved_names(broker, target);
        put.options.known_count = 1;
        Ok(warning.map_or(Answer::Done, Answer::Warning))
    }

    fn context(
        &self,
        broker: &Broker,
        opened_for: OpenOptions,
        put: &Put,
    ) -> Result<Context, Failure> {
        let application = self.application.as_ref().ok_or(Refusal::UnknownSession)?;
        let own = Context {
            identity: Identity {
                user: application.user,
                ..Identity::default()
            },
            origin: broker.now().origin(
                application.start.application_type,
                application.start.application_name,
            ),
            origin_data: Chars::BLANK,
        };
        let mut choice = put.options.flags & (PutFlags::DEFAULT_CONTEXT | PutFlags::NO_CONTEXT);
        for (flag, needs, reason) in CONTEXT_OPTIONS
            .into_iter()
            .filter(|(flag, ..)| put.options.flags.contains(*flag))
        {
            require(
                opened_for.intersects(needs),
                reason,
                "the handle is not open for that context option",
            )?;
            choice |= flag;
        }
        let saved = || {
            let source = self
                .objects
                .get(&put.options.context)
                .filter(|source| source.options.contains(OpenOptions::SAVE_ALL_CONTEXT));
            let source = source.ok_or_else(|| {
                Failure::new(
                    Reason::CONTEXT_HANDLE_ERROR,
                    "the context handle does not save context",
                )
            })?;
            source.context.ok_or_else(|| {
                Failure::new(
                    Reason::CONTEXT_NOT_AVAILABLE,
                    "the context handle has got no message",
                )
            })
        };
        Ok(match choice {
            PutFlags::NO_CONTEXT => Context::default(),
            PutFlags::SET_ALL_CONTEXT => Context::of(&put.descriptor),
            PutFlags::SET_IDENTITY_CONTEXT => Context {
                identity: put.descriptor.identity,
                ..own
            },
            PutFlags::PASS_ALL_CONTEXT => saved()?,
            PutFlags::PASS_IDENTITY_CONTEXT => Context {
                identity: saved()?.identity,
                ..own
            },
            default if PutFlags::DEFAULT_CONTEXT.contains(default) => own,
            _ => {
                return Err(Failure::new(
                    Reason::OPTIONS_ERROR,
                    "the put has two context options",
                ));
            }
        })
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
