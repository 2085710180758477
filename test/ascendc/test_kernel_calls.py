"""What each call computes. A row is a statement, and what it leaves at the start of `o`, or of its view as a type.

`a`, `b` and `o` are tensors of 1,024 floats, `i` one of small integers, and `t` scratch space. `o` starts as -1.
"""

import pytest
import torch
from ascendc_kernels import CACHE
from helpers import OURS, runs_under

from npu_tools import ascendc

pytestmark = [pytest.mark.simulator, runs_under("--check", "", clients=OURS, slow=True, strict=False, **CACHE)]

HARNESS = """
#include "kernel_operator.h"
using namespace AscendC;
template <class T, class U> LocalTensor<T> as(LocalTensor<U> tensor) { return tensor.template ReinterpretCast<T>(); }
__global__ __aicore__ void call(GM_ADDR inputs, GM_ADDR out, int row) {
  GlobalTensor<float> g, result;
  g.SetGlobalBuffer((__gm__ float*)inputs);
  result.SetGlobalBuffer((__gm__ float*)out);
  const LocalTensor<float> a(TPosition::VECCALC, 0, 1024), b(TPosition::VECCALC, 4096, 1024);
  const LocalTensor<int32_t> i(TPosition::VECCALC, 8192, 1024);
  const LocalTensor<float> o(TPosition::VECCALC, 12288, 1024), t(TPosition::VECCALC, 16384, 4096);
  const auto bits = as<uint8_t>(t);
  uint64_t kept, words[2] = {0xF00F, 0};
  DataCopy(a, g, 3072);
  Duplicate(o, -1.0f, 1024);
  PipeBarrier<PIPE_ALL>();
  switch (row) {
%s
  }
  PipeBarrier<PIPE_ALL>();
  DataCopy(result, o, 1024);
}
"""

_generator = torch.Generator().manual_seed(0)
a, b = torch.randn(1024, generator=_generator), torch.rand(1024, generator=_generator) + 0.25
i = torch.randint(-8, 8, (1024,), generator=_generator, dtype=torch.int32)
a[:6] = torch.tensor([0.5, 1.5, 2.5, -0.5, -2.5, 0])
lanes, untouched = torch.arange(1024), torch.tensor(-1.0)
in_words = (lanes % 64 < 4) | ((lanes % 64) // 4 == 3)


def rows(x, width=64):
    return x.view(-1, width)


def packed(flags):
    return (rows(flags, 8) << torch.arange(8)).sum(1).byte()


def with_index(values, indices):
    return torch.stack([values, indices.int().view(torch.float)], -1).flatten()


def ordered(count, width):
    values, indices = rows(a[:count], width).sort(descending=True, stable=True)
    return with_index(values, rows(i[:count], width).gather(1, indices))


def to_half(direction):
    nearest = a.half()
    is_beyond = (nearest.float() - a) * direction < 0
    return torch.where(is_beyond, nearest.nextafter(torch.tensor(direction * torch.inf).half()), nearest)


UNARY = {"Abs": a.abs(), "Exp": a.exp(), "Neg": -a, "Relu": a.relu(), "Reciprocal": 1 / a, "Sqrt": a.sqrt()}
UNARY |= {"Ln": a.log(), "Rsqrt": a.rsqrt()}
LIBRARY = "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Erfc Floor Frac Lgamma Log Log10 Log2 Round Sigmoid Sign "
LIBRARY += "Sin Sinh Tan Tanh Trunc"
BINARY = {"Add": a + b, "Sub": a - b, "Mul": a * b, "Div": a / b, "Max": a.maximum(b), "Min": a.minimum(b)}
BINARY |= {"AddRelu": (a + b).relu(), "SubRelu": (a - b).relu(), "MulAddDst": a * b - 1}
WITH_SCALAR = {"Adds": a + 0.5, "Subs": a - 0.5, "Muls": a / 2, "Divs": a * 2, "Axpy": a / 2 - 1}
WITH_SCALAR |= {"Maxs": a.clamp(min=0.5), "Mins": a.clamp(max=0.5), "LeakyRelu": torch.where(a < 0, a / 2, a)}
ROUNDINGS = {"RINT": a.round(), "FLOOR": a.floor(), "CEIL": a.ceil(), "TRUNC": a.trunc()}
ROUNDINGS |= {"ROUND": (a.abs() + 0.5).floor() * a.sign()}
COMPARISONS = {"LT": i < 2, "GT": i > 2, "EQ": i == 2, "LE": i <= 2, "GE": i >= 2, "NE": i != 2}

ROWS = {
    **{f"{name}(o, a, 100);": torch.where(lanes < 100, value, -1) for name, value in UNARY.items()},
    **{f"{name}(o, a);": getattr(a, name.lower())() for name in LIBRARY.split()},
    **{f"{name}(o, a, b, 1024);": value for name, value in BINARY.items()},
    **{f"{name}(o, a, 0.5f, 1024);": value for name, value in WITH_SCALAR.items()},
    **{f"Cast(as<int32_t>(o), a, RoundMode::CAST_{name}, 1024);": value.int() for name, value in ROUNDINGS.items()},
    **{
        f"Cast(t, i, RoundMode::CAST_NONE, 64); CompareScalar(as<uint8_t>(o), t, 2, CMPMODE::{name}, 64);": packed(
            value[:64]
        )
        for name, value in COMPARISONS.items()
    },
    "Silu<float, false>(o, a, bits, 9);": torch.where(lanes < 9, a * a.sigmoid(), -1),
    "Fmod(o, a, b, 1024);": a.fmod(b),
    "Hypot(o, a, b, bits);": a.hypot(b),
    "Power(o, b, a);": b**a,
    "Power(o, b, 3.0f, bits, 1024);": b**3,
    "Power(o, 2.0f, a);": 2**a,
    "Power(as<int32_t>(o), i, 3);": i**3,
    "ClampMin(o, a, bits, 0.5f, 1024); ClampMax(o, o, 1.0f, 1024);": a.clamp(0.5, 1),
    "ShiftLeft(as<int32_t>(o), i, 3, 1024);": i << 3,
    "ShiftRight(as<int32_t>(o), i, 1, 1024);": i >> 1,
    "Not(as<int32_t>(t), i, 1024); Ands(as<int32_t>(o), as<int32_t>(t), 5, 1024);": ~i & 5,
    "Xor(as<int32_t>(o), i, i[8], 64);": i[:64] ^ i[8:72],
    "as<int32_t>(o) = i | i[512];": i[:512] | i[512:],
    "o = a * b;": a * b,
    "as<uint8_t>(o) = a <= b;": packed(a <= b),
    # Masks, repeats and strides
    "Add(o, a, b, 10, 16, {});": torch.where(lanes % 64 < 10, a + b, -1),
    "Abs(o, a, words, 16, {});": torch.where(in_words, a.abs(), -1),
    "SetVectorMask<float>(0, 0xF00F); Adds<float, false>(o, a, 1, MASK_PLACEHOLDER, 16, {});": torch.where(
        in_words, a + 1, -1
    ),
    "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(99); Abs<float, false>(o, a, 0, 1, {});": torch.where(
        lanes < 99, a.abs(), -1
    ),
    "Mul(o, a, b, 64, 4, {1, 2, 0, 8, 16, 1});": rows(rows(a[:512], 8)[::2].flatten()) * rows(b[:32], 8).repeat(1, 8),
    "Duplicate(o, 0.0f, 64); Add(o, o, a, 64, 16, {1, 1, 1, 0, 0, 8});": rows(a).sum(0),
    "Duplicate(o, 2.0f, 8, 4, 1, 2);": torch.where((lanes < 64) & (lanes % 16 < 8), 2.0, -1),
    "Copy(o, a, 64, 2, {1, 0, 8, 1});": rows(a[:16], 8).repeat(1, 8),
    # Half precision
    "Cast(as<half>(o), a, RoundMode::CAST_NONE, 1024);": a.half(),
    "Cast(as<half>(o), a, RoundMode::CAST_FLOOR, 1024);": to_half(-1),
    "Cast(as<half>(o), a, RoundMode::CAST_CEIL, 1024);": to_half(1),
    "Cast(as<bfloat16_t>(o), a, RoundMode::CAST_RINT, 64, 16, {1, 1, 4, 8});": a.bfloat16(),
    "Cast(as<half>(o), a, RoundMode::CAST_NONE, 64); Cast(o, as<half>(o), RoundMode::CAST_NONE, 64);": (
        a[:64].half().float()
    ),
    "Cast(as<half>(t), a, RoundMode::CAST_NONE, 1024); Exp(as<half>(o), as<half>(t), 128, 8, {});": a.half().exp(),
    "SetDeqScale(0.5); Cast(as<half>(o), i, RoundMode::CAST_NONE, 1024);": (i / 2).half(),
    "Cast(as<half>(t), i, RoundMode::CAST_NONE, 1024); "
    "Cast(as<int4b_t>(o), as<half>(t), RoundMode::CAST_RINT, 1024);": ((i[::2] & 15 | i[1::2] << 4).char()),
    "Cast(as<half>(o), as<int4b_t>(i), RoundMode::CAST_NONE, 64);": (
        torch.stack([i[:8].view(torch.int8) << 4 >> 4, i[:8].view(torch.int8) >> 4], 1).half()
    ),
    "Muls(t, a, 1e9f, 1024); Cast(as<int16_t>(o), t, RoundMode::CAST_RINT, 1024);": (a * 1e9)
    .clamp(-32768, 32767)
    .short(),
    "Cast(as<int64_t>(o), i, RoundMode::CAST_NONE, 512);": i[:512].long(),
    # Bits
    "Compare(bits, a, b, CMPMODE::GT, 1024); Select(o, bits, a, b, SELMODE::VSEL_TENSOR_TENSOR_MODE, 1024);": a.maximum(
        b
    ),
    "Compare(bits, a, b, CMPMODE::GT, 64, 2, {}); "
    "Select(o, bits, a, 9, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64, 2, {});": (torch.where(a > b, a, 9)[:128]),
    "bits = a > b; Select(o, bits, a, b, SELMODE::VSEL_CMPMASK_SPR, 1024);": torch.where((a > b)[lanes % 64], a, b),
    "bits = a > b; GatherMask(o[8], a, as<uint32_t>(bits), true, 1000, {1, 1, 8, 8}, kept); o.SetValue(0, kept);": (
        torch.cat([(a > b)[:1000].sum()[None], untouched.repeat(7), a[:1000][(a > b)[:1000]], untouched[None]])
    ),
    "GatherMask(o, a, 2, false, 0, {1, 16, 8, 0}, kept);": a[1::2],
    "GatherMask(o, a, 5, false, 0, {1, 16, 8, 0}, kept);": a[2::4],
    # Moves
    "Muls(i, i, 4, 1024); Gather(o, a, as<uint32_t>(i), 32, 1024);": a[i + 8],
    "ArithProgression(i, 252, -4, 64); Scatter(o, a, as<uint32_t>(i), 0, 64);": a[:64].flip(0),
    "CreateVecIndex(o, 3.0f, 1024);": lanes + 3.0,
    "Brcb(o, a, 16, {});": a[:128].repeat_interleave(8),
    "uint32_t to[] = {5, 24}, from[] = {5, 1}; BroadCast<float, 2, 1>(o, a, to, from);": a[:5].repeat_interleave(24),
    "uint32_t to[] = {5, 24}, from[] = {1, 24}; Broadcast<float, 2, 0>(o, a, to, from, bits);": a[:24].repeat(5),
    "Transpose(as<int16_t>(o), as<int16_t>(a));": rows(a[:128].view(torch.short), 16).T,
    "LocalTensor<float> to[16], from[16]; for (int k = 0; k < 16; ++k) { to[k] = o[8 * k]; from[k] = a[8 * k]; } "
    "TransDataTo5HD(to, from, {});": rows(a[:128], 8).T,
    # Copies
    "DataCopy(o, g[3], {4, 2, 1, 0});": rows(a[3:99], 24)[:, :16],
    "DataCopy(o, a, {2, 1, 0, 1});": torch.cat([a[:8], untouched.repeat(8), a[8:16]]),
    "DataCopyPad(o, g, {3, 12, 8, 0, 0}, {true, 1, 2, 7.0f});": torch.nn.functional.pad(
        rows(a[:15], 5)[:, :3], (1, 4), value=7
    ),
    "DataCopyPad(result, a, {3, 12, 1, 0, 0}); PipeBarrier<PIPE_ALL>(); DataCopy(o, result, 16);": (
        rows(a[:48], 16)[:, :3]
    ),
    "InitGlobalMemory(result, 1000, 4); DataCopy(o, result, 1024);": torch.where(lanes < 1000, 4.0, 0),
    # Reductions
    "ReduceSum(o, a, t, 1000);": torch.stack([a[:1000].sum(), untouched]),
    "ReduceSum(o, a, t, 10, 4, 16);": rows(a[:512], 128)[:, :10].sum(),
    "ReduceMax(o, a, t, 1000, true);": with_index(*a[:1000].max(0)),
    "ReduceMin(o, a, t, 64, 16, 8, true);": with_index(*a.min(0)),
    "WholeReduceSum(o, a, 24, 16, 1, 1, 4);": rows(a[:512], 32)[:, :24].sum(1),
    "WholeReduceMax(o, a, 64, 16, 1, 1, 8);": with_index(*rows(a).max(1)),
    "WholeReduceMin(o, a, 64, 16, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);": rows(a).amin(1),
    "BlockReduceSum(o, a, 16, 64, 1, 1, 8);": rows(a, 8).sum(1),
    "BlockReduceMax(o, a, 16, 64, 1, 1, 8);": rows(a, 8).amax(1),
    "PairReduceSum(o, a, 16, 64, 1, 1, 8);": rows(a, 2).sum(1),
    "uint32_t shape[] = {6, 13}; ReduceMax<float, Pattern::Reduce::AR>(o, a, bits, shape, true);": (
        rows(a[:96], 16)[:, :13].amax(1)
    ),
    "uint32_t shape[] = {6, 16}; ReduceSum<float, Pattern::Reduce::RA>(o, a, shape, true);": rows(a[:96], 16).sum(0),
    "Mean(o, a, {4, 16, 10});": rows(a[:64], 16)[:, :10].mean(1),
    # Sorting
    "Sort32(o, a, as<uint32_t>(i), 16);": ordered(512, 32),
    "uint16_t lengths[] = {32, 32, 32, 32}; Sort32(t, a, as<uint32_t>(i), 8); "
    "MrgSort<float>(o, {t, t[64], t[128], t[192]}, {lengths, false, 15, 2});": ordered(256, 128),
    "Sort32(t, a, as<uint32_t>(i), 1); Extract(o, as<uint32_t>(o[32]), t, 1);": rows(ordered(32, 32), 2).T,
    # Scalars
    "float all[] = {AlignUp(9, 8), DivCeil(9, 4), Ceil(8, 4), ScalarGetSFFValue<1>(sbitset0(6, 1)), "
    "min(2, 1.5f), max(2u, 3), abs(half(-2)), abs(-0.5f)}; "
    "for (int k = 0; k < 8; ++k) o(k) = all[k];": torch.tensor([16, 3, 2, 2, 1.5, 3, 2, 0.5]),
}


@pytest.fixture(scope="module")
def call():
    cases = "\n".join(f"case {row}: {{ {statement} break; }}" for row, statement in enumerate(ROWS))
    return ascendc.load(HARNESS % cases).call


@pytest.mark.parametrize("row", range(len(ROWS)))
def test_a_call(row, call):
    statement, expected = list(ROWS.items())[row]
    out = torch.zeros(1024, device="npu")
    call[1](torch.cat([a, b, i.view(torch.float)]).npu(), out, row)
    found = out.cpu().view(expected.dtype)[: expected.numel()]
    # Conversions are exact, and an index's bits are a tiny float.
    exact = {"rtol": 0, "atol": 0} if any(name in statement for name in ("Sort", "Max(o, a, ", "Min(o, a, ")) else {}
    exact |= {"rtol": 0, "atol": 0} if "Cast" in statement and "Exp" not in statement else {}
    torch.testing.assert_close(
        found, expected.flatten(), equal_nan=True, msg=lambda text: f"{statement}\n{text}", **exact
    )
