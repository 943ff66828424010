"""Why what a call does is not known."""

from amdgcn_tools.flow.calls import CallCause as Cause

WORDS = {
    Cause.INDIRECT: "line {line} calls a function that the code does not name; inline it",
    Cause.EXTERNAL: "line {line} calls {0}, which is not in this file; inline it, or give the linked code",
    Cause.UNREAD: "line {line} calls {0}, whose code could not be read",
    Cause.UNSEEN: "it may call functions that spill, and its instructions are not at hand",
}
