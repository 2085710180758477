import shutil

import pytest
from helpers import ROOT, run


@pytest.fixture
def repository(tmp_path):
    """The working tree, committed to a repository of its own."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).exists():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    for command in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]):
        run("git", *command, cwd=tmp_path / "source")
    return tmp_path / "source"
