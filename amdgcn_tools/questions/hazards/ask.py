"""The hazard checks, which are loaded only when they are asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.kernel import Kernel, question

if TYPE_CHECKING:
    from amdgcn_tools.questions.hazards.records import Hazards


@question
def hazards_of(kernel: Kernel) -> Hazards:
    from amdgcn_tools.questions.hazards.analysis import check_hazards

    return check_hazards(kernel)
