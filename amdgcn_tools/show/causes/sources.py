"""Why the page has no source text."""

from amdgcn_tools.inputs.sources import SourceCause as Cause

WORDS = {
    Cause.NO_LINES: "the input has no source lines; if a compiler made it, compile with -gline-tables-only",
    Cause.NO_TRITON_LINES: (
        "the input has no source lines; give the .amdgcn, compiled without TRITON_DISABLE_LINE_INFO"
    ),
    Cause.NOT_FOUND: "it was not read, as there is no such file; if it has moved, pass its folder as -I DIR",
    Cause.NO_FOLDER: "it was not read, as there is no such file, and no folder {0}; correct -I",
    Cause.NOT_SOURCE: "it was not read, as its suffix is not that of a programming language",
    Cause.TOO_LARGE: "it was not read, as it is larger than {0:,} bytes",
    Cause.UNREADABLE: "it was not read: {0}",
    Cause.TOO_SHORT: "it ends at line {0:,}, but line {1:,} is cited, so it has changed; compile again",
}
