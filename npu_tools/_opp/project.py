"""Where an operator project keeps its sources, and whose it is."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from npu_tools._errors import UserError
from npu_tools._opp import spec
from npu_tools._opp.unpack import DEFAULT_VENDOR

_SUFFIXES = (".cpp", ".cc", ".cxx")
_BUILD_FOLDERS = ("build", "build_out")


def _sources(folders: list[Path]) -> list[Path]:
    """Not hidden files, such as the `._add.cpp` that macOS puts beside `add.cpp`, or an editor's lock."""
    files = (file for folder in folders for file in sorted(folder.glob("[!.]*")))
    return [file for file in files if file.suffix in _SUFFIXES]


def _is_a_reference(file: Path) -> bool:
    return b"npusim_op.h" in file.read_bytes()


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _vendor_in_presets(file: Path) -> str | None:
    """That of the first preset which names one. Those before it may only hold what others inherit."""
    match spec.read_json(file) if file.is_file() else None:
        case {"configurepresets": list(presets)}:
            for preset in presets:
                match preset:
                    case {"cachevariables": {"vendor_name": str(name) | {"value": str(name)}}}:
                        return name
    return None


@dataclasses.dataclass(frozen=True)
class Project:
    root: Path
    include_dirs: Sequence[Path] = ()

    def folders(self, name: str) -> list[Path]:
        """The project's own, and then that of each folder in it: large projects have one for each operator."""
        inner = [path for path in sorted(self.root.glob(f"[!.]*/{name}")) if path.parent.name not in _BUILD_FOLDERS]
        return [folder for folder in (self.root / name, *inner) if folder.is_dir()]

    @functools.cached_property
    def host_sources(self) -> list[Path]:
        """None in a project of CPU reference kernels, whatever it keeps for a card."""
        has_reference = any(map(_is_a_reference, self.root.glob("op_api/[!.]*.cpp")))
        return [] if has_reference else _sources(self.folders("op_host"))

    def reference_sources(self) -> list[Path]:
        """Hand-written entry points, and CPU reference kernels."""
        files = sorted([*self.root.glob("op_api/[!.]*.cpp"), *self.root.glob("op_kernel/[!.]*.cpp")])
        return [file for file in files if not self.host_sources or _is_a_reference(file)]

    def search_path(self, kind: str) -> list[Path]:
        """For `#include` in a file of op_host or op_kernel. A toolkit's build copies all kernels into one folder."""
        other = "op_host" if kind == "op_kernel" else "op_kernel"
        return [*self.include_dirs, self.root, self.root / "include", *self.folders(kind), *self.folders(other)]

    def kernel_source(self, operator: str, stem: str) -> Path:
        """Tools disagree on where the underscores go in a name such as BEVPoolV2, so they do not count."""
        files = _sources(self.folders("op_kernel"))
        found = [file for file in files if file.stem == (stem or spec.snake_case(operator))]
        found = found or [file for file in files if not stem and _plain(file.stem) == _plain(operator)]
        if len(found) != 1:
            wanted = f"op_kernel/{stem or spec.snake_case(operator)}.cpp"
            raise UserError(f"{operator} needs one file {wanted}, and has {', '.join(map(str, found)) or 'none'}")
        return found[0]

    def manifest(self) -> dict[str, object] | None:
        """The op.json of `op new`. A project of the vendor's tool may have a description under that name."""
        file = self.root / "op.json"
        manifest = spec.read_json(file) if file.is_file() else None
        if spec.is_manifest(manifest):
            return spec.checked_manifest(manifest, file)
        if not self.host_sources:
            raise UserError(
                f"{self.root} is not an operator project: it has no op_host/*.cpp, and no op.json from `op new`"
            )
        return None

    def vendor(self) -> str:
        if manifest := self.manifest():
            return str(manifest.get("vendor", ""))
        return _vendor_in_presets(self.root / "CMakePresets.json") or DEFAULT_VENDOR
