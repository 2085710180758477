"""The values of every collective."""

import datetime
import itertools
import os

import pytest
import torch
import torch.distributed as dist
from helpers import IS_OURS, OURS, OURS_FIRST, runs_under
from torch.distributed import ReduceOp

pytestmark = [
    runs_under("--check", clients=OURS_FIRST, ranks=2),
    runs_under(ranks=4, slow=True),
    # torch_npu says how it makes each gather.
    pytest.mark.filterwarnings("ignore:HCCL doesn't support gather"),
]


def ours_only(test):
    return runs_under("--check", clients=OURS, ranks=2)(runs_under(clients=OURS, ranks=4, slow=True)(test))


RANK, SIZE = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
RANKS = range(SIZE)
REDUCED = [torch.float32, torch.float16, torch.bfloat16, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8]
MOVED = [torch.float32, torch.bfloat16, torch.int16, torch.int64, torch.float64, torch.bool]


@pytest.fixture(scope="module", autouse=True)
def _joined(store):
    device = torch.device("npu", RANK)
    torch.npu.set_device(device)
    backend = {"device_id": device} if IS_OURS else {"backend": "hccl"}
    dist.init_process_group(**backend, store=store, rank=RANK, world_size=SIZE, timeout=datetime.timedelta(seconds=120))
    assert dist.get_backend() == "hccl"
    yield
    dist.destroy_process_group()


def part(rank, dtype=torch.float32, layout="dense", rows=2):
    """What `rank` contributes, on the CPU. The numbers are small enough to be exact in every dtype."""
    columns = 0 if layout == "empty" else 3
    return ((torch.arange(rows * columns).view(rows, columns) + rank) % 3).to(dtype)


def on_device(tensor, layout="dense"):
    if layout != "gaps":
        return tensor.npu()
    return torch.zeros(*tensor.shape, 2, dtype=tensor.dtype, device="npu")[..., 1].copy_(tensor)


def blank(like, layout="dense"):
    return on_device(torch.full_like(like, 7), layout)


def expect(actual, expected):
    if isinstance(actual, list):
        actual, expected = torch.cat([t.cpu() for t in actual]), torch.cat(expected)
    torch.testing.assert_close(actual.cpu(), expected, rtol=0, atol=0)


def reductions(dtype, layout):
    stacked = torch.stack([part(r, torch.int64, layout, 2 * SIZE) for r in RANKS])
    mine = stacked[RANK].to(dtype)
    results = {ReduceOp.SUM: stacked.sum(0), ReduceOp.PRODUCT: stacked.prod(0), ReduceOp.MAX: stacked.amax(0)}
    results[ReduceOp.MIN] = stacked.amin(0)
    if dtype.is_floating_point:
        results[ReduceOp.AVG] = stacked.sum(0) / SIZE
    for op, expected in results.items():
        expected = expected.to(dtype)
        dist.all_reduce(x := on_device(mine, layout), op)
        expect(x, expected)
        dist.reduce(x := on_device(mine, layout), SIZE - 1, op)
        if RANK == SIZE - 1 or IS_OURS:
            expect(x, expected if RANK == SIZE - 1 else mine)
        if IS_OURS or dtype not in (torch.uint8, torch.bool):
            share = expected[2 * RANK : 2 * RANK + 2]
            dist.reduce_scatter_tensor(x := blank(share, layout), on_device(mine, layout), op)
            expect(x, share)
            dist.reduce_scatter(x := blank(share, layout), [on_device(t, layout) for t in mine.split(2)], op)
            expect(x, share)


def movements(dtype, layout):
    parts = [part(r, dtype, layout) for r in RANKS]
    mine, whole = on_device(parts[RANK], layout), torch.cat(parts)
    blanks = lambda: [blank(t, layout) for t in parts]  # noqa: E731

    dist.broadcast(x := on_device(parts[RANK], layout), 1)
    expect(x, parts[1])
    dist.all_gather(xs := blanks(), mine)
    expect(xs, parts)
    dist.all_gather_into_tensor(x := blank(whole, layout), mine)
    expect(x, whole)
    dist.gather(mine, xs := blanks() if RANK == 1 else None, 1)
    if RANK == 1:
        expect(xs, parts)
    dist.scatter(x := blank(parts[0], layout), [on_device(t, layout) for t in parts] if RANK == 1 else None, 1)
    expect(x, parts[RANK])

    for rows in (lambda source, target: 2, lambda source, target: (source + 2 * target) % 3 + (not IS_OURS)):
        outgoing = [part(RANK + 2 * r, dtype, layout, rows(RANK, r)) for r in RANKS]
        incoming = [part(r + 2 * RANK, dtype, layout, rows(r, RANK)) for r in RANKS]
        dist.all_to_all(xs := [blank(t, layout) for t in incoming], [on_device(t, layout) for t in outgoing])
        expect(xs, incoming)
        splits = [len(t) for t in incoming], [len(t) for t in outgoing]
        dist.all_to_all_single(x := blank(torch.cat(incoming), layout), on_device(torch.cat(outgoing), layout), *splits)
        expect(x, torch.cat(incoming))

    x = blank(parts[0], layout)
    for step in range(2):
        dist.send(mine, RANK ^ 1) if (RANK + step) % 2 else dist.recv(x, RANK ^ 1)
    expect(x, parts[RANK ^ 1])
    x = blank(parts[0], layout)
    ring = [dist.P2POp(dist.isend, mine, (RANK + 1) % SIZE), dist.P2POp(dist.irecv, x, (RANK - 1) % SIZE)]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    expect(x, parts[(RANK - 1) % SIZE])


@pytest.mark.parametrize("dtype", [*REDUCED, torch.bool], ids=str)
def test_reductions(dtype):
    reductions(dtype, "dense")


@pytest.mark.parametrize("dtype", MOVED, ids=str)
def test_movements(dtype):
    movements(dtype, "dense")


# torch_npu refuses gaps, and complex numbers in some collectives.
@ours_only
@pytest.mark.parametrize("layout", ["empty", "gaps"])
@pytest.mark.parametrize("dtype", [*REDUCED, torch.bool], ids=str)
def test_reductions_in_other_layouts(dtype, layout):
    reductions(dtype, layout)


@ours_only
@pytest.mark.parametrize(
    ("dtype", "layout"),
    [(torch.complex64, "dense"), *itertools.product([*MOVED, torch.complex64], ["empty", "gaps"])],
    ids=str,
)
def test_movements_in_other_layouts_and_dtypes(dtype, layout):
    movements(dtype, layout)


def test_objects():
    dist.all_gather_object(gathered := [None] * SIZE, {"rank": "x" * RANK})
    assert gathered == [{"rank": "x" * r} for r in RANKS]
    dist.broadcast_object_list(shared := [RANK, "text"], 1)
    assert shared == [1, "text"]
    dist.scatter_object_list(mine := [None], [[r] * r for r in RANKS], 0)
    assert mine == [[RANK] * RANK]


def test_overlapping_groups():
    """Ranks start collectives on two groups in opposite orders, which a blocking implementation cannot finish."""
    groups = [dist.new_group(), dist.new_group()]
    for group in groups:
        dist.barrier(group, device_ids=[RANK])
    tensors = [torch.full((1000,), float(i + 1), device="npu") for i in range(2)]
    works = [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in (RANK % 2, 1 - RANK % 2)]
    for work in works:
        work.wait()
    expect(tensors[0] + tensors[1], torch.full((1000,), 3.0 * SIZE))

    odd = dist.new_group(list(RANKS[1::2]))
    if RANK % 2:
        dist.all_reduce(x := torch.tensor([RANK], device="npu"), group=odd)
        assert x.item() == sum(RANKS[1::2])


def test_futures_and_lifetimes():
    future = dist.all_reduce(torch.ones(3, device="npu"), async_op=True).get_future()
    expect(future.then(lambda done: done.value()[0] * 2).wait(), torch.full((3,), 2.0 * SIZE))
    # The input is dropped at once, and its memory must not go to the next tensor while the collective is waiting.
    work = dist.all_gather_into_tensor(x := torch.empty(SIZE, device="npu"), torch.ones(1, device="npu"), async_op=True)
    scribbles = [torch.full((1,), -1.0, device="npu") for _ in range(8)]
    work.wait()
    expect(x, torch.ones(SIZE))
    assert work.is_completed() and scribbles


@ours_only
@pytest.mark.filterwarnings("ignore:`torch.distributed.all_gather_coalesced` will be deprecated")
def test_coalescing():
    total = float(sum(RANKS))
    with dist._coalescing_manager():
        for x in (xs := [torch.full((n,), RANK, device="npu", dtype=t) for n, t in ((1, torch.half), (2, torch.half))]):
            dist.all_reduce(x)
    assert [x.tolist() for x in xs] == [[total], [total] * 2]
    with dist._coalescing_manager():
        for x in (xs := [torch.empty(SIZE * n, device="npu") for n in (1, 2)]):
            dist.all_gather_into_tensor(x, torch.full((len(x) // SIZE,), float(RANK), device="npu"))
    assert [x.tolist() for x in xs] == [list(RANKS), sorted([*RANKS] * 2)]
    with dist._coalescing_manager():
        for y, x in zip(ys := [torch.empty(n, device="npu") for n in (1, 2)], xs, strict=True):
            dist.reduce_scatter_tensor(y, x)
    assert [y.tolist() for y in ys] == [[RANK * SIZE], [RANK * SIZE] * 2]
    lists = [[torch.empty(n, device="npu") for n in (1, 2)] for _ in RANKS]
    dist.all_gather_coalesced(lists, [torch.full((n,), float(RANK), device="npu") for n in (1, 2)])
    assert [[t.tolist() for t in tensors] for tensors in lists] == [[[r], [r, r]] for r in RANKS]


@ours_only
def test_uneven_parts():
    uneven = [torch.full((r + 1,), float(r)) for r in RANKS]
    dist.all_gather(xs := [blank(t) for t in uneven], uneven[RANK].npu())
    expect(xs, uneven)
    dist.reduce_scatter(x := blank(uneven[RANK]), [t.npu() for t in uneven])
    expect(x, uneven[RANK] * SIZE)


@ours_only
def test_reductions_that_hccl_lacks():
    total = float(sum(RANKS))
    dist.all_reduce(x := torch.tensor([RANK * 1j + 1], device="npu"))
    assert x.item() == total * 1j + SIZE
    dist.all_reduce(x := torch.tensor([RANK + 0.0], device="npu"), dist._make_nccl_premul_sum(0.5))
    assert x.item() == total / 2
    dist.all_reduce(norm := torch.tensor(1 + 2**-40, dtype=torch.float64, device="npu"))
    assert norm.item() == SIZE * (1 + 2**-40)


@ours_only
def test_bad_calls():
    x = torch.ones(1, device="npu")
    for cause, call in {
        "cannot reduce float64": lambda: dist.all_reduce(x.double()),
        "no bitwise": lambda: dist.all_reduce(x.int(), ReduceOp.BAND),
        "ranks' parts": lambda: dist.all_gather_into_tensor(x, x),
        "do not divide": lambda: dist.all_to_all_single(x, x),
        "works on npu": lambda: dist.all_reduce(x.to(f"npu:{(RANK + 1) % SIZE}")),
    }.items():
        with pytest.raises((TypeError, ValueError), match=cause):
            call()


@ours_only
def test_a_group_with_gloo_for_the_cpu():
    mixed = dist.new_group(backend="cpu:gloo,npu:hccl")
    for device in ("cpu", "npu"):
        dist.all_reduce(x := torch.ones(1, device=device), group=mixed)
        assert x.item() == SIZE
