//! An ordered map for the indexes that have an entry for every stored message.
//!
//! Their keys mostly come in ascending order, which leaves a `BTreeMap`'s nodes half empty. This map
//! splits a full run where the new key belongs, so such runs stay full.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Bound, RangeBounds};

const RUN_MAX: usize = 64;
const RUN_MIN: usize = 4;

pub struct DenseMap<K, V> {
    /// None is empty. Each is filed under a key that is at most its first, and above all earlier.
    runs: BTreeMap<K, Run<K, V>>,
    len: usize,
}

/// Keys and values lie apart, so that no pair is padded. Values mostly leave at the front.
struct Run<K, V> {
    keys: Vec<K>,
    values: VecDeque<V>,
}

impl<K, V> Default for DenseMap<K, V> {
    fn default() -> Self {
        Self {
            runs: BTreeMap::new(),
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

    pub fn get(&self, key: &K) -> Option<&V> {
        let (_, run) = self.runs.range(..=key).next_back()?;
        run.values.get(run.keys.binary_search(key).ok()?)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let (_, run) = self.runs.range_mut(..=key).next_back()?;
        run.values.get_mut(run.keys.binary_search(key).ok()?)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let Some((_, run)) = self.runs.range_mut(..=key).next_back() else {
            let first = self.runs.pop_first().map(|(_, run)| run);
            self.runs.insert(key, first.unwrap_or_else(Run::new));
            return self.insert(key, value);
        };
        let position = match run.keys.binary_search(&key) {
            Ok(position) => return Some(std::mem::replace(&mut run.values[position], value)),
            Err(position) => position,
        };
        if run.keys.len() == RUN_MAX {
            // With the last key in the new run, whatever falls between it and this one goes there too.
            let start = position.clamp(1, RUN_MAX - 1);
            let tail = Run {
                keys: run.keys.split_off(start),
                values: run.values.split_off(start),
            };
            run.trim();
            self.runs.insert(tail.keys[0], tail);
            return self.insert(key, value);
        }
        run.make_room();
        run.keys.insert(position, key);
        run.values.insert(position, value);
        self.len += 1;
        None
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (&filed, run) = self.runs.range_mut(..=key).next_back()?;
        let position = run.keys.binary_search(key).ok()?;
        run.keys.remove(position);
        let value = run.values.remove(position);
        self.len -= 1;
        if run.keys.is_empty() {
            self.runs.remove(&filed);
        } else {
            run.trim();
        }
        value
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.range(..)
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn range(&self, range: impl RangeBounds<K>) -> impl Iterator<Item = (&K, &V)> {
        let (start, end) = (range.start_bound().cloned(), range.end_bound().cloned());
        let first_run = match start {
            Bound::Included(key) | Bound::Excluded(key) => self.runs.range(..=key).next_back(),
            Bound::Unbounded => None,
        };
        let from = first_run.map_or(Bound::Unbounded, |(filed, _)| Bound::Included(*filed));
        let runs = self.runs.range((from, Bound::Unbounded));
        runs.flat_map(move |(_, run)| {
            let is_early = |key: &K| !(start, Bound::Unbounded).contains(key);
            let first = run.keys.partition_point(is_early);
            run.keys[first..].iter().zip(run.values.range(first..))
        })
        .take_while(move |(key, _)| (Bound::Unbounded, end).contains(*key))
    }
}

impl<K, V> Run<K, V> {
    fn new() -> Self {
        Self {
            keys: Vec::new(),
            values: VecDeque::new(),
        }
    }

    /// Doubles, but not past a full run.
    fn make_room(&mut self) {
        let len = self.keys.len();
        if len == self.keys.capacity() {
            let more = len.max(RUN_MIN).min(RUN_MAX - len);
            self.keys.reserve_exact(more);
            self.values.reserve_exact(more);
        }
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
                    assert_eq!(map.remove(&key), model.remove(&key));
                }
                let key = random.u32(..800);
                assert_eq!(map.get(&key), model.get(&key));
                assert_eq!(map.get_mut(&key), model.get_mut(&key));
                let range = (Bound::Excluded(key), Bound::Included(key + 9));
                assert!(map.range(range).eq(model.range(range)));
                assert!(map.range(key..key + 3).eq(model.range(key..key + 3)));
            }
            assert!(map.iter().eq(&model));
            assert_eq!(map.len(), model.len());
        }
    }

    #[test]
    fn keys_that_ascend_in_one_line_or_in_many_waste_little_room() {
        for lines in [1, 10] {
            let mut map = DenseMap::default();
            (0..20_000).for_each(|number| _ = map.insert((number % lines, number), ()));
            let room: usize = map.runs.values().map(|run| run.keys.capacity()).sum();
            assert!(room < 21_500 && map.runs.len() < 350, "{room}");
        }
    }
}
