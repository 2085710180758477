"""Random chains of views and ops, run on the CPU and on the device side by side.

After each step the two must agree on whether it failed, on each result's dtype, shape and strides, and on every element
of every storage that it touched. The device then takes the CPU's bytes, so that rounding does not build up along a
chain. A failure prints the chain, and its seed repeats it.
"""

import random

import pytest
import torch
from torch.nn import functional as F

pytestmark = [pytest.mark.usefixtures("fallback"), pytest.mark.filterwarnings("ignore::UserWarning")]

FLOATS = [torch.float32, torch.float32, torch.float64, torch.complex64]
DTYPES = [*FLOATS, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool]
TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 3e-3, torch.float32: 2e-5, torch.float64: 1e-11}
MAGNITUDES = {torch.float16: [1e-4, 200, 2e4], torch.float64: [1e-200, 1e60, 1e200]}
NUMBERS = [0, 1, -3, 0.1, -2.5, 1.7, 1e-9, 70000.0]


def words(table):
    return [f"torch.{name}" for name in table.split()]


# Expressions in tensors x, y and z, a mask m, a dimension d of x, indices i into it, a number c and a dtype t.
VIEWS = """
    x.transpose(d, -1); x.movedim(d, 0); x.unsqueeze(d); x.select(d, -1); x.narrow(d, 1, x.size(d) - 1); x[..., ::2]
    x[1:]; x[:-1]; x.diagonal(0, 0, -1); x.expand(2, *x.shape); x.narrow(d, 0, 1).expand_as(x); x.unfold(d, 2, 1)
    x.conj(); x.conj().imag; x.real; x.view(-1); x.flatten(d); x.movedim(1, -1).contiguous().movedim(-1, 1)
"""
POINTWISE = [
    *(
        f"{name}(x)"
        for name in words("""abs neg exp log1p sqrt sigmoid tanh sin floor round sgn reciprocal angle conj_physical
        logical_not signbit special.entr""")
    ),
    *(
        f"{name}({operands})"
        for name in words("""add sub mul div floor_divide remainder fmod pow maximum fmax fmin copysign hypot heaviside
        atan2 logaddexp xlogy special.xlog1py eq lt logical_and bitwise_xor lcm clamp_min""")
        for operands in ("x, y", "x, c")
    ),
    *("torch.add(x, y, alpha=2)", "torch.div(x, c, rounding_mode='floor')", "torch.addcmul(x, y, z, value=c)"),
    *("torch.lerp(x, y, c)", "torch.clamp(x, y, z)", "torch.where(m, x, y)"),
]
WITH_OUT = """
    torch.sum(x, d); torch.mean(x, d, True); torch.nansum(x, d); torch.prod(x, d); torch.amax(x, d); torch.argmin(x, d)
    torch.any(x, d); torch.std(x, d); torch.var(x, d, correction=0.5); torch.logsumexp(x, d); torch.cumsum(x, d)
    torch.linalg.vector_norm(x, 2, d); torch.cumprod(x, d); torch.logcumsumexp(x.real, d); torch.cat([x, y], d)
    torch.stack([x, y], d); torch.index_select(x, d, i); torch.take(x, i); torch.masked_select(x, m); torch.nonzero(x)
    torch.matmul(x, y.mT.to(x.dtype)); torch.index_add(x, d, i, y.index_select(d, i)); torch.isin(x, y.flatten())
"""
WITHOUT_OUT = """
    x.to(t); x.clone(); x.contiguous(); x.flip(d); x.tril(); x.nan_to_num(); x.roll(2); x.repeat_interleave(2, d); x[m]
    x[i]; x[..., i]; x.masked_fill(m, c); x.sort(dim=d, stable=True); x.max(d); x.median(d).values; x.cummax(d)
    x.sum(dtype=t); x.count_nonzero(d); torch.var_mean(x, d); torch.std_mean(x, d); x.softmax(d); x.log_softmax(d)
    c - x; c / x; c**x; x.relu(); F.gelu(x); F.silu(x); F.hardswish(x); F.logsigmoid(x); F.softplus(x); F.glu(x, d)
    F.prelu(x, y.flatten()[:1]); F.pad(x, (1, 2)); F.pad(x, (1, 1, 1, 0), 'reflect')
    F.pad(x, (2, 0, 0, 1), 'replicate'); F.max_pool1d(x, 2); F.max_pool2d(x, 2); F.avg_pool2d(x, 2, 1)
    F.adaptive_avg_pool2d(x, 2); F.adaptive_max_pool2d(x, 2); F.interpolate(x, scale_factor=1.7)
    F.interpolate(x, scale_factor=1.7, mode='bilinear'); F.channel_shuffle(x, 2); F.mse_loss(x, y, reduction='none')
    F.huber_loss(x, y, delta=abs(c)); F.huber_loss(x, y, 'none', abs(c))
    F.smooth_l1_loss(x, y, reduction='sum', beta=abs(c)); torch.cdist(x, y.to(x), 1.7)
    x.roll(1, d) if x.size(d) > 1 else x
"""
# These divide by a spread, which magnifies rounding without bound at extreme magnitudes. The 1 gives the tolerance a
# scale when the input is constant.
NORMS = """
    F.layer_norm(x, x.shape[-1:], eps=0.1) + 1; F.group_norm(x, 1, eps=0.1) + 1
    F.batch_norm(x, None, None, training=True, eps=0.1) + 1
"""
IN_PLACE = """
    x.copy_(y); x.fill_(c); x.zero_(); x.add_(y); x.sub_(c); x.mul_(y); x.mul_(c); x.div_(y); x.neg_(); x.tanh_()
    x.relu_(); x.clamp_(max=c); x.lerp_(y, 0.25); x.addcmul_(y, z); x.masked_fill_(m, c); x.cumsum_(d); x.tril_()
    x.index_fill_(d, i, c); x.index_add_(d, i, y.index_select(d, i)); x.index_put_((m,), y[m].to(x.dtype))
    x.__setitem__(m, c); x.index_put_((i,), y[i], accumulate=True); x.masked_scatter_(m, y); x.conj_physical_()
    torch._foreach_add_([x], [y])
"""


def expressions(*tables):
    return [part.strip() for table in tables for line in table.splitlines() for part in line.split(";") if part.strip()]


def storage_of(tensor):
    return torch.empty(0, dtype=tensor.dtype, device=tensor.device).set_(tensor.untyped_storage())


def layout_of(tensor):
    return [stride for stride, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1 and tensor.numel()]


def repeats_elements(tensor):
    places = torch.arange(len(storage_of(tensor))).as_strided(tensor.shape, tensor.stride())
    return len(places.unique()) < tensor.numel()


def share_memory(a, b):
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def tolerance_of(tensors):
    return max((TOLERANCES.get(t.dtype.to_real(), 0) for t in tensors), default=0)


def is_close(actual, expected, tolerance):
    """The absolute part of the tolerance follows the largest value, since sums cancel."""
    if not (expected.is_floating_point() or expected.is_complex()):
        return actual == expected
    floor = torch.finfo(expected.dtype).tiny
    actual, expected = (t.to(torch.complex128 if t.is_complex() else torch.float64) for t in (actual, expected))
    scale = expected.abs().nan_to_num(0, 0).max().item() if expected.numel() else 0
    close = torch.isclose(actual, expected, tolerance, tolerance * max(scale, floor), equal_nan=True)
    # Which part of a complex result is NaN, and which infinite, depends on the order of operations.
    return close | (~actual.isfinite() & ~expected.isfinite()) if expected.is_complex() else close


def evaluate(expression, names):
    try:
        result = eval(expression, {"torch": torch, "F": F}, names)
    except (RuntimeError, IndexError, TypeError, ValueError, AssertionError) as error:
        return error
    return list(result) if isinstance(result, tuple) else [result] if torch.is_tensor(result) else []


class Chain:
    """Holds pairs of tensors: one on the CPU, and its twin on the device."""

    def __init__(self, seed, gradients):
        torch.manual_seed(seed)
        self.random, self.gradients = random.Random(seed), gradients
        self.log, self.leaves = [f"seed {seed}"], []
        self.extreme = not gradients and self.random.random() < 0.3
        shape = [self.random.choice([1, 2, 2, 3, 4, 5, 11]) for _ in range(self.random.choice([1, 2, 3, 3, 4, 4]))]
        self.pairs = [self.new(shape)]

    def dtype(self):
        return self.random.choice(FLOATS if self.gradients else DTYPES)

    def new(self, shape, dtype=None, leaf=True):
        """With its dimensions in any order, and sometimes with gaps and an offset."""
        dtype = dtype or self.dtype()
        order = sorted(range(len(shape)), key=lambda d: self.random.random()) if self.random.random() < 0.5 else None
        step = self.random.choice([1, 1, 2])
        strides = [s * step for s in torch.empty_permuted(shape, order or [*range(len(shape))]).stride()]
        values = torch.randn(torch.Size(shape).numel() * step + 1, dtype=torch.promote_types(dtype, torch.float64)) * 3
        if self.extreme and dtype.is_floating_point:
            values *= self.random.choice(MAGNITUDES.get(dtype, [1e-25, 1e10, 1e19]))
        values = (
            values > 0 if dtype == torch.bool else values.abs().to(dtype) if dtype == torch.uint8 else values.to(dtype)
        )
        pair = [base.as_strided(shape, strides, step - 1).detach() for base in (values, values.npu())]
        if not (self.gradients and leaf):
            return pair
        self.leaves.append([t.requires_grad_() for t in pair])
        return [t.clone() for t in pair] if step == 1 else pair

    def partner(self, x):
        """Another tensor of the chain that has this shape, or a new one, perhaps to be broadcast."""
        alike = [pair for pair in self.pairs if pair[0].shape == x.shape]
        shape = self.random.choice([x.shape] * 4 + [x.shape[1:], ()])
        dtype = x.dtype if self.random.random() < 0.7 and (x.requires_grad or not self.gradients) else None
        return self.random.choice(alike) if alike and self.random.random() < 0.3 else self.new(shape, dtype)

    def operands(self, expression):
        x = self.random.choice(self.pairs[-3:])
        d = self.random.randrange(max(x[0].dim(), 1))
        used = compile(expression, "", "eval").co_names
        pairs = {"x": x, **{name: self.partner(x[0]) for name in "yz" if name in used}}
        if "m" in used:
            pairs["m"] = self.new(x[0].shape, torch.bool, leaf=False)
        if "i" in used:
            indices = torch.randint(max(min(x[0].shape, default=1), 1), [3])
            pairs["i"] = [indices, indices.npu()]
        return pairs, {"d": d, "c": self.random.choice(NUMBERS[: 6 if self.gradients else None]), "t": self.dtype()}

    def step(self):
        kinds = {"view": 4, "new": 5, "in place": 2, "out": 0 if self.gradients else 2}
        kind = self.random.choices(list(kinds), list(kinds.values()))[0]
        table = {
            "view": expressions(VIEWS),
            "new": POINTWISE + expressions(WITH_OUT, WITHOUT_OUT, "" if self.extreme else NORMS),
            "in place": expressions(IN_PLACE),
            "out": POINTWISE + expressions(WITH_OUT),
        }[kind]
        expression = self.random.choice(table)
        pairs, plain = self.operands(expression)
        if kind == "out":
            results = evaluate(expression, {name: pair[0] for name, pair in pairs.items()} | plain)
            if isinstance(results, Exception):
                return
            dtype = results[0].dtype if self.random.random() < 0.6 else None
            pairs["out"] = self.new(results[0].shape if self.random.random() < 0.8 else [0], dtype)
            expression = expression[:-1] + ", out=out)"
        if kind == "in place" and self.is_a_race(expression, pairs):
            return
        self.run(expression, pairs, plain)

    @staticmethod
    def is_a_race(expression, pairs):
        """Whether the result would depend on the order in which elements are written."""
        x, *others = (pair[0] for pair in pairs.values())
        moves_elements = "masked_scatter_" in expression
        overlaps = any(share_memory(x, other) and (other is not x or moves_elements) for other in others)
        return repeats_elements(x) or overlaps

    def run(self, expression, pairs, plain):
        described = {
            name: (t.dtype, t.shape, t.stride(), "conj" * t.is_conj(), "neg" * t.is_neg())
            for name, (t, _) in pairs.items()
        }
        self.log.append(f"{expression} with {described} and {plain}")
        wide = {name: t.detach().to(self.wider(t.dtype), copy=True) for name, (t, _) in pairs.items()}
        expected, actual = (evaluate(expression, {n: p[side] for n, p in pairs.items()} | plain) for side in (0, 1))
        if isinstance(expected, Exception):
            # The device may have a kernel for a dtype that the CPU lacks.
            assert isinstance(actual, Exception) or "not implemented for" in str(expected), f"the CPU says: {expected}"
            return self.align(pairs.values())
        if isinstance(actual, Exception):
            raise actual

        results = list(zip(expected, actual, strict=True))
        tolerance = tolerance_of([*expected, *(pair[0] for pair in pairs.values())])
        # The CPU alone converts operands first, and so forgets that one was expanded, which can decide the layout.
        operands = [pair[0] for pair in pairs.values()]
        forgets = len({t.dtype for t in operands + expected}) > 1 and any(map(repeats_elements, operands))
        for k, (e, a) in enumerate(results):
            assert (a.device.type, a.dtype, a.shape) == ("npu", e.dtype, e.shape)
            assert forgets or layout_of(a) == layout_of(e), f"strides {a.stride()} where the CPU has {e.stride()}"
            for name, (x, twin) in pairs.items():
                assert not e.numel() or share_memory(a, twin) == share_memory(e, x), f"aliasing of {name} differs"
            close = is_close(a.detach().cpu(), e.detach(), tolerance)
            if not close.all():  # the device may be nearer the truth than the CPU is
                close |= is_close(a.detach().cpu(), evaluate(expression, wide | plain)[k].to(e.dtype), tolerance)
            assert close.all(), f"{a.cpu()[~close]} where the CPU has {e[~close]}"
        for name, (e, a) in pairs.items():
            if name == "out":  # its own elements have just been judged, and what lies between them has not
                a.as_strided(e.shape, e.stride()).copy_(e)
            stored = storage_of(a).cpu()[: len(storage_of(e))]
            assert is_close(stored, storage_of(e), tolerance).all(), f"the storage of {name} differs"
        self.align([*pairs.values(), *results])
        usable = [(e, a) for e, a in results if e.numel() < 2000 and e.dim() < 6 and layout_of(a) == layout_of(e)]
        self.pairs += [pair for pair in usable if pair[0].requires_grad or not self.gradients]

    @staticmethod
    def wider(dtype):
        return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype

    @staticmethod
    def align(pairs):
        for e, a in pairs:
            storage_of(a).resize_(len(storage_of(e))).copy_(storage_of(e))

    def compare_gradients(self):
        weights = self.new(self.pairs[-1][0].shape, self.pairs[-1][0].dtype, leaf=False)
        expected, actual = (
            evaluate(
                "torch.autograd.grad(y, leaves, weights, materialize_grads=True)",
                {"y": self.pairs[-1][side], "leaves": [pair[side] for pair in self.leaves], "weights": weights[side]},
            )
            for side in (0, 1)
        )
        if isinstance(expected, Exception):
            # The CPU lacks some gradients, such as that of huber_loss for mixed dtypes.
            lacks = "not implemented" in str(expected) or "Found dtype" in str(expected)
            assert isinstance(actual, Exception) or lacks, f"the CPU says: {expected}"
            return
        if isinstance(actual, Exception):
            raise actual
        for e, a in zip(expected, actual, strict=True):
            finite = e.isfinite()
            torch.testing.assert_close(a.cpu()[finite], e[finite], rtol=1e-3, atol=1e-3 * max([1, *e[finite].abs()]))


def check(seed, gradients):
    chain = Chain(seed, gradients)
    try:
        for _ in range(8 if gradients else 14):
            chain.step()
        if gradients:
            chain.compare_gradients()
    except Exception as error:
        raise AssertionError("\n".join([*chain.log, str(error)])) from error


BATCHES = [*range(4), *(pytest.param(batch, marks=pytest.mark.slow) for batch in range(4, 20))]


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("gradients", [False, True], ids=["values", "gradients"])
def test_chains_match_the_cpu(gradients, batch):
    for seed in range(batch * 200, (batch + 1) * 200):
        check(seed, gradients)
