"""One line of text to one statement, through the Lark grammar and nothing else.

Running LALR on every line is slow, but real code repeats a few thousand words. So each word goes through
the grammar once, as an `item`, and a line whose words all stand alone is put together from those results.
Any other line goes through the grammar whole.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.registers import RESERVED_NAMES
from amdgcn_tools.model import Expression, Operand, Operation, Register, Symbol
from amdgcn_tools.parse.expressions import combine, parts, substitute, symbol_names
from amdgcn_tools.parse.grammar import load_parser

# Hand-written code puts commas before these, which would make any other name an operand.
_FLAGS = frozenset(
    {"addr64", "clamp", "dlc", "gds", "glc", "idxen", "lds", "nt", "nv", "offen", "sc0", "sc1", "slc", "tfe"}
)
NO_MODIFIERS: Mapping[str, Operand] = MappingProxyType({})
_DIGITS = re.compile("[0-9]+")
# Bounds the memory that a long log can take.
_MAX_CACHED_WORDS = 50_000


class Modifier(NamedTuple):
    name: str
    value: Operand


class Statement(NamedTuple):
    """Labels, then an instruction, a directive or nothing. `a = 1` is the directive `.set a, 1`."""

    labels: tuple[str, ...]
    op: Operation | None
    has_symbols: bool  # whether `.set` can change what `op` means


class _Word(NamedTuple):
    item: Operand | Modifier
    ends_in_comma: bool
    has_symbols: bool
    stands_alone: bool  # it cannot be read as going on from the word before, as `-1` or `(x)` can


def _has_symbols(item: Operand | Modifier) -> bool:
    names = symbol_names(item.value if isinstance(item, Modifier) else item)
    return any(name not in RESERVED_NAMES and name not in _FLAGS for name in names)


def _operation(mnemonic: str, words: Iterable[_Word | None], text: str) -> Statement | None:
    """None if some word is not an item, or may be going on from the word before it."""
    operands: list[Operand] = []
    modifiers: dict[str, Operand] = {}
    has_symbols = False
    after_comma = True
    for word in words:
        if word is None:
            return None
        item, ends_in_comma, symbolic, stands_alone = word
        if not (after_comma or stands_alone):
            return None
        if type(item) is Register:
            operands.append(item)
        elif isinstance(item, Modifier):
            modifiers[item.name] = item.value
        elif type(item) is Symbol and operands and _is_flag(mnemonic, item.name, after_comma):
            modifiers[item.name] = 1
            symbolic = False
        else:
            operands.append(item)
        has_symbols |= symbolic
        after_comma = ends_in_comma
    op = Operation(mnemonic.lower(), tuple(operands), modifiers or NO_MODIFIERS, text)
    return Statement((), op, has_symbols)


def _is_flag(mnemonic: str, name: str, after_comma: bool) -> bool:
    return mnemonic[0] != "." and (name in _FLAGS or not (after_comma or name in RESERVED_NAMES))


def _unquote(token: str) -> str:
    # LLVM writes each byte outside ASCII as an octal escape.
    return (
        token[1:-1]
        .encode(errors="replace")
        .decode("unicode_escape", "replace")
        .encode("latin-1", "replace")
        .decode(errors="replace")
    )


class _Builder(Transformer[Token, Any]):
    """Each method builds the value of the grammar rule of its name."""

    def statement(self, children: list[Any]) -> list[Any]:
        return children

    def label(self, children: list[Token]) -> str:
        return _unquote(children[0]) if children[0].type == "STRING" else str(children[0])

    def assignment(self, children: list[Any]) -> tuple[str, list[_Word]]:
        return ".set", [_Word(item, True, True, True) for item in (Symbol(str(children[0])), children[1])]

    def operation(self, children: list[Any]) -> tuple[str, list[_Word]]:
        mnemonic, *rest = children
        return str(mnemonic), [
            _Word(item, isinstance(following, Token), _has_symbols(item), True)
            for item, following in zip(rest, [*rest[1:], None], strict=False)
            if not isinstance(item, Token)
        ]

    def modifier(self, children: list[Any]) -> Modifier:
        name, value = children
        return Modifier(str(name), Symbol(str(value)) if isinstance(value, Token) else value)

    def absolute(self, children: list[Operand]) -> Operand:
        return combine("abs", (children[0],))

    def negated_absolute(self, children: list[Operand]) -> Operand:
        return combine("-", (children[0],))

    def binary(self, children: list[Any]) -> Operand:
        return combine(str(children[1]), (children[0], children[2]))

    def unary(self, children: list[Any]) -> Operand:
        return combine(str(children[0]), (children[1],))

    def call(self, children: list[Any]) -> Operand:
        name = "register()" if children[0] == "register" else str(children[0])
        return combine(name, tuple(children[1::2]))

    def integer(self, children: list[Token]) -> int:
        digits = children[0].rstrip("uUlL")
        try:
            return int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        except ValueError:
            raise InputError(f"'{digits}' is not a number") from None

    def real(self, children: list[Token]) -> float:
        return float(children[0])

    def string(self, children: list[Token]) -> str:
        return _unquote(children[0])

    def symbol(self, children: list[Token]) -> Symbol:
        return Symbol(str(children[0]))

    def register(self, children: list[Token]) -> Operand:
        name, _, half = children[0].partition(".")
        file = "ttmp" if name[0] == "t" else name[0]
        number = int(name.lstrip("vsactmp"))
        return combine("register", (file, half, number, number))

    def register_range(self, children: list[Any]) -> Operand:
        opening, first, last, half = children
        file = "ttmp" if opening[0] == "t" else opening[0]
        return combine("register", (file, half[1] if half else "", first, first if last is None else last))

    def list(self, children: list[Operand]) -> Operand:
        return combine("[]", tuple(children[::2]))


@cache
def _parser() -> Lark:
    return load_parser(_Builder())


class _Words(dict[str, _Word | None]):
    """What the grammar makes of each word; None if the word is not an item on its own."""

    def __missing__(self, text: str) -> _Word | None:
        if len(self) > _MAX_CACHED_WORDS:
            self.clear()
        word: _Word | None
        if text[-1] == "," and text[-2:-1] not in ("", ","):
            word = self[text[:-1]]
            word = word and _Word(word.item, True, word.has_symbols, word.stands_alone)
        elif (shape := _DIGITS.sub("0", text)) != text and _is_name(shape):
            word = _Word(Symbol(text), False, True, True)  # other digits leave a name such as .LBB0_0 a name
        else:
            try:
                item: Any = _parser().parse(text, start="item")
                word = _Word(item, False, _has_symbols(item), text[0].isalnum() or text[0] in '_."')
            except UnexpectedInput:
                word = None
        self[text] = word
        return word


_words = _Words()


@lru_cache(maxsize=4096)
def _is_name(text: str) -> bool:
    word = _words[text]
    return word is not None and word.stands_alone and word.item == Symbol(text)


def _from_words(text: str) -> Statement | None:
    pieces = text.split()
    if not (pieces and _is_name(pieces[0])):
        return None
    return _operation(pieces[0], map(_words.__getitem__, pieces[1:]), text)


def _pair(first: Statement | None, second: Statement | None, text: str) -> Statement | None:
    if not (first and first.op and second):
        return None
    op = Operation(first.op.mnemonic, first.op.operands, first.op.modifiers, text, second.op)
    return Statement((), op, first.has_symbols or second.has_symbols)


def parse_whole(text: str) -> Statement:
    """The statement in `text`, from one run of the grammar."""
    try:
        children: Any = _parser().parse(text, start="statement")
    except UnexpectedCharacters as error:
        raise InputError(f"unexpected {error.char!r}") from None
    except UnexpectedToken as error:
        found = "end of line" if error.token.type == "$END" else repr(str(error.token)[:40])
        raise InputError(f"unexpected {found}") from None
    labels = tuple(child for child in children if isinstance(child, str))
    halves = [_operation(name, words, text) for name, words in children[len(labels) :]]
    built = _pair(halves[0], halves[1], text) if len(halves) == 2 else next(iter(halves), None)
    return built._replace(labels=labels) if built else Statement(labels, None, False)


@lru_cache(maxsize=8192)  # directives and lines with symbols come again, in each kernel
def parse_statement(text: str) -> Statement:
    """The statement in `text`, which is not blank and has no comment. Raises InputError with no place."""
    if '"' in text:  # a string can have blanks in it
        return parse_whole(text)
    if text[-1] == ":" and " " not in text and _is_name(text[:-1] or text):
        return Statement((text[:-1],), None, False)
    if " :: " in text:
        left, _, right = text.partition(" :: ")
        return _pair(_from_words(left), _from_words(right), text) or parse_whole(text)
    return _from_words(text) or parse_whole(text)


def word_operand(text: str) -> Operand | None:
    """The operand that a word is wherever it stands, whatever `.set` has done. None for any other text."""
    word = _words[text] if text else None
    if word is None or word.ends_in_comma or word.has_symbols or isinstance(word.item, Modifier):
        return None
    return None if isinstance(word.item, Symbol) and word.item.name in _FLAGS else word.item


def with_symbols(op: Operation, symbols: Mapping[str, int]) -> Operation:
    """`op` with the current values of `.set` symbols put in."""
    operands = tuple([substitute(operand, symbols) for operand in op.operands])
    for operand in operands:
        if isinstance(operand, Expression):
            for part in parts(operand):
                if isinstance(part, Expression) and part.operator == "register":
                    name = next(iter(symbol_names(part)), "a register number")
                    raise InputError(f"{name} has no value here; pass --defsym {name}=N")
    modifiers = {name: substitute(value, symbols) for name, value in op.modifiers.items()}
    partner = op.partner and with_symbols(op.partner, symbols)
    return Operation(op.mnemonic, operands, modifiers or NO_MODIFIERS, op.text, partner)
