//! Puts one direction of a TCP connection in order, without its repeats.

use std::collections::BTreeMap;

use super::Place;

/// Past this much behind a hole, the hole will not be filled.
const EARLY_BYTES_MAX: usize = 16 << 20;
/// What keeping a packet costs beside its payload.
const EARLY_OVERHEAD: usize = 128;

pub(super) enum Piece<'a> {
    Data(&'a [u8]),
    /// So many bytes were sent and not captured.
    Gap(u64),
}

pub(super) type Deliver<'a> = dyn FnMut(Piece, Place) + 'a;

struct Early {
    data: Vec<u8>,
    place: Place,
    cut: u32,
}

/// Positions count bytes from the first one seen, and do not wrap as sequence numbers do.
#[derive(Default)]
pub(super) struct Order {
    first_sequence: Option<u32>,
    position: i64,
    early: BTreeMap<i64, Early>,
    early_bytes: usize,
    /// What the other end has confirmed, which will never be sent again.
    confirmed: i64,
    /// The furthest that the sender has got, and the packet that showed it.
    reached: (i64, Place),
}

impl Order {
    pub fn starts_at(&self, sequence: u32) -> bool {
        self.first_sequence == Some(sequence)
    }

    pub fn held(&self) -> usize {
        self.early_bytes
    }

    fn position_of(&self, sequence: u32) -> Option<i64> {
        let expected = self.first_sequence?.wrapping_add(self.position as u32);
        Some(self.position + i64::from(sequence.wrapping_sub(expected).cast_signed()))
    }

    pub fn accept(&mut self, sequence: u32, data: &[u8], cut: u32, place: Place, to: &mut Deliver) {
        self.first_sequence.get_or_insert(sequence);
        let start = self.position_of(sequence).unwrap_or_default();
        if start > self.reached.0 {
            self.reached = (start, place);
        }
        if start <= self.position {
            self.deliver(start, data, cut, place, to);
        } else if !data.is_empty() || cut > 0 {
            let kept = self.early.get(&start).map(|early| early.data.len());
            if kept.is_none_or(|kept| kept < data.len()) {
                self.early_bytes +=
                    kept.map_or(EARLY_OVERHEAD + data.len(), |kept| data.len() - kept);
                let data = data.to_vec();
                self.early.insert(start, Early { data, place, cut });
            }
        }
        self.release(false, to);
    }

    pub fn confirm(&mut self, sequence: u32, to: &mut Deliver) {
        let position = self.position_of(sequence).unwrap_or_default();
        self.confirmed = self.confirmed.max(position);
        self.release(false, to);
    }

    /// Gives up on every hole.
    pub fn flush(&mut self, to: &mut Deliver) {
        self.release(true, to);
        let (reached, place) = self.reached;
        // A FIN takes one number, and no byte.
        if reached > self.position + 1 {
            self.skip_to(reached, place, to);
        }
    }

    fn release(&mut self, is_final: bool, to: &mut Deliver) {
        while let Some(next) = self.early.first_entry() {
            let start = *next.key();
            let is_due = start <= self.position.max(self.confirmed);
            if !(is_due || is_final || self.early_bytes > EARLY_BYTES_MAX) {
                return;
            }
            let Early { data, place, cut } = next.remove();
            self.early_bytes -= EARLY_OVERHEAD + data.len();
            self.skip_to(start, place, to);
            self.deliver(start, &data, cut, place, to);
        }
    }

    fn deliver(&mut self, start: i64, data: &[u8], cut: u32, place: Place, to: &mut Deliver) {
        let repeated = (self.position - start) as usize;
        if let Some(new) = data.get(repeated..).filter(|new| !new.is_empty()) {
            self.position += new.len() as i64;
            to(Piece::Data(new), place.ahead(repeated));
        }
        self.skip_to(start + data.len() as i64 + i64::from(cut), place, to);
    }

    fn skip_to(&mut self, position: i64, place: Place, to: &mut Deliver) {
        if position > self.position {
            to(Piece::Gap(position.abs_diff(self.position)), place);
            self.position = position;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Missing bytes show as `?`.
    fn collect(steps: impl FnOnce(&mut Order, &mut Deliver)) -> Vec<u8> {
        let mut stream = Vec::new();
        steps(&mut Order::default(), &mut |piece, _| match piece {
            Piece::Data(data) => stream.extend(data),
            Piece::Gap(length) => stream.resize(stream.len() + length as usize, b'?'),
        });
        stream
    }

    #[test]
    fn packets_that_overlap_repeat_and_overtake_give_the_stream_across_a_wrap() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let sent = Vec::from_iter((0..200).map(|_| random.u8(..)));
            let first = u32::MAX - random.u32(..300);
            let mut ranges = Vec::from_iter((0..200).step_by(10).map(|start| start..start + 10));
            ranges.extend((0..20).map(|_| random.usize(..100)..random.usize(100..200)));
            random.shuffle(&mut ranges);
            let received = collect(|order, to| {
                for range in std::iter::once(0..0).chain(ranges) {
                    let sequence = first.wrapping_add(range.start as u32);
                    order.accept(sequence, &sent[range], 0, Place::default(), to);
                }
                assert_eq!(order.held(), 0);
            });
            assert_eq!(received, sent, "seed {seed}");
        }
    }

    #[test]
    fn a_hole_is_given_up_once_it_is_confirmed_cut_off_outgrown_or_left_at_the_end() {
        let place = Place::default();
        let around_hole = |then: &dyn Fn(&mut Order, &mut Deliver)| {
            collect(|order, to| {
                order.accept(10, b"ab", 0, place, to);
                order.accept(14, b"ef", 1, place, to);
                then(order, to);
            })
        };
        assert_eq!(around_hole(&|order, to| order.confirm(13, to)), b"ab");
        assert_eq!(around_hole(&|order, to| order.confirm(14, to)), b"ab??ef?");
        let long = vec![0; EARLY_BYTES_MAX];
        let outgrown = around_hole(&|order, to| order.accept(17, &long, 0, place, to));
        assert!(outgrown.starts_with(b"ab??ef?\0"));
        let ended = around_hole(&|order, to| {
            order.accept(20, b"", 0, place, to);
            order.flush(to);
        });
        assert_eq!(ended, b"ab??ef????");
    }
}
