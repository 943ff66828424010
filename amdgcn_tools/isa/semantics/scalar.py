"""What the scalar ALU computes. A result that is left out, such as SCC after a signed add, is unknown."""

from __future__ import annotations

import re
from functools import reduce
from operator import or_

from amdgcn_tools.isa.registers import EXEC, SCC
from amdgcn_tools.isa.semantics.formulas import BITWISE, FLOAT, SCALAR, call
from amdgcn_tools.isa.semantics.operands import (
    SCC_TERM,
    Results,
    assign,
    compare,
    compare_floats,
    pair,
    word,
    words,
)
from amdgcn_tools.isa.semantics.terms import (
    ONE,
    PAIR_ARITHMETIC,
    Term,
    below,
    equal,
    exec_words,
    low_bits,
    nonzero,
    select,
    shift_pair_left,
    shift_pair_right,
)
from amdgcn_tools.model import Operand

_COMPARE = re.compile(r"cmp(?P<short>k?)_(?P<relation>eq|lg|lt|le|gt|ge)_(?P<sign>[iu])(?P<bits>32|64)")
_MASK_OPERATION = re.compile(r"(?P<verb>\w+?)(?P<exec>_saveexec|_wrexec)?_b(?P<bits>32|64)")
_SETS_SCC_IF_NONZERO = ("lshl_b", "lshr_b", "ashr_i", "bfe_", "abs_", "bcnt")


def _any_set(values: list[Term]) -> Term:
    return reduce(or_, map(nonzero, values))


def _bitwise(verb: str, size: int, exec_form: str | None, operands: tuple[Operand, ...]) -> Results:
    sources = [words(operand, size) for operand in operands[1:]]
    old_exec = exec_words(32 * size)
    if exec_form:
        sources.append(tuple(old_exec))
    values = [call(BITWISE[verb], *column) for column in zip(*sources, strict=True)]
    results = assign(operands[0], *(old_exec if exec_form == "_saveexec" else values))
    if exec_form:
        results |= dict(enumerate(values, EXEC))
    return results if verb == "mov" else results | {SCC: _any_set(values)}


def _with_carry(name: str, result: Operand, a: Term, b: Term) -> Results | None:
    match name:
        case "add_u32" | "add_co_u32":
            value, carry = a + b, below(a + b, b)
        case "sub_u32" | "sub_co_u32":
            value, carry = a - b, below(a, b)
        case "addc_u32" | "add_co_ci_u32":
            value = a + b + SCC_TERM
            carry = below(a + b, b) | (equal(value, 0) & SCC_TERM)
        case "subb_u32" | "sub_co_ci_u32":
            value, carry = a - b - SCC_TERM, below(a, b) | (equal(a, b) & SCC_TERM)
        case _:
            return None
    return assign(result, value) | {SCC: carry}


def _irregular(name: str, operands: tuple[Operand, ...]) -> Results | None:
    size = 2 if name.endswith("64") else 1
    match name, operands:
        case "cselect_b32" | "cselect_b64", (result, a, b):
            halves = zip(words(a, size), words(b, size), strict=True)
            return assign(result, *(select(SCC_TERM, x, y) for x, y in halves))
        case "cmov_b32" | "cmov_b64", (result, a):
            return _irregular("cselect" + name[4:], (result, a, result))
        case "addk_i32" | "addk_co_i32", (result, short):
            return assign(result, word(result) + low_bits(word(short), 16, signed=True))
        case "mulk_i32", (result, short):
            return assign(result, word(result) * low_bits(word(short), 16, signed=True))
        case "bitset0_b32", (result, bit):
            return assign(result, word(result) & ~(ONE << word(bit)))
        case "bitset1_b32", (result, bit):
            return assign(result, word(result) | (ONE << word(bit)))
        case "bitcmp0_b32" | "bitcmp1_b32", (a, bit):
            return {SCC: equal((word(a) >> word(bit)) & 1, int(name[6]))}
        case "cmp_ge_f32" | "cmp_le_f32", (a, b):
            return {SCC: compare_floats(name[4:6], word(a), word(b))}
        case "lshl_b64", (result, a, count):
            return assign(result, *shift_pair_left(pair(a), word(count)))
        case "lshr_b64" | "ashr_i64", (result, a, count):
            return assign(result, *shift_pair_right(pair(a), word(count), signed=name == "ashr_i64"))
        case _, (result, a, b) if name in PAIR_ARITHMETIC:
            return assign(result, *PAIR_ARITHMETIC[name](pair(a), pair(b)))
        case _, (result, a, b):
            return _with_carry(name, result, word(a), word(b))
    return None


def scalar_results(name: str, operands: tuple[Operand, ...]) -> Results:
    """`name` is the mnemonic without `s_`."""
    if (test := _COMPARE.fullmatch(name)) and len(operands) == 2:
        signed = test["sign"] == "i"
        a, b = (words(operand, int(test["bits"]) // 32) for operand in operands)
        if test["short"]:
            b = (low_bits(b[0], 16, signed=signed), *b[1:])
        return {SCC: compare(test["relation"], a, b, signed=signed)}
    if (found := _MASK_OPERATION.fullmatch(name)) and found["verb"] in BITWISE and len(operands) > 1:
        return _bitwise(found["verb"], int(found["bits"]) // 32, found["exec"], operands)
    if (results := _irregular(name, operands)) is not None:
        return results
    value = call(SCALAR.get(name) or FLOAT.get(name), *map(word, operands[1:]))
    results = assign(operands[0], value)
    return results | {SCC: nonzero(value)} if name.startswith(_SETS_SCC_IF_NONZERO) else results
