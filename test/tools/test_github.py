"""Annotations and the step summary."""

import pytest
from helpers import run
from judging import a_run, refusal

from npu_tools._findings import github

pytestmark = pytest.mark.simulator
NASTY = "a,b:%\n::error::<img src=x>|[x](y) @someone `*_"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    for name in ("mylib/ops.py", "test,a.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ("{}/mylib/ops.py:41", "file=mylib/ops.py,line=41"),
        ("/env/site-packages/mylib/ops.py:41", "file=mylib/ops.py,line=41"),
        ("/env/site-packages/another/ops.py:41", "file=test%2Ca.py,line=7"),
    ],
)
def test_an_annotation_is_on_a_line_of_the_checkout(origin, expected, workspace):
    found = a_run(refusal(origin=origin.format(workspace), location=f"{workspace}/test,a.py:7"))
    title = "title=a 910B would refuse aclnnNeg"
    assert github.commands(found) == [f"::error {expected},{title}::self is int16, but it accepts floats"]


def test_a_users_text_stays_text(workspace):
    (workspace / "summary.md").write_text("earlier\n")
    found = a_run(refusal(subject=NASTY, tests=[NASTY], location=NASTY))
    (command,) = github.commands(found)
    assert "\n" not in command and command.split("::")[1].endswith("a%2Cb%3A%25%0A%3A%3Aerror%3A%3A" + NASTY[15:])
    github.add_step_summary(found)
    first, *_, row = (workspace / "summary.md").read_text().splitlines()
    assert first == "earlier" and row.count("|") == 7 and not set(row) & set("<>[]@`*_")


def test_a_run_adds_its_verdict_even_if_it_is_quiet(workspace):
    assert "UNKNOWN" in run("npu-backend", "run", "--quiet", "true").stderr
    assert "### npu-backend: UNKNOWN on a 910B" in (workspace / "summary.md").read_text()


def test_nothing_elsewhere(monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    assert github.commands(a_run(refusal())) == []
