"""Over TLS, only the owners of the ranks' keys can join, and the wire shows nothing."""

import contextlib
import random
import resource
import select
import socket
import ssl
import struct
import threading

import pytest

from comm.ranks import TLS, connect, errors_within, introduce, run, sealed, work_and_finish

# This is the first value that rank 0 adds, from `noise` in the rank's source.
FIRST_VALUE = struct.pack("<q", 0x5851F42D4C957F2D)
TOKEN = bytes([7] * 16)


@pytest.fixture
def pair(ranks):
    """Gives two ranks that have not met. The first will dial the second."""
    return [ranks.open(**TLS) for _ in range(2)]


def at_port(rank, place):
    """Returns the rank's address, with its own key but another host and port."""
    old, new = (
        b"%s:%d" % (host.encode(), port) for host, port in (rank.listening_address(), place)
    )
    return sealed(bytes.fromhex(rank.address)[8:].replace(old, new))


class Relay(contextlib.ExitStack):
    """Stands between two ranks, and keeps what the dialler sends."""

    def __init__(self, dialler, acceptor, hang_ups=0):
        super().__init__()
        self.seen, self.is_damaging = b"", False
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(60)
        target = acceptor.listening_address()
        dialler.send(0, dialler.address, at_port(acceptor, listener.getsockname()))
        acceptor.send(1, dialler.address, acceptor.address)
        for _ in range(hang_ups):
            listener.accept()[0].close()
        ends = [listener.accept()[0], socket.create_connection(target)]
        threading.Thread(target=self._forward, args=ends, daemon=True).start()
        dialler.ok()
        acceptor.ok()

    def _forward(self, dialler, acceptor):
        with dialler, acceptor, contextlib.suppress(ConnectionError):
            while ready := select.select([dialler, acceptor], [], [], 60)[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                if ready[0] is acceptor:
                    dialler.sendall(data)
                    continue
                self.seen += data
                acceptor.sendall(data[:-1] + bytes([data[-1] ^ self.is_damaging]))


def test_the_port_closes_once_the_ranks_have_met(ranks):
    group = [ranks.open(**TLS) for _ in range(5)]
    assert {rank.listening_address()[0] for rank in group} == {"127.0.0.1"}
    connect(group)
    assert not any(rank.listening_addresses() for rank in group)
    work_and_finish(group)


def test_the_wire_shows_neither_the_sums_nor_the_token(pair):
    with Relay(*pair) as relay:
        run(pair, "reduce", 4096)
        assert len(relay.seen) > 4096
        assert FIRST_VALUE not in relay.seen and TOKEN not in relay.seen


def test_one_changed_bit_fails_both_ranks(pair):
    with Relay(*pair) as relay:
        relay.is_damaging = True
        pair[0].send("reduce", 4096)
        errors = errors_within(10, pair)
    assert errors[0].startswith("rank 1 was lost")
    assert errors[1].startswith("rank 0 was lost (TLS failed: cannot decrypt")


def test_a_rank_dials_again_when_its_handshake_is_dropped(pair):
    with Relay(*pair, hang_ups=3):
        run(pair, "reduce", 4096)


def test_a_rank_that_has_read_every_address_still_cannot_take_a_place(ranks, pair):
    first, second = pair
    second.send(1, first.address, second.address)
    # The stranger knows the session's token, and all else that Spark's own connections carry.
    stranger = ranks.open(**TLS)
    stranger.send(0, stranger.address, second.address)
    assert stranger.error().startswith("rank 1 is unreachable")
    first.send(0, first.address, second.address)
    assert [rank.ok() for rank in pair] == ["tls/tcp"] * 2
    work_and_finish(pair)


def test_a_rank_refuses_another_that_listens_at_its_partners_port(ranks, pair):
    first, second = pair
    stranger = ranks.open(**TLS)
    misled = at_port(second, stranger.listening_address())
    stranger.send(1, first.address, stranger.address)
    first.send(0, first.address, misled)
    assert "TLS failed: invalid peer certificate" in first.error()


def test_noise_idlers_and_clients_without_a_key_change_nothing(pair):
    first, second = pair
    place = second.listening_address()
    second.send(1, first.address, second.address)
    noise = random.Random(1)
    messages = [b"", b"GET / HTTP/1.1\r\n\r\n", *(noise.randbytes(4**n) for n in range(9))]
    for message in [*messages, *(b"\x16\x03\x01" + message for message in messages)]:
        with socket.create_connection(place, 10) as stray, contextlib.suppress(ConnectionError):
            stray.sendall(message)
    anyone = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anyone.check_hostname, anyone.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(place, 10) as client, pytest.raises(ssl.SSLError, match="alert"):
        anyone.wrap_socket(client)

    with contextlib.ExitStack() as stack:
        idlers = [stack.enter_context(socket.create_connection(place, 10)) for _ in range(100)]
        # The rank keeps only the newest 32 idle connections, and closes the others.
        assert [idler.recv(1) for idler in idlers[:68]] == [b""] * 68
        first.send(0, first.address, second.address)
        assert [rank.ok() for rank in pair] == ["tls/tcp"] * 2
        work_and_finish(pair)


@pytest.mark.parametrize("starved", [0, 1])
def test_descriptors_used_up_while_connecting_are_named(ranks, starved):
    group = [ranks.open(timeout=1, **TLS) for _ in range(2)]
    resource.prlimit(group[starved].process.pid, resource.RLIMIT_NOFILE, (3, 3))
    introduce(group)
    assert "Too many open files" in errors_within(10, group)[starved]


def test_tls_needs_no_ucx_and_does_not_mix_with_it(ranks, tmp_path):
    work_and_finish(ranks.group(2, ucx=tmp_path, **TLS))
    group = [ranks.open(**TLS), ranks.open()]
    introduce(group)
    assert group[0].error() == "the address of rank 1 is from UCX 1.22, but this rank runs TLS"
    assert group[1].error() == "the address of rank 0 is from TLS, but this rank runs UCX 1.22"
