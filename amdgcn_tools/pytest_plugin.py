"""The pytest plugin. Every test run imports it, so it imports nothing until its fixture or option is used."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.triton import DEFAULT_LIMIT_SECONDS, seconds

if TYPE_CHECKING:
    from amdgcn_tools.api import Kernels
    from amdgcn_tools.triton.policy import Stopped

_STOPS = pytest.StashKey["list[Stopped]"]()  # since the last report; set if there is a stand-in for the GPU


class UncheckedLaunchWarning(UserWarning):
    """A launch could not run, so nothing checked it. A test that reads its result fails."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("amdgcn")
    group.addoption(
        "--amdgcn-target",
        metavar="GFX",
        help="use no GPU: compile Triton kernels for this one, and run their machine code on the CPU",
    )
    group.addoption(
        "--amdgcn-time-limit",
        type=seconds,
        default=DEFAULT_LIMIT_SECONDS,
        metavar="SECONDS",
        help=f"run no launch that would take longer (default: {DEFAULT_LIMIT_SECONDS:g})",
    )
    group.addoption(
        "--amdgcn-no-check", action="store_true", help="do not look for races and the like, which is faster"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The stand-in lasts the whole run, since test modules ask for the GPU as they are imported."""
    options = early_config.known_args_namespace
    if options.amdgcn_target is None:
        return
    from warnings import warn

    from amdgcn_tools.triton.device import find_device
    from amdgcn_tools.triton.no_gpu import no_gpu
    from amdgcn_tools.triton.policy import Policy

    policy = Policy(
        runs="at once if it can",
        check=not options.amdgcn_no_check,
        limit_seconds=options.amdgcn_time_limit,
        limit_option="--amdgcn-time-limit",
        on_stop=early_config.stash.setdefault(_STOPS, []).append,
        on_wait=lambda reason: warn(reason, UncheckedLaunchWarning, stacklevel=1),
    )
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    try:
        stack.enter_context(no_gpu(find_device(options.amdgcn_target), policy))
    except AmdgcnError as error:
        raise pytest.UsageError(f"--amdgcn-target: {error}") from None


def pytest_runtest_setup(item: pytest.Item) -> None:
    if _STOPS in item.config.stash:
        from amdgcn_tools.triton import truncated

        truncated.forget()  # a log that is open for the whole run is no test's to put back


def _fail_if_stopped(report: pytest.TestReport | pytest.CollectReport, stops: list[Stopped]) -> None:
    """Also if the stop was caught, or ended another thread. `xfail` can expect only a fault of the kernel."""
    is_expected = hasattr(report, "wasxfail") and report.skipped and all(each.is_fault for each in stops)
    if not stops or is_expected:
        return
    if not report.failed:
        report.outcome, report.longrepr = "failed", f"amdgcn: {stops[0]}"
        vars(report).pop("wasxfail", None)
    elif str(stops[0]).partition("\n")[0] not in str(report.longrepr):
        report.sections.append(("amdgcn", str(stops[0])))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    if call.excinfo and "amdgcn" in getattr(item, "fixturenames", ()):
        from amdgcn_tools.triton.no_gpu import explain_missing_gpu

        explain_missing_gpu(call.excinfo.value, "run pytest with --amdgcn-target gfx942")
    stops = item.config.stash.get(_STOPS, [])
    own = stops.copy()  # the report may cause more, as it prints tensors
    report = (yield).get_result()
    if call.excinfo and call.excinfo.value in own:  # the frames of Triton and torch would bury the cause
        from amdgcn_tools.triton.policy import is_programs_own

        frames = call.excinfo.traceback.filter(lambda entry: is_programs_own(entry.frame.f_globals))
        call.excinfo.traceback = frames or call.excinfo.traceback
        report.longrepr = call.excinfo.getrepr(style="short", tbfilter=False)
    _fail_if_stopped(report, own)
    stops.clear()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    stops = collector.config.stash.get(_STOPS, [])
    _fail_if_stopped((yield).get_result(), stops)
    stops.clear()


@pytest.fixture
def amdgcn() -> Iterator[Kernels]:
    """The AMD kernels that Triton compiles or launches in this test. `amdgcn.require(RULE)` checks them."""
    from amdgcn_tools.api import capture

    with capture() as kernels:
        yield kernels
