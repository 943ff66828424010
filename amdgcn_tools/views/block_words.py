"""What the graphs and the listing say about a block."""

from __future__ import annotations

from collections import Counter

from amdgcn_tools.flow.counts import Counts
from amdgcn_tools.isa.families import access_families
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.kernel import Kernel


def space_group(kind: Access) -> str | None:
    """LDS, memory or scratch, each of which has its colour. Scalar accesses have none."""
    return {"lds": "LDS", "scratch": "scratch", "scalar": None}.get(kind.space, "memory")


def count_groups(counts: Counts) -> dict[str, Counter[str]]:
    groups: dict[str, Counter[str]] = {name: Counter() for name in ("matrix", "LDS", "memory", "scratch")}
    for matrix, count in counts.matrix.items():
        groups["matrix"][f"{matrix.unit} {matrix.shape} {matrix.source_types[0]}"] += count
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
