"""Reads the operator table, and joins each row to ATen's description of its op."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import re
import runpy
from pathlib import Path

import torchgen
import yaml
from torchgen.gen import ParsedYaml, parse_native_yaml
from torchgen.model import DispatchKey, FunctionSchema, NativeFunction, SchemaKind

# By its path, since the package cannot be imported until it is built.
_REMOVED = runpy.run_path(str(Path(__file__).parents[2] / "npu_backend/_torch_version.py"))["REMOVED_OPS"]


class TableError(Exception):
    pass


class Kind(enum.Enum):
    STRUCTURED = enum.auto()  # ATen's meta function makes the outputs
    POINTWISE = enum.auto()  # the row's first statement does
    FOREACH = enum.auto()
    PLAIN = enum.auto()  # the row assigns or returns them


@dataclasses.dataclass(frozen=True)
class Row:
    op: NativeFunction
    relatives: tuple[NativeFunction, ...]  # the op's functional, in-place and out forms, itself included
    branches: dict[str, str]  # C++ condition, or "else", to statements

    @property
    def name(self) -> str:
        return str(self.op.func.name)

    @property
    def is_manual(self) -> bool:
        return self.branches["else"] in ("manual", "return manual")

    @property
    def kind(self) -> Kind:
        code = self.branches["else"]
        if self.op.structured_delegate and not code.startswith("return "):
            return Kind.STRUCTURED
        if code.startswith("pointwise"):
            return Kind.POINTWISE
        return Kind.FOREACH if self.name.startswith("_foreach_") and not self.is_manual else Kind.PLAIN

    @property
    def function(self) -> str:
        """The C++ name of a hand-written kernel: `fill_.Scalar` gives `fill_scalar_`."""
        name = self.op.func.name
        words = [str(name.name).strip("_"), name.overload_name.lower()]
        return "_".join(filter(None, words)) + ("_" if name.name.inplace else "")


@functools.cache
def _aten() -> ParsedYaml:
    native = Path(torchgen.__file__).parent / "packaged/ATen/native"
    return parse_native_yaml(str(native / "native_functions.yaml"), str(native / "tags.yaml"))


@functools.cache
def native_functions() -> dict[str, NativeFunction]:
    return {str(f.func.name): f for f in _aten().native_functions}


def has_cpu_kernel(f: NativeFunction) -> bool:
    return bool(f.structured_delegate) or _aten().backend_indices[DispatchKey.CPU].has_kernel(f)


@functools.cache
def _relatives() -> dict[FunctionSchema, list[NativeFunction]]:
    groups = collections.defaultdict(list)
    for f in native_functions().values():
        groups[f.func.signature()].append(f)
    return groups


def _read_row(path: Path, name: str, value: object) -> Row:
    op = native_functions().get(name)
    if op is None:
        raise TableError(f"{path}: ATen has no op named {name}")
    if op.has_composite_implicit_autograd_kernel and not has_cpu_kernel(op):
        raise TableError(f"{path}: {name} gets its gradient by decomposing, which a kernel of its own would prevent")
    branches = {"else": value} if isinstance(value, str) else value
    if not isinstance(branches, dict) or list(branches)[-1:] != ["else"]:
        raise TableError(f"{path}: {name} must be statements, or conditions that end with 'else'")
    relatives = _relatives()[op.func.signature()] if op.func.kind() == SchemaKind.functional else [op]
    return Row(op, tuple(relatives), {str(key): str(code).strip() for key, code in branches.items()})


def read_table(directory: Path) -> dict[str, list[Row]]:
    """The rows of each family."""
    table = {}
    seen: set[str] = set()
    for path in sorted(directory.glob("*.yaml")):
        text = path.read_text()
        # YAML would silently keep the last of two rows for one op.
        for name in re.findall(r"^([\w.]+):", text, re.MULTILINE):
            if name in seen:
                raise TableError(f"{path}: {name} has two rows")
            seen.add(name)
        rows = yaml.safe_load(text)
        gone = _REMOVED - native_functions().keys()
        table[path.stem] = [_read_row(path, name, value) for name, value in rows.items() if name not in gone]
    return table


def registered_forms(row: Row, all_rows: set[str]) -> list[NativeFunction]:
    """The forms that a row serves: not those with a row of their own, nor those that ATen composes from the others."""

    def served(f: NativeFunction) -> bool:
        if str(f.func.name) in all_rows or f.func.kind() == SchemaKind.mutable:
            return False
        if row.kind == Kind.FOREACH:
            return f.func.kind() == SchemaKind.inplace
        return bool(f.structured or f.structured_delegate or not f.has_composite_kernel)

    return [row.op, *filter(served, row.relatives)]
