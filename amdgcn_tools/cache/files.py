"""Remembers which kernels a file has, so that an unchanged one is not parsed or disassembled again."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from amdgcn_tools.cache import keys, records, store
from amdgcn_tools.cache.keys import Outline
from amdgcn_tools.inputs.contents import contents, reading_programs


class KnownFile:
    """`asked` is all that the caller says about how it is read, and which of its functions are wanted."""

    def __init__(self, folder: Path, file: str, asked: object) -> None:
        self._folder, self._file, self._asked = folder, file, asked
        self._key = self._present_key()

    def _present_key(self) -> bytes | None:
        with suppress(OSError, *records.UNENCODABLE):
            if digests := contents(self._file):
                return keys.key_of(self._file, digests, reading_programs(), self._asked)
        return None

    def outlines(self) -> list[Outline]:
        """Empty unless it was read before, just as it is now."""
        if self._key and (data := store.load(self._folder, self._key)) is not None:
            with suppress(*records.UNDECODABLE):
                return list(records.decoded(data, [Outline]))
        return []

    def remember(self, outlines: Sequence[Outline]) -> None:
        # A demangler that failed once may work the next time.
        if self._key and not any(each.name.startswith("_Z") and not each.demangled_name for each in outlines):
            with suppress(OSError, *records.UNENCODABLE):
                if keys.program().is_unchanged() and self._present_key() == self._key:
                    store.save(self._folder, self._key, records.encoded(list(outlines), [Outline]))
