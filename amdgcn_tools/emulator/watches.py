"""What a user asks to see of a run: where a NaN came from, and the values that a line computes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import reduce

import numpy as np

from amdgcn_tools.emulator import floats
from amdgcn_tools.emulator.arrays import ZEROS, Array, Words, at, first_place
from amdgcn_tools.emulator.context import Access, Context, Shades
from amdgcn_tools.emulator.crews import Crew
from amdgcn_tools.emulator.derived import DerivedShadow
from amdgcn_tools.emulator.faults import Fault, Site, sentence
from amdgcn_tools.emulator.steps import Assignments, Product, Step, TileCopy
from amdgcn_tools.errors import UsageError
from amdgcn_tools.isa.registers import EXEC, SCC, V0, VCC, register_ranges
from amdgcn_tools.isa.semantics.floats import Format, widen
from amdgcn_tools.isa.semantics.terms import ZERO, Term, apply, constant, is_constant, select
from amdgcn_tools.model import Function, Instruction

_TESTS = ("below", "equal", "less", "float_less", "float_at_least", "float_equal", "ballot", "lane_bit")
_BYTES = 0x0101_0101  # a culprit's number is in each byte, so that a narrow store keeps it
_MAX_CULPRITS = 255
_TIMES_PRINTED = 4  # for each instruction
_NAMES = {SCC: "scc", VCC: "vcc_lo", VCC + 1: "vcc_hi", EXEC: "exec_lo", EXEC + 1: "exec_hi"}


def _is_finite_somehow(words: Array, size_bytes: int, item_bytes: int) -> Array:
    """For each word: whether it is a number in every float format of the buffer's element size."""
    if item_bytes >= 4:
        return np.isfinite(words.view(np.float32)) & ((words >> 20 & 0x7FF != 0x7FF) | (item_bytes == 4))
    forms = (Format.F16, Format.BF16) if item_bytes == 2 else (Format.FP8, Format.BF8, Format.FP8_FNUZ)
    shifts = range(0, 8 * min(size_bytes, 4), 8 * item_bytes)
    found: Array = np.logical_and.reduce(
        [np.isfinite(floats.widen(words >> shift, form)) for form in forms for shift in shifts]
    )
    return found


class NanWatch(DerivedShadow):
    """The shadow of a value that is not finite names the instruction that first made it so.

    One that becomes finite again, as the minus infinity of a mask does in a softmax, is forgotten.
    """

    is_always_followed = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._culprits: list[Site] = []
        self._numbers: dict[object, int] = {}

    @property
    def formula_key(self) -> object:
        return self  # its formulas hold this run's numbers

    def _number(self, site: Site) -> int:
        """Where there are too many, the copies of one source line share a number."""
        key = site if len(self._culprits) < _MAX_CULPRITS // 2 else site.kind
        if key not in self._numbers:
            self._culprits += [site][: _MAX_CULPRITS - len(self._culprits)]
            self._numbers[key] = len(self._culprits)
        return self._numbers[key] * _BYTES

    def derive(self, term: Term, parts: list[Term], site: Site) -> Term:
        name = term.operator
        if name == "select":
            return select(term.arguments[0], parts[1], parts[2])
        if name in ("from_lane", "first_lane", "to_lane"):
            return apply(name, parts[0], *term.arguments[1:])
        earlier = reduce(
            lambda a, b: apply("most", a, b), (each for each in parts if not is_constant(each, 0)), ZERO
        )
        value = widen(term, Format(term.number)) if name.startswith("narrow") else term
        if value.type == "word" or name in ("as_float", "as_double"):
            return ZERO if name in _TESTS else earlier
        return select(apply("is_finite", value), 0, select(earlier, earlier, constant(self._number(site))))

    def of_product(
        self,
        site: Site,
        crew: Crew,
        sources: Words,
        shades: Shades,
        results: Words,
        again: Callable[[Words], Words],
    ) -> Shades:
        earlier = reduce(np.maximum, (each.max(axis=2, keepdims=True) for each in shades or (ZEROS,)))
        culprit = np.where(earlier, earlier, np.uint32(self._number(site)))
        return tuple(culprit * ~np.isfinite(each.view(np.float32)) for each in results)

    def on_store(self, access: Access, bundle: Array, shades: Array | None) -> None:
        if shades is None or access.buffer is None:
            return
        flags = (shades != 0) & ~_is_finite_somehow(bundle, access.size_bytes, access.buffer.item_bytes)
        if (flags := flags if access.lanes is None else flags & access.lanes[..., None]).any():
            place, buffer = first_place(flags), access.buffer
            site, who = self._culprits[(at(shades, place) & 0xFF) - 1], self.context.who(access.crew, place)
            index = (at(access.addresses, place) + 4 * place[3] - buffer.address) // buffer.item_bytes
            message = (
                "This is the first instruction to give a NaN or an infinity that is stored. "
                f"{sentence(str(who))} stores it near element {index:,} of {buffer.name}, by the "
                f"{access.site}."
            )
            fix = "Print this line's values, and check the range and the format of its inputs."
            self.context.faults.add(
                "nan",
                Fault("nan", site, who, message, fix, access.site, {"argument": buffer.name, "index": index}),
            )


def line_test(kernel: Function, text: str) -> Callable[[Instruction], bool]:
    """`text` is `FILE:LINE`, `asm:LINE`, or a line of any source file.

    With no sources, it is the assembly's.
    """
    file, _, number = text.rpartition(":")
    if not number.isdecimal():
        raise UsageError(f"'{text}' is not a line; give LINE or FILE:LINE of the source, or asm:LINE")
    if file == "asm" or not any(each.source for each in kernel.instructions):
        return lambda item: item.line == int(number)
    return lambda item: (
        item.source is not None
        and any(
            each.line == int(number) and each.file.endswith(file)
            for each in (item.source, *item.source.callers)
        )
    )


def _kind_of(term: Term) -> str:
    if term.operator in ("as_word", "flush"):
        return "f32"
    if term.operator.startswith("narrow"):
        return Format(term.number).name
    kinds = map(_kind_of, term.arguments) if term.operator in ("and", "or", "shift_left", "select") else ()
    return next((each for each in kinds if each != "word"), "word")


def _shown(word: int, kind: str) -> str:
    bits = np.array([word], np.uint32)
    if kind == "word":  # its type is not known. Small numbers are mostly integers
        signed = int(bits.view(np.int32)[0])
        return str(signed) if abs(signed) < 1 << 20 else f"{word:#010x} ({bits.view(np.float32)[0]:.4g})"
    if kind == "f32":
        return f"{bits.view(np.float32)[0]:.7g}"
    form = Format[kind]
    return "/".join(
        f"{floats.widen(bits >> shift, form)[0]:.4g}"
        for shift in range(0, max(word.bit_length(), 1), form.bits)
    )


class Printer:
    """Shows the first wave that runs the line, the first few times that it does."""

    def __init__(self, context: Context, is_wanted: Callable[[Instruction], bool]) -> None:
        self._context, self._is_wanted = context, is_wanted
        self._times: Counter[Site] = Counter()
        self._wave: tuple[int, int] | None = None  # its workgroup, and its number there
        self.lines: list[str] = []

    def after_step(self, step: Step, crew: Crew) -> None:
        if isinstance(step, TileCopy):  # it writes no register
            return
        site, own = step.site, step if isinstance(step, Assignments) else step.assignments
        if not self._is_wanted(site.instruction) or not own.targets or self._times[site] >= _TIMES_PRINTED:
            return
        rows, waves = (np.broadcast_to(each, crew.shape) for each in crew.index)
        if self._wave is None:
            self._wave = int(crew.batch.workgroups[rows[0, 0]]), int(waves[0, 0])
            self.lines.append(
                sentence(
                    f"{self._context.who(crew, (0, 0, 0), has_lane=False)}, from lane 0 on. A lane that is "
                    "switched off shows '-'."
                )
            )
        if not (is_there := (crew.batch.workgroups[rows] == self._wave[0]) & (waves == self._wave[1])).any():
            return
        place = first_place(is_there)
        self._times[site] += 1
        self.lines.append(f"line {site.instruction.line}: {' '.join(site.instruction.op.text.split())}")
        for (number, is_masked), term in zip(own.targets, own.formula.terms, strict=True):
            kind = (
                "f32"
                if isinstance(step, Product) and "_f32_" in site.instruction.op.mnemonic
                else _kind_of(term)
            )
            if number < V0:
                word = at(crew[number], (*place, 0))
                self.lines.append(f"  {_NAMES.get(number, f's{number}')} = {word:#010x} ({word})")
                continue
            lanes = [(*place, lane) for lane in range(crew.batch.wave_size)]
            is_on = [not is_masked or crew.active is None or at(crew.active, each) for each in lanes]
            words = (
                _shown(at(crew[number], each), kind) if on else "-"
                for each, on in zip(lanes, is_on, strict=True)
            )
            self.lines.append(f"  {register_ranges(1 << number)[0]} = {', '.join(words)}")
