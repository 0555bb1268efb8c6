//! What a queue, a topic or a template sets, and the quotas and keys that they refer to.

use std::collections::BTreeMap;

use super::values::{boolean, count, milliseconds, priority, seconds, time_to_deliver};
use super::xml::Element;
use crate::broker::definitions::{
    Balance, DeliveryRules, DeliverySequence, Distribution, ExpirationPolicy, QueueDefinition,
};
use crate::config::catalog::defined;
use crate::config::diagnostics::Report;
use crate::config::source::Placed;
use crate::config::values::{COUNT, choice};
use crate::message::MESSAGE_LENGTH_MAX;

#[derive(Clone)]
pub(super) struct Settings {
    /// A topic takes only the rules.
    pub queue: QueueDefinition,
    /// By its name in the module.
    pub error_destination: Option<Placed<String>>,
    /// The name of a quota that counts the messages of all its destinations together.
    pub shared_quota: Option<Placed<String>>,
    /// Whether other gateways may forward to its JNDI name.
    pub is_exported: bool,
}

/// WebLogic's defaults, and those of JMS for MQ clients that leave them to the queue.
impl Default for Settings {
    fn default() -> Self {
        Self {
            queue: QueueDefinition {
                depth_max: *COUNT.end(),
                message_length_max: MESSAGE_LENGTH_MAX,
                sequence: DeliverySequence::Fifo,
                default_priority: 4,
                default_persistent: true,
                ..QueueDefinition::default()
            },
            error_destination: None,
            shared_quota: None,
            is_exported: true,
        }
    }
}

struct Quota {
    messages_max: Option<u32>,
    is_shared: bool,
}

/// What a module's destinations refer to by name.
#[derive(Default)]
pub(super) struct Parts {
    templates: BTreeMap<String, Settings>,
    quotas: BTreeMap<String, Quota>,
    /// Nothing for a key that a queue cannot sort by.
    keys: BTreeMap<String, Option<DeliverySequence>>,
}

impl Parts {
    pub fn read(module: Element, report: &mut Report) -> Self {
        let mut parts = Self {
            quotas: by_name(module, "quota", report, quota),
            keys: by_name(module, "destination-key", report, sequence),
            ..Self::default()
        };
        parts.templates = by_name(module, "template", report, |template, report| {
            let mut settings = Settings::default();
            read_common(template, &mut settings, report);
            parts.read_for_queue(template, &mut settings, report);
            settings
        });
        parts
    }

    /// The destination's settings, over those of its template.
    pub fn settings(&self, destination: Element, is_queue: bool, report: &mut Report) -> Settings {
        let template = destination.read("template", report, |name| {
            defined("template", name, &self.templates)
        });
        let mut settings = template.cloned().unwrap_or_default();
        read_common(destination, &mut settings, report);
        if is_queue {
            self.read_for_queue(destination, &mut settings, report);
        }
        read_distribution(destination, &mut settings.queue.rules, report);
        settings
    }

    fn read_for_queue(&self, element: Element, settings: &mut Settings, report: &mut Report) {
        let queue = &mut settings.queue;
        if let Some(name) = element.text_at("quota", report)
            && let Some(Placed { value: quota, .. }) =
                report.accept(&name.place, defined("quota", &name.value, &self.quotas))
        {
            queue.depth_max = quota.messages_max.unwrap_or(*COUNT.end());
            settings.shared_quota =
                (quota.is_shared && queue.depth_max < *COUNT.end()).then_some(name);
        }
        if let Some(Some(length)) = element.read("maximum-message-size", report, count) {
            queue.message_length_max = length.min(MESSAGE_LENGTH_MAX);
        }
        for tag in [
            "production-paused-at-startup",
            "insertion-paused-at-startup",
        ] {
            queue.put_enabled &= element.read(tag, report, boolean) != Some(true);
        }
        if let Some(is_paused) = element.read("consumption-paused-at-startup", report, boolean) {
            queue.get_enabled = !is_paused;
        }
        let keys = element.children(&["destination-key"]);
        for (rank, name) in keys.iter().filter_map(|key| key.text()).enumerate() {
            let key = report.accept(
                &name.place,
                defined("destination key", &name.value, &self.keys),
            );
            match key.map(|key| *key.value) {
                Some(Some(sequence)) if rank == 0 => queue.sequence = sequence,
                None | Some(Some(DeliverySequence::Fifo)) => {}
                Some(_) => report.warn(
                    &name.place,
                    "this key has no effect: a queue sorts only by arrival, or first by descending JMSPriority",
                ),
            }
        }
    }
}

fn by_name<T>(
    module: Element,
    tag: &str,
    report: &mut Report,
    read: impl Fn(Element, &mut Report) -> T,
) -> BTreeMap<String, T> {
    let mut found = BTreeMap::new();
    for element in module.children(&[tag]) {
        let value = read(element, report);
        if let Some(name) = element.name(report)
            && found.insert(name.value, value).is_some()
        {
            report.error(&name.place, format!("another <{tag}> has this name"));
        }
    }
    found
}

fn quota(element: Element, report: &mut Report) -> Quota {
    Quota {
        messages_max: element.read("messages-maximum", report, count).flatten(),
        is_shared: element.read("shared", report, boolean).unwrap_or(true),
    }
}

fn sequence(key: Element, report: &mut Report) -> Option<DeliverySequence> {
    // The type matters only for an application's property.
    key.find("key-type", report);
    let orders = [("Ascending", false), ("Descending", true)];
    let descends = key.read("sort-order", report, |text| choice(text, &orders));
    let property = key.text_at("property", report).map(|name| name.value);
    match (property.as_deref(), descends.unwrap_or(false)) {
        (Some("JMSPriority"), true) => Some(DeliverySequence::Priority),
        (None | Some("JMSMessageID"), false) => Some(DeliverySequence::Fifo),
        _ => None,
    }
}

/// What is absent, empty or -1 stays as the template has it.
fn read_common(element: Element, settings: &mut Settings, report: &mut Report) {
    let rules = &mut settings.queue.rules;
    if let Some(overrides) = element.find("delivery-params-overrides", report) {
        read_overrides(overrides, rules, report);
    }
    if let Some(failure) = element.find("delivery-failure-params", report) {
        let limit = failure.read("redelivery-limit", report, count).flatten();
        rules.redelivery_limit = limit.or(rules.redelivery_limit);
        let policies = [
            ("Discard", ExpirationPolicy::Discard),
            ("Log", ExpirationPolicy::Log),
            ("Redirect", ExpirationPolicy::Redirect),
        ];
        let policy = failure.read("expiration-policy", report, |text| choice(text, &policies));
        rules.expiration_policy = policy.unwrap_or(rules.expiration_policy);
        if let Some(name) = failure.text_at("error-destination", report) {
            settings.error_destination = Some(name);
        }
    }
    let is_ordered = element.read("default-unit-of-order", report, boolean);
    rules.default_unit_of_order = is_ordered.unwrap_or(rules.default_unit_of_order);
    let handling = [("PassThrough", false), ("SingleMessageDelivery", true)];
    let assembles = element.read("unit-of-work-handling-policy", report, |text| {
        choice(text, &handling)
    });
    rules.unit_of_work = assembles.unwrap_or(rules.unit_of_work);
    let expiry = element.read("incomplete-work-expiration-time", report, milliseconds);
    rules.incomplete_work_expiry = expiry.flatten().or(rules.incomplete_work_expiry);
    let exports = [("All", true), ("None", false)];
    let is_exported = element.read("saf-export-policy", report, |text| choice(text, &exports));
    settings.is_exported = is_exported.unwrap_or(settings.is_exported);
}

fn read_distribution(element: Element, rules: &mut DeliveryRules, report: &mut Report) {
    if element.tag().starts_with("uniform-distributed-") {
        // A unit has one home whichever is asked for.
        for routing in ["Hash", "PathService"] {
            element.accept_only("unit-of-order-routing", routing);
        }
    }
    if element.tag() == "uniform-distributed-queue" {
        element.accept_only("reset-delivery-count-on-forward", "false");
        let policies = [
            ("Round-Robin", Balance::RoundRobin),
            ("Random", Balance::Random),
        ];
        let balance = element.read("load-balancing-policy", report, |text| {
            choice(text, &policies)
        });
        rules.distribution = Some(Distribution {
            balance: balance.unwrap_or(Balance::RoundRobin),
            // WebLogic's default is never to forward.
            forward_delay: element.read("forward-delay", report, seconds).flatten(),
            ..Distribution::default()
        });
    } else if element.tag() == "uniform-distributed-topic" {
        element.accept_only("load-balancing-policy", "Round-Robin");
        let policies = [("Replicated", false), ("Partitioned", true)];
        let is_partitioned =
            element.read("forwarding-policy", report, |text| choice(text, &policies));
        rules.is_partitioned = is_partitioned.unwrap_or(false);
    }
}

fn read_overrides(overrides: Element, rules: &mut DeliveryRules, report: &mut Report) {
    let delay = overrides.read("time-to-deliver", report, time_to_deliver);
    rules.time_to_deliver = delay.flatten().or(rules.time_to_deliver);
    for (tag, time) in [
        ("time-to-live", &mut rules.time_to_live),
        ("redelivery-delay", &mut rules.redelivery_delay),
    ] {
        *time = overrides
            .read(tag, report, milliseconds)
            .flatten()
            .or(*time);
    }
    rules.priority = overrides
        .read("priority", report, priority)
        .flatten()
        .or(rules.priority);
    let modes = [
        ("Persistent", Some(true)),
        ("Non-Persistent", Some(false)),
        ("No-Delivery", None),
    ];
    let mode = overrides.read("delivery-mode", report, |text| choice(text, &modes));
    rules.persistent = mode.flatten().or(rules.persistent);
}
