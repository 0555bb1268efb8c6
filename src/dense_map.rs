//! An ordered map for the indexes that have an entry for every message.
//!
//! Their keys mostly come in ascending order, which leaves a `BTreeMap`'s nodes half empty. This map
//! splits a full run where the new key belongs, so such runs stay full. They mostly leave in that
//! order too, so both ends are reached without a search.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Bound, RangeBounds};

const RUN_MAX: usize = 128;
const RUN_MIN: usize = 4;

pub struct DenseMap<K, V> {
    /// Empty only if all are.
    first: Run<K, V>,
    /// None is empty. Each is filed under a key that is at most its first, and above all earlier.
    middle: BTreeMap<K, Run<K, V>>,
    /// Empty only if there is no middle.
    last: Run<K, V>,
    len: usize,
}

/// Keys and values lie apart, so that no pair is padded.
struct Run<K, V> {
    keys: VecDeque<K>,
    values: VecDeque<V>,
}

#[derive(Clone, Copy)]
enum Which<K> {
    First,
    Middle(K),
    Last,
}

impl<K, V> Default for DenseMap<K, V> {
    fn default() -> Self {
        Self {
            first: Run::default(),
            middle: BTreeMap::new(),
            last: Run::default(),
            len: 0,
        }
    }
}

impl<K: Ord + Copy, V> DenseMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The run that has the key, or would get it.
    #[inline]
    fn run(&self, key: &K) -> &Run<K, V> {
        if self.last.keys.front().is_some_and(|start| start <= key) {
            return &self.last;
        } else if self.first.keys.back().is_none_or(|end| key <= end) {
            return &self.first;
        }
        let middle = self.middle.range(..=key).next_back();
        middle.map_or(&self.first, |(_, run)| run)
    }

    #[inline]
    fn run_mut(&mut self, key: &K) -> (Which<K>, &mut Run<K, V>) {
        if self.last.keys.front().is_some_and(|start| start <= key) {
            return (Which::Last, &mut self.last);
        } else if self.first.keys.back().is_none_or(|end| key <= end) {
            return (Which::First, &mut self.first);
        }
        match self.middle.range_mut(..=key).next_back() {
            Some((filed, run)) => (Which::Middle(*filed), run),
            None => (Which::First, &mut self.first),
        }
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        match self.first.keys.front() {
            None => None,
            Some(first) if first == key => self.first.values.front(),
            Some(_) => self.find(key),
        }
    }

    #[inline(never)]
    fn find(&self, key: &K) -> Option<&V> {
        let run = self.run(key);
        run.values.get(run.search(key).ok()?)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let (_, run) = self.run_mut(key);
        run.values.get_mut(run.search(key).ok()?)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let run = match self.last.keys.is_empty() {
            true => &mut self.first,
            false => &mut self.last,
        };
        let has_room = run.keys.len() < run.keys.capacity().min(RUN_MAX);
        if !has_room || run.keys.back().is_some_and(|end| *end >= key) {
            return self.insert_anywhere(key, value);
        }
        run.keys.push_back(key);
        run.values.push_back(value);
        self.len += 1;
        None
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, key: K, value: V) -> Option<V> {
        let (which, run) = self.run_mut(&key);
        let position = match run.search(&key) {
            Ok(position) => return Some(std::mem::replace(&mut run.values[position], value)),
            Err(position) => position,
        };
        if run.keys.len() == RUN_MAX {
            // With the last key in the new run, whatever falls between it and this one goes there too.
            let tail = run.split_off(position.clamp(1, RUN_MAX - 1));
            self.file_after(which, tail);
            return self.insert_anywhere(key, value);
        }
        run.insert(position, key, value);
        self.len += 1;
        None
    }

    fn file_after(&mut self, which: Which<K>, mut run: Run<K, V>) {
        if matches!(which, Which::Last) || self.last.keys.is_empty() {
            run.reserve(RUN_MAX - run.keys.len());
            std::mem::swap(&mut run, &mut self.last);
        }
        if let Some(&start) = run.keys.front() {
            self.middle.insert(start, run);
        }
    }

    #[inline]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        if self.first.keys.len() < 2 || self.first.keys.front() != Some(key) {
            return self.remove_anywhere(key);
        }
        self.len -= 1;
        self.first.keys.pop_front();
        self.first.values.pop_front()
    }

    #[inline(never)]
    fn remove_anywhere(&mut self, key: &K) -> Option<V> {
        let (which, run) = self.run_mut(key);
        let value = run.remove(run.search(key).ok()?);
        if run.keys.is_empty() {
            self.drop_run(which);
        } else if matches!(which, Which::Middle(_)) {
            run.trim();
        }
        self.len -= 1;
        value
    }

    fn drop_run(&mut self, which: Which<K>) {
        match which {
            Which::Middle(filed) => _ = self.middle.remove(&filed),
            Which::Last => self.last = self.middle.pop_last().unzip().1.unwrap_or_default(),
            // A map that mostly holds one entry or none allocates nothing for the next.
            Which::First if self.last.keys.is_empty() => self.first.trim(),
            Which::First => {
                let next = self.middle.pop_first().unzip().1;
                self.first = next.unwrap_or_else(|| std::mem::take(&mut self.last));
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.range(..)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn first_key(&self) -> Option<K> {
        self.first.keys.front().copied()
    }

    pub fn key_after(&self, key: K) -> Option<K> {
        match self.first_key()? {
            first if first > key => Some(first),
            _ => Some(
                *self
                    .range((Bound::Excluded(key), Bound::Unbounded))
                    .next()?
                    .0,
            ),
        }
    }

    pub fn range(&self, range: impl RangeBounds<K>) -> impl Iterator<Item = (&K, &V)> {
        let (start, end) = (range.start_bound().cloned(), range.end_bound().cloned());
        let first_run = match start {
            Bound::Included(key) | Bound::Excluded(key) => self.middle.range(..=key).next_back(),
            Bound::Unbounded => None,
        };
        let from = first_run.map_or(Bound::Unbounded, |(filed, _)| Bound::Included(*filed));
        let middle = self.middle.range((from, Bound::Unbounded));
        let runs = first_run.is_none().then_some(&self.first).into_iter();
        let runs = runs.chain(middle.map(|(_, run)| run)).chain([&self.last]);
        runs.flat_map(move |run| {
            let is_early = |key: &K| !(start, Bound::Unbounded).contains(key);
            let first = run.keys.partition_point(is_early);
            run.keys.range(first..).zip(run.values.range(first..))
        })
        .take_while(move |(key, _)| (Bound::Unbounded, end).contains(*key))
    }

    pub fn into_entries(self) -> impl Iterator<Item = (K, V)> {
        let runs = [self.first].into_iter().chain(self.middle.into_values());
        (runs.chain([self.last])).flat_map(|run| run.keys.into_iter().zip(run.values))
    }
}

impl<K, V> Default for Run<K, V> {
    fn default() -> Self {
        Self {
            keys: VecDeque::new(),
            values: VecDeque::new(),
        }
    }
}

impl<K: Ord, V> Run<K, V> {
    #[inline]
    fn search(&self, key: &K) -> Result<usize, usize> {
        match (self.keys.front(), self.keys.back()) {
            (Some(start), _) if start == key => Ok(0),
            (_, Some(end)) if end == key => Ok(self.keys.len() - 1),
            (_, Some(end)) if end > key => self.keys.binary_search(key),
            _ => Err(self.keys.len()),
        }
    }

    /// Its room doubles, but not past a full run.
    fn insert(&mut self, position: usize, key: K, value: V) {
        let len = self.keys.len();
        if len == self.keys.capacity() {
            self.reserve(len.max(RUN_MIN).min(RUN_MAX - len));
        }
        if position == len {
            self.keys.push_back(key);
            self.values.push_back(value);
        } else {
            self.keys.insert(position, key);
            self.values.insert(position, value);
        }
    }

    fn remove(&mut self, position: usize) -> Option<V> {
        if position == 0 {
            self.keys.pop_front();
            self.values.pop_front()
        } else {
            self.keys.remove(position);
            self.values.remove(position)
        }
    }

    fn split_off(&mut self, start: usize) -> Self {
        let tail = Self {
            keys: self.keys.split_off(start),
            values: self.values.split_off(start),
        };
        self.trim();
        tail
    }

    fn reserve(&mut self, more: usize) {
        self.keys.reserve_exact(more);
        self.values.reserve_exact(more);
    }

    fn trim(&mut self) {
        let kept = 2 * self.keys.len().max(RUN_MIN);
        if 2 * kept <= self.keys.capacity() {
            self.keys.shrink_to(kept);
            self.values.shrink_to(kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_as_a_btree_map() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut map, mut model) = (DenseMap::default(), BTreeMap::new());
            for step in 0..3000_u32 {
                let key = match seed % 3 {
                    0 => random.u32(..600),
                    1 => step / 4 + random.u32(..9),
                    _ => 800 - step / 4 + random.u32(..9),
                };
                if random.u32(..3000) > step {
                    assert_eq!(map.insert(key, step), model.insert(key, step));
                } else {
                    let ends = [model.keys().next(), model.keys().next_back()];
                    let key = ends
                        .get(seed as usize % 4)
                        .map_or(key, |end| *end.unwrap_or(&key));
                    assert_eq!(map.remove(&key), model.remove(&key));
                }
                let key = random.u32(..800);
                assert_eq!(map.get(&key), model.get(&key));
                assert_eq!(map.get_mut(&key), model.get_mut(&key));
                let range = (Bound::Excluded(key), Bound::Included(key + 9));
                assert!(map.range(range).eq(model.range(range)));
                let next = model.range(key + 1..).next().map(|(key, _)| *key);
                assert_eq!(map.key_after(key), next);
                assert!(map.range(key..key + 3).eq(model.range(key..key + 3)));
            }
            assert!(map.iter().eq(&model));
            assert_eq!(map.len(), model.len());
            assert!(map.into_entries().eq(model));
        }
    }

    #[test]
    fn keys_that_ascend_in_one_line_or_in_many_waste_little_room() {
        for lines in [1, 10] {
            let mut map = DenseMap::default();
            (0..20_000).for_each(|number| _ = map.insert((number % lines, number), ()));
            let runs = Vec::from_iter(map.middle.values().chain([&map.first, &map.last]));
            let room: usize = runs.iter().map(|run| run.keys.capacity()).sum();
            assert!(room < 21_500 && runs.len() < 180, "{room}");
        }
    }
}
