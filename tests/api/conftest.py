import pytest

from api.builds import SPARK_3
from api.users import User


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    SPARK_3.run("make", "wheel", f"DIST={dist}", MAKEFLAGS="")
    [wheel] = dist.glob("*.whl")
    return wheel


@pytest.fixture(scope="session")
def user(wheel, tmp_path_factory):
    """Gives a user who has installed the wheel."""
    return User(tmp_path_factory.mktemp("home"), wheel)
