"""What the vector ALU computes."""

from __future__ import annotations

import re

from msgspec.structs import replace

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.registers import EXEC, M0, V0
from amdgcn_tools.isa.semantics.conversions import small_float_conversion
from amdgcn_tools.isa.semantics.crossing import vector_crossing
from amdgcn_tools.isa.semantics.definitions import Definition, definition, uniform
from amdgcn_tools.isa.semantics.effects import Assign, Dialect, Effects, Indexed, NoMeaning
from amdgcn_tools.isa.semantics.float_formulas import (
    compare_floats,
    finish_division,
    is_of_class,
    scale_for_division,
)
from amdgcn_tools.isa.semantics.integers import SATURATING
from amdgcn_tools.isa.semantics.operands import VCC_OPERAND, accept_only, assign, compare, number, word, words
from amdgcn_tools.isa.semantics.packed import packed_meaning
from amdgcn_tools.isa.semantics.selectors import MODIFIERS, Selectors
from amdgcn_tools.isa.semantics.terms import (
    ZERO,
    Term,
    apply,
    below,
    equal,
    exec_words,
    lane_bit,
    register,
    select,
    truth_table,
)
from amdgcn_tools.model import Operand, Operation

_COMPARE = re.compile(
    r"cmpx?_(?P<relation>n?(?:eq|lt|le|gt|ge|lg)|ne|[ftou]|tru|class)_(?P<kind>[iuf](?:16|32|64))"
)
_CARRY = re.compile(r"(?P<verb>add|sub)(?P<in>[cb])?(?P<reversed>rev)?_co(?P<ci>_ci)?_u32")
_WIDE_MULTIPLY = re.compile(r"mad(?:_co)?_(?P<kinds>[iu]64_[iu]32)")
_ACCUMULATES = ("fmac_", "mac_")
# On gfx9 the other 16-bit instructions clear the upper half of their result. The source is
# `GCNSubtarget::zeroesHigh16BitsOfDest` in LLVM.
_KEEP_HIGH_HALF = re.compile(
    r"(mad|fma|div_fixup)_[iuf]16|(min3|max3|med3|minimum3|maximum3)_\w+|(add|sub)_i16|bitop3_b16|ashr_pk_\w+"
)
_MODIFIERS = MODIFIERS | {"bitop3"}
_INDEXED_PLACES = {"movreld_b32": (0,), "movrels_b32": (1,), "movrelsd_b32": (0, 1)}


def _lane_mask(test: Term, wave_size: int) -> list[Term]:
    return [apply("ballot", test, number=half) & active for half, active in enumerate(exec_words(wave_size))]


def _own_bit(mask: Operand, wave_size: int) -> Term:
    return lane_bit(*words(mask, wave_size // 32))


def _test(relation: str, kind: str, sources: tuple[Operand, ...], selectors: Selectors) -> Term:
    if relation == "class":
        classes = selectors.source(sources[1], 1, "u16" if kind == "f16" else "b32")
        return is_of_class(kind, selectors.bits(sources[0], 0, kind), classes)
    own = kind if kind[0] == "f" or kind[1:] == "16" else "b" + kind[1:]
    a, b = (selectors.source(operand, place, own) for place, operand in enumerate(sources))
    if kind[0] == "f":
        return compare_floats(relation, a, b)
    return compare(relation, *((a, b) if own == "b64" else ((a,), (b,))), signed=kind[0] == "i")


def _comparison(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    selectors = Selectors(op, dialect)
    holds = selectors.test(_test(found["relation"], found["kind"], op.operands[-2:], selectors))
    mask = _lane_mask(holds, dialect.wave_size)
    to_exec = tuple(map(Assign, (EXEC, EXEC + 1), mask)) if found.string.startswith("cmpx") else ()
    if len(op.operands) == 3:
        return to_exec + assign(op.operands[0], *mask)
    return to_exec or assign(VCC_OPERAND, *mask)


def _with_carry(found: re.Match[str], op: Operation, dialect: Dialect) -> Effects:
    operands, takes_carry = op.operands, bool(found["in"] or found["ci"])
    if len(operands) == 3:  # the short encoding may leave out VCC
        operands = (operands[0], VCC_OPERAND, *operands[1:], *[VCC_OPERAND] * takes_carry)
    if len(operands) != 4 + takes_carry:
        raise NoMeaning("has the wrong number of operands")
    selectors = Selectors(op, dialect)
    a, b = (selectors.source(operand, place, "b32") for place, operand in enumerate(operands[2:4]))
    if found["reversed"]:
        a, b = b, a
    carry_in = _own_bit(operands[4], dialect.wave_size) if takes_carry else ZERO
    if found["verb"] == "add":
        value, carry, limit = a + b + carry_in, below(a + b, b), -1
        wraps = equal(value, 0)
    else:
        value, carry, limit = a - b - carry_in, below(a, b), 0
        wraps = equal(a, b)
    carry = carry | (wraps & carry_in) if takes_carry else carry
    value = select(carry, limit, value) if "clamp" in op.modifiers else value
    return selectors.write(value) + assign(operands[1], *_lane_mask(selectors.test(carry), dialect.wave_size))


def _with_second_result(name: str, op: Operation, dialect: Dialect) -> Effects | None:
    """The second operand of these is a lane mask that they write."""
    selectors, wide = Selectors(op, dialect), _WIDE_MULTIPLY.fullmatch(name)
    if wide and "clamp" not in op.modifiers:
        own = definition(f"mad_nc_{wide['kinds']}")
        a, b, c = map(selectors.source, op.operands[2:], range(3), own.sources)
        value, product = own.formula(a, b, c), own.formula(a, b, (ZERO, ZERO))
        test = compare("lt", value, c, signed=False)
        if wide["kinds"][0] == "i":  # bit 64 of the sum
            test = test ^ (product[1] >> 31) ^ (c[1] >> 31)
        results = selectors.result(value, "b64")
    elif name in ("div_scale_f32", "div_scale_f64"):
        value, test = scale_for_division(*map(selectors.source, op.operands[2:], range(3), [name[-3:]] * 3))
        results = selectors.result(value, name[-3:])
    else:
        return None
    return results + assign(op.operands[1], *_lane_mask(test, dialect.wave_size))


def _definition(name: str, op: Operation, wave_size: int) -> tuple[Definition, tuple[Operand, ...]]:
    """With the operands that are its sources."""
    sources, integer_kind = op.operands[1:], "u16" if name.endswith("16") else "b32"
    if name in ("cndmask_b16", "cndmask_b32"):
        test = _own_bit((*sources, VCC_OPERAND)[2], wave_size)
        return uniform(integer_kind, lambda a, b: select(test, b, a)), sources[:2]
    if name in ("bitop3_b16", "bitop3_b32", "bitop2_b32"):
        table = number(op, "bitop3")
        return uniform(integer_kind, lambda a, b, c: truth_table(table, a, b, c)), (*sources, 0)[:3]
    if name in ("div_fmas_f32", "div_fmas_f64"):
        test = _own_bit(VCC_OPERAND, wave_size)
        return uniform(name[-3:], lambda a, b, c: finish_division(a, b, c, test)), sources
    own = definition(name.removeprefix("s_"))  # `v_s_exp_f32` and its like have scalar operands
    if "clamp" in op.modifiers and own.result in ("b32", "b64") and "f" not in own.sources[0]:
        if name not in SATURATING:
            raise NoMeaning("has the modifier clamp, which is not modelled for it")
        own = uniform("b32", SATURATING[name])
    return own, (*sources, op.operands[0]) if name.startswith(_ACCUMULATES) else sources


def _by_definition(name: str, op: Operation, dialect: Dialect) -> Effects:
    own, sources = _definition(name, op, dialect.wave_size)
    if len(sources) != len(own.sources):
        raise NoMeaning("has the wrong number of operands")
    selectors = Selectors(op, dialect)
    value = own.formula(*map(selectors.source, sources, range(len(sources)), own.sources))
    clears = name.startswith("s_") or (
        dialect.target.zeroes_high_half and not _KEEP_HIGH_HALF.fullmatch(name)
    )
    return selectors.result(value, own.result, keeps_other_half=not clears)


def _swap(name: str, op: Operation, dialect: Dialect) -> Effects:
    kind, (a, b) = "u16" if name == "swap_b16" else "b32", op.operands
    first, second = Selectors(op, dialect), Selectors(replace(op, operands=(b, a)), dialect)
    (to_a,), (to_b,) = (
        first.result(first.source(b, 0, kind), kind),
        second.result(second.source(a, 0, kind), kind),
    )
    if to_a.register == to_b.register and a != b:  # the two halves of one register
        return assign(a, (word(a) << 16) | (word(a) >> 16))
    return to_a, to_b


def _indexed_places(name: str, op: Operation, chosen: int) -> tuple[int, ...]:
    """After `s_set_gpr_idx_on`. Scalar operands stay as they are."""
    first = 2 if _CARRY.fullmatch(name) or _WIDE_MULTIPLY.fullmatch(name) or "div_scale" in name else 1
    places = (place for bit, place in enumerate((first, first + 1, first + 2, 0)) if chosen >> bit & 1)
    return tuple(
        each for each in places if each < len(op.operands) and registers.mask(op.operands[each]) >> V0
    )


def vector_meaning(name: str, op: Operation, dialect: Dialect) -> Effects:
    """`name` is the mnemonic without `v_`, `dual_` and its encoding."""
    m0 = register(M0, is_vector=False)
    if dialect.mode.indexed:
        return (Indexed(op, _indexed_places(name, op, dialect.mode.indexed), m0 & 0xFF),)
    if name in _INDEXED_PLACES:
        return (Indexed(replace(op, mnemonic="v_mov_b32"), _INDEXED_PLACES[name], m0),)
    if name.startswith(("pk_", "dot", "fma_mix", "mad_mix")):
        return packed_meaning(name, op, dialect)
    if name.startswith("cvt_") and (converted := small_float_conversion(name, op, dialect)) is not None:
        return converted
    accept_only(op, _MODIFIERS)
    if found := _COMPARE.fullmatch(name):
        return _comparison(found, op, dialect)
    if found := _CARRY.fullmatch(name):
        return _with_carry(found, op, dialect)
    if name in ("swap_b32", "swap_b16"):
        return _swap(name, op, dialect)
    if "lane" in name and (moved := vector_crossing(name, op, dialect.wave_size)) is not None:
        return moved
    return _with_second_result(name, op, dialect) or _by_definition(name, op, dialect)
