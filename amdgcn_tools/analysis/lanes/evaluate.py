"""Formulas, evaluated on what is known of the registers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from operator import and_, or_, xor

import numpy as np

from amdgcn_tools.analysis.lanes import masks, values
from amdgcn_tools.analysis.lanes.cells import Cells, LaneMask, Wave, mask_cell
from amdgcn_tools.analysis.lanes.masks import Choice
from amdgcn_tools.analysis.lanes.start import Start
from amdgcn_tools.analysis.lanes.values import ANY_UNIFORM, NOISE, Blame, Lanes, Value
from amdgcn_tools.isa.semantics.terms import WORD, Term

_BITWISE: dict[str, Callable[[Lanes, Lanes], Lanes]] = {"and": and_, "or": or_, "xor": xor}
_ON_EXACT: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    **_BITWISE,
    "add": lambda a, b: (a + b) & WORD,
    "subtract": lambda a, b: (a - b) & WORD,
    "multiply": lambda a, b: (a * b) & WORD,
    "shift_left": lambda a, b: (a << (b & 31)) & WORD,
    "shift_right": lambda a, b: a >> (b & 31),
    "below": lambda a, b: (a < b) * 1,
    "equal": lambda a, b: (a == b) * 1,
}
_ON_ANY: dict[str, Callable[[Value, Value], Value]] = {
    **{name: partial(values.bitwise, operator) for name, operator in _BITWISE.items()},
    "add": values.add,
    "subtract": values.subtract,
    "multiply": values.multiply,
    "shift_left": values.shift_left,
    "shift_right": values.shift_right,
    "below": values.below,
    "equal": values.equal,
}
_PLACES = np.arange(32)


def _bits(words: Lanes) -> Lanes:
    return np.asarray(words)[..., None] >> _PLACES & 1


def _float(words: Lanes) -> Lanes:
    return np.asarray(words).astype(np.uint32).view(np.float32).astype(np.float64)


def _word(floats: Lanes) -> Lanes:
    return np.asarray(floats).astype(np.float32).view(np.uint32)


# These are evaluated only on exact values. Each has the bits that its result can have.
_EXACT_ONLY: dict[str, tuple[Callable[..., Lanes], int]] = {
    "multiply_high": (lambda a, b: ((a >> 16) * b + ((a & 0xFFFF) * b >> 16)) >> 16, WORD),
    "count_ones": (lambda a: _bits(a).sum(axis=-1), 63),
    "reverse": (lambda a: (_bits(a) << 31 - _PLACES).sum(axis=-1), WORD),
    "unsigned_to_float": (_word, WORD),
    "float_to_unsigned": (lambda a: np.clip(np.nan_to_num(_float(a)), 0, WORD), WORD),
    "reciprocal": (lambda a: _word(1 / _float(a)), WORD),
    "truncate": (lambda a: _word(np.trunc(_float(a))), WORD),
    "fused_multiply_add": (lambda a, b, c: _word(_float(a) * _float(b) + _float(c)), WORD),
    "float_at_least": (lambda a, b: _float(a) >= _float(b), 1),
}


def _exact_only(operator: str, sources: list[Value]) -> Value:
    function, bits = _EXACT_ONLY[operator]
    if not all(source.is_exact for source in sources):
        return values.opaque(*sources, bits=bits)
    with np.errstate(all="ignore"):
        result = np.asarray(function(*(source.base for source in sources))).astype(np.int64)
    return Value(result if result.ndim else int(result))


def _in_lanes(words: Lanes, lanes: Lanes) -> Lanes:
    picked = words if type(words) is int else words[lanes]
    return picked if type(picked) is np.ndarray else int(picked)


def _one_of(value: Value, lanes: Lanes) -> Value:
    """What one of `lanes` holds, in all lanes."""
    base, noise = _in_lanes(value.base, lanes), values.in_any_lane(_in_lanes(value.noise, lanes))
    if not noise and not values.varying_bits(base):
        return Value(values.first_lane(base), value.free)
    if value.free:
        return Value(0, values.upward(value.free | noise | values.in_any_lane(base)))
    open_bits = noise | values.varying_bits(base)
    return Value(values.first_lane(base) & ~open_bits, open_bits)


class Evaluator:
    """Evaluates the terms of one instruction in one state."""

    __slots__ = ("_blame", "_cells", "_culprits", "_start", "_wave")

    def __init__(self, wave: Wave, start: Start, cells: Cells, position: int) -> None:
        self._wave, self._start, self._cells, self._blame = wave, start, cells, Blame(position)
        self._culprits: list[Value] = []

    def result(self, term: Term, active: LaneMask) -> Value | Choice:
        """The value of `term` in the `active` lanes. One that is not exact says what is to blame."""
        self._culprits.clear()
        found = self._cell(term, active)
        if isinstance(found, Choice) or found.is_exact:
            return found
        blames = (each.blame for each in sorted(self._culprits, key=lambda each: not each.is_noisy))
        return found._replace(blame=next(filter(None, blames), self._blame))

    def _value(self, term: Term, active: LaneMask) -> Value:
        found = self._cell(term, active)
        return found if isinstance(found, Value) else self._noted(self._wave.read(found, active))

    def _noted(self, value: Value) -> Value:
        if value.blame is not None:
            self._culprits.append(value)
        return value

    def _cell(self, term: Term, active: LaneMask) -> Value | Choice:
        operator, arguments = term.operator, term.arguments
        if operator == "constant":
            return Value(term.number)
        if operator in ("vector", "scalar"):
            cell = self._cells[term.number]
            return cell if isinstance(cell, Choice) else self._noted(self._wave.read(cell, active))
        if operator not in _ON_EXACT:
            return self._special(term, active)
        a, b = self._cell(arguments[0], active), self._cell(arguments[1], active)
        if isinstance(a, Value) and isinstance(b, Value) and a.is_exact and b.is_exact:
            return Value(_ON_EXACT[operator](a.base, b.base))
        x, y = self._wave.read(a, active), self._wave.read(b, active)
        if Choice in (type(a), type(b)):
            if operator in _BITWISE and x.is_uniform and y.is_uniform:
                return self._mask_logic(_BITWISE[operator], a, b)
            self._noted(x if isinstance(a, Choice) else y)
        return _ON_ANY[operator](x, y)

    def _mask_logic(
        self, operator: Callable[[int, int], int], a: Value | Choice, b: Value | Choice
    ) -> Value | Choice:
        mask = masks.combine(operator, self._wave.as_mask(a, self._blame), self._wave.as_mask(b, self._blame))
        if masks.size(mask) > masks.MAX_SIZE:
            mask = masks.choice(self._wave.new_atom(self._blame), masks.must(mask), masks.may(mask))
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
                return values.select(
                    test, self._value(arguments[1], active), self._value(arguments[2], active)
                )
            case "lane_bit":
                words = tuple(wave.as_mask(self._cell(each, active), self._blame) for each in arguments)
                for word in words:
                    self._noted(wave.read(mask_cell(word), active))
                return wave.membership(words, active)
            case "ballot":
                return self._ballot(self._value(arguments[0], active), term.number)
            case "first_lane":
                return self._first_lane(self._value(arguments[0], active), active)
            case "from_lane":
                lane = self._value(arguments[1], active)
                return self._from_lane(self._value(arguments[0], wave.everyone), lane)
            case "load":
                low, high = self._value(arguments[0], active), self._value(arguments[1], active)
                self._culprits.clear()
                if low.is_exact and high.is_exact and low.is_uniform and high.is_uniform:
                    return self._start.load(
                        values.first_lane(high.base), values.first_lane(low.base), term.number
                    )
                return values.opaque(low, high, bits=(1 << 8 * term.number) - 1)
        return _exact_only(term.operator, [self._value(each, active) for each in arguments])

    def _ballot(self, test: Value, half: int) -> Value | Choice:
        def word(flags: Lanes) -> int:
            if type(flags) is int:
                return -(flags & 1) & WORD
            return int(((flags[32 * half : 32 * half + 32] & 1) << _PLACES).sum())

        holds, undecided = word(test.base), word(test.free | test.noise)
        if not undecided:
            return Value(holds)
        blame = next((each.blame for each in self._culprits if each.blame), self._blame)
        return mask_cell(masks.choice(self._wave.new_atom(blame), holds & ~undecided, holds | undecided))

    def _first_lane(self, value: Value, active: LaneMask) -> Value:
        certain, possible = (
            np.broadcast_to(self._wave.flags([*map(bound, active)]), self._wave.size)
            for bound in (masks.must, masks.may)
        )
        last = int(certain.argmax()) if certain.any() else self._wave.size
        candidates = np.flatnonzero(possible[: last + 1])
        return _one_of(value, candidates) if len(candidates) else ANY_UNIFORM

    def _from_lane(self, value: Value, lane: Value) -> Value:
        if not lane.is_exact:
            anywhere = _one_of(value, self._wave.lanes)
            return anywhere if lane.is_uniform or value.is_uniform else NOISE
        source = lane.base % self._wave.size
        if type(source) is int:
            return _one_of(value, source)
        return values.make(_in_lanes(value.base, source), value.free, _in_lanes(value.noise, source))
