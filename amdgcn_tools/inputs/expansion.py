"""Macros, conditions, includes and code written as words. LLVM's tools do the work, as in the real build.

Each statement of the user's file gets a `.loc` with its line number. That survives both expansion and
assembly, so an instruction from a macro points at the line that used the macro.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from amdgcn_tools.errors import InputError, ToolError, UsageError
from amdgcn_tools.inputs.objdump import disassemble
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.tools import ToolFailedError, processor_flag, run_llvm, scratch_folder
from amdgcn_tools.limits import MAX_EXPANSION_BYTES
from amdgcn_tools.model import Instruction
from amdgcn_tools.parse.comments import code_of, without_block_comments
from amdgcn_tools.parse.disassembly import SECTION, Disassembly
from amdgcn_tools.parse.listing import FOREIGN_BLOCKS, Label, Listing
from amdgcn_tools.targets import TARGETS, processor_name

_METADATA = ".amdgpu_metadata"
# LLVM 22 rejects each of these in some real file, and none of them changes the code.
_LEFT_OUT = (".amdgcn_target", ".hsa_code_object_", ".loc", ".file", ".cfi_", ".addrsig")
_NO_MARK = re.compile(r"\.(?:set|else|elseif|endif|endr|endm|endmacro)$")
_DECLARED_TARGET = re.compile(r'^[ \t]*+(?:\.amdgcn_target|amdhsa\.target:)[ \t]++"?([^"\s]+)', re.MULTILINE)
_WAVE64 = re.compile(r"\.wavefront_size:\s*+64|\.amdhsa_wavefront_size32\s++0")
_MESSAGE = re.compile(r"^(.+?):(\d+):\d+: (error|note): (.*)", re.MULTILINE)
_MARK = re.compile(r"\t\.loc\t1 (\d+)")


class Assembler:
    """One text, made ready for llvm-mc."""

    def __init__(self, text: str, file: str, first_line: int, options: ReadOptions) -> None:
        self._file, self._first_line, self._options = file, first_line, options
        text = without_block_comments(text)
        declared = _DECLARED_TARGET.search(text)
        self._target_id = declared[1] if declared else ""
        self._target = processor_name(self._target_id) or options.target
        self._is_wave64 = _WAVE64.search(text) is not None
        self._metadata: list[tuple[int, str]] = []
        self._lines = [
            (first_line, '.file 1 "source"'),
            *self._marked(enumerate(text.split("\n"), first_line)),
        ]

    def _marked(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        macros = conditions = 0
        in_descriptor = False
        for number, line in lines:
            first, *rest = code_of(line).split(None, 1) or [""]
            first = first.lower()
            if first in (_METADATA, *FOREIGN_BLOCKS):
                block = [(number, line)]
                for item in lines:
                    block.append(item)
                    if f".end_{first[1:]}" in item[1]:
                        break
                # llvm-mc holds the metadata to the schema of its own version, so it sees as little as can be.
                if first == _METADATA and (macros or conditions):
                    yield from block
                elif first == _METADATA:
                    self._metadata += block
            elif first == ".amdgpu_hsa_kernel" and rest:
                yield number, f".type {rest[0]},@function"
            elif first and not (
                first.startswith(_LEFT_OUT)
                and first not in (".local", ".loc_mark_labels")
                and "=" not in line
            ):
                if not (macros or in_descriptor or _NO_MARK.match(first)):
                    yield number, f".loc 1 {number}"
                yield (
                    number,
                    line.replace(",#alloc", ',"a"').replace(", #alloc", ',"a"')
                    if first == ".section"
                    else line,
                )
                macros += (first == ".macro") - (first in (".endm", ".endmacro"))
                conditions += first.startswith(".if") - (first == ".endif")
                in_descriptor = first == ".amdhsa_kernel" or (in_descriptor and first != ".end_amdhsa_kernel")

    def _flags(self, target: str) -> list[str]:
        features = [f"{feature[-1:]}{feature[:-1]}" for feature in self._target_id.split(":")[1:]]
        if self._is_wave64 and target in TARGETS and len(TARGETS[target].wave_sizes) > 1:
            features.append("+wavefrontsize64")
        folders = [*self._options.include_folders, str(Path(self._file).parent)]
        return [
            "--triple=amdgcn-amd-amdhsa",
            processor_flag(target),
            f"--mattr={','.join(features)}",
            *(f"-I={folder}" for folder in folders),
            *(f"--defsym={name}={value}" for name, value in self._options.symbols.items()),
        ]

    def _run(self, folder: Path, *flags: str) -> Path:
        if self._target is None:
            raise UsageError("it names no GPU, and llvm-mc needs one to read it; pass --target")
        source, output = folder / "source.s", folder / "output"
        source.write_text("".join(line + "\n" for _, line in self._lines), encoding="utf-8", errors="replace")
        try:
            run_llvm("llvm-mc", [*self._flags(self._target), *flags], source, output, MAX_EXPANSION_BYTES)
        except ToolFailedError as error:
            raise self._refusal(error.message, str(source)) from None
        return output

    def _refusal(self, printed: str, source: str) -> InputError:
        """llvm-mc's first error, at the line of the user's file that led to it."""
        messages = [found.groups() for found in _MESSAGE.finditer(printed)]
        errors = [index for index, message in enumerate(messages) if message[2] == "error"]
        if not errors:
            cause = printed.splitlines()[0].replace(source, self._file)[:200]
            return InputError(f"llvm-mc cannot assemble it ({cause}); give the code object", self._file)
        first = messages[errors[0] : errors[1] if len(errors) > 1 else None]
        own = [int(line) for path, line, _, _ in first if path == source]
        own += [int(line) for line in re.findall(rf"Included from {re.escape(source)}:(\d+)", printed)[:1]]
        cause = first[0][3][:200]
        if "include file" in cause:
            remedy = "pass its folder with -I"
        elif "absolute expression" in cause or ".error" in cause:
            remedy = "pass the symbols that its build sets with --defsym"
        else:
            remedy = f"check that it is for {self._target}, or give the code object"
        line = self._lines[min(own[0], len(self._lines)) - 1][0] if own else None
        return InputError(f"llvm-mc cannot assemble it: {cause}; {remedy}", self._file, line)

    def _original_lines(self, expanded: str) -> Iterator[tuple[int, str]]:
        number = self._first_line
        for line in without_block_comments(expanded).split("\n"):
            if found := _MARK.match(line):
                number = int(found[1])
            elif not line.startswith(("\t.amdgcn_target", "\t.p2align")):  # these are not the user's
                yield number, line
        yield from self._metadata

    def expanded(self) -> Listing:
        with scratch_folder() as folder:
            text = self._run(folder).read_text(encoding="utf-8", errors="replace")
        listing = Listing(self._original_lines(text), self._file, {})
        listing.target_id = self._target_id
        return listing

    def decode_words(self, listing: Listing) -> None:
        """Replace the code of `listing` with the disassembly of the assembled text. Its declarations stay."""
        with scratch_folder() as folder:
            lines = list(disassemble(self._run(folder, "--filetype=obj"), self._target))
        sections = [index for index, (_, line) in enumerate(lines) if line.startswith(SECTION)]
        if len(sections) != 1:
            raise ToolError("its code is not all in one section; give the code object")
        decoded = Disassembly(lines[sections[0] + 1 :], self._file, {}).finished()
        numbers = [item.source.line if item.source else self._first_line for item in decoded.instructions]
        numbers.append(listing.last_line)
        own_lines = {label.name: label.line for label in listing.labels}
        # llvm-objdump prints one name for an address. A function's label may share its line's address.
        hidden = own_lines.keys() - {label.name for label in decoded.labels}
        labels = [
            Label(name, position, own_lines.get(name, numbers[position]))
            for name, position, _ in decoded.labels
        ]
        shown = {label.name: label.position for label in labels}
        for position, label in enumerate(listing.labels):
            if label.name in hidden and label.name in (listing.function_names | listing.descriptors.keys()):
                after = (shown[each.name] for each in listing.labels[position:] if each.name in shown)
                labels.append(label._replace(position=next(after, 0)))
        listing.labels = sorted(labels, key=lambda label: (label.position, label.line))
        listing.instructions = [
            Instruction(item.op, number) for item, number in zip(decoded.instructions, numbers, strict=False)
        ]
        listing.occupancy_comments, listing.unparsed_instructions = {}, {}
        listing.problems += [
            InputError(each.message, self._file, listing.raw_words_line) for each in decoded.problems
        ]
