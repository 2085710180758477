"""What a card's compiler refuses, and the nearest kernels that it takes."""

import inspect
import json

import pytest
import torch
import triton
import triton.language as tl
from helpers import OURS_FIRST, ROOT, run_function, runs_under
from triton_kernels import add, checked, copy, hold, ready  # noqa: F401

pytestmark = pytest.mark.simulator

KIB = 256  # elements of float32


def line_of(kernel, offset):
    return f"{kernel.fn.__code__.co_filename}:{inspect.getsourcelines(kernel.fn)[1] + offset}"


def overflows(pattern=""):
    return pytest.raises(triton.OutOfResources, match=f"refused by the 910B profile: .*{pattern}.*ub overflow")


@triton.jit
def chain(x, out, N: tl.constexpr, KEEP: tl.constexpr):
    lanes = tl.arange(0, N)
    first = tl.load(x + lanes, lanes < N)
    unused = first * 2  # noqa: F841
    second = tl.exp(first.reshape(2, N // 2).T.T.reshape(N) + lanes * 0) - 1
    tl.store(out + lanes, second + first if KEEP else second)


@checked
def test_blocks_that_are_live_together_are_added_up():
    x, out = ready(192 * KIB), torch.zeros(192 * KIB).npu()
    blocks = f"fp32\\[{97 * KIB}\\] from {line_of(chain, 3)}; fp32\\[{97 * KIB}\\] from {line_of(chain, 5)}"
    for _ in range(2):
        with overflows(f"chain needs at least {194 << 10} bytes at once, in a buffer of 196608 .*{blocks}"):
            chain[(3,)](x, out, 97 * KIB, True)
    assert not out.any()
    chain[(3,)](x, out, 96 * KIB, True)
    chain[(3,)](x, out, 192 * KIB, False)
    torch.testing.assert_close(out, x.expm1())


@checked
def test_offsets_are_free_even_if_they_come_from_loaded_indices():
    @triton.jit
    def lookup(table, indices, out):
        rows, columns = tl.arange(0, 8), tl.arange(0, 4096)
        offsets = tl.load(indices + rows)[:, None] * 4096 + columns
        tl.store(out + rows[:, None] * 4096 + columns, tl.load(table + offsets, offsets >= 0))

    table, out = torch.randn(8, 4096).npu(), torch.zeros(8, 4096).npu()
    lookup[(1,)](table, torch.arange(7, -1, -1).npu(), out)
    assert torch.equal(out, table.flip(0))


@checked
def test_a_branch_that_a_later_launch_takes_is_judged():
    @triton.jit
    def kernel(x, start):
        if tl.program_id(0) == start:
            copy(x, x, -start * 65536, 1, 65536)

    x = ready(65536)
    kernel[(100,)](x, -1)
    with overflows("262144"):
        kernel[(100,)](x, 80)


@triton.jit
def logits(a, b, out, M: tl.constexpr, N: tl.constexpr, ENTROPY: tl.constexpr):
    rows, columns, steps = tl.arange(0, M)[:, None], tl.arange(0, N)[:, None], tl.arange(0, 32)
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, 64, 32):
        total += tl.dot(tl.load(a + rows * 64 + start + steps), tl.load(b + columns * 64 + start + steps).T)
    if ENTROPY:
        weights = tl.exp(total - tl.max(total, 1)[:, None])
        tl.store(out + rows, (tl.sum(weights * total, 1) / tl.sum(weights, 1))[:, None])
    else:
        tl.store(out + rows * N + columns.T, total.to(tl.float16))


@checked
def test_a_product_counts_only_once_a_vector_core_has_it():
    a, out = torch.ones(256, 64).half().npu(), torch.zeros(128 * 256).half().npu()
    logits[(1,)](a, a, out, 128, 256, False)
    logits[(1,)](a, a, out, 32, 64, True)
    assert out.unique().tolist() == [64]
    with overflows(r"fp32\[128, 256\]"):
        logits[(1,)](a, a, out, 128, 256, True)


@checked
def test_two_vector_cores_share_the_blocks_of_a_kernel_with_products():
    @triton.jit
    def states(x, COUNT: tl.constexpr):
        places = x + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)
        block = tl.load(places)
        kept = [tl.dot(block, block) * scale for scale in (1, 2, 3, 4, 5, 6, 7)]
        for index in tl.static_range(COUNT):
            tl.store(places, kept[index])

    states[(1,)](x := ready(128, 128), 6)
    assert x.unique().tolist() == [128 * 6]
    with overflows(f"at least {7 * 32 << 10} bytes"):
        states[(1,)](x, 7)
    states[(1,)](x, 7, tile_mix_vector_loop=2)


def launch_three_streams():
    from triton_kernels import ready

    @triton.jit
    def stream(x, count, N: tl.constexpr):
        for start in range(0, count, N):
            tl.store(x + start + tl.arange(0, N), tl.load(x + start + tl.arange(0, N)))

    x = ready(256 * KIB)
    stream[(1,)](x, 128 * KIB, 64 * KIB)
    stream[(1,)](x, 256 * KIB, 128 * KIB, multibuffer=False)
    stream[(1,)](x, 256 * KIB, 128 * KIB)
    tuned = triton.autotune([triton.Config({"N": size * KIB}) for size in (128, 64)], [])(stream)
    tuned[(1,)](x, 256 * KIB)
    assert tuned.best_config.kwargs == {"N": 64 * KIB}


def overflow_twice():
    from triton_kernels import copy, ready

    x = ready(256 * KIB)
    out = torch.zeros_like(x)
    for _ in range(2):
        copy[(1,)](x, out, 0, 1, 256 * KIB)
    assert out.all()


def report_of(function, tmp_path, *flags, status=0):
    flags = [*flags, "--report", tmp_path / "report.json"]
    run_function(function, client="npu_backend", flags=flags, status=status, PYTHONPATH=ROOT / "test/frameworks")
    return json.loads((tmp_path / "report.json").read_text())


def test_double_buffering_is_a_warning(tmp_path):
    report = report_of(launch_three_streams, tmp_path, "--chip", "910B")
    (bug,) = report["bugs"]
    assert (report["verdict"], bug["severity"], bug["count"]) == ("pass", "warning", 1)
    assert "262144 bytes of an on-chip buffer of 196608" in bug["reason"]
    assert f"fp32[32768] from {__file__}:" in bug["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--chip", "910C", "--keep-going"]], ids=str)
def test_an_overflow_that_is_let_through_is_a_finding(flags, tmp_path):
    report = report_of(overflow_twice, tmp_path, *flags, status=int(bool(flags)))
    assert report["verdict"] == "fail" and [refusal["count"] for refusal in report["refused"]] == [2]


@checked
def test_float64_and_float8_are_refused_where_they_are_used():
    @triton.jit
    def through(x, unused, DTYPE: tl.constexpr):
        tl.store(x + tl.arange(0, 4), (tl.load(x + tl.arange(0, 4)) * 2).to(DTYPE))

    @triton.jit
    def scalar(x):
        tl.load(x)

    x = ready(4)
    doubles = triton.reinterpret(x, tl.float64)
    for dtype in (tl.uint32, tl.bfloat16):
        through[(1,)](x, doubles, dtype)
    assert x.tolist() == [4] * 4
    for name, dtype in [("float64", tl.float64), ("float8", tl.float8e5)]:
        with pytest.raises(RuntimeError, match=f"through has {name} at {line_of(through, 2)}, .*triton_api"):
            through[(1,)](x, x, dtype)
    with pytest.raises(RuntimeError, match="scalar has float64"):
        scalar[(1,)](doubles)


@triton.jit
def padded(x, out, counts, USE: tl.constexpr):
    lanes = tl.arange(0, 8)
    mask = lanes < tl.load(counts + tl.program_id(0))
    values = tl.load(x + lanes, mask, care_padding=False)
    if USE == "masked":
        tl.atomic_add(out, tl.sum(tl.where(mask, values, 0)))
        tl.store(out + 1 + lanes, values, mask)
    elif USE == "sum":
        tl.atomic_add(out, tl.sum(values))
    elif USE == "max":
        tl.atomic_add(out, tl.max(values))
    else:
        for _ in range(tl.sum(values.to(tl.int32, bitcast=True) != 0) << 20):
            break


@checked
def test_padding_that_nothing_cares_for_is_unwritten():
    counts, out = torch.tensor([8, 8, 5, 8]).npu(), torch.zeros(9).npu()
    padded[(4,)](ready(8), out, counts, "masked")
    assert out.tolist() == [29] + [1] * 8
    for use, offset in [("sum", 9), ("max", 11), ("bound", 13)]:
        padded[(2,)](ready(8), out, counts, use)
        place = rf"program \(2, 0, 0\) .* at {line_of(padded, offset)}, after the load at {line_of(padded, 4)}"
        with pytest.raises(RuntimeError, match=f"(?s)uninitialized: .*care_padding=False.*{place}"):
            padded[(4,)](ready(8), out, counts, use)


@runs_under("", "--check --keep-going", clients=OURS_FIRST, strict=False, slow=True)
def test_padding_is_zeros_in_every_mode():
    out = torch.zeros(9).npu()
    padded[(4,)](ready(8), out, torch.tensor([8, 8, 5, 8]).npu(), "sum")
    assert out[0].item() == 29


@checked
def test_the_autotuner_tries_once_what_differs_only_for_a_gpu():
    launches = []
    configs = [
        triton.Config({"BLOCK": size}, num_warps=warps, num_stages=warps, pre_hook=launches.append)
        for size in (65536, 32, 64)
        for warps in (1, 2, 4)
    ]
    tuned, x = triton.autotune(configs, key=["n"])(add), ready(8)
    for count in (8, 8, 4):
        tuned[(1,)](x, x, ready(8), count)
    assert [launch["BLOCK"] for launch in launches] == [65536, 32, 64, 32, 32, 65536, 32, 64, 32]
    assert tuned.best_config is configs[3]


@checked
def test_the_autotuner_passes_over_an_overflow_on_a_busy_stream(hold):  # noqa: F811
    x, out = ready(8), ready(8)
    hold(x)
    triton.autotune([triton.Config({"BLOCK": size}) for size in (50000, 8)], key=[])(add)[(1,)](x, x, out, 8)
    assert out.tolist() == [2] * 8


def tune_from_the_cache(trials):
    from triton.language.extra.cann import extension, libdevice

    @triton.jit
    def kernel(x, n, BLOCK: tl.constexpr):
        values = tl.load(x + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < n)
        tl.store(x, libdevice.tanh(extension.get_element(values, [1])))

    tried = []
    configs = [triton.Config({"BLOCK": size}) for size in (1 << 16, 64)]
    tuner = triton.autotune(configs, ["n"], cache_results=True, post_hook=lambda *_, **__: tried.append(1))
    tuner(kernel)[(1,)](torch.ones(50).npu(), 50)
    assert len(tried) == trials


@pytest.mark.slow
def test_the_autotuners_cache_holds_only_what_was_tried(tmp_path):
    variables = {"TRITON_CACHE_DIR": tmp_path, "PYTHONPATH": ROOT / "test/frameworks"}
    for flags, trials in [(["--dry"], 2), ([], 2), ([], 0)]:
        run_function(tune_from_the_cache, trials, client="npu_backend", flags=["--chip", "910B", *flags], **variables)


@checked
def test_tbe_gives_the_buffers_size():
    from tbe.common import platform

    assert platform.get_soc_spec("UB_SIZE") == 192 << 10
    platform.set_current_compile_soc_info("Ascend310P3")
    with pytest.raises(NotImplementedError, match="310P is not simulated"):
        platform.get_soc_spec("UB_SIZE")
    with pytest.raises(ValueError, match="no profile has the SoC 'A100'"):
        platform.set_current_compile_soc_info("A100")
    platform.set_current_compile_soc_info(torch.npu.get_device_name())
    assert platform.get_soc_spec("UB_SIZE") == 192 << 10
    with pytest.raises(NotImplementedError, match="'L1_SIZE'"):
        platform.get_soc_spec("L1_SIZE")
