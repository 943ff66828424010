"""The one table of pairs of instructions that the hardware does not keep apart by itself.

A wait state is any one instruction between the two; `s_nop N` is N + 1. Each row names its source:

- ISA: "Manually Inserted Wait States", section 4.5 of the Vega and CDNA1 to CDNA4 manuals, and
  "Specific Dependency Cases", section 5.7.2 of the CDNA5 manual.
- MATRIX: "Dependency Resolution" in their matrix chapters: CDNA1 and CDNA2 7.2, CDNA3 7.5, CDNA4 7.6.
- WMMA: sections 5.7.2 and 7.12.1 of the RDNA4 and CDNA5 manuals.
- LLVM: its `GCNHazardRecognizer.cpp`, for what no manual lists.

`shipped` is from the kernels of ROCm/aiter, unless a comment names a compiler's output.
`tests/questions/hazards/test_hazards_llvm.py` holds the numbers to what LLVM pads the same pairs with.
"""

from __future__ import annotations

from functools import cache, partial
from typing import Literal

from amdgcn_tools.isa import parts
from amdgcn_tools.isa.hazard_rule import Rule, Side, States, side
from amdgcn_tools.isa.kinds import hardware_field
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.parts import EXEC_PAIR, SCALAR, VCC_PAIR, VECTOR
from amdgcn_tools.isa.registers import AGPRS, VGPRS
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import TARGETS, Target

ISA, MATRIX, WMMA, LLVM = "ISA manual", "ISA manual, matrix chapter", "ISA manual, WMMA chapter", "LLVM"
_CDNA3_ON = "CDNA3 CDNA4"
_CDNA2_ON = f"CDNA2 {_CDNA3_ON}"
_TO_CDNA2 = "GCN5 CDNA1 CDNA2"
_GFX9 = f"{_TO_CDNA2} {_CDNA3_ON}"
_RDNA3_ON = "RDNA3 RDNA3.5 RDNA4"
_COVERED = f"{_GFX9} RDNA1 RDNA2 {_RDNA3_ON} CDNA5".split()
# Where a GPU's hazards are not its architecture's. gfx1251's WMMA is slower, by amounts in no manual.
_FAMILIES = {f"gfx115{last}": "RDNA3.5" for last in range(5)} | {"gfx1251": ""}


def _passes_plus(extra: int, *, two_passes: int | None = None) -> dict[int, int]:
    return {2: two_passes or 2 + extra} | {count: count + extra for count in (4, 8, 16)}


def _same_register(first: Operation, second: Operation) -> bool:
    one, other = hardware_field(first), hardware_field(second)
    return one is not None and other is not None and one[0] == other[0]


def _other_opcode(first: Operation, second: Operation) -> bool:
    return base_mnemonic(first.mnemonic) != base_mnemonic(second.mnemonic)


def _chained(first: Operation, second: Operation) -> bool:
    """The accumulator is exactly the earlier result, which is forwarded."""
    return parts.writes(first, 64) == parts.accumulator(second, 64)


def _shifted(first: Operation, second: Operation) -> bool:
    return not _chained(first, second)


def _breaks_replay(first: Operation, second: Operation) -> bool:
    """XNACK may replay a run of memory instructions whole, so none may change what one of them reads."""
    if not (results := parts.writes(first, 64)):
        return False
    read = parts.sources(first, 64) | parts.sources(second, 64)
    return bool((results | parts.writes(second, 64)) & read or parts.stored_data(second, 64))


_writes, _reads = partial(side, registers=parts.writes), partial(side, registers=parts.reads)
_MEMORY = "vmem lds export"
_VALU, _CMPX, _NOTHING = side("valu"), side("cmpx"), side("")
_RESULT, _SCALAR_RESULT, _TRANS = _writes("alu"), _writes("sets_scalar"), _writes("trans")
_WIDE_STORE, _SHUFFLED = side("wide_store", parts.stored_data), side("dpp", parts.shuffled)
_STORE_BY_SGPR = side("wide_store_by_sgpr", parts.stored_data)
_SOME = range(1, 3)

# fmt: off
_GFX9_RULES = [
    Rule("setreg", _GFX9, side("setreg"), side("setreg getreg"), 2, ISA, relation=_same_register),
    Rule("vskip", _GFX9, side("setvskip"), side("gets_mode"), 2, ISA),
    Rule("vskip", _GFX9, side("sets_vskip"), side(f"valu {_MEMORY}"), 2, ISA),
    Rule("trapsts-to-rfe", _GFX9, side("sets_trapsts"), side("rfe"), 1, ISA),
    Rule("zero-flag", _GFX9, _SCALAR_RESULT, side("reads_zero_flag", parts.zero_flag_source), 5, ISA, SCALAR),
    Rule("sgpr-to-vmem", _GFX9, _SCALAR_RESULT, _reads("vmem"), 5, ISA, SCALAR),
    Rule("exec-to-vmem", _GFX9, _CMPX, side("vmem"), 5, LLVM, shipped=0),  # Mesa's ACO pads none
    Rule("sgpr-to-lane", _GFX9, _SCALAR_RESULT, side("picks_lane", parts.lane_number), 4, ISA, SCALAR),
    Rule("vcc-to-div-fmas", _GFX9, _SCALAR_RESULT, side("div_fmas"), 4, ISA, VCC_PAIR),
    Rule("vgpr-to-dpp", _TO_CDNA2, _RESULT, _SHUFFLED, 2, ISA),
    Rule("vgpr-to-dpp", _CDNA3_ON, _writes("alu -constant"), _SHUFFLED, 2, ISA, shipped=1),
    Rule("vgpr-to-dpp", _CDNA3_ON, _writes("constant"), _SHUFFLED, 2, ISA, shipped=0),
    Rule("vgpr-beside-dpp", _GFX9, _RESULT, side("dpp", parts.unshuffled), 2, LLVM, shipped=0),
    Rule("exec-to-dpp", _GFX9, _SCALAR_RESULT, side("dpp"), 5, ISA, EXEC_PAIR),
    Rule("m0", _GFX9, _writes("salu"), side("uses_m0", parts.m0), 1, ISA, SCALAR),
    Rule("m0-to-dma", _GFX9, _writes("salu"), side("lds_dma", parts.m0), 1, ISA, SCALAR, shipped=0),
    Rule("store-data", _TO_CDNA2, _WIDE_STORE, _writes("valu"), 1, ISA),
    Rule("store-data", _CDNA3_ON, _WIDE_STORE, _writes("valu"), 2, ISA),
    # The manuals exempt a store with an SGPR offset. Its data was seen to be corrupted on gfx950, and since
    # llvm/llvm-project pull request 197267, LLVM pads it there and on gfx942.
    Rule("store-data", "CDNA3", _STORE_BY_SGPR, _writes("valu"), 1, LLVM, note="llvm"),
    Rule("store-data", "CDNA4", _STORE_BY_SGPR, _writes("valu"), 1, LLVM),
    *(
        Rule(name, _CDNA3_ON, first, second, 2, ISA, SCALAR, shipped=shipped)
        for name, first, shipped in (
            ("sgpr-to-valu", _writes("sets_scalar -read_lane"), None),
            ("readlane-to-valu", _writes("read_lane"), 0),
        )
        for second in (_reads("valu -reads_mask"), side("reads_mask", parts.beside_mask))
    ),
    Rule("sgpr-to-mask", _CDNA3_ON, _SCALAR_RESULT, side("reads_mask", parts.lane_mask), 2, LLVM, SCALAR,
         shipped=0),
    Rule("exec-to-lane", _CDNA3_ON, _SCALAR_RESULT, side("read_lane picks_lane"), 4, ISA, EXEC_PAIR),
    Rule("vgpr-to-readlane", _CDNA3_ON, _RESULT, _reads("read_lane"), 1, ISA),
    Rule("trans-result", _CDNA3_ON, _TRANS, _reads("valu -trans"), 1, ISA),
    Rule("trans-result", _CDNA3_ON, _TRANS, _writes("keeps_half"), 1, LLVM, note="llvm"),
    Rule("partial-result", _CDNA3_ON, _writes("writes_part"), _reads("valu -packs_fp4"), 1, ISA),
    Rule("partial-result", "CDNA4", _writes("writes_part"), _reads("packs_fp4"), 1, ISA, shipped=0),
    Rule("partial-result", _CDNA3_ON, _writes("writes_part"), _writes("valu -packs_fp4"), 1, LLVM,
         note="llvm"),
    Rule("packed-result", _CDNA3_ON, _writes("selects_high"), side("valu", parts.touches), 1, LLVM,
         note="llvm"),
    Rule("exec-to-permlane", "CDNA4", _CMPX, side("permlane"), 4, ISA),
    Rule("vgpr-to-permlane", "CDNA4", _writes("alu -permlane -keeps_half"), _reads("permlane"), 2, ISA),
    Rule("vgpr-to-permlane", "CDNA4", _writes("keeps_half"), _reads("permlane"), 2, ISA, shipped=1),
    Rule("vgpr-to-permlane", "CDNA4", _writes("permlane"), _reads("permlane"), 2, ISA, shipped=0),
    *(
        Rule("replayed-clause", families, side(unit), side(unit), 5, LLVM, relation=_breaks_replay,
             ended_by=side(f"any -{unit}"), cure="'s_nop 0'", note="xnack")
        for unit, families in (("smem", f"{_GFX9} RDNA1"), ("vmem", _GFX9))
    ),
    # LLVM sees that a load changes what an earlier store reads only once the run goes on.
    Rule("replayed-clause", _GFX9, side("vmem", parts.sources), _writes("vmem"), 5, LLVM,
         ended_by=side("any -vmem"), followed_by=side("vmem"), cure="'s_nop 0'", note="xnack"),
]

_MFMA, _XDL, _SGEMM, _DGEMM4, _DGEMM16 = map(_writes, ("mfma", "xdl", "sgemm", "dgemm4", "dgemm16"))
_ANY_C, _XDL_C, _FLOAT_C = (side(kinds, parts.accumulator) for kinds in ("mfma", "xdl", "sgemm dgemm"))
_FACTORS = side("mfma", parts.scaled_factors)
_AGPR_WRITE, _AGPR_READ = _writes("agpr_write"), _reads("agpr_read")
_USE, _OVERWRITE = side(f"alu {_MEMORY}", parts.touches), _writes(f"alu {_MEMORY}")


def _until_written(
    families: str, first: Side, states: States, use: Side = _USE, *, shipped: int | None = None,
    last_slice: dict[int, int] | None = None,
) -> list[Rule]:
    """A result is forwarded to nothing but the next accumulator, so all else waits until it is written."""
    return [
        Rule("mfma-result", families, first, use, states, MATRIX, shipped=shipped, last_slice=last_slice),
        Rule("mfma-to-factor", families, first, _FACTORS, states, MATRIX, shipped=shipped),
    ]


_to_accumulator = partial(Rule, "mfma-to-accumulator", source=MATRIX, relation=_shifted)
_MFMA_RULES = [
    Rule("vgpr-to-mfma", "CDNA1", _RESULT, _reads("mfma agpr_write"), 2, MATRIX, VGPRS),
    Rule("exec-to-mfma", "CDNA1", _SCALAR_RESULT, side("mfma agpr_write"), 4, MATRIX, EXEC_PAIR),
    _to_accumulator("CDNA1", _MFMA, _ANY_C, 2),
    Rule("mfma-to-factor", "CDNA1", _MFMA, _FACTORS, 4, MATRIX),
    Rule("mfma-result", "CDNA1", _MFMA, _AGPR_READ, _passes_plus(2), MATRIX),
    Rule("mfma-result", "CDNA1", _MFMA, _AGPR_WRITE, _passes_plus(-1), MATRIX),
    Rule("mfma-source", "CDNA1", _ANY_C, _AGPR_WRITE, {8: 5, 16: 13}, MATRIX),
    Rule("agpr-write", "CDNA1", _AGPR_WRITE, _ANY_C, 1, MATRIX, AGPRS),
    Rule("agpr-write", "CDNA1", _AGPR_WRITE, _FACTORS, 3, MATRIX, AGPRS),
    Rule("agpr-write", "CDNA1", _AGPR_WRITE, _AGPR_READ, 3, MATRIX, AGPRS),
    Rule("agpr-to-memory", "CDNA1", _writes("agpr_read"), _reads(_MEMORY), 2, LLVM),
    Rule("agpr-to-memory", "CDNA1", _RESULT, _reads(_MEMORY), 2, LLVM, VGPRS,
         across=(side("agpr_read agpr_write"), _SOME)),

    Rule("vgpr-to-mfma", _CDNA2_ON, _writes("alu -dot"), _reads("mfma -smfmac"), 2, MATRIX),
    Rule("vgpr-to-mfma", _CDNA3_ON, _writes("alu -dot"), side("smfmac", parts.factors), 2, MATRIX),
    Rule("vgpr-to-mfma", _CDNA3_ON, _writes("alu -dot"), side("smfmac", parts.accumulator), 2, MATRIX,
         shipped=1),
    Rule("exec-to-mfma", _CDNA2_ON, _SCALAR_RESULT, side("mfma"), 4, MATRIX, EXEC_PAIR),
    Rule("dot-result", _CDNA2_ON, _writes("dot"), side("dot", parts.factors), 3, MATRIX),
    Rule("dot-result", _CDNA2_ON, _writes("dot"), _USE, 3, MATRIX, relation=_other_opcode),
    *_until_written("CDNA2", _XDL, _passes_plus(3)),
    *_until_written("CDNA3", _XDL, _passes_plus(3), last_slice=_passes_plus(3)),
    # LLVM 22 looks back over 19 states only.
    *_until_written("CDNA4", _XDL, _passes_plus(4, two_passes=5), shipped=19, last_slice=_passes_plus(3)),
    *_until_written(_CDNA3_ON, _SGEMM, _passes_plus(2)),
    *_until_written(_CDNA2_ON, _DGEMM4, 6),
    *_until_written("CDNA2 CDNA3", _DGEMM16, 11),
    *_until_written("CDNA4", _DGEMM16, 19, _reads("alu")),
    Rule("mfma-result", "CDNA4", _DGEMM16, _writes("alu"), 19, MATRIX, shipped=11),  # LLVM pads 11
    Rule("mfma-result", "CDNA4", _DGEMM16, _writes(_MEMORY), 11, LLVM),
    Rule("mfma-result", _CDNA2_ON, _DGEMM4, _reads(_MEMORY), 9, MATRIX),
    Rule("mfma-result", _CDNA2_ON, _DGEMM16, _reads(_MEMORY), 18, MATRIX),
    _to_accumulator("CDNA2", _XDL, _XDL_C, _passes_plus(0)),
    _to_accumulator("CDNA3", _XDL, _XDL_C, _passes_plus(1)),
    _to_accumulator("CDNA4", _XDL, _XDL_C, _passes_plus(2)),
    _to_accumulator("CDNA2 CDNA3", _XDL, _FLOAT_C, _passes_plus(1)),
    _to_accumulator("CDNA4", _XDL, _FLOAT_C, _passes_plus(2, two_passes=3)),
    _to_accumulator(_CDNA3_ON, _SGEMM, _FLOAT_C, _passes_plus(0)),
    _to_accumulator("CDNA2 CDNA3", _DGEMM16, _FLOAT_C, 9),
    _to_accumulator("CDNA4", _DGEMM16, _FLOAT_C, 17),
    _to_accumulator("CDNA2", _DGEMM4, _FLOAT_C, 4, relation=None),
    _to_accumulator(_CDNA3_ON, _DGEMM4, side("dgemm4", parts.accumulator), 4, relation=_chained),
    _to_accumulator(_CDNA3_ON, _DGEMM4, _FLOAT_C, 4),
    _to_accumulator(_CDNA3_ON, _writes("xdl sgemm"), _ANY_C, {2: 2}, relation=_chained),
    Rule("mfma-source", _CDNA2_ON, _XDL_C, _OVERWRITE, _passes_plus(-1), MATRIX),
    Rule("dgemm-to-fma", _CDNA2_ON, side("dgemm"), side("fma64"), 2, LLVM),
    Rule("vgpr-across-dgemm", "CDNA2", _RESULT, _reads(_MEMORY), 2, LLVM, across=(side("dgemm"), _SOME)),
]

# These last until a certain instruction comes, however many others do.
_lasting = partial(Rule, states=1, source=LLVM, counts=_NOTHING)
_by_valu = partial(Rule, source=WMMA, counts=_VALU, cure="v_nop")
_UNTIL_DONE: list[tuple[str, str, Literal["llvm"] | None]] = [
    ("vmem_load", "vmcnt=0", None), ("vmem_store", "vscnt=0", None), ("lds", "lgkmcnt=0", None),
    ("vmem -vmem_load -vmem_store", "", None), ("vmem lds", "", "llvm"),
]
_RDNA_RULES = [
    # An access that is done has read its sources. Mesa's ACO relies on that, where LLVM guards still.
    *(
        _lasting("memory-reads-sgpr", "RDNA1", side(access, parts.sources),
                 side("salu smem", parts.named_results), registers=SCALAR, note=note,
                 ended_by=side(f"valu depctr_vm_vsrc=0 drains {done}"),
                 cure="'s_waitcnt_depctr depctr_vm_vsrc(0)'")
        for access, done, note in _UNTIL_DONE
    ),
    _lasting("smem-reads-sgpr", "RDNA1", _reads("smem"), _SCALAR_RESULT, registers=SCALAR,
             ended_by=side("salu lgkmcnt=0"), cure="'s_mov_b32 null, 0'"),
    _lasting("salu-reads-exec", "RDNA1", _reads("salu"), _SCALAR_RESULT, registers=EXEC_PAIR,
             ended_by=side("sets_scalar depctr_sa_sdst=0"), cure="'s_waitcnt_depctr depctr_sa_sdst(0)'"),
    *(
        _lasting("lds-branch-vmem", "RDNA1", side(first), side(second), ended_by=side("vmem lds vscnt=0"),
                 across=(side("branch"), _SOME), cure="'s_waitcnt_vscnt null, 0'")
        for first, second in (("lds", "vmem -lds_dma"), ("vmem -lds_dma", "lds"))
    ),
    Rule("atomic-to-denorm-mode", "RDNA1 RDNA2", side("float_atomic"), side("denorm_mode"), 3, LLVM,
         ended_by=side("valu wait"), note="llvm"),
    _lasting("cmpx-to-permlane", f"RDNA1 {_RDNA3_ON}", _CMPX, side("permlane"), ended_by=side("valu -v_nop"),
             cure="a VALU instruction other than v_nop"),
    Rule("trans-result", "RDNA3", _TRANS, _reads("valu"), 6, LLVM, counts=_VALU,
         ended_by=side(f"{_MEMORY} depctr_va_vdst=0"), across=(side("trans"), range(2)),
         cure="'s_waitcnt_depctr depctr_va_vdst(0)'"),
    Rule("partial-forwarding", "RDNA3 RDNA3.5", _writes("valu"), _reads("valu"), 5, LLVM, counts=_VALU,
         ended_by=side(f"{_MEMORY} depctr_va_vdst=0"), around_exec=2,
         cure="'s_waitcnt_depctr depctr_va_vdst(0)'"),
    _by_valu("wmma-to-factor", f"{_RDNA3_ON} CDNA5", _writes("wmma"), side("wmma", parts.factors), 1),
    Rule("free-vgprs", _RDNA3_ON, side("any -padding"), side("frees_vgprs"), 1, LLVM, note="llvm"),
]

# The VALU instructions that have to follow each kind of WMMA before its registers are free.
_WMMA_SHADOWS = {"dense_short": 1, "dense": 4, "dense_iu8": 8, "sparse": 2, "sparse_iu8": 4}
_ARRIVE, _NOT_SOURCE_WAIT = side("async_arrive"), side("any -depctr_vm_vsrc=0")
_CDNA5_RULES = [
    Rule("mode-to-vgpr-msb", "CDNA5", side("sets_mode"), side("vgpr_msb"), 1, ISA),
    Rule("state-to-getreg", "CDNA5", side("sets_state"), side("gets_status"), 1, ISA),
    _lasting("valu-to-getreg", "CDNA5", _VALU, side("gets_status"), source=ISA,
             ended_by=side("wait_idle depctr_va_vdst=0"), cure="'s_wait_idle'"),
    Rule("valu-to-mode", "CDNA5", side("valu -v_nop"), side("sets_mode"), 2, LLVM, counts=side("v_nop"),
         cure="v_nop", note="llvm"),
    *(
        Rule("async-arrive", "CDNA5", first, second, 1, LLVM, cure="'s_wait_alu depctr_vm_vsrc(0)'",
             note="llvm")
        for first, second in ((_NOT_SOURCE_WAIT, _ARRIVE), (_ARRIVE, _NOT_SOURCE_WAIT))
    ),
    Rule("scratch-base", "CDNA5", _writes("salu sets_scalar"),
         side("reads_scratch_base", parts.scratch_base_alias), 10, LLVM, SCALAR,
         counts=side("salu sets_scalar"), ended_by=side("depctr_sa_sdst=0"),
         cure="'s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)'"),
    _lasting("tensor-depth", "CDNA5", side("tensor"), side("tensor"), ended_by=side("few_tensors tensor"),
             cure="'s_wait_tensorcnt 10'", note="llvm"),
    _by_valu("trans-result", "CDNA5", _TRANS, _reads("valu -trans"), 1, registers=SCALAR | VECTOR, shipped=0),
    _by_valu("trans-source", "CDNA5", _reads("trans"), _writes("valu -trans"), 1, registers=SCALAR | VECTOR,
             shipped=0),
    *(
        _by_valu("wmma-to-factor", "CDNA5", _writes(kind), side("xdl_wmma", parts.factors), states + 1)
        for kind, states in _WMMA_SHADOWS.items()
    ),
    *(
        _by_valu(name, "CDNA5", side(kind, held), side(user, used), states, shipped=shipped)
        for kind, states in _WMMA_SHADOWS.items()
        for name, held, used in (
            ("wmma-result", parts.writes, parts.touches), ("wmma-source", parts.factors, parts.writes)
        )
        for user, shipped in (("alu -trans -dual", None), ("trans dual", 0))  # LLVM 22 pads for neither
    ),
]
# fmt: on

RULES = (*_GFX9_RULES, *_MFMA_RULES, *_RDNA_RULES, *_CDNA5_RULES)


def _family(target: Target) -> str:
    return _FAMILIES.get(target.name, target.architecture)


@cache
def distinct_members(target: Target) -> tuple[Target, ...]:
    """Code for a generic target has to be right on each of its GPUs. These are one for each set of rules."""
    members = [TARGETS[name] for name in target.members] or [target]
    return tuple({_family(each): each for each in reversed(members)}.values())


def misreads_last_vgpr(target: Target) -> bool:
    """Whether a 64-bit shift gets a wrong amount from a wave's last VGPR (LLVM's `fixShift64HighRegBug`)."""
    return target.architecture == "CDNA2"


@cache
def rules_for(target: Target) -> tuple[Rule, ...] | None:
    """None for a GPU that the table does not cover."""
    family = _family(target)
    return tuple(rule for rule in RULES if family in rule.families.split()) if family in _COVERED else None
