"""Why the source or the width of a matrix operand is not known."""

from amdgcn_tools.questions.operands.records import OperandCause as Cause

WORDS = {
    Cause.TRAIL_LOST: "its value comes from private memory, or from before the code that is given",
    Cause.SET_BY_CALL: "a call may have set it",
    Cause.FLAT_LOAD: "a flat load can read LDS or global memory",
    Cause.NO_ELEMENT_TYPE: "the instruction's element type is not known",
    Cause.NO_LOAD_WIDTH: "the width of its load is not known",
    Cause.NOT_UNDERSTOOD: "the instruction was not understood",
    Cause.MIXED: "part of it comes from LDS, and part from global memory",
}
