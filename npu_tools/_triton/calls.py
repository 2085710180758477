"""What a call in a kernel reaches, and how a kernel's source is changed so that its calls come here.

Triton's compiler gives Python's syntax meanings of its own: `a and b` works on blocks, `x = 0` makes a scalar, and a
function of the language gets the front end as a hidden argument. The rewriting spells those out, and nothing more.
"""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import math
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import triton
import triton.language as tl

from npu_tools._triton.block import Block, as_block, plain, semantic
from npu_tools._triton.programs import gap, running, same_for_all, take_path, user_code

Function = TypeVar("Function", bound=Callable[..., Any])

# By the id of what a kernel names. That is kept too, so that its id stays its own.
_callees: dict[int, tuple[Any, Callable[..., Any]]] = {}

# For functions of triton.language.extra.libdevice, which only declares them.
libdevice: dict[str, Callable[..., Any]] = {}

_sites = itertools.count()  # numbers the branches and loops of all kernels


class NotAScalar(ValueError):
    pass


def replaces(*originals: Any) -> Callable[[Function], Function]:
    """In a kernel, a call of any of these reaches the function decorated."""

    def register(function: Function) -> Function:
        _callees.update({id(original): (original, function) for original in originals})
        return function

    return register


def add_to_language(*functions: Any) -> None:
    """Triton hashes a kernel for the autotuner's cache, and refuses one that names any other Python function."""
    for function in functions:
        if not tl.core.is_builtin(function):
            setattr(replaces(function)(function), tl.core.TRITON_BUILTIN, True)


def through_front_end(builtin: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: plain(builtin(*args, **kwargs, _semantic=semantic))


def signature(value: Any) -> object:
    """All that the front end can know of an argument. It can be hashed."""
    if isinstance(value, Block):
        return value.dtype.name, value.sizes
    if isinstance(value, list | tuple | tl.tuple):
        return tuple([signature(item) for item in value])
    if isinstance(value, tl.constexpr):
        return signature(value.value)
    if isinstance(value, tl.dtype):
        return value.name
    if isinstance(value, triton.JITFunction):  # whose own hash reads its source
        return value.fn
    return (value.__class__, value) if value.__class__.__hash__ else repr(value)


def asked_once(builtin: Callable[..., Any]) -> Callable[[Function], Function]:
    """See Note [The front end is asked once].

    The function decorated first takes `like`, which has the type of the front end's result for such arguments.
    """

    def register(function: Function) -> Function:
        answers: dict[object, Any] = {}

        @replaces(builtin)
        def call(*args: Any, **kwargs: Any) -> Any:
            key = signature(args), *kwargs, signature(tuple(kwargs.values()))
            if key not in answers:
                if len(answers) == 4096:
                    answers.clear()
                answers[key] = plain(builtin(*args, **kwargs, _semantic=semantic)).without_values()
            return function(answers[key], *args, **kwargs)

        return function

    return register


def callee(named: Any) -> Callable[..., Any]:
    if running.recorder is None:
        known = _callees.get(id(named))
        return known[1] if known else _resolved(named)
    # The user's functions are looked into, and a block's methods come back here with the block as an argument.
    named = named.value if isinstance(named, tl.constexpr) else named
    is_users = isinstance(named, triton.JITFunction) and not named.module.startswith("triton.")
    if is_users or isinstance(getattr(named, "__self__", None), Block):
        return _resolved(named)
    return functools.partial(running.recorder.record, getattr(named, "__name__", ""), _resolved(named))


def _resolved(named: Any) -> Callable[..., Any]:
    if known := _callees.get(id(named)):
        return known[1]
    if isinstance(named, triton.JITFunction):
        return _rewritten(named)
    if isinstance(named, tl.constexpr):
        return _resolved(named.value)
    if getattr(named, "__module__", None) == "triton.language.extra.libdevice":
        if named.__name__ not in libdevice:
            raise gap(f"libdevice.{named.__name__} is not simulated")
        return libdevice[named.__name__]
    if not tl.core.is_builtin(named):
        return named
    if isinstance(named, types.MethodType):
        return through_front_end(named)
    return replaces(named)(through_front_end(named))


def add_method(name: str, function: Any) -> None:
    def method(value: Block, *args: Any, _semantic: object = None, _generator: object = None, **kwargs: Any) -> Any:
        return callee(function)(value, *args, **kwargs)

    setattr(Block, name, method)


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
    f"_npu_{helper.__name__}": helper
    for helper in (callee, _truth, _steps, plain, _assigned, _boolean, _not, _attribute)
}


def _call(helper: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(f"_npu_{helper.__name__}", ast.Load()), list(arguments), [])
    located = [argument for argument in arguments if hasattr(argument, "lineno")]
    return ast.copy_location(call, located[0]) if located else call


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
        node.func = _call(callee, node.func)
        return node

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        self.generic_visit(node)
        return ast.copy_location(ast.List(node.elts, node.ctx), node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value = self.visit(node.value)
        node.slice = (self.generic_visit if isinstance(node.slice, ast.Tuple) else self.visit)(node.slice)  # type: ignore[assignment]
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
        call = ast.Call(_call(callee, ast.Name("_npu_assert", ast.Load())), [node.test, *filter(None, [node.msg])], [])
        return ast.copy_location(ast.Expr(call), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        delayed = [ast.Lambda(ast.arguments([], [], None, [], [], None, []), value) for value in node.values]
        return ast.copy_location(_call(_boolean, ast.Constant(isinstance(node.op, ast.And)), *delayed), node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _call(_not, node.operand) if isinstance(node.op, ast.Not) else node


def _rewritten(kernel: triton.JITFunction) -> Callable[..., Any]:
    if "_npu_function" not in vars(kernel):
        kernel._npu_function = _rewrite(kernel)
    return kernel._npu_function


def _rewrite(kernel: triton.JITFunction) -> Callable[..., Any]:
    original, definition = kernel.fn, kernel.parse().body[0]
    lines_before = next(i for i, line in enumerate(kernel.raw_src) if line.lstrip().startswith("def "))
    ast.increment_lineno(definition, kernel.starting_line_number + lines_before - 1)
    captured = {**inspect.getclosurevars(original).nonlocals, **_HELPERS, "_npu_assert": tl.device_assert}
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
