"""What ascendc.cmake runs for each source: it compiles the kernels, each with its function `aclrtlaunch_NAME`."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from npu_tools._ascendc import bisheng, mixed, signatures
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
    text = mixed.run_tool(source, *mixed.compile_command(), *signatures.SEARCH_OPTIONS, *options, "-x", "c++", source)
    return [kernel for kernel in signatures.kernels_in(text) if not kernel.is_template]


def _host_type(declared: str) -> str | None:
    """None for a struct, which host code passes by its address."""
    declared = re.sub(r"\bconst\b", "", declared).strip()
    if "*" in declared or "GM_ADDR" in declared:
        return "const void*"
    return declared if _NUMBER.fullmatch(declared) else None


def _declaration(kernel: Signature) -> str:
    parameters = "".join(f", {_host_type(each) or 'const void*'} value{i}" for i, each in enumerate(kernel.types))
    function = f"aclrtlaunch_{kernel.name}(uint32_t blocks, void* stream{parameters})"
    return f'extern "C" __attribute__((visibility("default"))) uint32_t {function}'


def _definition(kernel: Signature) -> str:
    function = f"&::{kernel.qualified_name}"
    values = "".join(
        f", value{i}" if _host_type(each) else f", npusim::host::pointee<{i}>({function}, value{i})"
        for i, each in enumerate(kernel.types)
    )
    launch = f'npusim::ascendc::launch("{kernel.name}", {function}, blocks, stream{values})'
    return f"{_declaration(kernel)} {{ return {launch}; }}\n"


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def build(source: Path, target: Path, declarations: Path, arguments: list[str]) -> None:
    """CMake cannot know the kernels' names. So each one's header includes `declarations`, which it does know of."""
    options, others = [], []
    for word in filter(None, arguments):  # a generator expression of CMake's may give nothing
        if not word.startswith("--define="):
            others.append(word)
        elif definition := word.removeprefix("--define=").removeprefix("-D"):
            options.append(f"-D{definition}")
    options += bisheng.compiler_options(others)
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
