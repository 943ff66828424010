"""An instruction's meaning, made ready to run on a crew."""

from __future__ import annotations

from functools import cache, partial

from amdgcn_tools.emulator.accesses import Accessor
from amdgcn_tools.emulator.arithmetic import blend
from amdgcn_tools.emulator.arrays import ZEROS, Words, apart
from amdgcn_tools.emulator.context import Context, Shades
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.faults import Site, cannot_run
from amdgcn_tools.emulator.formulas import Formula
from amdgcn_tools.emulator.matrices import Multiplier, Sum
from amdgcn_tools.isa.registers import EXEC, V0, span_mask
from amdgcn_tools.isa.semantics.effects import Assign, Atomic, Effects, Load, Matrix, Store, Tile
from amdgcn_tools.targets import Target


class Assignments:
    """An instruction that only computes. The others end by doing the same."""

    __slots__ = ("_touched", "_writes_exec", "formula", "site", "targets")

    def __init__(self, effects: Effects, site: Site, wave_size: int, next_address: int) -> None:
        own = [each for each in effects if isinstance(each, Assign)]
        self.site, self.formula = site, Formula([each.value for each in own], wave_size, next_address)
        # Each register, and whether EXEC masks it.
        self.targets = [(each.register, each.register >= V0 and not each.ignores_exec) for each in own]
        written = sum({1 << each.register for each in own})
        self._touched, self._writes_exec = self.formula.uses | written, bool(written >> EXEC & 3)

    def run(
        self, context: Context, crew: Crew, loaded: Words = (), shades: list[Shades] | None = None
    ) -> None:
        values = self.formula.evaluate(crew, loaded)
        if crew.marked & self._touched or shades or context.follows_everything:
            self._follow(context, crew, values, loaded, shades)
        if crew.active is None:
            for (number, _), value in zip(self.targets, values, strict=True):
                crew[number] = value
        else:
            for (number, is_masked), value in zip(self.targets, values, strict=True):
                crew[number] = blend(crew.active_mask, value, crew[number]) if is_masked else value
        if self._writes_exec:
            crew.read_exec()

    def _follow(
        self, context: Context, crew: Crew, values: Words, loaded: Words, shades: list[Shades] | None
    ) -> None:
        for shadow in context.shadows:
            found = shadow.beside(
                self.site, self.formula, crew, values, loaded, shades[shadow.index] if shades else None
            )
            if found is None and not crew.marks[shadow.index] & self._touched:
                continue
            for place, (number, is_masked) in enumerate(self.targets):
                shadow.assign(crew, number, found and found[place], is_masked)  # type: ignore[arg-type]
            if found and self._writes_exec:
                own = (
                    shade
                    for shade, (number, _) in zip(found, self.targets, strict=True)
                    if number | 1 == EXEC + 1
                )
                shadow.on_branch(self.site, crew, tuple(own))
        crew.gather_marks()


class Transfers:
    """An instruction that touches memory."""

    def __init__(self, effects: Effects, site: Site, wave_size: int) -> None:
        self.site, self.assignments = site, Assignments(effects, site, wave_size, 0)
        returns = bool(self.assignments.targets)
        own = [each for each in effects if isinstance(each, Load | Store | Atomic)]
        self._accessors = [
            (
                Accessor(each, site, wave_size, returns),
                0 if isinstance(each, Store) else -(-each.size_bytes // 4),
            )
            for each in own
        ]

    def run(self, context: Context, crew: Crew) -> None:
        loaded: Words = ()
        shades: list[Shades] = [None] * len(context.shadows)
        for accessor, count in self._accessors:
            bundle, *others = accessor.perform(context, crew, loaded, shades)
            if not count:
                continue
            for index, own in enumerate(others):
                if own is not None or shades[index]:
                    shades[index] = (shades[index] or (ZEROS,) * len(loaded)) + (
                        (ZEROS,) * count if own is None else apart(own)
                    )
            words = (ZEROS,) * count if bundle is None else apart(bundle)
            if bundle is not None and len(loaded) < len(targets := self.assignments.targets):
                crew.remember(targets[len(loaded)][0], words, bundle)
            elif bundle is not None:
                crew.remember(0, words, bundle)  # on its way to another memory
            loaded += words
        if self.assignments.targets:
            self.assignments.run(context, crew, loaded, shades if any(shades) else None)


class Product:
    """A matrix instruction."""

    def __init__(self, effects: Effects, matrix: Matrix, site: Site, target: Target, wave_size: int) -> None:
        self.site, self.assignments = site, Assignments(effects, site, wave_size, 0)
        self._sources = Formula(
            (*matrix.a, *matrix.b, *matrix.c, *matrix.scales, *matrix.indexes), wave_size, 0
        )
        self._multiplier = Multiplier(matrix, target, wave_size)
        self._matrix, first = matrix, self.assignments.targets[0][0]
        self._results = range(first, first + len(self.assignments.targets))
        self._touched = self._sources.uses | span_mask(self._results)
        is_plain = all(each.operator == "vector" for each in matrix.a + matrix.b)
        is_plain &= all(each.operator in ("vector", "constant") for each in matrix.c)
        self._can_wait = (
            is_plain and matrix.instruction.result_type == "f32" and not (matrix.scales or matrix.indexes)
        )

    def _add_to_sum(self, crew: Crew) -> None:
        matrix, first = self._matrix, self._matrix.c[0]
        a, b = (tuple(crew[each.number] for each in own) for own in (matrix.a, matrix.b))
        earlier = crew.promise_of(range(first.number, first.number + len(matrix.c))) if first.uses else None
        found = earlier.plus(self._multiplier, self._results, a, b) if isinstance(earlier, Sum) else None
        c = () if found else self._sources.evaluate(crew, ())[len(a) + len(b) :]
        crew.promise(self._results, found or Sum(self._multiplier, self._results, a, b, c))

    def run(self, context: Context, crew: Crew) -> None:
        if self._can_wait and not crew.marked & self._touched and not context.follows_everything:
            self._add_to_sum(crew)
            return
        sources, first_result = self._sources.evaluate(crew, ()), self.assignments.targets[0][0]
        results, shades = self._multiplier.multiply(crew, first_result, sources), None
        if crew.marked & self._sources.uses or context.follows_everything:
            again = partial(self._multiplier.multiply, crew, -1)
            shades = [
                each.of_product(
                    self.site,
                    crew,
                    sources,
                    each.beside(self.site, self._sources, crew, sources, (), None),
                    results,
                    again,
                )
                for each in context.shadows
            ]
        self.assignments.run(context, crew, results, shades)


class TileCopy:
    """A copy between a tensor and LDS."""

    def __init__(self, tile: Tile, site: Site, wave_size: int) -> None:
        self.site, self._wave_size = site, wave_size
        self._plan = Formula((tile.size_bytes, tile.unit_bytes, tile.is_modelled), wave_size, 0)
        self._turn = cache(
            lambda unit_bytes, number: Transfers(tile.turn(unit_bytes, number), site, wave_size)
        )

    def run(self, context: Context, crew: Crew) -> None:
        sizes, units, is_modelled = self._plan.evaluate(crew, ())
        if not is_modelled.all() or sizes.max() > context.lds_bytes:
            reason = (
                "a tile that is larger than its LDS" if is_modelled.all() else "a mode that is not modelled"
            )
            raise cannot_run(self.site, f"has {reason}")
        unit_bytes, crew.active = int(units.min()), None
        for number in range(-(-int(sizes.max()) // (unit_bytes * self._wave_size))):
            self._turn(unit_bytes, number).run(context, crew)
        crew.read_exec()


Step = Assignments | Transfers | Product | TileCopy


def step_of(effects: Effects, site: Site, target: Target, wave_size: int, next_address: int) -> Step | None:
    """None for an instruction that changes no register and no memory. Raises NoMeaning."""
    for each in effects:
        if isinstance(each, Matrix):
            return Product(effects, each, site, target, wave_size)
        if isinstance(each, Tile):
            return TileCopy(each, site, wave_size)
        if isinstance(each, Load | Store | Atomic):
            return Transfers(effects, site, wave_size)
    has_results = any(isinstance(each, Assign) for each in effects)
    return Assignments(effects, site, wave_size, next_address) if has_results else None
