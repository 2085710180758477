"""Every C++ file is compiled exactly once, or the build says which is not."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import torch
from helpers import ROOT


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    copy = tmp_path_factory.mktemp("project")
    for folder in ("cmake", "csrc"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "CMakeLists.txt", copy)
    return copy


def configure(project):
    tools = Path(sysconfig.get_path("scripts"))
    options = {
        "CMAKE_MAKE_PROGRAM": tools / "ninja",
        "TORCH_DIR": Path(torch.__file__).parent,
        "PYTHON_EXECUTABLE": sys.executable,
        "PYTHON_INCLUDE_DIR": sysconfig.get_path("include"),
    }
    command = [tools / "cmake", "-S", project, "-B", project / "build", "-G", "Ninja"]
    result = subprocess.run([*command, *(f"-D{k}={v}" for k, v in options.items())], capture_output=True, text=True)
    return result.returncode, " ".join(result.stderr.split())


def test_a_new_file_of_any_name_is_compiled_once(project):
    files = ["ops/core/alias.cpp", "ops/core/expand.cpp", "sim/ops/aten/3d.cpp", "sim/ops/aten/Z.cpp"]
    for name in [*files, "ops/kernels/int8.yaml"]:
        (project / "csrc" / name).touch()
    assert configure(project) == (0, "")
    units = "".join(unit.read_text() for unit in project.glob("build/units/*.cpp"))
    assert [units.count(f'"{name}"') for name in [*files, "generated/int8.cpp"]] == [1] * 5


def test_a_file_in_no_unit_or_in_two_is_named(project, request):
    request.addfinalizer(lambda: shutil.rmtree(project / "csrc/sim/new"))
    request.addfinalizer(lambda: shutil.copy(ROOT / "CMakeLists.txt", project))
    (project / "csrc/sim/new").mkdir()
    (project / "csrc/sim/new/lost.cc").touch()
    lists = project / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("kernels FILES", "kernels FILES csrc/ops/launch.cpp"))
    status, errors = configure(project)
    assert status == 1
    assert "csrc/sim/new/lost.cc is in no unit" in errors
    assert "csrc/ops/launch.cpp is in more than one unit: launch, kernels" in errors


def test_the_old_precompiled_header_is_gone_when_the_compiler_starts(tmp_path):
    for name in ("header.gch", "header.gch.d"):
        (tmp_path / name).touch()
    command = ["sh", ROOT / "cmake/remove_old_pch.sh", "sh", "-c", "ls", "-MF", "header.gch.d", "-o", "header.gch"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "header.gch.d\n"
