"""The registers that an instruction reads and writes.

The rule: the first operand is written and the others are read. The tables below are the exceptions.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.opcodes import access, base_mnemonic, mnemonic_access
from amdgcn_tools.isa.registers import AGPRS, EXEC, M0, SCC, SGPRS, VCC, VGPRS
from amdgcn_tools.model import Operation, Register, Symbol

EVERYTHING = (1 << registers.END) - 1


class Effects(NamedTuple):
    """Sets of registers, as `registers` numbers them. One that is only partly written is in both."""

    defs: int
    uses: int


_NO_RESULT = re.compile(
    r"s_(cmp|bitcmp|setreg|set_|setpc|setprio|setvskip|add_pc|c?branch|wait|barrier(?!_state)|sleep|nop|endpgm|trap|rfe"
    r"|sendmsg(halt)?$|clause|delay|prefetch|buffer_prefetch|dcache|icache|atc|ttrace|alloc|wakeup|version)|v_nop|exp"
    r"|\w+_(prefetch|inv|wb)|ds_(nop|gws)|image_store|v_\w*ld_scale"
)
_TWO_RESULTS = re.compile(
    r"v_((add|sub|subrev)_co(_ci)?_[ui]32|(addc|subb|subbrev)(_co)?_u32|div_scale_|mad(_co)?_[ui]64_[ui]32)"
)
_SWAPS = re.compile(r"v_(swap_|swaprel_|permlane\d+_swap)")
_READS_RESULT = re.compile(
    r"v_(dual_)?(pk_)?(fmac|mac|dot\dc|dot2acc)_|v_(smfmac|swmmac|writelane|permlane|cvt_pkaccum|(fma|mad)_mix(lo|hi))"
    r"|s_(addk|mulk|cmov|bitset|fmac)|\w+_d16"
)
_SETS_SCC = re.compile(
    r"s_(add(?!_(f|nc|pc))|sub(?!_(f|nc)|vector)|min_[iu]|max_[iu]|abs|and|or|xor|nand|nor|xnor|not|lsh|ashr|bfe|bcnt"
    r"|wqm|quadmask|cmp|bitcmp|barrier_signal_isfirst|alloc_vgpr)"
)
_READS_SCC = re.compile(r"s_(addc|subb|add_co_ci|sub_co_ci|cselect|cmov|cbranch_scc)")
_READS_M0 = re.compile(
    r"[sv]_movrel|s_sendmsg|v_interp_p\d_f|ds_(\w+_addtid|gws|append|consume|param|direct)"
)
_RETURNING_DS = re.compile(r"ds_(\w+_rtn|b?permute|swizzle|append|consume|ordered)")
_RETURN_FLAGS = ("glc", "sc0")


class _Roles(NamedTuple):
    results: int  # how many leading operands are written
    reads_results: bool
    implicit_defs: int
    implicit_uses: int


@lru_cache(maxsize=8192)
def _roles(mnemonic: str, wave_size: int) -> _Roles:
    name = base_mnemonic(mnemonic)
    lane_mask = (1 << wave_size // 32) - 1
    exec_mask, vcc = lane_mask << EXEC, lane_mask << VCC
    memory = mnemonic_access(name)
    if _NO_RESULT.match(name) or (memory and memory.action != "load" and not _RETURNING_DS.match(name)):
        results = 0
    else:
        results = 2 if _TWO_RESULTS.match(name) or _SWAPS.match(name) else 1
    defs = 1 << SCC if _SETS_SCC.match(name) else 0
    uses = 1 << SCC if _READS_SCC.match(name) else 0
    if name[:2] != "s_" or "exec" in name:
        uses |= exec_mask
    if "saveexec" in name or "wrexec" in name or name.startswith("v_cmpx"):
        defs |= exec_mask
    if name.startswith(("s_cbranch_vcc", "v_div_fmas")):
        uses |= vcc
    if _READS_M0.match(name):
        uses |= 1 << M0
    return _Roles(results, bool(_READS_RESULT.match(name) or _SWAPS.match(name)), defs, uses)


def _returns_old_value(op: Operation) -> bool:
    hint = op.modifiers.get("th")
    return any(flag in op.modifiers for flag in _RETURN_FLAGS) or (
        isinstance(hint, Symbol) and "RETURN" in hint.name
    )


def _keeps_old_bits(op: Operation) -> bool:
    first = op.operands[0]
    return (
        (isinstance(first, Register) and bool(first.half))
        or op.modifiers.get("dst_unused") == Symbol("UNUSED_PRESERVE")
        or op.mnemonic.endswith("_dpp")
    )


@lru_cache(maxsize=65536)
def effects(op: Operation, wave_size: int) -> Effects:
    """What `op` writes and reads. A call, or a line that did not parse, may do either to any register."""
    if not op.is_parsed:
        return Effects(EVERYTHING, EVERYTHING)
    results, reads_results, defs, uses = _roles(op.mnemonic, wave_size)
    memory = access(op)
    if memory is not None:
        if memory.action == "load_to_lds":
            results, uses = (
                0,
                uses | (1 << M0 if "async" not in op.mnemonic and "tensor" not in op.mnemonic else 0),
            )
        elif memory.action == "atomic" and memory.space != "lds" and _returns_old_value(op):
            results, reads_results = 1, memory.space in ("buffer", "scalar")
    elif op.mnemonic.startswith("v_cmpx") and len(op.operands) < 3:
        results = 0
    elif op.mnemonic.startswith(("v_cndmask", "v_dual_cndmask")) and len(op.operands) < 4:
        uses |= ((1 << wave_size // 32) - 1) << VCC
    for place, operand in enumerate(op.operands):
        named = registers.mask(operand)
        if place >= results:
            uses |= named
        else:
            defs |= named
            if reads_results or (place == 0 and _keeps_old_bits(op)):
                uses |= named
    if flow(op.mnemonic) is Flow.CALL:
        defs |= SGPRS | VGPRS | AGPRS | 3 << VCC | 1 << M0 | 1 << SCC
    if op.partner is not None:
        other = effects(op.partner, wave_size)
        defs, uses = defs | other.defs, uses | other.uses
    return Effects(defs, uses)
