"""The package list, the direction of imports and the public names."""

import ast
import functools
import graphlib
import subprocess
import sys
import tomllib
from importlib.util import resolve_name

import pytest
from support import ROOT

import qreduce
from qreduce.spec.registry import OPS

# Each layer may import those on the rows above it, and not its neighbour.
LAYERS = "dialect, files spec, analysis, verifier, interpreter, transforms, queries, api, conformance, cli"
ROWS = [row.split() for row in LAYERS.split(",")]
ROW_OF = {layer: number for number, row in enumerate(ROWS) for layer in row}


def sources(layer):
    return sorted((ROOT / layer).rglob("*.py"))


@functools.cache
def nodes_of(path):
    kinds = (ast.ImportFrom, ast.Name, ast.Dict, ast.List, ast.Tuple, ast.Set)
    return [node for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if isinstance(node, kinds)]


def package_of(path):
    return ".".join(["qreduce", *path.parent.relative_to(ROOT).parts])


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert set(listed) == {"qreduce", *(package_of(path) for layer in ROW_OF for path in sources(layer))}
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(ROW_OF)


def test_the_root_is_bare_because_all_of_it_ships():
    assert {path.name for path in ROOT.glob("*.py")} == {"__init__.py", "__main__.py"}


@pytest.mark.parametrize("layer", ROW_OF)
def test_imports_run_one_way(layer):
    for path in sources(layer):
        for node in nodes_of(path):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), package_of(path))
                for target in {f"{module}.{alias.name}".split(".")[1] for alias in node.names} - {"__version__"}:
                    assert target == layer or ROW_OF[target] < ROW_OF[layer], f"{path} imports {target}"


def imports_of(path):
    """The files of the package that one names in any import, those inside functions and for type checkers too."""
    for node in nodes_of(path):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                files = (module / f"{alias.name}.py", module.with_suffix(".py"), module / "__init__.py")
                if alias.name != "__version__":
                    yield next(file for file in files if file.is_file())


def test_no_files_import_each_other_in_a_circle():
    graph = {path: set(imports_of(path)) for layer in ROW_OF for path in sources(layer)}
    assert ROOT / "interpreter/context.py" in graph[ROOT / "interpreter/kernels/reduce.py"]
    graphlib.TopologicalSorter(graph).prepare()  # its error lists the circle


@pytest.mark.parametrize("layer", [layer for layer in ROW_OF if layer != "cli"])
def test_only_the_commands_print(layer):
    for path in sources(layer):
        names = {node.id for node in nodes_of(path) if isinstance(node, ast.Name)}
        assert "print" not in names, path


def test_no_public_name_imports_jax():
    script = "import sys; from qreduce import *; sys.exit('jax' in sys.modules or 'jaxlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_every_public_exception_is_an_error():
    public = [getattr(qreduce, name) for name in qreduce.__all__]
    exceptions = [value for value in public if isinstance(value, type) and issubclass(value, BaseException)]
    assert exceptions and all(issubclass(exception, qreduce.Error) for exception in exceptions)


# The readers of plain ops, the table of assumed errors, and the patterns of a lint and of compilers' rewrites.
MAY_LIST_OPS = (
    "interpreter/kernels/scalars.py",
    "interpreter/native/",
    "queries/diff/proof/",
    "analysis/bounds/assumptions.py",
    "queries/judge/rewrites.py",
    "verifier/lints/masks.py",
)


def lists_ops(path):
    labels = {name for op in OPS.values() for name in (op.label, op.name)}
    for node in nodes_of(path):
        entries = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [])
        if sum(isinstance(entry, ast.Constant) and entry.value in labels for entry in entries) > 2:
            return True
    return False


def test_traits_take_the_place_of_lists_of_op_names():
    paths = [
        path for layer in ("analysis", "verifier", "interpreter", "transforms", "queries") for path in sources(layer)
    ]
    listing = {path.relative_to(ROOT).as_posix() for path in paths if lists_ops(path)}
    assert "interpreter/native/primitives.py" in listing
    assert not {name for name in listing if not name.startswith(MAY_LIST_OPS)}
