"""One pass over assembly text: instructions, labels and directives, in the order that an assembler sees."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import NamedTuple

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.control import DIRECT_BRANCHES, flow, is_padding
from amdgcn_tools.isa.opcodes import has_known_prefix, looks_like_instruction
from amdgcn_tools.limits import MAX_PROBLEMS_PER_FILE, MAX_STATEMENT_CHARS, MAX_STATEMENTS
from amdgcn_tools.model import Instruction, Operand, Operation, Register, Source, Symbol
from amdgcn_tools.parse import directives
from amdgcn_tools.parse.comments import code_of, inlined_through
from amdgcn_tools.parse.expressions import NestingError, parts, substitute
from amdgcn_tools.parse.metadata import ModuleMetadata, read_yaml_metadata
from amdgcn_tools.parse.sections import Sections
from amdgcn_tools.parse.statements import CACHE, parse_statement, with_symbols

SAVE_AGAIN = "save or copy it again, whole"
LEFT_OUT = "lines are left out here, so this is only a part of the code; give all of it"

LOCAL_LABEL = re.compile(r"label_|\.L|_?L\d+$|BB\d+(?:_\d+)?$|\d|.*\$local$")

# `--` is what grep puts between its matches.
_ELLIPSIS = re.compile(r"[\[(<]?(?:\.\.\.|\N{HORIZONTAL ELLIPSIS})|--$")
# The assembler keeps these symbols one past the highest register so far.
_REGISTER_COUNTERS = {".amdgcn.next_free_vgpr": "v", ".amdgcn.next_free_sgpr": "s"}
_LINES_BETWEEN_CHECKS = 20_000


class NeedsAssemblerError(InputError):
    """The text has macros, conditions or includes, so its lines are not its instructions."""


class CutOffError(InputError):
    """Some of the text is missing, and other kernels may have been in it."""


class Label(NamedTuple):
    name: str
    position: int  # in `Listing.instructions`
    line: int


def _name(operand: Operand) -> str:
    return operand.name if isinstance(operand, Symbol) else str(operand)


class Listing:
    """Everything in one assembly file, before it is cut into functions."""

    def __init__(
        self,
        lines: Iterable[tuple[int, str]],
        file: str,
        symbols: Mapping[str, int],
        rest: Listing | None = None,
    ) -> None:
        """`lines` come with their numbers, which need not rise, and without block comments.

        Where they are only one kernel of a file, `rest` has what the file declares for all.
        """
        self.file = file
        self.instructions: list[Instruction] = []
        self.labels: list[Label] = []
        self.problems: list[InputError] = []
        self.target_id: str = rest.target_id if rest else ""
        self.symbols: dict[str, int] = dict(rest.symbols if rest else symbols)
        self.pending_symbols: dict[str, Operand] = dict(rest.pending_symbols) if rest else {}
        self.source_files: dict[int, str] = dict(rest.source_files) if rest else {}
        self.function_names: set[str] = set()
        self.global_names: set[str] = set()
        self.sized_names: set[str] = set()
        self.ends: list[Label] = []  # where each `.size` stands
        self.descriptors: dict[str, dict[str, Operand]] = {}
        self.metadata: ModuleMetadata | None = None
        self.occupancy_comments: dict[int, str] = {}  # by the number of instructions before each
        self.unparsed_instructions: dict[InputError, int] = {}  # the position that each problem is about
        self.raw_words_line: int | None = None  # where code is first written as data
        self.branches_by_number = False  # `s_branch 12` counts words, so only encoded code tells its target
        self.data_lines: list[str] = list(rest.data_lines) if rest else []
        self.has_llvm_marks = False  # lines that LLVM prints, and people seldom write
        self.open_modules = 0  # target directives, less the metadata blocks that end what they open
        self.last_line = 0

        self._lines = iter(lines)
        self._macros: set[str] = set()
        self._alignment: list[str] = []
        self._counted_instructions = 0
        self._sections = Sections()
        self._descriptor: dict[str, Operand] | None = None
        self._source: Source | None = None
        self._sources: dict[str, Source | None] = {}  # by the text of each `.loc` line
        self._directives: dict[str, Callable[[tuple[Operand, ...]], None]] = {
            ".set": self._set, ".equ": self._set, ".equiv": self._set,
            ".file": self._file, ".loc": self._loc, ".type": self._type,
            ".globl": self._global, ".global": self._global,
            ".amdgpu_hsa_kernel": lambda operands: self.function_names.add(_name(operands[0])),
            ".amdgcn_target": self._target, ".amdhsa_kernel": self._open_descriptor,
        }  # fmt: skip
        self._read()

    def _read(self) -> None:
        while self._read_lines(islice(self._lines, _LINES_BETWEEN_CHECKS)):
            held = len(self.instructions) + len(self.labels) + len(self.ends) + len(self._sources)
            if held + len(self.symbols) + len(self.pending_symbols) > MAX_STATEMENTS:
                message = f"it has more than {MAX_STATEMENTS:,} instructions, labels and symbols; split it"
                raise InputError(message, self.file)
        if self._descriptor is not None:
            raise self._cut_off("inside a kernel descriptor")
        # A `.size` shows that a function is whole, unless it comes first, as AMD's disassembler has it.
        starts = {label.name: label[1:] for label in self.labels}
        self.sized_names = {end.name for end in self.ends if starts.get(end.name, (0, 0)) <= end[1:]}
        self._gather_sections()

    def _read_lines(self, lines: Iterable[tuple[int, str]]) -> bool:
        """False if there were none."""
        CACHE.trim()
        append, parsed, sources = self.instructions.append, CACHE, self._sources
        new = tuple.__new__  # twice as fast as calling the class, in the hottest loop that we have
        number = None
        for number, line in lines:
            if type(op := parsed[line]) is Operation:
                append(new(Instruction, (op, number, self._source, None)))
            elif line in sources:
                self._source = sources[line]
            else:
                try:
                    self._read_line(line, number)
                except (NeedsAssemblerError, NestingError) as error:
                    raise type(error)(error.message, self.file, number) from None
                except InputError as error:
                    if error.file is not None:
                        raise
                    self._report_unparsed(line, number, error.message)
        self.last_line = max(self.last_line, number or 0)
        return number is not None

    def _gather_sections(self) -> None:
        sections = self._sections.gathered(len(self.instructions), len(self.labels))
        if sections is None:
            return
        kept: list[int] = []
        labels: list[Label] = []
        for runs in sections:
            # Nothing leads into a later section that has no label.
            for run in runs if not kept or any(run.labels for run in runs) else ():
                shift = len(kept) - run.instructions.start
                own = (self.labels[index] for index in run.labels)
                labels += (label._replace(position=label.position + shift) for label in own)
                kept += run.instructions
        self.instructions[:] = [self.instructions[position] for position in kept]
        self.labels, self.ends, self.occupancy_comments, self.unparsed_instructions = labels, [], {}, {}

    def keep_only(self, kept: list[int]) -> None:
        """Drop the instructions at all but these rising positions."""
        self.instructions[:] = [self.instructions[position] for position in kept]
        self.labels[:] = [label._replace(position=bisect_left(kept, label.position)) for label in self.labels]
        self.unparsed_instructions = {
            problem: bisect_left(kept, position) for problem, position in self.unparsed_instructions.items()
        }

    def _cut_off(self, where: str) -> InputError:
        return CutOffError(f"the file is cut off {where}; {SAVE_AGAIN}", self.file, self.last_line)

    def _report_unparsed(self, line: str, number: int, cause: str) -> None:
        text = " ".join(line.split())
        mnemonic = text.partition(" ")[0].lower()
        shown = text if len(text) <= 60 else text[:57] + "..."
        problem = InputError(f"cannot parse '{shown}': {cause}", self.file, number)
        self.problems.append(CutOffError(LEFT_OUT, self.file, number) if _ELLIPSIS.match(text) else problem)
        if has_known_prefix(mnemonic) and looks_like_instruction(mnemonic):
            op = Operation(mnemonic, (), {}, text, is_parsed=False)
            self.unparsed_instructions[problem] = len(self.instructions)
            self.instructions.append(Instruction(op, number, self._source))
        if len(self.problems) > MAX_PROBLEMS_PER_FILE:
            first = self.problems[0]
            message = f"{first.message}, nor {MAX_PROBLEMS_PER_FILE} more lines; is this AMDGCN assembly?"
            raise InputError(message, self.file, first.line)

    def _read_line(self, line: str, number: int) -> None:
        text = code_of(line)
        if not text:
            if "; Occupancy:" in line:
                self.occupancy_comments[len(self.instructions)] = line.partition("Occupancy:")[2]
            return
        if self._macros and (used := self._macros.intersection(text.replace(":", " ").split(None, 2)[:2])):
            raise NeedsAssemblerError(f"the macro {min(used)} has to be expanded")
        if text.startswith((".comm", ".lcomm")) or (self._sections.in_data and self._descriptor is None):
            self._keep_data(text)
        if text[0] == "." and self._read_by_name(text, number):
            self.has_llvm_marks |= line.startswith("\t.p2align\t") or "; -- Begin function" in line
            return
        if len(text) > MAX_STATEMENT_CHARS:
            message = f"a statement is longer than {MAX_STATEMENT_CHARS:,} characters; is this assembly?"
            raise InputError(message, self.file, number)
        in_code = self._sections.in_code
        if text[-1] == ":" and not in_code:
            return
        labels, op, has_symbols = parse_statement(text)
        if labels and in_code:
            self.labels += [Label(name, len(self.instructions), number) for name in labels]
            self.has_llvm_marks |= labels[0].startswith(".Lfunc_begin")
        if op is None:
            return
        if op.mnemonic[0] != ".":
            self._add_instruction(with_symbols(op, self.symbols) if has_symbols else op, number)
        elif not (labels and self._read_by_name(text[text.lower().find(op.mnemonic) :], number)):
            self._directive(op)
            if op.mnemonic == ".loc":
                if self._source and "@[" in line:
                    self._source.callers = inlined_through(
                        line, [self._source.file, *self.source_files.values()]
                    )
                if not labels:
                    self._sources[line] = self._source

    def _keep_data(self, text: str) -> None:
        """Each descriptor is aligned too, so an alignment counts only where data follows it."""
        name = text.split(None, 1)[0].lower()
        if name in directives.ALIGNMENTS or name in directives.SECTIONS or name == ".amdhsa_kernel":
            self._alignment = [text] if name in directives.ALIGNMENTS else []
        elif ":" in name or name in directives.DATA or name in directives.FILLS or name.endswith("comm"):
            self.data_lines += [*self._alignment, text]
            self._alignment = []

    def _add_instruction(self, op: Operation, number: int) -> None:
        name = op.mnemonic
        # It may be next year's instruction, but those are in lower case.
        if not (has_known_prefix(name) or (looks_like_instruction(name) and name in op.text)):
            raise InputError(f"'{name[:40]}' is no instruction and no macro; mend or remove the line")
        if name.startswith(DIRECT_BRANCHES) and op.operands and isinstance(op.operands[-1], int):
            self.branches_by_number = True
        self.instructions.append(Instruction(op, number, self._source))

    def _read_by_name(self, text: str, number: int) -> bool:
        """Deal with a directive whose operands we do not need. False if the grammar has to see it."""
        name, *rest = text.split(None, 1)
        name = name.lower()
        self.last_line = number
        operands = rest[0] if rest else ""
        if name in self._directives or ":" in name or "=" in name or operands[:1] in ("=", ":"):
            return False
        if name.startswith(".amdhsa_"):
            return self._descriptor is None
        if name in directives.DATA or name in directives.FILLS or name in directives.ALIGNMENTS:
            if self._sections.in_code and self.raw_words_line is None and not self._is_gap(name, text):
                self.raw_words_line = number
        elif name in directives.SECTIONS:
            self._sections.switch(name, operands, len(self.instructions), len(self.labels))
        elif name == ".size":
            self.ends.append(Label(operands.rpartition(",")[0].strip('" '), len(self.instructions), number))
        elif name == ".end_amdhsa_kernel":
            self._descriptor = None
        elif name in (".amdgpu_metadata", *directives.FOREIGN_BLOCKS):
            self._read_metadata(name, number)
        elif name == ".macro":
            self._skip_macro(operands)
        elif found := directives.NEEDS_EXPANSION.match(name):
            raise NeedsAssemblerError(f"{found.group()} has to be expanded")
        elif not directives.HARMLESS.fullmatch(name):
            raise InputError(f"the macro {name[:40]} is not defined; give the file that defines it too")
        return True

    def _is_gap(self, name: str, text: str) -> bool:
        """Whether the bytes of a directive in a code section are padding that no wave runs."""
        if name in directives.DATA and not text.lower().endswith(directives.PADDING_TEXTS):
            return False
        op = parse_statement(text).op
        values = op.operands if op else ()
        if name not in directives.DATA:
            values = values[(directives.FILLS | directives.ALIGNMENTS)[name] :][:1]
        if name in directives.ALIGNMENTS and (",," in text or values in ((), directives.PADDING_WORDS[1:2])):
            return True
        if any(substitute(value, self.symbols) not in directives.PADDING_WORDS for value in values):
            return False
        own = range(self.ends[-1].position if self.ends else 0, len(self.instructions))
        since_end = (self.instructions[position].op.mnemonic for position in reversed(own))
        last = next((mnemonic for mnemonic in since_end if not is_padding(mnemonic)), None)
        return last is None or flow(last).ends_path or last == "s_trap"  # which opens a preload header

    def _skip_macro(self, operands: str) -> None:
        """A macro's body is not code until it is used, and many are never used."""
        name = re.split(r"[\s,]", operands)[0]
        if has_known_prefix(name):  # lines with this name could come from the cache of instructions
            raise NeedsAssemblerError(f"the macro {name} has to be expanded")
        self._macros.add(name)
        depth = 1
        for number, line in self._lines:
            self.last_line = number
            first = code_of(line).lower().split(None, 1)[:1]
            depth += (first == [".macro"]) - (first in ([".endm"], [".endmacro"]))
            if depth == 0:
                return
        raise self._cut_off("inside a macro")

    def _block(self, directive: str) -> str:
        end = ".end_" + directive[1:]
        lines: list[str] = []
        for number, line in self._lines:
            self.last_line = number
            if end in line:
                return "\n".join(lines)
            lines.append(line)
        raise self._cut_off("inside its metadata")

    def _read_metadata(self, directive: str, number: int) -> None:
        text = self._block(directive)
        if "metadata" not in directive:
            return
        self.open_modules -= 1
        found = ModuleMetadata(None, {})  # we do not read the oldest format; but the file is whole
        try:
            found = found if "hsa" in directive else read_yaml_metadata(text)
        except InputError as error:
            self.problems.append(InputError(error.message, self.file, number + (error.line or 0)))
        self.metadata = self.metadata.joined(found) if self.metadata else found

    def _directive(self, op: Operation) -> None:
        if not op.operands:
            raise InputError(f"{op.mnemonic} needs an operand")
        if ".amdgcn.next_free_" in op.text:
            self._count_registers()
        if handler := self._directives.get(op.mnemonic):
            handler(op.operands)
        elif self._descriptor is not None:
            self._descriptor[op.mnemonic.removeprefix(".amdhsa_")] = substitute(op.operands[0], self.symbols)

    def _count_registers(self) -> None:
        ops = {instruction.op for instruction in self.instructions[self._counted_instructions :]}
        ops |= {op.partner for op in ops if op.partner}
        self._counted_instructions = len(self.instructions)
        used = {
            part for op in ops for item in op.operands for part in parts(item) if isinstance(part, Register)
        }
        for symbol, file in _REGISTER_COUNTERS.items():
            ends = [register.first + register.size for register in used if register.file == file]
            self.symbols[symbol] = max([self.symbols.get(symbol, 0), *ends])

    def _set(self, operands: tuple[Operand, ...]) -> None:
        if len(operands) != 2:
            raise InputError("it needs a name and a value")
        name, value = _name(operands[0]), substitute(operands[1], self.symbols)
        if isinstance(value, int):
            self.symbols[name] = value
            self.pending_symbols.pop(name, None)
        else:
            self.pending_symbols[name] = value
            self.symbols.pop(name, None)

    def _file(self, operands: tuple[Operand, ...]) -> None:
        paths = [operand for operand in operands[1:3] if isinstance(operand, str)]
        if isinstance(operands[0], int) and paths:
            self.source_files[operands[0]] = posixpath.normpath(posixpath.join(*paths))
            self._sources.clear()

    def _loc(self, operands: tuple[Operand, ...]) -> None:
        match operands:
            case (int(file), int(line), *_) if line > 0 and file in self.source_files:
                self._source = Source(self.source_files[file], line)
            case _:
                self._source = None

    def _type(self, operands: tuple[Operand, ...]) -> None:
        if _name(operands[-1]).lstrip("@#") in ("function", "STT_FUNC"):
            self.function_names.add(_name(operands[0]))
            self._source = None

    def _global(self, operands: tuple[Operand, ...]) -> None:
        self.global_names.update(map(_name, operands))

    def _target(self, operands: tuple[Operand, ...]) -> None:
        self.target_id = _name(operands[0])
        self.open_modules += 1

    def _open_descriptor(self, operands: tuple[Operand, ...]) -> None:
        self._descriptor = self.descriptors[_name(operands[0])] = {}
