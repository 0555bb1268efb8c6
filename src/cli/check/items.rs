//! What a configuration defines, as the lines that `mqgate check` prints.

use serde_json::{Map, Value, json};

use super::Item;
use crate::broker::definitions::{
    AliasDefinition, Balance, ChannelDefinition, DeliveryRules, MessageChannel, ModelDefinition,
    QueueDefinition, TopicDefinition,
};
use crate::cli::show::escaped;
use crate::config::{Binding, Body, Config, Filter, InboundRoute, Local, OutboundRoute, Peer};
use crate::store::postgres;

pub(super) fn merged(first: Value, second: Value) -> Value {
    let fields = [first, second].into_iter().flat_map(|value| match value {
        Value::Object(fields) => fields,
        _ => Map::new(),
    });
    Value::Object(fields.collect())
}

pub(super) fn items(config: &Config) -> Vec<Item> {
    let mut items = vec![manager(config)];
    items.extend(config.cluster.as_ref().map(cluster));
    for (protocol, address) in [
        ("mq", config.listen.mq),
        ("openwire", config.listen.openwire),
        ("http", config.listen.http),
    ] {
        items.extend(address.map(|address| Item {
            kind: "listener",
            summary: format!("{protocol} on {address}"),
            fields: json!({ "protocol": protocol, "address": address }),
        }));
    }
    items.extend(config.definitions.queues.iter().map(queue));
    items.extend(config.definitions.aliases.iter().map(alias));
    items.extend(config.definitions.models.iter().map(model));
    items.extend(config.definitions.topics.iter().map(topic));
    items.extend(config.definitions.channels.iter().map(channel));
    items.extend(
        config
            .definitions
            .message_channels
            .iter()
            .map(message_channel),
    );
    items.extend(config.jndi.names().map(jndi_name));
    for peer in &config.peers {
        items.push(Item {
            kind: "peer",
            summary: format!("{} at {}", peer.name(), peer.endpoint()),
            fields: json!({ "name": peer.name(), "url": peer.endpoint().to_string() }),
        });
        items.extend(routes(peer));
    }
    items
}

fn manager(config: &Config) -> Item {
    let manager = &config.definitions.manager;
    let mode = if config.dev { " in dev mode" } else { "" };
    let place = match &config.cluster {
        Some(cluster) => cluster.database.to_string(),
        None => format!("{:?}", config.data_dir),
    };
    Item {
        kind: "manager",
        summary: format!("{}{mode}, with data in {place}", manager.name),
        fields: json!({
            "name": manager.name,
            "description": manager.description,
            "dev": config.dev,
            "data_dir": config.data_dir.to_string_lossy(),
            "dead_letter_queue": manager.dead_letter_queue,
            "max_message_length": manager.message_length_max,
            "max_uncommitted": manager.uncommitted_max,
            "max_handles": manager.handles_max,
            "history_age_seconds": manager.history.age.as_secs(),
            "history_size": manager.history.bytes,
        }),
    }
}

fn cluster(cluster: &postgres::Settings) -> Item {
    let (database, lease) = (&cluster.database, humantime::format_duration(cluster.lease));
    Item {
        kind: "cluster",
        summary: format!("member {}, with a lease of {lease}", cluster.member),
        fields: json!({
            "member": cluster.member,
            "lease": lease.to_string(),
            "url": database.to_string(),
            "user": database.user,
            "tls": database.tls.is_some(),
        }),
    }
}

fn alias((name, alias): (&String, &AliasDefinition)) -> Item {
    let (target, remote) = (&alias.target, alias.remote.as_ref());
    Item {
        kind: if remote.is_some() { "remote" } else { "alias" },
        summary: match remote {
            Some(remote) if target.is_empty() => {
                format!("{name}, for queue manager {}", remote.manager)
            }
            Some(remote) => format!("{name}, for {target} at {}", remote.manager),
            None => format!("{name}, for {target}"),
        },
        fields: json!({
            "name": name,
            "description": alias.description,
            "target": target,
            "target_is_topic": alias.target_is_topic,
            "manager": remote.map(|remote| &remote.manager),
            "transmission_queue": remote.and_then(|remote| remote.transmission_queue.as_ref()),
            "default_priority": alias.default_priority,
            "default_persistent": alias.default_persistent,
            "put_enabled": alias.put_enabled,
            "get_enabled": alias.get_enabled,
        }),
    }
}

fn model((name, model): (&String, &ModelDefinition)) -> Item {
    let Item {
        summary, fields, ..
    } = queue((name, &model.queue));
    Item {
        kind: "model",
        summary,
        fields: merged(fields, json!({ "permanent": model.permanent })),
    }
}

/// An attribute that is inherited from the topic above is null.
fn topic((name, topic): (&String, &TopicDefinition)) -> Item {
    Item {
        kind: "topic",
        summary: format!("{name}, for {:?}", topic.string),
        fields: json!({
            "name": name,
            "description": topic.description,
            "string": topic.string,
            "publish_enabled": topic.publish_enabled,
            "subscribe_enabled": topic.subscribe_enabled,
            "durable_allowed": topic.durable_allowed,
            "default_priority": topic.default_priority,
            "default_persistent": topic.default_persistent,
            "rules": topic.rules.as_ref().map(rules),
        }),
    }
}

fn queue((name, queue): (&String, &QueueDefinition)) -> Item {
    let (depth, length) = (queue.depth_max, queue.message_length_max);
    Item {
        kind: "queue",
        summary: format!("{name}, up to {depth} messages of {length} bytes"),
        fields: json!({
            "name": name,
            "description": queue.description,
            "max_depth": depth,
            "max_message_length": length,
            "default_priority": queue.default_priority,
            "default_persistent": queue.default_persistent,
            "sequence": word(queue.sequence),
            "put_enabled": queue.put_enabled,
            "get_enabled": queue.get_enabled,
            "shareable": queue.shareable,
            "default_exclusive": queue.default_exclusive,
            "backout_threshold": queue.backout_threshold,
            "backout_queue": queue.backout_queue,
            "trace": queue.trace,
            "property_control": word(queue.property_control),
            "rules": rules(&queue.rules),
        }),
    }
}

fn rules(rules: &DeliveryRules) -> Value {
    let time = |time: Option<_>| time.map(|time| humantime::format_duration(time).to_string());
    json!({
        "order_by": rules.order_by,
        "default_unit_of_order": rules.default_unit_of_order,
        "unit_of_work": rules.unit_of_work,
        "incomplete_work_expiration": time(rules.incomplete_work_expiry),
        "redelivery_delay": time(rules.redelivery_delay),
        "redelivery_limit": rules.redelivery_limit,
        "error_queue": rules.error_queue,
        "expiration_policy": word(rules.expiration_policy),
        "time_to_deliver": time(rules.time_to_deliver),
        "time_to_live": time(rules.time_to_live),
        "priority": rules.priority,
        "persistent": rules.persistent,
        "distribution": rules.distribution.map(|it| json!({
            "balance": match it.balance {
                Balance::RoundRobin => "round-robin",
                Balance::Random => "random",
            },
            "forward_delay": time(it.forward_delay),
            "prefer_local": it.prefers_local,
            "prefer_consumers": it.prefers_consumers,
        })),
        "partitioned": rules.is_partitioned,
    })
}

fn channel((name, channel): (&String, &ChannelDefinition)) -> Item {
    Item {
        kind: "channel",
        summary: name.clone(),
        fields: json!({
            "name": name,
            "description": channel.description,
            "max_message_length": channel.message_length_max,
            "heartbeat_seconds": channel.heartbeat.as_secs(),
            "shared_conversations": channel.sharing,
        }),
    }
}

fn message_channel((name, channel): (&String, &MessageChannel)) -> Item {
    let from = channel
        .queue
        .as_ref()
        .map(|queue| format!(", from {queue}"));
    Item {
        kind: channel.end.noun(),
        summary: format!("{name}{}", from.unwrap_or_default()),
        fields: json!({
            "name": name,
            "description": channel.common.description,
            "queue": channel.queue,
            "batch_size": channel.batch_size,
            "max_message_length": channel.common.message_length_max,
            "heartbeat_seconds": channel.common.heartbeat.as_secs(),
        }),
    }
}

fn jndi_name((name, binding): (&String, &Binding)) -> Item {
    let (summary, fields) = match binding {
        Binding::Queue(queue) | Binding::ImportedTopic(queue) => {
            (format!("queue {queue}"), json!({ "queue": queue }))
        }
        Binding::Topic(topic) => (format!("topic {topic}"), json!({ "topic": topic })),
        Binding::Factory(settings) => {
            let settings = settings
                .iter()
                .map(|(tag, value)| (tag.to_string(), json!(value)));
            (
                "a connection factory".to_owned(),
                json!({ "factory": Map::from_iter(settings) }),
            )
        }
    };
    Item {
        kind: "jndi",
        summary: format!("{}, for {summary}", name.escape_debug()),
        fields: merged(json!({ "name": name }), fields),
    }
}

fn routes(peer: &Peer) -> Vec<Item> {
    let name = peer.name();
    match peer {
        Peer::Amqp(peer) => {
            let sent = peer.outbound.iter().map(|route| {
                let target = &route.target;
                let to = json!({ "exchange": target.exchange, "routing_key": target.routing_key });
                outbound(route, name, to, target.declare)
            });
            let received = peer.inbound.iter().map(|route| {
                inbound(
                    route,
                    name,
                    json!({ "queue": route.source.queue }),
                    route.source.declare,
                )
            });
            sent.chain(received).collect()
        }
        Peer::Mqtt(peer) => {
            let sent = peer
                .outbound
                .iter()
                .map(|route| outbound(route, name, json!({ "topic": route.target.topic }), false));
            let received = peer
                .inbound
                .iter()
                .map(|route| inbound(route, name, json!({ "topic": route.source.filter }), false));
            sent.chain(received).collect()
        }
    }
}

fn outbound<Target>(route: &OutboundRoute<Target>, peer: &str, to: Value, declare: bool) -> Item {
    let mut from = json!({ "queue": route.queue });
    if let Some(topic) = &route.topic {
        from["topic"] = json!(topic);
    }
    let fields = json!({
        "from": from,
        "to": merged(json!({ "peer": peer }), to.clone()),
        "order": word(route.order),
        "cod": word(route.cod),
        "receipt_timeout": humantime::format_duration(route.receipt_timeout).to_string(),
        "declare": declare,
        "unroutable": word(route.unroutable),
        "poison": word(route.poison),
    });
    let start = route.topic.as_ref().unwrap_or(&route.queue);
    Item {
        kind: "route",
        summary: format!("{} -> {peer} ({})", escaped(start), address(&to)),
        fields: merged(fields, treatment(route.body, &route.filter)),
    }
}

fn inbound<Source>(route: &InboundRoute<Source>, peer: &str, from: Value, declare: bool) -> Item {
    let summary = format!(
        "{peer} ({}) -> {}",
        address(&from),
        escaped(route.local.name())
    );
    let fields = json!({
        "from": merged(json!({ "peer": peer }), from),
        "to": match &route.local {
            Local::Queue(queue) => json!({ "queue": queue }),
            Local::Topic(topic) => json!({ "topic": topic }),
        },
        "declare": declare,
    });
    Item {
        kind: "route",
        summary,
        fields: merged(fields, treatment(route.body, &route.filter)),
    }
}

fn treatment(body: Body, filter: &Filter) -> Value {
    let mut fields = match body {
        Body::Mqstr(ccsid) => json!({ "body": "mqstr", "ccsid": ccsid.0 }),
        body => json!({ "body": word(body) }),
    };
    if let Some(selector) = &filter.selector {
        fields["selector"] = json!(selector.source());
        fields["unmatched"] = json!(word(filter.unmatched));
    }
    fields
}

fn address(fields: &Value) -> String {
    let fields = fields.as_object().into_iter().flatten();
    let named = fields.filter(|(_, value)| *value != "");
    let parts: Vec<_> = named.map(|(key, value)| format!("{key} {value}")).collect();
    parts.join(", ")
}

/// A variant's name as the configuration spells it: `DeadLetter` is `dead-letter`.
fn word(variant: impl std::fmt::Debug) -> String {
    let mut word = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !word.is_empty() {
            word.push('-');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}
