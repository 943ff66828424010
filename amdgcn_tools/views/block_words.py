"""What the graphs and the listing say about a block."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from amdgcn_tools.flow.counts import Counts
from amdgcn_tools.isa.describe import Unit, describe_opcode
from amdgcn_tools.isa.families import access_families, families
from amdgcn_tools.isa.matrix import MatrixInstruction, is_matrix, matrix_instruction
from amdgcn_tools.isa.opcodes import Access, access
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Operation
from amdgcn_tools.show import svg

GROUP_COLOURS = {"matrix": svg.PURPLE, "LDS": svg.GREEN, "memory": svg.BLUE, "scratch": svg.VERMILION}
# Of text on white, by a row's kind.
INKS = {
    "matrix": "#a23b80", "LDS": "#007a59", "memory": svg.BLUE, "scratch": svg.VERMILION, "FMA": "#6f42c1",
    "wait": "#9a6700", "barrier": "#c01c28", "error": "#c01c28", "warning": "#b04a00",
    **dict.fromkeys(["VALU", "branch", "source", "title"], svg.INK),
    **dict.fromkeys(["scalar", "fold", "faint", "note"], svg.FAINT_INK),
}  # fmt: skip
_FMA = re.compile(
    r"v_(?:dual_|pk_)?(?:fma(?:c|ak|mk)?|ma(?:c|d|dak|dmk))_(?:legacy_|dx9_zero_|mix\w*_)?b?f\d\d"
)
_KINDS = {
    Unit.MATRIX: "matrix", Unit.VALU: "VALU", Unit.TRANSCENDENTAL: "VALU", Unit.LDS: "LDS",
    Unit.VMEM: "memory", Unit.WAIT: "wait", Unit.BARRIER: "barrier", Unit.BRANCH: "branch",
}  # fmt: skip


class Row(NamedTuple):
    kind: str  # a key of INKS
    text: str


def _opcode_kind(mnemonic: str) -> str:
    return "FMA" if _FMA.match(mnemonic) else _KINDS.get(describe_opcode(mnemonic).unit, "scalar")


def instruction_kind(op: Operation) -> str:
    found = access(op)
    return (found and space_group(found)) or _opcode_kind(op.mnemonic)


def other_counts(counts: Counts) -> list[Row]:
    """FMAs, waits and barriers. Where a barrier is a signal and a wait, the pair counts once."""
    found: Counter[str] = Counter()
    for mnemonic, count in counts.mnemonics.items():
        if describe_opcode(mnemonic).barrier not in ("signal", "other"):
            found[_opcode_kind(mnemonic)] += count
    return [Row(kind, f"{found[kind]} x {kind}") for kind in ("FMA", "wait", "barrier") if found[kind]]


def space_group(kind: Access) -> str | None:
    """LDS, memory or scratch, each of which has its colour. Scalar accesses have none."""
    return {"lds": "LDS", "scratch": "scratch", "scalar": None}.get(kind.space, "memory")


def _matrix_name(matrix: MatrixInstruction) -> str:
    return f"{matrix.unit} {matrix.shape} {matrix.source_types[0]}"


def counted_names(op: Operation) -> tuple[str, ...]:
    """What a block's counts and the rules call an instruction, such as `lds_read_b128`."""
    matrix = matrix_instruction(op) if is_matrix(op.mnemonic) else None
    return (*families(op), _matrix_name(matrix) if matrix else _opcode_kind(op.mnemonic))


def count_groups(counts: Counts) -> dict[str, Counter[str]]:
    groups: dict[str, Counter[str]] = {name: Counter() for name in ("matrix", "LDS", "memory", "scratch")}
    for matrix, count in counts.matrix.items():
        groups["matrix"][_matrix_name(matrix)] += count
    for kind, count in counts.accesses.items():
        if group := space_group(kind):
            groups[group][access_families(kind)[0]] += count
    return {group: found for group, found in groups.items() if found}


def count_lines(counts: Counts) -> dict[str, list[str]]:
    """Lines such as `16 x lds_read_b128`, under those of matrix, LDS, memory and scratch that have any."""
    return {
        group: [f"{count} x {name}" for name, count in found.most_common()]
        for group, found in count_groups(counts).items()
    }


def block_title(kernel: Kernel, index: int) -> str:
    """`B4 .LBB0_3 (exit)`."""
    cfg = kernel.cfg
    roles = {
        "entry": index == 0,
        "subroutine": index in cfg.roots[1:],
        "exit": not cfg.successors[index],
        "unreachable": index not in cfg.rank,
        "irreducible loop": index in kernel.nest.irreducible_blocks,
    }
    words = [f"B{index}", cfg.blocks[index].label, *(f"({role})" for role, has in roles.items() if has)]
    return " ".join(filter(None, words))
