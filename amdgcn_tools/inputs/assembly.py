"""Text that is not a log, to functions: assembly as it stands, assembly to expand, or a disassembly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from amdgcn_tools.errors import AmdgcnError, InputError, ToolError, UsageError
from amdgcn_tools.inputs.formats import has_instructions, why_text_is_not_read
from amdgcn_tools.inputs.objdump import is_disassembly, read_disassembly
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.model import Function, Launch
from amdgcn_tools.parse.assembly import functions_of, read_listing
from amdgcn_tools.parse.listing import Listing, NeedsAssemblerError

END_OF_METADATA = ".end_amdgpu_metadata"

_TARGET_DIRECTIVE = ".amdgcn_target"
_BUNDLE_START, _BUNDLE_END = "__CLANG_OFFLOAD_BUNDLE____START__", "__CLANG_OFFLOAD_BUNDLE____END__"
_DIRECTIVE_LINE = re.compile(r"^[ \t]*+\.[a-z]", re.MULTILINE)
_PREPROCESSOR_LINE = re.compile(r"^[ \t]*+#[ \t]*+(?:define|include|if|ifdef|ifndef)\b", re.MULTILINE)
_TRITON_PRODUCER = re.compile(r'\.asciz\s++"triton"')


def _device_parts(text: str) -> Iterator[tuple[int, int]]:
    """`hipcc -S` can put the host's assembly and each GPU's in one file."""
    if _BUNDLE_START not in text:
        yield 0, len(text)
    for found in re.finditer(rf"{_BUNDLE_START} \S*amdg.*", text):
        end = text.find(_BUNDLE_END, found.end())
        yield found.end(), text.rfind("\n", 0, end) if end >= 0 else len(text)


def _modules(text: str) -> Iterator[tuple[int, int]]:
    """Where each compiler output starts and ends. People join them with `cat`, or print them in a program."""
    for start, end in _device_parts(text):
        # Only a compiler ends a file with metadata after a label such as this one.
        while (function_end := text.find(".Lfunc_end", start, end)) >= 0:
            last = text.find(END_OF_METADATA, function_end, end)
            first = _DIRECTIVE_LINE.search(text, start, end)
            if last < 0 or first is None:
                break
            last += len(END_OF_METADATA)
            is_followed = text.find(_TARGET_DIRECTIVE, last, end) >= 0
            if not is_followed and has_instructions(text[last:end]):
                break
            yield (start if has_instructions(text[start : first.start()]) else first.start()), last
            start = text.rfind("\n", 0, text.find(_TARGET_DIRECTIVE, last, end)) + 1 if is_followed else end
            start = max(start, last)
        if start < end:
            yield start, end


def _listing(text: str, file: str, first_line: int, options: ReadOptions) -> Listing:
    try:
        return read_listing(text, file, first_line, options.symbols)
    except NeedsAssemblerError as need:
        from amdgcn_tools.inputs.expansion import Assembler

        try:
            return Assembler(text, file, first_line, options).expanded()
        except (ToolError, UsageError) as error:
            raise type(error)(f"{need.message}, but {error.message}", file, need.line) from None


def _parse(text: str, file: str, first_line: int, options: ReadOptions) -> list[Function]:
    if is_disassembly(text):
        return read_disassembly(text, file, first_line, options.target)
    if file.endswith(".S") and (found := _PREPROCESSOR_LINE.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise InputError("it needs the C preprocessor; run 'clang -E' on it and give the result", file, line)
    listing = _listing(text, file, first_line, options)
    if listing.raw_words_line is None and not listing.branches_by_number:
        return functions_of(listing, options.target)
    from amdgcn_tools.inputs.expansion import Assembler

    try:
        Assembler(text, file, first_line, options).decode_words(listing)
    except AmdgcnError as error:
        if listing.raw_words_line is None:  # the counts are right, and the CFG reports the branches it loses
            return functions_of(listing, options.target)
        cause = f"its code is written as data words, and {error.message}"
        if listing.descriptors and (functions := functions_of(listing, options.target, code_missing=cause)):
            return functions
        raise type(error)(cause, file, error.line or listing.raw_words_line) from None
    return functions_of(listing, options.target)


def _read_module(text: str, file: str, first_line: int, options: ReadOptions) -> list[Function]:
    functions = _parse(text, file, first_line, options)
    if any(function.name.startswith("_Z") for function in functions):
        from amdgcn_tools.inputs.tools import with_demangled_names

        functions = with_demangled_names(functions)
    if _TRITON_PRODUCER.search(text):
        functions = [replace(function, launch=Launch(is_triton=True)) for function in functions]
    return functions


def read_assembly(
    text: str, file: str, options: ReadOptions, first_line: int = 1
) -> Iterator[Function | AmdgcnError]:
    if cause := why_text_is_not_read(text):
        yield InputError(cause, file)
        return
    counted = 0
    for start, end in _modules(text):
        first_line += text.count("\n", counted, start)
        counted = start
        try:
            yield from _read_module(text[start:end], file, first_line, options)
        except AmdgcnError as error:
            yield error
