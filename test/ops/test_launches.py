"""What the kernels send to the runtime, where torch_npu shows that a card needs it sent in one way."""

import pytest
import torch
from both_devices import on_both, with_gradients
from helpers import assert_matches, in_a_fresh_process, operators_in
from torch.nn import functional as F

from npu_tools import sim

pytestmark = pytest.mark.simulator
aten = torch.ops.aten


def traced(function, *inputs, **tolerances):
    """Compares with the CPU, and returns the calls that were made."""
    with sim.trace() as calls:
        results = on_both(function, *inputs)
    for actual, expected in results:
        assert_matches(actual, expected, **tolerances)
    return calls


def arguments(calls, operator):
    return next(call["args"] for call in calls if call["call"] == operator)


def test_adding_by_index_writes_only_the_output():
    x, index = torch.randn(4, 3), torch.tensor([[0, 2, 0]])
    for operator, function in {
        "aclnnIndexAdd": lambda x, i: (x[::2].index_add(1, i[0], x[:2]), x),
        "aclnnScatterAdd": lambda x, i: (x[::2].scatter_add(1, i, x), x),
    }.items():
        calls = traced(function, x, index)
        assert operators_in(calls)[:2] == ["aclnnInplaceCopy", operator]
        assert arguments(calls, operator)[0] == arguments(calls, operator)[-1]


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("aclnnIndex", lambda x, m, i: x[m]),
        ("aclnnIndex", lambda x, m, i: x[:, m[0], i]),
        ("aclnnIndex", lambda x, m, i: x[i, i.long()]),
        ("aclnnIndexPutImpl", lambda x, m, i: x.index_put_((m,), x[0, 0].clone())),
        ("aclnnIndexPutImpl", lambda x, m, i: x.index_put_((m,), x.new_ones(()), accumulate=True)),
    ],
)
def test_indices_are_integers_of_one_dtype(operator, function):
    mask = torch.tensor([[True, False, True], [False, True, False]])
    calls = traced(function, torch.randn(2, 3, 4), mask, torch.tensor([1, 0], dtype=torch.int))
    assert {index["dtype"] for index in arguments(calls, operator)[1] if index["sizes"] != [0]} == {"int64"}


@pytest.mark.parametrize("dtype", [torch.float, torch.bool, torch.double, torch.uint8])
def test_one_value_under_one_mask_is_a_fill_where_a_card_can(dtype):
    def fill(x, mask):
        x[:, mask] = 1
        x[:, :, mask] = x[0, 0, 0].clone()
        return x

    launched = operators_in(traced(fill, torch.zeros(2, 3, 3, dtype=dtype), torch.tensor([False, True, True])))
    assert ("aclnnNonzero" in launched) == (dtype in (torch.double, torch.uint8))


def attention(**options):
    return with_gradients(lambda q, k, v, mask=None: F.scaled_dot_product_attention(q, k, v, mask, **options))


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ((5, 6), [1, 1, 5, 6]),
        ((2, 1, 1, 6), [2, 1, 5, 6]),
        ((3, 5, 6), [2, 3, 5, 6]),
        ((1, 3, 1, 6), [2, 3, 5, 6]),
    ],
)
def test_attention_sends_a_bool_mask_alone(given, sent):
    mask = torch.rand(given) > 0.3
    mask.view(-1, 6)[0] = False
    calls = traced(attention(), torch.randn(2, 3, 5, 8), *torch.randn(2, 2, 3, 6, 8), mask)
    forward, backward = arguments(calls, "aclnnFlashAttentionScore"), arguments(calls, "aclnnFlashAttentionScoreGrad")
    assert (forward[3], forward[6]["sizes"], forward[14]) == (None, sent, 2)
    assert (backward[4], backward[7]["sizes"], backward[19]) == (None, sent, 2)


@pytest.mark.parametrize(
    ("shape", "has_bias", "fused"),
    [
        ((1, 2, 3, 8), False, True),
        ((1, 2, 3, 8), True, False),
        ((1, 2, 3, 6), False, False),
        ((1, 2049, 1, 4), False, False),
    ],
)
def test_attention_is_fused_only_within_the_limits(shape, has_bias, fused):
    bias = torch.randn(shape[2], shape[2])
    function = lambda *x: F.scaled_dot_product_attention(*x[:3], x[3] if has_bias else None)  # noqa: E731
    assert ("aclnnFlashAttentionScore" in operators_in(traced(function, *torch.randn(3, *shape), bias))) == fused


@pytest.mark.parametrize("width", [8, 6])
@pytest.mark.parametrize("dtype", [torch.bool, torch.float])
def test_attention_takes_a_mask_and_is_causal_together(width, dtype):
    q, shown = torch.randn(1, 2, 4, width), (torch.rand(4, 4) > 0.3).fill_diagonal_(True)
    mask = shown if dtype == torch.bool else torch.where(shown, 0.0, -torch.inf)
    actual = F.scaled_dot_product_attention(*[q.npu()] * 3, mask.npu(), is_causal=True)
    assert_matches(actual, F.scaled_dot_product_attention(q, q, q, shown.tril()))


@pytest.mark.parametrize("is_causal", [False, True])
def test_composed_attention_agrees_with_the_operator_even_in_its_dropout(is_causal):
    def run(mask):
        torch.npu.manual_seed(1)
        fused = aten._scaled_dot_product_fused_attention_overrideable
        with sim.trace() as calls:
            results = with_gradients(lambda *x: fused(*x, mask, 0.3, is_causal)[0])(*(x.npu() for x in inputs))
        return results, "aclnnFlashAttentionScore" in operators_in(calls)

    inputs = torch.randn(2, 4, 5, 8), *torch.randn(2, 2, 2, 6, 8)
    shown = (torch.rand(5, 6) > 0.3).index_fill_(0, torch.tensor(1), False).npu()
    (expected, was_fused), (actual, is_fused) = run(shown), run(torch.where(shown, 0.0, -torch.inf))
    assert was_fused and not is_fused
    for a, e in zip(actual, expected, strict=True):
        assert_matches(a, e.cpu(), rtol=1e-4, atol=1e-5)


def test_attention_that_is_refused_is_composed():
    def fused(q, k, v, bias):
        if q.is_cpu:
            return F.scaled_dot_product_attention(q, k, v, bias)
        return aten._scaled_dot_product_fused_attention_overrideable(q, k, v, bias)[0]

    inputs = torch.randn(3, 1, 2, 4, 8, dtype=torch.double)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NPU_BACKEND_FALLBACK", "allow")  # the operator refuses float64, and so does matmul
        traced(with_gradients(lambda q, k, v: fused(q, k, v, None)), *inputs)
    traced(with_gradients(fused), *inputs.float(), torch.randn(2, 1, 4))


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_max_pooling_is_float32(dtype):
    calls = traced(with_gradients(lambda x: F.max_pool2d(x, 3, 2)), torch.randn(1, 2, 7, 7).to(dtype))
    for operator in ("aclnnMaxPool2dWithIndices", "aclnnMaxPool2dWithIndicesBackward"):
        assert {x["dtype"] for x in arguments(calls, operator) if isinstance(x, dict)} == {"float32", "int32"}


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("aclnnLayerNormBackward", lambda x, w, b: F.layer_norm(x, [4], w, b)),
        ("aclnnBatchNormBackward", lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True)),
    ],
)
def test_the_gradients_of_a_norms_parameters_are_made_in_float32(operator, function):
    calls = traced(with_gradients(function), torch.randn(6, 4).half(), *torch.randn(2, 4).half(), rtol=1e-2, atol=1e-2)
    assert [x["dtype"] for x in arguments(calls, operator)[-3:]] == ["float16", "float32", "float32"]


def test_list_operators_get_no_integer():
    big = 2**60 + 1  # no double has this value
    calls = traced(lambda x: torch._foreach_add([x], big) + torch._foreach_add([x], [x], alpha=big), torch.randn(3))
    for sent in (arguments(calls, "aclnnForeachAddScalarV2")[1], arguments(calls, "aclnnForeachAddListV2")[2]):
        assert isinstance(sent, float)


@pytest.mark.parametrize("order", [1, 2.0, 0, 3, torch.inf])
def test_the_list_norm_gets_only_the_orders_that_it_has(order):
    calls = traced(lambda x: torch._foreach_norm([x, x + 1], order), torch.randn(5))
    assert ("aclnnForeachNorm" in operators_in(calls)) == (order in (1, 2))


def test_ctc_pads_alpha():
    function = with_gradients(lambda x, targets: F.ctc_loss(x.log_softmax(2), targets, [9, 8], [4, 3]))
    calls = traced(function, torch.randn(9, 2, 5), torch.randint(1, 5, (2, 4)))
    assert arguments(calls, "aclnnCtcLoss")[-1]["sizes"] == [2, 9, 16]
    assert arguments(calls, "aclnnCtcLossBackward")[6]["sizes"] == [2, 9, 16]


@pytest.mark.parametrize("p", [0, 0.5, 1, 1.5, 2, 3, torch.inf])
def test_the_gradient_of_cdist_is_composed_where_the_operator_is_imprecise(p):
    x, y = torch.randn(2, 4, 3), torch.randn(5, 3)
    x[0, 0], x[1, 1, 0] = y[0], y[1, 0]
    calls = traced(with_gradients(lambda x, y: torch.cdist(x, y, p)), x, y, rtol=1e-4, atol=1e-4)
    assert ("aclnnCdistBackward" in operators_in(calls)) == (p == 3)


def test_the_gradient_of_hardswish_at_its_corners():
    calls = traced(with_gradients(F.hardswish), torch.tensor([-4, -3, -1, 0.5, 3, 4]))
    assert "aclnnHardswishBackward" not in operators_in(calls)


def test_cumsum_never_writes_what_it_reads():
    calls = traced(lambda x: x.cumsum_(0), torch.randn(5, 2))
    assert operators_in(calls)[:2] == ["aclnnCumsum", "aclnnInplaceCopy"]


@in_a_fresh_process(NPU_SIM_CANN="8.2.RC1", NPU_BACKEND_REFUSALS="error")
def test_what_an_older_toolkit_lacks_is_composed():
    def lstm(x, h, c, *weights):
        return sum(torch.lstm_cell(x, (h, c), *weights))

    cell = [torch.randn(shape) for shape in [(3, 5), (3, 2), (3, 2), (8, 5), (8, 2), 8, 8]]
    with sim.trace() as calls:
        results = on_both(with_gradients(lstm), *cell) + on_both(with_gradients(lstm), *cell[:5])
        results += on_both(with_gradients(torch.nn.functional.hardswish), torch.tensor([-4, -3, -1, 0.5, 3, 4]))
    assert not [call for call in calls if "Lstm" in call["call"] or "HardswishBackward" in call["call"]]
    for actual, expected in results:
        torch.testing.assert_close(actual.cpu(), expected)


@in_a_fresh_process(NPU_SIM_CHIP="910B", NPU_BACKEND_REFUSALS="error")
def test_what_torch_npu_runs_on_a_910b_is_not_refused():
    x = torch.randn(2, 2, 4, 8)
    results = on_both(lambda x: x[None].repeat(2, 1, 1, 2, 1), x)
    results += on_both(with_gradients(lambda x: F.max_pool2d(x, 2)), x.half())
    results += on_both(lambda x: torch._foreach_norm([x], 3), x)
    for shape in [(2, 1, 1, 4), (2, 4, 4), (1, 2, 4, 4), (1, 4)]:
        for mask in (torch.rand(shape) > 0.3, torch.randn(shape)):
            results += on_both(with_gradients(lambda x, m: F.scaled_dot_product_attention(x, x, x, m)), x, mask)
    for actual, expected in results:
        torch.testing.assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("repeats", [(2, 3), (2, 1, 3), (0, 2), (1, 1)])
def test_repeat_is_one_operator(repeats):
    launched = operators_in(traced(lambda x: x.t().repeat(repeats), torch.randn(2, 3)))
    assert launched == ["aclnnRepeat"] * all(repeats)
