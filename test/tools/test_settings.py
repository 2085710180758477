"""The one table of settings."""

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
    assert _settings.resolve({}) == _settings.Settings(chip="A3", devices=3)
    assert _settings.resolve({"chip": "310P"}) == _settings.Settings(chip="310P", devices=3, refusals_are_errors=True)
    monkeypatch.setenv("NPU_SIM_CHECK", "yes")
    with pytest.raises(UserError, match="NPU_SIM_CHECK: 'yes' is not 0 or 1"):
        _settings.resolve({})


def test_the_variables_carry_the_settings(monkeypatch):
    settings = _settings.resolve({"chip": "910B", "client": "torch_npu", "dry": True, "memory": 1 << 20, "steps": 2})
    monkeypatch.setattr(os, "environ", settings.variables())
    assert _settings.from_environment() == settings


def test_the_docs_have_every_option():
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert [name for name, _ in _settings.options() if f"| `{_settings.flag_of(name)}" not in pages] == []
