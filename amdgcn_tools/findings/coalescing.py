"""Findings about how global accesses use their cache lines."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from amdgcn_tools.causes import Unknown
from amdgcn_tools.finding import Finder, Finding, advise, tally
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.records import GlobalAccess
from amdgcn_tools.questions.operands.ask import verdicts_of
from amdgcn_tools.questions.time.pricing import HotCode, hot_code, priced, running_code

DWORD_BYTES = 4
LARGE_SHARE = 1 / 4  # of the bytes; less is the odd index, bias or scale
_POOR_USE = 1 / 4  # of the bytes of the lines that are touched
_FEW_LINES = 4
_SECTOR_BYTES = 32  # the least that L2 reads from memory
_WIDE_TYPES = ("f16", "bf16", "f32", "xf32", "f64")
# By AMD's MI300X workload tuning guide, strides that are multiples of this make a hot spot in the cache's
# tag RAM.
_HOT_SPOT_STRIDE_BYTES = {"CDNA3": 512}


def positions(accesses: Iterable[GlobalAccess]) -> list[int]:
    return [each.position for each in accesses]


def wave_bytes(kernel: Kernel, accesses: Iterable[GlobalAccess]) -> int:
    """The distinct bytes of each. Where they are not known, as if no two lanes shared any."""
    lanes = kernel.assumed_wave_size
    return sum((each.width_bytes or 0) * lanes if each.bytes is None else each.bytes for each in accesses)


def streaming_code(kernel: Kernel) -> list[HotCode]:
    """The hot code. With no matrix work, also the rest: a busy loop over LDS may move nothing itself."""
    found = hot_code(kernel)
    if found[0].loop is None or kernel.counts.matrix_count:
        return found
    taken = {at for hot in found for at in hot.positions}
    rest = [at for at in running_code(kernel) if at not in taken]
    return [*found, HotCode(None, "The code outside the hot loops", rest)]


def judged(kernel: Kernel, hot: HotCode) -> list[GlobalAccess]:
    """Without per-block scales, which are narrow and scattered by design, and what other findings cover."""
    by_position = memory_of(kernel).by_position
    accesses = [each for at in hot.positions if (each := by_position.get(at)) and each.width_bytes]
    products = [
        each for verdict in verdicts_of(kernel) if verdict.loop == hot.loop for each in verdict.products
    ]
    if not products:
        return accesses
    operands = [operand for product in products for operand in product.operands]
    excused = {at for product in products for at in product.scale_loads}
    excused.update(at for each in operands if each.supply.form == "packed" for at in each.positions)
    # Scales that a kernel applies itself are few bytes beside the tiles, or dwords beside 8-bit tiles.
    feeding = {at for operand in operands for at in operand.positions}
    small = [
        each
        for each in accesses
        if each.is_read and (each.width_bytes or 0) <= DWORD_BYTES and each.position not in feeding
    ]
    has_8_bit_tiles = all(each.kind and each.kind.source_types[0] not in _WIDE_TYPES for each in products)
    counted = (each for each in small if not has_8_bit_tiles or each.width_bytes != DWORD_BYTES)
    is_little = wave_bytes(kernel, counted) < LARGE_SHARE * wave_bytes(kernel, accesses)
    if is_little and len(small) < len(accesses):
        excused.update(positions(small))
    return [each for each in accesses if each.position not in excused]


def statements(accesses: Iterable[GlobalAccess]) -> list[list[GlobalAccess]]:
    """The accesses that one load or store of the source was probably split into."""
    groups: dict[Hashable, list[GlobalAccess]] = {}
    for each in accesses:
        key = each.instruction.source, each.action, each.width_bytes, each.pattern
        groups.setdefault(key, []).append(each)
    return list(groups.values())


def _is_uncoalesced(kernel: Kernel, group: list[GlobalAccess]) -> bool:
    """Most of what is fetched goes unused, or each lane asks for a line of its own."""
    first = group[0]
    lines, pattern = first.cache_lines or 0, first.pattern
    if lines <= _FEW_LINES or pattern is None or first.worst is None:
        return False
    if (first.bytes or 0) > _POOR_USE * first.line_bytes * lines:
        return False
    if memory_of(kernel).may_be_dense(first):
        return False
    if lines >= len(first.worst.places) > 2 * _FEW_LINES:
        return True
    poor_use = _POOR_USE / 2 if pattern.longest_bytes >= _SECTOR_BYTES else _POOR_USE
    return (memory_of(kernel).together(group).line_use or 1) <= poor_use


def uncoalesced(kernel: Kernel, accesses: Iterable[GlobalAccess]) -> list[GlobalAccess]:
    groups = statements(each for each in accesses if each.cache_lines)
    return [each for group in groups if _is_uncoalesced(kernel, group) for each in group]


def _is_bandwidth_wasted(kernel: Kernel, hot: HotCode, found: list[GlobalAccess]) -> bool:
    """The cycle model ends at L1. Past it, a kernel with no matrix work is bound by the lines it moves."""
    around = memory_of(kernel).totals(hot.loop).accesses
    is_beside_loops = hot.loop is None and any(each.loop is not None for each in around)
    if kernel.counts.matrix_count or (is_beside_loops and all(each.loop is None for each in found)):
        return False
    return sum(each.excess_lines for each in found) >= LARGE_SHARE * sum(each.at_least for each in around)


def uncoalesced_accesses(kernel: Kernel) -> Iterator[Finding]:
    for hot in streaming_code(kernel):
        if not (found := uncoalesced(kernel, judged(kernel, hot))):
            continue
        worst = max(found, key=lambda each: each.excess_lines)
        stride_bytes = worst.pattern and worst.pattern.stride_bytes
        if stride_bytes:
            apart = f", as lanes are {stride_bytes:,} bytes apart"
        else:
            apart = ", if its stride is large" if worst.has_assumed_stride else ""
        finding = Finding(
            "uncoalesced-access",
            "warning",
            f"{hot.name} uses little of each cache line. In one access, a wave touches {worst.cache_lines} "
            f"cache lines for {worst.bytes:,} bytes{apart}: {tally(kernel, positions(found))}.",
            advise(
                kernel,
                triton="Move a 2D tile with at least 128 bytes along the dimension whose stride is 1; "
                "tl.trans can turn it.",
                other="Let adjacent threads take adjacent elements: put threadIdx.x in the innermost index, "
                "split a struct into arrays, or transpose through LDS.",
            ),
            {
                "cache_lines": worst.cache_lines,
                "bytes": worst.bytes,
                "stride_bytes": stride_bytes,
                "instructions": len(found),
            },
            worst.instruction,
        )
        modelled = priced(kernel, finding, hot.loop, Change(unconflicted=frozenset(positions(found))))
        is_cheap = modelled.severity == "note" and not modelled.is_cost_of_launch
        is_underpriced = is_cheap and _is_bandwidth_wasted(kernel, hot, found)
        yield finding if is_underpriced else modelled


def hot_spot_strides(kernel: Kernel) -> Iterator[Finding]:
    period_bytes = _HOT_SPOT_STRIDE_BYTES.get(kernel.target.architecture) if kernel.target else None
    if period_bytes is None:
        return
    found = [
        (each, pattern)
        for hot in hot_code(kernel)
        for each in judged(kernel, hot)
        if (pattern := each.pattern) and each.is_read and each.cache_lines == pattern.runs >= _FEW_LINES
        if pattern.stride_bytes and pattern.stride_bytes % period_bytes == 0 and not each.has_assumed_stride
    ]
    if found:
        first, pattern = found[0]
        yield Finding(
            "stride-hot-spot",
            "note",
            f"The {pattern.runs} rows of a load are {pattern.stride_bytes:,} bytes apart. That is a multiple "
            f"of {period_bytes}, so they all queue at the same part of the cache.",
            f"Pad each row of the array by {first.line_bytes} bytes.",
            {"stride_bytes": pattern.stride_bytes, "instructions": len(found)},
            first.instruction,
        )


def _unresolved(kernel: Kernel) -> Unknown | None:
    causes = (memory_of(kernel).totals(hot.loop).unknown for hot in streaming_code(kernel))
    return next(filter(None, causes), None)


FINDERS = (
    Finder(uncoalesced_accesses, ids=("uncoalesced-access",), rank=45, unchecked=_unresolved),
    Finder(hot_spot_strides, ids=("stride-hot-spot",), rank=135, worst="note", unchecked=_unresolved),
)
