"""The text of a layout attribute to a tree of fields, through `grammars/layout.lark`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, TypeAlias

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedInput, UnexpectedToken
from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.errors import UsageError
from amdgcn_tools.limits import MAX_LAYOUT_CHARS, MAX_LAYOUT_NESTING

FieldValue: TypeAlias = "int | str | tuple[FieldValue, ...] | Mapping[str, FieldValue] | Attribute"
_MAX_DIGITS = 10
_MAX_KIND_CHARS = 40  # it is quoted in messages


class Attribute(Struct, frozen=True):
    """`#ttg.KIND<[paddings] {fields}>`. An alias has its own name, `#` included, as its kind."""

    kind: str
    fields: Mapping[str, FieldValue] = {}
    paddings: tuple[tuple[int, int], ...] = ()

    def _get(self, name: str, default: FieldValue | None) -> FieldValue:
        value = self.fields.get(name, default)
        if value is None:
            raise UsageError(f"{self.kind} needs the field {name}")
        return value

    def _wrong(self, name: str, wanted: str) -> UsageError:
        return UsageError(f"{name} of {self.kind} must be {wanted}")

    def integer(self, name: str, default: int | None = None) -> int:
        value = self._get(name, default)
        if not isinstance(value, int):
            raise self._wrong(name, "a whole number")
        return value

    def integers(self, name: str, default: tuple[int, ...] | None = None) -> tuple[int, ...]:
        numbers = _integers(self._get(name, default))
        if numbers is None:
            raise self._wrong(name, "a list of whole numbers, such as [1, 8]")
        return numbers

    def vectors(self, name: str) -> tuple[tuple[int, ...], ...]:
        """A list of bases; none if the field is absent."""
        value = self._get(name, ())
        rows = [_integers(row) for row in value] if isinstance(value, tuple) else [None]
        if None in rows:
            raise self._wrong(name, "a list of bases, such as [[0, 1], [1, 0]]")
        return tuple(row for row in rows if row is not None)

    def flag(self, *spellings: str) -> bool:
        name = next((name for name in spellings if name in self.fields), spellings[0])
        value = self._get(name, "false")
        if value not in ("true", "false"):
            raise self._wrong(name, "true or false")
        return value == "true"

    def group(self, name: str) -> Attribute:
        """The fields of `name = {...}`."""
        value = self._get(name, None)
        if not isinstance(value, Mapping):
            raise self._wrong(name, "a set of fields in braces")
        return Attribute(name, value)

    def inner(self, name: str) -> Attribute:
        value = self._get(name, None)
        if not isinstance(value, Attribute):
            raise self._wrong(name, "a layout attribute")
        return value

    @property
    def parent(self) -> Attribute:
        return self.inner("parent")


def _integers(value: FieldValue) -> tuple[int, ...] | None:
    if not isinstance(value, tuple):
        return None
    numbers = tuple(item for item in value if isinstance(item, int))
    return numbers if len(numbers) == len(value) else None


class _Builder(Transformer[Token, Any]):
    paste = definition = paddings = padding = field = list = tuple

    def attribute(self, children: Any) -> Attribute:
        name, paddings, fields, *more_fields = children
        return Attribute(
            name.rpartition(".")[2][:_MAX_KIND_CHARS], fields | dict(more_fields), paddings or ()
        )

    def alias(self, children: Any) -> Attribute:
        return Attribute(str(children[0]))

    def fields(self, children: Any) -> dict[str, FieldValue]:
        return {str(name): value for name, value in children}

    def word(self, children: Any) -> str:
        return str(children[0])

    def integer(self, children: Any) -> int:
        if len(children[0]) > _MAX_DIGITS:
            raise UsageError(f"the number {children[0][:_MAX_DIGITS]}... is too large for a layout")
        return int(children[0])


@cache
def _parser() -> Lark:
    grammar = files("amdgcn_tools.grammars").joinpath("layout.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", start=["paste", "list"], transformer=_Builder())


@lru_cache(maxsize=1024)
def _parse(text: str, start: str, example: str) -> Any:
    if len(text) > MAX_LAYOUT_CHARS:
        raise UsageError(f"a layout has at most {MAX_LAYOUT_CHARS:,} characters")
    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        cause = "it ends too early"
        if isinstance(error, UnexpectedCharacters) or (isinstance(error, UnexpectedToken) and error.token):
            cause = f"'{text[error.pos_in_stream :][:20]}' is unexpected at column {error.column}"
        raise UsageError(f"cannot read the layout: {cause}; write it as in {example}") from None


def _resolved(attribute: Attribute, aliases: Mapping[str, str | Attribute], depth: int = 0) -> Attribute:
    if depth > MAX_LAYOUT_NESTING:
        raise UsageError(f"layouts are nested more than {MAX_LAYOUT_NESTING} deep, or an alias names itself")
    if attribute.kind.startswith("#"):
        definition = aliases.get(attribute.kind)
        if definition is None:
            alias = attribute.kind[:_MAX_KIND_CHARS]
            raise UsageError(f"{alias} is not defined; put its line '{alias} = ...' first")
        if isinstance(definition, str):
            definition = _paste(definition)[-1][1]
        return _resolved(definition, aliases, depth + 1)
    name = next((name for name in ("parent", "partitionLayout") if name in attribute.fields), None)
    if name is None:
        return attribute
    inner = _resolved(attribute.inner(name), aliases, depth + 1)
    return replace(attribute, fields={**attribute.fields, name: inner})


def _paste(text: str) -> tuple[tuple[str | None, Attribute], ...]:
    return tuple(_parse(text, "paste", "TTGIR: #ttg.blocked<{sizePerThread = [1, 8], ...}>"))


def parse_attribute(text: str, aliases: Mapping[str, str] | None = None) -> Attribute:
    """The last attribute of `text`. Its aliases are defined by `aliases`, or else by the lines before it."""
    definitions = _paste(text)
    pasted = {str(name): value for name, value in definitions if name}
    return _resolved(definitions[-1][1], aliases or pasted)


def parse_bases(text: str, name: str) -> tuple[tuple[int, ...], ...]:
    """A list of bases on its own, as the option `name` takes it."""
    return Attribute("linear", {name: _parse(text, "list", f"{name} '[[0,1],[1,0]]'")}).vectors(name)
