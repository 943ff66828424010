"""Why an LDS access's conflicts are not known."""

from amdgcn_tools.questions.banks.records import BankCause as Cause

_MISALIGNED = "it is not aligned to {0} bytes, which the model does not cover"
WORDS = {
    Cause.ADDRESS: "its address depends on {0}",
    Cause.ALIGNMENT: "whether it is aligned depends on {0}",
    Cause.ACTIVE_LANES: "which lanes are active depends on {0}",
    Cause.SHARED_DWORDS: "which lanes share a dword depends on {0}",
    Cause.OUTSIDE_LDS: "every lane's address lies outside LDS; is this the kernel's start?",
    Cause.MISALIGNED: _MISALIGNED,
    Cause.MAYBE_MISALIGNED: f"on some of the paths to it, {_MISALIGNED}",
    Cause.NO_MODEL: "there is no bank model for {0}",
    Cause.NO_MODEL_FOR_TARGET: "there is no bank model for {0}; pass {target}",
    Cause.ATOMIC: "line {line}: there is no bank model for LDS atomics",
    Cause.SYMBOLIC_OFFSET: "its offset is a symbol with no value; pass {symbol}",
    Cause.NOT_RUN: "no wave of the assumed workgroup runs it; pass {workgroup_size}",
    Cause.CALL: "the conflicts of the call on line {line} are not known: {0}",
    Cause.FLAT: "line {line}: {0} may reach LDS; give its pointer an address space",
    Cause.WIDENED: "which of its patterns occur depends on {0}",
}
