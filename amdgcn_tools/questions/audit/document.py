"""The keys about control flow and instruction counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from amdgcn_tools.document.common import Section
from amdgcn_tools.document.entry import Entry, Keys
from amdgcn_tools.document.figure import Figure, Measurement
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Symbol
from amdgcn_tools.questions.audit.widths import WIDTH_FIGURES

if TYPE_CHECKING:
    from amdgcn_tools.flow.counts import Counts
_PRIVATE_BASE = Symbol("src_private_base")


class CfgCounts(Record):
    blocks: Annotated[Count, about("Reachable ones.")]
    edges: Annotated[Count, about("Between reachable blocks.")]
    unreachable_blocks: Count
    irreducible_regions: Annotated[Count, about("Cycles with several entries.")]
    calls: Count


class CfgKeys(Record):
    cfg: CfgCounts


class GraphBlock(Record):
    id: Count
    label: str | None
    line: Count
    instructions: Count
    reachable: bool
    immediate_dominator: Count | None
    loop: Count | None


class GraphEdge(Record):
    source: Count
    target: Count
    kind: Literal["taken", "fallthrough"]


class Graph(Record):
    blocks: list[GraphBlock]
    edges: list[GraphEdge]


class GraphKeys(Record):
    graph: Annotated[Graph, about("From 'cfg --json'.")]


class MatrixCount(Record):
    unit: Annotated[str, about("mfma or wmma.")]
    shape: Annotated[str, about("MxNxK.")]
    blocks: Count
    result_type: str
    source_types: Annotated[list[str], about("Of src0 and src1.")]
    sparse: bool
    scaled: bool
    count: Count


class InstructionCounts(Record, kw_only=True):
    instructions: Annotated[Count, about("Both halves of a VOPD pair count; padding does not.")]
    mnemonics: Annotated[dict[str, Count], about("Every instruction, spelled as in the input.")]
    memory: Annotated[dict[str, Count], about("Memory instructions by class, such as lds_read_b128.")]
    bytes_per_lane: Annotated[dict[str, Count | None], about("By kind, if each instruction runs once.")]
    units: Annotated[dict[str, Count], about("Instructions by what runs them, such as valu or wait.")] = {}
    matrix: list[MatrixCount]


class LoopCounts(InstructionCounts):
    """Its counts include inner loops."""

    depth: Annotated[Count, about("1 for an outermost loop.")]
    line: Annotated[Count, about("Of its first instruction.")]
    parent: Annotated[Count | None, about("The place in loops of the loop around it.")]


class CalleeCounts(InstructionCounts):
    name: str


class AuditKeys(InstructionCounts, kw_only=True):
    loops: Annotated[list[LoopCounts], about("Natural loops, in the order of their headers.")]
    main_loop: Annotated[Count | None, about("Its place in loops; null if there is none.")]
    flat_scratch: Annotated[
        bool | None, about("It forms a flat address in scratch, as a pointer to a local array needs.")
    ] = None
    callees: Annotated[
        list[CalleeCounts] | None, about("The functions in this file that its calls lead to.")
    ] = None

    def __post_init__(self) -> None:
        if self.main_loop not in (None, *range(len(self.loops))):
            raise ValueError("main_loop is not a place in loops")


def _counted(record: type[Keys], counts: Counts, **more: object) -> Keys:
    matrix = [
        MatrixCount.of(kind, sparse=kind.is_sparse, scaled=kind.is_scaled, count=total)
        for kind, total in counts.matrix.items()
    ]
    return record.of(
        counts,
        instructions=counts.instruction_count,
        mnemonics=dict(sorted(counts.mnemonics.items())),
        memory=dict(sorted(counts.classes.items())),
        units=dict(sorted((unit.value, total) for unit, total in counts.units.items())),
        matrix=matrix,
        **more,
    )


def _cfg(kernel: Kernel) -> CfgKeys:
    cfg = kernel.cfg
    parts = cfg.order, cfg.reachable_edges, cfg.unreachable, kernel.nest.irreducible, cfg.calls
    return CfgKeys(CfgCounts(*map(len, parts)))


def _graph(kernel: Kernel) -> GraphKeys:
    cfg, code, dominators = kernel.cfg, kernel.function.instructions, kernel.dominators
    blocks = [
        GraphBlock(
            id=index,
            label=cfg.blocks[index].label,
            line=code[cfg.blocks[index].start].line,
            instructions=cfg.blocks[index].end - cfg.blocks[index].start,
            reachable=index in cfg.rank,
            immediate_dominator=dominators.get(index),
            loop=kernel.nest.innermost.get(index),
        )
        for index in sorted([*cfg.order, *cfg.unreachable])
    ]
    return GraphKeys(Graph(blocks, list(map(GraphEdge.of, cfg.reachable_edges))))


def flat_scratch_line(kernel: Kernel) -> int | None:
    """Where the kernel or a callee forms a flat address in scratch."""
    code = (item for each in (kernel, *kernel.callees().entered) for item in each.function.instructions)
    named = (item for item in code if _PRIVATE_BASE.name in item.op.text)  # far quicker than the next test
    return next((item.line for item in named if _PRIVATE_BASE in item.op.operands), None)


def _audit(kernel: Kernel) -> AuditKeys:
    loops = [
        _counted(LoopCounts, counts, depth=loop.depth, line=kernel.loop_line(index), parent=loop.parent)
        for index, (loop, counts) in enumerate(zip(kernel.nest.loops, kernel.loop_counts, strict=True))
    ]
    return _counted(
        AuditKeys,
        kernel.counts,
        loops=loops,
        main_loop=kernel.main_loop,
        flat_scratch=flat_scratch_line(kernel) is not None,
        callees=[
            _counted(CalleeCounts, each.counts, name=each.function.name) for each in kernel.callees().entered
        ],
    )


SECTIONS = [
    Section("cfg", CfgKeys, _cfg, rank=20, for_device_functions=True),
    Section("graph", GraphKeys, _graph, in_report=False, for_device_functions=True),
    Section("audit", AuditKeys, _audit, rank=30, for_device_functions=True),
]


def _instructions(kernel: Kernel, loop: int | None) -> Measurement:
    callees, unknown = kernel.callees(loop)
    own = kernel.counts if loop is None else kernel.loop_counts[loop]
    total = own.instruction_count + sum(each.counts.instruction_count for each in callees)
    return Measurement(None if unknown else total, unknown, total)


def _stored_instructions(entry: Entry, loop: int | None) -> Measurement:
    audit = entry.read(AuditKeys)
    return Measurement(sum((audit if loop is None else audit.loops[loop]).mnemonics.values()))


FIGURES = [
    Figure("instructions", "instructions", "", _instructions, "any", stored=_stored_instructions),
    *WIDTH_FIGURES,
]
