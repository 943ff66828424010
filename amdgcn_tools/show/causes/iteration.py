"""Why the time of a whole iteration is only a bound, and what it rests on."""

from amdgcn_tools.questions.cycles.iteration import IterationCause as Cause

WORDS = {
    Cause.INNER_TRIPS: "it is not known how often the inner loop at line {line} runs",
    Cause.INNER_LOOP: "the time of the inner loop at line {line} is not included",
    Cause.FEWEST_LINES: "the fewest cache lines where they are not known ({0})",
    Cause.MEMORY_KEEPS_UP: "that memory keeps up, which is unlikely, so the cycles are a floor",
}
