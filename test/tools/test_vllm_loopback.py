"""Where vLLM's servers bind. A stand-in finds its address in vLLM's two ways, and never listens."""

import sys

import pytest
from helpers import run

PARSER = """
import argparse
class FlexibleArgumentParser(argparse.ArgumentParser):
    pass
"""
SERVER = """
import socket
from vllm.utils.argparse_utils import FlexibleArgumentParser

def bound(host):
    with socket.socket() as server:
        server.bind((host or "", 0))
        return server.getsockname()[0]

def parse(words):
    parser = FlexibleArgumentParser(fromfile_prefix_chars="@")
    serve = parser.add_subparsers().add_parser("serve")
    serve.add_argument("--host")
    serve.add_argument("--url", default="0.0.0.0")
    serve.add_argument("--hostile-model")
    return parser.parse_args(words)

if __name__ == "__main__":
    print(bound(None))
"""


@pytest.fixture
def printed_by(tmp_path):
    (tmp_path / "vllm/utils").mkdir(parents=True)
    (tmp_path / "vllm/utils/argparse_utils.py").write_text(PARSER)
    (tmp_path / "vllm/server.py").write_text(SERVER)
    (tmp_path / "words").write_text("--host=127.0.0.3")
    start = "from npu_tools._clients.vllm import loopback; loopback.install()\n"
    return lambda code: run(sys.executable, "-c", start + code, cwd=tmp_path).stdout.split()


def test_a_server_that_is_given_no_host_binds_to_loopback(printed_by):
    code = "import runpy; runpy.run_module('vllm.server', run_name='__main__')\n"
    code += "from vllm.server import bound; print(bound(None), bound('127.0.0.2'))"
    assert printed_by(code) == ["127.0.0.1", "127.0.0.1", "127.0.0.2"]


@pytest.mark.parametrize(
    ("words", "host"),
    [("", "127.0.0.1"), ("--hostile-model m", "127.0.0.1"), ("--host 0.0.0.0", "0.0.0.0"), ("@words", "127.0.0.3")],
)
def test_only_the_user_opens_a_server_up(printed_by, words, host):
    code = f"from vllm.server import parse; found = parse('serve {words}'.split()); print(found.host, found.url)"
    assert printed_by(code) == [host, "127.0.0.1"]
