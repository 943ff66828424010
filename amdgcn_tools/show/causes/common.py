"""Causes that any analysis can have."""

from amdgcn_tools.causes import Common

WORDS = {
    Common.AT_LINE: "line {line}: {0}",
    Common.LIMIT_REACHED: "limit reached: it takes more than {1:,} {0.value}",
    Common.NO_TARGET: "no target is named; pass {target}",
    Common.NO_DESCRIPTOR: (
        "the input has no kernel descriptor; give the whole compiler output or the code object"
    ),
    Common.UNREAD_CODE: "part of the code could not be read",
    Common.INCOMPLETE_INPUT: "the input is incomplete: {0}",
}
