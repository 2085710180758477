"""Compiles a project into the library of its aclnn functions, with its Ascend C kernels in a folder beside it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from npu_tools import _locations
from npu_tools._ascendc import compiler, toolchain
from npu_tools._errors import UserError
from npu_tools._opp import definitions, generate
from npu_tools._opp.definitions import Combination, Definition
from npu_tools._opp.project import Project

KERNELS = "ascendc_kernels"  # npusim/entry.h looks there

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_COMMON_FLAGS = ["-fPIC", "-fvisibility=hidden"]
# See npusim/faults.h. The toolkit's compiler is older, and allows more.
_HOST_FLAGS = ["-std=c++17", "-fsanitize=integer-divide-by-zero,null", "-Wno-narrowing"]
_UNKNOWN_TO_THE_HOST = re.compile(
    r"error: .*(?:(?:no member named|is not a member of|does not name a type).*"
    r"\b(?:ge|gert|ops|fe|platform_ascendc|AscendC)\b"
    r"|\b(?:ge|gert|ops|fe|platform_ascendc)::.*no member named|matmul_tiling|TCubeTiling)"
)


@dataclasses.dataclass
class Built:
    operators: list[Definition] = dataclasses.field(default_factory=list)
    failures: list[str] = dataclasses.field(default_factory=list)  # what was left out


def _compile(what: Path, *arguments: str | Path) -> None:
    includes = [f"-I{_locations.package() / 'include'}", f"-isystem{_locations.simulator() / 'include'}"]
    command: list[str | Path] = [*toolchain.compiler(), *_COMMON_FLAGS, *arguments, *includes]
    result = subprocess.run([*command, *toolchain.users_flags()], stderr=subprocess.PIPE, text=True, errors="replace")
    sys.stderr.write(result.stderr)
    if result.returncode != 0:
        note = ". A name of the toolkit's that it does not find is not simulated"
        has_unknown_name = _UNKNOWN_TO_THE_HOST.search(result.stderr)
        raise UserError(f"{what} does not compile; the compiler's message is above{note if has_unknown_name else ''}")


@dataclasses.dataclass(frozen=True)
class _Kernel:
    """An operator's, for one combination of types."""

    operator: str
    function: str
    library: str


class _Builder:
    def __init__(self, project: Project, scratch: Path, kernels: Path, keep_going: bool) -> None:
        self.project, self.scratch, self.kernels, self.keep_going = project, scratch, kernels, keep_going
        self.failures: list[str] = []

    def each(self, step: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """The results of the steps that succeed, which run side by side."""
        results = []
        pool = ThreadPoolExecutor(toolchain.jobs())
        try:
            for future in [pool.submit(step, item) for item in items]:
                try:
                    results.append(future.result())
                except UserError as error:
                    if not self.keep_going:
                        raise
                    self.failures.append(str(error))
        finally:
            pool.shutdown(cancel_futures=True)
        return results

    def host_object(self, source: Path) -> Path:
        target = self.scratch / f"host{self.project.host_sources.index(source)}.o"
        includes = [f"-I{folder}" for folder in self.project.search_path("op_host")]
        _compile(source, *_HOST_FLAGS, *includes, "-c", source, "-o", target)
        return target

    def describe(self, objects: list[Path]) -> dict[str, Any]:
        """Runs the constructors of the project's definitions, as a toolkit's build does."""
        header, program = _locations.simulator() / "include/npusim/describe.h", self.scratch / "describe"
        (self.scratch / "describe.cpp").write_text(f"#include <npusim/{header.name}>\n")
        _compile(self.project.root, "-std=c++17", self.scratch / "describe.cpp", *objects, "-ldl", "-o", program)
        if status := subprocess.run([program, self.scratch / "operators.json"]).returncode:
            raise UserError(
                f"the host code of {self.project.root} ended with status {status} as it defined its operators"
            )
        described: dict[str, Any] = json.loads((self.scratch / "operators.json").read_text(errors="replace"))
        if not described["operators"]:
            raise UserError(f"{self.project.root} defines no operator: its op_host needs an OpDef, and OP_ADD")
        return described

    def kernel(self, definition: Definition, combination: Combination) -> _Kernel:
        source = self.project.kernel_source(definition.name, definition.kernel_file)
        preamble = generate.kernel_preamble(definition, combination)
        includes = self.project.search_path("op_kernel")
        options = toolchain.users_flags()
        try:
            library = compiler.compile_kernels(source, include_dirs=includes, preamble=preamble, options=options)
        except compiler.CompileError as error:
            print(error, file=sys.stderr)
            types = ", ".join(
                f"{t.name} {type_}" for t, type_ in zip(definition.tensors, combination.types, strict=True)
            )
            raise UserError(f"{source} does not compile for {types}; the compiler's message is above") from None

        function = definition.kernel_function or source.stem
        if function not in library.kernels:
            found = ", ".join(library.kernels) or "none"
            raise UserError(f"{source} needs a __global__ function named {function}, and has {found}")
        wanted = [*(tensor.name for tensor in definition.tensors), "workspace", "tiling"]
        given = library.kernels[function].parameters
        if len(given) != len(wanted):
            raise UserError(
                f"{source}: {function} takes {', '.join(given)}, but its OpDef gives it {', '.join(wanted)}"
            )
        # Named by its contents, so that a running program never gets another build's kernel.
        contents = library.path.read_bytes()
        name = f"{function}_{hashlib.sha256(contents).hexdigest()[:16]}.so"
        (self.kernels / name).write_bytes(contents)
        return _Kernel(definition.name, function, name)

    def operators(self, described: dict[str, Any]) -> list[generate.Compiled]:
        found = self.each(lambda operator: definitions.parse(operator, described["tilings"]), described["operators"])

        # An operator's other combinations wait for its first, so that a mistake is shown once.
        firsts = [(definition, definition.combinations[0]) for definition in found]
        done = self.each(lambda job: self.kernel(*job), firsts)
        started = {kernel.operator for kernel in done}
        others = [(each, row) for each in found if each.name in started for row in each.combinations[1:]]
        done += self.each(lambda job: self.kernel(*job), others)

        compiled = []
        for definition in found:
            own = [kernel for kernel in done if kernel.operator == definition.name]
            if len(own) == len(definition.combinations):
                compiled.append(generate.Compiled(definition, own[0].function, [kernel.library for kernel in own]))
        return compiled


def build(project: Project, library: Path, keep_going: bool = False) -> Built:
    """With `keep_going`, an operator that does not compile is left out."""
    library.parent.mkdir(parents=True, exist_ok=True)
    linking: list[str | Path] = ["-std=c++20", "-shared", "-Wl,-z,defs", *project.reference_sources()]
    if not project.host_sources:
        includes = [f"-I{path}" for path in project.include_dirs]
        _compile(project.root, "-O2", "-Wall", *includes, *linking, "-ldl", "-o", library)
        return Built()

    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        builder = _Builder(project, Path(folder), Path(folder, KERNELS), keep_going)
        builder.kernels.mkdir()
        objects = builder.each(builder.host_object, project.host_sources)
        compiled = builder.operators(builder.describe(objects))
        if not compiled:
            raise UserError("\n".join(["no operator compiles:", *builder.failures]))
        entry = Path(folder, "entry.cpp")
        entry.write_text(generate.entry_points(compiled))
        _compile(project.root, *linking, entry, *objects, "-ldl", "-o", library)
        shutil.rmtree(library.with_name(KERNELS), ignore_errors=True)
        builder.kernels.rename(library.with_name(KERNELS))
    return Built([each.definition for each in compiled], builder.failures)
