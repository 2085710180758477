import json
import pickle

import pytest
import torch
import torch.cuda._memory_viz as viz
from helpers import PROFILES_KERNELS, THEIRS, runs_under
from torch.profiler import ProfilerActivity, profile

BOTH = [ProfilerActivity.CPU, ProfilerActivity.PrivateUse1]
shows_kernels = pytest.mark.skipif(not PROFILES_KERNELS, reason="this torch has no headers for a profiler's plug-in")


@shows_kernels
def test_kernels_copies_and_collectives(tmp_path):
    torch.distributed.init_process_group("hccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    side = torch.npu.Stream()
    with profile(activities=BOTH, profile_memory=True) as profiled:
        x = torch.randn(256, 256).npu().requires_grad_()
        (x @ x).sum().backward()
        torch.distributed.all_reduce(x.grad)
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            x.grad.tanh().cpu()
    torch.distributed.destroy_process_group()

    kernels = {}
    for event in profiled.events():
        kernels.setdefault(event.name, []).extend(kernel.name for kernel in event.kernels)
    assert kernels["aten::mm"] == ["aclnnMm"] * 3 and kernels["c10d::allreduce_"] == ["HcclAllReduce"]
    averages = {row.key: row for row in profiled.key_averages()}
    assert averages["aten::mm"].device_time_total == pytest.approx(averages["aclnnMm"].device_time_total)
    assert averages["aten::mm"].device_time_total > 0 and averages["aten::mm"].device_memory_usage > 3 * 256 * 256 * 4
    assert all(text in profiled.key_averages().table() for text in ("Self NPU", "aclnnTanh", "Memcpy HtoD"))

    profiled.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    work = {event["name"]: event for event in events if event.get("cat") in ("kernel", "gpu_memcpy")}
    ops = {event["args"]["External id"]: event for event in events if event.get("cat") == "cpu_op"}
    assert work["aclnnMm"]["tid"] == 0 and work["aclnnTanh"]["tid"] == side.stream_id != work["HcclAllReduce"]["tid"]
    tanh = ops[work["aclnnTanh"]["args"]["External id"]]
    assert tanh["name"] == "aten::tanh" and tanh["ts"] - 1000 < work["aclnnTanh"]["ts"]
    assert work["Memcpy DtoH"]["args"]["bytes"] == 256 * 256 * 4
    assert {event["ph"] for event in events if event.get("cat") == "ac2g"} == {"s", "f"}


@shows_kernels
@pytest.mark.filterwarnings("ignore:.*Profiler clears events at the end of each cycle")  # which is counted on here
def test_long_and_repeated_traces():
    x, counts = torch.ones(4, device="npu"), []
    schedule = torch.profiler.schedule(wait=1, warmup=1, active=1, repeat=2)
    count = lambda p: counts.append(sum(event.name == "aclnnNeg" for event in p.events()))  # noqa: E731
    with profile(activities=BOTH, schedule=schedule, on_trace_ready=count) as profiled:
        for _ in range(6):
            for _ in range(1500):
                x.neg()
            profiled.step()
    with profile(activities=[ProfilerActivity.CPU]) as profiled:
        x.neg()
    count(profiled)
    assert counts == [1500, 1500, 0]


NO_TIMES = pytest.mark.xfail(torch.__version__ < "2.11", reason="its torch.profiler takes a plug-in for granted")


@pytest.mark.parametrize(
    "start",
    [
        lambda: torch.autograd.profiler.profile(use_device="npu"),
        pytest.param(lambda: profile(activities=BOTH), marks=NO_TIMES),
    ],
    ids=["autograd", "torch"],
)
def test_either_profiler_times_ops_on_the_device(start):
    x = torch.ones(256, 256, device="npu")
    with start() as profiled:
        x @ x
    assert {row.key: row for row in profiled.key_averages()}["aten::mm"].device_time_total > 0


def test_memory_summary():
    x = torch.empty(3 << 30, dtype=torch.uint8, device="npu")
    rows = torch.npu.memory_summary().splitlines()
    assert rows[2].split()[:4] == ["Allocated", "memory", "3.0", "GiB"] and "large pool" in rows[3]
    assert "pool" not in torch.npu.memory_summary(abbreviated=True)
    del x
    torch.npu.empty_cache()


def test_memory_history(tmp_path):
    def make_tensors():
        torch.empty(1000, device="npu")
        return torch.empty(40 << 20, dtype=torch.uint8, device="npu")

    torch.npu.empty_cache()
    torch.npu.memory._record_memory_history(stacks="python")
    try:
        kept = make_tensors()
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(1 << 45, device="npu")
        torch.npu.memory._dump_snapshot(tmp_path / "snapshot")
        torch.npu.memory._record_memory_history(max_entries=2, clear_history=True)
        make_tensors()
        assert len(torch.npu.memory._snapshot()["device_traces"][0]) == 2
    finally:
        torch.npu.memory._record_memory_history(None)
    snapshot = pickle.loads((tmp_path / "snapshot").read_bytes())
    trace = snapshot["device_traces"][0]
    assert [e["action"] for e in trace if e["size"] == 4000] == ["alloc", "free_requested", "free_completed"]
    assert {"segment_alloc", "oom"} <= {entry["action"] for entry in trace}
    (block,) = (b for segment in snapshot["segments"] for b in segment["blocks"] if b["address"] == kept.data_ptr())
    assert block["frames"][0]["name"] == "make_tensors"
    assert "make_tensors" in viz.memory(snapshot, format_flamegraph=str)
    assert "40.0MiB" in viz.trace(snapshot) and "total_reserved" in viz.segsum(snapshot)
    assert "Active Memory Timeline" in viz.trace_plot(snapshot)
    with pytest.raises(ValueError, match="stacks is 'cpp'"):
        torch.npu.memory._record_memory_history(stacks="cpp")


@runs_under(clients=THEIRS, slow=True)
@pytest.mark.filterwarnings("ignore:device time is not simulated")
def test_under_torch_npu_a_profile_has_the_hosts_time():
    x = torch.ones(2).npu()
    with profile() as profiled:
        x + x
    assert "aten::add" in [event.key for event in profiled.key_averages()]
