"""The jar loads its own native code, wherever it is run."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from comm.jvm import CENTRES
from harness import needs_root

NATIVE = f"firesteel/native/linux-{platform.machine()}"
UNAVAILABLE = "firesteel.jni.NativeUnavailableException: "


def overlay(directory, files):
    """Makes a class path entry that hides these native files of the jar."""
    for name, content in files.items():
        (directory / NATIVE).mkdir(parents=True, exist_ok=True)
        (directory / NATIVE / name).write_bytes(content)
    return [directory]


def test_jvms_unpack_at_once_privately_with_no_variable_and_leave_nothing(jvm):
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(lambda _: jvm.run("load", "fit"), range(3)))
    assert len({outcome["load"] for outcome in outcomes}) == 3
    assert all(outcome["load"].startswith(f"rwx------ {jvm.directory}/") for outcome in outcomes)
    assert all(outcome["fit"] == CENTRES for outcome in outcomes)
    assert not list(jvm.directory.iterdir())


@needs_root
@pytest.mark.parametrize("mount", ["noexec", "ro", "size=64k"])
def test_an_unusable_temporary_directory_is_passed_over(jvm, mount):
    bad = jvm.directory / "bad"
    bad.mkdir()
    script = f'mount -t tmpfs -o {mount} none {bad} && "$@" && test -z "$(ls {bad})"'
    outcome = jvm.run(
        "load",
        "fit",
        options=[f"-Djava.io.tmpdir={bad}"],
        prefix=[shutil.which("unshare"), "--mount", "sh", "-c", script, "sh"],
    )
    assert Path(outcome["load"].split()[1]).parent == jvm.directory
    assert outcome["fit"] == CENTRES


def test_with_no_usable_directory_each_is_named(jvm):
    places = {"java.io.tmpdir": "/dev/null/a", "user.home": "/dev/null/b"}
    options = [f"-D{name}={place}" for name, place in places.items()]
    error = jvm.run("load", options=options, prefix=["env", "--chdir=/proc"])["load"]
    assert error.startswith(f"{UNAVAILABLE}the native library could not be loaded")
    assert all(f"{place} (" in error for place in [*places.values(), "/proc"])


def test_two_class_loaders_work_at_once_and_after_others_were_collected(jvm):
    outcome = jvm.run("class-loaders", "fit")
    assert outcome["class-loaders"] == ", ".join([CENTRES] * 4)
    assert outcome["fit"] == CENTRES


def test_class_loaders_take_turns_to_load_ucx(jvm):
    assert re.fullmatch(r"BLOCKED, then [\d.]+", jvm.run("ucx-in-turn")["ucx-in-turn"])


def test_a_library_that_is_not_the_listed_one_is_refused(jvm):
    stale = overlay(jvm.directory / "stale", {"libfiresteel.so": b"stale"})
    error = jvm.run("load", first_on_path=stale)["load"]
    assert error.startswith(UNAVAILABLE) and "libfiresteel.so does not match its checksum" in error


def test_a_missing_file_is_named(jvm):
    listing = overlay(jvm.directory / "short", {"MANIFEST": b"0" * 64 + b" gone.so\n"})
    assert jvm.run("load", first_on_path=listing)["load"].endswith("gone.so is missing")


def test_a_library_without_our_entry_points_is_refused(jvm):
    other = jvm.spy.read_bytes()
    manifest = f"{hashlib.sha256(other).hexdigest()} libfiresteel.so\n".encode()
    files = overlay(jvm.directory / "other", {"libfiresteel.so": other, "MANIFEST": manifest})
    error = jvm.run("load", first_on_path=files)["load"]
    assert error.startswith(f"{UNAVAILABLE}the native library does not fit this jar")


def test_another_abi_is_refused_with_both_numbers(jvm):
    assert re.search(r"libfiresteel \S+ has ABI \d+, not 0", jvm.run("other-abi")["other-abi"])


def test_every_signature_that_differs_is_named_at_loading(jvm):
    # Each edit keeps the length of a class file's constant, so the file stays valid.
    edits = {
        "firesteel/jni/DoctorLibrary": (b"(JII)D", b"(JIJ)D"),
        "firesteel/ml/clustering/kmeans/KMeansLibrary": (b"movedRows", b"movedCows"),
        "firesteel/jni/LinkException": (b"String;I)V", b"String;S)V"),
    }
    with zipfile.ZipFile(os.environ["FIRESTEEL_JAR"]) as jar:
        for name, edit in edits.items():
            path = Path(jar.extract(f"{name}.class", jvm.directory / "edited"))
            path.write_bytes(path.read_bytes().replace(*edit))
    error = jvm.run("load", first_on_path=[jvm.directory / "edited"])["load"]
    assert error.startswith(f"{UNAVAILABLE}the native library does not fit this jar")
    assert set(error.split("): ")[1].split("; ")) == {
        "the jar lacks firesteel/jni/DoctorLibrary.timeAllReduce(JII)D",
        "the library lacks firesteel/jni/DoctorLibrary.timeAllReduce(JIJ)D",
        "the jar lacks firesteel/ml/clustering/kmeans/KMeansLibrary.movedRows(J)[J",
        "the library lacks firesteel/ml/clustering/kmeans/KMeansLibrary.movedCows(J)[J",
        "the jar lacks firesteel/jni/LinkException.<init>(Ljava/lang/String;I)V",
    }


def test_a_class_that_the_library_does_not_serve_is_refused(jvm):
    error = jvm.run("unknown-class")["unknown-class"]
    assert error.startswith(UNAVAILABLE) and error.endswith("the library lacks firesteel.jni.Spy")


def test_a_platform_without_a_library_is_named(jvm):
    error = jvm.run("load", options=["-Dos.name=Mac OS X", "-Dos.arch=aarch64"])["load"]
    assert error == f"{UNAVAILABLE}this jar has no native library for macosx-aarch64"


@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-user")
@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates an old x86-64")
def test_a_cpu_without_avx_runs_the_portable_kernel(jvm):
    emulator = [shutil.which("qemu-x86_64"), "-cpu", "Nehalem"]
    outcome = jvm.run(
        "instruction-sets", "fit", prefix=emulator, options=["-XX:TieredStopAtLevel=1"]
    )
    assert (outcome["instruction-sets"], outcome["fit"]) == ("portable", CENTRES)


def test_the_libraries_need_only_glibc_2_17_and_hold_no_path_of_the_build(tmp_path):
    with zipfile.ZipFile(os.environ["FIRESTEEL_JAR"]) as jar:
        assert f"{NATIVE}/ucx/LICENSE" in jar.namelist()
        libraries = [jar.extract(name, tmp_path) for name in jar.namelist() if name.endswith(".so")]
    headers = subprocess.check_output(["objdump", "--private-headers", *libraries], text=True)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 17
    needed = {name.split(".")[0] for name in re.findall(r"NEEDED\s+(\S+)", headers)}
    glibc = {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x86-64"}
    rdma_core = {"libibverbs", "libefa", "libmlx5"}
    assert needed - glibc - rdma_core <= {Path(name).name.split(".")[0] for name in libraries}
    checkout = str(Path(__file__).parents[2]).encode()
    assert not any(checkout in Path(library).read_bytes() for library in libraries)
