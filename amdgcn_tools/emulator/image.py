"""A kernel as a loader would place it: its code, its callees and its data, each at an address.

A code object has its own addresses. Assembly gets made-up ones, which are right wherever code can see them:
in the distances between `s_getpc` and the literals that follow it.
"""

from __future__ import annotations

import codecs
import re
import struct
from bisect import bisect_left
from functools import cached_property
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from amdgcn_tools.emulator.memory import Buffer
from amdgcn_tools.errors import InputError
from amdgcn_tools.flow.cfg import Cfg, build_cfg
from amdgcn_tools.isa.control import Flow, flow, reads_pc
from amdgcn_tools.isa.high_vgprs import number_high_vgprs
from amdgcn_tools.isa.semantics.effects import NoMeaning
from amdgcn_tools.model import Expression, Function, Operand, Operation, ProgramData, Symbol
from amdgcn_tools.parse.expressions import parts, substitute
from amdgcn_tools.parse.statements import parse_statement

_BASE = 0x3000 << 32  # far from where any host puts memory
_FUNCTION_BYTES = 1 << 24
_DATA, _OFFSET_TABLE = _BASE - (1 << 30), _BASE - (1 << 16)  # of assembly
_LITERAL_OFFSET_BYTES = 4
_INTEGER_BYTES = {
    ".byte": 1, ".short": 2, ".hword": 2, ".2byte": 2, ".value": 2, ".long": 4, ".int": 4, ".word": 4,
    ".4byte": 4, ".quad": 8, ".8byte": 8,
}  # fmt: skip
_FLOAT_CODES = {".float": "<f", ".single": "<f", ".double": "<d"}
_STRING = re.compile(r'(?:\S+:\s*)?\.(ascii|asciz|string)\s+"(.*)"$')
_OUTSIDE_ADDRESS = "address "  # how a disassembly names a place that has no symbol


def _size_bytes(op: Operation) -> int:
    """Right for the scalar instructions between `s_getpc` and its use."""
    is_short = op.mnemonic.startswith(("s_wait", "s_delay", "s_set_vgpr_msb")) or all(
        -16 <= each <= 64 if isinstance(each, int) else not isinstance(each, Expression)
        for each in op.operands
    )
    return 4 if is_short and "@" not in op.text else 8


class Code:
    """One function. `order` ranks it for the scheduler, which runs callees first."""

    def __init__(self, function: Function, address: int, order: int) -> None:
        self.function, self.order = function, order
        code = function.instructions
        self.is_disassembled = code[0].address is not None
        if self.is_disassembled:
            own = [_BASE + (each.address or 0) for each in code]
            self.addresses = [*own, own[-1] + 4]
        else:
            self.addresses = list(accumulate((_size_bytes(each.op) for each in code), initial=address))

    @cached_property
    def cfg(self) -> Cfg:
        return build_cfg(self.function)

    def position_of(self, address: int) -> int | None:
        position = bisect_left(self.addresses, address)
        return position if self.addresses[:-1][position : position + 1] == [address] else None


class Image:
    def __init__(self, kernel: Function) -> None:
        self._callables = {name: each for name, each in (kernel.callables or {}).items() if each.instructions}
        self._data = kernel.data or ProgramData()
        self.kernel = Code(kernel, _BASE, 0)
        self._codes = {kernel.name: self.kernel}
        self._offset_table: dict[int, int] = {}  # each symbol's address, and its slot

    def _code(self, name: str) -> Code:
        if name not in self._codes:
            count = len(self._codes)
            self._codes[name] = Code(
                number_high_vgprs(self._callables[name]), _BASE + count * _FUNCTION_BYTES, -count
            )
        return self._codes[name]

    def place_of(self, address: int) -> tuple[Code, int] | None:
        for name, function in self._callables.items():
            first, last = function.instructions[0].address, function.instructions[-1].address
            if first is not None and last is not None and first <= address - _BASE <= last:
                self._code(name)
        for code in self._codes.values():
            if (
                code.addresses[0] <= address <= code.addresses[-1]
                and (found := code.position_of(address)) is not None
            ):
                return code, found
        return None

    def address_of(self, name: str, code: Code) -> int | None:
        if name in code.function.labels:
            return code.addresses[code.function.labels[name]]
        if name in self._callables:
            return self._code(name).addresses[0]
        if name.startswith(_OUTSIDE_ADDRESS):
            return _BASE + int(name.removeprefix(_OUTSIDE_ADDRESS), 16)
        labels = self._assembled[1]
        return _DATA + labels[name] if name in labels else None

    @cached_property
    def _assembled(self) -> tuple[bytearray, dict[str, int], list[tuple[int, int, Operand]]]:
        """The bytes of assembly's data, its labels, and the place and size of each value with a symbol."""
        data, labels, unresolved = bytearray(), dict[str, int](), []
        for line in self._data.lines:
            names, op, _ = parse_statement(line)
            labels |= dict.fromkeys(names, len(data))
            if string := _STRING.match(line):
                data += codecs.decode(string[2], "unicode_escape").encode("latin-1")
                data += b"" if string[1] == "ascii" else b"\0"
                continue
            match (op.mnemonic, op.operands) if op else None:
                case (name, values) if name in _INTEGER_BYTES:
                    size = _INTEGER_BYTES[name]
                    for value in values:
                        unresolved += [] if isinstance(value, int) else [(len(data), size, value)]
                        data += (value % 256**size if isinstance(value, int) else 0).to_bytes(size, "little")
                case (name, values) if name in _FLOAT_CODES:
                    data += b"".join(struct.pack(_FLOAT_CODES[name], value) for value in values)
                case (".zero" | ".space" | ".skip", (int(count), *filler)):
                    data += bytes(each & 0xFF for each in filler or [0] if isinstance(each, int)) * count
                case (".fill", (int(count), int(size), int(value))):
                    data += (value % 256**size).to_bytes(size, "little") * count
                case (".p2align" | ".balign" | ".align" as name, (int(number), *_)):
                    data += bytes(-len(data) % (1 << number if name == ".p2align" else max(number, 1)))
                case (".comm" | ".lcomm", (Symbol(name), int(size), *_)):
                    data += bytes(-len(data) % 256)
                    labels[name] = len(data)
                    data += bytes(size)
        return data, labels, unresolved

    def _value(self, operand: Operand, code: Code, literal_address: int = 0) -> int:
        """Of an expression with symbols, which may carry relocations such as `@rel32@lo`."""
        symbols, shift = {}, 0
        for symbol in (each for each in parts(operand) if isinstance(each, Symbol)):
            name, *relocations = symbol.name.split("@")
            if (address := self.address_of(name, code)) is None:
                raise NoMeaning(f"refers to {name}, which is not in the file")
            if any(each.startswith("gotpcrel") for each in relocations):
                address = _OFFSET_TABLE + 8 * self._offset_table.setdefault(address, len(self._offset_table))
            symbols[symbol.name] = address - (
                literal_address if any("rel" in each for each in relocations) else 0
            )
            shift = 32 if "hi" in relocations else shift
        value = substitute(operand, symbols)
        if not isinstance(value, int):
            raise NoMeaning("has an operand whose value is not known")
        return value >> shift

    def _linked_operand(self, operand: Operand, code: Code, position: int) -> Operand:
        names = [each.name for each in parts(operand) if isinstance(each, Symbol)]
        if not any("@" in name or self.address_of(name, code) is not None for name in names):
            return operand
        value = self._value(operand, code, code.addresses[position] + _LITERAL_OFFSET_BYTES)
        if not isinstance(operand, Symbol) or "@" in operand.name:
            return value
        # A bare label stands for its distance from the last `s_getpc`, less the number that is added to it.
        instructions = code.function.instructions
        origin = next(
            (at for at in range(position, 0, -1) if reads_pc(instructions[at - 1].op.mnemonic)), position
        )
        added = sum(each for each in instructions[position].op.operands if isinstance(each, int))
        return (
            value
            - code.addresses[
                origin if flow(instructions[position].op.mnemonic) is Flow.NEXT else position + 1
            ]
            - added
        )

    def linked(self, code: Code, position: int) -> Operation:
        """The instruction, with a number for each address that it names. Raises NoMeaning."""
        op = code.function.instructions[position].op
        has_symbols = any(isinstance(each, Symbol | Expression) for each in op.operands)
        if not has_symbols or flow(op.mnemonic) not in (Flow.NEXT, Flow.INDIRECT):
            return op
        try:
            operands = tuple(self._linked_operand(each, code, position) for each in op.operands)
        except InputError as error:
            raise NoMeaning(f"needs data that cannot be read: {error.message}") from None
        return op if operands == op.operands else replace(op, operands=operands)

    def data_at(self, address: int) -> Buffer | None:
        """A fresh copy of the constants or variables at an address.

        Few kernels have any, so it comes late.
        """
        if 0 <= address - _OFFSET_TABLE < 8 * len(self._offset_table):
            slot = (address - _OFFSET_TABLE) // 8
            entry = np.array([list(self._offset_table)[slot]], np.uint64).view(np.uint8)
            return Buffer(entry, "the table of addresses", address=_OFFSET_TABLE + 8 * slot)
        if self._data.lines and 0 <= address - _DATA < len(self._assembled[0]):
            data = bytearray(self._assembled[0])
            for offset, size, operand in self._assembled[2]:
                data[offset : offset + size] = (self._value(operand, self.kernel) % 256**size).to_bytes(
                    size, "little"
                )
            return Buffer(np.frombuffer(data, np.uint8), "the file's data", address=_DATA)
        for start, content in self._data.sections.items():
            if 0 <= address - _BASE - start < (content if isinstance(content, int) else len(content)):
                data = bytearray(content)
                for place, pointer in self._data.pointers:
                    if 0 <= place - start <= len(data) - 8:
                        struct.pack_into("<Q", data, place - start, _BASE + pointer)
                return Buffer(np.frombuffer(data, np.uint8), "the file's data", address=_BASE + start)
        return None
