"""Pairs of instructions with too few wait states between them, on any path.

Each rule is searched from the side that the function has fewer of, and only as far as the rule reaches.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import chain, islice, repeat
from operator import or_
from typing import NamedTuple

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.flow.cfg import Cfg
from amdgcn_tools.isa.defuse import result_count
from amdgcn_tools.isa.hazard_rule import Rule, Side, nop_states
from amdgcn_tools.isa.kinds import NO_NOP, Kinds, kinds_of
from amdgcn_tools.isa.parts import EXEC_PAIR, VECTOR, anything, reads, writes
from amdgcn_tools.isa.registers import mask
from amdgcn_tools.model import Function
from amdgcn_tools.questions.hazards.records import Doubt, Gap, Hazard
from amdgcn_tools.questions.hazards.stalls import Stalls, jumps
from amdgcn_tools.targets import Target

# Up to this ratio between the two sides, it pays to ask first which registers the larger one has at all.
_BALANCED = 3


class _Role(NamedTuple):
    """What an instruction of some kinds is to a rule."""

    is_first: bool
    is_second: bool
    states: int | None  # None where its operand says
    ends: bool
    is_crossed: bool


@lru_cache(maxsize=16384)
def _role(rule: Rule, kinds: Kinds) -> _Role:
    def fits(side: Side | None) -> bool:
        return side is not None and side.fits(kinds)

    states = int(fits(rule.counts)) if rule.counts else None if "padding" in kinds else 1
    is_crossed = fits(rule.across and rule.across[0])
    return _Role(fits(rule.first), fits(rule.second), states, fits(rule.ended_by), is_crossed)


class WaitStates:
    def __init__(self, function: Function, cfg: Cfg, target: Target, wave_size: int) -> None:
        self._code, self._target, self._wave_size = function.instructions, target, wave_size
        self._ops = [item.op for item in function.instructions]
        self._kinds = [*map(kinds_of, self._ops, repeat(target.name))]
        self._after, self._before = jumps(cfg)
        self._stalls = Stalls(function, self._after, target, wave_size)
        self._by_kinds: dict[Kinds, list[int]] = defaultdict(list)
        for position in cfg.positions(cfg.order):
            self._by_kinds[self._kinds[position]].append(position)
        self._most_steps = BUDGET[Work.HAZARD_DISTANCE]
        self.gaps: list[Gap] = []

    def _near(
        self, start: int, reach: int, roles: dict[Kinds, _Role], *, is_forward: bool
    ) -> list[tuple[int, int, int]]:
        """Each instruction of the other side within `reach`, with the states and the crossings between."""
        ways_on, stride = (self._after, 1) if is_forward else (self._before, -1)
        kinds, steps, found = self._kinds, self._most_steps, []
        pending = [(start, 0, 0)]
        seen: set[tuple[int, int, int]] = set()
        while pending:
            position, states, crossed = pending.pop()
            is_entered = bool(seen)
            while steps := steps - 1:
                if is_entered:
                    is_first, is_second, own, ends, is_crossed = roles[kinds[position]]
                    if is_second if is_forward else is_first:
                        found.append((position, states, crossed))
                    states += nop_states(self._ops[position], self._target) if own is None else own
                    if states >= reach or ends:
                        break
                    if is_crossed:
                        crossed = min(crossed + 1, 2)
                if position in ways_on:
                    ways = {(each, states, crossed) for each in ways_on[position]} - seen
                    seen |= ways
                    pending += sorted(ways)
                    break
                position, is_entered = position + stride, True
            else:
                self.gaps.append((["hazards"], BUDGET.reached(Work.HAZARD_DISTANCE, self._code[start].line)))
                break
        return found

    def _is_followed_by(self, side: Side, position: int) -> bool:
        later = (at for at in range(position + 1, len(self._ops)) if self._ops[at] is not NO_NOP)
        return any(side.fits(self._kinds[at]) for at in islice(later, 1))

    def _straddles_exec(self, rule: Rule, first: int, second: int) -> bool:
        """Whether `first` gives `second` its latest operand, and another is from before a write of EXEC."""
        assert rule.around_exec is not None
        ops, size = self._ops, self._wave_size
        operands = [*map(mask, ops[second].operands[result_count(ops[second]) :])]
        # `passed` counts VALU instructions from `first` on, and is negative until it is reached.
        pending = [(second, reads(ops[second], size) & VECTOR, -rule.most - 1, False)]
        seen = set(pending)
        while pending:
            later, sources, passed, is_across = pending.pop()
            for position in self._before.get(later, (later - 1,)):
                kinds, written = self._kinds[position], writes(ops[position], size)
                is_source = "valu" in kinds and bool(written & sources)
                if is_source and is_across:
                    return True
                if _role(rule, kinds).ends or (is_source and passed < 0 and position != first):
                    continue
                count = 0 if is_source and passed < 0 else passed + ("valu" in kinds)
                sets_exec = count >= 0 and "salu" in kinds and bool(written & EXEC_PAIR)
                given = reduce(or_, (each for each in operands if each & written), written)
                step = (position, sources & ~given, count, is_across or sets_exec)
                if count != -1 and count <= rule.around_exec and step[1] and step not in seen:
                    seen.add(step)
                    pending.append(step)
        return False

    def _pairs(self, rule: Rule) -> Iterator[Hazard]:
        roles = {kinds: _role(rule, kinds) for kinds in self._by_kinds}
        firsts = [own for kinds, own in self._by_kinds.items() if roles[kinds].is_first]
        seconds = [own for kinds, own in self._by_kinds.items() if roles[kinds].is_second]
        fewer, more = sorted((firsts, seconds), key=lambda groups: sum(map(len, groups)))
        is_forward = fewer is firsts
        own, other = (rule.first.registers, rule.second.registers)[:: 1 if is_forward else -1]
        ops, size, wanted, most = self._ops, self._wave_size, rule.registers, rule.most
        starts = [(at, own(ops[at], size) & wanted) for at in chain(*fewer)]
        starts = [each for each in starts if each[1]]
        if sum(map(len, more)) <= _BALANCED * len(starts):
            wanted = reduce(or_, (other(ops[at], size) for at in chain(*more)), 0)
        for start, registers in starts:
            reach = registers & wanted and (rule.needed(ops[start], self._target) if is_forward else most)
            for end, present, crossed in (
                self._near(start, reach, roles, is_forward=is_forward) if reach else ()
            ):
                first, second = (start, end) if is_forward else (end, start)
                if (
                    (shared := registers & other(ops[end], size))
                    and (rule.across is None or crossed in rule.across[1])
                    and (rule.followed_by is None or self._is_followed_by(rule.followed_by, second))
                    and (rule.relation is None or rule.relation(ops[first], ops[second]))
                    and (rule.around_exec is None or self._straddles_exec(rule, first, second))
                    and present < (needed := rule.needed(ops[first], self._target))
                ):
                    named = 0 if own is other is anything else shared
                    yield Hazard(second, "hazards", None, first, named, rule, needed, present)

    def _doubted(self, hazard: Hazard) -> Hazard:
        rule = hazard.rule
        if rule.note:
            return replace(hazard, doubt=Doubt.XNACK if rule.note == "xnack" else Doubt.LLVM_ONLY)
        if rule.shipped is not None and hazard.present >= rule.shipped:
            return replace(hazard, doubt=Doubt.SHIPPED)
        if not rule.ended_by and self._stalls.cover(hazard):
            return replace(hazard, doubt=Doubt.STALL)
        return replace(hazard, doubt=Doubt.EARLY_SLICE) if self._stalls.is_written_early(hazard) else hazard

    def pairs(self, rules: Sequence[Rule]) -> Iterator[Hazard]:
        present = frozenset[str]().union(*self._by_kinds)
        for rule in rules:
            if not (present.isdisjoint(rule.first.kinds) or present.isdisjoint(rule.second.kinds)):
                yield from self._pairs(rule)

    def faults(self, rules: Sequence[Rule]) -> Iterator[Hazard]:
        return map(self._doubted, self.pairs(rules))


def worst_pairs(hazards: Iterable[Hazard]) -> list[Hazard]:
    """For each instruction that comes too early, the pair that lacks the most."""
    found = sorted(hazards, key=lambda each: (not each.doubt, each.needed - each.present, each.earlier))
    return list({each.position: each for each in found}.values())
