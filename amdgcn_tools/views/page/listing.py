"""The data behind a kernel's listing, as `assets/listing.js` reads it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from amdgcn_tools.document.common import Json
from amdgcn_tools.inputs.sources import Sources
from amdgcn_tools.isa.matrix import is_matrix
from amdgcn_tools.isa.opcodes import access
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Operation, Source
from amdgcn_tools.questions.pressure.ask import pressure_of
from amdgcn_tools.show.text import printable
from amdgcn_tools.views.block_words import block_title, counted_names, space_group
from amdgcn_tools.views.page.margins import Column

_MAX_SOURCE_CHARS, _MAX_BRIEF_CHARS = 400, 15


class CitedLine(Struct, frozen=True):
    source: Source
    text: str
    instructions: int


def cited_lines(sources: Sources) -> list[CitedLine]:
    """By file, the kernel's own first, and then by line."""
    counts = Counter(filter(None, sources.of_instructions))
    files = {file: place for place, file in enumerate(dict.fromkeys(source.file for source in counts))}
    return [
        CitedLine(
            source, printable(sources.text.get(source, "").expandtabs(4)[:_MAX_SOURCE_CHARS]), counts[source]
        )
        for source in sorted(counts, key=lambda source: (files[source.file], source.line))
    ]


def _source(line: CitedLine, own_file: str) -> Json:
    name = printable(str(line.source))
    brief = str(line.source.line) if line.source.file == own_file else name
    short = brief if len(brief) <= _MAX_BRIEF_CHARS else "…" + brief[1 - _MAX_BRIEF_CHARS :]
    return {"name": name, "brief": short, "text": line.text}


def _text_and_group(op: Operation) -> tuple[str, str]:
    found = access(op)
    group = "matrix" if is_matrix(op.mnemonic) else found and space_group(found)
    return printable(" ".join(op.text.split())), group or ""


def _blocks(kernel: Kernel) -> list[Json]:
    cfg = kernel.cfg
    main_blocks = set() if kernel.main_loop is None else set(kernel.nest.blocks(kernel.main_loop))
    targets = {
        source: cfg.blocks[target].start for source, target in cfg.taken_edges if target not in cfg.padding
    }
    blocks = []
    for index in sorted([*cfg.order, *cfg.unreachable]):
        title, style = printable(block_title(kernel, index)), ""
        if (loop := kernel.nest.innermost.get(index)) is not None:
            title += f"   loop {loop + 1}{' (main)' if loop == kernel.main_loop else ''}"
            style = "in-main-loop" if index in main_blocks else "in-loop"
        block = cfg.blocks[index]._asdict()
        blocks.append({**block, "index": index, "title": title, "loop": style, "target": targets.get(index)})
    return blocks


def listing_data(kernel: Kernel, sources: Sources, cited: list[CitedLine], columns: Sequence[Column]) -> Json:
    """`text`, `source`, `line` and `live` have an entry for each instruction. The first two are indexes."""
    function, code, cfg = kernel.function, kernel.function.instructions, kernel.cfg
    ops = {item.op.text: item.op for item in code}
    texts = {text: index for index, text in enumerate(ops)}
    names: dict[tuple[str, ...], int] = {}
    described = [
        (*_text_and_group(op), names.setdefault(counted_names(op), len(names))) for op in ops.values()
    ]
    places = {line.source: index for index, line in enumerate(cited)}
    live: list[int | None] = list(pressure_of(kernel).totals)
    for position in cfg.positions(cfg.unreachable):
        live[position] = None
    opening = 0 if kernel.main_loop is None else kernel.nest.loops[kernel.main_loop].header
    return {
        "texts": described,
        "names": list(names),
        "sources": [_source(line, cited[0].source.file) for line in cited],
        "text": [texts[item.op.text] for item in code],
        "source": [source and places[source] for source in sources.of_instructions],
        "line": [item.line for item in code],
        "first_line": min(function.line, code[0].line),
        "labels": list(function.labels.items()),
        "live": live,
        "peak": pressure_of(kernel).peak_vgprs,
        "blocks": _blocks(kernel),
        "columns": [{"name": each.name, "title": each.title, "cells": each.cells} for each in columns],
        "opening": cfg.blocks[opening].start,
    }


def column_chars(code: Json, columns: Sequence[Column]) -> list[int]:
    """The width of each column of the margin. Each is as wide as its text, so that nothing is cut off."""
    return [
        max(len(str(max(code["line"]))), len("line")),
        max((max(len(source["brief"]), len("source")) for source in code["sources"]), default=0),
        len("live"),
        *(column.chars for column in columns),
    ]
