"""Stored reports: --save and --schema, and reading one in place of code."""

from __future__ import annotations

import argparse
import io
import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout, suppress
from typing import NoReturn

import msgspec
import webencodings

from amdgcn_tools.cli.json_report import print_json
from amdgcn_tools.cli.output import EXIT_OK, BaselineFile, complain, write_or_print
from amdgcn_tools.document.common import Identity
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.gate.report import report_schema
from amdgcn_tools.gate.stored import read_stored, stored_entries
from amdgcn_tools.limits import MAX_STORED_REPORT_BYTES
from amdgcn_tools.reading import Options, name_matches

# A log may start with a brace too. Tools such as jq may sort the keys.
_REPORT_START = re.compile(r'\s*\{\s*"(schema|errors|functions|kernels)"')


class _PrintSchema(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        print(json.dumps(report_schema(), indent=2))
        parser.exit()


def add_stored_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--save",
        type=BaselineFile,
        metavar="FILE",
        help="write the JSON to FILE, as a baseline for 'amdgcn diff'",
    )
    parser.add_argument("--schema", action=_PrintSchema, nargs=0, help="print the JSON's schema and exit")


def save_report(file: str, paths: Sequence[str], options: Options) -> int:
    """Unlike `--json > FILE`, this leaves the old baseline whole if any input is bad."""
    with redirect_stdout(io.StringIO()) as text:
        status = print_json(paths, options)
    if status == EXIT_OK:
        write_or_print(file, msgspec.json.format(text.getvalue(), indent=1) + "\n")
    else:
        complain(f"{file}: not written, since the report is incomplete")
    return status


def starts_as_report(stream: io.BufferedReader) -> bool:
    """Consumes nothing."""
    return bool(_REPORT_START.match(webencodings.decode(stream.peek(), "utf-8")[0]))


def is_stored(path: str) -> bool:
    """A pipe cannot be looked into and opened again, so only a file and standard input count."""
    with suppress(OSError):  # the reader of code will report it
        if path == "-":
            return isinstance(sys.stdin.buffer, io.BufferedReader) and starts_as_report(sys.stdin.buffer)
        if os.path.isfile(path):
            with open(path, "rb") as stream:
                return starts_as_report(stream)
    return False


def stored_kernels(path: str, options: Options) -> list[Entry]:
    """The chosen kernels of a stored report."""
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            entries = stored_entries(read_stored(stream, path, MAX_STORED_REPORT_BYTES), path)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", path) from None
    names = [(each.name, each.demangled_name) for each in (entry.read(Identity) for entry in entries)]
    for glob in options.kernels:
        if not any(name_matches(*name, glob) for name in names):
            raise UsageError(f"no kernel matches '{glob}'; leave out --kernel to see their names", path)
    return [entry for entry, name in zip(entries, names, strict=True) if options.selects(*name)]
