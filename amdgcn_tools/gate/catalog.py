"""What the questions and the findings declare."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from amdgcn_tools.document.figure import Figure
from amdgcn_tools.registry import declared, in_each_question


def documents() -> list[str]:
    """The modules that declare `FIGURES` and `SECTIONS`."""
    return [*in_each_question("document"), "amdgcn_tools.findings.document"]


@cache
def figures() -> Mapping[str, Figure]:
    return {each.name: each for each in declared("FIGURES", documents())}
