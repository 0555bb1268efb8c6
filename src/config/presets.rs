//! What is defined before the user's scripts: the defaults of a new queue manager, and dev mode.

use std::path::Path;

use super::catalog::{AUTHENTICATION_DEFAULT, Catalog};
use super::diagnostics::Report;
use super::file::Settings;
use super::source::{Place, Source};
use super::{mqsc, secrets};
use crate::broker::rights::ADMINISTRATORS;
use crate::security::Password;

const DEFAULT_RULES: &str = include_str!("presets/rules.mqsc");
const DEV_OBJECTS: &str = include_str!("presets/dev.mqsc");
const DEV_RIGHTS: &str = include_str!("presets/strict.mqsc");
const DEV_TLS: &str = include_str!("presets/tls.mqsc");
const APP_NEEDS_PASSWORD: &str = "SET CHLAUTH(DEV.APP.SVRCONN) TYPE(ADDRESSMAP) ADDRESS('*') \
    USERSRC(CHANNEL) CHCKCLNT(REQUIRED) ACTION(REPLACE)";

const APP: &str = "app";
const ADMIN: &str = "admin";
const IMAGE_PASSWORDS: [(&str, &str, &str); 2] = [
    (APP, "/run/secrets/mqAppPassword", "MQ_APP_PASSWORD"),
    (ADMIN, "/run/secrets/mqAdminPassword", "MQ_ADMIN_PASSWORD"),
];

/// The file's users and TLS must be in the catalog already.
pub(super) fn apply(settings: &Settings, catalog: &mut Catalog, report: &mut Report) {
    if settings.is_like_image {
        add_image_users(catalog, report);
    }
    let passwords = &catalog.policy.passwords;
    let is_lenient = settings.dev && !settings.strict_rights;
    // The image leaves applications free of logins while only its administrator has a password.
    let check = if passwords.keys().any(|user| !settings.dev || user != ADMIN) {
        "REQUIRED"
    } else if is_lenient && passwords.is_empty() {
        "NONE"
    } else {
        "REQDADM"
    };
    let authentication = format!("ALTER AUTHINFO({AUTHENTICATION_DEFAULT}) CHCKCLNT({check})");
    let has_objects = settings.dev && !settings.omits_dev_objects;
    catalog.has_dev_objects = has_objects;
    let has_rights = settings.strict_rights && !settings.omits_dev_objects;
    let scripts = [
        (true, authentication.as_str()),
        (!is_lenient, DEFAULT_RULES),
        (has_objects, DEV_OBJECTS),
        (has_rights, DEV_RIGHTS),
        (
            has_rights && passwords.contains_key(APP),
            APP_NEEDS_PASSWORD,
        ),
        (has_objects && catalog.policy.tls.is_some(), DEV_TLS),
    ];
    for (_, script) in scripts.into_iter().filter(|(applies, _)| *applies) {
        mqsc::apply(
            &Source::new("built-in".to_owned(), script.to_owned()),
            catalog,
            report,
        );
    }
}

fn add_image_users(catalog: &mut Catalog, report: &mut Report) {
    for (user, file, variable) in IMAGE_PASSWORDS {
        if catalog.policy.passwords.contains_key(user) {
            continue;
        }
        let password = report.accept(
            &Place::Flag(variable),
            secrets::image_password(Path::new(file), variable),
        );
        if let Some(password) = password.and_then(|password| password.value) {
            catalog
                .policy
                .passwords
                .insert(user.to_owned(), Password::clear(&password));
        }
    }
    if catalog.policy.passwords.contains_key(ADMIN) {
        let groups = catalog.definitions.authority.groups.entry(ADMIN.to_owned());
        groups.or_default().insert(ADMINISTRATORS.to_owned());
    }
}
