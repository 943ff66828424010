"""Assembly text to functions, each with its descriptor and metadata."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from pathlib import PurePath

from msgspec.structs import replace

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.control import DIRECT_BRANCHES, GET_PC, Flow, branch_label, flow, is_padding
from amdgcn_tools.isa.opcodes import has_known_prefix
from amdgcn_tools.model import BuildFacts, Descriptor, Function, Instruction, Operand, ProgramData, Symbol
from amdgcn_tools.parse.comments import without_block_comments
from amdgcn_tools.parse.expressions import resource_functions, settle, substitute
from amdgcn_tools.parse.listing import LOCAL_LABEL, SAVE_AGAIN, CutOffError, Label, Listing
from amdgcn_tools.parse.statements import parse_statement
from amdgcn_tools.targets import TARGETS, processor_name

NOT_AMDGCN = "it has no AMDGCN instructions; give AMDGCN assembly, a Triton dump or a code object"

_DESCRIPTOR_FIELDS = frozenset(Descriptor.__struct_fields__)
_BLOCK_CHARS = 1 << 20
# Other listings are brought to LLVM's form line for line. This parts the statements that one line becomes.
SAME_LINE = "\x1e"


class _Formulas:
    """Evaluates what LLVM leaves as formulas, whose symbols it defines further down."""

    def __init__(self, listing: Listing, target: str | None) -> None:
        self._functions = resource_functions(TARGETS.get(target or ""))
        try:
            self._symbols = settle(listing.pending_symbols, listing.symbols, self._functions)
        except InputError as error:
            raise InputError(f"a .set line is wrong: {error.message}", listing.file) from None

    def count(self, formula: Operand) -> int | None:
        try:
            value = substitute(formula, self._symbols, self._functions)
        except InputError:
            return None
        return value if isinstance(value, int) and 0 <= value < 1 << 32 else None

    def comment(self, text: str) -> int | None:
        try:
            op = parse_statement("occupancy " + text.strip()).op
        except InputError:
            return None
        return self.count(op.operands[0]) if op and op.operands else None


def _descriptor(listing: Listing, name: str, formulas: _Formulas) -> Descriptor | None:
    if name not in listing.descriptors:
        return listing.metadata.descriptors.get(name) if listing.metadata else None
    values = {"reserve_xnack_mask": 0 if "xnack-" in listing.target_id else 1} | listing.descriptors[name]
    return Descriptor(
        **{key: formulas.count(value) for key, value in values.items() if key in _DESCRIPTOR_FIELDS}
    )


def _label_code_after_ends(listing: Listing, declared: Set[str]) -> None:
    """What follows the `.size` of a function is not its code, but perhaps a snippet that was appended."""
    starts = {label.position for label in listing.labels if label.name in declared}
    for _, position, line in listing.ends:
        following = listing.instructions[position : position + 1]
        if following and position not in starts and not is_padding(following[0].op.mnemonic):
            starts.add(position)
            name = f"{PurePath(listing.file).stem}:{following[0].line}"
            index = bisect_right(listing.labels, (position, line), key=lambda label: label[1:])
            listing.labels.insert(index, Label(name, position, following[0].line))
            listing.global_names.add(name)


def _undeclared_entries(listing: Listing, declared: Set[str]) -> Iterator[str]:
    """Labels that nothing can reach from the code before them, as when directives are filtered out."""
    candidates = [
        label
        for label in listing.labels
        if 0 < label.position < len(listing.instructions)
        and label.name not in declared
        and (label.name in listing.global_names or not (declared or LOCAL_LABEL.match(label.name)))
    ]
    positions = {label.name: label.position for label in listing.labels} if candidates else {}
    start = reach = 0
    for name, position, _ in candidates:
        before = listing.instructions[start:position]
        reach = max([reach, *(positions.get(label, 0) for _, label in _needed_labels(before))])
        last = _last_real(before)
        start = position
        if reach < position and last and flow(last.op.mnemonic) in (Flow.END, Flow.INDIRECT):
            yield name


def _entries(listing: Listing) -> list[int]:
    """The index in `listing.labels` of each function's label. A snippet that has none gains one."""
    declared = listing.function_names | listing.descriptors.keys()
    names = (declared | (listing.metadata.kernels.keys() if listing.metadata else set())) or set(
        listing.global_names
    )
    _label_code_after_ends(listing, names)
    undeclared = set(_undeclared_entries(listing, names))
    first = next((label.position for label in listing.labels if label.name in names), None)
    leading = listing.instructions[:first]
    if not all(is_padding(instruction.op.mnemonic) for instruction in leading):
        # It takes the name of the label that opens it, or else of its file.
        opening = [each for each in listing.labels if each.position == 0 and not LOCAL_LABEL.match(each.name)]
        if not opening:
            opening = [Label(PurePath(listing.file).stem, 0, leading[0].line)]
            listing.labels.insert(0, opening[0])
        names = names | {opening[0].name}
    names = names | undeclared
    found: dict[str, int] = {}
    for index, label in enumerate(listing.labels):
        if label.name in names and found.setdefault(label.name, index) != index:
            message = f"{label.name} is defined twice; keep each kernel in a file of its own"
            raise InputError(message, listing.file, label.line)
    return list(found.values())


def _name_numeric_labels(listing: Listing) -> None:
    """Give each `1:` a name of its own, and point `1b` and `1f` at the right one."""
    places: dict[str, list[int]] = {}
    for index, label in enumerate(listing.labels):
        if label.name.isdigit():
            listing.labels[index] = label._replace(name=f"{label.name}@{label.position}")
            places.setdefault(label.name, []).append(label.position)
    for position, instruction in enumerate(listing.instructions if places else ()):
        found = re.fullmatch(r"(\d+)([bf])", branch_label(instruction.op) or "")
        if found and found[1] in places:
            nearest = bisect_right(places[found[1]], position) - (found[2] == "b")
            if 0 <= nearest < len(places[found[1]]):
                target = Symbol(f"{found[1]}@{places[found[1]][nearest]}")
                op = replace(instruction.op, operands=(*instruction.op.operands[:-1], target))
                listing.instructions[position] = instruction._replace(op=op)


def _needed_labels(code: Sequence[Instruction]) -> Iterator[tuple[Instruction, str]]:
    """The labels of branches, and of the addresses that Tensile builds for long branches and subroutines."""
    follows_get_pc = False
    for instruction in code:
        op = instruction.op
        if op.mnemonic.startswith(DIRECT_BRANCHES) and (label := branch_label(op)):
            yield instruction, label
        elif follows_get_pc and op.mnemonic == "s_add_i32":
            yield from ((instruction, item.name) for item in op.operands[1:2] if isinstance(item, Symbol))
        follows_get_pc = op.mnemonic in GET_PC


def _last_real(code: Sequence[Instruction]) -> Instruction | None:
    return next((item for item in reversed(code) if not is_padding(item.op.mnemonic)), None)


def _missing_part(listing: Listing, function: Function, all_labels: Set[str]) -> InputError | None:
    code, end = function.instructions, len(function.instructions)
    last = _last_real(code)
    has_exit = function.positions(lambda name: flow(name) in (Flow.END, Flow.INDIRECT))
    cause, line = "its code stops with no s_endpgm", last.line if last else listing.last_line
    if last and has_exit and flow(last.op.mnemonic).ends_path:
        lost = (
            (f"it branches to {label}, whose code is not in the file", instruction.line)
            for instruction, label in _needed_labels(code)
            if label not in all_labels or function.labels.get(label) == end
        )
        cause, line = next(lost, ("", 0))
    message = f"{function.name} is partial or cut off: {cause}; give all of it to have it checked"
    return CutOffError(message, listing.file, line) if cause else None


def _marked_if_partial(listing: Listing, function: Function, all_labels: Set[str]) -> Function:
    problem = _missing_part(listing, function, all_labels)
    if problem is None:
        return function
    return replace(
        function,
        is_kernel=function.is_kernel or not (listing.metadata and listing.descriptors),
        is_partial=True,
        code_missing=None if function.instructions else "the file is cut off before its code",
        problems=(problem, *(each for each in function.problems if not isinstance(each, CutOffError))),
    )


def _file_problems(listing: Listing, names: set[str]) -> list[InputError]:
    declared = [*listing.descriptors, *(listing.metadata.kernels if listing.metadata else ())]
    missing = [name for name in declared if name not in names]
    # LLVM spells out every field of a descriptor, and ends every HSA file with metadata.
    is_spelt_out = all("exception_int_div_zero" in each for each in listing.descriptors.values())
    if missing:
        cause = f"kernel {missing[0]} is declared but has no code here; if the file is cut off,"
    elif (
        listing.has_llvm_marks and is_spelt_out and "amdhsa" in listing.target_id and listing.open_modules > 0
    ):
        cause = "the file is cut off before its metadata;"
    else:
        return []
    return [CutOffError(f"{cause} {SAVE_AGAIN}", listing.file, listing.last_line)]


def parted(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((number, part) for number, line in lines for part in line.split(SAME_LINE))


def numbered_lines(text: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Without block comments. A list of all the lines would take several times the memory of the text."""
    text = without_block_comments(text).rstrip()

    def blocks() -> Iterator[list[str]]:
        start = 0
        while (end := text.find("\n", start + _BLOCK_CHARS)) >= 0:
            yield text[start:end].split("\n")
            start = end + 1
        yield text[start:].split("\n")

    lines = enumerate(chain.from_iterable(blocks()), first_line)
    return parted(lines) if SAME_LINE in text else lines


def read_listing(text: str, file: str, first_line: int, symbols: Mapping[str, int]) -> Listing:
    """Raises NeedsAssemblerError if the text has to be expanded first."""
    return Listing(numbered_lines(text, first_line), file, symbols)


def target_of(listing: Listing) -> str | None:
    return processor_name(listing.target_id) or (listing.metadata.target if listing.metadata else None)


def _has_code(listing: Listing) -> bool:
    if any(has_known_prefix(instruction.op.mnemonic) for instruction in listing.instructions):
        return True
    if listing.target_id and listing.metadata and not listing.metadata.kernels and not listing.problems:
        return False  # hipcc leaves such a file for a source with no kernel
    if listing.target_id or listing.descriptors:
        raise InputError(f"it has no instructions; if it is cut off, {SAVE_AGAIN}", listing.file)
    raise InputError(NOT_AMDGCN, listing.file)


def functions_of(listing: Listing, target: str | None, code_missing: str | None = None) -> list[Function]:
    """Cut a listing into functions. With `code_missing`, they have their resources and no instructions."""
    if not (code_missing or _has_code(listing)):
        return []
    target = target_of(listing) or target
    formulas = _Formulas(listing, target)
    _name_numeric_labels(listing)
    entries = _entries(listing)
    all_labels = {label.name for label in listing.labels}
    file_problems = _file_problems(listing, {listing.labels[index].name for index in entries})
    comment_positions = [*listing.occupancy_comments, len(listing.instructions) + 1]
    unparsed = listing.unparsed_instructions
    data, functions = ProgramData(tuple(listing.data_lines)), []
    for index, following in zip(entries, [*entries[1:], None], strict=False):
        name, start, line = listing.labels[index]
        end = len(listing.instructions) if following is None else listing.labels[following].position
        code = [] if code_missing else listing.instructions[start:end]
        descriptor = _descriptor(listing, name, formulas)
        metadata = listing.metadata.kernels.get(name) if listing.metadata else None
        comment = comment_positions[bisect_left(comment_positions, start + 1, hi=len(comment_positions) - 1)]
        # A bad line outside this function's code may be part of its descriptor, so only other code is spared.
        problems = [p for p in listing.problems if p not in unparsed or start <= unparsed[p] < end]
        function = Function(
            name=name,
            file=listing.file,
            line=line,
            instructions=tuple(code),
            labels={}
            if code_missing
            else {label.name: label.position - start for label in listing.labels[index:following]},
            is_kernel=bool(descriptor or metadata or code_missing) or _ends_the_wave(listing, code),
            target=target,
            descriptor=descriptor,
            metadata=metadata,
            build=BuildFacts(is_graphics=True)
            if listing.metadata and name in listing.metadata.graphics
            else BuildFacts(),
            compiler_occupancy=formulas.comment(listing.occupancy_comments[comment])
            if comment <= end
            else None,
            data=data,
            code_missing=code_missing,
            is_partial=any(isinstance(problem, CutOffError) for problem in problems),
            problems=(*problems, *file_problems),
        )
        # A compiled function may end in a trap or a call that never returns; its .size shows it is whole.
        if not (code_missing or name in listing.sized_names):
            function = _marked_if_partial(listing, function, all_labels)
        functions.append(function)
    return with_callee_facts(functions)


def _ends_the_wave(listing: Listing, code: list[Instruction]) -> bool:
    """Whether a function with no descriptor is a kernel all the same, as in a snippet."""
    if listing.metadata and listing.descriptors:
        return False
    return any(flow(instruction.op.mnemonic) is Flow.END for instruction in code)


def with_callee_facts(functions: list[Function]) -> list[Function]:
    """Give each function the device functions of its file, which it may call."""
    if all(function.is_kernel for function in functions):
        return functions
    callables: dict[str, Function] = {}
    linked = [replace(function, callables=callables) for function in functions]
    callables.update((function.name, function) for function in linked if not function.is_kernel)
    return linked
