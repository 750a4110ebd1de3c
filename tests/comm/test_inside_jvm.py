"""UCX and our library leave the JVM as they found it, and misuse ends in an exception."""

import re
import subprocess
import sys

import pytest

from comm.jvm import CENTRES

HOSTILE_SETTINGS = {
    "UCX_HANDLE_ERRORS": "bt",
    "UCX_ERROR_SIGNALS": "SEGV,BUS,FPE,ILL",
    "UCX_DEBUG_SIGNO": "HUP",
    "UCX_MEM_EVENTS": "yes",
    "UCX_RCACHE_ENABLE": "yes",
}
NATIVE_EXCEPTION = "firesteel.jni.NativeException: "


@pytest.fixture(scope="module")
def system_library(system_ucx):
    """Gives the version and the path of the system's libucp."""
    show = (
        "import ctypes; ucp = ctypes.CDLL('libucp.so.0');"
        "ucp.ucp_get_version_string.restype = ctypes.c_char_p;"
        "print(ucp.ucp_get_version_string().decode(), open('/proc/self/maps').read())"
    )
    text = subprocess.check_output([sys.executable, "-c", show], text=True)
    return text.split()[0], re.search(r"/\S*libucp\S*", text)[0]


def assert_fits_leave_no_trace(jvm, fit, environment=None):
    steps = ["process", "start-storm", fit, "process", fit, "stop-storm", "storm", "process"]
    outcome = jvm.run("storm", *steps, environment=environment)
    assert outcome.all(fit) == [CENTRES] * 2
    assert int(outcome["stop-storm"]) > 0 and outcome.all("storm") == ["10"] * 2
    before, *later = (set(state.split()) for state in outcome.all("state"))
    assert [state ^ before for state in later] == [set(), set()]


@pytest.mark.parametrize("settings", ["none", "variables", "file"])
@pytest.mark.parametrize("fit", ["fit", "system-fit"])
def test_signals_and_libc_are_untouched_whatever_ucx_is_told(jvm, request, fit, settings):
    if fit == "system-fit":
        request.getfixturevalue("system_ucx")
    if settings == "file":
        lines = (f"{name}={value}\n" for name, value in HOSTILE_SETTINGS.items())
        (jvm.directory / "ucx.conf").write_text("".join(lines))
    assert_fits_leave_no_trace(jvm, fit, HOSTILE_SETTINGS if settings == "variables" else None)


def test_control_the_same_storm_kills_a_jvm_that_loads_old_ucx_unguarded(jvm, system_library):
    version, path = system_library
    if int(version.split(".")[1]) >= 20:
        pytest.skip("needs a system UCX before 1.20, such as Debian 12's")
    options, no_core = [f"-Ducp={path}"], ["prlimit", "--core=0"]
    # Only compiled code enters a safepoint through SIGSEGV, so an interpreter lives to tell.
    calm = jvm.attempt("process", "unguarded-ucx", "process", options=[*options, "-Xint"])
    before, after = (set(state.split()) for state in calm.all("state"))
    assert any(it.startswith("signal11=") for it in after - before)
    outcome = jvm.attempt("storm", "unguarded-ucx", "storm", options=options, prefix=no_core)
    assert outcome.status != 0 and outcome.all("storm") == ["10"]


@pytest.mark.parametrize("order", [("other-ucx", "fit"), ("fit", "other-ucx")])
def test_another_ucx_keeps_its_own_copy_and_settings(jvm, system_library, order):
    # Users of a UCX shuffle plugin set these, and accept that their UCX handles SIGHUP.
    theirs = {"UCX_ERROR_SIGNALS": "", "UCX_TLS": "self", "UCX_NET_DEVICES": "lo"}
    options = ["-XX:+AllowUserSignalHandlers"]
    outcome = jvm.run(*order, *order, "ucx-version", environment=theirs, options=options)
    assert outcome.all("fit") == [CENTRES] * 2 and outcome["ucx-version"] == "1.22.0"
    assert outcome.all("other") == [f"version={system_library[0]} status=0 debug-signal=HUP"] * 2


def test_communication_memory_is_direct_and_held_until_cleanup(jvm):
    outcome = jvm.run("heap-buffer", "pinning")
    assert outcome["heap-buffer"].startswith(f"{NATIVE_EXCEPTION}a direct ByteBuffer is required")
    assert outcome["pinning"] == "held, then freed"


def test_misuse_panics_and_failed_allocations_are_exceptions(jvm):
    expected = {
        "use-after-close": "is closed",
        "use-on-other-thread": "is closed",
        "direct-buffer-too-large": "Raise -XX:MaxDirectMemorySize",
        "panic": "panicked, which is a bug in it: a pool",
    }
    outcome = jvm.run("close-twice", *expected, "fit")
    assert outcome["close-twice"].isdigit() and outcome["fit"] == CENTRES
    for step, message in expected.items():
        assert outcome[step].startswith(NATIVE_EXCEPTION) and message in outcome[step]


@pytest.mark.parametrize("spare_mib", [300, 1000])
def test_a_fit_that_runs_out_of_address_space_leaves_the_jvm_alive(jvm, spare_mib):
    # The JVM itself dies if its optimising compiler cannot allocate.
    options = [f"-DspareMiB={spare_mib}", "-XX:TieredStopAtLevel=1"]
    outcome = jvm.run("wide-fit", "fit", options=options)
    refusal = rf"{NATIVE_EXCEPTION}cannot allocate \d+ bytes of native memory"
    assert re.fullmatch(refusal if spare_mib == 300 else f"{refusal}|200 rows", outcome["wide-fit"])
    assert outcome["fit"] == CENTRES


def test_a_full_heap_is_an_out_of_memory_error(jvm):
    outcome = jvm.run("fill-the-heap", "fit", options=["-Xmx32m"])
    assert outcome["fill-the-heap"] == "java.lang.OutOfMemoryError: Java heap space"
    assert outcome["fit"] == CENTRES


def test_only_its_own_thread_takes_a_buffer_away_from_ucx(jvm):
    outcome = jvm.run("close-on-other-thread", "abandon-link", "fit")
    refusal = "java.lang.IllegalStateException: only thread main can close this link"
    assert outcome["close-on-other-thread"] == f"shared=false Failure({refusal})"
    assert outcome["abandon-link"] == "freed" and outcome["fit"] == CENTRES


def test_the_jvm_may_exit_in_the_middle_of_a_collective(jvm):
    assert jvm.run("exit-in-flight").output == ""
