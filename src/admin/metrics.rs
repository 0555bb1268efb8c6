//! `/metrics`, in Prometheus's text format. A user sees of it what the status would show.
//!
//! Every name and label here is public for good, and docs/monitoring.md lists them.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::login::Caller;
use super::status::may_see;
use crate::bridges::channel::{Channels, Phase};
use crate::bridges::{Direction, RouteStatus, State};
use crate::broker::{Broker, QueueStatus};
use crate::engine::SyncTimes;

const MEDIA_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn scrape(Caller { admin, user }: Caller) -> impl IntoResponse {
    let mut page = Page::default();
    let sees_all = admin.engine.with(|broker| {
        let sees_all = broker.role_of(&user).is_some();
        let mut queues = broker.queue_statuses();
        queues.retain(|queue| may_see(broker, &user, &queue.name));
        // A series for each would outlive its queue in Prometheus, and their number has no end.
        let (dynamic, named): (Vec<_>, _) = queues.into_iter().partition(|it| it.is_dynamic);
        page.gateway(broker, &user);
        page.queues(&named);
        page.dynamic_queues(&dynamic);
        if sees_all {
            page.units(broker, &named);
            page.routes(broker, &admin.commands.routes.routes());
            page.connections(broker);
            page.members(broker);
        }
        sees_all
    });
    if sees_all {
        page.channels(&admin.commands.channels);
        page.syncs(&admin.engine.sync_times());
    }
    ([(CONTENT_TYPE, MEDIA_TYPE)], page.text)
}

#[derive(Default)]
struct Page {
    text: String,
    /// The metric that samples are added to.
    name: &'static str,
}

impl Page {
    fn gateway(&mut self, broker: &Broker, user: &str) {
        let (name, version) = (&*broker.manager().name, env!("CARGO_PKG_VERSION"));
        self.metric(
            "info",
            "The queue manager's name and the gateway's version.",
        )
        .sample(&[("name", name), ("version", version)], 1);
        self.metric("ready", "1 if the gateway can store messages.")
            .sample(&[], u8::from(broker.check_room().is_ok()));
        self.metric(
            "awaited_receipts",
            "Confirmed messages whose COD waits for a receipt.",
        )
        .sample(&[], broker.awaited_receipts());
        if let Some(queue) =
            (broker.dead_letter_status()).filter(|it| may_see(broker, user, &it.name))
        {
            self.metric("dead_letters", "Messages on the dead-letter queue.")
                .sample(&[], queue.depth);
        }
    }

    fn queues(&mut self, queues: &[QueueStatus]) {
        let mut each = |name, help, value: fn(&QueueStatus) -> u64| {
            self.metric(name, help);
            for queue in queues {
                self.sample(&[("queue", &queue.name)], value(queue));
            }
        };
        each(
            "queue_depth",
            "Messages, with uncommitted puts and gets.",
            |it| it.depth.into(),
        );
        each("queue_max_depth", "The depth at which puts fail.", |it| {
            it.depth_max.into()
        });
        each(
            "queue_oldest_age_seconds",
            "How long the oldest message has waited.",
            age,
        );
        each(
            "queue_input_handles",
            "How often it is open for getting.",
            |it| it.input_handles.into(),
        );
        each(
            "queue_arrived_total",
            "Committed puts, and messages found at the start.",
            |it| it.totals.arrived,
        );
        each(
            "queue_removed_total",
            "Messages that have left, for any cause.",
            |it| it.totals.removed,
        );
    }

    fn dynamic_queues(&mut self, queues: &[QueueStatus]) {
        let depth: u64 = queues.iter().map(|queue| u64::from(queue.depth)).sum();
        self.metric(
            "dynamic_queues",
            "Temporary and other queues that have no series of their own.",
        )
        .sample(&[], queues.len());
        self.metric("dynamic_queue_messages", "Messages on all dynamic queues.")
            .sample(&[], depth);
    }

    fn units(&mut self, broker: &Broker, queues: &[QueueStatus]) {
        self.metric(
            "blocked_units",
            "Units of order or of work that cannot go on.",
        );
        for queue in queues.iter().filter(|queue| queue.depth > 0) {
            let obstacles = broker.obstacles(&queue.name);
            for (state, count) in totals(obstacles.map(|it| (it.name(), 1))) {
                self.sample(&[("queue", &queue.name), ("state", state)], count);
            }
        }
    }

    /// Routes from one peer to one queue have the same labels, and so are added up.
    fn routes(&mut self, broker: &Broker, routes: &[RouteStatus]) {
        fn labels(route: &RouteStatus) -> [(&str, &str); 3] {
            [
                ("peer", &route.peer),
                ("direction", route.direction.name()),
                ("queue", route.queue.as_deref().unwrap_or_default()),
            ]
        }
        self.metric("route_state", "Routes that are in this state.");
        let states = routes.iter().flat_map(|route| {
            State::ALL.map(|state| {
                (
                    (labels(route), state.name()),
                    u64::from(route.state == state),
                )
            })
        });
        for (([peer, direction, queue], state), count) in totals(states) {
            self.sample(&[peer, direction, queue, ("state", state)], count);
        }
        self.metric(
            "route_forwarded_total",
            "Messages that the route has passed on.",
        );
        for (labels, count) in totals(routes.iter().map(|it| (labels(it), it.forwarded))) {
            self.sample(&labels, count);
        }
        let outbound = routes
            .iter()
            .filter(|it| it.direction == Direction::Outbound);
        let backlogs = BTreeMap::from_iter(outbound.filter_map(|route| {
            Some((
                labels(route),
                broker.named_queue_status(route.queue.as_deref()?)?,
            ))
        }));
        self.metric(
            "route_lag_messages",
            "Messages that the peer has yet to confirm.",
        );
        for (labels, queue) in &backlogs {
            self.sample(labels, queue.depth);
        }
        self.metric(
            "route_lag_seconds",
            "How long the oldest unconfirmed message has waited.",
        );
        for (labels, queue) in &backlogs {
            self.sample(labels, age(queue));
        }
    }

    /// A partner chooses its own name, so that is no label.
    fn channels(&mut self, channels: &Channels) {
        self.metric("channel_running", "Running instances of a message channel.");
        let statuses = channels.statuses().into_iter();
        let running = statuses.map(|it| (it.name, u64::from(it.activity.phase == Phase::Running)));
        for (name, count) in totals(running) {
            self.sample(&[("channel", &name)], count);
        }
    }

    fn connections(&mut self, broker: &Broker) {
        self.metric("connections", "Open connections of applications.");
        let all = broker.applications().into_iter();
        for (protocol, count) in
            totals(all.map(|(it, status)| (it.protocol, status.connections as u64)))
        {
            self.sample(&[("protocol", protocol)], count);
        }
    }

    fn members(&mut self, broker: &Broker) {
        let members = broker.members();
        if !members.is_empty() {
            self.metric(
                "cluster_members",
                "Members that renew their leases on time.",
            )
            .sample(&[], members.iter().filter(|it| !it.is_late).count());
        }
    }

    fn syncs(&mut self, times: &SyncTimes) {
        self.metric(
            "sync_wait_seconds",
            "How long the oldest unsynced commit has waited.",
        )
        .sample(&[], times.wait.as_secs_f64());
        let help = "From a commit's submission to the journal until it is durable.";
        self.declare("sync_duration_seconds", "histogram", help);
        for (bound, count) in times.buckets() {
            self.line(
                "_bucket",
                &[("le", &bound.as_secs_f64().to_string())],
                count,
            );
        }
        self.line("_bucket", &[("le", "+Inf")], times.count);
        self.line("_sum", &[], times.sum.as_secs_f64());
        self.line("_count", &[], times.count);
    }

    fn metric(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.declare(name, kind, help);
        self
    }

    fn declare(&mut self, name: &'static str, kind: &str, help: &str) {
        self.name = name;
        _ = writeln!(
            self.text,
            "# HELP mqgate_{name} {help}\n# TYPE mqgate_{name} {kind}"
        );
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.line("", labels, value);
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        self.text.extend(["mqgate_", self.name, suffix]);
        for (index, (name, text)) in labels.iter().enumerate() {
            self.text
                .extend([if index == 0 { "{" } else { "," }, name, "=\""]);
            for character in text.chars() {
                match character {
                    '\\' | '"' => self.text.extend(['\\', character]),
                    '\n' => self.text.push_str("\\n"),
                    _ => self.text.push(character),
                }
            }
            self.text.push('"');
        }
        self.text.extend((!labels.is_empty()).then_some('}'));
        _ = writeln!(self.text, " {value}");
    }
}

fn age(queue: &QueueStatus) -> u64 {
    queue.oldest_age.unwrap_or_default().as_secs()
}

fn totals<K: Ord>(amounts: impl Iterator<Item = (K, u64)>) -> BTreeMap<K, u64> {
    let mut totals = BTreeMap::new();
    for (key, amount) in amounts {
        *totals.entry(key).or_default() += amount;
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_end_its_value_or_its_line() {
        let mut page = Page {
            name: "x",
            ..Page::default()
        };
        page.sample(&[("a", "\\\"} 7\nup é"), ("b", "")], 1);
        assert_eq!(page.text, "mqgate_x{a=\"\\\\\\\"} 7\\nup é\",b=\"\"} 1\n");
    }
}
