"""When Triton is hooked, and what a kernel may do with no chip and no checks."""

import sys

import pytest
import torch
from helpers import ROOT, both_clients, run_function
from triton_kernels import copy, ready, unchecked

pytestmark = pytest.mark.simulator


@unchecked
def test_a_kernel_may_leave_a_view_but_not_the_devices_memory():
    source, target = torch.arange(8.0).npu(), ready(8)
    copy[(1,)](source[:2], target[:2], 0, 1, 8)
    assert target.tolist() == list(range(8))
    with pytest.raises(RuntimeError, match="invalid access: a load leaves its tensor"):
        copy[(1,)](source, target, -(1 << 36), 1, 8)


@unchecked
def test_a_large_block_runs():
    source, target = torch.arange(65536.0).npu(), ready(65536)
    copy[(1,)](source, target, 0, 1, 65536)
    assert torch.equal(source, target)


@unchecked
def test_float8_runs_with_no_chip_named():
    import triton
    import triton.language as tl

    @triton.jit
    def kernel(x):
        tl.store(x + tl.arange(0, 64), tl.load(x + tl.arange(0, 64)).to(tl.float8e5))

    x = torch.cat([torch.randn(62) * 300, torch.tensor([torch.nan, 3.4e38])])
    kernel[(1,)](rounded := x.npu())
    torch.testing.assert_close(rounded.cpu(), x.to(torch.float8_e5m2).float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.slow
@both_clients
def test_nothing_of_triton_is_imported_unless_it_is_used(client):
    def program():
        torch.ones(1).npu()
        assert "npu_tools._triton.launch" not in sys.modules

    run_function(program, client=client, fork=False)


@pytest.mark.slow
def test_triton_may_be_imported_before_the_backend():
    def program():
        import triton  # noqa: I001
        import npu_backend  # noqa: F401

        assert triton.runtime.driver.active.get_current_target().backend == "npu"

    run_function(program, backend=False, fork=False)


def tune_past_an_overflow():
    import triton
    from triton_kernels import add

    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (1 << 16, 64)], ["n"], cache_results=True)(add)
    x, out = torch.ones(50).npu(), torch.zeros(50).npu()
    tuned[(1,)](x, x, out, 50)
    assert out.tolist() == [2] * 50 and tuned.best_config.kwargs == {"BLOCK": 64}


@pytest.mark.parametrize("flags", [[], ["--chip", "910B"]])
def test_a_configuration_that_the_autotuner_passes_over_is_no_finding(flags, tmp_path):
    variables = {"TRITON_CACHE_DIR": tmp_path, "PYTHONPATH": ROOT / "test/frameworks"}
    result = run_function(tune_past_an_overflow, client="npu_backend", flags=flags, **variables)
    assert "PASS on a 910B" in result.stderr and list(tmp_path.glob("*/add.autotune.json"))
