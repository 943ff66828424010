"""Two waves that touch one byte of LDS, with no completed wait and barrier between.

An epoch is the time between two barriers of a workgroup. An access lasts from the epoch in which it issues to
the one in which its wave has waited for it. Two accesses race if they share an epoch, in whichever order the
waves happened to run here.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.context import Access, Context, Observer
from amdgcn_tools.emulator.crews import Batch, Crew
from amdgcn_tools.emulator.faults import Fault, Site, Who, sentence
from amdgcn_tools.emulator.overlaps import (
    KINDS,
    LOAD,
    VERBS,
    first_of_each,
    in_order,
    overlapping,
    runs_of,
    stores_equal_values,
)
from amdgcn_tools.emulator.suspects import Suspect
from amdgcn_tools.emulator.waits import COPIED, Passage
from amdgcn_tools.isa.semantics.addresses import is_compare_and_swap

_ROW_BITS = 20  # more than any LDS has
_RECORDS_BETWEEN_CHECKS, _LANES_BETWEEN_CHECKS = 256, 1 << 20
_MAX_EPOCHS = 8  # that one access is followed for. A pipeline has fewer stages
_OPEN = np.iinfo(np.int32).max


class _Record(NamedTuple):
    site: Site
    kind: int
    queue: int
    waves: tuple[Array, Array]  # its crew's index
    shape: tuple[int, int]
    addresses: Array
    size_bytes: int
    lanes: Array | None
    outcomes: Array | None
    epochs: Array  # for each wave: the one in which it issues
    tickets: Array  # its place in its queue
    landed: Array  # how many copies into LDS the wave has waited for by then

    @property
    def is_alike(self) -> bool:
        """Whether all its workgroups touch the same bytes."""
        return len(self.addresses) == 1 and (self.lanes is None or len(self.lanes) == 1)

    @property
    def pattern(self) -> Hashable:
        lanes = b"" if self.lanes is None else self.lanes.tobytes()
        return (
            self.site,
            self.addresses.tobytes(),
            lanes,
            self.epochs.tobytes(),
            self.waves[0].tobytes(),
            self.waves[1].tobytes(),
        )


@dataclass
class _Log:
    """Of one batch."""

    issued: Array  # by queue, workgroup and wave
    done: Array  # the same, as of each wave's last barrier
    history: list[tuple[Array, Array]] = field(default_factory=list)  # `done` at each arrival, and its epoch
    records: list[_Record] = field(default_factory=list)
    new_records: int = 0
    new_lanes: int = 0


class _Table(NamedTuple):
    """A row for each run of bytes."""

    records: Array
    rows: Array
    waves: Array
    lanes: Array
    starts: Array
    ends: Array
    outcomes: Array
    first_epochs: Array
    last_epochs: Array
    tickets: Array
    landed: Array


def _rows(values: Array | None, chosen: Array) -> Array | None:
    return values if values is None or len(values) == 1 else values[chosen]


class LdsRaces(Observer):
    compares_stores = True

    def __init__(self, context: Context, suspects: dict[Hashable, Suspect]) -> None:
        self._context, self._suspects = context, suspects
        self._logs: dict[Batch, _Log] = {}

    def on_passage(self, crew: Crew, passage: Passage) -> None:
        """Before each block, with what it does to the waits."""
        self._passage = passage
        if (log := self._logs.get(crew.batch)) is None:
            log = self._logs[crew.batch] = _Log(*np.zeros((2, 2, *crew.batch.shape), np.int32))
        self._log = log
        if passage.tickets:
            if log.new_records > _RECORDS_BETWEEN_CHECKS or log.new_lanes > _LANES_BETWEEN_CHECKS:
                self._check(crew.batch, log)
            self._before, self._epochs = log.issued[:, *crew.index], crew.batch.barriers[crew.index]
            log.issued[:, *crew.index] += np.array(passage.issued, np.int32)[:, None, None]

    def on_access(self, access: Access) -> None:
        if (
            access.space != "lds"
            or self._context.faults.is_fatal
            or (ticket := self._passage.tickets.get(access.site.position)) is None
        ):
            return
        (queue, issued, in_flight), crew, log = ticket, access.crew, self._log
        log.records.append(
            _Record(
                access.site, KINDS[access.action], queue, crew.index, crew.shape,
                access.addresses, access.size_bytes, access.lanes, access.outcomes, self._epochs,
                self._before[queue] + issued[queue],
                self._before[COPIED] + (issued[COPIED] - in_flight[COPIED]),
            )
        )  # fmt: skip
        log.new_records += 1
        log.new_lanes += access.addresses.size

    def _complete(self, crew: Crew, in_flight: tuple[int, int]) -> None:
        log = self._log
        log.done[:, *crew.index] = log.issued[:, *crew.index] - np.array(in_flight, np.int32)[:, None, None]
        if log.records:
            log.history.append((log.done.copy(), crew.batch.signals.copy()))

    def on_barrier(self, site: Site, crew: Crew) -> None:
        self._complete(crew, self._passage.in_flight)

    def on_end(self, crew: Crew) -> None:
        self._complete(crew, (0, 0))

    def on_batch_end(self, batch: Batch) -> None:
        if log := self._logs.pop(batch, None):
            self._check(batch, log)

    on_batch_cut = on_batch_end

    def _representatives(self, batch: Batch, records: list[_Record]) -> Array:
        """Of workgroups that have made the same accesses, one is enough."""
        kinds = np.zeros(batch.shape[0], np.int64)
        for index, is_alike in {
            (id(each.waves), each.is_alike): (each.waves, each.is_alike) for each in records
        }.values():
            rows, is_rectangle = index[0][:, 0], index[1].shape[0] == 1
            own = np.zeros(len(kinds), np.int64)
            own[rows] = 1 if is_alike and is_rectangle else 2 + rows
            kinds = np.unique(kinds * (len(kinds) + 2) + own, return_inverse=True)[1]
        is_chosen = np.zeros(len(kinds), bool)
        is_chosen[np.unique(kinds, return_index=True)[1]] = True
        return is_chosen

    def _check(self, batch: Batch, log: _Log) -> None:
        records, log.new_records, log.new_lanes = log.records, 0, 0
        if not records:
            return
        is_chosen, parts, kept = self._representatives(batch, records), [], {}
        done, epochs = map(
            np.stack,
            zip(
                *log.history, (np.full_like(log.done, _OPEN), np.full_like(batch.signals, _OPEN)), strict=True
            ),
        )
        earliest = np.where(batch.is_live, batch.barriers, _OPEN).min(axis=1)
        for number, record in enumerate(records):
            chosen = np.flatnonzero(is_chosen[record.waves[0][:, 0]])
            rows, waves = (np.broadcast_to(each, record.shape)[chosen] for each in record.waves)
            tickets = record.tickets[chosen]
            closed = epochs[(done[:, record.queue, rows, waves] >= tickets).argmax(axis=0), rows, waves]
            if (closed >= earliest[rows]).any():
                kept[record.pattern] = record
            addresses, lanes, outcomes = (
                _rows(each, chosen) for each in (record.addresses, record.lanes, record.outcomes)
            )
            assert addresses is not None
            runs = runs_of(tickets.shape, addresses, record.size_bytes, lanes, outcomes)
            own = runs.rows, runs.columns
            last = np.minimum(closed, batch.signals[rows, waves])
            parts.append(
                (
                    np.full(len(runs.rows), number),
                    rows[own],
                    waves[own],
                    *runs[2:],
                    record.epochs[chosen][own],
                    last[own],
                    tickets[own],
                    record.landed[chosen][own],
                )
            )
        table = _Table(*map(np.concatenate, zip(*parts, strict=True)))
        if len(table.rows):
            self._search(batch, records, table)
        # With no barrier, nothing is ever settled. The oldest then go.
        log.records, lanes_left = [], _LANES_BETWEEN_CHECKS
        for record in reversed([*kept.values()][-_RECORDS_BETWEEN_CHECKS:]):
            if (lanes_left := lanes_left - record.addresses.size) > 0:
                log.records.insert(0, record)
        log.history = log.history[-2 * _MAX_EPOCHS * batch.shape[1] :]

    def _search(self, batch: Batch, records: list[_Record], table: _Table) -> None:
        counts = np.clip(table.last_epochs - table.first_epochs + 1, 1, _MAX_EPOCHS)
        copies = np.repeat(np.arange(len(counts)), counts)
        table = _Table(*(each[copies] for each in table))
        epochs = table.first_epochs + np.arange(len(copies)) - np.repeat(np.cumsum(counts) - counts, counts)
        places = (epochs * batch.shape[0] + table.rows) << _ROW_BITS
        kinds, queues = np.array([(each.kind, each.queue) for each in records]).T[:, table.records]
        # A copy into LDS has another owner than its wave, which has to wait for it too.
        owners = 2 * table.waves + ((queues == COPIED) & (kinds != LOAD))
        for a, b in overlapping(places + table.starts, places + table.ends, kinds, owners):
            earlier, later = in_order(a, b, table.records)
            is_own = table.waves[earlier] == table.waves[later]
            is_early = (
                (queues[earlier] == COPIED)
                & (kinds[later] == LOAD)
                & (table.tickets[earlier] > table.landed[later])
            )
            is_harmless = stores_equal_values(earlier, later, kinds, table.records, table.outcomes)
            faulty = np.flatnonzero(np.where(is_own, is_early, ~is_harmless))
            earlier, later, is_own = earlier[faulty], later[faulty], is_own[faulty]
            for own in first_of_each(
                (table.records[earlier] * len(records) + table.records[later]) * 2 + is_own
            ):
                self._suspect(batch, records, table, earlier[own], later[own])

    def _fault(self, batch: Batch, records: list[_Record], table: _Table, a: int, b: int) -> Fault:
        first, second = records[table.records[a]], records[table.records[b]]
        byte, workgroup = (
            int(max(table.starts[a], table.starts[b])),
            self._context.workgroup(int(batch.workgroups[table.rows[a]])),
        )
        who = Who(
            workgroup,
            int(table.waves[b]),
            int(table.lanes[b] + (byte - table.starts[b]) // second.size_bytes),
        )
        opening = sentence(f"{who} {VERBS[second.kind]} byte {byte:,} of LDS")
        if table.waves[a] == table.waves[b]:
            message = f"{opening} while its own {first.site} may still be filling it."
            return Fault(
                "missing-wait",
                second.site,
                who,
                message,
                "Wait for that load before the read.",
                first.site,
                {"lds_byte": byte},
            )
        if table.first_epochs[a] == table.first_epochs[b]:
            between, fix = "No barrier lies between them", "Put a barrier between the two."
        else:
            between = "A barrier lies between them, but no wait before it has completed the earlier one"
            fix = "Wait for the earlier access before that barrier."
        message = (
            f"{opening}, which wave {table.waves[a]} {VERBS[first.kind]} by the {first.site}. {between}."
        )
        return Fault(
            "lds-race",
            second.site,
            who,
            message,
            fix,
            first.site,
            {"lds_byte": byte, "other_wave": int(table.waves[a])},
        )

    def _suspect(
        self, batch: Batch, records: list[_Record], table: _Table, earlier: Array, later: Array
    ) -> None:
        first, second = records[table.records[earlier[0]]], records[table.records[later[0]]]
        key = (
            "lds",
            frozenset({first.site.kind, second.site.kind}),
            bool(table.waves[earlier[0]] == table.waves[later[0]]),
        )
        if key in self._context.faults:
            return
        if LOAD in (first.kind, second.kind) and any(
            is_compare_and_swap(each.site.instruction.op) for each in (first, second)
        ):
            return  # the read with which a compare-and-swap loop begins
        if LOAD not in (first.kind, second.kind):
            self._context.faults.add(key, self._fault(batch, records, table, earlier[0], later[0]))
            return
        reader, reads = (first.site, earlier) if first.kind == LOAD else (second.site, later)
        if (suspect := self._suspects.get((key, reader))) is None:
            fault = self._fault(batch, records, table, earlier[0], later[0])
            suspect = self._suspects[key, reader] = Suspect(
                key, fault, reader, int(batch.workgroups[table.rows[reads[0]]])
            )
        own = batch.workgroups[table.rows[reads]] == suspect.workgroup
        starts, ends = (
            np.maximum(table.starts[earlier], table.starts[later]),
            np.minimum(table.ends[earlier], table.ends[later]),
        )
        suspect.note(table.waves[reads][own], starts[own], ends[own])
