"""The cache, and what the compiler says of a source that it cannot take."""

import ctypes
import os
import subprocess
import sys

import pytest
from ascendc_kernels import CACHE
from helpers import run, run_function

from npu_tools import ascendc
from npu_tools._ascendc import cache, compiler, signatures, toolchain
from npu_tools._errors import UserError

pytestmark = pytest.mark.simulator

KERNEL = '#include "kernel_operator.h"\nusing namespace AscendC;\n__global__ __aicore__ void k(GM_ADDR x) { %s }\n'


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_the_cache_follows_included_files_and_defines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "value.h").write_text("#error this is not the header beside the source\n")
    folder = tmp_path / 'a "strange" földer'
    folder.mkdir()
    source, header = folder / "k.cpp", folder / "value.h"
    source.write_text("\ufeff" + '#include "value.h"\n' + KERNEL % "*x = VALUE + MORE;", newline="\r\n")
    header.write_text("#define VALUE 1\n")
    first = compiler.compile_kernels(source, defines={"MORE": 1})
    inode = first.path.stat().st_ino
    assert compiler.compile_kernels(source, defines={"MORE": 1}).path.stat().st_ino == inode
    assert (first.kernels["k"].file, first.kernels["k"].line) == (str(source), 4)
    assert hasattr(ctypes.CDLL(first.path), "npusim_kernel_k")
    header.write_text("#define VALUE 2\n")
    paths = {compiler.compile_kernels(source, defines={"MORE": more}).path for more in (1, 2)}
    assert len(paths - {first.path}) == 2


@pytest.mark.slow
def test_the_cache_follows_the_compilers_own_options(tmp_path, monkeypatch):
    (tmp_path / "k.cpp").write_text(KERNEL % "")
    first = compiler.compile_kernels(tmp_path / "k.cpp")
    monkeypatch.setenv("CXX", "c++ -funsigned-char")
    assert compiler.compile_kernels(tmp_path / "k.cpp").path != first.path


@pytest.mark.slow
def test_a_source_is_utf_8_in_any_locale(tmp_path):
    (tmp_path / "k.cpp").write_text("// 模型\n" + KERNEL % "", encoding="utf-8")
    code = "import pathlib; from npu_tools._ascendc import compiler; compiler.compile_kernels(pathlib.Path('k.cpp'))"
    run(sys.executable, "-c", code, cwd=tmp_path, LC_ALL="C", PYTHONCOERCECLOCALE=0, PYTHONUTF8=0)
    assert len(list(cache.directory().glob("*.so"))) == 1


def test_the_cache_drops_what_is_not_used():
    old, recent = (cache.cached(name, lambda path: path.write_text("built")) for name in ("old", "recent"))
    (killed := old.with_name("tmpkilled")).mkdir()
    (killed / "half.so").touch()
    for path in (old, killed):
        os.utime(path, (0, 0))
    new = cache.cached("new", lambda path: path.write_text("built"))
    assert set(cache.directory().iterdir()) == {recent, new}


def test_what_is_not_simulated(tmp_path):
    statements = {
        "LocalTensor<float> a; SoftMax(a, a);": "the Ascend C name SoftMax",
        "AscendC::LayerNorm<float>(x);": "the Ascend C name LayerNorm",
        "LocalTensor<float> a; a.SetShapeInfo(1);": "the Ascend C name SetShapeInfo",
        "LocalTensor<float> a; Add(a, a);": "this form of Add",
        "LocalTensor<float> a; Mmad(a, a, a, {1, 2});": "the cube unit",
    }
    (tmp_path / "k.cpp").write_text(KERNEL % "\n".join(f"{{ {each} }}" for each in statements))
    with pytest.raises(compiler.CompileError, match=r"k\.cpp:3:") as raised:
        compiler.compile_kernels(tmp_path / "k.cpp")
    assert set(raised.value.gaps) == {f"{each} is not simulated" for each in statements.values()}
    assert all(gap in str(raised.value) for gap in raised.value.gaps)


@pytest.mark.slow
@pytest.mark.parametrize("statement", ["TQue<TPosition::CO1, 1> q;", "matmul::Matmul<int, int, int> product;"])
def test_the_cube_unit(statement, tmp_path):
    (tmp_path / "k.cpp").write_text(KERNEL % statement)
    with pytest.raises(compiler.CompileError, match="npu simulator: the cube unit is not simulated"):
        compiler.compile_kernels(tmp_path / "k.cpp")


def test_bad_input(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match=r"absent\.cpp"):
        ascendc.load(tmp_path / "absent.cpp")
    with pytest.raises(ValueError, match="one line"):
        ascendc.load(KERNEL % "", defines={"A": "1\n#error"})
    with pytest.raises(ascendc.CompileError, match="has no kernel"):
        ascendc.load("void host() {}")
    monkeypatch.setenv("CXX", "c++ '-O2")
    with pytest.raises(UserError, match="cannot split CXX into words"):
        ascendc.load(KERNEL % "")
    monkeypatch.setenv("CXX", str(tmp_path / "absent"))
    with pytest.raises(ascendc.CompileError, match=r"cannot run the C\+\+ compiler"):
        ascendc.load(KERNEL % "")


def test_kernels_are_found_however_they_are_declared():
    text = """# 1 "k.cpp"
    MARK void declared(int);
    namespace a { namespace { extern "C" { MARK __attribute__((aiv)) void first(GM_ADDR x, Pair<int, 2> p = {}) {} } } }
    const char* text = "MARK void quoted() {";
    template <class T> MARK __mix__(1, 2) void second(T*, int rows[4]) {}
    void MARK third(void) {}"""
    found = signatures.kernels_in(text.replace("MARK", signatures.MARK))
    assert [(each.qualified_name, each.line, each.parameters, each.is_template) for each in found] == [
        ("a::first", 2, ["x", "p"], False),
        ("second", 4, ["argument 1", "rows"], True),
        ("third", 5, [], False),
    ]


def test_a_parameters_type_is_found_with_or_without_a_name():
    text = f"{signatures.MARK} void k(GM_ADDR, unsigned int, const Range, int n = 3, float n2[4], const Range r) {{}}"
    (kernel,) = signatures.kernels_in(text)
    assert kernel.types == ["GM_ADDR", "unsigned int", "const Range", "int", "float *", "const Range"]
    assert kernel.parameters == ["argument 1", "argument 2", "argument 3", "n", "n2", "r"]


@pytest.mark.slow
def test_the_headers_raise_no_warning():
    source = toolchain.include_directory() / "kernel_operator.h"
    options = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-x", "c++"]
    subprocess.run([*toolchain.compiler(), *toolchain.flags(), *options, source], check=True)


def load_a_gap():
    with pytest.raises(ascendc.CompileError):
        ascendc.load(KERNEL % "SoftMax(x);")


@pytest.mark.slow
def test_a_gap_reaches_the_verdict():
    summary = run_function(load_a_gap, client="npu_backend", **CACHE).stderr
    assert "SoftMax is not simulated" in summary and "UNKNOWN" in summary
