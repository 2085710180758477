"""What turns an exit status of 0 into 1."""

import pytest
from judging import a_run, bug, refusal

from npu_tools._findings.model import Finding, Kind
from npu_tools._findings.status import objection
from npu_tools._settings import Settings

pytestmark = pytest.mark.simulator
FALLBACK = Finding(Kind.FALLBACK, "aten::lgamma")


@pytest.mark.parametrize(
    ("run", "settings", "expected"),
    [
        (a_run(refusal()), {}, None),
        (a_run(refusal(), is_a_suite=True), {}, "the verdict is fail"),
        (a_run(refusal()), {"chip": "910B", "keep_going": True}, "a refusal was let through"),
        (a_run(refusal(acceptance="baseline")), {"chip": "910B", "keep_going": True, "fail_on": ["refused"]}, None),
        (a_run(refusal(raised=True), is_a_suite=True), {}, None),
        (a_run(refusal(raised=True)), {"fail_on": ["refused"]}, "it is to fail on 'refused'"),
        (a_run(refusal(chips=("310P",))), {"fail_on": ["refused"]}, None),
        (a_run(bug()), {}, "a bug was found"),
        (a_run(bug(severity="warning")), {}, None),
        (a_run(FALLBACK), {"fail_on": ["missing", "unknown", "slow", "not-simulated"]}, None),
        (a_run(FALLBACK), {"fail_on": ["fallback"]}, "it is to fail on 'fallback'"),
        (a_run(calls=()), {"fail_on": ["unknown"]}, "it is to fail on 'unknown'"),
        (a_run(unwritten=["the disk is full"]), {}, "an output could not be written"),
        (a_run(bug(), status=3), {}, None),
    ],
)
def test_the_objection(run, settings, expected):
    assert objection(run, Settings(**settings)) == expected
