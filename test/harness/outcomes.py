"""Tests that end in each way. test_harness.py checks how they are reported."""

import atexit
import ctypes
import os
import time
import warnings

import pytest
import torch
from helpers import OURS, runs_under

pytestmark = runs_under(clients=OURS)
ran_here = []


def test_passes():
    ran_here.append("passes")
    warnings.warn("a warning of the worker's", stacklevel=1)


@pytest.mark.xfail(reason="it shares the worker")
def test_expected_to_fail():
    assert not ran_here


def test_skips():
    pytest.skip("as asked")


def test_fails():
    assert ran_here == ["something else"]


def test_crashes():
    assert not ran_here
    ran_here.append("crashes")
    ctypes.string_at(8)


def test_follows_a_crash():
    assert not ran_here


@runs_under(clients=OURS, timeout=0.5)
def test_hangs():
    time.sleep(600)


@runs_under(clients=OURS, ranks=2)
def test_fails_on_one_rank(rank):
    assert rank == 0, "the second rank failed"
    torch.distributed.barrier()


@runs_under(clients=OURS, fresh=True)
def test_spoils_the_exit():
    atexit.register(os._exit, 3)
