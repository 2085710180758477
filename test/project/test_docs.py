"""The docs' code runs or comes from the source, and what they point at exists."""

import re

import pytest
from helpers import ROOT, forked_python, ours_first, run, run_client, run_python

GUIDE = "".join(page.read_text() for page in sorted(ROOT.glob("docs/guide/*.md")))
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]} | {"guide": GUIDE}


def blocks(text, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", text, re.DOTALL)


CODE = {name: "\n".join(blocks(text, "python")) for name, text in PAGES.items() if blocks(text, "python")}
FOR_A_RUN = sorted(name for name, code in CODE.items() if code.startswith("# npu-backend run "))


@pytest.mark.simulator
@pytest.mark.parametrize("page", sorted(CODE.keys() - FOR_A_RUN))
def test_code_blocks(page, tmp_path):
    run_python(CODE[page], prelude="", cwd=tmp_path, NPU_BACKEND_FALLBACK=None)


@pytest.mark.simulator
@ours_first
@pytest.mark.parametrize("page", FOR_A_RUN)
def test_code_blocks_that_name_their_command(page, client, tmp_path):
    *flags, program = CODE[page].partition("\n")[0].split()[3:]
    (tmp_path / program).write_text(CODE[page])
    assert "PASS on a 910B" in run_client(client, *forked_python(client), program, flags=flags, cwd=tmp_path).stderr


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


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_to_headings():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text()):
            assert anchor in anchors_of(page.parent / (name or page.name)), page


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


def first_column(heading):
    """The paths in each row of the architecture page's table that has this heading."""
    rows = PAGES["architecture.md"].partition(f"| {heading} | Job |\n|---|---|\n")[2].partition("\n\n")[0]
    return [re.findall(r"`([\w./]+)`", row.split("|")[1]) for row in rows.splitlines()]


@pytest.mark.parametrize(
    ("heading", "prefix", "pattern"),
    [
        ("Path", "", "csrc/*/"),
        ("Part of `npu_tools/`", "npu_tools/", "npu_tools/*"),
        ("Folder of `csrc/sim/`", "csrc/sim/", "csrc/sim/*/"),
    ],
)
def test_the_architecture_lists_each_part(heading, prefix, pattern):
    listed = {ROOT / prefix / name for row in first_column(heading) for name in row}
    parts = {path for path in ROOT.glob(pattern) if not path.name.startswith("__") and path.suffix in ("", ".py")}
    assert parts - listed == set() and all(path.exists() for path in listed)
