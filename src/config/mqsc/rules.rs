//! `SET CHLAUTH`.

use mqgate_codecs::mqsc::{Command, Parameter};

use super::attributes::{Attributes, YES_NO, choice, each, field, single, unless_blank};
use super::{Script, lists};
use crate::config::catalog::Catalog;
use crate::config::values;
use crate::security::{
    AddressPattern, BlockList, Check, Mapping, NamePattern, Rules, Selector, UserSource,
};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    BlockAddress,
    BlockUser,
    Certificate,
    User,
    Address,
    Manager,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Change {
    #[default]
    Add,
    Replace,
    Remove,
    RemoveAll,
}

#[derive(Clone, Copy, Default)]
enum Source {
    #[default]
    Map,
    Channel,
    NoAccess,
}

const KINDS: &[(&str, Kind)] = &[
    ("BLOCKADDR", Kind::BlockAddress),
    ("BLOCKUSER", Kind::BlockUser),
    ("SSLPEERMAP", Kind::Certificate),
    ("USERMAP", Kind::User),
    ("ADDRESSMAP", Kind::Address),
    ("QMGRMAP", Kind::Manager),
];
const CHANGES: &[(&str, Change)] = &[
    ("ADD", Change::Add),
    ("REPLACE", Change::Replace),
    ("REMOVE", Change::Remove),
    ("REMOVEALL", Change::RemoveAll),
];
const SOURCES: &[(&str, Source)] = &[
    ("MAP", Source::Map),
    ("CHANNEL", Source::Channel),
    ("NOACCESS", Source::NoAccess),
];
const CHECKS: &[(&str, Option<Check>)] = &[
    ("ASQMGR", None),
    ("REQDADM", Some(Check::Administrators)),
    ("REQUIRED", Some(Check::Required)),
];

#[derive(Default)]
struct Rule {
    change: Change,
    warns: bool,
    addresses: Vec<AddressPattern>,
    users: Vec<String>,
    address: Option<AddressPattern>,
    client_user: Option<String>,
    manager: Option<String>,
    subject: Option<NamePattern>,
    issuer: Option<NamePattern>,
    source: Source,
    mapped_user: Option<String>,
    check: Option<Check>,
}

const RULE: Attributes<Rule> = Attributes {
    settable: &[
        ("TYPE DESCR", |_, parameter| single(parameter).map(drop)),
        field!("ACTION", change, choice, CHANGES),
        field!("WARN", warns, choice, YES_NO),
        field!("ADDRLIST", addresses, each, str::parse),
        field!("USERLIST", users, each, values::user_name),
        field!("ADDRESS", address, unless_blank, str::parse),
        field!("CLNTUSER", client_user, unless_blank, values::user_name),
        field!("QMNAME", manager, unless_blank, values::profile),
        field!("SSLPEER", subject, unless_blank, str::parse),
        field!("SSLCERTI", issuer, unless_blank, str::parse),
        field!("USERSRC", source, choice, SOURCES),
        field!("MCAUSER", mapped_user, unless_blank, values::user_name),
        field!("CHCKCLNT", check, choice, CHECKS),
    ],
    guarded: &[],
    implied: &[("CUSTOM", "")],
    ignored: "CMDSCOPE CUSTOM",
};

impl Kind {
    /// One that belongs to another kind would be dropped, and leave the rule wider than it reads.
    fn takes(self, keyword: &str) -> bool {
        match keyword {
            "ADDRLIST" => self == Self::BlockAddress,
            "USERLIST" => self == Self::BlockUser,
            "CLNTUSER" => self == Self::User,
            "QMNAME" => self == Self::Manager,
            _ if lists("SSLPEER SSLCERTI", keyword) => self == Self::Certificate,
            _ if lists("ADDRESS USERSRC MCAUSER CHCKCLNT", keyword) => {
                !matches!(self, Self::BlockAddress | Self::BlockUser)
            }
            _ => true,
        }
    }
}

pub(super) fn set(script: &mut Script<'_>, catalog: &mut Catalog, command: &Command) {
    let place = script.place(&command.object);
    let kind = command
        .parameter("TYPE")
        .ok_or_else(|| "a rule needs TYPE".to_owned());
    let kind = script
        .report
        .accept(&place, kind.and_then(|kind| choice(kind, KINDS)));
    let (Some(kind), Some(profile)) = (
        kind.map(|kind| kind.value),
        script.name(command, values::channel_profile),
    ) else {
        return;
    };
    let is_foreign = |parameter: &&Parameter| !kind.takes(&parameter.keyword.text);
    if let Some(foreign) = command.parameters.iter().find(is_foreign) {
        let message = format!("{} does not go with this TYPE", foreign.keyword.text);
        return script.report.error(&script.place(foreign), message);
    }
    let mut rule = Rule::default();
    if script.set_attributes(&RULE, &mut rule, command) {
        script.report.accept(
            &place,
            apply(&mut catalog.policy.rules, profile, kind, rule),
        );
    }
}

fn apply(rules: &mut Rules, profile: String, kind: Kind, rule: Rule) -> Result<(), String> {
    match kind {
        Kind::BlockAddress if profile != "*" => {
            Err("TYPE(BLOCKADDR) is for every channel: write CHLAUTH('*')".to_owned())
        }
        Kind::BlockAddress => change_list(
            &mut rules.blocked_addresses,
            &rule.addresses,
            &rule,
            "ADDRLIST",
        ),
        Kind::BlockUser => {
            let changed = change_list(
                rules.blocked_users.entry(profile).or_default(),
                &rule.users,
                &rule,
                "USERLIST",
            );
            // An empty list would hide those of more general profiles.
            rules
                .blocked_users
                .retain(|_, list| !list.entries.is_empty());
            changed
        }
        _ => change_mappings(&mut rules.mappings, profile, kind, rule),
    }
}

fn change_list<T: Clone + PartialEq>(
    list: &mut BlockList<T>,
    entries: &[T],
    rule: &Rule,
    keyword: &str,
) -> Result<(), String> {
    match rule.change {
        Change::RemoveAll => list.entries.clear(),
        _ if entries.is_empty() => return Err(format!("this rule needs {keyword}")),
        Change::Remove => list.entries.retain(|entry| !entries.contains(entry)),
        Change::Add if !list.entries.is_empty() && list.warns != rule.warns => {
            return Err("this list has another value of WARN; use ACTION(REPLACE)".to_owned());
        }
        Change::Add | Change::Replace => {
            list.entries.retain(|_| rule.change == Change::Add);
            list.entries.extend_from_slice(entries);
            list.warns = rule.warns;
        }
    }
    Ok(())
}

fn change_mappings(
    mappings: &mut Vec<Mapping>,
    profile: String,
    kind: Kind,
    rule: Rule,
) -> Result<(), String> {
    let (selector, missing) = match kind {
        Kind::Certificate => {
            let missing = rule.subject.is_none().then_some("SSLPEER");
            let [subject, issuer] =
                [rule.subject, rule.issuer].map(|name| Box::new(name.unwrap_or_default()));
            (Selector::Certificate { subject, issuer }, missing)
        }
        Kind::User => {
            let missing = rule.client_user.is_none().then_some("CLNTUSER");
            (
                Selector::User(rule.client_user.unwrap_or_default()),
                missing,
            )
        }
        Kind::Manager => {
            let missing = rule.manager.is_none().then_some("QMNAME");
            (Selector::Manager(rule.manager.unwrap_or_default()), missing)
        }
        _ => (
            Selector::Address,
            rule.address.is_none().then_some("ADDRESS"),
        ),
    };
    if rule.change == Change::RemoveAll {
        mappings
            .retain(|old| old.profile != profile || old.selector.keyword() != selector.keyword());
        return Ok(());
    } else if let Some(keyword) = missing {
        return Err(format!("this rule needs {keyword}"));
    }
    let address = rule.address.unwrap_or_default();
    let count = mappings.len();
    mappings.retain(|old| {
        (&old.profile, &old.selector, &old.address) != (&profile, &selector, &address)
    });
    match (rule.change, mappings.len() < count) {
        (Change::Add, true) => {
            return Err("this rule exists already; use ACTION(REPLACE)".to_owned());
        }
        (Change::Remove, false) => return Err("there is no such rule to remove".to_owned()),
        (Change::Remove, true) => return Ok(()),
        _ => {}
    }
    let source = match (rule.source, rule.mapped_user) {
        (Source::Map, Some(user)) => UserSource::Map(user),
        (Source::Map, None) => {
            return Err("this rule needs MCAUSER, or USERSRC(CHANNEL) or (NOACCESS)".to_owned());
        }
        (_, Some(_)) => return Err("MCAUSER goes only with USERSRC(MAP)".to_owned()),
        (Source::Channel, None) => UserSource::Channel,
        (Source::NoAccess, None) => UserSource::NoAccess,
    };
    let check = rule.check.unwrap_or(Check::None);
    mappings.push(Mapping {
        profile,
        selector,
        address,
        source,
        check,
        warns: rule.warns,
    });
    Ok(())
}
