"""Why a candidate has no estimate, and what an estimate rests on."""

from amdgcn_tools.questions.time.ranking import RankCause as Cause

WORDS = {
    Cause.CANNOT_LAUNCH: "it cannot launch: {0}",
    Cause.EMPTY_GRID: "its grid is empty",
    Cause.IRREDUCIBLE: "it has a loop with several entries, whose trips cannot be counted",
    Cause.EQUAL_WORK: "that all candidates do equal work in the loop at line {line} ({0})",
    Cause.ONE_TRIP: "one trip of the loop at line {line} ({0})",
    Cause.AT_LEAST: "the least cost of some instructions ({0})",
    Cause.DENSE: "that accesses are dense where their cache lines are not known ({0})",
    Cause.FIXED_GRID: "that the grid does not depend on {0} (the script gives numbers, not a function)",
    Cause.CALLS: "that the functions which it calls take no time",
}
