"""Findings about arithmetic that the result does not need."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import or_

from amdgcn_tools.finding import WARNING_SHARE, Finder, Finding, advise, tally, typical
from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.idioms import fusable_multiplies, is_division_end, repeated_divisions
from amdgcn_tools.isa.registers import VGPRS
from amdgcn_tools.isa.timing import DRAM_BYTES_PER_CYCLE
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.operands.dots import Repetition, repeated_products
from amdgcn_tools.questions.time.pricing import hot_code, priced
from amdgcn_tools.show.text import plural

_MANY_PAIRS = 4  # fewer are the odd step of a library function, which has to round twice
_LEAST_PAIRED_SHARE = 1 / 10  # of a loop's instructions. Below it, the model is not asked


def uniform_divisions(kernel: Kernel) -> Iterator[Finding]:
    code = kernel.function.instructions
    for hot in hot_code(kernel) if kernel.function.positions(is_division_end) else ():
        ops = [code[at].op for at in hot.positions]
        changing = None
        if hot.loop is not None:
            changing = reduce(or_, (kernel.liveness.written[at] for at in kernel.loop_positions(hot.loop)))
        if not (found := repeated_divisions(ops, changing, kernel.assumed_wave_size)):
            continue
        steps = frozenset(hot.positions[index] for own in found.values() for index in own)
        finding = Finding(
            "uniform-division",
            "note",
            f"{hot.name} divides by the same value again and again. Each floating-point division takes about "
            f"ten instructions, and {len(found):,} of them could be one multiplication each.",
            "Compute 1 / divisor once, and multiply by it. The last bit of a result may change.",
            {"divisions": len(found), "instructions": len(steps)},
            typical(kernel, (hot.positions[index] for index in found)),
        )
        yield priced(kernel, finding, hot.loop, Change(dropped=steps), is_about_latency=True)


def unfused_multiply_adds(kernel: Kernel) -> Iterator[Finding]:
    code = kernel.function.instructions
    for hot in hot_code(kernel):
        indexes = fusable_multiplies([code[at].op for at in hot.positions], kernel.assumed_wave_size)
        if len(indexes) < max(_MANY_PAIRS, _LEAST_PAIRED_SHARE * len(hot.positions)):
            continue
        found = [hot.positions[index] for index in indexes]
        finding = Finding(
            "unfused-multiply-add",
            "note",
            f"{hot.name} multiplies and then adds in two instructions, where one would do both: "
            f"{tally(kernel, found)}.",
            advise(
                kernel,
                triton="Launch it with enable_fp_fusion=True, or write tl.fma.",
                other="Compile with -ffp-contract=fast and no pragma that turns it off, or call fma().",
            )
            + " The product is then not rounded, so the last bit of a result may change.",
            {"pairs": len(found)},
            typical(kernel, found),
        )
        finding = priced(kernel, finding, hot.loop, Change(dropped=frozenset(found)), is_about_latency=True)
        if (finding.cost_share or 0) >= WARNING_SHARE:
            yield finding


def _with_their_uses(kernel: Kernel, positions: Sequence[int], products: Sequence[int]) -> list[int]:
    """Matrix instructions, and the arithmetic and the shuffles of their results."""
    found, results, own = [], 0, set(products)
    for position in positions:
        op = kernel.function.instructions[position].op
        defs, uses = effects(op, kernel.assumed_wave_size)
        if position in own or (uses & results and not describe(op).memory):
            found.append(position)
            results |= defs & VGPRS
        else:
            results &= ~defs
    return found


def _sharing_advice(kernel: Kernel, repetition: Repetition) -> str:
    warps = kernel.function.build.configuration.get("num_warps")
    fewer = (
        f", or launch {plural(warps // repetition.copies, 'warp')} for it" if isinstance(warps, int) else ""
    )
    return f"Give the tile {repetition.copies} times as many {repetition.dimension}{fewer}."


def redundant_work(kernel: Kernel) -> Iterator[Finding]:
    """Triton spreads its waves over a tile even if the tile is too small, and the spare ones repeat it."""
    repeated = repeated_products(kernel.function)
    for hot in hot_code(kernel) if repeated else ():
        by_repetition: dict[Repetition, list[int]] = {}
        for position in filter(repeated.__contains__, hot.positions):
            by_repetition.setdefault(repeated[position], []).append(position)
        if not by_repetition:
            continue
        worst = max(by_repetition, key=lambda each: len(by_repetition[each]) * (1 - 1 / each.copies))
        products = [at for each, own in by_repetition.items() if each.copies >= worst.copies for at in own]
        work = _with_their_uses(kernel, hot.positions, products)
        finding = Finding(
            "redundant-work",
            "note",
            f"{hot.name} computes each result of a {worst.tile} matrix product {worst.copies} times. The "
            f"tile has too few {worst.dimension} for all the waves, so several compute the same part.",
            _sharing_advice(kernel, worst),
            {"copies": worst.copies, "matrix_instructions": len(products)},
            typical(kernel, by_repetition[worst]),
        )
        yield priced(kernel, finding, hot.loop, Change(dropped=frozenset(work) - {*work[:: worst.copies]}))


def _takes_time(kernel: Kernel, finding: Finding) -> bool:
    """With no launch to tell, code that asks for more than DRAM can give is taken to wait for that."""
    if finding.is_hidden or finding.cost_share is None:
        return False
    timed = None if finding.is_cost_of_launch else cycles_of(kernel).loop(finding.cost_loop)
    return not timed or bool(timed.estimate.flops) or timed.estimate.bytes_per_cycle <= DRAM_BYTES_PER_CYCLE


def _finder(find: Callable[[Kernel], Iterator[Finding]], name: str, rank: int) -> Finder:
    """Such work is a fault only where it takes time."""
    return Finder(
        lambda kernel: (each for each in find(kernel) if _takes_time(kernel, each)),
        rank,
        (name,),
        looks_into_callees=True,
    )


FINDERS = (
    _finder(redundant_work, "redundant-work", 58),
    _finder(uniform_divisions, "uniform-division", 58),
    _finder(unfused_multiply_adds, "unfused-multiply-add", 59),
)
