//! Channel authentication rules, and which of them applies to a client.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use super::tls::Certificate;
use super::{AddressPattern, Check, NamePattern};
use crate::broker::generic_names::{generality, matches_generic};

/// In a list of blocked users, every administrator.
const ANY_ADMINISTRATOR: &str = "*MQADMIN";

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub blocked_addresses: BlockList<AddressPattern>,
    pub mappings: Vec<Mapping>,
    /// By channel profile.
    pub blocked_users: BTreeMap<String, BlockList<String>>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockList<T> {
    pub entries: Vec<T>,
    /// A match is only logged.
    pub warns: bool,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    /// A channel's name, which may be generic.
    pub profile: String,
    pub selector: Selector,
    pub address: AddressPattern,
    pub source: UserSource,
    pub check: Check,
    /// A refusal is only logged, and the next rule applies.
    pub warns: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    Certificate {
        subject: Box<NamePattern>,
        issuer: Box<NamePattern>,
    },
    User(String),
    /// A queue manager's name, which may be generic.
    Manager(String),
    Address,
}

/// Who the far end says that it is.
#[derive(Clone, Copy)]
pub(super) enum Claim<'a> {
    User(&'a str),
    Manager(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UserSource {
    NoAccess,
    Channel,
    Map(String),
}

impl Selector {
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Certificate { .. } => "SSLPEERMAP",
            Self::User(_) => "USERMAP",
            Self::Manager(_) => "QMGRMAP",
            Self::Address => "ADDRESSMAP",
        }
    }
}

impl fmt::Display for Mapping {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "CHLAUTH('{}') TYPE({})",
            self.profile,
            self.selector.keyword()
        )
    }
}

impl Rules {
    /// The mappings that match, from the most specific.
    pub(super) fn mappings_for(
        &self,
        channel: &str,
        address: IpAddr,
        claim: Claim,
        certificate: Option<&Certificate>,
    ) -> Vec<&Mapping> {
        let selects = |selector: &Selector| match selector {
            Selector::Certificate { subject, issuer } => certificate.is_some_and(|found| {
                subject.matches(&found.subject) && issuer.matches(&found.issuer)
            }),
            Selector::User(wanted) => matches!(claim, Claim::User(user) if user == wanted),
            Selector::Manager(wanted) => {
                matches!(claim, Claim::Manager(name) if matches_generic(wanted, name))
            }
            Selector::Address => true,
        };
        let mut found: Vec<_> = self
            .mappings
            .iter()
            .filter(|rule| {
                matches_generic(&rule.profile, channel)
                    && rule.address.matches(address)
                    && selects(&rule.selector)
            })
            .collect();
        found.sort_by_cached_key(|rule| {
            let selector = match &rule.selector {
                Selector::Certificate { subject, issuer } => {
                    (0, Some((subject.generality(), issuer.generality())), None)
                }
                Selector::User(_) => (1, None, None),
                Selector::Manager(name) => (1, None, Some(generality(name))),
                Selector::Address => (2, None, None),
            };
            (
                generality(&rule.profile),
                selector,
                rule.address.generality(),
            )
        });
        found
    }

    /// The profiles that list the user, and whether each only warns. The most specific list that
    /// does more than warn hides those after it.
    pub(super) fn blocks_of(
        &self,
        channel: &str,
        user: &str,
        is_administrator: bool,
    ) -> Vec<(&str, bool)> {
        let mut lists: Vec<_> = self
            .blocked_users
            .iter()
            .filter(|(profile, _)| matches_generic(profile, channel))
            .collect();
        lists.sort_by_cached_key(|(profile, _)| generality(profile));
        if let Some(binding) = lists.iter().position(|(_, list)| !list.warns) {
            lists.truncate(binding + 1);
        }
        let names =
            |entry: &String| entry == user || (is_administrator && entry == ANY_ADMINISTRATOR);
        let listing = lists
            .into_iter()
            .filter(|(_, list)| list.entries.iter().any(names));
        listing
            .map(|(profile, list)| (profile.as_str(), list.warns))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::security::name::Name;

    #[test]
    fn the_channel_counts_first_then_the_kind_of_rule_then_its_precision() {
        let subject = |pattern: &str| Selector::Certificate {
            subject: Box::new(pattern.parse().unwrap()),
            issuer: Box::default(),
        };
        let user = || Selector::User("app".into());
        let from_most_specific = [
            ("APP.IN", subject("CN=till"), "*"),
            ("APP.IN", subject("CN=t*"), "*"),
            ("APP.IN", subject("O=Bank"), "127.0.0.1"),
            ("APP.IN", user(), "127.*"),
            ("APP.IN", user(), "*"),
            ("APP.IN", Selector::Address, "127.0.0.1"),
            ("APP.IN", Selector::Address, "127.0.0.1-9"),
            ("APP.IN", Selector::Address, "127.0.*"),
            ("APP.IN", Selector::Address, "*"),
            ("APP.*", subject("CN=till"), "*"),
            ("A*", user(), "*"),
            ("*", user(), "*"),
        ];
        let others = [
            ("APP", user(), "*"),
            ("*", subject("CN=x"), "*"),
            ("*", user(), "::1"),
            ("*", Selector::User("APP".into()), "*"),
        ];
        let all = from_most_specific.iter().chain(&others).enumerate().map(
            |(rank, (profile, selector, address))| Mapping {
                profile: (*profile).into(),
                selector: selector.clone(),
                address: address.parse().unwrap(),
                source: UserSource::Map(rank.to_string()),
                check: Check::None,
                warns: false,
            },
        );
        let mut rules = Rules {
            mappings: all.collect(),
            ..Rules::default()
        };
        rules.mappings.reverse();
        let certificate = Certificate {
            subject: Name::of("CN=till,O=Bank"),
            issuer: Name::of("CN=CA"),
        };
        let found = rules.mappings_for(
            "APP.IN",
            [127, 0, 0, 1].into(),
            Claim::User("app"),
            Some(&certificate),
        );
        let ranks = (0..from_most_specific.len()).map(|rank| UserSource::Map(rank.to_string()));
        assert_eq!(
            found
                .iter()
                .map(|rule| rule.source.clone())
                .collect::<Vec<_>>(),
            ranks.collect::<Vec<_>>()
        );
    }

    #[test]
    fn a_more_specific_list_of_users_hides_a_general_one_unless_it_only_warns() {
        let list = |profile: &str, user: &str, warns| {
            (
                profile.to_owned(),
                BlockList {
                    entries: vec![user.to_owned()],
                    warns,
                },
            )
        };
        let lists = [
            list("*", "*MQADMIN", false),
            list("ADMIN.*", "nobody", false),
            list("TRIAL", "root", true),
        ];
        let rules = Rules {
            blocked_users: lists.into(),
            ..Rules::default()
        };
        assert_eq!(rules.blocks_of("APP", "root", true), [("*", false)]);
        assert_eq!(rules.blocks_of("APP", "app", false), []);
        assert_eq!(rules.blocks_of("ADMIN.IN", "root", true), []);
        assert_eq!(
            rules.blocks_of("TRIAL", "root", true),
            [("TRIAL", true), ("*", false)]
        );
    }
}
