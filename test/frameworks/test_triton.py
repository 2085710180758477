"""Triton is hooked as it is imported and modes are chosen at start-up, so the cases in kernels/ run in subprocesses."""

import pytest
from helpers import ROOT, both_clients, ours_first, run_client, run_python

pytestmark = pytest.mark.simulator


def run_cases(client, *files, flags):
    command = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *files]
    run_client(client, *command, flags=flags, cwd=ROOT / "test/frameworks/kernels")


@pytest.mark.slow
@both_clients
def test_kernels_compute_and_keep_their_place_in_a_stream(client):
    run_cases(client, "language.py", "streams.py", "unchecked.py", flags=())


@ours_first
def test_checked_mode_and_a_chip_find_bugs_and_pass_correct_kernels(client):
    run_cases(client, "language.py", "streams.py", "bugs.py", flags=("--check", "--chip", "910B"))


@pytest.mark.slow
@both_clients
def test_nothing_of_triton_is_imported_unless_it_is_used(client):
    code = "import sys, torch; torch.ones(1).npu(); assert 'npu_tools._triton.launch' not in sys.modules"
    run_client(client, "python", "-c", code)


@pytest.mark.slow
def test_triton_may_be_imported_before_the_backend():
    code = "import triton, npu_backend; print(triton.runtime.driver.active.get_current_target().backend)"
    assert run_python(code, prelude="").stdout == "npu\n"
