"""The layout verdicts of a kernel."""

from __future__ import annotations

from functools import partial

from amdgcn_tools.causes import Unknown
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.questions.operands.records import Verdict


def _feeders(kernel: Kernel, read: int) -> frozenset[int] | Unknown | None:
    found, flow = banks_of(kernel).feeders(read), banks_of(kernel).flow
    return flow.limit if found is None and flow else found


@question
def verdicts_of(kernel: Kernel) -> tuple[Verdict, ...]:
    if not kernel.counts.matrix_count:
        return ()
    from amdgcn_tools.questions.operands.supplies import find_verdicts
    from amdgcn_tools.questions.operands.trace import Backtracker

    tracer = Backtracker(kernel.function, kernel.cfg, kernel.liveness, kernel.reaching, lambda: kernel.slots)
    return find_verdicts(
        kernel.function, kernel.target, kernel.cfg, kernel.nest, tracer, partial(_feeders, kernel)
    )


def main_verdict_of(kernel: Kernel) -> Verdict | None:
    """The main loop's. If no loop has matrix instructions, that of the code outside the loops."""
    by_loop = {verdict.loop: verdict for verdict in verdicts_of(kernel)}
    return by_loop.get(kernel.main_loop) or by_loop.get(None)
