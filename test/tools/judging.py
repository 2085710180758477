"""What the tests of findings and verdicts share."""

import collections
import inspect
import json
import textwrap

import torch
from helpers import run_function

from npu_tools._findings.model import Ending, Finding, Kind, Run


def negate():
    """A 910B has no `neg` for int16."""
    return (-torch.ones(2, dtype=torch.int16, device="npu")).tolist()


def line_of(function, text):
    """The place of the function's first line that has this text."""
    lines, first = inspect.getsourcelines(function)
    return f"{inspect.getsourcefile(function)}:{first + next(i for i, line in enumerate(lines) if text in line)}"


def judge(function, directory, *flags, client="npu_backend", **options):
    """Runs the function as a program, and gives its result and its report."""
    options = {"cwd": directory, "NPU_BACKEND_FALLBACK": "allow"} | options
    result = run_function(function, client=client, flags=["--report", "report.json", *flags], **options)
    return result, json.loads((directory / "report.json").read_text())


def write_module(path, *functions, imports=("torch",)):
    """Makes a file of these functions. One named `case_x` becomes the test `test_x`."""
    sources = [textwrap.dedent(inspect.getsource(each)).replace("def case_", "def test_") for each in functions]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join([f"import {', '.join(imports)}\n", *sources]))
    return path


def refusal(**fields):
    example = {"subject": "aclnnNeg", "cause": "floats", "reason": "self is int16, but it accepts floats", "count": 1}
    example |= {"source": "A page; A thread", "chips": ("910B", "910C"), "location": "train.py:3"}
    return Finding(Kind.REFUSED, **example | fields)


def bug(**fields):
    example = {"cause": "race: nothing orders them", "reason": "race: nothing orders them\n  by this\n  Fix: wait."}
    return Finding(Kind.BUG, **example | {"count": 1, "location": "train.py:9"} | fields)


def a_run(*findings, calls=("aclnnAdd",), chip=None, status=0, **fields):
    fields = {"ending": Ending(status)} | fields
    return Run("the alias", chip, findings=list(findings), calls=collections.Counter(calls), **fields)
