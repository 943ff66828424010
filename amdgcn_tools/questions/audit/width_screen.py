"""How wide a kernel's memory accesses are, in a sentence."""

from __future__ import annotations

from collections import Counter, defaultdict

from rich.console import RenderableType

from amdgcn_tools.flow.counts import Counts
from amdgcn_tools.isa.opcodes import Access
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.show.scopes import scope_name
from amdgcn_tools.show.terminal import section
from amdgcn_tools.show.text import listed, plural

_GLOBAL = {"load": "global load", "load_to_lds": "direct-to-LDS load", "store": "global store"}
_LDS = {"load": "LDS read", "store": "LDS write"}


def _width(access: Access) -> str:
    if access.width_bytes is None:
        return "no fixed width"
    return f"{'2 x ' if access.paired else ''}{8 * access.width_bytes} bits"


def _kinds(counts: Counts) -> list[str]:
    """`8 global loads of 128 bits`, or `6 LDS reads (4 of 128 bits, 2 of 64 bits)`."""
    widths = defaultdict[str | None, Counter[str]](Counter)
    for access, count in counts.accesses.items():
        nouns = _GLOBAL if access.is_vmem else _LDS if access.space == "lds" else {}
        widths[nouns.get(access.action)][_width(access)] += count
    found = []
    for noun in (*_GLOBAL.values(), *_LDS.values()):
        if len(own := widths[noun]) > 1:
            each = ", ".join(f"{count:,} of {width}" for width, count in own.most_common())
            found.append(f"{plural(own.total(), noun)} ({each})")
        else:
            found += (f"{plural(count, noun)} of {width}" for width, count in own.items())
    return found


def widths_section(kernel: Kernel) -> list[RenderableType]:
    """Of the main loop, or else of all the code. Empty if that has no loads or stores."""
    loop = kernel.main_loop
    if loop is None or not (kinds := _kinds(kernel.loop_counts[loop])):
        loop, kinds = None, _kinds(kernel.counts)
    calls = ", without what it calls," if kernel.call_sites else ""
    sentence = f"{scope_name(kernel, loop).capitalize()}{calls} has {listed(kinds)}."
    return [section("Accesses", sentence)] if kinds else []
