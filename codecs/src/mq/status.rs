//! MQSTAT, by which a client learns what became of its asynchronous puts.

use super::{CompletionCode, Name, ObjectType, Reason, VariableString};
use crate::wire::{Version, code, layout};

code! {
    StatusKind(i32) { ASYNC_ERROR = 0, RECONNECTION = 1, RECONNECTION_ERROR = 2 }
}

layout! {
    PutStatus("MQSTS", b"STAT") {
        version: Version<2>,
        completion: CompletionCode,
        reason: Reason,
        successes: i32,
        warnings: i32,
        failures: i32,
        object_kind: ObjectType = ObjectType::QUEUE,
        name: Name,
        manager: Name,
        resolved_name: Name,
        resolved_manager: Name,
        object_string: VariableString [version.0 >= 2],
        subscription_name: VariableString [version.0 >= 2],
        open_options: u32 [version.0 >= 2],
        subscribe_options: u32 [version.0 >= 2],
    }
}

layout! {
    StatusCall("MQSTAT") { kind: StatusKind, status: PutStatus }
}
