"""Why lane values, and so addresses, are not known."""

from amdgcn_tools.lanes.records import LaneCause as Cause

_SUPPLY_ARGUMENT = "if that is a kernel argument, pass {argument}"
WORDS = {
    Cause.DEVICE_FUNCTION: "a device function's addresses depend on its caller; inline it",
    Cause.TOO_MANY_THREADS: "a workgroup has at most {0} threads",
    Cause.GRAPHICS: "it is a graphics shader, whose lanes do not start with work-item ids",
    Cause.NO_START: "the code has no descriptor; if it starts a kernel, pass {workgroup_size}",
    Cause.NO_SHAPE: "the workgroup's shape is not declared; pass {workgroup_shape}",
    Cause.NO_SEMANTICS: "the instructions of {0} are not known; pass {target}",
    Cause.TRIPS: "its number of iterations depends on {0}",
    Cause.CALLER_VALUE: "a value that the caller passes",
    Cause.CUT_SHORT: "what was followed only up to line {line}; {0}",
    Cause.LAUNCH_VALUE: f"a value from the launch, such as the workgroup's id; {_SUPPLY_ARGUMENT}",
    Cause.MERGE: "a value that differs between the paths or iterations that meet at line {line}",
    Cause.NOT_FOLLOWED: "{0} on line {line}, whose result is not followed",
    Cause.LOADED: "what {0} on line {line} loads",
    Cause.SCALAR_LOADED: "what {0} on line {line} loads; " + _SUPPLY_ARGUMENT,
}
