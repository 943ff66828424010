"""What the readers yield."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeAlias

from msgspec import Struct

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.limits import MAX_FUNCTION_INSTRUCTIONS
from amdgcn_tools.model import Function

Item: TypeAlias = Function | AmdgcnError  # a bad part is an error in its place
Change: TypeAlias = Callable[[Function], Item]


class Deferred(Struct, frozen=True):
    """A kernel of a large file, found but not parsed. A worker can do that, and drop it when it is done."""

    size_lines: int
    read: Callable[[], Iterable[Item]]


def _within_limit(item: Item) -> Item:
    if isinstance(item, Function) and len(item.instructions) > MAX_FUNCTION_INSTRUCTIONS:
        message = f"{item.name} has more than {MAX_FUNCTION_INSTRUCTIONS:,} instructions; unroll it less"
        return InputError(message, item.file, item.line)
    return item


def resolved(items: Iterable[Item | Deferred]) -> Iterator[Item]:
    for item in items:
        yield from map(_within_limit, item.read() if isinstance(item, Deferred) else (item,))


def _read_changed(deferred: Deferred, change: Change) -> Iterator[Item]:
    return resolved(changed(deferred.read(), change))


def changed(items: Iterable[Item | Deferred], change: Change) -> Iterator[Item | Deferred]:
    """`items`, with `change` made to each function, now or once it is parsed."""
    for item in items:
        if isinstance(item, Deferred):
            yield Deferred(item.size_lines, partial(_read_changed, item, change))
        else:
            yield change(item) if isinstance(item, Function) else item
