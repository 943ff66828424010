"""Why a loop's cycles are not known, and what they rest on."""

from amdgcn_tools.questions.cycles.records import CycleCause as Cause

WORDS = {
    Cause.NO_TABLE: "there is no table of costs for {0}",
    Cause.NO_COST: "line {line}: the cost of {0} is not known",
    Cause.NO_PATH: "no path leads through it",
    Cause.CANNOT_LAUNCH: "the kernel cannot launch",
    Cause.NO_MATRIX_WORK: "the loop has no matrix instruction",
    Cause.CONFLICTS: "line {line} may have bank conflicts: {0}",
    Cause.UNCHECKED_RATES: "the published rates of {0}, which are not checked against a trace",
    Cause.WAVES: "an occupancy of {0:g}",
    Cause.WORKGROUP: "a workgroup size of {0} (pass {workgroup_size})",
    Cause.SKEW: "that half of the waves take the lone barrier before the loop",
}
