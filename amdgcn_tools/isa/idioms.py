"""Arithmetic that is worth telling apart in a loop."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache

from amdgcn_tools.isa.defuse import effects
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.registers import mask, members
from amdgcn_tools.model import Operation, Symbol

_MULTIPLY_ADD = re.compile(r"v_(dual_|pk_)?(fmac?|mac|mad|fma_mix)_f(16|32|64)|v_(dual_)?dot\d")
_FLOAT_STEP = re.compile(r"v_(pk_)?(mul|add|sub|subrev)_(f16|f32|f64)(?:_e32|_e64)?")
_NAN_TESTS = ("v_cmp_u_f32", "v_cmp_o_f32")


def multiply_adds(op: Operation) -> int:
    """How many of its halves multiply and accumulate."""
    return sum(_MULTIPLY_ADD.match(half.mnemonic) is not None for half in (op, op.partner) if half)


def could_be_dual(op: Operation) -> bool:
    """Whether it is a multiply-add that stands alone, though VOPD has a form of it."""
    return op.partner is None and base_mnemonic(op.mnemonic) == "v_fmac_f32"


def _extracts_bit_16(op: Operation) -> bool:
    if op.mnemonic == "v_and_b32_sdwa":
        return op.modifiers.get("src0_sel") == Symbol("WORD_1")
    return base_mnemonic(op.mnemonic) == "v_bfe_u32" and op.operands[2:] == (16, 1)


def bf16_rounding(ops: Sequence[Operation]) -> list[int]:
    """The indexes of the instructions that round f32 to the nearest bf16 where no instruction does.

    Each value takes four: one extracts bit 16, one adds it and 0x7fff, and two keep a NaN a NaN.
    """
    names = [base_mnemonic(op.mnemonic) for op in ops]
    steps = [
        [at for at, op in enumerate(ops) if _extracts_bit_16(op)],
        [at for at, name in enumerate(names) if name == "v_add3_u32"],
        [at for at, op in enumerate(ops) if names[at] in _NAN_TESTS and len(set(op.operands[-2:])) == 1],
        [at for at, name in enumerate(names) if name == "v_cndmask_b32"],
    ]
    values = min(len(steps[0]), len(steps[1]))
    checked = min(values, len(steps[2]))
    return sorted([*steps[0][:values], *steps[1][:values], *steps[2][:checked], *steps[3][:checked]])


def is_division_end(mnemonic: str) -> bool:
    return mnemonic.startswith(("v_div_fixup_f32", "v_div_fixup_f64"))


def repeated_divisions(
    ops: Sequence[Operation], changing: int | None, wave_size: int
) -> dict[int, frozenset[int]]:
    """The exact divisions whose divisor an earlier one had, or is not among a loop's `changing` registers.

    Each is given by the index of its last instruction, with those of the steps before it. These start with
    `v_div_scale`, and refine a reciprocal.
    """
    found: dict[int, frozenset[int]] = {}
    steps: dict[int, frozenset[int]] = {}  # behind each register that holds part of a division
    divisors: dict[Hashable, int] = {}  # with their registers, until those are written
    for index, op in enumerate(ops):
        defs, uses = effects(op, wave_size)
        own = frozenset[int]().union(*(steps[each] for each in members(uses) if each in steps))
        if is_division_end(op.mnemonic):
            divisor = op.operands[2]
            if own and (divisor in divisors or (changing is not None and not mask(divisor) & changing)):
                found[index] = own
            divisors[divisor], own = mask(divisor), frozenset()
        elif own or op.mnemonic.startswith("v_div_scale"):
            own |= {index}
        divisors = {each: held for each, held in divisors.items() if not held & defs}
        for register in members(defs):
            if own:
                steps[register] = own
            else:
                steps.pop(register, None)
    return found


@lru_cache(maxsize=1024)
def _float_step(mnemonic: str) -> tuple[bool, str] | None:
    """Whether it multiplies or else adds, and its type."""
    found = _FLOAT_STEP.fullmatch(mnemonic)
    return (found[2] == "mul", f"{found[1]}{found[3]}") if found else None


def fusable_multiplies(ops: Sequence[Operation], wave_size: int) -> list[int]:
    """The indexes of the multiplies whose product only one sum of the same type reads."""
    products: dict[int, tuple[int, str]] = {}  # by their registers
    sums: dict[int, int | None] = {}  # for each product that was read: its one reader, if that can take it in
    for index, op in enumerate(ops):
        step = None if op.partner else _float_step(op.mnemonic)
        if not products and not (step and step[0]):
            continue
        defs, uses = effects(op, wave_size)
        for registers, (product, kind) in list(products.items()):
            if registers & uses:
                is_fusable = step == (False, kind) and product not in sums and not registers & ~uses
                sums[product] = index if is_fusable else None
            if registers & defs or sums.get(product, index) is None:
                del products[registers]
        if step and step[0]:
            products[defs] = index, step[1]
    return sorted({reader: product for product, reader in sums.items() if reader is not None}.values())
