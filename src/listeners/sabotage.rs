//! What [faults on demand](crate::broker::Fault) do to a connection, whatever its protocol.

use mqgate_codecs::jms::Xid;
use mqgate_codecs::mq::Reason;
use tokio::time::Instant;

use crate::broker::{Broker, CallOn, FaultCall, FaultEffect, Refusal, SessionId, XaRefusal};

#[derive(Default)]
pub struct Sabotage {
    /// Nothing is sent before then.
    pub silent_until: Option<Instant>,
    /// Nothing more is sent or done. The socket closes once the calls made so far are durable.
    pub is_cut: bool,
}

impl Sabotage {
    pub fn is_silent(&self) -> bool {
        self.is_cut || self.silent_until.is_some()
    }

    pub fn handle_deadline(&mut self) {
        self.silent_until.take_if(|end| *end <= Instant::now());
    }

    /// Comes before each call. After an error the call must not be made.
    pub fn meet(
        &mut self,
        broker: &mut Broker,
        call: FaultCall,
        on: CallOn<'_>,
    ) -> Result<(), Refusal> {
        let broken = || Err(Refusal::OnDemand(Reason::CONNECTION_BROKEN));
        if self.is_cut {
            return broken();
        }
        match broker.meet_fault(call, on) {
            None => {}
            Some(FaultEffect::Reason(reason)) => return Err(Refusal::OnDemand(reason)),
            Some(FaultEffect::Delay(delay)) => {
                self.silent_until = self.silent_until.max(Some(Instant::now() + delay));
            }
            Some(FaultEffect::CutAfter) => self.is_cut = true,
            Some(FaultEffect::CutBefore) => {
                self.is_cut = true;
                return broken();
            }
        }
        Ok(())
    }

    /// For a prepare or an XA commit. An open branch fails, so that the call rolls it back. A
    /// prepared one stays in doubt.
    pub fn meet_in_branch(
        &mut self,
        broker: &mut Broker,
        call: FaultCall,
        session: SessionId,
        xid: &Xid,
    ) -> Result<(), XaRefusal> {
        self.meet(broker, call, CallOn::Branch(xid))
            .or_else(|_| broker.xa_end(session, xid, true))
            .map_err(|_| XaRefusal::Unavailable)
    }
}
