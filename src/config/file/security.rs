//! `[users]` and `[tls]`, and the secret files that they name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::secrets::PASSWORD;
use super::table::{Entry, Table};
use crate::broker::Role;
use crate::config::catalog::Catalog;
use crate::config::diagnostics::Report;
use crate::config::secrets::read_text;
use crate::config::source::read_bytes;
use crate::config::values;
use crate::security::{Connector, Identity, Password, Policy, Tls};

const IDENTITY_KEYS: [&str; 5] = [
    "pkcs12",
    "password_file",
    "password_env",
    "certificate",
    "key",
];

pub(super) fn define_user(
    entry: &Entry<'_>,
    directory: &Path,
    catalog: &mut Catalog,
    report: &mut Report,
) {
    let name = report.accept(&entry.key_place, values::user_name(entry.key));
    let (Some(name), Some(mut table)) = (name, entry.table(report)) else {
        return;
    };
    if table.has("password_hash") && table.has_any(&PASSWORD) {
        report.error(
            &table.place,
            "a user has one of password_hash, password_file and password_env",
        );
    }
    let hashed = table.read("password_hash", report, Password::hashed);
    let clear = table.password(directory, report);
    let clear = clear.map(|password| Password::clear(password.value.expose()));
    if let Some(password) = hashed.map(|hash| hash.value).or(clear) {
        catalog
            .policy
            .passwords
            .insert(name.value.clone(), password);
    }
    if let Some(role) = table.read("role", report, role) {
        let roles = &mut catalog.definitions.authority.roles;
        roles.insert(name.value.clone(), role.value);
    }
    let groups = table.entry("groups").into_iter().flat_map(Entry::elements);
    let groups: BTreeSet<_> = groups
        .filter_map(|group| Some(group.read(report, values::user_name)?.value))
        .collect();
    catalog
        .definitions
        .authority
        .groups
        .insert(name.value, groups);
    table.finish(report);
}

fn role(text: &str) -> Result<Role, String> {
    let role = Role::ALL.into_iter().find(|role| role.name() == text);
    role.ok_or_else(|| format!("a role is one of {}", Role::ALL.map(Role::name).join(", ")))
}

pub(super) fn read_tls(
    mut table: Table<'_>,
    directory: &Path,
    policy: &mut Policy,
    report: &mut Report,
) {
    let place = table.place.clone();
    let text = |text: &str| read_text(&values::path(directory, text)?);
    let only_sends =
        table.has("partner_ca") && !table.has("client_ca") && !table.has_any(&IDENTITY_KEYS);
    let identity = if only_sends {
        None
    } else {
        read_identity(&mut table, directory, report)
    };
    let authorities = table.read("client_ca", report, text).map(|pem| pem.value);
    let partners = table.read("partner_ca", report, text);
    table.entry("pkcs12");
    table.finish(report);
    let identity = identity.and_then(|identity| Some(report.accept(&place, identity)?.value));
    policy.connector = partners.and_then(|pem| {
        Some(
            report
                .accept(
                    &pem.place,
                    Connector::new(&pem.value, "partner_ca", identity.as_ref()),
                )?
                .value,
        )
    });
    policy.tls = identity.and_then(|identity| {
        Some(
            report
                .accept(&place, Tls::new(identity, authorities.as_deref()))?
                .value,
        )
    });
}

/// A peer's `tls`: whom to trust, and what to show if the peer asks for a certificate.
pub(super) fn read_peer_tls(
    mut table: Table<'_>,
    directory: &Path,
    report: &mut Report,
) -> Option<Connector> {
    let place = table.place.clone();
    let authorities = table.require("ca", report, |text| {
        read_text(&values::path(directory, text)?)
    });
    let mut has_identity = false;
    for key in IDENTITY_KEYS {
        has_identity |= table.entry(key).is_some();
    }
    let identity = has_identity.then(|| read_identity(&mut table, directory, report));
    table.finish(report);
    let identity = match identity {
        Some(identity) => Some(report.accept(&place, identity?)?.value),
        None => None,
    };
    let connector = Connector::new(&authorities?.value, "ca", identity.as_ref());
    Some(report.accept(&place, connector)?.value)
}

/// Nothing if a file or a key is missing, which is reported.
fn read_identity(
    table: &mut Table<'_>,
    directory: &Path,
    report: &mut Report,
) -> Option<Result<Identity, String>> {
    let path = |text: &str| -> Result<PathBuf, String> { values::path(directory, text) };
    let text = |text: &str| read_text(&path(text)?);
    if table.has("pkcs12") {
        for key in ["certificate", "key"] {
            table.refuse(
                key,
                report,
                "pkcs12 holds the certificate and the key already",
            );
        }
        let file = table.read("pkcs12", report, |text| {
            let path = path(text)?;
            read_bytes(&path).map_err(|cause| format!("cannot read {path:?}: {cause}"))
        });
        if !table.has_any(&PASSWORD) {
            report.error(&table.place, "pkcs12 needs password_file or password_env");
        }
        let password = table.password(directory, report);
        file.zip(password)
            .map(|(file, password)| Identity::from_pkcs12(&file.value, password.value.expose()))
    } else {
        for key in PASSWORD {
            table.refuse(
                key,
                report,
                "only pkcs12 has a password; a key in PEM form must be unencrypted",
            );
        }
        let chain = table.require("certificate", report, text);
        let key = table.require("key", report, text);
        chain
            .zip(key)
            .map(|(chain, key)| Identity::from_pem(&chain.value, &key.value))
    }
}
