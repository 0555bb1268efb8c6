//! Opening and closing objects, and the rights that each use needs.

use std::sync::Arc;

use mqgate_codecs::Chars;
use mqgate_codecs::jms::Selector;
use mqgate_codecs::mq::{
    CloseOptions, Name, Object, ObjectType, Open, OpenOptions, PolicyPlace, QueueDefaults, Reason,
};

use super::conversation::{Answer, Conversation};
use super::cursor::Cursor;
use super::failure::{Failure, require, require_known};
use super::inquire::property_control_code;
use super::logical_order::Progression;
use super::put::Context;
use super::receive::Receiver;
use crate::broker::{
    Access, Broker, CallOn, FaultCall, Guarded, HandleId, Input, ObjectKind, Refusal, Rights,
    TopicName,
};
use crate::message::Address;

pub(super) const NO_HANDLE: i32 = -1;
/// IBM's client looks here for message-level encryption, and goes on when it is not defined.
pub(super) const POLICY_QUEUE: &str = "SYSTEM.PROTECTION.POLICY.QUEUE";
const PUT_RESPONSE_SYNCHRONOUS: i32 = 1;
const READ_AHEAD_IF_ASKED: i32 = 0;
const INPUTS: OpenOptions = OpenOptions::INPUT_AS_Q_DEF
    .union(OpenOptions::INPUT_SHARED)
    .union(OpenOptions::INPUT_EXCLUSIVE);

const RIGHTS: [(OpenOptions, Rights); 9] = [
    (INPUTS, Rights::GET),
    (OpenOptions::BROWSE, Rights::BROWSE),
    (OpenOptions::OUTPUT, Rights::PUT),
    (OpenOptions::INQUIRE, Rights::INQ),
    (OpenOptions::SET, Rights::SET),
    (OpenOptions::PASS_IDENTITY_CONTEXT, Rights::PASSID),
    (OpenOptions::PASS_ALL_CONTEXT, Rights::PASSALL),
    (OpenOptions::SET_IDENTITY_CONTEXT, Rights::SETID),
    (OpenOptions::SET_ALL_CONTEXT, Rights::SETALL),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Manager,
    /// Also an alias, even of a topic.
    Queue(HandleId),
    Topic(HandleId),
    Subscription {
        handle: HandleId,
        is_durable: bool,
    },
}

pub(super) struct OpenObject {
    pub kind: Kind,
    pub options: OpenOptions,
    pub receiver: Receiver,
    pub cursor: Cursor,
    pub puts: Progression,
    /// Of the last message that was got, for a put to pass on.
    pub context: Option<Context>,
}

impl OpenObject {
    pub fn new(kind: Kind, options: OpenOptions) -> Self {
        Self {
            kind,
            options,
            receiver: Receiver::default(),
            cursor: Cursor::default(),
            puts: Progression::default(),
            context: None,
        }
    }

    pub fn handle(&self) -> Result<HandleId, Failure> {
        match self.kind {
            Kind::Queue(handle) | Kind::Topic(handle) | Kind::Subscription { handle, .. } => {
                Ok(handle)
            }
            Kind::Manager => Err(Refusal::WrongKindOfObject.into()),
        }
    }

    pub fn close(self, broker: &mut Broker) {
        self.handle()
            .into_iter()
            .for_each(|handle| broker.close(handle));
    }
}

impl Conversation {
    pub fn object(&mut self, handle: i32) -> Result<&mut OpenObject, Failure> {
        self.objects
            .get_mut(&handle)
            .ok_or_else(|| Refusal::UnknownHandle.into())
    }

    pub fn add_object(&mut self, kind: Kind, options: OpenOptions) -> i32 {
        let handle = (1..)
            .map(|n| 2 * n)
            .find(|handle| !self.objects.contains_key(handle))
            .unwrap_or(NO_HANDLE);
        self.objects.insert(handle, OpenObject::new(kind, options));
        handle
    }

    pub fn open_call(&mut self, broker: &mut Broker, open: &mut Open) -> Result<Answer, Failure> {
        let extras = open.extras.as_mut();
        let (mut defaults, mut policy) = Default::default();
        let (defaults, policy) = extras.map_or((&mut defaults, &mut policy), |extras| {
            (&mut extras.defaults, &mut extras.policy)
        });
        self.open(broker, &mut open.object, open.options, defaults, policy)
    }

    /// Serves MQOPEN and the SPI's open, which differ only in where these fields lie.
    pub fn open(
        &mut self,
        broker: &mut Broker,
        object: &mut Object,
        options: OpenOptions,
        defaults: &mut QueueDefaults,
        policy: &mut PolicyPlace,
    ) -> Result<Answer, Failure> {
        // The client would take the size of its buffer for the length of a policy.
        *policy = PolicyPlace::default();
        let handles_max = broker.manager().handles_max;
        if self.objects.len() >= handles_max as usize {
            return Err(Refusal::TooManyHandles(handles_max).into());
        }
        let kind = self.open_object(broker, object, options, true)?;
        let handle = self.add_object(kind, options);
        if let Ok(found) = self
            .object(handle)?
            .handle()
            .and_then(|handle| Ok(broker.defaults(handle)?))
        {
            *defaults = QueueDefaults {
                persistence: found.persistent.into(),
                put_response: PUT_RESPONSE_SYNCHRONOUS,
                read_ahead: READ_AHEAD_IF_ASKED,
                property_control: property_control_code(found.property_control),
            };
        }
        Ok(Answer::Handle(handle))
    }

    pub fn open_object(
        &mut self,
        broker: &mut Broker,
        object: &mut Object,
        options: OpenOptions,
        may_create: bool,
    ) -> Result<Kind, Failure> {
        let descriptor = object.descriptor;
        let access = access(options)?;
        let order = self.terms.framing.order;
        let text = |field, string| {
            object
                .strings
                .text(field, string, order)
                .map_err(|cause| Failure::new(Reason::OD_ERROR, cause))
        };
        let alternate = options
            .contains(OpenOptions::ALTERNATE_USER_AUTHORITY)
            .then_some(descriptor.alternate_user);
        let rights: Rights = RIGHTS
            .iter()
            .filter(|(option, _)| options.intersects(*option))
            .map(|(_, right)| *right)
            .collect();
        if descriptor.record_count != 0 {
            return Err(Failure::unsupported("a distribution list"));
        }
        match descriptor.kind {
            ObjectType::QUEUE_MANAGER => {
                let is_this =
                    |name: Name| name.name().is_empty() || name.name() == broker.manager().name;
                require(
                    is_this(descriptor.name),
                    Reason::UNKNOWN_OBJECT_NAME,
                    "that is another queue manager",
                )?;
                require(
                    is_this(descriptor.manager),
                    Reason::UNKNOWN_OBJECT_Q_MGR,
                    "that is another queue manager",
                )?;
                require(
                    access == Access::default(),
                    Reason::OPTION_NOT_VALID_FOR_TYPE,
                    "a queue manager holds no messages",
                )?;
                self.authorize(broker, alternate, ObjectKind::Manager, "", rights)?;
                Ok(Kind::Manager)
            }
            ObjectType::TOPIC => {
                require(
                    access == Access::OUTPUT,
                    Reason::OPTION_NOT_VALID_FOR_TYPE,
                    "a topic can be opened only for output",
                )?;
                let name = TopicName {
                    object: descriptor.name.name(),
                    string: text("object_string", descriptor.object_string)?,
                };
                let topic = broker.topic_string(&name)?;
                let rights = (rights - Rights::PUT - Rights::INQ) | Rights::PUB;
                self.authorize(broker, alternate, ObjectKind::Topic, &topic, rights)?;
                let handle = broker.open_topic(self.session, &name)?;
                object.descriptor.resolved_kind = ObjectType::TOPIC;
                Ok(Kind::Topic(handle))
            }
            ObjectType::QUEUE => {
                let selector =
                    parse_selector(&text("selection_string", descriptor.selection_string)?)?;
                let address = Address {
                    queue: descriptor.name.name(),
                    manager: descriptor.manager.name(),
                };
                if address.queue != POLICY_QUEUE {
                    self.meet_fault(broker, FaultCall::Open, CallOn::Name(&address.queue))?;
                }
                let handle = if may_create && broker.is_model(&address) {
                    self.authorize(
                        broker,
                        alternate,
                        ObjectKind::Queue,
                        &address.queue,
                        rights | Rights::DSP,
                    )?;
                    let (handle, progress) = broker.open_model(
                        self.session,
                        &address.queue,
                        &descriptor.dynamic_name.name(),
                        access,
                    )?;
                    self.output.wait_for(progress, 0);
                    object.descriptor.name = Name::new(broker.queue_of(handle)?.0);
                    object.descriptor.manager = Name::new(&broker.manager().name);
                    handle
                } else {
                    // An unknown name is 2085 to everybody, as in MQ.
                    let Guarded { queue, topic } = broker.check_address(&address)?;
                    self.authorize(broker, alternate, ObjectKind::Queue, &queue, rights)?;
                    if let Some(topic) = topic.filter(|_| access.output) {
                        self.authorize(broker, alternate, ObjectKind::Topic, &topic, Rights::PUB)?;
                    }
                    broker.open(self.session, &address, access)?
                };
                selector
                    .into_iter()
                    .for_each(|selector| broker.select(handle, selector));
                let descriptor = &mut object.descriptor;
                descriptor.resolved_kind = if broker.topic_of(handle).is_some() {
                    ObjectType::TOPIC
                } else {
                    ObjectType::QUEUE
                };
                (descriptor.resolved_name, descriptor.resolved_manager) =
                    resolved_names(broker, handle);
                Ok(Kind::Queue(handle))
            }
            ObjectType::NAMELIST | ObjectType::PROCESS => Err(Failure::unsupported(format!(
                "an object of type {:?}",
                descriptor.kind
            ))),
            _ => Err(Failure::new(
                Reason::OBJECT_TYPE_ERROR,
                "the object type is not known",
            )),
        }
    }

    /// With an `alternate` user, it is that one's rights that count.
    pub fn authorize(
        &self,
        broker: &Broker,
        alternate: Option<Chars<12>>,
        kind: ObjectKind,
        name: &str,
        rights: Rights,
    ) -> Result<(), Refusal> {
        let Some(user) = alternate else {
            return broker.authorize(self.session, kind, name, rights);
        };
        broker.authorize(self.session, ObjectKind::Manager, "", Rights::ALTUSR)?;
        broker.authorize_user(&user.name(), kind, name, rights)
    }

    pub fn close(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        options: CloseOptions,
    ) -> Result<Answer, Failure> {
        require_known(options)?;
        let session = self.session;
        let object = self.object(handle)?;
        let warning = object
            .puts
            .unfinished()
            .or(object.cursor.taken.unfinished());
        let deletes = options.intersects(CloseOptions::DELETE | CloseOptions::DELETE_PURGE);
        let progress = match object.kind {
            Kind::Queue(queue) if deletes => {
                broker.authorize(
                    session,
                    ObjectKind::Queue,
                    broker.queue_of(queue)?.0,
                    Rights::DLT,
                )?;
                Some(broker.delete_queue(queue, options.contains(CloseOptions::DELETE_PURGE))?)
            }
            Kind::Subscription { handle, .. } if options.contains(CloseOptions::REMOVE_SUB) => {
                Some(broker.unsubscribe(handle)?)
            }
            Kind::Subscription {
                is_durable: true, ..
            } if !deletes => None,
            _ if deletes
                || options.intersects(CloseOptions::KEEP_SUB | CloseOptions::REMOVE_SUB) =>
            {
                return Err(Refusal::WrongKindOfObject.into());
            }
            _ => None,
        };
        progress
            .into_iter()
            .for_each(|progress| self.output.wait_for(progress, 0));
        if self.busy_listener == Some(handle) {
            self.end_turn(broker);
        }
        self.objects
            .remove(&handle)
            .into_iter()
            .for_each(|object| object.close(broker));
        self.ask_listeners(broker, handle);
        Ok(warning.map_or(Answer::Handle(NO_HANDLE), Answer::Warning))
    }
}

/// The queue and queue manager that a handle leads to. A topic has no queue.
pub(super) fn resolved_names(broker: &Broker, handle: HandleId) -> (Name, Name) {
    match broker.destination_of(handle) {
        Some(address) => (Name::new(&address.queue), Name::new(&address.manager)),
        None => (
            Name::new(broker.queue_of(handle).map_or("", |(name, _)| name)),
            Name::new(&broker.manager().name),
        ),
    }
}

pub(super) fn parse_selector(text: &str) -> Result<Option<Arc<Selector>>, Failure> {
    Selector::unless_blank(text).map_err(|cause| {
        Failure::new(
            Reason::SELECTOR_SYNTAX_ERROR,
            format!("selector {text:?}: {cause}"),
        )
    })
}

fn access(options: OpenOptions) -> Result<Access, Failure> {
    require_known(options)?;
    let purposes = INPUTS
        | OpenOptions::BROWSE
        | OpenOptions::OUTPUT
        | OpenOptions::INQUIRE
        | OpenOptions::SET;
    require(
        options.intersects(purposes),
        Reason::OPTIONS_ERROR,
        "the options name no use for the object",
    )?;
    let input = match options & INPUTS {
        OpenOptions::INPUT_AS_Q_DEF => Some(Input::AsQueueDefines),
        OpenOptions::INPUT_SHARED => Some(Input::Shared),
        OpenOptions::INPUT_EXCLUSIVE => Some(Input::Exclusive),
        none if none.is_empty() => None,
        _ => {
            return Err(Failure::new(
                Reason::OPTIONS_ERROR,
                "the options name two kinds of input",
            ));
        }
    };
    Ok(Access {
        input,
        browse: options.contains(OpenOptions::BROWSE),
        output: options.contains(OpenOptions::OUTPUT),
    })
}
