"""Every patch of another package goes through one helper, and is listed."""

import re
import runpy

from helpers import ROOT

OTHERS = "torch|triton|dist|tl"
PATCHES = re.compile(
    rf"meta_path\.(insert|append)|setattr\(({OTHERS})\b|vars\(({OTHERS})\S*\.update|^ *({OTHERS})\.[\w.]+ = ", re.M
)


def test_the_page_lists_every_hook():
    page = (ROOT / "docs/architecture.md").read_text()
    assert "`npu_tools/_patch.py` |" in page and runpy.run_path(ROOT / "tools/hooks_page.py")["rewritten"](page) == page


def test_nothing_else_patches():
    sources = [*ROOT.glob("npu_backend/**/*.py"), *ROOT.glob("npu_tools/**/*.py")]
    assert [path.name for path in sources if PATCHES.search(path.read_text())] == ["_patch.py"]
