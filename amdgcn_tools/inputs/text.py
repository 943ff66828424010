"""Text to functions. Whether it is a log shows only when the first dump comes, which can be very late."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs.assembly import read_assembly, read_lazily
from amdgcn_tools.inputs.formats import (
    END_OF_METADATA,
    HEAD_BYTES,
    holds_code,
    is_trace,
    why_text_is_not_read,
)
from amdgcn_tools.inputs.items import Deferred, Item, changed
from amdgcn_tools.inputs.lines import line_prefix, plain, plain_blocks, without_prefix
from amdgcn_tools.inputs.logs import Log, LogSection
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.ranks import by_rank
from amdgcn_tools.inputs.triton import SideFiles
from amdgcn_tools.limits import MAX_ASSEMBLY_CHARS
from amdgcn_tools.model import Function
from amdgcn_tools.parse.assembly import NOT_AMDGCN
from amdgcn_tools.parse.listing import CutOffError


def _sections(pieces: Iterable[str], file: str) -> Iterator[tuple[Log, LogSection]]:
    logs = {0: Log(file, 1)}
    for parts in by_rank(plain_blocks(pieces, file), file):
        for rank in sorted(parts.keys() - logs.keys()):
            logs[rank] = Log(file, logs[0].next_line)
        found = [(logs[rank], section) for rank, part in parts.items() for section in logs[rank].feed(part)]
        yield from sorted(found, key=lambda pair: pair[1].line)
    yield from ((log, log.close(is_alone=len(logs) == 1)) for log in logs.values())


def _read_dump(log: Log, dump: LogSection, file: str, options: ReadOptions) -> Iterator[Item]:
    text = log.assembly(dump)
    is_whole = text.endswith(END_OF_METADATA)
    cut_off = CutOffError("this dump is cut off; capture the whole output of the program", file, dump.line)
    for item in read_assembly(text, file, options, dump.line):
        if isinstance(item, Function):
            yield log.with_build(item if is_whole else replace(item, problems=(cut_off,)))
        elif is_whole:
            yield item
    if not is_whole:
        yield cut_off


def _read_trace(pieces: Iterable[str], file: str, options: ReadOptions) -> Iterator[Item]:
    from amdgcn_tools.inputs.traces import read_trace

    held, size_chars = [], 0
    for piece in pieces:
        held.append(piece)
        if (size_chars := size_chars + len(piece)) > MAX_ASSEMBLY_CHARS:
            raise InputError(f"a trace's listing is limited to {MAX_ASSEMBLY_CHARS:,} characters", file)
    return read_trace(plain("".join(held)), file, options)


def read_pieces(
    pieces: Iterator[str], file: str, options: ReadOptions, side_files: SideFiles
) -> Iterator[Item | Deferred]:
    """The functions in a text that comes in pieces of any size. A log has many kernels, and no side files."""
    opening = next(pieces, "")
    pieces = chain([opening], pieces)
    if is_trace(opening[:HEAD_BYTES]):
        yield from _read_trace(pieces, file, options)
        return
    has_code, cause = False, NOT_AMDGCN
    for log, section in _sections(pieces, file):
        line, text, kind = section
        if kind == "dump":
            yield from _read_dump(log, section, file, options)
        elif kind == "whole" or holds_code(text):
            items = read_lazily(without_prefix(text, line_prefix(text)), file, options, line)
            yield from (
                changed(items, lambda each: next(side_files.applied([each]))) if kind == "whole" else items
            )
        else:
            log.note_module(text)
            if not has_code and cause == NOT_AMDGCN and text.strip():
                cause = why_text_is_not_read(text) or cause
            continue
        has_code = True
    if not has_code:
        raise InputError(cause, file)
