"""The operators that a project's host code defines, read from what npusim/describe.h writes."""

from __future__ import annotations

import dataclasses
import itertools
import re
from typing import Any

from npu_tools._errors import UserError
from npu_tools._opp import spec

# Kernels are compiled as for this chip, so its configuration counts.
CHIP = "ascend910b"

# For each ge::DataType that a tensor can have: the kernel's type, and the number.
KERNEL_TYPES = {
    "DT_FLOAT": ("float", 0), "DT_FLOAT16": ("half", 1), "DT_INT8": ("int8_t", 2), "DT_INT32": ("int32_t", 3),
    "DT_UINT8": ("uint8_t", 4), "DT_INT16": ("int16_t", 6), "DT_UINT16": ("uint16_t", 7), "DT_UINT32": ("uint32_t", 8),
    "DT_INT64": ("int64_t", 9), "DT_UINT64": ("uint64_t", 10), "DT_DOUBLE": ("double", 11), "DT_BOOL": ("bool", 12),
    "DT_BF16": ("bfloat16_t", 27),
}  # fmt: skip
PLAIN_FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "HWCN": 16, "NDHWC": 27, "NCDHW": 30, "NCL": 47}
_MAX_COMBINATIONS = 256


@dataclasses.dataclass(frozen=True)
class Tensor:
    name: str
    is_optional: bool
    types: list[str]
    formats: list[str]
    goes_with_any_types: bool
    follows: str
    keeps_strides: bool
    starts_at_zero: bool
    not_simulated: str


@dataclasses.dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # a key of spec.ATTRIBUTE_TYPES


@dataclasses.dataclass(frozen=True)
class Field:
    name: str
    type: str
    count: int  # 0 unless it is an array
    struct: Struct | None


@dataclasses.dataclass(frozen=True)
class Struct:
    name: str
    size: int
    fields: list[Field]


@dataclasses.dataclass(frozen=True)
class Combination:
    """For the inputs, and then the outputs."""

    types: tuple[str, ...]
    formats: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Definition:
    name: str
    inputs: list[Tensor]
    attributes: list[Attribute]
    outputs: list[Tensor]
    combinations: list[Combination]
    structs: list[Struct]  # the operator's own, then those of single tiling keys
    kernel_file: str  # without its suffix. Both are empty unless the project names them
    kernel_function: str

    @property
    def tensors(self) -> list[Tensor]:
        return self.inputs + self.outputs

    @property
    def arguments(self) -> list[Tensor | Attribute]:
        """Those of the aclnn function. An output that is named like an input is passed once."""
        inputs = {tensor.name for tensor in self.inputs}
        return [*self.inputs, *self.attributes, *(tensor for tensor in self.outputs if tensor.name not in inputs)]


def _struct(given: dict[str, Any]) -> Struct:
    fields = [Field(**field | {"struct": field["struct"] and _struct(field["struct"])}) for field in given["fields"]]
    return Struct(given["name"], given["size"], fields)


def _tensors(general: list[dict[str, Any]], for_the_chip: list[dict[str, Any]]) -> list[Tensor]:
    overrides = {tensor["name"]: tensor for tensor in for_the_chip if tensor["types"]}
    return [Tensor(**overrides.get(tensor["name"], tensor)) for tensor in general]


def _combinations(name: str, tensors: list[Tensor]) -> list[Combination]:
    """Those that a call can have here: one with a private format, or with a type that torch lacks, is left out."""
    leaders = {}
    for i, tensor in enumerate(tensors):
        leaders[i] = next((j for j, other in enumerate(tensors) if other.name == tensor.follows), i)
        if not tensors[leaders[i]].types:
            raise UserError(f"{name}: '{tensor.name}' has no DataType")
    own = [i for i, leader in leaders.items() if leader == i]
    free = [i for i in own if tensors[i].goes_with_any_types]
    lengths = {tensors[i].name: len(tensors[i].types) for i in own if i not in free}
    if len(set(lengths.values()) - {1}) > 1:
        found = ", ".join(f"{tensor} has {length}" for tensor, length in lengths.items())
        raise UserError(f"{name}: the lists of DataType must have one length, but {found}")

    found_by_types: dict[tuple[str, ...], Combination] = {}
    rows = itertools.product(range(max(lengths.values(), default=1)), *(range(len(tensors[i].types)) for i in free))
    for count, (row, *choices) in enumerate(rows):
        if count == _MAX_COMBINATIONS:
            raise UserError(f"{name} is past the limit of {_MAX_COMBINATIONS} combinations of types")
        picks = [
            (tensors[leader], dict(zip(free, choices, strict=True)).get(leader, row)) for leader in leaders.values()
        ]
        types = tuple(tensor.types[i % len(tensor.types)] for tensor, i in picks)
        formats = tuple(tensor.formats[i % len(tensor.formats)] if tensor.formats else "ND" for tensor, i in picks)
        if set(types) <= KERNEL_TYPES.keys() and set(formats) <= PLAIN_FORMATS.keys():
            found_by_types.setdefault(types, Combination(types, formats))
    if not found_by_types:
        raise UserError(f"{name}: each of its combinations has a type or a format that is not simulated")
    return list(found_by_types.values())


def _check(name: str, tensors: list[Tensor], attributes: list[Attribute]) -> None:
    for parameter in (*(each.name for each in tensors), *(each.name for each in attributes)):
        if not re.fullmatch(r"[A-Za-z_]\w*", parameter, re.ASCII):
            raise UserError(f"{name}: {parameter!r} is not an identifier")
    names = {tensor.name for tensor in tensors}
    if len({each.upper() for each in names}) != len(names):
        raise UserError(f"{name}: two tensors' names differ only in case, so they would share a DTYPE_ macro")
    for tensor in tensors:
        if tensor.not_simulated:
            raise UserError(f"{name}: '{tensor.name}' has {tensor.not_simulated}, which is not simulated")
    for attribute in attributes:
        if attribute.type not in spec.ATTRIBUTE_TYPES:
            raise UserError(f"{name}: '{attribute.name}' is a {attribute.type}, which is not simulated")


def parse(operator: dict[str, Any], tilings: dict[str, Any]) -> Definition:
    name = operator["name"]
    if not operator["has_tiling"]:
        raise UserError(f"{name} has no tiling function: give it one with AICore().SetTiling()")
    config = operator["configs"].get(CHIP, {"inputs": [], "outputs": [], "settings": {}})
    inputs, outputs = (_tensors(operator[kind], config[kind]) for kind in ("inputs", "outputs"))
    if not outputs:
        raise UserError(f"{name} has no output")
    attributes = [Attribute(**attribute) for attribute in operator["attributes"]]
    _check(name, inputs + outputs, attributes)
    return Definition(
        name,
        inputs,
        attributes,
        outputs,
        _combinations(name, inputs + outputs),
        [_struct(tilings[key]) for key in sorted(tilings) if re.fullmatch(rf"{re.escape(name)}(_\d+)?", key)],
        config["settings"].get("opFile.value", ""),
        config["settings"].get("opInterface.value", ""),
    )
