"""First rules, taken from a good build: they hold for it, and still hold when it gets better.

None is a count for one iteration, as unrolling would change that. They are means, worst cases and totals.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import floor

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.causes import Unknown
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.evaluate import measure
from amdgcn_tools.gate.rules import parse_rule
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import Function
from amdgcn_tools.names import without_code
from amdgcn_tools.questions.audit.widths import WIDTH_FIGURES
from amdgcn_tools.questions.occupancy.ask import occupancy_of
from amdgcn_tools.questions.occupancy.sizes import ceilings

_PRESENT = ("matrix", "lds_read_tr", "lds_dma")
_WIDEST = {"load_bits": "vmem_load_b128", "store_bits": "vmem_store_b128"}
# Of a mean. Halving the width, or doubling the stride, of one of two equal accesses leaves less.
_KEPT_SHARE = 0.8
_DECIDING = {"vgprs": "declared_vgprs", "sgprs": "declared_sgprs", "lds_bytes": "lds_bytes"}


class Reading(Struct, frozen=True):
    """The bounds for one launch of one kernel, by their name in a rule."""

    function: Function  # without its code
    floors: dict[str, float] = {}
    ceilings: dict[str, float] = {}
    left_out: dict[str, Unknown] = {}  # the figures that are not known


class _Reader:
    def __init__(self, kernel: Kernel, accepts_new_opcodes: bool) -> None:
        self._kernel, self._accepts_new_opcodes = kernel, accepts_new_opcodes
        self.reading = Reading(without_code(kernel.function))

    def _known(self, name: str, *, is_missed: bool = True) -> float | None:
        rule = replace(parse_rule(name), accepts_new_opcodes=self._accepts_new_opcodes)
        (found,) = measure(self._kernel, rule).values()
        cause = found.assumed if found.is_guess else found.unknown if found.value is None else None
        if cause and found.applies and is_missed:
            self.reading.left_out[rule.name] = cause
        return None if cause else found.value

    def _bound(self, name: str) -> float | None:
        value, figure = self._known(name), parse_rule(name).figure
        if value is not None:
            (self.reading.floors if figure and figure.better == "more" else self.reading.ceilings)[name] = (
                value
            )
        return value

    def declared(self) -> None:
        for figure in figures().values():
            if figure.init and figure.name != "waves_per_simd":
                self._bound(figure.name)

    def occupancy(self) -> None:
        """Where the launch leaves it open, the rules hold what decides it."""
        kernel, occupancy = self._kernel, occupancy_of(self._kernel)
        is_size_known = kernel.launch.workgroup_shape is not None
        if is_size_known and self._bound("waves_per_simd") is not None:
            return
        self._known("waves_per_simd")
        if kernel.target and occupancy.demand:
            for name, most in ceilings(kernel.target, occupancy.demand, is_size_known).items():
                if self._known(_DECIDING[name]) is not None:
                    self.reading.ceilings[_DECIDING[name]] = most

    def conflicts(self) -> None:
        kernel, ceilings = self._kernel, self.reading.ceilings
        if not any(self._known(each, is_missed=False) for each in ("lds_read", "lds_write")):
            return
        if self._known("bank_conflicts") == 0:
            ceilings["bank_conflicts"] = 0
            return
        for name in ("lds_read_ways", "lds_write_ways"):
            anywhere = self._known(name, is_missed=False)
            main = self._known(f"main.{name}", is_missed=False) if kernel.nest.loops else None
            ceilings |= {name: anywhere} if anywhere else {}
            ceilings |= {f"main.{name}": main} if main and main != anywhere else {}

    def accesses(self) -> None:
        floors = self.reading.floors
        for name in (each.name for each in WIDTH_FIGURES):
            if (bits := self._known(f"main.{name}") or 0) > 8:
                floors[f"main.{name}"] = floor(bits * _KEPT_SHARE)
            if name in _WIDEST and bits < 128 and self._known(_WIDEST[name], is_missed=False):
                floors[_WIDEST[name]] = 1
        if use := self._known("main.cache_line_use"):
            floors["main.cache_line_use"] = floor(use * _KEPT_SHARE * 100) / 100
        floors |= {name: 1 for name in _PRESENT if self._known(name, is_missed=False)}


def take_readings(accepts_new_opcodes: bool, kernel: Kernel) -> list[Reading]:
    """One for each launch, as the rules have to hold for each."""
    readers = [_Reader(each, accepts_new_opcodes) for each in kernel.each_launch()]
    for reader in readers:
        reader.declared()
        reader.occupancy()
        reader.conflicts()
        reader.accesses()
    return [each.reading for each in readers]


def shared_rules(readings: Sequence[Reading]) -> list[str]:
    """Kernels of one name share their rules, so each has to suit the worst of them."""
    rules = []
    for name in readings[0].ceilings:
        if all(name in each.ceilings for each in readings):
            most = max(each.ceilings[name] for each in readings)
            rules.append(f"{name} <= {most:.10g}" if most else f"{name} == 0")
    for name in readings[0].floors:
        if least := min(each.floors.get(name, 0) for each in readings):
            rules.append(f"{name} >= {least:.10g}")
    return rules
