"""An output that shares memory with an input gets the right values, or a clear error."""

import itertools
import re

import pytest
import torch
from helpers import runs_under, torch_npu
from torch.utils import _pytree as pytree

REFUSAL = re.compile("single memory location|must not be the same|cannot refer to|overlap", re.IGNORECASE)


def sharing(given, result, device, shift):
    """A copy of `given`, and a tensor for `result` that starts `shift` elements further into the same memory."""
    memory = torch.zeros(given.nbytes + result.nbytes + 32, dtype=torch.uint8, device=device)

    def view(like, start):
        return memory[start * like.itemsize :][: like.nbytes].view(like.dtype).view(like.shape)

    return view(given, 0).copy_(given), view(result, shift)


def wrong_overlaps(op, sample):
    """Each input and output that give a wrong result when they overlap. None if the sample is of no use."""
    leaves, structure = pytree.tree_flatten(((sample.input, *sample.args), sample.kwargs))
    if any(torch.is_tensor(leaf) and leaf.layout != torch.strided for leaf in leaves):
        return None
    leaves = [leaf.npu().contiguous() if torch.is_tensor(leaf) else leaf for leaf in leaves]

    def call(leaves, outs=None):
        args, kwargs = pytree.tree_unflatten(leaves, structure)
        torch.npu.manual_seed(0)
        more = {} if outs is None else {"out": outs[0] if torch.is_tensor(expected) else tuple(outs)}
        return op(*args, **kwargs, **more)

    try:
        expected = call(leaves)
        outs = [torch.empty_like(result) for result in ([expected] if torch.is_tensor(expected) else expected)]
        call(leaves, outs)
        results = [out.cpu() for out in outs]
    except (RuntimeError, TypeError):  # the conformance sweep judges these
        return None
    inputs = [i for i, leaf in enumerate(leaves) if torch.is_tensor(leaf) and leaf.numel() > 1][:4]
    outputs = [j for j, result in enumerate(results) if result.numel()][:3]
    if not inputs or not outputs or max(leaves[i].numel() for i in inputs) > 10_000:
        return None
    wrong = []
    for i, j, shift in itertools.product(inputs, outputs, (0, 1)):
        changed, outs = list(leaves), [torch.empty_like(result, device="npu") for result in results]
        changed[i], outs[j] = sharing(leaves[i], results[j], "npu", shift)
        try:
            call(changed, outs)
            is_right = all(
                out.cpu().allclose(result, 1e-5, 1e-5, True) for out, result in zip(outs, results, strict=True)
            )
        except RuntimeError as error:
            is_right = REFUSAL.search(str(error))
        if not is_right:
            wrong.append(f"input {i}, output {j}, shift {shift}")
    return wrong


@pytest.mark.simulator
@pytest.mark.filterwarnings("ignore")
def test_every_op_of_aten_that_has_out():
    from conformance.checks import ENTRIES

    tried, wrong = 0, {}
    for name, op in ENTRIES.items():
        dtype = next((t for t in (torch.float32, torch.int64) if t in op.supported_dtypes("cpu")), None)
        if not op.supports_out or dtype is None:
            continue
        samples = itertools.islice(op.sample_inputs_func(op, "cpu", dtype, False), 12)
        usable = (found for sample in samples if (found := wrong_overlaps(op, sample)) is not None)
        findings = list(itertools.islice(usable, 2))
        tried += bool(findings)
        if any(findings):
            wrong[name] = max(findings, key=len)[0]
    assert wrong == {} and tried > 200


def values(*shape):
    return torch.randn(*shape).half().npu()


def attention(name, **options):
    def call(query, key, value, out):
        getattr(torch_npu, name).out(query, key, value, input_layout="BNSD", **options, out=[out, torch.empty(0).npu()])

    return call, lambda: [values(1, 2, 4, 16) for _ in range(4)]


def paged_attention(query, keys, cached_values, out):
    table, lengths = torch.arange(16, dtype=torch.int32).npu()[:, None] % 2, torch.full((16,), 9, dtype=torch.int32)
    torch_npu._npu_paged_attention(query, keys, cached_values, 2, 2, 0.25, table, lengths, out)


def cache_tokens(key, value, keys, cached_values):
    slots = torch.arange(16, dtype=torch.int32).flip(0).npu()
    torch_npu.npu_scatter_pa_kv_cache(key, value, keys, cached_values, slots, cache_mode="Norm")


def read_tokens(keys, cached_values, key, value):
    table, lengths = torch.tensor([[1, 0]], dtype=torch.int32).npu(), torch.tensor([32], dtype=torch.int32).npu()
    torch_npu.npu_gather_pa_kv_cache(keys, cached_values, table, lengths, key, value)


def adam(grad, *state):
    torch_npu.npu_apply_adam(0.9, 0.99, 0.1, 0.9, 0.99, 1e-3, grad, False, True, out=list(state))


def adam_w(grad, peak, *state):
    torch_npu.npu_apply_adam_w(0.9, 0.99, 0.1, 0.1, 0.9, 0.99, 1e-3, grad, peak, True, False, out=list(state))


def positive(count):
    return lambda: [torch.rand(4, 8).npu() + 0.5 for _ in range(count)]


def halves(*shapes):
    return lambda: [values(*shape) for shape in shapes]


TOKENS, CACHE = (16, 2, 16), (2, 16, 2, 16)
# The call, what makes its tensors, and how many of those are inputs. The rest are written.
WRITERS = {
    "npu_fused_infer_attention_score": (*attention("npu_fused_infer_attention_score", num_heads=2), 3),
    "npu_fused_infer_attention_score_v2": (*attention("npu_fused_infer_attention_score_v2", num_query_heads=2), 3),
    "_npu_paged_attention": (paged_attention, halves(TOKENS, CACHE, CACHE, TOKENS), 3),
    "npu_scatter_pa_kv_cache": (cache_tokens, halves(TOKENS, TOKENS, CACHE, CACHE), 2),
    "npu_gather_pa_kv_cache": (read_tokens, halves(CACHE, CACHE, (32, 2, 16), (32, 2, 16)), 2),
    "npu_apply_adam": (adam, positive(4), 1),
    "npu_apply_adam_w": (adam_w, positive(5), 2),
    "mm": (lambda a, b, out: torch.mm(a, b, out=out), halves((40, 40), (40, 40), (40, 40)), 2),
    "cumsum": (lambda x, out: torch.cumsum(x.t(), 0, out=out), halves((8, 8), (8, 8)), 1),
}


@runs_under("--check")
@pytest.mark.parametrize("name", WRITERS)
def test_a_written_argument_in_the_memory_of_each_input(name):
    call, make, inputs = WRITERS[name]
    for i, j in itertools.product(range(inputs), range(inputs, len(make()))):
        shared = make()
        shared[i], out = sharing(shared[i], shared[j], "npu", 0)
        if out.numel() > shared[i].numel():
            out.flatten()[shared[i].numel() :] = 1
        shared[j] = out
        apart = [tensor.clone() for tensor in shared]
        call(*shared)
        call(*apart)
        torch.testing.assert_close([t.cpu() for t in shared[inputs:]], [t.cpu() for t in apart[inputs:]])


def test_that_table_has_every_fused_operator_with_out():
    from npu_backend import _C

    assert {name for name in _C.fused_operators() if "out" in getattr(torch.ops.npu, name).overloads()} <= set(WRITERS)


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_the_members_of_a_list_are_updated_in_order(device):
    x, y = torch.ones(3, device=device), torch.full((3,), 2.0, device=device)
    torch._foreach_add_([x, y], [y, x])
    assert (x.tolist(), y.tolist()) == ([3] * 3, [5] * 3)
