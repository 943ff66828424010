"""Why more registers may be live than were counted."""

from amdgcn_tools.questions.pressure.live import PressureCause as Cause

WORDS = {
    Cause.NOT_UNDERSTOOD: "some of the code was not understood",
    Cause.CALLS: "the registers that are live across its subroutines are not counted",
    Cause.INDEXED: "registers that are indexed at run time are not counted",
}
