"""The layout verdict: turns the origins of each matrix operand into its source and its kWidth.

`v_mfma_f32_16x16x16_f16` takes 4 halves from each lane. If `ds_read_b128` fills its operands, one read
brings 8 consecutive elements along K: kWidth is 8, and as that feeds two instructions, kpack is 2.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial, reduce
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Unknown
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.matrix import TYPE_BITS, MatrixInstruction, is_matrix, matrix_instruction
from amdgcn_tools.isa.opcodes import Access, access, base_mnemonic
from amdgcn_tools.isa.registers import V0, span
from amdgcn_tools.model import Function
from amdgcn_tools.questions.operands.dots import Dots
from amdgcn_tools.questions.operands.fills import Feeders, LdsFills
from amdgcn_tools.questions.operands.records import (
    Form,
    MatrixOperand,
    MatrixProduct,
    OperandCause,
    OperandSource,
    Supply,
    Verdict,
)
from amdgcn_tools.questions.operands.trace import Backtracker, Definition, Journey, Provenance, is_overflowing
from amdgcn_tools.targets import Target

_REGISTER_BYTES = 4
_SCALE_OPERANDS = (4, 5)


class _Traced(NamedTuple):
    """One source of one matrix instruction."""

    origins: frozenset[Provenance]
    registers: int
    unknown: Unknown | None  # why these may not be all the origins
    is_before_loop: bool


def _stored_bits(element_type: str) -> int | None:
    """Triton stores two 4-bit values in a byte, and its kWidth counts those bytes."""
    bits = TYPE_BITS.get(element_type)
    return 8 if bits == 4 else bits


class _Scope:
    """The matrix instructions of one loop, or those outside all loops."""

    def __init__(
        self,
        function: Function,
        target: Target | None,
        tracer: Backtracker,
        fills: LdsFills,
        is_inside: Callable[[int], bool],
    ) -> None:
        self._code = function.instructions
        self._target = target
        self._tracer = tracer
        self._fills = fills
        self._is_inside = is_inside
        self._traced: dict[tuple[range, tuple[tuple[int, ...], ...]], _Traced] = {}
        self._supplies: dict[Hashable, Supply] = {}
        self._reshaped: dict[int | None, set[Definition]] = {}  # the operand registers that each load becomes

    def _trace(self, position: int, place: int) -> _Traced:
        operands = self._code[position].op.operands
        named = span(operands[place]) if place < len(operands) else range(0)
        named = named if named.start >= V0 else range(0)
        key = named, self._tracer.writers(position, named)
        if (traced := self._traced.get(key)) is None:
            by_register = {
                self._tracer.origins([Definition(writer, register) for writer in writers])
                for register, writers in zip(*key, strict=True)
            }
            # In a pipelined loop, the prologue feeds only the first iteration.
            own = [
                frozenset(o for o in each if o.position is not None and self._is_inside(o.position))
                for each in by_register
            ]
            origins = frozenset().union(*(mine or each for mine, each in zip(own, by_register, strict=True)))
            unknown = None if place < len(operands) else Unknown(OperandCause.NOT_UNDERSTOOD)
            if any(map(is_overflowing, by_register)):
                unknown = BUDGET.reached(Work.ORIGINS)
            traced = self._traced[key] = _Traced(origins, len(named), unknown, bool(origins) and not any(own))
            for origin in origins:
                if origin.reshaped_as:
                    self._reshaped.setdefault(origin.position, set()).add(origin.reshaped_as)
        return traced

    def _source(self, position: int | None) -> tuple[OperandSource | None, Unknown | None]:
        if position is None:
            return None, Unknown(OperandCause.TRAIL_LOST)
        op = self._code[position].op
        if flow(op.mnemonic) is Flow.CALL:
            return None, Unknown(OperandCause.SET_BY_CALL)
        memory = access(op)
        if memory is None:
            return "registers", None
        if memory.space == "flat" and self._fills.has_writers:
            return None, Unknown(OperandCause.FLAT_LOAD)
        if memory.space == "lds":
            return "lds_dma" if self._fills.fill(position).dma else "lds", None
        return "global", None

    def _run(self, origin: Provenance, memory: Access, bits: int) -> tuple[Form, int, bool]:
        """The form of one load, the elements along K that it brings, and whether they were converted."""
        assert memory.width_bytes is not None
        loaded = max(8 * memory.width_bytes // bits, 1)
        if memory.transposing:
            return "transposing", loaded, False
        if memory.width_bytes < _REGISTER_BYTES and bits < 8 * _REGISTER_BYTES:
            return "packed", loaded, False
        if Journey.GATHERED in origin.route:
            return "packed", 1, False
        if origin.reshaped_as is None:
            return "contiguous", loaded, False
        # A conversion changes the size of an element, so count the registers that come out of it.
        made = len(self._reshaped[origin.position]) * 8 * _REGISTER_BYTES // bits // (1 + memory.paired)
        return "contiguous", max(made, 1), made != loaded

    def _with_width(
        self, supply: Supply, traced: _Traced, kind: MatrixInstruction | None, slot: int
    ) -> Supply:
        bits = kind and _stored_bits(kind.source_types[slot])
        if kind is None or not bits:
            return replace(supply, unknown=Unknown(OperandCause.NO_ELEMENT_TYPE))
        runs = []
        for origin in traced.origins:
            memory = access(self._code[origin.position or 0].op)
            if memory is None or memory.width_bytes is None:
                return replace(supply, unknown=Unknown(OperandCause.NO_LOAD_WIDTH))
            runs.append(self._run(origin, memory, bits))
        form, k_width, is_converted = min(runs, key=lambda run: (run[0] == "contiguous", run[1], run))
        if form != "contiguous":
            return replace(supply, form=form, k_width=k_width)
        per_lane = traced.registers * 8 * _REGISTER_BYTES // bits
        # On RDNA3 a lane holds all of K, which may take several accesses. Triton calls that run kWidth.
        if kind.unit == "wmma" and per_lane == kind.k:
            k_width = max(k_width, per_lane)
        has_kpack = self._target is not None and self._target.honours_kpack and supply.source != "global"
        has_kpack = has_kpack and not is_converted and k_width % per_lane == 0
        return replace(
            supply,
            form=form,
            k_width=k_width,
            kpack=k_width // per_lane if has_kpack else None,
            k_group=max(per_lane // k_width, 1),
            is_converted=is_converted,
        )

    def _supply(self, traced: _Traced, kind: MatrixInstruction | None, slot: int) -> Supply:
        if traced.unknown:
            return Supply(None, traced.unknown)
        sources = dict(self._source(origin.position) for origin in traced.origins)
        if "registers" in sources or not sources:
            return Supply("registers", is_loaded_before_loop=traced.is_before_loop)
        if None in sources:
            return Supply(None, sources[None])
        if "global" in sources and len(sources) > 1:
            return Supply(None, Unknown(OperandCause.MIXED))
        fills = [] if "global" in sources else [self._fills.fill(o.position or 0) for o in traced.origins]
        route = reduce(or_, (origin.route for origin in traced.origins))
        supply = Supply(
            "lds" if len(sources) > 1 else next(iter(sources)),
            next((fill.limit for fill in fills if fill.limit), None),
            is_loaded_before_loop=traced.is_before_loop,
            is_fill_presumed=any(fill.is_presumed for fill in fills),
            is_shuffled=Journey.SHUFFLED in route,
            is_spilled=Journey.SPILLED in route,
            dma_bytes=frozenset(dma.width_bytes for fill in fills for dma in fill.dma),
        )
        return self._with_width(supply, traced, kind, slot)

    def _shared_supply(self, traced: _Traced, kind: MatrixInstruction | None, slot: int) -> Supply:
        """Operands that one load each brings as they are differ only by the kind of that load."""
        if known := self._supplies.get((id(traced), kind, slot)):  # `_traced` keeps it alive
            return known
        key: Hashable = traced
        if len(traced.origins) == 1:
            ((position, route, reshaped_as),) = traced.origins
            if position is not None and reshaped_as is None and not self._fills.has_dma:
                op = self._code[position].op
                key = op.mnemonic, op.is_scratch, route, *traced[1:]
        if (supply := self._supplies.get((key, kind, slot))) is None:
            supply = self._supplies[key, kind, slot] = self._supply(traced, kind, slot)
        self._supplies[id(traced), kind, slot] = supply
        return supply

    def _operand(self, supplies: Iterable[Supply], origins: set[int]) -> MatrixOperand:
        first, *others = supplies
        supply = replace(first, is_spilled=first.is_spilled or any(each.is_spilled for each in others))
        ops = [self._code[position].op for position in sorted(origins)]
        if supply.source == "registers":
            ops = [op for op in ops if access(op) is None]
        widths = [memory.width_bytes for op in ops if (memory := access(op)) and memory.width_bytes]
        mnemonics = Counter(base_mnemonic(op.mnemonic) for op in ops).most_common()
        return MatrixOperand(
            supply, tuple(sorted(origins)), tuple(name for name, _ in mnemonics), min(widths, default=None)
        )

    def _scale_loads(self, positions: Iterable[int]) -> tuple[int, ...]:
        found = {
            o.position
            for at in positions
            for place in _SCALE_OPERANDS
            for o in self._trace(at, place).origins
        }
        return tuple(sorted(at for at in found if at is not None and access(self._code[at].op)))

    def products(self, positions: Sequence[int], dots: Dots) -> tuple[MatrixProduct, ...]:
        traces = {position: (self._trace(position, 1), self._trace(position, 2)) for position in positions}
        groups: dict[tuple[object, ...], list[tuple[int, Supply, Supply]]] = {}
        for position, pair in traces.items():
            item = self._code[position]
            kind = matrix_instruction(item.op)
            first, second = self._shared_supply(pair[0], kind, 0), self._shared_supply(pair[1], kind, 1)
            first, second = _after_shuffle(first, second), _after_shuffle(second, first)
            key = (item.op.mnemonic, kind, _layout(first), _layout(second))
            groups.setdefault(key, []).append((position, first, second))
        products = []
        for members in sorted(groups.values(), key=lambda members: -len(members)):
            places, *supplies = zip(*members, strict=True)
            op = self._code[places[0]].op
            kind = matrix_instruction(op)
            src0, src1 = (
                self._operand(
                    supplies[slot],
                    {o.position for at in places for o in traces[at][slot].origins if o.position is not None},
                )
                for slot in (0, 1)
            )
            scales = self._scale_loads(places) if kind and kind.is_scaled else ()
            products.append(dots.compared(MatrixProduct(op.mnemonic, kind, places, (src0, src1), scales)))
        return tuple(products)


def _after_shuffle(supply: Supply, partner: Supply) -> Supply:
    """A shuffle undoes the runs that were loaded. Both operands order K alike, so the other one tells."""
    if supply.is_shuffled and not partner.is_shuffled and supply.form == partner.form == "contiguous":
        return replace(supply, k_width=partner.k_width, k_group=partner.k_group, kpack=None)
    return supply


def _layout(supply: Supply) -> tuple[object, ...]:
    """Which registers happen to be spilled makes no other layout."""
    return supply.source, supply.form, supply.k_width, supply.is_loaded_before_loop, supply.unknown


def find_verdicts(
    function: Function, target: Target | None, cfg: Cfg, nest: LoopNest, tracer: Backtracker, feeders: Feeders
) -> tuple[Verdict, ...]:
    """One for each loop that has matrix instructions of its own, then one for those outside all loops."""
    by_loop: dict[int | None, list[int]] = {}
    for position in function.positions(is_matrix):
        if (block := cfg.block_at(position)) in cfg.rank:
            by_loop.setdefault(nest.innermost.get(block), []).append(position)
    fills, dots = LdsFills(function, cfg, nest, feeders), Dots(function)

    def is_inside(loop: int | None, position: int) -> bool:
        return loop is None or nest.holds(loop, cfg.block_at(position))

    verdicts = []
    for loop in sorted(by_loop, key=lambda loop: (loop is None, loop)):
        scope = _Scope(function, target, tracer, fills, partial(is_inside, loop))
        verdicts.append(Verdict(loop, scope.products(by_loop[loop], dots)))
    return tuple(verdicts)
