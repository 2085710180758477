"""`npu-backend op new`: writes a project from templates/."""

from __future__ import annotations

import importlib.util
import json
import keyword
import os
import shutil
import sys
from pathlib import Path

from npu_tools._errors import UserError
from npu_tools._opp import listing, scaffold_kernel, spec
from npu_tools._opp.generate import render
from npu_tools._opp.spec import ATTRIBUTE_TYPES, DTYPES, Operator, Parameter
from npu_tools._opp.unpack import DEFAULT_VENDOR, check_vendor_name

# Each template, and the file that it becomes.
_KERNEL_FILES = {
    "ascendc": {
        "tiling.h": "op_host/{}_tiling.h",
        "host.cpp": "op_host/{}.cpp",
        "kernel.cpp": "op_kernel/{function}.cpp",
    },
    "cpu": {
        "header.h": "op_api/aclnn_{}.h",
        "cpu_entry.cpp": "op_api/aclnn_{}.cpp",
        "cpu_kernel.cpp": "op_kernel/{}.cpp",
    },
}
_KERNEL_FOLDERS = {
    "ascendc": "| `op_host/` | The definitions, and the tiling functions, which split the work among the cores |\n"
    "| `op_kernel/` | The Ascend C kernels. Put your arithmetic here |",
    "cpu": "| `op_api/` | The aclnn entry points |\n"
    "| `op_kernel/` | CPU reference kernels, which the simulator runs. Put your arithmetic here |",
}
_FILES = {
    "adapter.cpp": "adapter/{}.cpp",
    "operator.py": "python/{package}/{}.py",
    "test.py": "test/test_{}.py",
}
# For each param_type of an input: the C++ type, the schema's type, and the test's argument.
_INPUTS = {
    "required": ("const at::Tensor&", "Tensor", "{}"),
    "optional": ("const std::optional<at::Tensor>&", "Tensor?", "{}"),
    "dynamic": ("at::TensorList", "Tensor[]", "[{}]"),
}


def _c_parameters(op: Operator) -> str:
    def tensor(parameter: Parameter) -> str:
        return f"const {'aclTensorList' if parameter.kind == 'dynamic' else 'aclTensor'}* {parameter.name}"

    attributes = [f"{ATTRIBUTE_TYPES[a.types[0]].c} {a.name}" for a in op.attributes]
    return ",\n    ".join([*map(tensor, op.inputs), *attributes, *map(tensor, op.outputs)])


def _schema(op: Operator) -> str:
    """Without the name."""
    arguments = [f"{_INPUTS[tensor.kind][1]} {tensor.name}" for tensor in op.inputs]
    for attribute in op.attributes:
        argument = f"{ATTRIBUTE_TYPES[attribute.types[0]].schema} {attribute.name}"
        if op.has_default(attribute):
            default = attribute.default
            argument += f"={json.dumps(default) if isinstance(default, str) else default}"
        arguments.append(argument)
    results = ", ".join("Tensor[]" if tensor.kind == "dynamic" else "Tensor" for tensor in op.outputs)
    return f"({', '.join(arguments)}) -> ({results})"


def _adapter(op: Operator) -> dict[str, str]:
    parameters = [f"{_INPUTS[tensor.kind][0]} {tensor.name}" for tensor in op.inputs]
    parameters += [f"{ATTRIBUTE_TYPES[a.types[0]].cpp} {a.name}" for a in op.attributes]
    result_types = ["std::vector<at::Tensor>" if tensor.kind == "dynamic" else "at::Tensor" for tensor in op.outputs]
    results = ", ".join(tensor.name for tensor in op.outputs)
    first = {
        "required": "{}",
        "optional": "{}.value_or(at::Tensor())",
        "dynamic": "{0}.empty() ? at::Tensor() : {0}[0]",
    }
    rows = [", ".join(DTYPES[name].aten for name in row) for row in op.combinations]
    return {
        "cpp_parameters": ", ".join(parameters),
        "cpp_result": result_types[0] if len(result_types) == 1 else f"std::tuple<{', '.join(result_types)}>",
        "results": results if len(result_types) == 1 else f"{{{results}}}",
        "first_tensors": ", ".join(first[tensor.kind].format(tensor.name) for tensor in op.inputs),
        "scalar_types": "".join(f"    {{{row}}},\n" for row in rows),
        "allocations": "".join(
            f"  const {type_} {tensor.name}{{at::empty(model.sizes(), model.options().dtype(dtypes_[{i}]))}};\n"
            for i, (tensor, type_) in enumerate(zip(op.outputs, result_types, strict=True), len(op.inputs))
        ),
        "names": ", ".join(parameter.name for parameter in op.inputs + op.attributes + op.outputs),
        "schema": json.dumps(op.snake_name + _schema(op)),
        "dispatch_key": "PrivateUse1" if any(t.kind == "required" for t in op.inputs) else "CompositeExplicitAutograd",
    }


def _python(op: Operator) -> dict[str, str]:
    """The dispatcher leaves out the last arguments if they have their defaults, so Python needs those too."""
    parameters = [tensor.name for tensor in op.inputs]
    parameters += [f"{a.name}={a.default!r}" if op.has_default(a) else a.name for a in op.attributes]
    first = [f"{t.name}[0] if {t.name} else None" if t.kind == "dynamic" else t.name for t in op.inputs]
    allocations = [
        ("[{}]" if tensor.kind == "dynamic" else "{}").format(f"model.new_empty(model.shape, dtype=dtypes_[{i}])")
        for i, tensor in enumerate(op.outputs, len(op.inputs))
    ]
    types = {
        p.name: ATTRIBUTE_TYPES[p.types[0]].schema if p in op.attributes else _INPUTS[p.kind][1] for p in op.parameters
    }
    return {
        "python_parameters": ", ".join(parameters),
        "python_arguments": ", ".join(parameter.name for parameter in op.inputs + op.attributes),
        "python_first_tensors": ", ".join(first),
        "python_allocations": ", ".join(allocations),
        "python_results": ", ".join(tensor.name for tensor in op.outputs),
        "python_schema": json.dumps(_schema(op)),
        "typed_parameters": json.dumps(types)[1:-1],
    }


def _namespace(vendor: str) -> str:
    is_taken = vendor in ("aten", "npu", "prim", "prims", "c10d", "quantized")
    is_plain = vendor.isidentifier() and not is_taken and not spec.is_reserved(vendor)
    return vendor if is_plain else f"vendor_{vendor}".replace("-", "_")


def package_name(project: str) -> str:
    """What `import` takes. It hides no other module, apart from an installed copy of such a project."""
    name = "".join(c if c.isascii() and c.isalnum() else "_" for c in spec.snake_case(Path(project).name)).strip("_")
    if not name.isidentifier():
        return f"ops_{name}".rstrip("_")
    found = importlib.util.find_spec(name)
    is_other = found and found.origin and not any(Path(found.origin).parent.glob("_kernels.*"))
    return f"{name}_op" if is_other or keyword.iskeyword(name) or name in sys.stdlib_module_names else name


def _fields(op: Operator, vendor: str) -> dict[str, str]:
    everything = op.parameters
    tensors = op.inputs + op.outputs
    test_arguments = [_INPUTS[tensor.kind][2].format(f"inputs[{i}].npu()") for i, tensor in enumerate(op.inputs)]
    test_arguments += [repr(ATTRIBUTE_TYPES[a.types[0]].example) for a in op.attributes]
    return (
        _adapter(op)
        | _python(op)
        | {
            "Name": op.name,
            "name": op.snake_name,
            "vendor": vendor,
            "namespace": _namespace(vendor),
            "call": f"torch.ops.{_namespace(vendor)}.{op.snake_name}",
            "quoted_names": ", ".join(f'"{parameter.name}"' for parameter in everything),
            "tensor_names": ", ".join(tensor.name for tensor in tensors),
            "c_parameters": _c_parameters(op),
            "arguments": ", ".join(f"op::{'out' if p in op.outputs else 'in'}({p.name})" for p in everything),
            "positions": ", ".join(f"kArg_{parameter.name}" for parameter in everything),
            "inputs": ", ".join(f"kArg_{tensor.name}" for tensor in op.inputs),
            "outputs": ", ".join(f"kArg_{tensor.name}" for tensor in op.outputs),
            "tensors": ", ".join(f"kArg_{tensor.name}" for tensor in tensors),
            "required": ", ".join(f"kArg_{tensor.name}" for tensor in tensors if tensor.kind == "required"),
            "acl_dtypes": "".join(
                f"    {{{', '.join(DTYPES[name].acl for name in row)}}},\n" for row in op.combinations
            ),
            "accepted": "; ".join(", ".join(DTYPES[name].torch for name in row) for row in op.combinations),
            "torch_dtypes": "".join(
                f"    [{', '.join('torch.' + DTYPES[n].torch for n in row)}],\n" for row in op.combinations
            ),
            "input_count": str(len(op.inputs)),
            "test_arguments": ", ".join(test_arguments),
        }
    )


def _kind_of_kernel(operators: list[Operator], wanted: str | None) -> str:
    obstacles = [f"{op.name}: {reason}" for op in operators if (reason := scaffold_kernel.obstacle(op))]
    if obstacles and wanted == "ascendc":
        raise UserError(obstacles[0])
    if obstacles and not wanted:
        print(f"warning: {obstacles[0]}, so this project has CPU reference kernels", file=sys.stderr)
        return "cpu"
    return wanted or "ascendc"


def _write(files: dict[str, str], directory: Path) -> None:
    """If that fails, the directory is left as it was: absent, or empty."""
    is_new = not directory.exists()
    if not is_new and any(directory.iterdir()):
        raise UserError(f"{directory} exists and is not empty")
    try:
        for path, text in files.items():
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            (directory / path).write_bytes(os.fsencode(text))
    except OSError:
        if is_new:
            shutil.rmtree(directory, ignore_errors=True)
        else:
            for entry in directory.iterdir():
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
        raise


def create(name: str, source: Path | None, vendor: str | None, directory: Path | None, kernel: str | None) -> Path:
    """NAME picks an operator of the JSON. If it names none, it is only the project's name, and all are taken."""
    description = spec.read_json(source) if source else spec.default_description(name)
    if source and spec.is_manifest(description):
        manifest = spec.checked_manifest(description, source)
        description, vendor = manifest["operators"], vendor or manifest.get("vendor")
    vendor = check_vendor_name(DEFAULT_VENDOR if vendor is None else str(vendor))
    entries = spec.entries_of(description)
    entries = [entry for entry in entries if str(entry.get("op")).strip() == name] or entries
    operators, package = spec.parse(entries), package_name(name)
    files = {"op.json": json.dumps({"format": 1, "vendor": vendor, "operators": entries}, indent=2) + "\n"}
    shared = {"project": name, "package": package, "distribution": f"{_namespace(vendor)}-{package}".strip("_")}
    shared["modules"] = ", ".join(op.snake_name for op in operators)
    kernel = _kind_of_kernel(operators, kernel)
    shared["kernel_folders"] = _KERNEL_FOLDERS[kernel]
    for op in operators:
        fields = _fields(op, vendor) | shared | (scaffold_kernel.fields(op) if kernel == "ascendc" else {})
        for template, path in (_KERNEL_FILES[kernel] | _FILES).items():
            files[path.format(op.snake_name, **fields)] = render(template, fields)
        if f"aclnn{op.name}" in listing.built_in():
            print(f"warning: once it is deployed, {op.name} overrides the built-in aclnn{op.name}", file=sys.stderr)
    files |= {path: render(path, fields) for path in ("README.md", "setup.py")}
    files[f"python/{package}/__init__.py"] = render("package.py", fields)

    directory = directory or Path(name)
    _write(files, directory.resolve())
    return directory
