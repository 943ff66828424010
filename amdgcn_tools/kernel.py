"""A kernel: one function, its control flow and its launches. Questions are asked of it, and it knows none."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.errors import InputError
from amdgcn_tools.flow.calls import CallCause, callee_names
from amdgcn_tools.flow.cfg import Cfg, build_cfg
from amdgcn_tools.flow.counts import Counts, count_blocks, count_function, count_loops
from amdgcn_tools.flow.declared import declared_wave_size
from amdgcn_tools.flow.liveness import Liveness
from amdgcn_tools.flow.loops import LoopNest, find_loops, immediate_dominators
from amdgcn_tools.flow.main_loop import find_main_loop
from amdgcn_tools.flow.reaching import Reaching, reaching_registers
from amdgcn_tools.flow.scratch import Slots, find_slots, mark_scratch
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.isa.high_vgprs import number_high_vgprs
from amdgcn_tools.isa.memo import trim_memos
from amdgcn_tools.isa.opcodes import names_lds_aperture
from amdgcn_tools.launch.gather import launches_of
from amdgcn_tools.launch.given import Given
from amdgcn_tools.launch.record import Launch, common_launch
from amdgcn_tools.model import Function, Metadata
from amdgcn_tools.targets import TARGETS

Answer = TypeVar("Answer")

_USUAL_WAVE_SIZE = 64


class Callees(NamedTuple):
    entered: tuple[Kernel, ...] = ()
    unknown: Unknown | None = None  # why there may be more


class Kernel:
    """A kernel or a device function. What follows from its code alone is worked out when first asked for.

    Where `function.code_missing` is set, only its resources and its occupancy mean anything.
    """

    # These differ from launch to launch. All else is in `__dict__`, which the launches of a kernel share.
    __slots__ = ("__dict__", "__weakref__", "answers", "launch", "launches")

    def __init__(self, function: Function, given: Sequence[Given] = ()) -> None:
        """Raises UsageError if it cannot be launched as given."""
        self.function = number_high_vgprs(mark_scratch(function))
        self.target = TARGETS.get(function.target or "")
        self.wave_size = declared_wave_size(function, self.target)
        self.assumed_wave_size = self.wave_size or _USUAL_WAVE_SIZE  # for input that names no target
        self.launches = launches_of(function, given)  # at least one
        self.launch = common_launch(self.launches)  # the one that questions take
        self.answers: dict[object, Any] = {}
        self.code_answers: dict[object, Any] = {}

    def at(self, launch: Launch) -> Kernel:
        """This kernel with only that launch."""
        if self.launches == (launch,):
            return self
        other = copy(self)
        other.__dict__, other.launch, other.launches, other.answers = self.__dict__, launch, (launch,), {}
        return other

    def forget(self) -> None:
        """Drop the answers. Many refer to the kernel, and Python frees such circles far more slowly."""
        self.answers.clear()
        self.code_answers.clear()
        trim_memos()

    def each_launch(self) -> Iterator[Kernel]:
        return map(self.at, self.launches)

    @cached_property
    def problems(self) -> tuple[InputError, ...]:
        """Whatever makes the results about the code incomplete."""
        function = self.function
        if function.code_missing:
            return (*function.problems, InputError(function.code_missing, function.file))
        # That a part of a function branches out of itself is no news.
        return function.problems if function.is_partial else function.problems + self.cfg.problems

    @property
    def code_problems(self) -> list[InputError]:
        """Without those of the files beside it."""
        return [problem for problem in self.problems if problem.file == self.function.file]

    @cached_property
    def cfg(self) -> Cfg:
        return build_cfg(self.function)

    @cached_property
    def call_sites(self) -> Mapping[int, Callees]:
        """By position: the functions that each call enters itself. A subroutine inside this one is none."""
        if not self.function.positions(lambda name: flow(name) in (Flow.CALL, Flow.INDIRECT)):
            return {}
        named = callee_names(self.function, self.cfg, lambda: self.reaching)
        return {position: _call_site(self, position, names) for position, names in named.items()}

    def callees(self, loop: int | None = None) -> Callees:
        """All functions that the calls in one loop, or anywhere, lead to."""
        return all_callees(
            site
            for position, site in self.call_sites.items()
            if loop is None or self.nest.holds(loop, self.cfg.block_at(position))
        )

    @cached_property
    def makes_flat_lds_pointer(self) -> bool:
        """In its own code, or in a function that it calls."""
        ops = {item.op for each in (self, *self.callees().entered) for item in each.function.instructions}
        return any(map(names_lds_aperture, ops))

    @cached_property
    def slots(self) -> Slots:
        return find_slots(self.function, self.cfg, self.assumed_wave_size)

    @cached_property
    def dominators(self) -> dict[int, int]:
        """The immediate dominator of each reachable block that has one."""
        return {block: parent for block, parent in immediate_dominators(self.cfg).items() if parent >= 0}

    @cached_property
    def nest(self) -> LoopNest:
        return find_loops(self.cfg)

    @cached_property
    def counts(self) -> Counts:
        return count_function(self.function, self.cfg)

    @cached_property
    def loop_counts(self) -> tuple[Counts, ...]:
        return count_loops(self.function, self.cfg, self.nest)

    @cached_property
    def block_counts(self) -> tuple[Counts, ...]:
        return tuple(count_blocks(self.function, self.cfg, [block]) for block in range(len(self.cfg.blocks)))

    @cached_property
    def main_loop(self) -> int | None:
        """Its place in `nest.loops`."""
        return find_main_loop(self.function, self.cfg, self.nest, self.loop_counts, lambda: self.reaching)

    @cached_property
    def hot_loops(self) -> tuple[int, ...]:
        """The main loop comes first."""
        from amdgcn_tools.flow.hot_loops import find_hot_loops
        from amdgcn_tools.isa.costs import costs_of

        if self.main_loop is None:
            return ()
        costs = costs_of(self.target, self.assumed_wave_size) if self.target else None
        return find_hot_loops(self.function, self.cfg, self.nest, self.loop_counts, self.main_loop, costs)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.function, self.cfg, self.assumed_wave_size)

    @cached_property
    def reaching(self) -> Reaching:
        return reaching_registers(self.cfg, self.liveness)

    def loops_around(self, loop: int) -> list[int]:
        """A loop and those that hold it, from the inside out."""
        loops = [loop]
        while (outer := self.nest.loops[loops[-1]].parent) is not None:
            loops.append(outer)
        return loops

    def loop_at(self, position: int) -> int | None:
        """The innermost loop that holds an instruction."""
        return self.nest.innermost.get(self.cfg.block_at(position))

    def loop_positions(self, loop: int) -> list[int]:
        """The indexes of the instructions in a loop, inner loops included."""
        return self.cfg.positions(self.nest.blocks(loop))

    def loop_line(self, loop: int) -> int:
        """The line of a loop's first instruction."""
        return self.function.instructions[self.cfg.blocks[self.nest.loops[loop].header].start].line


def question(answer: Callable[[Kernel], Answer]) -> Callable[[Kernel], Answer]:
    """Makes a function run once for each kernel and launch. The kernel keeps the answer."""

    @wraps(answer)
    def ask(kernel: Kernel) -> Answer:
        if ask not in kernel.answers:
            kernel.answers[ask] = answer(kernel)
        found: Answer = kernel.answers[ask]
        return found

    return ask


def code_question(answer: Callable[[Kernel], Answer]) -> Callable[[Kernel], Answer]:
    """As `question`, for an answer that all launches of a kernel share."""

    @wraps(answer)
    def ask(kernel: Kernel) -> Answer:
        if ask not in kernel.code_answers:
            kernel.code_answers[ask] = answer(kernel)
        found: Answer = kernel.code_answers[ask]
        return found

    return ask


@lru_cache(maxsize=256)  # the kernels of a library share its few device functions
def _callee(callee: Function, target: str | None, wave_size: int | None) -> Kernel:
    """A device function has no descriptor, and takes these two from its caller."""
    return Kernel(replace(callee, target=target, metadata=Metadata(wavefront_size=wave_size)))


def _named(kernel: Kernel, name: str | None, line: int) -> Kernel | Unknown:
    if name is None:
        return Unknown(CallCause.INDIRECT, line=line)
    if (callee := (kernel.function.callables or {}).get(name)) is None:
        return Unknown(CallCause.EXTERNAL, (name,), line)
    found = _callee(callee, kernel.function.target, kernel.wave_size)
    return Unknown(CallCause.UNREAD, (name,), line) if found.problems else found


def _call_site(kernel: Kernel, position: int, names: Iterable[str | None]) -> Callees:
    line = kernel.function.instructions[position].line
    found = [_named(kernel, name, line) for name in sorted(names, key=str)]
    return Callees(
        tuple(each for each in found if isinstance(each, Kernel)),
        next((each for each in found if isinstance(each, Unknown)), None),
    )


def all_callees(sites: Iterable[Callees]) -> Callees:
    """What these calls enter, and all that those functions call in turn."""
    pending = list(sites)
    reached: dict[str, Kernel] = {}
    for site in pending:
        for callee in site.entered:
            if callee.function.name not in reached:
                reached[callee.function.name] = callee
                pending += callee.call_sites.values()
    return Callees(tuple(reached.values()), next((site.unknown for site in pending if site.unknown), None))
