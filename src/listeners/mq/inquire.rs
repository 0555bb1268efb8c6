//! MQINQ and MQSET: the attributes of the queue manager and of queues, by IBM's selector numbers.

use mqgate_codecs::Chars;
use mqgate_codecs::mq::{
    AttributeSelector as Selector, Attributes, CHANNEL_CCSID, COMMAND_LEVEL, OpenOptions,
    PLATFORM_UNIX, Reason,
};

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use super::negotiate::manager_id;
use super::open::Kind;
use crate::broker::definitions::{
    AliasDefinition, DeliverySequence, PropertyControl, QueueDefinition, SYSTEM_COMMAND_QUEUE,
};
use crate::broker::{Broker, Inhibited, Lifetime, QueueStatus};
use crate::message::PRIORITY_MAX;

const PUBSUB_ENABLED: i32 = 2;
const ALIAS: i32 = 3;
const REMOTE: i32 = 6;

enum Attribute {
    Integer(i32),
    Characters(Vec<u8>),
    /// These belong to another type of queue.
    InapplicableInteger,
    InapplicableName,
}

fn integer(value: impl TryInto<i32>) -> Attribute {
    Attribute::Integer(value.try_into().unwrap_or(i32::MAX))
}

fn characters<const N: usize>(text: &str) -> Attribute {
    Attribute::Characters(Chars::<N>::new(text).0.to_vec())
}

fn name(text: Option<&str>) -> Attribute {
    characters::<48>(text.unwrap_or_default())
}

impl Conversation {
    pub fn inquire(
        &mut self,
        broker: &Broker,
        handle: i32,
        attributes: &mut Attributes,
    ) -> Result<Answer, Failure> {
        let object = self.object(handle)?;
        require(
            object.options.contains(OpenOptions::INQUIRE),
            Reason::NOT_OPEN_FOR_INQUIRE,
            "the handle is not open for it",
        )?;
        require(
            attributes.selectors.len() <= Attributes::SELECTORS_MAX,
            Reason::SELECTOR_LIMIT_EXCEEDED,
            "there are too many selectors",
        )?;
        let kind = object.kind;
        let (mut integers, mut text) = (Vec::new(), Vec::new());
        let mut has_inapplicable = false;
        for &selector in &attributes.selectors {
            let attribute = match kind {
                Kind::Queue(handle) => match broker.alias_of(handle) {
                    Some((name, alias)) => alias_attribute(name, alias, selector),
                    None => queue_attribute(
                        broker.queue_of(handle)?.1,
                        &broker.queue_status(handle)?,
                        selector,
                    ),
                },
                Kind::Manager => manager_attribute(broker, selector),
                Kind::Topic(_) | Kind::Subscription { .. } => None,
            };
            match attribute.ok_or_else(|| {
                Failure::new(
                    Reason::SELECTOR_ERROR,
                    format!("attribute {selector} is not known"),
                )
            })? {
                Attribute::Integer(value) => integers.push(value),
                Attribute::Characters(value) => text.extend(value),
                Attribute::InapplicableInteger => {
                    integers.push(-1);
                    has_inapplicable = true;
                }
                Attribute::InapplicableName => {
                    text.extend([b'*'; 48]);
                    has_inapplicable = true;
                }
            }
        }

        let character_count = usize::try_from(attributes.character_count).unwrap_or(0);
        let warning = if has_inapplicable {
            Some(Reason::SELECTOR_NOT_FOR_TYPE)
        } else if integers.len() > attributes.integers_wanted() {
            Some(Reason::INT_ATTR_COUNT_TOO_SMALL)
        } else {
            (text.len() > character_count).then_some(Reason::CHAR_ATTRS_TOO_SHORT)
        };
        text.truncate(character_count);
        (attributes.integers, attributes.characters) = (integers, text.into());
        Ok(warning.map_or(Answer::Done, Answer::Warning))
    }

    /// Only what is inhibited can be set: the rest of MQSET is about triggering.
    pub fn set(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        attributes: &Attributes,
    ) -> Result<Answer, Failure> {
        let object = self.object(handle)?;
        require(
            object.options.contains(OpenOptions::SET),
            Reason::NOT_OPEN_FOR_SET,
            "the handle is not open for it",
        )?;
        let queue = object.handle()?;
        let mut inhibited = match broker.alias_of(queue) {
            Some((_, alias)) => Inhibited {
                put: !alias.put_enabled,
                get: !alias.get_enabled,
            },
            None => broker.queue_of(queue).map(|(_, queue)| Inhibited {
                put: !queue.put_enabled,
                get: !queue.get_enabled,
            })?,
        };
        let mut values = attributes.integers.iter();
        for &selector in &attributes.selectors {
            let switch = match Selector(selector) {
                Selector::INHIBIT_PUT => &mut inhibited.put,
                Selector::INHIBIT_GET => &mut inhibited.get,
                other => {
                    return Err(Failure::new(
                        Reason::SELECTOR_ERROR,
                        format!("attribute {other:?} cannot be set"),
                    ));
                }
            };
            let value = values.next().ok_or_else(|| {
                Failure::new(Reason::INT_ATTR_COUNT_TOO_SMALL, "a value is missing")
            })?;
            require(
                matches!(value, 0 | 1),
                Reason::INHIBIT_VALUE_ERROR,
                "the value is neither 0 nor 1",
            )?;
            *switch = *value == 1;
        }
        self.output.wait_for(broker.inhibit(queue, inhibited)?, 0);
        Ok(Answer::Done)
    }
}

fn manager_attribute(broker: &Broker, selector: i32) -> Option<Attribute> {
    let manager = broker.manager();
    Some(match Selector(selector) {
        Selector::CODED_CHAR_SET_ID => integer(CHANNEL_CCSID.0),
        Selector::MAX_HANDLES => integer(manager.handles_max),
        Selector::MAX_MSG_LENGTH => integer(manager.message_length_max),
        Selector::MAX_PRIORITY => integer(PRIORITY_MAX),
        Selector::MAX_UNCOMMITTED_MSGS => integer(manager.uncommitted_max),
        Selector::COMMAND_LEVEL => integer(COMMAND_LEVEL),
        Selector::PLATFORM => integer(PLATFORM_UNIX),
        Selector::SYNCPOINT => integer(true),
        Selector::DIST_LISTS | Selector::ADVANCED_CAPABILITY => integer(false),
        Selector::PUBSUB_MODE => integer(PUBSUB_ENABLED),
        Selector::Q_MGR_NAME => name(Some(&manager.name)),
        Selector::Q_MGR_IDENTIFIER => name(Some(&manager_id(broker))),
        Selector::Q_MGR_DESC => characters::<64>(&manager.description),
        Selector::DEAD_LETTER_Q_NAME => name(manager.dead_letter_queue.as_deref()),
        Selector::COMMAND_INPUT_Q_NAME => name(Some(SYSTEM_COMMAND_QUEUE)),
        Selector::DEF_XMIT_Q_NAME => name(manager.default_transmission_queue.as_deref()),
        Selector::REPOSITORY_NAME => name(None),
        _ => return None,
    })
}

fn queue_attribute(
    queue: &QueueDefinition,
    status: &QueueStatus,
    selector: i32,
) -> Option<Attribute> {
    let default_input = if queue.default_exclusive {
        OpenOptions::INPUT_EXCLUSIVE
    } else {
        OpenOptions::INPUT_SHARED
    };
    Some(match Selector(selector) {
        Selector::CURRENT_Q_DEPTH => integer(status.whole_depth),
        Selector::OPEN_INPUT_COUNT => integer(status.input_handles),
        Selector::OPEN_OUTPUT_COUNT => integer(status.output_handles),
        Selector::MAX_Q_DEPTH => integer(queue.depth_max),
        Selector::MAX_MSG_LENGTH => integer(queue.message_length_max),
        Selector::DEF_INPUT_OPEN_OPTION => integer(default_input.bits()),
        Selector::DEF_PERSISTENCE => integer(queue.default_persistent),
        Selector::DEF_PRIORITY => integer(queue.default_priority),
        Selector::INHIBIT_GET => integer(!queue.get_enabled),
        Selector::INHIBIT_PUT => integer(!queue.put_enabled),
        Selector::MSG_DELIVERY_SEQUENCE => integer(queue.sequence == DeliverySequence::Fifo),
        Selector::SHAREABILITY => integer(queue.shareable),
        Selector::BACKOUT_THRESHOLD => integer(queue.backout_threshold),
        Selector::PROPERTY_CONTROL => integer(property_control_code(queue.property_control)),
        Selector::DEFINITION_TYPE => integer(match status.lifetime {
            Lifetime::Defined => 1,
            Lifetime::Permanent => 2,
            Lifetime::Temporary => 3,
        }),
        // Local, with its backout counts on disk, and answering each put.
        Selector::Q_TYPE | Selector::HARDEN_GET_BACKOUT | Selector::DEF_PUT_RESPONSE_TYPE => {
            integer(1)
        }
        Selector::USAGE => integer(queue.is_transmission),
        Selector::TRIGGER_CONTROL | Selector::DIST_LISTS | Selector::DEF_READ_AHEAD => integer(0),
        Selector::Q_NAME => name(Some(&status.name)),
        Selector::Q_DESC => characters::<64>(&queue.description),
        Selector::BACKOUT_REQ_Q_NAME => name(queue.backout_queue.as_deref()),
        // JMS asks for it with every redelivered message, in case the queue is an alias.
        Selector::BASE_Q_NAME => Attribute::InapplicableName,
        _ => return None,
    })
}

fn alias_attribute(own_name: &str, alias: &AliasDefinition, selector: i32) -> Option<Attribute> {
    let remote = alias.remote.as_ref();
    Some(match Selector(selector) {
        Selector::Q_TYPE => integer(if remote.is_some() { REMOTE } else { ALIAS }),
        Selector::REMOTE_Q_NAME => {
            remote.map_or(Attribute::InapplicableName, |_| name(Some(&alias.target)))
        }
        Selector::REMOTE_Q_MGR_NAME => remote.map_or(Attribute::InapplicableName, |remote| {
            name(Some(&remote.manager))
        }),
        Selector::XMIT_Q_NAME => remote.map_or(Attribute::InapplicableName, |remote| {
            name(remote.transmission_queue.as_deref())
        }),
        Selector::BASE_Q_NAME if remote.is_some() => Attribute::InapplicableName,
        Selector::DEF_PERSISTENCE => integer(alias.default_persistent),
        Selector::DEF_PRIORITY => integer(alias.default_priority),
        Selector::INHIBIT_GET => integer(!alias.get_enabled),
        Selector::INHIBIT_PUT => integer(!alias.put_enabled),
        Selector::PROPERTY_CONTROL => integer(property_control_code(alias.property_control)),
        Selector::Q_NAME => name(Some(own_name)),
        Selector::Q_DESC => characters::<64>(&alias.description),
        Selector::BASE_Q_NAME => name(Some(&alias.target)),
        Selector::BACKOUT_REQ_Q_NAME => Attribute::InapplicableName,
        other if other.name().is_some() && selector < Selector::BASE_Q_NAME.0 => {
            Attribute::InapplicableInteger
        }
        _ => return None,
    })
}

pub(super) fn property_control_code(control: PropertyControl) -> i32 {
    match control {
        PropertyControl::Compatible => 0,
        PropertyControl::None => 1,
        PropertyControl::All => 2,
        PropertyControl::Force => 3,
    }
}
