"""Builds an operator project from its setup.py."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

from npu_tools._errors import UserError
from npu_tools._opp import library
from npu_tools._opp.project import Project


class ProjectExtension(Extension):
    def __init__(self, name: str, project: str, include_dirs: Sequence[str]) -> None:
        # An sdist holds an extension's sources.
        folders = [folder for kind in ("op_host", "op_kernel") for folder in Project(Path(project)).folders(kind)]
        super().__init__(name, sorted(str(file) for folder in folders for file in folder.rglob("*.*")))
        self.project = Project(Path(project).resolve(), [Path(folder).resolve() for folder in include_dirs])


class BuildProject(build_ext):
    def build_extension(self, extension: Extension) -> None:
        if not isinstance(extension, ProjectExtension):
            return super().build_extension(extension)
        try:
            if not extension.project.host_sources:
                extension.project.manifest()
            library.build(extension.project, Path(self.get_ext_fullpath(extension.name)).resolve())
        except UserError as error:
            raise CompileError(str(error)) from None

    def copy_extensions_to_source(self) -> None:
        """For an editable install. The kernels go where their library goes."""
        super().copy_extensions_to_source()
        for extension in self.extensions:
            built = Path(self.build_lib, self.get_ext_filename(extension.name)).with_name(library.KERNELS)
            if isinstance(extension, ProjectExtension) and built.is_dir():
                self.copy_tree(str(built), str(Path(self.get_ext_fullpath(extension.name)).with_name(library.KERNELS)))
