"""The one function that gives the verdict."""

import pytest
from judging import a_run, bug, refusal

from npu_tools._findings.model import Device, Ending, Failure, Finding, Kind
from npu_tools._findings.verdict import runs_on, verdict

pytestmark = pytest.mark.simulator
OUT_OF_MEMORY = Failure("OutOfMemoryError", "NPU out of memory", "", False, True)
OTHER_ERROR = Failure("ValueError", "no data", "", False, False)

CASES = {
    "clean": (a_run(), "pass", "no known limit of the 910B was hit in 1 call"),
    "a fallback": (a_run(Finding(Kind.FALLBACK, "aten::lgamma", count=1)), "pass", "no known limit"),
    "a warning": (a_run(bug(severity="warning")), "pass", "no known limit"),
    "another chip's limit": (a_run(refusal(chips=("310P",))), "pass", "no known limit"),
    "let through": (a_run(refusal(count=3)), "fail", "a 910B would refuse 3 calls"),
    "fatal": (a_run(refusal(raised=True, is_fatal=True), status=1), "fail", "a 910B would refuse 1 call"),
    "worked around": (a_run(refusal(raised=True), works_around_refusals=True), "fail", "would refuse"),
    "a bug that was caught": (a_run(bug(raised=True)), "fail", "the checks found 1 bug"),
    "out of memory": (a_run(failures=[OUT_OF_MEMORY], status=1), "fail", "ran out of memory"),
    "caught": (a_run(refusal(raised=True)), "unknown", "caught the refusal of 1 call"),
    "failed": (a_run(status=3), "unknown", "failed, with status 3"),
    "a child failed": (a_run(failures=[OTHER_ERROR]), "unknown", "failed, with ValueError"),
    "killed": (a_run(status=-9), "unknown", "signal 9"),
    "interrupted": (a_run(ending=Ending(0, was_interrupted=True)), "unknown", "interrupted"),
    "cut short": (a_run(ending=Ending(0, leftovers=2)), "unknown", "left 2 of its processes"),
    "not ended": (a_run(status=None), "unknown", "had not ended"),
    "a gap": (a_run(Finding(Kind.NOT_SIMULATED)), "unknown", "not simulated"),
    "a missing name": (a_run(Finding(Kind.MISSING, "torch_npu.x")), "unknown", "1 name of torch_npu"),
    "no room in a dry run": (a_run(memory=[Device(0, 1, 1, 1, fits=False)]), "unknown", "ran out of memory"),
    "a lost record": (a_run(lost_records=1), "unknown", "could not hand in"),
    "nothing ran": (a_run(calls=()), "unknown", "nothing ran on the npu"),
    "a thin profile": (a_run(chip="310P"), "unknown", "too little is known of the 310P: no source covers aclnnAdd"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer_and_its_reason(case):
    run, answer, reason = CASES[case]
    judged = verdict(run)
    assert judged.answer == answer and reason in judged.reasons[0]
    assert (judged.chip in runs_on(run)) == (answer == "pass")


def test_another_chip_passes_only_within_its_sources():
    assert runs_on(a_run()) == ["910B", "910C"]
    assert runs_on(a_run(calls=["aclnnAdd", "aclnnFlashAttentionScore"])) == ["910B"]
    assert runs_on(a_run(refusal(chips=("910B",)))) == ["910C"]
    assert runs_on(a_run(chip="910C")) == ["910C"]
