"""What ascendc.cmake runs for each source: it compiles the kernels, each with its function `aclrtlaunch_NAME`."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from npu_tools._ascendc import bisheng, compiler, mixed, signatures
from npu_tools._ascendc.signatures import Signature
from npu_tools._errors import UserError

_NUMBER = re.compile(
    r"(?:(?:(?:std::)?(?:u?int\d+_t|size_t)|bool|char|short|int|long|signed|unsigned|float|double) ?)+"
)
_HEADER = """#pragma once

#include <cstddef>
#include <cstdint>

#ifndef ACLRT_LAUNCH_KERNEL
#define ACLRT_LAUNCH_KERNEL(kernel) aclrtlaunch_##kernel
#endif

using aclrtStream = void*;

"""


def _kernels(source: Path, options: list[str]) -> list[Signature]:
    # Our own header would hide the marks.
    marks = [
        "-DNPUSIM_KERNEL_OPERATOR_H",
        "-D__CCE_AICORE__=220",
        "-D__NPU_ARCH__=2201",
        f"-D__global__={signatures.MARK}",
    ]
    command = [*compiler.compiler(), *compiler.flags(), *mixed.host_includes(), *marks, *options]
    text = mixed.run_tool(source, *command, "-w", "-E", "-x", "c++", source)
    return [kernel for kernel in signatures.kernels_in(text) if not kernel.is_template]


def _host_types(kernel: Signature) -> list[str | None]:
    """None for a struct, which host code passes by its address."""
    types: list[str | None] = []
    rest = kernel.declaration
    for name in kernel.parameters:
        declared, _, rest = rest.partition(f" {name},") if f" {name}," in rest else rest.rpartition(f" {name}")
        declared = re.sub(r"\bconst\b", "", declared).strip()
        if "*" in declared or "GM_ADDR" in declared:
            types.append("const void*")
        else:
            types.append(declared if _NUMBER.fullmatch(declared) else None)
    return types


def _declaration(kernel: Signature) -> str:
    parameters = "".join(f", {type_ or 'const void*'} value{i}" for i, type_ in enumerate(_host_types(kernel)))
    function = f"aclrtlaunch_{kernel.name}(uint32_t blocks, void* stream{parameters})"
    return f'extern "C" __attribute__((visibility("default"))) uint32_t {function}'


def _definition(kernel: Signature) -> str:
    function = f"&::{kernel.qualified_name}"
    values = "".join(
        f", value{i}" if type_ else f", npusim::host::pointee<{i}>({function}, value{i})"
        for i, type_ in enumerate(_host_types(kernel))
    )
    launch = f'npusim::ascendc::launch("{kernel.name}", {function}, blocks, stream{values})'
    return f"{_declaration(kernel)} {{ return {launch}; }}\n"


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def build(source: Path, target: Path, declarations: Path, arguments: list[str]) -> None:
    """CMake cannot know the kernels' names. So each one's header includes `declarations`, which it does know of."""
    definitions = [
        word.removeprefix("--define=").removeprefix("-D") for word in arguments if word.startswith("--define=")
    ]
    options = [f"-D{definition}" for definition in definitions if definition]
    options += bisheng.compiler_options([word for word in arguments if word and not word.startswith("--define=")])
    kernels = _kernels(source, options)
    dependencies = ["-MD", "-MF", f"{target}.d", "-MQ", str(target)]
    mixed.compile_object(source, target, [*options, *dependencies], "".join(map(_definition, kernels)))
    _write_if_changed(declarations, _HEADER + "".join(f"{_declaration(kernel)};\n" for kernel in kernels))
    for kernel in kernels:
        _write_if_changed(declarations.with_name(f"aclrtlaunch_{kernel.name}.h"), f'#include "{declarations.name}"\n')


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
    except (UserError, OSError) as error:
        sys.exit(f"ascendc_library: {error}")
