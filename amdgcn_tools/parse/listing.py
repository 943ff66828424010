"""One pass over assembly text: instructions, labels and directives, in the order that an assembler sees."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.opcodes import looks_like_instruction
from amdgcn_tools.limits import MAX_PROBLEMS_PER_FILE, MAX_STATEMENT_CHARS
from amdgcn_tools.model import Instruction, Operand, Operation, Source, Symbol
from amdgcn_tools.parse.expressions import NestingError, substitute
from amdgcn_tools.parse.metadata import ModuleMetadata, read_yaml_metadata
from amdgcn_tools.parse.statements import parse_statement, with_symbols

_STRING = r'"(?:\\.|[^"\\\n])*"'
_COMMENT_OR_STRING = re.compile(rf"{_STRING}|(?:;|//|^[ \t]*#).*|(/\*(?s:.*?)(?:\*/|\Z))", re.MULTILINE)
_CODE_BEFORE_COMMENT = re.compile(rf'(?:[^";/]|{_STRING}|"|/(?!/))*+')
# gfx1250 encodes only 8 bits of a VGPR's number. LLVM prints the whole number in a comment.
_HIGH_VGPR = re.compile(r"\bv(?:\d+|\[\d+:\d+\])(?:\.[lh])? ?/\*(v(?:\d+|\[\d+:\d+\])(?:\.[lh])?)\*/")
_MACRO_DIRECTIVE = re.compile(r"\.(?:macro|rept?|irpc?|if\w*|include)")
_DATA_DIRECTIVES = frozenset(
    {".long", ".int", ".word", ".short", ".byte", ".quad", ".inst", ".4byte", ".8byte"}
)
_FOREIGN_BLOCKS = (".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata", ".amd_kernel_code_t")
# Bounds the memory that a long log can take.
_MAX_CACHED_LINES = 100_000

_operations: dict[str, Operation] = {}


class NeedsAssemblerError(InputError):
    """The text has macros, conditions or includes, so its lines are not its instructions."""


class RawWordsError(InputError):
    """Code is written as data words, which only a disassembler can read."""


class Label(NamedTuple):
    name: str
    position: int  # in `Listing.instructions`
    line: int


def _without_block_comments(text: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return found.group() if found.group(1) is None else " " + "\n" * found.group().count("\n")

    return _COMMENT_OR_STRING.sub(blank, _HIGH_VGPR.sub(r"\1", text))


def _name(operand: Operand) -> str:
    return operand.name if isinstance(operand, Symbol) else str(operand)


class Listing:
    """Everything in one assembly file, before it is cut into functions."""

    def __init__(self, text: str, file: str, first_line: int, symbols: Mapping[str, int]) -> None:
        self.file = file
        self.instructions: list[Instruction] = []
        self.labels: list[Label] = []
        self.problems: list[InputError] = []
        self.target_id = ""
        self.symbols = dict(symbols)
        self.pending_symbols: dict[str, Operand] = {}
        self.function_names: set[str] = set()
        self.global_names: set[str] = set()
        self.sized_names: set[str] = set()
        self.descriptors: dict[str, dict[str, Operand]] = {}
        self.metadata: ModuleMetadata | None = None
        self.occupancy_comments: list[tuple[int, str]] = []  # with their lines
        self.unparsed_instruction_lines: set[int] = set()
        self.has_compiler_comments = "-- Begin function" in text
        self.last_line = first_line + text.rstrip().count("\n")

        self._in_code = True
        self._earlier_sections: list[bool] = []
        self._descriptor: dict[str, Operand] | None = None
        self._source: Source | None = None
        self._source_files: dict[int, str] = {}
        self._sources: dict[str, Source | None] = {}
        self._directives: dict[str, Callable[[tuple[Operand, ...]], None]] = {
            ".set": self._set, ".equ": self._set, ".equiv": self._set,
            ".file": self._file, ".loc": self._loc, ".type": self._type,
            ".globl": self._global, ".global": self._global,
            ".amdgpu_hsa_kernel": lambda operands: self.function_names.add(_name(operands[0])),
            ".amdgcn_target": self._target, ".amdhsa_kernel": self._open_descriptor,
        }  # fmt: skip
        text = _without_block_comments(text) if "/*" in text else text
        self._lines: Iterator[tuple[int, str]] = enumerate(text.split("\n"), first_line)
        self._read()

    def _read(self) -> None:
        if len(_operations) > _MAX_CACHED_LINES:
            _operations.clear()
        append, known, sources = self.instructions.append, _operations.get, self._sources
        for number, line in self._lines:
            if (op := known(line)) is not None:
                append(Instruction(op, number, self._source))
            elif line in sources:
                self._source = sources[line]
            else:
                try:
                    self._read_line(line, number)
                except (NeedsAssemblerError, RawWordsError, NestingError) as error:
                    raise type(error)(error.message, self.file, number) from None
                except InputError as error:
                    if error.file is not None:
                        raise
                    self._report_unparsed(line, number, error.message)
        if self._descriptor is not None:
            raise self._cut_off("inside a kernel descriptor")

    def _cut_off(self, where: str) -> InputError:
        return InputError(
            f"the file is cut off {where}; save or copy it again, whole", self.file, self.last_line
        )

    def _report_unparsed(self, line: str, number: int, cause: str) -> None:
        text = " ".join(line.split())
        mnemonic = text.partition(" ")[0].lower()
        if looks_like_instruction(mnemonic):
            op = Operation(mnemonic, (), {}, text, is_parsed=False)
            self.unparsed_instruction_lines.add(number)
            self.instructions.append(Instruction(op, number, self._source))
        shown = text if len(text) <= 60 else text[:57] + "..."
        self.problems.append(InputError(f"cannot parse '{shown}': {cause}", self.file, number))
        if len(self.problems) > MAX_PROBLEMS_PER_FILE:
            first = self.problems[0]
            message = f"{first.message}, nor {MAX_PROBLEMS_PER_FILE} more lines; is this AMDGCN assembly?"
            raise InputError(message, self.file, first.line)

    def _read_line(self, line: str, number: int) -> None:
        if '"' in line or "//" in line:
            text = _CODE_BEFORE_COMMENT.match(line).group().strip()  # type: ignore[union-attr]
        else:
            text = line.partition(";")[0].strip()
        if not text or text[0] == "#":
            if line.startswith("; Occupancy:"):
                self.occupancy_comments.append((number, line.partition(":")[2]))
            return
        if text[0] == "." and self._read_by_name(text, number):
            return
        if len(text) > MAX_STATEMENT_CHARS:
            message = f"a statement is longer than {MAX_STATEMENT_CHARS:,} characters; is this assembly?"
            raise InputError(message, self.file, number)
        if text[-1] == ":" and not self._in_code:
            return
        labels, op, has_symbols = parse_statement(text)
        if self._in_code:
            self.labels += [Label(name, len(self.instructions), number) for name in labels]
        if op is None:
            return
        if op.mnemonic[0] == ".":
            if not (labels and self._read_by_name(op.mnemonic, number)):
                self._directive(op)
            if op.mnemonic == ".loc" and not labels:
                self._sources[line] = self._source
        elif not looks_like_instruction(op.mnemonic):
            raise InputError(f"'{op.mnemonic[:40]}' is not an AMDGCN instruction; mend or remove the line")
        else:
            if has_symbols:
                op = with_symbols(op, self.symbols)
            elif not labels:
                _operations[line] = op
            self.instructions.append(Instruction(op, number, self._source))

    def _read_by_name(self, text: str, number: int) -> bool:
        """Deal with a directive whose operands we do not need. False if the grammar has to see it."""
        name, *rest = text.split(None, 1)
        name = name.lower()
        operands = rest[0] if rest else ""
        if name in self._directives or ":" in name or "=" in name or operands[:1] in ("=", ":"):
            return False
        if name.startswith(".amdhsa_"):
            return self._descriptor is None
        if name in _DATA_DIRECTIVES:
            if self._in_code and (self.labels or self.instructions):
                raise RawWordsError(f"code is written as {name} words")
        elif name in (".text", ".data", ".rodata", ".bss", ".section", ".pushsection"):
            self._earlier_sections.append(self._in_code)
            section, _, flags = operands.partition(",")
            self._in_code = name == ".text" or section.strip('" ').startswith(".text") or '"ax' in flags
        elif name in (".popsection", ".previous") and self._earlier_sections:
            self._in_code = self._earlier_sections.pop()
        elif name == ".size":
            self.sized_names.add(operands.rpartition(",")[0].strip('" '))
        elif name == ".end_amdhsa_kernel":
            self._descriptor = None
        elif name == ".amdgpu_metadata":
            self._read_metadata(number)
        elif name in _FOREIGN_BLOCKS:
            self._block(name)
        elif _MACRO_DIRECTIVE.fullmatch(name):
            raise NeedsAssemblerError(f"{name} has to be expanded")
        return True

    def _block(self, directive: str) -> str:
        end = ".end_" + directive[1:]
        lines: list[str] = []
        for _, line in self._lines:
            if end in line:
                return "\n".join(lines)
            lines.append(line)
        raise self._cut_off("inside its metadata")

    def _read_metadata(self, number: int) -> None:
        text = self._block(".amdgpu_metadata")
        try:
            found = read_yaml_metadata(text)
        except InputError as error:
            self.problems.append(InputError(error.message, self.file, number + (error.line or 0)))
            found = ModuleMetadata(None, {})
        earlier = self.metadata.kernels if self.metadata else {}
        self.metadata = ModuleMetadata(found.target, earlier | found.kernels)

    def _directive(self, op: Operation) -> None:
        if not op.operands:
            raise InputError(f"{op.mnemonic} needs an operand")
        if handler := self._directives.get(op.mnemonic):
            handler(op.operands)
        elif self._descriptor is not None:
            self._descriptor[op.mnemonic.removeprefix(".amdhsa_")] = substitute(op.operands[0], self.symbols)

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
            self._source_files[operands[0]] = posixpath.normpath(posixpath.join(*paths))
            self._sources.clear()

    def _loc(self, operands: tuple[Operand, ...]) -> None:
        match operands:
            case (int(file), int(line), *_) if line > 0 and file in self._source_files:
                self._source = Source(self._source_files[file], line)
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

    def _open_descriptor(self, operands: tuple[Operand, ...]) -> None:
        self._descriptor = self.descriptors[_name(operands[0])] = {}
