//! Keeps the long frames that are being read within their share of the memory budget.

use std::time::Duration;

use bytes::BytesMut;

use crate::broker::Charge;
use crate::engine::Engine;

/// What any connection may buffer. It covers all that a stranger may send, so none takes a turn.
const SHORT_MAX: usize = 260 * 1024;
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// One connection's turn at reading a long frame.
#[derive(Default)]
pub struct Turn(Option<Charge>);

impl Turn {
    /// `unfinished` is the length that the frames which have begun to arrive will have. A connection
    /// that has its turn never waits, so none can wait for another that waits.
    pub fn may_read(&mut self, engine: &Engine, unfinished: usize, input: &mut BytesMut) -> bool {
        match &mut self.0 {
            None if unfinished <= SHORT_MAX => return true,
            None => self.0 = engine.with(|broker| broker.admit_frame(unfinished)),
            Some(charge) if unfinished > SHORT_MAX => charge.set(unfinished),
            Some(_) => {
                // The buffer would keep its size for as long as the connection lasts.
                (self.0, *input) = (None, BytesMut::from(&input[..]));
                return true;
            }
        }
        self.0.is_some()
    }

    pub async fn pause() {
        tokio::time::sleep(RETRY_INTERVAL).await;
    }
}
