//! Gives a running broker the definitions and routes that a restart would, all of them or none.

use std::collections::{BTreeMap, BTreeSet};

use tracing::warn;

use super::definitions::{Definitions, QueueDefinition};
use super::feeds::feed_definition;
use super::queue::{Queue, QueueId, QueueKind};
use super::rights::Guard;
use super::work::Work;
use super::{Broker, Family, ObjectRecord, Route};

const IN_A_CLUSTER: &str = "is in a cluster, so whether it has a route, its USAGE, distributed and \
    default_unit_of_order can change only at a start";

type Wanted<'a> = BTreeMap<&'a str, QueueDefinition>;

impl Broker {
    /// What was defined or altered at run time.
    pub fn object_records(&self) -> Vec<ObjectRecord> {
        let records = self.recorded.values();
        records.map(|(_, record)| record.clone()).collect()
    }

    /// `definitions` must include [`Self::object_records`]. An error says all that stands in the way.
    pub fn redefine(
        &mut self,
        definitions: &Definitions,
        routes: &BTreeMap<String, Route>,
    ) -> Result<(), Vec<String>> {
        let of_feeds = routes.iter().filter_map(|(name, route)| {
            Some((name.as_str(), feed_definition(route.feed.as_ref()?)))
        });
        let defined = definitions.queues.iter();
        let wanted: Wanted = (defined.map(|(name, queue)| (name.as_str(), queue.clone())))
            .chain(of_feeds)
            .collect();
        // The gateway's own handles do not count: they go with their routes and channels.
        let open: BTreeSet<_> = (self.handles.values())
            .filter(|handle| self.user_of(handle.session).is_some())
            .filter_map(|handle| handle.target.queue())
            .collect();
        let mut queues = Vec::from_iter(self.queue_ids.clone());
        queues.sort();
        let obstacles: Vec<_> = (queues.iter())
            .filter_map(|(name, id)| {
                let is_taken =
                    definitions.aliases.contains_key(name) || definitions.models.contains_key(name);
                let queue = self.queues.get(id)?;
                let (new, is_routed) = (wanted.get(&**name), routes.contains_key(name));
                let cause = match self.cluster {
                    Some(_) if changes_home(queue, new, is_routed) => IN_A_CLUSTER,
                    _ => obstacle(queue, new, is_taken, open.contains(id))?,
                };
                Some(format!("queue {name:?} {cause}"))
            })
            .collect();
        if !obstacles.is_empty() {
            return Err(obstacles);
        }

        self.outdate_handles(definitions, &wanted);
        self.manager = definitions.manager.clone();
        self.guard = Guard::new(definitions);
        self.aliases = definitions.aliases.clone();
        self.models = definitions.models.clone();
        self.client_channels = definitions.channels.clone();
        self.topics.definitions = definitions.topics.clone();
        let mut work = Work::default();
        for (name, id) in queues
            .iter()
            .filter(|(name, _)| !wanted.contains_key(&**name))
        {
            self.retire(&mut work, name, *id, open.contains(id));
        }
        for (name, definition) in wanted {
            self.adopt(&mut work, name, definition, routes.get(name).cloned());
        }
        for (name, (entry, inhibited)) in self.inhibitions.clone() {
            self.restore_inhibition(entry, name, inhibited);
        }
        // Gets that wait may now be refused, or find a message.
        for (_, id) in queues {
            let queue = self.queues.get_mut(&id);
            self.runnable
                .extend(queue.into_iter().flat_map(|queue| queue.waiting.drain(..)));
        }
        _ = self.submit(work, None);
        Ok(())
    }

    /// As after `ALTER` with `FORCE`, a handle that would mean something else must be opened again.
    fn outdate_handles(&mut self, definitions: &Definitions, wanted: &Wanted) {
        for handle in self.handles.values_mut() {
            let is_moved =
                |name: &String| match (self.aliases.get(name), definitions.aliases.get(name)) {
                    (Some(old), Some(new)) => !old.leads_where(new),
                    _ => true,
                };
            let queue = handle.target.queue().and_then(|id| self.queues.get(&id));
            let changes_usage = queue.is_some_and(|queue| {
                (wanted.get(&*queue.name))
                    .is_some_and(|new| new.is_transmission != queue.definition.is_transmission)
            });
            handle.is_outdated |= changes_usage || handle.aliases.iter().any(is_moved);
        }
    }

    /// For a queue that the definitions do not have.
    fn retire(&mut self, work: &mut Work, name: &str, id: QueueId, is_open: bool) {
        let queue = self.queues.get(&id);
        let Some(queue) = queue.filter(|queue| queue.kind == QueueKind::Defined) else {
            return;
        };
        let is_used = queue.depth > 0 || is_open;
        self.set_terms(id, queue.definition.clone(), None);
        if is_used || self.subscriptions.deliver_to(name) {
            warn!(queue = ?name, "a queue is no longer defined but has messages or is in use, so it stays");
        } else {
            self.delete(work, id);
        }
    }

    fn adopt(
        &mut self,
        work: &mut Work,
        name: &str,
        definition: QueueDefinition,
        route: Option<Route>,
    ) {
        let id = (self.queue_ids.get(name).copied())
            .unwrap_or_else(|| self.add_queue(name, definition.clone(), None));
        self.set_terms(id, definition, route);
        // One that was altered at run time stays dynamic. Otherwise the files take it over.
        if let Some(queue) = self.queues.get_mut(&id)
            && let QueueKind::Permanent { entry } = queue.kind
            && !self
                .recorded
                .contains_key(&(Family::Queue, name.to_owned()))
        {
            (queue.kind, queue.owner) = (QueueKind::Defined, None);
            work.removed.push(entry);
        }
    }

    fn set_terms(&mut self, id: QueueId, definition: QueueDefinition, route: Option<Route>) {
        let Some(queue) = self.queues.get_mut(&id) else {
            return;
        };
        let (name, old) = (queue.name.clone(), queue.route.clone());
        queue.change_terms(definition, route.clone());
        if old.as_ref().map(|old| &old.peer) != route.as_ref().map(|new| &new.peer) && old.is_some()
        {
            self.receipts.withdraw_queue(id);
        }
        let [old, new] = [old, route].map(|route| route?.feed);
        if old != new {
            old.inspect(|_| self.subscriptions.end_feed(&name));
            new.inspect(|feed| self.subscribe_feed(&name, feed));
        }
    }
}

/// Whether a cluster would send a key's new messages to another member than has its old ones.
fn changes_home(queue: &Queue, wanted: Option<&QueueDefinition>, is_routed: bool) -> bool {
    let terms = |it: &QueueDefinition, is_routed: bool| {
        let is_divided = it.rules.distribution.is_some() && !it.rules.default_unit_of_order;
        (is_routed || it.is_transmission, is_divided)
    };
    let old = &queue.definition;
    terms(old, queue.route.is_some()) != terms(wanted.unwrap_or(old), is_routed)
}

/// Why a queue cannot become `wanted`, or give its name to an alias or a model.
fn obstacle(
    queue: &Queue,
    wanted: Option<&QueueDefinition>,
    name_is_taken: bool,
    is_open: bool,
) -> Option<&'static str> {
    let is_lasting = matches!(queue.kind, QueueKind::Defined | QueueKind::Permanent { .. });
    let has_messages = queue.depth > 0;
    let old = &queue.definition;
    Some(match wanted {
        Some(_) if !is_lasting => "exists already, and is temporary or a subscription's",
        Some(new) if has_messages && new.rules.unit_of_work != old.rules.unit_of_work => {
            "has messages, so unit_of_work can change only at a start"
        }
        Some(new) if has_messages && new.is_transmission != old.is_transmission => {
            "has messages, so USAGE can change only at a start"
        }
        None if name_is_taken && (has_messages || is_open || queue.kind != QueueKind::Defined) => {
            "is dynamic, is open or has messages, so no other type of object can have its name"
        }
        _ => return None,
    })
}
