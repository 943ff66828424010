"""Text that is not a log, to functions."""

from __future__ import annotations

from collections.abc import Iterator

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.model import Function
from amdgcn_tools.parse.assembly import parse_assembly


def read_assembly(
    text: str, file: str, options: ReadOptions, first_line: int = 1
) -> Iterator[Function | AmdgcnError]:
    try:
        yield from parse_assembly(
            text, file, first_line=first_line, target=options.target, symbols=options.symbols
        )
    except AmdgcnError as error:
        yield error
