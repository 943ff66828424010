"""Wording about global accesses that the terminal, the pictures and the page share."""

from __future__ import annotations

from amdgcn_tools.questions.memory.records import GlobalAccess, Traffic
from amdgcn_tools.show.text import number, plural


def pattern_words(access: GlobalAccess) -> str:
    """`16 rows of 64 B`. Empty if the addresses are not known."""
    if (pattern := access.pattern) is None:
        return "gather" if access.is_gather and access.is_read else "scatter" if access.is_gather else ""
    runs, shortest, longest, stride_bytes, _ = pattern
    size = f"{number(shortest)} B" if shortest == longest else f"{number(shortest)} to {number(longest)} B"
    if runs == 1:
        return "one address" if shortest == access.width_bytes else f"{size} in a row"
    return (
        f"{runs} rows of {size}"
        if stride_bytes is None
        else f"{runs} x {size}, {number(stride_bytes)} B apart"
    )


def bounded(value: int | None, at_least: int, at_most: int | None = None) -> str:
    """`8`, or with what is not known `8 to 9`, `8+` or `?`."""
    if value is not None:
        return number(value)
    if at_most is not None:
        return f"{number(at_least)} to {number(at_most)}"
    return f"{number(at_least)}+" if at_least else "?"


def _use_words(lines: int, used_bytes: int, line_bytes: int) -> str:
    return (
        f"{plural(lines, 'cache line')} for {number(used_bytes)} bytes "
        f"({used_bytes / (lines * line_bytes):.0%} used)"
    )


def cost_words(figures: GlobalAccess | Traffic) -> str:
    """`~16 cache lines for 1,024 bytes (50% used)`."""
    mark = "~" if figures.assumptions else ""
    if figures.cache_lines is None:
        least = f"{mark}{plural(figures.at_least, 'cache line')} or more"
        return least if figures.at_least else "an unknown number of cache lines"
    return (
        mark + _use_words(figures.cache_lines, figures.bytes or 0, figures.line_bytes)
        if figures.cache_lines
        else "no cache lines"
    )


def swizzle_words(access: GlobalAccess) -> str:
    """A load into LDS can be swizzled only at its source. That is free while lanes stay within their rows."""
    if access.action != "load_to_lds" or access.pattern is None or not access.pattern.is_shuffled:
        return ""
    if access.pattern.shortest_bytes < access.line_bytes // 2:
        return ""
    return "The source addresses are swizzled within their rows, so the load stays coalesced."
