"""Imports point one way. Those inside functions count too, since they only hide a circle."""

import ast
import collections
import graphlib
import importlib.metadata

from helpers import ROOT

import npu_backend

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("npu_backend", "npu_tools")
    for path in (ROOT / package).rglob("*.py*")
    if path.suffix in (".py", ".pyi")
}


def names_imported(module):
    path = MODULES[module]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            source = ".".join(filter(None, [*package, node.module]))
            yield from (name if (name := f"{source}.{alias.name}") in MODULES else source for alias in node.names)


IMPORTS = {module: set(names_imported(module)) & set(MODULES) for module in MODULES}


def test_there_is_no_circle():
    order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert order.index("npu_backend.npu") < order.index("npu_backend._compile") < order.index("npu_backend")


def folder_of(module):
    """The backend counts as one, and a module at the top of npu_tools as a folder of its own."""
    return ".".join(module.split(".")[: 1 if module.startswith("npu_backend") else 2])


def test_there_is_no_circle_between_folders():
    uses = collections.defaultdict(set)
    for module, imported in IMPORTS.items():
        uses[folder_of(module)] |= set(map(folder_of, imported)) - {folder_of(module)}
    order = list(graphlib.TopologicalSorter(uses).static_order())
    assert order.index("npu_tools._simulator") < order.index("npu_tools._findings") < order.index("npu_backend")
    assert not uses["npu_backend"] & {"npu_tools._cli", "npu_tools._clients"}
    assert [folder for folder, used in uses.items() if "npu_backend" in used] == []


def test_the_backend_reads_no_private_variable():
    sources = [*ROOT.glob("npu_backend/**/*.py"), *ROOT.glob("csrc/**/*.cpp")]
    assert [path for path in sources if '"_NPU_BACKEND' in path.read_text()] == []


def test_the_version_is_the_distributions():
    assert npu_backend.__version__ == importlib.metadata.version("npu_backend")
