"""Whether memory accesses got narrower.

They did if, for some width, more bytes now move in pieces below it, both in number and as a share. So
`ds_read_b128` to `ds_read2_b64` is narrower, though each moves 16 bytes. Unrolling is not, nor is an
operand that stops passing through LDS.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.snapshot import ACCESS_KINDS, Mix, piece
from amdgcn_tools.isa.families import access_families
from amdgcn_tools.isa.opcodes import mnemonic_access

_MAX_LISTED = 3


def _is_narrower(old: Counter[int], new: Counter[int]) -> bool:
    for limit in old:
        before, after = (sum(bits for width, bits in side.items() if width < limit) for side in (old, new))
        if after > before and after * old.total() > before * new.total():
            return True
    return False


def _described(group: str, mix: Mix) -> str:
    shown = []
    for mnemonic, count in Counter(mix.mnemonics).most_common():
        access = mnemonic_access(mnemonic)
        if access and (found := piece(group, access_families(access)[0])):
            shown.append(f"{count} {mnemonic} ({'2 x ' if access.paired else ''}{found[0]} bits)")
    return " + ".join(shown[:_MAX_LISTED] + (["..."] if len(shown) > _MAX_LISTED else []))


def narrowed(old: Mix, new: Mix, where: str, unrolled: Sequence[Mix] = ()) -> Iterator[Judgement]:
    """One for each kind of access that got narrower. Copies of the `unrolled` loops may be in `new`."""
    for group in ACCESS_KINDS:
        before, after = old.bits_by_width(group), new.bits_by_width(group)
        bodies = filter(None, (each.bits_by_width(group) for each in unrolled))
        if all(_is_narrower(each, after) for each in (before, *bodies)):
            change = f"{_described(group, old)} became {_described(group, new)}"
            yield Judgement("regressed", f"{group}{where} are narrower: {change}", group, may_be_traded=True)


def widened(old: Mix, new: Mix, where: str) -> Iterator[str]:
    for group in ACCESS_KINDS:
        before, after = old.bits_by_width(group), new.bits_by_width(group)
        if _is_narrower(after, before) and not _is_narrower(before, after):
            yield f"{group}{where} are wider: {_described(group, old)} became {_described(group, new)}"
