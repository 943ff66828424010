"""Brings `meaning` down to the few operators on words that the lane analysis can reason about.

What has no such form, as most float arithmetic has not, becomes unknown. It then reads no register, which
keeps it out of the slice that is traced.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, reduce
from operator import or_

from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.describe import Unit, describe_opcode
from amdgcn_tools.isa.registers import V0
from amdgcn_tools.isa.semantics import Missing, meaning
from amdgcn_tools.isa.semantics.addresses import whole_address
from amdgcn_tools.isa.semantics.effects import Assign, Branch, Load
from amdgcn_tools.isa.semantics.terms import (
    ARITHMETIC,
    SIGN,
    UNKNOWN,
    UNKNOWN_UNIFORM,
    ZERO,
    Term,
    apply,
    below,
    constant,
    equal,
    select,
    shift_pair_right,
)
from amdgcn_tools.lanes.concrete import CONCRETE
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import Target

# The new value of each register that an instruction writes. All are computed before any is written.
Results = dict[int, Term]

_FLOAT_ONE = 0x3F80_0000
_KEPT = frozenset({*ARITHMETIC, *CONCRETE, "select", "lane_bit", "ballot", "from_lane"})
_LEAVES = frozenset({"constant", "vector", "scalar", "lane", "unknown", "unknown_uniform"})
_TESTS = ("float_less", "float_equal", "float_at_least")


def _less(a: Term, b: Term) -> Term:
    return below(a + SIGN, b + SIGN)


def _signed_shift(a: Term, count: Term | int) -> Term:
    return ((a + SIGN) >> count) - (constant(SIGN) >> count)


def _permute_bytes(high: Term, low: Term, selectors: Term) -> Term:
    def byte(selector: Term) -> Term:
        picked = shift_pair_right((low, high), selector << 3)[0] & 0xFF
        sign = (shift_pair_right((low, high), ((selector & 3) << 4) + 15)[0] & 1) * 0xFF
        fixed = select(equal(selector, 12), 0, 0xFF)
        return select(below(selector, 8), picked, select(below(selector, 12), sign, fixed))

    return reduce(or_, (byte((selectors >> shift) & 0xFF) << shift for shift in (0, 8, 16, 24)))


def _float_to_signed(a: Term) -> Term:
    magnitude, is_negative = apply("float_to_unsigned", a & SIGN - 1), a >> 31
    return select(
        below(magnitude, SIGN), select(is_negative, ZERO - magnitude, magnitude), is_negative + (SIGN - 1)
    )


# An f32 is lowered to its word. The float operators are those that compilers divide integers with. The
# hardware's reciprocal may be one unit in the last place off ours. That drops out of an address, since
# compilers correct the integer quotient afterwards, and so do denormals.
_LOWERINGS: dict[str, Callable[..., Term]] = {
    "less": _less,
    "signed_shift": _signed_shift,
    "least": lambda a, b: select(below(a, b), a, b),
    "most": lambda a, b: select(below(a, b), b, a),
    "signed_least": lambda a, b: select(_less(a, b), a, b),
    "signed_most": lambda a, b: select(_less(a, b), b, a),
    "signed_multiply_high": lambda a, b: (
        apply("multiply_high", a, b) - (_signed_shift(a, 31) & b) - (_signed_shift(b, 31) & a)
    ),
    "permute_bytes": _permute_bytes,
    "first_lane": lambda a, *_: apply("first_lane", a),  # the lane analysis keeps EXEC apart
    "as_float": lambda a: a,
    "as_word": lambda a: a,
    "flush": lambda a: a,
    "float_add": lambda a, b: apply("fused_multiply_add", a, _FLOAT_ONE, b),
    "float_subtract": lambda a, b: apply("fused_multiply_add", a, _FLOAT_ONE, b ^ SIGN),
    "float_multiply": lambda a, b: apply("fused_multiply_add", a, b, SIGN),  # adding -0.0 changes nothing
    "float_to_signed": _float_to_signed,
    "signed_to_float": lambda a: apply("unsigned_to_float", select(_less(a, ZERO), ZERO - a, a)) | (a & SIGN),
}


class _Lowering:
    """For the terms of one instruction, which may share parts."""

    def __init__(self, loaded: tuple[Term, ...] = (), unknown: Term = UNKNOWN) -> None:
        self._loaded, self._unknown = loaded, unknown
        self._done: dict[Term, Term | None] = {}

    def word(self, term: Term) -> Term:
        found = self._lowered(term)
        if found is None:
            return self._unknown & 1 if term.operator in _TESTS else self._unknown
        return found

    def _lowered(self, term: Term) -> Term | None:
        if term.operator in _LEAVES:
            return term
        if term not in self._done:
            self._done[term] = self._new(term)
        return self._done[term]

    def _new(self, term: Term) -> Term | None:
        operator = term.operator
        if operator == "loaded":
            return self._loaded[term.number] if term.number < len(self._loaded) else None
        if not term.arguments:
            return UNKNOWN_UNIFORM
        is_known = operator in _KEPT or operator in _LOWERINGS or operator == "sign_extend"
        if not is_known or term.type == "f64" or len(term.arguments) > 3:
            return None
        parts = [self.word(each) if each.type == "word" else self._lowered(each) for each in term.arguments]
        arguments = tuple(each for each in parts if each is not None)
        if len(arguments) < len(parts):
            return None
        if operator == "sign_extend":
            sign = 1 << term.number - 1
            return ((arguments[0] & 2 * sign - 1) ^ sign) - sign
        if operator in _LOWERINGS:
            return _LOWERINGS[operator](*arguments)
        return term if arguments == term.arguments else apply(operator, *arguments, number=term.number)


@lru_cache(maxsize=16384)
def lowered(term: Term) -> Term:
    return _Lowering().word(term)


def _loaded_words(load: Load) -> tuple[Term, ...]:
    """A load from an address that all lanes share gives them one value, which may be a kernel argument."""
    if load.place.space not in ("global", "scalar", "lds") or load.place.buffer or load.transposes:
        return ()
    (low, high), size_bytes = map(lowered, whole_address(load.place)), min(load.size_bytes, 4)
    high = ZERO if load.place.space == "lds" else high
    return tuple(apply("load", low + each, high, number=size_bytes) for each in range(0, load.size_bytes, 4))


@lru_cache(maxsize=16384)
def results(op: Operation, target: Target, wave_size: int) -> Results:
    """The formulas for what `op` writes. Any other register that it writes becomes unknown."""
    effects = meaning(op, target, wave_size)
    if isinstance(effects, Missing):
        return {}
    assignments = [each for each in effects if isinstance(each, Assign)]
    loaded = tuple(word for each in effects if isinstance(each, Load) for word in _loaded_words(each))
    is_scalar = describe_opcode(op.mnemonic).unit in (Unit.SALU, Unit.SMEM)
    lowering = _Lowering(loaded, UNKNOWN_UNIFORM if is_scalar else UNKNOWN)
    found = {each.register: lowering.word(each.value) for each in assignments}
    return {number: term for number, term in found.items() if term is not UNKNOWN}


def branch_condition(op: Operation, target: Target, wave_size: int) -> Term | None:
    """1 if the branch is taken. None for any other instruction, and for the branches of debuggers."""
    effects = meaning(op, target, wave_size) if flow(op.mnemonic) is Flow.CONDITIONAL else ()
    return next((each.condition for each in effects if isinstance(each, Branch)), None)


def extracts_high_ids(term: Term, x_bits: int) -> bool:
    """Whether a formula shifts all of x out of the packed work-item ids, which leaves only y and z."""
    match term.operator, term.arguments:
        case ["shift_right", (Term("vector", _, number), Term("constant", _, count))] if number == V0:
            return count & 31 >= x_bits
    return any(extracts_high_ids(each, x_bits) for each in term.arguments if each.uses >> V0 & 1)
