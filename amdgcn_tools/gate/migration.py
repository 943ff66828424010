"""Brings a stored entry up to date as it is loaded, so that nothing else needs to know its age.

A key that a release added needs no step here, since its record has a default. A step is for a key whose
value meant something else.
"""

from __future__ import annotations

from msgspec.structs import replace

from amdgcn_tools.causes import Cause, Unknown
from amdgcn_tools.document.entry import Entry
from amdgcn_tools.gate.catalog import figures
from amdgcn_tools.gate.figure_store import FigureKeys, StoredFigure, StoredFigures
from amdgcn_tools.questions.audit.document import AuditKeys, CfgKeys


class MigrationCause(Cause):
    NO_CALLEES = "the release that stored it did not count the functions that it calls; store it again"


def migrated(entry: Entry) -> Entry:
    """The first release, which wrote no `callees`, looked into no call and behind no flat address."""
    audit, graph = entry.section(AuditKeys), entry.section(CfgKeys)
    if audit is None or audit.callees is not None:
        return entry
    keys, doubted = dict(entry.keys), {"bank_conflicts"}  # it followed fewer addresses, too
    makes_calls = graph is not None and graph.cfg.calls > 0
    if makes_calls or any(name.startswith("flat_") for name in audit.memory):
        doubted |= {name for name, each in figures().items() if each.scope == "resources"}
    if makes_calls:
        own = StoredFigure(None, Unknown(MigrationCause.NO_CALLEES), at_least=audit.instructions)
        keys |= FigureKeys(StoredFigures({"instructions": own}, [])).to_json()
        doubted.add("instructions")
    return replace(entry, keys=keys, doubted=frozenset(doubted))
