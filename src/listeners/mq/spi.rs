//! The SPI verbs that IBM's JMS client needs.

use mqgate_codecs::mq::{
    Reason, Spi, SpiContent, SpiNotify, SpiOpen, SpiReserved, Verb, VerbSupport, VerbTable,
};

use super::conversation::{Answer, Conversation};
use super::failure::{Failure, require};
use crate::broker::Broker;

/// With the highest versions of each one's in-out, input and output blocks.
const VERBS: [(Verb, [i32; 3]); 4] = [
    (Verb::QUERY, [2, 2, 2]),
    (Verb::RESERVE, [1, 1, 1]),
    (Verb::NOTIFY, [1, 1, 1]),
    (Verb::OPEN, [1, 2, 2]),
];

/// The last byte of an id in which IBM's client agrees to count.
const COUNTER_POSITION: i32 = 23;

impl Conversation {
    pub fn spi(&mut self, broker: &mut Broker, spi: &mut Spi) -> Result<Answer, Failure> {
        let order = self.terms.framing.order;
        match spi.start.verb {
            Verb::QUERY => {
                spi.set_content(&verb_table(), order);
                Ok(Answer::Done)
            }
            // One at a time, because ids counted up by the client would collide with the broker's.
            Verb::RESERVE => {
                let reserved = SpiReserved {
                    count: 1,
                    position: COUNTER_POSITION,
                    first: broker.new_id(),
                };
                spi.set_content(&reserved, order);
                Ok(Answer::Done)
            }
            Verb::OPEN => {
                let mut open: SpiOpen = self.take_input(spi)?;
                let options = &mut open.options;
                let outcome = self.open(
                    broker,
                    &mut open.object,
                    options.options,
                    &mut options.defaults,
                    &mut options.policy,
                );
                spi.set_content(&open, order);
                outcome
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
        spi.one_way.content.clear();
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
