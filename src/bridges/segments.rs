//! Segments leave as one message.

use std::time::Duration;

use mqgate_codecs::mq::{MessageFlags, Reason};

use crate::broker::{Delivery, Get, GetMode, HandleId, Matching, Refusal, Settlement, Whole};
use crate::engine::Client;

/// A message that is too long to be joined is dead-lettered, and none is given.
pub async fn take_joined(
    client: &mut Client,
    handle: HandleId,
    get: Get,
    patience: Option<Duration>,
) -> Result<Vec<Delivery>, Refusal> {
    let passes_over = get.passes_over.clone();
    match client.get(handle, get, patience).await {
        Err(Refusal::TooLongToJoin) => {}
        outcome => return outcome,
    }
    let mut matching = Matching {
        offset: Some(0),
        whole: Whole::Message,
        ..Matching::default()
    };
    loop {
        let get = Get {
            matching,
            passes_over: passes_over.clone(),
            ..Get::one(GetMode::Take)
        };
        let Some(segment) = client.get(handle, get, None).await?.pop() else {
            return Ok(Vec::new());
        };
        let grouping = segment.message.envelope.grouping;
        if !grouping.flags.contains(MessageFlags::SEGMENT) {
            // It has come ahead of the long one since.
            return Ok(vec![segment]);
        }
        client.settle(
            &segment,
            Settlement::Undeliverable(Reason::DATA_LENGTH_ERROR),
        )?;
        matching = Matching {
            group_id: Some(grouping.group_id),
            sequence: Some(grouping.sequence),
            ..Matching::default()
        };
    }
}
