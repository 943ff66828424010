"""The key `counts`, which only a kernel that has run has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated

from amdgcn_tools.document.common import Section, SourceLine, source_line
from amdgcn_tools.document.record import Count, Record, about
from amdgcn_tools.isa.describe import describe_opcode
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.counts import RunCounts, Tally
from amdgcn_tools.model import Instruction


class TallyRecord(Record):
    line: Count
    source: SourceLine | None
    mnemonic: str
    times: Annotated[Count, about("How often a wave ran the access, or entered the loop.")]
    total: Count
    least: Count
    most: Count


class LineRecord(Record):
    source: SourceLine | None
    instructions: Count


class CountsRecord(Record):
    waves: Count
    instructions: Annotated[Count, about("Summed over the waves, those of callees included.")]
    by_kind: Annotated[dict[str, Count], about("By the unit that runs them, such as valu or vmem.")]
    by_source: Annotated[list[LineRecord], about("The busiest line first.")]
    trips: Annotated[list[TallyRecord], about("Of each loop that ran, at its first instruction.")]
    cache_lines: Annotated[list[TallyRecord], about("Of each global access that ran.")]
    bank_conflicts: Annotated[
        list[TallyRecord], about("The extra cycles of each DS read and write that ran.")
    ]


class CountsKeys(Record):
    counts: Annotated[CountsRecord | None, about("What a run on the CPU counted. They hold for its data.")]


def _runs(kernel: Kernel, counts: RunCounts) -> Iterator[tuple[Instruction, int]]:
    functions = {**(kernel.function.callables or {}), kernel.function.name: kernel.function}
    for name, own in counts.runs.items():
        yield from (each for each in zip(functions[name].instructions, own, strict=True) if each[1])


def _tallies(kernel: Kernel, tallies: Mapping[int, Tally]) -> list[TallyRecord]:
    items = ((kernel.function.instructions[position], tallies[position]) for position in sorted(tallies))
    return [
        TallyRecord(item.line, source_line(item.source), item.op.mnemonic, *tally) for item, tally in items
    ]


def counts_record(kernel: Kernel) -> CountsRecord | None:
    if (counts := kernel.launch.counts) is None:
        return None
    kinds, sources = Counter[str](), Counter[object]()
    firsts: dict[object, Instruction] = {}
    for item, times in _runs(kernel, counts):
        kinds[describe_opcode(item.op.mnemonic).unit.value] += times
        sources[item.source] += times
        firsts.setdefault(item.source, item)
    return CountsRecord(
        counts.waves,
        kinds.total(),
        dict(kinds.most_common()),
        [LineRecord(source_line(firsts[source].source), times) for source, times in sources.most_common()],
        *(_tallies(kernel, each) for each in (counts.trips, counts.cache_lines, counts.conflict_cycles)),
    )


SECTIONS = [Section("counts", CountsKeys, lambda kernel: CountsKeys(counts_record(kernel)), in_report=False)]
