//! Authority records: what each user may do with each object.
//!
//! Until a record is defined, everybody may do everything. Who a session's user is, and when a
//! right is needed, is for the listeners to say.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::definitions::{Definitions, TopicDefinition};
use super::generic_names::{covers, generality};
use super::{Access, Broker, Family, Guarded, HandleId, Refusal, Role, SessionId};
use crate::message::Address;

/// The group whose members have every right. The user of this name is one of them.
pub const ADMINISTRATORS: &str = "mqm";
/// The one profile of the queue manager.
pub const MANAGER_PROFILE: &str = "self";
/// Holds the right to create any object of a kind.
pub const CLASS_PROFILE: &str = "@CLASS";

bitflags::bitflags! {
    /// Named as in `SET AUTHREC`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Rights: u32 {
        const CONNECT = 1;
        const INQ = 1 << 1;
        const SET = 1 << 2;
        const GET = 1 << 3;
        const BROWSE = 1 << 4;
        const PUT = 1 << 5;
        const PASSID = 1 << 6;
        const PASSALL = 1 << 7;
        const SETID = 1 << 8;
        const SETALL = 1 << 9;
        const ALTUSR = 1 << 10;
        const PUB = 1 << 11;
        const SUB = 1 << 12;
        const RESUME = 1 << 13;
        const DSP = 1 << 14;
        const CHG = 1 << 15;
        const CLR = 1 << 16;
        const DLT = 1 << 17;
        const CTRL = 1 << 18;
        const CTRLX = 1 << 19;
        const CRT = 1 << 20;
        const SYSTEM = 1 << 21;
    }
}

impl Rights {
    /// One right, or a word for several.
    pub fn from_word(word: &str) -> Option<Self> {
        let administration =
            Self::DSP | Self::CHG | Self::CLR | Self::DLT | Self::CTRL | Self::CTRLX;
        match word {
            "NONE" => Some(Self::empty()),
            "ALL" => Some(Self::all() - Self::CRT),
            "ALLADM" => Some(administration),
            "ALLMQI" => Some(Self::all() - administration - Self::CRT - Self::SYSTEM),
            _ => Self::from_name(word),
        }
    }

    /// Who may set a message's context may also set less of it, or pass it on.
    fn with_implied(mut self) -> Self {
        for (held, implied) in [
            (Self::SETALL, Self::SETID | Self::PASSALL),
            (Self::SETID, Self::PASSID),
            (Self::PASSALL, Self::PASSID),
        ] {
            if self.contains(held) {
                self |= implied;
            }
        }
        self
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.iter_names().map(|(name, _)| name).collect();
        out.write_str(&names.join(", ").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    Manager,
    /// Also an alias or a model.
    Queue,
    Topic,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    User(String),
    Group(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authority {
    /// Each holder's rights, by the kind of object and a name that may be generic.
    pub records: BTreeMap<Holder, BTreeMap<(ObjectKind, String), Rights>>,
    /// By user.
    pub groups: BTreeMap<String, BTreeSet<String>>,
    /// By user.
    pub roles: BTreeMap<String, Role>,
}

impl Authority {
    pub fn is_enforced(&self) -> bool {
        !self.records.is_empty()
    }

    pub fn is_administrator(&self, user: &str) -> bool {
        user == ADMINISTRATORS
            || self.roles.get(user) == Some(&Role::Administrator)
            || self.groups_of(user).any(|group| group == ADMINISTRATORS)
    }

    fn groups_of(&self, user: &str) -> impl Iterator<Item = &String> {
        self.groups.get(user).into_iter().flatten()
    }

    /// The user and each of its groups contribute the most specific record that they have.
    fn granted(&self, user: &str, kind: ObjectKind, name: &str) -> Rights {
        let groups = self.groups_of(user).cloned().map(Holder::Group);
        groups
            .chain([Holder::User(user.to_owned())])
            .filter_map(|holder| {
                let records = self.records.get(&holder)?.iter();
                records
                    .filter(|((of, profile), _)| *of == kind && covers(profile, name))
                    // No generic profile stands for the class.
                    .filter(|((_, profile), _)| name != CLASS_PROFILE || profile == name)
                    .min_by_key(|((_, profile), _)| generality(profile))
            })
            .map(|(_, rights)| rights.with_implied())
            .chain(self.roles.get(user).map(|role| role.rights(kind)))
            .collect()
    }
}

/// The records, and the topic objects by which they reach topic strings.
pub(super) struct Guard {
    pub authority: Authority,
    /// Name and string.
    topics: Vec<(String, String)>,
}

impl Guard {
    pub fn new(definitions: &Definitions) -> Self {
        let mut guard = Self {
            authority: definitions.authority.clone(),
            topics: Vec::new(),
        };
        guard.learn_topics(&definitions.topics);
        guard
    }

    pub fn learn_topics(&mut self, topics: &BTreeMap<String, TopicDefinition>) {
        let pairs = topics
            .iter()
            .map(|(name, topic)| (name.clone(), topic.string.clone()));
        self.topics = pairs.collect();
    }

    fn missing(&self, user: &str, kind: ObjectKind, name: &str, needed: Rights) -> Rights {
        let authority = &self.authority;
        if authority.has_every_right(user) {
            return Rights::empty();
        }
        needed
            - match kind {
                ObjectKind::Manager => authority.granted(user, kind, MANAGER_PROFILE),
                ObjectKind::Queue => authority.granted(user, kind, name),
                ObjectKind::Topic => self
                    .topics
                    .iter()
                    .filter(|(_, string)| is_at_or_below(name, string))
                    .map(|(object, _)| authority.granted(user, kind, object))
                    .collect(),
            }
    }
}

impl Broker {
    /// A session whose user was never set is the gateway's own, and has every right.
    pub fn set_user(&mut self, session: SessionId, user: &str) {
        if let Some(session) = self.sessions.get_mut(&session) {
            session.user = Some(user.to_owned());
        }
    }

    pub fn user_of(&self, session: SessionId) -> Option<&str> {
        self.sessions.get(&session)?.user.as_deref()
    }

    /// A topic's `name` is its string, and a right on any topic object at or above it counts. The
    /// queue manager's is not looked at.
    pub fn authorize(
        &self,
        session: SessionId,
        kind: ObjectKind,
        name: &str,
        needed: Rights,
    ) -> Result<(), Refusal> {
        let session = self.sessions.get(&session).ok_or(Refusal::UnknownSession)?;
        match &session.user {
            Some(user) => self.authorize_user(user, kind, name, needed),
            None => Ok(()),
        }
    }

    pub fn authorize_user(
        &self,
        user: &str,
        kind: ObjectKind,
        name: &str,
        needed: Rights,
    ) -> Result<(), Refusal> {
        let missing = self.guard.missing(user, kind, name, needed);
        let queue = self
            .queue_ids
            .get(name)
            .and_then(|id| self.queues.get(id))
            .filter(|_| kind == ObjectKind::Queue);
        if missing.is_empty() || queue.is_some_and(|queue| queue.owner.as_deref() == Some(user)) {
            return Ok(());
        }
        let object = match kind {
            ObjectKind::Manager => format!("queue manager {:?}", self.manager.name),
            ObjectKind::Queue => format!("queue {name:?}"),
            ObjectKind::Topic => format!("topic {name:?}"),
        };
        Err(Refusal::NotAuthorized {
            user: user.to_owned(),
            object,
            missing,
        })
    }

    /// For a command, which names a topic by its object. Channels have no records.
    pub fn authorize_object(
        &self,
        user: &str,
        family: Family,
        name: &str,
        needed: Rights,
    ) -> Result<(), Refusal> {
        let verdict = self.authorize_administrator(user);
        let kind = match family {
            _ if verdict.is_ok() => return verdict,
            Family::Channel if needed == Rights::DSP => {
                return self.authorize_role(user, Role::Viewer);
            }
            Family::Channel => return verdict,
            Family::Manager => ObjectKind::Manager,
            Family::Queue => ObjectKind::Queue,
            Family::Topic => ObjectKind::Topic,
        };
        let granted = |profile| self.guard.authority.granted(user, kind, profile);
        let of_class = granted(CLASS_PROFILE) & Rights::CRT;
        let missing = needed - of_class - granted(name);
        match kind {
            _ if missing.is_empty() && kind != ObjectKind::Manager => Ok(()),
            ObjectKind::Topic => {
                let (user, object) = (user.to_owned(), format!("topic object {name:?}"));
                Err(Refusal::NotAuthorized {
                    user,
                    object,
                    missing,
                })
            }
            _ => self.authorize_user(user, kind, name, needed),
        }
    }

    /// Opens with the rights of the session's user, for a caller that has no open options.
    pub fn open_as_user(
        &mut self,
        session: SessionId,
        address: &Address,
        access: Access,
    ) -> Result<HandleId, Refusal> {
        let uses = [
            (access.input.is_some(), Rights::GET),
            (access.browse, Rights::BROWSE),
            (access.output, Rights::PUT),
        ];
        let needed = uses
            .into_iter()
            .filter_map(|(is_used, right)| is_used.then_some(right));
        let Guarded { queue, topic } = self.check_address(address)?;
        self.authorize(session, ObjectKind::Queue, &queue, needed.collect())?;
        if let Some(topic) = topic.filter(|_| access.output) {
            self.authorize(session, ObjectKind::Topic, &topic, Rights::PUB)?;
        }
        self.open(session, address, access)
    }
}

fn is_at_or_below(string: &str, ancestor: &str) -> bool {
    let rest = string.strip_prefix(ancestor);
    ancestor.is_empty()
        || rest
            .is_some_and(|rest| rest.is_empty() || ancestor.ends_with('.') || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::definitions::SYSTEM_TOPIC;

    fn guard(kind: ObjectKind, records: &[(Holder, &str, Rights)]) -> Guard {
        let mut definitions = Definitions::new("QM1");
        for (name, string) in [("PRICES", "prices"), ("FRUIT", "prices/fruit")] {
            let topic = TopicDefinition {
                string: string.into(),
                ..Default::default()
            };
            definitions.topics.insert(name.into(), topic);
        }
        let authority = &mut definitions.authority;
        authority
            .groups
            .insert("app".into(), ["staff".into()].into());
        authority
            .groups
            .insert("root".into(), ["mqm".into()].into());
        for (holder, profile, rights) in records {
            let held = authority.records.entry(holder.clone()).or_default();
            held.insert((kind, (*profile).into()), *rights);
        }
        Guard::new(&definitions)
    }

    fn user(name: &str) -> Holder {
        Holder::User(name.into())
    }

    #[test]
    fn a_generic_profile_covers_whole_qualifiers() {
        for (profile, covered, others) in [
            ("A.B", "A.B", "A.BC A a.b A.B.C"),
            ("A.?", "A.B", "A. A.BC A.."),
            ("A.*", "A.B A.BC", "A A.B.C"),
            ("A*C.D", "AC.D ABCBC.D", "A.C.D ACB.D"),
            ("A.**", "A A.B A.B.C", "AB B.A"),
            ("**.C", "C A.C.C", "A.C.D AC"),
            ("A.**.C", "A.C A.B.B.C", "A A.B"),
            ("*", "A", "A.B"),
        ] {
            assert!(
                covered.split(' ').all(|name| covers(profile, name)),
                "{profile}"
            );
            assert!(
                !others.split(' ').any(|name| covers(profile, name)),
                "{profile}"
            );
        }
    }

    #[test]
    fn specificity_is_compared_from_the_left() {
        let profiles = [
            "AB.CD", "AB.CD.**", "AB.CD*", "AB.C?", "AB.C*D", "AB.C*", "AB.*", "AB.**", "A?.CD",
            "*.CD", "**.CD", "**",
        ];
        assert!(profiles.iter().all(|profile| covers(profile, "AB.CD")));
        assert!(profiles.is_sorted_by(|left, right| generality(left) < generality(right)));
    }

    #[test]
    fn a_user_has_its_most_specific_record_and_that_of_each_group() {
        let guard = guard(
            ObjectKind::Queue,
            &[
                (user("app"), "A.**", Rights::PUT | Rights::GET),
                (user("app"), "A.SECRET", Rights::empty()),
                (user("other"), "A.B", Rights::SET),
                (Holder::Group("staff".into()), "**", Rights::INQ),
            ],
        );
        let needed = Rights::PUT | Rights::INQ | Rights::SET;
        let missing = |user, name| guard.missing(user, ObjectKind::Queue, name, needed);
        assert_eq!(missing("app", "A.B"), Rights::SET);
        assert_eq!(missing("app", "A.SECRET"), Rights::PUT | Rights::SET);
        assert_eq!(missing("staff", "A.B"), needed);
        assert_eq!(
            missing("root", "A.B") | missing("mqm", "A.B"),
            Rights::empty()
        );
        assert_eq!(
            guard.missing("app", ObjectKind::Manager, "", Rights::INQ),
            Rights::INQ
        );
    }

    #[test]
    fn a_right_on_a_topic_reaches_the_levels_below_it() {
        let guard = guard(
            ObjectKind::Topic,
            &[
                (user("app"), "PRICES", Rights::SUB),
                (user("app"), "FRUIT", Rights::PUB),
                (user("audit"), SYSTEM_TOPIC, Rights::SUB),
            ],
        );
        let needed = Rights::PUB | Rights::SUB;
        let missing = |user, string| guard.missing(user, ObjectKind::Topic, string, needed);
        assert_eq!(missing("app", "prices/fruit/apple"), Rights::empty());
        assert_eq!(missing("app", "prices/fruits"), Rights::PUB);
        assert_eq!(missing("app", "#"), needed);
        assert_eq!(missing("audit", "#"), Rights::PUB);
    }

    #[test]
    fn nothing_is_refused_until_a_record_is_defined() {
        let guard = guard(ObjectKind::Queue, &[]);
        assert!(
            guard
                .missing("anyone", ObjectKind::Queue, "A", Rights::all())
                .is_empty()
        );
    }
}
