"""The key `figures`, which has each figure that no other section has, and reading figures back."""

from __future__ import annotations

from math import inf

from amdgcn_tools.document.common import Json, Section
from amdgcn_tools.document.figure import Figure, Measurement, stored_cause
from amdgcn_tools.document.nodes import Node
from amdgcn_tools.document.schema import array, count, flag, mapping, maybe, number, record, text
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.kernel import Kernel

_KEYS = {
    "value": maybe(number()),
    "unknown": text("Why value is null."),
    "at_least": number("A bound on a value that is null."),
    "at_most": number("A bound on a value that is null."),
    "assumed": text("What the value rests on, if that is not proved."),
    "applies": flag("False if there is nothing to measure."),
    "is_guess": flag("It assumes a fact of the launch, so no rule passes on it."),
    "work": array(
        record({"unit": text(), "amount": number()}), "A diff compares value / amount; best first."
    ),
    "parts": mapping(number(), "Of a time: how long each unit is busy."),
    "others": array(number(), "Further values, for which a rule has to hold too."),
    "unknown_terms": count("Of a sum."),
    "detail": text(),
}
_BY_NAME = mapping(record(_KEYS, required=("value",)))
_BLANK = Measurement()


def _has_scope(figure: Figure, loop: int | None) -> bool:
    return figure.scope != "loop" if loop is None else figure.in_loops


def _measurement_json(found: Measurement) -> Json:
    if not found.applies:
        return {"value": None, "applies": False}
    is_bound = found.value is None
    keys = (key for key in _KEYS if is_bound or key not in ("unknown", "at_least", "at_most"))
    kept = {key: getattr(found, key) for key in keys if getattr(found, key) != getattr(_BLANK, key)}
    if "work" in kept:  # a list keeps its order in tools that sort the keys of JSON
        kept["work"] = [{"unit": unit, "amount": amount} for unit, amount in found.work.items()]
    return {"value": found.value} | kept


def _scope_json(kernel: Kernel, loop: int | None) -> Json:
    # The sections describe the kernel's own code, and figures take in its callees.
    wanted = (
        each
        for each in figures().values()
        if _has_scope(each, loop) and (not each.stored or (kernel.call_sites and each.in_loops))
    )
    return {each.name: _measurement_json(each.measure(kernel, loop)) for each in wanted}


def _figures_json(kernel: Kernel) -> Json:
    loops = [_scope_json(kernel, loop) for loop in range(len(kernel.nest.loops))]
    return {"figures": {"kernel": _scope_json(kernel, None), "loops": loops}}


_SCHEMA = record(
    {"kernel": _BY_NAME, "loops": array(_BY_NAME, "In the order of loops.")},
    "The figures that no other key has, under their names in rules.",
)
FIGURES_SECTION = Section("figures", _figures_json, {"figures": _SCHEMA}, rank=900)


def _measurement(node: Node) -> Measurement | None:
    if node.value is None:
        return None
    at_most = node["at_most"].number()
    return Measurement(
        node["value"].number(),
        stored_cause(node["unknown"]),
        node["at_least"].number() or 0,
        inf if at_most is None else at_most,
        assumed=stored_cause(node["assumed"]) if node["assumed"].value else None,
        applies=node["applies"].value is not False,
        is_guess=bool(node["is_guess"].value),
        work={each["unit"].text() or "": each["amount"].number() or 0 for each in node["work"].elements()},
        parts={unit: each.number() or 0 for unit, each in node["parts"].members().items()},
        others=tuple(each.number() or 0 for each in node["others"].elements()),
        unknown_terms=int(node["unknown_terms"].number() or 0),
        detail=node["detail"].text() or "",
    )


def stored_figure(entry: Node, figure: Figure, loop: int | None) -> Measurement | None:
    """None if the entry lacks it, as an older report lacks the newer ones."""
    if figure.scope != "resources" and entry["mnemonics"].value is None:
        return None
    kept = entry["figures"]["kernel"] if loop is None else entry["figures"]["loops"].at(loop)
    if figure.stored and kept[figure.name].value is None:
        return figure.stored(entry, loop)
    return _measurement(kept[figure.name])


def stored_figures(entry: Node, loop: int | None) -> dict[str, Measurement]:
    """Those of a stored kernel, or of one of its loops."""
    wanted = (each for each in figures().values() if _has_scope(each, loop))
    return {
        each.name: found for each in wanted if (found := stored_figure(entry, each, loop)) and found.applies
    }
