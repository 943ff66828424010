"""Which buffer each pointer came from, so that an overrun is found even where it lands in a neighbour.

The shadow of a pointer's high word is its buffer's number. It is added and subtracted as the pointer is, so
`a + (b - a)` belongs to `b`. Any other arithmetic loses it, and the access may then be in any buffer.
"""

from __future__ import annotations

from amdgcn_tools.emulator.arrays import Array, uniform
from amdgcn_tools.emulator.context import Access, Context
from amdgcn_tools.emulator.crews import Batch
from amdgcn_tools.emulator.derived import DerivedShadow
from amdgcn_tools.emulator.faults import Site
from amdgcn_tools.emulator.memory import read
from amdgcn_tools.emulator.start import Start
from amdgcn_tools.isa.semantics.terms import ZERO, Term, apply


class Origins(DerivedShadow):
    """It has to be the first shadow of its run."""

    def __init__(self, context: Context, start: Start) -> None:
        super().__init__(context)
        self._start = start
        context.origins = start.origins

    def begin(self, batch: Batch) -> int:
        words = self._start.arguments.origins
        assert words is not None
        first = {
            number: int(words[at : at + 4].view("u4")[0]) for number, at in self._start.preloaded().items()
        }
        first |= dict.fromkeys(self._start.pointer_to_arguments(), min(self._start.origins))
        batch.registers |= {self.first_key + number: uniform(origin) for number, origin in first.items()}
        return sum(1 << number for number, origin in first.items() if origin)

    def derive(self, term: Term, parts: list[Term], site: Site) -> Term:
        match term.operator, term.arguments:
            case "add" | "or", _:
                return parts[0] + parts[1]
            case "subtract", _:
                return parts[0] - parts[1]
            case "and", (Term("constant", _, mask), _) | (_, Term("constant", _, mask)) if (
                mask & 0xFFFF == 0xFFFF
            ):
                return parts[0] + parts[1]  # as where a buffer's descriptor is made
            case "select", (test, _, _):
                return apply("select", test, parts[1], parts[2])
            case "first_lane" | "from_lane", (_, *others):
                return apply(term.operator, parts[0], *others)
        return ZERO

    def of_load(self, access: Access, bundle: Array, stored: Array | None) -> Array | None:
        if access.buffer is None or access.buffer.origins is None:
            return stored
        return read(access.buffer.origins, access.addresses - access.buffer.address, access.size_bytes)
