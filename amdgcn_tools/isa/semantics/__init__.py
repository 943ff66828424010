"""The meaning of instructions: what each does to registers, memory and the flow of control.

It is written once. The emulator evaluates it on arrays, and the lane analysis on abstract values.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.opcodes import base_mnemonic
from amdgcn_tools.isa.semantics.accesses import access_meaning
from amdgcn_tools.isa.semantics.control import control_meaning
from amdgcn_tools.isa.semantics.crossing import lds_crossing
from amdgcn_tools.isa.semantics.effects import Dialect, Effects, Mode, NoMeaning
from amdgcn_tools.isa.semantics.matrix import matrix_meaning
from amdgcn_tools.isa.semantics.scalar import scalar_meaning
from amdgcn_tools.isa.semantics.tiles import tile_meaning
from amdgcn_tools.isa.semantics.vector import vector_meaning
from amdgcn_tools.model import Operation
from amdgcn_tools.targets import Target

_DEFAULT_MODE = Mode()


class Missing(NamedTuple):
    """Why an instruction has no meaning. `reason` ends a sentence that begins with the mnemonic."""

    mnemonic: str
    reason: str


def _effects(op: Operation, dialect: Dialect) -> Effects:
    if not op.is_parsed:
        raise NoMeaning("could not be parsed")
    if dialect.mode.skips(op):
        return ()
    name, found = base_mnemonic(op.mnemonic), describe(op, dialect.target)
    if name.startswith("tensor_"):
        return tile_meaning(op)
    if found.memory:
        return access_meaning(op, found.memory, dialect)
    if found.matrix:
        return matrix_meaning(found.matrix, op, dialect)
    if (effects := control_meaning(op, dialect)) is not None:
        return effects
    if name.startswith(("ds_swizzle", "ds_permute", "ds_bpermute")):
        return lds_crossing(name, op, dialect)
    if name.startswith("s_"):
        return scalar_meaning(name[2:], op, dialect)
    if name.startswith("v_"):
        return vector_meaning(name[2:].removeprefix("dual_"), op, dialect)
    raise NoMeaning


@lru_cache(maxsize=16384)
def meaning(op: Operation, target: Target, wave_size: int, mode: Mode = _DEFAULT_MODE) -> Effects | Missing:
    """The effects of an instruction, or of both halves of a VOPD pair. One such as `s_nop` has none."""
    effects: Effects = ()
    for half in (op, op.partner) if op.partner else (op,):
        try:
            effects += _effects(half, Dialect(target, wave_size, mode))
        except NoMeaning as error:
            return Missing(half.mnemonic, str(error))
        except (ValueError, IndexError, TypeError):  # a formula has unpacked too few operands, or too many
            return Missing(half.mnemonic, "has operands that do not fit it")
    return effects
