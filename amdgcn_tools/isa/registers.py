"""One numbering for all registers, so that a set of registers is one integer with a bit for each.

Scalar registers keep their hardware operand numbers: s0 is 0, vcc_lo is 106, exec_lo is 126.
"""

from __future__ import annotations

from collections.abc import Iterator

from amdgcn_tools.model import Expression, Operand, Register, Symbol

VCC, TTMP0, M0, EXEC, SCC = 106, 108, 124, 126, 128
V0, A0, END = 256, 1280, 1536

_FILE_STARTS = {"s": 0, "ttmp": TTMP0, "v": V0, "a": A0}
_SPECIALS = {
    "vcc": range(VCC, VCC + 2), "vcc_lo": range(VCC, VCC + 1), "vcc_hi": range(VCC + 1, VCC + 2),
    "exec": range(EXEC, EXEC + 2), "exec_lo": range(EXEC, EXEC + 1), "exec_hi": range(EXEC + 1, EXEC + 2),
    "m0": range(M0, M0 + 1), "scc": range(SCC, SCC + 1), "src_scc": range(SCC, SCC + 1),
}  # fmt: skip
RESERVED_NAMES = frozenset({*_SPECIALS, "off", "null"})


def span_mask(span: range) -> int:
    return ((1 << len(span)) - 1) << span.start


SGPRS, VGPRS, AGPRS = span_mask(range(VCC)), span_mask(range(V0, A0)), span_mask(range(A0, END))


def span(operand: Operand) -> range:
    """The registers that an operand names, seen through `-`, `abs` and `sext`. Empty for anything else."""
    if isinstance(operand, Register):
        first = _FILE_STARTS[operand.file] + operand.first
        return range(first, first + operand.size)
    if isinstance(operand, Symbol):
        return _SPECIALS.get(operand.name, range(0))
    if isinstance(operand, Expression) and len(operand.arguments) == 1:
        return span(operand.arguments[0])
    return range(0)


def mask(operand: Operand) -> int:
    """The set of registers that an operand names, lists such as `[v0, v4]` included."""
    if isinstance(operand, Expression):
        found = 0
        for argument in operand.arguments:
            found |= mask(argument)
        return found
    return span_mask(span(operand))


def members(registers: int) -> Iterator[int]:
    while registers:
        lowest = registers & -registers
        yield lowest.bit_length() - 1
        registers ^= lowest


def register_ranges(registers: int) -> list[str]:
    """A set of VGPRs and AGPRs as the assembler writes runs of them: `v[4:7]`, `v9`, `a[0:15]`."""
    runs: list[Register] = []
    for number in members(registers):
        file, first = ("a", number - A0) if number >= A0 else ("v", number - V0)
        if runs and runs[-1].file == file and runs[-1].first + runs[-1].size == first:
            runs[-1] = runs[-1]._replace(size=runs[-1].size + 1)
        else:
            runs.append(Register(file, first))
    return list(map(str, runs))
