"""The LDS instructions that move a tensor between its layout in registers and its layout in LDS.

Each basis of the register layout is looked up in the LDS layout, which gives a map from positions to
offsets. Registers that step the offset by 1, 2, 4, ... form a vector, which one instruction moves; the
other registers number the instructions. The addresses then go to the bank model that assembly uses too.
"""

from __future__ import annotations

from math import gcd
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.banks import BANK_BYTES, BankRule, Direction, bank_rule, group_cycles
from amdgcn_tools.layout.linear import LANE, OFFSET, REGISTER, WARP, Layout, combinations, log2
from amdgcn_tools.layout.shared import Storage
from amdgcn_tools.targets import BankFamily, Target

MAX_WIDTH_BYTES = 16
_MAX_POSITIONS = 1 << 19  # more than the bytes of any LDS
# By element bits: the bytes that each lane addresses, and how many lanes exchange what they have read.
_TRANSPOSING_READS: dict[BankFamily, dict[int, tuple[int, int]]] = {
    "cdna4": {16: (8, 16), 8: (8, 16), 4: (8, 16)},
    "cdna5": {16: (16, 8)},
}
_SPELLS_LOAD_AND_STORE: tuple[BankFamily, ...] = ("rdna3", "rdna4", "cdna5")


class TileAccess(Struct, frozen=True):
    """All the instructions of one read, write or DMA fill. The lanes are those of the worst of them."""

    direction: Direction | Literal["dma"]
    mnemonic: str | None = None
    width_bytes: int | None = None
    instructions_per_wave: int | None = None
    addresses: tuple[int, ...] = ()  # by lane
    rule: BankRule | None = None
    cycles_by_group: tuple[int, ...] = ()
    unknown: str | None = None  # why the conflicts are not known

    @property
    def conflict_cycles(self) -> int | None:
        return None if self.unknown else sum(self.cycles_by_group) - len(self.cycles_by_group)

    def dwords(self, lane: int) -> range:
        first = self.addresses[lane]
        return range(first // BANK_BYTES, (first + (self.width_bytes or 1) - 1) // BANK_BYTES + 1)


DMA_UNKNOWN = "no source says whether loads into LDS suffer bank conflicts"


def bank_count(target: Target) -> int:
    return bank_rule(target, "read", MAX_WIDTH_BYTES, target.wave_sizes[0]).banks


def _mnemonic(target: Target, direction: Direction, width_bytes: int, transposed_bits: int | None) -> str:
    is_new = target.bank_family in _SPELLS_LOAD_AND_STORE
    verb = {"read": "load", "write": "store"}[direction] if is_new else direction
    size = f"{'u' if direction == 'read' and width_bytes < BANK_BYTES else 'b'}{8 * width_bytes}"
    if transposed_bits is None:
        return f"ds_{verb}_{size}"
    return f"ds_load_tr{transposed_bits}_{size}" if is_new else f"ds_read_{size}_tr_b{transposed_bits}"


def _offset_steps(registers: Layout, storage: Storage) -> dict[str, list[int]]:
    steps = {
        name: [storage.layout.locate(basis)[OFFSET] for basis in registers.bases[name]]
        for name in (REGISTER, LANE, WARP)
    }
    return {**steps, REGISTER: [step for step in steps[REGISTER] if step]}


def _vector(steps: dict[str, list[int]]) -> int:
    """The longest run of offsets 1, 2, 4, ... among the registers that no other step disturbs."""
    size, every = 1, steps[REGISTER] + steps[LANE] + steps[WARP]
    while size in steps[REGISTER] and sum(bool(step & size) for step in every) == 1:
        size *= 2
    return size


def _transposed(steps: dict[str, list[int]], elements: int, lanes: int) -> dict[str, list[int]] | None:
    """What each lane addresses so that, after the exchange, it holds what `steps` say. None if it cannot.

    For 16 bits on gfx950, 16 lanes share a 16x4 block. Lane 0 is to hold 4 values of K from one row, but
    reads 4 rows at one K: the first two lane bits and the first two register bits trade places.
    """
    register_bits, lane_bits = log2(elements), log2(lanes)
    if len(steps[REGISTER]) < register_bits:
        return None
    block = steps[LANE][:lane_bits] + steps[REGISTER][:register_bits]
    addressed = {
        REGISTER: block[:register_bits] + steps[REGISTER][register_bits:],
        LANE: block[register_bits:] + steps[LANE][lane_bits:],
        WARP: steps[WARP],
    }
    is_whole = block[:register_bits] == [1 << bit for bit in range(register_bits)]
    return addressed if is_whole and _vector(addressed) >= elements else None


def _width_bytes(storage: Storage, vector: int) -> int:
    """No instruction reaches across a padding. Less than a byte is read as a byte."""
    intervals = (interval for interval, _ in storage.paddings_bytes)
    return gcd(MAX_WIDTH_BYTES, max(vector * storage.element_bits // 8, 1), *intervals)


def _count_conflicts(
    access: TileAccess, steps: dict[str, list[int]], storage: Storage, vector: int
) -> TileAccess:
    rule, width = access.rule, access.width_bytes
    assert rule is not None and width is not None
    firsts = combinations([step for step in steps[REGISTER] if step >= vector])
    pieces = np.arange(0, max(vector * storage.element_bits // 8, 1), width)
    waves = np.array(combinations(steps[WARP]))[:, None] ^ np.array(firsts)
    offsets = waves.reshape(-1, 1, 1) ^ np.array(combinations(steps[LANE]))
    unpadded = offsets * storage.element_bits // 8 + pieces[:, None]
    addresses = storage.padded(unpadded.reshape(-1, offsets.shape[-1]))
    access = replace(access, instructions_per_wave=len(firsts) * len(pieces))
    misaligned = (addresses % width).any(axis=1)
    if misaligned.any():
        cause = f"the accesses are misaligned, which is slow; pad by a multiple of {width} bytes"
        return replace(access, addresses=tuple(addresses[misaligned.argmax()].tolist()), unknown=cause)
    cycles = group_cycles(rule, width, addresses, np.ones(addresses.shape, bool))
    worst = cycles.sum(axis=1).argmax()
    return replace(
        access, addresses=tuple(addresses[worst].tolist()), cycles_by_group=tuple(cycles[worst].tolist())
    )


def lds_access(
    direction: Direction, registers: Layout, storage: Storage, target: Target, *, may_transpose: bool = True
) -> TileAccess:
    """The widest instruction that the two layouts allow, and its conflicts in the worst wave."""
    last_element = [size - 1 for size in registers.shape]
    if registers.in_lds or not storage.layout.contains(last_element):
        raise UsageError("the layouts of this access do not fit each other")
    wave_size = registers.size(LANE)
    if wave_size not in target.wave_sizes:
        return TileAccess(direction, unknown=f"{target.name} has no waves of {wave_size} lanes")
    steps = _offset_steps(registers, storage)
    if 1 << sum(map(len, steps.values())) > _MAX_POSITIONS:
        return TileAccess(direction, unknown="the tensor is too large for LDS")
    vector, bits, transposed = _vector(steps), storage.element_bits, None
    if direction == "read" and may_transpose and target.has_transposing_lds_reads:
        if form := _TRANSPOSING_READS[target.bank_family].get(bits):
            width_bytes, lanes = form
            if transposed := _transposed(steps, 8 * width_bytes // bits, lanes):
                steps, vector = transposed, 8 * width_bytes // bits
        elif bits == 8 and steps[LANE][:3] == [1, 2, 4]:
            return TileAccess(
                direction, unknown=f"the 8-bit transposing reads of {target.name} are not modelled"
            )
    width = _width_bytes(storage, vector)
    rule = bank_rule(target, direction, width, wave_size, transposing=bool(transposed))
    mnemonic = _mnemonic(target, direction, width, bits if transposed else None)
    return _count_conflicts(TileAccess(direction, mnemonic, width, rule=rule), steps, storage, vector)
