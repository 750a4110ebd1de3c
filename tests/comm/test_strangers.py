"""Stray and stale connections neither join a group nor crash it."""

import contextlib
import random
import socket

import pytest

from comm.ranks import both_carriers, run, sealed, work_and_finish

SESSION = slice(8, 28)


def in_session_of(rank, address):
    """Puts `address` in the session of `rank`, as if a new process had its old partner's port."""
    return sealed(bytes.fromhex(rank.address)[SESSION] + bytes.fromhex(address)[SESSION.stop :])


def test_noise_on_the_port_does_no_harm(ranks):
    group = ranks.group(2, transports="tcp")
    place = group[0].listening_address()
    assert place[0] == "127.0.0.1"
    noise = random.Random(1)
    messages = [b"", b"GET / HTTP/1.1\r\n\r\n", *(noise.randbytes(4**n) for n in range(9))]
    with socket.create_connection(place) as idle:
        idle.send(b"abc")
        for message in messages:
            with socket.create_connection(place, 10) as stray, contextlib.suppress(ConnectionError):
                stray.sendall(message)
            run(group, "reduce", 1 << 16)
        work_and_finish(group)


@pytest.mark.parametrize("transports", ["tcp", "posix", "tls"])
def test_a_rank_of_another_fit_or_attempt_cannot_join(ranks, transports):
    group = ranks.group(2, transports=transports)
    strangers = [
        ranks.open(transports=transports, timeout=1, **other)
        for other in ({"token": 8}, {"attempt": 1})
    ]
    for stranger in strangers:
        stranger.send(1, in_session_of(stranger, group[0].address), stranger.address)
    run(group, "reduce", 1 << 20)
    assert all(stranger.error().startswith("rank 0 is unreachable") for stranger in strangers)
    work_and_finish(group)


@pytest.mark.parametrize("other", [{"token": 8}, {"attempt": 1}])
@both_carriers
def test_an_address_of_another_fit_or_attempt_is_refused(ranks, carrier, other):
    rank, stale = ranks.open(**carrier), ranks.open(**carrier, **other)
    rank.send(0, rank.address, stale.address)
    assert rank.error() == "the address of rank 1 belongs to another fit or attempt"


@both_carriers
def test_a_damaged_or_misplaced_address_is_refused(ranks, carrier):
    first, second = ranks.open(**carrier), ranks.open(**carrier)
    first.send(0, first.address, second.address[:-20])
    assert first.error() == "the address of rank 1 is damaged"
    second.send(0, first.address, second.address)
    assert second.error() == "address 0 of 2 is not this rank's own"
