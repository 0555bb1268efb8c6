//! The fuzz targets. `fuzz/main.rs` searches with them, and the unit tests run them on their seeds.
//!
//! A target that needs a module's private parts is a child of that module, named `fuzz`.

pub(crate) mod connections;
mod frames;
pub(crate) mod messages;
mod texts;

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::message::Timestamp;
use crate::{admin, bridges, cli, config, listeners, store};

pub(crate) const NOW: Timestamp = Timestamp(1_798_200_000_000);
/// Parts an input into pieces, such as the frames of a connection, so that none needs a length.
const SEPARATOR: &[u8] = b"\xF7|\xF9\xFB";
const PIECES_MAX: usize = 64;

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    pub(crate) body: fn(&[u8]),
    /// What the seeds must reach, or else the search would only try the first refusal.
    pub landmarks: &'static [&'static str],
}

pub static TARGETS: [Target; 10] = [
    listeners::mq::fuzz::TARGET,
    listeners::openwire::fuzz::TARGET,
    admin::fuzz::TARGET,
    messages::TARGET,
    store::file::fuzz::TARGET,
    bridges::fuzz::TARGET,
    config::fuzz::TARGET,
    cli::fuzz::TARGET,
    texts::TARGET,
    frames::TARGET,
];

thread_local!(static REACHED: RefCell<BTreeSet<&'static str>> = RefCell::default());

impl Target {
    /// Gives the landmarks that this input reaches.
    pub fn run(&self, input: &[u8]) -> BTreeSet<&'static str> {
        REACHED.take();
        (self.body)(input);
        REACHED.take()
    }
}

pub(crate) fn reach(landmark: &'static str) {
    REACHED.with_borrow_mut(|reached| reached.insert(landmark));
}

pub(crate) fn pieces(mut input: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while pieces.len() + 1 < PIECES_MAX
        && let Some(end) = find(input, SEPARATOR)
    {
        pieces.push(&input[..end]);
        input = &input[end + SEPARATOR.len()..];
    }
    pieces.push(input);
    pieces
}

pub(crate) fn join(pieces: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    let pieces = pieces.into_iter().map(|piece| piece.as_ref().to_vec());
    Vec::from_iter(pieces).join(SEPARATOR)
}

pub(crate) fn find(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    (bytes.windows(wanted.len())).position(|here| here[0] == wanted[0] && here == wanted)
}

/// Most targets choose what to do by the first byte.
pub(crate) fn tagged(tag: u8, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[tag], rest.as_ref()].concat()
}

/// Drops, repeats, moves or borrows a whole piece, or else has `mutate_bytes` change one.
pub fn mutate(
    input: &[u8],
    seeds: &[Vec<u8>],
    seed: u64,
    mutate_bytes: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all = Vec::from_iter(pieces(input).into_iter().map(<[u8]>::to_vec));
    let (one, other) = (random.usize(..all.len()), random.usize(..all.len()));
    match random.u8(..16) {
        _ if all.len() == 1 => mutate_bytes(&mut all[0]),
        0 => _ = all.remove(one),
        1 => all.insert(other, all[one].clone()),
        2 => all.swap(one, other),
        3 | 4 => {
            let lent = pieces(&seeds[random.usize(..seeds.len())]);
            all.insert(one + 1, lent[random.usize(..lent.len())].to_vec());
        }
        5 => (all[one].iter_mut().take(1)).for_each(|tag| *tag = random.u8(..)),
        _ => mutate_bytes(&mut all[one]),
    }
    join(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seeds_reach_every_landmark() {
        for target in &TARGETS {
            let seeds = (target.seeds)();
            let reached = BTreeSet::from_iter(seeds.iter().flat_map(|seed| target.run(seed)));
            let missed = target.landmarks.iter().filter(|it| !reached.contains(*it));
            assert_eq!(Vec::from_iter(missed), [&""; 0], "{}", target.name);
        }
    }

    #[test]
    fn a_mutation_leaves_the_other_pieces_whole() {
        let (input, seeds) = (join(["aa", "bb", "cc"]), [join(["dd", "ee"])]);
        for seed in 0..100 {
            let mutated = mutate(&input, &seeds, seed, |piece| piece[0] = b'x');
            assert!(pieces(&mutated).iter().all(|piece| piece.len() == 2));
        }
    }
}
