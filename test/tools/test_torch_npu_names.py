"""The names of torch_npu that libraries look for."""

import csv
import importlib.metadata
import json
import unittest
from pathlib import Path

import pytest
import torch
from helpers import OURS_FIRST, runs_under, torch_npu

pytestmark = runs_under("--cann=8.3.RC1", clients=OURS_FIRST, strict=False)
alone = runs_under("--cann=8.3.RC1", clients=OURS_FIRST, strict=False, fresh=True)


@pytest.fixture(autouse=True)
def _in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@alone
def test_import_torch_has_loaded_it():
    """So it is on a card, and programs use these before they name torch_npu."""
    torch.npu.set_compile_mode(jit_compile=False)
    assert torch.npu.is_jit_compile_false()


def test_metadata():
    import torch_npu.version

    versions = {importlib.metadata.version(name) for name in ("torch_npu", "torch-npu", "Torch.NPU")}
    assert versions == {torch_npu.__version__, torch_npu.version.__version__} and len(versions) == 1
    assert "torch_npu" in [found.name for found in importlib.metadata.distributions()]
    assert torch.distributed.is_hccl_available() and torch_npu.distributed.is_hccl_available()
    assert torch.version.cann == torch_npu.utils.collect_env.get_cann_version()


def test_utils():
    import torch_npu.npu.utils as npu_utils

    assert npu_utils.get_soc_version() == torch.npu.get_soc_version() >= 220 and npu_utils.is_support_inf_nan()
    assert npu_utils.get_cann_version() == "8.3.RC1"
    later = {version: npu_utils._is_gte_cann_version(version) for version in ("8.2.RC1", "8.3.RC1", "8.5.0")}
    assert later == {"8.2.RC1": True, "8.3.RC1": True, "8.5.0": False}
    assert [npu_utils.npu_check_overflow(torch.tensor([x]).npu()) for x in (1.0, torch.inf)] == [False, True]
    called = []
    torch.npu._lazy_call(lambda: called.append(1))
    assert called == [1]


def test_options():
    assert (torch.npu.matmul.allow_hf32, torch.npu.conv.allow_hf32, torch.npu.aclnn.allow_hf32) == (False, True, True)
    torch.npu.matmul.allow_hf32, torch.npu.conv.allow_hf32 = True, False
    assert (torch.npu.matmul.allow_hf32, torch.npu.aclnn.allow_hf32) == (True, False)
    torch.npu.set_option({"ALLOW_MATMUL_HF32": "disable", "ACL_OP_DEBUG_LEVEL": 0})
    assert torch.npu.matmul.allow_hf32 is False
    with pytest.raises(ValueError, match=r"ACL_PRECISION_MODE.*must_keep_origin_dtype"):
        torch.npu.set_option({"ACL_PRECISION_MODE": "high"})
    with pytest.raises(TypeError, match="dict"):
        torch.npu.set_option("ACL_PRECISION_MODE")


def test_tensor_types():
    x = torch.npu.LongTensor([1, 2])
    assert (x.device.type, x.dtype, x.tolist()) == ("npu", torch.int64, [1, 2])
    assert isinstance(x, torch.npu.LongTensor) and not isinstance(x, torch.npu.IntTensor)
    assert not isinstance(x.cpu(), torch.npu.LongTensor)
    assert torch.npu.FloatTensor(2, 3).shape == (2, 3) and torch.npu.HalfTensor.dtype == torch.float16
    assert torch.ones(1).type(torch.npu.HalfTensor).type() == "torch.npu.HalfTensor"


def test_decorators():
    from torch_npu.testing.common_distributed import init_pg, skipIfUnsupportMultiNPU
    from torch_npu.testing.decorator import Dtypes, Formats, instantiate_tests

    @instantiate_tests
    class Case(unittest.TestCase):
        @Dtypes(torch.float16, torch.int32)
        @Formats(2)
        def test_it(self, device, dtype, npu_format):
            return device, dtype, npu_format

        @skipIfUnsupportMultiNPU(65)
        def test_many(self):
            raise AssertionError

    assert unittest.TestLoader().getTestCaseNames(Case) == ["test_it_float16_2", "test_it_int32_2", "test_many"]
    assert Case().test_it_int32_2() == ("npu", torch.int32, 2)
    with pytest.raises(unittest.SkipTest):
        Case().test_many()
    init_pg(file_name=Path("meeting").absolute())
    assert torch.distributed.get_backend() == "hccl"
    torch.distributed.destroy_process_group()


def test_profiler():
    api, x = torch_npu.profiler, torch.ones(2, 3).npu()
    with api.profile(
        activities=[api.ProfilerActivity.CPU, api.ProfilerActivity.NPU],
        schedule=api.schedule(wait=1, warmup=1, active=2, repeat=1),
        on_trace_ready=api.tensorboard_trace_handler("profiles", worker_name="worker", analyse_flag=False),
        experimental_config=api._ExperimentalConfig(profiler_level=api.ProfilerLevel.Level1),
        record_shapes=True,
        profile_memory=True,
    ) as running:
        running.add_metadata("model", "tiny")
        for _ in range(5):
            x.tanh()
            running.step()
    assert not hasattr(running, "key_averages")
    (directory,) = Path("profiles").glob("worker_*_ascend_pt")
    assert json.loads((directory / "profiler_metadata.json").read_text())["model"] == "tiny"
    assert json.loads((directory / "profiler_info.json").read_text())["config"]["common_config"]["record_shapes"]

    output = directory / "ASCEND_PROFILER_OUTPUT"
    assert not output.exists()
    api.profiler.analyse("profiles")
    names = [event["name"] for event in json.loads((output / "trace_view.json").read_text())]
    assert names.count("aten::tanh") == 2 and "ProfilerStep#3" in names and (output / "analyse.done").exists()
    rows = csv.DictReader((output / "operator_details.csv").read_text().splitlines())
    assert [row["Input Shapes"] for row in rows if row["Name"] == "aten::tanh"] == ["2,3"] * 2

    with api.profile() as running:
        x.exp()
    running.export_chrome_trace("trace.json")
    assert "aten::exp" in [event["name"] for event in json.loads(Path("trace.json").read_text())]


@alone
def test_transfer_to_npu():
    torch.save(torch.ones(2), "cuda")
    with pytest.warns(RuntimeWarning, match=r"torch\.jit\.script"):
        from torch_npu.contrib import transfer_to_npu  # noqa: F401

    assert torch.cuda.is_available() and torch.cuda.device_count() == torch.npu.device_count()
    model = torch.nn.Linear(2, 2).cuda()
    with torch.device("cuda"):
        in_context = torch.empty(2)
    made = [
        in_context,
        model.weight,
        torch.nn.Linear(2, 2).to(torch.device("cuda")).weight,
        torch.ones(2).cuda(),
        torch.ones(2).to("cuda"),
        torch.ones(2).new_zeros(2, device="cuda"),
        torch.randn(2, device="cuda", generator=torch.Generator("cuda")),
        torch.cuda.FloatTensor([1]),
        torch.load(Path("cuda"), map_location={"cpu": "cuda:0"}),
    ]
    assert [(str(x.device), x.is_cuda) for x in made] == [("npu:0", True)] * len(made)
    assert str(torch.zeros(1, device="cuda:1").device) == "npu:1" and not torch.zeros(1).is_cuda
    assert isinstance(torch.default_generator, torch.Generator)
    with torch.autocast("cuda"), torch.cuda.device("cuda:0"), torch.cuda.stream(torch.cuda.Stream()):
        assert model(torch.ones(1, 2, device="cuda")).dtype == torch.float16
    torch.cuda.synchronize("cuda")

    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    wrapped, scaler = (
        torch.nn.parallel.DistributedDataParallel(model, device_ids=["cuda:0"]),
        torch.cuda.amp.GradScaler(),
    )
    before, optimizer = model.bias.detach().clone(), torch.optim.SGD(model.parameters(), lr=1)
    scaler.scale(wrapped(torch.ones(1, 2, device="cuda")).sum()).backward()
    scaler.step(optimizer)
    assert torch.distributed.get_backend() == "hccl" and (before - model.bias).tolist() == pytest.approx([1, 1])
    torch.distributed.destroy_process_group()

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as running:
        assert type(running).__module__.startswith("torch_npu")
