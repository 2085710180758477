"""The guide's steps give the errors that it shows, and its toy works under any name."""

import dataclasses
import doctest
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import torch
from helpers import QUICK_COMPILE, ROOT, forked_python, run, run_function
from torch.utils import cpp_extension

TOY = ROOT / "examples/minimal_backend"
NO_OTHER_BACKEND = {"TORCH_DEVICE_BACKEND_AUTOLOAD": 0}
COMPILE = os.environ.get("CXX", "c++"), "-std=c++20", "-fPIC", "-Wall", "-isystem", cpp_extension.include_paths()[0]


@dataclasses.dataclass
class Step:
    """What the reader runs, and their two files at that point."""

    title: str
    session: str
    py: list[str]
    cpp: list[str]


def read_steps():
    text = "".join(page.read_text() for page in sorted(ROOT.glob("docs/guide/0[12]-*.md")))
    pieces = {"py": [], "cpp": []}
    for title, language, code in re.findall(r"^## (.*?)$|^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if title:
            section = title
        elif language == "pycon":
            yield Step(section, code, list(pieces["py"]), list(pieces["cpp"]))
        elif language in pieces:
            pieces[language].append(code)


STEPS = list(read_steps())


def test_the_steps_add_up_to_the_toy():
    assert "\n".join(STEPS[-1].py) == (TOY / "toy_backend.py").read_text()
    assert "\n".join(STEPS[-1].cpp) == (TOY / "toy_backend.cpp").read_text()


@pytest.fixture(scope="module")
def includes(tmp_path_factory):
    """Nearly all of a build's time goes to torch's headers, so they are compiled once."""
    header = tmp_path_factory.mktemp("guide") / "includes.h"
    header.write_text("".join(re.findall(r"#include .*\n", STEPS[-1].cpp[0])))
    run(*COMPILE, "-x", "c++-header", header, "-o", f"{header}.gch")
    yield header
    Path(f"{header}.gch").unlink()


def type_in(session):
    sys.path.insert(0, os.getcwd())
    import toy_backend  # noqa: F401

    test = doctest.DocTestParser().get_doctest(session, {"torch": torch}, "the guide", None, None)
    sys.exit(doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed)


@pytest.mark.slow
@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.title)
def test_a_step_gives_what_the_guide_shows(step, includes, tmp_path):
    (tmp_path / "toy_backend.py").write_text("\n".join(step.py))
    (tmp_path / "toy_backend.cpp").write_text("\n".join(step.cpp))
    if step.cpp:
        libraries = f"-L{cpp_extension.library_paths()[0]}", "-lc10", "-ltorch_cpu"
        build = "-include", includes, "-shared", "toy_backend.cpp", "-o", "_toy_kernels.so"
        run(*COMPILE, *build, *libraries, cwd=tmp_path)
    run_function(type_in, step.session, backend=False, cwd=tmp_path, **NO_OTHER_BACKEND)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    return shutil.copytree(TOY, tmp_path / "toy", ignore=shutil.ignore_patterns("build"))


@pytest.mark.parametrize("ahead_of_time", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_minimal_backend(toy, ahead_of_time):
    if ahead_of_time:
        run("python", "setup.py", "build_ext", "--inplace", cwd=toy, **QUICK_COMPILE)
        (toy / "toy_backend.cpp").unlink()
    assert "2 passed" in run(*forked_python(), "-m", "pytest", cwd=toy, **NO_OTHER_BACKEND).stdout


@pytest.mark.slow
def test_the_chapters_under_another_name(toy):
    source = toy / "toy_backend.py"
    source.write_text(source.read_text().replace('NAME = "toy"', 'NAME = "acme"'))
    result = run("python", "-m", "pytest", "toy_chapters", cwd=toy, timeout=900, **NO_OTHER_BACKEND)
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) > 550

    install = "python", "-m", "pip", "install", "--no-build-isolation", "--no-deps", "--target", toy / "site", "."
    run(*install, cwd=toy / "toy_chapters", **QUICK_COMPILE)
    code = "import torch; print(torch.ones(1).acme() * 3)"
    assert run("python", "-c", code, cwd=toy / "site", TOY_BACKEND=1).stdout == "tensor([3.], device='acme:0')\n"
