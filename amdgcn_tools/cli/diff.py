"""Show what changed between two builds.

Each side is any input, or a report stored by 'amdgcn report --save FILE'.
Kernels are paired by name, target and Triton's constants and options. One
kernel against one is compared whatever their names.

With --fail-on-regression, the exit status is 1 for a worse figure (see below),
narrower accesses or new scratch in a loop, or matrix instructions that vanish.
Where the time for the same work clearly falls, lower occupancy, conflicts,
cache lines and widths are trades, and pass. It is 2 if a figure turned unknown,
or is unknown and its code changed, or if a kernel is gone or cannot be paired.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from amdgcn_tools.cache.entries import kept_entry
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import EXIT_FAILED, EXIT_OK, EXIT_UNDECIDED, OutputFile, rendered, write_or_print
from amdgcn_tools.cli.stored import is_stored, stored_kernels
from amdgcn_tools.document.common import Json, error_json, settings_json
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.diff.pace import WHOLE_KERNEL_TIMES
from amdgcn_tools.gate.diff.pairing import KernelDiff, compare
from amdgcn_tools.gate.diff.snapshot import Snapshot, snapshot
from amdgcn_tools.gate.diff.words import diff_tally
from amdgcn_tools.gate.report import SCHEMA_VERSION
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options

_Side = tuple[list[Snapshot], list[AmdgcnError]]


def configure(parser: argparse.ArgumentParser) -> None:
    tolerances = {name: WHOLE_KERNEL_TIMES.get(name, each.tolerance) for name, each in figures().items()}
    parser.epilog = "figures that may not get worse:\n" + "\n".join(
        f"  {name}" + (f", by more than {share:.0%}" if share else "")
        for name, share in tolerances.items()
        if share is not None
    )
    parser.add_argument("old", metavar="OLD", help="the build to compare against")
    parser.add_argument("new", metavar="NEW", help="the build to judge")
    parser.add_argument("--fail-on-regression", action="store_true", help="make it a CI gate")
    options.add_json(parser)
    parser.add_argument(
        "--markdown",
        type=OutputFile,
        metavar="FILE",
        help="write a summary; - prints it in place of the text",
    )
    options.add_input_options(parser)


def _view(entry_of: Callable[[Kernel], tuple[bool, str]], kernel: Kernel) -> Snapshot:
    _, entry = entry_of(kernel)
    return snapshot(Entry(json.loads(entry), kernel.function.file))


def _read_file(path: str, chosen: Options) -> _Side:
    if is_stored(path) or (path.endswith(".json") and not os.path.isdir(path)):
        return list(map(snapshot, stored_kernels(path, chosen))), []
    batch = Batch([path], chosen, partial(_view, kept_entry(None, chosen)))
    return list(batch), list(batch.errors.values())


def _read_side(path: str, chosen: Options) -> _Side:
    if path == "-" or not Path(path).is_fifo():
        return _read_file(path, chosen)
    # A pipe, as `<(git show main:k.s)` gives, cannot be opened again after a look at its start.
    with TemporaryDirectory(prefix="amdgcn-") as folder:
        copy = str(Path(folder, Path(path).name))
        try:
            with open(path, "rb") as stream, open(copy, "wb") as output:
                shutil.copyfileobj(stream, output)
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}", path) from None
        kernels, errors = _read_file(copy, chosen)
    for index, kernel in enumerate(kernels):
        if kernel.function.file == copy:
            kernels[index] = replace(kernel, function=replace(kernel.function, file=path))
    return kernels, errors


def _diff_json(diff: KernelDiff) -> Json:
    sides = {
        side: [
            {"file": each.file, "line": each.line, **settings_json(each)}
            for each in (kernel.function for kernel in kernels)
        ]
        for side, kernels in (("old", diff.old), ("new", diff.new))
    }
    return {
        "name": diff.kernel.function.name,
        "target": diff.kernel.function.target,
        "status": diff.status,
        "verdict": diff.verdict,
        **sides,
        "verdicts": [{"status": each.status, "message": each.message} for each in diff.verdicts],
        "highlights": [{"kind": each.kind, "message": each.message} for each in diff.highlights],
        "changes": [
            {"figure": each.figure, "old": each.old, "new": each.new}
            | ({"assumed": True} if each.is_assumed else {})
            for each in diff.changes
        ],
    }


def _publish(args: argparse.Namespace, diffs: list[KernelDiff], errors: list[AmdgcnError]) -> None:
    if args.json:
        document = {"kernels": list(map(_diff_json, diffs)), "errors": list(map(error_json, errors))}
        print(json.dumps({"schema": SCHEMA_VERSION, **document}, indent=1))
    elif args.markdown != "-":
        from amdgcn_tools.gate.diff.screen import diff_screens

        for screen in diff_screens(diffs):
            print(rendered(screen))
        print(diff_tally(diffs))
    if args.markdown is not None:
        from amdgcn_tools.gate.ci.markdown import diff_markdown

        write_or_print(args.markdown, diff_markdown(diffs, errors))


def run(args: argparse.Namespace) -> int:
    if args.old == args.new == "-":
        raise UsageError("only one side can come from standard input; put the other in a file")
    if args.json and args.markdown == "-":
        raise UsageError("only one format can go to standard output; write the summary to a file")
    chosen = options.input_options(args, [args.old, args.new])
    (old, old_errors), (new, new_errors) = _read_side(args.old, chosen), _read_side(args.new, chosen)
    if not old or not new:
        return EXIT_UNDECIDED
    diffs, errors = compare(old, new), old_errors + new_errors
    _publish(args, diffs, errors)
    statuses = {verdict.status for diff in diffs for verdict in diff.verdicts if args.fail_on_regression}
    if errors or "undecided" in statuses:
        return EXIT_UNDECIDED
    return EXIT_FAILED if "regressed" in statuses else EXIT_OK
