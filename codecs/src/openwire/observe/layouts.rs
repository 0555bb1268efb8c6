//! Every field of every structure that a client and a broker exchange, in versions 10 to 12.

use super::super::code;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Bool,
    Byte,
    /// A byte, with the names of its values from zero.
    Choice(&'static [&'static str]),
    Int,
    Long,
    Text,
    /// Text that is never shown.
    Secret,
    Bytes,
    /// Bytes that hold a primitive map.
    Map,
    /// Bytes that hold a message's body.
    Content,
    Magic,
    Nested,
    /// A nested id or destination, for which a slot of the cache may stand.
    Cached,
    Array,
    Throwable,
}

use Kind::*;

pub(super) type Fields = &'static [(&'static str, Kind)];

pub(super) const COMMAND: Fields = &[("command_id", Int), ("response_required", Bool)];
pub(super) const MESSAGES: std::ops::RangeInclusive<u8> = 23..=29;
const RESPONSE: Fields = &[("correlation_id", Int)];
const NAME: Fields = &[("name", Text)];
const STEPS: &[&str] = &[
    "BEGIN",
    "PREPARE",
    "COMMIT_ONE_PHASE",
    "COMMIT_TWO_PHASE",
    "ROLLBACK",
    "RECOVER",
    "FORGET",
    "END",
];
const ACKS: &[&str] = &[
    "DELIVERED",
    "POISON",
    "STANDARD",
    "REDELIVERED",
    "INDIVIDUAL",
    "UNMATCHED",
    "EXPIRED",
];

#[rustfmt::skip]
const MESSAGE: Fields = &[
    ("producer_id", Cached), ("destination", Cached), ("transaction_id", Cached),
    ("original_destination", Cached), ("message_id", Nested), ("original_transaction_id", Cached),
    ("group_id", Text), ("group_sequence", Int), ("correlation_id", Text), ("persistent", Bool),
    ("expiration", Long), ("priority", Byte), ("reply_to", Nested), ("timestamp", Long),
    ("jms_type", Text), ("content", Content), ("properties", Map), ("data_structure", Nested),
    ("target_consumer_id", Cached), ("compressed", Bool), ("redelivery_counter", Int),
    ("broker_path", Array), ("arrival", Long), ("user_id", Text), ("received_by_bridge", Bool),
    ("droppable", Bool), ("cluster", Array), ("broker_in_time", Long), ("broker_out_time", Long),
    ("first_of_group", Bool),
];

/// The name of a structure, and its fields in runs.
#[rustfmt::skip]
pub(super) fn of(code: u8) -> Option<(&'static str, &'static [Fields])> {
    Some(match code {
        0 => ("Null", &[]),
        code::WIRE_FORMAT => ("WireFormatInfo", &[&[
            ("magic", Magic), ("version", Int), ("properties", Map),
        ]]),
        code::BROKER_INFO => ("BrokerInfo", &[COMMAND, &[
            ("broker_id", Cached), ("broker_url", Text), ("peers", Array), ("broker_name", Text),
            ("slave", Bool), ("master", Bool), ("fault_tolerant", Bool), ("duplex", Bool),
            ("network", Bool), ("connection_number", Long), ("upload_url", Secret),
            ("network_properties", Secret),
        ]]),
        code::CONNECTION_INFO => ("ConnectionInfo", &[COMMAND, &[
            ("connection_id", Cached), ("client_id", Text), ("password", Secret), ("user", Text),
            ("broker_path", Array), ("broker_master_connector", Bool), ("manageable", Bool),
            ("client_master", Bool), ("fault_tolerant", Bool), ("failover_reconnect", Bool),
            ("client_ip", Text),
        ]]),
        code::SESSION_INFO => ("SessionInfo", &[COMMAND, &[("session_id", Cached)]]),
        code::CONSUMER_INFO => ("ConsumerInfo", &[COMMAND, &[
            ("consumer_id", Cached), ("browser", Bool), ("destination", Cached), ("prefetch", Int),
            ("max_pending", Int), ("dispatch_async", Bool), ("selector", Text), ("client_id", Text),
            ("subscription_name", Text), ("no_local", Bool), ("exclusive", Bool),
            ("retroactive", Bool), ("priority", Byte), ("broker_path", Array),
            ("additional_predicate", Nested), ("network_subscription", Bool),
            ("optimized_acknowledge", Bool), ("no_range_acks", Bool),
            ("network_consumer_path", Array),
        ]]),
        code::PRODUCER_INFO => ("ProducerInfo", &[COMMAND, &[
            ("producer_id", Cached), ("destination", Cached), ("broker_path", Array),
            ("dispatch_async", Bool), ("window_size", Int),
        ]]),
        code::TRANSACTION_INFO => ("TransactionInfo", &[COMMAND, &[
            ("connection_id", Cached), ("transaction_id", Cached), ("step", Choice(STEPS)),
        ]]),
        code::DESTINATION_INFO => ("DestinationInfo", &[COMMAND, &[
            ("connection_id", Cached), ("destination", Cached),
            ("operation", Choice(&["ADD", "REMOVE"])), ("timeout", Long), ("broker_path", Array),
        ]]),
        code::REMOVE_SUBSCRIPTION => ("RemoveSubscriptionInfo", &[COMMAND, &[
            ("connection_id", Cached), ("subscription_name", Text), ("client_id", Text),
        ]]),
        code::KEEP_ALIVE => ("KeepAliveInfo", &[COMMAND]),
        code::SHUTDOWN => ("ShutdownInfo", &[COMMAND]),
        code::REMOVE => ("RemoveInfo", &[COMMAND, &[
            ("object_id", Cached), ("last_delivered_sequence", Long),
        ]]),
        14 => ("ControlCommand", &[COMMAND, &[("command", Text)]]),
        code::FLUSH => ("FlushCommand", &[COMMAND]),
        code::CONNECTION_ERROR => ("ConnectionError", &[COMMAND, &[
            ("exception", Throwable), ("connection_id", Nested),
        ]]),
        code::CONSUMER_CONTROL => ("ConsumerControl", &[COMMAND, &[
            ("destination", Nested), ("close", Bool), ("consumer_id", Nested), ("prefetch", Int),
            ("flush", Bool), ("start", Bool), ("stop", Bool),
        ]]),
        code::CONNECTION_CONTROL => ("ConnectionControl", &[COMMAND, &[
            ("close", Bool), ("exit", Bool), ("fault_tolerant", Bool), ("resume", Bool),
            ("suspend", Bool), ("connected_brokers", Text), ("reconnect_to", Text),
            ("rebalance", Bool), ("token", Bytes),
        ]]),
        code::PRODUCER_ACK => ("ProducerAck", &[COMMAND, &[("producer_id", Nested), ("size", Int)]]),
        code::PULL => ("MessagePull", &[COMMAND, &[
            ("consumer_id", Cached), ("destination", Cached), ("timeout", Long),
            ("correlation_id", Text), ("message_id", Nested),
        ]]),
        code::DISPATCH => ("MessageDispatch", &[COMMAND, &[
            ("consumer_id", Cached), ("destination", Cached), ("message", Nested),
            ("redelivery_counter", Int),
        ]]),
        code::ACK => ("MessageAck", &[COMMAND, &[
            ("destination", Cached), ("transaction_id", Cached), ("consumer_id", Cached),
            ("kind", Choice(ACKS)), ("first_message_id", Nested), ("last_message_id", Nested),
            ("count", Int), ("poison_cause", Throwable),
        ]]),
        23 => ("ActiveMQMessage", &[COMMAND, MESSAGE]),
        24 => ("ActiveMQBytesMessage", &[COMMAND, MESSAGE]),
        25 => ("ActiveMQMapMessage", &[COMMAND, MESSAGE]),
        26 => ("ActiveMQObjectMessage", &[COMMAND, MESSAGE]),
        27 => ("ActiveMQStreamMessage", &[COMMAND, MESSAGE]),
        28 => ("ActiveMQTextMessage", &[COMMAND, MESSAGE]),
        29 => ("ActiveMQBlobMessage", &[COMMAND, MESSAGE, &[
            ("url", Secret), ("mime_type", Text), ("deleted_by_broker", Bool),
        ]]),
        code::RESPONSE => ("Response", &[COMMAND, RESPONSE]),
        code::EXCEPTION_RESPONSE => ("ExceptionResponse", &[COMMAND, RESPONSE, &[("exception", Throwable)]]),
        32 => ("DataResponse", &[COMMAND, RESPONSE, &[("data", Nested)]]),
        code::ARRAY_RESPONSE => ("DataArrayResponse", &[COMMAND, RESPONSE, &[("data", Array)]]),
        code::INTEGER_RESPONSE => ("IntegerResponse", &[COMMAND, RESPONSE, &[("result", Int)]]),
        100 => ("queue", &[NAME]),
        101 => ("topic", &[NAME]),
        102 => ("temp-queue", &[NAME]),
        103 => ("temp-topic", &[NAME]),
        code::MESSAGE_ID => ("MessageId", &[&[
            ("text", Text), ("producer_id", Cached), ("sequence", Long), ("broker_sequence", Long),
        ]]),
        code::LOCAL_TRANSACTION_ID => ("LocalTransactionId", &[&[
            ("value", Long), ("connection_id", Cached),
        ]]),
        code::XA_TRANSACTION_ID => ("XATransactionId", &[&[
            ("format", Int), ("global", Bytes), ("branch", Bytes),
        ]]),
        code::CONNECTION_ID => ("ConnectionId", &[NAME]),
        code::SESSION_ID => ("SessionId", &[NAME, &[("value", Long)]]),
        code::CONSUMER_ID => ("ConsumerId", &[NAME, &[("session", Long), ("value", Long)]]),
        code::PRODUCER_ID => ("ProducerId", &[NAME, &[("value", Long), ("session", Long)]]),
        code::BROKER_ID => ("BrokerId", &[NAME]),
        _ => return None,
    })
}
