"""What the compiler cannot tell of Note [No argument is ignored]."""

import re

import pytest
from helpers import ROOT

SIMULATED = [*ROOT.glob("csrc/sim/ops/fused/*.cpp"), ROOT / "csrc/sim/hccl/operators.cpp"]
ALIAS = list(ROOT.glob("csrc/ops/vendor/*.cpp"))


def offenders(paths, pattern):
    return [(path.name, found) for path in paths for found in re.findall(pattern, path.read_text())]


def test_no_fused_operator_escapes_the_compilers_check():
    assert offenders(SIMULATED, r"\bSIM_(?:OP|TWINS|ATEN_OP)\(") == []
    assert (
        offenders(
            ALIAS, r"[(,]\s*((?:OptionalTensor|OptionalInt|Flag|bool|int64_t|std::optional<[\w:]+>)[,)] ?)(?=\w+ |\{)"
        )
        == []
    )


@pytest.mark.parametrize(
    ("paths", "marker"),
    [(SIMULATED, r"Ignored<\w+>\s+(\w+)"), (ALIAS, r"\[\[maybe_unused\]\]\s+\S+\s+(\w+)")],
    ids=["simulator", "alias"],
)
def test_a_comment_names_each_ignored_argument(paths, marker):
    ignored = offenders(paths, marker)
    explained = offenders(paths, r"`(\w+)`")
    assert ignored and set(ignored) <= set(explained)


def test_only_the_simulator_says_not_simulated():
    assert offenders(ALIAS, "simulated") == []
