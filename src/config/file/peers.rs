//! Peers: where they are, and what their protocols allow.

use std::collections::BTreeMap;
use std::path::Path;

use super::secrets::read_secret;
use super::security::read_peer_tls;
use super::table::{Entry, Table};
use crate::config::diagnostics::Report;
use crate::config::endpoint::Url;
use crate::config::{Endpoint, HOSTS_MAX, Peer, PeerOf, Protocol, values};

const VERSIONS: &[(&str, Protocol)] = &[("5", Protocol::Mqtt), ("3.1.1", Protocol::Mqtt311)];
/// Whether the body is bare.
const ENVELOPES: &[(&str, bool)] = &[("json", false), ("none", true)];

/// A peer whose own settings are wrong is `None`, so that its routes do not call it undefined.
pub(super) type Peers = BTreeMap<String, Option<Peer>>;

pub(super) fn read(root: &mut Table<'_>, directory: &Path, report: &mut Report) -> Peers {
    let tables = root.entry("peers").and_then(|entry| entry.table(report));
    let entries = tables.iter().flat_map(Table::entries);
    entries
        .map(|entry| (entry.key.to_owned(), peer(&entry, directory, report)))
        .collect()
}

fn peer(entry: &Entry<'_>, directory: &Path, report: &mut Report) -> Option<Peer> {
    fn unrouted<T, S>(name: String, endpoint: Endpoint) -> PeerOf<T, S> {
        PeerOf {
            name,
            endpoint,
            outbound: Vec::new(),
            inbound: Vec::new(),
        }
    }
    let name = report.accept(&entry.key_place, values::peer_name(entry.key));
    let mut table = entry.table(report)?;
    let endpoint = endpoint(&mut table, directory, report);
    // These are valid keys even where a wrong URL kept them from being read.
    for key in ["tls", "version"] {
        table.entry(key);
    }
    table.finish(report);
    let (name, endpoint) = (name?.value, endpoint?);
    Some(match endpoint.protocol {
        Protocol::Amqp => Peer::Amqp(unrouted(name, endpoint)),
        Protocol::Mqtt | Protocol::Mqtt311 => Peer::Mqtt(unrouted(name, endpoint)),
    })
}

fn endpoint(table: &mut Table<'_>, directory: &Path, report: &mut Report) -> Option<Endpoint> {
    let password = table.password(directory, report);
    let Url {
        mut endpoint,
        is_tls,
    } = urls(table.require_url(report)?, directory, report)?;
    match (password, &mut endpoint.login) {
        (None, _) => {}
        (Some(password), None) => report.error(
            &password.place,
            "the URL must name the user, as in amqp://USER@HOST",
        ),
        (Some(password), Some(login)) if !login.password.expose().is_empty() => {
            report.error(&password.place, "the URL has a password already")
        }
        (Some(password), Some(login)) => login.password = password.value,
    }
    if endpoint.protocol == Protocol::Amqp {
        table.refuse("version", report, "only an MQTT peer has a version");
    } else if table.has("version") {
        let version = table.read("version", report, |text| values::choice(text, VERSIONS));
        endpoint.protocol = version?.value;
    }
    match (is_tls, table.entry("tls")) {
        (true, Some(tls)) => endpoint.tls = read_peer_tls(tls.table(report)?, directory, report),
        (true, None) => report.error(
            &table.place,
            "TLS needs tls.ca: a PEM file of the authorities to trust, such as the system's \
             /etc/ssl/certs/ca-certificates.crt",
        ),
        (false, _) => table.refuse(
            "tls",
            report,
            "for TLS, the URL begins with amqps:// or mqtts://",
        ),
    }
    Some(endpoint)
}

/// One URL or a list, as one with all the hosts.
fn urls(entry: Entry<'_>, directory: &Path, report: &mut Report) -> Option<Url> {
    let (place, elements) = (entry.place(), entry.elements());
    if !(1..=HOSTS_MAX).contains(&elements.len()) {
        report.error(&place, format!("a peer has 1 to {HOSTS_MAX} URLs"));
    }
    let mut all: Option<Url> = None;
    for element in elements {
        let url = read_secret(&element, directory, report).and_then(|text| {
            let url = match (text.value.expose().parse(), &all) {
                (Ok(url), Some(first)) if !first.agrees_with(&url) => {
                    Err("a peer's URLs may differ only in host and port".to_owned())
                }
                (url, _) => url,
            };
            report.accept(&text.place, url)
        });
        match (url, &mut all) {
            (Some(url), Some(all)) => all.endpoint.hosts.extend(url.value.endpoint.hosts),
            (Some(url), None) => all = Some(url.value),
            (None, _) => {}
        }
    }
    all
}

/// MQTT 3.1.1 has no properties and cannot refuse a message, and a route to it must face both.
pub(super) fn is_bare_to(peer: Option<&Peer>, route: &mut Table<'_>, report: &mut Report) -> bool {
    if !is_311(peer, "coa", route, report) {
        return is_bare_from(peer, route, report);
    }
    for (key, advice) in [
        (
            "envelope",
            "MQTT 3.1.1 has no properties: choose envelope = \"json\" to keep them, or \"none\" to send the body alone",
        ),
        (
            "coa",
            "an MQTT 3.1.1 broker also acknowledges a message that it denies or has no subscriber for: write coa = \"puback\" to accept that as its arrival",
        ),
    ] {
        if !route.has(key) {
            report.error(&route.place, advice);
        }
    }
    route.read("coa", report, |text| {
        values::choice(text, &[("puback", ())])
    });
    is_bare_from(peer, route, report)
}

pub(super) fn is_bare_from(
    peer: Option<&Peer>,
    route: &mut Table<'_>,
    report: &mut Report,
) -> bool {
    is_311(peer, "envelope", route, report) && {
        let choice = route.read("envelope", report, |text| values::choice(text, ENVELOPES));
        choice.is_none_or(|is_bare| is_bare.value)
    }
}

/// Refuses `key` for any other peer.
fn is_311(
    peer: Option<&Peer>,
    key: &'static str,
    route: &mut Table<'_>,
    report: &mut Report,
) -> bool {
    let protocol = peer.map(|peer| peer.endpoint().protocol);
    if protocol.is_some_and(|protocol| protocol != Protocol::Mqtt311) {
        route.refuse(
            key,
            report,
            format!("{key} applies only to a peer with version = \"3.1.1\""),
        );
    }
    protocol == Some(Protocol::Mqtt311)
}
