//! Roles: ready-made sets of rights for the people who run a gateway. They add to a user's
//! authority records, and are checked with them.

use super::rights::Authority;
use super::{Broker, ObjectKind, Refusal, Rights};

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Sees state and history, and no content.
    Viewer,
    /// Also browses, replays dead letters, and starts and stops channels.
    Operator,
    Administrator,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Administrator];

    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Administrator => "administrator",
        }
    }

    /// On every object of a kind. There is no `CONNECT`, with which a viewer could end XA branches
    /// or make queues from a model: only HTTP admits a user for its role.
    pub(super) fn rights(self, kind: ObjectKind) -> Rights {
        match kind {
            ObjectKind::Queue if self >= Self::Operator => Rights::BROWSE | Rights::DSP,
            ObjectKind::Manager | ObjectKind::Queue | ObjectKind::Topic => Rights::DSP,
        }
    }
}

impl Authority {
    /// A role binds its user even while no record is defined, or a viewer could do anything.
    pub(super) fn has_every_right(&self, user: &str) -> bool {
        self.is_administrator(user) || !(self.is_enforced() || self.roles.contains_key(user))
    }
}

impl Broker {
    /// Whoever has every right counts as an administrator.
    pub fn role_of(&self, user: &str) -> Option<Role> {
        let authority = &self.guard.authority;
        if authority.has_every_right(user) {
            Some(Role::Administrator)
        } else {
            authority.roles.get(user).copied()
        }
    }

    pub fn authorize_role(&self, user: &str, needed: Role) -> Result<(), Refusal> {
        match needed {
            _ if self.role_of(user) >= Some(needed) => Ok(()),
            Role::Administrator => Err(Refusal::NotAdministrator(user.to_owned())),
            Role::Viewer | Role::Operator => Err(Refusal::NoRole(user.to_owned(), needed.name())),
        }
    }

    pub fn authorize_administrator(&self, user: &str) -> Result<(), Refusal> {
        self.authorize_role(user, Role::Administrator)
    }
}
