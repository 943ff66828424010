"""The parts of an ELF file that we need. A damaged file gives an InputError with no place."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from amdgcn_tools.inputs.spans import Span, reading, whole
from amdgcn_tools.model import ProgramData

_STT_FUNC, _STT_AMDGPU_HSA_KERNEL = 2, 10
NT_AMD_HSA_ISA_VERSION, NT_AMDGPU_METADATA = 3, 32
_SHT_SYMTAB, _SHT_RELA, _SHT_NOTE, _SHT_NOBITS, _SHT_DYNSYM = 2, 4, 7, 8, 11
_ET_REL, _SHF_ALLOC, _SHF_EXECINSTR = 1, 2, 4
_SHT_PROGBITS = 1
_ABSOLUTE_64, _RELATIVE_64 = 3, 13  # relocations that put an address in data
_SHN_XINDEX = 0xFFFF
_EM_AMDGPU = (224).to_bytes(2, "little")
_BYTE_ORDERS = {1: "<", 2: ">"}
# For 32 and 64 bits: the file's header from the section table's offset on, and a section's up to its info.
_HEADERS = {1: ("32xII6xHHH", "IIIIIIII"), 2: ("40xQI6xHHH", "IIQQQQII")}
_SYMBOL = struct.Struct("<IBBHQQ")
_NOTE = "<III"
_RELOCATION = struct.Struct("<QIIq")  # its offset, kind, symbol and addend
_DATA_ALIGNMENT_BYTES = 256
_ADDRESS_IN_HEADER = 16  # of a section
# REL32, REL64, REL32_LO and REL32_HI: the first bit and the bytes of the distance that each stores, from
# "Relocation Records" in LLVM's "User Guide for AMDGPU Backend".
_FIELDS = {4: (0, 4), 5: (0, 8), 10: (0, 4), 11: (32, 4)}


class ElfSection(NamedTuple):
    name: str
    kind: int
    is_code: bool
    address: int
    offset: int
    size_bytes: int  # in the file
    link: int
    info: int
    data_bytes: int  # in memory, if it holds constants or variables


class ElfSymbol(NamedTuple):
    name: str
    section: ElfSection
    address: int
    size_bytes: int
    is_function: bool
    is_old_kernel: bool  # before code object version 3, a kernel had its own type and no descriptor symbol


def _padded(size: int) -> int:
    return size + -size % 4


def is_for_gpu(head: bytes) -> bool:
    return head[:4] == b"\x7fELF" and head[18:20] == _EM_AMDGPU


class Elf:
    def __init__(self, file: Span) -> None:
        self._file = file
        with reading("ELF file"):
            word_size, byte_order, self.abi_version = self._file.unpack("4xBB2xB")
            own, each = (_BYTE_ORDERS[byte_order] + layout for layout in _HEADERS[word_size])
            self.is_linked = self._file.unpack(f"{_BYTE_ORDERS[byte_order]}16xH")[0] != _ET_REL
            table, self.flags, stride, count, names = self._file.unpack(own)
            if table and (count == 0 or names == _SHN_XINDEX):  # too many for the header's 16 bits
                *_, large_count, large_names, _ = self._file.unpack(each, table)
                count, names = count or large_count, large_names if names == _SHN_XINDEX else names
            self._file.part(table, count * max(stride, struct.calcsize(each)))
            self.header_offsets = [table + index * stride for index in range(count)]
            headers = [self._file.unpack(each, offset) for offset in self.header_offsets]
            self.sections = [self._section(headers[names][4], *header) for header in headers]
        ends = (each.offset + each.size_bytes for each in self.sections)
        self.size_bytes: int = max([table + count * stride, *ends])  # other data may follow in `file`

    def _section(self, names: int, *header: int) -> ElfSection:
        name, kind, flags, address, offset, size, link, info = header
        is_data = flags & (_SHF_ALLOC | _SHF_EXECINSTR) == _SHF_ALLOC and kind in (_SHT_PROGBITS, _SHT_NOBITS)
        data_bytes = size if is_data else 0
        offset, size = (offset, size) if kind and kind != _SHT_NOBITS else (0, 0)
        self._file.part(offset, size)
        is_code = bool(flags & _SHF_EXECINSTR)
        return ElfSection(
            self._file.string(names + name), kind, is_code, address, offset, size, link, info, data_bytes
        )

    def section(self, name: str) -> ElfSection | None:
        return next((section for section in self.sections if section.name == name), None)

    def span(self, section: ElfSection) -> Span:
        return self._file.part(section.offset, section.size_bytes)

    def read(self, symbol: ElfSymbol, size: int) -> bytes:
        with reading("ELF file"):
            return self.span(symbol.section).part(symbol.address - symbol.section.address, size).head(size)

    def symbols(self) -> list[ElfSymbol]:
        """Functions and kernel descriptors. A Tensile library has a million other symbols, its labels."""
        found: dict[tuple[str, int], ElfSymbol] = {}
        with reading("ELF file"):
            for table in (each for each in self.sections if each.kind in (_SHT_SYMTAB, _SHT_DYNSYM)):
                names = self.span(self.sections[table.link])
                for name, info, _, index, address, size in _SYMBOL.iter_unpack(self.span(table).copy()):
                    if info and 0 < index < len(self.sections):  # not local and untyped, and defined here
                        address += 0 if self.is_linked else self.sections[index].address
                        symbol = ElfSymbol(
                            names.string(name),
                            self.sections[index],
                            address,
                            size,
                            info & 15 in (_STT_FUNC, _STT_AMDGPU_HSA_KERNEL),
                            info & 15 == _STT_AMDGPU_HSA_KERNEL,
                        )
                        found[symbol.name, address] = symbol
        return list(found.values())

    def notes(self, wanted_kind: int) -> Iterator[bytes]:
        """Those of AMD's. Linking several objects leaves one note from each."""
        with reading("ELF file"):
            for notes in (self.span(each) for each in self.sections if each.kind == _SHT_NOTE):
                place = 0
                while place + struct.calcsize(_NOTE) <= notes.size:
                    name_size, size, kind = notes.unpack(_NOTE, place)
                    owner = notes.part(place + struct.calcsize(_NOTE)).head(3)
                    place += struct.calcsize(_NOTE) + _padded(name_size)
                    if (owner, kind) == (b"AMD", wanted_kind):
                        yield notes.part(place, size).copy()
                    place += _padded(size)

    def _pointers(self, table: ElfSection) -> Iterator[tuple[int, int]]:
        symbols = self.span(self.sections[table.link])
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(self.span(table).copy()):
            if kind == _RELATIVE_64:
                yield offset, addend
            elif kind == _ABSOLUTE_64:
                *_, index, value, _ = symbols.unpack(_SYMBOL.format, symbol * _SYMBOL.size)
                if self.is_linked and index:
                    yield offset, value + addend
                elif 0 < index < len(self.sections):
                    yield (
                        self.sections[table.info].address + offset,
                        self.sections[index].address + value + addend,
                    )

    def program_data(self) -> ProgramData:
        with reading("ELF file"):
            tables = [
                each
                for each in self.sections
                if each.kind == _SHT_RELA and (not each.info or self.sections[each.info].data_bytes)
            ]
            return ProgramData(
                sections={
                    each.address: self.span(each).copy() or each.data_bytes
                    for each in self.sections
                    if each.data_bytes
                },
                pointers=tuple(pointer for table in tables for pointer in self._pointers(table)),
            )


def with_calls_linked(code: Span) -> Span:
    """Link a relocatable code object just far enough that its code finds its callees and its data."""
    elf = Elf(code)
    if elf.is_linked or any(each.address for each in elf.sections):
        return code
    # Each section of code starts at 0. They get the distances that they have in the file.
    offsets = {index: each.offset for index, each in enumerate(elf.sections) if each.is_code}
    first = min(offsets.values(), default=0)
    end = first + code.size
    for index, each in enumerate(elf.sections):  # data comes after all of them
        if each.data_bytes:
            offsets[index] = end = end + (first - end) % _DATA_ALIGNMENT_BYTES
            end += each.data_bytes
    data = bytearray(code.copy())
    with reading("ELF file"):
        for index, offset in offsets.items():
            struct.pack_into(
                "<Q", data, elf.header_offsets[index] + _ADDRESS_IN_HEADER, (offset - first) % 2**64
            )
        for table in (each for each in elf.sections if each.kind == _SHT_RELA and each.info in offsets):
            symbols, patched = elf.span(elf.sections[table.link]), elf.span(elf.sections[table.info])
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(elf.span(table).copy()):
                *_, section, value, _ = symbols.unpack(_SYMBOL.format, symbol * _SYMBOL.size)
                if kind in _FIELDS and section in offsets and elf.sections[table.info].is_code:
                    first_bit, size = _FIELDS[kind]
                    place = patched.part(offset, size).start - code.start
                    field = offsets[section] + value + addend - place >> first_bit
                    data[place : place + size] = (field % (1 << 8 * size)).to_bytes(size, "little")
    return whole(bytes(data))
