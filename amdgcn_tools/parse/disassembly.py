"""What `llvm-objdump -d` prints, to a listing with labels, as if it were the assembly again.

    0000000000001700 <k>:
    ; /src/k.py:57
        s_cbranch_scc0 23              // 000000001808: BF840017 <k+0x168>

The part before `//` goes through the grammar like any other line. The addresses after it give each
branch, long branch and call its label back.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate

from msgspec.structs import replace

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.control import GET_PC, Flow, flow, is_padding
from amdgcn_tools.model import Instruction, Operation, Register, Source, Symbol
from amdgcn_tools.parse.assembly import parted
from amdgcn_tools.parse.comments import without_block_comments
from amdgcn_tools.parse.listing import LEFT_OUT, LOCAL_LABEL, CutOffError, Label, Listing

SECTION = "Disassembly of section "
ADDRESS = re.compile(r"// ?([0-9A-Fa-f]{8,16}): ?([0-9A-Fa-f]{8})?((?: [0-9A-Fa-f]{8}\b)*+)")
HEADER = re.compile(r"(?:[0-9a-f]{8,16} )?<(.+)>:$|[0-9a-f]{16} (\S+):$")

_SOURCE = re.compile(r"; (.+):([0-9]{1,9})$")
_RELOCATION = re.compile(r"[0-9a-f]{16}: +R_AMDGPU_")
_KERNEL_ALIGNMENT_BYTES = 256
_PRELOAD_HEADER = ["s_trap"] + ["s_nop"] * 63
_ADDS = ("s_add_u32", "s_add_i32", "s_add_co_u32", "s_add_co_i32", "s_add_nc_u64")
_ADD_WINDOW = 3


def _signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


class Disassembly:
    """The code of one section, or of a part of it. `callees` names addresses outside that part."""

    def __init__(self, lines: Iterable[tuple[int, str]], file: str, callees: Mapping[int, str]) -> None:
        self._places: dict[int, tuple[int, str | None, Source | None]] = {}  # address and first word, by line
        self._headers: list[tuple[int, str]] = []
        self._undecoded: list[int] = []
        self._gaps: list[int] = []  # the lines before which words are not shown
        self._callees = callees
        self.listing = Listing(self._assembly(lines), file, {})
        code = self.listing.instructions
        for position, (op, line, _, _) in enumerate(code):
            if place := self._places.get(line):
                code[position] = tuple.__new__(Instruction, (op, line, place[2], place[0]))
        self._addresses = [-1 if item.address is None else item.address for item in code]
        instruction_lines = [item.line for item in code]
        self._header_labels = [
            Label(name, bisect_left(instruction_lines, line), line) for line, name in self._headers
        ]
        self.listing.labels += self._header_labels
        self._restore_labels()
        self.listing.labels.sort(key=lambda label: (label.position, label.line))

    def _assembly(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        source = following = None
        for number, line in parted(lines):
            if found := ADDRESS.search(line):
                address = int(found[1], 16)
                if following not in (None, address):
                    self._gaps.append(number)
                following = address + 4 + len(found[3]) // len(" BF800000") * 4 if found[2] else None
                text = without_block_comments(line[: found.start()].strip())
                self._places[number] = (address, found[2], source)
                if text[:1] in (".", "<"):
                    self._undecoded.append(number)
                else:
                    yield number, text
            elif found := HEADER.match(line := line.strip()):
                self._headers.append((number, found[1] or found[2]))
            elif found := _SOURCE.match(line):
                source = Source(found[1], int(found[2])) if int(found[2]) else None
            elif line == "...":  # llvm-objdump leaves out runs of zeros in this way
                self._gaps.append(number)
            elif not line:
                following = None
            elif not _RELOCATION.match(line):
                yield number, line

    def _restore_labels(self) -> None:
        code, labels = self.listing.instructions, self.listing.labels
        position_at = {address: position for position, address in enumerate(self._addresses)}
        names = {label.position: label.name for label in reversed(labels)}
        for position, operand, address in list(self._references()):
            target = position_at.get(address)
            if target is None:
                name = self._callees.get(address)
                if name is None and flow(code[position].op.mnemonic) is Flow.NEXT:
                    continue  # the address of data
            elif (name := names.get(target)) is None:
                name = names[target] = f".L{address:x}"
                labels.append(Label(name, target, code[target].line))
            operands = list(code[position].op.operands)
            operands[operand] = Symbol(name or f"address {address:#x}")
            code[position] = code[position]._replace(op=replace(code[position].op, operands=tuple(operands)))

    def _references(self) -> Iterator[tuple[int, int, int]]:
        """The position of each instruction that names an address, the operand that does, and the address."""
        for position, (op, line, _, _) in enumerate(self.listing.instructions):
            if op.mnemonic[0] != "s" or not op.operands or line not in self._places:
                continue
            address, word, _ = self._places[line]
            last = op.operands[-1]
            if op.mnemonic in GET_PC:
                yield from self._added_offset(position, op, address + 4)
            elif op.mnemonic == "s_add_pc_i64" and isinstance(last, int):
                following = self._addresses[position + 1 : position + 2] or [address + 8]
                yield position, -1, following[0] + (_signed(last, 32) if 0 <= last < 1 << 32 else last)
            elif flow(op.mnemonic) not in (Flow.NEXT, Flow.INDIRECT, Flow.END) and not isinstance(
                last, Register
            ):
                # The encoding is exact, while a name can be one of several at the address, or be used twice.
                words = int(word, 16) if word else last
                if isinstance(words, int):
                    yield position, -1, address + 4 + 4 * _signed(words, 16)

    def _added_offset(self, position: int, get_pc: Operation, pc: int) -> Iterator[tuple[int, int, int]]:
        for place, (op, _, _, _) in enumerate(
            self.listing.instructions[position + 1 : position + 1 + _ADD_WINDOW], position + 1
        ):
            if op.mnemonic not in _ADDS:
                continue
            match op.operands, get_pc.operands[0]:
                case [(_, int(offset), int(more)), _]:  # Tensile: the label plus 4, into a spare register
                    yield place, 1, pc + _signed(offset, 32) + more
                # An object that is not linked has 0 here.
                case [(_, Register(first=first), int(offset)), Register(first=pc_register)] if (
                    offset and first == pc_register
                ):
                    yield place, 2, pc + _signed(offset, 32)
            return

    def _first_in_code(self, lines: list[int], ends: tuple[str, ...] = ()) -> int | None:
        """Words that control cannot fall into are a gap or data. A branch to them finds no label."""
        if not lines:
            return None
        code = self.listing.instructions
        code_lines = [item.line for item in code]
        falls_in = [True]
        for item in code:
            name = item.op.mnemonic
            falls_in.append(falls_in[-1] if is_padding(name) else not (flow(name).ends_path or name in ends))
        return next((line for line in lines if falls_in[bisect_left(code_lines, line)]), None)

    def undecoded_line(self) -> int | None:
        """The first line that is code, but that llvm-objdump shows as a data word."""
        return self._first_in_code(self._undecoded)

    def finished(self) -> Listing:
        """The listing, less the filler of a preload header, with a problem if code is not shown."""
        listing = self.listing
        if line := self.undecoded_line():
            message = "llvm-objdump could not decode this word; use a newer LLVM, or give the assembly"
            listing.problems.append(InputError(message, listing.file, line))
        if line := self._first_in_code(self._gaps, ends=("s_trap",)):
            listing.problems.append(CutOffError(LEFT_OUT, listing.file, line))
        self._drop_preload_filler()
        return listing

    def _drop_preload_filler(self) -> None:
        """`s_trap 2` and `.fill 63` open some kernels. In the assembly, that filler is not instructions."""
        code = self.listing.instructions
        filler: set[int] = set()
        for label in self.listing.labels:
            header = code[label.position : label.position + len(_PRELOAD_HEADER)]
            if (
                header
                and header[0].op.mnemonic == "s_trap"
                and [item.op.mnemonic for item in header] == _PRELOAD_HEADER
            ):
                filler.update(range(label.position + 1, label.position + len(_PRELOAD_HEADER)))
        if filler:
            self.listing.keep_only([position for position in range(len(code)) if position not in filler])

    def guess_functions(self) -> list[str]:
        """Which headers open a function. A local label looks the same, so go by the control flow."""
        code = self.listing.instructions
        crossings = [0] * (len(code) + 2)
        for position, target in self._branches():
            low, high = sorted((position, target))
            crossings[low + 1] += 1
            crossings[high + 1] -= 1
        crossings = list(accumulate(crossings))
        candidates = [
            label
            for label in self._header_labels
            if label.position == 0
            or (
                label.position < len(code)
                and not crossings[label.position]
                and not LOCAL_LABEL.match(label.name)
            )
        ]
        ends = [label.position for label in candidates[1:]] + [len(code)]
        names: list[str] = []
        start = 0
        for label, end in zip(candidates, ends, strict=False):
            before = [
                item.op.mnemonic for item in code[start : label.position] if not is_padding(item.op.mnemonic)
            ]
            start = label.position
            is_aligned = (
                self._addresses[start : start + 1] and self._addresses[start] % _KERNEL_ALIGNMENT_BYTES == 0
            )
            returns = any(flow(item.op.mnemonic) is Flow.INDIRECT for item in code[start:end])
            stops = before and (flow(before[-1]).ends_path or before[-1] == "s_trap")
            if not names or (stops and (is_aligned or returns)):
                names.append(label.name)
        return names

    def _branches(self) -> Iterator[tuple[int, int]]:
        position_at = {address: position for position, address in enumerate(self._addresses)}
        for position, _, address in self._references():
            if flow(self.listing.instructions[position].op.mnemonic) in (Flow.BRANCH, Flow.CONDITIONAL):
                yield position, position_at.get(address, len(self._addresses))
