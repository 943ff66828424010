"""Finding functions, and the facts beside them, in whatever a user has at hand."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import webencodings

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.model import Function, Launch
from amdgcn_tools.parse.assembly import parse_assembly

__all__ = ["ReadOptions", "find_files", "read_file", "read_text"]

_BANNER = "// -----// AMDGCN Dump //----- //"


@dataclass(frozen=True)
class ReadOptions:
    target: str | None = None  # for input that names none
    include_folders: tuple[str, ...] = ()
    symbols: Mapping[str, int] = field(default_factory=dict)
    needs_code: bool = True  # False for a caller that shows only resources and occupancy


def find_files(path: str) -> list[str]:
    """The files to read for one path: itself, or those in a directory. Raises InputError if it has none."""
    if not Path(path).is_dir():
        return [path]
    return sorted(str(file) for file in Path(path).rglob("*") if file.suffix in (".amdgcn", ".s"))


def read_text(text: str, name: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    """As `read_file`, for text that is already in memory."""
    before, *dumps = text.split(_BANNER)
    line = before.count("\n") + 1
    for dump in dumps or [before]:
        code = "".join(dump.partition(".end_amdgpu_metadata")[:2]) if dumps else dump
        try:
            for function in parse_assembly(
                code, name, first_line=line if dumps else 1, target=options.target, symbols=options.symbols
            ):
                yield replace(function, launch=Launch(is_triton=bool(dumps) or name.endswith(".amdgcn")))
        except AmdgcnError as error:
            yield error
        line += dump.count("\n")


def read_file(file: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    """The functions of one file (`-` is standard input), in order. A bad part is an error in its place."""
    try:
        data = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        yield InputError(f"cannot read it: {error.strerror}", file)
        return
    side = Path(file).with_suffix(".json")
    for item in read_text(webencodings.decode(data, "utf-8")[0], file, options):
        if isinstance(item, Function) and side.is_file():
            facts = json.loads(side.read_text())
            configuration = {key: facts[key] for key in ("num_warps", "num_stages", "kpack")}
            ttgir = side.with_suffix(".ttgir")
            shape = (facts["num_warps"] * facts["warp_size"], 1, 1)
            text = ttgir.read_text() if ttgir.is_file() else None
            item = replace(item, launch=Launch(facts["shared"], shape, True, configuration, text))
        yield item
