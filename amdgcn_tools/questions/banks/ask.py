"""What rests on LDS addresses, which is loaded only when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from amdgcn_tools.kernel import Kernel, question

if TYPE_CHECKING:
    from amdgcn_tools.questions.banks.analysis import Banks


@question
def banks_of(kernel: Kernel) -> Banks:
    from amdgcn_tools.questions.banks.analysis import Banks

    return Banks(kernel)
