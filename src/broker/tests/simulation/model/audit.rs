//! What must be found after a crash, and at the end.

use super::*;

/// What a restart finds.
#[derive(Debug, Default)]
pub struct Survivors {
    /// But for the puts of prepared branches.
    pub items: Vec<Item>,
    pub branches: BTreeSet<u32>,
}

impl Model {
    /// Learns what became of the calls that the crash interrupted. All else must be as it was.
    pub fn restarted(&mut self, found: &Survivors) {
        self.tally.note(format_args!("restarted with {found:?}"));
        for (_, changes) in std::mem::take(&mut self.unanswered) {
            self.resolve(changes, found);
        }
        require!(
            Promise::Durable,
            self.prepared.keys().eq(&found.branches),
            "branches {:?} are prepared, and not {:?}",
            found.branches,
            self.prepared.keys()
        );
        self.tally
            .add("prepared branches recovered", self.prepared.len());
        self.end_sessions();
        for trace in &found.items {
            if !self.queued.contains_key(trace) {
                self.explain(*trace);
            }
        }
        self.lose_what_is_not_stored(found);

        let mut expected = BTreeSet::from_iter(self.queued.keys().copied());
        let mut faults = Vec::new();
        for &item in &found.items {
            if self.removed.contains(&item) && !matches!(item, Item::Report(..)) {
                faults.push((Promise::Durable, item, "is back"));
            } else if !expected.remove(&item) {
                faults.push((Self::promise_about(item), item, "should not be there"));
            }
        }
        for item in expected {
            let promise = match item {
                Item::Message(number) if !self.unseen_fates(number).is_empty() => {
                    Promise::NothingVanishes
                }
                _ => Self::promise_about(item),
            };
            faults.push((promise, item, "is missing"));
        }
        // A lost commit takes its reports with it, so the earliest promise names the cause.
        if let Some((promise, item, fault)) = faults.into_iter().min() {
            let known = &self.messages[item.number()];
            promise.broken(format!("after a crash, {item:?} {fault}: {known:?}"));
        }
    }

    /// For when consumers have taken all that they can get.
    pub fn drained(&self) {
        assert!(self.unanswered.is_empty(), "{:?}", self.unanswered);
        if let Some(&item) = self.queued.keys().next() {
            let known = &self.messages[item.number()];
            let promise = match item {
                Item::Message(_) if known.sent.home == Home::Route => Promise::AtLeastOnce,
                Item::Message(_) | Item::DeadLetter(..) => Promise::NothingVanishes,
                Item::Report(..) => Promise::TrueReports,
            };
            promise.broken(format!("{item:?} is never delivered: {known:?}"));
        }
    }

    fn resolve(&mut self, changes: Vec<Change>, found: &Survivors) {
        let has_happened = |change: &Change| {
            let is_there = |item| self.is_stored(item).then(|| found.items.contains(&item));
            match *change {
                Change::Put(number) => is_there(Item::Message(number)),
                Change::Remove(item, _) => is_there(item).map(|is_there| !is_there),
                Change::Receipt(number) => is_there(Item::Report(number, Feedback::COD.0)),
                Change::Repeat(_) => None,
                Change::Prepare(branch, _) => Some(found.branches.contains(&branch)),
                Change::Verdict { branch, .. } => Some(!found.branches.contains(&branch)),
            }
        };
        let signs = Vec::from_iter(changes.iter().filter_map(has_happened));
        require!(
            Promise::Durable,
            signs.windows(2).all(|pair| pair[0] == pair[1]),
            "a crash has split {changes:?} into {signs:?}"
        );
        match signs.first() {
            Some(true) => {
                self.tally.count("interrupted commits that survive");
                self.apply(changes);
            }
            Some(false) => self.tally.count("interrupted commits that are lost"),
            None => {}
        }
    }

    /// Only prepared branches keep what they have put and got.
    fn end_sessions(&mut self) {
        self.disconnected.clear();
        let in_doubt = self.prepared.values().flatten();
        let in_doubt = Vec::from_iter(in_doubt.filter_map(|change| match *change {
            Change::Put(number) => Some(Item::Message(number)),
            Change::Remove(item, _) => Some(item),
            _ => None,
        }));
        for (item, holder) in &mut self.queued {
            holder.take_if(|_| !in_doubt.contains(item));
        }
        for number in 0..self.messages.len() {
            let item = Item::Message(number);
            let is_kept = in_doubt.contains(&item) && self.is_stored(item);
            if self.messages[number].state == State::Uncommitted && !is_kept {
                self.messages[number].state = State::Undone;
            }
        }
    }

    fn lose_what_is_not_stored(&mut self, found: &Survivors) {
        for number in 0..self.messages.len() {
            let (item, known) = (Item::Message(number), &self.messages[number]);
            if known.sent.persistent {
                continue;
            } else if !self.is_stored(item) {
                self.messages[number].state = State::Undone;
            } else if known.state == State::Uncommitted {
                self.messages[number].has_lost_coa = true;
            } else if self.holder(number).is_some() {
                self.messages[number].has_lost_cod = true;
            } else if let Some(&fate) = self.unseen_fates(number).first()
                && !found.items.contains(&item)
            {
                // A part is stored only until it is set aside, so its traces are lost.
                self.remove(item, fate);
            }
        }
        let mut queued = std::mem::take(&mut self.queued);
        queued.retain(|item, _| self.is_stored(*item));
        self.queued = queued;
    }
}
