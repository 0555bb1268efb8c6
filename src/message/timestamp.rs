//! A moment, as a plain value. Nothing here reads a clock.

use std::fmt;
use std::ops::Add;
use std::time::Duration;

use jiff::tz::TimeZone;
use mqgate_codecs::Chars;
use mqgate_codecs::mq::{ApplicationType, Origin};
use serde::{Deserialize, Serialize};

/// Milliseconds since 1970, UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// Zero if `later` has passed.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0))
    }

    /// The origin context of a message that a program puts at this moment.
    pub fn origin(self, application_type: ApplicationType, application_name: Chars<28>) -> Origin {
        let civil = TimeZone::UTC.to_datetime(self.to_jiff());
        let pairs = |pairs: [i16; 4]| {
            let digit = |index: usize| pairs[index / 2] / [10, 1][index % 2] % 10;
            Chars(std::array::from_fn(|index| b'0' + digit(index) as u8))
        };
        let (year, hundredths) = (civil.year(), civil.millisecond() / 10);
        Origin {
            application_type,
            application_name,
            date: pairs([
                year / 100,
                year % 100,
                civil.month().into(),
                civil.day().into(),
            ]),
            time: pairs([
                civil.hour().into(),
                civil.minute().into(),
                civil.second().into(),
                hundredths,
            ]),
        }
    }

    /// When an origin context says that its message was put.
    pub fn of_origin(origin: &Origin) -> Option<Self> {
        let time = origin.time.text();
        let text = format!(
            "{}T{}.{}Z",
            origin.date.text(),
            time.get(..6)?,
            time.get(6..)?
        );
        text.parse::<jiff::Timestamp>()
            .ok()?
            .as_millisecond()
            .try_into()
            .ok()
            .map(Self)
    }

    fn to_jiff(self) -> jiff::Timestamp {
        let milliseconds = i64::try_from(self.0).unwrap_or(i64::MAX);
        jiff::Timestamp::from_millisecond(milliseconds).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(
            self.0
                .saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)),
        )
    }
}

/// RFC 3339.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.to_jiff())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_holds_the_time_to_a_hundredth() {
        let origin = Timestamp(1_798_191_904_567).origin(ApplicationType::JAVA, Chars::BLANK);
        assert_eq!(
            (origin.date.text().as_str(), origin.time.text().as_str()),
            ("20261225", "09450456")
        );
        assert_eq!(
            Timestamp::of_origin(&origin),
            Some(Timestamp(1_798_191_904_560))
        );
        assert_eq!(Timestamp::of_origin(&Origin::default()), None);
    }
}
