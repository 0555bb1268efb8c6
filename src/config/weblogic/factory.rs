//! A connection factory's settings.

use super::directory::XA_ENABLED;
use super::values::{boolean, number};
use super::xml::Element;
use crate::config::diagnostics::Report;
use crate::config::values::choice;

#[derive(Clone, Copy)]
enum Kind {
    Number(i64, i64),
    OneOf(&'static [&'static str]),
    Boolean,
    Text,
}

const DELIVERY: &str = "default-delivery-params";
const CLIENT: &str = "client-params";
const TIME: Kind = Kind::Number(0, i64::MAX);
const TIME_OR_EVER: Kind = Kind::Number(-1, i64::MAX);
const JAVA_INT_MAX: i64 = i32::MAX as i64;

const SETTINGS: [(&str, &str, Kind); 14] = [
    (
        DELIVERY,
        "default-delivery-mode",
        Kind::OneOf(&["Persistent", "Non-Persistent"]),
    ),
    (DELIVERY, "default-time-to-deliver", TIME_OR_EVER),
    (DELIVERY, "default-time-to-live", TIME),
    (DELIVERY, "default-priority", Kind::Number(0, 9)),
    (DELIVERY, "default-redelivery-delay", TIME),
    (DELIVERY, "send-timeout", TIME),
    (
        DELIVERY,
        "default-compression-threshold",
        Kind::Number(0, JAVA_INT_MAX),
    ),
    (DELIVERY, "default-unit-of-order", Kind::Text),
    (CLIENT, "client-id", Kind::Text),
    (CLIENT, "messages-maximum", Kind::Number(-1, JAVA_INT_MAX)),
    (
        CLIENT,
        "reconnect-policy",
        Kind::OneOf(&["none", "producer", "all"]),
    ),
    (CLIENT, "reconnect-blocking-millis", TIME_OR_EVER),
    (CLIENT, "total-reconnect-period-millis", TIME_OR_EVER),
    ("transaction-params", XA_ENABLED, Kind::Boolean),
];

impl Kind {
    /// In the one spelling that the adapter knows.
    fn check(self, text: &str) -> Result<String, String> {
        Ok(match self {
            Self::Number(least, most) => number(text, least, most)?.to_string(),
            Self::OneOf(words) => {
                let choices: Vec<_> = words.iter().map(|word| (*word, *word)).collect();
                choice(text, &choices)?.to_owned()
            }
            Self::Boolean => boolean(text)?.to_string(),
            Self::Text => text.to_owned(),
        })
    }
}

pub(super) fn settings(factory: Element, report: &mut Report) -> Vec<(&'static str, String)> {
    if let Some(client) = factory.find(CLIENT, report) {
        client.accept_only("client-id-policy", "Restricted");
        client.accept_only("subscription-sharing-policy", "Exclusive");
        client.accept_only("acknowledge-policy", "All");
        client.accept_only("synchronous-prefetch-mode", "disabled");
    }
    // A queue's own settings say how it is spread, for all of its producers.
    if let Some(balancing) = factory.find("load-balancing-params", report) {
        balancing.accept_only("load-balancing-enabled", "true");
        balancing.accept_only("server-affinity-enabled", "false");
    }
    let values = SETTINGS.iter().filter_map(|(group, tag, kind)| {
        let value = factory
            .find(group, report)?
            .read(tag, report, |text| kind.check(text))?;
        Some((*tag, value))
    });
    values.collect()
}
