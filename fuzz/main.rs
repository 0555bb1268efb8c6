//! Runs the target that `MQGATE_FUZZ` names, in the working directory.
//!
//! A panic does not end the run. The shortest input for each place that panics goes to `findings`.

#![no_main]

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic, process};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use mqgate::fuzz::{self, TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("MQGATE_FUZZ").unwrap_or_default();
    TARGETS.iter().find(|it| it.name == name).unwrap_or_else(|| {
        TARGETS.iter().for_each(|it| println!("{}", it.name));
        process::exit(0)
    })
});
static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (TARGET.seeds)());
/// Its place, and its words.
static PANIC: Mutex<Option<(String, String)>> = Mutex::new(None);
/// How many runs have reached each landmark.
static TALLY: Mutex<BTreeMap<&str, u64>> = Mutex::new(BTreeMap::new());

fn start() {
    for (number, seed) in SEEDS.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
    panic::set_hook(Box::new(|info| {
        let place = info.location().map(|at| format!("{}-{}", at.file(), at.line()));
        let name = place.unwrap_or_default().replace(['/', '.'], "_");
        PANIC.lock().unwrap().get_or_insert((name, info.to_string()));
    }));
}

fn run(input: &[u8]) {
    let reached = panic::catch_unwind(|| TARGET.run(input)).unwrap_or_default();
    let panic = PANIC.lock().unwrap().take();
    if let Some((name, words)) = panic {
        let path = format!("findings/{name}");
        if !fs::metadata(&path).is_ok_and(|known| known.len() <= input.len() as u64) {
            fs::write(&path, input).unwrap();
            fs::write(path + ".txt", words + "\n").unwrap();
        }
    }
    let mut tally = TALLY.lock().unwrap();
    for landmark in reached.into_iter().chain(["runs"]) {
        *tally.entry(landmark).or_default() += 1;
    }
    if tally["runs"] % 1000 == 0 {
        fs::write("reached", format!("{tally:?}\n")).unwrap();
    }
}

fuzz_target!(init: start(), |input: &[u8]| run(input));

fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    let mutated = fuzz::mutate(&data[..size], &SEEDS, seed.into(), |piece| {
        let length = piece.len();
        let room = (length + 256).min(size_max).max(length);
        piece.resize(room, 0);
        let length = fuzzer_mutate(piece, length, room);
        piece.truncate(length);
    });
    let length = mutated.len().min(size_max);
    data[..length].copy_from_slice(&mutated[..length]);
    length
});
