"""Results as bytes. Reading them makes only plain values and the records that the caller names.

The annotations are not used: to them 3 and 3.0 are one number, and the two print differently.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import is_dataclass
from functools import cache, partial
from typing import Any

import msgpack
from msgspec import Struct
from msgspec.structs import astuple

from amdgcn_tools.causes import Cause, Common, Unknown
from amdgcn_tools.model import Source
from amdgcn_tools.show.causes import worded

UNENCODABLE = (TypeError, ValueError, OverflowError)  # such as a number of more than 64 bits
UNDECODABLE = (TypeError, ValueError, LookupError)


def _parts(records: Sequence[type], value: Any) -> list[object]:
    kind = type(value)
    if kind is tuple:
        return ["tuple", *value]
    if kind is Unknown:
        if value.kind is Common.SEVERAL:
            return ["causes", *value.parts]
        return ["cause", type(value.kind).__name__, value.kind.name, worded(value)]
    if kind not in records:
        raise TypeError(f"a {kind.__name__} is not among the records of this result")
    if isinstance(value, str):
        return [kind.__name__, str.__str__(value)]
    if kind is Source:  # its callers are not among its items
        return ["Source", *value, value.callers]
    items = (
        astuple(value)
        if isinstance(value, Struct)
        else vars(value).values()
        if is_dataclass(value)
        else value
    )
    return [kind.__name__, *items]


def encoded(value: object, records: Sequence[type]) -> bytes:
    def extension(other: object) -> object:
        return msgpack.ExtType(0, encoded(_parts(records, other), records))

    return bytes(msgpack.packb(value, default=extension, strict_types=True))


class _WordedCause(Cause):
    def __reduce_ex__(self, _: object) -> tuple[object, tuple[str, str]]:
        """A worker sends its results by pickle, which cannot find a class that is made at run time."""
        return _worded_kind, (type(self).__name__, self.name)


@cache
def _worded_kind(family: str, name: str) -> Cause:
    """It has the name of the kind that it stands for, whose module need not be imported."""
    kinds: Any = _WordedCause(family, {name: "{0}"})  # type: ignore[call-arg]
    kind: Cause = kinds[name]
    return kind


def _built(records: Sequence[type], _: int, data: bytes) -> object:
    name, *items = decoded(data, records)
    if name == "tuple":
        return tuple(items)
    if name == "causes":
        return Unknown(Common.SEVERAL, tuple(items))
    if name == "cause":
        family, kind, words = items
        return Unknown(_worded_kind(family, kind), (words,))
    if name == "Source":
        source = Source(*items[:2])
        source.callers = items[2]
        return source
    return {each.__name__: each for each in records}[name](*items)


def decoded(data: bytes, records: Sequence[type]) -> Any:
    return msgpack.unpackb(data, ext_hook=partial(_built, records), strict_map_key=False)
