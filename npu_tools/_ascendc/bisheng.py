"""`bisheng`: takes the command line of the toolkit's compiler, and builds for the simulator with the host's."""

from __future__ import annotations

import dataclasses
import importlib.util
import re
import shlex
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from npu_tools import _locations
from npu_tools._ascendc import mixed, toolchain
from npu_tools._errors import UserError

_ARCHITECTURES = ("dav-2201", "dav-c220", "dav-c220-vec")
_SOURCES = (".asc", ".cce", ".cpp", ".cc", ".cxx")
_WITH_A_VALUE = (
    *("-I", "-D", "-U", "-L", "-l", "-o", "-x", "-isystem", "-iquote", "-idirafter", "-include"),
    *("-MF", "-MT", "-MQ", "-Xlinker", "-mllvm", "--npu-arch", "--npu-soc"),
)
_FOR_THE_DEVICE = ("--cce-", "--asc-", "--npu-", "-mllvm", "-x")
_FOR_THE_LINKER = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-rdynamic", "-static", "-fuse-ld")
# All that these hold and the simulator has is in its headers, or in libascendcl.so.
_TOOLKIT_LIBRARIES = (
    *("runtime", "ascendc_runtime", "tiling_api", "register", "platform", "ascendalog", "unified_dlog", "c_sec"),
    *("mmpa", "profapi", "error_manager", "ascend_dump", "graph_base"),
)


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


def _names_the_wheels_headers(option: str) -> bool:
    """The torch_npu wheel's headers include the vendor's, which are licensed for its processors alone."""
    if not (named := re.fullmatch(r"(?:-I|-isystem|-iquote|-idirafter)(.+)", option)):
        return False
    path = Path(named[1]).resolve()
    includes = (folder for folder in (path, *path.parents) if folder.name == "include")
    return any((folder.parent / "lib/libtorch_npu.so").exists() for folder in includes)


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
        if joined.removeprefix("-l") not in _TOOLKIT_LIBRARIES:
            command.linking += words
    elif not option.startswith(_FOR_THE_DEVICE) and not _names_the_wheels_headers(joined):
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
    command.compiling += toolchain.users_flags()
    return command


def compiler_options(arguments: list[str]) -> list[str]:
    """Those of the toolkit's compiler's that mean something to the host's, and then the user's."""
    return _parse(arguments).compiling


def _check(command: _Command) -> None:
    linked = [Path(word) for word in command.linking if not word.startswith("-")]
    if not command.sources and not (command.links and linked):
        raise UserError(f"no input files; a source's name ends in one of {', '.join(_SOURCES)}")
    if not command.links and command.output and len(command.sources) > 1:
        raise UserError("-c with -o takes one source")
    if command.output and command.output.exists():
        for source in command.sources:
            if source.exists() and source.samefile(command.output):
                raise UserError(f"the output would replace the source {source}")


def _naming_dependencies(options: list[str], target: Path) -> list[str]:
    """The preprocessor does not know of the object, after which a file of dependencies and its rule are named."""
    if "-MD" not in options and "-MMD" not in options:
        return []
    file = [] if "-MF" in options else ["-MF", str(target.with_suffix(".d"))]
    rule = [] if "-MT" in options or "-MQ" in options else ["-MQ", str(target)]
    return file + rule


def _build(command: _Command, scratch: Path) -> None:
    _check(command)
    options = command.compiling
    if command.links:
        objects = [scratch / f"{i}.o" for i in range(len(command.sources))]
    else:
        objects = [command.output or Path(f"{source.stem}.o") for source in command.sources]

    def compile_one(source: Path, target: Path) -> None:
        mixed.compile_object(source, target, [*options, *_naming_dependencies(options, target)])

    with ThreadPoolExecutor(toolchain.jobs()) as pool:
        list(pool.map(compile_one, command.sources, objects))
    if command.links:
        output, libraries = command.output or Path("a.out"), runtime_libraries()
        shared = [option for option in options if option.startswith(("-f", "-pthread"))]
        mixed.run_tool(output, *toolchain.compiler(), *shared, *objects, *command.linking, *libraries, "-o", output)


def main() -> None:
    try:
        if sys.argv[1:] in (["--version"], ["-v"]):
            print(f"bisheng of npu_backend's simulator, which compiles with {shlex.join(toolchain.compiler())}")
            return
        with tempfile.TemporaryDirectory() as scratch:
            _build(_parse(sys.argv[1:]), Path(scratch))
    except (UserError, OSError) as error:
        sys.exit(f"bisheng: {error}")
