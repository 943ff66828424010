"""Why the cache lines of a global access are not known, and what a figure may rest on."""

from amdgcn_tools.questions.memory.records import LINE_BYTES, Assumption, MemoryCause

WORDS = {
    MemoryCause.GATHER: "it is a gather or a scatter: its address depends on {0}",
    MemoryCause.ADDRESS: "its address depends on {0}",
    MemoryCause.ALIGNMENT: "where its bytes start within a line depends on {0}",
    MemoryCause.ACTIVE_LANES: "which lanes are active depends on {0}",
    MemoryCause.NO_MODEL: "{0} names no address and size for each lane",
    MemoryCause.SWIZZLED_BUFFER: "its buffer descriptor swizzles the lanes",
    MemoryCause.CALL: "line {line} calls {0}, whose global accesses are not counted; inline it",
    MemoryCause.NO_ACCESS: "there is no global access",
    Assumption.STRIDES: f"unknown arguments are large multiples of {LINE_BYTES} (or pass {{argument}})",
    Assumption.MASKS: "all masked lanes are in range",
    Assumption.SAMPLES: "every workgroup is like the three that were sampled",
    Assumption.WORKGROUP_SIZE: "the workgroup is {0} x 1 x 1 (or pass {workgroup_size})",
    Assumption.POINTERS: f"pointers are aligned to {LINE_BYTES} bytes",
    Assumption.ALL: "{0}; {1}",
}
