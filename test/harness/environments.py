"""The `runs_under` marker, which collects a test once for each client and mode that it names."""

import dataclasses

import pytest

OURS = ("npu_backend",)
THEIRS = ("torch_npu",)
BOTH = OURS + THEIRS
# For a long test, which `make test` then runs only under our client.
OURS_FIRST = ("npu_backend", pytest.param("torch_npu", marks=pytest.mark.slow))


@dataclasses.dataclass(frozen=True)
class Environment:
    client: str
    flags: tuple[str, ...]
    variables: tuple[tuple[str, object], ...]
    ranks: int
    strict: bool
    fresh: bool
    timeout: float

    def name(self):
        words = [self.client, *(flag.removeprefix("--") for flag in self.flags if flag != "--chip")]
        if self.ranks > 1:
            words.append(f"{self.ranks}ranks")
        return "-".join(words)


def runs_under(*modes, clients=BOTH, ranks=1, strict=True, fresh=False, timeout=300, slow=False, **variables):
    """Marks a test, or a module, to run under `npu-backend run`, with each client and each mode.

    A mode is a string of flags. Several marks on one test add up, and replace those of its module. The tests of a file
    that have equal settings share a process, unless they are `fresh`.
    """
    cases = []
    for client in clients:
        (name,), marks, _ = pytest.param(client) if isinstance(client, str) else client
        marks = [*marks, pytest.mark.simulator, *([pytest.mark.slow] if slow else [])]
        for mode in modes or [""]:
            environment = Environment(
                name, tuple(mode.split()), tuple(variables.items()), ranks, strict, fresh, timeout
            )
            cases.append(pytest.param(environment, marks=marks, id=environment.name()))
    return pytest.mark.runs_under(cases)


def environment_of(item):
    return item.callspec.params.get("environment") if hasattr(item, "callspec") else None


def pytest_generate_tests(metafunc):
    marked = list(metafunc.definition.iter_markers_with_node("runs_under"))
    cases = [case for node, mark in marked if node is marked[0][0] for case in mark.args[0]]
    if cases:
        metafunc.parametrize("environment", cases, indirect=True)


@pytest.fixture(autouse=True)
def environment(request):
    """The test's Environment, or None if it runs in pytest's own process."""
    return getattr(request, "param", None)


@pytest.fixture
def client(environment):
    return environment.client
