"""The code that runs beside Triton, in the user's process. Neither Triton nor torch is a dependency.

`amdgcn-occ` and `amdgcn tune` load these modules into the program's own Python, which may be 3.10 and may
lack our dependencies. So, `kernels`, `prune` and `execution` apart, they import only the standard library and
the bottom layer.

With no GPU, each value that the program sees is the true one. `launcher` turns a launch into work, `pending`
keeps it until `reads` sees that the program needs it, and `execution` gives it to the emulator.
"""

SETTINGS_VARIABLE = "AMDGCN_PROGRAM"
DEFAULT_LIMIT_SECONDS = 60.0  # of one launch in the emulator


def seconds(text: str | float) -> float:
    """A time limit. argparse names this function when it refuses one."""
    if not (value := float(text)) > 0:
        raise ValueError(f"a time limit of {text} is not above 0")
    return value
