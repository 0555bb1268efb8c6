//! The SPI verbs that IBM's JMS client needs.

use std::time::Duration;

use mqgate_codecs::mq::{
    Block, Id, OpenOptions, Put, PutFlags, Reason, Spi, SpiContent, SpiNotify, SpiOpen,
    SpiPutInput, SpiReserved, SpiSubscribe, SpiSubscribeFlags, SubscribeOptions, Verb, VerbSupport,
    VerbTable,
};

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use super::open::NO_HANDLE;
use crate::broker::Broker;

/// With the highest versions of each one's in-out, input and output blocks.
const VERBS: [(Verb, [i32; 3]); 6] = [
    (Verb::PUT, [1, 3, 1]),
    (Verb::SUBSCRIBE, [1, 1, 1]),
    (Verb::QUERY, [2, 2, 2]),
    (Verb::RESERVE, [1, 1, 1]),
    (Verb::NOTIFY, [1, 1, 1]),
    (Verb::OPEN, [1, 2, 2]),
];

/// Among the extra options of an open.
const SAVES_CONTEXT: u32 = 0x7;
/// The last byte of an id in which IBM's client agrees to count.
const COUNTER_POSITION: i32 = 23;
/// So few that the count stays within that byte.
const RESERVED_COUNT: i32 = 255;
/// Every id that differs in that byte or the one after it.
const RESERVED_BLOCK: u64 = 1 << 16;

impl Conversation {
    pub fn spi(
        &mut self,
        broker: &mut Broker,
        handle: i32,
        spi: &mut Spi,
    ) -> Result<Answer, Failure> {
        let order = self.terms.framing.order;
        match spi.start.verb {
            Verb::QUERY => {
                spi.set_content(&verb_table(), order);
                Ok(Answer::Done)
            }

            Verb::RESERVE => {
                let reserved = SpiReserved {
                    count: RESERVED_COUNT,
                    position: COUNTER_POSITION,
                    first: broker.new_id_block(RESERVED_BLOCK),
                };
                spi.set_content(&reserved, order);
                Ok(Answer::Done)
            }
            Verb::OPEN => {
                let mut open: SpiOpen = self.take_input(spi)?;
                let options = &mut open.options;
                let mut uses = options.options;
                uses.set(
                    OpenOptions::SAVE_ALL_CONTEXT,
                    uses.contains(OpenOptions::SAVE_ALL_CONTEXT)
                        || options.extra_options & SAVES_CONTEXT != 0,
                );
                let outcome = self.open(
                    broker,
                    &mut open.object,
                    uses,
                    &mut options.defaults,
                    &mut options.policy,
                );
                spi.set_content(&open, order);
                outcome
            }
            Verb::PUT => {
                let input: SpiPutInput = self.take_input(spi)?;
                let mut put = Put {
                    data: input.data,
                    ..spi
                        .put(order)
                        .map_err(|cause| Failure::new(Reason::MD_ERROR, cause))?
                };
                // The client waits for this verb's reply, whatever its options say.
                put.options.flags.remove(PutFlags::ASYNC_RESPONSE);
                let outcome = self.put(
                    broker,
                    handle,
                    &mut put,
                    Duration::from_millis(input.start.delay),
                );
                spi.set_put(&put, order);
                outcome
            }
            Verb::SUBSCRIBE => {
                let mut call: SpiSubscribe = self.take_input(spi)?;
                // JMS subscribes this way, and then gets by the correlation id that its selector names.
                let descriptor = &mut call.subscription.descriptor;
                if descriptor.options
                    & (SubscribeOptions::MANAGED | SubscribeOptions::SET_CORREL_ID)
                    == SubscribeOptions::MANAGED
                {
                    descriptor.options |= SubscribeOptions::SET_CORREL_ID;
                    descriptor.correlation_id = Id::NONE;
                }
                let outcome = self.subscribe(
                    broker,
                    handle,
                    &mut call.subscription,
                    call.options.flags.contains(SpiSubscribeFlags::SHARED),
                );
                call.handle = outcome
                    .as_ref()
                    .map_or(NO_HANDLE, |(subscription, _)| *subscription);

                spi.set_content(&call, order);
                outcome.map(|(_, queue)| Answer::Handle(queue))
            }
            Verb::NOTIFY => {
                let notify: SpiNotify = self.take_input(spi)?;
                let is_own = self
                    .application
                    .as_ref()
                    .is_some_and(|own| own.connection_id == notify.connection_id);
                require(is_own, Reason::HCONN_ERROR, "it names another connection")?;
                self.interrupt_gets(broker, notify.reason);
                Ok(Answer::Done)
            }
            verb => {
                spi.one_way.content.clear();
                Err(Failure::unsupported(format!("SPI verb {verb:?}")))
            }
        }
    }

    fn take_input<T: SpiContent>(&self, spi: &mut Spi) -> Result<T, Failure> {
        let input = spi.content(self.terms.framing.order);
        spi.one_way = Block {
            version: spi.start.version.min(spi.one_way.version),
            ..Block::default()
        };
        input.map_err(|cause| Failure::new(Reason::UNEXPECTED_ERROR, cause))
    }
}

fn verb_table() -> VerbTable {
    let row = |number| match VERBS.iter().find(|(verb, _)| verb.0 == number) {
        Some(&(verb, [in_out, input, output])) => VerbSupport {
            verb,
            in_out,
            input,
            output,
            flags: 1,
        },
        None => VerbSupport::default(),
    };
    VerbTable((1..=Verb::OPEN.0).map(row).collect())
}
