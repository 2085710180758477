"""The docs' code runs or comes from the source, and what they point at exists."""

import re

import pytest
from helpers import ROOT, run, run_python

GUIDE = "".join(page.read_text() for page in sorted(ROOT.glob("docs/guide/*.md")))
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]} | {"guide": GUIDE}


def blocks(text, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", text, re.DOTALL)


@pytest.mark.simulator
@pytest.mark.parametrize("page", sorted(name for name, text in PAGES.items() if blocks(text, "python")))
def test_code_blocks(page, tmp_path):
    run_python("\n".join(blocks(PAGES[page], "python")), prelude="", cwd=tmp_path, NPU_BACKEND_FALLBACK=None)


def test_the_guide_quotes_the_source():
    patterns = [
        "csrc/**/*.*",
        "examples/minimal_backend/**/*.py",
        "examples/minimal_backend/**/*.cpp",
        "npu_backend/*.py",
        "pyproject.toml",
    ]
    source = " ".join("".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern)).split())
    quotes = blocks(GUIDE, "cpp|py|yaml|toml")
    assert len(quotes) > 5 and [quote for quote in quotes if " ".join(quote.split()) not in source] == []


def test_links_and_paths_exist():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        text = page.read_text()
        paths = [ROOT / path for path in re.findall(r"`((?:csrc|npu_backend|npu_tools|tools|examples)/[\w./]*)`", text)]
        paths += [page.parent / link for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)]
        assert [path for path in paths if not path.exists() and path.name != "opp"] == []


def test_each_feature_names_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("test/*/test_*.py"))
    rows = re.findall(
        r"^\| .* \| (?:Works|On the fallback|Missing) \|.* `(\w+)` \|$", PAGES["features.md"], re.MULTILINE
    )
    assert len(rows) == PAGES["features.md"].count("\n|") - 2
    assert [name for name in rows if f"def {name}(" not in tests] == []


@pytest.mark.simulator
@pytest.mark.parametrize("page", ["README.md", "verdict.md"])
def test_a_transcript_is_the_real_output(page, tmp_path):
    (program,), (transcript,) = blocks(PAGES[page], "py"), blocks(PAGES[page], "text")
    command, _, expected = transcript.partition("\n")
    (tmp_path / command.split()[-1]).write_text(program)
    result = run(*command.split()[1:], cwd=tmp_path, status=None)
    assert result.stdout + result.stderr == expected
