"""What a diff needs of one entry of the JSON report. No register, label or line is among its figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.document.nodes import Node
from amdgcn_tools.findings.document import stored_findings
from amdgcn_tools.gate.figure_store import stored_figures
from amdgcn_tools.gate.stored import stored_function, stored_main_loop
from amdgcn_tools.isa.matrix import is_matrix
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.model import Function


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
class Operand:
    source: str | None
    k_width: float | None  # None also where it does not apply, as for an operand that is computed
    unknown: str | None


@dataclass(frozen=True)
class Snapshot:
    function: Function  # without its code
    figures: Mapping[str, Measurement]
    whole: Mix | None  # None if the instructions are not at hand
    called: Mix | None  # of the functions that it calls; None if the report does not say
    loops: Sequence[Loop]
    main_loop: Loop | None
    makes_calls: bool
    has_flat_scratch: bool
    operands: Mapping[str, Operand]
    findings: Counter[str]  # by id
    unchecked: frozenset[str | None]  # the ids of the findings that may have been missed
    conflicts: Sequence[float | None]  # the cycles of each of its own LDS accesses
    is_from_first_release: bool  # which knew fewer findings, no callees and no flat scratch

    def around(self, loop: Loop) -> Loop | None:
        return None if loop.parent is None or loop.parent >= len(self.loops) else self.loops[loop.parent]


def _mix(node: Node) -> Mix | None:
    spelled, memory = node["mnemonics"].counts(), node["memory"].counts()
    if spelled is None or memory is None:
        return None
    mnemonics: Counter[str] = Counter()
    for mnemonic, count in spelled.items():
        mnemonics[base_mnemonic(mnemonic)] += count
    return Mix(mnemonics, memory)


def _called(callees: Node) -> Mix | None:
    mnemonics, memory = Counter[str](), Counter[str]()
    for mix in filter(None, map(_mix, callees.elements())):
        mnemonics.update(mix.mnemonics)
        memory.update(mix.memory)
    return None if callees.value is None else Mix(mnemonics, memory)


def _loop(entry: Node, index: int) -> Loop:
    node = entry["loops"].at(index)
    if (mix := _mix(node)) is None:
        raise node.error("a loop with its counts")
    parent = None if node["parent"].value is None else node["parent"].count()
    return Loop(
        int(node["line"].number() or 0), node["depth"].count(), parent, mix, stored_figures(entry, index)
    )


def snapshot(entry: Node) -> Snapshot:
    function, main = stored_function(entry), stored_main_loop(entry)
    loops = [_loop(entry, index) for index in entry["loops"].indexes()]
    is_first, makes_calls = entry["unchecked"].value is None, bool(entry["cfg"]["calls"].number())
    figures = stored_figures(entry, None)
    if is_first and makes_calls:  # it counted no callee's
        figures.pop("instructions", None)
    return Snapshot(
        function=function,
        figures=figures,
        whole=_mix(entry),
        called=_called(entry["callees"]),
        loops=loops,
        main_loop=None if main is None else loops[main],
        makes_calls=makes_calls,
        has_flat_scratch=bool(entry["flat_scratch"].value),
        operands={
            slot: Operand(node["source"].text(), node["k_width"].number(), node["unknown"].text())
            for slot in ("src0", "src1")
            if (node := entry["matrix_operands"][slot]).value is not None
        },
        findings=Counter(name for _, name in stored_findings(entry)),
        unchecked=frozenset(
            name.text() for gap in entry["unchecked"].elements() for name in gap["ids"].elements()
        ),
        conflicts=[each["conflict_cycles"].number() for each in entry["lds_accesses"].elements()],
        is_from_first_release=is_first,
    )
