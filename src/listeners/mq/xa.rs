//! The XA calls.

use mqgate_codecs::jms::Xid;
use mqgate_codecs::length_field;
use mqgate_codecs::mq::{
    Address, Control, Direction, Flow, SegmentType, XaBody, XaCall, XaCode, XaFlags,
};
use tracing::warn;

use super::conversation::Conversation;
use crate::broker::{Broker, FaultCall, Progress, Vote, XaRefusal};

/// Of a conversation's branches, how many a stop waits for.
const AWAITED_MAX: usize = 64;

impl Conversation {
    pub fn xa(&mut self, broker: &mut Broker, address: Address, mut call: XaCall) {
        let flags = call.header.flags;
        let empty = match call.body {
            XaBody::Count(_) => XaBody::Branches(Vec::new()),
            _ => XaBody::Other(bytes::Bytes::new()),
        };
        let body = std::mem::replace(&mut call.body, empty);
        call.header.code = match (call.kind, body) {
            _ if !self.is_connected() => XaCode::MANAGER_FAILED,
            (SegmentType::XA_OPEN | SegmentType::XA_CLOSE, _) => {
                broker.xa_coordinate(self.session, call.kind == SegmentType::XA_OPEN);
                XaCode::OK
            }
            (_, XaBody::Count(count)) => {
                let branches = self.recover(broker, flags, count);
                let count = XaCode(length_field(branches.len()));
                call.body = XaBody::Branches(branches);
                count
            }
            (kind, XaBody::Branch(xid)) => self
                .branch_call(broker, kind, flags, &xid)
                .unwrap_or_else(|refusal| {
                    warn!(channel = self.terms.channel, call = ?kind, ?xid, "refused: {refusal}");
                    // "Unknown" may mean that its commit is under way, and must not be said before that is durable.
                    self.output.wait_for(broker.flush(self.session), 0);
                    refusal.code()
                }),
            _ => XaCode::INVALID_ARGUMENTS,
        };
        self.output
            .send(address, Control::WHOLE, &Flow::Xa(Direction::Reply, call));
    }

    fn branch_call(
        &mut self,
        broker: &mut Broker,
        kind: SegmentType,
        flags: XaFlags,
        xid: &Xid,
    ) -> Result<XaCode, XaRefusal> {
        let session = self.session;
        let call = match kind {
            SegmentType::XA_PREPARE => Some(FaultCall::Prepare),
            SegmentType::XA_COMMIT => Some(FaultCall::Commit),
            _ => None,
        };
        if let Some(call) = call {
            (self.output.sabotage).meet_in_branch(broker, call, session, xid)?;
        }
        // A suspended branch can be ended while the conversation works in another.
        let is_in_other = (broker.xa_active_branch(session)).is_some_and(|active| active != xid);
        let progress = match kind {
            SegmentType::XA_START => broker
                .xa_start(
                    session,
                    xid,
                    flags.intersects(XaFlags::JOIN | XaFlags::RESUME),
                )
                .map(|()| Progress::Done)?,
            SegmentType::XA_END => {
                let is_spoiled = !is_in_other && std::mem::take(&mut self.is_spoiled);
                let has_failed = is_spoiled || flags.contains(XaFlags::FAIL);
                broker
                    .xa_end(session, xid, has_failed)
                    .map(|()| Progress::Done)?
            }
            SegmentType::XA_PREPARE => match broker.xa_prepare(session, xid)? {
                Vote::Prepared(progress) => progress,
                Vote::ReadOnly => return Ok(XaCode::READ_ONLY),
            },
            SegmentType::XA_COMMIT => {
                broker.xa_commit(session, xid, flags.contains(XaFlags::ONE_PHASE))?
            }
            SegmentType::XA_ROLLBACK => broker.xa_rollback(session, xid)?,
            _ => return Err(broker.xa_forget(xid)),
        };
        if kind == SegmentType::XA_START {
            // A refused put from outside any branch is not this one's.
            self.is_spoiled = false;
            (self.branches).retain(|earlier| earlier != xid && broker.xa_has_work(earlier));
            self.branches.truncate(AWAITED_MAX - 1);
            self.branches.insert(0, xid.clone());
        }
        if matches!(kind, SegmentType::XA_COMMIT | SegmentType::XA_ROLLBACK) && !is_in_other {
            self.settle_positions(kind == SegmentType::XA_COMMIT);
        }
        self.output.wait_for(progress, 0);
        Ok(XaCode::OK)
    }

    /// A scan goes on after the last branch that it has returned.
    fn recover(&mut self, broker: &mut Broker, flags: XaFlags, count: i32) -> Vec<Xid> {
        let last = self
            .last_recovered
            .take()
            .filter(|_| !flags.contains(XaFlags::START_SCAN));
        let unseen = broker
            .xa_recover()
            .into_iter()
            .filter(|xid| last.as_ref().is_none_or(|last| xid > last));
        let branches: Vec<_> = unseen.take(count.try_into().unwrap_or(0)).collect();
        self.last_recovered = branches.last().cloned().or(last);
        self.output.wait_for(broker.flush(self.session), 0);
        branches
    }
}
