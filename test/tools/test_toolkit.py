"""What a toolkit puts beside its libraries: the module `acl`, `npu-smi` and the version file."""

import importlib.util
import os
import platform
import re
import shutil
from pathlib import Path

import pytest
import torch
from helpers import ours_first, run, run_function

from npu_tools._simulator import chips

pytestmark = pytest.mark.simulator


@ours_first
def test_the_module_acl(client):
    def program():
        import acl

        assert acl.rt.get_device_count() == (2, 0) and acl.get_soc_name() == "Ascend910B3"
        assert not torch.npu.is_initialized()
        held = torch.empty(100 << 20, dtype=torch.uint8, device="npu")
        free, total, status = acl.rt.get_mem_info(1)
        assert (total, status) == (1 << 30, 0) and free <= total - held.numel()
        with pytest.raises(AttributeError, match=r"acl\.mdl is not simulated"):
            acl.mdl  # noqa: B018

    flags = "--chip", "910B3", "--devices", "4", "--memory", "1G"
    run_function(program, client=client, flags=flags, ASCEND_RT_VISIBLE_DEVICES="1,3")


def smi(*arguments, flags=(), **options):
    return run("npu-backend", "run", "--quiet", *flags, "npu-smi", *arguments, **options)


def test_npu_smi_answers_from_the_profile(tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit('a file of the working directory was imported')")
    shown = smi("info", flags=["--chip", "910B3", "--devices", 2], cwd=tmp_path, ASCEND_RT_VISIBLE_DEVICES=1).stdout
    assert re.findall(r"^\| (\d) +(\w+) +\| OK", shown, re.MULTILINE) == [("0", "910B3"), ("1", "910B3")]
    assert "Ascend 310P3" in smi("info", "-m", flags=["--chip", "310P"]).stdout
    assert re.search(r"Total Count +: 8", smi("info", "-l").stdout)
    assert re.search(r"Software Version +: 25", smi("info", "-t", "board", "-i", 1, flags=["--devices", 1]).stdout)
    assert "no card '8'; it accepts 0 to 7" in smi("info", "-t", "board", "-i", 8, status=1).stderr
    assert "`npu-smi set -t reset` is not simulated" in smi("set", "-t", "reset", status=1).stderr


@pytest.mark.parametrize("version", [None, "8.2.RC1"])
@ours_first
def test_the_version_file(client, version, tmp_path):
    def program():
        file = Path(os.environ["ASCEND_HOME_PATH"], f"{platform.machine()}-linux/ascend_toolkit_install.info")
        assert torch.ones(2, device="npu").sum().item() == 2
        print(file.read_text(), torch.version.cann, torch.npu.utils.get_cann_version())

    flags = ["--cann", version] if version else []
    printed = run_function(program, client=client, flags=flags, XDG_CACHE_HOME=tmp_path).stdout
    expected = version or chips.toolkits()[-1]
    assert printed.split() == [f"version={expected}", expected, expected]


def test_they_exist_only_inside_a_run():
    def program():
        assert not importlib.util.find_spec("acl") or "_toolkit" not in importlib.util.find_spec("acl").origin
        assert "_toolkit" not in (shutil.which("npu-smi") or "")

    run_function(program)
