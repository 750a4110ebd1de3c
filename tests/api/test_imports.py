"""The Python package's imports point one way."""

import ast
import graphlib
import subprocess
import sys

from api.builds import ROOT

SOURCES = ROOT / "python"
MODULES = {
    ".".join(path.relative_to(SOURCES).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCES.rglob("*.py")
}
# A module may import from its own layer and from later ones. The rest comes last.
LAYERS = ["firesteel.__main__", "firesteel._cli", "firesteel.ml", "firesteel"]


def imports_of(module):
    """Returns the modules of ours that `module` imports, even within functions."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found & MODULES.keys()


def layer_of(module):
    return next(at for at, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def test_there_is_no_cycle_and_no_import_from_a_higher_layer():
    graph = {module: imports_of(module) for module in MODULES}
    assert "firesteel._jvm" in graph["firesteel.ml.clustering"]
    graphlib.TopologicalSorter(graph).prepare()
    assert not [(a, b) for a in graph for b in graph[a] if layer_of(b) < layer_of(a)]


def test_the_command_starts_without_pyspark():
    check = "import sys, firesteel._cli; assert 'pyspark' not in sys.modules"
    subprocess.run([sys.executable, "-B", "-c", check], cwd=SOURCES, check=True)
