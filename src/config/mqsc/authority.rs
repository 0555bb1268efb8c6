//! `SET AUTHREC`, `DELETE AUTHREC` and `AUTHINFO`.

use std::time::Duration;

use mqgate_codecs::mqsc::{Command, Parameter};

use super::attributes::{Attributes, YES_NO, choice, each, field, flag, number, single};
use super::{Script, lists};
use crate::broker::rights::{CLASS_PROFILE, Holder, MANAGER_PROFILE, ObjectKind, Rights};
use crate::config::catalog::{AUTHENTICATION_DEFAULT, AuthenticationInfo, Catalog};
use crate::config::diagnostics::{quoted, suggestion};
use crate::config::values;
use crate::security::Check;

/// Nothing that a client can do here needs a right on these.
const OTHER_OBJECT_TYPES: &str =
    "AUTHINFO CHANNEL CLNTCONN COMMINFO LISTENER NAMELIST PROCESS RQMNAME SERVICE";
/// A refusal must be answered within the time allowed for a handshake.
const FAILURE_DELAY_SECONDS_MAX: u32 = 5;

#[derive(Default)]
struct Record {
    /// `Some(None)` for one of [`OTHER_OBJECT_TYPES`].
    kind: Option<Option<ObjectKind>>,
    profile: Option<String>,
    users: Vec<String>,
    groups: Vec<String>,
    added: Vec<Rights>,
    removed: Vec<Rights>,
}

const RECORD: Attributes<Record> = Attributes {
    settable: &[
        field!("OBJTYPE", kind, |value| object_kind(value).map(Some)),
        field!("PROFILE", profile, |value| profile(value).map(Some)),
        field!("PRINCIPAL", users, each, values::user_name),
        field!("GROUP", groups, each, values::user_name),
        field!("AUTHADD", added, each, right),
        field!("AUTHRMV", removed, each, right),
    ],
    guarded: &[],
    implied: &[],
    ignored: "IGNSTATE SERVCOMP",
};

fn object_kind(parameter: &Parameter) -> Result<Option<ObjectKind>, String> {
    if lists(OTHER_OBJECT_TYPES, &single(parameter)?.to_ascii_uppercase()) {
        return Ok(None);
    }
    let kinds = [
        ("QMGR", ObjectKind::Manager),
        ("QUEUE", ObjectKind::Queue),
        ("TOPIC", ObjectKind::Topic),
    ];
    choice(parameter, &kinds).map(Some)
}

fn profile(parameter: &Parameter) -> Result<String, String> {
    let text = single(parameter)?;
    if text.eq_ignore_ascii_case(CLASS_PROFILE) {
        return Ok(CLASS_PROFILE.to_owned());
    }
    let spans: Vec<_> = text
        .split('.')
        .filter(|qualifier| qualifier.contains("**"))
        .collect();
    if !matches!(spans[..], [] | ["**"]) {
        return Err("** can appear once in a profile, as a whole qualifier".to_owned());
    }
    values::profile(text)
}

fn right(word: &str) -> Result<Rights, String> {
    Rights::from_word(&word.to_ascii_uppercase()).ok_or_else(|| {
        let known = Rights::all().iter_names().map(|(name, _)| name);
        format!("{} is not a right{}", quoted(word), suggestion(word, known))
    })
}

pub(super) fn record(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let mut record = Record::default();
    if !script.set_attributes(&RECORD, &mut record, command) {
        return;
    }
    let place = script.place(&command.object);
    let users = record.users.into_iter().map(Holder::User);
    let holders: Vec<_> = users
        .chain(record.groups.into_iter().map(Holder::Group))
        .collect();
    let object = match (record.kind, record.profile) {
        _ if holders.is_empty() => {
            return script
                .report
                .error(&place, "a record needs PRINCIPAL or GROUP");
        }
        (None, _) => return script.report.error(&place, "a record needs OBJTYPE"),
        (Some(Some(ObjectKind::Manager)), Some(profile)) if profile == CLASS_PROFILE => None,
        (Some(Some(kind @ ObjectKind::Manager)), _) => Some((kind, MANAGER_PROFILE.to_owned())),
        (_, None) => return script.report.error(&place, "a record needs PROFILE"),
        (Some(kind), Some(profile)) => kind.map(|kind| (kind, profile)),
    };
    let records = &mut catalog.definitions.authority.records;
    for holder in holders {
        if command.verb.text == "DELETE" {
            if let (Some(held), Some(object)) = (records.get_mut(&holder), &object) {
                held.remove(object);
            }
            continue;
        }
        // Any record at all turns enforcement on, even one that grants nothing here.
        let held = records.entry(holder).or_default();
        if let Some(object) = object.clone() {
            let rights = held.entry(object).or_default();
            rights.remove(record.removed.iter().copied().collect());
            rights.extend(record.added.iter().copied());
        }
    }
}

const CHECKS: &[(&str, Check)] = &[
    ("NONE", Check::None),
    ("OPTIONAL", Check::Optional),
    ("REQDADM", Check::Administrators),
    ("REQUIRED", Check::Required),
];
const TYPES: &[(&str, bool)] = &[
    ("IDPWOS", true),
    ("IDPWLDAP", false),
    ("CRLLDAP", false),
    ("OCSP", false),
];

const AUTHENTICATION: Attributes<AuthenticationInfo> = Attributes {
    settable: &[
        ("LIKE DESCR", |_, parameter| single(parameter).map(drop)),
        ("REPLACE NOREPLACE", |_, parameter| {
            flag(parameter).map(drop)
        }),
        field!("AUTHTYPE", is_local, choice, TYPES),
        field!("CHCKCLNT", settings.check, choice, CHECKS),
        field!("ADOPTCTX", settings.adopts, choice, YES_NO),
        field!("FAILDLAY", settings.failure_delay, |value| {
            number(value, 0..=FAILURE_DELAY_SECONDS_MAX)
                .map(|seconds| Duration::from_secs(seconds.into()))
        }),
    ],
    guarded: &[],
    implied: &[],
    ignored: "AUTHENMD AUTHORMD BASEDNG BASEDNU CHCKLOCL CLASSGRP CLASSUSR CMDSCOPE CONNAME FINDGRP \
        GRPFIELD LDAPPWD LDAPUSER NESTGRP OCSPURL QSGDISP SECCOMM SHORTUSR USRFIELD",
};

pub(super) fn authentication(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let name = script.name(command, values::object_name);
    let name = name.map(|name| catalog.authentication_key(&name).to_owned());
    let family = ("AUTHINFO", AUTHENTICATION_DEFAULT);
    script.define(
        family,
        &AUTHENTICATION,
        name,
        &mut catalog.authentications,
        command,
    );
}
