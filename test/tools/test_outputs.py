"""An output is written whole or not at all, and replaces nothing but an earlier one of its kind."""

import json
import os
import pickle
import re
import resource

import pytest
import torch
from helpers import run
from judging import judge

from npu_tools._errors import UserError
from npu_tools._findings import files, report

pytestmark = pytest.mark.simulator
# As format version 2 has it.
OLD_REPORT = {"chip": None, "runs_on": [], "used_npu": False, "refused": [], "fallbacks": {}, "memory": []}
OLD_REPORT |= {"missing": {}, "dry": None}


def report_at(path):
    return files.Output("report", str(path), report.is_report)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test_x.py", b"def test_x(): pass"),
        ("__init__.py", b""),
        ("config.json", b'{"chip": "mine"}'),
        ("list.json", b"[{}]"),
        ("model.pt", pickle.dumps({"weights": "segments"})),
        ("long", b"\x8e" + (1 << 62).to_bytes(8, "little")),  # as a pickle, this promises that many bytes
        ("noise", bytes(range(256))),
    ],
)
def test_another_file_is_left_as_it_is(name, content, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    for output in (report_at(path), files.snapshot(str(path))):
        with pytest.raises(UserError, match=f"that file is not an earlier {output.kind}"):
            output.write(b"new")
    assert path.read_bytes() == content and os.listdir(tmp_path) == [name]


def test_a_large_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "model.safetensors").open("wb") as file:
        file.write(bytes(8) + b'{"__metadata__":')
        file.truncate(1 << 40)
    with pytest.raises(UserError, match="that file is not an earlier report"):
        report_at(path).check()


@pytest.mark.parametrize(
    ("output_at", "earlier"),
    [
        (report_at, json.dumps(OLD_REPORT, indent=2).encode()),
        (report_at, b""),
        (files.snapshot, pickle.dumps({"segments": [], "device_traces": []})),
    ],
)
def test_an_earlier_output_is_replaced_through_a_link(output_at, earlier, tmp_path):
    (target := tmp_path / "a b\n模型").write_bytes(earlier)
    target.chmod(0o640)
    (tmp_path / "link").symlink_to(target)
    output_at(str(tmp_path / "link")).write(b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777, len(os.listdir(tmp_path))) == (b"new", 0o640, 2)


def test_a_write_that_fails_leaves_the_earlier_output(tmp_path):
    (path := tmp_path / "report.json").write_text(json.dumps(OLD_REPORT))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, limits[1]))
    try:
        with pytest.raises(UserError, match="File too large"):
            report_at(path).write(bytes(1 << 25))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert json.loads(path.read_text()) == OLD_REPORT and os.listdir(tmp_path) == ["report.json"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--report no/such.json", "cannot write the report to .*no/such.json: No such file"),
        ("--report .", "needs a regular file"),
        ("--report test_x.py", "not an earlier report"),
        ("--dry --snapshot test_x.py", "not an earlier snapshot"),
        ("--dry --snapshot same --report same", "cannot both be written"),
    ],
)
def test_a_bad_path_stops_the_run_before_the_program(flags, message, tmp_path):
    (tmp_path / "test_x.py").write_text("pass")
    assert re.search(message, run("npu-backend", "run", *flags.split(), "touch", "ran", status=1, cwd=tmp_path).stderr)
    assert os.listdir(tmp_path) == ["test_x.py"] and (tmp_path / "test_x.py").read_text() == "pass"


def remove_the_folder():
    -torch.ones(2, dtype=torch.int16, device="npu")
    os.rmdir("out")


def test_one_that_cannot_be_written_loses_no_other(tmp_path):
    (tmp_path / "out").mkdir()
    result, written = judge(
        remove_the_folder, tmp_path, "--dry", "--allow-unknown-copies", "--snapshot", "out/s.pickle", status=1
    )
    assert "cannot write the snapshot" in result.stderr and "peak allocated" in result.stderr and written["refused"]


def give_up():
    torch.ones(2, device="npu")
    raise SystemExit("no data set")


def test_a_dry_run_that_failed_does_not_fit(tmp_path):
    result, written = judge(give_up, tmp_path, "--dry", status=1)
    assert not written["dry"]["finished"] and "had room until the program stopped" in result.stderr
