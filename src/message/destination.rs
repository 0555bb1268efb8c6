//! Which of the gateway's queues and topics an OpenWire destination is.

use mqgate_codecs::mq::NAME_LENGTH_MAX;
use mqgate_codecs::openwire::{Destination, DestinationKind};

use super::Address;
use super::long_id::hash;

const HASH_LENGTH: usize = 8;
/// As IBM's client writes the address of a queue at another queue manager.
const REMOTE_PREFIX: &str = "queue://";

/// A name that MQ can hold stays. In any other, a byte that MQ lacks becomes `_xHH`, and the end of
/// one that is still too long becomes a hash. IBM's JMS client would undo a `%HH`.
pub fn queue_name(name: &str) -> String {
    let mut held = String::with_capacity(name.len());
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || b"./_%".contains(&byte) {
            held.push(byte.into());
        } else {
            held.push_str(&format!("_x{byte:02X}"));
        }
    }
    if held.len() > NAME_LENGTH_MAX {
        let end = format!("_{}", hex::encode_upper(hash::<HASH_LENGTH>(&held)));
        held.replace_range(NAME_LENGTH_MAX - end.len().., &end);
    }
    held
}

fn temporary_name(destination: &Destination) -> String {
    hex::encode_upper(hash::<16>(&destination.name))
}

pub fn queue_address(destination: &Destination) -> Address {
    let remote = destination
        .name
        .strip_prefix(REMOTE_PREFIX)
        .and_then(|rest| rest.split_once('/'));
    match remote {
        _ if destination.is_temporary() => {
            Address::local(&format!("AMQ.TEMP.{}", temporary_name(destination)))
        }
        Some((manager, queue)) => Address {
            queue: queue_name(queue),
            manager: queue_name(manager),
        },
        None => Address {
            queue: queue_name(&destination.name),
            manager: String::new(),
        },
    }
}

pub fn topic_string(destination: &Destination) -> String {
    if destination.is_temporary() {
        format!("TEMP/{}", temporary_name(destination))
    } else {
        destination.name.clone()
    }
}

/// As a client of queue manager `here` names it.
pub(super) fn queue_destination(Address { queue, manager }: &Address, here: &str) -> Destination {
    if manager.is_empty() || manager == here {
        Destination::new(DestinationKind::Queue, queue)
    } else {
        Destination::new(
            DestinationKind::Queue,
            format!("{REMOTE_PREFIX}{manager}/{queue}"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_queue_gets_a_name_that_mq_can_hold_and_that_names_the_same_queue() {
        assert_eq!(queue_name("DEV.QUEUE.1"), "DEV.QUEUE.1");
        assert_eq!(queue_name("order-events é"), "order_x2Devents_x20_xC3_xA9");
        let long = |end| queue_name(&format!("{}.{end}", "com.example.".repeat(5)));
        assert_ne!(long(1), long(2));
        assert_eq!(long(1).len(), NAME_LENGTH_MAX);
        assert!(long(1).starts_with("com.example.com.example.com.exa_"));
        assert_eq!(queue_name(&long(1)), long(1));
    }

    #[test]
    fn an_address_at_another_queue_manager_goes_there_and_back() {
        let address = Address {
            queue: "jms/REPLY".into(),
            manager: "QM2".into(),
        };
        assert_eq!(queue_address(&queue_destination(&address, "QM1")), address);
        assert_eq!(queue_destination(&address, "QM2").name, "jms/REPLY");
    }
}
