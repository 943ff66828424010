"""One state that stands for two, where paths or iterations meet."""

from __future__ import annotations

from msgspec.structs import replace

from amdgcn_tools.budget import BUDGET, Work
from amdgcn_tools.isa.registers import EXEC
from amdgcn_tools.lanes import masks, symbolic, values
from amdgcn_tools.lanes.cells import Cell, Cells, Guarded, LaneMask, Wave, mask_cell
from amdgcn_tools.lanes.forms import TooManyTerms, Widening
from amdgcn_tools.lanes.masks import Choice, Mask
from amdgcn_tools.lanes.values import Blame, Value


def _mask_of(cell: Cell) -> Mask | None:
    if isinstance(cell, Choice):
        return cell
    return cell.base if isinstance(cell, Value) and cell.is_exact and type(cell.base) is int else None


class Merge:
    """A join, or at a loop's header a widening. There, the atoms from `first_atom` on are the loop's own:
    they mean something else in each iteration. `gives_up` forgets whatever differs, to force a fixed point.
    """

    def __init__(
        self,
        wave: Wave,
        blame: Blame,
        widening: Widening | None = None,
        first_atom: int | None = None,
        gives_up: bool = False,
    ) -> None:
        self._wave, self._blame, self._widening, self._gives_up = wave, blame, widening, gives_up
        self._is_loop = widening is not None
        self._first_atom = len(wave.atom_blames) if first_atom is None else first_atom

    def _is_old(self, mask: LaneMask) -> bool:
        return max(map(masks.youngest_atom, mask)) < self._first_atom

    def _is_settled(self, cell: Cell) -> bool:
        """Whether it means the same in both states."""
        if isinstance(cell, Guarded):
            return self._is_old(cell.guard) and all(map(self._is_settled, (cell.inside, cell.outside)))
        if isinstance(cell, Choice):
            return cell.atom < self._first_atom
        return not (self._widening and cell.form and self._widening.step(cell.form))

    def _join(self, old: Value, new: Value) -> Value:
        try:
            joined = symbolic.join(old, new, self._widening)
        except TooManyTerms:
            bits = values.join(old, new)
            return Value(bits.base, bits.free, bits.noise, replace(self._blame, limit=Work.TERMS))
        if joined is old:
            return old
        if self._gives_up:
            joined = values.opaque(joined)
        # A value with a form is as good as exact, so it does not explain why the result has none.
        is_lost = joined.is_noisy and joined.form is None
        culprits = [each for each in (old, new) if not is_lost or (each.is_noisy and each.form is None)]
        has_argument = any(each.blame.has_argument for each in (old, new) if each.blame)
        return values.blamed(joined, culprits, replace(self._blame, has_argument=has_argument))

    def _masks(self, olds: list[Mask], news: list[Mask]) -> list[Mask]:
        """One atom picks the side for all masks, so that they stay related."""
        pairs = list(zip(olds, news, strict=True))
        is_small = all(masks.size(old) + masks.size(new) < BUDGET[Work.MASK_TESTS] for old, new in pairs)
        if is_small and len(pairs) <= BUDGET[Work.RELATED_MASKS] and not self._gives_up:
            if self._is_loop and masks.covers(olds, news, self._first_atom):
                return olds
            selector = self._wave.new_atom(self._blame)
            return [masks.choice(selector, old, new) for old, new in pairs]
        bounds = [(masks.must(old) & masks.must(new), masks.may(old) | masks.may(new)) for old, new in pairs]
        atoms = [masks.youngest_atom(old) for old in olds]
        is_unrelated = len(set(atoms)) == len(atoms) and min(atoms) >= self._first_atom
        if is_unrelated and olds == [
            masks.choice(atom, *each) for atom, each in zip(atoms, bounds, strict=True)
        ]:
            return olds
        limit = Work.RELATED_MASKS if is_small else Work.MASK_TESTS
        blame = self._blame if self._gives_up else replace(self._blame, limit=limit)
        return [masks.choice(self._wave.new_atom(blame), *each) for each in bounds]

    def _guarded(self, old: Cell, new: Cell, actives: tuple[LaneMask, LaneMask, LaneMask]) -> Cell:
        """What the active lanes hold is merged apart from what any lane may hold."""
        read, everyone = self._wave.read, self._wave.everyone
        if isinstance(old, Guarded) and isinstance(new, Guarded) and old.guard == new.guard:
            actives = (old.guard,) * 3 if self._is_old(old.guard) else actives
        old_active, new_active, active = actives
        inside = self._join(read(old, old_active), read(new, new_active))
        outside = self._join(read(old, everyone), read(new, everyone))
        if isinstance(old, Guarded) and old.guard == active and isinstance(old.outside, Value):
            outside = self._join(old.outside, outside)
            if inside is old.inside and outside is old.outside:
                return old
        is_same = inside is outside or (values.same(inside, outside) and not inside.form)
        return outside if active == everyone or is_same else Guarded(active, inside, outside)

    def changes(self, old: Cells, new: Cells) -> Cells:
        """What has to change in `old` for it to stand for `new` too. Both hold the same registers."""
        related: list[int] = []
        olds: list[Mask] = []
        news: list[Mask] = []
        others: list[int] = []
        for number, cell in old.items():
            other = new[number]
            if cell is other and (not self._is_loop or self._is_settled(cell)):
                continue
            first, second = _mask_of(cell), _mask_of(other)
            # Two plain numbers at a loop header are a counter more often than a mask.
            is_mask = not self._is_loop or number in (EXEC, EXEC + 1) or Choice in (type(cell), type(other))
            if first is None or second is None or not is_mask:
                others.append(number)
            elif first != second or not self._is_settled(cell):
                related.append(number)
                olds.append(first)
                news.append(second)
        merged = self._masks(olds, news) if related else olds
        changed: Cells = {} if merged is olds else dict(zip(related, map(mask_cell, merged), strict=True))
        actives = (self._wave.active(old), self._wave.active(new), self._wave.active(old | changed))
        for number in others:
            if Guarded in (type(old[number]), type(new[number])):
                cell = self._guarded(old[number], new[number], actives)
            else:
                cell = self._join(self._wave.read(old[number], ()), self._wave.read(new[number], ()))
            if cell is not old[number]:
                changed[number] = cell
        if changed and self._widening:
            self._widening.is_first = False
        return changed
