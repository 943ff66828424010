"""Why a rule has nothing to measure."""

from amdgcn_tools.document.figure import FigureCause as Cause

WORDS = {
    Cause.NO_INSTRUCTIONS: "the kernel has no instructions",
    Cause.NO_LOADED_OPERAND: "no matrix instruction there has an operand that is loaded from memory",
    Cause.NO_MATRIX_INSTRUCTION: "there is no matrix instruction there",
    Cause.OF_OPERAND: "for {0}, {1}",
    Cause.NO_LOOP: "the kernel has no loop; write the rule without 'loop.'",
    Cause.IRREDUCIBLE_LOOP: "the kernel has a loop with several entries; write the rule without 'loop.'",
    Cause.LOOP_IN_CALLEE: "it calls {0}, which has a loop too; inline it, or write the rule without 'loops.'",
    Cause.NEW_OPCODE: "line {line}: LLVM 22 has no '{0}'; correct it, or if it is newer, pass {new_opcodes}",
    Cause.NO_OPCODE: "line {line}: '{0}' is no instruction and no macro; correct it, or define it",
    Cause.FLAT_SCRATCH: "line {line} lets flat accesses reach scratch; write a rule on scratch_bytes",
    Cause.ASSUMED_BANKS: "the lane groups of {0}, which no published measurement settles",
    Cause.STORED: "{0}",
}
