"""The calls that both clients make. A group yields (variant, call) pairs, and a call gives what is compared."""

import functools
import importlib
import itertools

import torch
from conformance.checks import ENTRIES, Case
from conformance.compare import tensors_in
from torch.utils import _pytree as pytree

from differential.fused import FUSED_CALLS
from npu_tools._alias import wheel_names

DTYPES = "float32 float16 bfloat16 float64 int64 int32 int16 int8 uint8 bool complex64"
LOOKED_AT = 8


def _dtypes(names=DTYPES):
    return [(name, getattr(torch, name)) for name in names.split()]


def _samples(op, dtype, count, requires_grad=False, suits=lambda sample: True):
    """Of the first few, the largest ones that the CPU can run. The very first are often scalars, or empty."""
    torch.manual_seed(0)
    found = itertools.islice(filter(suits, op.sample_inputs_func(op, "cpu", dtype, requires_grad)), LOOKED_AT)
    ranked = sorted(found, key=lambda sample: -min([t.numel() for t in tensors_in(sample.input)] + [16]))
    cases = (Case(op, sample) for sample in ranked)
    return list(itertools.islice((case for case in cases if case.reference() is not None), count))


def _run(case):
    args, kwargs = case.bind("npu")
    return case.op(*args, **kwargs)


def _under_autocast(case):
    with torch.autocast("npu", torch.float16):
        return [t.dtype for t in tensors_in(_run(case))]


def _gradients(case):
    args, kwargs = case.bind("npu")
    results = [t for t in tensors_in(case.op(*args, **kwargs)) if t.requires_grad and t.layout == torch.strided]
    inputs = [t for t in tensors_in((args, kwargs)) if t.requires_grad]
    grads = torch.autograd.grad(results, inputs, [torch.ones_like(t) for t in results], allow_unused=True)
    return [(grad.dtype, grad.shape) for grad in grads if grad is not None]


def _transposed(tensor):
    return tensor.mT.contiguous().mT if tensor.dim() > 1 and tensor.layout == torch.strided else tensor


def _is_image(value):
    return torch.is_tensor(value) and value.dim() in (4, 5) and value.layout == torch.strided and value.numel() > 0


def _has_image(sample):
    return any(map(_is_image, tensors_in(sample.input)))


def _channels_last(tensor):
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if _is_image(tensor) else tensor


def _cropped(tensor):
    """Channels-last with gaps, as a crop of a decoded picture is."""
    return _channels_last(torch.cat([tensor, tensor], -1))[..., : tensor.size(-1)] if _is_image(tensor) else tensor


def _made_images(case):
    """Repeats the input along new dimensions, and with it each tensor of its shape."""
    shape = next((tensor.shape for tensor in tensors_in(case.sample.input)), None)

    def repeat(tensor):
        if tensor.shape != shape or tensor.layout != torch.strided or tensor.dim() > 3:
            return tensor
        return tensor.expand(*(2, 3, 2, 2)[: 4 - tensor.dim()], *shape).contiguous()

    return case.map(repeat)


def _on_images(op):
    def cases(change, requires_grad=False):
        found = _samples(op, torch.float32, 1, requires_grad, suits=_has_image)
        found = found or map(_made_images, _samples(op, torch.float32, 1, requires_grad))
        return [case for case in found if case.map(change).reference() is not None]

    for variant, change in (("channels_last", _channels_last), ("cropped", _cropped)):
        for case in cases(change):
            yield variant, functools.partial(_run, case)
        for case in cases(change, requires_grad=True) if op.supports_autograd else []:
            yield f"{variant}_gradients", functools.partial(_gradients, case)


def entry(op):
    supported = op.supported_dtypes("cpu")
    for name, dtype in _dtypes():
        for case in _samples(op, dtype, 2 if name == "float32" else 1) if dtype in supported else []:
            yield name, functools.partial(_run, case)
    if torch.float32 not in supported:
        return
    for case in _samples(op, torch.float32, 1):
        yield "autocast", functools.partial(_under_autocast, case)
        if not op.name.startswith(("as_strided", "resize")) and case.map(_transposed).reference() is not None:
            yield "transposed", functools.partial(_run, case)
    for case in _samples(op, torch.float32, 1, requires_grad=True) if op.supports_autograd else []:
        yield "gradients", functools.partial(_gradients, case)
    if not op.name.startswith(("as_strided", "resize")):
        yield from _on_images(op)


# Each takes a tensor on the npu, and a memory format.
FORMAT_CALLS = {
    "empty": lambda x, layout: torch.empty(x.shape, device="npu", memory_format=layout),
    "to": lambda x, layout: x.to(memory_format=layout),
    "to_half": lambda x, layout: x.to(torch.half, memory_format=layout),
    "upload": lambda x, layout: x.cpu().to("npu", memory_format=layout),
    "download": lambda x, layout: x.to("cpu", memory_format=layout),
    "contiguous": lambda x, layout: x.contiguous(memory_format=layout),
    "clone": lambda x, layout: x.clone(memory_format=layout),
    "empty_like": lambda x, layout: torch.empty_like(x, memory_format=layout),
    "zeros_like": lambda x, layout: torch.zeros_like(x, memory_format=layout),
    "rand_like": lambda x, layout: torch.rand_like(x, memory_format=layout),
    "like_the_cpus": lambda x, layout: torch.empty_like(x.cpu(), device="npu", memory_format=layout),
    "resize_": lambda x, layout: x.resize_(2, 3, 2, 2, memory_format=layout),
    "resize_as_": lambda x, layout: x.new_empty(0).resize_as_(x, memory_format=layout),
}


def memory_formats(call):
    def run(change, name):
        return call(change(torch.ones(2, 3, 4, 5, device="npu")), getattr(torch, name))

    for name in ("contiguous_format", "preserve_format", "channels_last"):
        for kind, change in (("plain", torch.clone), ("channels_last", _channels_last), ("cropped", _cropped)):
            yield f"{kind}_to_{name}", functools.partial(run, change, name)


SPARSE_CALLS = {
    "move": lambda s, d: s,
    "to_dense": lambda s, d: s.to_dense(),
    "from_dense": lambda s, d: d.to_sparse(layout=s.layout),
    "clone": lambda s, d: s.clone(),
    "coalesce": lambda s, d: (s + s).coalesce(),
    "half": lambda s, d: s.half(),
    "neg": lambda s, d: -s,
    "t": lambda s, d: s.t(),
    "sum": lambda s, d: s.sum(),
    "add": lambda s, d: s + s,
    "add_to_dense": lambda s, d: d + s,
    "mul": lambda s, d: s * s,
    "mul_by_number": lambda s, d: s * 2,
    "mul_by_dense": lambda s, d: s * d,
    "mm": lambda s, d: s @ d,
    "sparse_mask": lambda s, d: d.sparse_mask(s),
    "softmax": lambda s, d: torch.sparse.softmax(s, 1),
}


def sparse(call):
    def run(layout):
        return call(torch.eye(4).to_sparse(layout=layout).npu(), torch.ones(4, 4).npu())

    for name in ("coo", "csr", "csc"):
        yield name, functools.partial(run, getattr(torch, f"sparse_{name}"))


def casts(source):
    for name, dtype in _dtypes(f"{DTYPES} complex128 float8_e4m3fn float8_e5m2"):
        yield name, lambda dtype=dtype: torch.ones(2, 3).to(source).npu().to(dtype)


def _traced(function, *arguments):
    torch._dynamo.reset()
    return torch.compile(function, backend="eager")(*arguments)


def fused(name):
    def bind(change):
        arguments = list(pytree.tree_map_only(torch.Tensor, change, FUSED_CALLS[name]()))
        options = arguments.pop() if isinstance(arguments[-1], dict) else {}
        return functools.partial(getattr(importlib.import_module("torch_npu"), name), *arguments, **options)

    def run(change=lambda t: t):
        return bind(change)()

    def on_fake_tensors():
        mode = torch._subclasses.FakeTensorMode()
        call = bind(mode.from_tensor)
        with mode:
            results = call()
        return [(t.dtype, t.shape) for t in tensors_in(results)]

    yield "float16", run
    for variant, dtype in _dtypes("bfloat16 float32"):
        yield variant, functools.partial(run, lambda t, dtype=dtype: t.to(dtype) if t.dtype == torch.float16 else t)
    yield "transposed", functools.partial(run, _transposed)
    yield "traced", on_fake_tensors


def names(module):
    for name in wheel_names.names_in(module):
        yield name, lambda name=name: getattr(importlib.import_module(module), name) is not None


def _autocast_state():
    with torch.autocast("cuda", torch.bfloat16):
        return torch.is_autocast_enabled(), torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda")


def _product_under_autocast(x):
    with torch.autocast("cuda"):
        return x @ x


# Each takes a tensor on the npu.
CUDA_CALLS = {
    "cuda": lambda x: x.cpu().cuda(),
    "is_cuda": lambda x: x.is_cuda,
    "to": lambda x: x.cpu().to("cuda:0"),
    "to_keyword": lambda x: x.cpu().to(device=torch.device("cuda")),
    "factory": lambda x: torch.arange(2, device="cuda") + x,
    "factory_like": lambda x: torch.zeros_like(x, device="cuda"),
    "new_ones": lambda x: x.new_ones(2, device="cuda"),
    "typed_tensor": lambda x: torch.cuda.DoubleTensor([1]),
    "autocast": _product_under_autocast,
    "autocast_state": lambda x: _autocast_state(),
    "is_available": lambda x: (torch.cuda.is_available(), torch.cuda.is_bf16_supported()),
    "capability": lambda x: (torch.cuda.get_device_capability(), torch.cuda.get_device_properties(0).major),
    "rng_state": lambda x: torch.cuda.set_rng_state(torch.cuda.get_rng_state("cuda"), "cuda"),
    "synchronize": lambda x: torch.cuda.synchronize("cuda"),
}


def cuda_call(call):
    yield "eager", lambda: call(torch.ones(2, 2).npu())
    yield "traced", lambda: _traced(call, torch.ones(2, 2).npu())


def cuda_names():
    """Which of torch.cuda's names have become the npu's."""
    for name in wheel_names.names_in("torch_npu.npu"):
        yield name, lambda name=name: getattr(torch.npu, name) is not None and _is_replaced(name)


def _is_replaced(name):
    value = getattr(torch.cuda, name, None)
    return callable(value) and not getattr(value, "__module__", "torch.cuda").startswith("torch.cuda")


def after_transfer(group):
    importlib.import_module("torch_npu.contrib.transfer_to_npu")
    yield from group()


def _groups(prefix, function, table):
    return {f"{prefix}{name}": functools.partial(function, value) for name, value in table.items()}


MODULES = ("torch_npu", "torch_npu.npu")
_AFTER = _groups("", cuda_call, CUDA_CALLS) | {"names": cuda_names}

# In the order in which they run, since nothing undoes transfer_to_npu.
GROUPS = (
    _groups("", entry, ENTRIES)
    | _groups("format:", memory_formats, FORMAT_CALLS)
    | _groups("sparse:", sparse, SPARSE_CALLS)
    | _groups("cast:", casts, dict(_dtypes()))
    | _groups("fused:", fused, {name: name for name in FUSED_CALLS})
    | _groups("names:", names, {name: name for name in MODULES})
    | _groups("cuda:", after_transfer, _AFTER)
)
