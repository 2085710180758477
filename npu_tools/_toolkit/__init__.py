"""What a toolkit puts beside its libraries. Inside a run, `modules/` is on Python's path and `commands/` on PATH."""

from pathlib import Path

MODULES = Path(__file__).with_name("modules")
COMMANDS = Path(__file__).with_name("commands")

# The Python with which the commands run, since PATH may lead to another.
PYTHON = "_NPU_BACKEND_PYTHON"
