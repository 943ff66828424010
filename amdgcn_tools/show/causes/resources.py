"""Why a resource, or the occupancy, is not known."""

from amdgcn_tools.questions.occupancy.resources import ResourceCause as Cause

WORDS = {
    Cause.DYNAMIC_LDS: "LDS is allocated at launch; pass {lds}",
    Cause.TRITON_LDS: (
        "LDS is allocated at launch; pass {lds}, keep Triton's NAME.json beside the file, or add "
        "MLIR_ENABLE_DUMP=1"
    ),
    Cause.SIZE_BOUNDED: "the workgroup size is declared only as at most {0}; pass {workgroup_size} or max",
    Cause.SIZE_UNDECLARED: "the workgroup size is not declared; pass {workgroup_size}",
    Cause.TARGET_UNKNOWN: "the target is not known; pass {target}",
    Cause.NO_RULES: "there are no occupancy rules for {0}; pass {target} with a GPU of the same limits",
    Cause.SPILLS_UNCOUNTED: "the metadata does not count spills",
    Cause.NO_METADATA: "the input has no metadata",
    Cause.DYNAMIC_STACK: "its stack grows at run time, by recursion, alloca or a call that is not named",
    Cause.PAST_STATIC_LDS: "it declares {0:,} bytes of LDS, but its addresses reach {1:,}; pass {lds}",
    Cause.BASE_PAST_STATIC_LDS: (
        "it declares {0:,} bytes of LDS, but line {line} may use an array that starts beyond them; pass {lds}"
    ),
    Cause.PAST_RECORDED_LDS: (
        "Triton recorded {0:,} bytes of LDS, but the addresses reach {1:,}; compile again, or pass {lds}"
    ),
    Cause.SYMBOLIC: (
        "the descriptor gives no number for it; pass {symbol} for its symbols, or give the code object"
    ),
}
