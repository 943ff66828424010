"""Runs one launch of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import cast

import numpy as np
from msgspec import Struct

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.checks import Checks
from amdgcn_tools.emulator.context import Context
from amdgcn_tools.emulator.counter import Counter
from amdgcn_tools.emulator.faults import Fault, Faults, Stop
from amdgcn_tools.emulator.memory import Buffer, Buffers
from amdgcn_tools.emulator.pace import Pace
from amdgcn_tools.emulator.program import Point, Program
from amdgcn_tools.emulator.scheduler import Scheduler, Task
from amdgcn_tools.emulator.start import Start, Value, first_mode
from amdgcn_tools.emulator.suspects import POISONS, Poisoned, Suspect
from amdgcn_tools.emulator.watches import NanWatch, Printer, line_test
from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.semantics.addresses import is_compare_and_swap
from amdgcn_tools.kernel import Kernel, code_question
from amdgcn_tools.launch.counts import RunCounts
from amdgcn_tools.launch.start import Size
from amdgcn_tools.model import Descriptor
from amdgcn_tools.targets import MAX_WORKGROUP_SIZE, Target

# So many lanes keep NumPy's cost for each call small, and a few registers still fit a core's cache.
_LANES_IN_A_BATCH = 1 << 15
_LANES_THAT_CONTEND = 1 << 12  # a compare-and-swap loop takes time as the square of the lanes that run it
_LOCAL_BYTES_IN_A_BATCH = 32 << 20
_RESIDENT_LANES = 304 * 32 * 64  # on an MI300X. Workgroups that wait for more than those hang on any GPU
_DYNAMIC_STACK_BYTES = 4096  # of a lane, where the compiler does not know the depth. HIP's default is 1,024
_INSTRUCTIONS_AFTER_A_FAULT = 5000  # to find the other faults of that mistake
_INSTRUCTIONS_OF_A_TRIAL = 200_000


class Options(Struct, frozen=True):
    check: bool = True
    reachable: Sequence[Buffer] = ()  # what pointers in memory may lead to, beside the arguments
    limit_seconds: float | None = None
    progress: Callable[[float], None] | None = None  # gets the share of the workgroups that has ended
    finds_nan: bool = False
    counts: bool = False
    print_line: str | None = None


class Outcome(Struct, frozen=True):
    faults: tuple[Fault, ...]
    is_complete: bool  # if not, the buffers do not hold the kernel's result
    printed: tuple[str, ...] = ()
    counts: RunCounts | None = None  # where they were asked for, and the run is complete


class _CutShort(Exception):
    pass


def check_runnable(kernel: Kernel) -> None:
    function = kernel.function
    if kernel.code_problems:
        raise kernel.code_problems[0]
    if kernel.target is None or kernel.wave_size is None:
        raise Stop(
            f"{function.name} is for no GPU that we know, so it cannot run; name one as the target",
            function.file,
        )
    if function.descriptor is None:
        raise Stop(
            f"{function.name} has no kernel descriptor, so it cannot run; give the whole file", function.file
        )


@code_question
def _program_of(kernel: Kernel) -> Program:
    check_runnable(kernel)
    return Program(kernel.function, cast(Target, kernel.target), kernel.assumed_wave_size)


def entry_point(program: Program) -> Point:
    """Preloaded arguments skip a header. Old compilers filled it with a trap."""
    code = program.image.kernel
    descriptor, instructions = code.function.descriptor, code.function.instructions
    assert descriptor is not None
    has_trap = descriptor.user_sgpr_kernarg_preload_length and instructions[0].op.mnemonic == "s_trap"
    return Point(code, 1 if has_trap else 0, first_mode(descriptor))


def scratch_bytes_of(descriptor: Descriptor) -> int:
    """Of a lane."""
    size_bytes = (descriptor.private_segment_fixed_size or 0) + (
        _DYNAMIC_STACK_BYTES if descriptor.uses_dynamic_stack else 0
    )
    return size_bytes + -size_bytes % 4


class _Runner:
    def __init__(
        self,
        program: Program,
        start: Start,
        context: Context,
        options: Options,
        most_instructions: int | None = None,
    ) -> None:
        self._program, self._start, self._context, self._options = program, start, context, options
        self.checks: Checks | None = None
        self.printer: Printer | None = None
        self._instructions, self._last_instruction = 0, most_instructions

    def _batch_size(self) -> int:
        context, function = self._context, self._program.image.kernel.function
        lanes = self._start.waves_per_workgroup * self._program.wave_size
        contends = any(is_compare_and_swap(each.op) for each in function.instructions)
        local_bytes = context.lds_bytes + context.scratch_bytes * lanes
        return max(
            min(
                (_LANES_THAT_CONTEND if contends else _LANES_IN_A_BATCH) // lanes,
                _LOCAL_BYTES_IN_A_BATCH // (local_bytes or 1),
            ),
            1,
        )

    def _before_block(self, task: Task) -> None:
        length = len(task.block.effects)
        self._instructions += length
        if self._context.faults.is_fatal:
            last = self._instructions + _INSTRUCTIONS_AFTER_A_FAULT
            self._last_instruction = min(self._last_instruction or last, last)
        if self._context.faults.is_final or self._instructions > (
            self._last_instruction or self._instructions
        ):
            raise _CutShort
        self._pace.keep(task.block)
        if self.checks:
            self.checks.before_block(task)
        for observer in self._context.observers:
            observer.on_block(task.block.start.site, length, task.crew)

    def _run_batches(self, batches: Iterable[Array]) -> None:
        """A batch that waits for memory to change is put aside, and tried again after each later one."""
        context, after_step = self._context, self.printer.after_step if self.printer else None
        stuck: list[Scheduler] = []
        try:
            for workgroups in batches:
                self._pace.begun += len(workgroups)
                stuck.insert(
                    0,
                    Scheduler(
                        self._program,
                        context,
                        self._start.batch(workgroups),
                        entry_point(self._program),
                        self._before_block,
                        after_step,
                    ),
                )
                while finished := [each for each in stuck if each.run()]:
                    stuck = [each for each in stuck if each not in finished]
                    self._pace.ended += sum(each.batch.shape[0] for each in finished)
                waiting_lanes = sum(each.batch.is_live.size for each in stuck) * self._program.wave_size
                if (
                    context.faults.is_fatal
                    or waiting_lanes > _RESIDENT_LANES
                    or not all(each.hang_watch.reads_memory for each in stuck)
                ):
                    break
            if stuck and not context.faults.is_fatal:
                context.faults.add("hang", stuck[-1].hang())
                context.faults.is_fatal = True
        finally:
            for each in stuck:
                for observer in context.observers:
                    observer.on_batch_cut(each.batch)

    def run(self, workgroups: Sequence[int]) -> bool:
        """Whether every wave has run to its end."""
        options, name, size = self._options, self._program.image.kernel.function.name, self._batch_size()
        self._pace = Pace(name, len(workgroups), options.limit_seconds, options.progress)
        try:
            with np.errstate(all="ignore"):
                self._run_batches(
                    np.array(workgroups[first : first + size]) for first in range(0, len(workgroups), size)
                )
        except _CutShort:
            return False
        return not self._context.faults.is_fatal


def _is_used(program: Program, start: Start, context: Context, suspects: Sequence[Suspect]) -> bool:
    """A trial that does not get to the read, or to the end, leaves the race standing."""
    for poison in POISONS:
        trial = replace(context, discards_stores=True, faults=Faults(), observers=[], shadows=[], origins={})
        shadow = Poisoned(trial, start, suspects, poison)
        runner = _Runner(program, start, trial, Options(), _INSTRUCTIONS_OF_A_TRIAL)
        if not runner.run([suspects[0].workgroup]) or trial.faults.all or shadow.unseen:
            return True
    return False


def _check_launch(kernel: Kernel, grid: Size, shape: Size, lds_bytes: int) -> None:
    function = kernel.function
    largest = (function.metadata and function.metadata.max_flat_workgroup_size) or MAX_WORKGROUP_SIZE
    if min(grid) < 0 or min(shape) < 1 or prod(shape) > largest:
        raise UsageError(
            f"{function.name} takes workgroups of 1 to {largest} threads, and a grid that is not negative"
        )
    if kernel.target and lds_bytes > kernel.target.max_lds_bytes_per_workgroup:
        limit = kernel.target.max_lds_bytes_per_workgroup
        raise UsageError(
            f"{function.name} needs {lds_bytes:,} bytes of LDS, and a workgroup can have {limit:,}"
        )


def run_kernel(
    kernel: Kernel,
    arguments: Mapping[int, Value],
    *,
    grid: Size,
    shape: Size,
    dynamic_lds_bytes: int = 0,
    options: Options | None = None,
) -> Outcome:
    """`arguments` are by place.

    Raises Stop if the kernel cannot run, and returns the faults of one that can.
    """
    program, options, descriptor = _program_of(kernel), options or Options(), kernel.function.descriptor
    assert descriptor is not None
    lds_bytes = (descriptor.group_segment_fixed_size or 0) + dynamic_lds_bytes
    _check_launch(kernel, grid, shape, lds_bytes)
    start = Start(
        kernel.function, program.target, program.wave_size, arguments, grid, shape, dynamic_lds_bytes
    )
    context = Context(
        program.image,
        Buffers([*start.buffers, *options.reachable]),
        grid,
        lds_bytes,
        scratch_bytes_of(descriptor),
    )
    runner = _Runner(program, start, context, options)
    runner.checks = Checks(context, program, start) if options.check else None
    counter = Counter(kernel, program.target) if options.counts else None
    context.observers += [counter] if counter else []
    if options.finds_nan:
        NanWatch(context)
    if options.print_line is not None:
        runner.printer = Printer(context, line_test(kernel.function, options.print_line))
    is_complete = runner.run(range(prod(grid)))
    if runner.checks:
        runner.checks.finish(lambda suspects: _is_used(program, start, context, suspects))
    else:
        for buffer in context.buffers.all:
            buffer.forget_written()
    printed = tuple(runner.printer.lines) if runner.printer else ()
    return Outcome(
        context.faults.all, is_complete, printed, counter.counts() if counter and is_complete else None
    )
