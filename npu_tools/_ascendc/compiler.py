"""Compiles a source of Ascend C kernels, with the host's compiler, into a library that the simulator can launch."""

from __future__ import annotations

import ctypes
import dataclasses
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from npu_tools._ascendc import cache, chevrons, diagnostics, signatures, toolchain
from npu_tools._ascendc.signatures import Signature

_NOTHING: Mapping[str, Any] = MappingProxyType({})

_LIBRARY_FLAGS = shlex.split(
    "-w -fpermissive -fvisibility=hidden -ffunction-sections -shared -Wl,--gc-sections,-z,defs"
)

_SOURCE_NAME = "<source>"  # in place of a temporary file's, which would differ each time
_PLAIN_BYTES = set(range(32, 127)) - set(b'"\\?')


class CompileError(RuntimeError):
    """`gaps` are its sentences on what is not simulated."""

    def __init__(self, message: str, gaps: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.gaps = gaps


@dataclasses.dataclass(frozen=True)
class Library:
    path: Path
    kernels: dict[str, Signature]  # it exports npusim_kernel_NAME for each
    templates: dict[str, Signature]


def _run(arguments: Sequence[str], text: str, source: Path) -> str:
    """The text gets a folder of its own. On standard input, it would find the working directory's headers first."""
    compiler = toolchain.compiler()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "source.cpp")
        file.write_text(text, encoding="utf-8", errors="surrogateescape")
        try:
            done = subprocess.run([*compiler, *arguments, file], capture_output=True, env=os.environ | {"LC_ALL": "C"})
        except OSError as error:
            problem = f"cannot run the C++ compiler {compiler[0]}: {error.strerror}"
            raise CompileError(f"{problem}. Name one in CXX") from None
    if done.returncode:
        output = done.stderr.decode(errors="replace").replace(str(file), _SOURCE_NAME)
        raise CompileError(f"{source} does not compile:\n{diagnostics.explain(output)}", diagnostics.gaps_in(output))
    return os.fsdecode(done.stdout).replace(str(file), _SOURCE_NAME)


def _quoted(text: str | Path) -> str:
    """As a C string."""
    characters = (chr(byte) if byte in _PLAIN_BYTES else f"\\{byte:03o}" for byte in os.fsencode(text))
    return f'"{"".join(characters)}"'


def _definitions(defines: Mapping[str, object]) -> str:
    lines = []
    for name, value in defines.items():
        text = "" if value is None else str(int(value) if isinstance(value, bool) else value)
        if not (name.isascii() and name.isidentifier()) or re.search(r"[\r\n]|\\$", text):
            raise ValueError(f"a define is a name and one line of text, not {name!r} and {value!r}")
        lines += [f"#undef {name}\n", f"#define {name} {text}\n"]
    return "".join(lines)


def _body(source: Path) -> str:
    text = source.read_text(encoding="utf-8-sig", errors="surrogateescape")
    return f"#line 1 {_quoted(source)}\n{chevrons.remove(text)}\n\n"


def _renames(found: Sequence[Signature], constants: Sequence[str]) -> str:
    """Keeps the source's names from meeting the host's, such as `hypot` and `FLT_MAX`, and our own constants."""
    functions = [name for name in dict.fromkeys(each.name for each in found) if _is_in_c_library(name)]
    ours = [name for name in constants if re.search(rf"^constexpr \w+ {name} =", toolchain.headers(), re.M)]
    lines = [f"#undef {name}\n" for name in constants]
    lines += [f"#define {name} npusim_{name}\n" for name in (*functions, *ours)]
    return "".join(lines)


def _is_in_c_library(name: str) -> bool:
    return hasattr(ctypes.CDLL("libm.so.6"), name)


def _export(name: str, expression: str, signature: Signature) -> str:
    label = signature.name + expression.removeprefix(signature.qualified_name)
    return (
        f"#line {signature.line} {_quoted(signature.file)}\n"
        f'extern "C" __attribute__((visibility("default"))) const npusim::ascendc::Kernel npusim_kernel_{name} = '
        f"npusim::ascendc::describe({_quoted(label)}, &{expression}, {_quoted(signature.file)}, {signature.line});\n"
    )


def compile_kernels(
    source: Path,
    *,
    defines: Mapping[str, object] = _NOTHING,
    include_dirs: Sequence[Path] = (),
    preamble: str = "",
    options: Sequence[str] = (),
    instances: Mapping[str, str] = _NOTHING,
) -> Library:
    """`preamble` comes between kernel_operator.h and the source. `instances` names templates: {"f": "add<float>"}."""
    source = source.absolute()
    includes = [f"-I{Path(each).absolute()}" for each in include_dirs]
    arguments = [*toolchain.flags(), "-iquote", str(source.parent), *includes, *options]
    head, body = f'{_definitions(defines)}#line 1 "<preamble>"\n{preamble}\n', _body(source)

    preprocessed = _run([*arguments, *signatures.SEARCH_OPTIONS], head + body, source)
    found = signatures.kernels_in(preprocessed)
    templates = {each.name: each for each in found if each.is_template}
    kernels = {each.name: each for each in found if not each.is_template}
    expressions = {name: each.qualified_name for name, each in kernels.items()}
    for name, instance in instances.items():
        template, bracket, rest = instance.partition("<")
        if (signature := templates.get(template.strip().rpartition(":")[2])) is None:
            raise CompileError(f"{source} has no kernel template named {template}")
        kernels[name], expressions[name] = signature, signature.qualified_name + bracket + rest

    renames = _renames(found, signatures.constants_in(preprocessed))
    exports = "".join(_export(name, expressions[name], signature) for name, signature in kernels.items())
    text = f"#include <kernel_operator.h>\n{head}{renames}{body}{exports}"
    included = (Path(name).read_bytes() for name in signatures.files_in(preprocessed))
    compiler = tuple(toolchain.compiler())
    command = repr([*compiler, *arguments])
    key = cache.key_of(toolchain.version(compiler), command, toolchain.headers(), text, preprocessed, *included)

    def build(output: Path) -> None:
        _run([*arguments, *_LIBRARY_FLAGS, "-o", str(output)], text, source)

    return Library(cache.cached(f"{key}.so", build), kernels, templates)
