"""Operator descriptions, in the JSON that the vendor's msopgen reads."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import json
import keyword
import math
import re
import reprlib
from pathlib import Path
from typing import Any

from npu_tools._errors import UserError


@dataclasses.dataclass(frozen=True)
class Dtype:
    acl: str
    aten: str
    torch: str

    @property
    def ge(self) -> str:
        return self.acl.replace("ACL_", "DT_")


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

# Names that C++, its headers or the generated code already use.
_RESERVED = """alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t compl concept
const consteval constexpr constinit const_cast co_await co_return co_yield decltype default delete do double
dynamic_cast enum explicit export extern false float friend goto inline int long mutable namespace new noexcept not_eq
nullptr operator or_eq private protected public register reinterpret_cast requires short signed sizeof static
static_assert static_cast struct switch template this thread_local throw true typedef typeid typename typeof union
unsigned using virtual void volatile wchar_t xor xor_eq errno linux unix stdin stdout stderr NULL EOF NAN INFINITY
int32_t int64_t uint64_t aclTensor aclTensorList aclIntArray aclFloatArray aclBoolArray aclOpExecutor at c10 npu std
npusim op out_ executor workspace_size device_guard model torch enumerate DTYPES kDtypes"""

_MAX_JSON_BYTES = 4 << 20
_MAX_PARAMETERS = 256
_OPERATOR_KEYS = ["op", "language", "input_desc", "attr", "output_desc"]
_TENSOR_KEYS = ["name", "param_type", "type", "format"]
_ATTRIBUTE_KEYS = ["name", "param_type", "type", "default_value"]


def is_reserved(name: str) -> bool:
    return name in _RESERVED.split() or keyword.iskeyword(name)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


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
        name = snake_case(self.name)
        return f"{name}_op" if keyword.iskeyword(self.name.lower()) else name

    @property
    def parameters(self) -> list[Parameter]:
        return self.inputs + self.attributes + self.outputs

    def has_default(self, attribute: Parameter) -> bool:
        return all(later.kind == "optional" for later in self.attributes[self.attributes.index(attribute) :])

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
    with path.open("rb") as file:
        content = file.read(_MAX_JSON_BYTES + 1)
    if len(content) > _MAX_JSON_BYTES:
        raise UserError(f"{path} is larger than the limit of {_MAX_JSON_BYTES >> 20} MiB")
    try:
        return json.loads(content, object_pairs_hook=_with_plain_keys)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply to describe operators") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None


def _with_plain_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if result.setdefault(key.strip().lower(), value) != value:
            raise ValueError(f"an object gives the key {reprlib.repr(key)} two values")
    return result


def _expect_keys(item: dict[str, Any], accepted: list[str], where: str) -> None:
    for key in item.keys() - accepted:
        hint = "".join(f"; did you mean '{close}'?" for close in difflib.get_close_matches(key[:64], accepted, 1))
        raise UserError(f"{where}: {reprlib.repr(key)} is not one of the keys {', '.join(accepted)}{hint}")


def _word(value: Any) -> str:
    """Anything but a short string gives a word that nothing accepts."""
    if isinstance(value, str) and len(value) <= 128 and value.isprintable():
        return value.strip()
    return f"{reprlib.repr(value)}?"


def _parameter(item: Any, is_tensor: bool, where: str) -> Parameter:
    if not isinstance(item, dict):
        raise UserError(f"{where}: each item must be an object, but one is {reprlib.repr(item)}")
    _expect_keys(item, _TENSOR_KEYS if is_tensor else _ATTRIBUTE_KEYS, where)
    name, kind = _word(item.get("name") or ""), _word(item.get("param_type", "required")).lower()
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise UserError(f"{where}: '{name}' is not an identifier")
    kinds = ["required", "optional", "dynamic"] if is_tensor else ["required", "optional"]
    if kind not in kinds:
        raise UserError(f"{where}: the param_type of '{name}' is '{kind}'; it accepts {', '.join(kinds)}")
    given = item.get("type") or [""]
    types = [_word(each).lower() for each in (given if isinstance(given, list) else [given])]
    accepted = DTYPES if is_tensor else ATTRIBUTE_TYPES
    for type_ in types:
        if type_ not in accepted:
            raise UserError(f"{where}: the type of '{name}' is '{type_}'; it accepts {', '.join(accepted)}")
    default = None if is_tensor else _default(item, types[0], f"{where}: the default_value of '{name}'")
    return Parameter(f"{name}_" if is_reserved(name) else name, kind, types, default)


def _is_like(value: Any, example: Any) -> bool:
    if isinstance(example, list):
        return isinstance(value, list) and all(_is_like(each, example[0]) for each in value)
    if isinstance(example, float):
        return type(value) in (int, float) and abs(value) < 1e308 and math.isfinite(value)
    return type(value) is type(example) and -(2**63) <= value < 2**63


def _default(item: dict[str, Any], type_: str, what: str) -> Any:
    """msopgen's files give defaults both as JSON values and as strings that hold them."""
    given, example = item.get("default_value", ""), ATTRIBUTE_TYPES[type_].example
    if given in ("", None):
        return type(example)()
    problem = f"{what} is {reprlib.repr(given)}"
    if type_ == "string":
        if not (isinstance(given, str) and given.isascii() and given.isprintable()):
            raise UserError(f"{problem}; it accepts a string of printable ASCII, as a schema does")
        return given
    value = given
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(given.lower()) if isinstance(given, str) else given
    if not _is_like(value, example):
        raise UserError(f"{problem}; it accepts one of type {type_}, such as {json.dumps(example)}")
    return [type(example[0])(each) for each in value] if isinstance(example, list) else type(example)(value)


def is_manifest(description: Any) -> bool:
    """Whether it is the op.json of `op new`, which holds a vendor and a description."""
    return isinstance(description, dict) and "operators" in description


def checked_manifest(manifest: Any, path: Path) -> dict[str, Any]:
    if manifest.get("format") != 1:
        raise UserError(f"{path} is not in format 1, which is the one that this version reads")
    return dict(manifest)


def entries_of(description: Any) -> list[dict[str, Any]]:
    entries = description if isinstance(description, list) else [description]
    for entry in entries:
        if not isinstance(entry, dict):
            raise UserError(f"each operator must be an object, but one is {reprlib.repr(entry)}")
    return entries


def _name_of(entry: dict[str, Any]) -> str:
    name = _word(entry.get("op") or "")
    if not re.fullmatch(r"[A-Z][A-Za-z0-9]*", name):
        raise UserError(f"'{name}' is a bad operator name: use letters and digits, from a capital, as in AddCustom")
    return name


def names_in(description: Any) -> list[str]:
    """All that building needs, so a project builds whatever else its description holds."""
    return [_name_of(entry) for entry in entries_of(description)]


def _operator(entry: dict[str, Any]) -> Operator:
    _expect_keys(entry, _OPERATOR_KEYS, _word(entry.get("op", "an operator")))
    name, groups = _name_of(entry), []
    for key in ("input_desc", "attr", "output_desc"):
        items = entry.get(key) or []
        if not isinstance(items, list) or len(items) > _MAX_PARAMETERS:
            raise UserError(f"{name}: {key} must be a list of at most {_MAX_PARAMETERS} items")
        groups.append([_parameter(item, key != "attr", f"{name}: {key}") for item in items])
    operator = Operator(name, *groups)
    names = [parameter.name for parameter in operator.parameters]
    if not operator.outputs or len(set(names)) != len(names):
        raise UserError(f"{name} needs an output_desc, and a different name for each parameter")
    if len({len(tensor.types) for tensor in operator.inputs + operator.outputs} - {1}) > 1:
        raise UserError(f"{name}: the lists of types must have one length, or one item")
    return operator


def parse(entries: list[dict[str, Any]]) -> list[Operator]:
    operators = [_operator(entry) for entry in entries]
    if not operators or len({operator.snake_name for operator in operators}) != len(operators):
        raise UserError("the description needs at least one operator, and a different name for each")
    return operators
