"""Two waves that touch one byte of a buffer, with nothing that orders them.

Within a workgroup, a barrier orders them. Anywhere, a lock or a flag does: after the first access its
workgroup releases, by an atomic or a coherent store, and before the second the other acquires in the same
buffer.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Action, Context, Observer
from amdgcn_tools.emulator.crews import Batch
from amdgcn_tools.emulator.faults import Fault, Site, Who, sentence
from amdgcn_tools.emulator.memory import Buffer
from amdgcn_tools.emulator.overlaps import (
    ATOMIC,
    KINDS,
    LOAD,
    STORE,
    VERBS,
    first_of_each,
    in_order,
    overlapping,
    runs_of,
    stores_equal_values,
)
from amdgcn_tools.emulator.suspects import Suspect

_MAX_ROWS = 1 << 20  # of 36 bytes, and several times that while they are sorted
_MAX_TABLES = 1 << 16
_MAX_WAITING_BYTES = 48 << 20  # of the addresses of reads from buffers that nothing has written yet
_ENTRY_BYTES = 1000
_FLAG_BYTES = 8
_TIME_BITS = 32
_ANY_WAVE = -1
_MAX_WAVES = 32  # of a workgroup


class _Table(NamedTuple):
    """A row for each run of bytes."""

    starts: Array
    ends: Array
    times: Array  # the number of its access in the run
    kinds: Array
    is_coherent: Array
    acquires: Array
    outcomes: Array
    workgroups: Array
    waves: Array
    lanes: Array
    epochs: Array
    sites: Array

    def rows(self, chosen: Array | slice) -> _Table:
        return _Table(*(each[chosen] for each in self))


class _Entry(NamedTuple):
    """An access, without its crew, whose registers should not be kept."""

    site: Site
    buffer: Buffer
    action: Action
    is_coherent: bool
    acquires: bool
    addresses: Array
    size_bytes: int
    lanes: Array | None
    outcomes: Array | None
    time: int
    # For each wave.
    workgroups: Array
    waves: Array
    epochs: Array

    @property
    def kept_bytes(self) -> int:
        return self.addresses.nbytes + self.epochs.nbytes + _ENTRY_BYTES


def _overlap(a: Buffer, b: Buffer) -> bool:
    return a.address < b.end and b.address < a.end


def _coalesced(table: _Table) -> _Table:
    """Neighbouring runs of one workgroup become one. Only other workgroups are then compared with them."""
    table = table.rows(np.lexsort((table.starts, table.sites, table.workgroups)))
    is_same = (np.diff(table.workgroups) == 0) & (np.diff(table.sites) == 0)
    firsts = np.flatnonzero(np.concatenate([[True], ~is_same | (table.starts[1:] > table.ends[:-1])]))
    ends, times = np.maximum.reduceat(table.ends, firsts), np.minimum.reduceat(table.times, firsts)
    return table.rows(firsts)._replace(ends=ends, times=times, waves=np.full(len(firsts), _ANY_WAVE, np.int8))


class GlobalRaces(Observer):
    compares_stores = True

    def __init__(self, context: Context, suspects: dict[Hashable, Suspect]) -> None:
        self._context, self._suspects = context, suspects
        self._time, self._rows = 0, 0
        self._tables: list[_Table] = []
        self._sites: dict[Hashable, int] = {}
        self._site_list: list[tuple[Site, int]] = []
        self._is_shared: dict[Buffer, bool] = {}  # whether anything has written to its bytes
        self._written: list[Buffer] = []
        self._waiting: deque[_Entry] = deque()
        self._waiting_bytes = 0
        # For each buffer: the workgroup and the time of each release, and of each acquire, as one number.
        self._signals: dict[Buffer, tuple[list[Array], list[Array]]] = {}

    def on_access(self, access: Access) -> None:
        if (buffer := access.buffer) is None or self._context.faults.is_fatal:
            return
        self._time += 1
        batch, (rows, waves) = access.crew.batch, access.crew.index
        entry = _Entry(
            access.site,
            buffer,
            access.action,
            access.is_coherent or access.action == "atomic",
            access.is_coherent if access.action == "load" else access.returns,
            access.addresses,
            access.size_bytes,
            access.lanes,
            access.outcomes,
            self._time,
            batch.workgroups[rows],
            waves,
            batch.barriers[rows, waves],
        )
        if entry.is_coherent:
            self._signal(entry)
        if access.action != "load" and buffer not in self._written:
            self._written.append(buffer)
            self._is_shared.clear()
            waiting, self._waiting, self._waiting_bytes = self._waiting, deque(), 0
            for each in waiting:
                self._take(each)
        self._take(entry)

    def _signal(self, entry: _Entry) -> None:
        workgroups = np.broadcast_to(entry.workgroups, entry.epochs.shape)
        if entry.lanes is not None:
            workgroups = workgroups[np.broadcast_to(entry.lanes.any(axis=2), workgroups.shape)]
        events = np.unique(workgroups) << _TIME_BITS | entry.time
        releases, acquires = self._signals.setdefault(entry.buffer, ([], []))
        if entry.action != "load":
            releases.append(events)
        if entry.acquires:
            acquires.append(events)

    def _take(self, entry: _Entry) -> None:
        """A read matters only once something writes to its buffer. Until then it waits."""
        if entry.buffer not in self._is_shared:
            self._is_shared[entry.buffer] = any(_overlap(entry.buffer, each) for each in self._written)
        if self._is_shared[entry.buffer]:
            self._add(entry)
            return
        self._waiting.append(entry)
        self._waiting_bytes += entry.kept_bytes
        while self._waiting_bytes > _MAX_WAITING_BYTES:
            self._waiting_bytes -= self._waiting.popleft().kept_bytes

    def _site_number(self, entry: _Entry) -> int:
        """The stores of one source line share a number. Each read has its own, as a trial needs its place."""
        key = entry.site if entry.action == "load" else (entry.site.kind, entry.action)
        if key not in self._sites:
            self._sites[key] = len(self._site_list)
            self._site_list.append((entry.site, entry.size_bytes))
        return self._sites[key]

    def _add(self, entry: _Entry) -> None:
        runs = runs_of(entry.epochs.shape, entry.addresses, entry.size_bytes, entry.lanes, entry.outcomes)
        own, count = (runs.rows, runs.columns), len(runs.rows)
        workgroups, waves = (
            np.broadcast_to(each, entry.epochs.shape)[own] for each in (entry.workgroups, entry.waves)
        )
        self._tables.append(
            _Table(
                runs.starts,
                runs.ends,
                np.full(count, entry.time, np.int32),
                np.full(count, KINDS[entry.action], np.int8),
                np.full(count, entry.is_coherent),
                np.full(count, entry.acquires),
                runs.outcomes,
                workgroups.astype(np.int32),
                waves.astype(np.int8),
                runs.lanes.astype(np.int8),
                entry.epochs[own],
                np.full(count, self._site_number(entry), np.int32),
            )
        )
        self._rows += count
        if self._rows > _MAX_ROWS or len(self._tables) > _MAX_TABLES:
            table = _coalesced(self._check())
            table = table.rows(np.argsort(table.times, kind="stable")[-_MAX_ROWS // 2 :])
            self._tables, self._rows = [table], len(table.starts)

    def on_batch_end(self, batch: Batch) -> None:
        self._waiting, self._waiting_bytes = deque(), 0

    def finish(self) -> None:
        if self._rows:
            self._check()

    def _is_ordered(self, table: _Table, earlier: Array, later: Array) -> Array:
        groups, times = table.workgroups.astype(np.int64), table.times
        is_ordered: Array = (groups[earlier] == groups[later]) & (
            (table.epochs[earlier] != table.epochs[later]) | (table.waves[earlier] == _ANY_WAVE)
        )
        is_ordered |= table.is_coherent[earlier] & table.is_coherent[later]
        # A plain read beside an atomic is how a compare-and-swap loop begins.
        is_ordered |= (1 << table.kinds[earlier] | 1 << table.kinds[later]) == 1 << LOAD | 1 << ATOMIC
        for events in self._signals.values():
            if not all(events):
                continue
            (releases,), (acquires,) = events
            release = releases.take(
                np.searchsorted(releases, groups[earlier] << _TIME_BITS | times[earlier]), mode="clip"
            )
            acquire = acquires.take(
                np.searchsorted(acquires, groups[later] << _TIME_BITS | times[later], "right") - 1,
                mode="clip",
            )
            released, acquired = (
                release - (groups[earlier] << _TIME_BITS),
                acquire - (groups[later] << _TIME_BITS),
            )
            is_ordered |= (times[earlier] <= released) & (released <= acquired) & (acquired <= times[later])
        return is_ordered

    def _find_flag_stores(self, table: _Table) -> None:
        """Before gfx942 and gfx12 no bit marks a store as atomic.

        One to a place that others poll is taken for it.
        """
        stores = np.flatnonzero(
            (table.kinds == STORE) & ~table.is_coherent & (table.ends - table.starts <= _FLAG_BYTES)
        )
        stores = stores[np.isin(table.starts[stores], table.starts[table.acquires])]
        table.is_coherent[stores] = True
        for buffer, (releases, _) in self._signals.items():
            own = stores[(table.starts[stores] >= buffer.address) & (table.starts[stores] < buffer.end)]
            releases += (
                [table.workgroups[own].astype(np.int64) << _TIME_BITS | table.times[own]] if own.size else []
            )

    def _check(self) -> _Table:
        table = _Table(*map(np.concatenate, zip(*self._tables, strict=True)))
        if self._signals:
            self._find_flag_stores(table)
        for events in (own for both in self._signals.values() for own in both if own):
            events[:] = [np.sort(np.concatenate(events))]
        owners = table.workgroups.astype(np.int64) << 8 | table.waves & 0x7F
        for a, b in overlapping(table.starts, table.ends, table.kinds, owners):
            earlier, later = in_order(a, b, table.times)
            is_harmless = stores_equal_values(earlier, later, table.kinds, table.times, table.outcomes)
            earlier, later = earlier[~is_harmless], later[~is_harmless]
            faulty = ~self._is_ordered(table, earlier, later)
            earlier, later = earlier[faulty], later[faulty]
            for own in first_of_each(table.sites[earlier] * len(self._sites) + table.sites[later]):
                self._suspect(table, earlier[own], later[own])
        return table

    def _fault(self, table: _Table, a: int, b: int) -> Fault:
        address = int(max(table.starts[a], table.starts[b]))
        buffer = self._context.buffers.nearest(address)
        (first, _), (second, size_bytes) = self._site_list[table.sites[a]], self._site_list[table.sites[b]]
        other = Who(self._context.workgroup(int(table.workgroups[a])), int(table.waves[a]))
        lane = int(table.lanes[b] + (address - table.starts[b]) // size_bytes) % 64
        who = Who(self._context.workgroup(int(table.workgroups[b])), max(int(table.waves[b]), 0), lane)
        index = (address - buffer.address) // buffer.item_bytes
        verb = "writes with another value" if table.kinds[a] == table.kinds[b] else VERBS[table.kinds[a]]
        message = (
            f"{who} {VERBS[table.kinds[b]]} element {index:,} of {buffer.name}, which {other} {verb} by the "
            f"{first}. Nothing orders the two."
        )
        if table.workgroups[a] == table.workgroups[b]:
            fix = "Put a barrier between the two, use an atomic, or give each wave its own elements."
        else:
            fix = (
                "Use an atomic, give each workgroup its own elements, or do the second access in a later "
                "launch."
            )
        return Fault(
            "global-race",
            second,
            who,
            sentence(message),
            fix,
            first,
            {"argument": buffer.name, "index": index},
        )

    def _suspect(self, table: _Table, earlier: Array, later: Array) -> None:
        (first, _), (second, _) = (
            self._site_list[table.sites[earlier[0]]],
            self._site_list[table.sites[later[0]]],
        )
        if (key := ("global", frozenset({first.kind, second.kind}))) in self._context.faults:
            return
        reader, reads = (first, earlier) if table.kinds[earlier[0]] == LOAD else (second, later)
        if table.kinds[reads[0]] != LOAD or table.waves[reads[0]] == _ANY_WAVE:
            self._context.faults.add(key, self._fault(table, earlier[0], later[0]))
            return
        if (suspect := self._suspects.get((key, reader))) is None:
            suspect = Suspect(
                key, self._fault(table, earlier[0], later[0]), reader, int(table.workgroups[reads[0]])
            )
            self._suspects[key, reader] = suspect
        own = table.workgroups[reads] == suspect.workgroup
        starts, ends = (
            np.maximum(table.starts[earlier], table.starts[later]),
            np.minimum(table.ends[earlier], table.ends[later]),
        )
        suspect.note(table.waves[reads][own], starts[own], ends[own])
        is_within = (table.workgroups[earlier] == table.workgroups[later]).all()
        storing = table.waves[(table.workgroups == suspect.workgroup) & (table.kinds != LOAD)]
        suspect.spare_waves = {*range(_MAX_WAVES if is_within else 0)} - {*storing.tolist()}
