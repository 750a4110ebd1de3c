"""No rank waits for ever, and every rank learns who failed first."""

import signal
import time

import pytest

from comm.ranks import TLS, both_carriers, errors_within, introduce, tell, work_and_finish

every_transport = pytest.mark.parametrize("transports", ["tcp", "posix", "tls"])


@every_transport
@pytest.mark.parametrize("command", [("loop", 8), ("loop", 1 << 22), ("reduce", 8)])
def test_all_leave_within_ten_seconds_of_a_death(ranks, transports, command):
    group = ranks.group(6, transports=transports)
    tell(group, *command)
    time.sleep(0.2)
    victim = group.pop(2).process
    victim.kill()
    victim.wait()
    assert all(error.startswith("rank 2 was lost") for error in errors_within(10, group))


@both_carriers
def test_a_death_is_found_before_the_parent_has_noticed_it(ranks, carrier):
    survivor, zombie = ranks.group(2, **carrier)
    zombie.process.kill()
    assert errors_within(10, [survivor])[0].startswith("rank 1 was lost")


def test_a_command_to_a_rank_that_has_ended_fails_with_its_last_words(ranks):
    survivor, victim = ranks.group(2, **TLS)
    victim.close()
    survivor.process.wait()
    with pytest.raises(AssertionError, match="ended with 0: error rank 1 was lost"):
        survivor.send("finish")


@every_transport
def test_a_rank_that_died_before_connecting_is_unreachable(ranks, transports):
    survivor, victim = (ranks.open(transports=transports) for _ in range(2))
    victim.close()
    survivor.send(0, survivor.address, victim.address)
    assert errors_within(10, [survivor])[0].startswith("rank 1 is unreachable")


@every_transport
def test_a_frozen_rank_is_found_within_the_timeout_and_fails_when_it_wakes(ranks, transports):
    group = ranks.group(4, transports=transports, timeout=2)
    tell(group, "loop", 1 << 22)
    time.sleep(0.2)
    frozen = group.pop(1)
    frozen.freeze_in_mid_work()
    errors = errors_within(5, group)
    assert all(error.startswith("rank 1 stopped answering") for error in errors), errors
    frozen.process.send_signal(signal.SIGCONT)
    errors_within(10, [frozen])


@every_transport
def test_a_slow_rank_is_not_dead_and_waiting_for_it_sleeps(ranks, transports):
    *waiting, slow = group = ranks.group(3, transports=transports, timeout=2)
    tell(waiting, "reduce", 1 << 20)
    time.sleep(0.2)
    before = [rank.cpu_seconds() for rank in group]
    time.sleep(3)
    assert all(rank.cpu_seconds() - start < 0.3 for rank, start in zip(group, before, strict=True))
    slow.send("reduce", 1 << 20)
    for rank in group:
        rank.ok()
    work_and_finish(group)


@both_carriers
def test_a_pause_of_the_whole_machine_fails_nobody(ranks, carrier):
    def pause():
        """Returns the ranks, and for how long one was awake without the other."""
        first, second = group = ranks.group(2, timeout=2, **carrier)
        start = time.monotonic()
        for rank in group:
            rank.process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        first.process.send_signal(signal.SIGCONT)
        time.sleep(0.1)
        second.process.send_signal(signal.SIGCONT)
        return group, time.monotonic() - start - 2.5

    # If this process stalls for 1.5 s between two signals, one rank is right to give the other up.
    work_and_finish(next(group for group, alone in (pause() for _ in range(5)) if alone < 1))


@every_transport
def test_cancelling_one_rank_ends_all_within_two_seconds(ranks, promised, transports):
    group = ranks.group(5, transports=transports)
    tell(group, "loop", 1 << 20)
    time.sleep(0.2)
    group[3].send("cancel")
    errors = errors_within(promised(2), group)
    assert errors.pop(3) == "cancelled"
    assert all(error.startswith("rank 3 left") for error in errors)


@both_carriers
def test_connecting_can_time_out_or_be_cancelled(ranks, carrier):
    impatient, cancelled, absent = (ranks.open(timeout=limit, **carrier) for limit in (1, 60, 60))
    for rank in impatient, cancelled:
        rank.send(0, rank.address, absent.address)
    assert impatient.error() == "rank 1 is unreachable (nothing heard for 1s)"
    cancelled.send("cancel")
    assert errors_within(2, [cancelled]) == ["cancelled"]


def test_over_tls_the_higher_rank_waits_for_a_dead_one_only_until_the_timeout(ranks):
    victim, survivor = (ranks.open(timeout=1, **TLS) for _ in range(2))
    victim.close()
    survivor.send(1, victim.address, survivor.address)
    assert survivor.error() == "rank 0 is unreachable (nothing heard for 1s)"


def test_ranks_without_a_common_transport_say_what_they_have(ranks):
    group = [ranks.open(transports="tcp"), ranks.open(transports="posix")]
    introduce(group)
    over_tcp, over_memory = errors_within(10, group)
    assert over_tcp.startswith("rank 1 is unreachable") and "opened here: tcp/lo" in over_tcp
    assert "opened here: posix/memory" in over_memory
