"""Assembly text to functions, each with its descriptor and metadata."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import PurePath

from amdgcn_tools.errors import InputError
from amdgcn_tools.isa.control import Flow, branch_label, flow, is_padding
from amdgcn_tools.isa.opcodes import has_known_prefix, touches_lds
from amdgcn_tools.model import Descriptor, Function, Instruction, Operand, Symbol
from amdgcn_tools.parse.expressions import resource_functions, settle, substitute
from amdgcn_tools.parse.listing import Label, Listing
from amdgcn_tools.parse.statements import parse_statement
from amdgcn_tools.targets import TARGETS, processor_name

_DESCRIPTOR_FIELDS = frozenset(field.name for field in fields(Descriptor))
_SAVE_AGAIN = "save or copy it again, whole"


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
        return None
    values = {"reserve_xnack_mask": 0 if "xnack-" in listing.target_id else 1} | listing.descriptors[name]
    return Descriptor(
        **{key: formulas.count(value) for key, value in values.items() if key in _DESCRIPTOR_FIELDS}
    )


def _entry_labels(listing: Listing) -> list[Label]:
    names = (listing.function_names | listing.descriptors.keys()) or listing.global_names
    entries = [label for label in listing.labels if label.name in names]
    leading = listing.instructions[: entries[0].position if entries else None]
    if not all(is_padding(instruction.op.mnemonic) for instruction in leading):
        # A snippet. It takes the name of the label that opens it, or else of its file.
        opening = [label for label in listing.labels if label.position == 0 and label.name[:2] != ".L"]
        first_line = min(item.line for item in (leading[0], *listing.labels[:1]))
        entries.insert(0, Label(opening[0].name if opening else PurePath(listing.file).stem, 0, first_line))
    seen: set[str] = set()
    for entry in entries:
        if entry.name in seen:
            message = f"{entry.name} is defined twice; keep each compiler output in a file of its own"
            raise InputError(message, listing.file, entry.line)
        seen.add(entry.name)
    return entries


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


def _check_whole(listing: Listing, name: str, code: list[Instruction], all_labels: set[str]) -> None:
    last = next((item for item in reversed(code) if not is_padding(item.op.mnemonic)), None)
    # A compiled function may end in a trap or a call that never returns; its .size shows that it is whole.
    if name not in listing.sized_names and not (last and flow(last.op.mnemonic).ends_path):
        message = f"{name} is cut off: its code stops with no s_endpgm; {_SAVE_AGAIN}"
        raise InputError(message, listing.file, last.line if last else listing.last_line)
    for instruction in code:
        if instruction.op.mnemonic.startswith(("s_branch", "s_cbranch")):
            label = branch_label(instruction.op)
            if label is not None and label not in all_labels:
                message = (
                    f"{name} is cut off: it branches to {label}, which is not in the file; {_SAVE_AGAIN}"
                )
                raise InputError(message, listing.file, instruction.line)


def _file_problems(listing: Listing, entries: list[Label]) -> list[InputError]:
    names = {entry.name for entry in entries}
    for name in (*listing.descriptors, *(listing.metadata.kernels if listing.metadata else ())):
        if name not in names:
            message = f"kernel {name} is declared but has no code here; if the file is cut off, {_SAVE_AGAIN}"
            return [InputError(message, listing.file, listing.last_line)]
    # LLVM ends every HSA file with metadata. Without it, later kernels may be missing as well.
    from_llvm = any(label.name.startswith((".Lfunc_begin", ".Lfunc_end")) for label in listing.labels)
    if (
        (from_llvm or listing.has_compiler_comments)
        and "amdhsa" in listing.target_id
        and not listing.metadata
    ):
        return [
            InputError(
                f"the file is cut off before its metadata; {_SAVE_AGAIN}", listing.file, listing.last_line
            )
        ]
    return []


def parse_assembly(
    text: str,
    file: str,
    *,
    first_line: int = 1,
    target: str | None = None,
    symbols: Mapping[str, int] | None = None,
) -> list[Function]:
    """The functions of one assembly file, in order. `target` stands in where the text names none."""
    listing = Listing(text, file, first_line, symbols or {})
    if not any(has_known_prefix(instruction.op.mnemonic) for instruction in listing.instructions):
        if listing.target_id and listing.metadata and not listing.metadata.kernels and not listing.problems:
            return []
        if listing.target_id or listing.descriptors:
            raise InputError(f"it has no instructions; if it is cut off, {_SAVE_AGAIN}", file)
        raise InputError(
            "it has no AMDGCN instructions; give AMDGCN assembly, a Triton dump or a code object", file
        )
    target = processor_name(listing.target_id) or (listing.metadata and listing.metadata.target) or target
    formulas = _Formulas(listing, target)
    _name_numeric_labels(listing)
    entries = _entry_labels(listing)
    all_labels = {label.name for label in listing.labels}
    label_lines = [label.line for label in listing.labels]
    comment_lines = [line for line, _ in listing.occupancy_comments]
    file_problems = _file_problems(listing, entries)
    functions = []
    for entry, following in zip(entries, [*entries[1:], None], strict=True):
        end_line = following.line if following else listing.last_line + 1
        code = listing.instructions[entry.position : following and following.position]
        _check_whole(listing, entry.name, code, all_labels)
        labels = listing.labels[bisect_left(label_lines, entry.line) : bisect_left(label_lines, end_line)]
        comments = listing.occupancy_comments[
            bisect_left(comment_lines, entry.line) : bisect_left(comment_lines, end_line)
        ]
        descriptor = _descriptor(listing, entry.name, formulas)
        metadata = listing.metadata and listing.metadata.kernels.get(entry.name)
        # A bad line outside this function's code may be part of its descriptor, so only other code is spared.
        problems = [p for p in listing.problems if not _is_in_other_code(listing, p, entry.line, end_line)]
        functions.append(
            Function(
                name=entry.name,
                file=file,
                line=entry.line,
                instructions=tuple(code),
                labels={label.name: label.position - entry.position for label in labels},
                is_kernel=bool(descriptor or metadata) or _ends_the_wave(listing, code),
                target=target,
                descriptor=descriptor,
                metadata=metadata,
                compiler_occupancy=formulas.comment(comments[0][1]) if comments else None,
                problems=(*problems, *file_problems),
            )
        )
    return with_callee_facts(functions)


def _is_in_other_code(listing: Listing, problem: InputError, first_line: int, end_line: int) -> bool:
    return (
        problem.line in listing.unparsed_instruction_lines
        and not first_line <= (problem.line or 0) < end_line
    )


def _ends_the_wave(listing: Listing, code: list[Instruction]) -> bool:
    """Whether a function with no descriptor is a kernel all the same, as in a snippet."""
    if listing.metadata and listing.descriptors:
        return False
    return any(flow(instruction.op.mnemonic) is Flow.END for instruction in code)


def with_callee_facts(functions: list[Function]) -> list[Function]:
    """Tell the kernels of one file whether its device functions touch LDS."""
    callees = [function for function in functions if not function.is_kernel]
    if any(touches_lds(instruction.op) for callee in callees for instruction in callee.instructions):
        return [replace(function, callees_use_lds=True) for function in functions]
    return functions
