//! Stores a message from a peer, or sets it aside.

use std::sync::Arc;

use mqgate_codecs::mq::ReportOptions;
use tracing::{info, warn};

use super::askers::{self, Secret};
use super::mapping::{Parcel, Unfit};
use crate::broker::{
    Access, Broker, HandleId, Mark, Progress, Refusal, Scope, SessionId, TopicName,
};
use crate::config::{Body, Filter, InboundRoute, Local, Unmatched};
use crate::engine::Client;
use crate::message::{Address, DeliveryId, Message, Timestamp};

/// How many delivery ids of each far gateway a route remembers.
const REPEAT_WINDOW: u32 = 20_000;

/// Why a message has to stay with the peer for now.
pub type Hold = String;

/// A route's local end.
#[derive(Clone)]
pub struct Destination {
    /// The same at every start, and for no other route of its peer.
    route: String,
    local: Local,
    body: Body,
    filter: Filter,
}

impl Destination {
    pub fn of<Source>(route: &InboundRoute<Source>, source: &str) -> Self {
        Self {
            route: source.to_owned(),
            local: route.local.clone(),
            body: route.body,
            filter: route.filter.clone(),
        }
    }

    pub fn open(&self, client: &mut Client) -> Result<HandleId, Refusal> {
        match &self.local {
            Local::Queue(queue) => client.open(queue, Access::OUTPUT),
            Local::Topic(string) => {
                let (object, string) = (String::new(), string.clone());
                client.with(|broker, it| broker.open_topic(it, &TopicName { object, string }))
            }
        }
    }

    pub fn unpack(&self, parcel: &Parcel, now: Timestamp) -> Result<Message, Unfit> {
        // Before a plain body loses its properties.
        let is_unmatched = |selector| !parcel.unpack_raw(now).matches(selector, 0);
        if parcel.flaw.is_none() && self.filter.selector.as_deref().is_some_and(is_unmatched) {
            return Err(Unfit::unmatched());
        }
        parcel.unpack(self.body, now)
    }
}

/// For one parcel. A call fails, having done nothing, if that has to wait. Nothing is durable until
/// the client commits.
pub struct Intake<'a> {
    pub client: &'a mut Client,
    pub peer: &'a Arc<str>,
    secret: Secret,
}

pub enum Failure {
    Wait(Hold),
    Never(Unfit),
}

impl From<Unfit> for Failure {
    fn from(unfit: Unfit) -> Self {
        Self::Never(unfit)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let is_temporary = match &refusal {
            Refusal::PublicationFailed(cause) => cause.is_temporary(),
            Refusal::ObjectChanged => true,
            refusal => refusal.is_temporary(),
        };
        match is_temporary {
            true => Self::Wait(refusal.to_string()),
            false => Self::Never(Unfit::new(refusal.reason(), refusal)),
        }
    }
}

impl<'a> Intake<'a> {
    pub fn new(client: &'a mut Client, peer: &'a Arc<str>) -> Result<Self, Hold> {
        let mut secret = Secret::default();
        getrandom::fill(&mut secret).map_err(|cause| format!("no random numbers: {cause}"))?;
        Ok(Self {
            client,
            peer,
            secret,
        })
    }

    pub fn message(
        &mut self,
        to: &Destination,
        handle: HandleId,
        parcel: &Parcel,
    ) -> Result<(), Hold> {
        let message = to.unpack(parcel, self.client.now()).map_err(Failure::from);
        match message.and_then(|message| Ok(self.put(&to.route, handle, parcel, message)?)) {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(Failure::Wait(cause)) => return Err(cause),
            Err(Failure::Never(unfit)) => {
                let drops = unfit == Unfit::unmatched() && to.filter.unmatched == Unmatched::Drop;
                self.set_aside(parcel, Address::local(to.local.name()), &unfit, drops)?;
            }
        }
        if let Some(id) = parcel.answers() {
            self.presume_delivered(id);
        }
        Ok(())
    }

    /// False if it is dropped as a repeat.
    pub fn put(
        &mut self,
        route: &str,
        handle: HandleId,
        parcel: &Parcel,
        message: Message,
    ) -> Result<bool, Refusal> {
        let source = |id: DeliveryId| format!("peer {} {:x} {route}", self.peer, id.store);
        let origin = parcel.origin();
        // Ids can be guessed, and copies of a store can share them. Another body is no repeat.
        let number = |id: DeliveryId| id.number ^ (u64::from(parcel.crc()) << u32::BITS);
        let mark = origin.map(|id| Mark::new(source(id), number(id), REPEAT_WINDOW));
        let mut progress = Progress::Done;
        let is_new = self.answerable(parcel, message, |broker, _, message| {
            let accepted = match mark {
                Some(mark) => broker.put_once(handle, message, Scope::Transaction, mark),
                None => broker.put(handle, message, Scope::Transaction),
            }?;
            progress = accepted.progress;
            Ok(!accepted.is_repeat)
        })?;
        self.client.change(|_, _| Ok(progress))?;
        if let Some(id) = origin.filter(|_| !is_new) {
            info!(peer = &**self.peer, delivery = %id, "a repeat is dropped");
        }
        Ok(is_new)
    }

    pub fn set_aside(
        &mut self,
        parcel: &Parcel,
        to: Address,
        unfit: &Unfit,
        drops: bool,
    ) -> Result<(), Hold> {
        let Unfit { reason, cause } = unfit;
        let mut letter = parcel.unpack_raw(self.client.now());
        if drops {
            letter.envelope.reports |= ReportOptions::DISCARD_MSG;
        }
        let outcome = self.answerable(parcel, letter, |broker, session, mut letter| {
            // So that the log and its report can name it.
            let id = &mut letter.envelope.message_id;
            *id = id.some().unwrap_or_else(|| broker.new_id());
            let outcome = broker.give_up_on(session, &letter, to, *reason, Scope::Transaction);
            outcome.map(|_| true)
        });
        outcome.map_err(|it| format!("{cause}; a message cannot be dead-lettered: {it}"))?;
        warn!(peer = &**self.peer, ?cause, "a message cannot be taken in");
        Ok(())
    }

    /// Stores the message with a way back to its sender, if that has named one.
    fn answerable(
        &mut self,
        parcel: &Parcel,
        mut message: Message,
        store: impl FnOnce(&mut Broker, SessionId, Message) -> Result<bool, Refusal>,
    ) -> Result<bool, Refusal> {
        self.client.with(|broker, session| {
            let asker = askers::admit(parcel, &mut message, self.secret, || broker.new_id());
            let store = |broker: &mut Broker| store(broker, session, message);
            match asker {
                Some(asker) => broker.with_asker(self.peer, asker, store),
                None => store(broker),
            }
        })
    }
}
