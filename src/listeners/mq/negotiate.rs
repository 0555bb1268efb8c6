//! The exchange of terms that opens a channel.

use std::time::Duration;

use mqgate_codecs::Chars;
use mqgate_codecs::mq::{
    CHANNEL_CCSID, Capabilities1, Capabilities2, Changed1, Changed2, InitialData, Name,
    SEGMENT_LENGTH_MIN, StatusCode,
};

use super::Server;
use super::failure::Fault;
use super::output::Framing;
use crate::broker::Broker;
use crate::security::{Secured, unmet_tls_setting};

/// The highest level at which a password is readable without TLS. It has all of JMS 2.0.
pub(super) const FAP_LEVEL: u8 = 12;
const FAP_LEVEL_MIN: u8 = 7;
/// The first level with shared conversations.
const FAP_LEVEL_SHARING: u8 = 9;
const PRODUCT: &str = "MQMM09040300";
/// A capability that clients go on proposing when it is refused. At this level it has no effect.
const CONNECTION_TAGS: u8 = 0x20;
const CAPABILITIES_2: Capabilities2 = Capabilities2::XA.union(Capabilities2::SPI);

/// What both ends have agreed to.
#[derive(Clone, Debug)]
pub(super) struct Terms {
    pub channel: String,
    /// The channel's `MCAUSER`.
    pub user: Option<String>,
    pub framing: Framing,
    pub message_length_max: usize,
    /// Zero for none.
    pub heartbeat: Duration,
    /// Zero for a socket with one conversation and no conversation ids.
    pub sharing: u32,
}

pub(super) struct Answer {
    pub data: InitialData,
    pub terms: Terms,
    /// If so the client repeats its proposal, with the values in `data`.
    pub has_changes: bool,
}

pub(super) fn manager_id(broker: &Broker) -> String {
    format!("{:.31}_{:016x}", broker.manager().name, broker.store().0)
}

pub(super) fn answer(
    proposal: &InitialData,
    framing: Framing,
    server: &Server,
    tls: Option<&Secured>,
) -> Result<Answer, (StatusCode, Fault)> {
    let channel = proposal.channel.name();
    let definition = (server.engine).with(|broker| broker.client_channel(&channel).cloned());
    let Some(definition) = &definition else {
        return Err((StatusCode::NO_SUCH_CHANNEL, Fault::UnknownChannel(channel)));
    };
    // This comes before the client sends any password.
    if let Some((code, setting)) = unmet_tls_setting(definition, tls) {
        let offer = tls.map_or_else(|| "no TLS".to_owned(), Secured::to_string);
        return Err((
            code,
            Fault::TlsMismatch {
                channel,
                setting,
                offer,
            },
        ));
    }
    if !proposal.capabilities1.contains(Capabilities1::MQI) {
        return Err((StatusCode::WRONG_CHANNEL_TYPE, Fault::NotAClient(channel)));
    } else if proposal.fap_level < FAP_LEVEL_MIN {
        return Err((
            StatusCode::FAP_LEVEL,
            Fault::Negotiation("its protocol level is too old"),
        ));
    } else if proposal.segment_length_max < SEGMENT_LENGTH_MIN {
        return Err((
            StatusCode::NEGOTIATION_FAILED,
            Fault::Negotiation("its segments are too short"),
        ));
    }

    let (manager, manager_id) = server
        .engine
        .with(|broker| (Name::new(&broker.manager().name), manager_id(broker)));
    let fap_level = proposal.fap_level.min(FAP_LEVEL);
    let asked_length = Some(proposal.message_length_max)
        .filter(|length| *length > 0)
        .unwrap_or(u32::MAX);
    let mut data = InitialData {
        fap_level,
        capabilities1: proposal.capabilities1,
        capabilities2: proposal.capabilities2 & CAPABILITIES_2,
        refused2: proposal.capabilities2 - CAPABILITIES_2,
        capabilities3: proposal.capabilities3 & CONNECTION_TAGS,
        refused3: proposal.capabilities3 & !CONNECTION_TAGS,
        segment_length_max: proposal
            .segment_length_max
            .min(Framing::INITIAL.segment_length_max as u32),
        message_length_max: asked_length.min(definition.message_length_max),
        channel: proposal.channel,
        ccsid: CHANNEL_CCSID.0 as u16,
        manager,
        heartbeat_seconds: definition
            .heartbeat
            .as_secs()
            .try_into()
            .unwrap_or(u32::MAX),
        sharing: if fap_level < FAP_LEVEL_SHARING {
            0
        } else {
            proposal.sharing.min(definition.sharing)
        },
        product: Chars::new(PRODUCT),
        manager_id: Name::new(&manager_id),
        ..InitialData::default()
    };
    data.changed1
        .set(Changed1::FAP_LEVEL, data.fap_level != proposal.fap_level);
    data.changed1.set(
        Changed1::SEGMENT_LENGTH,
        data.segment_length_max != proposal.segment_length_max,
    );
    data.changed1.set(
        Changed1::MESSAGE_LENGTH,
        data.message_length_max != proposal.message_length_max,
    );
    data.changed1.set(
        Changed1::HEARTBEAT,
        data.heartbeat_seconds != proposal.heartbeat_seconds,
    );
    data.changed2.set(
        Changed2::HEADER_COMPRESSION,
        !proposal.header_compression.contains(&0),
    );
    data.changed2.set(
        Changed2::MESSAGE_COMPRESSION,
        !proposal.message_compression.contains(&0),
    );
    data.changed2
        .set(Changed2::KEY_RESET, proposal.key_reset_count != 0);

    let terms = Terms {
        channel,
        user: definition.user.clone(),
        framing: Framing {
            fap_level,
            segment_length_max: data.segment_length_max as usize,
            ..framing
        },
        message_length_max: data.message_length_max as usize,
        heartbeat: definition.heartbeat,
        sharing: data.sharing,
    };
    let has_changes = !data.changed1.is_empty()
        || !data.changed2.is_empty()
        || !data.refused2.is_empty()
        || data.refused3 != 0;
    Ok(Answer {
        data,
        terms,
        has_changes,
    })
}
