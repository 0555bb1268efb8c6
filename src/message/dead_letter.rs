//! Reads a dead letter, whether the gateway set it aside or an MQ client wrote the header itself.

use mqgate_codecs::mq::{Chain, DeadLetterHeader, Format};

use super::{Address, Content, DeadLetter, Message};

impl Message {
    /// Why it was set aside, and the message as it was before.
    pub fn as_dead_letter(&self) -> Option<(DeadLetter, Self)> {
        if let Some(letter) = &self.envelope.dead_letter {
            let mut original = self.clone();
            original.envelope.dead_letter = None;
            return Some(((**letter).clone(), original));
        }
        let Content::Mq { coding, data } = &self.content else {
            return None;
        };
        if coding.format.normalised() != Format::DEAD_LETTER {
            return None;
        }
        let mut chain = Chain::parse(*coding, data.clone()).ok()?;
        let header: DeadLetterHeader = chain.headers.first()?.read().ok()?;
        chain.headers.remove(0);
        let (coding, data) = chain.join();
        let letter = DeadLetter {
            reason: header.reason,
            destination: Address {
                queue: header.queue.name(),
                manager: header.manager.name(),
            },
            origin: header.origin,
        };
        let original = Self {
            envelope: self.envelope.clone(),
            content: Content::Mq { coding, data },
        };
        Some((letter, original))
    }
}
