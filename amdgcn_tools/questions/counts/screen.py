"""What a run counted, for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from rich.console import RenderableType

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.counts.document import CountsRecord, TallyRecord, counts_record
from amdgcn_tools.show.terminal import section
from amdgcn_tools.show.text import listed, number, plural

_MOST_SHOWN = 3
_KINDS = {"valu": "vector", "salu": "scalar", "vmem": "global memory", "smem": "scalar memory", "lds": "LDS"}


def _place(each: TallyRecord) -> str:
    return f"{each.source.file.rpartition('/')[2]}:{each.source.line}" if each.source else f"line {each.line}"


def _shares(parts: Iterable[tuple[str, int]], whole: int, most: int | None) -> str:
    shown = ((name, count) for name, count in list(parts)[:most] if 200 * count >= whole)
    return listed([f"{name} ({count / whole:.0%})" for name, count in shown])


def _trips(each: TallyRecord) -> str:
    if each.least == each.most:
        return f"The loop at {_place(each)} ran {plural(each.most, 'trip')} each time."
    return (
        f"The loop at {_place(each)} ran {each.least:,} to {each.most:,} trips, "
        f"{each.total / each.times:,.1f} on average."
    )


def _worst(tallies: Sequence[TallyRecord], noun: str) -> str:
    worst = max(tallies, key=lambda each: (each.most, each.total))
    return (
        f"The worst is {worst.mnemonic} at {_place(worst)}, with up to {plural(worst.most, noun)} in a wave."
    )


def _lines(counts: CountsRecord, most: int | None) -> Iterator[str]:
    kinds = ((_KINDS.get(name, name), count) for name, count in counts.by_kind.items())
    shares = _shares(kinds, counts.instructions, most)
    yield f"{plural(counts.waves, 'wave')} ran {plural(counts.instructions, 'instruction')}."
    yield f"The commonest kinds are {shares}."
    if sources := [
        (f"{each.source.file.rpartition('/')[2]}:{each.source.line}", each.instructions)
        for each in counts.by_source
        if each.source
    ]:
        yield f"The busiest lines are {_shares(sources, counts.instructions, most)}."
    yield from map(_trips, sorted(counts.trips, key=lambda each: -each.total)[:most])
    if counts.cache_lines:
        total = sum(each.total for each in counts.cache_lines)
        yield f"Global accesses touched {plural(total, 'cache line')}. {_worst(counts.cache_lines, 'line')}"
    if total := sum(each.total for each in counts.bank_conflicts):
        yield f"LDS bank conflicts cost {number(total)} cycles. {_worst(counts.bank_conflicts, 'cycle')}"
    elif counts.bank_conflicts:
        yield "No LDS access had a bank conflict."


def counts_sections(kernel: Kernel, *, is_verbose: bool) -> list[RenderableType]:
    counts = counts_record(kernel)
    return (
        [section("Counts", *_lines(counts, None if is_verbose else _MOST_SHOWN))]
        if counts and counts.instructions
        else []
    )
