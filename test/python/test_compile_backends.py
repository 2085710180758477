"""Each backend of torch.compile, under both clients."""

import collections

import pytest
import torch
from helpers import OURS, OURS_FIRST, THEIRS, only_torch_2_13, operators_in, runs_under, torch_npu
from programs import small_transformer

from npu_tools import sim

CHECKED = "--check --chip 910B"
pytestmark = [
    runs_under(CHECKED, clients=OURS_FIRST),
    # torch_npu's backends warn of how they themselves call torch, and of options that they were not given.
    pytest.mark.filterwarnings(
        "ignore:.*(inline_inbuilt|boxed arguments|internal format|torchair config|reduce-overhead)"
    ),
]
# torch_npu cannot use npugraph_ex and torchair in one process. The variable gives these tests their own.
with_torchair = runs_under(CHECKED, slow=True, COMPILER="torchair")


@pytest.fixture(autouse=True)
def _fresh_caches(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "inductor"))
    torch.compiler.reset()


def torchair_backend(mode):
    import torchair

    config = torchair.CompilerConfig()
    config.mode = mode
    return torchair.get_npu_backend(compiler_config=config)


def assert_matches_eager(job, backend):
    compiled = job(lambda model: torch.compile(model, backend=backend, fullgraph=True))
    torch.testing.assert_close(compiled, job(lambda model: model, "cpu"), rtol=1e-4, atol=1e-4)


both_jobs = pytest.mark.parametrize("job", [small_transformer.train, small_transformer.decode])


@both_jobs
@runs_under(CHECKED, slow=True)
def test_inductor_matches_eager(job, client):
    if client == "torch_npu" and torch.__version__ < "2.13":
        pytest.skip("older releases of torch_npu need Triton 3.2")
    assert_matches_eager(job, "inductor")


@both_jobs
@pytest.mark.parametrize("backend", ["npugraphs", "npugraph_ex"])
def test_replayed_graphs_match_eager(job, backend):
    with sim.trace() as calls:
        assert_matches_eager(job, backend)
    assert any(call["call"] == "aclmdlRIExecuteAsync" for call in calls)


@both_jobs
@pytest.mark.parametrize("mode", ["reduce-overhead", "max-autotune"])
@with_torchair
def test_torchair_matches_eager(job, mode):
    with sim.trace() as calls:
        assert_matches_eager(job, torchair_backend(mode))
    assert any(call["call"] == "aclmdlRIExecuteAsync" for call in calls) == (mode == "reduce-overhead")


@with_torchair
def test_torchairs_other_ways_in(tmp_path):
    import torchair
    from torchair.configs.compiler_config import CompilerConfig

    class Model(torch.nn.Module):
        def step(self, x):
            with torchair.scope.npu_stream_switch("side"):
                y = x + 1
            return torchair.scope.npu_wait_tensor(x, y) * y

    x = torch.arange(3.0).npu()
    cached = torchair.inference.cache_compile(Model().step, config=CompilerConfig(), cache_dir=str(tmp_path))
    assert cached(x).tolist() == torch.compile(Model().step, backend="npu")(x).tolist() == [0, 2, 6]
    assert torch_npu.dynamo.torchair.CompilerConfig is CompilerConfig
    with pytest.raises(ValueError, match="has no option frozen_parameters"):
        CompilerConfig().experimental_config.frozen_parameters = True
    with pytest.raises(ValueError, match="reduce-overhead"):
        CompilerConfig().mode = "fast"


@runs_under(CHECKED, clients=THEIRS, slow=True, COMPILER="torchair")
def test_the_engines_attention_takes_lengths_as_a_tensor():
    import torchair

    query, key = torch.randn(1, 1, 1, 16).half().npu(), torch.randn(1, 1, 8, 16).half().npu()

    def attend(function, lengths):
        return function(query, key, key, input_layout="BNSD", actual_seq_lengths_kv=lengths)[0]

    compiled = torch.compile(attend, backend="npu", fullgraph=True)
    result = compiled(torchair.ops.npu_fused_infer_attention_score, torch.tensor([5]).npu())
    assert torch.equal(result, attend(torch_npu.npu_fused_infer_attention_score, [5]))


def test_options_of_npugraph_ex():
    def add_in_place_of_multiply(graph, inputs, config):
        for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor):
            node.target = torch.ops.aten.add.Tensor

    x = torch.tensor([3.0]).npu()
    options = {"force_eager": True, "post_grad_custom_pre_pass": add_in_place_of_multiply}
    compiled = torch.compile(lambda x: x * x, backend="npugraph_ex", options=options)
    with sim.trace() as calls:
        assert [compiled(x).item() for _ in range(3)] == [6] * 3
    assert not any(call["call"] == "aclmdlRIExecuteAsync" for call in calls)
    with pytest.raises(Exception, match="no_such_option"):
        torch.compile(lambda x: x + 1, backend="npugraph_ex", options={"no_such_option": 1})(x)


@runs_under(CHECKED, clients=OURS)
class TestTheAliasesReplays:
    def test_an_operator_is_launched_only_until_it_is_captured(self):
        compiled = torch.compile(lambda x: x.sin(), backend="npugraphs", dynamic=True)
        inputs = [torch.randn(size) for size in (3, 3, 5, 3, 5, 5, 3)]
        with sim.trace() as calls:
            results = [compiled(x.npu()) for x in inputs]
        torch.testing.assert_close(results, [x.sin() for x in inputs], check_device=False)
        assert collections.Counter(operators_in(calls))["aclnnSin"] == 4

    def test_inputs_that_move_are_written_and_viewed(self):
        def work(x, y):
            x.add_(y)
            return x[1:], y.t(), (z := x * 2), z[:, 1]

        compiled = torch.compile(work, backend="npugraphs")
        ours, theirs = torch.zeros(3, 4, 4).npu(), torch.zeros(3, 4, 4)
        for step, row in enumerate([0, 0, 0, 1, 2, 0]):
            y = torch.arange(3.0) + step
            results = compiled(ours[row, 1:, :3], y.npu().expand(3, 3))
            expected = work(theirs[row, 1:, :3], y.expand(3, 3))
            results[0].neg_(), expected[0].neg_()
            torch.testing.assert_close((results, ours), (expected, theirs), check_device=False)

    def test_each_replay_draws_new_numbers(self):
        compiled, x = torch.compile(torch.nn.Dropout(), backend="npugraphs"), torch.ones(200).npu().requires_grad_()
        results = [compiled(x) for _ in range(4)]
        assert len({tuple(y.tolist()) for y in results}) == 4
        assert all(torch.equal(torch.autograd.grad(y.sum(), x)[0], y) for y in results)

    def test_what_cannot_be_captured_runs_eagerly(self):
        x = torch.tensor([0.0, 2]).npu()
        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            for work in (lambda x: x.nonzero() + 1, lambda x: x.cpu() + 1, lambda x: x.as_strided((1,), (1,), 1) + 1):
                compiled = torch.compile(work, backend="npugraphs", fullgraph=True)
                assert all(torch.equal(compiled(x), work(x)) for _ in range(3))

    def test_results_have_the_strides_that_were_traced(self):
        compiled, x = torch.compile(lambda x: x.t().neg().t().view(-1), backend="npugraph_ex"), torch.eye(2, 3).npu()
        assert [compiled(x).tolist() for _ in range(3)] == [[-1, 0, 0, 0, -1, 0]] * 3

    def test_a_conjugate_view_stays_one(self):
        compiled, x = torch.compile(lambda x: (x * 2).conj(), backend="npugraphs"), torch.tensor([1j]).npu()
        assert [compiled(x).item() for _ in range(3)] == [-2j] * 3

    def test_inside_a_capture_of_the_users(self):
        compiled, x = torch.compile(lambda x: x + 1, backend="npugraph_ex"), torch.zeros(1).npu()
        with torch.inference_mode():
            compiled(x), compiled(x)
            with torch.npu.graph(graph := torch.npu.NPUGraph()):
                y = compiled(x)
        x.fill_(4)
        graph.replay()
        assert y.item() == 5


@runs_under(slow=True, fresh=True)
def test_limits_on_cores():
    npu, first, second = torch.npu, torch.npu.Stream(), torch.npu.Stream()
    assert npu.get_stream_limit(first)["cube_core_num"] == npu.get_device_properties().cube_core_num
    npu.set_device_limit(0, 12, 24)
    npu.set_stream_limit(first, vector_num=8)
    assert npu.get_stream_limit(first) == {"cube_core_num": 12, "vector_core_num": 8}
    with npu.stream(first):
        assert (torch.ones(2).npu() + 1).tolist() == [2, 2]
    npu.reset_stream_limit(first)
    limits = [npu.get_device_limit(0), npu.get_stream_limit(first), npu.get_stream_limit(second)]
    assert limits == [{"cube_core_num": 12, "vector_core_num": 24}] * 3


@pytest.mark.parametrize("backend", ["inductor", "npugraph_ex"])
@runs_under(ranks=2, slow=True)
@only_torch_2_13("older releases of torch_npu need Triton 3.2")
def test_a_collective_in_the_graph(rank, backend):
    def work(x):
        torch.distributed.all_reduce(y := x * 2)
        return y + 1

    compiled = torch.compile(work, backend=backend, fullgraph=True)
    assert [compiled(torch.tensor([rank + step]).float().npu()).item() for step in range(3)] == [3, 7, 11]
