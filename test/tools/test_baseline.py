"""Accepting what is known, and stopping what is new."""

import json
import shutil

import pytest
import torch
from helpers import forked_python, run, run_client, skip_if_it_cannot_run
from judging import a_run, judge, refusal, write_module

from npu_tools._errors import UserError
from npu_tools._findings.baseline import Baseline
from npu_tools._settings import Settings

pytestmark = pytest.mark.simulator
GATE = "--npu-chip", "910B", "--npu-check", "--npu-baseline", "baseline.json"


def flip(x):
    return -x


def flip_again(x):
    return -x


def hurry(x):
    with torch.npu.stream(torch.npu.Stream()):
        return x.exp()


def case_flip():
    import mylib

    assert mylib.flip(torch.ones(1, dtype=torch.int16).npu()).item() == -1


def case_hurry():
    import mylib

    mylib.hurry(torch.ones(1, device="npu"))
    torch.npu.synchronize()


def case_new():
    import mylib

    mylib.flip_again(torch.ones(1, dtype=torch.int16).npu())


def pytest_in(folder, *options, client="npu_backend", **expected):
    skip_if_it_cannot_run(client)
    command = *forked_python(), "-m", "pytest", "-p", "no:cacheprovider", "--npu-client", client, *options
    return run(*command, cwd=folder, **expected).stdout


def entries_in(folder):
    return [(each["function"], each["kind"]) for each in json.loads((folder / "baseline.json").read_text())["findings"]]


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_module(folder / "mylib/__init__.py", flip, flip_again, hurry)
    write_module(folder / "test_old.py", case_flip, case_hurry)
    assert "2 passed" in pytest_in(folder, *GATE, "--npu-update-baseline")
    return folder


@pytest.fixture
def project(accepted, tmp_path):
    """The same, in another folder."""
    return shutil.copytree(accepted, tmp_path / "moved", ignore=shutil.ignore_patterns("__pycache__"))


def test_the_file_is_fit_to_commit(accepted):
    text = (accepted / "baseline.json").read_text()
    assert str(accepted.parent) not in text and json.loads(text)["version"] == 1
    assert entries_in(accepted) == [("flip", "refused"), ("hurry", "bug")]
    first = json.loads(text)["findings"][0]
    assert (first["file"], first["code"]) == ("mylib/__init__.py", "return -x")
    assert first["reached_by"] == ["test_old.py::test_flip"]


@pytest.mark.parametrize(
    ("client", "options"),
    [("npu_backend", []), ("torch_npu", []), pytest.param("npu_backend", ["-n", "2"], marks=pytest.mark.slow)],
)
def test_an_entry_survives_a_move_but_a_new_place_is_new(client, options, project):
    library = project / "mylib/__init__.py"
    library.write_bytes(b"\xef\xbb\xbf# moved\r\n" + library.read_bytes().replace(b"\n", b"\r\n"))
    write_module(project / "test_new.py", case_new)
    output = pytest_in(project, *GATE, *options, client=client, status=1)
    assert "1 failed, 2 passed" in output and "2 findings accepted" in output
    assert "at mylib/__init__.py:10, from test_new.py::test_new" in output


def test_updating_from_a_part_drops_only_what_that_part_no_longer_meets(project):
    library = project / "mylib/__init__.py"
    library.write_text(library.read_text().replace("return -x", "return 0 - x"))
    output = pytest_in(project, *GATE, "-k", "flip", "--npu-update-baseline")
    assert "no longer occur" in output and "refused aclnnNeg, in flip of mylib/__init__.py" in output
    assert "PASS on a 910B" in output and entries_in(project) == [("hurry", "bug")]


@pytest.mark.parametrize("other", [{"check": False}, {"client": "torch_npu"}, {"chip": "910C"}])
def test_a_run_that_could_not_meet_an_entry_leaves_it(other, project):
    def stale(**settings):
        run = a_run(passed={"test_old.py::test_hurry"}, is_a_suite=True)
        return Baseline(Settings(baseline=str(project / "baseline.json"), **{"check": True} | settings)).stale(run)

    assert len(stale()) == 1 and stale(**other) == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-9], "Expecting|Unterminated"),
        (lambda text: "<<<<<<< HEAD\n" + text, "line 1 column 1"),
        (lambda text: "[]", "it is not a baseline"),
        (lambda text: text.replace('"version": 1', '"version": 7'), "it has version 7"),
        (lambda text: text.replace('"bug"', '"bugs"'), "finding 2: its kind, 'bugs', is not one of"),
        (lambda text: text.replace('"code"', '"line"'), "finding 1: it needs just the keys"),
    ],
)
def test_a_damaged_baseline_is_named(damage, message, project):
    path = project / "baseline.json"
    path.write_text(damage(path.read_text()))
    for update in (False, True):
        with pytest.raises(UserError, match=f"cannot read the baseline {path}: .*({message})"):
            Baseline(Settings(baseline=str(path), update_baseline=update))


def test_a_baseline_as_windows_saves_it(project):
    path = project / "baseline.json"
    clean = Baseline(Settings(baseline=str(path))).render(a_run())
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert Baseline(Settings(baseline=str(path))).render(a_run()) == clean and b"hurry" in clean


def test_a_script_is_named_by_its_command(tmp_path):
    settings = Settings(baseline=str(tmp_path / "baseline.json"), update_baseline=True)
    found = a_run(refusal(origin=f"{tmp_path}/train.py:3"), program="train.py")
    (tmp_path / "baseline.json").write_bytes(Baseline(settings).render(found))
    assert Baseline(settings).stale(a_run(program="eval.py")) == []
    assert Baseline(settings).stale(a_run(program="train.py", status=1)) == []
    assert len(Baseline(settings).stale(a_run(program="train.py"))) == 1


def test_a_missing_baseline_stops_the_run(tmp_path):
    error = run_client("npu_backend", "true", flags=["--baseline", "none.json"], cwd=tmp_path, status=1).stderr
    assert "there is no baseline" in error and "--update-baseline" in error


def meet_three_things():
    x = torch.ones(2, dtype=torch.int16, device="npu")
    print((-x).tolist())
    y = torch.empty(2, device="npu").exp()
    with torch.npu.stream(torch.npu.Stream()):
        y.sqrt()


def test_keep_going_gives_every_finding(tmp_path):
    result, report = judge(meet_three_things, tmp_path, "--chip", "910B", "--check", "--keep-going", status=1)
    assert result.stdout == "[-1, -1]\n" and "Traceback" not in result.stderr
    assert [each["kind"] for each in report["bugs"]] == ["uninitialized", "race"] and len(report["refused"]) == 1
