"""Findings about the width of the hot loops' LDS accesses and matrix operands."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from amdgcn_tools.finding import Finder, Finding, advise, tally, typical
from amdgcn_tools.findings.coalescing import DWORD_BYTES, LARGE_SHARE
from amdgcn_tools.findings.global_widths import MANY_ACCESSES, copies_to_lds, narrow_accesses
from amdgcn_tools.findings.memory import private_array_bytes
from amdgcn_tools.isa.opcodes import Access, access
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.operands.ask import verdicts_of
from amdgcn_tools.questions.operands.records import WIDEST_ACCESS_BYTES, MatrixOperand, MatrixProduct
from amdgcn_tools.questions.time.pricing import HotCode, hot_loops, priced

_Found = Iterator[tuple[Finding, Sequence[int]]]


class _Narrow(NamedTuple):
    positions: list[int]
    width_bytes: int  # of the narrowest

    @property
    def evidence(self) -> dict[str, int]:
        return {"instructions": len(self.positions), "width_bytes": self.width_bytes}


def _products(kernel: Kernel, hot: HotCode) -> tuple[MatrixProduct, ...]:
    return next((verdict.products for verdict in verdicts_of(kernel) if verdict.loop == hot.loop), ())


def _in_hot_loops(find: Callable[[Kernel, HotCode], _Found]) -> Callable[[Kernel], Iterator[Finding]]:
    """Each finding is priced by moving the same bytes 16 to a lane."""

    def find_in_each(kernel: Kernel) -> Iterator[Finding]:
        for hot in hot_loops(kernel):
            for finding, positions in find(kernel, hot):
                yield priced(kernel, finding, hot.loop, Change(widened=frozenset(positions)))

    return find_in_each


def _narrow(
    kernel: Kernel,
    hot: HotCode,
    is_of_kind: Callable[[Access], bool],
    below_bytes: int,
    excused: frozenset[int] = frozenset(),
) -> _Narrow | None:
    """A loop's narrow accesses of one kind, if they matter. Transposing ones are narrow by design."""
    excused = excused.union(*(product.scale_loads for product in _products(kernel, hot)))
    all_bytes = narrow_bytes = 0
    widths = {}
    for position in hot.positions:
        memory = access(kernel.function.instructions[position].op)
        if memory and memory.width_bytes and memory.bytes_per_lane and is_of_kind(memory):
            all_bytes += memory.bytes_per_lane
            if memory.width_bytes < below_bytes and not memory.transposing and position not in excused:
                narrow_bytes += memory.bytes_per_lane
                widths[position] = memory.width_bytes
    if len(widths) < MANY_ACCESSES or narrow_bytes < all_bytes * LARGE_SHARE:
        return None
    return _Narrow(list(widths), min(widths.values()))


@_in_hot_loops
def narrow_lds_dma(kernel: Kernel, hot: HotCode) -> _Found:
    target = kernel.target
    if target is None or WIDEST_ACCESS_BYTES not in target.lds_dma_bytes:
        return
    if narrow := _narrow(kernel, hot, lambda each: each.action == "load_to_lds", WIDEST_ACCESS_BYTES):
        finding = Finding(
            "narrow-lds-dma",
            "warning",
            f"{hot.name} loads only {8 * narrow.width_bytes} bits per lane at a time into LDS, where "
            f"{target.name} can load 128: {tally(kernel, narrow.positions)}.",
            advise(
                kernel,
                triton="Let Triton prove 16 contiguous, aligned bytes a lane: pass an inner stride of 1, and "
                "pad the other strides and the masks' bounds to multiples of 16.",
                other="Give each thread 16 contiguous, aligned bytes, as with float4.",
            ),
            narrow.evidence,
            typical(kernel, narrow.positions),
        )
        yield finding, narrow.positions


@_in_hot_loops
def narrow_lds_accesses(kernel: Kernel, hot: HotCode) -> _Found:
    # Private arrays, the reads behind matrix operands and copies of narrow loads have findings of their own.
    if private_array_bytes(kernel):
        return
    operands = (operand for product in _products(kernel, hot) for operand in product.operands)
    feeding = frozenset(position for operand in operands for position in operand.positions)
    copies = frozenset(copies_to_lds(kernel, hot, narrow_accesses(kernel, hot)))
    found = [
        _narrow(
            kernel, hot, lambda each: each.space == "lds" and each.action == "load", 2 * DWORD_BYTES, feeding
        ),
        _narrow(
            kernel, hot, lambda each: each.space == "lds" and each.action == "store", 2 * DWORD_BYTES, copies
        ),
    ]
    if positions := [position for narrow in found if narrow for position in narrow.positions]:
        narrow = _Narrow(positions, min(each.width_bytes for each in found if each))
        finding = Finding(
            "narrow-lds-access",
            "warning" if narrow.width_bytes < DWORD_BYTES else "note",
            f"{hot.name} has LDS accesses of 4 bytes per lane or less: {tally(kernel, positions)}.",
            advise(
                kernel,
                triton="A tile probably changes its order in LDS. Keep each tensor contiguous along the "
                "dimension that it is used in: K, for tl.dot.",
                other="Order the shared tile so that each lane's elements are adjacent, and keep its rows "
                "aligned to 16 bytes.",
            ),
            narrow.evidence,
            typical(kernel, positions),
        )
        yield finding, positions


def _streamed(products: Iterable[MatrixProduct]) -> Iterator[tuple[str, MatrixOperand]]:
    """The operands that the loop loads anew each time, with their names."""
    for product in products:
        for slot, operand in enumerate(product.operands):
            if operand.supply.form and not operand.supply.is_loaded_before_loop:
                yield operand.supply.name or f"src{slot}", operand


def _transposing_advice(kernel: Kernel, operand: MatrixOperand) -> str:
    if operand.supply.source == "global":
        return "Store it with K contiguous, or bring it through LDS."
    if kernel.target and kernel.target.has_transposing_lds_reads:
        return f"Store it with K contiguous, or read it with {kernel.target.name}'s transposing LDS reads."
    return "Store it with K contiguous, or transpose it on its way into LDS."


def _packed(kernel: Kernel, hot: HotCode) -> list[tuple[str, MatrixOperand]]:
    return [pair for pair in _streamed(_products(kernel, hot)) if pair[1].supply.form == "packed"]


@_in_hot_loops
def operands_not_k_contiguous(kernel: Kernel, hot: HotCode) -> _Found:
    if packed := _packed(kernel, hot):
        # Tuned kernels do transpose wide loads in registers, which costs only the permutes.
        is_narrow = any((operand.access_bytes or 0) < DWORD_BYTES for _, operand in packed)
        names = " and ".join(sorted({name for name, _ in packed}))
        loads = sorted({position for _, operand in packed for position in operand.positions})
        finding = Finding(
            "operand-not-k-contiguous",
            "warning" if is_narrow else "note",
            f"{hot.name} puts a matrix operand ({names}) together from several reads, as its elements "
            f"along K are not adjacent in memory: {tally(kernel, loads)}.",
            _transposing_advice(kernel, packed[0][1]),
            {"operands": names, "instructions": len(loads)},
            typical(kernel, loads),
        )
        yield finding, loads


def _widening_advice(kernel: Kernel, operand: MatrixOperand) -> str:
    build = kernel.function.build
    if not build.is_triton:
        return "Keep 16 bytes along K together and aligned, and feed several instructions from one read."
    # The option is for all dots. One that takes its operand from another's result then has to shuffle it.
    supplies = (each.supply for verdict in verdicts_of(kernel) for each in verdict.operands)
    is_safe = not resources_of(kernel).vgpr_spills and all(each.source != "registers" for each in supplies)
    is_priced = cycles_of(kernel).unknown is None
    if is_safe and is_priced and operand.supply.kpack == 1 and build.configuration.get("kpack", 1) == 1:
        return "Try kpack=2 (in Gluon, twice the k_width), so that one read feeds two matrix instructions."
    return "Use a larger K tile, and a shared layout that keeps 16 bytes together."


def _could_be_wider(kernel: Kernel, product: MatrixProduct) -> bool:
    """WMMA fixes its runs along K, and so does an operand in registers for its partner."""
    kind = product.kind
    if (
        kind is None
        or kind.unit != "mfma"
        or any(each.supply.source == "registers" for each in product.operands)
    ):
        return False
    if kernel.target is None or kernel.target.honours_kpack:
        return all((each.supply.kpack or 1) == 1 for each in product.operands)
    # Without kpack, a wider read takes an instruction with a larger K, and there is none for these types.
    return kind.source_types[0] not in ("f32", "f64", "fp6", "bf6")


@_in_hot_loops
def narrow_k_width(kernel: Kernel, hot: HotCode) -> _Found:
    narrow = [
        operand
        for _, operand in _streamed(each for each in _products(kernel, hot) if _could_be_wider(kernel, each))
        if operand.supply.source in ("lds", "lds_dma")
        and operand.supply.form == "contiguous"
        and not operand.supply.is_converted
        and (operand.access_bytes or WIDEST_ACCESS_BYTES) <= WIDEST_ACCESS_BYTES // 2
    ]
    loads = sorted({position for operand in narrow for position in operand.positions})
    if len(loads) > MANY_ACCESSES:
        first = min(narrow, key=lambda operand: operand.access_bytes or 0)
        finding = Finding(
            "narrow-k-width",
            "note",
            f"{hot.name} reads matrix operands only {first.access_bytes} bytes at a time, of a possible "
            f"16: {tally(kernel, loads)}.",
            _widening_advice(kernel, first),
            {"instructions": len(loads), "width_bytes": first.access_bytes, "k_width": first.supply.k_width},
            typical(kernel, loads),
        )
        yield finding, loads


FINDERS = (
    Finder(narrow_lds_dma, ids=("narrow-lds-dma",), rank=60, looks_into_callees=True),
    Finder(operands_not_k_contiguous, ids=("operand-not-k-contiguous",), rank=70, looks_into_callees=True),
    Finder(narrow_lds_accesses, ids=("narrow-lds-access",), rank=80, looks_into_callees=True),
    Finder(narrow_k_width, ids=("narrow-k-width",), rank=130, looks_into_callees=True),
)
