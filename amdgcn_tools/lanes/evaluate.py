"""Formulas, evaluated on the abstract values of the registers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from operator import and_, or_

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.isa.registers import members
from amdgcn_tools.isa.semantics.terms import ARITHMETIC, WORD, Term
from amdgcn_tools.lanes import masks, symbolic, values
from amdgcn_tools.lanes.cells import Cells, LaneMask, Wave, mask_cell, membership
from amdgcn_tools.lanes.concrete import CONCRETE
from amdgcn_tools.lanes.forms import Form, Kind, Terms, TooManyTerms, accumulate
from amdgcn_tools.lanes.masks import Choice
from amdgcn_tools.lanes.start import Start
from amdgcn_tools.lanes.values import ANY_UNIFORM, NOISE, Blame, Value, exact_value
from amdgcn_tools.lanes.words import Lanes, first_lane, flagged_lanes, lane_by_lane, upward

_blame_at = lru_cache(maxsize=16384)(Blame)


def _exact_only(operator: str, sources: list[Value]) -> Value:
    function, bits = CONCRETE[operator]
    if not all(source.is_exact for source in sources):
        return values.opaque(*sources, bits=bits)
    return Value(lane_by_lane(function, *(source.base for source in sources)))


def _is_round_reciprocal(value: Value) -> bool:
    """Whether it is 2^32 over a multiple of 128. Dividing by an argument multiplies by such a number."""
    if not value.is_exact or not value.is_uniform or not (reciprocal := first_lane(value.base)):
        return False
    return round((1 << 32) / reciprocal) % 128 == 0


def _in_lanes(words: Lanes, lanes: Lanes) -> Lanes:
    return words if type(words) is int else lane_by_lane([*words].__getitem__, lanes)


def _moved(value: Value, lanes: Lanes) -> Value:
    """What one lane holds, or for each lane what another holds."""
    bits = values.make(_in_lanes(value.base, lanes), value.free, _in_lanes(value.noise, lanes))
    if value.form is None or value.form.out_of_range:
        return _one_of(bits, [lanes]) if type(lanes) is int else bits
    terms: Terms = {}
    for monomial, amount in value.form.terms.items():
        accumulate(terms, monomial, _in_lanes(amount, lanes))
    moved = symbolic.from_form(Form.of(terms))
    return moved if bits.is_noisy or moved.is_exact else bits.with_form(moved.form)


def _one_of(value: Value, lanes: Iterable[int]) -> Value:
    """What one of `lanes` holds, in all lanes."""
    bases, noises = (
        [words] if type(words) is int else [*map([*words].__getitem__, lanes)]
        for words in (value.base, value.noise)
    )
    in_any, in_all, noise = reduce(or_, bases), reduce(and_, bases), reduce(or_, noises)
    if not noise and in_any == in_all:
        return Value(in_all, value.free)
    if value.free:
        return Value(0, upward(value.free | noise | in_any))
    return Value(in_all & ~noise, noise | in_any ^ in_all)


def _how_well_known(value: Value) -> int:
    return (0 if value.is_noisy else 2) + (value.form is not None)


class Evaluator:
    """Evaluates terms in the states of one wave."""

    def __init__(self, wave: Wave, start: Start) -> None:
        self._wave, self._start = wave, start
        self._culprits: list[Value] = []

    def result(self, term: Term, cells: Cells, active: LaneMask, position: int) -> Value | Choice:
        """The value of `term` in the `active` lanes. One that is not exact says what is to blame."""
        self._cells, self._blame = cells, _blame_at(position)
        self._culprits.clear()
        try:
            found = self._cell(term, active)
        except TooManyTerms:
            has_argument = any(each.blame and each.blame.has_argument for each in self._culprits)
            return NOISE.with_blame(replace(self._blame, limit=Work.TERMS, has_argument=has_argument))
        if isinstance(found, Choice) or found.is_exact:
            return found
        if found.form is None and not found.is_noisy:
            found = found.with_form(symbolic.form_of(found))
        culprits = self._culprits
        if len(culprits) > 1:  # the least known comes first
            culprits.sort(key=_how_well_known)
        return values.blamed(found, culprits, self._blame)

    def _value(self, term: Term, active: LaneMask) -> Value:
        found = self._cell(term, active)
        return found if isinstance(found, Value) else self._noted(self._wave.read(found, active))

    def _noted(self, value: Value) -> Value:
        if value.blame is not None:
            self._culprits.append(value)
        return value

    def _cell(self, term: Term, active: LaneMask) -> Value | Choice:
        operator, arguments = term.operator, term.arguments
        if operator in ("vector", "scalar"):
            cell = self._cells[term.number]
            if type(cell) is Value:
                if cell.blame is not None:
                    self._culprits.append(cell)
                return cell
            return cell if isinstance(cell, Choice) else self._noted(self._wave.read(cell, active))
        if operator == "constant":
            return exact_value(term.number)
        if operator not in ARITHMETIC:
            return self._special(term, active)
        a, b = self._cell(arguments[0], active), self._cell(arguments[1], active)
        if type(a) is Value and type(b) is Value:
            if a.is_exact and b.is_exact:
                return exact_value(ARITHMETIC[operator](a.base, b.base))
            return symbolic.OPERATIONS[operator](a, b)
        x, y = self._wave.read(a, active), self._wave.read(b, active)
        if operator in ("and", "or", "xor") and x.is_uniform and y.is_uniform:
            return self._mask_logic(ARITHMETIC[operator], a, b)
        self._noted(x if isinstance(a, Choice) else y)
        return symbolic.OPERATIONS[operator](x, y)

    def _mask_logic(
        self, operator: Callable[[int, int], int], a: Value | Choice, b: Value | Choice
    ) -> Value | Choice:
        mask = masks.combine(operator, self._wave.as_mask(a, self._blame), self._wave.as_mask(b, self._blame))
        if masks.size(mask) > BUDGET[Work.MASK_TESTS]:
            atom = self._wave.new_atom(replace(self._blame, limit=Work.MASK_TESTS))
            mask = masks.choice(atom, masks.must(mask), masks.may(mask))
        return mask_cell(mask)

    def _special(self, term: Term, active: LaneMask) -> Value | Choice:
        wave, arguments = self._wave, term.arguments
        match term.operator:
            case "lane":
                return Value(wave.lanes)
            case "unknown":
                return NOISE
            case "unknown_uniform":
                return ANY_UNIFORM
            case "select":
                test = self._value(arguments[0], active)
                if test.is_exact and type(test.base) is int:
                    return self._cell(arguments[1 if test.base else 2], active)
                return symbolic.select(
                    test, self._value(arguments[1], active), self._value(arguments[2], active)
                )
            case "lane_bit":
                words = tuple(wave.as_mask(self._cell(each, active), self._blame) for each in arguments)
                for word in words:
                    self._noted(wave.read(mask_cell(word), active))
                return membership(words, active)
            case "ballot":
                return self._ballot(self._value(arguments[0], active), term.number)
            case "first_lane":
                return self._first_lane(self._value(arguments[0], active), active)
            case "from_lane":
                lane = self._value(arguments[1], active)
                return self._from_lane(self._value(arguments[0], wave.everyone), lane)
            case "load":
                return self._load(*(self._value(each, active) for each in arguments), size_bytes=term.number)
        sources = [self._value(each, active) for each in arguments]
        found = _exact_only(term.operator, sources)
        if found.is_noisy and term.operator == "multiply_high" and any(map(_is_round_reciprocal, sources)):
            self._noted(ANY_UNIFORM.with_blame(replace(self._blame, has_argument=True)))
        return found

    def _load(self, *address: Value, size_bytes: int) -> Value:
        low, high = address
        self._culprits.clear()
        if low.is_exact and high.is_exact and low.is_uniform and high.is_uniform:
            found = self._start.load(first_lane(high.base), first_lane(low.base), size_bytes, self._blame)
            if found is not None:
                return self._noted(found)
        found = values.opaque(low, high, bits=(1 << 8 * size_bytes) - 1)
        return found.with_form(symbolic.form_of(found, Kind.LOADED))

    def _ballot(self, test: Value, half: int) -> Value | Choice:
        holds, undecided = (
            flagged_lanes(flags) >> 32 * half & WORD for flags in (test.base, test.free | test.noise)
        )
        if not undecided:
            return Value(holds)
        culprits = sorted(self._culprits, key=lambda each: not each.is_noisy)
        blame = values.blamed(test, culprits, self._blame).blame or self._blame
        return mask_cell(masks.choice(self._wave.new_atom(blame), holds & ~undecided, holds | undecided))

    def _first_lane(self, value: Value, active: LaneMask) -> Value:
        certain, possible = masks.lane_sets(active)
        candidates = [*members(possible & (certain ^ certain - 1))]  # up to the first that is certain
        if len(candidates) == 1:
            return _moved(value, candidates[0])
        if value.is_uniform:
            return value.as_first_lane()
        return _one_of(value, candidates) if candidates else ANY_UNIFORM

    def _from_lane(self, value: Value, lane: Value) -> Value:
        if not lane.is_exact:
            anywhere = _one_of(value, self._wave.lanes)
            return anywhere if lane.is_uniform or value.is_uniform else NOISE
        return _moved(value, lane.base & self._wave.size - 1)
