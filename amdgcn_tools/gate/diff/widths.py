"""Whether memory accesses got narrower.

They did if, for some width, more bytes now move in pieces below it, both in number and as a share. So
`ds_read_b128` to `ds_read2_b64` is narrower, though each moves 16 bytes. Unrolling is not, nor is an
operand that stops passing through LDS.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from amdgcn_tools.gate.diff.judgement import Judgement
from amdgcn_tools.gate.diff.snapshot import Mix
from amdgcn_tools.isa.families import access_families
from amdgcn_tools.isa.opcodes import mnemonic_access

_GROUPS = {
    "LDS reads": "lds_read",
    "LDS writes": "lds_write",
    "global loads": "(?:global|buffer|flat)_load|lds_dma",
    "global stores": "(?:global|buffer|flat)_store",
}
_MAX_LISTED = 3


def _piece(group: str, name: str) -> tuple[int, int] | None:
    """For a class of this group, the bits of one contiguous piece, and how many pieces there are."""
    found = re.fullmatch(f"(?:{_GROUPS[group]})(2|_tr)?_b([0-9]{{1,3}})", name)
    return (int(found[2]), 2 if found[1] == "2" else 1) if found else None


def _bits_by_width(group: str, mix: Mix) -> Counter[int]:
    moved: Counter[int] = Counter()
    for name, count in mix.memory.items():
        if piece := _piece(group, name):
            moved[piece[0]] += count * piece[0] * piece[1]
    return moved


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
        if access and (piece := _piece(group, access_families(access)[0])):
            shown.append(f"{count} {mnemonic} ({'2 x ' if access.paired else ''}{piece[0]} bits)")
    return " + ".join(shown[:_MAX_LISTED] + (["..."] if len(shown) > _MAX_LISTED else []))


def narrowed(old: Mix, new: Mix, where: str) -> Iterator[Judgement]:
    """A regression for each kind of access that got narrower."""
    for group in _GROUPS:
        if _is_narrower(_bits_by_width(group, old), _bits_by_width(group, new)):
            change = f"{_described(group, old)} became {_described(group, new)}"
            yield Judgement("regressed", f"{group}{where} are narrower: {change}", group)


def widened(old: Mix, new: Mix, where: str) -> Iterator[str]:
    for group in _GROUPS:
        before, after = _bits_by_width(group, old), _bits_by_width(group, new)
        if _is_narrower(after, before) and not _is_narrower(before, after):
            yield f"{group}{where} are wider: {_described(group, old)} became {_described(group, new)}"
