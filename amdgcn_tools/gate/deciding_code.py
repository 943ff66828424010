"""Digests of the code that decides a figure. A diff passes an unknown figure only if they are the same."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from amdgcn_tools.flow.address_forms import Forms, digest
from amdgcn_tools.flow.calls import callee_names
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.families import families
from amdgcn_tools.isa.opcodes import base_mnemonic, flat_positions, lds_positions
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Operation
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.memory.ask import memory_of


def _patterns(kernel: Kernel, positions: Iterable[int], *, by_width: bool = True) -> list[str]:
    """What sets one lane's address apart from another's. Unrolling repeats it, so each counts once."""
    forms, found = Forms(kernel.function, kernel.reaching), set()
    for position in positions:
        described = describe(kernel.function.instructions[position].op)
        terms = sorted(forms.of(position, described.roles.address).items())
        kind = described.memory and (described.memory.action, by_width and described.memory.width_bytes)
        found.add(repr((kind, [each for each in terms if each[0].varies])))
    return sorted(found)


def _lds_event(op: Operation) -> str | None:
    memory = describe(op).memory
    if memory and (memory.space == "lds" or memory.action == "load_to_lds"):
        return memory.action
    return "barrier" if "barrier" in families(op) else None


def _own_code(kernel: Kernel, figure: str, is_callee: bool) -> Sequence[object]:
    function = kernel.function
    if figure == "bank_conflicts":
        accesses = () if is_callee else banks_of(kernel).accesses
        known = {each.position for each in accesses if each.conflict_cycles is not None}
        flat = flat_positions(function) if is_callee or kernel.makes_flat_lds_pointer else []
        return _patterns(kernel, (at for at in (*lds_positions(function), *flat) if at not in known))
    if figure == "cache_lines":
        traffic = () if is_callee else memory_of(kernel).accesses
        known = {each.position for each in traffic if each.cache_lines is not None}
        return _patterns(kernel, (at for at in memory_of(kernel).blanks if at not in known), by_width=False)
    if figure == "lds_races":
        events = filter(None, (_lds_event(each.op) for each in function.instructions))
        order = [event for event, _ in groupby(events)]
        return [order, *_patterns(kernel, lds_positions(function))]
    # Where a callee is missing, the errors of the code at hand are counted, and compared as a bound.
    if figure in ("missing_waits", "hazards") and not is_callee and not kernel.callees().unknown:
        return [[base_mnemonic(each.op.mnemonic) for each in function.instructions]]
    return []


def _unseen_callees(kernel: Kernel) -> list[str]:
    named = callee_names(kernel.function, kernel.cfg, lambda: kernel.reaching) if kernel.call_sites else {}
    return sorted({str(name) for at in named if kernel.call_sites[at].unknown for name in named[at]})


def _digests(kernel: Kernel, figure: str) -> list[str]:
    functions = (kernel, *kernel.callees().entered)
    parts = ((*_own_code(each, figure, each is not kernel), *_unseen_callees(each)) for each in functions)
    return sorted({digest(each) for own in parts for each in own})


def deciding_code(kernel: Kernel) -> dict[str, list[str]]:
    """For each unknown figure of the whole kernel that a diff fails on, a digest of each part."""
    gated = (each for each in figures().values() if each.tolerance is not None and each.scope != "loop")
    measured = {each.name: each.measure(kernel, None) for each in gated}
    return {
        name: _digests(kernel, name) for name, each in measured.items() if each.applies and each.value is None
    }
