"""vLLM with its Ascend plugin, both unedited."""

import contextlib
import importlib.util
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import pytest
from helpers import run_client, run_function

from npu_tools._clients.vllm import install

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = [
    pytest.mark.simulator,
    pytest.mark.slow,
    pytest.mark.skipif(not install.directory().exists(), reason="needs vllm-ascend, which `make test-all` installs"),
]


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    """vllm-ascend writes a configuration file where it is started."""
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{"enforce_eager": True}, {}, {"enforce_eager": True, "tensor_parallel_size": 2}],
    ids=["eager", "graphs", "two devices"],
)
def test_greedy_tokens_are_those_of_transformers(options):
    program = Path(__file__).with_name("programs") / "vllm_tokens.py"
    # On a second device, checked mode finds the race in vLLM that docs/vllm.md describes.
    flags = "--chip", "910B", "--memory=1G", *["--check"] * ("tensor_parallel_size" not in options)
    run_client("vllm-ascend", program, json.dumps(options), flags=flags, timeout=900)


def test_what_is_out_of_reach_fails_by_name():
    def program():
        assert importlib.util.find_spec("fla_npu") is None
        from fla_npu.ops.ascendc import chunk_kda_fwd

        with pytest.raises(NotImplementedError, match=r"fla_npu.ops.ascendc.chunk_kda_fwd is not simulated"):
            chunk_kda_fwd()
        with pytest.raises(ImportError, match="Ascend C kernels"):
            import vllm_ascend.vllm_ascend_C  # noqa: F401
        assert "910B4" in subprocess.check_output(["npu-smi", "info"], text=True)

    run_function(program, client="vllm-ascend", fork=False)


def addresses_that_listen(run):
    found = []
    for process in run.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [each.laddr for each in process.net_connections() if each.status == "LISTEN"]
    return found


def test_the_server_answers_on_loopback_alone():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "npu_tools", "run", "--client=vllm-ascend", "--memory=2G", "vllm", "serve", MODEL]
    command += [
        f"--port={port}",
        "--enforce-eager",
        "--max-model-len=256",
        "--max-num-seqs=2",
        "--max-num-batched-tokens=256",
    ]
    server = psutil.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "2"}, stdin=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 900
        while port not in [each.port for each in addresses_that_listen(server)]:
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(1)
        body = {"model": MODEL, "prompt": "The capital of France is", "max_tokens": 2, "temperature": 0}
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/v1/completions", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=600) as answer:
            assert json.load(answer)["choices"][0]["text"] == " Paris."
        assert {each.ip for each in addresses_that_listen(server)} == {"127.0.0.1"}
    finally:
        server.terminate()
        server.wait(120)
