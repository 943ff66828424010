"""The one LDS bank model, shared by the assembly analysis and the layout pictures.

The LDS serves a wave one lane group at a time. A group takes as many cycles as the largest number of
distinct dwords that its active lanes ask of one bank; each cycle past the first is a conflict cycle, as
`SQ_LDS_BANK_CONFLICT` counts them.

Example: on gfx942, `ds_read_b32` at 8 * lane has two groups of 32 lanes over 32 banks. Lanes 0 and 16 ask
bank 0 for dwords 0 and 32, so each group takes 2 cycles: 2 ways, and 2 conflict cycles in all.

The cells below that are not assumed come from these sources. RDNA's measurements are timings, as its counter
read 0.

1. nod-ai/amd-shark-ai, `docs/empirical-lds`: reads of 32, 64 and 128 bits on gfx942, RDNA3 and RDNA4, and of
   64 and 128 bits on gfx950.
2. HazyResearch/HipKittens, `analysis/paper_experiments/phases`: gfx950's reads of 64, 96 and 128 bits, and
   its write of 64.
3. ROCm/composable_kernel at 393ebc1, `bank_conflict_slides.qmd`: gfx942's accesses of 16 bits. It says MI300,
   but uses a counter of MI350.
4. ROCm/gfx950-gluon-tutorials, `docs/lds_throughput.md` and `experiments/lds_throughput_validation`: gfx950's
   read of 128 bits, and its transposing read.
5. ROCm/rocprofiler-compute, `lds-examples.rst`: gfx90a's read of 32 bits.
6. nod-ai/amd-shark-ai, `docs/amdgpu_kernel_optimization_guide.md`: gfx942's write of 128 bits, and its paired
   read of 64.
7. ROCm/rocm-libraries, hipBLASLt's `LdsPadding.py`: gfx1250's read of 32 bits, and its transposing reads.
8. triton-lang/triton#11365: RDNA4's read of 96 bits.
9. ROCm/hipBLASLt#1180: gfx942's write of 32 bits.

Two kinds of cell are disputed. For gfx950's read of 32 bits, 1 and 6 claim 64 banks with no published
numbers; rocRoller gives 64 banks only to reads of 64 and 128 bits, and 2 agrees where it can be compared. For
gfx1250's reads of 96 and 128 bits, 8 claims groups of 8 lanes; groups of 16 fill the banks, as 7 has for the
transposing read.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

from amdgcn_tools.targets import BankFamily, Target

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

BANK_BYTES = 4

Direction = Literal["read", "write"]
Evidence = Literal["measured", "documented", "assumed", "disputed"]
Addresses: TypeAlias = "NDArray[np.int64]"
LaneFlags: TypeAlias = "NDArray[np.bool_]"


class BankRule(Struct, frozen=True):
    """How one kind of access is served. `rival` is what another source claims for a disputed cell."""

    pattern: str  # Cn: runs of n consecutive lanes. X8 and X16: the interleaved groups below
    groups: tuple[tuple[int, ...], ...]
    banks: int
    evidence: Evidence
    rival: BankRule | None = None


# Each group as runs of four lanes, by their first lane. Lanes 32 to 63 repeat the pattern.
_INTERLEAVED = {
    "X8": ((0, 20), (4, 16), (8, 28), (12, 24)),
    "X16": ((0, 12, 20, 24), (4, 8, 16, 28)),
}

_Cell = tuple[str, int, Evidence]
# Keys are the access and its bits. "read2" is a two-address read and "tr" a transposing one.
_ASSUMED_32_BANKS: dict[str, _Cell] = {
    **{f"{kind}{bits}": ("C32", 32, "assumed") for kind in ("read", "write") for bits in (8, 16, 32)},
    "read64": ("C16", 32, "assumed"),
    "read96": ("X8", 32, "assumed"),
    "read128": ("X8", 32, "assumed"),
    "write64": ("C16", 32, "assumed"),
    "write96": ("C8", 32, "assumed"),
    "write128": ("C8", 32, "assumed"),
}
_MEASURED_READS: dict[str, _Cell] = {
    "read32": ("C32", 32, "measured"),
    "read64": ("C16", 32, "measured"),
    "read128": ("X8", 32, "measured"),
}
_CELLS: dict[BankFamily, dict[str, _Cell]] = {
    "gcn": _ASSUMED_32_BANKS,
    "rdna1": _ASSUMED_32_BANKS,
    "cdna2": {**_ASSUMED_32_BANKS, "read32": ("C32", 32, "measured")},
    "cdna3": {
        **_ASSUMED_32_BANKS,
        **_MEASURED_READS,
        "read16": ("C32", 32, "measured"),
        "write16": ("C32", 32, "measured"),
        "write32": ("C32", 32, "documented"),
        "write128": ("C8", 32, "documented"),
        "read2_64": ("C16", 32, "documented"),
    },
    "cdna4": {
        **_ASSUMED_32_BANKS,
        "read32": ("C32", 32, "disputed"),
        "read64": ("C32", 64, "measured"),
        "read96": ("X8", 32, "measured"),
        "read128": ("X16", 64, "measured"),
        "write64": ("C16", 32, "measured"),
        "read2_64": ("C16", 32, "assumed"),
        "tr64": ("C32", 64, "documented"),
    },
    "rdna3": {**_ASSUMED_32_BANKS, **_MEASURED_READS},
    "rdna4": {
        **_ASSUMED_32_BANKS,
        **_MEASURED_READS,
        "read96": ("C8", 32, "documented"),
        "read128": ("C8", 32, "measured"),
    },
    "cdna5": {
        **{f"{kind}{bits}": ("C32", 64, "assumed") for kind in ("read", "write") for bits in (8, 16, 32, 64)},
        "read32": ("C32", 64, "documented"),
        "read96": ("C16", 64, "disputed"),
        "read128": ("C16", 64, "disputed"),
        "write96": ("C16", 64, "assumed"),
        "write128": ("C16", 64, "assumed"),
        "tr64": ("C32", 64, "documented"),
        "tr128": ("C16", 64, "documented"),
    },
}
_RIVALS: dict[tuple[BankFamily, str], tuple[str, int]] = {
    ("cdna4", "read32"): ("C64", 64),
    ("cdna5", "read96"): ("C8", 64),
    ("cdna5", "read128"): ("C8", 64),
}


def _lane_groups(pattern: str, wave_size: int) -> tuple[tuple[int, ...], ...]:
    if pattern in _INTERLEAVED:
        return tuple(
            tuple(half + first + lane for first in runs for lane in range(4))
            for half in range(0, wave_size, 32)
            for runs in _INTERLEAVED[pattern]
        )
    size = min(int(pattern[1:]), wave_size)
    return tuple(tuple(range(first, first + size)) for first in range(0, wave_size, size))


@cache
def bank_rule(
    target: Target,
    direction: Direction,
    width_bytes: int,
    wave_size: int,
    *,
    paired: bool = False,
    transposing: bool = False,
) -> BankRule:
    """The rule for an access of 1, 2, 4, 8, 12 or 16 bytes. A paired form is two such accesses in turn."""
    cells = _CELLS[target.bank_family]
    plain = f"{direction}{8 * width_bytes}"
    key = f"{direction}2_{8 * width_bytes}" if paired else f"tr{8 * width_bytes}" if transposing else plain
    pattern, banks, evidence = cells.get(key) or (*cells[plain][:2], "assumed")
    if wave_size != target.wave_sizes[0]:
        evidence = "assumed"
    rival = None
    if rival_cell := _RIVALS.get((target.bank_family, key)):
        rival = BankRule(rival_cell[0], _lane_groups(rival_cell[0], wave_size), rival_cell[1], "disputed")
    return BankRule(pattern, _lane_groups(pattern, wave_size), banks, evidence, rival)


def alignment_bytes(width_bytes: int) -> int:
    """The natural alignment of an access. The model does not hold for addresses that lack it."""
    return 16 if width_bytes == 12 else width_bytes


def wave_cycles(rule: BankRule, width_bytes: int, addresses: Sequence[int | None]) -> list[int]:
    """Cycles that each lane group takes, from each lane's byte address. An idle lane has None.

    An idle group still takes its cycle, so the sum over groups is `SQ_LDS_IDX_ACTIVE`.
    """
    cycles, further = [], range(1, -(-width_bytes // BANK_BYTES))
    for group in rule.groups:
        dwords = {address // BANK_BYTES for lane in group if (address := addresses[lane]) is not None}
        dwords.update([first + part for part in further for first in dwords])
        banks = [dword % rule.banks for dword in dwords]
        cycles.append(1 if len(set(banks)) == len(banks) else max(map(banks.count, set(banks))))
    return cycles


def group_cycles(rule: BankRule, width_bytes: int, addresses: Addresses, active: LaneFlags) -> Addresses:
    """`wave_cycles` of many waves at once, for a search: byte addresses [..., lane] give [..., group]."""
    import numpy as np  # it takes longer to import than a kernel takes to judge

    lanes = np.array(rule.groups)
    dwords = (addresses // BANK_BYTES)[..., lanes, None] + np.arange(-(-width_bytes // BANK_BYTES))
    dwords = np.where(active[..., lanes, None], dwords, -1)
    shape = dwords.shape[:-2]
    dwords = np.sort(dwords.reshape(-1, dwords.shape[-2] * dwords.shape[-1]))
    distinct = dwords >= 0
    distinct[:, 1:] &= dwords[:, 1:] != dwords[:, :-1]
    slots = np.arange(len(dwords))[:, None] * rule.banks + dwords % rule.banks
    per_bank = np.bincount(slots[distinct], minlength=len(dwords) * rule.banks)
    cycles: Addresses = np.maximum(per_bank.reshape(-1, rule.banks).max(axis=1), 1)
    return cycles.reshape(shape)


def conflict_cycles(rule: BankRule, width_bytes: int, addresses: Addresses, active: LaneFlags) -> Addresses:
    """Conflict cycles of each wave: byte addresses [..., lane] give [...]."""
    cycles: Addresses = (group_cycles(rule, width_bytes, addresses, active) - 1).sum(axis=-1)
    return cycles
