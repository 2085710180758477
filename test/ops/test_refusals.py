"""What the backend does when a chip refuses a call that has no fallback, or a toolkit lacks a fused operator."""

import os

import pytest
import torch
from helpers import in_a_fresh_process, run, run_function

import npu_backend
from npu_tools import sim

pytestmark = pytest.mark.simulator


@in_a_fresh_process(NPU_SIM_CHIP="910B")
def test_copies_and_fills_of_many_dimensions_stay_on_the_device():
    x = torch.arange(3.0 * 2**10).reshape(2, 2, 3, *[2] * 8)
    order = list(reversed(range(x.dim())))

    def work(device):
        y = x.to(device, copy=True)
        results = [y.permute(order).contiguous(), y.transpose(0, 1).contiguous(), y.clone()]
        results += [y.half(), y.permute(order).long()]
        results.append(torch.empty_like(y).copy_(y[0, :, :1]))
        results.append(y.clone().fill_(2))
        y[..., 0].zero_()
        y[1, ..., :1].expand(*y.shape[1:]).fill_(7)
        return [*results, y, y.permute(order)[..., 1]]

    torch.testing.assert_close([y.cpu() for y in work("npu")], work("cpu"), rtol=0, atol=0)

    os.environ["NPU_BACKEND_REFUSALS"] = "error"
    with pytest.raises(RuntimeError, match=r"161002.*8"):
        x.npu().permute(order).contiguous()


@pytest.mark.parametrize("chip", ["910B", "910A", "310P"])
def test_every_dtype_can_be_copied_filled_and_cast(chip):
    def program():
        dtypes = [
            torch.bool,
            torch.uint8,
            torch.int16,
            torch.uint16,
            torch.uint32,
            torch.uint64,
            torch.float8_e5m2,
            torch.bfloat16,
            torch.float32,
            torch.float64,
            torch.complex64,
            torch.complex128,
        ]

        def same(on_npu, on_cpu):
            return torch.equal(on_npu.cpu().to(torch.complex128), on_cpu.to(torch.complex128))

        tensors = [torch.arange(6).reshape(2, 3).to(dtype) for dtype in dtypes]
        for x in tensors:
            assert same(x.npu().clone(), x) and same(x.npu().t().contiguous(), x.t()), x.dtype
            y = x.npu()
            y[:, 1].fill_(1), y[:, 2].zero_()
            assert same(y, torch.tensor([[0, 1, 0], [3, 1, 0]]).to(x.dtype)), x.dtype

        os.environ["NPU_BACKEND_FALLBACK"] = "allow"
        for x in tensors:
            for dtype in dtypes:
                out = torch.zeros(2, 4, dtype=dtype).npu()[:, ::2]
                assert same(out.copy_(x.npu()[:, :2]), x[:, :2].to(dtype)), (x.dtype, dtype)

    run_function(program, NPU_SIM_CHIP=chip)


def test_fused_operators_on_an_older_toolkit(tmp_path):
    def program():
        torch.manual_seed(0)
        x, cos, sin, dy = (torch.randn(1, 2, 32, 64).half().npu().requires_grad_() for _ in range(4))
        mask, ops = (torch.rand(1, 1, 32, 64) < 0.3).npu(), torch.ops.npu
        with sim.trace() as calls:
            ys = [ops.npu_rotary_mul(x, cos, sin), ops.npu_fast_gelu(x), ops.npu_scaled_masked_softmax(x, mask, 0.5)]
            results = [t.detach().cpu() for y in ys for t in (y, *torch.autograd.grad(y, x, dy))]
        newer = {"aclnnFastGelu", "aclnnFastGeluBackward", "aclnnScaledMaskedSoftmaxBackward"}
        launched = newer & {call["call"] for call in calls}
        if "NPU_SIM_CANN" in os.environ:
            assert not launched
            torch.testing.assert_close(results, torch.load("results.pt"))
        else:
            assert launched == newer
            torch.save(results, "results.pt")

    run_function(program, cwd=tmp_path, NPU_SIM_CANN=None)
    run_function(program, cwd=tmp_path, NPU_SIM_CANN="8.2.RC1", NPU_BACKEND_REFUSALS="error")


def test_which_statuses_of_the_first_phase_are_refusals(tmp_path):
    library = tmp_path / "op_api/lib/libcust_opapi.so"
    library.parent.mkdir(parents=True)
    (tmp_path / "tanh.c").write_text(
        '#include <stdlib.h>\nint aclnnTanhGetWorkspaceSize() { return atoi(getenv("STATUS")); } void aclnnTanh() {}'
    )
    run("cc", "-shared", "-fPIC", tmp_path / "tanh.c", "-o", library)

    def program():
        x = torch.ones(2)
        for status, refusals, falls_back in [
            (161002, "", True),
            (561103, "", True),
            (561002, "", True),
            (161001, "", False),
            (561000, "", False),
            (561103, "error", False),
        ]:
            os.environ.update(STATUS=str(status), NPU_BACKEND_REFUSALS=refusals)
            npu_backend.reset_fallback_counts()
            if falls_back:
                assert torch.equal(x.npu().tanh().cpu(), x.tanh())
            else:
                with pytest.raises(RuntimeError, match=f"status {status}"):
                    x.npu().tanh()
            assert npu_backend.fallback_counts() == ({"aten::tanh": 1} if falls_back else {})

    run_function(program, ASCEND_CUSTOM_OPP_PATH=tmp_path, NPU_BACKEND_FALLBACK="allow")
