"""What goes wrong in another process fails the test that it belongs to."""

import os
import subprocess
from xml.etree import ElementTree

import psutil
import pytest
from helpers import ROOT, forked_python, in_a_fresh_process, run, run_function


@pytest.mark.simulator
def test_each_outcome_is_relayed(tmp_path):
    command = "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={tmp_path}/junit.xml", "test/harness/outcomes.py"
    printed = run(*forked_python(), *command, cwd=ROOT, status=1).stdout
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    outcomes = {case.get("name").partition("[")[0]: [f"{each.tag}: {each.text}" for each in case] for case in cases}
    expected = {
        "test_passes": [],
        "test_expected_to_fail": ["skipped"],
        "test_skips": ["skipped", "as asked"],
        "test_fails": ["failure", "['passes'] == ['something else']"],
        "test_crashes": ["failure", "ended with status 139", "Segmentation fault"],
        "test_follows_a_crash": [],
        "test_hangs": ["failure", "took more than 0.5 s"],
        "test_fails_on_one_rank": ["failure", "the second rank failed"],
        "test_spoils_the_exit": ["error", "exited with status 3"],
    }
    assert list(outcomes) == list(expected) and "a warning of the worker's" in printed
    for name, words in expected.items():
        assert len(outcomes[name]) == bool(words) and all(word in outcomes[name][0] for word in words), printed


@pytest.mark.parametrize("fork", [True, False])
def test_a_failure_in_a_fresh_process(fork):
    @in_a_fresh_process(backend=False, fork=fork, WORD="given")
    def test(word):
        assert os.environ["WORD"] == word

    test(word="given")
    with pytest.raises(AssertionError, match="assert 'given' == 'other'"):
        test(word="other")


def test_a_variable_that_is_read_early_is_not_lost_on_a_fork():
    def program():
        print(hash("word"))

    assert len({run_function(program, backend=False, PYTHONHASHSEED=seed).stdout for seed in (1, 2)}) == 2


def test_a_fork_does_not_outlive_its_stand_in():
    code = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    with subprocess.Popen([*forked_python(), "-c", code], stdout=subprocess.PIPE) as stand_in:
        fork = psutil.Process(int(stand_in.stdout.readline()))
        assert fork.is_running()
        stand_in.kill()
        assert stand_in.communicate(timeout=60)[0] == b""  # which waits for all that hold the pipe
