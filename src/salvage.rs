//! Decides what a store's remains amount to: which entries go into a new store, and what to tell
//! the operator. For a sound store that is all of them, and nothing.
//!
//! A transaction stays whole. If one of its messages is lost, the others are set aside as dead
//! letters, and the messages that it had consumed come back.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::broker::inspection::{self, Description, Role};
use crate::message::{DeliveryId, Timestamp, id_to_text};
use crate::store::file::OpenError;
use crate::store::file::tools::{Fate, NewStore, Reading, Remnant, Survey};
use crate::store::{Entry, EntryId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Lost,
    /// It is not in the new store, and may not have been in the old one either.
    PerhapsLost,
    /// On the dead-letter queue.
    SetAside,
    /// It had been consumed, and is on its queue again.
    Returns,
    /// It is in the new store, and may have been consumed or deleted in the old one.
    MayReturn,
    Changed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub kind: &'static str,
    /// For a message, its queue.
    pub name: Option<String>,
    pub message_id: Option<String>,
    pub delivery_id: String,
    pub cause: String,
}

struct Kept {
    remnant: Remnant,
    description: Description,
    /// Why it is a dead letter now.
    set_aside: Option<&'static str>,
}

pub struct Plan<'a> {
    survey: &'a Survey,
    kept: BTreeMap<EntryId, Kept>,
    /// The commits that have lost a message.
    broken: BTreeSet<u64>,
    id_limit: u64,
    pub findings: Vec<Finding>,
}

const UNCONFIRMED: &str = "its commit is lost, or it was never committed";
const BROKEN_TRANSACTION: &str = "its transaction has lost a message";

impl<'a> Plan<'a> {
    /// Reads and decodes every entry that is or may be live.
    pub fn make(survey: &'a Survey) -> Result<Self, OpenError> {
        let mut plan = Self {
            survey,
            kept: BTreeMap::new(),
            broken: BTreeSet::new(),
            id_limit: 0,
            findings: Vec::new(),
        };
        let mut read = survey.reader();
        for remnant in survey.remnants() {
            if !matches!(remnant.fate, Fate::Ended(_)) {
                plan.judge(remnant, read(remnant.id)?);
            }
        }
        for remnant in survey.remnants() {
            if matches!(remnant.fate, Fate::Ended(commit) if plan.broken.contains(&commit))
                && let Reading::Whole { head, body } = read(remnant.id)?
                && let Ok(description) = inspection::describe(&head, Some(&body))
                && description.role == Role::Message
            {
                plan.keep(remnant, description, None);
            }
        }
        plan.set_aside_broken_transactions();
        plan.drop_replaced_records();
        plan.drop_broken_branches();
        plan.report_kept();
        plan.findings.sort_by_key(|finding| finding.verdict);
        Ok(plan)
    }

    pub fn is_sound(&self) -> bool {
        self.survey.damage.is_empty() && self.findings.is_empty()
    }

    /// How many messages stay on each queue.
    pub fn depths(&self) -> BTreeMap<&str, u64> {
        let mut depths = BTreeMap::new();
        for (_, kept) in self
            .kept
            .iter()
            .filter(|(id, _)| self.is_on_its_queue(**id))
        {
            *depths.entry(kept.description.name.as_str()).or_default() += 1;
        }
        depths
    }

    pub fn carry_out(&self, target: NewStore, now: Timestamp) -> Result<(), OpenError> {
        let mut read = self.survey.reader();
        let entries = self.kept.iter().map(|(&id, kept)| {
            let failed = |cause| OpenError::Invalid(format!("entry {:016x}: {cause}", id.0));
            let Reading::Whole { head, body } = read(id)? else {
                return Err(failed("it could be read once, but not again".into()));
            };
            let entry = Entry { id, head, body };
            let entry = match kept.set_aside {
                Some(_) => inspection::set_aside(entry, now),
                None if self.holds_missing(kept) => {
                    inspection::holding_only(&entry.head, |id| self.is_on_its_queue(id))
                        .map(|head| Entry { head, ..entry })
                }
                None => Ok(entry),
            };
            entry.map_err(|cause| failed(cause.to_string()))
        });
        let highest = self.survey.last_id().max(EntryId(self.id_limit));
        let limit = Ok(inspection::id_limit_after(highest));
        target.fill(self.survey, entries.chain([limit]))
    }

    fn judge(&mut self, remnant: Remnant, reading: Reading) {
        let is_confirmed = remnant.fate != Fate::Unconfirmed;
        let (head, cause) = match reading {
            // Only a non-persistent message that overflowed to disk has no head.
            Reading::Whole { head, .. } | Reading::Head(head) | Reading::DamagedHead(head)
                if head.is_empty() && !is_confirmed =>
            {
                return;
            }
            Reading::Whole { head, body } => match inspection::describe(&head, Some(&body)) {
                Ok(found) if is_confirmed => return self.keep(remnant, found, None),
                Ok(found) if found.role == Role::Message => {
                    return self.keep(remnant, found, Some(UNCONFIRMED));
                }
                Ok(_) => (Some(head), UNCONFIRMED.to_owned()),
                Err(cause) => (Some(head), format!("it cannot be decoded: {cause}")),
            },
            Reading::Head(head) => (Some(head), "a part of it is lost".to_owned()),
            Reading::DamagedHead(head) => {
                let cause = "its frame is damaged, and these names were read from that frame";
                (Some(head), cause.to_owned())
            }
            Reading::Nothing => (None, "only its number is left".to_owned()),
        };
        let description = head.and_then(|head| inspection::describe(&head, None).ok());
        let role = description.as_ref().map(|description| &description.role);
        if matches!(role, None | Some(Role::Message | Role::Branch { .. })) {
            self.broken.extend(remnant.added_by);
        }
        let verdict = match remnant.fate {
            Fate::Live => Verdict::Lost,
            _ => Verdict::PerhapsLost,
        };
        let finding = self.finding(verdict, remnant.id, description.as_ref(), &cause);
        self.findings.push(finding);
    }

    fn keep(
        &mut self,
        remnant: Remnant,
        description: Description,
        set_aside: Option<&'static str>,
    ) {
        if let Role::IdLimit(limit) = description.role {
            self.id_limit = self.id_limit.max(limit);
            return;
        }
        self.kept.insert(
            remnant.id,
            Kept {
                remnant,
                description,
                set_aside,
            },
        );
    }

    fn set_aside_broken_transactions(&mut self) {
        for kept in self.kept.values_mut() {
            if kept.description.role == Role::Message
                && (kept.remnant.added_by).is_some_and(|commit| self.broken.contains(&commit))
            {
                kept.set_aside = Some(BROKEN_TRANSACTION);
            }
        }
    }

    /// A record whose removal is lost must not stand beside its successor.
    fn drop_replaced_records(&mut self) {
        let (mut later, mut replaced) = (BTreeSet::new(), Vec::new());
        for (
            id,
            Kept {
                remnant,
                description,
                ..
            },
        ) in self.kept.iter().rev()
        {
            let message = match description.role {
                Role::BackoutCount(message) => Some(message),
                Role::State { .. } | Role::Branch { .. } => None,
                _ => continue,
            };
            let is_latest = later.insert((description.kind, &description.name, message));
            if !is_latest && remnant.fate == Fate::MayHaveEnded
                || message.is_some_and(|message| !self.is_on_its_queue(message))
            {
                replaced.push(*id);
            }
        }
        replaced.iter().for_each(|id| _ = self.kept.remove(id));
    }

    /// One that has lost a put is rolled back, except that its other puts are set aside.
    fn drop_broken_branches(&mut self) {
        let broken = self
            .kept
            .iter()
            .filter_map(|(id, kept)| match &kept.description.role {
                Role::Branch { puts, .. } if !puts.iter().all(|put| self.is_on_its_queue(*put)) => {
                    Some((*id, puts.clone(), kept.description.clone()))
                }
                _ => None,
            });
        for (id, puts, description) in broken.collect::<Vec<_>>() {
            self.kept.remove(&id);
            let cause = "a message that it put is gone, so what it got is back on its queue";
            let finding = self.finding(Verdict::Lost, id, Some(&description), cause);
            self.findings.push(finding);
            for put in puts {
                (self.kept.entry(put)).and_modify(|kept| kept.set_aside = Some(BROKEN_TRANSACTION));
            }
        }
    }

    fn report_kept(&mut self) {
        let findings = self.kept.iter().filter_map(|(id, kept)| {
            let (verdict, cause) = match (kept.set_aside, kept.remnant.fate) {
                (Some(cause), _) => (Verdict::SetAside, cause),
                (None, Fate::Ended(_)) => (
                    Verdict::Returns,
                    "the transaction that got it has lost a message",
                ),
                (None, Fate::MayHaveEnded) => (
                    Verdict::MayReturn,
                    "its removal may be among the lost bytes",
                ),
                _ if self.holds_missing(kept) => {
                    (Verdict::Changed, "a message that it held is gone")
                }
                _ => return None,
            };
            Some(self.finding(verdict, *id, Some(&kept.description), cause))
        });
        let findings: Vec<_> = findings.collect();
        self.findings.extend(findings);
    }

    fn is_on_its_queue(&self, id: EntryId) -> bool {
        let kept = self.kept.get(&id);
        kept.is_some_and(|kept| kept.description.role == Role::Message && kept.set_aside.is_none())
    }

    fn holds_missing(&self, kept: &Kept) -> bool {
        matches!(&kept.description.role, Role::State { holds: ids } | Role::Branch { gets: ids, .. }
            if !ids.iter().all(|id| self.is_on_its_queue(*id)))
    }

    fn finding(
        &self,
        verdict: Verdict,
        id: EntryId,
        what: Option<&Description>,
        cause: &str,
    ) -> Finding {
        let (store, number) = (self.survey.store_id().0, id.0);
        Finding {
            verdict,
            kind: what.map_or("unknown entry", |what| what.kind),
            name: what
                .map(|what| what.name.clone())
                .filter(|name| !name.is_empty()),
            message_id: what.and_then(|what| what.message_id.as_ref().map(id_to_text)),
            delivery_id: DeliveryId { store, number }.to_string(),
            cause: cause.to_owned(),
        }
    }
}
