"""Finds where something that was never written reaches a store, an address or a branch.

Each instruction that reads such a value runs a second time, on other junk. The shadow is the difference
between the two results, bit by bit. So junk that is masked off, not selected or never used is no fault, and
the check needs no rule for any instruction.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator import bounds
from amdgcn_tools.emulator.arrays import ZEROS, Array, Words, at, first_place, uniform
from amdgcn_tools.emulator.context import Access, Context, Shades, Shadow
from amdgcn_tools.emulator.crews import JUNK, JUNK_BYTE, Batch, Crew
from amdgcn_tools.emulator.faults import Fault, Site, sentence
from amdgcn_tools.emulator.formulas import Formula
from amdgcn_tools.emulator.memory import read, write
from amdgcn_tools.emulator.start import Start
from amdgcn_tools.isa.registers import END, SCC, V0, VCC, members, register_ranges
from amdgcn_tools.isa.semantics.terms import WORD, Term

_MOVES = frozenset({"and", "or", "shift_left", "shift_right", "select", "permute_bytes"})


class _Origin(NamedTuple):
    words: str
    fix: str
    site: Site | None = None
    is_plain_register: bool = False  # only moved since, as a struct's padding is
    stray: Fault | None = None  # it was read from beyond its memory


def _register_origin(number: int) -> _Origin:
    names = {SCC: "scc", VCC: "vcc", VCC + 1: "vcc"}
    name = register_ranges(1 << number)[0] if number >= V0 else names.get(number, f"s{number}")
    return _Origin(
        f"{name}, which nothing has written",
        "Give the variable a value on every path.",
        is_plain_register=True,
    )


def _only_moves(term: Term) -> bool:
    return not term.arguments or (term.operator in _MOVES and all(map(_only_moves, term.arguments)))


def _differences(values: Words, others: Words) -> Shades:
    return tuple(ZEROS if a is b else a ^ b for a, b in zip(values, others, strict=True))


def _in_lanes(flags: Array, lanes: Array | None) -> Array:
    return flags if lanes is None else flags & lanes


class Unwritten(Shadow):
    # The other junk is in turns the complement of ours, and a NaN.
    pattern = bytes([0xFF] * 4 + [0xFF ^ JUNK_BYTE] * 4)

    def __init__(self, context: Context, start: Start) -> None:
        super().__init__(context)
        self._start = start
        self._origins: dict[
            int, _Origin
        ] = {}  # by register. It is only for the message, so the last one will do
        self._stored: dict[str, _Origin] = {}  # by memory
        self._latest = _register_origin(0)  # of the shades that were worked out last

    def blame_nothing(self) -> None:
        """For shades that a subclass makes."""
        self._latest = _Origin("a value that was put in its place", "")

    def _argument(self, offset_bytes: int) -> _Origin:
        parameters = enumerate(self._start.parameters)
        names = (
            each.name or f"number {place}"
            for place, each in parameters
            if 0 <= offset_bytes - each.offset_bytes < each.size_bytes
        )
        if name := next(names, None):
            return _Origin(f"the argument {name}, which the launch leaves out", "Pass that argument.")
        return _Origin(
            f"byte {offset_bytes} of the arguments, which belongs to none", "Check the offset of the load."
        )

    def begin(self, batch: Batch) -> int:
        lanes = np.frombuffer(self.pattern * (batch.wave_size // 2), np.uint32).reshape(1, 1, -1)
        batch.blanks[self.index + 1] = uniform(WORD), lanes
        shades = {number: 0 for number in batch.registers if number < END}
        written = self._start.arguments.written
        for number, offset in self._start.preloaded().items():
            if written is not None and not (own := written[offset : offset + 4]).all():
                shades[number] = int((~own * np.uint8(0xFF)).view(np.uint32)[0])
                self._origins[number] = self._argument(offset + int(own.argmin()))
        batch.registers |= {self.first_key + number: uniform(shade) for number, shade in shades.items()}
        return (1 << END) - 1 ^ sum(1 << number for number, shade in shades.items() if not shade)

    def beside(
        self, site: Site, formula: Formula, crew: Crew, values: Words, loaded: Words, shades: Shades
    ) -> Shades:
        if not (marked := crew.marks[self.index] & formula.uses) and not shades:
            return None
        own = {number: crew[self.first_key + number] for number in members(marked)}
        others = {
            number: crew[number] ^ own[number] if number in own else crew[number]
            for number in members(formula.uses)
        }
        if shades:
            loaded = tuple(word ^ shade for word, shade in zip(loaded, shades, strict=True))
        else:
            culprits = (
                each for each in own if _in_lanes(own[each] != 0, crew.active if each >= V0 else None).any()
            )
            number = next(culprits, marked.bit_length() - 1)
            self._latest = self._origins.get(number) or _register_origin(number)
        if self._latest.is_plain_register and not all(map(_only_moves, formula.terms)):
            self._latest = self._latest._replace(is_plain_register=False, site=self._latest.site or site)
        return _differences(values, formula.evaluate(others, loaded))

    def assign(self, crew: Crew, number: int, shade: Array | None, is_masked: bool) -> None:
        if shade is not None and _in_lanes(shade != 0, crew.active if is_masked else None).any():
            self._origins[number] = self._latest
        super().assign(crew, number, shade, is_masked)

    def of_product(
        self,
        site: Site,
        crew: Crew,
        sources: Words,
        shades: Shades,
        results: Words,
        again: Callable[[Words], Words],
    ) -> Shades:
        if not shades or not any(each.any() for each in shades):
            return None
        self._latest = self._latest._replace(is_plain_register=False, site=self._latest.site or site)
        return _differences(results, again(tuple(a ^ b for a, b in zip(sources, shades, strict=True))))

    def _memory_origin(self, access: Access, is_unwritten: Array) -> _Origin:
        """`is_unwritten` has a flag for each word of each lane."""
        place = first_place(is_unwritten)
        address, buffer = at(access.addresses, place) + 4 * place[3], access.buffer
        if buffer is None:
            name, fix = (
                ("LDS", "Write it first, and put a barrier between if another wave does")
                if access.space == "lds"
                else ("scratch memory", "Give the private array its values first")
            )
            return _Origin(f"byte {address:,} of {name}, which nothing had written", f"{fix}.", access.site)
        if buffer is self._start.arguments:
            return self._argument(address - buffer.address)
        words = (
            f"element {(address - buffer.address) // buffer.item_bytes:,} of {buffer.name}, which nothing "
            "had written"
        )
        return _Origin(words, f"Fill {buffer.name} before the launch, or mask the load.", access.site)

    def _of_buffer(self, access: Access) -> Array | None:
        buffer = access.buffer
        if buffer is None or buffer.written is None or buffer.is_all_written:
            return None
        flags = read(buffer.written.view(np.uint8), access.addresses - buffer.address, access.size_bytes)
        shades: Array = (flags ^ 0x0101_0101 >> max(32 - 8 * access.size_bytes, 0)) * 0xFF
        return shades if access.lanes is None else shades * access.lanes[..., None]

    def of_load(self, access: Access, bundle: Array, stored: Array | None) -> Array | None:
        shades = stored if access.buffer is None else self._of_buffer(access)
        if shades is None or not shades.any():
            return None
        is_junk = (shades != 0) & ((bundle ^ JUNK[..., None]) & shades == 0)
        earlier = self._stored.get(access.space)
        if earlier and (earlier.is_plain_register or not is_junk.any()):
            self._latest = earlier
        else:
            self._latest = self._memory_origin(access, shades != 0)
        return shades

    def of_stray_load(self, fault: Fault, outside: Array) -> Array | None:
        self._latest = _Origin("", "", stray=fault)
        return outside

    def _report(self, site: Site, crew: Crew, flags: Array, deed: str) -> None:
        origin = self._latest
        if origin.stray:
            bounds.report(self.context, origin.stray)
            return
        key = "uninitialized-read", origin.site.kind if origin.site else origin.words
        if key not in self.context.faults:
            who = self.context.who(crew, first_place(flags), has_lane=flags.shape[2] > 1)
            message = f"{who} {deed} that depends on {origin.words}."
            message += f" It is read by the {origin.site}." if origin.site and origin.site != site else ""
            self.context.faults.add(
                key, Fault("uninitialized-read", site, who, sentence(message), origin.fix, origin.site)
            )

    def on_address(self, site: Site, crew: Crew, shades: Words, lanes: Array | None) -> None:
        flags = _in_lanes(reduce(or_, shades) != 0, lanes)
        if flags.any():
            self._report(site, crew, flags, "uses an address")
            self.context.faults.is_fatal = self.context.faults.is_final = True

    def on_branch(self, site: Site, crew: Crew, shades: Words) -> None:
        if (flags := reduce(or_, shades) != 0).any():
            self._report(site, crew, flags, "takes a branch")

    def _is_padding(self, access: Access, shades: Array) -> Array:
        """For each lane: whether it stores junk from a register only beside other bytes, as in a struct."""
        if not self._latest.is_plain_register:
            return np.zeros((1, 1, 1), bool)
        octets = np.ascontiguousarray(shades).view(np.uint8)[..., : access.size_bytes]
        return (octets == 0).any(axis=-1)

    def on_store(self, access: Access, bundle: Array, shades: Array | None) -> None:
        if shades is not None:
            shades = shades << max(32 - 8 * access.size_bytes, 0) >> max(32 - 8 * access.size_bytes, 0)
            flags = _in_lanes(shades.max(axis=-1) != 0, access.lanes)
            if flags.any() and access.buffer is None and access.action == "store":
                self._stored[access.space] = self._latest
            elif (flags := flags & ~self._is_padding(access, shades)).any():
                self._report(
                    access.site,
                    access.crew,
                    flags,
                    f"stores a value to {access.buffer.name if access.buffer else 'LDS'}",
                )
        if access.atomic and access.atomic.operation != "swap":
            self._check_atomic(access)
        if (
            access.buffer
            and access.buffer.written is not None
            and not access.buffer.is_all_written
            and not self.context.discards_stores
        ):
            offsets = access.addresses - access.buffer.address
            offsets = offsets if access.lanes is None else offsets[access.lanes]
            ones = np.full(-(-access.size_bytes // 4), 0x0101_0101, np.uint32)
            write(access.buffer.written.view(np.uint8), offsets, access.size_bytes, ones)

    def _check_atomic(self, access: Access) -> None:
        """What it stores depends on what was there."""
        if access.buffer:
            shades = self._of_buffer(access)
        else:
            own, rows = (
                self.context.local(access.crew.batch, access.space, self),
                access.crew.index[0][..., None],
            )
            offsets = (
                access.addresses
                if access.lanes is None
                else np.where(access.lanes, access.addresses, own.blank_offset)
            )
            shades = own.read(rows, offsets, access.size_bytes)
        if shades is not None and shades.any():
            self._latest = self._memory_origin(access, shades != 0)
            self._report(access.site, access.crew, shades.max(axis=-1) != 0, "stores an atomic's result")
