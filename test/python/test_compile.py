import copy

import pytest
import torch
import torch._inductor.config
from helpers import assert_matches, operators_in, two_devices
from programs import models
from torch import nn
from torch.utils.checkpoint import checkpoint

from npu_tools import sim


@pytest.fixture(autouse=True)
def _fresh_caches(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.compiler.reset()
    # For a kernel on the CPU, Inductor would first build a probe for each instruction set, and precompile its header.
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False, "cpp_cache_precompile_headers": False}):
        yield


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.block = (
            nn.Embedding(20, 8),
            nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu", batch_first=True),
        )
        self.image = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2))

    def forward(self, tokens):
        x = self.block(self.embed(tokens) * torch.tensor([1.0, 2] * 4, device=tokens.device))
        logits = torch.cat([self.image(x[:, None]).mean((1, 2)), x[:, 0]], 1)
        return nn.functional.cross_entropy(logits, tokens[:, 0] % 12)


def train(model, wrap, batches, autocast=False):
    model = copy.deepcopy(model).npu()
    optimizer, forward, losses = torch.optim.SGD(model.parameters(), lr=0.1), wrap(model), []
    for batch in batches:
        with torch.autocast("npu", enabled=autocast):
            losses.append(forward(batch.npu()))
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    return torch.stack(losses).detach(), model.state_dict()


@pytest.mark.parametrize(
    ("options", "autocast"),
    [({}, False), ({}, True), ({"dynamic": True}, False), ({"backend": "aot_eager"}, True)],
    ids=str,
)
def test_training_matches_eager(options, autocast):
    model = Small()
    batches = [torch.randint(20, (3 + n * ("dynamic" in options), 6)) for n in (0, 2, 4)]
    graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    compiled = train(model, lambda m: torch.compile(m, fullgraph=True, **options), batches, autocast)
    tolerance = 1e-2 if autocast else 1e-4
    torch.testing.assert_close(compiled, train(model, lambda m: m, batches, autocast), rtol=tolerance, atol=tolerance)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == graphs + 1


def test_gpt2():
    model = models.gpt2()
    expected = models.train("gpt2", model, "sgd", "npu", steps=3)
    model = copy.deepcopy(model).npu()
    model.compile()
    optimizer = models.OPTIMIZERS["sgd"](model.parameters())
    for loss in expected:
        optimizer.zero_grad()
        actual = models.loss_of("gpt2", model, "npu")
        actual.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        assert_matches(actual.detach(), loss)


FIXED_LIST = pytest.mark.xfail(torch.__version__ >= "2.14", reason="run_and_save_rng_state has a fixed list of devices")


@pytest.mark.parametrize("checkpointed", [False, pytest.param(True, marks=FIXED_LIST)])
def test_dropout_uses_one_mask_in_both_passes(checkpointed):
    def dropped(x):
        first = checkpoint(nn.functional.dropout, x, use_reentrant=False) if checkpointed else nn.functional.dropout(x)
        return first + nn.functional.dropout(x)

    x = torch.ones(1000, device="npu", requires_grad=True)
    first, second = (torch.compile(dropped)(x) for _ in range(2))
    first.sum().backward()
    assert torch.equal(x.grad, first) and 1.7 < first.mean() < 2.3 and not torch.equal(first, second)


@two_devices
@pytest.mark.simulator
def test_mutation_views_and_a_second_device():
    def work(x, y):
        x[1:, ::2].add_(y.t().contiguous().view(-1)[:2].sin())
        y.index_put_((torch.arange(2, device=y.device),), y[0] * 2, accumulate=True)
        return (x.t() @ y).t().reshape(-1), x.sum().cpu() + 1

    inputs = [torch.randn(4, 4) for _ in range(2)]
    moved = [tensor.to("npu:1") for tensor in inputs]
    with sim.trace() as calls:
        results = torch.compile(work)(*moved)
    assert results[0].device == moved[0].device and {"aclnnMm", "aclnnSin"} <= set(operators_in(calls))
    torch.testing.assert_close((results, moved), (work(*inputs), inputs), check_device=False)


@torch.library.custom_op("test_compile::cube", mutates_args=(), device_types="npu")
def cube(x: torch.Tensor) -> torch.Tensor:
    return x * x * x


cube.register_fake(torch.empty_like)
cube.register_autograd(
    lambda ctx, grad: 3 * ctx.saved_tensors[0] ** 2 * grad,
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def test_custom_and_vendor_operators():
    def work(x):
        vendor = torch.ops.npu
        y = vendor.npu_add_rms_norm(vendor.npu_rms_norm(cube(x.t()), x[0])[0], x, x[1])[0]
        y = vendor.npu_rotary_mul(*(t.view(1, 4, 1, 4) for t in (y, x, x.cos())))
        return (vendor.npu_swiglu(y) * vendor.npu_geglu(vendor.npu_fast_gelu(y))[0]).sum()

    x = torch.randn(4, 4, device="npu", requires_grad=True)
    results = [(y := f(x), *torch.autograd.grad(y, x)) for f in (work, torch.compile(work, fullgraph=True))]
    torch.testing.assert_close(*results)


def test_a_channels_last_convolution():
    model, x = nn.Conv2d(3, 4, 3).npu(), torch.randn(2, 3, 6, 6).npu().contiguous(memory_format=torch.channels_last)
    work = lambda: model(x).relu().flatten(1)  # noqa: E731
    results = [(y := f(), *torch.autograd.grad(y.square().sum(), model.weight)) for f in (work, torch.compile(work))]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    with pytest.raises(RuntimeError, match="view size is not compatible"):
        torch.compile(work, backend="aot_eager")()


def test_a_compiled_optimizer():
    results = []
    for wrap in (lambda step: step, torch.compile):
        weight = torch.arange(4.0, device="npu").requires_grad_()
        step = wrap(torch.optim.Adam([weight], lr=0.1).step)
        for _ in range(3):
            weight.grad = weight.detach().cos()
            step()
        results.append(weight)
    torch.testing.assert_close(*results)


def test_the_cpp_wrapper_is_refused():
    with pytest.raises(Exception, match="aot_eager"):
        torch.compile(lambda x: x.sin(), options={"cpp_wrapper": True})(torch.ones(2, device="npu"))


def test_export(tmp_path):
    model, tokens = Small().npu().eval(), torch.randint(20, (5, 6)).npu()
    exported = torch.export.export(model, (tokens[:3],), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.export.save(exported.run_decompositions(), tmp_path / "model.pt2")
    torch.testing.assert_close(torch.export.load(tmp_path / "model.pt2").module()(tokens), model(tokens))
