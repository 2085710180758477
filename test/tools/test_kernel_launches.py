"""Ascend C that host code launches itself: `bisheng`, chevrons, and CMake's `ascendc_library`."""

import ctypes
import shutil

import pytest
import torch
from helpers import ROOT, both_clients, run, run_function
from torch.utils import cpp_extension

from npu_tools._ascendc import bisheng, chevrons
from npu_tools._errors import UserError

pytestmark = pytest.mark.simulator
SOURCES = ROOT / "test/programs/launches"


def in_a_run(*command, **options):
    return run("npu-backend", "run", "--quiet", *command, **options)


@pytest.mark.parametrize(
    "text",
    [
        'puts("a<<<b>>>(c)");',
        "// a<<<b>>>(c)",
        "/* a<<<\n */",
        'R"x(")<<<)x"',
        "friend S& operator<<<T>(S&);",
        "'\"' << x",
    ],
)
def test_what_is_no_launch_stays(text):
    assert chevrons.rewrite(text + '\n"<<<"', "a.asc") == text + '\n"<<<"'


def test_a_launch_is_found_whole_and_lines_keep_their_numbers():
    text = 'if (a < b) ::n::k<V<int>, 2>\n<<<f(x >> 1), nullptr, (get<A<B<C>>>(s))>>>\n(g(")"), y); next'
    with pytest.raises(UserError, match=r"b\.h:8: a launch is written as"):
        chevrons.rewrite('# 7 "b.h"\n\nk<<<1>>>;', "a.asc")
    first, second, third = chevrons.rewrite(text, "a.asc").split("\n")
    assert first.startswith('if (a < b) ::npusim::host::chevrons("k", ') and "&::n::k<V<int>, 2>;" in first
    assert (second, third) == (" f(x >> 1), nullptr, (get<A<B<C>>>(s)))", '(g(")"), y); next')


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("n /= 2; k<float><<<n,\nnullptr, s>>>(x); f(y);", "n /= 2; (void)0\n; f(y);"),
        ("#define GO(k) k<<<1, 0, s>>> \\\n(x)\nint a = f(1);", "#define GO(k) (void)0\\\n\nint a = f(1);"),
        ("/*\n k<<<1>>>(x) */ f(y);", None),
        ("#if 0\nk<<<1>>>;\n#endif", None),
    ],
)
def test_a_library_of_kernels_loses_the_launches_and_nothing_else(text, left):
    assert chevrons.remove(text) == (left or text)


def test_bisheng_does_not_replace_its_source(tmp_path):
    (tmp_path / "a.cpp").write_text("int main() {}")
    result = in_a_run("bisheng", "-c", "a.cpp", "-o", "./a.cpp", cwd=tmp_path, status=1)
    assert "would replace the source a.cpp" in result.stderr and (tmp_path / "a.cpp").read_text() == "int main() {}"


@pytest.mark.slow
def test_a_program_from_bisheng(tmp_path):
    script = f"""bisheng -c -MD -x asc --npu-arch=dav-2201 '{SOURCES}/twice.cpp' -o twice.o
    bisheng --cce-auto-sync=off '{SOURCES}/main.asc' '{SOURCES}/next.cpp' twice.o -lruntime -o main; ./main"""
    assert in_a_run("sh", "-ec", script, cwd=tmp_path).stdout == "a<<<b>>>(c) at line 37: 21 5 7 41\n"
    assert (tmp_path / "twice.d").read_text().startswith("twice.o:")


@pytest.mark.slow
def test_bisheng_names_what_is_not_simulated(tmp_path):
    (tmp_path / "a.asc").write_text("__global__ __aicore__ void f() {\n  AscendC::NoSuchCall();\n}\n")
    message = in_a_run("bisheng", "-c", "a.asc", cwd=tmp_path, status=1).stderr
    assert "a.asc:2" in message and "not simulated" in message
    assert "no input files" in in_a_run("bisheng", "-shared", status=1).stderr


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    library = tmp_path_factory.mktemp("extension") / "extension.so"
    options = [f"-I{folder}" for folder in cpp_extension.include_paths()]
    options += ["-x", "asc", "-shared", "-fPIC", "-std=c++20", "-O0", "-ltorch_npu", "-o", library]
    in_a_run("bisheng", *options, SOURCES / "extension.asc", SOURCES / "twice.cpp", timeout=600)
    return str(library)


@pytest.mark.slow
@both_clients
def test_one_build_of_an_extension_serves_both_clients(client, extension):
    def program(library):
        torch.ops.load_library(library)
        quadruple, x = torch.ops.launches.quadruple, torch.zeros(5, device="npu")
        side = torch.npu.Stream()
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            for _ in range(3):  # in order with the client's own work
                quadruple(x.add_(1), 2)
        side.synchronize()
        assert x.tolist() == [84] * 5

        graph = torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            quadruple(x, 1)
        graph.replay()
        assert x.tolist() == [336] * 5
        with pytest.raises(RuntimeError, match=r"twice_kernel failed.*block"):
            quadruple(x, 0)

    for flags in ([], ["--check"]):
        run_function(program, extension, client=client, flags=flags)


@pytest.fixture(scope="module")
def cmake_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake") / "with a space"
    shutil.copytree(SOURCES, folder)
    in_a_run("sh", "-ec", "cmake -G Ninja -B build; cmake --build build; build/program", cwd=folder, timeout=600)
    (folder / "include/range.h").touch()
    assert run("cmake", "--build", "build", cwd=folder, timeout=600).stdout.count("Compiling the Ascend C") == 1
    return str(folder / "build/liblaunches.so")


@pytest.mark.slow
@both_clients
def test_a_library_from_cmake(client, cmake_library):
    def program(library):
        x = torch.arange(4.0).npu()
        stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
        assert ctypes.CDLL(library).launch_all(ctypes.c_void_p(x.data_ptr()), 4, stream) == 0
        assert x.tolist() == [1, 15, 15, 7]

    run_function(program, cmake_library, client=client, flags=["--check"])


@pytest.mark.parametrize("option", ["-I", "-isystem", "-iquote", "-idirafter"])
def test_the_wheels_headers_are_left_out(option, tmp_path, monkeypatch):
    monkeypatch.delenv("CXXFLAGS", raising=False)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libtorch_npu.so").touch()
    theirs, own = str(tmp_path / "include/third_party"), str(tmp_path / "own")
    assert bisheng.compiler_options([option, theirs, option + theirs, option, own]) == [option, own]
