"""Python's two tables agree with the header that declares the simulator's own calls."""

import ctypes
import re

import pytest
from helpers import ROOT

from npu_tools._simulator import bindings

HEADER = re.sub(r"//.*", "", (ROOT / "csrc/ascend/npusim.h").read_text())
PLAIN_TYPES = {
    "void": None,
    "bool": ctypes.c_bool,
    "int": ctypes.c_int,
    "aclError": ctypes.c_int,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "const char*": ctypes.c_char_p,
    "aclrtStream": ctypes.c_void_p,
    "aclrtEvent": ctypes.c_void_p,
}


def type_of(text):
    return ctypes.c_void_p if "*" in text and text != "const char*" else PLAIN_TYPES[text]


def parameters_of(text):
    return [type_of(each.strip().rpartition(" ")[0] if "(" not in each else "*") for each in text.split(",") if each]


def test_the_bindings_are_the_headers_calls():
    declared = re.findall(r"^([\w *]+) (npusim\w+)\(([^;]*)\);", HEADER, re.M)
    assert {name: (type_of(result), *parameters_of(rest)) for result, name, rest in declared} == bindings.SIGNATURES


@pytest.mark.simulator
def test_the_callbacks_are_the_headers_table():
    from npu_tools._simulator.callbacks import CALLBACKS

    def plain(kind):
        return ctypes.c_void_p if hasattr(kind, "contents") else kind

    declared = re.findall(r"int \(\*(\w+)\)\(char\* problem,?([^;]*)\);", HEADER)
    assert [(name, parameters_of(rest)) for name, rest in declared] == [
        (name, [plain(kind) for kind in row[1:]]) for name, row in CALLBACKS.items()
    ]


def test_the_headers_declare_every_call_that_is_defined():
    sources = "".join(path.read_text() for path in (ROOT / "csrc/sim").rglob("*.cpp"))
    defined = set(re.findall(r"^(?:SIM_EXPORT )?[\w *:]+ (npusim[A-Z]\w+)\(", sources, re.M))
    of_packages = (ROOT / "csrc/include/npusim_op.h", ROOT / "csrc/toolkit/include/npusim/entry.h")
    for_packages = {name for header in of_packages for name in re.findall(r'"(npusim\w+)"', header.read_text())}
    of_kernels = (ROOT / "csrc/sim/ascendc/include/npusim_kernel.h", ROOT / "csrc/ascend/launch_timer.h")
    for_kernels = {name for header in of_kernels for name in re.findall(r" (npusim\w+)\(", header.read_text())}
    assert defined - for_packages - for_kernels == set(bindings.SIGNATURES)
