//! ActiveMQ's message ids, which are far longer than MQ's 24 bytes and differ only at their end.
//!
//! One is a stem that names the client's process, and four numbers. It is folded into a hash of the
//! stem and the numbers themselves, so whoever knows the stem can spell it out again.

use mqgate_codecs::mq::Id;
use mqgate_codecs::openwire::{Member, MessageId, split_number};
use ring::digest::{SHA256, digest};

/// Of the connection, session, producer and message.
type Numbers = [u64; 4];
pub type StemKey = [u8; 8];

const STEM_LENGTH_MAX: usize = 256;

/// Stable across versions and machines.
pub(super) fn hash<const N: usize>(text: &str) -> [u8; N] {
    let hash = digest(&SHA256, text.as_bytes());
    hash.as_ref().first_chunk().copied().unwrap_or([0; N])
}

fn split(text: &str) -> Option<(&str, Numbers)> {
    let (mut stem, mut numbers) = (text, Numbers::default());
    for number in numbers.iter_mut().rev() {
        let (rest, last) = split_number(stem)?;
        (stem, *number) = (rest, last.cast_unsigned());
    }
    (stem.starts_with("ID:") && stem.len() <= STEM_LENGTH_MAX).then_some((stem, numbers))
}

pub fn stem_of(text: &str) -> Option<&str> {
    split(text).map(|(stem, _)| stem)
}

pub fn stem_key(stem: &str) -> StemKey {
    hash(stem)
}

/// Of the stem that the id was folded from, if it is a folded one.
pub fn key_in(id: &Id) -> StemKey {
    id.0.first_chunk().copied().unwrap_or_default()
}

pub(super) fn fold(text: &str) -> Option<Id> {
    let (stem, numbers) = split(text)?;
    join(stem_key(stem), numbers)
}

fn join(key: StemKey, numbers: Numbers) -> Option<Id> {
    let mut id = Id::NONE;
    postcard::to_slice(&(key, numbers), &mut id.0).ok()?;
    Some(id)
}

/// Folds the ids of one connection's messages, whose stem it hashes only once.
#[derive(Clone, Debug)]
pub(super) struct Folder {
    connection: String,
    key: StemKey,
    number: u64,
}

impl Folder {
    pub fn of(connection: &str) -> Option<Self> {
        let sample = format!("{connection}:0:0:0");
        let (stem, [number, ..]) = split(&sample)?;
        Some(Self {
            connection: connection.to_owned(),
            key: stem_key(stem),
            number,
        })
    }

    /// What [`fold`] makes of the id's text, or `None` if the id is not one of the connection's.
    pub fn fold(&self, id: &MessageId) -> Option<Id> {
        if id.text.is_some() || id.producer.connection != self.connection {
            return None;
        }
        let Member { session, value } = id.producer.member;
        let [session, producer, message] =
            [session, value, id.sequence].map(|it| it.try_into().ok());
        join(self.key, [self.number, session?, producer?, message?])
    }
}

/// The text that an id was folded from, if `stem` knows its stem.
pub fn unfold<'a>(id: &Id, stem: impl FnOnce(&StemKey) -> Option<&'a str>) -> Option<String> {
    let (key, [connection, session, producer, message]): (StemKey, Numbers) =
        postcard::from_bytes(&id.0).ok()?;
    let text = format!(
        "{}:{connection}:{session}:{producer}:{message}",
        stem(&key)?
    );
    (fold(&text) == Some(*id)).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEM: &str = "ID:app-7.example-41234-1798191904567-1";

    #[test]
    fn ids_with_a_common_start_stay_apart_and_can_be_spelt_again() {
        let mut seen = std::collections::HashSet::new();
        for numbers in [
            "1:1:1:1",
            "1:1:1:2",
            "1:1:11:1",
            "1:11:1:1",
            "0:0:0:0",
            "99999:9999999:9999999:9999999999",
        ] {
            let text = format!("{STEM}:{numbers}");
            let id = fold(&text).unwrap();
            assert!(seen.insert(id));
            assert_eq!(
                unfold(&id, |key| (*key == stem_key(STEM)).then_some(STEM)),
                Some(text)
            );
            assert_eq!(unfold(&id, |_| None), None);
        }
    }

    #[test]
    fn a_connections_folder_agrees_with_the_text_or_declines() {
        let connection = format!("{STEM}:7");
        let folder = Folder::of(&connection).unwrap();
        let mut id = MessageId::default();
        id.producer.member = Member {
            session: 1,
            value: 200,
        };
        assert_eq!(folder.fold(&id), None);
        id.producer.connection = connection.as_str().into();
        for sequence in [-1, i64::MAX, 0, 70_000] {
            id.sequence = sequence;
            assert_eq!(folder.fold(&id), fold(&id.to_text()));
        }
        assert!(folder.fold(&id).is_some());
        id.text = Some("ID:other".into());
        assert_eq!(folder.fold(&id), None);
    }

    #[test]
    fn other_text_is_not_folded() {
        for text in [
            "2026:12:25:10:30",
            "ID:1:2:3",
            "ID:a:01:1:1:1",
            "ID:a:+1:1:1:1",
            "ID:a:1:1:1:",
            "ID:a:1:1:1:9223372036854775808",
        ] {
            assert_eq!(fold(text), None, "{text}");
        }
        assert_eq!(fold(&format!("ID:a:{0}:{0}:1:1", i64::MAX)), None);
    }
}
