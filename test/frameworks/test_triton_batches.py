"""Programs that run together give what they give one after another."""

import contextlib
import inspect
import random
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton_kernels import checked, ready, unchecked

extension = pytest.importorskip("triton.language.extra.cann.extension", reason="needs the simulator or triton-ascend")

pytestmark = [checked, unchecked]

LANES, SIZE = 4, 256
LOAD, STORE, ADD, MAX, EXCHANGE, SWAP = (tl.constexpr(number) for number in range(6))
ALWAYS, BY_ID, BY_VALUE, LOOP = (tl.constexpr(number) for number in range(4))


@contextlib.contextmanager
def batches(most):
    """Gives a list that tells of each attempt at a batch whether it was kept."""
    from npu_tools._triton import schedule

    kept, attempt = [], schedule.Schedule._attempt

    def spy(*arguments):
        kept.append(attempt(*arguments))
        return kept[-1]

    with mock.patch.object(schedule, "MOST_PROGRAMS", most), mock.patch.object(schedule.Schedule, "_attempt", spy):
        yield kept


@triton.jit
def access(x, number, memory, ACTION: tl.constexpr, APART: tl.constexpr, STEP: tl.constexpr, START: tl.constexpr):
    """A step of 9 stands for places that depend on the values."""
    lanes = tl.arange(0, 4)
    places = memory + (START + number * APART + (x & 3 if STEP == 9 else lanes * STEP) + 256) % 256
    mask = (lanes + number) % 5 != 0
    if ACTION == LOAD:
        x += tl.load(places, mask, other=3)
    elif ACTION == STORE:
        tl.store(places, x, mask)
    elif ACTION == ADD:
        x += tl.atomic_add(places, x, mask)
    elif ACTION == MAX:
        x += tl.atomic_max(places, x, mask)
    elif ACTION == EXCHANGE:
        x += tl.atomic_xchg(places, x, mask)
    else:
        x += tl.atomic_cas(places, x & 7, x)
    return x * 3 + 1


@triton.jit
def scripted(tensors, out, SCRIPT: tl.constexpr):
    number = tl.program_id(0) + tl.num_programs(0) * tl.program_id(1)
    x = number + tl.arange(0, 4)
    for line in tl.static_range(len(SCRIPT)):
        memory = tensors[SCRIPT[line][1]]
        if SCRIPT[line][0] == LOOP:
            for _ in range(number % 3):
                x = access(x, number, memory, *SCRIPT[line][2:])
        elif SCRIPT[line][0] == ALWAYS or (number % 3 if SCRIPT[line][0] == BY_ID else tl.sum(x) & 4) != 0:
            x = access(x, number, memory, *SCRIPT[line][2:])
    tl.store(out + number * 4 + tl.arange(0, 4), x)


def model_access(x, number, memory, action, apart, step, start):
    found = np.zeros(LANES, np.int32)
    for lane, value in enumerate(x):
        place = (start + number * apart + (value & 3 if step == 9 else lane * step)) % SIZE
        if action != SWAP and (lane + number) % 5 == 0:
            found[lane] = 3 if action == LOAD else 0
            continue
        old = memory[place]
        found[lane] = 0 if action == STORE else old
        memory[place] = [old, value, old + value, max(old, value), value, value if old == value & 7 else old][action]
    return (x + found) * 3 + 1


def model(tensors, count, script):
    """The same in plain Python."""
    out = []
    for number in range(count):
        x = np.arange(number, number + LANES, dtype=np.int32)
        for control, tensor, *rest in script:
            for _ in range([1, number % 3 != 0, int(x.sum()) & 4 != 0, number % 3][control]):
                x = model_access(x, number, tensors[tensor], *rest)
        out += x.tolist()
    return out


def views(memory):
    """The second and the third overlap."""
    return memory[:SIZE], memory[SIZE : 2 * SIZE], memory[SIZE + 4 : 2 * SIZE + 4], memory[3 * SIZE :]


def random_line(rng):
    action = rng.choice([0, 0, 0, 1, 1, 2, 3, 4, 5])
    apart, step = rng.choice([4, 4, 4, 8, 1, 0, -4]), rng.choice([1, 1, 1, 0, -1, 2, 9])
    return rng.choice([0, 0, 0, 1, 2, 3]), rng.randrange(4), action, apart, step, rng.choice([0, 0, 4, 8])


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 1500), marks=pytest.mark.slow)], ids=str)
def test_seeded_kernels_with_atomics_overlaps_and_branches(seeds):
    outcomes = []
    for seed in seeds:
        rng = random.Random(seed)
        script = tuple(random_line(rng) for _ in range(rng.randint(1, 5)))
        grid, expected = (rng.randint(2, 7), rng.randint(1, 3)), np.random.default_rng(seed).integers(8, size=4 * SIZE)
        expected = expected.astype(np.int32)
        memory, out = torch.tensor(expected).npu(), torch.zeros(LANES * grid[0] * grid[1], dtype=torch.int32).npu()
        with batches(rng.choice([5, 4096])) as kept:
            scripted[grid](views(memory), out, script)
        with np.errstate(over="ignore"):
            assert out.tolist() == model(views(expected), grid[0] * grid[1], script), (seed, script)
        assert memory.tolist() == expected.tolist(), (seed, script)
        outcomes += kept
    assert len(outcomes) / 5 < sum(outcomes) < len(outcomes) * 4 / 5


@triton.jit
def _later_if_larger(earlier, later):
    if later > earlier:
        return later
    return earlier


@triton.jit
def _linear(a, x, b, y):
    return a * b, x * b + y


@triton.jit
def everything(source, out, FEATURE: tl.constexpr):
    """`x` and `scale` differ between programs, and `same` does not."""
    number, lanes = tl.program_id(0), tl.arange(0, 16)
    square = lanes[:, None] * 16 + lanes
    x, same, scale = tl.load(source + number * 256 + square), tl.load(source + square), tl.load(source + number)
    if FEATURE == "products":
        y = tl.dot(x, same.T, tl.dot(tl.trans(x), x)) + tl.dot(same, same) * scale
    elif FEATURE == "reductions":
        y = tl.sum(x, 0) + tl.max(x.T, 1, keep_dims=True) + tl.sum(x.T) + tl.argmin(x, -1) + tl.softmax(x, 0)
    elif FEATURE == "own functions":
        y = tl.associative_scan((same, x), 1, _linear, reverse=True)[1] + tl.reduce(x, 0, _later_if_larger)
    elif FEATURE == "scans and sorts":
        y = tl.cumsum(x, 0) + tl.sort(x) + extension.sort(x, descending=True) + tl.flip(x, 0) + extension.flip(x, 0)
    elif FEATURE == "shapes":
        first, second = tl.split(tl.permute(tl.join(x, same), 1, 0, 2))
        y = first - second + tl.cat(tl.sum(x, 0), tl.sum(same, 0), True).reshape(2, 16).sum(0)
        y += tl.sum(x, 1, True).broadcast_to(16, 16)
        y += tl.full((16, 1), scale, scale.dtype) + tl.expand_dims(scale, 0) + scale[None, None]
    elif FEATURE == "indices":
        places = (x * 5).to(tl.int32) & 15
        y = tl.gather(same, places, 0) + tl.histogram(tl.ravel(places), 16, tl.ravel(same > 0))
        y += tl.load(source + places + lanes, same > 0, scale) + tl.load(source + 40 - lanes * number % 7)
    elif FEATURE == "mathematics":
        wide = x.to(tl.float32)
        y = tl.where(scale > 0, tl.exp(wide), tl.fma(scale, same, x)) + tl.clamp(x, -tl.abs(scale), tl.abs(scale))
        y += tl.rand(number, square) + tl.minimum(lanes, scale) + tl.erf(wide)
    elif FEATURE == "slices":
        part = extension.extract_slice(x, [number % 2, 0], [2, 16], [1, 1])
        y = extension.insert_slice(same, part, [3, 0], [2, 16], [1, 1]) + extension.get_element(x, [1, 2])
        y += extension.index_select_simd(source, 0, lanes + number, [64, 16], [0, 0], [16, 16])
    elif FEATURE == "block pointers":
        window = tl.make_block_ptr(source + number, (number + 9, 40), (1, 20), (-2, number * 5), (16, 16), (0, 1))
        y = tl.load(window, boundary_check=(0, 1)) + tl.load(window.advance((number, 1)), boundary_check=(1, 0))
        y += tl.make_tensor_descriptor(source, [20, 16], [16, 1], [16, 16]).load([number, 0]) + scale
    else:
        y = same
        for row in range(number, 16, 3):
            y += tl.load(source + row * 16 + lanes)
    target = tl.make_block_ptr(out, (9 * 16 - 3, 16), (16, 1), (number * 16, 0), (16, 16), (1, 0))
    tl.store(target, y.to(tl.float32), boundary_check=(0,))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "feature",
    [
        *("products", "reductions", "own functions", "scans and sorts", "shapes", "indices", "mathematics", "slices"),
        *("block pointers", "a loop over the grid"),
    ],
)
def test_the_language_gives_the_same_bits_in_any_batch(feature, dtype):
    source, results = torch.randn(9 * 256).to(dtype).npu(), []
    for most in (4096, 1, 3):
        out = torch.zeros(9 * 256).npu()
        with batches(most) as kept:
            everything[(9,)](source, out, feature)
        assert all(kept) and bool(kept) == (most > 1)
        results.append(out.cpu())
    assert torch.equal(results[0], results[1]) and torch.equal(results[0], results[2])
    assert results[0][:-48].view(-1, 16).any(1).all() and not results[0][-48:].any()


def test_a_program_waits_for_the_one_before_or_for_a_lock():
    @triton.jit
    def chain(sums, flags):
        number = tl.program_id(0)
        while tl.load(flags + number) == 0:
            pass
        tl.store(sums + number + 1, tl.load(sums + number) + number)
        tl.store(flags + number + 1, 1)

    @triton.jit
    def locked(total, lock):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total, tl.load(total) * 2 + tl.program_id(0))
        tl.atomic_xchg(lock, 0)

    sums, flags = torch.zeros(7, dtype=torch.int32).npu(), torch.tensor([1, 0, 0, 0, 0, 0, 0], dtype=torch.int32).npu()
    chain[(6,)](sums, flags)
    assert sums.tolist() == [0, 0, 1, 3, 6, 10, 15]
    locked[(4,)](sums, sums[1:])
    assert sums[0].item() == 11


def test_sums_of_floats_are_taken_in_the_order_of_the_programs():
    @triton.jit
    def kernel(values, total, STEPS: tl.constexpr):
        for step in range(STEPS):
            tl.atomic_add(total, tl.load(values + tl.program_id(0) * STEPS + step))

    values = torch.randn(120) * torch.logspace(0, 6, 120)[torch.randperm(120)]
    for steps in (1, 3):
        total = torch.zeros(1).npu()
        kernel[(120 // steps,)](values.npu(), total, steps)
        assert total.item() == np.add.accumulate(values.numpy())[-1]


def test_programs_store_through_a_table_and_through_another_dtype():
    @triton.jit
    def kernel(table, words):
        number = tl.program_id(0)
        byte = tl.load(table).to(tl.pointer_type(tl.uint8)) + 4 * (number + 1)
        tl.store(byte, tl.load(words + number) + 2)

    words = torch.zeros(6, dtype=torch.int32).npu()
    kernel[(5,)](torch.tensor([words.data_ptr()]).npu(), words)
    assert words.tolist() == [0, 2, 4, 6, 8, 10]


def test_a_failure_has_its_program_and_comes_after_the_same_stores():
    @triton.jit
    def kernel(counts, places):
        number = tl.program_id(0) + 4 * tl.program_id(1)
        tl.store(counts + number, tl.load(counts + number) + 1)
        tl.load(counts + tl.load(places + number))

    counts, places = ready(12), torch.tensor([0] * 6 + [1 << 40, 0, 0, 1 << 41, 0, 0]).npu()
    line = inspect.getsourcelines(kernel.fn)[1] + 4
    with pytest.raises(RuntimeError, match=rf"(?s)element {1 << 40} of counts.*program \(2, 1, 0\).*py:{line}\n"):
        kernel[(4, 3)](counts, places)
    assert counts.tolist() == [2] * 7 + [1] * 5


def test_each_program_prints_once_and_in_order(capsys):
    @triton.jit
    def kernel():
        print("first", tl.program_id(0))
        print("second", tl.program_id(0))

    kernel[(3,)]()
    lines = [f"pid ({number}, 0, 0) {word}: {number}" for number in range(3) for word in ("first", "second")]
    assert capsys.readouterr().out.splitlines() == lines


def test_a_batch_shrinks_for_the_large_blocks_of_a_later_branch():
    @triton.jit
    def kernel(source, out):
        if tl.program_id(0) >= 100:
            tl.store(out + tl.program_id(0), tl.sum(tl.load(source + tl.program_id(0) + tl.arange(0, 32768))))

    source, out = ready(40000), torch.zeros(1000).npu()
    tracemalloc.start()
    try:
        kernel[(1000,)](source, out)
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()
    assert out.tolist() == [0] * 100 + [32768] * 900


@pytest.mark.slow
def test_programs_that_store_more_than_can_be_undone():
    @triton.jit
    def kernel(x, STEPS: tl.constexpr):
        for _ in range(STEPS):
            places = x + tl.program_id(0) * 8192 + tl.arange(0, 8192)
            tl.store(places, tl.load(places) + 1)

    x = ready(3 * 8192)
    kernel[(3,)](x, 2500)
    assert x.unique().tolist() == [2501]
