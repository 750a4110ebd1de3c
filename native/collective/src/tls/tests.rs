//! Tests what real ranks in `tests/comm` cannot do: show another's key, or send bad frames.

use std::io::{self, ErrorKind, Read};
use std::net::TcpListener;

use proptest::collection::vec;
use proptest::prelude::*;

use super::frames::{BAD_LENGTH, Inbox, prefix};
use super::identity::Identity;
use super::stream::Stream;
use crate::wire::{Channel, HEADER_BYTES};

/// Returns the key that each end has accepted, or the first error.
fn handshake(
    dialler: &Identity,
    dialler_trusts: &Identity,
    acceptor: &Identity,
    acceptor_trusts: &Identity,
) -> Result<[Vec<u8>; 2], String> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let dialling = dialler.dialling(dialler_trusts.public_key()).unwrap();
    let accepting = acceptor.accepting(vec![acceptor_trusts.public_key().to_vec()]).unwrap();
    let mut client = Stream::dial(listener.local_addr().unwrap(), &dialling).unwrap();
    let mut server = Stream::accept(listener.accept().unwrap().0, &accepting).unwrap();
    loop {
        let of_server = client.shake_hands().map_err(|error| format!("dialler: {error}"))?;
        let of_client = server.shake_hands().map_err(|error| format!("acceptor: {error}"))?;
        if let (Some(of_server), Some(of_client)) = (of_server, of_client) {
            return Ok([of_server.to_vec(), of_client.to_vec()]);
        }
    }
}

#[test]
fn each_end_must_own_the_key_that_the_other_expects() {
    let new = || Identity::generate().unwrap();
    let (dialler, acceptor) = (new(), new());
    let between = |one, other| handshake(one, &acceptor, other, &dialler);
    let keys = [&acceptor, &dialler].map(|end| end.public_key().to_vec());
    assert_eq!(between(&dialler, &acceptor), Ok(keys));

    let (stranger, as_dialler, as_acceptor) =
        (new(), new().posing_as(&dialler), new().posing_as(&acceptor));
    for (outcome, refuser, cause) in [
        (between(&stranger, &acceptor), "acceptor", "UnknownIssuer"),
        (between(&as_dialler, &acceptor), "acceptor", "BadSignature"),
        (between(&dialler, &stranger), "dialler", "UnknownIssuer"),
        (between(&dialler, &as_acceptor), "dialler", "BadSignature"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.starts_with(refuser) && error.contains(cause), "{error}");
    }
}

const PIECE_BYTES: usize = 64;

/// Gives out its bytes `step` at a time, and would block in between.
struct Trickle<'a> {
    bytes: &'a [u8],
    step: usize,
    is_ready: bool,
}

impl Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.is_ready ^= true;
        if !self.is_ready || self.bytes.is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let most = self.step.min(into.len());
        self.bytes.read(&mut into[..most])
    }
}

fn framed(channel: Channel, message: &[u8]) -> Vec<u8> {
    [&prefix(channel, message.len())[..], message].concat()
}

#[test]
fn notices_pass_one_waiting_piece_but_not_two() {
    let [first, second] = [1, 2].map(|byte| framed(Channel::Data, &[byte; HEADER_BYTES]));
    let notice = framed(Channel::Notices, &[3; HEADER_BYTES]);
    let bytes = [first, notice.clone(), second, notice].concat();
    let (mut source, mut inbox) = (&bytes[..], Inbox::new(PIECE_BYTES));
    inbox.fill(&mut source).unwrap();
    assert_eq!((inbox.take_notice(), inbox.take_notice()), (Some([3; HEADER_BYTES]), None));
    assert_eq!(inbox.take_piece(), [1; HEADER_BYTES]);
    assert_eq!(inbox.fill(&mut source).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    assert_eq!(inbox.take_notice(), Some([3; HEADER_BYTES]));
    assert_eq!(inbox.take_piece(), [2; HEADER_BYTES]);
}

proptest! {
    #![proptest_config(crate::wire::tests::seeded())]

    #[test]
    fn messages_are_read_back_however_the_stream_is_cut(
        messages in vec((any::<bool>(), vec(any::<u8>(), HEADER_BYTES..=HEADER_BYTES + PIECE_BYTES)), 0..6),
        step in 1..300_usize,
    ) {
        let (mut bytes, mut sent, mut read) = (Vec::new(), [vec![], vec![]], [vec![], vec![]]);
        for (is_notice, message) in &messages {
            let channel = if *is_notice { Channel::Notices } else { Channel::Data };
            let message = if *is_notice { &message[..HEADER_BYTES] } else { message };
            bytes.extend(framed(channel, message));
            sent[channel as usize].push(message.to_vec());
        }
        let mut source = Trickle { bytes: &bytes, step, is_ready: false };
        let mut inbox = Inbox::new(PIECE_BYTES);
        while !source.bytes.is_empty() {
            inbox.fill(&mut source).unwrap();
            if inbox.has_piece() {
                read[Channel::Data as usize].push(inbox.take_piece().to_vec());
            }
            read[Channel::Notices as usize].extend(inbox.take_notice().map(Vec::from));
        }
        prop_assert_eq!(read, sent);
    }

    #[test]
    fn a_length_that_does_not_fit_its_channel_is_refused(
        is_notice: bool,
        length in prop_oneof![0..200_usize, 0..1_usize << 31],
    ) {
        let (channel, most) = if is_notice { (Channel::Notices, 0) } else { (Channel::Data, PIECE_BYTES) };
        let error = Inbox::new(PIECE_BYTES).fill(&mut &prefix(channel, length)[..]).unwrap_err();
        let fits = (HEADER_BYTES..=HEADER_BYTES + most).contains(&length);
        prop_assert_eq!(error.kind(), if fits { ErrorKind::UnexpectedEof } else { BAD_LENGTH });
    }
}
