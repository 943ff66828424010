"""The parts of an ELF file that we need. A damaged file gives an InputError with no place."""

from __future__ import annotations

import io
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from amdgcn_tools.errors import InputError

Bytes: TypeAlias = bytes | mmap.mmap

_STT_FUNC, _STT_AMDGPU_HSA_KERNEL = 2, 10
_NT_AMDGPU_METADATA = 32
_SHF_EXECINSTR = 4
_SYMBOL = struct.Struct("<IBBHQQ")
_NOTE = struct.Struct("<III")
_CUT_OFF = "this ELF file is cut off or damaged; build or copy it again"


class Section(NamedTuple):
    name: str
    kind: str
    is_code: bool
    address: int
    offset: int
    size_bytes: int
    link: int


class ElfSymbol(NamedTuple):
    name: str
    section: Section
    address: int
    size_bytes: int
    is_function: bool
    is_old_kernel: bool  # before code object version 3, a kernel had its own type and no descriptor symbol


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except (ELFError, struct.error, ValueError, LookupError, OverflowError, OSError, TypeError):
        raise InputError(_CUT_OFF) from None


def _padded(size: int) -> int:
    return size + -size % 4


class Elf:
    def __init__(self, data: Bytes) -> None:
        self._data = data
        with _as_input_error():
            stream = io.BytesIO(data) if isinstance(data, bytes) else data
            file = ELFFile(stream)  # type: ignore[arg-type]
            self.machine = str(file["e_machine"])
            self.flags = int(file["e_flags"])
            # Only headers: pyelftools' section objects would parse tables that we never look at.
            headers = [
                file.structs.Elf_Shdr.parse(self._bytes(file["e_shoff"] + index * file["e_shentsize"], 64))
                for index in range(min(file.num_sections(), len(data) // 40))
            ]
            names = headers[file.get_shstrndx()]["sh_offset"] if headers else 0
            self.sections = [
                Section(
                    self._string(names + header["sh_name"]),
                    str(header["sh_type"]),
                    bool(header["sh_flags"] & _SHF_EXECINSTR),
                    *(header[key] for key in ("sh_addr", "sh_offset", "sh_size", "sh_link")),
                )
                for header in headers
            ]
        if any(
            each.offset + each.size_bytes > len(data) for each in self.sections if each.kind != "SHT_NOBITS"
        ):
            raise InputError(_CUT_OFF)

    def _bytes(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= len(self._data) - size:
            raise InputError(_CUT_OFF)
        return self._data[offset : offset + size]

    def _string(self, offset: int) -> str:
        return self._bytes(offset, max(self._data.find(b"\0", offset) - offset, 0)).decode(errors="replace")

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def contents(self, section: Section) -> bytes:
        return self._bytes(section.offset, section.size_bytes)

    def read(self, symbol: ElfSymbol, size: int) -> bytes:
        return self._bytes(symbol.section.offset + symbol.address - symbol.section.address, size)

    def symbols(self) -> list[ElfSymbol]:
        """Functions and kernel descriptors. A Tensile library has a million other symbols, its labels."""
        found: dict[tuple[str, int], ElfSymbol] = {}
        with _as_input_error():
            for table in (each for each in self.sections if each.kind in ("SHT_SYMTAB", "SHT_DYNSYM")):
                names = self.sections[table.link].offset
                for name, info, _, index, address, size in _SYMBOL.iter_unpack(self.contents(table)):
                    if info and 0 < index < len(self.sections):  # not local and untyped, and defined here
                        is_function = info & 15 in (_STT_FUNC, _STT_AMDGPU_HSA_KERNEL)
                        symbol = ElfSymbol(
                            self._string(names + name),
                            self.sections[index],
                            address,
                            size,
                            is_function,
                            info & 15 == _STT_AMDGPU_HSA_KERNEL,
                        )
                        found[symbol.name, address] = symbol
        return list(found.values())

    def metadata_notes(self) -> Iterator[bytes]:
        """Linking several objects leaves one note from each."""
        for section in self.sections:
            place = section.offset
            while section.kind == "SHT_NOTE" and place + _NOTE.size <= section.offset + section.size_bytes:
                name_size, size, kind = _NOTE.unpack(self._bytes(place, _NOTE.size))
                place += _NOTE.size + _padded(name_size)
                if kind == _NT_AMDGPU_METADATA:
                    yield self._bytes(place, size)
                place += _padded(size)
