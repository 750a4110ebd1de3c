"""No file or folder of a Rust crate depends on itself by way of others.

Cargo forbids cycles only between crates. This reads the paths that each file names, and follows a
re-exported name to the file that defines it.
"""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

CRATES = sorted((Path(__file__).parents[2] / "native").glob("*/src"))
USE = re.compile(r"^(pub(?:\([^)]*\))? )?use ([^;]*);", re.MULTILINE)


def expand(tree):
    """Expands a `use` tree into its paths, each as a tuple of names."""
    tree = re.sub(r"\s+as \w+|\s", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = ",".join(group[1] + member for member in group[2].split(",") if member)
        tree = tree.replace(group[0], members)
    return [tuple(path.removesuffix("::self").split("::")) for path in tree.split(",")]


def read_modules(source):
    """Returns the code of each module by its path, without comments and tests."""
    modules = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        code = re.split(r"^mod tests \{", file.read_text(), flags=re.MULTILINE)[0]
        if "tests" not in parts:
            modules[parts[:-1] if parts[-1] in ("lib", "mod") else parts] = re.sub("//.*", "", code)
    return modules


def defining_module(modules, module, path):
    """Returns where `path`, as named in `module`, is defined, or None if in another crate."""
    if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in modules:
        return None
    for name in path:
        if name in ("crate", "super", "self"):
            module = {"crate": (), "super": module[:-1], "self": module}[name]
        elif (*module, name) in modules:
            module = (*module, name)
        else:
            imports = (path for _, tree in USE.findall(modules[module]) for path in expand(tree))
            elsewhere = (path for path in imports if path[:-1] not in ((), ("self",)))
            origin = next((path for path in elsewhere if path[-1] == name), None)
            return defining_module(modules, module, origin) if origin else module
    return module


def cycle_in(source):
    modules, uses = read_modules(source), defaultdict(set)
    for module, code in modules.items():
        body = USE.sub("", code)
        words = set(re.findall(r"\w+", body))
        trees = re.findall(r"\b(?:\w+::)+\w+", body) + [
            tree
            for is_export, tree in USE.findall(code)
            if not is_export or any(path[-1] in words for path in expand(tree))
        ]
        for path in (path for tree in trees for path in expand(tree)):
            target = defining_module(modules, module, path)
            if target not in (None, module):
                uses[module].add(target)
                # Where the two paths first differ, the one file or folder depends on the other too.
                for depth, (ours, theirs) in enumerate(zip(module, target, strict=False), 1):
                    if ours != theirs:
                        uses[(*module[:depth], "*")].add((*target[:depth], "*"))
                        break
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        return " <- ".join("::".join(module) or "lib" for module in error.args[1])
    return None


@pytest.mark.parametrize("source", CRATES, ids=lambda source: source.parent.name)
def test_a_crate_has_no_cycle(source):
    assert cycle_in(source) is None


@pytest.mark.parametrize(
    "source", [it for it in CRATES if it.parent.name != "jni"], ids=lambda it: it.parent.name
)
def test_only_the_entry_points_choose_an_instruction_set(source):
    """The tests of equal bits cannot fail for code that ignores the set that they hand down."""
    assert [path for path, code in read_modules(source).items() if "Isa::best" in code] == []


@pytest.mark.parametrize(
    "files",
    [
        {"lib": "pub use a::A;", "a": "use crate::b::{c::C, B};", "b": "use crate::{A, Other};"},
        {"lib": "", "a/mod": "", "a/x": "use crate::b::B;", "a/y": "", "b": "crate::a::y::f();"},
    ],
    ids=["through a re-export", "through a folder"],
)
def test_a_cycle_is_found(files, tmp_path):
    for name, code in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.rs").write_text(code)
    assert cycle_in(tmp_path) is not None
