"""What the scalar ALU computes."""

from __future__ import annotations

import re
from functools import reduce
from operator import or_

from msgspec.structs import replace

from amdgcn_tools.isa.registers import EXEC, M0, SCC
from amdgcn_tools.isa.semantics.definitions import definition, uniform
from amdgcn_tools.isa.semantics.effects import Assign, Dialect, Effects, Indexed, NoMeaning
from amdgcn_tools.isa.semantics.float_formulas import compare_floats
from amdgcn_tools.isa.semantics.integers import BITWISE, SCALAR_WORDS, difference_overflows, sum_overflows
from amdgcn_tools.isa.semantics.operands import SCC_TERM, assign, compare, pair, word, words
from amdgcn_tools.isa.semantics.selectors import Selectors
from amdgcn_tools.isa.semantics.terms import (
    ONE,
    ZERO,
    Term,
    below,
    equal,
    exec_words,
    less,
    low_bits,
    nonzero,
    register,
    select,
    shift_pair_left,
    shift_pair_right,
)
from amdgcn_tools.model import Operand, Operation

_COMPARE = re.compile(
    r"cmp(?P<short>k?)_(?P<relation>n?(?:eq|lg|lt|le|gt|ge)|[ou])_(?P<kind>[iuf](?:16|32|64))"
)
_MASK_OPERATION = re.compile(r"(?P<verb>\w+?)(?P<exec>_saveexec|_wrexec)?_b(?P<bits>32|64)")
_SETS_SCC_IF_NONZERO = ("lshl_b", "lshr_b", "ashr_i", "bfe_", "abs", "bcnt", "wqm", "quadmask")


def _any_set(values: list[Term]) -> Assign:
    return Assign(SCC, reduce(or_, map(nonzero, values)))


def _bitwise(verb: str, size: int, exec_form: str | None, operands: tuple[Operand, ...]) -> Effects:
    sources = [words(operand, size) for operand in operands[1:]]
    old_exec = exec_words(32 * size)
    if exec_form:
        sources.append(tuple(old_exec))
    values = [BITWISE[verb](*column) for column in zip(*sources, strict=True)]
    results = assign(operands[0], *(old_exec if exec_form == "_saveexec" else values))
    if exec_form:
        results += tuple(map(Assign, (EXEC, EXEC + 1), values))
    return results if verb == "mov" else (*results, _any_set(values))


def _value_and_scc(name: str, a: Term, b: Term) -> tuple[Term, Term] | None:
    """For those whose SCC is a carry, an overflow, or the choice that they made."""
    match name:
        case "add_u32" | "add_co_u32":
            return a + b, below(a + b, b)
        case "sub_u32" | "sub_co_u32":
            return a - b, below(a, b)
        case "add_i32" | "add_co_i32":
            return a + b, sum_overflows(a, b)
        case "sub_i32" | "sub_co_i32":
            return a - b, difference_overflows(a, b)
        case "addc_u32" | "add_co_ci_u32":
            value = a + b + SCC_TERM
            return value, below(a + b, b) | (equal(value, 0) & SCC_TERM)
        case "subb_u32" | "sub_co_ci_u32":
            return a - b - SCC_TERM, below(a, b) | (equal(a, b) & SCC_TERM)
        case "lshl1_add_u32" | "lshl2_add_u32" | "lshl3_add_u32" | "lshl4_add_u32":
            count = int(name[4])
            return (a << count) + b, nonzero(a >> 32 - count) | below((a << count) + b, b)
        case "min_i32" | "min_u32" | "max_i32" | "max_u32":
            precedes = less if name[4] == "i" else below
            return definition(name).formula(a, b), precedes(a, b) if name[:3] == "min" else precedes(b, a)
    return None


def _irregular(name: str, operands: tuple[Operand, ...]) -> Effects | None:
    size = 2 if name.endswith("64") else 1
    match name, operands:
        case "cselect_b32" | "cselect_b64", (result, a, b):
            halves = zip(words(a, size), words(b, size), strict=True)
            return assign(result, *(select(SCC_TERM, x, y) for x, y in halves))
        case "cmov_b32" | "cmov_b64", (result, a):
            return _irregular("cselect" + name[4:], (result, a, result))
        case "cmovk_i32" | "addk_i32" | "addk_co_i32", (result, int(short)):
            extended = (short & 0xFFFF ^ 0x8000) - 0x8000
            return _irregular("cselect_b32" if name == "cmovk_i32" else "add_i32", (result, extended, result))
        case "mulk_i32", (result, short):
            return assign(result, word(result) * low_bits(word(short), 16, signed=True))
        case "bitset0_b32" | "bitset0_b64" | "bitset1_b32" | "bitset1_b64", (result, bit):
            masks = shift_pair_left((ONE, ZERO), word(bit)) if size == 2 else (ONE << word(bit),)
            halves = zip(words(result, size), masks, strict=True)
            return assign(result, *(old | mask if name[6] == "1" else old & ~mask for old, mask in halves))
        case "bitcmp0_b32" | "bitcmp0_b64" | "bitcmp1_b32" | "bitcmp1_b64", (a, bit):
            moved = shift_pair_right(pair(a), word(bit))[0] if size == 2 else word(a) >> word(bit)
            return (Assign(SCC, equal(moved & 1, int(name[6]))),)
        case _, (result, a, b) if found := _value_and_scc(name, word(a), word(b)):
            return *assign(result, found[0]), Assign(SCC, found[1])
    return None


def _comparison(found: re.Match[str], op: Operation, dialect: Dialect) -> Term:
    kind, signed = found["kind"], found["kind"][0] == "i"
    if kind[0] == "f":
        return compare_floats(
            found["relation"], *map(Selectors(op, dialect).source, op.operands, (0, 1), [kind] * 2)
        )
    a, b = (words(operand, int(kind[1:]) // 32) for operand in op.operands)
    return compare(
        found["relation"], a, (low_bits(b[0], 16, signed=signed),) if found["short"] else b, signed=signed
    )


def scalar_meaning(name: str, op: Operation, dialect: Dialect) -> Effects:
    """`name` is the mnemonic without `s_`."""
    if found := _COMPARE.fullmatch(name):
        return (Assign(SCC, _comparison(found, op, dialect)),)
    if (found := _MASK_OPERATION.fullmatch(name)) and found["verb"] in BITWISE:
        return _bitwise(found["verb"], int(found["bits"]) // 32, found["exec"], op.operands)
    if name[:-2] in ("movreld_b", "movrels_b"):
        move = replace(op, mnemonic=f"s_mov_b{name[-2:]}")
        return (Indexed(move, (int(name[6] == "s"),), register(M0, is_vector=False)),)
    if (results := _irregular(name, op.operands)) is not None:
        return results
    own = uniform("b32", SCALAR_WORDS[name]) if name in SCALAR_WORDS else definition(name)
    sources = (*op.operands[1:], op.operands[0]) if name.startswith("fmac_") else op.operands[1:]
    if len(sources) != len(own.sources):
        raise NoMeaning("has the wrong number of operands")
    selectors = Selectors(op, dialect)
    value = own.formula(*map(selectors.source, sources, range(len(sources)), own.sources))
    results = selectors.result(value, own.result, keeps_other_half=False)
    if name.startswith(_SETS_SCC_IF_NONZERO):
        return *results, _any_set([*value] if own.result == "b64" else [value])
    return results
