"""The registers that an instruction reads and writes.

The rule: the first operand is written and the others are read. The tables below are the exceptions.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.calling import ANY_CLOBBER
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.memo import per_operation
from amdgcn_tools.isa.opcodes import access, base_mnemonic, mnemonic_access
from amdgcn_tools.isa.registers import END, EXEC, M0, SCC, VCC, VGPRS
from amdgcn_tools.model import Expression, Operand, Operation, Register, Symbol

EVERYTHING = (1 << END) - 1


class Effects(NamedTuple):
    """Sets of registers, as `registers` numbers them. One that is only partly written is in both."""

    defs: int
    uses: int


_NO_RESULT = re.compile(
    r"s_(cmp|bitcmp|setreg|set_|setpc|setprio|setvskip|add_pc|c?branch|wait|barrier|wakeup|sleep|nop|endpgm|trap"
    r"|rfe|sendmsg(halt)?$|clause|delay|prefetch|buffer_prefetch|dcache|icache|atc|ttrace|alloc|version)"
    r"|v_nop|exp|\w+_(prefetch|inv|wb)|ds_(nop|gws)|image_store|v_\w*ld_scale"
)
_TWO_RESULTS = re.compile(
    r"v_((add|sub|subrev)_co(_ci)?_[ui]32|(addc|subb|subbrev)(_co)?_u32|div_scale_|mad(_co)?_[ui]64_[ui]32)"
)
_CARRIES = re.compile(r"v_(add|sub|subrev)(?P<carry_in>_co_ci|[cb](rev)?(_co)?)?(_co)?_[ui]32")
_SWAPS = re.compile(r"v_(swap_|swaprel_|permlane\d+_swap)")
_READS_RESULT = re.compile(
    r"v_(dual_)?(pk_)?(fmac|mac|dot\dc|dot2acc)_|v_(smfmac|swmmac|writelane|permlanex?16_(var_)?b32|movreld)"
    r"|v_cvt_(pkaccum|(scalef32_)?sr_(pk_fp4|[fb][pf]8|b?f16)_|scalef32_pk_fp4_|scalef32_f16_)|v_interp_p2_f32"
    r"|s_(addk|mulk|cmov|bitset|fmac)|image_atomic"
)
_WRITES_ONE_HALF = re.compile(r"v_(fma|mad)_mix(lo|hi)|v_cvt_(scalef32_)?pk_[fb][pf]8_|\w+_d16(?!\w*_xy)")
_SETS_SCC = re.compile(
    r"s_(add(?!_(f|nc|pc))|sub(?!_(f|nc)|vector)|min_[iu]|max_[iu]|abs|and|or|xor|nand|nor|xnor|not|lsh|ashr|bfe"
    r"|bcnt|wqm|quadmask|cmp|bitcmp|barrier_signal_isfirst|alloc_vgpr)"
)
_READS_SCC = re.compile(r"s_(addc|subb|add_co_ci|sub_co_ci|cselect|cmov|cbranch_scc)")
_READS_M0 = re.compile(
    r"[sv]_movrel|s_sendmsg(halt)?$|v_interp_p\d_f|ds_(\w+_addtid|gws|append|consume|param|direct)"
)
_RETURNING_DS = re.compile(r"ds_(\w+_rtn|append|consume|bvh)")
_PACKED_PAIRS = re.compile(r"v_pk_(add_f32|mul_f32|fma_f32|mov_b32)")
_RETURN_FLAGS = ("glc", "sc0")
_HALF_SELECTS = {"WORD_0": "l", "WORD_1": "h"}
_ALL_ROWS = 0xF
# The commonest modifiers. They change no operand's role.
_NEUTRAL_MODIFIERS = frozenset({"offset", "offset0", "offset1", "offen", "nt", "cbsz", "blgp", "bitop3"})


class _Roles(NamedTuple):
    results: int  # how many leading operands are written
    reads_results: bool
    implicit_defs: int  # in halves
    implicit_uses: int
    is_special: bool = False  # the mnemonic alone does not settle these


class HalfEffects(NamedTuple):
    """In `defs` and `uses`, bit `n` is register n's low half, and bit `END + n` its high half."""

    defs: int
    uses: int
    written: int  # the whole registers that `defs` touches


def whole_registers(halves: int) -> int:
    """The registers of which `halves` holds either half."""
    return halves & EVERYTHING | halves >> END


def both_halves(whole: int) -> int:
    return whole | whole << END


_SCC, _M0 = both_halves(1 << SCC), both_halves(1 << M0)


def _lane_mask(first: int, wave_size: int) -> int:
    return both_halves((1 << wave_size // 32) - 1 << first)


@lru_cache(maxsize=8192)
def _mnemonic_roles(mnemonic: str, wave_size: int) -> _Roles:
    name = base_mnemonic(mnemonic)
    memory = mnemonic_access(name)
    if _NO_RESULT.match(name) or (memory and memory.action != "load" and not _RETURNING_DS.match(name)):
        results = 0
    else:
        results = 2 if _TWO_RESULTS.match(name) or _SWAPS.match(name) else 1
    defs = _SCC if _SETS_SCC.match(name) else 0
    uses = _SCC if _READS_SCC.match(name) else 0
    if name[:2] != "s_" or "exec" in name:
        uses |= _lane_mask(EXEC, wave_size)
    if "saveexec" in name or "wrexec" in name or name.startswith("v_cmpx"):
        defs |= _lane_mask(EXEC, wave_size)
    if name.startswith(("s_cbranch_vcc", "v_div_fmas")):
        uses |= _lane_mask(VCC, wave_size)
    if _READS_M0.match(name):
        uses |= _M0
    if name.startswith("s_set_gpr_idx_") and name != "s_set_gpr_idx_off":
        defs, uses = defs | _M0, uses | _M0
    is_special = bool(
        (memory and memory.action in ("atomic", "load_to_lds"))
        or name.startswith(("v_cmp", "v_cndmask", "v_dual_cndmask"))
        or (results == 2 and _CARRIES.match(name))
        or _WRITES_ONE_HALF.match(mnemonic)
        or _PACKED_PAIRS.match(mnemonic)
    )
    return _Roles(results, bool(_READS_RESULT.match(name) or _SWAPS.match(name)), defs, uses, is_special)


def _returns_old_value(op: Operation) -> bool:
    hint = op.modifiers.get("th")
    return any(flag in op.modifiers for flag in _RETURN_FLAGS) or (
        isinstance(hint, Symbol) and "RETURN" in hint.name
    )


def _skips_lanes(op: Operation) -> bool:
    """Whether DPP may leave some lanes as they were: masked rows or banks, or a source lane out of range."""
    if "row_mask" not in op.modifiers and not op.mnemonic.endswith("_dpp"):
        return False
    masks = (op.modifiers.get(name, _ALL_ROWS) for name in ("row_mask", "bank_mask"))
    may_miss = any(name.startswith(("row_sh", "wave_sh", "row_bcast")) for name in op.modifiers)
    return any(mask != _ALL_ROWS for mask in masks) or (may_miss and "bound_ctrl" not in op.modifiers)


def _roles(op: Operation, wave_size: int) -> _Roles:
    roles = _mnemonic_roles(op.mnemonic, wave_size)
    if (memory := access(op)) is not None:
        if memory.action == "load_to_lds":
            address = 0 if "async" in op.mnemonic or "tensor" in op.mnemonic else _M0
            return roles._replace(results=0, implicit_uses=roles.implicit_uses | address)
        if memory.action == "atomic" and memory.space != "lds" and _returns_old_value(op):
            return roles._replace(results=1, reads_results=memory.space in ("buffer", "scalar"))
    elif op.mnemonic.startswith("v_cmp") and len(op.operands) < 3:
        result = 0 if op.mnemonic.startswith("v_cmpx") else _lane_mask(VCC, wave_size)
        return roles._replace(results=0, implicit_defs=roles.implicit_defs | result)
    elif op.mnemonic.startswith(("v_cndmask", "v_dual_cndmask")) and len(op.operands) < 4:
        return roles._replace(implicit_uses=roles.implicit_uses | _lane_mask(VCC, wave_size))
    elif roles.results == 2 and (carry := _CARRIES.match(op.mnemonic)) and len(op.operands) == 3:
        vcc = _lane_mask(VCC, wave_size)  # the assembler lets the short encoding leave it out
        uses = roles.implicit_uses | (vcc if carry["carry_in"] else 0)
        return _Roles(1, False, roles.implicit_defs | vcc, uses)
    elif op.modifiers and (_skips_lanes(op) or (_preserves_unused(op) and not _written_half(op))):
        return roles._replace(reads_results=True)
    return roles


def result_count(op: Operation) -> int:
    """How many of its leading operands `op` writes."""
    return _roles(op, 32).results


def _preserves_unused(op: Operation) -> bool:
    preserve = Symbol("UNUSED_PRESERVE")
    return (
        op.modifiers.get("dst_sel", Symbol("DWORD")) != Symbol("DWORD")
        and op.modifiers.get("dst_unused", preserve) == preserve
    )


def _selects(op: Operation, modifier: str) -> tuple[Operand, ...]:
    value = op.modifiers.get(modifier)
    return value.arguments if isinstance(value, Expression) else ()


@lru_cache(maxsize=8192)
def _writes_one_half(mnemonic: str) -> bool:
    return bool(_WRITES_ONE_HALF.match(mnemonic))


def _written_half(op: Operation) -> str:
    """`l` or `h` if a modifier or the mnemonic confines the result to that half of its register."""
    # The entry of `op_sel` after those of the sources is the result's.
    selects_high = _selects(op, "op_sel")[len(op.operands) - 1 :] == (1,)
    if _writes_one_half(op.mnemonic):
        return "h" if selects_high or "hi" in op.mnemonic else "l"
    if selects_high and base_mnemonic(op.mnemonic).endswith("16"):
        return "h"
    select = op.modifiers.get("dst_sel")
    return _HALF_SELECTS.get(select.name, "") if isinstance(select, Symbol) and _preserves_unused(op) else ""


def _named_half(operand: Operand) -> str:
    while isinstance(operand, Expression) and len(operand.arguments) == 1:
        operand = operand.arguments[0]
    return operand.half if isinstance(operand, Register) else ""


def pair_selects(op: Operation, source: int) -> tuple[int, int]:
    """Which register of a source pair a packed 32-bit instruction takes for its low and high result."""
    low, high = _selects(op, "op_sel"), _selects(op, "op_sel_hi")
    return int(low[source : source + 1] == (1,)), int(high[source : source + 1] != (0,))


def _in_half(whole: int, half: str) -> int:
    return whole if half == "l" else whole << END if half == "h" else both_halves(whole)


@lru_cache(maxsize=16384)
def _named_halves(operand: Operand) -> int:
    return _in_half(registers.mask(operand), _named_half(operand))


def _narrow(op: Operation, named: list[int], results: int) -> None:
    """Take out of `named` what the operands name, but the instruction leaves alone."""
    if results and named and not _named_half(op.operands[0]) and (half := _written_half(op)):
        named[0] = _in_half(whole_registers(named[0]), half)
    # A packed instruction names a pair of registers even where it reads only one.
    for place in range(results, len(named)) if _PACKED_PAIRS.match(op.mnemonic) else ():
        if len(pair := registers.span(op.operands[place])) == 2:
            low, high = pair_selects(op, place - 1)
            second = low if op.mnemonic.startswith("v_pk_mov") else high
            named[place] = both_halves(1 << pair[low] | 1 << pair[second])


@lru_cache(maxsize=16384)
def _shared(halves: int) -> tuple[int, int]:
    """The set and its whole registers. These integers are large, and many instructions have equal ones."""
    return halves, whole_registers(halves)


@per_operation
def half_effects(op: Operation, wave_size: int) -> HalfEffects:
    """Exactly what `op` names, by halves. Two writes of 16 bits then end a value's life, which neither does
    alone. A callee is left out.
    """
    if not op.is_parsed:
        return HalfEffects(0, 0, 0)
    results, reads_results, defs, uses, is_special = _mnemonic_roles(op.mnemonic, wave_size)
    named = [*map(_named_halves, op.operands)]
    if is_special or (op.modifiers and not _NEUTRAL_MODIFIERS.issuperset(op.modifiers)):
        results, reads_results, defs, uses, _ = _roles(op, wave_size)
        _narrow(op, named, results)
    for place, halves in enumerate(named):
        if place >= results:
            uses |= halves
        else:
            defs |= halves
            # A carry-out is the second result, and is never read.
            if reads_results and (place == 0 or whole_registers(halves) & VGPRS):
                uses |= halves
    if op.partner is not None:
        other = half_effects(op.partner, wave_size)
        defs, uses = defs | other.defs, uses | other.uses
    defs, written = _shared(defs)
    return tuple.__new__(HalfEffects, (defs, _shared(uses)[0], written))  # twice as fast as the class


@per_operation
def effects(op: Operation, wave_size: int) -> Effects:
    """What `op` writes and reads. A call may write any register, and an unparsed line may do anything."""
    if not op.is_parsed:
        return Effects(EVERYTHING, EVERYTHING)
    defs, uses, written = half_effects(op, wave_size)
    read = _shared(uses)[1]
    if defs & EVERYTHING != defs >> END:
        read |= (defs ^ defs >> END) & EVERYTHING
    return tuple.__new__(
        Effects, (written | ANY_CLOBBER if flow(op.mnemonic) is Flow.CALL else written, read)
    )
