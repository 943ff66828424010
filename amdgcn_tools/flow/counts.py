"""Instruction counts, for a whole function and for each loop. They count the text, not the executions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.flow.loops import LoopNest
from amdgcn_tools.isa.describe import Unit, describe_opcode
from amdgcn_tools.isa.families import access_families
from amdgcn_tools.isa.matrix import MatrixInstruction, is_matrix, matrix_instruction
from amdgcn_tools.isa.opcodes import Access, access, mnemonic_access
from amdgcn_tools.model import Function


class Counts(Struct, frozen=True):
    mnemonics: Counter[str] = field(default_factory=Counter)  # both halves of a VOPD pair count
    accesses: Counter[Access] = field(default_factory=Counter)
    matrix: Counter[MatrixInstruction] = field(default_factory=Counter)

    @property
    def instruction_count(self) -> int:
        return self.mnemonics.total()

    @property
    def matrix_count(self) -> int:
        return sum(count for mnemonic, count in self.mnemonics.items() if is_matrix(mnemonic))

    @property
    def agpr_copies(self) -> int:
        return sum(
            count for mnemonic, count in self.mnemonics.items() if describe_opcode(mnemonic).is_agpr_copy
        )

    @property
    def units(self) -> Counter[Unit]:
        found: Counter[Unit] = Counter()
        for mnemonic, count in self.mnemonics.items():
            found[describe_opcode(mnemonic).unit] += count
        return found

    @property
    def classes(self) -> Counter[str]:
        """Memory instructions by class, such as `lds_read_b128`."""
        found: Counter[str] = Counter()
        for kind, count in self.accesses.items():
            found[access_families(kind)[0]] += count
        return found

    @property
    def bytes_per_lane(self) -> dict[str, int | None]:
        """Bytes that one lane moves if each instruction runs once. None where one has no fixed width."""
        totals: dict[str, int | None] = {}
        for kind, count in self.accesses.items():
            if kind.space != "scalar" and kind.action != "atomic":
                name = _traffic_name(kind)
                so_far = totals.get(name, 0)
                size = kind.bytes_per_lane
                totals[name] = None if so_far is None or size is None else so_far + count * size
        return totals


def _traffic_name(kind: Access) -> str:
    if kind.space == "lds":
        return "lds_read" if kind.action == "load" else "lds_write"
    if kind.action == "load_to_lds":
        return "lds_dma"
    return f"{'vmem' if kind.is_vmem else kind.space}_{kind.action.partition('_')[0]}"


def count_blocks(function: Function, cfg: Cfg, blocks: Iterable[int]) -> Counts:
    code = function.instructions
    ops = [item.op for block in blocks for item in code[cfg.blocks[block].start : cfg.blocks[block].end]]
    mnemonics = Counter([op.mnemonic for op in ops])
    mnemonics.update([op.partner.mnemonic for op in ops if op.partner])
    memory = {name for name in mnemonics if mnemonic_access(name)}
    matrix = {name for name in mnemonics if is_matrix(name)}
    return Counts(
        mnemonics,
        Counter(filter(None, [access(op) for op in ops if op.mnemonic in memory])),
        Counter(filter(None, [matrix_instruction(op) for op in ops if op.mnemonic in matrix])),
    )


def count_function(function: Function, cfg: Cfg) -> Counts:
    """Every instruction but the padding."""
    return count_blocks(
        function, cfg, (block for block in range(len(cfg.blocks)) if block not in cfg.padding)
    )


def count_loops(function: Function, cfg: Cfg, nest: LoopNest) -> tuple[Counts, ...]:
    """The counts of each loop, inner loops included."""
    counts = [count_blocks(function, cfg, loop.own_blocks) for loop in nest.loops]
    for index in nest.inside_out:
        if (parent := nest.loops[index].parent) is not None:
            counts[parent].mnemonics.update(counts[index].mnemonics)
            counts[parent].accesses.update(counts[index].accesses)
            counts[parent].matrix.update(counts[index].matrix)
    return tuple(counts)


def matrix_loops(nest: LoopNest, counts: tuple[Counts, ...]) -> list[int]:
    """The innermost loops that hold matrix instructions. A spin loop inside one does not disqualify it."""
    has_matrix = [count.matrix_count > 0 for count in counts]
    return [
        index
        for index, loop in enumerate(nest.loops)
        if has_matrix[index] and not any(has_matrix[child] for child in loop.children)
    ]
