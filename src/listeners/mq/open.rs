//! Opening and closing objects.

use mqgate_codecs::mq::{
    CloseOptions, Name, Object, ObjectType, Open, OpenOptions, PolicyPlace, QueueDefaults, Reason,
};

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use super::inquire::property_control_code;
use super::receive::Receiver;
use crate::broker::{Access, Broker, HandleId, Input, Refusal};
use crate::message::Address;

pub(super) const NO_HANDLE: i32 = -1;
/// IBM's client looks here for message-level encryption, and goes on when it is not defined.
pub(super) const POLICY_QUEUE: &str = "SYSTEM.PROTECTION.POLICY.QUEUE";
const PUT_RESPONSE_SYNCHRONOUS: i32 = 1;
const READ_AHEAD_DISABLED: i32 = 2;

pub(super) struct OpenObject {
    pub options: OpenOptions,
    /// `None` for the queue manager.
    pub queue: Option<HandleId>,
    pub receiver: Receiver,
}

impl OpenObject {
    pub fn queue(&self) -> Result<HandleId, Failure> {
        self.queue.ok_or_else(|| {
            Failure::new(
                Reason::OPTION_NOT_VALID_FOR_TYPE,
                "the object is not a queue",
            )
        })
    }

    pub fn close(self, broker: &mut Broker) {
        self.queue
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
        let queue = match object.descriptor.kind {
            ObjectType::QUEUE_MANAGER => open_manager(broker, object, options).map(|()| None)?,
            _ => Some(self.open_queue(broker, object, options)?),
        };
        if let Some((_, definition)) = queue.and_then(|handle| broker.queue_of(handle).ok()) {
            *defaults = QueueDefaults {
                persistence: definition.default_persistent.into(),
                put_response: PUT_RESPONSE_SYNCHRONOUS,
                read_ahead: READ_AHEAD_DISABLED,
                property_control: property_control_code(definition.property_control),
            };
        }
        let handle = (1..)
            .map(|n| 2 * n)
            .find(|handle| !self.objects.contains_key(handle))
            .unwrap_or(NO_HANDLE);
        self.objects.insert(
            handle,
            OpenObject {
                options,
                queue,
                receiver: Receiver::default(),
            },
        );
        Ok(Answer::Handle(handle))
    }

    pub fn open_queue(
        &self,
        broker: &mut Broker,
        object: &mut Object,
        options: OpenOptions,
    ) -> Result<HandleId, Failure> {
        let descriptor = &mut object.descriptor;
        if descriptor.kind != ObjectType::QUEUE {
            return Err(Failure::unsupported(format!(
                "an object of type {:?}",
                descriptor.kind
            )));
        } else if descriptor.record_count != 0 {
            return Err(Failure::unsupported("a distribution list"));
        } else if descriptor.selection_string.length > 0 {
            return Err(Failure::unsupported(
                "a selector other than by message or correlation id",
            ));
        }
        let address = Address {
            queue: descriptor.name.name(),
            manager: descriptor.manager.name(),
        };
        let handle = broker.open(self.session, &address, access(options)?)?;
        descriptor.resolved_name = Name::new(broker.queue_of(handle)?.0);
        descriptor.resolved_manager = Name::new(&broker.manager().name);
        descriptor.resolved_kind = ObjectType::QUEUE;
        Ok(handle)
    }

    pub fn close(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        options: CloseOptions,
    ) -> Result<Answer, Failure> {
        self.object(handle)?;
        let deletes = options.intersects(CloseOptions::DELETE | CloseOptions::DELETE_PURGE);
        require(
            !deletes,
            Reason::OPTION_NOT_VALID_FOR_TYPE,
            "only a dynamic queue can be deleted by a close",
        )?;
        self.objects
            .remove(&handle)
            .into_iter()
            .for_each(|object| object.close(broker));
        Ok(Answer::Handle(NO_HANDLE))
    }
}

fn open_manager(broker: &Broker, object: &Object, options: OpenOptions) -> Result<(), Failure> {
    let is_this = |name: Name| name.name().is_empty() || name.name() == broker.manager().name;
    require(
        is_this(object.descriptor.name),
        Reason::UNKNOWN_OBJECT_NAME,
        "that is another queue manager",
    )?;
    require(
        is_this(object.descriptor.manager),
        Reason::UNKNOWN_OBJECT_Q_MGR,
        "that is another queue manager",
    )?;
    require(
        access(options)? == Access::default(),
        Reason::OPTION_NOT_VALID_FOR_TYPE,
        "a queue manager holds no messages",
    )
}

fn access(options: OpenOptions) -> Result<Access, Failure> {
    let inputs =
        OpenOptions::INPUT_AS_Q_DEF | OpenOptions::INPUT_SHARED | OpenOptions::INPUT_EXCLUSIVE;
    let purposes = inputs
        | OpenOptions::BROWSE
        | OpenOptions::OUTPUT
        | OpenOptions::INQUIRE
        | OpenOptions::SET;
    require(
        options.intersects(purposes),
        Reason::OPTIONS_ERROR,
        "the options name no use for the object",
    )?;
    let input = match options & inputs {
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
