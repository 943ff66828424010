"""Moves between the lanes of a wave: DPP, the permutes and the swizzle."""

from __future__ import annotations

import re
from typing import NamedTuple

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.semantics.effects import Assign, Dialect, Effects, NoMeaning
from amdgcn_tools.isa.semantics.operands import assign, flag, flags, number, word
from amdgcn_tools.isa.semantics.terms import (
    LANE,
    ONE,
    Term,
    apply,
    below,
    constant,
    equal,
    exec_words,
    from_lane,
    lane_bit,
    select,
)
from amdgcn_tools.model import Expression, Operand, Operation, Symbol

_PATTERNS = (
    "quad_perm", "dpp8", "row_shl", "row_shr", "row_ror", "row_mirror", "row_half_mirror", "row_share",
    "row_xmask", "row_newbcast", "row_bcast", "wave_shl", "wave_shr", "wave_rol", "wave_ror",
)  # fmt: skip
DPP_MODIFIERS = frozenset({"row_mask", "bank_mask", "bound_ctrl", "fi", *_PATTERNS})
# Their `ds_bpermute_b32` stays within each half of a wave64 (the RDNA1 to RDNA3 manuals).
_HALF_WAVE_PERMUTES = (10, 11)
_ROW_PERMUTE = re.compile(r"permlane(?P<across>x?)16(?P<by_lane>_var)?_b32")
_QUAD_SWIZZLE, _ROTATING_SWIZZLE, _FFT_SWIZZLE = 0x8000, 0xC000, 0xE000


def _is_active(lane: Term, wave_size: int) -> Term:
    return from_lane(lane_bit(*exec_words(wave_size)), lane)


def _active_or_zero(value: Term, lane: Term, wave_size: int) -> Term:
    return select(_is_active(lane, wave_size), from_lane(value, lane), 0)


def _within_group(order: tuple[Operand, ...], bits: int) -> Term:
    """Each group of 4 or 8 lanes is permuted in the same way."""
    table = sum(each << bits * place for place, each in enumerate(order) if type(each) is int)
    last = (1 << bits) - 1
    return (LANE & ~last) | ((constant(table) >> (LANE & last) * bits) & last)


def _dpp_lane(op: Operation, pattern: str) -> tuple[Term, Term]:
    """The lane that each lane reads, and whether there is such a lane."""
    if pattern in ("quad_perm", "dpp8"):
        return _within_group(flags(op, pattern), 2 if pattern == "quad_perm" else 3), ONE
    row, column, count = LANE & ~15, LANE & 15, number(op, pattern)
    if pattern == "row_bcast":  # the last lane of the row before, or of the half before
        return ((LANE & ~count) - 1) & 63, below(count, LANE)
    if pattern.startswith("wave_"):
        source = LANE + (1 if pattern[-1] == "l" else -1)
        return source & 63, below(source, 64) if pattern.startswith("wave_sh") else ONE
    source = {
        "row_shl": column + count,
        "row_shr": column - count,
        "row_ror": (column - count) & 15,
        "row_mirror": column ^ 15,
        "row_half_mirror": column ^ 7,
        "row_share": constant(count),
        "row_newbcast": constant(count),  # CDNA's name for it
        "row_xmask": column ^ count,
    }[pattern]
    return row | (source & 15), below(source, 16)


class Dpp(NamedTuple):
    lane: Term  # that each lane reads
    is_readable: Term
    is_written: Term

    @classmethod
    def of(cls, op: Operation, wave_size: int) -> Dpp | None:
        pattern = next((name for name in _PATTERNS if name in op.modifiers), None) if op.modifiers else None
        if pattern is None:
            return None
        lane, is_readable = _dpp_lane(op, pattern)
        if not number(op, "fi"):  # "fetch inactive"
            is_readable = is_readable & _is_active(lane, wave_size)
        rows, banks = (word(op.modifiers.get(name, 0xF)) for name in ("row_mask", "bank_mask"))
        is_enabled = (rows >> (LANE >> 4)) & (banks >> ((LANE >> 2) & 3)) & 1
        # `bound_ctrl:0` is the old spelling of `bound_ctrl:1`: a missing lane reads as 0.
        reads_zero = "bound_ctrl" in op.modifiers or pattern == "dpp8"
        return cls(lane, is_readable, is_enabled if reads_zero else is_enabled & is_readable)

    def source(self, value: Term) -> Term:
        return select(self.is_readable, from_lane(value, self.lane), 0)

    def result(self, new: Term, old: Term) -> Term:
        return select(self.is_written, new, old)


def _row_permute(found: re.Match[str], op: Operation, wave_size: int) -> Effects:
    """Each lane picks one of its row of 16, or with `x` of the neighbouring row."""
    result, source, *selects = op.operands
    if found["by_lane"]:
        column = word(selects[0]) & 15
    else:
        column = (select(LANE & 8, word(selects[1]), word(selects[0])) >> ((LANE & 7) << 2)) & 15
    lane = ((LANE & ~15) ^ (16 if found["across"] else 0)) | column
    value = from_lane(word(source), lane)
    if not flag(op, "op_sel", 0):  # "fetch inactive"; the second entry is `bound_ctrl`
        value = select(_is_active(lane, wave_size), value, 0 if flag(op, "op_sel", 1) else word(result))
    return assign(result, value)


def _lane_in_group(name: str, count: Term, width: Term) -> Term:
    """A lane that would read beyond its group reads itself."""
    place = LANE & (width - 1)
    return {
        "bcast": LANE - place + (count & (width - 1)),
        "up": select(below(place, count), LANE, LANE - count),
        "down": select(below(count, width - place), LANE + count, LANE),
        "xor": select(below(LANE ^ count, LANE - place + width), LANE ^ count, LANE),
    }[name.split("_")[1]]


def vector_crossing(name: str, op: Operation, wave_size: int) -> Effects | None:
    match name, op.operands:
        case "readfirstlane_b32", (result, a):
            return assign(result, apply("first_lane", word(a), *exec_words(wave_size)))
        case "readlane_b32", (result, a, lane):
            return assign(result, from_lane(word(a), word(lane)))
        case "writelane_b32", (result, a, lane):
            value = select(equal(LANE, word(lane) & wave_size - 1), word(a), word(result))
            return (Assign(registers.span(result).start, value, ignores_exec=True),)
        case "permlane32_swap_b32" | "permlane16_swap_b32", (a, b):
            distance = int(name[8:10])
            is_lower, other = equal(LANE & distance, 0), LANE ^ distance
            return assign(a, select(is_lower, word(a), from_lane(word(b), other))) + assign(
                b, select(is_lower, from_lane(word(a), other), word(b))
            )
        case "permlane64_b32", (result, a):
            return assign(result, from_lane(word(a), LANE ^ 32)) if wave_size == 64 else ()
        case "permlane_bcast_b32" | "permlane_up_b32" | "permlane_down_b32" | "permlane_xor_b32", (
            result,
            a,
            *rest,
        ):
            return assign(result, from_lane(word(a), _lane_in_group(name, *map(word, rest))))
    found = _ROW_PERMUTE.fullmatch(name)
    return _row_permute(found, op, wave_size) if found else None


def _by_masks(keep: int, put: int, flip: int) -> Term:
    return ((LANE & (keep | 32)) | put) ^ flip


def _rotated(count: int, is_right: int, kept: int = 0) -> Term:
    return (LANE & (kept | 32)) | ((LANE + (-count if is_right else count)) & 31 & ~kept)


def _swizzled_lane(pattern: Operand) -> Term:
    """From the offset of `ds_swizzle_b32`, or from the assembler's `swizzle(...)` for it."""
    if isinstance(pattern, int) and pattern < _FFT_SWIZZLE:
        if pattern >= _ROTATING_SWIZZLE:
            return _rotated(pattern >> 5 & 31, pattern >> 10 & 1, pattern & 31)
        if pattern >= _QUAD_SWIZZLE:
            return _within_group(tuple(pattern >> shift & 3 for shift in (0, 2, 4, 6)), 2)
        return _by_masks(pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31)
    match pattern.arguments if isinstance(pattern, Expression) else None:
        case (Symbol("QUAD_PERM"), *order):
            return _within_group(tuple(order), 2)
        case (Symbol("SWAP"), int(size)):
            return LANE ^ size
        case (Symbol("REVERSE"), int(size)):
            return LANE ^ size - 1
        case (Symbol("BROADCAST"), int(size), int(lane)):
            return (LANE & -size) | lane
        case (Symbol("ROTATE"), int(is_right), int(count)):
            return _rotated(count, is_right)
        case (Symbol("BITMASK_PERM"), str(letters)):
            masks = (int("".join(str(int(each in own)) for each in letters), 2) for own in ("pi", "1", "i"))
            return _by_masks(*masks)
    raise NoMeaning("has a pattern that is not modelled")


def lds_crossing(name: str, op: Operation, dialect: Dialect) -> Effects:
    """The DS instructions that touch no memory. An inactive lane gives 0."""
    wave_size = dialect.wave_size
    if name == "ds_swizzle_b32":
        result, data = op.operands
        return assign(
            result, _active_or_zero(word(data), _swizzled_lane(op.modifiers.get("offset", 0)), wave_size)
        )
    result, address, data = op.operands
    reach = 32 if dialect.target.generation in _HALF_WAVE_PERMUTES else wave_size
    lane = (((word(address) + number(op, "offset")) >> 2) & reach - 1) | (LANE & -reach)
    if name == "ds_bpermute_b32":
        return assign(result, _active_or_zero(word(data), lane, wave_size))
    if name == "ds_bpermute_fi_b32":
        return assign(result, from_lane(word(data), lane))
    if name == "ds_permute_b32":
        return assign(result, apply("to_lane", word(data), lane, lane_bit(*exec_words(wave_size))))
    raise NoMeaning
