//! Which topics a subscription's topic string covers.

use mqgate_codecs::wildcard::{Part, matches};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wildcards {
    /// As whole levels, `+` is one level and `#` any number, anywhere in the string.
    Levels,
    /// `?` is one character and `*` any number; `%` escapes them and itself.
    Characters,
    /// As whole segments between dots, `*` is one segment and `>` all that follow.
    Segments,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicFilter {
    pub text: String,
    pub wildcards: Wildcards,
}

impl TopicFilter {
    /// Whether it covers its own text and nothing else.
    pub fn is_literal(&self) -> bool {
        match self.wildcards {
            Wildcards::Levels => self
                .text
                .split('/')
                .all(|level| level != "+" && level != "#"),
            Wildcards::Segments => self
                .text
                .split('.')
                .all(|segment| segment != "*" && segment != ">"),
            Wildcards::Characters => !self.text.contains(['*', '?', '%']),
        }
    }

    pub fn covers(&self, topic: &str) -> bool {
        match self.wildcards {
            Wildcards::Levels => {
                let part = |level| match level {
                    "+" => Part::One,
                    "#" => Part::Any,
                    _ => Part::Literal(level),
                };
                matches(self.text.split('/').map(part), topic.split('/'))
            }
            Wildcards::Segments => {
                let part = |segment| match segment {
                    "*" => Part::One,
                    ">" => Part::Any,
                    _ => Part::Literal(segment),
                };
                matches(self.text.split('.').map(part), topic.split('.'))
            }
            Wildcards::Characters => {
                let mut characters = self.text.chars();
                let parts = std::iter::from_fn(move || {
                    Some(match characters.next()? {
                        '?' => Part::One,
                        '*' => Part::Any,
                        '%' => Part::Literal(characters.next().unwrap_or('%')),
                        character => Part::Literal(character),
                    })
                });
                matches(parts, topic.chars())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Wildcards::{Characters, Levels, Segments};
    use super::*;

    #[test]
    fn filters_cover_what_mq_documents() {
        for (wildcards, text, covered, others) in [
            (Levels, "a/#", &["a", "a/", "a/b/c"][..], &["ab", "b/a"][..]),
            (
                Levels,
                "#/Results",
                &["Results", "x/y/Results"],
                &["x/Results/y"],
            ),
            (Levels, "a/+/c", &["a/b/c", "a//c"], &["a/c", "a/b/b/c"]),
            (
                Levels,
                "a/#/c/#/e",
                &["a/c/e", "a/c/c/d/e"],
                &["a/e", "a/c/e/f"],
            ),
            (Levels, "USA#", &["USA#"], &["USA", "USA/x"]),
            (Levels, "#", &["", "a", "/a/"], &[]),
            (Segments, "a.*", &["a.b", "a.b/c"], &["a", "a.b.c", "a/b"]),
            (Segments, "a.>", &["a", "a.b.c"], &["ab", "b.a"]),
            (Characters, "a*z?", &["az1", "a/b/zz"], &["az", "bz1"]),
            (Characters, "50%%%*", &["50%*"], &["50%x"]),
        ] {
            let filter = TopicFilter {
                text: text.into(),
                wildcards,
            };
            covered
                .iter()
                .for_each(|topic| assert!(filter.covers(topic), "{text} {topic}"));
            others
                .iter()
                .for_each(|topic| assert!(!filter.covers(topic), "{text} {topic}"));
        }
    }
}
