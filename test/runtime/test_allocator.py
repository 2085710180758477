import functools
import gc
import itertools

import pytest
import torch
from helpers import in_a_fresh_process
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

MIB = 2**20
DEVICE = torch.device("npu", torch.npu.device_count() - 1)


def allocate(size):
    return torch.empty(size, dtype=torch.uint8, device=DEVICE)


def stat(name):
    return torch.npu.memory_stats(DEVICE)[name]


@pytest.fixture(autouse=True, scope="module")
def _no_garbage():
    torch.npu.init()
    gc.collect()


@pytest.fixture
def stream():
    """A current stream on which nothing is cached."""
    torch.npu.empty_cache()
    with torch.npu.stream(torch.npu.Stream(DEVICE)):
        yield torch.npu.current_stream()


def test_blocks_are_padded_split_and_merged(stream):
    before = torch.npu.memory_allocated(DEVICE)
    a, b, c = allocate(480), allocate(481), allocate(1)
    assert (b.data_ptr() - a.data_ptr(), c.data_ptr() - b.data_ptr()) == (512, 1024)
    assert torch.npu.memory_allocated(DEVICE) - before == 2048
    first = a.data_ptr()
    del a, b
    assert allocate(1500).data_ptr() == first


def test_peaks_and_empty_cache(stream):
    reserved, free = torch.npu.memory_reserved(DEVICE), torch.npu.mem_get_info(DEVICE)[0]
    torch.npu.reset_peak_memory_stats(DEVICE)
    torch.npu.reset_accumulated_memory_stats(DEVICE)
    for _ in range(3):
        allocate(31 * MIB)
    assert (stat("num_device_alloc"), stat("allocation.large_pool.allocated")) == (1, 3)
    assert torch.npu.max_memory_allocated(DEVICE) - torch.npu.memory_allocated(DEVICE) == 32 * MIB
    assert torch.npu.memory_reserved(DEVICE) == torch.accelerator.memory_reserved(DEVICE.index) == reserved + 32 * MIB
    assert torch.npu.mem_get_info(DEVICE)[0] <= free - 32 * MIB
    torch.npu.empty_cache()
    assert (torch.npu.memory_reserved(DEVICE), stat("num_device_free")) == (reserved, 1)


def test_a_block_stays_on_its_stream(stream):
    address = allocate(100).data_ptr()
    with torch.npu.stream(torch.npu.Stream(DEVICE)):
        assert allocate(100).data_ptr() != address
    assert allocate(100).data_ptr() == address


def test_record_stream_delays_reuse(stream):
    other = torch.npu.Stream(DEVICE)
    x = allocate(100)
    address = x.data_ptr()
    x.record_stream(other)
    del x
    assert stat("active.all.current") == stat("allocation.all.current") + 1
    other.synchronize()
    assert allocate(100).data_ptr() == address


@pytest.mark.simulator
@in_a_fresh_process(NPU_SIM_MEMORY="64M")
def test_out_of_memory_is_survivable():
    def megabytes(count):
        return torch.empty(count << 20, dtype=torch.uint8, device="npu")

    kept = torch.ones(4, device="npu")
    megabytes(30)
    big = megabytes(50)  # fits only once the cached 30 are given back
    assert torch.npu.memory_stats()["num_device_free"] == 1
    with pytest.raises(torch.OutOfMemoryError, match=r"Tried to allocate 40.00 MiB.*capacity of 64.00 MiB"):
        megabytes(40)
    assert torch.npu.memory_stats()["num_ooms"] == 1
    small = megabytes(5)
    del big, small
    assert megabytes(40).fill_(3)[-1].item() == 3 and (kept + 1).tolist() == [2] * 4

    torch.npu.empty_cache()
    torch.npu.set_per_process_memory_fraction(0.25)
    assert torch.npu.get_per_process_memory_fraction() == 0.25
    with pytest.raises(torch.OutOfMemoryError, match=r"16.00 MiB is allowed"):
        megabytes(20)


def check_invariants(live):
    segments = [s for s in torch.npu.memory_snapshot() if s["device"] == DEVICE.index]
    blocks = [block for segment in segments for block in segment["blocks"]]
    for first, second in itertools.pairwise(segments):
        assert first["address"] + first["total_size"] <= second["address"]
    for segment in segments:
        assert not any(a["state"] == b["state"] == "inactive" for a, b in itertools.pairwise(segment["blocks"]))

    allocated = {block["address"]: block for block in blocks if block["state"] == "active_allocated"}
    assert len({tensor.data_ptr() for tensor, _ in live}) == len(live)
    for tensor, mark in live:
        assert allocated[tensor.data_ptr()]["size"] >= tensor.numel() + 32 and tensor.data_ptr() % 512 == 0
        assert tensor[0].item() == tensor[-1].item() == mark

    stats = torch.npu.memory_stats(DEVICE)
    split = [b["size"] for s in segments if len(s["blocks"]) > 1 for b in s["blocks"] if b["state"] == "inactive"]
    assert stats["reserved_bytes.all.current"] == sum(segment["total_size"] for segment in segments)
    assert stats["allocated_bytes.all.current"] == sum(block["size"] for block in allocated.values())
    assert stats["active_bytes.all.current"] == sum(b["size"] for b in blocks if b["state"] != "inactive")
    assert stats["requested_bytes.all.current"] == sum(block["requested_size"] for block in blocks)
    assert stats["inactive_split_bytes.all.current"] == sum(split)


SIZES = st.one_of(st.integers(1, 5000), st.integers(MIB - 600, MIB + 600), st.integers(MIB, 25 * MIB))
ACTIONS = st.sampled_from(["allocate", "allocate", "allocate", "free", "free", "share", "empty"])


@given(st.lists(st.tuples(ACTIONS, SIZES, st.integers(0, 1)), min_size=5, max_size=25))
def test_invariants_hold_under_random_use(steps):
    streams = [torch.npu.default_stream(DEVICE), torch.npu.Stream(DEVICE)]
    live = []
    for mark, (action, size, which) in enumerate(steps):
        if action == "allocate":
            with torch.npu.stream(streams[which]):
                live.append((allocate(size), mark))
                live[-1][0][:: max(size - 1, 1)].fill_(mark)
            streams[which].synchronize()
        elif action == "empty":
            torch.npu.empty_cache()
        elif live and action == "free":
            del live[size % len(live)]
        elif live:
            live[size % len(live)][0].record_stream(streams[which])
        check_invariants(live)
    live.clear()
    torch.npu.empty_cache()
    assert all(segment["allocated_size"] for segment in torch.npu.memory_snapshot())


@pytest.mark.parametrize("offset", [-600, -32, 0, 600])
@pytest.mark.parametrize("size", [MIB // 2, 700_000, MIB, 2 * MIB, 3 * MIB, 4 * MIB, 6 * MIB, 8 * MIB, 10 * MIB])
def test_tensors_of_one_size_reserve_little_more_than_they_need(size, offset, stream):
    torch.npu.reset_peak_memory_stats(DEVICE)
    before = torch.npu.memory_reserved(DEVICE)
    kept = [allocate(size + offset) for _ in range(200 * MIB // size)]
    assert torch.npu.memory_reserved(DEVICE) - before <= 1.3 * sum(t.nbytes for t in kept)


def test_a_lone_tensor_reserves_only_its_pages(stream):
    torch.npu.reset_peak_memory_stats(DEVICE)
    before = torch.npu.memory_reserved(DEVICE)
    allocate(2 * MIB)
    assert torch.npu.memory_reserved(DEVICE) - before <= max(4 * MIB, 0.2 * torch.npu.max_memory_allocated(DEVICE))


def moves():
    return stat("num_device_alloc") + stat("num_device_free")


@pytest.mark.parametrize("resets_peaks", [False, True])
def test_phases_that_need_different_segments_settle(resets_peaks, stream):
    def step():
        for count, size in ((64, MIB - 512), (5, 13 * MIB), (2, 31 * MIB)):
            [allocate(size) for _ in range(count)]
        if resets_peaks:
            torch.npu.reset_peak_memory_stats(DEVICE)
        return moves()

    counts = [step() for _ in range(8)]
    assert counts[3] == counts[-1]


def test_new_shapes_evict_what_a_settled_job_left(stream):
    before = torch.npu.memory_reserved(DEVICE)
    for count, size in 4 * [(64, MIB - 512), (2, 31 * MIB)]:
        [allocate(size) for _ in range(count)]
    kept = allocate(torch.npu.memory_allocated(DEVICE) + 100 * MIB)
    assert torch.npu.memory_reserved(DEVICE) - before <= 1.3 * kept.nbytes


def encoder():
    layer = nn.TransformerEncoderLayer(256, 4, 1024, 0.0, "gelu", batch_first=True)
    return nn.TransformerEncoder(layer, 4, enable_nested_tensor=False), (8, 128, 256)


def convolutions():
    pairs = itertools.pairwise([3, 32, 64, 128])
    layers = [each for a, b in pairs for each in (nn.Conv2d(a, b, 3, 2), nn.BatchNorm2d(b), nn.ReLU())]
    return nn.Sequential(*layers), (32, 3, 128, 128)


def perceptron():
    return nn.Sequential(nn.Linear(700, 1500), nn.ReLU(), nn.Linear(1500, 3000), nn.Tanh()), (300, 700)


OPTIMIZERS = {
    "adamw": torch.optim.AdamW,
    "sgd": functools.partial(torch.optim.SGD, momentum=0.9),
    "rmsprop": functools.partial(torch.optim.RMSprop, foreach=False),
}


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("make", [encoder, convolutions, perceptron])
def test_training_with_fixed_shapes_settles(make, optimizer, stream):
    before = torch.npu.memory_reserved(DEVICE)
    torch.npu.reset_peak_memory_stats(DEVICE)
    model, shape = make()
    optimizer, x = OPTIMIZERS[optimizer](model.to(DEVICE).parameters()), torch.randn(shape).to(DEVICE)
    counts = []
    for _ in range(6):
        model(x).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        counts.append(moves())
    assert counts[3] == counts[-1]
    assert torch.npu.max_memory_reserved(DEVICE) - before <= 1.3 * torch.npu.max_memory_allocated(DEVICE)
