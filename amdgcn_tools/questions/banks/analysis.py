"""The analyses that rest on LDS addresses. They are imported only for a kernel that touches LDS."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.flow.declared import static_lds_bytes
from amdgcn_tools.isa.opcodes import access, flat_positions, lds_positions
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.lanes.ask import Lanes, lanes_of
from amdgcn_tools.questions.banks.records import BankCause, LdsAccess, Totals

if TYPE_CHECKING:
    from amdgcn_tools.lanes.tracer import Trace
    from amdgcn_tools.questions.banks.conflicts import Conflicts
    from amdgcn_tools.questions.banks.flow import LdsFlow


def _may_point_into_lds(kernel: Kernel) -> bool:
    """A flat pointer cannot, if the kernel declares no LDS and no code that it runs makes such a pointer."""
    function = kernel.function
    if kernel.callees().unknown or static_lds_bytes(function) != 0 or kernel.launch.dynamic_lds_bytes:
        return True
    return kernel.makes_flat_lds_pointer


class Banks:
    def __init__(self, kernel: Kernel, caller: Banks | None = None, lanes: Lanes | None = None) -> None:
        """A device function's addresses are those of one call, which `caller` and `lanes` describe."""
        self._kernel, self._function, self._lanes = kernel, kernel.function, lanes or lanes_of(kernel)
        self._launched: Kernel = caller._launched if caller else kernel
        self._depth: int = caller._depth + 1 if caller else 0
        self._positions = lds_positions(kernel.function)

    @cached_property
    def _blanks(self) -> dict[int, LdsAccess]:
        """Each DS read and write, before it is judged."""
        return {
            position: LdsAccess(
                position,
                item,
                "read" if memory.action == "load" else "write",
                memory.width_bytes,
                self._kernel.loop_at(position),
            )
            for position in self._positions
            for item in [self._function.instructions[position]]
            if (memory := access(item.op)) and memory.action in ("load", "store")
        }

    @cached_property
    def _conflicts(self) -> Conflicts:
        from amdgcn_tools.questions.banks.conflicts import Conflicts

        assert self._kernel.target is not None
        return Conflicts(self._function, self._kernel.target, self._kernel.assumed_wave_size)

    @cached_property
    def _addresses(self) -> Trace | None:
        if self._kernel.target is None or not self._positions:
            return None
        from amdgcn_tools.lanes.tracer import Trace
        from amdgcn_tools.questions.banks.addresses import trace_lds

        if isinstance(tracer := self._lanes.tracer, Unknown):
            return Trace({}, unknown=tracer)
        return trace_lds(tracer, self._conflicts, self._blanks)

    @cached_property
    def flow(self) -> LdsFlow | None:
        if self._addresses is None:
            return None
        from amdgcn_tools.questions.banks.flow import LdsFlow

        return LdsFlow(self._function, self._kernel.cfg, self._kernel.nest, self._addresses)

    def feeders(self, read: int) -> frozenset[int] | None:
        """The writes and DMA loads that fill what an instruction reads. None if that is not settled."""
        return self.flow.feeders(read) if self.flow else None

    @cached_property
    def reaches_bytes(self) -> dict[int, int]:
        """By position: the end of the highest byte that each access is sure to touch."""
        if self._addresses is None:
            return {}
        from amdgcn_tools.questions.banks.reach import lds_reaches_bytes

        return lds_reaches_bytes(self._function, self._addresses)

    def reach_bytes(self) -> int:
        """A lower bound on the kernel's LDS."""
        return max(self.reaches_bytes.values(), default=0)

    @cached_property
    def reach_limit(self) -> Unknown | None:
        """Set if more work might have raised that bound."""
        if self._addresses is None:
            return None
        from amdgcn_tools.questions.banks.reach import is_cut_short

        limit = BUDGET.reached(Work.LANE_STEPS)
        is_cut = self._addresses.unknown == limit or any(
            map(is_cut_short, self._addresses.sightings.values())
        )
        return limit if is_cut else None

    @property
    def assumed_workgroup_size(self) -> int | None:
        tracer = self._lanes.tracer if self._positions or self.totals(None).accesses else None
        return None if tracer is None or isinstance(tracer, Unknown) else tracer.assumed_workgroup_size

    @cached_property
    def accesses(self) -> tuple[LdsAccess, ...]:
        """Each DS read and write of this function, in file order."""
        blanks = self._blanks.values()
        if blanks and self._addresses:
            return tuple(self._or_counted(self._conflicts.judged(blank, self._addresses)) for blank in blanks)
        name = self._function.target
        no_model = Unknown(BankCause.NO_MODEL_FOR_TARGET, (name,)) if name else Unknown(Common.NO_TARGET)
        return tuple(replace(blank, unknown=no_model) for blank in blanks)

    def _or_counted(self, found: LdsAccess) -> LdsAccess:
        counts = self._kernel.launch.counts
        if counts is None or found.unknown is None or found.is_misaligned:
            return found
        cycles = tally.most if (tally := counts.conflict_cycles.get(found.position)) else 0
        return replace(
            found, conflict_cycles=cycles, at_least=cycles, at_most=cycles, unknown=None, is_from_run=True
        )

    def _flat_into_lds(self) -> list[int]:
        positions = flat_positions(self._function)
        if not positions or not _may_point_into_lds(self._launched):
            return []
        if isinstance(tracer := self._lanes.tracer, Unknown):
            return positions
        from amdgcn_tools.questions.banks.addresses import not_proved_global

        return not_proved_global(tracer, positions)

    def _of_call(self, position: int) -> Totals:
        """A callee's accesses count at the call. Of several that it may enter, each counts."""
        site, line = self._kernel.call_sites[position], self._function.instructions[position].line
        accesses: list[LdsAccess] = []
        cause = site.unknown
        for callee in site.entered:
            further, unknown = callee.callees()
            functions = (each.function for each in (callee, *further))
            if not any(lds_positions(each) or flat_positions(each) for each in functions):
                cause = cause or unknown
            elif self._depth >= BUDGET[Work.CALL_DEPTH]:
                cause = BUDGET.reached(Work.CALL_DEPTH)
            else:
                tracer = self._lanes.tracer
                start = tracer if isinstance(tracer, Unknown) else tracer.called(position)
                totals = Banks(callee, self, Lanes(callee, start)).totals(None)
                accesses += (
                    replace(each, position=position, loop=self._kernel.loop_at(position))
                    for each in totals.accesses
                )
                cause = cause or totals.unseen
        return Totals(tuple(accesses), cause and Unknown(BankCause.CALL, (cause,), line))

    def _parts(self) -> dict[int, Totals]:
        """What each instruction adds to the totals."""
        code = self._function.instructions
        parts = {each.position: Totals((each,), None) for each in self.accesses}
        for position in self._positions:
            if (memory := access(code[position].op)) and memory.action == "atomic":
                parts[position] = Totals((), Unknown(BankCause.ATOMIC, line=code[position].line))
        for position in self._flat_into_lds():
            parts[position] = Totals(
                (), Unknown(BankCause.FLAT, (code[position].op.mnemonic,), code[position].line)
            )
        return parts | {position: self._of_call(position) for position in self._kernel.call_sites}

    @cached_property
    def _totals(self) -> dict[int | None, Totals]:
        members: dict[int | None, list[LdsAccess]] = {}
        unseen: dict[int | None, Unknown | None] = {}
        for position, part in sorted(self._parts().items()):
            loop = self._kernel.loop_at(position)
            members.setdefault(loop, []).extend(part.accesses)
            unseen[loop] = unseen.get(loop) or part.unseen
        nest = self._kernel.nest
        totals: dict[int | None, Totals] = {}
        for loop in [*nest.inside_out, None]:
            found = sorted(members.get(loop, ()), key=lambda each: each.position)
            totals[loop] = Totals(tuple(found), unseen.get(loop))
            if loop is not None:
                outer = nest.loops[loop].parent
                members.setdefault(outer, []).extend(found)
                unseen[outer] = unseen.get(outer) or unseen.get(loop)
        return totals

    def totals(self, loop: int | None) -> Totals:
        """Of one loop with its inner loops, or of the whole kernel."""
        return self._totals[loop]
