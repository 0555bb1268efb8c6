use std::io::{Read, Seek};

use serde_json::{Value, json};
use tracing::{info, info_span, warn};

use super::*;

const AWKWARD: &str = "a\"\\\n\r\t\0\u{1b}[31m\u{9b}\u{2028}\u{202e}é\u{301}'";

fn logged(format: Format, events: impl FnOnce()) -> String {
    let mut file = tempfile::tempfile().unwrap();
    let subscriber = subscriber(format, "trace".into(), false, file.try_clone().unwrap());
    tracing::subscriber::with_default(subscriber, events);
    let mut text = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

fn awkward_event() {
    let _span = info_span!("mq", client = %AWKWARD, plain = "of the span").entered();
    warn!(plain = AWKWARD, shown = %AWKWARD, quoted = ?AWKWARD, n = 7, "{AWKWARD}");
}

#[test]
fn no_text_can_end_a_line_or_steer_a_terminal() {
    for format in [Format::Text, Format::Json] {
        let text = logged(format, awkward_event);
        let is_raw = |it: &char| it.is_control() || ('\u{2028}'..='\u{202e}').contains(it);
        assert_eq!(
            String::from_iter(text.chars().filter(is_raw)),
            "\n",
            "{text}"
        );
        assert_eq!(text.matches("[31m").count(), 5, "{text}");
    }
}

#[test]
fn json_gives_each_value_as_it_was() {
    let mut line: Value = serde_json::from_str(&logged(Format::Json, awkward_event)).unwrap();
    let time = line.as_object_mut().unwrap().remove("timestamp").unwrap();
    assert!(humantime::parse_rfc3339(time.as_str().unwrap()).is_ok());
    let expected = json!({
        "level": "WARN", "message": AWKWARD, "plain": AWKWARD, "shown": AWKWARD, "quoted": AWKWARD,
        "n": 7, "span": "mq", "client": AWKWARD,
    });
    assert_eq!(line, expected);
}

#[test]
fn passwords_in_urls_are_masked() {
    for format in [Format::Text, Format::Json] {
        let text = logged(format, || {
            let url = "amqp://app:s3cret@x@host:5672/%2f";
            info!(url, quoted = ?url, open = "mqtt://app@hub:1883", "cannot reach {url} now");
        });
        assert!(!text.contains("s3cret"), "{text}");
        assert_eq!(text.matches("@host:5672/%2f").count(), 3, "{text}");
        for kept in ["mqtt://app@hub:1883", " now"] {
            assert!(text.contains(kept), "{text}");
        }
    }
}
