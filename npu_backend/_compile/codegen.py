"""The code that Inductor writes around the calls of ATen.

Inductor makes a few loops of its own accord: to change a layout, or for a small constant. Each is written out as tensor
operations, so that no host code touches device memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch._inductor import config
from torch._inductor.codegen import common, wrapper
from torch._inductor.codegen.wrapper import pexpr
from torch._inductor.scheduler import BaseScheduling
from torch._inductor.virtualized import V

_NOT_CAPTURED = (
    "Inductor's capture of graphs, as in the mode reduce-overhead, is not simulated under the alias: the compiled code "
    "ran without it. Use `--client torch_npu`, or backend='npugraphs'"
)


def _unsupported(what: str) -> NotImplementedError:
    return NotImplementedError(f"Inductor needs {what}, which npu lacks. Use torch.compile(backend='aot_eager').")


class _Loop:
    """Handles the operations of a loop's body, each for all iterations at once."""

    def __init__(self, device: torch.device, sizes: Sequence[sympy.Expr]) -> None:
        self._on_device = f"device='{device}'"
        self._sizes = sizes
        self.variables = [sympy.Symbol(f"i{d}", integer=True, nonnegative=True) for d in range(len(sizes))]

    def _view(self, name: str, index: sympy.Expr) -> str:
        index = sympy.expand(index)
        strides = [index.coeff(variable) for variable in self.variables]
        offset = sympy.expand(index - sum(s * v for s, v in zip(strides, self.variables, strict=True)))
        buffer = V.graph.scheduler.mutation_real_name.get(name, name)
        if any(part.has(*self.variables) for part in (offset, *strides)):
            length = f"{buffer}.untyped_storage().nbytes() // {buffer}.itemsize - {buffer}.storage_offset()"
            flat = f"reinterpret_tensor({buffer}, ({length},), (1,), 0)"
            return f"{flat}[{self.index_expr(index, torch.int64)}]"
        as_tuple = V.graph.wrapper_code.codegen_python_shape_tuple
        return f"reinterpret_tensor({buffer}, {as_tuple(self._sizes)}, {as_tuple(strides)}, {pexpr(offset)})"

    def load(self, name: str, index: sympy.Expr) -> str:
        return self._view(name, index)

    def store(self, name: str, index: sympy.Expr, value: str, mode: str | None = None) -> None:
        target = self._view(name, index)
        if mode is not None or target.endswith("]"):
            raise _unsupported("a scattering loop")
        V.graph.wrapper_code.writeline(f"{target}.copy_({value})")

    def index_expr(self, index: sympy.Expr, dtype: torch.dtype) -> str:
        grids = "".join(
            f"torch.arange({pexpr(size)}, {self._on_device}).view({[-1] + [1] * (len(self._sizes) - d - 1)}), "
            for d, size in enumerate(self._sizes)
        )
        value = f"(lambda {', '.join(map(str, self.variables))}: {pexpr(index)})({grids})"
        return f"torch.as_tensor({value}, dtype={dtype}, {self._on_device})"

    def constant(self, value: float, dtype: torch.dtype) -> str:
        literal = f"float('{value}')" if isinstance(value, float) else repr(value)
        return f"torch.full((), {literal}, dtype={dtype}, {self._on_device})"

    def to_dtype(self, value: str, dtype: torch.dtype, *_: object, **__: object) -> str:
        return f"{value}.to({dtype})"

    def __getattr__(self, name: str) -> Callable[..., str]:
        if name not in ("where", "lt", "eq"):
            raise _unsupported(f"a loop that uses '{name}'")
        return lambda *values: f"torch.{name}({', '.join(values)})"


class Scheduling(BaseScheduling):
    def can_fuse_vertical(self, node1: Any, node2: Any) -> bool:
        return False

    can_fuse_horizontal = can_fuse_vertical

    def group_fn(self, sizes: Sequence[Sequence[sympy.Expr]]) -> tuple[tuple[sympy.Expr, ...], ...]:
        return tuple(tuple(map(V.graph.sizevars.simplify, group)) for group in sizes)

    def codegen_node(self, node: Any) -> None:
        sizes, reduced = node.get_ranges()
        if reduced:
            raise _unsupported("a reducing loop")
        node.mark_run()
        loop: Any = _Loop(node.get_device(), [V.graph.sizevars.simplify(size) for size in sizes])
        with V.set_ops_handler(loop):
            node._body(loop.variables, [])

    def codegen_sync(self) -> None:
        V.graph.wrapper_code.writeline("torch.npu.synchronize()")

    def flush(self) -> None:
        """Nothing is held back."""


class PythonWrapperCodegen(wrapper.PythonWrapperCodegen):
    @staticmethod
    def create(is_subgraph: bool, *arguments: Any, **options: Any) -> wrapper.PythonWrapperCodegen:
        return (
            wrapper.PythonWrapperCodegen.create(True, *arguments, **options) if is_subgraph else PythonWrapperCodegen()
        )

    def generate_end(self, result: Any) -> None:
        result.writeline("from npu_backend._compile.results import with_pytorch_results")
        result.writeline("call = with_pytorch_results(call)")
        if config.triton.cudagraphs:  # in the code, so that a run which finds it in the cache is told too
            result.writeline("from npu_tools._findings.process import note_gap")
            result.writeline(f"note_gap({_NOT_CAPTURED!r})")

    # Inductor leaves the device's index out, as it expects a guard that it writes only for the devices that it knows.
    def make_allocation(self, name: str, device: torch.device, *arguments: Any, **options: Any) -> str:
        line: str = super().make_allocation(name, device, *arguments, **options)
        return line.replace("device='npu'", f"device='{device}'")


class OtherWrapper:
    supports_caching = False

    @staticmethod
    def create(*arguments: object, **options: object) -> None:
        raise _unsupported("a C++ or FX wrapper")


class OpOverrides(common.DeviceOpOverrides):
    def import_get_raw_stream_as(self, name: str) -> str:
        return f"{name} = lambda index: torch.npu.current_stream(index).npu_stream"

    def set_device(self, device_idx: int) -> str:
        return f"torch.npu.set_device({device_idx})"

    def synchronize(self) -> str:
        return "torch.npu.synchronize()"

    def device_guard(self, device_idx: int) -> str:
        return f"torch.npu.device({device_idx})"
