"""A kernel's entry in a report that anyone may have edited, read as typed records."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.document.record import Record
from amdgcn_tools.errors import InputError

Keys = TypeVar("Keys", bound=Record)


class StoredCause(Cause):
    AS_STORED = "{0}"


LACKING = Unknown(
    StoredCause.AS_STORED, ("the stored report lacks it; store it again with 'amdgcn report --save'",)
)


def _cause(_: type, words: object) -> Unknown:
    if not isinstance(words, str):
        raise TypeError("Expected `str`")
    return Unknown(StoredCause.AS_STORED, (words,))


class Entry(Struct, frozen=True, dict=True):
    keys: Mapping[str, Any]
    file: str
    path: str = ""  # its place in the file, such as kernels[0]
    doubted: frozenset[str] = frozenset()  # the figures that the release which stored it told less well

    @cached_property
    def _records(self) -> dict[type, Any]:
        return {}

    def damaged(self, place: str, cause: str) -> InputError:
        place = f"{self.path}{place}".removeprefix(".") or "it"
        remedy = "store the report again with 'amdgcn report --save'"
        return InputError(f"{place} is damaged ({cause}); {remedy}", self.file)

    def read(self, record: type[Keys]) -> Keys:
        """Raises InputError if a key is missing or has a wrong value."""
        if record not in self._records:
            try:
                self._records[record] = msgspec.convert(self.keys, record, dec_hook=_cause)
            except (msgspec.ValidationError, UnicodeError) as error:
                cause, _, place = str(error).partition(" - at `$")
                raise self.damaged(place.removesuffix("`"), cause[0].lower() + cause[1:]) from None
        found: Keys = self._records[record]
        return found

    def section(self, record: type[Keys]) -> Keys | None:
        """None if the entry lacks it, or if its keys are null because the instructions were not at hand."""
        is_blank = all(self.keys.get(key) is None for key in record.__struct_fields__)
        return None if is_blank else self.read(record)
