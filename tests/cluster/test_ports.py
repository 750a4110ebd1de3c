"""Only `exchange=ucx` opens a port that anyone may use."""

import re

import pytest
from scenes import SMALL, ports_during_a_fit


@pytest.mark.parametrize(
    ("settings", "exchange"),
    [
        ({}, "ucx"),
        ({"ucx_transports": "posix,tcp"}, "ucx"),
        ({"ucx_devices": "all"}, "ucx"),
        ({"ucx_transports": "tcp"}, "tls"),
        ({"ucx_transports": "all", "ucx_devices": "lo"}, "tls"),
        # This UCX starts, and then cannot reach the other rank.
        ({"ucx_transports": "self"}, "tls"),
    ],
    ids=str,
)
def test_auto_opens_none_whatever_ucx_may_use(driver, expected, settings, exchange):
    model = expected(SMALL)
    fit, ports = ports_during_a_fit(driver, SMALL, **settings)
    assert (fit.model, fit.facts["exchange"], ports) == (model, exchange, [])
    assert fit.facts["recoveries"] == "0"
    assert len(re.findall("WARN firesteel", fit.log)) == (exchange == "tls")


def test_ucx_by_name_listens_on_sparks_address(driver, expected):
    model = expected(SMALL)
    fit, ports = ports_during_a_fit(driver, SMALL, exchange="ucx")
    assert (fit.model, [host for host, _ in ports]) == (model, ["127.0.0.1"] * 2)
