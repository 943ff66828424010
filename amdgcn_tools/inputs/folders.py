"""Choosing the files of a directory: all that may hold a kernel, and each kernel once."""

from __future__ import annotations

import mmap
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from amdgcn_tools.errors import InputError
from amdgcn_tools.inputs.binaries import Kind, is_binary, kind_of
from amdgcn_tools.inputs.formats import ARCHIVE, HEAD_BYTES, holds_code, is_trace, opens_as_assembly
from amdgcn_tools.inputs.lines import decoded, plain_blocks
from amdgcn_tools.inputs.logs import has_banner

_ASSEMBLY_SUFFIXES = (".amdgcn", ".s", ".S", ".asm", ".rocmasm")
_CODE_OBJECT_SUFFIXES = (".hsaco", ".co")
# What a compiler leaves beside the assembly of the same kernels.
_BUILT_SUFFIXES = (*_CODE_OBJECT_SUFFIXES, "", ".o", ".out", ".so", ".hipfb", ".bc", ".dis", ".dump")
# Programs and documents quote assembly. They are taken only if they open as a compiler's file does.
_QUOTING_SUFFIXES = frozenset({
    ".py", ".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".cu", ".cuh", ".cl", ".hip", ".hipi", ".inc", ".rs",
    ".sh", ".ll", ".llir", ".mlir", ".ttir", ".ttgir", ".glir", ".source", ".md", ".rst", ".html", ".svg",
    ".dot", ".xml", ".json", ".sarif", ".ipynb", ".diff", ".patch",
})  # fmt: skip
OBJECT_SUFFIXES = (".o", ".obj", ".a", ".lib")
_ZIPPED_DATA_SUFFIXES = (".pt", ".pth", ".npz", ".docx", ".xlsx", ".pptx", ".jar")
# What --save-temps appends to the name of a source file.
_SAVED_TEMPORARY = re.compile(r"(?:\.\w+)?-(?:hip-amdgcn-|(host)-\w+-\w+-(?:linux|windows)).*")
_DISASSEMBLED_FUNCTION = re.compile(rb"^[0-9a-f]{16} <(?!L\d++>)(.+)>:", re.MULTILINE)
_DESCRIPTOR_SUFFIX = re.compile(rb"\.kd\0")
_LABEL = re.compile(r"\n *+([\w.$]++):")


def may_hold_gpu_code(path: Path) -> bool:
    """For a file that `is_binary`. One that is damaged or not linked may, and reading it says why."""
    from amdgcn_tools.inputs.containers import builds_in

    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return kind_of(data[:HEAD_BYTES]) is Kind.BUNDLE or any(builds_in(data, str(path)))


def _kpack_entries(path: Path) -> set[tuple[str, str]]:
    """The archive and the source of each build that a file has or points to."""
    from amdgcn_tools.inputs.containers import builds_in

    entries = set()
    with suppress(OSError), path.open("rb") as stream:
        if is_binary(stream.read(HEAD_BYTES)):
            for builds in builds_in(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), str(path)):
                if isinstance(builds, list):
                    entries |= {(os.path.realpath(each.kpack or path), each.member) for each in builds}
    return entries


def without_reached_kpacks(files: list[Path]) -> list[Path]:
    """An installation has libraries and the archives that they point to. Its kernels count once."""
    archives = {path for path in files if path.suffix == ".kpack"}
    reached = {each for path in files if archives and path not in archives for each in _kpack_entries(path)}
    return [path for path in files if path not in archives or not set() < _kpack_entries(path) <= reached]


def _has_dump(path: Path) -> bool:
    """For a file that is not lines of text. A rotated log starts with NULs; a progress bar is one line."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"// -----// AMDGCN Dump") >= 0


def _may_hold_kernels(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
        if is_binary(head):
            return may_hold_gpu_code(path)
        if ARCHIVE.match(head):
            return path.suffix not in _ZIPPED_DATA_SUFFIXES
        pieces = decoded(stream, head)
        opening = next(pieces, "")
        if "\0" in opening[:100]:
            return _has_dump(path)
        if is_trace(opening):
            from amdgcn_tools.inputs.traces import is_trace_part

            return not is_trace_part(path)
        if path.suffix in _QUOTING_SUFFIXES:
            return opens_as_assembly(opening)
        blocks = plain_blocks(chain([opening], pieces), str(path))
        return any(has_banner(block) or holds_code(block) for block in blocks)


def _is_worth_reading(path: Path) -> bool:
    saved = _SAVED_TEMPORARY.search(path.name)
    is_foreign = path.name.startswith("._") or (saved and saved[1])  # macOS leaves the first kind
    if path.suffix in (*_ASSEMBLY_SUFFIXES, *_CODE_OBJECT_SUFFIXES) and not is_foreign:
        return path.is_file() or not path.exists()  # a broken link is reported; a pipe would never end
    try:
        return path.is_file() and _may_hold_kernels(path)
    except InputError:
        return _has_dump(path)
    except OSError:
        return True  # reading it again reports the cause


def _kernel_names(data: mmap.mmap) -> set[bytes]:
    """Raises InputError if the file may hide some: it is cut off, an archive, or text of another kind."""
    kind = kind_of(data[:HEAD_BYTES])
    if kind is None and (names := set(_DISASSEMBLED_FUNCTION.findall(data))):
        return names
    if kind in (None, Kind.ARCHIVE):
        raise InputError("its kernels are not listed")
    if kind is Kind.ELF:
        from amdgcn_tools.inputs.elf import Elf
        from amdgcn_tools.inputs.spans import Span

        Elf(Span(data, 0, len(data)))
    ends = (found.start() for found in _DESCRIPTOR_SUFFIX.finditer(data))
    return {name for end in ends if (name := data[data.rfind(b"\0", 0, end) + 1 : end]).isascii()}


def _has_other_kernels(built: Path, assembly: list[Path]) -> bool:
    """Whether a binary or a disassembly may have a kernel that the assembly beside it has not."""
    try:
        with built.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            names = _kernel_names(data)
        for path in assembly if names else ():
            with path.open("rb") as stream:
                for block in plain_blocks(decoded(stream), str(path)):
                    names -= {label.encode() for label in _LABEL.findall("\n" + block)}
    except (OSError, ValueError, InputError):  # an empty file cannot be mapped
        return True
    return bool(names)


def _in_folder(folder: str, names: list[str]) -> Iterator[tuple[Path, bool]]:
    """Each file with kernels, and whether assembly beside it has the same ones."""
    paths = [path for name in sorted(names) if _is_worth_reading(path := Path(folder, name))]
    assembly: dict[str, list[Path]] = {}
    for path in paths:
        if path.suffix in _ASSEMBLY_SUFFIXES:
            for stem in {path.stem, _SAVED_TEMPORARY.sub("", path.stem)}:
                assembly.setdefault(stem, []).append(path)
    for path in paths:
        twins = assembly.get(_SAVED_TEMPORARY.sub("", path.name)) or assembly.get(path.stem)
        yield path, bool(twins and path.suffix in _BUILT_SUFFIXES and not _has_other_kernels(path, twins))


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


def _code_digests(path: Path) -> set[bytes]:
    """One for each code object in a binary. Empty for text, and for a file that reading will complain of."""
    from hashlib import sha256

    from amdgcn_tools.inputs.containers import builds_in

    digests = set()
    with suppress(OSError, InputError), path.open("rb") as stream:
        if is_binary(stream.read(HEAD_BYTES)):
            for builds in builds_in(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), str(path)):
                if isinstance(builds, InputError):
                    return set()
                digests |= {sha256(build.load().copy()).digest() for build in builds}
            return digests
    return set()


def _without_linked_copies(files: list[Path], built: list[Path]) -> list[Path]:
    """A build folder has the same code objects in its objects, and in all that is linked from them.

    The objects are kept, as their names tell the source. An installation has none, and is not unpacked.
    """
    if not any(path.suffix in OBJECT_SUFFIXES for path in (*files, *built)):
        return files
    digests = {path: _code_digests(path) for path in (*files, *built)}
    holders = Counter(digest for own in digests.values() for digest in own)
    copies = set()
    for path in sorted(files, key=lambda path: (path.suffix in (".o", ".obj"), -len(digests[path]))):
        if digests[path] and all(holders[digest] > 1 for digest in digests[path]):
            holders.subtract(digests[path])
            copies.add(path)
    return [path for path in files if path not in copies]


def _walk(root: str) -> Iterator[tuple[Path, bool]]:
    # A folder that cannot be listed is passed on as a file, so that reading it reports the cause.
    failures: list[OSError] = []
    seen = set()
    for folder, folders, names in os.walk(root, onerror=failures.append, followlinks=True):
        status = os.stat(folder)
        if (status.st_dev, status.st_ino) in seen:  # through another link
            folders.clear()
            continue
        seen.add((status.st_dev, status.st_ino))
        # Triton writes each file in a `tmp.` folder first, and leaves that behind if it is killed.
        folders[:] = sorted(name for name in folders if name != ".git" and not name.startswith("tmp.pid_"))
        yield from _in_folder(folder, names)
    yield from ((Path(error.filename), False) for error in failures)


def has_several_files(root: str) -> bool:
    return len([*islice((path for path, has_assembly in _walk(root) if not has_assembly), 2)]) > 1


def _without_traced_code_objects(files: list[Path]) -> list[Path]:
    """rocprofv3 saves all that were loaded beside a trace, the runtime's too. The trace reads its own."""
    outputs = {path.parent.parent for path in files if path.match("ui_output_*/code.json")}
    return [
        path
        for path in files
        if not (path.match("*_code_object_id_*.out") and outputs.intersection(path.parents[:2]))
    ]


def files_in(root: str) -> list[str]:
    files: list[Path] = []
    built: list[Path] = []
    for path, has_assembly in _walk(root):
        (built if has_assembly else files).append(path)
    if not files:
        raise InputError("this directory has no assembly, code object or Triton dump; check the path", root)
    files = _without_traced_code_objects(files)
    files = list(_without_copies(without_reached_kpacks(files), built))
    return [str(path) for path in _without_linked_copies(files, built)]
