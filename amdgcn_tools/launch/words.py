"""A kernel's launches in words, with where each fact came from."""

from __future__ import annotations

from collections.abc import Sequence

from amdgcn_tools.launch.gather import scalar_names
from amdgcn_tools.launch.record import Launch
from amdgcn_tools.model import Function

_MOST_LAUNCHES = 4


def _sizes(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes)).removesuffix("x1").removesuffix("x1")


def _facts(function: Function, launch: Launch) -> dict[str, str]:
    names = scalar_names(function)
    return {
        "workgroup_shape": f"{_sizes(launch.workgroup_shape or ())} threads",
        "grid": f"grid {_sizes(launch.grid or ())}",
        "dynamic_lds_bytes": f"{launch.dynamic_lds_bytes} bytes of dynamic LDS",
        "arguments": " ".join(f"{names[at]}={value}" for at, value in launch.arguments.items()),
        "gpu": str(launch.gpu),
    }


def _described(function: Function, launch: Launch) -> str:
    by_place: dict[str, list[str]] = {}
    for name, words in _facts(function, launch).items():
        if name in launch.origins and launch.origins[name].file:
            by_place.setdefault(launch.origins[name].words, []).append(words)
    return "; ".join(f"{', '.join(facts)}, from {place}" for place, facts in by_place.items())


def launch_lines(function: Function, launches: Sequence[Launch]) -> list[str]:
    """Only what a file of launches said. The user sees the flags, and the rest is the kernel's own."""
    found = list(filter(None, dict.fromkeys(_described(function, each) for each in launches)))
    rest = [f"and {len(found) - _MOST_LAUNCHES} more launches"] if found[_MOST_LAUNCHES:] else []
    return [f"launch: {words}" for words in found[:_MOST_LAUNCHES]] + rest
