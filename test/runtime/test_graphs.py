"""Graph capture and replay."""

import copy
import inspect
import json
import threading

import psutil
import pytest
import torch
import torch.distributed as dist
from helpers import IS_OURS, OURS, OURS_FIRST, THEIRS, runs_under
from programs.decoder import Decoder
from torch import nn

from npu_tools import sim

WHEEL_2_10 = not IS_OURS and torch.__version__.startswith("2.10.")
PLAIN, CHECKED = "--chip 910B", "--chip 910B --check"

pytestmark = runs_under(PLAIN, CHECKED)
ours_only = runs_under(PLAIN, CHECKED, clients=OURS)
checked_only = runs_under(CHECKED)


@pytest.fixture(autouse=True)
def _quiet():
    yield
    torch.npu.synchronize()


def line(offset=0):
    return f"test_graphs.py:{inspect.currentframe().f_back.f_lineno + offset}"


def fails(pattern):
    return pytest.raises(RuntimeError, match="(?s)" + pattern)


def captured(work, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = work()
    if WHEEL_2_10:  # it writes the seed on the capturing stream, and again at a replay, and does not order the two
        torch.npu.synchronize()
    return graph, result


def ones(count=4):
    tensor = torch.ones(count, device="npu")
    torch.npu.synchronize()
    return tensor


def test_a_capture_runs_nothing_and_each_replay_runs_all():
    x = ones()
    assert not torch.npu.is_current_stream_capturing()
    graph, (y, was_capturing) = captured(lambda: (x.add_(1) * 3, torch.npu.is_current_stream_capturing()))
    assert was_capturing and x.tolist() == [1] * 4
    with sim.trace() as calls:
        graph.replay()
        graph.replay()
    assert not any(call["call"].startswith("aclnn") for call in calls)
    assert (x.tolist(), y.tolist()) == ([3] * 4, [9] * 4)


def test_forked_streams_and_pinned_copies():
    x, side = ones(), torch.npu.Stream()
    source, target = torch.zeros(4).pin_memory(), torch.zeros(4).pin_memory()

    def work():
        x.copy_(source, non_blocking=True)
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            square = x * x
        double = x + x
        torch.npu.current_stream().wait_stream(side)
        target.copy_(square + double, non_blocking=True)

    graph, _ = captured(work)
    for value in (3, 5):
        source.fill_(value)
        graph.replay()
        torch.npu.synchronize()
        assert target.tolist() == [value * value + 2 * value] * 4


def test_what_a_card_refuses():
    x = ones()

    def waits():
        for wait in (lambda: x[0].item(), x.cpu, torch.npu.current_stream().synchronize):
            with fails("107027" if IS_OURS or wait != x.cpu else "107030"):
                wait()
        return x + 1

    graph, y = captured(waits)  # the capture is still valid
    graph.replay()
    assert y.tolist() == [2] * 4
    with fails("non-default stream"):
        torch.npu.NPUGraph().capture_begin()


@pytest.mark.parametrize(("mode", "refused"), [("global", True), ("thread_local", False), ("relaxed", False)])
def test_a_blocking_copy_on_another_thread(mode, refused):
    x, outcomes = ones(), []

    def copy_out():
        try:
            outcomes.append(x.tolist())
        except RuntimeError as error:
            outcomes.append(str(error))

    def work():
        thread = threading.Thread(target=copy_out)
        thread.start()
        thread.join()
        return x + 1

    captured(work, capture_error_mode=mode)
    assert "107030" in outcomes[0] if refused else outcomes == [[1] * 4]


def test_random_operators_draw_what_they_would_have_without_a_graph():
    x, weights = ones(256), ones(1000)

    def work():
        draws = [torch.rand_like(x), torch.randn_like(x), torch.randint(1000, (9,), device="npu")]
        return [*draws, nn.functional.dropout(x, 0.3), torch.multinomial(weights, 5)]

    graph, results = captured(work)
    torch.manual_seed(1)
    replayed = [graph.replay() or [result.cpu() for result in results] for _ in range(2)]
    assert not any(map(torch.equal, *replayed))
    torch.manual_seed(1)
    torch.testing.assert_close(replayed, [[result.cpu() for result in work()] for _ in range(2)])


@ours_only
def test_random_operators_that_have_no_form_for_a_graph():
    p, generator = torch.full((4000,), 0.25, device="npu"), torch.Generator("npu")
    graph, (order, coins) = captured(lambda: (torch.randperm(50, device="npu", generator=generator), p.bernoulli()))
    orders = [graph.replay() or order.tolist() for _ in range(2)]
    assert orders[0] != orders[1] and sorted(orders[0]) == list(range(50))
    assert generator.get_offset() > 0 and coins.mean().item() == pytest.approx(0.25, abs=0.03)
    with fails("cannot be seeded"):
        captured(lambda: (torch.rand_like(p), torch.manual_seed(5), torch.rand_like(p)))


def test_an_update_may_come_after_the_replay_that_needs_it():
    x, y, other = ones(), ones(), torch.npu.Stream()
    event, graph = torch.npu.ExternalEvent(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        stream = torch.npu.current_stream()
        event.wait(stream)
        event.reset(stream)
        torch.npu.graph_task_group_begin(stream)
        torch.mul(x, 2, out=y)
        group = torch.npu.graph_task_group_end(stream)
        z = y + 1
    for factor in (5, 7):
        graph.replay()
        assert not torch.npu.current_stream().query()
        with torch.npu.stream(other):
            x.fill_(10)
            torch.npu.graph_task_update_begin(other, group)
            torch.mul(x, factor, out=y)
            torch.npu.graph_task_update_end(other)
            event.record(other)
        assert z.tolist() == [10 * factor + 1] * 4


@checked_only
def test_a_wait_that_nothing_can_end_is_an_error():
    x, event, graph = ones(), torch.npu.ExternalEvent(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        event.wait(torch.npu.current_stream())
        event.reset(torch.npu.current_stream())
        x.add_(1)
    for _ in range(2):  # the twin: one record for each replay
        event.record(torch.npu.current_stream())
        graph.replay()
    assert x.tolist() == [3] * 4
    for _ in range(2):
        event.record(torch.npu.current_stream())
    for _ in range(2):
        graph.replay()
    with fails(rf"deadlock: .*captured, at \S*{line(-11)}\), at \S*{line(-1)}.*host waits for it, at \S*{line(1)}"):
        torch.npu.synchronize()


@checked_only
@pytest.mark.parametrize("reused", [False, True])
def test_a_stale_address(reused):
    x, graph = ones(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = x * 2
    x.copy_(ones() * 3)  # the twin
    graph.replay()
    assert y.tolist() == [6] * 4
    x = ones()
    others = [ones() for _ in range(8 * reused)]
    with fails(rf"stale graph address.*aclnnMuls .*{line(-6)}\), at \S*{line(1)}\s+freed, at \S*{line(-2)}"):
        graph.replay()
    assert all(other.tolist() == [1] * 4 for other in others)


def test_an_exception_survives_the_tensors_that_it_frees():
    x = ones()
    captured(lambda: x * 2)
    with pytest.raises(TypeError):
        (x + 1).view("no shape")


@checked_only
def test_a_replay_that_races():
    x, side, graph = ones(), torch.npu.Stream(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = x * 2
    with torch.npu.stream(side):
        x.fill_(4)
    with fails(rf"race.*written by .*{line(-1)}.*read by aclnnMuls .*captured, at \S*{line(-3)}.*{line(1)}"):
        graph.replay()
    torch.npu.current_stream().wait_stream(side)  # the twin
    graph.replay()
    assert y.tolist() == [8] * 4


def test_eager_work_between_two_captures_may_use_outputs_that_are_yet_to_be_written():
    x, first, second = ones(), torch.npu.NPUGraph(), torch.npu.NPUGraph()
    with torch.npu.graph(first):
        doubled = x * 2
    between = doubled + 1
    with torch.npu.graph(second):
        result = between * 2
    first.replay()
    torch.add(doubled, 1, out=between)
    second.replay()
    assert result.tolist() == [6] * 4


@runs_under(CHECKED, clients=OURS)
def test_a_replay_that_uses_unwritten_values():
    x, graph = torch.empty(4, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        doubled = x * 2
        x.copy_(doubled)
    with fails("uninitialized"):
        graph.replay()
        torch.npu.synchronize()


def small_model():
    return nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Dropout(0.2), nn.LayerNorm(16), nn.Linear(16, 3)).npu()


@pytest.mark.parametrize("foreach", [False, True])
def test_a_captured_training_step_gives_eagers_losses(foreach):
    first, batches = small_model(), [torch.randn(5, 8) for _ in range(6)]
    x, labels = torch.zeros(5, 8).npu(), torch.tensor([0, 1, 2, 1, 0]).npu()

    def train(model, in_a_graph):
        optimizer = torch.optim.AdamW(model.parameters(), 0.01, capturable=True, foreach=foreach)

        def step():
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x), labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        torch.manual_seed(3)
        x.zero_()
        step()
        graph, loss = captured(step) if in_a_graph else (None, None)
        return [(x.copy_(batch), graph.replay() or loss if graph else step())[1].item() for batch in batches]

    assert train(copy.deepcopy(first), True) == pytest.approx(train(first, False), rel=1e-5)


def test_captured_decoding_gives_the_cpus_tokens():
    torch.manual_seed(0)
    model = Decoder(layers=2)
    expected = model.decode(model.step)
    assert len(set(expected)) > 8 and model.npu().decode(model.captured_step()) == expected


@ours_only
@runs_under(PLAIN, clients=THEIRS)  # its warm-up reads gradients that it never wrote
@pytest.mark.filterwarnings("ignore:The AccumulateGrad node's stream")  # torch_npu keeps its warm-up's nodes
def test_graphed_callables_train_as_the_modules_do():
    eager = nn.Sequential(small_model(), nn.Linear(3, 2).npu()).eval()
    samples = (torch.zeros(5, 8).npu(),), (torch.zeros(5, 3).npu().requires_grad_(),)
    graphed = nn.Sequential(*torch.npu.make_graphed_callables(tuple(copy.deepcopy(eager)), samples))
    for _ in range(3):  # the gradients accumulate
        x = torch.randn(5, 8).npu()
        for model in (eager, graphed):
            if not IS_OURS:  # there, as with CUDA, a gradient is the graph's own buffer until it is set to None
                model.zero_grad()
            model(x).square().sum().backward()
    torch.testing.assert_close(*([p.grad.cpu() for p in model.parameters()] for model in (eager, graphed)))


def test_a_graphs_memory_serves_nothing_else_until_it_is_deleted():
    x = ones(1 << 20)
    graph, y = captured(lambda: (x * 2 + 1).sum())
    pool = tuple(graph.pool())
    sharing, z = captured(lambda: (x * 3 + 1).sum(), pool=graph.pool())

    def segments():
        return [each for each in torch.npu.memory_snapshot() if tuple(each["segment_pool_id"]) == pool]

    torch.npu.empty_cache()
    bystanders = [ones(1 << 20) for _ in range(4)]
    graph.replay()
    assert y.item() == 3 << 20
    sharing.replay()
    assert z.item() == 4 << 20 and all(each.sum().item() == 1 << 20 for each in bystanders) and segments()
    del graph, sharing, y, z
    torch.npu.empty_cache()
    assert not segments()


@ours_only
def test_a_users_pool():
    pool = torch.npu.MemPool()
    with torch.npu.use_mem_pool(pool):
        address = ones().data_ptr()
        assert pool.use_count() == 2
    outside = ones()
    with torch.npu.use_mem_pool(pool):
        inside = ones()
    assert inside.data_ptr() == address != outside.data_ptr() and pool.use_count() == 1
    assert [segment["requested_size"] for segment in pool.snapshot()] == [16]


@ours_only
def test_a_fallback_cannot_be_captured_and_a_failed_capture_cannot_be_replayed(tmp_path):
    x, graph = ones(), torch.npu.NPUGraph()
    with fails("aten::special_zeta.* would fall back to the CPU"), torch.npu.graph(graph):
        torch.special.zeta(x + 1, x)
    with fails("without a preceding successful capture"):
        graph.replay()
    with torch.npu.graph(graph):
        x.tanh_()
    graph.debug_dump(tmp_path / "graph.json")
    assert "Tanh" in json.loads((tmp_path / "graph.json").read_text())[0]["name"]


@pytest.mark.skipif(not hasattr(torch.accelerator, "Graph"), reason="this torch has no accelerator graphs")
def test_pytorchs_own_interface():
    x, graph = ones(), torch.accelerator.Graph()
    with torch.npu.Stream(), graph:
        x.mul_(3)
    graph.replay()
    assert x.tolist() == [3] * 4


@pytest.mark.skipif(WHEEL_2_10, reason="it can capture no more once a capture has failed to begin")
def test_graphs_use_up_streams():
    x, graphs = ones(), []
    with torch.npu.stream(torch.npu.Stream()), fails("207008"):
        while len(graphs) < 2000:
            graph = torch.npu.NPUGraph()
            graph.capture_begin()
            x.add_(1)
            graph.capture_end()
            graphs.append(graph)
    assert len(graphs) > 1800
    graphs.clear()
    captured(lambda: x + 1)


@runs_under(PLAIN, CHECKED, fresh=torch.__version__.startswith("2.10."))  # torch_npu 2.10 can capture no more after it
def test_a_forked_stream_has_to_rejoin():
    x, side = ones(), torch.npu.Stream()

    def forks():
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            x.mul_(2)

    with torch.npu.stream(torch.npu.Stream()), fails("107025"):
        captured(forks)
    with torch.npu.stream(side):
        assert x.tolist() == [1] * 4


@runs_under("--check", clients=OURS_FIRST, ranks=2)
def test_collectives_in_a_graph(rank):
    x, gathered = torch.ones(4).npu(), torch.zeros(8).npu()
    dist.all_reduce(x)  # makes the communicator
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        dist.all_gather_into_tensor(gathered, x + rank)
        dist.all_reduce(x)
    for _ in range(3):  # several are queued at once
        graph.replay()
    assert (x.tolist(), gathered.tolist()) == ([16] * 4, [8] * 4 + [9] * 4)


@runs_under(clients=OURS_FIRST, fresh=True)
def test_memory_is_flat_over_replays_and_captures():
    x = torch.ones(64, device="npu")

    def churn(captures, replays):
        for _ in range(captures):
            graph = torch.npu.NPUGraph()
            with torch.npu.graph(graph):
                y = (x + 1).tanh()
        for _ in range(replays):
            graph.replay()
        torch.testing.assert_close(y.cpu(), torch.full((64,), 2.0).tanh())
        return psutil.Process().memory_info().rss, torch.npu.memory_reserved()

    for _ in range(10_000):  # torch_npu's task queue is a ring, whose pages become resident as they are first used
        x.tanh()
    before, after = churn(20, 1000), churn(1000, 100_000)
    assert after[0] - before[0] < 2 << 20 and after[1] == before[1], (before, after)
