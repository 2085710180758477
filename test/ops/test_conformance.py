"""The part of the sweep that `make test` runs, judged by the record. `make conformance` runs all of it."""

import json
import random
import re

import pytest
from conformance import record
from conformance.record import Record
from conformance.sweep import on_a_card, sweep
from helpers import ROOT, only_torch_2_13, run

# Operators that our backend calls and that torch_npu cannot be made to call, each with the reason.
NOT_THROUGH_TORCH_NPU = {
    "aclRfft1D": "op-plugin has a kernel for fft_rfft that calls it, but does not register that kernel",
    "aclnnFakeQuantPerChannelAffineCachemask": "op-plugin registers its kernel only for torch 2.1 and 2.2",
    "aclnnFakeQuantPerTensorAffineCachemask": "op-plugin registers its kernel only for torch 2.1 and 2.2",
}
OPERATOR_TESTS = [
    "distributed/test_communicating_operators.py",
    "ops/test_attention_forms.py",
    "ops/test_expert_operators.py",
    "ops/test_fused_arguments.py::test_routing_on_a_310p_gives_running_totals",
    "ops/test_fused_values.py",
    "ops/test_int8_operators.py",
    "ops/test_more_operators.py",
    "ops/test_routing_map.py",
    "ops/test_serving_operators.py",
    "runtime/test_graphs.py",
]
# torch_npu calls an operator's newest version, and our backend its oldest. These cases make torch_npu call that one.
CASES_FOR_OLDER_TOOLKITS = {
    "8.1.RC1": "grouped_products_of_int8 or packed_scales",
    "8.2.RC1": "a_norm_with_static_scales or a_whole_layer or rotary_positions",
}


def sweep_all_entries(client, checks):
    """Returns the operators called by whatever matched the CPU."""
    from conformance.checks import ENTRIES

    jobs = [(check, entry) for check in checks for entry in ENTRIES]
    results = sweep(client, jobs, traced=not on_a_card())
    assert Record.load(client).problems(results) == []
    return set().union(*(result["operators"] for result in results if result["status"] == "pass"))


def operators_of_the_tests(trace):
    """The operators that torch_npu calls in the tests of single operators."""

    def run_tests(chosen, **variables):
        options = "-q", "-p", "no:cacheprovider", "-k", f"[torch_npu and ({chosen})"
        run("python", "-m", "pytest", *options, *OPERATOR_TESTS, cwd=ROOT / "test", NPU_SIM_TRACE=trace, **variables)

    run_tests("not memory_is_flat")
    for toolkit, chosen in CASES_FOR_OLDER_TOOLKITS.items():
        run_tests(chosen, NPU_SIM_CANN=toolkit)
    traced = {call["call"] for call in map(json.loads, trace.read_text().splitlines()) if "args" in call}
    return {name for name in traced if "GetWorkspaceSize" not in name}


def operators_in_the_source():
    sources = "".join(path.read_text() for path in (ROOT / "csrc/ops").rglob("*.*") if path.name != "launch.h")
    return set(re.findall(r"(?:NPU_LAUNCH\(\s*|\b(?=aclnn\w+\())(acl\w+)", sources)) - {"aclnnStatus"}


@pytest.mark.slow
@pytest.mark.simulator
def test_every_operator_is_also_checked_through_torch_npu(tmp_path):
    theirs = sweep_all_entries("torch_npu", ["float32", "gradients"])
    theirs |= operators_of_the_tests(tmp_path / "trace")
    assert operators_in_the_source() - theirs == set(NOT_THROUGH_TORCH_NPU)


def test_every_entry_in_float32():
    ours = sweep_all_entries("npu_backend", ["float32"])
    assert on_a_card() or (len(ours) > 250 and ours <= operators_in_the_source())


@pytest.mark.slow
def test_a_slice_of_the_other_checks():
    from conformance.checks import CHECKS, ENTRIES

    choose = random.Random(0).sample
    jobs = [(check, entry) for check in list(CHECKS)[1:] for entry in choose(list(ENTRIES), 50)]
    assert Record.load("npu_backend").problems(sweep("npu_backend", jobs)) == []


@only_torch_2_13("the records are of torch 2.13's database")
def test_the_records_are_whole():
    from conformance.checks import CHECKS, ENTRIES

    assert Record.load("npu_backend").checks == list(CHECKS)
    for recorded in record.load_all():
        assert recorded.entries == sorted(ENTRIES) and record.NOT_RUN not in recorded.marks.values()


def test_the_docs_have_the_records_figures():
    assert record.DOCS.read_text() == record.docs_with_table(), "run `make conformance ARGS=--update`"


@pytest.mark.parametrize(
    ("before", "worse"),
    [
        ("pass", "fallback, refused, mismatch, error, crash, no samples"),
        ("fallback", "refused, mismatch, error, crash, no samples"),
        ("refused", "mismatch, error, crash, no samples"),
        ("mismatch", "crash, no samples"),
        ("no samples", "mismatch, error, crash"),
    ],
)
def test_what_counts_as_worse(before, worse, tmp_path, monkeypatch):
    def results(status):
        return [{"check": "out", "entry": "abs", "status": status, "detail": ""}]

    monkeypatch.setattr(record, "DIRECTORY", tmp_path)
    written = Record("npu_backend")
    written.update(["float32", "out"], results(before))
    written.save()
    statuses = ["pass", "fallback", "refused", "mismatch", "error", "crash", "no samples"]
    assert ", ".join(status for status in statuses if Record.load("npu_backend").worse(results(status))) == worse


@pytest.mark.slow
def test_a_crash_costs_one_result():
    results = sweep("npu_backend", [("float32", "abs"), ("float32", "b, which is no entry"), ("float32", "cos")])
    assert [result["status"] for result in results] == ["pass", "crash", "pass"]
