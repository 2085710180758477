"""The Python in the README and the docs runs."""

import re

import pytest
from helpers import ROOT, run_python, simulator_only

FILES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
PAGES = {page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) for page in FILES}


@simulator_only
@pytest.mark.parametrize("page", sorted(name for name, blocks in PAGES.items() if blocks))
def test_code_blocks(page, tmp_path):
    run_python("\n".join(PAGES[page]), prelude="", cwd=tmp_path, NPU_BACKEND_FALLBACK=None)
