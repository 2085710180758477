"""What a run says of compiled code."""

import inspect
import json
import sys

import pytest
import torch
from helpers import both_clients, only_torch_2_13, run_function

pytestmark = [pytest.mark.slow, pytest.mark.simulator]


def report_of(function, *arguments, client, folder, flags=(), status=0):
    flags = [*flags, "--report", folder / "report.json"]
    run_function(function, *arguments, client=client, flags=flags, status=status, TORCHINDUCTOR_CACHE_DIR=folder)
    return json.loads((folder / "report.json").read_text())


def last_line_of(function):
    lines, first = inspect.getsourcelines(function)
    return f"test_compile_findings.py:{first + len(lines) - 1}"


def run_a_ge_graph():
    import torchair

    @torchair.register_fx_node_ge_converter(torch.ops.aten.hypot.default)
    def unused(x: torchair.ge.Tensor, meta_outputs: torchair.ge.TensorSpec = None):
        raise AssertionError

    step = torch.compile(lambda x: x.relu() * 2 + 1, backend=torchair.get_npu_backend())
    assert step(torch.tensor([-1.0, 2.0]).npu()).tolist() == [1, 5]


@both_clients
def test_a_ge_graph_runs_eagerly_and_is_a_gap(client, tmp_path):
    report = report_of(run_a_ge_graph, client=client, folder=tmp_path)
    (gap,) = report["not_simulated"]
    assert "graph engine (GE) is not simulated" in gap["reason"] and report["verdict"] == "unknown"
    assert gap["location"].endswith(last_line_of(run_a_ge_graph))


def ask_inductor_to_capture():
    step = torch.compile(lambda x: x * 2 + 1, mode="reduce-overhead")
    assert step(torch.ones(2).npu()).tolist() == [3, 3]


def test_the_alias_says_that_inductor_captured_nothing(tmp_path):
    for _ in ("compiled", "cached"):
        report = report_of(ask_inductor_to_capture, client="npu_backend", folder=tmp_path)
        (gap,) = report["not_simulated"]
        assert "capture of graphs" in gap["reason"] and report["verdict"] == "unknown"


def convert_what_has_no_converter():
    x, index = torch.ones(2).npu(), torch.tensor([1, 0]).npu()
    torch.compile(lambda x: x.index_copy(0, index, x), backend="npu")(x)


@pytest.mark.parametrize("client", ["torch_npu"])
def test_an_operator_that_torchair_cannot_convert_fails_the_run(client, tmp_path):
    report = report_of(convert_what_has_no_converter, client=client, folder=tmp_path, status=1)
    assert report["verdict"] == "fail" and "aten::index_copy" in json.dumps(report["refused"])


def use_what_only_the_wheel_has():
    import torchair

    assert not hasattr(torchair, "dynamo_export") and not hasattr(torchair, "no_such_name")
    with pytest.raises(ImportError, match="--client torch_npu"):
        import torchair.ge_concrete_graph.ge_graph
    config = torchair.CompilerConfig()
    config.mode, config.debug.graph_dump.type = "reduce-overhead", "py"
    torch.compile(torch.neg, backend=torchair.get_npu_backend(compiler_config=config))(torch.ones(1).npu())


def test_the_alias_reports_what_its_torchair_lacks(tmp_path):
    missing = json.dumps(report_of(use_what_only_the_wheel_has, client="npu_backend", folder=tmp_path)["missing"])
    assert all(name in missing for name in ("dynamo_export", "ge_concrete_graph", "graph_dump.type"))
    assert "no_such_name" not in missing


def read_what_was_never_written():
    torch.compile(lambda x: x.sin() * 2)(torch.empty(64, device="npu")).cpu()


@both_clients
@only_torch_2_13("older releases of torch_npu need Triton 3.2")
def test_a_bug_in_generated_code_has_the_users_line(client, tmp_path):
    flags = ["--check", "--keep-going"]
    (bug,) = report_of(read_what_was_never_written, client=client, folder=tmp_path, flags=flags, status=1)["bugs"]
    assert bug["kind"] == "uninitialized" and bug["location"] == bug["origin"]
    assert bug["location"].endswith(last_line_of(read_what_was_never_written))
    assert ("Triton kernel" in bug["operator"]) == (client == "torch_npu")


def compile_without_triton():
    sys.modules["triton"] = None
    torch.compile(lambda x: x.softmax(0))(torch.ones(2).npu())


@pytest.mark.parametrize("client", ["torch_npu"])
def test_the_wheels_inductor_asks_for_triton(client):
    result = run_function(compile_without_triton, client=client, status=1, fork=False)
    assert "Inductor needs Triton" in result.stderr and "pip install 'triton==3.6.*'" in result.stderr


def print_the_options():
    import npugraph_ex
    import torchair

    def names(group, prefix):
        for name, each in vars(group).items():
            if name not in ("_fixed_attrs", "npugraphex_config"):
                is_option = hasattr(each, "value") or not hasattr(each, "__dict__")
                yield from [prefix + name] if is_option else names(each, f"{prefix}{name}.")

    print(*names(torchair.CompilerConfig(), ""), *names(npugraph_ex.CompilerConfig(), "ex."))


@pytest.mark.parametrize("client", ["torch_npu"])
@only_torch_2_13("the options are those of that release")
def test_the_alias_takes_the_wheels_options(client):
    ours, theirs = (
        set(run_function(print_the_options, client=each).stdout.split()) for each in ("npu_backend", client)
    )
    assert len(theirs) > 80 and {name for name in theirs - ours if "._" not in name} == set()


def count_cache_hits():
    from torch._dynamo.utils import counters

    assert torch.compile(lambda x: x.relu() + 1)(torch.ones(4).npu()).tolist() == [2] * 4
    print("hits:", counters["inductor"]["fxgraph_cache_hit"])


@only_torch_2_13("the Inductor of torch_npu 2.10 does not run")
def test_the_clients_do_not_share_cached_code(tmp_path):
    for client, hits in (("npu_backend", 0), ("npu_backend", 1), ("torch_npu", 0)):
        done = run_function(count_cache_hits, client=client, TORCHINDUCTOR_CACHE_DIR=tmp_path)
        assert f"hits: {hits}" in done.stdout
