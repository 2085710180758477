"""What a kernel's source says of it before it runs."""

from __future__ import annotations

import ast
import collections
import dataclasses
from typing import Any

import triton


@dataclasses.dataclass
class Outline:
    written: set[str] = dataclasses.field(default_factory=set)  # the parameters that it may store through
    returned: set[str] = dataclasses.field(default_factory=set)  # those from which its result may be made
    # For each load and store, the parameters from which its pointer may be made.
    loads: set[frozenset[str]] = dataclasses.field(default_factory=set)
    stores: set[frozenset[str]] = dataclasses.field(default_factory=set)
    multiplies_matrices: bool = False


def outline(kernel: triton.JITFunction) -> Outline:
    if "_npu_outline" not in vars(kernel):
        kernel._npu_outline = Outline()  # what a recursive call sees
        kernel._npu_outline = _Reader(kernel).outline
    return kernel._npu_outline


class _Reader:
    """Follows each parameter into the variables that are computed from it, but not through memory."""

    def __init__(self, kernel: triton.JITFunction) -> None:
        self.outline, self._scope = Outline(), kernel.get_capture_scope()
        self._origins = collections.defaultdict(set, {name: {name} for name in kernel.arg_names})
        tree = kernel.parse()
        for _ in range(2):  # the second time round, a loop's start knows its end
            self.outline.loads, self.outline.stores = set(), set()
            for statement in tree.body[0].body:
                self._follow(statement)

    def _follow(self, node: ast.AST) -> set[str]:
        """The parameters from which the node's value may be made."""
        if isinstance(node, ast.Name):
            return self._origins[node.id]
        if isinstance(node, ast.Call):
            return self._follow_call(node)
        if isinstance(node, ast.Compare) or (isinstance(node, ast.Attribute) and node.attr in ("dtype", "type")):
            return set()
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign) and node.value is not None:
            origins = self._follow(node.value)
            for name in ast.walk(node):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    self._origins[name.id] |= origins
            return set()
        origins = set().union(*map(self._follow, ast.iter_child_nodes(node)))
        if isinstance(node, ast.Return):
            self.outline.returned |= origins
        return origins

    def _resolve(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._resolve(node.value), node.attr, None)
        return self._scope.get(node.id) if isinstance(node, ast.Name) else None

    def _follow_call(self, node: ast.Call) -> set[str]:
        function, name = self._resolve(node.func), ast.unparse(node.func).rpartition(".")[2]
        positional = [self._follow(argument) for argument in node.args]
        keywords = {keyword.arg: self._follow(keyword.value) for keyword in node.keywords}
        if isinstance(function, triton.JITFunction) and not function.module.startswith("triton."):
            inner, passed = outline(function), keywords | dict(zip(function.arg_names, positional, strict=False))
            self.outline.written.update(*(passed.get(parameter, ()) for parameter in inner.written))
            for ours, its in ((self.outline.loads, inner.loads), (self.outline.stores, inner.stores)):
                ours.update(frozenset().union(*(passed.get(parameter, ()) for parameter in each)) for each in its)
            self.outline.multiplies_matrices |= inner.multiplies_matrices
            return set().union(*(passed.get(parameter, ()) for parameter in inner.returned))
        if function is None:  # a method
            positional.insert(0, self._follow(node.func))
        self.outline.multiplies_matrices |= name.startswith("dot")
        pointer = positional[0] if positional else keywords.get("pointer", set())
        if name.startswith(("store", "atomic_")):
            self.outline.written |= pointer
            self.outline.stores.add(frozenset(pointer))
        if name.startswith(("load", "atomic_")):
            self.outline.loads.add(frozenset(pointer))
        return set() if name.startswith(("load", "atomic_")) else set().union(*positional, *keywords.values())
