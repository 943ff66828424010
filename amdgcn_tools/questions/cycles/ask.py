"""The cycle model, which is loaded only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.kernel import Kernel, question

if TYPE_CHECKING:
    from amdgcn_tools.questions.cycles.analysis import Cycles


@question
def cycles_of(kernel: Kernel) -> Cycles:
    from amdgcn_tools.questions.cycles.analysis import Cycles

    return Cycles(kernel)
