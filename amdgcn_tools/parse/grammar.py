"""Loading `grammars/amdgcn.lark`.

Building the LALR tables takes a fifth of the run time of a small command, so they are kept in
`grammars/amdgcn.tables.json`. They are used only with the very grammar and Lark that made them. After
changing the grammar, run `python -m amdgcn_tools.parse.grammar`.
"""

from __future__ import annotations

import json
import zlib
from importlib.resources import files
from pathlib import Path
from typing import Any

import lark
from lark import Lark, Token, Transformer
from lark.grammar import Rule
from lark.lexer import TerminalDef

_FOLDER = files("amdgcn_tools.grammars")
_GRAMMAR, _TABLES = _FOLDER / "amdgcn.lark", _FOLDER / "amdgcn.tables.json"


def build_parser(transformer: Transformer[Token, Any] | None = None) -> Lark:
    grammar = _GRAMMAR.read_text()
    return Lark(grammar, parser="lalr", lexer="basic", start=["statement", "item"], transformer=transformer)


def grammar_checksum() -> int:
    return zlib.crc32(_GRAMMAR.read_text().encode())


def _with_integer_keys(entries: list[tuple[str, Any]]) -> dict[str | int, Any]:
    return {int(key) if key.isdecimal() else key: value for key, value in entries}


def stored_tables() -> dict[str, Any]:
    return dict(json.loads(_TABLES.read_text(), object_pairs_hook=_with_integer_keys))


def load_parser(transformer: Transformer[Token, Any]) -> Lark:
    stored = stored_tables()
    if (stored["lark"], stored["checksum"]) != (lark.__version__, grammar_checksum()):
        return build_parser(transformer)
    stored["data"]["options"]["transformer"] = transformer
    return Lark.load(stored)


def _store_tables() -> None:
    data, memo = build_parser().memo_serialize([TerminalDef, Rule])
    stored = {"lark": lark.__version__, "checksum": grammar_checksum(), "data": data, "memo": memo}
    Path(str(_TABLES)).write_text(json.dumps(stored, separators=(",", ":"), default=list) + "\n")


if __name__ == "__main__":
    _store_tables()
