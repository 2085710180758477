"""What the alias has in common with Huawei's torch_npu. Each test runs under both, unless it says otherwise."""

import json

import pytest
import torch
from helpers import OURS, OURS_FIRST, THEIRS, assert_matches, run_function, runs_under, torch_npu

pytestmark = pytest.mark.simulator
on_a_910b = runs_under("--chip 910B", clients=OURS_FIRST)
after_transfer = runs_under(clients=OURS_FIRST, strict=False, fresh=True)


@on_a_910b
def test_autocast_to_float32():
    x = torch.full((2, 2), 300, dtype=torch.float16).npu()
    with torch.autocast("npu", dtype=torch.float32):
        assert torch.npu.is_autocast_enabled() and torch.npu.get_autocast_dtype() == torch.float32
        assert_matches(x @ x, torch.full((2, 2), 180000.0))


@on_a_910b
def test_attention_is_laid_out_by_head():
    q = torch.randn(1, 8, 2, 64).transpose(1, 2)
    expected = torch.nn.functional.scaled_dot_product_attention(q, q, q)
    q = q.npu()
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            result = torch.nn.functional.scaled_dot_product_attention(q, q, q)
        assert result.is_contiguous() and not expected.is_contiguous()
        assert_matches(result, expected)


@on_a_910b
def test_results_are_contiguous():
    x = torch.randn(3, 4).t()
    for call in (lambda x: x + 1, torch.relu, torch.sin, lambda x: x > 0, lambda x: x.flip(0), lambda x: x.nonzero()):
        result = call(x.npu())
        assert result.is_contiguous() and not call(x).is_contiguous()
        assert_matches(result, call(x))
    assert x.npu().clone().stride() == x.stride()


@runs_under("--chip 910B", clients=OURS, fresh=True)
@pytest.mark.slow
def test_compiled_code_has_the_results_that_it_planned_for():
    def function(x):
        pooled = torch.nn.functional.adaptive_max_pool3d(x[None, None], (1, 2, 2))
        return (x.t().sin() + 1).t().reshape(-1) * pooled.sum()

    x = torch.randn(3, 4, requires_grad=True)
    result, expected = torch.compile(function)(x.npu()), function(x)
    assert_matches(result, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), x) for each in (result, expected)))


@on_a_910b
def test_pooling_in_three_dimensions_gives_int32_indices():
    x = torch.randn(1, 2, 4, 4, 4, requires_grad=True)
    for pool in (torch.nn.MaxPool3d(2, return_indices=True), torch.nn.AdaptiveMaxPool3d(2, return_indices=True)):
        (values, indices), (expected, expected_indices) = pool(x.npu()), pool(x)
        assert_matches(indices, expected_indices.int())
        torch.testing.assert_close(*(torch.autograd.grad(each.sum(), x) for each in (values, expected)))


@on_a_910b
def test_two_vectors_of_integers_have_only_a_dot_product():
    x = torch.arange(3, dtype=torch.int32).npu()
    assert torch.dot(x, x).item() == 5
    with pytest.raises(RuntimeError, match="int32"):
        (x @ x).item()


@on_a_910b
def test_logsumexp_takes_float64():
    x = torch.tensor([[1, 2], [-torch.inf, -torch.inf]], dtype=torch.float64)
    assert_matches(x.npu().logsumexp(1), x.logsumexp(1))


def test_only_indices_that_the_program_asks_for_are_a_warning(tmp_path):
    def program():
        x = torch.randn(1, 2, 4, 4).npu().requires_grad_()
        (torch.max_pool2d(x, 2).sum() + torch.max_pool1d(x[0], 2).sum()).backward()
        torch.nn.functional.max_pool2d(x, 2, return_indices=True)

    run_function(program, client="npu_backend", flags=["--chip", "910B", "--report", tmp_path / "report.json"])
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(bug["kind"], bug["severity"], bug["count"]) for bug in report["bugs"]] == [
        ("torch_npu differs", "warning", 1)
    ]


@runs_under(clients=OURS)
def test_with_no_chip_results_are_pytorchs():
    x = torch.randn(3, 4).npu().t()
    assert (x + 1).stride() == x.stride()
    assert torch.nn.functional.max_pool3d(x[None, None], 1, return_indices=True)[1].dtype == torch.int64


@runs_under(clients=OURS)
def test_with_no_chip_attention_keeps_pytorchs_layout():
    q = torch.randn(1, 8, 2, 64).npu().transpose(1, 2)
    assert torch.nn.functional.scaled_dot_product_attention(q, q, q).stride() == q.stride()


@on_a_910b
def test_its_scaler_cannot_drive_a_fused_optimizer():
    weight = torch.ones(2, device="npu", requires_grad=True)
    scaler = torch.npu.amp.GradScaler()
    scaler.scale(weight.sum()).backward()
    with pytest.raises(TypeError, match="grad_scaler"):
        scaler.step(torch.optim.AdamW([weight], fused=True))
    scaler.step(torch.optim.SGD([weight], lr=1))
    assert weight.tolist() == [0, 0]


@on_a_910b
def test_a_scale_that_is_not_dynamic_stays():
    weight = torch.ones(2, device="npu", requires_grad=True)
    scaler, optimizer = torch.npu.amp.GradScaler(4.0, growth_interval=1, dynamic=False), torch.optim.SGD([weight], lr=1)
    scaler.scale(weight.sum()).backward()
    scaler.step(optimizer)
    scaler.update()
    assert scaler.get_scale() == 4 and weight.tolist() == [0, 0]


@on_a_910b
def test_a_sparse_op_that_it_lacks_is_refused():
    x = torch.eye(3).to_sparse().npu()
    assert (-x).to_dense().sum().item() == -3
    with pytest.raises(RuntimeError, match="aten::index_select"):
        x.index_select(0, torch.tensor([0]).npu())


@runs_under("--chip 910B", clients=OURS_FIRST, fresh=True)
@pytest.mark.filterwarnings("ignore:private formats")
def test_a_tiled_weight_of_one_row_is_refused():
    def project(rows):
        weight = torch_npu.npu_format_cast(torch.ones(rows, 32, dtype=torch.bfloat16).npu(), 29)
        return torch.nn.functional.linear(torch.ones(4, 32, dtype=torch.bfloat16).npu(), weight).cpu()

    torch.npu.config.allow_internal_format = True
    assert project(16).unique().tolist() == [32]
    with pytest.raises(RuntimeError, match="FRACTAL_NZ weight of one row"):
        project(1)


def test_a_cast_to_float64_is_a_warning_with_a_chip_named(tmp_path):
    def program():
        assert torch.ones(2).npu().double().dtype == torch.float64
        torch.ones(2).to("npu", torch.float64)  # this one torch_npu keeps

    for flags, count in ((["--chip", "910B"], 1), ([], 0)):
        run_function(program, client="npu_backend", flags=[*flags, "--report", tmp_path / "report.json"])
        report = json.loads((tmp_path / "report.json").read_text())
        found = [(bug["kind"], bug["severity"], bug["count"]) for bug in report["bugs"]]
        assert found == [("torch_npu differs", "warning", 1)] * count and report["verdict"] == "pass"


@runs_under(clients=THEIRS)
def test_the_record_of_its_kernels_is_current():
    from npu_tools._alias import wheel_kernels

    if not torch.__version__.startswith("2.13."):
        pytest.skip("the record is that of torch_npu 2.13")
    assert wheel_kernels.measure() == json.loads(wheel_kernels.RECORD.read_text())


@on_a_910b
@pytest.mark.filterwarnings("ignore:the alias has no expandable")
def test_names_for_verl_and_torchtitan():
    from torch_npu.npu import mstx
    from torch_npu.utils import patch_getenv

    assert mstx.mstx_range("twice")(lambda x: 2 * x)(2) == 4 and patch_getenv._orig_getenv("PATH")
    torch.npu.ipc_collect()
    torch.npu.memory._set_allocator_settings("expandable_segments:False")
    with pytest.raises(ValueError, match="perhaps"):
        torch.npu.memory._set_allocator_settings("expandable_segments:perhaps")
    properties = torch.npu.get_device_properties(0)
    assert properties.major is None and len(str(properties.uuid)) == 36

    hccl = torch_npu._C._distributed_c10d.ProcessGroupHCCL
    options = hccl.Options()
    options.hccl_config = {"hccl_buffer_size": 200}
    assert isinstance(options, torch._C._distributed_c10d.Backend.Options)  # by which a device mesh knows it
    torch.distributed.init_process_group("hccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        group = torch.distributed.new_group([0], pg_options=options)
        assert isinstance(group._get_backend(torch.device("npu")), hccl)
        assert torch_npu.distributed.reinit_process_group(group) is group
        torch.distributed.all_reduce(x := torch.ones(1).npu(), group=group)
        assert x.item() == 1
    finally:
        torch.distributed.destroy_process_group()


@runs_under(clients=OURS)
def test_mstx_ranges_reach_the_profiler():
    mstx = torch.npu.mstx
    with torch.profiler.profile() as profile:
        mstx.mark("mark")
        mstx.range_end(mstx.range_start("range"))
        assert [mstx.range_push("outer"), mstx.range_push("inner"), mstx.range_pop(), mstx.range_pop()] == [0, 1, 1, 0]
    assert {"mark", "range", "outer", "inner"} <= {event.name for event in profile.events()}
    assert mstx.range_pop() == -1
    assert torch.npu.get_device_properties(0).uuid != torch.npu.get_device_properties(1).uuid


@after_transfer
@pytest.mark.filterwarnings("ignore")
def test_autocast_after_transfer_to_npu():
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    class InFloat32(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return x * 1

    with torch.autocast("cuda", torch.bfloat16):
        assert torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") == torch.bfloat16
        assert InFloat32.apply(torch.ones(2).half().cuda()).dtype == torch.float32
        torch.set_autocast_enabled(False)
        assert not torch.is_autocast_enabled("npu")


@runs_under("--chip 910B", clients=OURS, fresh=True)
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_compile_after_transfer_to_npu():
    from torch_npu.contrib import transfer_to_npu  # noqa: F401

    def loss(x):
        q = (x + torch.arange(64, device="cuda") / 64).view(1, 4, 2, 64).transpose(1, 2)
        return torch.nn.functional.scaled_dot_product_attention(q, q, q).transpose(1, 2).contiguous().sum()

    x = torch.randn(8, 64).cuda().requires_grad_()
    results = [torch.autograd.grad(function(x), x) for function in (loss, torch.compile(loss, fullgraph=True))]
    torch.testing.assert_close(*results)


@pytest.mark.slow
def test_compile_after_transfer_to_npu_outside_a_run(tmp_path):
    def program():
        import npu_backend

        npu_backend.alias_torch_npu()
        from torch_npu.contrib import transfer_to_npu  # noqa: F401

        assert torch.compile(lambda x: x * 2 + 1)(torch.ones(2).cuda()).tolist() == [3, 3]

    run_function(program, TORCHINDUCTOR_CACHE_DIR=tmp_path)
