//! Opens destinations within a user's rights, creates them, and tells clients of temporary ones.

use mqgate_codecs::openwire::reply::{
    self, Exception, Recipient, TEMPORARY_QUEUE_ADVISORIES, TEMPORARY_TOPIC_ADVISORIES,
};
use mqgate_codecs::openwire::{Destination, DestinationKind, Member, MessageId, ProducerId};

use super::connection::Connection;
use super::failure::{Failure, check_count, check_name};
use crate::broker::definitions::SYSTEM_MODEL;
use crate::broker::{
    Access, Broker, CallOn, FaultCall, HandleId, ObjectKind, Refusal, Rights, SessionId, TopicName,
};
use crate::message::{Address, queue_address, topic_string};

const ADVISORY_PREFIX: &str = "ActiveMQ.Advisory.";
/// The gateway's own queues and temporary ones. A name that is missing there has been deleted.
const RESERVED_PREFIXES: [&str; 2] = ["SYSTEM.", "AMQ."];
const TEMPORARIES_MAX: usize = 10_000;

/// Which temporary destinations an advisory consumer hears of. No other advisory is ever sent.
#[derive(Clone, Copy)]
pub(super) struct Watch {
    queues: bool,
    topics: bool,
}

impl Watch {
    pub fn of(destination: &Destination) -> Option<Self> {
        let names = |topic| destination.name.split(',').any(|name| name == topic);
        (destination.is_topic() && destination.name.starts_with(ADVISORY_PREFIX)).then(|| Self {
            queues: names(TEMPORARY_QUEUE_ADVISORIES),
            topics: names(TEMPORARY_TOPIC_ADVISORIES),
        })
    }

    fn covers(self, destination: &Destination) -> bool {
        if destination.is_topic() {
            self.topics
        } else {
            self.queues
        }
    }
}

fn invalid(destination: &Destination, problem: &str) -> Failure {
    Failure::new(
        Exception::InvalidDestination,
        format!("destination {:?} {problem}", destination.name),
    )
}

/// Refuses what ActiveMQ gives a meaning that the gateway lacks, so that no message waits in vain.
fn check_form(destination: &Destination) -> Result<(), Failure> {
    let name = &destination.name;
    check_name(
        name,
        "the name of a destination",
        Exception::InvalidDestination,
    )?;
    if name.contains(',') {
        return Err(invalid(
            destination,
            "is a list, and composite destinations are not supported",
        ));
    }
    let has_wildcard = name
        .split('.')
        .any(|segment| segment == "*" || segment == ">");
    if !destination.is_topic() && has_wildcard {
        return Err(invalid(
            destination,
            "has a wildcard, which only topics may have",
        ));
    }
    Ok(())
}

impl Connection {
    /// Gives the topic's string. A connection has every right on its own temporary topics.
    pub fn authorize_topic(
        &self,
        broker: &Broker,
        destination: &Destination,
        right: Rights,
    ) -> Result<TopicName, Failure> {
        check_form(destination)?;
        self.check_exists(destination)?;
        let string = topic_string(destination);
        if !self.temporaries.contains_key(destination) {
            broker.authorize(self.sessions.control, ObjectKind::Topic, &string, right)?;
        }
        Ok(TopicName {
            string,
            object: String::new(),
        })
    }

    pub fn check_exists(&self, destination: &Destination) -> Result<(), Failure> {
        if destination.is_temporary()
            && !self
                .server
                .directory
                .lock()
                .temporaries()
                .contains(destination)
        {
            return Err(invalid(destination, "has been deleted"));
        }
        Ok(())
    }

    pub fn check_own(&self, destination: &Destination) -> Result<(), Failure> {
        self.check_exists(destination)?;
        if destination.is_temporary() && !self.temporaries.contains_key(destination) {
            return Err(invalid(destination, "belongs to another connection"));
        }
        Ok(())
    }

    pub fn open_queue(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        destination: &Destination,
        (access, right): (Access, Rights),
    ) -> Result<HandleId, Failure> {
        check_form(destination)?;
        self.check_exists(destination)?;
        let address = queue_address(destination);
        (self.output).meet_fault(broker, FaultCall::Open, CallOn::Name(&address.queue))?;
        match broker.check_address(&address) {
            Ok(guarded) => {
                broker.authorize(session, ObjectKind::Queue, &guarded.queue, right)?;
                if let Some(topic) = &guarded.topic {
                    broker.authorize(session, ObjectKind::Topic, topic, Rights::PUB)?;
                }
            }
            Err(Refusal::UnknownQueue(_)) => {
                self.create_queue(broker, destination, &address, right)?
            }
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(broker.open(session, &address, access)?)
    }

    fn create_queue(
        &mut self,
        broker: &mut Broker,
        destination: &Destination,
        address: &Address,
        right: Rights,
    ) -> Result<(), Failure> {
        let (name, control) = (&address.queue, self.sessions.control);
        if !self.server.settings.get().creates_queues
            || self.client.is_adapter()
            || RESERVED_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
        {
            return Err(Refusal::UnknownQueue(name.clone()).into());
        } else if name.starts_with("Consumer.") && name.contains(".VirtualTopic.") {
            return Err(invalid(
                destination,
                "is the queue of a virtual topic, and those are not supported",
            ));
        }
        broker.authorize(control, ObjectKind::Queue, name, right | Rights::CRT)?;
        self.output.wait_for(broker.create_queue(control, name)?, 0);
        Ok(())
    }

    pub fn open_for_sending(
        &mut self,
        broker: &mut Broker,
        session: SessionId,
        destination: &Destination,
    ) -> Result<HandleId, Failure> {
        match self.sessions.handle(session, destination) {
            Some(handle) if broker.queue_of(handle).err() == Some(Refusal::QueueDeleted) => {
                self.sessions.close_handles(broker, session)
            }
            Some(handle) => return self.check_exists(destination).map(|()| handle),
            None => {}
        }
        let handle = if destination.is_topic() {
            let topic = self.authorize_topic(broker, destination, Rights::PUB)?;
            broker.open_topic(session, &topic)?
        } else {
            self.open_queue(broker, session, destination, (Access::OUTPUT, Rights::PUT))?
        };
        self.sessions
            .keep_handle(broker, session, destination, handle);
        Ok(handle)
    }

    pub fn add_destination(
        &mut self,
        broker: &mut Broker,
        destination: Destination,
    ) -> Result<(), Failure> {
        check_form(&destination)?;
        let control = self.sessions.control;
        if !destination.is_temporary() {
            return self
                .open_for_sending(broker, control, &destination)
                .map(drop);
        } else if self.temporaries.contains_key(&destination) {
            return Ok(());
        }
        let number = destination
            .name
            .strip_prefix(&self.client.id)
            .and_then(|rest| rest.strip_prefix(':'));
        if number.is_none_or(|number| number.parse::<u64>().is_err()) {
            return Err(invalid(&destination, "is not named after this connection"));
        }
        check_count(
            self.temporaries.len(),
            TEMPORARIES_MAX,
            "temporary destinations",
        )?;
        let handle = if destination.kind == DestinationKind::TemporaryQueue {
            broker.authorize(control, ObjectKind::Queue, SYSTEM_MODEL, Rights::GET)?;
            Some(broker.create_temporary_queue(control, &queue_address(&destination).queue)?)
        } else {
            None
        };
        self.server
            .directory
            .lock()
            .announce(broker, &destination, true);
        self.temporaries.insert(destination, handle);
        Ok(())
    }

    pub fn remove_destination(
        &mut self,
        broker: &mut Broker,
        destination: &Destination,
    ) -> Result<(), Failure> {
        check_form(destination)?;
        if !destination.is_temporary() {
            return self.delete_queue(broker, destination);
        }
        if self.check_exists(destination).is_ok() {
            self.check_own(destination)?;
            self.delete_temporary(broker, destination);
        }
        Ok(())
    }

    /// With its messages, if it was created on first use.
    fn delete_queue(
        &mut self,
        broker: &mut Broker,
        destination: &Destination,
    ) -> Result<(), Failure> {
        if destination.is_topic() {
            return Err(invalid(
                destination,
                "is a topic, and only its subscriptions can be deleted",
            ));
        }
        let (address, control) = (queue_address(destination), self.sessions.control);
        broker.authorize(control, ObjectKind::Queue, &address.queue, Rights::DLT)?;
        let handle = broker.open(control, &address, Access::default())?;
        let deleted = broker.delete_queue(handle, true);
        broker.close(handle);
        self.output.wait_for(deleted?, 0);
        Ok(())
    }

    pub fn delete_temporary(&mut self, broker: &mut Broker, destination: &Destination) {
        if let Some(Some(handle)) = self.temporaries.remove(destination) {
            broker.close(handle);
        }
        self.server
            .directory
            .lock()
            .announce(broker, destination, false);
    }

    /// A client refuses to send to a temporary destination that it has not been told of.
    pub fn add_watch(&mut self, id: Member, watch: Watch) {
        if self.watches.insert(id, watch).is_none() {
            let existing = self.server.directory.lock().temporaries().clone();
            for destination in existing.iter().filter(|it| watch.covers(it)) {
                self.send_advisory(id, destination, true);
            }
        }
    }

    pub fn advise(&mut self, destination: &Destination, is_added: bool) {
        let watching = self
            .watches
            .iter()
            .filter(|(_, watch)| watch.covers(destination));
        for id in watching.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.send_advisory(id, destination, is_added);
        }
    }

    fn send_advisory(&mut self, consumer: Member, about: &Destination, is_added: bool) {
        self.last_dispatch += 1;
        let producer = ProducerId {
            connection: ADVISORY_PREFIX.into(),
            member: Member {
                session: 0,
                value: self.last_dispatch,
            },
        };
        let id = MessageId {
            producer,
            ..MessageId::default()
        };
        let to = Recipient {
            cache: &mut self.server_cache,
            connection: &self.client.id,
            consumer,
        };
        reply::advisory(self.output.notice(), to, id, about, is_added);
    }
}
