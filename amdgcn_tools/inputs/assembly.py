"""Text that is not a log, to functions: assembly as it stands, assembly to expand, or a disassembly."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError, InputError, ToolError, UsageError
from amdgcn_tools.inputs.formats import (
    holds_code,
    is_declared,
    is_diff,
    is_one_module,
    why_text_is_not_read,
    without_tail,
)
from amdgcn_tools.inputs.forms import FORMS, OF_ONE_MODULE, Form
from amdgcn_tools.inputs.items import Deferred, Item, changed, resolved
from amdgcn_tools.inputs.objdump import is_disassembly, read_disassembly
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.limits import MAX_ASSEMBLY_LINES
from amdgcn_tools.model import Function
from amdgcn_tools.parse.assembly import functions_of, read_listing
from amdgcn_tools.parse.inlining import with_callers
from amdgcn_tools.parse.listing import CutOffError, Listing, NeedsAssemblerError

_PREPROCESSOR_WORD = re.compile(r"#[ \t]*+(?:define|include|if|ifdef|ifndef)\b")
# To the assembler `#` opens a comment, so in a file that is not named `.S`, `# if it is odd` is one.
_NO_COMMENT = re.compile(
    r"""#(?:[ \t]*+(?:include[ \t]*+["<]|ifn?def[ \t]++\w++$)|if(?:n?def)?\b)""", re.MULTILINE
)
_TRITON_PRODUCER = re.compile(r'\.asciz\s++"triton"')
_MIN_CHARS_TO_DEFER = 400_000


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


def _whole(text: str, file: str, first_line: int, options: ReadOptions) -> list[Item]:
    try:
        return list(_parse(text, file, first_line, options))
    except AmdgcnError as error:
        return [error]


def _demangled(names: list[str]) -> dict[str, str]:
    if not any(name.startswith(("_Z", "__omp_offloading_")) for name in names):
        return {}
    from amdgcn_tools.inputs.tools import demangle

    return demangle(tuple(names))


def _kernel_by_kernel(
    text: str, file: str, first_line: int, options: ReadOptions
) -> tuple[list[Item | Deferred], dict[str, str]] | None:
    """The functions of a large file from a compiler, and their C++ names. None for any other text."""
    if len(text) < _MIN_CHARS_TO_DEFER:
        return None
    from amdgcn_tools.parse.modules import KernelText, Module

    module = Module(text, file, first_line, options.symbols)
    if not module.kernels:
        return None
    whole = cache(partial(_whole, text, file, first_line, options))

    def read(kernel: KernelText) -> list[Item]:
        if function := module.read(kernel, options.target):
            return [function]
        lines = range(kernel.line, kernel.line + kernel.size_lines)
        return [item for item in whole() if not isinstance(item, Function) or item.line in lines]

    names = _demangled([each.name for each in module.kernels] + [each.name for each in module.functions])
    items: dict[int, Item | Deferred] = {function.line: function for function in module.functions}
    for kernel in module.kernels:
        if options.selects is None or options.selects(kernel.name, names.get(kernel.name)):
            items[kernel.line] = Deferred(kernel.size_lines, partial(read, kernel))
    return [items[line] for line in sorted(items)], names


def _unseen_problems(functions: list[Function], text: str, options: ReadOptions) -> Iterator[InputError]:
    """A command may show none of the functions that carry a problem, while a kernel is lost through it."""
    has_kernel = any(function.is_kernel for function in functions)
    for function in functions:
        is_shown = options.selects is None or options.selects(function.name, function.demangled_name)
        if not has_kernel:
            yield from function.problems
        elif function.problems and (not is_shown or (function.is_partial and is_declared(text))):
            yield from (problem for problem in function.problems if isinstance(problem, CutOffError))


def _with_names(names: dict[str, str], is_triton: bool, function: Function) -> Function:
    if not (names or is_triton):
        return function
    build = replace(function.build, is_triton=is_triton)
    return replace(function, demangled_name=names.get(function.name), build=build)


def _preprocessor_line(text: str, file: str) -> int | None:
    """Counted from 0."""
    searched = 0
    for found in (_PREPROCESSOR_WORD if file.endswith(".S") else _NO_COMMENT).finditer(text):
        start = text.rfind("\n", searched, found.start()) + 1
        if (start or not searched) and not text[start : found.start()].strip():
            return text.count("\n", 0, start)
        searched = found.end()
    return None


def _read_module(text: str, file: str, first_line: int, options: ReadOptions) -> Iterator[Item | Deferred]:
    if cause := why_text_is_not_read(text):
        yield InputError(cause, file, first_line if first_line > 1 else None)
        return
    if (line := _preprocessor_line(text, file)) is not None:
        message = (
            "it needs the C preprocessor; run 'clang -E -x assembler-with-cpp' on it and give the result"
        )
        yield InputError(message, file, first_line + line)
        return
    text = with_callers(text)
    if deferred := _kernel_by_kernel(text, file, first_line, options):
        items, names = deferred
    else:
        items = list(_whole(text, file, first_line, options))
        names = _demangled([item.name for item in items if isinstance(item, Function)])
    items = list(changed(items, partial(_with_names, names, _TRITON_PRODUCER.search(text) is not None)))
    yield from items
    if not deferred:
        functions = [item for item in items if isinstance(item, Function)]
        yield from dict.fromkeys(_unseen_problems(functions, text, options))


def _read_forms(
    text: str, file: str, line: int, options: ReadOptions, forms: Sequence[Form]
) -> Iterator[Item | Deferred]:
    """What the first form finds and what it leaves, each through the other forms."""
    text = without_tail(text)
    if not forms:
        yield from _read_module(text, file, line, options)
        return
    done = counted = 0

    def read(start: int, part: str) -> Iterator[Item | Deferred]:
        nonlocal counted, line
        line += text.count("\n", counted, start)
        counted = start
        return _read_forms(part, file, line, options, forms[1:])

    for start, end, excerpt, change in forms[0].excerpts(text):
        if holds_code(before := text[done:start]):
            yield from read(done, before)
        yield from changed(read(start, excerpt), change) if change else read(start, excerpt)
        done = end
    if not done or holds_code(text[done:]):
        yield from read(done, text[done:])


def read_lazily(text: str, file: str, options: ReadOptions, first_line: int) -> Iterator[Item | Deferred]:
    if len(text) > MAX_ASSEMBLY_LINES and text.count("\n") > MAX_ASSEMBLY_LINES:
        return iter([InputError(f"assembly is limited to {MAX_ASSEMBLY_LINES:,} lines; split it", file)])
    if is_diff(text):
        message = "it is a diff, not a listing; give both builds to 'amdgcn diff OLD NEW'"
        return iter([InputError(message, file)])
    if is_one_module(text):
        return _read_forms(text, file, first_line, options, OF_ONE_MODULE)
    if " \n" in text:  # a terminal pads the lines that are copied from it
        text = "\n".join(map(str.rstrip, text.split("\n")))
    return _read_forms(text, file, first_line, options, FORMS)


def read_assembly(text: str, file: str, options: ReadOptions, first_line: int = 1) -> Iterator[Item]:
    return resolved(read_lazily(text, file, options, first_line))
