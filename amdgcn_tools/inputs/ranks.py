"""The output of several processes in one log, which a launcher has tagged line by line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from amdgcn_tools.errors import InputError
from amdgcn_tools.limits import MAX_RANKS

# torchrun, Ray and vLLM, mpirun --tag-output; and srun --label, which comes first on its line.
_TAG = re.compile(
    r".{0,80}?((?:(?:\[(?:rank|default)\d++\]|\([\w.:-]++ pid=\d++[^()]*+\)|\[\d++,\d++\](?=<std))[: ]*+)++)"
    r"| *+(\d{1,5}): "
)
# Never the first line of a dump, which is all that some loggers tag.
_INSIDE_A_DUMP = (re.compile(r"\.globl"), re.compile("module attributes"))
_MAX_TAG_CHARS = 300
_MIN_LINES = 10  # of one rank; fewer, and the tag is a line's number


def _tag(line: str) -> str | None:
    found = _TAG.match(line)
    return found and (found[1] or found[2]).rstrip(": ")


def _ranks_with_dumps(block: str) -> list[str]:
    starts = (
        block.rfind("\n", 0, found.start()) + 1 for word in _INSIDE_A_DUMP for found in word.finditer(block)
    )
    return [
        tag for tag in dict.fromkeys(_tag(block[start : start + _MAX_TAG_CHARS]) for start in starts) if tag
    ]


def by_rank(blocks: Iterable[str], file: str) -> Iterator[dict[int, str]]:
    """Each block as every rank wrote it. The lines of the others are empty, so that all keep their numbers.

    Until a second rank shows, lines with no tag go with the first: its MLIR can bypass the tagging.
    """
    ranks: dict[str | None, int] = {}
    for block, following in pairwise(chain([""], blocks, [""])):
        if new := [tag for tag in _ranks_with_dumps(following) if tag not in ranks]:
            counts = Counter(map(_tag, (block + following).split("\n")))
            for tag in new:
                if counts[tag] >= _MIN_LINES:
                    ranks[tag] = len(ranks)
            if len(ranks) > MAX_RANKS:
                raise InputError(f"a log is limited to {MAX_RANKS} ranks; split it by their tags", file)
        yield _parted(block, ranks) if ranks else {0: block}


def _parted(block: str, ranks: dict[str | None, int]) -> dict[int, str]:
    lines = block.split("\n")
    owners = {None: 0} | ranks if len(ranks) == 1 else ranks
    parts: dict[int, list[str]] = {rank: [] for rank in (-1, *ranks.values())}
    reached = dict.fromkeys(parts, 0)
    for number, line in enumerate(lines):
        rank = owners.get(_tag(line), -1)
        parts[rank] += ("\n" * (number - reached[rank]), line)
        reached[rank] = number
    return {rank: "".join(own) + "\n" * (len(lines) - 1 - reached[rank]) for rank, own in parts.items()}
