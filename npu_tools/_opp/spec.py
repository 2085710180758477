"""Operator descriptions, in the JSON that the vendor's msopgen reads."""

from __future__ import annotations

import dataclasses
import json
import keyword
import re
from pathlib import Path
from typing import Any

from npu_tools._errors import UserError


@dataclasses.dataclass(frozen=True)
class Dtype:
    acl: str
    aten: str
    torch: str


# By the JSON's names.
DTYPES = {
    **dict.fromkeys(["fp32", "float", "float32"], Dtype("ACL_FLOAT", "at::kFloat", "float32")),
    **dict.fromkeys(["fp16", "half", "float16"], Dtype("ACL_FLOAT16", "at::kHalf", "float16")),
    **dict.fromkeys(["bf16", "bfloat16"], Dtype("ACL_BF16", "at::kBFloat16", "bfloat16")),
    **dict.fromkeys(["double", "fp64", "float64"], Dtype("ACL_DOUBLE", "at::kDouble", "float64")),
    "bool": Dtype("ACL_BOOL", "at::kBool", "bool"),
    "int8": Dtype("ACL_INT8", "at::kChar", "int8"),
    "int16": Dtype("ACL_INT16", "at::kShort", "int16"),
    "int32": Dtype("ACL_INT32", "at::kInt", "int32"),
    "int64": Dtype("ACL_INT64", "at::kLong", "int64"),
    "uint8": Dtype("ACL_UINT8", "at::kByte", "uint8"),
    **{f"uint{bits}": Dtype(f"ACL_UINT{bits}", f"at::kUInt{bits}", f"uint{bits}") for bits in (16, 32, 64)},
}


@dataclasses.dataclass(frozen=True)
class AttributeType:
    c: str
    cpp: str
    schema: str
    example: Any


ATTRIBUTE_TYPES = {
    "int": AttributeType("int64_t", "int64_t", "int", 1),
    "float": AttributeType("double", "double", "float", 1.0),
    "bool": AttributeType("bool", "bool", "bool", True),
    "string": AttributeType("const char*", "std::string_view", "str", "text"),
    "list_int": AttributeType("const aclIntArray*", "at::IntArrayRef", "int[]", [1]),
    "list_float": AttributeType("const aclFloatArray*", "at::ArrayRef<double>", "float[]", [1.0]),
    "list_bool": AttributeType("const aclBoolArray*", "c10::List<bool>", "bool[]", [True]),
}

# Names that C++, or the generated code, already uses.
_RESERVED = """and asm auto bool break case catch char class const continue default delete do double else enum explicit
export extern false float for friend goto if inline int long mutable namespace new not operator or private protected
public register return short signed sizeof static struct switch template this throw true try typedef typename union
unsigned using virtual void volatile while xor at c10 std npusim out_ executor workspace_size device_guard model"""


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    kind: str  # required, optional or dynamic
    types: list[str]  # a tensor's dtype in each combination, or an attribute's one type
    default: Any = None


@dataclasses.dataclass(frozen=True)
class Operator:
    name: str
    inputs: list[Parameter]
    attributes: list[Parameter]
    outputs: list[Parameter]

    @property
    def snake_name(self) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", self.name).lower()

    @property
    def combinations(self) -> list[tuple[str, ...]]:
        """The dtypes of the inputs and outputs, for each combination that the operator supports."""
        columns = [tensor.types for tensor in self.inputs + self.outputs]
        rows = [tuple(types[i % len(types)] for types in columns) for i in range(max(map(len, columns)))]
        return list(dict.fromkeys(rows))


def default_description(name: str) -> list[dict[str, Any]]:
    x, y, out = ({"name": tensor, "type": ["fp16", "bf16", "fp32", "int32"]} for tensor in ("x", "y", "out"))
    return [{"op": name, "input_desc": [x, y], "output_desc": [out]}]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None


def _parameter(item: Any, is_tensor: bool, where: str) -> Parameter:
    if not isinstance(item, dict):
        raise UserError(f"{where}: each item must be an object")
    name, kind = str(item.get("name") or "").strip(), str(item.get("param_type", "required")).strip().lower()
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise UserError(f"{where}: '{name}' is not an identifier")
    kinds = ["required", "optional", "dynamic"] if is_tensor else ["required", "optional"]
    if kind not in kinds:
        raise UserError(f"{where}: the param_type of '{name}' is '{kind}'; it accepts {', '.join(kinds)}")
    given = item.get("type") or [""]
    types = [str(t).strip().lower() for t in (given if isinstance(given, list) else [given])]
    accepted = DTYPES if is_tensor else ATTRIBUTE_TYPES
    for type_ in types:
        if type_ not in accepted:
            raise UserError(f"{where}: the type of '{name}' is '{type_}'; it accepts {', '.join(accepted)}")
    name += "_" if name in _RESERVED.split() or keyword.iskeyword(name) else ""
    return Parameter(name, kind, types, None if is_tensor or kind == "required" else _default(item, types[0], where))


def _default(item: dict[str, Any], type_: str, where: str) -> Any:
    """msopgen's files give defaults both as JSON values and as strings that hold them."""
    value, example = item.get("default_value", ""), ATTRIBUTE_TYPES[type_].example
    if type_ == "string":
        return str(value)
    try:
        if value == "":
            return type(example)()
        value = json.loads(value.lower()) if isinstance(value, str) else value
        return [type(example[0])(v) for v in value] if isinstance(example, list) else type(example)(value)
    except (ValueError, TypeError, OverflowError):
        raise UserError(f"{where}: the default_value of '{item['name']}' is not of type {type_}") from None


def parse(description: Any) -> list[Operator]:
    operators = []
    for entry in description if isinstance(description, list) else [description]:
        name = str(entry.get("op") or "").strip() if isinstance(entry, dict) else ""
        if not re.fullmatch(r"[A-Z][A-Za-z0-9]*", name):
            raise UserError(f"'{name}' is a bad operator name: use letters and digits, from a capital, as in AddCustom")
        groups = []
        for key in ("input_desc", "attr", "output_desc"):
            items = entry.get(key) or []
            if not isinstance(items, list):
                raise UserError(f"{name}: {key} must be a list")
            groups.append([_parameter(item, key != "attr", f"{name}: {key}") for item in items])
        operator = Operator(name, *groups)
        names = [parameter.name for group in groups for parameter in group]
        if not operator.outputs or len(set(names)) != len(names):
            raise UserError(f"{name} needs an output_desc, and a different name for each parameter")
        if len({len(tensor.types) for tensor in operator.inputs + operator.outputs} - {1}) > 1:
            raise UserError(f"{name}: the lists of types must have one length, or one item")
        operators.append(operator)
    if not operators or len({operator.snake_name for operator in operators}) != len(operators):
        raise UserError("the description needs at least one operator, and a different name for each")
    return operators
