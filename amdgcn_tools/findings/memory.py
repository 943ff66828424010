"""Findings about code that slows a memory-bound kernel down, whatever its addresses are."""

from __future__ import annotations

from collections.abc import Iterator

from amdgcn_tools.finding import Finder, Finding, advise, tally, typical, where
from amdgcn_tools.findings.addressing import own_address_arithmetic
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.flow.paths import heaviest_path
from amdgcn_tools.isa.describe import positions_of
from amdgcn_tools.isa.emulation import has_native_atomic
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.memory.ask import memory_of
from amdgcn_tools.questions.memory.idioms import lane_divisions, serial_rounds, swap_loops
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.time.pricing import hot_code, priced
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE

_MANY_ROUNDS = 4
_SMALL_ARRAY_BYTES = 16  # from a larger one, LDS picks an element faster than a chain of selects does


def serial_loads(kernel: Kernel) -> Iterator[Finding]:
    accesses, cfg = memory_of(kernel).by_position, kernel.cfg
    if len(accesses) < _MANY_ROUNDS:
        return
    for hot in hot_code(kernel):
        own = set(hot.positions)
        if where(kernel, own, lambda each: each.memory and each.memory.space == "scratch"):
            continue  # each reload forces a wait, and the spills have a finding already
        path = heaviest_path(
            cfg, kernel.nest, hot.loop, lambda block: cfg.blocks[block].end - cfg.blocks[block].start
        )
        positions = [at for at in path.positions if at in own] if path else []
        dependent = {at for at in positions if (each := accesses.get(at)) and each.is_gather and each.is_read}
        rounds = serial_rounds(kernel.function, kernel.target, positions, dependent)
        if len(rounds) < _MANY_ROUNDS:
            continue
        loads = [position for each in rounds for position in each.loads]
        may_alias = sum(each.follows_store for each in rounds) > len(rounds) / 2
        if may_alias:
            advice = advise(
                kernel,
                triton="Do all the loads before the first tl.store.",
                other="Mark the pointers __restrict__, or load everything before the first store.",
            )
        else:
            advice = "Load all the values first, with no branch between the loads, and use them afterwards."
        finding = Finding(
            "serial-loads",
            "warning",
            f"{hot.name} waits for memory {len(rounds)} times in a row, each time before it issues the next "
            f"load: {tally(kernel, loads)}."
            + (" The stores between them may alias the loads." if may_alias else ""),
            advice,
            {"loads": len(loads), "waits": len(rounds)},
            kernel.function.instructions[rounds[0].wait],
        )
        change = Change(dropped=frozenset(each.wait for each in rounds[:-1]))
        yield priced(kernel, finding, hot.loop, change, is_about_latency=True)


def swap_loops_with_native_atomics(kernel: Kernel) -> Iterator[Finding]:
    target = kernel.target
    loops = swap_loops(kernel.function, kernel.cfg, kernel.nest, memory_of(kernel).blanks.values())
    found = [(each, update) for each, update in loops if target and has_native_atomic(target, update)]
    if not found:
        return
    first, update = found[0]
    if update.type.endswith("16"):
        advice = (
            f"Accumulate scattered {update.type} in a float32 array, as that instruction takes two adjacent "
            "elements."
        )
    else:
        advice = advise(
            kernel,
            triton=f"Use tl.atomic_{update.verb} in place of a loop around tl.atomic_cas.",
            other="Use the built-in atomic. For memory from hipMalloc, compile with -munsafe-fp-atomics.",
        )
    yield Finding(
        "cas-loop",
        "warning",
        f"An atomic {update.verb} of {update.type} is a loop of compare-and-swap, which every colliding "
        f"lane repeats, though {kernel.function.target} has an atomic {update.atomic}.",
        advice,
        {"loops": len(found), "native": update.atomic},
        first.instruction,
    )


def flat_accesses(kernel: Kernel) -> Iterator[Finding]:
    flat = where(
        kernel, memory_of(kernel).by_position, lambda each: each.memory and each.memory.space == "flat"
    )
    if not flat:
        return
    hot = next(
        (each for each in hot_code(kernel) if each.loop is not None and set(flat) & set(each.positions)), None
    )
    flat = sorted(set(flat) & set(hot.positions)) if hot else flat
    yield Finding(
        "flat-access",
        "warning" if hot else "note",
        f"{hot.name if hot else 'The code'} uses pointers with no address space: {tally(kernel, flat)}. "
        "Such an access may reach global memory or LDS, so a wait for it has to wait for both.",
        advise(
            kernel,
            triton="Inline the function that takes the pointers: drop noinline=True.",
            other="Pass the pointers as kernel arguments, or declare them __attribute__((address_space(1))).",
        ),
        {"instructions": len(flat)},
        typical(kernel, flat),
    )


def divisions_in_lanes(kernel: Kernel) -> Iterator[Finding]:
    quotients, work = lane_divisions(kernel)
    for hot in hot_code(kernel) if quotients else ():
        own = set(hot.positions)
        if found := sorted(own.intersection(quotients)):
            dropped = frozenset(own.intersection(work))
            finding = Finding(
                "lane-division",
                "note",
                f"{hot.name} divides integers in each lane by a value that is known only at run time, "
                f"in about {len(dropped):,} instructions.",
                advise(
                    kernel,
                    triton="Make the divisor a tl.constexpr, and keep the index in 32 bits.",
                    other="Make the divisor a template parameter, and keep the index in 32 bits.",
                ),
                {"instructions": len(dropped)},
                typical(kernel, found),
            )
            yield priced(kernel, finding, hot.loop, Change(dropped=dropped))


def _possible_threads(kernel: Kernel) -> int:
    metadata = kernel.function.metadata
    return (metadata and metadata.max_flat_workgroup_size) or MAX_WORKGROUP_SIZE


def private_array_bytes(kernel: Kernel) -> int:
    """Of each thread, if all LDS seems to be private arrays that LLVM moved there, and otherwise 0.

    LLVM gives each possible thread a slice, and indexes it by the flat thread id. So the kernel reads all
    three ids and the dispatch packet's sizes, and needs no barrier.
    """
    function, descriptor = kernel.function, kernel.function.descriptor
    if not (function.metadata and descriptor and descriptor.user_sgpr_dispatch_ptr):
        return 0
    own_bytes, rest = divmod(static_lds_bytes(function) or 0, _possible_threads(kernel))
    if descriptor.system_vgpr_workitem_id != 2 or rest or positions_of(function, lambda each: each.barrier):
        return 0
    return own_bytes


def private_arrays_in_lds(kernel: Kernel) -> Iterator[Finding]:
    """It costs twice: in LDS for threads that are never launched, and in time for each access."""
    if not (own_bytes := private_array_bytes(kernel)) or not (accesses := banks_of(kernel).accesses):
        return
    threads, launched = _possible_threads(kernel), resources_of(kernel).workgroup_size
    evidence = {"lds_bytes": own_bytes * threads, "bytes_per_thread": own_bytes, "sized_for_threads": threads}
    if (launched or MAX_WORKGROUP_SIZE - 1) < threads:
        yield Finding(
            "private-array-in-lds",
            "warning" if "lds" in occupancy_of(kernel).limited_by else "note",
            f"LLVM seems to have moved a private array into LDS: {own_bytes:,} bytes for each of the "
            f"{threads:,} threads that a workgroup may have, {own_bytes * threads:,} bytes in all.",
            f"Declare the real workgroup size with __launch_bounds__{f'({launched})' if launched else ''}.",
            evidence,
            accesses[0].instruction,
        )
        return
    for hot in hot_code(kernel) if own_bytes <= _SMALL_ARRAY_BYTES else ():
        if found := sorted({each.position for each in accesses}.intersection(hot.positions)):
            finding = Finding(
                "private-array-in-lds",
                "note",
                f"{hot.name} indexes a private array of {own_bytes} bytes with a value that is known only "
                "at run "
                f"time, so LLVM seems to have moved it from registers into LDS: {tally(kernel, found)}.",
                "Keep it in registers: pick bytes with __builtin_amdgcn_perm, and larger elements with ?: "
                "or shifts.",
                evidence,
                typical(kernel, found),
            )
            addressing = own_address_arithmetic(
                kernel.function, hot.positions, found, kernel.assumed_wave_size
            )
            # One instruction picks four bytes, and its selector has to be worked out in place of their
            # addresses.
            dropped = {*found, *addressing} - {*addressing[::4]}
            yield priced(kernel, finding, hot.loop, Change(dropped=frozenset(dropped)))


FINDERS = (
    Finder(swap_loops_with_native_atomics, ids=("cas-loop",), rank=42, looks_into_callees=True),
    Finder(private_arrays_in_lds, ids=("private-array-in-lds",), rank=44),
    Finder(serial_loads, ids=("serial-loads",), rank=55, looks_into_callees=True),
    Finder(flat_accesses, ids=("flat-access",), rank=56, looks_into_callees=True),
    Finder(divisions_in_lanes, ids=("lane-division",), rank=57, looks_into_callees=True),
)
