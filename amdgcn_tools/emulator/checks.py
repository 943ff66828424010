"""All the checks of a run, and the trials that settle what they suspect."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from operator import attrgetter

from amdgcn_tools.emulator.barriers import DivergentBarriers
from amdgcn_tools.emulator.context import Context
from amdgcn_tools.emulator.global_races import GlobalRaces
from amdgcn_tools.emulator.lds_races import LdsRaces
from amdgcn_tools.emulator.origins import Origins
from amdgcn_tools.emulator.program import Program
from amdgcn_tools.emulator.scheduler import Task
from amdgcn_tools.emulator.start import Start
from amdgcn_tools.emulator.suspects import Suspect
from amdgcn_tools.emulator.unwritten import Unwritten
from amdgcn_tools.emulator.waits import missing_wait, passage
from amdgcn_tools.isa.describe import positions_of


class Checks:
    def __init__(self, context: Context, program: Program, start: Start) -> None:
        self._context, self._program = context, program
        function = program.image.kernel.function
        Origins(context, start)
        Unwritten(context, start)
        self._suspects: dict[Hashable, Suspect] = {}
        self._lds, self._global = LdsRaces(context, self._suspects), GlobalRaces(context, self._suspects)
        context.observers += [self._lds, self._global]
        if start.waves_per_workgroup > 1 and not positions_of(function, attrgetter("sets_priority")):
            context.observers.append(DivergentBarriers(context))

    def before_block(self, task: Task) -> None:
        program, context = self._program, self._context
        found = passage(task.block, task.flights, program.target, program.wave_size)
        task.flights = found.after
        self._lds.on_passage(task.crew, found)
        for clash in found.clashes:
            if (key := ("missing-wait", clash.flight.site.kind, clash.flight.queue)) not in context.faults:
                context.faults.add(
                    key,
                    missing_wait(clash, context.who(task.crew, (0, 0, 0), has_lane=False), program.target),
                )

    def finish(self, is_used: Callable[[Sequence[Suspect]], bool]) -> None:
        """`is_used` tries some suspects of one workgroup. Most are innocent, so they are first tried
        together.
        """
        self._global.finish()
        faults, by_workgroup = self._context.faults, attrgetter("workgroup")
        for _, group in groupby(sorted(self._suspects.values(), key=by_workgroup), by_workgroup):
            suspects = [each for each in group if each.key not in faults]
            keys = list(dict.fromkeys(each.key for each in suspects))
            if keys and (len(keys) == 1 or is_used(suspects)):
                for own in ([each for each in suspects if each.key == key] for key in keys):
                    if is_used(own):
                        faults.add(own[0].key, own[0].fault)
