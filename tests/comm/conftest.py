import ctypes.util
import json
import os
import subprocess
from pathlib import Path

import pytest

from comm.jvm import Jvm
from comm.ranks import Launcher

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def rank_program():
    """Gives the `rank` example. `make sanitize` names a build of its own."""
    if "FIRESTEEL_RANK" in os.environ:
        return os.environ["FIRESTEEL_RANK"]
    build = ["cargo", "build", "--workspace", "--example=rank", "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return next(message["executable"] for message in messages if message.get("executable"))


@pytest.fixture
def ranks(rank_program):
    launcher = Launcher(rank_program, os.environ["FIRESTEEL_UCX"])
    yield launcher
    launcher.close()


@pytest.fixture(scope="session")
def system_ucx():
    if not ctypes.util.find_library("ucp"):
        pytest.skip("needs a system UCX, such as Debian's libucx0")
    return "system"


@pytest.fixture(scope="session")
def spy(tmp_path_factory):
    library = tmp_path_factory.mktemp("spy") / "libspy.so"
    source = Path(__file__).with_name("spy.c")
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, source, "-ldl", "-o", library], check=True)
    return library


@pytest.fixture
def jvm(tmp_path, spy):
    return Jvm(tmp_path, spy)
