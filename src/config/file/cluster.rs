//! `[cluster]`: the database that the members share, and this member's name.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use super::secrets::read_secret;
use super::security::read_peer_tls;
use super::table::Table;
use crate::config::diagnostics::{Report, quoted};
use crate::config::endpoint::{ENCODE_ADVICE, percent_decoded};
use crate::config::source::Place;
use crate::config::{HOSTS_MAX, Host, Secret, values};
use crate::store::postgres::{Database, Settings};

const PORT_DEFAULT: u16 = 5432;
const LEASE_DEFAULT: Duration = Duration::from_secs(6);
const LEASES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(600);

/// `member` overrides the table's.
pub(super) fn read(
    mut table: Table<'_>,
    (name, member): (&str, Option<&str>),
    directory: &Path,
    report: &mut Report,
) -> Option<Settings> {
    let database = database(&mut table, directory, report);
    let lease = table.read("lease", report, |text| match values::duration(text)? {
        lease if LEASES.contains(&lease) => Ok(lease),
        _ => Err(format!("{} is not from 1s to 10min", quoted(text))),
    });
    let written = table.read("member", report, values::member_name);
    let member = match member {
        Some(member) => report.accept(&Place::Flag("--member"), values::member_name(member)),
        None if table.has("member") => written,
        None => {
            let advice = "the key member is missing: give each member a name of its own, \
                here or in MQGATE_MEMBER";
            report.error(&table.place, advice);
            None
        }
    };
    // It is a valid key even where a wrong URL kept it from being read.
    table.entry("tls");
    table.finish(report);
    Some(Settings {
        database: database?,
        name: name.to_owned(),
        member: member?.value,
        lease: lease.map_or(LEASE_DEFAULT, |lease| lease.value),
    })
}

fn database(table: &mut Table<'_>, directory: &Path, report: &mut Report) -> Option<Database> {
    let password = table.password(directory, report);
    let entry = table.require_url(report)?;
    let (place, mut all) = (entry.place(), None::<Url>);
    let elements = entry.elements();
    if elements.is_empty() {
        report.error(&place, "the list has no URL");
    }
    for element in elements {
        let text = read_secret(&element, directory, report)?;
        let url = report
            .accept(&text.place, parse(text.value.expose()))?
            .value;
        all = Some(match all {
            Some(all) => report.accept(&text.place, all.with(url))?.value,
            None => url,
        });
    }
    let Url {
        mut database,
        is_tls,
    } = all?;
    if database.hosts.len() > HOSTS_MAX {
        report.error(&place, format!("a database has 1 to {HOSTS_MAX} hosts"));
    }
    match password {
        Some(password) if database.password.is_some() => {
            report.error(&password.place, "the URL has a password already");
        }
        Some(password) => database.password = Some(password.value),
        None => {}
    }
    match (is_tls, table.entry("tls")) {
        (Some(false), _) => table.refuse("tls", report, "the URL has sslmode=disable"),
        (_, Some(tls)) => database.tls = read_peer_tls(tls.table(report)?, directory, report),
        (Some(true), None) => report.error(
            &table.place,
            "TLS needs tls.ca: a PEM file of the authorities to trust, since the server's \
             certificate is always checked",
        ),
        (None, None) => {}
    }
    Some(database)
}

#[derive(PartialEq)]
struct Url {
    /// Its `tls` is still to be read.
    database: Database,
    /// `None` leaves it to whether there is a `tls`.
    is_tls: Option<bool>,
}

impl Url {
    fn with(mut self, mut other: Self) -> Result<Self, String> {
        self.database.hosts.append(&mut other.database.hosts);
        other.database.hosts.clone_from(&self.database.hosts);
        let differs = || "the URLs may differ only in host and port".to_owned();
        (self == other).then_some(self).ok_or_else(differs)
    }
}

/// As libpq writes it. No error repeats any part of it, since a password may be anywhere in it.
fn parse(text: &str) -> Result<Url, String> {
    let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
    if !["postgres", "postgresql"].contains(&&*scheme.to_ascii_lowercase()) {
        return Err("the URL must begin with postgres:// or postgresql://".into());
    }
    let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, name) = rest.split_once('/').unwrap_or((rest, ""));
    if name.contains('@') || options.contains('@') || text.contains('#') {
        return Err(format!("the URL is not valid; {ENCODE_ADVICE}"));
    }
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    if user.is_empty() {
        return Err("the URL must name the user, as in postgres://USER@HOST/DATABASE".into());
    }
    let mut is_tls = None;
    for option in options.split('&').filter(|option| !option.is_empty()) {
        match option.split_once('=').unwrap_or_default() {
            ("sslmode", "disable") => is_tls = Some(false),
            ("sslmode", "require" | "verify-ca" | "verify-full") => is_tls = Some(true),
            ("sslmode", _) => {
                let advice = "sslmode must be disable, require, verify-ca or verify-full: \
                    TLS is never optional";
                return Err(advice.into());
            }
            ("target_session_attrs", "read-write" | "primary") => {}
            _ => {
                let advice = "the URL's only options are sslmode and \
                    target_session_attrs=read-write; certificates go in tls";
                return Err(advice.into());
            }
        }
    }
    let password = Some(percent_decoded(password)?).filter(|it| !it.is_empty());
    let database = Database {
        hosts: hosts.split(',').map(host).collect::<Result<_, _>>()?,
        name: percent_decoded(if name.is_empty() { user } else { name })?,
        user: percent_decoded(user)?,
        password: password.as_deref().map(Secret::new),
        tls: None,
    };
    Ok(Url { database, is_tls })
}

fn host(text: &str) -> Result<Host, String> {
    let url = url::Url::parse(&format!("postgres://{text}"))
        .map_err(|cause| format!("the URL is not valid: {cause}"))?;
    let name = match url.host() {
        Some(url::Host::Ipv6(address)) => address.to_string(),
        Some(host) if !text.contains('%') => host.to_string(),
        _ => return Err("the URL names no host; a Unix socket cannot be used".into()),
    };
    match url.port().unwrap_or(PORT_DEFAULT) {
        0 => Err("a database cannot be at port 0".into()),
        port => Ok(Host { name, port }),
    }
}
