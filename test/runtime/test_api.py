"""Nothing in the tensor and storage API crashes the process."""

import signal

import pytest
import torch
from helpers import ROOT, assert_matches, run, run_python, two_devices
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
    result = run("python", ROOT / "test/programs/api_sweep.py", kind, status=None, NPU_BACKEND_FALLBACK="allow")
    last = result.stdout.splitlines()[-1]
    assert result.returncode == 0, f"{last} ended the process:\n{result.stderr}"
    assert int(last) >= working


@pytest.mark.simulator
def test_byteswap_is_explained():
    code = "torch.ones(2, device='npu').untyped_storage().byteswap(torch.float32)"
    assert "device pointer" in run_python(code, status=-signal.SIGSEGV).stderr


def test_dlpack_capsules():
    x = torch.arange(6.0).view(2, 3).npu().t()
    shared = torch.from_dlpack(torch.utils.dlpack.to_dlpack(x))
    shared.add_(1)
    assert shared.device == x.device and shared.data_ptr() == x.data_ptr()
    assert_matches(x, torch.arange(1.0, 7).view(2, 3).t())


def test_sending_tensors_between_processes(tmp_path):
    (tmp_path / "send.py").write_text("""if True:
        import torch, npu_backend

        def child(connection):
            x, host = connection.recv()
            host.add_(1)
            connection.send(x * 2)
            connection.recv()

        if __name__ == "__main__":
            context = torch.multiprocessing.get_context("spawn")
            mine, theirs = context.Pipe()
            (process := context.Process(target=child, args=(theirs,))).start()
            mine.send((torch.arange(4).npu()[1:], host := torch.zeros(1)))
            doubled = mine.recv()
            mine.send(None), process.join()
            assert doubled.is_npu and doubled.tolist() == [2, 4, 6] and host.item() == 1
    """)
    assert "copied, not shared" in run("python", tmp_path / "send.py").stderr


def test_gloo_refuses_npu_tensors():
    code = """
    import torch.distributed as dist
    dist.init_process_group("npu:gloo", store=dist.HashStore(), rank=0, world_size=1)
    for call in (lambda x: dist.all_reduce(x), lambda x: dist.isend(x, 0), lambda x: dist.irecv(x, 0)):
        with pytest.raises(RuntimeError, match="(?i)device type|hccl"):
            call(torch.ones(2, device="npu"))
    """
    run_python(code, GLOO_SOCKET_IFNAME="lo")


def test_backward_in_a_forked_child():
    code = """
    import os
    torch.set_num_threads(2)
    assert torch.npu.is_available()
    if os.fork() == 0:
        x = torch.ones(4, device="npu", requires_grad=True)
        x.square().sum().backward()
        os._exit(int(x.grad.sum().item()))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 8
    """
    run_python(code)


@two_devices
@pytest.mark.filterwarnings("ignore")
def test_what_is_missing_raises():
    x = torch.ones(2, 2, device="npu")
    assert torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged).sin().values().shape == (3, 2)
    for error, use in [
        (NotImplementedError, lambda: torch.npu.Event(interprocess=True)),
        (RuntimeError, lambda: torch.nested.nested_tensor([x, x[:1]]).sin()),
        (ValueError, x.__dlpack_device__),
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
