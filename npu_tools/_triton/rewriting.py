"""Changes a kernel's source so that Python gives it the meaning that Triton's compiler does.

There `a and b` works on blocks, `x = 0` makes a scalar, and a function of the language gets the front end as a hidden
argument. The rewriting spells those out, and nothing more.
"""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import triton
import triton.language as tl

from npu_tools._triton.block import Block, as_block, plain, semantic
from npu_tools._triton.programs import running, same_for_all, take_path, user_code

Callee = Callable[[Any], Callable[..., Any]]  # gives what a call of its argument reaches
_sites = itertools.count()  # numbers the branches and loops of all kernels


class NotAScalar(ValueError):
    """A condition is a block."""


def _truth(value: Any, site: int) -> bool:
    if not isinstance(value, Block):
        return bool(value)
    if value.data.ndim > 1 and math.prod(value.sizes) != 1:
        raise NotAScalar(f"a condition must be a scalar, not {value.type}: use tl.where")
    outcome = bool(same_for_all((value if value.dtype is tl.int1 else semantic.cast(value, tl.int1)).data))
    take_path((site, outcome))
    return outcome


class Loop:
    """A loop that a card's compiler does not unroll."""

    def __init__(self, count: int, indices: Iterable[Block]) -> None:
        self.count, self._indices = count, indices

    def __iter__(self) -> Iterator[Block]:
        running.loop_depth += 1
        yield from self._indices
        running.loop_depth -= 1


def _steps(steps: Iterable[Any], site: int) -> Iterable[Any]:
    if steps.__class__ is Loop and steps.count:
        take_path((site, steps.count > 1))
    return steps


def _assigned(value: Any) -> Any:
    if isinstance(value, Block):
        return value
    value = plain(value)
    if isinstance(value, list):
        return [_assigned(item) for item in value]
    return as_block(value) if isinstance(value, int | float) else value


def _boolean(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Constants short-circuit, and blocks are combined element by element."""
    blocks = []
    for operand in operands:
        value = plain(operand())
        if isinstance(value, Block):
            blocks.append(value)
        elif bool(value) != is_and:
            return value
    return functools.reduce(semantic.logical_and if is_and else semantic.logical_or, blocks) if blocks else value


def _not(value: Any) -> Any:
    return semantic.not_(value) if isinstance(value, Block) else not value


def _attribute(value: Any, name: str) -> Any:
    """Constants are held bare, so the `value` of one is itself."""
    return value if name == "value" and not hasattr(value, name) else plain(getattr(value, name))


_HELPERS = {
    f"_npu_{helper.__name__}": helper for helper in (_truth, _steps, plain, _assigned, _boolean, _not, _attribute)
}


def _call_by_name(name: str, *arguments: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
    located = [argument for argument in arguments if hasattr(argument, "lineno")]
    return ast.copy_location(call, located[0]) if located else call


def _call(helper: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
    return _call_by_name(f"_npu_{helper.__name__}", *arguments)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, constants: set[str]) -> None:
        self._constants = constants

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _call(plain, node) if node.id in self._constants and isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and node.attr in ("value", "shape", "numel", "block_shape"):
            return _call(_attribute, node.value, ast.Constant(node.attr))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _call_by_name("_npu_callee", node.func)
        return node

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        self.generic_visit(node)
        return ast.copy_location(ast.List(node.elts, node.ctx), node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value = self.visit(node.value)
        if isinstance(node.slice, ast.Tuple):  # which has to stay one
            self.generic_visit(node.slice)
        else:
            node.slice = self.visit(node.slice)
        return node

    def visit_Assign(self, node: ast.Assign | ast.Return) -> ast.stmt:
        self.generic_visit(node)
        if node.value is not None:
            node.value = _call(_assigned, node.value)
        return node

    visit_Return = visit_Assign

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        is_constant = ast.unparse(node.annotation).endswith("constexpr")
        if node.value is not None:
            node.value = _call(plain if is_constant else _assigned, self.visit(node.value))
        return node

    def visit_If(self, node: ast.If | ast.While | ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = _call(_truth, node.test, ast.Constant(next(_sites)))
        return node

    visit_While = visit_IfExp = visit_If

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        node.iter = _call(_steps, node.iter, ast.Constant(next(_sites)))
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        self.generic_visit(node)
        function = _call_by_name("_npu_callee", ast.Name("_npu_assert", ast.Load()))
        call = ast.Call(function, [node.test, *filter(None, [node.msg])], [])
        return ast.copy_location(ast.Expr(call), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        delayed = [ast.Lambda(ast.arguments([], [], None, [], [], None, []), value) for value in node.values]
        return ast.copy_location(_call(_boolean, ast.Constant(isinstance(node.op, ast.And)), *delayed), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _call(_not, node.operand) if isinstance(node.op, ast.Not) else node


def rewritten(kernel: triton.JITFunction, callee: Callee) -> Callable[..., Any]:
    if "_npu_function" not in vars(kernel):
        kernel._npu_function = _rewrite(kernel, callee)
    return kernel._npu_function


def _rewrite(kernel: triton.JITFunction, callee: Callee) -> Callable[..., Any]:
    original, definition = kernel.fn, kernel.parse().body[0]
    lines_before = next(i for i, line in enumerate(kernel.raw_src) if line.lstrip().startswith("def "))
    ast.increment_lineno(definition, kernel.starting_line_number + lines_before - 1)
    helpers = _HELPERS | {"_npu_callee": callee, "_npu_assert": tl.device_assert}
    captured = {**inspect.getclosurevars(original).nonlocals, **helpers}
    scope = original.__globals__ | captured
    names = {node.id for node in ast.walk(definition) if isinstance(node, ast.Name)}
    rewriter = _Rewriter({name for name in names if isinstance(scope.get(name), tl.constexpr)})
    definition.body = [rewriter.visit(statement) for statement in definition.body]
    definition.name, definition.returns, definition.args.defaults = "_npu_kernel", None, []
    for parameter in definition.args.args:
        parameter.annotation = None

    # The function is made inside another, so that it has the module's own globals, and adds nothing to them.
    module: Any = ast.parse(f"def make({', '.join(captured)}): return _npu_kernel")
    module.body[0].body.insert(0, definition)
    made: dict[str, Any] = {}
    exec(compile(ast.fix_missing_locations(module), original.__code__.co_filename, "exec"), original.__globals__, made)
    function = made["make"](**captured)
    function.__code__ = function.__code__.replace(co_name=original.__name__)
    function.__qualname__ = original.__qualname__
    function.__defaults__ = tuple(map(plain, original.__defaults__ or ()))
    if not original.__module__.startswith("triton."):
        user_code.add(function.__code__)
    return function
