"""Triton kernels in compiled code: the user's under both clients, and those that torch_npu's Inductor generates."""

import pytest
import torch
import torch.nn.functional as F
from helpers import THEIRS, only_torch_2_13, runs_under

from npu_tools import sim

triton = pytest.importorskip("triton")
tl = triton.language

CHECKED = "--check --chip 910B"
pytestmark = [
    runs_under(CHECKED, slow=True),
    only_torch_2_13("older releases of torch_npu need Triton 3.2"),
    pytest.mark.filterwarnings("ignore:.*(inline_inbuilt|internal format)"),  # torch_npu warns of its own calls
]
only_theirs = runs_under(CHECKED, clients=THEIRS, slow=True)


@pytest.fixture(autouse=True)
def _fresh_caches(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.compiler.reset()


@triton.jit
def accumulate(source, total, size, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    is_inside = index < size
    tl.store(total + index, tl.load(source + index, is_inside) + tl.load(total + index, is_inside), is_inside)


tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (1 << 18, 32)], [], restore_value=["total"])(
    accumulate
)


@pytest.mark.parametrize("backend", ["inductor", "aot_eager", "npugraph_ex"])
def test_a_users_kernel_stays_in_the_graph(backend):
    def work(x):
        total = x.cos()
        accumulate[(4,)](x, total, x.numel(), BLOCK=32)
        return total * 2

    compiled = torch.compile(work, backend=backend, fullgraph=True)
    for _ in range(3):
        x = torch.randn(100).npu()
        torch.testing.assert_close(compiled(x), (x.cos() + x) * 2)
        assert x._version == 0


def test_inductor_passes_over_a_configuration_that_overflows():
    def work(x):
        total = x.cos()
        tuned[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, total, x.numel())
        return total

    x = torch.randn(100).npu()
    torch.testing.assert_close(torch.compile(work, fullgraph=True)(x), x.cos() + x)


def test_a_block_that_overflows_is_refused():
    def work(x):
        accumulate[(1,)](x, total := x.cos(), x.numel(), BLOCK=1 << 18)
        return total

    with pytest.raises(Exception, match="buffer"):
        torch.compile(work, fullgraph=True)(torch.randn(100).npu()).cpu()


UNARY = [
    "abs",
    "atan",
    "ceil",
    "cos",
    "erf",
    "exp",
    "expm1",
    "floor",
    "log",
    "log1p",
    "reciprocal",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sqrt",
    "tanh",
]
GENERATED = {
    "unary": lambda x: [getattr(torch, name)(x) for name in UNARY],
    "integers": lambda x: [(i := (x * 100).long() - 50) // 7, i % 7, i.sum(1), (i > 3).any(1), i.to(torch.int8)],
    "reductions": lambda x: [x.sum(), x.var(1), x.max(1), x.argmin(0), x.cumsum(1), x.log_softmax(0)],
    "layouts": lambda x: [torch.cat([x, x * 2], 1) + 1, x.t().contiguous() + 1, F.pad(x, (1, 2)) * 2, x.tril() + 1],
    "bfloat16": lambda x: x.bfloat16() * 2 + 1,
    "larger than the buffer": lambda x: (x.repeat(4, 1000) * 2).softmax(1),
}


@only_theirs
@pytest.mark.parametrize("name", GENERATED)
def test_generated_kernels_match_eager(name):
    x = torch.rand(6, 70) * 0.9 + 0.05
    with sim.trace() as calls:
        results = torch.compile(GENERATED[name], fullgraph=True)(x.npu())
    torch.testing.assert_close(results, GENERATED[name](x), check_device=False, rtol=1e-2, atol=1e-7)
    assert any(call["call"] == "npusimLaunchKernel" for call in calls)


@runs_under(CHECKED, "--chip 910C", clients=THEIRS, slow=True)
@pytest.mark.parametrize("options", [{"dynamic": True}, {"mode": "reduce-overhead"}], ids=str)
def test_generated_kernels_with_changing_shapes(options):
    compiled = torch.compile(lambda x: (x * 2).softmax(1), **options)
    for rows in (3, 3, 3, 50):
        x = torch.randn(rows, rows + 4)
        torch.testing.assert_close(compiled(x.npu()).cpu(), (x * 2).softmax(1))


@only_theirs
def test_the_cpp_wrapper_is_not_simulated():
    with pytest.raises(Exception, match=r"C\+\+ wrapper is not simulated"):
        torch.compile(lambda x: x.sin(), options={"cpp_wrapper": True})(torch.ones(2).npu())
