//! Warns of reports that would have no way home. A broker without a store answers the questions,
//! so the warnings follow the very rules that apply at run time.

use std::collections::{BTreeMap, BTreeSet};

use super::diagnostics::{Report, quoted};
use super::source::Place;
use crate::broker::definitions::{ChannelEnd, Definitions};
use crate::broker::rights::Holder;
use crate::broker::{Broker, Limits, ObjectKind, Recovery, Rights};
use crate::message::{Address, Timestamp};
use crate::store::StoreId;

pub(super) fn check(
    definitions: &Definitions,
    places: &BTreeMap<String, Place>,
    channel_places: &BTreeMap<String, Place>,
    report: &mut Report,
) {
    let recovery = Recovery::new(definitions, &BTreeMap::new(), Limits::default());
    let Ok(broker) = recovery.finish(StoreId(0), Timestamp(0)) else {
        return;
    };
    let mut partners = BTreeSet::new();
    for (name, alias) in &definitions.aliases {
        let (Some(remote), Some(place)) = (&alias.remote, places.get(name)) else {
            continue;
        };
        let is_manager_alias = alias.target.is_empty();
        // A remote queue that names this manager, or an alias of it, serves as a reply-to alias.
        let names_this = |manager: &str| {
            broker
                .check_address(&anywhere_at(manager, definitions))
                .is_ok_and(|found| found.queue == any_queue(definitions))
        };
        if names_this(&remote.manager) {
            continue;
        }
        let address = if is_manager_alias {
            anywhere_at(name, definitions)
        } else {
            Address::local(name)
        };
        if let Err(refusal) = broker.check_address(&address) {
            report.warn(place, format!("{} leads nowhere: {refusal}", quoted(name)));
        } else if !is_manager_alias && partners.insert(&remote.manager) {
            check_partner(&broker, definitions, &remote.manager, place, report);
        }
    }
    check_users(&broker, definitions, places, report);
    check_receivers(&broker, definitions, channel_places, report);
}

/// The name of some local queue.
fn any_queue(definitions: &Definitions) -> &str {
    let mut queues = definitions
        .queues
        .iter()
        .filter(|(_, queue)| !queue.is_transmission);
    queues.next().map_or("", |(name, _)| name)
}

fn anywhere_at(manager: &str, definitions: &Definitions) -> Address {
    Address {
        queue: any_queue(definitions).to_owned(),
        manager: manager.to_owned(),
    }
}

/// A partner's messages name it as their reply manager, whatever our remote queues are called.
fn check_partner(
    broker: &Broker,
    definitions: &Definitions,
    partner: &str,
    place: &Place,
    report: &mut Report,
) {
    if let Err(refusal) = broker.check_address(&anywhere_at(partner, definitions)) {
        let remedy = format!("DEFINE QREMOTE('{partner}') RQMNAME('{partner}') XMITQ(...)");
        report.warn(place, format!("reports and replies for {} have no way home: {refusal}; an alias gives them one: {remedy}", quoted(partner)));
    }
}

/// A COA for a partner is put as the receiver's user, on a transmission queue.
fn check_receivers(
    broker: &Broker,
    definitions: &Definitions,
    places: &BTreeMap<String, Place>,
    report: &mut Report,
) {
    let channels = definitions
        .message_channels
        .iter()
        .filter(|(_, channel)| channel.end == ChannelEnd::Receiver);
    for (name, channel) in channels {
        let (Some(user), Some(place)) = (&channel.common.user, places.get(name)) else {
            continue;
        };
        let ways = definitions
            .queues
            .iter()
            .filter(|(_, queue)| queue.is_transmission);
        let refusals: Option<Vec<_>> = ways
            .map(|(way, _)| {
                broker
                    .check_report_path(&Address::local(way), Some(user))
                    .err()
            })
            .collect();
        if let Some(refusal) = refusals.iter().flatten().next() {
            report.warn(
                place,
                format!("the COAs of this receiver would be dead-lettered: {refusal}"),
            );
        }
    }
}

/// A user who sends and receives needs a queue that its reports may be put to.
fn check_users(
    broker: &Broker,
    definitions: &Definitions,
    places: &BTreeMap<String, Place>,
    report: &mut Report,
) {
    let authority = &definitions.authority;
    let principals = authority.records.keys().filter_map(|holder| match holder {
        Holder::User(user) => Some(user),
        Holder::Group(_) => None,
    });
    for user in principals
        .chain(authority.groups.keys())
        .collect::<BTreeSet<_>>()
    {
        let may = |name: &&String, rights| {
            broker
                .authorize_user(user, ObjectKind::Queue, name, rights)
                .is_ok()
        };
        let names = || definitions.queues.keys().chain(definitions.aliases.keys());
        let replies: Vec<_> = names().filter(|name| may(name, Rights::GET)).collect();
        let refusals: Option<Vec<_>> = replies
            .iter()
            .map(|name| {
                broker
                    .check_report_path(&Address::local(name), Some(user))
                    .err()
            })
            .collect();
        let first = replies
            .iter()
            .zip(refusals.into_iter().flatten())
            .find_map(|(name, refusal)| Some((places.get(*name)?, refusal)));
        if let Some((place, refusal)) =
            first.filter(|_| names().any(|name| may(&name, Rights::PUT)))
        {
            report.warn(place, format!("reports that {} asks for would be dead-lettered: {refusal}, and likewise on every queue that it can read", quoted(user)));
        }
    }
}
