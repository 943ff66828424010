"""Why waits, hazards, races or overruns may have been missed."""

from amdgcn_tools.questions.hazards.records import HazardCause as Cause

_PAIR = "the LDS read at line {line} is not fenced from the write at line {0}"

WORDS = {
    Cause.NO_TABLE: "there is no table of hazards for {0}",
    Cause.UNKNOWN_OPCODE: "line {line} has {0}, an opcode whose waits and hazards are not known",
    Cause.UNKNOWN_COUNT: "the count of the wait at line {line} is not known; pass {symbol}",
    Cause.INDEXED: "line {line} picks its registers at run time",
    Cause.GRAPHICS: "exports and parameter loads, as at line {line}, are not followed",
    Cause.SUBROUTINE: "a load is in flight as line {line} enters or leaves a subroutine",
    Cause.IN_CALLEE: "in {0}, {1}",
    Cause.LDS_IN_CALLEE: "{0} touches LDS, and accesses are not followed across a call",
    Cause.FLAT: "the flat access at line {line} may touch LDS",
    Cause.CALLEE_DOES_NOT_WAIT: "{0} does not wait for all loads on entry and before it returns",
    Cause.ADDRESSES: f"{_PAIR}, and their addresses do not tell whether they meet",
    Cause.BRANCHES: "line {line} lacks a wait on a path that may never be taken",
    Cause.LONG_START: "line {line} lacks a wait, and only timing makes it safe",
    Cause.SIDE_FILE: "line {line} goes past the LDS size that was recorded; pass {lds}",
    Cause.SOME_PATHS: f"on some paths, {_PAIR}",
    Cause.ASSUMED_SIZE: f"{_PAIR}, and they meet if the workgroup is large; pass {{workgroup_size}}",
}
