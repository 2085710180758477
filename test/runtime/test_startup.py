"""Choosing a runtime, starting it, and leaving. Each case needs a process of its own."""

import importlib
import json
import os
import shutil
import sys
import traceback
from pathlib import Path

import pytest
import torch
from helpers import in_a_fresh_process, run, run_function

import npu_backend
from npu_tools import _locations

pytestmark = pytest.mark.simulator


def add():
    assert (torch.ones(2).npu() + 1).tolist() == [2, 2]


@pytest.fixture
def toolkit(tmp_path):
    return shutil.copytree(_locations.simulator(), tmp_path / "toolkit")


def replace_runtime(toolkit, source, wrapping=False):
    """Puts a library built from C source in place of the runtime's, optionally in front of the original."""
    library = toolkit / "lib64/libascendcl.so"
    original = library.with_name("libwrapped00.so")
    original.write_bytes(library.read_bytes().replace(b"libascendcl.so\0", b"libwrapped0.so\0"))
    original = original.rename(library.with_name("libwrapped0.so"))
    (toolkit / "source.c").write_text(source)
    links = ["-Wl,--no-as-needed", original, "-Wl,-rpath,$ORIGIN"] if wrapping else []
    run("cc", "-shared", "-fPIC", "-Wl,-soname,libascendcl.so", toolkit / "source.c", *links, "-o", library)


def assert_unusable(cause, **variables):
    """The device says why it cannot be used, in Python and on the command line, and the CPU still works."""

    def program():
        torch.manual_seed(0)
        torch.ones(2, requires_grad=True).sum().backward()
        with pytest.raises(RuntimeError, match=cause):
            torch.ones(2).npu() + 1

    run_function(program, **variables)


def test_a_toolkit_is_preferred(toolkit):
    def program():
        add()
        print(npu_backend.runtime(), Path("/proc/self/maps").read_text())

    output = run_function(program, ASCEND_HOME_PATH=toolkit, NPU_BACKEND_RUNTIME=None).stdout
    assert output.startswith("cann") and str(toolkit / "lib64/libopapi.so") in output
    assert str(_locations.simulator()) not in output
    assert run_function(program, ASCEND_HOME_PATH="/nowhere", NPU_BACKEND_RUNTIME="sim").stdout.startswith("sim")


def test_an_empty_toolkit_is_an_error(tmp_path):
    variables = {"ASCEND_HOME_PATH": tmp_path, "NPU_BACKEND_RUNTIME": None}
    assert_unusable(f"toolkit at {tmp_path}.*libascendcl.so", **variables)

    def program():
        with pytest.warns(match=r"libascendcl\.so"):
            assert not torch.npu.is_available()

    run_function(program, **variables)
    info = run("npu-backend", "info", status=1, **variables).stdout
    assert "cann, because ASCEND_HOME_PATH is set" in info and "libascendcl.so: cannot open" in info


def test_a_toolkit_that_lacks_a_symbol(toolkit):
    replace_runtime(toolkit, "int aclInit(const char* path) { return 0; }")
    assert_unusable(
        "aclFinalize is missing from the Ascend toolkit", ASCEND_HOME_PATH=toolkit, NPU_BACKEND_RUNTIME=None
    )


def test_a_toolkit_that_fails_to_start(toolkit):
    source = 'int aclInit(void* p) { return 507899; } const char* aclGetRecentErrMsg() { return "no driver"; }'
    replace_runtime(toolkit, source, wrapping=True)
    assert_unusable("aclInit failed with status 507899: no driver", ASCEND_HOME_PATH=toolkit, NPU_BACKEND_RUNTIME=None)


def test_a_toolkit_that_lacks_an_operator(toolkit):
    library = toolkit / "lib64/libascendcl.so"
    library.write_bytes(library.read_bytes().replace(b"aclnnAddsGetWorkspaceSize\0", b"aclnnXxxxGetWorkspaceSize\0"))

    def program():
        add()
        assert npu_backend.fallback_counts() == {"aten::add.Tensor": 1}

    result = run_function(program, ASCEND_HOME_PATH=toolkit, NPU_BACKEND_RUNTIME="cann", NPU_BACKEND_FALLBACK="warn")
    assert "neither the runtime nor any operator package has aclnnAdds" in result.stderr


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("NPU_BACKEND_RUNTIME", "gpu", "auto, cann or sim"),
        ("NPU_BACKEND_RUNTIME", "cann", "no toolkit was found"),
        ("NPU_BACKEND_FALLBACK", "never", "warn, error or allow"),
        ("NPU_SIM_DEVICES", "0", "from 1 to 64"),
        ("NPU_SIM_MEMORY", "99999999999999G", "as in 512M"),
        ("NPU_SIM_CHECK", "yes", "0 or 1"),
        ("NPU_SIM_FAULT", "allocation@x", "accepts allocation"),
        ("NPU_SIM_TRACE", "/nowhere/trace", "can be written"),
        ("ASCEND_RT_VISIBLE_DEVICES", "0,0", "from 0 to 7"),
        ("ASCEND_RT_VISIBLE_DEVICES", "0,2,1", "ascending order"),
        ("ASCEND_LAUNCH_BLOCKING", "yes", "0 or 1"),
    ],
)
def test_bad_variables(name, value, cause):
    assert_unusable(f"{name} is .*{cause}", **{name: value})


def test_variables_are_read_at_first_use(tmp_path):
    def program():
        assert torch.npu.device_count() == 4
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "1,3"
        torch.ones(3).to("npu:1")
        assert torch.npu.device_count() == 2 and torch.npu.mem_get_info()[1] == 512 << 20
        print(os.getpid())

    pid = run_function(program, NPU_SIM_DEVICES=4, NPU_SIM_MEMORY="512M", NPU_SIM_TRACE=tmp_path / "%p.jsonl").stdout
    calls = [json.loads(line) for line in (tmp_path / f"{pid.strip()}.jsonl").read_text().splitlines()]
    assert {"call": "aclrtMemcpy", "status": 0, "kind": 1, "bytes": 12} in calls
    assert calls[-1] == {"call": "aclFinalize", "status": 0}


@in_a_fresh_process()
def test_fork():
    def in_child(work):
        if os.fork() == 0:
            try:
                work()
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        assert os.wait()[1] == 0

    def refused():
        for work in (add, lambda: held[0] + 1, torch.npu.synchronize):
            with pytest.raises(RuntimeError, match=r"forked subprocess.*spawn"):
                work()
        held.clear()
        torch.manual_seed(0)

    assert torch.npu.is_available()
    torch.manual_seed(0)
    torch.npu.empty_cache()
    assert not torch.npu.is_initialized() and torch.npu.memory_allocated() == 0
    in_child(add)
    held = [torch.ones(2).npu(), torch.ones(2).pin_memory(), torch.npu.current_stream().record_event()]
    in_child(refused)
    add()


@in_a_fresh_process(fork=False)
def test_cpu_work_does_not_start_the_runtime():
    model = torch.nn.Linear(2, 2)
    model(torch.ones(2)).sum().backward()
    torch.optim.SGD(model.parameters()).step()
    assert not torch.npu.is_initialized()


def test_exit_is_quiet_with_live_objects():
    def program():
        stream = torch.npu.Stream()
        x = torch.ones(4).pin_memory().to("npu", non_blocking=True).requires_grad_()
        x.record_stream(stream)
        (x + x).backward(x)
        return x, stream, stream.record_event()

    assert run_function(program, fork=False).stderr == ""


@in_a_fresh_process(backend=False, NPU_BACKEND_RUNTIME=None)
def test_a_claimed_device():
    torch.utils.rename_privateuse1_backend("other")
    with pytest.raises(ImportError, match="already claimed by a backend named 'other'"):
        importlib.import_module("npu_backend")


@in_a_fresh_process(backend=False, NPU_BACKEND_RUNTIME=None)
def test_another_torch():
    torch.__version__ = "2.99.0"
    with pytest.raises(ImportError, match=r"built against torch 2.*but torch 2.99.0 is installed"):
        importlib.import_module("npu_backend")


def is_autoloaded(first="torch", **variables):
    def program():
        importlib.import_module(first)
        print(hasattr(importlib.import_module("torch"), "npu"))

    return run_function(program, backend=False, fork=False, **variables).stdout == "True\n"


def test_autoload_needs_a_reason(toolkit):
    assert not is_autoloaded(NPU_BACKEND_RUNTIME=None)
    assert is_autoloaded(NPU_BACKEND_RUNTIME="sim")
    assert is_autoloaded(NPU_BACKEND_RUNTIME=None, ASCEND_HOME_PATH=toolkit)
    assert is_autoloaded("npu_backend", NPU_BACKEND_RUNTIME="sim")


def test_autoload_stands_aside_for_torch_npu(tmp_path):
    (tmp_path / "torch_npu.py").touch()
    assert not is_autoloaded(NPU_BACKEND_RUNTIME="sim", PYTHONPATH=tmp_path)


def test_autoload_never_fails_the_import():
    def program():
        sys.modules["npu_backend._C"] = None
        importlib.import_module("torch")

    result = run_function(program, backend=False, fork=False, NPU_BACKEND_RUNTIME="sim")
    assert "the npu device is not registered" in result.stderr


@in_a_fresh_process(backend=False, fork=False)
def test_the_tools_do_not_import_torch():
    importlib.import_module("npu_tools._cli.main")
    importlib.import_module("npu_tools.sim")
    assert "torch" not in sys.modules


def test_info():
    info = run("npu-backend", "info", NPU_SIM_DEVICES=2, NPU_SIM_MEMORY="1G", NPU_BACKEND_RUNTIME=None).stdout
    assert "sim, because no toolkit was found" in info and "Ascend910B4 (simulated), 1 GiB" in info
