"""Compiles a file that may hold both host code and kernels into an object, for `bisheng` and for CMake."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from npu_tools import _locations
from npu_tools._ascendc import chevrons, diagnostics, toolchain
from npu_tools._errors import UserError

# With these the preprocessor writes a file of dependencies, which the compiler must not write again.
_DEPENDENCY_FLAGS = ("-MD", "-MMD", "-MP")
_DEPENDENCY_OPTIONS = ("-MF", "-MT", "-MQ")


def run_tool(what: Path | str, *command: str | Path) -> str:
    """Gives the tool's output, and passes its messages on."""
    result = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape")
    messages = result.stderr.encode(errors="replace").decode()
    if result.returncode != 0:
        print(diagnostics.explain(messages), file=sys.stderr)
        raise UserError(f"{what} does not build; the message is above")
    sys.stderr.write(messages)
    return result.stdout


def compile_command() -> list[str]:
    includes = [f"-I{_locations.package() / 'include'}", f"-I{_locations.simulator() / 'include'}"]
    return [*toolchain.compiler(), *toolchain.flags(), *includes, "-fno-gnu-unique"]


def _for_the_compiler(options: Sequence[str]) -> list[str]:
    kept, words = [], iter(options)
    for word in words:
        if word in (*_DEPENDENCY_OPTIONS, "-include"):
            next(words, None)
        elif word not in _DEPENDENCY_FLAGS:
            kept.append(word)
    return kept


def _keep_functions_apart(source: Path, whole: Path, target: Path) -> None:
    """Gives the object its own copy of each inline function.

    A card's compiler inlines all of a kernel, so two files may each have a `class KernelAdd`. The host's linker would
    keep one of each member, and run it for both. Variables are still shared.
    """
    separate, names = whole.with_name("separate.o"), whole.with_name("functions")
    run_tool(source, "ld", "-r", "--force-group-allocation", whole, "-o", separate)
    rows = [line.split() for line in run_tool(source, "readelf", "--syms", "--wide", separate).splitlines()]
    inline = [row[-1] for row in rows if row[3:5] == ["FUNC", "WEAK"] and row[-2] != "UND"]
    names.write_text("".join(f"{name}\n" for name in inline))
    run_tool(source, "objcopy", *([f"--localize-symbols={names}"] if inline else []), separate, target)


def compile_object(source: Path, target: Path, options: Sequence[str], epilogue: str = "") -> None:
    """`epilogue` is C++ to go after the source. It is not preprocessed."""
    command = compile_command()
    with tempfile.TemporaryDirectory() as scratch:
        preprocessed, whole = Path(scratch, "source.ii"), Path(scratch, "whole.o")
        text = run_tool(source, *command, "-include", "npusim/chevrons.h", *options, "-E", "-x", "c++", source)
        text = chevrons.rewrite(text, str(source)) + epilogue
        preprocessed.write_text(text, errors="surrogateescape")
        run_tool(source, *command, *_for_the_compiler(options), "-c", preprocessed, "-o", whole)
        _keep_functions_apart(source, whole, target)
