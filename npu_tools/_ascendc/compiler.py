"""Compiles a source of Ascend C kernels, with the host's compiler, into a library that the simulator can launch."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import functools
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from npu_tools import _locations
from npu_tools._ascendc import cache, signatures
from npu_tools._ascendc.signatures import Signature

_NOTHING: Mapping[str, Any] = MappingProxyType({})

# Kernels pun types and let integers wrap, and a card fuses no multiplication with an addition unless it is asked to.
_FLAGS = shlex.split(
    "-std=c++17 -O1 -ftree-vectorize -fPIC -fno-strict-aliasing -fwrapv -ffp-contract=off -fno-math-errno "
    "-fno-trapping-math -fstack-clash-protection -Wno-narrowing"
)
_LIBRARY_FLAGS = shlex.split(
    "-w -fpermissive -fvisibility=hidden -ffunction-sections -shared -Wl,--gc-sections,-z,defs"
)

# For the search for kernels, which then takes no time.
_INSTEAD_OF_HEADER = f"""\
#define NPUSIM_KERNEL_OPERATOR_H
#define __CCE_AICORE__ 220
#define __NPU_ARCH__ 2201
#define __global__ {signatures.MARK}
"""

# A launch from host code in the same file, which a library of kernels has no use for.
_CHEVRONS = re.compile(r"^([^\n/\"]*?)[\w:]+\s*(?:<[^;<>]*>)?\s*<<<[^;]*>>>\s*\([^;]*\)(?=\s*;)", re.M)

# How GCC and Clang say that they do not know a name.
_UNKNOWN_NAME = re.compile(
    r"error: (?:'(\w+)' (?:was not declared|is not a member of 'AscendC|has not been declared|does not name a type)"
    r"|'(\w+)' in namespace 'AscendC[\w:]*' does not name"
    r"|there are no arguments to '(\w+)'"
    r"|[^\n]*AscendC::[^\n]* has no member named '(\w+)'"
    r"|(?:use of undeclared identifier|unknown type name|no (?:member|template|type) named) '(\w+)')"
)
_UNKNOWN_FORM = re.compile(r"error: no matching (?:member )?function for call to '(?:[^(\n]*::)?(\w+)[<(']")
_UNKNOWN_HEADER = re.compile(r"fatal error: '?([^\s:']+)'?(?:: No such file| file not found)")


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


def include_directory() -> Path:
    return _locations.simulator() / "include/ascendc"


def compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX") or "c++")


@functools.cache
def _has_f16c() -> bool:
    return "f16c" in Path("/proc/cpuinfo").read_text().split()


@functools.cache
def _optional_flags(command: tuple[str, ...]) -> list[str]:
    """Without this one, a variable that a kernel forgets to set holds what an earlier launch left on the stack."""
    flag = "-ftrivial-auto-var-init=zero"
    with contextlib.suppress(OSError):
        if not subprocess.run([*command, flag, "-E", "-x", "c++", os.devnull], capture_output=True).returncode:
            return [flag]
    return []


def flags() -> list[str]:
    """For any file that holds kernels."""
    return [
        *_FLAGS,
        *_optional_flags(tuple(compiler())),
        *(["-mf16c"] if _has_f16c() else []),
        f"-I{include_directory()}",
    ]


@functools.cache
def _headers() -> str:
    return "".join(path.read_text() for path in sorted(include_directory().rglob("*.h")))


def _gaps(output: str) -> list[str]:
    output = output.replace("\N{LEFT SINGLE QUOTATION MARK}", "'").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    names = [match[match.lastindex or 0] for match in _UNKNOWN_NAME.finditer(output)]
    # An unknown name in lower case is most often the kernel's own, or follows from an earlier error.
    gaps = [f"the Ascend C name {name} is not simulated" for name in names if re.match(r"[A-Z]|__|[a-z]+_", name)]
    forms = (name for name in _UNKNOWN_FORM.findall(output) if re.search(rf"\b{name}\b", _headers()))
    gaps += [f"this form of {name} is not simulated" for name in forms if name[0].isupper()]
    gaps += [f"the header {name} is not simulated" for name in _UNKNOWN_HEADER.findall(output)]
    gaps += re.findall(r"error: [^\n]*?: ([^:\n]* is not simulated[^\n]*)", output)
    if re.search(r"error: [^\n]*\b(?:Matmul\w*|TCubeTiling|REGIST_MATMUL_OBJ)\b", output):
        gaps.insert(0, "the cube unit is not simulated")
    return list(dict.fromkeys(gaps))


def explain(output: str) -> str:
    """The compiler's words, and then which of the names in them are not simulated."""
    if not (gaps := _gaps(output)):
        return output
    lines = [f"npu simulator: {gap}" for gap in gaps]
    return "\n".join(
        [output.rstrip(), *lines, "If it is the kernel's own, look for a misspelling or a missing define."]
    )


def _run(arguments: Sequence[str], text: str, source: Path) -> str:
    command = [*compiler(), *arguments, "-x", "c++", "-"]
    try:
        done = subprocess.run(command, input=os.fsencode(text), capture_output=True, env={**os.environ, "LC_ALL": "C"})
    except OSError as error:
        raise CompileError(f"cannot run the C++ compiler {command[0]}: {error.strerror}. Name one in CXX") from None
    if done.returncode:
        output = done.stderr.decode(errors="replace")
        raise CompileError(f"{source} does not compile:\n{explain(output)}", _gaps(output))
    return os.fsdecode(done.stdout)


def _quoted(text: str | Path) -> str:
    """As a C string."""
    return (
        '"'
        + "".join(
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}" for byte in os.fsencode(text)
        )
        + '"'
    )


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
    if "<<<" in text:
        text = _CHEVRONS.sub(lambda launch: launch[1] + "(void)0" + "\n" * launch[0].count("\n"), text)
    return f"#line 1 {_quoted(source)}\n{text}\n\n"


def _renames(found: Sequence[Signature], constants: Sequence[str]) -> str:
    """Keeps the source's names from meeting the host's, such as `hypot` and `FLT_MAX`, and our own constants."""
    functions = [name for name in {each.name: None for each in found} if _is_in_c_library(name)]
    ours = [name for name in constants if re.search(rf"^constexpr \w+ {name} =", _headers(), re.M)]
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


@functools.cache
def _version(command: tuple[str, ...]) -> str:
    return subprocess.run([*command, "--version"], capture_output=True, text=True, errors="replace").stdout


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
    arguments = [
        *flags(),
        "-iquote",
        str(source.parent),
        *(f"-I{Path(each).absolute()}" for each in include_dirs),
        *options,
    ]
    head, body = f'{_definitions(defines)}#line 1 "<preamble>"\n{preamble}\n', _body(source)

    preprocessed = _run([*arguments, "-E", "-w"], _INSTEAD_OF_HEADER + head + body, source)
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
    key = cache.key_of(_version(tuple(compiler())), repr(arguments), _headers(), text, preprocessed, *included)
    path = cache.cached(
        f"{key}.so", lambda output: _run([*arguments, *_LIBRARY_FLAGS, "-o", str(output)], text, source)
    )
    return Library(path, kernels, templates)
