//! Where a handle stands in a group of messages or in a segmented message.

use mqgate_codecs::length_field;
use mqgate_codecs::mq::{Grouping, Id, MessageFlags, Reason};

use super::failure::{Failure, require};
use crate::broker::Scope;

/// What must come next, while a group or message is unfinished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub group_id: Id,
    pub sequence: i32,
    pub offset: i32,
    is_in_group: bool,
    is_in_message: bool,
    persistent: bool,
    scope: Scope,
    /// Whether the last call asked for logical order, and so promised to finish.
    is_logical: bool,
}

/// One put or get, as far as logical order cares.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub grouping: Grouping,
    pub length: usize,
    pub persistent: bool,
    pub scope: Scope,
    pub is_logical: bool,
}

/// A rollback returns to the position of the last commit.
#[derive(Clone, Copy, Default)]
pub(super) struct Progression {
    pub current: Option<Position>,
    committed: Option<Position>,
}

impl Progression {
    pub fn advance(&mut self, step: Step) {
        let Step {
            grouping:
                Grouping {
                    group_id,
                    sequence,
                    offset,
                    flags,
                    original_length,
                },
            persistent,
            scope,
            is_logical,
            ..
        } = step;
        let is_in_message =
            flags.contains(MessageFlags::SEGMENT) && !flags.contains(MessageFlags::LAST_SEGMENT);
        let is_in_group = flags.contains(MessageFlags::IN_GROUP);
        let is_unfinished =
            is_in_message || (is_in_group && !flags.contains(MessageFlags::LAST_IN_GROUP));
        let (sequence, offset) = if is_in_message {
            (
                sequence,
                offset.saturating_add(original_length.max(length_field(step.length))),
            )
        } else {
            (sequence.saturating_add(1), 0)
        };
        self.current = is_unfinished.then_some(Position {
            group_id,
            sequence,
            offset,
            is_in_group,
            is_in_message,
            persistent,
            scope,
            is_logical,
        });
        if scope == Scope::Alone {
            self.committed = self.current;
        }
    }

    pub fn settle(&mut self, is_committed: bool) {
        if is_committed {
            self.committed = self.current;
        } else {
            self.current = self.committed;
        }
    }

    /// The warning for leaving logical order here.
    pub fn unfinished(&self) -> Option<Reason> {
        let position = self.current.filter(|position| position.is_logical)?;
        Some(if position.is_in_message {
            Reason::INCOMPLETE_MSG
        } else {
            Reason::INCOMPLETE_GROUP
        })
    }
}

impl Position {
    /// Whether a put in logical order can come next.
    pub fn check_put(
        &self,
        flags: MessageFlags,
        persistent: bool,
        scope: Scope,
    ) -> Result<(), Failure> {
        require(
            !self.is_in_message || flags.contains(MessageFlags::SEGMENT),
            Reason::INCOMPLETE_MSG,
            "the last message lacks its last segment",
        )?;
        require(
            self.is_in_group == flags.contains(MessageFlags::IN_GROUP),
            Reason::INCOMPLETE_GROUP,
            "the last group lacks its last message",
        )?;
        require(
            self.persistent == persistent,
            Reason::INCONSISTENT_PERSISTENCE,
            "a group must be all persistent or not at all",
        )?;
        self.check_scope(scope)
    }

    pub fn check_scope(&self, scope: Scope) -> Result<(), Failure> {
        require(
            self.scope == scope,
            Reason::INCONSISTENT_UOW,
            "a group must be all in syncpoint or not at all",
        )
    }
}
