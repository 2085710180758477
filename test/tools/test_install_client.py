"""`install-client`, in an environment of its own, with a stand-in for pip that fetches nothing."""

import os
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from helpers import only_torch_2_13, skip_if_it_cannot_run

CLIENTS = ["torch_npu", pytest.param("vllm-ascend", marks=only_torch_2_13("vllm-ascend needs it"))]


class Environment:
    def __init__(self, root):
        self.root, self.share = root, root / "env/share/npu_backend"
        self.started = []
        venv.create(root / "env", symlinks=True)
        packages = Path(sysconfig.get_path("purelib", vars={"base": root / "env"}))
        (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
        (root / "pip.py").write_text(Path(__file__).with_name("old_pip.py").read_text())
        (root / "temporary").mkdir()

    def start(self, client, **variables):
        command = [self.root / "env/bin/python", "-m", "npu_tools", "install-client", client]
        variables |= {"TMPDIR": str(self.root / "temporary"), "PYTHONDONTWRITEBYTECODE": "1"}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        self.started.append(subprocess.Popen(command, cwd=self.root, env=os.environ | variables, text=True, **pipes))
        return self.started[-1]

    def start_and_pause(self, client):
        """pip is in the middle of this client's download, until its input is closed."""
        install = self.start(client, PAUSE_AT=f"{client}==")
        assert "paused\n" in iter(install.stdout.readline, "")
        return install

    def finish(self, install, status=0):
        errors = install.communicate(timeout=120)[1]
        assert install.returncode == status, errors
        return errors

    def contents(self):
        return {entry.name for folder in (self.share, self.root / "temporary") for entry in folder.iterdir()}


@pytest.fixture
def environment(tmp_path):
    skip_if_it_cannot_run("torch_npu")
    made = Environment(tmp_path)
    yield made
    for install in made.started:
        with install:
            install.kill()


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_an_interrupted_install_leaves_nothing(environment, client, number):
    if signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("this process was started with the signal ignored")
    install = environment.start_and_pause(client)
    install.send_signal(number)
    assert install.wait(120) in (128 + number, -number)
    assert environment.contents() == {"torch_npu"} - {client}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_next_install_waits_for_a_killed_ones_pip_and_clears_up(environment, client):
    killed = environment.start_and_pause(client)
    killed.kill()
    killed.wait()
    second = environment.start(client)
    assert second.stderr.readline().startswith("Waiting for another install")
    killed.stdin.close()
    environment.finish(second)
    assert environment.contents() == {"torch_npu", client}


@pytest.mark.parametrize("client", CLIENTS)
def test_two_installs_at_once_fetch_once(environment, client):
    first = environment.start_and_pause(client)
    second = environment.start(client)
    assert second.stderr.readline().startswith("Waiting for another install")
    environment.finish(first)
    environment.finish(second)
    assert (environment.root / "fetched").read_text().count(f"{client}==") == 1
    assert environment.contents() == {"torch_npu", client}


def test_another_release_stays_until_its_successor_is_whole(environment):
    old = environment.share / "torch_npu/torch_npu-1.0.dist-info"
    old.mkdir(parents=True)
    assert "pip could not fetch torch_npu" in environment.finish(environment.start("torch_npu", FAIL="1"), status=1)
    assert old.exists() and environment.contents() == {"torch_npu"}
    environment.finish(environment.start("torch_npu"))
    assert not old.exists() and environment.contents() == {"torch_npu"}


@only_torch_2_13("vllm-ascend needs it")
def test_vllm_installs_with_an_old_pip_and_takes_nothing_for_cuda(environment):
    errors = environment.finish(environment.start("vllm-ascend", ALSO_PLANS="nvidia-cublas"), status=1)
    assert "now ask for nvidia-cublas" in errors and environment.contents() == {"torch_npu"}
    environment.finish(environment.start("vllm-ascend"))
    packages = environment.share / "vllm-ascend/lib/python{}.{}/site-packages".format(*sys.version_info)
    names = {entry.name.partition("-")[0] for entry in packages.glob("*.dist-info")}
    assert names == {"vllm", "vllm_ascend", "fastapi", "pip", "torch", "triton"}
