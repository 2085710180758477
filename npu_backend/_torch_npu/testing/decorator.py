"""Makes one test of a method for each dtype and format that it names."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any

import torch

from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)


class Dtypes:
    def __init__(self, *args: torch.dtype) -> None:
        if not args or not all(isinstance(dtype, torch.dtype) for dtype in args):
            raise RuntimeError(f"Dtypes takes one or more torch dtypes, but got {args}")
        self.args = args

    def __call__(self, fn: Any) -> Any:
        fn.dtypes = self.args
        return fn


class Formats:
    def __init__(self, *args: int) -> None:
        if not args:
            raise RuntimeError("Formats takes one or more formats")
        self.args = args

    def __call__(self, fn: Any) -> Any:
        fn.formats = self.args
        return fn


def _variant(test: Callable[..., Any], name: str, chosen: dict[str, Any]) -> Callable[..., Any]:
    """A value goes to the parameter whose name contains its kind, as `npu_format` does "format"."""
    parameters = inspect.signature(test).parameters
    arguments = {"device": "npu"} if "device" in parameters else {}
    for kind, value in chosen.items():
        takers = [parameter for parameter in parameters if kind in parameter]
        if len(takers) != 1:
            raise RuntimeError(f"{test.__name__} needs one parameter with '{kind}' in its name, but has {len(takers)}")
        arguments[takers[0]] = value

    @functools.wraps(test)
    def run(self: object) -> Any:
        return test(self, **arguments)

    run.__name__ = name
    del run.__wrapped__  # or pytest would take the test's parameters for fixtures
    return run


def instantiate_tests(arg: Any = None, **kwargs: Any) -> Any:
    """Replaces each marked method of the class with its variants, named as in `test_add_float16_2`."""
    for name, test in list(vars(arg).items()):
        axes = {kind: getattr(test, f"{kind}s") for kind in ("dtype", "format") if hasattr(test, f"{kind}s")}
        if not axes:
            continue
        delattr(arg, name)
        for values in itertools.product(*axes.values()):
            title = "_".join([name, *(str(value).removeprefix("torch.") for value in values)])
            setattr(arg, title, _variant(test, title, dict(zip(axes, values, strict=True))))
    return arg
