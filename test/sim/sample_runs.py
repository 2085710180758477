"""Runs the programs of samples/, and reads what they hand in."""

import functools
import json
import os
import sys
import tempfile
from pathlib import Path

from helpers import run

from npu_tools import aclnn

SAMPLES = Path(__file__).parent / "samples"


@functools.cache
def _package():
    folder = tempfile.TemporaryDirectory()
    library = Path(folder.name, "op_api/lib/libcust_opapi.so")
    library.parent.mkdir(parents=True)
    compiler = os.environ.get("CXX", "c++")
    run(compiler, "-std=c++20", "-shared", "-fPIC", "-I", aclnn.include_path(), SAMPLES / "double.cpp", "-o", library)
    return folder


def custom_operator():
    """The variable with which a process finds aclnnDouble."""
    return {"ASCEND_CUSTOM_OPP_PATH": _package().name}


def bugs_of(*arguments, **options):
    """Runs Python with a journal of its own. Gives the result, and the bugs that it handed in."""
    with tempfile.NamedTemporaryFile("r") as records, tempfile.NamedTemporaryFile() as counters:
        journal = " ".join(f"{file.name} {os.stat(file.name).st_ino}" for file in (records, counters))
        result = run(sys.executable, *arguments, NPU_SIM_JOURNAL=journal, **options)
        return result, [record for record in map(json.loads, records) if record.get("kind") == "bug"]
