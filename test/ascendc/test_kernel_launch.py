"""A launch is work on the current stream."""

import ctypes

import pytest
import torch
from ascendc_kernels import CACHE, KERNELS, checked, kernels, reports, unchecked, unwritten
from helpers import OURS_FIRST, PROFILES_KERNELS, ours_first, run_function, runs_under

from npu_tools import ascendc, sim

pytestmark = pytest.mark.simulator


class Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int32), ("second", ctypes.c_float))


def add(x, y, z, blocks=3):
    kernels("right").add_floats[blocks](x, y, z, x.numel())


def zeros(count, dtype=torch.int32):
    return torch.zeros(count, dtype=dtype, device="npu")


@checked
@unchecked
def test_kernels_and_operators_alternate():
    x = torch.ones(10_001, device="npu")
    for _ in range(5):
        x.sub_(0.5)
        add(x, x, x)
    assert x.tolist() == [1] * 10_001


@checked
def test_an_instance_of_a_template():
    x, y = torch.randn(2, 3000).bfloat16()
    z = torch.empty_like(x, device="npu")
    kernels("right")["add<bfloat16_t>"][2](x.npu(), y.npu(), z, 3000)
    assert z.cpu().equal(x + y)
    with pytest.raises(AttributeError, match=r'add is a template.*"add<float>"'):
        kernels("right").add  # noqa: B018


@checked
def test_each_kind_of_argument():
    out = zeros(12, torch.int64)
    arguments = -3, 2**63, True, 0.1, 0.1, 0.1, Pair(4, 4.5), Pair(5, 5.5), None
    kernels("right").hypot[1](out, *arguments, tiling_key=10)
    tenths = [torch.tensor(0.1, dtype=dtype).item() for dtype in (torch.half, torch.bfloat16, torch.float)]
    assert out.cpu().view(torch.double).tolist() == [-3, 2**63, 1, *tenths, 4, 4.5, 5, 5.5, 1, 1]


@checked
def test_bad_arguments():
    kernel, x = kernels("right").add_floats, zeros(8, torch.float)
    for error, words, launch in [
        (TypeError, r"add_floats\(x, y, z, n\) takes 4 arguments, and is given 3", lambda: kernel[1](x, x, x)),
        (TypeError, "y has to be a dense tensor on the npu", lambda: kernel[1](x, x.cpu(), x, 8)),
        (TypeError, "n takes an integer, not float", lambda: kernel[1](x, x, x, 8.0)),
        (TypeError, "z takes a tensor.* not str", lambda: kernel[1](x, x, "x", 8)),
        (ValueError, "n takes an integer from 0 to 4294967295, not -1", lambda: kernel[1](x, x, x, -1)),
        (ValueError, "from 1 to 65535 blocks, not 0", lambda: kernel[0]),
        (TypeError, "number of blocks first", lambda: kernel(x, x, x, 8)),
        (RuntimeError, "not a device address", lambda: kernel[1](x, x, 4096, 8)),
        (AttributeError, "no kernel named sub. It has accumulate, add,", lambda: kernels("right").sub),
    ]:
        with pytest.raises(error, match=words):
            launch()


@checked
@unchecked
@pytest.mark.parametrize("way", range(5))
def test_blocks_wait_for_each_other(way):
    blocks = 2 if way == 4 else 40
    out = zeros(blocks)
    kernels("right").rotate[blocks](out, zeros(blocks), way)
    assert out.tolist() == [*range(2, blocks + 1), 1]


@checked
def test_a_mixed_kernel_has_two_vector_cores_in_a_block():
    out = zeros(6)
    kernels("right").mixed[3](out, zeros(3))
    assert out.tolist() == [11, 11, 51, 51, 91, 91]


@checked
def test_atomic_stores():
    for way, expected in enumerate([5, 3, -1]):
        out = zeros(8, torch.float)
        kernels("right").accumulate[5](out, way)
        assert out.tolist() == [expected] * 8
    with reports("accumulates into values that nothing has written"):
        kernels("right").accumulate[5](unwritten(8), 0)


@checked
def test_addresses_in_a_table_or_as_numbers():
    x, y = torch.arange(8.0).npu(), zeros(8, torch.float)
    kernels("right").follow_table[1](torch.tensor([x.data_ptr(), y.data_ptr()]).npu())
    assert y[:3].tolist() == [0, 2, 0]
    kernels("right").add_floats[1](x.data_ptr(), x[4:].data_ptr(), y.data_ptr(), 4)
    assert y.tolist() == [4, 6, 8, 10, 0, 0, 0, 0]


@checked
@unchecked
def test_a_graph_replays_a_launch():
    x, y, graph = torch.ones(5000, device="npu"), zeros(5000, torch.float), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        add(x, y, y)
        z = y * 2
    assert not y.any()
    for _ in range(3):
        graph.replay()
    assert z.tolist() == [6] * 5000


@checked
def test_streams_race_only_on_what_a_kernel_writes():
    x, y = torch.ones(64, device="npu"), zeros(64, torch.float)
    torch.npu.synchronize()
    with torch.npu.stream(torch.npu.Stream()):
        add(x, x, y)
    assert x.sin().sum().item() > 0
    with reports("race.*written by the Ascend C kernel add_floats.*read by aclnnSin"):
        y.sin().cpu()
    torch.npu.synchronize()


@checked
def test_a_launch_waits_behind_a_collective():
    x = torch.ones(64, device="npu")
    kernels("right"), kernels("wrong")
    torch.distributed.init_process_group("hccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    try:
        with sim.delay_collective(0.3):
            torch.distributed.all_reduce(x)
            add(x, x, x)
        assert not torch.npu.current_stream().query()
        kernels("wrong").null_pointer[2](x, x)
        with reports("crash.*block 1"):
            torch.npu.current_stream().synchronize()
        assert x.tolist() == [2] * 64
    finally:
        torch.distributed.destroy_process_group()


@checked
def test_the_profiler_shows_a_launch(client):
    x = torch.ones(64, device="npu")
    # The simulator lacks what torch_npu's own device profiler needs.
    activities = [torch.profiler.ProfilerActivity.CPU] if client == "torch_npu" else None
    with torch.profiler.profile(activities=activities) as profile:
        add(x, x, x)
    where = {event.device_type.name for event in profile.events() if event.name == "add_floats"}
    assert where == ({"CPU"} if client == "torch_npu" or not PROFILES_KERNELS else {"CPU", "NPU"})


@runs_under("--dry", clients=OURS_FIRST, slow=True, strict=False, **CACHE)
def test_a_dry_run_skips_a_launch():
    x, known = torch.ones(64, device="npu"), torch.arange(3, device="npu")
    with sim.trace() as calls:
        kernels("wrong").null_pointer[2](x, x)
        kernels("wrong").spin[2](x.data_ptr(), None)
    assert [call["kernel"] for call in calls if "kernel" in call] == ["null_pointer", "spin"]
    assert known.tolist() == [0, 1, 2]


def speak(source):
    ascendc.load(source).speak[2](torch.tensor([1.5, -2], dtype=torch.half).npu())


@pytest.mark.slow
@ours_first
def test_printing(client):
    output = run_function(speak, str(KERNELS / "right.cpp"), client=client, **CACHE).stdout
    assert output == "block 0 has 1.50\nblock 1 has -2.00\nDumpTensor: desc=7, block=1\n[1.5, -2]\n"
