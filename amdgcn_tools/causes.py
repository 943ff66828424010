"""Why a figure is not known. An analysis gives the kind and the place, and `show.causes` words them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Final, TypeAlias, final


class Cause(Enum):
    """The base of each question's own kinds. A kind's value is its words, with the next step.

    In those, `{0}` and `{1}` are the cause's facts and `{line}` is its line. Any other field is a way to
    supply what is missing, which each front end spells for itself.
    """

    __hash__ = object.__hash__  # many times faster than Enum's own

    @property
    def place(self) -> int:
        """Among the kinds of its family."""
        return list(type(self)).index(self)


class Common(Cause):
    SEVERAL = ". Also, "  # between its facts, which are the causes
    AT_LINE = "line {line}: {0}"
    LIMIT_REACHED = "limit reached: it takes more than {1:,} {0.value}"
    NO_TARGET = "no target is named; pass {target}"
    NO_DESCRIPTOR = "the input has no kernel descriptor; give the whole compiler output or the code object"
    UNREAD_CODE = "part of the code could not be read"
    INCOMPLETE_INPUT = "the input is incomplete: {0}"


# It is no Struct, since msgspec would write that as an object, and in JSON a cause is its words.
@final
class Unknown:
    def __init__(self, kind: Cause, facts: tuple[object, ...] = (), line: int | None = None) -> None:
        self.kind: Final = kind
        self.facts: Final = facts  # what its sentence names: numbers, names, or other Unknowns
        self.line: Final = line  # of the instruction to blame

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Unknown) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.kind, self.facts, self.line))

    def __repr__(self) -> str:
        return f"Unknown({self.kind}, {self.facts}, {self.line})"

    @property
    def parts(self) -> tuple[Unknown, ...]:
        """The single causes."""
        if self.kind is Common.SEVERAL:
            return tuple(part for part in self.facts if isinstance(part, Unknown))
        return (self,)

    def at(self, line: int) -> Unknown:
        return Unknown(Common.AT_LINE, (self,), line)


Wording: TypeAlias = Callable[[Unknown], str]


def all_of(causes: Iterable[Unknown | None]) -> Unknown | None:
    """One cause that stands for these, each once. None if there is none."""
    parts = tuple(dict.fromkeys(part for cause in causes if cause for part in cause.parts))
    return Unknown(Common.SEVERAL, parts) if len(parts) > 1 else next(iter(parts), None)
