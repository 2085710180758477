"""C++ extensions and the C++ frontend. Each example is built from a copy, and run."""

import ctypes
import os
import re
import shutil

import pytest
import torch
from helpers import QUICK_COMPILE, ROOT, assert_matches, forked_python, operators_in, run, two_devices

from npu_backend import cpp_extension
from npu_tools import sim


@pytest.fixture
def example(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    return lambda name: shutil.copytree(
        ROOT / "examples" / name, tmp_path / name, ignore=shutil.ignore_patterns("build")
    )


@pytest.mark.slow
def test_pybind_wheel(example):
    assert "Ran 3 tests" in run(example("pybind_extension") / "build_and_run.sh", **QUICK_COMPILE).stderr


def test_torch_library(example):
    assert run(*forked_python(), example("library_extension") / "main.py").stdout.count("SUCCESS") == 4


@pytest.mark.slow
def test_just_in_time(example):
    assert float(run("python", example("jit_extension") / "main.py").stdout.split()[-1]) < 0.01


@pytest.mark.slow
def test_cpp_frontend(example):
    source = example("cpp_frontend")
    run("cmake", "-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={cpp_extension.cmake_prefix_path}")
    run("cmake", "--build", source / "build")
    assert "python" not in re.sub(r"=> \S+", "", run("ldd", source / "build/train").stdout)
    assert float(re.fullmatch(r"accuracy: (.*)% on npu:0\n", run(source / "build/train").stdout)[1]) > 95


SOURCE = r"""
#include <torch/library.h>

using at::Tensor;

void add(const Tensor& a, const Tensor& b, Tensor out) { EXEC_NPU_CMD(aclnnAdd, a, b, at::Scalar(2), out); }
void unscale(const Tensor& grad, const Tensor& found, const Tensor& scale) {
  EXEC_NPU_CMD(aclnnForeachNonFiniteCheckAndUnscale, at::TensorList(grad), found, scale);
}
void unknown(const Tensor& a) { EXEC_NPU_CMD(aclnnNoSuchOperator, a); }
int64_t stream(const Tensor&) { return reinterpret_cast<int64_t>(c10_npu::getCurrentNPUStream().stream()); }

void every_type(const Tensor& x, c10::SymIntArrayRef dims, const std::optional<at::Scalar>& absent,
                at::TensorList list) {
  const std::vector<Tensor> outs{at::empty_like(x)};
  const std::vector<at::Scalar> numbers{0.5};
  const std::optional<Tensor> none;
  const Tensor stats = at::ones({2, 1}, x.options());
  EXEC_NPU_CMD_EXT(aclnnReduceSum, x, dims, true, at::kFloat, stats);
  EXEC_NPU_CMD_EXT(aclnnClamp, x, absent, std::optional<at::Scalar>(true), outs[0]);
  EXEC_NPU_CMD_EXT(aclnnForeachMulScalarList, list, numbers, outs);
  EXEC_NPU_CMD_EXT(aclnnGeluBackwardV2, x, x, "tanh", outs[0]);
  EXEC_NPU_CMD_EXT(aclnnGeluBackwardV2, x, x, std::string("none"), outs[0]);
  EXEC_NPU_CMD_EXT(aclnnInplaceNormal, outs[0], 1.5f, 2.f, int64_t{3}, uint64_t{4});
  EXEC_NPU_CMD_EXT(aclnnLayerNormBackward, x, x, std::vector<int64_t>{3}, stats, stats, none, Tensor(),
                   std::array<bool, 3>{true, false, false}, outs[0], nullptr, none);
}

TORCH_LIBRARY(probe, m) {
  m.def("add", add).def("unscale", unscale).def("unknown", unknown).def("stream", stream).def("every_type", every_type);
}
"""


@two_devices
@pytest.mark.simulator
def test_the_launch_macro(tmp_path):
    options = {"is_python_module": False, "no_implicit_headers": True, "extra_cflags": ["-Wall", "-Wextra", "-Werror"]}
    cpp_extension.load_inline("probe", SOURCE, build_directory=str(tmp_path), **options)
    probe, x = torch.ops.probe, torch.randn(2, 3)

    out = torch.zeros(3, 4, device="npu:1")
    probe.add(x.to("npu:1").t(), torch.tensor(1.0), out[:, 1::2])
    assert_matches(out[:, 1::2], x.t() + 2)
    with torch.npu.stream(torch.npu.Stream()):
        assert probe.stream(x) == torch.npu.current_stream().npu_stream

    with sim.trace() as calls:
        probe.every_type(x.npu(), [1], None, [x.npu()])
    launched = [call["args"] for call in calls if call["call"] in operators_in(calls)[-7:]]
    plain = [[a for a in arguments if not isinstance(a, dict) and "dtype" not in str(a)] for arguments in launched]
    assert plain == [
        [[1], True, 0],
        [None, True],
        [[0.5]],
        ["tanh"],
        ["none"],
        [1.5, 2, 3, 4],
        [[3], None, None, [1, 0, 0], None, None],
    ]

    here = x.npu()
    for cause, arguments in [
        ("needs tensors on an npu device, but got one on cpu", (x, x, x)),
        ("two devices, npu:0 and cpu", (here, x, here)),
        ("two devices, npu:0 and cpu", (here[0, 0], here[0, 0], x[0, 0])),
        ("two devices, npu:0 and npu:1", (here, x.to("npu:1"), here)),
        ("161002.*does not broadcast", (here, here.t(), here)),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            probe.add(*arguments)
    with pytest.raises(RuntimeError, match="nor any operator package has aclnnNoSuchOperator"):
        probe.unknown(here)
    with pytest.raises(RuntimeError, match="two devices, npu:0 and cpu"):
        probe.unscale(here / 0, torch.zeros(()), here[0, 0])
    probe.add(here, here, torch._neg_view(out := torch.empty_like(here)))
    assert_matches(out, -3 * x)

    imported = run("nm", "-DC", "--undefined-only", tmp_path / "probe.so").stdout
    assert "npu::detail::run(" in imported and not re.search(r"(Launch|Operator)::", imported)


@pytest.mark.parametrize("search_path", [False, True])
def test_an_extension_for_an_older_layout_fails_at_load(search_path, tmp_path):
    """Such an extension names the unversioned library, and binds npu::Launch's members only when it calls them."""
    (tmp_path / "old.cpp").write_text(
        "namespace npu { struct Launch { ~Launch(); }; } void add() { npu::Launch call; }"
    )
    run("c++", "-shared", "-xc++", "/dev/null", "-o", "libnpu_backend.so", cwd=tmp_path)
    options = ["-L.", "-Wl,--no-as-needed,-z,lazy", "-lnpu_backend"]
    options += [f"-Wl,-rpath,{path}" for path in cpp_extension.library_paths() if search_path]
    run("c++", "-shared", "-fPIC", "old.cpp", "-o", "old.so", *options, cwd=tmp_path)
    libc = ctypes.CDLL(None)
    libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
    assert (
        libc.dlopen(os.fsencode(tmp_path / "old.so"), os.RTLD_LAZY) is None and b"libnpu_backend.so" in libc.dlerror()
    )
