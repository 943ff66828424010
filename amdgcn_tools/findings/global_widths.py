"""The finding about global accesses of under 16 bytes a lane, with their likely cause."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from amdgcn_tools.finding import Finder, Finding, Severity, advise, tally, typical, where
from amdgcn_tools.findings.addressing import own_address_arithmetic
from amdgcn_tools.findings.arguments import argument_offsets
from amdgcn_tools.findings.coalescing import (
    DWORD_BYTES,
    LARGE_SHARE,
    judged,
    positions,
    statements,
    streaming_code,
    uncoalesced,
    wave_bytes,
)
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import Unit
from amdgcn_tools.isa.registers import SGPRS, VCC
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.idioms import lane_divisions, lds_copies
from amdgcn_tools.questions.memory.records import GlobalAccess
from amdgcn_tools.questions.operands.records import WIDEST_ACCESS_BYTES
from amdgcn_tools.questions.time.pricing import HotCode, priced

MANY_ACCESSES = 4  # fewer narrow ones are the odd index, bias or scale
_TRITON_DIVISOR = 16  # it compiles a variant for the arguments that are multiples of this
_MAX_NAMED = 3

_Cause = Literal["mask", "alignment", "few elements"]


class _Words(NamedTuple):
    reason: str
    triton: str
    other: str = "Give each thread 16 contiguous, aligned bytes, as with float4."


_WORDS: dict[_Cause, _Words] = {
    "mask": _Words(
        "each element has a mask of its own",
        "Pad the data so that the mask's bound and the strides are multiples of 16, or leave the tail to a "
        "second launch.",
        "Test the bound once for each 16 bytes, move those as one vector such as float4, and leave the tail "
        "to other code.",
    ),
    "alignment": _Words(
        "the compiler cannot prove 16 contiguous, aligned bytes",
        "Pass an inner stride of 1, pad the other strides to multiples of 16, and hint loaded offsets with "
        "tl.multiple_of.",
    ),
    "few elements": _Words(
        "each lane has too few elements",
        "Raise the block size, or lower num_warps, until each lane has 16 bytes.",
    ),
}


def _are_adjacent(kernel: Kernel, group: list[GlobalAccess]) -> bool:
    """Whether each lane's accesses lie side by side, so that together they use their lines better."""
    lines, used_bytes = group[0].cache_lines, group[0].bytes
    if not lines or not used_bytes:
        return False
    return 2 * used_bytes / (lines * group[0].line_bytes) <= (memory_of(kernel).together(group).line_use or 0)


def narrow_accesses(kernel: Kernel, hot: HotCode) -> list[GlobalAccess]:
    """None unless they carry much of the data. Gathers and broadcasts cannot be wider."""
    accesses = judged(kernel, hot)
    excused = set(positions(uncoalesced(kernel, accesses)))
    excused.update(where(kernel, positions(accesses), lambda each: each.memory and each.memory.transposing))
    narrow = [
        each
        for each in accesses
        if each.action in ("load", "store") and not each.is_gather and each.position not in excused
        if (width_bytes := each.width_bytes or 0) < WIDEST_ACCESS_BYTES
        if each.bytes is None or each.bytes > width_bytes
    ]
    # Outside a loop, a dword for each thread is what its author meant, unless Triton was held back.
    is_masked = kernel.function.build.is_triton and any(each.is_masked for each in narrow)
    if hot.loop is None and not is_masked and not _odd_arguments(kernel, narrow):
        narrow = [
            each
            for group in statements(narrow)
            if (group[0].width_bytes or 0) < DWORD_BYTES or _are_adjacent(kernel, group)
            for each in group
        ]
    tiny = [each for each in narrow if (each.width_bytes or 0) < DWORD_BYTES]
    is_all_tiny = len(tiny) == len(accesses) > 1
    is_much = wave_bytes(kernel, narrow) >= LARGE_SHARE * wave_bytes(kernel, accesses)
    return narrow if is_much and (len(narrow) >= MANY_ACCESSES or is_all_tiny) else []


def copies_to_lds(kernel: Kernel, hot: HotCode, narrow: list[GlobalAccess]) -> list[int]:
    """The LDS writes that are narrow only because the loads of their data are."""
    widths_bytes = {each.position: each.width_bytes or 0 for each in narrow if each.is_read}
    return lds_copies(kernel.function, hot.positions, widths_bytes, kernel.assumed_wave_size)


def _likely_cause(kernel: Kernel, hot: HotCode, narrow: list[GlobalAccess]) -> _Cause:
    if max(Counter(each.action for each in narrow).values()) < MANY_ACCESSES and hot.loop is None:
        return "few elements"
    function, wave_size = kernel.function, kernel.assumed_wave_size
    if set(lane_divisions(kernel).quotients).intersection(hot.positions):
        return "alignment"
    if 2 * sum(each.is_masked for each in narrow) <= len(narrow) and not kernel.launch.integers:
        return "alignment"
    # A launch decides the masks, and a row's mask leaves it whole. A test for each element shows the rest.
    valus = where(kernel, hot.positions, lambda each: each.unit is Unit.VALU)
    written = (effects(function.instructions[at].op, wave_size).defs for at in valus)
    tests = sum(bool(defs & (SGPRS | 1 << VCC)) for defs in written)
    return "mask" if 2 * tests >= (sum(each.is_read for each in narrow) or len(narrow)) else "alignment"


def _odd_arguments(kernel: Kernel, narrow: list[GlobalAccess]) -> str:
    """`K=4095 is not a multiple of 16, so `, where a Triton kernel's addresses or masks use such a value."""
    values, metadata = kernel.launch.integers, kernel.function.metadata
    given = {
        argument.offset_bytes: f"{argument.name or f'argument {place}'}={value}"
        for place, argument in enumerate(
            metadata.args if metadata and kernel.function.build.is_triton else ()
        )
        if (value := values.get(place, 0)) % _TRITON_DIVISOR
    }
    used = argument_offsets(kernel, positions(narrow)) if given else ()
    odd = [words for offset_bytes, words in given.items() if offset_bytes in used]
    verb = "is not a multiple" if len(odd) == 1 else "are not multiples"
    return f"{', '.join(odd[:_MAX_NAMED])} {verb} of {_TRITON_DIVISOR}, so " if odd else ""


def _widening(kernel: Kernel, hot: HotCode, narrow: list[int], width_bytes: int) -> Change:
    """One wide access needs one address and one mask."""
    widened = frozenset(narrow)
    own = own_address_arithmetic(kernel.function, hot.positions, widened, kernel.assumed_wave_size)
    kept = own[:: WIDEST_ACCESS_BYTES // width_bytes]
    return Change(widened=widened, dropped=frozenset(own).difference(kept))


def narrow_global_accesses(kernel: Kernel) -> Iterator[Finding]:
    for hot in streaming_code(kernel):
        if not (narrow := narrow_accesses(kernel, hot)):
            continue
        found, cause = positions(narrow), _likely_cause(kernel, hot, narrow)
        width_bytes, words = min(each.width_bytes or 0 for each in narrow), _WORDS[cause]
        copies = copies_to_lds(kernel, hot, narrow)
        copied = f", copied to LDS by {tally(kernel, copies)}" if copies else ""
        finding = Finding(
            "narrow-global-access",
            "warning" if width_bytes <= DWORD_BYTES else "note",
            f"{hot.name} has global accesses of under 16 bytes per lane: "
            f"{tally(kernel, found)}{copied}. The likely cause is that "
            f"{_odd_arguments(kernel, narrow) if cause != 'few elements' else ''}{words.reason}.",
            advise(kernel, triton=words.triton, other=words.other),
            {"instructions": len(narrow), "width_bytes": width_bytes, "likely_cause": cause},
            typical(kernel, found),
        )
        if cause == "few elements":  # the mended code has fewer waves, which the cycle model cannot price
            yield replace(finding, severity="note")
        else:
            # More writes than loads rearrange the data, and may have to stay narrow.
            worst: Severity = "note" if len(copies) > len(found) else "warning"
            change = _widening(kernel, hot, found + copies, width_bytes)
            yield priced(kernel, finding, hot.loop, change, at_most=worst)


FINDERS = (Finder(narrow_global_accesses, ids=("narrow-global-access",), rank=50, looks_into_callees=True),)
