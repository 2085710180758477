"""What a dry run needs of a pytest session."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator

import pytest

from npu_tools import _file_guard
from npu_tools._cli import startup, supervisor
from npu_tools._errors import UserError
from npu_tools._settings import Settings

_BY_RUN = "`npu-backend run --dry`"


def _is_the_whole_program(config: pytest.Config) -> bool:
    main = getattr(sys.modules["__main__"], "__file__", "")
    is_pytest = os.path.basename(main) in ("pytest", "py.test") or main.endswith("/pytest/__main__.py")
    words = list(config.invocation_params.args)
    return is_pytest and sys.orig_argv[len(sys.orig_argv) - len(words) :] == words


def expect_a_guard(config: pytest.Config, settings: Settings) -> None:
    """A process gets the guard only as it starts. So this starts pytest again, and ends as that does."""
    if len(settings.rank) > 1:
        raise UserError(f"a pytest session can be only one rank. For several, start pytest with {_BY_RUN}")
    if not settings.guards_files or _file_guard.of_this_process():
        return
    if not _is_the_whole_program(config):
        raise UserError(f"--npu-dry cannot guard the files of a program that calls pytest. Start it with {_BY_RUN}")
    if capture := config.pluginmanager.getplugin("capturemanager"):
        capture.suspend_global_capture(in_=True)
    with _file_guard.for_children() as (_, variables):
        ending = supervisor.Supervisor().run([sys.executable, *sys.orig_argv[1:]], {**os.environ, **variables})
    supervisor.exit_as(ending.status or 0)


class DryTests:
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if junit := getattr(session.config.option, "xmlpath", None):
            _file_guard.leave_free(os.path.expanduser(os.path.expandvars(junit)))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """Each test has its own steps, and passes if it gets through them."""
        with startup.one_test():
            yield
