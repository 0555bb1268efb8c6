//! What `mqgate status` and the console's overview show.

use axum::Json;

use super::login::Caller;
use super::{api, clients, units, view};
use crate::broker::{Broker, Family, Rights};

pub(super) fn may_see(broker: &Broker, user: &str, queue: &str) -> bool {
    let has = |right| {
        broker
            .authorize_object(user, Family::Queue, queue, right)
            .is_ok()
    };
    has(Rights::INQ) || has(Rights::DSP)
}

/// Each part is left out for a user who may not see it.
pub(super) async fn show(Caller { admin, user }: Caller) -> Json<api::Status> {
    let channels = admin
        .commands
        .channels
        .statuses()
        .into_iter()
        .map(|channel| api::Channel {
            name: channel.name,
            kind: channel.end.noun().to_owned(),
            partner: Some(channel.activity.partner).filter(|name| !name.is_empty()),
            queue: channel.queue,
            state: channel.activity.phase.keyword().to_lowercase(),
            messages: channel.activity.messages,
            in_doubt: channel.in_doubt.map_or(0, |(_, count)| count),
            last_error: channel.activity.last_error,
        });
    let ready = admin.check_ready().is_ok();
    Json(admin.engine.with(|broker| {
        let may_see = |queue: &str| may_see(broker, &user, queue);
        let role = broker.role_of(&user);
        let sees_all = role.is_some();
        let routes = admin
            .commands
            .routes
            .routes()
            .into_iter()
            .filter(|_| sees_all);
        let queues = broker
            .queue_statuses()
            .into_iter()
            .filter(|queue| may_see(&queue.name))
            .map(|queue| api::Queue {
                name: queue.name,
                depth: queue.depth,
                max_depth: queue.depth_max,
                input_handles: queue.input_handles,
                output_handles: queue.output_handles,
                arrived: queue.totals.arrived,
                removed: queue.totals.removed,
                oldest_age_seconds: queue.oldest_age.map(|age| age.as_secs()),
            });
        let (units, stalled_units) = if sees_all {
            units::stalled(broker)
        } else {
            Default::default()
        };
        let (clients, connected_clients) = if sees_all {
            clients::connected(broker)
        } else {
            Default::default()
        };
        api::Status {
            members: (broker.members().into_iter())
                .map(|it| view::member(it, may_see))
                .collect(),
            clients,
            connected_clients,
            dead_letter_queue: (broker.manager().dead_letter_queue.clone())
                .filter(|name| may_see(name)),
            role: role.map(|role| role.name().to_owned()),
            units,
            stalled_units,
            name: broker.manager().name.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ready,
            awaited_receipts: broker.awaited_receipts(),
            queues: queues.collect(),
            routes: routes.map(view::route).collect(),
            channels: channels.filter(|_| sees_all).collect(),
        }
    }))
}
