"""The one table of settings."""

import dataclasses
import importlib.metadata
import os
import re

import pytest
from helpers import ROOT, run

from npu_tools import _settings
from npu_tools._errors import UserError

pytestmark = pytest.mark.simulator


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--chip 911", 2, "--chip: '911' is not a chip; it accepts 910B or A2, 910C or A3, 910A, 310P"),
        ("--cann 7", 2, "--cann: '7' is not a known toolkit; it accepts .*8.2.RC1"),
        ("--client cuda", 2, "--client: 'cuda' is not one of npu_backend, torch_npu"),
        ("--steps 2", 1, "--steps needs --dry"),
    ],
)
def test_a_bad_flag(flags, status, message):
    assert re.search(message, run("npu-backend", "run", *flags.split(), "true", status=status).stderr)


def test_a_flag_beats_a_variable(monkeypatch):
    monkeypatch.setenv("NPU_SIM_CHIP", "a3")
    monkeypatch.setenv("NPU_SIM_DEVICES", "3")
    assert _settings.resolve({}, ROOT) == _settings.Settings(chip="A3", devices=3)
    assert _settings.resolve({"chip": "310P"}, ROOT) == _settings.Settings(
        chip="310P", devices=3, refusals_are_errors=True
    )
    monkeypatch.setenv("NPU_SIM_CHECK", "yes")
    with pytest.raises(UserError, match="NPU_SIM_CHECK: 'yes' is not 0 or 1"):
        _settings.resolve({}, ROOT)


def test_the_variables_carry_the_settings(monkeypatch):
    settings = _settings.resolve(
        {"chip": "910B", "client": "torch_npu", "dry": True, "memory": 1 << 20, "steps": 2}, ROOT
    )
    monkeypatch.setattr(os, "environ", settings.variables())
    assert _settings.from_environment() == settings


def test_the_docs_have_every_option():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [name for name, _ in _settings.options() if f"| `{_settings.flag_of(name)}" not in pages] == []


def with_table(folder, text, **flags):
    (folder / "pyproject.toml").write_bytes(text.encode())
    return _settings.resolve(flags, folder / "tests")


def test_a_variable_beats_the_file(tmp_path, monkeypatch):
    table = '\ufeff[tool.npu-backend]\r\nchip = "910b3"\r\n\r\ncheck = true\r\ndevices = 2\r\nmemory = "1G"\r\n'
    table += 'baseline = "ci/npu.json"\r\nfail-on = ["missing", "Not_Simulated"]\r\nsteps = 2\r\n'
    expected = _settings.Settings(chip="Ascend910B3", check=True, devices=2, memory=1 << 30, refusals_are_errors=True)
    expected = dataclasses.replace(expected, baseline=f"{tmp_path}/ci/npu.json", fail_on=("missing", "not-simulated"))
    assert with_table(tmp_path, table) == expected
    monkeypatch.setenv("NPU_SIM_CHECK", "0")
    monkeypatch.setenv("NPU_SIM_DEVICES", "3")
    assert with_table(tmp_path, table, devices=4) == dataclasses.replace(expected, check=False, devices=4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.npu-backend]\nchek = true", "has no key 'chek'; did you mean 'check'"),
        ("[tool.npu-backend]\nKeep_Going = true", "has no key 'Keep_Going'; did you mean 'keep-going'"),
        ("[tool.npu-backend]\ncheck = 'yes'", "check: 'yes' is not true or false"),
        ("[tool.npu-backend]\ndevices = true", "devices: True is not a string or a whole number"),
        ("[tool.npu-backend]\nfail-on = ['bugs']", "fail-on: 'bugs' is not one of refused"),
        ("[tool.npu_backend]\ncheck = true", "has tool.npu_backend; the settings go in"),
        ("[tool.npu-backend]\n[tool.npu_backend]\ncheck = true", "has tool.npu_backend; the settings go in"),
        ('[tool.npu-backend]\nreport = "a\\u0000b"', "report: .* is not the name of a file"),
        pytest.param("[tool.npu-backend]\nrank = " + "[" * 5000, "cannot read", id="nested"),
        ("[tool.npu-backend]\nchip = 910B", "cannot read .*line 2"),
    ],
)
def test_a_bad_file_is_named(text, message, tmp_path):
    with pytest.raises(UserError, match=message) as caught:
        with_table(tmp_path, text)
    assert f"{tmp_path}/pyproject.toml" in str(caught.value)


def test_another_tools_damaged_file_is_left_alone(tmp_path):
    assert with_table(tmp_path, "[tool.ruff") == _settings.Settings()


@pytest.mark.parametrize(
    ("text", "name"),
    [("910B", "910B"), ("910B4-1", "Ascend910B4-1"), ("Ascend 310P3", "Ascend310P3"), ("9382", "Ascend910_9382")],
)
def test_a_chip_as_npu_smi_prints_it(text, name, monkeypatch):
    monkeypatch.setenv("NPU_SIM_CHIP", text)
    assert _settings.from_environment().chip == name


def test_the_version():
    assert run("npu-backend", "--version").stdout == f"npu-backend {importlib.metadata.version('npu_backend')}\n"
