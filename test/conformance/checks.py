"""The checks of one OpInfo entry. Each raises if any sample differs, and returns how many samples it compared."""

import functools
import random

import numpy
import torch
from torch.testing._internal import common_methods_invocations as database
from torch.testing._internal.common_utils import SEED, noncontiguous_like
from torch.utils import _pytree as pytree

from conformance import known
from conformance.compare import (
    Mismatch,
    copy_to,
    expect_close,
    expect_same_distribution,
    expect_same_kind,
    tensors_in,
    to_host,
)

# The database reseeds inside random ops, which would make every draw the same.
database.wrapper_set_seed = lambda op, *arguments, **options: op(*arguments, **options)

ENTRIES = {op.full_name: op for op in database.op_db if op.name not in known.NOT_FOR_THIS_DEVICE}
RANDOM_VALUES = 1500


class Case:
    """One call, which can be made on either device from fresh copies of its arguments."""

    def __init__(self, op, sample, function=None):
        self.op, self.sample, self.function = op, sample, function or op
        self.arguments = (sample.input, *sample.args), dict(sample.kwargs)

    def map(self, change):
        self.arguments = pytree.tree_map_only(torch.Tensor, change, self.arguments)
        return self

    def bind(self, device):
        args, kwargs = copy_to(device, self.arguments)
        if self.op.name == "tensor_split":  # its indices stay on the CPU, as with CUDA
            args = (args[0], *self.arguments[0][1:])
        if self.op.is_factory_function and "out" not in kwargs and "device" not in kwargs:
            kwargs["device"] = device
        return args, kwargs

    def run(self, device):
        args, kwargs = self.bind(device)
        return known.comparable(self.op, self.function(*args, **kwargs), self.sample)

    def reference(self):
        """The CPU's result, and whether it drew random numbers. None if the CPU cannot run the case."""
        state = torch.get_rng_state()
        try:
            result = self.run("cpu")
        except Exception:
            return None
        return result, not torch.equal(state, torch.get_rng_state())

    def check(self, dtype):
        reference = self.reference()
        if reference is None:
            return False
        expected, is_random = reference
        actual = self.run("npu")
        if not all(t.is_npu for t in tensors_in(actual)):
            raise Mismatch("a result is not on the device")
        if is_random or self.op.name in known.UNINITIALIZED:
            expect_same_kind(actual, expected)
            if is_random:
                repeats = min(RANDOM_VALUES // max(sum(t.numel() for t in tensors_in(expected)), 1) + 1, 100)
                repeats = repeats if known.elements_are_independent(self.op) else 60
                draws = ([self.run(device) for _ in range(repeats)] for device in ("npu", "cpu"))
                expect_same_distribution(*draws, independent=known.elements_are_independent(self.op))
            return True
        try:
            expect_close(actual, expected, dtype)
        except Mismatch:
            if dtype not in (torch.float16, torch.bfloat16):
                raise
            # The device computes half precision in float32, so it may be nearer the truth than the CPU is.
            expect_same_kind(actual, expected)
            precise = self.map(lambda t: t.float() if t.dtype == dtype else t).run("cpu")
            rounded = [p.to(e.dtype) for p, e in zip(tensors_in(precise), tensors_in(expected), strict=True)]
            expect_close(tensors_in(actual), rounded, dtype)
        return True


def _seeded(inputs):
    """What OpInfo's own iterator gives. That one walks the stack for each sample, which costs more than a check."""
    inputs, found = iter(inputs), []
    while True:
        for seed in (torch.default_generator.manual_seed, torch.npu.manual_seed, random.seed, numpy.random.seed):
            seed(SEED)
        if (sample := next(inputs, None)) is None:
            return found
        found.append(sample)


def samples(op, dtype, requires_grad=False):
    if dtype not in op.supported_dtypes("cpu"):
        return []
    return _seeded(op.sample_inputs_func(op, "cpu", dtype, requires_grad))


def forward(op, dtype=torch.float32):
    return sum(Case(op, sample).check(dtype) for sample in samples(op, dtype))


def noncontiguous(op):
    if op.name.startswith("as_strided") or op.name.startswith("resize"):  # these read the storage itself
        return 0
    spread = lambda t: noncontiguous_like(t) if t.layout == torch.strided else t  # noqa: E731
    return sum(Case(op, sample).map(spread).check(torch.float32) for sample in samples(op, torch.float32))


def in_place(op):
    def call(first, *args, **kwargs):
        first = first.clone()
        if op.inplace_variant(first, *args, **kwargs) is not first:
            raise Mismatch("the result is not the tensor that was updated")
        return first

    cases = [Case(op, sample, call) for sample in samples(op, torch.float32) if op.inplace_variant]
    return sum(case.check(torch.float32) for case in cases)


def out(op):
    """Into outputs with gaps between their elements, which must be written where they are."""
    count = 0
    for sample in samples(op, torch.float32) if op.supports_out else []:
        case = Case(op, sample)
        try:
            results = op(*case.arguments[0], **case.arguments[1])
        except Exception:
            continue

        def call(*args, out, **kwargs):
            if all(t.is_cpu for t in tensors_in(out)):  # some CPU kernels write as if there were no gaps
                out = pytree.tree_map(torch.Tensor.contiguous, out)
            addresses = [t.data_ptr() for t in tensors_in(out)]
            op(*args, out=out, **kwargs)
            if addresses != [t.data_ptr() for t in tensors_in(out)]:
                raise Mismatch("an output was reallocated")
            return out

        dense = [t for t in tensors_in(results) if t.layout == torch.strided]
        outs = [noncontiguous_like(torch.ones(t.shape, dtype=t.dtype)) for t in dense]
        case.function = call
        case.arguments[1]["out"] = outs[0] if torch.is_tensor(results) and outs else tuple(outs)
        count += case.check(torch.float32)
    return count


def nan_and_inf(op):
    if known.is_factorization(op):
        return 0

    def poisoned(tensor):
        if tensor.dtype != torch.float32 or tensor.layout != torch.strided or tensor.numel() < 3:
            return tensor
        values = tensor.flatten().clone()
        values[[0, len(values) // 2, -1]] = torch.tensor([float("inf"), float("nan"), -float("inf")])
        return values.view(tensor.shape)

    cases = [Case(op, sample) for sample in samples(op, torch.float32) if torch.is_tensor(sample.input)]
    for case in cases:
        case.arguments = ((poisoned(case.sample.input), *case.sample.args), case.arguments[1])
    return sum(case.check(torch.float32) for case in cases)


def empty(op):
    """With no rows in the first argument, nor in any other of its shape."""
    count = 0
    for sample in samples(op, torch.float32) if op.name not in known.CPU_FAILS_ON_EMPTY else []:
        if torch.is_tensor(sample.input) and sample.input.dim() > 0 and sample.input.layout == torch.strided:
            shape = sample.input.shape
            count += Case(op, sample).map(lambda t, shape=shape: t[:0] if t.shape == shape else t).check(torch.float32)
    return count


def _gradients_on(device, case, weights):
    args, kwargs = case.bind(device)
    results = known.comparable(case.op, case.sample.output_process_fn_grad(case.op(*args, **kwargs)), case.sample)
    results = [t for t in tensors_in(results) if t.requires_grad]
    inputs = [t for t in tensors_in((args, kwargs)) if t.requires_grad]
    if not weights:
        weights.extend(torch.randn(t.shape, dtype=t.dtype) for t in results)
    grads = torch.autograd.grad(results, inputs, copy_to(device, weights), allow_unused=True)
    return [torch.zeros_like(t) if grad is None else grad for t, grad in zip(inputs, grads, strict=True)]


def gradients(op):
    count = 0
    for sample in samples(op, torch.float32, requires_grad=True) if op.supports_autograd else []:
        case, weights = Case(op, sample), []
        reference = case.reference()
        try:
            expected = _gradients_on("cpu", case, weights)
        except Exception:
            continue
        actual = _gradients_on("npu", case, weights)
        expect_same_kind(actual, expected) if reference[1] else expect_close(actual, to_host(expected), torch.float32)
        count += 1
    return count


def errors(op):
    """Input that the CPU rejects must raise here too, as the CPU's exception type or as a RuntimeError."""
    count = 0
    for bad in _seeded(op.error_inputs_func(op, "cpu")) if op.error_inputs_func else []:
        case = Case(op, bad.sample_input)
        if case.reference() is not None:
            continue
        try:
            to_host(case.run("npu"))
        except (bad.error_type, RuntimeError) as error:
            if "forbids the CPU fallback" in str(error):
                raise
            count += 1
        else:
            raise Mismatch(f"no error, where the CPU says: {bad.error_regex}")
    return count


CHECKS = {
    "float32": forward,
    "gradients": gradients,
    **{
        name: functools.partial(forward, dtype=getattr(torch, name))
        for name in ("float16", "bfloat16", "int64", "bool")
    },
    "noncontiguous": noncontiguous,
    "out": out,
    "in_place": in_place,
    "nan_and_inf": nan_and_inf,
    "empty": empty,
    "errors": errors,
}
