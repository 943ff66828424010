"""Counts the instructions that a mnemonic, a family or a glob names."""

from __future__ import annotations

from collections import Counter
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, lru_cache

from amdgcn_tools.checks.figures import FIGURES, Measurement
from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.families import families, family_names
from amdgcn_tools.isa.opcodes import base_mnemonic, canonical, known_mnemonics
from amdgcn_tools.model import Operation
from amdgcn_tools.report.kernel import Report

_ENCODINGS = ("_e32", "_e64", "_dpp", "_e64_dpp", "_sdwa")
# Instructions that share one of these can stand in for each other.
_KINDS = frozenset({"lds_read", "lds_write", "vmem_load", "vmem_store", "matrix"})
_MAX_RELATIVES = 3


@cache
def _vocabulary() -> list[str]:
    return known_mnemonics()


class _Pattern:
    """What one name matches. A mnemonic also matches its spelling on other generations."""

    def __init__(self, name: str) -> None:
        self.name = name
        is_glob = any(mark in name for mark in "*?[")
        known = [each for each in _vocabulary() if (fnmatchcase(each, name) if is_glob else each == name)]
        self._spellings = {canonical(each) for each in known}
        self._families = {each for each in family_names() if fnmatchcase(each, name)}
        self.is_known = bool(known or self._families) or any(
            fnmatchcase(each + encoding, name)
            for each in _vocabulary()
            if each[0] == "v"
            for encoding in _ENCODINGS
        )
        related = {family for each in known for family in families(Operation(each, (), {}, each))}
        self.kinds = {kind for kind in _KINDS if kind in related or name.startswith(kind)}
        self.kinds |= (
            {"matrix"} if name in ("mfma", "wmma") else {"vmem_load"} if "lds_dma" in name else set()
        )

    def matches(self, op: Operation) -> bool:
        return (
            canonical(op.mnemonic) in self._spellings
            or fnmatchcase(op.mnemonic, self.name)
            or fnmatchcase(base_mnemonic(op.mnemonic), self.name)
            or (bool(self._families) and not self._families.isdisjoint(families(op)))
        )


_pattern = lru_cache(maxsize=1024)(_Pattern)


def _misspelt(name: str) -> UsageError:
    candidates = [*FIGURES, *family_names(), *_vocabulary()]
    if name.endswith("*"):
        candidates = sorted({each[: len(name) - 1] + "*" for each in candidates})
    close = get_close_matches(name, candidates, 1)
    advice = f"did you mean '{close[0]}'?" if close else "'amdgcn check --help' lists the names"
    return UsageError(f"'{name}' is no instruction, family or figure; {advice}")


def _halves(report: Report, positions: list[int]) -> list[tuple[int, Operation]]:
    code = report.function.instructions
    return [(place, op) for place in positions for op in (code[place].op, code[place].op.partner) if op]


def _listed(mnemonics: Counter[str]) -> str:
    return ", ".join(f"{count} {mnemonic}" for mnemonic, count in mnemonics.most_common(_MAX_RELATIVES))


def check_name(report: Report, name: str) -> None:
    """Raise UsageError for a name that neither LLVM nor this kernel has, since it would always count 0."""
    pattern = _pattern(name)
    everything = list(range(len(report.function.instructions)))
    if not pattern.is_known and not any(pattern.matches(op) for _, op in _halves(report, everything)):
        raise _misspelt(name)


def count_matches(report: Report, name: str, loop: int | None) -> Measurement:
    """The count in one loop or in the whole kernel, with what stands there instead."""
    pattern, cfg = _pattern(name), report.cfg
    whole = cfg.positions(block for block in range(len(cfg.blocks)) if block not in cfg.padding)
    scope = _halves(report, whole if loop is None else report.loop_positions(loop))
    found = [(place, op) for place, op in scope if pattern.matches(op)]
    related = [
        (place, op)
        for place, op in scope
        if not pattern.kinds.isdisjoint(families(op)) and not pattern.matches(op)
    ]
    spelled = Counter(op.mnemonic for _, op in found)
    detail = f"{len(found)} {name}"
    if spelled.keys() - {name}:
        detail += f" ({_listed(spelled)})"
    if related:
        detail += f", but {_listed(Counter(op.mnemonic for _, op in related))}"
    if (
        loop is not None
        and not found
        and (outside := sum(pattern.matches(op) for _, op in _halves(report, whole)))
    ):
        detail += f"; {outside} more outside the main loop"
    return Measurement(
        (len(found),), position=next((place for place, _ in found + related), None), detail=detail
    )
