"""Starts real Spark clusters for tests, standalone or on YARN, with drivers and separate hosts."""

from harness.cluster import Cluster, Executor
from harness.driver import Driver, Fit, FitFailed
from harness.network import LOOPBACK, Host, Network, needs_root
from harness.problems import Cells, Codebooks, Components, Evaluation, Gate, Mixture, Problem, Tree
from harness.processes import eventually
from harness.yarn import Yarn

__all__ = [
    "LOOPBACK",
    "Cells",
    "Cluster",
    "Codebooks",
    "Components",
    "Driver",
    "Evaluation",
    "Executor",
    "Fit",
    "FitFailed",
    "Gate",
    "Host",
    "Mixture",
    "Network",
    "Problem",
    "Tree",
    "Yarn",
    "eventually",
    "needs_root",
]
