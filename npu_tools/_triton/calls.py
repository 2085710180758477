"""What a call in a kernel reaches: one of our functions, Triton's front end, or another kernel."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

import triton
import triton.language as tl

from npu_tools._triton import rewriting
from npu_tools._triton.block import Block, plain, semantic
from npu_tools._triton.programs import gap, running

Function = TypeVar("Function", bound=Callable[..., Any])

# By the id of what a kernel names. That is kept too, so that its id stays its own.
_callees: dict[int, tuple[Any, Callable[..., Any]]] = {}

# For functions of triton.language.extra.libdevice, which only declares them.
libdevice: dict[str, Callable[..., Any]] = {}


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
        return rewriting.rewritten(named, callee)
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
