"""How long a kernel takes and what binds it, as the lines that open its report."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import RenderableType

from amdgcn_tools.causes import Unknown
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.gather import scalar_names
from amdgcn_tools.questions.cycles import words
from amdgcn_tools.questions.cycles.ask import cycles_of
from amdgcn_tools.questions.cycles.iteration import whole_iteration
from amdgcn_tools.questions.time.ask import product_of, timed_launches
from amdgcn_tools.questions.time.opening import time_section
from amdgcn_tools.show.terminal import FAINT, WARNING, Cell, plain, section
from amdgcn_tools.show.text import listed


def _how_to_time_a_launch(kernel: Kernel) -> list[Cell]:
    """Empty where a grid would not give a time either."""
    function = kernel.function
    if not function.is_kernel or not function.descriptor or kernel.problems or not product_of(kernel):
        return []
    needs = ["--grid X,Y,Z (in workgroups)"]
    needs += [] if kernel.launch.workgroup_shape else ["--workgroup-size"]
    if scalar_names(function).keys() - kernel.launch.arguments.keys():
        needs.append("the kernel's scalar arguments with --arg")
    return [plain(f"For the time of a whole launch, pass {listed(needs)}.", FAINT)]


def _cycles_sections(kernel: Kernel, label: str, closing: Sequence[Cell] = ()) -> list[RenderableType]:
    """Of the main loop, or with none of the whole code. `closing` follows only a figure."""
    cycles, loop = cycles_of(kernel), kernel.main_loop
    mean = cycles.measured_iteration(loop)
    measured = [f"The trace measured {words.whole(mean.cycles)} cycles."] if mean else []
    if (timed := cycles.loop(loop)) is None:
        return [section(label, plain(words.why_not(kernel), WARNING), *measured)]
    whole = whole_iteration(kernel, timed)
    caveats = words.caveats(timed, whole) + ([words.SEVERAL_ENTRIES] if kernel.nest.irreducible else [])
    lines: list[Cell] = [plain(words.headline(kernel, timed, whole), "bold"), *measured]
    return [
        section(label, *lines, *(plain(each, WARNING) for each in caveats), *closing),
        section("Bound by", words.binder(whole)),
    ]


def opening_sections(kernel: Kernel, *, verbose: bool) -> list[RenderableType]:
    """The time of each launch. The cycles of the code stand in for one that is not known."""
    launches = timed_launches(kernel)
    if kernel.function.code_missing:
        return time_section(launches) or [
            section("Time", plain("It is not known without the code.", WARNING))
        ]
    if not launches:
        return _cycles_sections(kernel, "Time", _how_to_time_a_launch(kernel))
    wants_cycles = (
        verbose or kernel.function.trace or any(isinstance(each.time, Unknown) for each in launches)
    )
    return time_section(launches) + (_cycles_sections(kernel, "Cycles") if wants_cycles else [])
