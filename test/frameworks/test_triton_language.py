"""Kernels give the values that torch gives on the CPU."""

import operator

import pytest
import torch
import triton
import triton.language as tl
from triton_kernels import add, checked, unchecked

extension = pytest.importorskip("triton.language.extra.cann.extension", reason="needs the simulator or triton-ascend")
libdevice = pytest.importorskip("triton.language.extra.cann.libdevice", reason="needs the simulator or triton-ascend")

pytestmark = [checked, unchecked]

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
OFFSET = tl.constexpr(3)


def apply(body, *inputs, like):
    """Runs `body` on one block of each input."""

    @triton.jit
    def kernel(pointers, out, N: tl.constexpr, M: tl.constexpr):
        blocks = [tl.load(pointer + tl.arange(0, N)) for pointer in pointers]
        tl.store(out + tl.arange(0, M), body(*blocks))

    out = torch.zeros_like(like).npu()
    kernel[(1,)](tuple(x.npu() for x in inputs), out, inputs[0].numel(), like.numel())
    return out.cpu()


def check(body, expected, *inputs, **tolerance):
    torch.testing.assert_close(apply(body, *inputs, like=expected), expected, equal_nan=True, **tolerance)


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8, torch.int64])
def test_masks_and_blocks_that_are_not_powers_of_two(dtype):
    x, y = (torch.randn(2, 100) * 20).to(dtype)
    out = torch.zeros(104, dtype=dtype).npu()
    add[lambda meta: (triton.cdiv(100, meta["BLOCK"]),)](x.npu(), y.npu(), out, 100, BLOCK=24, multibuffer=True)
    assert torch.equal(out.cpu(), torch.cat([x + y, x.new_zeros(4)]))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "lt", "ge", "eq", "ne"])
def test_operators_round_as_torch_does_the_first_time_and_later(name, dtype):
    function, (x, y) = getattr(operator, name), torch.randn(2, 64).to(dtype)
    x[:3], y[:3] = torch.tensor([torch.nan, torch.inf, -0.0]), torch.tensor([1, torch.inf, 0.0])
    for _ in range(2):
        check(lambda a, b: function(a, b), function(x, y), x, y, rtol=0, atol=0)
        check(lambda a: function(1.5, a), function(torch.full_like(x, 1.5), x), x, rtol=0, atol=0)


def test_integers_follow_c():
    x = torch.tensor([-7, 7, -128, 127], dtype=torch.int8)
    for _ in range(2):
        check(lambda a: a // 2, torch.tensor([-3, 3, -64, 63]), x)
        check(lambda a: a % 4, torch.tensor([-3, 3, 0, 3]), x)
        check(lambda a: a + 1, torch.tensor([-6, 8, -127, -128]), x)
        check(lambda a: a >> 1, torch.tensor([-4, 3, -64, 63]), x)
        check(lambda a: a.to(tl.uint8) >> 1, torch.tensor([124, 3, 64, 63]), x)
        check(lambda a: (a < 0).to(tl.int32) * 300, torch.tensor([300, 0, 300, 0]), x)


def test_large_constants_beside_blocks_of_their_own_types():
    @triton.jit
    def body(a):
        narrow = a.to(tl.uint32)
        narrow = tl.add(narrow * narrow, 0x9E3779B9) * 0xCD9E8D57
        return tl.mul(a + a, 1 << 40) + a * a + narrow

    x = torch.tensor([0, 1, 7, 70000])
    expected = [(n << 41) + n * n + (n * n + 0x9E3779B9) * 0xCD9E8D57 % 2**32 for n in x.tolist()]
    for _ in range(2):
        check(body, torch.tensor(expected), x)


def test_casts():
    x = torch.cat([torch.randn(60) * 300, torch.tensor([1.00390625, 1.01171875, torch.nan, 3.4e38])])
    check(lambda a: a.to(tl.bfloat16), x.bfloat16().float(), x, rtol=0, atol=0)
    chopped = (x.view(torch.int32) & -65536).view(torch.float32)
    check(lambda a: a.to(tl.bfloat16, fp_downcast_rounding="rtz"), chopped, x, rtol=0, atol=0)
    check(lambda a: a.to(tl.int8, overflow_mode="saturate"), x[:60].clamp(-128, 127).long(), x[:60])


@pytest.mark.parametrize("dtype", FLOATS)
def test_mathematics(dtype):
    x = torch.rand(16).to(dtype) * 0.9 + 0.05
    for name in ("exp", "log2", "rsqrt", "erf", "tanh", "asin", "erfinv", "lgamma", "expm1"):
        check(getattr(libdevice, name), getattr(torch, name)(x), x)
    halves = torch.tensor([0.5, 1.5, -2.5, torch.nan], dtype=dtype)
    check(libdevice.nearbyint, halves.round(), halves)
    check(libdevice.round, torch.tensor([1, 2, -3, torch.nan], dtype=dtype), halves)
    check(libdevice.isnan, halves.isnan(), halves)


@pytest.mark.parametrize("dtype", FLOATS)
def test_softmax_and_a_product_of_block_pointers(dtype):
    @triton.jit
    def kernel(a, b, out, K):
        left = tl.make_block_ptr(a, (5, K), (K, 1), (0, 0), (5, 16), (1, 0))
        right = tl.make_block_ptr(b, (K, 12), (12, 1), (0, 0), (16, 12), (1, 0))
        total = tl.zeros((5, 12), tl.float32)
        for _ in range(0, K, 16):
            total += tl.dot(tl.load(left, boundary_check=(1,)), tl.load(right, boundary_check=(0,)))
            left, right = left.advance((0, 16)), tl.advance(right, (16, 0))
        weights = tl.exp(total - total.max(1)[:, None])
        weights /= tl.sum(weights, axis=1, keep_dims=True)
        tl.store(out + tl.arange(0, 5)[:, None] * 12 + tl.arange(0, 12), weights)

    a, b, out = torch.randn(5, 40).to(dtype), torch.randn(40, 12).to(dtype), torch.zeros(5, 12, dtype=dtype).npu()
    kernel[(1,)](a.npu(), b.npu(), out, 40)
    torch.testing.assert_close(out.cpu(), (a.float() @ b.float()).softmax(1).to(dtype))


@triton.jit
def _later_if_set(earlier, later):
    if later != 0:
        return later
    return earlier


def test_reductions_scans_and_sorts():
    @triton.jit
    def several(x):
        return tl.argmax(x, 0) + 100 * tl.argmin(x, 0) + 10000 * tl.reduce(x, 0, _later_if_set)

    @triton.jit
    def fill(x):
        return tl.associative_scan(x, 0, _later_if_set) + tl.cumsum(x, reverse=True)

    @triton.jit
    def sort(x):
        return tl.sort(x, descending=True) + tl.flip(extension.sort(x), 0)

    x = torch.tensor([2, 9, 0, 9, -4, 5, 0], dtype=torch.int32)
    check(several, torch.tensor([50401]), x)
    check(fill, torch.tensor([2, 9, 9, 9, -4, 5, 5]) + x.flip(0).cumsum(0).flip(0), x)
    check(sort, 2 * x[:4].sort(descending=True).values, x[:4])


def test_slices():
    @triton.jit
    def body(x):
        part = extension.extract_slice(x, (OFFSET - 2,), (3,), (2,))
        with extension.scope(core_mode="vector"):
            extension.compile_hint(part, "a hint")
            return tl.insert_slice(x, part * extension.get_element(x, (2,)), [OFFSET], [3], [1])

    check(body, torch.tensor([0, 1, 2, 2, 6, 10, 6]), torch.arange(7))


def test_syntax_means_what_it_does_to_the_compiler():
    @triton.jit
    def body(x):
        total = 0
        for i in range(tl.max(x)):
            total += min(i.to(tl.int32), OFFSET)
        return tl.where(x > 1 and not x > 4, total, 1 << OFFSET)

    check(body, torch.tensor([8, 8, 9, 9, 9, 8]), torch.arange(6))


def test_atomics_on_shared_addresses():
    @triton.jit
    def kernel(bins, values, counts, largest):
        lanes = tl.program_id(0) * 8 + tl.arange(0, 8)
        tl.atomic_add(counts + tl.load(bins + lanes), 1, mask=lanes != 0)
        tl.atomic_max(largest + tl.load(bins + lanes), tl.load(values + lanes))

    bins, values = torch.randint(3, (32,)), torch.randn(32).bfloat16()
    counts, largest = torch.zeros(3, dtype=torch.int32).npu(), torch.full((3,), -9.0).bfloat16().npu()
    kernel[(4,)](bins.npu(), values.npu(), counts, largest)
    assert counts.tolist() == bins[1:].bincount().tolist()
    assert largest.tolist() == [values[bins == i].max().item() for i in range(3)]


def test_pointers_from_a_table():
    @triton.jit
    def kernel(table, out):
        lanes = tl.arange(0, 2)
        tl.store(out + lanes, tl.load(tl.load(table + lanes).to(tl.pointer_type(tl.float32)) + 1))

    small, large, out = torch.arange(4.0).npu(), torch.full((1 << 20,), 7.0).npu(), torch.zeros(2).npu()
    kernel[(1,)](torch.tensor([small.data_ptr(), large.data_ptr()]).npu(), out)
    assert out.tolist() == [1, 7]


def test_autotune_and_heuristics():
    configs = [triton.Config({"BLOCK": size}) for size in (16, 32)]
    sized = triton.heuristics({"n": lambda arguments: arguments["x"].numel()})(add)
    tuned = triton.autotune(configs, key=[], restore_value=["out"])(sized)
    x = torch.arange(50.0).npu()
    tuned[lambda meta: (triton.cdiv(50, meta["BLOCK"]),)](x, x, x)
    assert x.tolist() == list(range(0, 100, 2)) and tuned.best_config is configs[0]


def test_a_launch_gives_a_kernel_for_each_time_that_a_card_would_compile():
    x, out = torch.ones(32).npu(), torch.zeros(32).npu()
    variant = add.warmup(torch.float32, x, out, 3, BLOCK=4, grid=(1,))
    assert not out.any() and variant.src.signature["BLOCK"] == "constexpr"
    assert add[(1,)](x, x, out, 2, BLOCK=4) is variant
    assert variant not in (add[(1,)](x, x, out, 2, BLOCK=8), add[(1,)](x[1:], x, out, 2, BLOCK=4))
    variant[(2, 1, 1)](x, x, out, 7, 4)
    assert out.tolist() == [2] * 7 + [0] * 25
    with pytest.raises(AttributeError, match="`asm` of a compiled Triton kernel is not simulated"):
        variant.asm  # noqa: B018


def test_the_driver():
    driver = triton.runtime.driver.active
    assert driver.get_current_target().backend == "npu"
    assert driver.utils.get_device_properties(0) == {"max_shared_mem": 1, "num_aicore": 20, "num_vectorcore": 40}


def test_bad_launches_are_named():
    x = torch.ones(4).npu()
    with pytest.raises(ValueError, match=r"\(y\) cannot be accessed"):
        add[(1,)](x, x.cpu(), x, 4, 4)
    with pytest.raises(TypeError, match=r"add: missing .* 'BLOCK'"):
        add[(1,)](x, x, x, 4)
    with pytest.raises(ValueError, match=r"a grid is .* not \(-1,\)"):
        add[(-1,)](x, x, x, 4, 4)
    with pytest.raises(RuntimeError, match="device 0 touches memory of device 1"):
        add[(1,)](x, torch.ones(4, device="npu:1"), x, 4, 4)
    add[(0,)](x, x, x, 4, 4)
    assert x.tolist() == [1] * 4
