//! The broker as one member of a cluster. `docs/architecture.md` gives the reasons.
//!
//! Members share a journal, and say nothing to each other but through it. A member makes one
//! exchange at a time: it tells of itself, gives up what should lie elsewhere, and collects its
//! inbox. So nothing can arrive for a shelf between the decision to part with it and the parting.

mod adoption;
mod announcements;
mod barriers;
mod deliveries;
mod gifts;
mod histories;
mod homes;
mod newcomers;
mod placement;
mod presence;
mod shared;
mod verdicts;

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use tracing::{info, warn};

use super::queue::QueueId;
use super::{Broker, SessionId, StoreFailure};
use crate::message::Timestamp;
use crate::store::cluster::{
    ClusterCompletion, ClusterRequest, Exchange, Exchanged, Fetch, Joined, Life, Shelf,
};
use presence::{Fellow, Presence};

pub(super) use barriers::Barrier;
pub(super) use deliveries::Lingering;
pub use newcomers::{Inventory, Placer};
pub use presence::MemberStatus;
pub use shared::object_records;
pub(super) use shared::{Listener, Sharing, TemporaryQueue};
pub(super) use verdicts::ParkedSend;

/// An exchange is made this often even if nothing calls for one.
const TICK: Duration = Duration::from_millis(250);
const ARRIVALS_MAX: u64 = 1024;

pub(super) struct Cluster {
    life: Life,
    /// Its own, and those that it has inherited and fetched.
    lives: Vec<Life>,
    /// The living members, this one too.
    members: Vec<Fellow>,
    /// What the others were last told.
    told: Option<Presence>,
    has_bridges: bool,
    is_reachable: bool,
    /// How many exchanges have begun, and how many have ended.
    begun: u64,
    ended: u64,
    next_tick: Timestamp,
    wants_exchange: bool,
    /// Something has changed that the others should know, or that may make messages move.
    wants_review: bool,
    fetching_lives: BTreeSet<Life>,
    fetching_offers: BTreeSet<Shelf>,
    /// Offers that have been fetched since the last exchange began.
    accepted: Vec<Shelf>,
    /// Whose turn it is to get a queue's next message, or a partitioned topic's.
    turns: HashMap<Option<QueueId>, usize>,
    /// Since when a queue has had messages and no consumer.
    stranded: HashMap<QueueId, Timestamp>,
    homes: homes::Homes,
    mirror: shared::Mirror,
    announcements: announcements::Announcements,
    verdicts: verdicts::Verdicts,
    deliveries: deliveries::Deliveries,
    lines: Vec<barriers::Line>,
    readers: HashMap<SessionId, histories::Reader>,
}

impl Cluster {
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let tick = self.may_exchange().then_some(self.next_tick);
        tick.into_iter()
            .chain(self.deliveries.next_deadline())
            .min()
    }

    /// An exchange tells the others that their definitions have taken effect here. It also brings
    /// arrivals, which a fetch of the member's own life would then bring again.
    fn may_exchange(&self) -> bool {
        self.begun == self.ended
            && !self.mirror.wants_redefinition
            && !self.fetching_lives.contains(&self.life)
    }

    fn is_fetching(&self) -> bool {
        !self.fetching_lives.is_empty() || !self.fetching_offers.is_empty()
    }

    fn others(&self) -> impl Iterator<Item = &Fellow> {
        self.members.iter().filter(|one| one.life != self.life)
    }
}

impl Broker {
    pub(super) fn join(&mut self, joined: Joined) -> Result<(), StoreFailure> {
        self.cluster = Some(Box::new(Cluster {
            life: joined.life,
            lives: vec![joined.life],
            members: Vec::new(),
            told: None,
            has_bridges: false,
            is_reachable: true,
            begun: 0,
            ended: 0,
            next_tick: self.now,
            wants_exchange: true,
            wants_review: true,
            fetching_lives: BTreeSet::new(),
            fetching_offers: BTreeSet::new(),
            accepted: Vec::new(),
            turns: HashMap::default(),
            stranded: HashMap::default(),
            homes: Default::default(),
            mirror: Default::default(),
            announcements: Default::default(),
            verdicts: Default::default(),
            deliveries: Default::default(),
            lines: Vec::new(),
            readers: HashMap::default(),
        }));
        // The first life is the home of the bridges, and fetching it is how a member learns that.
        let own = Fetch {
            lives: vec![joined.life],
            offers: Vec::new(),
        };
        self.fetch(own);
        self.mirror_all(joined.shared, joined.version)
    }

    pub fn is_in_cluster(&self) -> bool {
        self.cluster.is_some()
    }

    /// Whether it knows the other members, and has all that it has inherited so far.
    pub fn has_settled(&self) -> bool {
        (self.cluster.as_ref()).is_none_or(|cluster| cluster.ended > 0 && !cluster.is_fetching())
    }

    /// Whether routes and message channels are to run here. One member at a time has them.
    pub fn has_bridges(&self) -> bool {
        (self.cluster.as_ref()).is_none_or(|cluster| cluster.has_bridges)
    }

    pub(super) fn is_cut_off(&self) -> bool {
        (self.cluster.as_ref()).is_some_and(|cluster| !cluster.is_reachable)
    }

    /// For a change in who consumes what.
    pub(super) fn review_soon(&mut self) {
        if let Some(cluster) = &mut self.cluster {
            (cluster.wants_review, cluster.wants_exchange) = (true, true);
        }
    }

    pub(super) fn exchange_if_due(&mut self) {
        let now = self.now;
        let Some(cluster) = self.cluster.as_mut().filter(|it| it.may_exchange()) else {
            return;
        };
        // The clock may have been set back.
        let is_tick = cluster.next_tick <= now || cluster.next_tick > now + TICK;
        let has_sent = self.ledger.take_has_sent();
        if !(std::mem::take(&mut cluster.wants_exchange) || is_tick || has_sent) {
            return;
        }
        if is_tick {
            cluster.next_tick = now + TICK;
        }
        cluster.begun += 1;
        let reviews = std::mem::take(&mut cluster.wants_review) || is_tick;
        let (seen, has_seen_more) = cluster.mirror.report();
        let (lives, accepted) = (cluster.lives.clone(), std::mem::take(&mut cluster.accepted));
        let (releases, gifts) = if reviews {
            self.partings()
        } else {
            Default::default()
        };
        let presence = reviews.then(|| self.tell()).flatten();
        let first_id = self.ledger.next_block(ARRIVALS_MAX);
        self.ledger
            .request(ClusterRequest::Exchange(Box::new(Exchange {
                is_news: has_seen_more || presence.as_ref().is_some_and(|(_, is_news)| *is_news),
                presence: presence.map(|(encoded, _)| encoded),
                seen,
                id_limit: self.ledger.id_limit(),
                lives,
                accepted,
                releases,
                gifts,
                first_id,
                count_max: ARRIVALS_MAX,
            })));
    }

    pub(super) fn handle_cluster(&mut self, news: ClusterCompletion) -> Result<(), StoreFailure> {
        let Some(cluster) = &mut self.cluster else {
            return Ok(());
        };
        match news {
            ClusterCompletion::Nudged => cluster.wants_exchange = true,
            ClusterCompletion::Reachable(is_reachable) => {
                match (cluster.is_reachable, is_reachable) {
                    (true, false) => warn!("the database is out of reach, so all work waits"),
                    (false, true) => info!("the database is within reach again"),
                    _ => {}
                }
                cluster.is_reachable = is_reachable;
            }
            ClusterCompletion::Surveyed(number, heads) => self.end_survey(number, heads),
            ClusterCompletion::Fetched(fetched) => self.adopt_fetched(*fetched)?,
            ClusterCompletion::Exchanged(exchanged) => self.end_exchange(*exchanged)?,
        }
        self.settle_verdicts();
        self.lift_barriers();
        self.wake_lingering();
        Ok(())
    }

    /// Shared entries come first, since an arrival may be for a queue that one of them makes.
    fn end_exchange(&mut self, exchanged: Exchanged) -> Result<(), StoreFailure> {
        self.mirror_changes(exchanged.changes, exchanged.version)?;
        let is_full = exchanged.arrivals.len() as u64 == ARRIVALS_MAX;
        self.admit_arrivals(exchanged.arrivals)?;
        self.learn_members(exchanged.members);
        let Some(cluster) = &mut self.cluster else {
            return Ok(());
        };
        cluster.ended += 1;
        cluster.wants_exchange |= is_full;

        let (mut lives, mut offers) = (exchanged.inherited, exchanged.offers);
        lives
            .retain(|life| !cluster.lives.contains(life) && !cluster.fetching_lives.contains(life));
        offers.retain(|it| !cluster.homes.has(*it) && !cluster.fetching_offers.contains(it));
        // A long takeover must not hold up a reply that is on offer.
        for (lives, offers) in [(lives, Vec::new()), (Vec::new(), offers)] {
            self.fetch(Fetch { lives, offers });
        }
        Ok(())
    }

    fn fetch(&mut self, fetch: Fetch) {
        if let Some(cluster) = self.cluster.as_mut().filter(|_| fetch != Fetch::default()) {
            cluster.fetching_lives.extend(&fetch.lives);
            cluster.fetching_offers.extend(&fetch.offers);
            self.ledger.request(ClusterRequest::Fetch(fetch));
        }
    }
}
