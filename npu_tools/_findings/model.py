"""What a run has learnt."""

from __future__ import annotations

import collections
import dataclasses
import enum


class Kind(enum.Enum):
    """Worst first."""

    BUG = "bug"
    REFUSED = "refused"
    NOT_SIMULATED = "not-simulated"
    MISSING = "missing"
    FALLBACK = "fallback"
    SLOW = "slow"


@dataclasses.dataclass
class Finding:
    kind: Kind
    subject: str = ""  # the operator, or the name that is missing
    cause: str = ""  # in words that do not vary from call to call: what a limit accepts, or a bug's headline
    reason: str = ""  # the whole message, for the first call
    source: str = ""
    chips: tuple[str, ...] = ()  # those that refuse it
    severity: str = "error"  # of a bug: "error" or "warning"
    location: str = ""  # the user's line
    origin: str = ""  # the innermost line outside torch and the client
    function: str = ""  # the one that `origin` is in
    raised: bool = False
    acceptance: str = ""  # what accepts it, so that it does not count: "baseline", "marker" or nothing
    count: int = 0
    tests: list[str] = dataclasses.field(default_factory=list)
    is_fatal: bool = False  # it was raised, and ended a process or a test

    @property
    def identity(self) -> tuple[object, ...]:
        """Findings that share this are counted as one."""
        what = self.kind, self.subject, self.cause, self.chips, self.severity
        return what, self.location, self.origin, self.raised, self.acceptance


@dataclasses.dataclass(frozen=True)
class Failure:
    """An exception that ended a process or a test."""

    error: str  # its type
    text: str  # its message, and those of the exceptions that led to it
    test: str
    ended_the_test: bool
    is_out_of_memory: bool


@dataclasses.dataclass
class Device:
    """One device's memory, in bytes. Of those that may be None, all but the timeline are a dry run's."""

    device: int
    peak_allocated: int
    peak_reserved: int
    capacity: int
    fits: bool | None = None  # whether it never ran out
    location: str | None = None
    held: dict[str, int] | None = None
    timeline: dict[str, list[int]] | None = None  # for the page: what each kind held, at evenly spaced allocations
    rank: int | None = None  # under --ranks
    usable: int | None = None
    allowance: int | None = None  # for what is not counted


@dataclasses.dataclass
class Guess:
    """A place where a made-up value may have steered a dry run."""

    location: str
    guess: str
    count: int


@dataclasses.dataclass
class DryRun:
    steps: int = 0
    guesses: list[Guess] = dataclasses.field(default_factory=list)
    stopped_too_soon: bool = False  # by --steps 1
    folder: str | None = None  # which has what the program wrote


@dataclasses.dataclass(frozen=True)
class Ending:
    """How the program ended."""

    status: int | None = 0  # negative for a signal, and None while it still runs
    was_interrupted: bool = False
    leftovers: int = 0  # processes that outlived it, and were ended


@dataclasses.dataclass
class Run:
    client: str  # as the verdict names it
    chip: str | None
    ending: Ending
    findings: list[Finding] = dataclasses.field(default_factory=list)
    calls: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    failures: list[Failure] = dataclasses.field(default_factory=list)
    memory: list[Device] = dataclasses.field(default_factory=list)
    dry: DryRun | None = None
    works_around_refusals: bool = False  # the backend may have hidden one that was raised from the program
    program: str = ""  # its command, with no absolute path
    is_a_suite: bool = False
    passed: set[str] = dataclasses.field(default_factory=set)  # the tests that did, if there is a baseline
    stale: list[str] = dataclasses.field(default_factory=list)  # the baseline's entries that no longer occur
    objection: str | None = None  # why a status of 0 becomes 1
    lost_records: int = 0
    crowding: str = ""  # who held what, the last time that an allocation did not fit on a card that processes share
    unwritten: list[str] = dataclasses.field(default_factory=list)  # why an output that was asked for is missing

    @property
    def used_npu(self) -> bool:
        return bool(self.calls or self.memory)

    @property
    def finished(self) -> bool:
        return self.ending == Ending() and not self.failures

    def of_kind(self, kind: Kind) -> list[Finding]:
        """Without those that are accepted."""
        return [finding for finding in self.findings if finding.kind is kind and not finding.acceptance]
