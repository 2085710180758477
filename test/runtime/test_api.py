"""Nothing in the tensor and storage API crashes the process."""

import os

import pytest
import torch
import torch.distributed as dist
from helpers import (
    ROOT,
    assert_matches,
    forked_python,
    in_a_fresh_process,
    run,
    two_devices,
)
from torch.testing._internal.optests import OpCheckError


@pytest.mark.parametrize(
    ("kind", "working"),
    {
        "float": 450,
        "integer": 380,
        "complex": 330,
        "coo": 210,
        "csr": 160,
        "quantized": 160,
        "storage": 45,
        "typed storage": 45,
    }.items(),
)
def test_each_method_works_or_raises(kind, working):
    result = run(*forked_python(), ROOT / "test/programs/api_sweep.py", kind, status=None, NPU_BACKEND_FALLBACK="allow")
    last = result.stdout.splitlines()[-1]
    assert result.returncode == 0, f"{last} ended the process:\n{result.stderr}"
    assert int(last) >= working


def test_byteswap_is_explained():
    x = torch.ones(2, dtype=torch.int16, device="npu")
    with pytest.raises(RuntimeError, match="only in the host's memory"):
        x.untyped_storage().byteswap(x.dtype)
    (copy := x.cpu()).untyped_storage().byteswap(x.dtype)
    assert copy.tolist() == [256, 256]


@pytest.mark.parametrize("export", [torch.utils.dlpack.to_dlpack, lambda x: x], ids=["capsule", "tensor"])
def test_dlpack_capsules(export):
    x = torch.arange(6.0).view(2, 3).npu().t()
    shared = torch.from_dlpack(export(x))
    shared.add_(1)
    assert shared.device == x.device and shared.data_ptr() == x.data_ptr()
    assert_matches(x, torch.arange(1.0, 7).view(2, 3).t())


def test_sending_tensors_between_processes():
    assert run(*forked_python(), ROOT / "test/programs/sending_tensors.py").stderr == ""


@in_a_fresh_process(GLOO_SOCKET_IFNAME="lo")
def test_gloo_refuses_npu_tensors():
    dist.init_process_group("npu:gloo", store=dist.HashStore(), rank=0, world_size=1)
    for call in (lambda x: dist.all_reduce(x), lambda x: dist.isend(x, 0), lambda x: dist.irecv(x, 0)):
        with pytest.raises(RuntimeError, match=r"(?i)device type|hccl"):
            call(torch.ones(2, device="npu"))


@in_a_fresh_process()
def test_backward_in_a_forked_child():
    torch.set_num_threads(2)
    assert torch.npu.is_available()
    if os.fork() == 0:
        x = torch.ones(4, device="npu", requires_grad=True)
        x.square().sum().backward()
        os._exit(int(x.grad.sum().item()))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 8


@two_devices
@pytest.mark.filterwarnings("ignore")
def test_what_is_missing_raises():
    x = torch.ones(2, 2, device="npu")
    assert torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged).sin().values().shape == (3, 2)
    for error, use in [
        (RuntimeError, lambda: torch.nested.nested_tensor([x, x[:1]]).sin()),
        (AttributeError, lambda: torch.nn.DataParallel(torch.nn.Linear(2, 2).npu())(x)),
        (
            OpCheckError,
            lambda: torch.library.opcheck(
                torch.ops.aten.sin.default, (x.requires_grad_(),), test_utils="test_autograd_registration"
            ),
        ),
    ]:
        with pytest.raises(error):
            use()
