"""Instructions as LLVM prints them, put together from pieces that the grammar has seen before.

    buffer_load_dword v1, v2, s[4:7], 0 offen offset:16
    mnemonic          operands, each alone    the modifiers, together

Nearly every line has this form, so this is the hottest path that we have. It decides no syntax: each piece
has the meaning that the grammar gave it, and a line with any other piece is left to `statements`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.control import DIRECT_BRANCHES
from amdgcn_tools.isa.opcodes import has_known_prefix
from amdgcn_tools.model import Operand, Operation
from amdgcn_tools.parse.statements import NO_MODIFIERS, parse_statement, word_operand

Meaning = TypeVar("Meaning")

_MAX_LINE_CHARS = 400
_MAX_PIECES = 50_000  # bounds the memory that a long log can take
_COMMENT_OR_STRING = re.compile(r'[;/#"]')


class _Pieces(dict[str, Meaning | None], Generic[Meaning]):
    def __init__(self, read: Callable[[str], Meaning | None]) -> None:
        self._read = read

    def __missing__(self, text: str) -> Meaning | None:
        if len(self) > _MAX_PIECES:
            self.clear()
        try:
            self[text] = None if _COMMENT_OR_STRING.search(text) else self._read(text)
        except InputError:
            self[text] = None
        return self[text]


def _mnemonic(text: str) -> str | None:
    is_name = text.islower() and text.isidentifier() and text.isascii()
    return text if is_name and has_known_prefix(text) and not text.startswith(DIRECT_BRANCHES) else None


def _operand(text: str) -> Operand | None:
    return word_operand(text) if text.split() == [text] else None


def _modifiers(text: str) -> Mapping[str, Operand] | None:
    if not text[0].isalpha():  # `-1` would go on from the operand before it
        return None
    _, op, has_symbols = parse_statement(f"v_any 0 {text}")
    return op.modifiers if op and op.operands == (0,) and not (has_symbols or op.partner) else None


_mnemonics, _operands, _modifier_lists = _Pieces(_mnemonic), _Pieces(_operand), _Pieces(_modifiers)


def plain_instruction(line: str) -> Operation | None:
    """None if the line is a branch or no instruction, or has a comment, a label or a symbol."""
    text = line.strip()
    first, _, rest = text.partition(" ")
    if first[:1] == "." or len(text) > _MAX_LINE_CHARS or (mnemonic := _mnemonics[first]) is None:
        return None
    pieces = rest.split(", ")
    pieces[-1], _, tail = pieces[-1].partition(" ")
    operands = tuple(map(_operands.__getitem__, pieces))
    modifiers = _modifier_lists[tail] if tail else NO_MODIFIERS
    if modifiers is None or None in operands:
        return None
    return Operation(mnemonic, operands, modifiers, text)  # type: ignore[arg-type]
