"""Names for groups of instructions, as the audit shows them and as rules name them.

Each memory instruction is in one *class*, such as `lds_read2_b64`, and in a few wider *families*, such as
`lds_read`. `ds_read2st64_b64` moves 16 bytes, but is in neither `lds_read_b64` nor `lds_read_b128`.
"""

from __future__ import annotations

from functools import cache

from amdgcn_tools.isa.describe import Unit, describe_opcode
from amdgcn_tools.isa.matrix import is_matrix
from amdgcn_tools.isa.opcodes import Access, access, is_agpr_copy
from amdgcn_tools.model import Operation

_LDS_VERBS = {"load": "read", "store": "write", "atomic": "atomic"}
_UNITS = (Unit.VALU, Unit.TRANSCENDENTAL, Unit.SALU, Unit.WAIT, Unit.BARRIER)
_WIDTHS_BYTES = (1, 2, 4, 8, 12, 16)


def _width(found: Access) -> str:
    return f"_b{8 * found.width_bytes}" if found.width_bytes else ""


@cache
def access_families(found: Access) -> tuple[str, ...]:
    """The families of a memory access. The first is its class."""
    form = ("2" if found.paired else "_tr" if found.transposing else "") + _width(found)
    if found.space == "lds":
        stem = f"lds_{_LDS_VERBS[found.action]}"
        names = [stem + form, stem + form.removesuffix(_width(found)), stem]
    elif found.action == "load_to_lds":
        names = ["lds_dma" + (form or "_tile"), "lds_dma"]
        if found.is_vmem:
            names += ["vmem_load" + form, "vmem_load"]
    elif found.space == "scalar":
        names = [f"scalar_{found.action}"]
    else:
        action = "store" if found.action == "store_from_lds" else found.action
        stems = [f"{found.space}_{action}", *([f"vmem_{action}"] if found.is_vmem else [])]
        names = [name for stem in stems for name in (stem + form, stem)]
    return tuple(dict.fromkeys(names + (["scratch"] if found.space == "scratch" else [])))


def families(op: Operation) -> tuple[str, ...]:
    if (found := access(op)) is not None:
        return access_families(found)
    if is_matrix(op.mnemonic):
        return ("mfma" if "mfma" in op.mnemonic else "wmma", "matrix")
    unit = describe_opcode(op.mnemonic).unit
    return (("agpr_copy",) if is_agpr_copy(op) else ()) + ((unit.value,) if unit in _UNITS else ())


def family_names() -> set[str]:
    """Every family that an instruction can be in."""
    widths = (None, *_WIDTHS_BYTES)
    accesses = [
        Access(space, action, width)
        for space in ("global", "buffer", "flat", "scratch", "scalar", "lds")
        for action in ("load", "store", "atomic")
        for width in ((None,) if action == "atomic" else widths)
    ]
    accesses += [Access("global", "load_to_lds", width) for width in widths]
    accesses += [
        Access("lds", action, width, paired=True) for action in ("load", "store") for width in (4, 8)
    ]
    accesses += [
        Access(space, "load", width, transposing=True) for space in ("lds", "global") for width in (8, 12, 16)
    ]
    return {"mfma", "wmma", "matrix", "agpr_copy", *(unit.value for unit in _UNITS)}.union(
        *map(access_families, accesses)
    )
