"""Takes one barrier, wait or initialisation out of compiled code."""

import re

_BARRIER = re.compile(r"\s*s_barrier(_signal -1)?\s*$")
_WAIT = re.compile(r"\s*(s_waitcnt .*(vm|lgkm)cnt|s_wait_(load|ds|km)cnt)")
_ZERO = re.compile(r"\s*(v_mov_b32(_e32)?|v_accvgpr_write_b32) [va]\d+, 0\s*$")


def mutants(text):
    """The kind of each, its line, and its text."""
    lines = text.split("\n")
    for number, line in enumerate(lines):
        for kind, pattern in (("barrier", _BARRIER), ("wait", _WAIT), ("initialisation", _ZERO)):
            if pattern.match(line):
                edited = [*lines[:number], "", *lines[number + 1 :]]
                if "signal" in line:
                    edited[next(at for at in range(number, len(lines)) if "s_barrier_wait" in lines[at])] = ""
                yield kind, number + 1, "\n".join(edited)
