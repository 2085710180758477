"""The chip profiles: their data, what they refuse, and the identity and toolkit that the simulator reports."""

import ctypes
import inspect
import json
import re
import shutil
import sys

import acl
import numpy as np
import pytest
import torch
import torch.distributed as dist
from helpers import ROOT, THEIRS, both_clients, in_a_fresh_process, ours_first, run, run_function, runs_under

from npu_tools import sim
from npu_tools._simulator import bindings

pytestmark = pytest.mark.simulator

PROFILES = ROOT / "csrc/sim/chips"
RAISE_AT_ONCE = {"NPU_BACKEND_REFUSALS": "error", "TASK_QUEUE_ENABLE": 0}
# For a process that has only the C interface, and no torch in Python.
IN_C = {"backend": False, "fork": False}


# The data.


def test_every_row_names_an_operator_and_arguments_that_exist(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from chipgen.profiles import read_profiles

    source = "".join(path.read_text() for path in ROOT.glob("csrc/sim/**/*.cpp")).replace("\\\n", "")
    for macro, parameters in re.findall(
        r"#define (SIM_\w+)\(name[, .]*\)\s*SIM_FUSED_OP\(\s*name,\s*(\(.*?\),)", source
    ):
        expansion = "SIM_OP(\\1, " + parameters.replace("__VA_ARGS__", r"\2")
        source = re.sub(rf"{macro}\((acl\w+)(.*)\);", expansion, source)
    arguments = {
        name: {*re.findall(r"(\w+)\s*(?:,|$)", parameters)}
        for names, parameters in re.findall(r"SIM_\w+\(\s*((?:acl\w+,\s*)+)\((.*?)\),", source, re.DOTALL)
        for name in re.findall(r"\w+", names)
    }
    arguments |= {name: {"dtype", "reduction"} for name in ("HcclAllReduce", "HcclReduce", "HcclReduceScatter")}
    arguments["rtKernelLaunch"] = {"programs", "live_bytes", "buffer_bytes", "dtype"}
    profiles = read_profiles(PROFILES)
    for name in (name for name in profiles.operators if "::" in name):
        schema = torch._C._get_schema(*name.partition(".")[::2])
        arguments[name] = {argument.name for argument in schema.arguments}
    assert len(profiles.operators) > 200 and set(profiles.operators) <= set(arguments)
    named = {(op, name) for limit in profiles.limits for op in limit.operators for name in limit.arguments}
    assert [(op, name) for op, name in named if name not in arguments[op]] == []


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("dtypes: [floats]", "`source` is missing"),
        ("dtypes: [floats], source: [rumour]", "rumour is not one of api"),
        ("dtypes: [float33], source: [api]", "float33 is not one of floats"),
        ("dtypes: [floats], refused: [float16], source: [api]", "both accepted and refused"),
        ("rank: 4, dtypes: [floats], source: [api]", "`dtypes` is not one of"),
        ("rank: 4, chips: [950], source: [api]", "expected a list of names"),
        ("rank: 4, operators: [aclnnConv*], source: [api]", "is not the name of an operator"),
        ("require: self.dtype == 'half', accepts: a, source: [api]", "there is no dtype 'half'"),
        ("require: self.sum() > 0, accepts: a, source: [api]", "a condition cannot have `self.sum()`"),
    ],
)
def test_the_generator_rejects_a_malformed_row(row, error, tmp_path):
    shutil.copytree(PROFILES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("limits"))
    (tmp_path / "limits").mkdir()
    (tmp_path / "limits/new.yaml").write_text(f"chips: [910B]\nlimits:\n- {{operators: [aclnnNeg], {row}}}")
    result = run(sys.executable, "-B", "-m", "chipgen", tmp_path, tmp_path / "out", cwd=ROOT / "tools", status=1)
    assert "new.yaml: limit 1: " in result.stderr and error in result.stderr


# Refusals.


@in_a_fresh_process(**IN_C, NPU_SIM_CHIP="910B")
def test_limits_that_no_client_reaches():
    acl.call("aclInit", None)
    acl.call("aclrtSetDevice", 0)

    def tensors(count):
        handles = [acl.tensor(np.ones(2, np.float32))[0] for _ in range(count)]
        return acl.raw("aclCreateTensorList", handles, count, returns=ctypes.c_void_p)

    acl.launch("aclnnForeachSqrt", tensors(50), tensors(50))
    with acl.fails(561002, "has 51 tensors, but it accepts at most 50"):
        acl.plan("aclnnForeachSqrt", tensors(51), tensors(51))

    norm = acl.raw(
        "aclCreateTensorList", [acl.view(acl.upload(np.ones(1, np.float32)), [], 1)], 1, returns=ctypes.c_void_p
    )
    acl.launch("aclnnForeachNorm", tensors(1), acl.scalar(2), norm)
    with acl.fails(161002, "p is 3, but it accepts only the orders 1 and 2"):
        acl.plan("aclnnForeachNorm", tensors(1), acl.scalar(3), norm)

    def pool(format):
        x, y = (acl.view(acl.upload(np.ones(4, np.float32)), [1, 1, n, n], 4, format=format) for n in (2, 1))
        size = acl.raw("aclCreateIntArray", [1, 1], 2, returns=ctypes.c_void_p)
        acl.launch("aclnnAdaptiveAvgPool2d", x, size, y)

    pool(format=0)
    with acl.fails(161002, "only in the format NCHW"):
        pool(format=2)


@runs_under(clients=THEIRS, NPU_SIM_CHIP="910B", TASK_QUEUE_ENABLE=0)
def test_a_collective_product_has_no_bfloat16_on_a_910b():
    torch.npu.set_device(0)
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
    x = torch.full((4,), 3.0).bfloat16().npu()
    dist.all_reduce(x)
    dist.all_reduce(x.half(), dist.ReduceOp.PRODUCT)
    assert x.tolist() == [3] * 4
    with pytest.raises(RuntimeError, match="reduction is product and dtype is bfloat16"):
        dist.all_reduce(x, dist.ReduceOp.PRODUCT)


def test_with_no_chip_named_a_refused_call_runs_and_is_recorded_once_for_each_line(tmp_path):
    def program():
        x, line = torch.ones(2, dtype=torch.int16).npu(), inspect.currentframe().f_lineno
        for _ in range(3):
            assert x.neg().tolist() == [-1, -1]
        x.neg()
        x.bfloat16().abs().abs()
        print(line)

    flags = "--report", tmp_path / "report.json"
    line = int(run_function(program, client="npu_backend", flags=flags, NPU_SIM_CHIP=None).stdout)
    refused = json.loads((tmp_path / "report.json").read_text())["refused"]
    assert [(r["chips"], r["location"], r["count"], r["raised"]) for r in refused] == [
        (["910B", "910C"], f"{__file__}:{line + 2}", 3, False),
        (["910B", "910C"], f"{__file__}:{line + 3}", 1, False),
        (["910A", "310P"], f"{__file__}:{line + 4}", 1, False),
    ]


@runs_under("--chip 910B", clients=THEIRS)
def test_which_operators_have_float64():
    x = torch.tensor([[3.0, 4.0]], dtype=torch.float64).npu()
    assert torch.linalg.vector_norm(x).item() == 5
    assert torch.zeros(64, dtype=torch.float64).npu().normal_().cpu().std() > 0.5
    with pytest.raises(RuntimeError, match=r"refused by the 910B profile: .* is float64"):
        torch.mm(x, x.T)


# Identity.


@both_clients
@pytest.mark.parametrize(
    ("chip", "soc", "cores", "mebibytes", "has_bfloat16"),
    [
        ("ascend910b2", "Ascend910B2", (24, 48), 62420, True),
        pytest.param("A3", "Ascend910_9391", (20, 0), 62740, True, marks=pytest.mark.slow),
        pytest.param("910A", "Ascend910A", (30, 0), 32768, False, marks=pytest.mark.slow),
        ("310P", "Ascend310P3", (8, 0), 24576, False),
    ],
)
def test_each_chip_reports_itself(client, chip, soc, cores, mebibytes, has_bfloat16):
    def program():
        found = torch.npu.get_device_properties(0)
        assert found.name.split()[0] == soc and found.total_memory == mebibytes << 20
        if client == "torch_npu":
            assert (found.cube_core_num, found.vector_core_num) == cores
        x = torch.arange(3).npu()
        assert x.half().tolist() == [0, 1, 2]
        if has_bfloat16:
            assert x.bfloat16().tolist() == [0, 1, 2]
        else:
            with pytest.raises(RuntimeError, match=f"refused by the {chip} profile: .* is bfloat16"):
                x.bfloat16()

    run_function(program, client=client, NPU_SIM_CHIP=chip, NPU_SIM_MEMORY=None, **RAISE_AT_ONCE)


@pytest.mark.parametrize(
    ("variable", "value", "accepted"),
    [("NPU_SIM_CHIP", "911", "910B, A2, .*Ascend310P3"), ("NPU_SIM_CANN", "9", "9.0.0")],
)
def test_a_bad_value_names_its_variable_and_what_it_accepts(variable, value, accepted):
    def program():
        with acl.fails(100000, f"{variable} is '{value}'; it accepts .*{accepted}"):
            acl.call("aclInit", None)

    run_function(program, **IN_C, **{variable: value})


# Toolkits.


@ours_first
def test_an_older_toolkit_lacks_newer_operators(client):
    def program():
        dlsym = ctypes.CDLL(None).dlsym
        dlsym.restype, dlsym.argtypes = ctypes.c_void_p, [ctypes.c_void_p, ctypes.c_char_p]
        with sim.trace() as calls:
            filled = torch.ones(3).npu().index_fill_(0, torch.tensor([1]).npu(), 5)
            assert filled.tolist() == [1, 5, 1]
        version = ctypes.create_string_buffer(256)
        bindings.library().aclsysGetCANNVersion(0, version)
        print(
            version.value.decode(),
            any(call["call"] == "aclnnInplaceIndexFill" for call in calls),
            *(bool(dlsym(bindings.library()._handle, b"aclnn%sGetWorkspaceSize" % op)) for op in (b"Logit", b"Svd")),
        )

    older = run_function(program, client=client, flags=(), NPU_SIM_CANN="8.2.RC1", NPU_BACKEND_FALLBACK=None)
    assert older.stdout.split() == ["8.2.RC1", "False", "True", "False"]
    assert run_function(program, client=client, NPU_SIM_CANN=None).stdout.split() == ["9.2.0", "True", "True", "True"]


def test_a_thread_that_set_no_device_has_the_default_of_the_configuration(tmp_path):
    (tmp_path / "acl.json").write_text('{"dump": {}, "defaultDevice": {"default_device": "1"}}')

    def program():
        acl.call("aclInit", b"acl.json")
        assert acl.get("aclrtGetDevice", kind=ctypes.c_int32) == 1

    run_function(program, **IN_C, cwd=tmp_path)
