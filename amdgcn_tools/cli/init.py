"""`amdgcn check --init` and `--update`."""

from __future__ import annotations

import argparse
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from amdgcn_tools.cache import kept
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.launches import Labels, is_kernel_trace, with_launches
from amdgcn_tools.cli.output import EXIT_OK, EXIT_UNDECIDED, complain, rendered, write_or_print
from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.settings_file import (
    PYPROJECT,
    RULES_FILE,
    Settings,
    find_settings_file,
    parse_settings,
    read_settings_file,
    read_settings_text,
)
from amdgcn_tools.gate.starter import Reading, take_readings
from amdgcn_tools.gate.starter_file import BEGIN, launch_table, new_opcodes_table, rule_tables, with_tables
from amdgcn_tools.model import BuildFacts, Function
from amdgcn_tools.names import short_names
from amdgcn_tools.show.causes import worded
from amdgcn_tools.show.text import first_few, printable


def _file(args: argparse.Namespace, nearest: str | None) -> str:
    """The nearest file is the one to add to, unless it has rules that --init may not replace."""
    if len(args.rules) > 1:
        raise UsageError("--init writes one file; give --rules only once")
    if args.rules:
        file: str = args.rules[0]
    elif nearest and (args.update or not any(each.rules for each in read_settings_file(nearest).tables)):
        file = nearest
    else:
        file = RULES_FILE
    if Path(file).name == PYPROJECT:
        raise UsageError("--init writes a file of its own; name another with --rules", file)
    return file


def _check_is_ours(args: argparse.Namespace, file: str, text: str, settings: Settings) -> None:
    if not args.update and any(table.rules for table in settings.tables):
        raise UsageError("it has rules already; pass --update, or name another file with --rules", file)
    if args.kernel and BEGIN in text:
        raise UsageError("--update rewrites the rules of all kernels; leave out --kernel", file)
    if "[tool.amdgcn" in text:
        raise UsageError("--init adds only to [[rules]] tables; take 'tool.amdgcn.' out of its headers", file)


def _new_traces(args: argparse.Namespace, file: str, settings: Settings) -> list[str]:
    known = set(map(os.path.realpath, settings.kernel_traces))
    traces = [each for each in filter(is_kernel_trace, args.launches) if os.path.realpath(each) not in known]
    if traces and known:
        raise UsageError(f"it has kernel_traces already; add {traces[0]} to them", file)
    return [Path(os.path.relpath(each, Path(file).parent)).as_posix() for each in traces]


def _left_out(readings: Sequence[Reading]) -> Iterator[str]:
    """A line for each kind of cause, in the words that it has for the first of its kernels."""
    names = short_names(each.function for each in readings)
    groups = defaultdict[object, list[tuple[str, str, str]]](list)
    for reading in readings:
        name = names[reading.function.demangled_name or reading.function.name]
        for figure, cause in reading.left_out.items():
            groups[figure, str(cause.kind)].append((figure, name, worded(cause)))
    for own in groups.values():
        (figure, _, words), kernels = own[0], list(dict.fromkeys(name for _, name, _ in own))
        instead = "registers and LDS stand in for" if figure == "waves_per_simd" else "left out"
        yield printable(f"{instead} {figure} of {first_few(kernels)}: {words}")


def write_rules(args: argparse.Namespace) -> int:
    nearest = find_settings_file()
    file = _file(args, nearest)
    exists = file != "-" and os.path.lexists(file)
    text = read_settings_text(file) if exists else ""
    settings = parse_settings(text, file)
    _check_is_ours(args, file, text, settings)
    traces = _new_traces(args, file, settings)
    is_hidden = os.path.normpath(file) == RULES_FILE  # the new file will be the nearest
    files, flags = (
        [None if is_hidden else nearest, file if exists else None, *args.launches],
        options.flag_options(args),
    )
    chosen = with_launches(flags, files, Labels(args.paths, flags.read))
    view = kept(partial(take_readings, args.accept_new_opcodes), chosen, Reading, Function, BuildFacts)
    batch = Batch(args.paths, chosen, view)
    readings = list(chain.from_iterable(batch))
    if batch.errors:
        return EXIT_UNDECIDED
    general = (f"{each.name} == 0" for each in figures().values() if each.init and each.better == "less")
    if not (tables := list(rule_tables(readings, general, chosen.kernels))):
        raise UsageError("these kernels have no known figure that is worth a rule; write rules by hand")
    staying = [
        launch_table(readings, chosen.given),
        args.accept_new_opcodes and new_opcodes_table(chosen.kernels),
    ]
    write_or_print(file, with_tables(text, file, list(filter(None, staying)), tables, traces))
    if file == "-":
        for line in _left_out(readings):
            complain(line)
        return EXIT_OK
    lines = [f"Wrote {file}. Read it, and commit it beside the kernels."]
    lines += (f"{line[0].upper()}{line[1:]}." for line in _left_out(readings))
    if lines[1:]:
        lines.append(f"Say in {file} how each kernel is launched, and then run check --update.")
    print(rendered(*lines), end="")
    return EXIT_OK
