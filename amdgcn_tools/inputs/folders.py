"""Choosing the files of a directory, so that each kernel is read once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs.formats import BINARY_MAGICS, ELF_MAGIC
from amdgcn_tools.inputs.lines import decoded, plain_blocks
from amdgcn_tools.inputs.logs import has_banner
from amdgcn_tools.parse.disassembly import SECTION

_ASSEMBLY_SUFFIXES = (".amdgcn", ".s", ".S", ".asm", ".rocmasm")
_CODE_OBJECT_SUFFIXES = (".hsaco", ".co")
# These are taken only if their content says so.
_MAYBE_BINARY = re.compile(r"(?:\.(?:o|out|so|hipfb|\d+))?")
_MAYBE_LOG = ("", ".log", ".txt", ".out", ".dump", ".dis")
_EM_AMDGPU = (224).to_bytes(2, "little")
# What --save-temps appends to the name of a source file.
_SAVED_TEMPORARY = re.compile(r"(?:\.\w+)?-(hip-amdgcn|host)-.*")


def _has_gpu_code(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(64)
        if head.startswith(ELF_MAGIC) and head[18:20] != _EM_AMDGPU:
            import mmap

            from amdgcn_tools.inputs.elf import Elf

            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return Elf(data).section(".hip_fatbin") is not None
        if head.startswith(BINARY_MAGICS):
            return True
        if path.suffix not in _MAYBE_LOG:
            return False
        blocks = plain_blocks(decoded(stream, head), str(path))
        return any(has_banner(block) or (SECTION in block and "elf64-amdgpu" in block) for block in blocks)


def _is_worth_reading(path: Path) -> bool:
    if path.suffix in (*_ASSEMBLY_SUFFIXES, *_CODE_OBJECT_SUFFIXES):
        return path.is_file() or not path.exists()  # a broken link is reported; a pipe would never end
    if not (_MAYBE_BINARY.fullmatch(path.suffix) or path.suffix in _MAYBE_LOG):
        return False
    try:
        return path.is_file() and _has_gpu_code(path)
    except InputError:
        return False
    except OSError:
        return True  # reading it again reports the cause


def _in_folder(folder: str, names: list[str]) -> Iterator[tuple[Path, bool]]:
    """Each file with kernels, and whether assembly beside it has the same ones."""
    paths = [Path(folder, name) for name in sorted(names) if not name.startswith("._")]  # macOS leaves those
    stems = {path.stem for path in paths if path.suffix in _ASSEMBLY_SUFFIXES}
    stems |= {_SAVED_TEMPORARY.sub("", stem) for stem in stems}
    for path in paths:
        saved = _SAVED_TEMPORARY.search(path.name)
        if saved and saved[1] == "host":
            continue
        if _is_worth_reading(path):
            is_built = path.suffix not in (*_ASSEMBLY_SUFFIXES, ".log", ".txt")
            yield path, is_built and not stems.isdisjoint({path.stem, _SAVED_TEMPORARY.sub("", path.name)})


def _without_copies(files: list[Path], built: list[Path]) -> Iterator[Path]:
    """torch.compile copies code objects out of Triton's cache, and a library has links of several names."""
    sizes: dict[int, list[Path]] = {}
    for path in built if any(path.suffix in _CODE_OBJECT_SUFFIXES for path in files) else ():
        if path.exists():
            sizes.setdefault(path.stat().st_size, []).append(path)
    real = {path for path in files if not path.is_symlink()}
    resolved = {path.resolve() for path in real} if len(real) < len(files) else set()
    for path in files:
        if path not in real and Path(os.path.realpath(path)) in resolved:
            continue
        if path.suffix in _CODE_OBJECT_SUFFIXES and path.exists():
            from filecmp import cmp

            if any(cmp(path, other, shallow=False) for other in sizes.get(path.stat().st_size, ())):
                continue
        yield path


def _walk(root: str) -> Iterator[tuple[Path, bool]]:
    # A folder that cannot be listed is passed on as a file, so that reading it reports the cause.
    failures: list[OSError] = []
    for folder, folders, names in os.walk(root, onerror=failures.append):
        # Triton writes each file in a `tmp.` folder first, and leaves that behind if it is killed.
        folders[:] = sorted(name for name in folders if name != ".git" and not name.startswith("tmp.pid_"))
        yield from _in_folder(folder, names)
    yield from ((Path(error.filename), False) for error in failures)


def has_several_files(root: str) -> bool:
    return len([*islice((path for path, has_assembly in _walk(root) if not has_assembly), 2)]) > 1


def files_in(root: str) -> list[str]:
    files: list[Path] = []
    built: list[Path] = []
    for path, has_assembly in _walk(root):
        (built if has_assembly else files).append(path)
    if not files:
        raise InputError("this directory has no assembly, code object or Triton dump; check the path", root)
    return [str(path) for path in _without_copies(files, built)]
