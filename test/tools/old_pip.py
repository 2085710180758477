"""Stands in for `pip install` of release 22.0, until it is asked to install a later pip. It writes only metadata."""

import argparse
import json
import os
import re
import sys
import sysconfig
import tempfile
from pathlib import Path

own_packages = Path(sysconfig.get_path("purelib"))
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("words", nargs="+")
parser.add_argument("--target", type=Path, default=own_packages)
for flag in ("--quiet", "--no-deps", "--ignore-installed", "--no-warn-conflicts"):
    parser.add_argument(flag, action="store_true")
if any(own_packages.glob("pip-*")):
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("--report", type=Path)
options = parser.parse_intermixed_args()
wanted = options.words[1:]
names = [re.split("[=>]=", each)[0] for each in wanted]

if getattr(options, "dry_run", False):
    plan = [name for name in names if name != "torch"] + os.environ.get("ALSO_PLANS", "").split()
    options.report.write_text(json.dumps({"install": [{"metadata": {"name": name}} for name in plan]}))
    sys.exit()

with tempfile.TemporaryDirectory(), open("fetched", "a") as log:
    for name, requirement in zip(names, wanted, strict=True):
        print(requirement, file=log)
        metadata = options.target / f"{name.replace('-', '_')}-{requirement.rpartition('=')[2]}.dist-info"
        metadata.mkdir(parents=True, exist_ok=True)
        (metadata / "METADATA").write_text(f"Name: {name}\nRequires-Dist: fastapi\nRequires-Dist: nvidia-cudnn\n")
        if name == "torch_npu":
            (options.target / "torch_npu/lib").mkdir(parents=True)
            (options.target / "torch_npu/lib/libtorch_npu.so").write_text("no bindings")
        if requirement.startswith(os.environ.get("PAUSE_AT", "nothing")):
            print("paused", flush=True)
            sys.stdin.read()
sys.exit(int(os.environ.get("FAIL", "0")))
