"""The summary's text."""

import io

import pytest
from judging import a_run, bug, refusal

from npu_tools._findings.model import Finding, Kind
from npu_tools._findings.terminal import summary

pytestmark = pytest.mark.simulator


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_it_is_grouped_by_cause_worst_first_with_each_source_once():
    fallback = Finding(Kind.FALLBACK, "aten::lgamma", reason="it has no npu kernel", location="train.py:1", count=9000)
    installed = refusal(origin="/env/site-packages/mylib/ops.py:41", tests=["test_a", "test_b", "test_c"], count=1000)
    run = a_run(fallback, refusal(location="eval.py:7"), installed, refusal(subject="aclnnAbs"), bug())
    lines = [" ".join(line.split()) for line in summary(run, None).splitlines()[1:] if line]
    assert lines == [
        "race: nothing orders them 1 time",
        "at train.py:9",
        "by this",
        "Fix: wait.",
        "a 910B would refuse aclnnNeg 1,001 times",
        "at train.py:3, in mylib/ops.py:41, from test_a and 2 more",
        "at eval.py:7",
        "self is int16, but it accepts floats [1] [2]",
        "a 910B would refuse aclnnAbs 1 time",
        "at train.py:3",
        "self is int16, but it accepts floats [1] [2]",
        "aten::lgamma fell back to the CPU 9,000 times",
        "at train.py:1",
        "it has no npu kernel",
        "[1] A page",
        "[2] A thread",
        "- a 910B would refuse 1,002 calls",
        "- the checks found 1 bug",
        "FAIL on a 910B: for the reasons above. Judged through the alias.",
    ]


def test_a_pass_ends_with_its_reason_below_what_it_does_not_cover():
    text = summary(a_run(calls=["Ascend C kernel"], chip="910B"), None)
    assert "Note: this does not cover the vendor's compiler" in text
    assert text.splitlines()[-1].startswith("PASS on a 910B: no known limit of the 910B was hit in 1 call.")


def test_it_is_wrapped_and_many_places_are_cut_short():
    run = a_run(*(refusal(reason="word " * 200, location=f"train.py:{line}") for line in range(50)))
    lines = summary(run, None).splitlines()
    assert max(map(len, lines)) == 100 and len(lines) < 30 and "  and at 42 more places, which --report lists" in lines


def test_colour_is_for_a_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[1;32mPASS" in summary(a_run(), Terminal()) and "\x1b" not in summary(a_run(), io.StringIO())
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in summary(a_run(), Terminal())


def test_a_users_text_stays_text():
    nasty = "模型\x1b[2J\n::error::x " + "y" * 70 + " ::warning::z ##[error]"
    text = summary(a_run(refusal(location=nasty, tests=[nasty], reason=nasty)), None)
    assert "模型\\x1b[2J\\n" in text and "\x1b" not in text and "##[" not in text
    assert not [line for line in text.splitlines() if line.strip().startswith("::")]


def test_one_bug_with_other_numbers_is_one_entry():
    bugs = [bug(cause="invalid access: N is freed", reason=f"invalid access: {n} is freed", count=n) for n in (1, 2)]
    assert summary(a_run(*bugs), None).count("invalid access") == 1
