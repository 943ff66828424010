"""What a diff needs of one entry of the JSON report. No register, label or line is among its figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from amdgcn_tools.document.entry import Entry
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.findings.document import FindingKeys, stored_findings
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.figure_store import stored_figure, stored_figures
from amdgcn_tools.gate.stored import stored_function
from amdgcn_tools.isa.matrix import is_matrix
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.model import Function
from amdgcn_tools.questions.audit.document import AuditKeys, CfgKeys, InstructionCounts
from amdgcn_tools.questions.banks.document import BankKeys
from amdgcn_tools.questions.operands.document import OperandKeys, OperandRecord


@dataclass(frozen=True)
class Mix:
    """The instructions of a loop, or of the whole kernel."""

    mnemonics: Mapping[str, int]  # without encoding suffixes
    memory: Mapping[str, int]  # by class, such as lds_read_b128

    @property
    def scratch_accesses(self) -> int:
        return sum(count for name, count in self.memory.items() if name.startswith("scratch_"))

    @property
    def matrix_count(self) -> int:
        return sum(count for name, count in self.mnemonics.items() if is_matrix(name))


@dataclass(frozen=True, eq=False)
class Loop:
    line: int
    depth: int
    parent: int | None
    mix: Mix
    figures: Mapping[str, Measurement]


@dataclass(frozen=True)
class Snapshot:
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

    def around(self, loop: Loop) -> Loop | None:
        return None if loop.parent is None or loop.parent >= len(self.loops) else self.loops[loop.parent]


def _mix(*parts: InstructionCounts) -> Mix:
    mnemonics, memory = Counter[str](), Counter[str]()
    for part in parts:
        memory.update(part.memory)
        for mnemonic, count in part.mnemonics.items():
            mnemonics[base_mnemonic(mnemonic)] += count
    return Mix(mnemonics, memory)


def snapshot(entry: Entry) -> Snapshot:
    audit, graph, banks = entry.section(AuditKeys), entry.section(CfgKeys), entry.section(BankKeys)
    pair = keys.matrix_operands if (keys := entry.section(OperandKeys)) else None
    gaps = found.unchecked if (found := entry.section(FindingKeys)) else None
    loops = [
        Loop(each.line, each.depth, each.parent, _mix(each), stored_figures(entry, index))
        for index, each in enumerate(audit.loops if audit else ())
    ]
    gated = (each for each in figures().values() if each.tolerance is not None and each.scope != "loop")
    return Snapshot(
        function=stored_function(entry),
        figures=stored_figures(entry, None),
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
    )
