"""Findings about code that gives wrong results now and then."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import Finder, Finding, in_callee
from amdgcn_tools.isa.parts import EXEC_PAIR, VCC_PAIR, VECTOR
from amdgcn_tools.isa.registers import M0, SGPRS, members, register_ranges
from amdgcn_tools.isa.waits import wait_text
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.ask import hazards_of
from amdgcn_tools.questions.hazards.excess_findings import excess_waits
from amdgcn_tools.questions.hazards.records import (
    Check,
    Doubt,
    Fault,
    Hazard,
    LastVgprShift,
    MissingWait,
    NegativeAddress,
    Overrun,
    Race,
    SkippedBarrier,
    Unwritten,
)
from amdgcn_tools.show.text import plural

IDS: dict[Check, tuple[str, ...]] = {
    "missing_waits": ("missing-wait",),
    "hazards": ("hazard",),
    "lds_races": ("lds-race", "divergent-barrier"),
    "register_overruns": ("register-overrun", "out-of-bounds", "uninitialized-read"),
}
FAULT_IDS = frozenset(name for names in IDS.values() for name in names)
_SPECIALS = {"vcc": VCC_PAIR, "m0": 1 << M0, "exec": EXEC_PAIR}
_SHOWN_ERRORS = 5
_MAX_NOP_STATES = 16
_DOUBTS = {
    Doubt.LLVM_ONLY: "LLVM guards against that, though no manual asks for it.",
    Doubt.SHIPPED: "Released libraries do the same.",
    Doubt.OLDER_COMPILER: "Older compilers do not wait for that, and nor does this code.",
    Doubt.XNACK: "That matters only with XNACK, which may replay memory instructions.",
    Doubt.STALL: "The wave stalls on the way for long enough, and released libraries rely on that.",
    Doubt.EARLY_SLICE: "That part of the result is written early, and released libraries rely on that.",
    Doubt.LONG_START: "The load has had far more than its usual time, and released libraries rely on that.",
    Doubt.BRANCHES: "That is on a path which the conditions of its branches may rule out.",
    Doubt.CONVENTION: "Compiled callers leave that wait to the function that they call.",
    Doubt.HEAD_START: "The earlier access has a long start, and released libraries rely on that.",
    Doubt.LONG_LEAD: "The read has a long lead from the last barrier, and released libraries rely on that.",
    Doubt.STAGGERED: "Ping-pong loops do that on purpose.",
    Doubt.LAUNCH_MAY_ADD: "The launch may add dynamic LDS.",
    Doubt.ASSUMED_SIZE: "That assumes the largest workgroup that the kernel allows.",
    Doubt.SIDE_FILE: "That size is from a record of the launch, which may be older than the code.",
    Doubt.ROUNDED_UP: "The hardware rounds the amount up far enough.",
    Doubt.UNDEFINED: "A compiler does that for an undefined value.",
    Doubt.UNREAD_CODE: "Code that could not be read may make it safe.",
}
_DIRECTIVES = {
    "VGPRs": "Raise .amdhsa_next_free_vgpr, and .amdhsa_accum_offset if there is one.",
    "AGPRs": "Raise .amdhsa_next_free_vgpr.",
    "SGPRs": "Raise .amdhsa_next_free_sgpr.",
    "bytes of LDS": "Raise .amdhsa_group_segment_fixed_size, or the launch's dynamic LDS.",
    "bytes of arguments": "Check the load's offset, and .amdhsa_kernarg_size.",
}

_Words = tuple[str, str, dict[str, int | str | None]]  # message, advice and evidence


def register_names(registers: int) -> str:
    """`s4, s5, vcc, v[0:3]`."""
    specials = (name for name, own in _SPECIALS.items() if registers & own)
    scalars = (f"s{number}" for number in members(registers & SGPRS))
    return ", ".join([*scalars, *specials, *register_ranges(registers & VECTOR)])


def _named(kernel: Kernel, position: int) -> str:
    item = kernel.function.instructions[position]
    return f"{item.op.mnemonic} at line {item.line}"


def _line(kernel: Kernel, position: int | None) -> int | None:
    return None if position is None else kernel.function.instructions[position].line


def _wait_words(kernel: Kernel, fault: MissingWait, subject: str) -> _Words:
    assert kernel.target is not None
    registers, wait = (
        register_names(fault.registers),
        wait_text(fault.counter, fault.count, kernel.target.generation),
    )
    holder = "a load of the caller's" if fault.earlier is None else _named(kernel, fault.earlier)
    verb = "returns" if fault.action == "returns" else f"{fault.action} {registers}"
    held = (
        "reading it" if fault.holds_source else f"writing {registers if fault.action == 'returns' else 'it'}"
    )
    return (
        f"{subject} {verb} while {holder} may still be {held}.",
        f"Put '{wait}' before it.",
        {
            "register": registers,
            "earlier_line": _line(kernel, fault.earlier),
            "needs": f"{fault.counter.value}({fault.count})",
        },
    )


def _hazard_words(kernel: Kernel, fault: Hazard, subject: str) -> _Words:
    rule, missing = fault.rule, fault.needed - fault.present
    registers = register_names(fault.registers)
    link = f"{_named(kernel, fault.earlier)}{f', through {registers}' if registers else ''}"
    if is_counted := rule.cure in ("s_nop", "v_nop"):
        unit = ("wait state" if rule.cure == "s_nop" else "VALU instruction") + (
            "s" if fault.needed > 1 else ""
        )
        lack = f"it needs {fault.needed} {unit} between them, and has {fault.present}"
        counts = [_MAX_NOP_STATES] * (missing // _MAX_NOP_STATES) + [missing % _MAX_NOP_STATES]
        nops = " and ".join(f"'s_nop {count - 1}'" for count in counts if count)
        cure = nops if rule.cure == "s_nop" else f"{missing} x 'v_nop'"
    else:
        lack, cure = "the hardware does not keep the two apart", rule.cure
    return (
        f"{subject} comes too soon after {link}: {lack} (rule {rule.name}).",
        f"Put {cure} before it.",
        {
            "rule": rule.name,
            "register": registers or None,
            "earlier_line": _line(kernel, fault.earlier),
            "wait_states_needed": fault.needed if is_counted else None,
            "wait_states_present": fault.present if is_counted else None,
            "source": rule.source,
        },
    )


def _race_words(kernel: Kernel, fault: Race, subject: str) -> _Words:
    assert kernel.target is not None
    wait = fault.wait and f"'{wait_text(*fault.wait, kernel.target.generation)}'"
    (earlier_wave, wave), (first, last) = fault.waves, fault.span_bytes
    if earlier_wave == wave:
        gap, cure = "a wave does not wait for its own copy", f"{wait} before it"
    elif fault.barrier is None and fault.lag:
        gap = f"wave {earlier_wave} runs {plural(fault.lag, 'barrier')} behind, so too few lie between them"
        cure = f"{wait + ' and ' if wait else ''}another barrier between them"
    elif fault.barrier is None:
        gap, cure = "no barrier lies between them", f"{wait + ' and ' if wait else ''}a barrier between them"
    else:
        line = _line(kernel, fault.barrier)
        gap, cure = f"it may still be in flight at the barrier of line {line}", f"{wait} before that barrier"
    return (
        f"{subject} in wave {wave} can overtake {_named(kernel, fault.earlier)} in wave {earlier_wave}, "
        f"within LDS bytes {first} to {last}: {gap}.",
        f"Put {cure}.",
        {
            "earlier_line": _line(kernel, fault.earlier),
            "barrier_line": _line(kernel, fault.barrier),
            "needs": fault.wait and f"{fault.wait[0].value}({fault.wait[1]})",
            "first_byte": first,
            "last_byte": last,
        },
    )


def _barrier_words(kernel: Kernel, fault: SkippedBarrier, subject: str) -> _Words:
    skipping, waiting = fault.waves
    write, read = fault.accesses or (None, None)
    outcome = "From there on, the two meet at different barriers."
    if write is not None and read is not None:
        outcome = (
            f"After it, {_named(kernel, read)} reads what wave {skipping} stores at line "
            f"{_line(kernel, write)}, which HIP and OpenCL leave undefined."
        )
    return (
        f"Wave {waiting} waits at this {subject}, and wave {skipping} skips it. {outcome}",
        "Move the barrier out of the branch.",
        {"skipping_wave": skipping, "write_line": _line(kernel, write), "read_line": _line(kernel, read)},
    )


def _shift_words(fault: LastVgprShift, subject: str) -> _Words:
    register = register_names(fault.registers)
    return (
        f"{subject} takes its amount from {register}, the wave's last VGPR, which this GPU misreads "
        "(rule shift-by-last-vgpr).",
        "Keep the amount in another register, or raise .amdhsa_next_free_vgpr.",
        {"rule": "shift-by-last-vgpr", "register": register, "source": "LLVM"},
    )


def _negative_words(fault: NegativeAddress, subject: str) -> _Words:
    return (
        f"{subject} uses the LDS address {fault.address_bytes:,}, where a read gives 0 and a write is lost.",
        "Check how the address is computed.",
        {"address": fault.address_bytes},
    )


def _overrun_words(fault: Overrun, subject: str) -> _Words:
    return (
        f"{subject} goes past the {fault.declared:,} {fault.resource} that the kernel has; "
        f"the code needs at least {fault.needed:,}.",
        _DIRECTIVES[fault.resource],
        {"resource": fault.resource, "declared": fault.declared, "needed": fault.needed},
    )


def _unwritten_words(fault: Unwritten, subject: str) -> _Words:
    registers = register_names(fault.registers)
    if fault.is_address:
        return (
            f"{subject} takes its address from {registers}, which no path has written.",
            "Check the register's number, and that the descriptor asks for what the kernel starts with.",
            {"register": registers},
        )
    return (
        f"{subject} reads {registers}, which no path has written.",
        "If the value matters, check the register's number.",
        {"register": registers},
    )


def fault_finding(kernel: Kernel, fault: Fault) -> Finding:
    item = kernel.function.instructions[fault.position]
    subject, name = item.op.mnemonic, IDS[fault.check][0]
    match fault:
        case MissingWait():
            words = _wait_words(kernel, fault, subject)
        case Hazard():
            words = _hazard_words(kernel, fault, subject)
        case Race():
            words = _race_words(kernel, fault, subject)
        case SkippedBarrier():
            name, words = "divergent-barrier", _barrier_words(kernel, fault, subject)
        case LastVgprShift():
            words = _shift_words(fault, subject)
        case NegativeAddress():
            name, words = "out-of-bounds", _negative_words(fault, subject)
        case Overrun():
            name = "out-of-bounds" if fault.resource == "bytes of arguments" else name
            words = _overrun_words(fault, subject)
        case _:
            assert isinstance(fault, Unwritten)
            name = "uninitialized-read" if fault.is_address else name
            words = _unwritten_words(fault, subject)
    message, advice, evidence = words
    if fault.doubt:
        return Finding(name, "note", f"{message} {_DOUBTS[fault.doubt]}", advice, evidence, item)
    return Finding(name, "error", message, advice, evidence, item)


def all_findings(kernel: Kernel) -> list[Finding]:
    """Those of the callees too. Errors come first, and each kind in file order."""
    found = [fault_finding(kernel, fault) for fault in hazards_of(kernel).faults]
    for callee in kernel.callees().entered:
        found += [in_callee(callee, fault_finding(callee, fault)) for fault in hazards_of(callee).faults]
    found += excess_waits(kernel)
    return sorted(found, key=lambda finding: finding.severity != "error")


def _first_faults(check: Check, kernel: Kernel) -> Iterator[Finding]:
    for is_error, most in ((True, _SHOWN_ERRORS), (False, 1)):
        own = [
            each
            for each in hazards_of(kernel).faults
            if each.check == check and (each.doubt is None) == is_error
        ]
        shown = [fault_finding(kernel, fault) for fault in own[:most]]
        if (rest := len(own) - most) > 0:
            shown[-1] = replace(shown[-1], advice=f"{shown[-1].advice} 'amdgcn hazards' lists {rest:,} more.")
        yield from shown


def _unchecked(check: Check, kernel: Kernel) -> Unknown | None:
    return hazards_of(kernel).unchecked.get(check)


_FAULT_FINDERS = tuple(
    Finder(
        partial(_first_faults, check),
        rank,
        ids=names,
        worst="error",
        unchecked=partial(_unchecked, check),
        looks_into_callees=True,
    )
    for rank, (check, names) in enumerate(IDS.items(), 1)
)
FINDERS = (*_FAULT_FINDERS, Finder(excess_waits, rank=105, ids=("excess-wait",), worst="note"))
