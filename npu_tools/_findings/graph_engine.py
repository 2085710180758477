"""What either client hands in for a graph of torchair's default mode."""

from npu_tools._findings.process import note_gap


def note_eager_run() -> None:
    note_gap(
        "torchair's graph engine (GE) is not simulated: the captured graph ran operator by operator, "
        "so the engine's own limits were not checked"
    )
