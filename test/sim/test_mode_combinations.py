"""Modes only watch: no combination of them changes a value."""

import functools
import itertools

import pytest
from helpers import run_client
from sample_runs import SAMPLES, custom_operator

pytestmark = pytest.mark.simulator
pytest.importorskip("triton")

MODES = "--check", "--check-nan", "--chip=910B", "--dry"
COMBINATIONS = [modes for count in range(1, len(MODES) + 1) for modes in itertools.combinations(MODES, count)]
QUICK = [("--check", "--check-nan", "--chip=910B"), ("--check", "--chip=910B", "--dry")]


def run_with(client, modes, **options):
    return run_client(client, SAMPLES / "every_kind_of_work.py", flags=modes, **custom_operator(), **options)


@functools.cache
def bits_with_no_mode(client):
    return run_with(client, ()).stdout


def case(client, modes):
    is_quick = client == "npu_backend" and modes in QUICK
    return pytest.param(client, modes, id=f"{client}{''.join(modes)}", marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(
    ("client", "modes"), [case(client, modes) for client in ("npu_backend", "torch_npu") for modes in COMBINATIONS]
)
def test_every_kind_of_work_gives_the_same_bits(client, modes):
    if {"--dry", "--check-nan"} <= set(modes):
        result = run_with(client, modes, status=None)
        assert result.returncode != 0 and "needs real values" in result.stderr and not result.stdout
    else:
        assert run_with(client, modes).stdout == bits_with_no_mode(client) != ""
