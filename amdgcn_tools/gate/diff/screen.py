"""What changed between two builds, for the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType

from amdgcn_tools.gate.diff.pairing import KernelDiff
from amdgcn_tools.gate.diff.words import change_rows, sentences, titled_diffs
from amdgcn_tools.inputs import is_source
from amdgcn_tools.show.terminal import BAD, FAINT, GOOD, WARNING, caption, plain, section, table

_MARKS = {
    "regressed": ("REGRESSED", BAD),
    "undecided": ("UNDECIDED", WARNING),
    "better": ("better", GOOD),
    "traded": ("traded", WARNING),
    "findings": ("findings", "bold"),
    "note": ("note", FAINT),
}


def _parts(title: str, diff: KernelDiff) -> Iterator[RenderableType]:
    heading = plain(title, "bold cyan")
    heading.append_text(plain(f"  {diff.verdict}", "not bold default"))
    yield heading
    for side, kernels in (("old", diff.old), ("new", diff.new)):
        for function in (kernel.function for kernel in kernels):
            line = "" if is_source(function.file) else f":{function.line}"  # which is one of the assembly
            yield plain(f"{side} {function.file}{line}", FAINT)
    for kind, message in sentences(diff):
        yield section(plain(*_MARKS[kind]), message)
    if diff.changes:
        rows, omitted = change_rows(diff)
        shown = (
            table(["", ">old", ">new"], rows) if diff.old else table(["", ">new"], [row[::2] for row in rows])
        )
        has_loop = any(name.startswith("loop.") for name, *_ in rows)
        key = [caption("In a name, 'loop.' means the main loop.")] if has_loop else []
        yield section(
            "changed" if diff.old else "figures", *key, shown, *([plain(omitted, FAINT)] if omitted else [])
        )


def diff_screens(diffs: Sequence[KernelDiff]) -> list[RenderableType]:
    """A screen for each kernel that there is something to say about."""
    return [Group(*_parts(title, diff)) for title, diff in titled_diffs(diffs)]
