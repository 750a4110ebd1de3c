use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::Fault;

pub(crate) fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn sessions() -> impl Strategy<Value = Session> {
    any::<([u8; 16], u32)>().prop_map(|(token, attempt)| Session { token, attempt })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_address_is_read_back_only_when_undamaged(
        session in sessions(),
        protocol in prop_oneof![Just(Protocol::Tls), any::<[u8; 2]>().prop_map(Protocol::Ucx)],
        pid: u32,
        piece_bytes in 8..u32::MAX,
        port in vec(any::<u8>(), 1..200),
        place: Index,
        flip in 1..=255_u8,
    ) {
        let address = Address { session, protocol, piece_bytes, pid, port: &port };
        let mut bytes = address.encode();
        prop_assert_eq!(Address::decode(&bytes), Some(address));
        let place = place.index(bytes.len());
        prop_assert_eq!(Address::decode(&bytes[..place]), None);
        bytes[place] ^= flip;
        prop_assert_eq!(Address::decode(&bytes), None);
    }

    #[test]
    fn an_address_with_no_room_for_a_value_is_refused(session in sessions(), piece_bytes in 0..8_u32) {
        let bytes = Address { session, protocol: Protocol::Tls, piece_bytes, pid: 1, port: &[1] }.encode();
        prop_assert_eq!(Address::decode(&bytes), None);
    }

    #[test]
    fn a_header_is_read_back_only_whole_and_in_its_session(
        session in sessions(),
        sequence: u32,
        label: u64,
        payload in vec(any::<u8>(), 0..40),
        place: Index,
        flip in 1..=255_u8,
    ) {
        let header = Header { session, sequence, label };
        let mut bytes = [&header.encode()[..], &payload].concat();
        prop_assert_eq!(Header::decode(&bytes, session), Some((header, &payload[..])));
        prop_assert_eq!(Header::decode(&bytes[..place.index(HEADER_BYTES)], session), None);
        bytes[place.index(size_of::<Session>())] ^= flip;
        prop_assert_eq!(Header::decode(&bytes, session), None);
    }

    #[test]
    fn noise_is_refused(session in sessions(), noise in vec(any::<u8>(), 0..100)) {
        prop_assert_eq!(Address::decode(&noise), None);
        prop_assert_eq!(Header::decode(&noise, session), None);
    }

    #[test]
    fn a_failure_is_read_back_only_for_a_rank_of_the_group(
        rank in 0..20_usize,
        size in 1..20_usize,
        fault in select(&Fault::ALL[..]),
    ) {
        let notice = Notice::Failed { rank, fault };
        prop_assert_eq!(Notice::from_label(notice.to_label(), size), (rank < size).then_some(notice));
    }

    #[test]
    fn a_notice_has_only_one_label(label in prop_oneof![0..2000_u64, any::<u64>()]) {
        if let Some(notice) = Notice::from_label(label, 5) {
            prop_assert_eq!(notice.to_label(), label);
        }
    }
}
