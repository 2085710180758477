"""`bisheng`: takes the command line of the toolkit's compiler, and builds for the simulator with the host's."""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from npu_tools import _locations
from npu_tools._ascendc import compiler, mixed
from npu_tools._errors import UserError

_ARCHITECTURES = ("dav-2201", "dav-c220", "dav-c220-vec")
_SOURCES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
_WITH_A_VALUE = {
    "-I",
    "-D",
    "-U",
    "-L",
    "-l",
    "-o",
    "-x",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-MF",
    "-MT",
}
_WITH_A_VALUE |= {"-MQ", "-Xlinker", "-mllvm", "--npu-arch", "--npu-soc"}
_FOR_THE_DEVICE = ("--cce-", "--asc-", "--npu-", "-mllvm", "-x")
_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-rdynamic", "-static", "-fuse-ld")
# All that these hold and the simulator has is in its headers, or in libascendcl.so.
_TOOLKIT_LIBRARIES = {"runtime", "ascendc_runtime", "tiling_api", "register", "platform", "ascendalog", "unified_dlog"}
_TOOLKIT_LIBRARIES |= {"c_sec", "mmpa", "profapi", "error_manager", "ascend_dump", "graph_base"}


@dataclasses.dataclass
class _Command:
    sources: list[Path] = dataclasses.field(default_factory=list)
    compiling: list[str] = dataclasses.field(default_factory=list)
    linking: list[str] = dataclasses.field(default_factory=list)
    output: Path | None = None
    links: bool = True


def runtime_libraries() -> list[str]:
    """The simulator, and what it needs, which in a program with no Python nothing else would load."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise UserError("torch is not installed")
    folders = (_locations.simulator() / "lib64", Path(spec.origin).with_name("lib"))
    search = [option for folder in folders for option in (f"-L{folder}", f"-Wl,-rpath,{folder}")]
    return [*search, "-Wl,--push-state,--no-as-needed,-lascendcl,-ltorch_cpu,-lc10,--pop-state", "-ldl"]


def _is_the_wheels(folder: str) -> bool:
    """The torch_npu wheel's headers include the vendor's, which are licensed for its processors alone."""
    path = Path(folder).resolve()
    return any(
        each.name == "include" and (each.parent / "lib/libtorch_npu.so").exists() for each in (path, *path.parents)
    )


def _add_option(command: _Command, option: str, value: str | None) -> None:
    joined = option + (value or "")
    words = [option] if value is None else [option, value]
    if option.startswith(("--npu-arch", "--cce-aicore-arch")):
        if (architecture := value or option.partition("=")[2]) not in _ARCHITECTURES:
            print(f"bisheng: warning: {architecture} is not simulated; compiling as for dav-2201", file=sys.stderr)
    elif option == "-c":
        command.links = False
    elif option in ("-E", "-S", "-M", "-MM"):
        raise UserError(f"{option} is not simulated; it compiles with -c, or links")
    elif option.startswith("-o"):
        command.output = Path(joined[2:])
    elif joined == "-ltorch_npu":
        # Our headers need neither client's library, but an extension gets this one through torch_npu's.
        command.linking.append("-Wl,--push-state,--as-needed,-ltorch_python,--pop-state")
    elif option.startswith(_FOR_THE_LINKER):
        command.linking += [] if joined.removeprefix("-l") in _TOOLKIT_LIBRARIES else words
    elif option.startswith(("-I", "-isystem")) and _is_the_wheels(
        value or option.removeprefix("-isystem").removeprefix("-I")
    ):
        pass
    elif not option.startswith(_FOR_THE_DEVICE):
        command.compiling += words


def _parse(arguments: list[str]) -> _Command:
    command, words = _Command(), iter(arguments)
    for word in words:
        if word in _WITH_A_VALUE:
            if (value := next(words, None)) is None:
                raise UserError(f"{word} needs a value")
            _add_option(command, word, value)
        elif word.startswith("-"):
            _add_option(command, word, None)
        elif Path(word).suffix in _SOURCES:
            command.sources.append(Path(word))
        else:
            command.linking.append(word)
    command.compiling += shlex.split(os.environ.get("CXXFLAGS", ""))
    return command


def compiler_options(arguments: list[str]) -> list[str]:
    """Those of the toolkit's compiler's that mean something to the host's, and then the user's."""
    return _parse(arguments).compiling


def _build(arguments: list[str], scratch: Path) -> None:
    command = _parse(arguments)
    options = command.compiling
    if not command.sources and (not command.links or all(word.startswith("-") for word in command.linking)):
        raise UserError(f"no input files; a source's name ends in one of {', '.join(_SOURCES)}")
    if not command.links and command.output and len(command.sources) > 1:
        raise UserError("-c with -o takes one source")
    if command.links:
        objects = [scratch / f"{i}.o" for i in range(len(command.sources))]
    else:
        objects = [command.output or Path(f"{source.stem}.o") for source in command.sources]

    def compile_one(source: Path, target: Path) -> None:
        naming = ["-MF", str(target.with_suffix(".d"))] if {"-MD", "-MMD"} & {*options} and "-MF" not in options else []
        naming += ["-MQ", str(target)] if {"-MD", "-MMD"} & {*options} and not {"-MT", "-MQ"} & {*options} else []
        mixed.compile_object(source, target, [*options, *naming])

    with ThreadPoolExecutor(mixed.jobs()) as pool:
        list(pool.map(compile_one, command.sources, objects))
    if command.links:
        output, libraries = command.output or Path("a.out"), runtime_libraries()
        shared = [option for option in options if option.startswith(("-f", "-pthread"))]
        mixed.run_tool(output, *compiler.compiler(), *shared, *objects, *command.linking, *libraries, "-o", output)


def main() -> None:
    if sys.argv[1:] in (["--version"], ["-v"]):
        print(f"bisheng of npu_backend's simulator, which compiles with {shlex.join(compiler.compiler())}")
        return
    try:
        with tempfile.TemporaryDirectory() as scratch:
            _build(sys.argv[1:], Path(scratch))
    except (UserError, OSError) as error:
        sys.exit(f"bisheng: {error}")
