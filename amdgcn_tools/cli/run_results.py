"""What `amdgcn run` shows of the kernels that ran: on the screen, and as JSON, a page, JUnit and SARIF."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.cli.output import (
    EXIT_FAILED,
    EXIT_OK,
    EXIT_UNDECIDED,
    complain,
    print_apart,
    rendered,
    write_file,
)
from amdgcn_tools.document.common import FileError, Json
from amdgcn_tools.document.finding import finding_record
from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.finding import Finding
from amdgcn_tools.findings.document import RunKeys, RunRecord
from amdgcn_tools.gate.faults import checked_run
from amdgcn_tools.gate.report import SCHEMA_VERSION, Document, function_json
from amdgcn_tools.gate.words import CheckRun
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.counts import RunCounts
from amdgcn_tools.questions.counts.screen import counts_sections
from amdgcn_tools.questions.time.document import launch_keys
from amdgcn_tools.questions.time.opening import time_section
from amdgcn_tools.questions.time.records import TimedLaunch
from amdgcn_tools.show.finding import finding_lines
from amdgcn_tools.show.terminal import GOOD, heading, plain, section


class KernelRuns(Struct):
    """What the launches of one kernel showed."""

    kernel: Kernel
    launches: int = 0
    findings: list[Finding] = []
    printed: list[str] = []
    timed: list[TimedLaunch] = []  # each distinct launch

    counts: RunCounts | None = None  # of the launch that did the most
    grid: tuple[int, int, int] | None = None

    @property
    def counted(self) -> Kernel:
        """The kernel, with that launch alone."""
        launch = next((each for each in self.kernel.launches if each.grid == self.grid), self.kernel.launch)
        return self.kernel.at(replace(launch, counts=self.counts))

    def count(self, grid: tuple[int, int, int] | None, counts: RunCounts | None) -> None:
        if counts and (self.counts is None or counts.instructions > self.counts.instructions):
            self.grid, self.counts = grid, counts

    def add(self, findings: Sequence[Finding], printed: Sequence[str]) -> None:
        """A fault is told once, however many launches meet it."""
        self.launches += 1
        self.printed += printed
        earlier = {(each.id, _line(each)) for each in self.findings}
        self.findings += [each for each in findings if (each.id, _line(each)) not in earlier]


def _line(finding: Finding) -> object:
    return finding.instruction and (finding.instruction.source or finding.instruction.line)


def _screen(result: KernelRuns, is_checked: bool, is_verbose: bool) -> str:
    ran = "1 launch" if result.launches == 1 else f"{result.launches:,} launches"
    clean = plain(f"none in {ran}", GOOD) if is_checked else plain(f"not looked for in {ran}")
    files = SourceFiles(result.kernel.function)
    faults = [line for each in result.findings for line in finding_lines(each, files)]
    values = [section("Values", *result.printed)] if result.printed else []
    return rendered(
        heading(result.kernel),
        *time_section(result.timed),
        *values,
        section("Faults", *faults or [clean]),
        *counts_sections(result.counted, is_verbose=is_verbose),
    )


def _entry(result: KernelRuns, is_checked: bool) -> Json:
    findings = [finding_record(result.kernel, each).to_json() for each in result.findings]
    own = RunKeys(RunRecord(result.launches, is_checked, result.printed))
    return (
        function_json(result.counted, ["counts", "banks", "memory"] if result.counts else [])
        | {"findings": findings}
        | own.to_json()
        | launch_keys(result.timed).to_json()
    )


def _write_for_ci(results: Sequence[KernelRuns], args: argparse.Namespace, stops: Sequence[str]) -> None:
    from amdgcn_tools.gate.ci.junit import junit_xml
    from amdgcn_tools.gate.ci.sarif import sarif_log

    kernels = [checked_run(each.kernel, each.findings, is_checked=not args.no_check) for each in results]
    outcome = CheckRun.here(kernels, list(map(AmdgcnError, stops)))
    for file, formatted in ((args.junit, junit_xml), (args.sarif, sarif_log)):
        if file:
            write_file(file, formatted(outcome))


def show_runs(results: Sequence[KernelRuns], args: argparse.Namespace, stops: Sequence[str]) -> int:
    if args.json:
        entries = [_entry(each, not args.no_check) for each in results]
        errors = [FileError.of(AmdgcnError(each)) for each in stops]
        print(json.dumps(Document(SCHEMA_VERSION, entries, [], errors).to_json()))
    else:
        print_apart(_screen(each, not args.no_check, args.verbose) for each in results)
    if args.html is not None:
        from amdgcn_tools.cli.html import write_run_html
        from amdgcn_tools.views.page.notes import CheckedRun

        runs = [
            (each.kernel, CheckedRun(each.findings, each.launches, not args.no_check)) for each in results
        ]
        write_run_html(args.html, runs, [each.splitlines()[0] for each in stops], args.include)
    if results and (args.junit or args.sarif):
        _write_for_ci(results, args, stops)
    if any(each.findings for each in results):
        return EXIT_FAILED
    if args.print and not any(each.printed for each in results):
        complain(f"no instruction of line {args.print} computed a value; give --print another")
        return EXIT_UNDECIDED
    return EXIT_OK
