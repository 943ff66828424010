"""Why lane values are not known, and the results that hold no arrays, so that these need no NumPy."""

from msgspec import Struct

from amdgcn_tools.causes import Cause, Unknown


class LaneCause(Cause):
    # Of a whole function.
    DEVICE_FUNCTION = "a device function's addresses depend on its caller; inline it"
    TOO_MANY_THREADS = "a workgroup has at most {0} threads"
    GRAPHICS = "it is a graphics shader, whose lanes do not start with work-item ids"
    NO_START = "the code has no descriptor; if it starts a kernel, pass {workgroup_size}"
    NO_SHAPE = "the workgroup's shape is not declared; pass {workgroup_shape}"
    NO_SEMANTICS = "the instructions of {0} are not known; pass {target}"
    TRIPS = "its number of iterations depends on {0}"
    # What one value depends on.
    LAUNCH_VALUE = (
        "a value from the launch, such as the workgroup's id; if that is a kernel argument, pass {argument}"
    )
    CALLER_VALUE = "a value that the caller passes"
    MERGE = "a value that differs between the paths or iterations that meet at line {line}"
    CUT_SHORT = "what was followed only up to line {line}; {0}"
    NOT_FOLLOWED = "{0} on line {line}, whose result is not followed"
    LOADED = "what {0} on line {line} loads"
    SCALAR_LOADED = "what {0} on line {line} loads; if that is a kernel argument, pass {argument}"


class Trips(Struct, frozen=True):
    """How often a loop's header runs each time that the loop is entered."""

    least: int | None
    most: int | None
    unknown: Unknown | None = None

    @property
    def count(self) -> int | None:
        return self.least if self.least == self.most else None


class Branches(Struct, frozen=True):
    edges: tuple[frozenset[tuple[int, int]], ...]  # those that each wave may take, as pairs of blocks
    unknown: Unknown | None = None  # why `edges` is empty
    assumed_workgroup_size: int | None = None
