"""The C++ that a toolkit writes for an operator: its kernel's tiling structs and types, and its aclnn functions."""

from __future__ import annotations

import dataclasses
import json
import string
from collections.abc import Iterator
from pathlib import Path

from npu_tools._opp import spec
from npu_tools._opp.definitions import KERNEL_TYPES, PLAIN_FORMATS, Attribute, Combination, Definition, Struct

_TEMPLATES = Path(__file__).with_name("templates")


@dataclasses.dataclass(frozen=True)
class Compiled:
    """An operator whose kernel is compiled."""

    definition: Definition
    function: str
    libraries: list[str]  # a file's name for each combination


def render(template: str, fields: dict[str, str]) -> str:
    return string.Template((_TEMPLATES / f"{template}.in").read_text()).substitute(fields)


def _inner_first(structs: list[Struct]) -> Iterator[Struct]:
    for struct in structs:
        yield from _inner_first([field.struct for field in struct.fields if field.struct])
        yield struct


def _struct_text(struct: Struct) -> str:
    fields = "".join(f"  {f.type} {f.name}{f'[{f.count}]' if f.count else ''};\n" for f in struct.fields)
    check = f'static_assert(sizeof({struct.name}) == {struct.size}, "the host lays it out in another way");'
    return f"struct alignas(8) {struct.name} {{\n{fields}}};\n{check}\n"


def kernel_preamble(definition: Definition, combination: Combination) -> str:
    """What a kernel uses and never includes."""
    macros: dict[str, object] = {name: number for name, (_, number) in KERNEL_TYPES.items()}
    macros |= {f"FORMAT_{name}": number for name, number in PLAIN_FORMATS.items()}
    for tensor, type_, format_ in zip(definition.tensors, combination.types, combination.formats, strict=True):
        name = tensor.name.upper()
        macros.setdefault(f"DTYPE_{name}", KERNEL_TYPES[type_][0])
        macros.setdefault(f"ORIG_DTYPE_{name}", type_)
        macros.setdefault(f"FORMAT_{name}", f"FORMAT_{format_}")
    parts = [f"#define {name} {value}\n" for name, value in macros.items()]
    parts += dict.fromkeys(map(_struct_text, _inner_first(definition.structs)))
    parts += [f"using NpusimTilingData = {struct.name};\n" for struct in definition.structs[:1]]
    return "".join(parts)


def _c_parameters(definition: Definition, names: list[str]) -> str:
    types = [
        spec.ATTRIBUTE_TYPES[argument.type].c if isinstance(argument, Attribute) else "const aclTensor*"
        for argument in definition.arguments
    ]
    return ",\n    ".join(f"{type_} {name}" for type_, name in zip(types, names, strict=True))


def header(definition: Definition) -> str:
    names: list[str] = []
    for argument in definition.arguments:
        names.append(argument.name)
        while spec.is_reserved(names[-1]) or names[-1] in names[:-1]:
            names[-1] += "_"
    return render("header.h", {"Name": definition.name, "c_parameters": _c_parameters(definition, names)})


def _entry_points(compiled: Compiled) -> str:
    definition = compiled.definition
    positions = {each.name: i for i, each in enumerate(definition.arguments) if not isinstance(each, Attribute)}
    uses = ["in"] * len(definition.arguments)
    for position in (positions[tensor.name] for tensor in definition.outputs):
        uses[position] = "in_out" if position < len(definition.inputs) else "out"
    variants = ""
    for combination, library in zip(definition.combinations, compiled.libraries, strict=True):
        types = ", ".join(f"ge::{name}" for name in combination.types)
        formats = ", ".join(f"ge::FORMAT_{name}" for name in combination.formats)
        variants += f"        {{{{{types}}}, {{{formats}}}, {json.dumps(library)}}},\n"
    keeps_strides = {tensor.name for tensor in definition.tensors if tensor.keeps_strides}
    slots = [
        f"{{{positions[tensor.name]}, {json.dumps(tensor.name in keeps_strides)}, {json.dumps(tensor.starts_at_zero)}}}"
        for tensor in definition.tensors
    ]
    sizes = [struct.size for struct in definition.structs] or [0]
    fields = {
        "Name": definition.name,
        "function": compiled.function,
        "slots": ", ".join(slots),
        "variants": variants,
        "data_sizes": f"{min(sizes)}, {max(sizes)}",
        "c_parameters": _c_parameters(definition, [f"argument{i}" for i in range(len(uses))]),
        "names": ", ".join(argument.name for argument in definition.arguments),
        "arguments": ", ".join(f"npusim::op::{use}(argument{i})" for i, use in enumerate(uses)),
    }
    return render("tiled_entry.cpp", fields)


def entry_points(operators: list[Compiled]) -> str:
    return "\n".join(['#include "npusim/entry.h"\n', *map(_entry_points, operators)])
