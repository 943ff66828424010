"""Finds the formula of an ALU instruction by its name, with the kinds of its operands.

The kinds are b32, b64, u16, i16, f16, bf16, f32 and f64. `f16_bits` is a half that is only moved.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from amdgcn_tools.isa.semantics import float_formulas, integers
from amdgcn_tools.isa.semantics.effects import NoMeaning
from amdgcn_tools.isa.semantics.float_formulas import FIELD_BITS, SAME_TYPE, TRANSCENDENTALS
from amdgcn_tools.isa.semantics.floats import without_denormals
from amdgcn_tools.isa.semantics.integers import HALVES, WORDS, Formula


class Definition(NamedTuple):
    result: str
    sources: tuple[str, ...]
    formula: Formula


def uniform(kind: str, formula: Formula) -> Definition:
    """For a formula whose sources and result are of one kind."""
    return Definition(kind, (kind,) * formula.__code__.co_argcount, formula)


@cache
def _mixed() -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for key, formula in (integers.MIXED | float_formulas.MIXED).items():
        names, kinds = (part.split() for part in key.split(":"))
        found |= dict.fromkeys(names, Definition(kinds[0], tuple(kinds[1:]), formula))
    return found


@cache
def definition(name: str) -> Definition:
    """`name` is the mnemonic without `s_`, `v_`, `pk_` and its encoding."""
    if name in WORDS:
        return uniform("b32", WORDS[name])
    if name in HALVES:
        return uniform("i16" if name.endswith("i16") else "u16", HALVES[name])
    if name in _mixed():
        return _mixed()[name]
    verb, _, kind = name.rpartition("_")
    if kind in FIELD_BITS and verb in SAME_TYPE:
        return uniform(kind, SAME_TYPE[verb])
    if kind in FIELD_BITS and (formula := TRANSCENDENTALS.get(verb)):
        if kind == "f32":
            return uniform(kind, lambda a: without_denormals(formula(without_denormals(a))))
        return uniform(kind, formula)
    raise NoMeaning
