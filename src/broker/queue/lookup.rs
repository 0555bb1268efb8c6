//! Finds the messages of a queue that a getter may have, in order or by id.

use std::collections::BTreeSet;
use std::ops::Bound;

use mqgate_codecs::mq::{Grouping, MessageFlags};

use super::{Place, Places, Queue, Slot};
use crate::broker::HandleId;
use crate::broker::lanes::{Audience, Holder};
use crate::broker::matching::{
    Matching, Member, Whole, is_whole_group, segments_of, unfinished_members,
};
use crate::broker::slot::{Digest, digest};
use crate::store::EntryId;

/// A get that turns this many down finds any others in their places.
const BEGUN_UNITS_TRIED: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::broker) enum Viewer {
    /// Sees messages that wait for their turn too.
    Browser,
    Taker {
        /// Holds units of work.
        handle: Holder,
        /// Holds units of order. `None` for a getter that takes one message of a unit at a time.
        transaction: Option<Holder>,
    },
}

impl Viewer {
    fn audiences(self) -> impl Iterator<Item = Audience> {
        let own = match self {
            Self::Browser => [None, None],
            Self::Taker {
                handle,
                transaction,
            } => [Some(handle), transaction],
        };
        let own = own.into_iter().flatten().map(Audience::Only);
        own.chain([Audience::AnyoneFirst, Audience::Anyone])
    }
}

impl Queue {
    fn visible(&self, place: Place, viewer: Viewer) -> Option<&Slot> {
        self.ready.get(&place).or_else(|| {
            let slot = self.in_lanes.get(&place)?;
            let lane = self.lanes.get(slot.seat?.lane)?;
            let is_visible = match viewer {
                Viewer::Browser => lane.is_visible(),
                _ => viewer
                    .audiences()
                    .any(|audience| lane.offer == Some((audience, place))),
            };
            is_visible.then_some(slot)
        })
    }

    /// The first message, if it is in no group, none waits in a lane, and no getter has turned any down.
    pub fn first_if_plain(&self) -> Option<Place> {
        let place = self.ready.first_key()?;
        let is_alone = self.in_lanes.is_empty() && self.scans.is_empty();
        (is_alone && !self.ready.get(&place)?.is_grouped()).then_some(place)
    }

    /// The next parts of the units of work that go before all else: the viewer's own first.
    pub fn begun_units(&self, viewer: Viewer) -> Vec<Place> {
        let (Viewer::Taker { handle, .. }, false) = (viewer, self.in_lanes.is_empty()) else {
            return Vec::new();
        };
        let offers = |audience| self.lanes.offers(audience, Place::BEFORE_ALL);
        offers(Audience::Only(handle))
            .chain(offers(Audience::AnyoneFirst))
            .take(BEGUN_UNITS_TRIED)
            .collect()
    }

    fn build_index(&mut self, which: usize) {
        self.indexes[which].get_or_insert_with(|| {
            let all = self
                .ready
                .iter()
                .chain(self.in_lanes.iter())
                .chain(self.taken.iter());
            all.filter_map(|(place, slot)| Some((slot.keys()[which]?, *place)))
                .collect()
        });
    }

    fn indexed(&self, which: usize, key: Digest, after: Place) -> impl Iterator<Item = Place> {
        let range = (
            Bound::Excluded((key, after)),
            Bound::Included((key, Place::AFTER_ALL)),
        );
        self.indexes[which]
            .iter()
            .flat_map(move |index| index.range(range))
            .map(|(_, place)| *place)
    }

    /// The first message after `after` whose ids may match.
    pub fn next(
        &mut self,
        after: Option<Place>,
        matching: &Matching,
        viewer: Viewer,
    ) -> Option<Place> {
        let after = after.unwrap_or(Place::BEFORE_ALL);
        let wanted = [
            matching.message_id,
            matching.correlation_id,
            matching.group_id,
        ]
        .map(|id| id.as_ref().map(digest));
        if let Some(number) = matching.delivery {
            let place = self.find(EntryId(number)).filter(|place| *place > after)?;
            return self.visible(place, viewer).map(|_| place);
        }
        let Some((which, key)) = wanted
            .iter()
            .enumerate()
            .find_map(|(which, key)| Some((which, (*key)?)))
        else {
            let later = (Bound::Excluded(after), Bound::Unbounded);
            let ready = self.ready.key_after(after);
            let in_lane = match viewer {
                _ if self.in_lanes.is_empty() => None,
                Viewer::Browser => {
                    let places = self.in_lanes.range(later).map(|(place, _)| *place);
                    let mut earlier =
                        places.take_while(|place| ready.is_none_or(|ready| *place < ready));
                    earlier.find(|place| self.visible(*place, viewer).is_some())
                }
                _ => viewer
                    .audiences()
                    .filter_map(|audience| self.lanes.offers(audience, after).next())
                    .min(),
            };
            return ready.into_iter().chain(in_lane).min();
        };
        self.build_index(which);
        let agrees = |slot: &&Slot| {
            wanted
                .iter()
                .zip(slot.keys())
                .all(|(wanted, has)| wanted.is_none() || *wanted == has)
        };
        self.indexed(which, key, after)
            .find(|place| self.visible(*place, viewer).filter(agrees).is_some())
    }

    /// The places of the segments of a message, if as much as `whole` asks for is visible. If it
    /// is not, `unfinished` gains the places that need not be asked about, as they would fail too.
    pub fn segments(
        &mut self,
        handle: HandleId,
        place: Place,
        grouping: &Grouping,
        whole: Whole,
        unfinished: &mut BTreeSet<Place>,
    ) -> Option<Places> {
        const BY_GROUP: usize = 2;
        // A route asks this of every message, and its groups can be long.
        let is_segment = (grouping.flags).contains(MessageFlags::SEGMENT);
        if whole == Whole::Part
            || grouping.group_id.is_none()
            || (whole == Whole::Message && !is_segment)
        {
            return Some([place].into());
        }
        self.build_index(BY_GROUP);
        let feedback = self.visible(place, Viewer::Browser)?.feedback();
        let group = (grouping.group_id, feedback);
        if (self.scans.get(&handle)).is_some_and(|scan| scan.is_endless(&group)) {
            return None;
        }
        let member = |place| {
            self.visible(place, Viewer::Browser)
                .filter(|slot| slot.feedback() == feedback)
                .map(|slot| Member {
                    place,
                    grouping: slot.grouping(),
                    length: slot.length,
                })
        };
        let candidates = self
            .indexed(BY_GROUP, digest(&grouping.group_id), Place::BEFORE_ALL)
            .filter_map(member);
        let mut members: Vec<_> = candidates
            .filter(|member| member.grouping.group_id == grouping.group_id)
            .collect();
        let is_end = |member: &Member| whole.may_end_with(member.grouping.flags);
        if let Some(scan) = self.scans.get_mut(&handle)
            && !members.iter().any(is_end)
        {
            scan.note_endless(group);
        }
        // Of two with the same numbers, the one that was asked about counts.
        members.sort_by_key(|member| {
            (
                member.grouping.sequence,
                member.grouping.offset,
                member.place != place,
            )
        });
        let segments = segments_of(&members, grouping.sequence)
            .filter(|_| whole == Whole::Message || is_whole_group(&members));
        if segments.is_none() {
            unfinished.extend(unfinished_members(&members, whole));
        }
        Some(segments?.iter().map(|member| member.place).collect())
    }
}
