"""Counts the instructions that a mnemonic, a family or a glob names."""

from __future__ import annotations

from collections import Counter
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from amdgcn_tools.causes import Unknown
from amdgcn_tools.document.figure import FigureCause, Measurement
from amdgcn_tools.errors import UsageError
from amdgcn_tools.finding import SEVERITIES
from amdgcn_tools.findings.document import finding_ids
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.rules import Rule
from amdgcn_tools.isa.aliases import common_name, common_names
from amdgcn_tools.isa.families import families, family_names
from amdgcn_tools.isa.opcodes import base_mnemonic, known_mnemonics
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Operation
from amdgcn_tools.questions.audit.document import flat_scratch_line

_ENCODINGS = ("_e32", "_e64", "_dpp", "_e64_dpp", "_sdwa")
# Instructions that share one of these families can stand in for each other. Each comes with the starts of
# the names of the narrower families in it.
_KINDS = {
    "lds_read": ("lds_read",),
    "lds_write": ("lds_write",),
    "vmem_load": ("vmem_load", "global_load", "buffer_load", "flat_load", "lds_dma"),
    "vmem_store": ("vmem_store", "global_store", "buffer_store", "flat_store"),
    "matrix": ("matrix", "mfma", "wmma"),
}
_MAX_LISTED = 3
_Placed = tuple[int | None, Operation]  # with its position, unless it is in a callee

_vocabulary = cache(known_mnemonics)


class _Pattern:
    """What one name matches. A mnemonic also matches its spelling on other generations."""

    def __init__(self, name: str) -> None:
        self._name = name
        known = [each for each in _vocabulary() if fnmatchcase(each, name)]
        self._spellings = {common_name(each) for each in known}
        self._families = {each for each in family_names() if fnmatchcase(each, name)}
        self._by_mnemonic: dict[str, bool] = {}
        self.is_known = bool(known or self._families) or any(
            fnmatchcase(each + encoding, name)
            for each in _vocabulary()
            if each.startswith("v_")
            for encoding in _ENCODINGS
        )
        related = self._families.union(*(families(Operation(each, (), {}, each)) for each in known))
        self._kinds = {
            kind for kind, starts in _KINDS.items() if any(family.startswith(starts) for family in related)
        }

    def _matches_mnemonic(self, mnemonic: str) -> bool:
        if mnemonic not in self._by_mnemonic:
            self._by_mnemonic[mnemonic] = (
                not self._spellings.isdisjoint(common_names(mnemonic))
                or fnmatchcase(mnemonic, self._name)
                or fnmatchcase(base_mnemonic(mnemonic), self._name)
            )
        return self._by_mnemonic[mnemonic]

    def matches(self, op: Operation) -> bool:
        return self._matches_mnemonic(op.mnemonic) or (
            bool(self._families) and not self._families.isdisjoint(families(op))
        )

    @property
    def counts_scratch(self) -> bool:
        return any(family.startswith("scratch") for family in self._families)

    def is_relative(self, op: Operation) -> bool:
        return bool(self._kinds) and not self._kinds.isdisjoint(families(op)) and not self.matches(op)


_pattern = lru_cache(maxsize=1024)(_Pattern)


def _misspelt(rule: Rule) -> UsageError:
    name = rule.name
    candidates = [
        *figures(),
        *(f"findings.{each}" for each in (*SEVERITIES, *finding_ids())),
        *family_names(),
        *_vocabulary(),
    ]
    if name.endswith("*"):
        candidates = sorted({each[: len(name) - 1] + "*" for each in candidates})
    close = get_close_matches(name, candidates, 1)
    advice = f"did you mean '{close[0]}'?" if close else "'amdgcn check --help' lists the names"
    return UsageError(f"'{name}' is no instruction, family or figure; {advice}", rule.file, rule.line)


def _operations(kernel: Kernel, loop: int | None) -> list[_Placed]:
    """Each operation of a loop or of the whole kernel, with its position. A VOPD pair is two."""
    cfg, code = kernel.cfg, kernel.function.instructions
    if loop is None:
        positions = cfg.positions(block for block in range(len(cfg.blocks)) if block not in cfg.padding)
    else:
        positions = kernel.loop_positions(loop)
    return [(place, op) for place in positions for op in (code[place].op, code[place].op.partner) if op]


def _listed(operations: list[_Placed]) -> str:
    counts = Counter(op.mnemonic + (" ... lds" if "lds" in op.modifiers else "") for _, op in operations)
    shown = ", ".join(f"{count} {mnemonic}" for mnemonic, count in counts.most_common(_MAX_LISTED))
    return shown + (", ..." if len(counts) > _MAX_LISTED else "")


def check_name(kernel: Kernel, rule: Rule) -> None:
    """Raise UsageError for a name that neither LLVM nor this kernel has, since it would always count 0."""
    pattern = _pattern(rule.name)
    if pattern.is_known:
        return
    scope = () if kernel.function.code_missing else (kernel, *kernel.callees().entered)
    if not any(pattern.matches(op) for each in scope for _, op in _operations(each, None)):
        raise _misspelt(rule)


def count_matches(kernel: Kernel, rule: Rule, loop: int | None) -> Measurement:
    """The count in one loop or in the whole kernel, with callees, and what stands there instead."""
    name, pattern = rule.name, _pattern(rule.name)
    callees, unknown = kernel.callees(loop)
    own = _operations(kernel, loop)
    called = [(None, op) for callee in callees for _, op in _operations(callee, None)]
    found = [(place, op) for place, op in own + called if pattern.matches(op)]
    relatives = [(place, op) for place, op in own + called if pattern.is_relative(op)]
    has_flat = pattern.counts_scratch and any(_pattern("flat_*").matches(op) for _, op in own + called)
    if has_flat and (line := flat_scratch_line(kernel)) is not None:
        unknown = unknown or Unknown(FigureCause.FLAT_SCRATCH, line=line)
    detail = f"{len(found)} {name}"
    if any(op.mnemonic != name for _, op in found):
        detail += f" ({_listed(found)})"
    if elsewhere := sum(place is None for place, _ in found):
        detail += f", {elsewhere} of them in functions that it calls"
    instead = f", but {_listed(relatives)}" if relatives else ""
    if rule.scope == "loop." and not found:
        outside = sum(pattern.matches(op) for _, op in _operations(kernel, None))
        instead += f"; there are {outside} outside the main loop" if outside else ""
    position = next((place for place, _ in found or relatives), None)
    # What is in sight meets a floor, whatever an unseen callee adds.
    meets_floor = rule.comparison in (">", ">=") and rule.holds(len(found))
    value = None if unknown and not meets_floor else len(found)
    return Measurement(value, unknown, len(found), position=position, detail=detail, instead=instead)
