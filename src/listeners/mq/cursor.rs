//! What MQ's get options ask of the broker, given where a handle has browsed and got so far.

use mqgate_codecs::mq::{GetFlags, Id, MatchOptions, MessageToken, Reason, Selection};

use super::failure::{Failure, require, require_known};
use super::logical_order::{Progression, Step};
use crate::broker::{
    Broker, Delivery, Get, GetMode, Matching, Place, Scope, SessionId, Settlement, Whole,
};

const ADVANCES: GetFlags = GetFlags::BROWSE_FIRST.union(GetFlags::BROWSE_NEXT);
pub(super) const BROWSES: GetFlags = ADVANCES.union(GetFlags::BROWSE_MSG_UNDER_CURSOR);
pub(super) const UNDER_CURSOR: GetFlags =
    GetFlags::MSG_UNDER_CURSOR.union(GetFlags::BROWSE_MSG_UNDER_CURSOR);
/// With any of these, a get cannot be served before it is asked for.
pub(super) const NO_READ_AHEAD: GetFlags = BROWSES
    .union(UNDER_CURSOR)
    .union(GetFlags::SYNCPOINT)
    .union(GetFlags::LOGICAL_ORDER);
const UNSUPPORTED: GetFlags = GetFlags::UNMARKED_BROWSE_MSG
    .union(GetFlags::MARK_BROWSE_HANDLE)
    .union(GetFlags::MARK_BROWSE_CO_OP)
    .union(GetFlags::UNMARK_BROWSE_HANDLE)
    .union(GetFlags::UNMARK_BROWSE_CO_OP)
    .union(GetFlags::SET_SIGNAL)
    .union(GetFlags::MARK_SKIP_BACKOUT);

#[derive(Default)]
pub(super) struct Cursor {
    /// Where browsing goes on from. In logical order, that is the start of the current group.
    place: Option<Place>,
    /// The delivery number of the message that was browsed last.
    under: Option<u64>,
    browsed: Progression,
    pub taken: Progression,
    /// Hidden from other handles.
    pub locked: Option<Delivery>,
}

pub(super) fn token(delivery: &Delivery) -> MessageToken {
    MessageToken::new(
        &[
            delivery.id.store.to_be_bytes(),
            delivery.id.number.to_be_bytes(),
        ]
        .concat(),
    )
}

/// Whether the get would take this very message, by its token or its id.
pub(super) fn takes_by_name(get: &Get, delivery: &Delivery) -> bool {
    let (asked, envelope) = (&get.matching, &delivery.message.envelope);
    let is_named = match asked.delivery {
        Some(number) => number == delivery.id.number,
        None => {
            asked.message_id == Some(envelope.message_id)
                && asked
                    .correlation_id
                    .is_none_or(|id| id == envelope.correlation_id)
        }
    };
    is_named && matches!(get.mode, GetMode::Take)
}

pub(super) fn scope(flags: GetFlags, persistent: bool) -> Scope {
    let is_transactional = flags.contains(GetFlags::SYNCPOINT)
        || (persistent && flags.contains(GetFlags::SYNCPOINT_IF_PERSISTENT));
    if is_transactional {
        Scope::Transaction
    } else {
        Scope::Alone
    }
}

impl Cursor {
    pub fn plan(
        &mut self,
        flags: GetFlags,
        selection: &Selection,
        wait: bool,
    ) -> Result<Get, Failure> {
        check(flags)?;
        if flags.contains(GetFlags::BROWSE_FIRST) {
            (self.place, self.under, self.browsed) = (None, None, Progression::default());
        }
        let (mut after, mut matching) = (self.place, matching(flags, selection));
        if flags.intersects(UNDER_CURSOR) {
            let under = self.under.ok_or_else(|| {
                Failure::new(Reason::NO_MSG_UNDER_CURSOR, "nothing has been browsed")
            })?;
            (after, matching) = (
                None,
                Matching {
                    delivery: Some(under),
                    ..Matching::default()
                },
            );
        } else if flags.contains(GetFlags::LOGICAL_ORDER) {
            let position = if flags.intersects(BROWSES) {
                self.browsed.current
            } else {
                self.taken.current
            };
            let (sequence, offset) =
                position.map_or((1, 0), |position| (position.sequence, position.offset));
            let agrees = matching.sequence.is_none_or(|asked| asked == sequence)
                && matching.offset.is_none_or(|asked| asked == offset)
                && matching
                    .group_id
                    .zip(position)
                    .is_none_or(|(asked, position)| asked == position.group_id);
            require(
                agrees,
                Reason::MATCH_OPTIONS_ERROR,
                "the match options contradict the logical order",
            )?;
            (matching.sequence, matching.offset) = (Some(sequence), Some(offset));
            if let Some(position) = position {
                if !flags.intersects(BROWSES | GetFlags::SYNCPOINT_IF_PERSISTENT) {
                    position.check_scope(scope(flags, false))?;
                }
                // Wholeness is tested where a group or a message begins, since parts are gone after.
                matching.whole = matching.whole.min(if offset == 0 {
                    Whole::Message
                } else {
                    Whole::Part
                });
                (after, matching.group_id) = (None, Some(position.group_id));
            }
        }
        let mode = match flags {
            _ if flags.contains(GetFlags::LOCK) => GetMode::Lock { after },
            _ if flags.intersects(BROWSES) => GetMode::Browse { after },
            _ => GetMode::Take,
        };
        let joins_segments = flags.contains(GetFlags::COMPLETE_MSG);
        Ok(Get {
            matching,
            wait: wait && !flags.intersects(UNDER_CURSOR),
            joins_segments,
            ..Get::one(mode)
        })
    }

    /// False if nothing was locked.
    pub fn unlock(&mut self, broker: &mut Broker, session: SessionId) -> bool {
        let locked = self.locked.take();
        locked
            .inspect(|locked| _ = broker.settle(session, locked, Settlement::Released))
            .is_some()
    }

    /// For a message that the application receives.
    pub fn advance(&mut self, flags: GetFlags, delivery: &Delivery) {
        let envelope = &delivery.message.envelope;
        let is_logical = flags.contains(GetFlags::LOGICAL_ORDER);
        let (persistent, scope) = (envelope.persistent, scope(flags, envelope.persistent));
        let step = Step {
            grouping: delivery.grouping,
            length: delivery.message.length(),
            persistent,
            scope,
            is_logical,
        };
        if flags.intersects(ADVANCES) {
            if !is_logical || self.browsed.current.is_none() {
                self.place = Some(delivery.place);
            }
            self.under = Some(delivery.id.number);
            self.browsed.advance(step);
        } else if !flags.intersects(BROWSES) {
            self.taken.advance(step);
        }
    }
}

fn check(flags: GetFlags) -> Result<(), Failure> {
    require_known(flags)?;
    if flags.intersects(UNSUPPORTED) {
        return Err(Failure::unsupported(format!(
            "get option {:?}",
            flags & UNSUPPORTED
        )));
    }
    let transactional = GetFlags::SYNCPOINT | GetFlags::SYNCPOINT_IF_PERSISTENT;
    let at_most_one = |group: GetFlags| (flags & group).bits().count_ones() <= 1;
    let is_consistent = at_most_one(transactional | GetFlags::NO_SYNCPOINT)
        && at_most_one(transactional | BROWSES)
        && at_most_one(BROWSES | UNDER_CURSOR)
        && (flags.intersects(BROWSES) || !flags.contains(GetFlags::LOCK));
    require(
        is_consistent,
        Reason::OPTIONS_ERROR,
        "the get options contradict each other",
    )
}

/// An id of all zeros matches anything.
fn matching(flags: GetFlags, selection: &Selection) -> Matching {
    let asks = |option| selection.matching.contains(option);
    let id = |option, id: Id| id.some().filter(|_| asks(option));
    let token = selection
        .token
        .some()
        .filter(|_| asks(MatchOptions::MSG_TOKEN));
    Matching {
        message_id: id(MatchOptions::MSG_ID, selection.message_id),
        correlation_id: id(MatchOptions::CORREL_ID, selection.correlation_id),
        group_id: id(MatchOptions::GROUP_ID, selection.group_id),
        sequence: asks(MatchOptions::MSG_SEQ_NUMBER).then_some(selection.sequence),
        offset: asks(MatchOptions::OFFSET).then_some(selection.offset),
        delivery: token.map(|token| u128::from_be_bytes(token.0) as u64),
        whole: match flags {
            _ if flags.contains(GetFlags::ALL_MSGS_AVAILABLE) => Whole::Group,
            _ if flags.contains(GetFlags::ALL_SEGMENTS_AVAILABLE) => Whole::Message,
            _ => Whole::Part,
        },
    }
}
