//! What the two ends of a channel agree on.

use std::time::Duration;

use mqgate_codecs::Chars;
use mqgate_codecs::mq::{
    CHANNEL_CCSID, Capabilities1, Changed1, InitialData, Name, SEGMENT_LENGTH_MIN, StatusCode,
};

use super::fault::Fault;
use crate::broker::definitions::{ChannelDefinition, MessageChannel, silence_max};
use crate::config::object_name;
use crate::security::{Secured, unmet_tls_setting};

pub(super) const FAP_LEVEL: u8 = 12;
pub(super) const SEGMENT_LENGTH_MAX: usize = 32_748;
/// A sender that accepts the receiver's terms needs two.
pub(super) const ROUNDS_MAX: usize = 4;
/// By this, gateways know each other. The rest of the field is the version of the flows.
const PRODUCT: &str = "MQGT";
const FLOWS_VERSION: &str = "01000000";
/// MQXQH and MQMDE. They do not count against MAXMSGL, so what fits a queue fits a channel like it.
const HEADERS_LENGTH: usize = 428 + 72;

#[derive(Clone, Debug)]
pub(super) struct Terms {
    pub partner: String,
    pub is_foreign: bool,
    pub batch_size: usize,
    pub segment_length_max: usize,
    /// With the headers.
    pub message_length_max: usize,
    pub heartbeat: Option<Duration>,
    sequence_wrap: u32,
}

/// One end's own terms.
pub(super) fn offer(name: &str, definition: &MessageChannel, manager: &str) -> InitialData {
    InitialData {
        fap_level: FAP_LEVEL,
        capabilities1: Capabilities1::SEQUENCE_NUMBERS | Capabilities1::SPLIT_MESSAGES,
        batch_size: definition.batch_size.try_into().unwrap_or(u16::MAX),
        segment_length_max: SEGMENT_LENGTH_MAX as u32,
        message_length_max: definition.common.message_length_max,
        sequence_wrap: definition.sequence_wrap,
        channel: Chars::new(name),
        ccsid: CHANNEL_CCSID.0 as u16,
        manager: Name::new(manager),
        heartbeat_seconds: definition
            .common
            .heartbeat
            .as_secs()
            .try_into()
            .unwrap_or(u32::MAX),
        product: Chars::new(&format!("{PRODUCT}{FLOWS_VERSION}")),
        ..InitialData::default()
    }
}

/// Narrows `own` to what the partner can do too, and marks what the partner has to change.
pub(super) fn agree(
    own: &mut InitialData,
    theirs: &InitialData,
    allows_foreign: bool,
) -> Result<Terms, Fault> {
    let object = |code, cause: String| Err(Fault::Objection(code, cause));
    let (partner, product) = (theirs.manager.name(), theirs.product.name());
    let is_foreign = !product.starts_with(PRODUCT);
    if theirs.capabilities1.contains(Capabilities1::MQI) {
        return object(
            StatusCode::WRONG_CHANNEL_TYPE,
            "the channel is for queue managers, and the other end is a client".into(),
        );
    } else if is_foreign && !allows_foreign {
        return object(
            StatusCode::NEGOTIATION_FAILED,
            format!(
                "partner {partner:?} is not mqgate but {product:?}; channels to other products are untested, and need experimental_foreign_partners = true"
            ),
        );
    } else if theirs.sequence_wrap != own.sequence_wrap {
        return object(
            StatusCode::SEQUENCE_WRAP,
            format!(
                "SEQWRAP is {} here, and {} at partner {partner:?}",
                own.sequence_wrap, theirs.sequence_wrap
            ),
        );
    } else if theirs.segment_length_max < SEGMENT_LENGTH_MIN
        || theirs.batch_size == 0
        || object_name(&partner).is_err()
    {
        return object(
            StatusCode::NEGOTIATION_FAILED,
            format!("partner {partner:?} has no valid name, batch size or segment length"),
        );
    }
    own.fap_level = own.fap_level.min(theirs.fap_level);
    own.batch_size = own.batch_size.min(theirs.batch_size);
    own.segment_length_max = own.segment_length_max.min(theirs.segment_length_max);
    if theirs.message_length_max > 0 {
        own.message_length_max = own.message_length_max.min(theirs.message_length_max);
    }
    own.heartbeat_seconds = match (own.heartbeat_seconds, theirs.heartbeat_seconds) {
        (0, _) | (_, 0) => 0,
        (own, theirs) => own.max(theirs),
    };
    for (flag, differs) in [
        (Changed1::FAP_LEVEL, own.fap_level != theirs.fap_level),
        (Changed1::BATCH_SIZE, own.batch_size != theirs.batch_size),
        (
            Changed1::SEGMENT_LENGTH,
            own.segment_length_max != theirs.segment_length_max,
        ),
        (
            Changed1::MESSAGE_LENGTH,
            own.message_length_max != theirs.message_length_max,
        ),
        (
            Changed1::HEARTBEAT,
            own.heartbeat_seconds != theirs.heartbeat_seconds,
        ),
    ] {
        own.changed1.set(flag, differs);
    }
    own.refused2 = theirs.capabilities2;
    Ok(Terms {
        partner,
        is_foreign,
        batch_size: own.batch_size.into(),
        segment_length_max: own.segment_length_max as usize,
        message_length_max: own.message_length_max as usize + HEADERS_LENGTH,
        heartbeat: (own.heartbeat_seconds > 0)
            .then(|| Duration::from_secs(own.heartbeat_seconds.into())),
        sequence_wrap: own.sequence_wrap,
    })
}

impl Terms {
    pub fn after(&self, sequence: u32) -> u32 {
        if sequence >= self.sequence_wrap {
            1
        } else {
            sequence + 1
        }
    }

    /// How long the partner may be silent.
    pub fn patience(&self) -> Option<Duration> {
        self.heartbeat.map(silence_max)
    }
}

pub(super) fn check_tls(channel: &ChannelDefinition, tls: Option<&Secured>) -> Result<(), Fault> {
    unmet_tls_setting(channel, tls).map_or(Ok(()), |(code, setting)| {
        let offer = tls.map_or_else(|| "no TLS".to_owned(), Secured::to_string);
        Err(Fault::Objection(
            code,
            format!("the channel has {setting}, and the partner has {offer}"),
        ))
    })
}
