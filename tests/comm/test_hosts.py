"""Hosts that lack something give a slower path with one warning, or a clear error."""

import os
import re
import resource
import shutil
from pathlib import Path

import pytest

from comm.ranks import connect, introduce, work_and_finish
from harness import needs_root


def with_shared_memory(setup):
    """Runs a rank with a /dev/shm of its own."""
    return ["unshare", "--mount", "sh", "-c", f'{setup} && exec "$@"', "sh"]


def test_a_missing_transport_is_named_beside_those_there_are(ranks):
    error = ranks.start(transports="nonesuch").error()
    assert "cannot open transports 'nonesuch'" in error and "tcp" in error


def test_a_missing_device_is_named_beside_those_there_are(ranks):
    error = ranks.start(transports="tcp", devices="nonesuch0").error()
    assert "on devices 'nonesuch0'" in error and "'lo'" in error


def test_a_missing_transport_among_others_is_a_warning(ranks):
    group = ranks.group(2, transports="nonesuch,tcp")
    assert all("'nonesuch' is not available" in rank.warnings for rank in group)
    work_and_finish(group)


def test_an_address_of_no_interface_is_named_beside_those_there_are(ranks):
    error = ranks.start(host="0.0.0.9").error()
    assert "Spark's address 0.0.0.9" in error and "lo (127.0.0.1)" in error


def test_without_leave_to_use_tcp_nothing_listens(ranks):
    group = ranks.group(2, reach="host", host="127.0.0.2")
    assert [(rank.transport, rank.listening_addresses()) for rank in group] == [
        ("posix/memory", [])
    ] * 2
    work_and_finish(group)
    error = ranks.start(reach="host", transports="^posix", devices="lo").error()
    assert "it would open an unauthenticated TCP port" in error


def test_a_ucx_that_must_reach_other_hosts_does_not_start_without_rdma(ranks):
    assert "does not use the RDMA ports" in ranks.start(reach="rdma", transports="posix").error()


def test_a_missing_library_is_an_error(ranks, tmp_path):
    assert ranks.start(ucx=tmp_path).error().startswith("the bundled UCX cannot be used")


def test_different_releases_of_ucx_are_both_named(ranks, system_ucx):
    group = [ranks.open(), ranks.open(ucx=system_ucx)]
    introduce(group)
    for rank in group:
        releases = re.findall(r"UCX (1\.\d+)", rank.error())
        assert len(set(releases)) == 2 and "1.22" in releases


def test_variables_meant_for_another_ucx_change_nothing(ranks):
    theirs = {"UCX_TLS": "rc", "UCX_NET_DEVICES": "mlx5_0:1", "UCX_LOG_LEVEL": "unheard-of"}
    group = ranks.group(2, environment=theirs)
    assert not any(rank.warnings for rank in group)
    work_and_finish(group)


@needs_root
@pytest.mark.parametrize(
    "setup",
    [
        "mount -t tmpfs -o size=32m none /dev/shm && fallocate -l 32m /dev/shm/filler",
        "mount -t tmpfs -o size=32m none /dev/shm && fallocate -l 31m /dev/shm/filler",
        "mount -t tmpfs -o ro none /dev/shm",
        "mount -t tmpfs -o size=1m none /dev/shm",
    ],
    ids=["full", "nearly full", "read-only", "tiny"],
)
def test_without_room_in_dev_shm_tcp_is_used_with_one_warning(ranks, setup):
    cramped = ranks.open(prefix=with_shared_memory(setup))
    assert cramped.warnings.count("without shared memory") == 1
    group = connect([cramped, ranks.open()])
    assert cramped.transport == "tcp/lo"
    work_and_finish(group)


@needs_root
def test_dev_shm_may_fill_up_later(ranks):
    group = ranks.group(4, prefix=with_shared_memory("mount -t tmpfs -o size=32m none /dev/shm"))
    for rank in group:
        with pytest.raises(OSError, match="No space left"):
            Path(f"/proc/{rank.process.pid}/root/dev/shm/filler").write_bytes(bytes(32 << 20))
        assert "posix/memory" in rank.transport
    work_and_finish(group)


def test_no_locked_memory_is_needed(ranks):
    prefix = ["prlimit", "--memlock=0"]
    if os.geteuid() == 0:
        prefix += ["setpriv", "--bounding-set=-ipc_lock"]
    work_and_finish(ranks.group(2, prefix=prefix))


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_cross_memory_attach_is_not_needed(ranks):
    denial = ["strace", "-f", "-o", "/dev/null", "--seccomp-bpf"]
    calls = "process_vm_readv,process_vm_writev,ptrace"
    denial += ["-e", f"trace={calls}", "-e", f"inject={calls}:error=EPERM"]
    group = ranks.group(2, prefix=denial)
    assert all("posix/memory" in rank.transport for rank in group)
    work_and_finish(group)


def test_too_few_descriptors_are_a_clear_error(ranks):
    error = ranks.start(prefix=["prlimit", "--nofile=40"]).error()
    assert "needs 64 free file descriptors" in error
    work_and_finish(ranks.group(7, prefix=["prlimit", "--nofile=72"]))


@pytest.mark.parametrize("transports", ["tcp", "posix"])
def test_descriptors_used_up_while_connecting_crash_nobody(ranks, transports):
    starved, _ = group = [ranks.open(transports=transports, timeout=1) for _ in range(2)]
    resource.prlimit(starved.process.pid, resource.RLIMIT_NOFILE, (3, 3))
    introduce(group)
    assert "needs 64 free file descriptors" in starved.error()
    assert group[1].error().startswith("rank 0 ")
