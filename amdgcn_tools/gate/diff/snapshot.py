"""What a diff needs of one entry of the JSON report. No register, label or line is among its figures."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.findings.document import FindingKeys, stored_findings
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.figure_store import FigureKeys, stored_figure, stored_figures
from amdgcn_tools.gate.stored import stored_function
from amdgcn_tools.isa.matrix import is_matrix
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.model import Function
from amdgcn_tools.questions.audit.document import AuditKeys, CfgKeys, InstructionCounts
from amdgcn_tools.questions.banks.document import BankKeys
from amdgcn_tools.questions.occupancy.document import OccupancyKeys
from amdgcn_tools.questions.operands.document import OperandKeys, OperandRecord

# The classes of access of each kind, as patterns.
ACCESS_KINDS = {
    "LDS reads": "lds_read",
    "LDS writes": "lds_write",
    "global loads": "(?:global|buffer|flat)_load|lds_dma",
    "global stores": "(?:global|buffer|flat)_store",
}
# These figures are sums over some kinds of access.
_SUMS = {"bank_conflicts": ("LDS reads", "LDS writes"), "cache_lines": ("global loads", "global stores")}
ACCESSED = "bytes accessed"  # the unit of their work


def piece(kind: str, name: str) -> tuple[int, int] | None:
    """For a class of this kind, the bits of one contiguous piece, and how many pieces there are."""
    found = re.fullmatch(f"(?:{ACCESS_KINDS[kind]})(2|_tr)?_b([0-9]{{1,3}})", name)
    return (int(found[2]), 2 if found[1] == "2" else 1) if found else None


class Mix(Struct, frozen=True):
    """The instructions of a loop, or of the whole kernel."""

    mnemonics: Mapping[str, int]  # without encoding suffixes
    memory: Mapping[str, int]  # by class, such as lds_read_b128

    def bits_by_width(self, kind: str) -> Counter[int]:
        moved: Counter[int] = Counter()
        for name, count in self.memory.items():
            if found := piece(kind, name):
                moved[found[0]] += count * found[0] * found[1]
        return moved

    def without(self, parts: Sequence[Mix]) -> Mix:
        mnemonics, memory = Counter(self.mnemonics), Counter(self.memory)
        for part in parts:
            mnemonics, memory = mnemonics - Counter(part.mnemonics), memory - Counter(part.memory)
        return Mix(mnemonics, memory)

    @property
    def scratch_accesses(self) -> int:
        return sum(count for name, count in self.memory.items() if name.startswith("scratch_"))

    @property
    def matrix_count(self) -> int:
        return sum(count for name, count in self.mnemonics.items() if is_matrix(name))


class Loop(Struct, frozen=True, eq=False):
    line: int
    depth: int
    parent: int | None
    mix: Mix
    figures: Mapping[str, Measurement]


class Snapshot(Struct, frozen=True, dict=True):
    function: Function  # without its code
    figures: Mapping[str, Measurement]
    whole: Mix | None  # None if the instructions are not at hand
    called: Mix | None  # of the functions that it calls; None if the report does not say
    loops: Sequence[Loop]
    main_loop: Loop | None
    makes_calls: bool
    has_flat_scratch: bool | None  # None if the report does not say
    operands: Mapping[str, OperandRecord]
    findings: Counter[str] | None  # by id; None if the report does not say which it looked for
    unchecked: frozenset[str]  # the ids of the findings that may have been missed
    conflicts: Sequence[float | None]  # the cycles of each of its own LDS accesses
    lacking: frozenset[str]  # the figures that can fail a diff, and that its report does not have
    doubted: frozenset[str]  # those that the release which stored it told less well
    waves_by_size: Mapping[int, float]  # for each workgroup size that could launch
    deciding_code: Mapping[str, Sequence[str]]  # digests, for the figures that are not known

    def inside(self, loop: Loop | None) -> list[Loop]:
        """The loops directly in one, or with None, in the kernel."""
        return self._children.get(loop, [])

    @cached_property
    def _children(self) -> Mapping[Loop | None, list[Loop]]:
        found: dict[Loop | None, list[Loop]] = {}
        for loop in self.loops:
            found.setdefault(self.around(loop), []).append(loop)
        return found

    def around(self, loop: Loop) -> Loop | None:
        return None if loop.parent is None or loop.parent >= len(self.loops) else self.loops[loop.parent]


def _mix(*parts: InstructionCounts) -> Mix:
    mnemonics, memory = Counter[str](), Counter[str]()
    for part in parts:
        memory.update(part.memory)
        for mnemonic, count in part.mnemonics.items():
            mnemonics[base_mnemonic(mnemonic)] += count
    return Mix(mnemonics, memory)


def _figures(entry: Entry, loop: int | None, mix: Mix | None) -> Mapping[str, Measurement]:
    """A sum grows with the accesses in it, so their bytes are a measure of its work."""
    found = stored_figures(entry, loop)
    for name in _SUMS.keys() & found.keys():
        if bits := mix and sum(mix.bits_by_width(kind).total() for kind in _SUMS[name]):
            found[name] = replace(found[name], work={**found[name].work, ACCESSED: bits / 8})
    return found


def snapshot(entry: Entry) -> Snapshot:
    audit, graph, banks = entry.section(AuditKeys), entry.section(CfgKeys), entry.section(BankKeys)
    pair = keys.matrix_operands if (keys := entry.section(OperandKeys)) else None
    gaps = found.unchecked if (found := entry.section(FindingKeys)) else None
    loops = [
        Loop(each.line, each.depth, each.parent, _mix(each), _figures(entry, index, _mix(each)))
        for index, each in enumerate(audit.loops if audit else ())
    ]
    by_size = resources.occupancy.by_size if (resources := entry.section(OccupancyKeys)) else {}
    gated = (each for each in figures().values() if each.tolerance is not None and each.scope != "loop")
    return Snapshot(
        function=stored_function(entry),
        figures=_figures(entry, None, _mix(audit) if audit else None),
        whole=_mix(audit) if audit else None,
        called=_mix(*audit.callees) if audit and audit.callees is not None else None,
        loops=loops,
        main_loop=loops[audit.main_loop] if audit and audit.main_loop is not None else None,
        makes_calls=bool(graph and graph.cfg.calls),
        has_flat_scratch=audit.flat_scratch if audit else None,
        operands={"src0": pair.src0, "src1": pair.src1} if pair else {},
        findings=None if gaps is None else Counter(name for _, name in stored_findings(entry)),
        unchecked=frozenset(name for gap in gaps or () for name in gap.ids),
        conflicts=[each.conflict_cycles for each in banks.lds_accesses] if banks else [],
        lacking=frozenset(each.name for each in gated if stored_figure(entry, each, None) is None),
        doubted=entry.doubted,
        waves_by_size={
            int(size): waves for size, waves in by_size.items() if re.fullmatch("[0-9]{1,4}", size)
        },
        deciding_code=kept.figures.deciding_code if (kept := entry.section(FigureKeys)) else {},
    )
