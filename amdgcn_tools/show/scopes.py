"""The names of a kernel's loops, and of the code outside them."""

from __future__ import annotations

from amdgcn_tools.kernel import Kernel


def scope_name(kernel: Kernel, loop: int | None) -> str:
    """`the main loop`, `loop 2`, or for None all the code."""
    if loop is None:
        return "the code that could be read" if kernel.code_problems else "the whole kernel"
    return "the main loop" if loop == kernel.main_loop else f"loop {loop + 1}"


def in_scope(kernel: Kernel, loop: int | None) -> str:
    """Opens a sentence about a sum over a loop's instructions, or for None over all."""
    if loop is not None:
        return f"In each iteration of {scope_name(kernel, loop)}"
    return f"In {scope_name(kernel, None)}" + (", with each loop run once" if kernel.nest.loops else "")


def scope_label(kernel: Kernel, loop: int | None) -> str:
    """For a table of accesses. Those in no known loop may lie in one whose end was cut off."""
    if loop is None:
        return "Elsewhere" if kernel.nest.loops else "Accesses"
    return "Main loop" if loop == kernel.main_loop else f"Loop {loop + 1}"
