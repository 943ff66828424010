"""Instructions that work on several values in each lane."""

from __future__ import annotations

import re

from amdgcn_tools.model import Operation

_PACKED = re.compile(r"v_(?:dual_)?(?:pk_|dot(\d))")
_FLOAT_WORK = re.compile(r"v_(?:dual_)?(?:pk_)?(?:(fma|mac|mad|dot2)|add|sub|mul)\w*?_b?f(?:16|32|64)")


def products_each(op: Operation) -> int:
    """How many products one multiply-add of this kind forms in a lane."""
    found = _PACKED.match(op.mnemonic)
    return int(found[1] or 2) if found else 1


def flops_each(op: Operation) -> int:
    """The float additions and multiplications of a vector instruction, in one lane."""
    found = _FLOAT_WORK.match(op.mnemonic)
    return products_each(op) * (2 if found[1] else 1) if found else 0
