"""The analysis of global accesses, which is loaded only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.kernel import Kernel, question

if TYPE_CHECKING:
    from amdgcn_tools.questions.memory.analysis import GlobalMemory


@question
def memory_of(kernel: Kernel) -> GlobalMemory:
    from amdgcn_tools.questions.memory.analysis import GlobalMemory

    return GlobalMemory(kernel)
