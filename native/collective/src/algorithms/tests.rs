//! Tests the algorithms on threads and channels, at more ranks than `tests/comm` can afford.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use bytemuck::Pod;
use proptest::prelude::*;

use super::all_reduce::WHOLE_EXCHANGE_LIMIT;
use super::*;
use crate::Error;

type Message = (u64, Vec<u8>);

#[derive(Default)]
struct Channels {
    to: HashMap<usize, Sender<Message>>,
    from: HashMap<usize, Receiver<Message>>,
}

impl PointToPoint for Channels {
    fn exchange<T: Pod>(
        &mut self,
        transfer: Transfer,
        data: &mut [T],
        merge: impl Fn(&mut [T], &[T]),
    ) -> Result<(), Error> {
        let sent = bytemuck::cast_slice(&data[transfer.send]).to_vec();
        self.to[&transfer.partner].send((transfer.label, sent)).unwrap();
        let (label, bytes) = self.from[&transfer.partner].recv().unwrap();
        assert_eq!(label, transfer.label);
        let mut received = vec![T::zeroed(); transfer.receive.len()];
        bytemuck::cast_slice_mut(&mut received).copy_from_slice(&bytes);
        merge(&mut data[transfer.receive], &received);
        Ok(())
    }
}

/// Runs all ranks, with channels only between those that the topology calls partners.
fn on_ranks(size: usize, run: impl Fn(&mut Channels, Topology) + Sync) {
    let mut ranks: Vec<_> = (0..size).map(|_| Channels::default()).collect();
    for rank in 0..size {
        for partner in (Topology { rank, size }).partners() {
            let (sender, receiver) = channel();
            ranks[rank].to.insert(partner, sender);
            ranks[partner].from.insert(rank, receiver);
        }
    }
    thread::scope(|scope| {
        for (rank, mut channels) in ranks.into_iter().enumerate() {
            let run = &run;
            scope.spawn(move || run(&mut channels, Topology { rank, size }));
        }
    });
}

#[test]
fn sums_wrap_and_agree_for_any_number_of_ranks() {
    let term =
        |rank: usize, index: usize| ((rank + 1) as i64).wrapping_mul(i64::MAX - index as i64);
    for size in 1..=33 {
        for length in [0, 1, WHOLE_EXCHANGE_LIMIT + 1, 9 * WHOLE_EXCHANGE_LIMIT + 5] {
            let expected: Vec<_> = (0..length)
                .map(|index| (0..size).fold(0_i64, |sum, rank| sum.wrapping_add(term(rank, index))))
                .collect();
            on_ranks(size, |channels, topology| {
                let mut values: Vec<_> = (0..length).map(|at| term(topology.rank, at)).collect();
                all_reduce(channels, topology, Purpose::Sums, &mut values).unwrap();
                assert!(values == expected, "{topology:?}, {length} values");
            });
        }
    }
}

#[test]
fn unequal_records_are_gathered_in_rank_order() {
    let record = |rank: usize| vec![rank as u8; rank * 7 % 5];
    for size in 1..=33 {
        let expected: Vec<_> = (0..size).flat_map(record).collect();
        on_ranks(size, |channels, topology| {
            assert_eq!(all_gather(channels, topology, &record(topology.rank)).unwrap(), expected);
        });
    }
}

proptest! {
    #![proptest_config(crate::wire::tests::seeded())]

    #[test]
    fn offsets_are_exact_or_refused(
        lengths in prop::collection::vec(prop_oneof![0..9_i64, Just(i64::MAX), any::<i64>()], 1..6),
        own in 0..9_usize,
    ) {
        let total: i128 = lengths.iter().map(|&length| i128::from(length)).sum();
        let is_valid = lengths.iter().all(|&length| length >= 0)
            && lengths[0] == own as i64
            && total <= usize::MAX as i128;
        let end = all_gather::offsets(&lengths, 0, own).ok().map(|all| all[lengths.len()] as i128);
        prop_assert_eq!(end, is_valid.then_some(total));
    }
}
