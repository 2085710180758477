"""A dry run harms no file. Everything here happens in temporary folders."""

import ctypes
import json
import os
import pickle
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy
import pytest
import torch
from helpers import both_clients, ours_first, run, run_function, run_python, skip_if_it_cannot_run

pytestmark = pytest.mark.simulator
FILES = "a", "b", "c", "d", "out/model-00001-of-00002.safetensors", "out/deep/e"


def state_of(folder):
    return {
        str(path.relative_to(folder)): (path.is_file() and path.read_bytes(), info.st_mode, info.st_mtime_ns)
        for path in [folder, *folder.rglob("*")]
        for info in [path.lstat()]
    }


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's files, in `work` and beside it. Whatever a test does, they have to stay as they are."""
    user = tmp_path / "user"
    for name in [*(f"work/{name}" for name in FILES), "beside/f"]:
        (user / name).parent.mkdir(parents=True, exist_ok=True)
        (user / name).write_text("real")
    (user / "work/link").symlink_to("../beside/f")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    before = state_of(user)
    yield user / "work"
    assert state_of(user) == before


def dry(home, *command, flags=(), **options):
    return run("npu-backend", "run", "--dry", *flags, *command, cwd=home, **options)


def save_in_every_way():
    import safetensors.torch
    import transformers

    small = {"w": (torch.ones(1024, 1024, device="npu") * 7)[:2].clone()}
    safetensors.torch.save_file(small, "a")
    torch.save(small, "b")
    with open("c", "wb") as file:
        numpy.save(file, small["w"].cpu().numpy())
    Path("d").write_bytes(pickle.dumps(small))
    assert safetensors.torch.load_file("a")["w"].shape == torch.load("b")["w"].shape == numpy.load("c").shape
    config = transformers.LlamaConfig(hidden_size=256, intermediate_size=64, num_hidden_layers=1, vocab_size=2000)
    with torch.device("npu"):
        model = transformers.LlamaForCausalLM(config)
    with pytest.raises(RuntimeError, match=r"dry run.*never computed"):
        model.save_pretrained("out")
    assert not os.path.exists(FILES[4])
    with pytest.raises(Exception, match=r"dry run.*never computed"):
        safetensors.torch.save_file({"w": torch.randn(1 << 20)}, "large")
    with pytest.raises(RuntimeError):
        torch.save(torch.randn(1 << 20), "large")
    raise SystemExit(3)


@ours_first
def test_checkpoints_survive_a_program_that_saves_and_fails(home, client):
    report = home.parent.parent / "report.json"
    result = run_function(save_in_every_way, client=client, flags=["--dry", "--report", report], cwd=home, status=3)
    folder = json.loads(report.read_text())["dry"]["folder"]
    assert f"what the program wrote is in {folder}" in result.stderr
    assert torch.load(Path(folder, "b"), map_location="cpu")["w"].shape == (2, 1024)


SCRIPTS = {
    "writing": "echo new > a; echo more >> b; : > c; echo x > link; echo y > ../beside/g; cat a b c ../beside/*",
    "removing": "rm a link; rm -r out; ls; mkdir out; ls -A out; echo 1 > out/deep; cat out/deep; rmdir ../beside",
    "moving": "mv a b; mv c out/; mkdir n; echo 1 > n/x; mv n m; mv d m; find . | sort; cat b m/d; mv -T m out",
    "links": "ln a hard; echo x >> hard; cat a; ln -s ../b out/s; echo y > out/s; cat b; ln -sf c link; cat link",
    "details": "chmod 600 a; touch -d @5 a; truncate -s 2 b; sed -i s/r/s/ c; stat -c '%a %Y' a; cat b c",
    "folders": "mkdir -p n/m; cd n/m; echo 1 > ../../a; cat ../../[ab]; basename $(/bin/pwd); cp -a ../../out .; ls *",
    "programs": "cp /bin/echo e; ./e 1; env -i /bin/sh -c 'echo 2 > a; /bin/rm b'; cat a b; tar c out | tar x -C out",
    "errors": "mkdir out; rm nothing; echo > a/b; echo > no/b; rmdir a; unlink out; ln -s loop loop; cat loop",
    "streams": ": > /dev/null; echo 2 > /dev/stdout; mkfifo p; echo 3 > p & cat p; t=$(mktemp); echo 4 > $t; cat $t",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_shell_sees_what_it_would_with_no_guard(home, tmp_path, name):
    twin = shutil.copytree(home.parent, tmp_path / "twin", symlinks=True) / "work"
    command = "sh", "-c", f"({SCRIPTS[name]}) 2>&1 | cat"
    assert dry(home, *command).stdout == run(*command, cwd=twin).stdout != ""


def use_files_from_python():
    Path("log").write_text("one")
    with open("a", "r+") as file:
        file.write("R")
    assert Path("a").read_text() == "Real" and {"log", "a", "out"} <= set(os.listdir())
    with sqlite3.connect("base") as base:
        base.execute("create table t (x)")
    Path("fresh.py").write_text("x = 4")
    sys.path.insert(0, os.getcwd())
    assert __import__("fresh").x == 4
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as visitor:
        server.bind("socket")
        server.listen()
        visitor.connect("socket")
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy2("log", scratch)
        os.replace(f"{scratch}/log", "b")
    assert Path("b").read_text() == "one" and torch.multiprocessing.Lock().acquire()
    with open("c") as file:
        os.chmod(file.fileno(), 0o600)
        Path(f"/proc/self/fd/{file.fileno()}").write_text("through its descriptor")
    opening = [(os.POSIX_SPAWN_OPEN, 1, "d", os.O_WRONLY | os.O_TRUNC, 0)]
    os.waitpid(os.posix_spawnp("echo", ["echo", "spawned"], {}, file_actions=opening), 0)
    assert Path("d").read_text() == "spawned\n"
    unlinkat = {"x86_64": 263, "aarch64": 35}[os.uname().machine]
    assert ctypes.CDLL(None).syscall(unlinkat, -100, b"out/deep/e", 0) == 0 and os.listdir("out/deep") == []
    with pytest.raises(OSError, match="dry run: it cannot rename a folder"):
        os.rename("out", "old")


def test_python_reads_back_what_it_wrote(home):
    run_function(use_files_from_python, client="npu_backend", flags=["--dry"], cwd=home)


def test_a_file_that_is_too_large_to_copy(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(2 << 30)
    errors = dry(tmp_path, "sh", "-c", "echo >> large", status=2).stderr
    assert "dry run: to change or move this file" in errors and (tmp_path / "large").stat().st_size == 2 << 30


def test_native_code_that_the_run_builds(home, tmp_path):
    source = tmp_path / "write.c"
    source.write_text('#include <stdio.h>\nint main() { return fopen("a", "w") ? 0 : 7; }')
    dry(home, "sh", "-c", f"cc {source} -o w && ./w && test ! -s a")
    if subprocess.run(["cc", "-static", source, "-o", tmp_path / "static"], capture_output=True).returncode == 0:
        assert "dry run: " in dry(home, tmp_path / "static", status=7).stderr


def test_a_cache_gains_downloads_and_loses_nothing(home, tmp_path):
    model = tmp_path / "hub/model"
    (model / "snapshots/1").mkdir(parents=True)
    (model / "old").write_text("real")
    script = f"cd {model}; echo x > old; echo 1 > new; ln -s ../../new snapshots/1/link; echo x > snapshots/1/saved"
    dry(home, "sh", "-c", script, HF_HUB_CACHE=tmp_path / "hub")
    assert (model / "old").read_text() == "real" and os.listdir(model / "snapshots/1") == ["link"]
    assert (model / "snapshots/1/link").read_text() == "1\n"
    dry(home, "touch", "new", HF_HUB_CACHE=home.parent)


def test_a_run_that_writes_nothing_leaves_nothing(home, tmp_path):
    assert "what the program wrote" not in dry(home, "sh", "-c", "mktemp; rm a").stderr
    assert os.listdir(tmp_path / "temporary") == []


def test_the_guard_can_be_lifted(tmp_path):
    dry(tmp_path, "touch", "new", flags=["--allow-unknown-copies"])
    assert os.listdir(tmp_path) == ["new"]


def test_the_variable_alone_does_not_run_unguarded():
    assert "nothing guards them" in run_python("torch.ones(1).npu()", NPU_SIM_DRY=1, status=1).stderr


def case_overwrites(tmp_path):
    Path("a").write_text("made up")
    subprocess.run(["rm", "b"], check=True)
    (tmp_path / "scratch").touch()
    assert Path("a").read_text() == "made up" and not Path("b").exists()


def case_trains():
    weight = torch.ones(4, device="npu", requires_grad=True)
    optimizer = torch.optim.SGD([weight])
    while True:
        weight.sum().backward()
        optimizer.step()


@both_clients
def test_under_pytest(home, tmp_path, client):
    skip_if_it_cannot_run(client)
    out = tmp_path / "outputs"
    out.mkdir()
    options = [f"--npu-client={client}", "--npu-dry", "--npu-steps=2", "-o", "python_functions=case_*"]
    options += [f"--npu-report={out}/r.json", f"--npu-snapshot={out}/s.pickle", f"--junitxml={out}/new/j.xml"]
    result = run("pytest", __file__, "--noconftest", *options, cwd=home, PYTEST_ADDOPTS=None)
    assert "2 passed" in result.stdout and "npu:0 fits" in result.stdout and (out / "new/j.xml").exists()
    folder = json.loads((out / "r.json").read_text())["dry"]["folder"]
    assert next(Path(folder).rglob("a")).read_text() == "made up" and (out / "s.pickle").exists()


def test_a_program_that_calls_pytest_is_not_started_twice(home):
    code = "import pytest; raise SystemExit(pytest.main(['--npu-dry']))"
    assert "cannot guard the files" in run(sys.executable, "-c", code, cwd=home, status=4).stderr
