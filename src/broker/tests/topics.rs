//! Publishing and subscribing.

use std::sync::Arc;

use mqgate_codecs::jms::Selector;

use crate::broker::{Subscribe, TopicName, Wants, Wildcards};

/// Creates it, or resumes it.
pub fn durable(name: &str, topic: &str, selector: &str) -> Subscribe {
    Subscribe {
        name: Some(name.into()),
        may_create: true,
        may_resume: true,
        alters: false,
        durable: true,
        shared: false,
        topic: TopicName {
            object: String::new(),
            string: topic.into(),
        },
        wildcards: Wildcards::Levels,
        selector: (!selector.is_empty()).then(|| Arc::new(Selector::parse(selector).unwrap())),
        destination: None,
        correlation_id: None,
        user_data: String::new(),
        wants: Wants::RetainedAndNew,
    }
}
