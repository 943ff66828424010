"""Text to functions. Whether it is a log shows only when the first dump comes, which can be very late."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import IO

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.inputs.assembly import END_OF_METADATA, read_assembly
from amdgcn_tools.inputs.lines import line_prefix, plain_blocks, without_prefix
from amdgcn_tools.inputs.logs import Dump, Log, has_banner
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.inputs.triton import SideFiles
from amdgcn_tools.limits import MAX_ASSEMBLY_CHARS, MIB
from amdgcn_tools.model import Function

_MAX_BYTES_IN_MEMORY = 16 * MIB


class _Copy:
    """Keeps the text that passes through it, until a dump shows that it is a log."""

    def __init__(self, store: IO[bytes]) -> None:
        self._store = store
        self.size_chars = 0
        self.has_banner = False

    def watch(self, blocks: Iterable[str]) -> Iterator[str]:
        for block in blocks:
            self.has_banner = self.has_banner or has_banner(block)
            self.size_chars += len(block)
            if not self.has_banner and self.size_chars <= MAX_ASSEMBLY_CHARS:
                self._store.write(block.encode(errors="replace"))
            yield block

    def text(self) -> str:
        self._store.seek(0)
        return self._store.read().decode()


def _read_dump(log: Log, dump: Dump, file: str, options: ReadOptions) -> Iterator[Function | AmdgcnError]:
    is_whole = dump.text.endswith(END_OF_METADATA)
    cut_off = InputError("this dump is cut off; capture the whole output of the program", file, dump.line)
    for item in read_assembly(dump.text, file, options, dump.line):
        if isinstance(item, Function):
            yield log.with_launch(item if is_whole else replace(item, problems=(cut_off,)))
        else:
            yield item if is_whole else cut_off


def read_pieces(
    pieces: Iterable[str], file: str, options: ReadOptions, side_files: SideFiles
) -> Iterator[Function | AmdgcnError]:
    """The functions in a text that comes in pieces of any size. A log has many kernels, and no side files."""
    with SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY) as store:
        copy = _Copy(store)
        log = Log(copy.watch(plain_blocks(pieces, file)), file)
        for dump in log.dumps():
            yield from _read_dump(log, dump, file, options)
        if copy.has_banner:
            return
        if copy.size_chars > MAX_ASSEMBLY_CHARS:
            message = f"it has no Triton dump, and assembly is limited to {MAX_ASSEMBLY_CHARS:,} characters"
            raise InputError(f"{message}; split it, or give the code object", file)
        text = copy.text()
    yield from side_files.applied(read_assembly(without_prefix(text, line_prefix(text)), file, options))
