"""Imports point one way. Those inside functions count too, since they only hide a circle."""

import ast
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
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "importlib.import_module":
            yield getattr(node.args[0], "value", None)


IMPORTS = {module: set(names_imported(module)) & set(MODULES) for module in MODULES}


def reachable(modules):
    found = set(modules).union(*(IMPORTS[module] for module in modules))
    return found if found == set(modules) else reachable(found)


def test_there_is_no_circle():
    order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert order.index("npu_backend.npu") < order.index("npu_backend._compile") < order.index("npu_backend")


def test_what_the_backend_shares_with_the_tools_imports_neither():
    backend = {module for module in MODULES if module.startswith("npu_backend")}
    shared = reachable(backend) - backend
    assert shared == reachable(shared)
    assert not shared & {f"npu_tools.{name}" for name in ("_cli", "_pytest_plugin", "_run", "_startup", "_summary")}


def test_the_version_is_the_distributions():
    assert npu_backend.__version__ == importlib.metadata.version("npu_backend")
