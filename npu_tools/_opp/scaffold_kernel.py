"""The fields of the templates of a new operator's host code and Ascend C kernel."""

from __future__ import annotations

import json

from npu_tools._opp import generate, spec
from npu_tools._opp.definitions import CHIP
from npu_tools._opp.spec import DTYPES, Operator, Parameter

# For each type of attribute: its setter in an OpDef, and its getter in a tiling function.
_ATTRIBUTE_CALLS = {
    "int": ("Int", "GetInt"),
    "float": ("Float", "GetFloat"),
    "bool": ("Bool", "GetBool"),
    "string": ("String", "GetStr"),
    "list_int": ("ListInt", "GetListInt"),
    "list_float": ("ListFloat", "GetListFloat"),
    "list_bool": ("ListBool", "GetAttrPointer<gert::TypedContinuousVector<bool>>"),
}
_VECTOR_TYPES = {"float16", "bfloat16", "float32", "int16", "int32"}
# Of on-chip memory, for the queues. An element takes up to 8 bytes, in each of two buffers.
_QUEUE_BYTES = 128 << 10
_MAX_TENSORS = _QUEUE_BYTES // (32 * 16)


def obstacle(op: Operator) -> str | None:
    """Why the operator cannot have an Ascend C kernel here."""
    tensors = op.inputs + op.outputs
    if any(tensor.kind == "dynamic" for tensor in tensors):
        return "a list of tensors is not simulated in an Ascend C kernel"
    if len(tensors) > _MAX_TENSORS:
        return f"more than {_MAX_TENSORS} tensors do not fit on chip"
    if len({tensor.name.upper() for tensor in tensors}) < len(tensors):
        return "names that differ only in case would share a DTYPE_ macro"
    return None


def _lines(*lines: str, indent: int = 4) -> str:
    return "".join(f"{' ' * indent}{line}\n" for line in lines)


def _literal(value: object) -> str:
    return "{" + ", ".join(map(_literal, value)) + "}" if isinstance(value, list) else json.dumps(value)


def _definition(op: Operator) -> str:
    lines = []
    for i, tensor in enumerate(op.inputs + op.outputs):
        is_input = i < len(op.inputs)
        lines += [
            f'this->{"Input" if is_input else "Output"}("{tensor.name}")',
            f"    .ParamType({tensor.kind.upper() if is_input else 'REQUIRED'})",
            f"    .DataType({{{', '.join('ge::' + DTYPES[row[i]].ge for row in op.combinations)}}})",
            f"    .Format({{{', '.join(['ge::FORMAT_ND'] * len(op.combinations))}}})"
            + (".AutoContiguous();" if is_input else ";"),
        ]
    for attribute in op.attributes:
        default = _literal(attribute.default) if attribute.kind == "optional" else ""
        setter = f"{_ATTRIBUTE_CALLS[attribute.types[0]][0]}({default})"
        lines.append(f'this->Attr("{attribute.name}").AttrType({attribute.kind.upper()}).{setter};')
    return _lines(*lines)


def _host(op: Operator, function: str) -> dict[str, str]:
    hints = [
        f"// {attribute.name} is context->GetAttrs()->{_ATTRIBUTE_CALLS[attribute.types[0]][1]}({i})."
        for i, attribute in enumerate(op.attributes)
    ]
    configuration = [f'this->AICore().AddConfig("{CHIP}");']
    if function != spec.snake_case(op.name):
        configuration = [
            "OpAICoreConfig config;",
            f'config.ExtendCfgInfo("opFile.value", "{function}").ExtendCfgInfo("opInterface.value", "{function}");',
            f'this->AICore().AddConfig("{CHIP}", config);',
        ]
    return {
        "attribute_hints": _lines(*hints, indent=2),
        "tile_length": str(min(2048, _QUEUE_BYTES // (16 * len(op.inputs + op.outputs)) // 32 * 32)),
        "definition": _definition(op),
        "configuration": _lines(*configuration),
    }


def _type(tensor: Parameter) -> str:
    return f"DTYPE_{tensor.name.upper()}"


def _if_given(tensor: Parameter, statement: str) -> str:
    return f"if ({tensor.name}_is_given) {statement}" if tensor.kind == "optional" else statement


def _adds_vectors(op: Operator) -> bool:
    rows = [{DTYPES[name].torch for name in row} for row in op.combinations]
    is_plain = len(op.inputs) > 1 and all(tensor.kind == "required" for tensor in op.inputs)
    return is_plain and all(len(row) == 1 and row <= _VECTOR_TYPES for row in rows)


def _arithmetic(op: Operator) -> str:
    lines = []
    if _adds_vectors(op):
        for output in op.outputs:
            first = op.inputs[0]
            for term in op.inputs[1:]:
                lines.append(f"AddTiles({output.name}_tile, {first.name}_tile, {term.name}_tile, count);")
                first = output
        return _lines(*lines)
    lines += [_if_given(tensor, f"sum += static_cast<float>({tensor.name}_tile.GetValue(i));") for tensor in op.inputs]
    lines += [f"{tensor.name}_tile.SetValue(i, static_cast<{_type(tensor)}>(sum));" for tensor in op.outputs]
    return _lines(
        "// The scalar unit takes any types, but is slow. Use vector calls, such as Add and Cast, in its place.",
        "PipeBarrier<PIPE_ALL>();",
        "for (uint32_t i = 0; i < count; ++i) {",
        *(f"  {line}" for line in ["float sum = 0;", *lines]),
        "}",
        "PipeBarrier<PIPE_ALL>();",
    )


def _kernel(op: Operator) -> dict[str, str]:
    tensors, optional = op.inputs + op.outputs, [tensor.name for tensor in op.inputs if tensor.kind == "optional"]
    initialise = [f"{name}_is_given = {name}_gm != nullptr;" for name in optional]
    members = [f"bool {name}_is_given;" for name in optional]
    take = []
    for tensor in tensors:
        name, type_, is_input = tensor.name, _type(tensor), tensor in op.inputs
        bind = f"{name}_global.SetGlobalBuffer(reinterpret_cast<__gm__ {type_}*>({name}_gm) + start, length);"
        initialise.append(_if_given(tensor, bind) if is_input else bind)
        initialise.append(f"pipe.InitBuffer({name}_queue, BUFFER_NUM, tile_length * sizeof({type_}));")
        members.append(f"TQue<TPosition::{'VECIN' if is_input else 'VECOUT'}, BUFFER_NUM> {name}_queue;")
        members.append(f"GlobalTensor<{type_}> {name}_global;")
        get = f"{name}_tile = {name}_queue.{'DeQue' if is_input else 'AllocTensor'}<{type_}>();"
        if name in optional:
            take += [f"LocalTensor<{type_}> {name}_tile;", _if_given(tensor, get)]
        else:
            take.append(f"LocalTensor<{type_}> {get}")
    if _adds_vectors(op):
        initialise.append("pipe.InitBuffer(wide, 2 * tile_length * sizeof(float));")
        members.append("TBuf<TPosition::VECCALC> wide;")
    give = [f"{t.name}_queue.EnQue({t.name}_tile);" for t in op.outputs]
    give += [_if_given(t, f"{t.name}_queue.FreeTensor({t.name}_tile);") for t in op.inputs]
    return {
        "addresses": ", ".join(f"GM_ADDR {tensor.name}_gm" for tensor in tensors),
        "address_names": ", ".join(f"{tensor.name}_gm" for tensor in tensors),
        "initialise": _lines(*initialise),
        "copy_in": _lines(*(_if_given(t, f"Load({t.name}_queue, {t.name}_global[offset], count);") for t in op.inputs)),
        "take": _lines(*take),
        "arithmetic": _arithmetic(op),
        "give": _lines(*give),
        "copy_out": _lines(*(f"Store({t.name}_global[offset], {t.name}_queue, count);" for t in op.outputs)),
        "helpers": generate.render("sum.cpp", {}) if _adds_vectors(op) else "",
        "members": _lines(*members, indent=2),
    }


def fields(op: Operator) -> dict[str, str]:
    function = spec.snake_case(op.name)
    if spec.is_reserved(function) or function in ("half", "main"):
        function += "_op"
    return {"function": function} | _host(op, function) | _kernel(op)
