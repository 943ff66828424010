"""Where results and messages go, and the guard that keeps an output from destroying a file."""

from __future__ import annotations

import errno
import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from amdgcn_tools.errors import UsageError
from amdgcn_tools.show.console import console
from amdgcn_tools.show.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

EXIT_OK, EXIT_FAILED, EXIT_UNDECIDED = 0, 1, 2

_INPUT_OPTIONS = ("paths", "input", "old", "new", "rules", "program")
_STREAM = re.compile(r"/dev/std(?:out|err)|/(?:dev|proc/self)/fd/\d+")
_ASSEMBLY, _BASELINE, _RULES, _SIDE_FILE = "assembly", "a stored report", "rules", "Triton's data on a kernel"
# What a file holds, by its suffix; then by how it starts, where None is a format of ours; then by any line.
_SUFFIXES = {
    _ASSEMBLY: ".s .asm .amdgcn .rocmasm .inc .isa",
    "code": ".hsaco .co .o .bc .ll .mlir .py .ipynb .sh .c .cc .cpp .cxx .cl .cu .cuh .h .hh .hpp .inl"
    " .hip .ptx .f .f90 .jl .rs .mojo .glsl .comp .hlsl",
    _RULES: ".toml",
    _SIDE_FILE: ".ttir .ttgir .llir .source",
}
_OPENINGS = {
    r'(?i:<(?:\?xml|!doctype|html|svg))|digraph |%PDF|.PNG\r?\n|## amdgcn |\{[^{]*"runs"': None,
    r'\{\s*"(?:schema|errors|functions|kernels)"\s*:': _BASELINE,
    r'\{(?s:.*)"(?:shared|num_warps|child_paths)"\s*:': _SIDE_FILE,
    r"#!": "code",
    r"(?s:.*)\0": "binary data",  # such as compressed assembly, SPIR-V or a profiler's trace
}
_LINES = {
    r"AMDGCN Dump|\.amd(?:gcn_target|hsa_kernel)|\bs_endpgm|^[ \t]*\.(?:macro|include|long)[ \t]": _ASSEMBLY,
    r"\b(?:[sv]|ds|buffer|global|flat|scratch)_\w++[ \t]++[vsa][\[\d]": _ASSEMBLY,
    r"^[ \t]*(?:require|forbid)[ \t]*=": _RULES,
    r"^[ \t]*(?:#include [<\"]|@triton\.jit|tt\.func |__global__ )": "code",
}


def rendered(*parts: RenderableType) -> str:
    """`parts` as standard output would show them. Worker processes pass such text to their parent."""
    terminal = console()
    with terminal.capture() as capture:
        for part in parts:
            terminal.print(part)
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())


def print_apart(blocks: Iterable[str]) -> None:
    """Print rendered blocks as they come, with an empty line between them."""
    for place, block in enumerate(blocks):
        sys.stdout.write(("\n" if place > 0 else "") + block)


def complain(message: object) -> None:
    """One line on standard error. An error's notes, such as a compiler's own messages, come before it."""
    for line in "\n".join(getattr(message, "__notes__", ())).splitlines():
        print(printable(line.expandtabs()), file=sys.stderr)
    print("amdgcn: " + printable(" ".join(str(message).splitlines())), file=sys.stderr)


class OutputFile(str):
    """The `type` of each option that names a file to write. `guard_outputs` sees it before the work."""

    def files(self) -> list[str]:
        return [] if self == "-" else [self]


class BaselineFile(OutputFile):
    """The one output that may replace a stored report."""


class OutputPrefix(OutputFile):
    """Stands for PREFIX.kernel-N.FORMAT, or for kernel-N.FORMAT in a folder if it is written as one."""

    def file(self, ending: str) -> str:
        is_folder = os.path.basename(self) in ("", os.curdir, os.pardir)
        return os.path.join(self, ending) if is_folder else f"{self}.{ending}"

    def files(self) -> list[str]:
        patterns = [glob.escape(self.file(kind)) + "-[0-9]*.*" for kind in ("kernel", "function")]
        found = [file for pattern in patterns for file in sorted(glob.glob(pattern))]
        return [file for file in found if file.endswith((".dot", ".svg", ".png", ".pdf"))] or [self.file("k")]


@contextmanager
def _writing(path: str | Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"cannot write: {error.strerror}; choose another output path", str(path)) from error


def _is_same(first: str | Path, second: str | Path) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _is_appended(path: str | Path) -> bool:
    """Others write to these too: a pipe or a device, a redirected stream, and the summary of a CI step."""
    if _STREAM.fullmatch(str(path)) or (os.path.exists(path) and not os.path.isfile(path)):
        return True
    shared = ("/dev/stdout", "/dev/stderr", os.environ.get("GITHUB_STEP_SUMMARY"))
    return any(_is_same(path, each) for each in shared if each)


def _held_in(path: str) -> str | None:
    """What a file holds that no output may replace."""
    from amdgcn_tools.inputs.binaries import HEAD_BYTES, is_binary
    from amdgcn_tools.inputs.lines import decoded

    suffixes = {Path(name).suffix.lower() for name in (path, os.path.realpath(path))}
    if held := next((kind for kind, own in _SUFFIXES.items() if suffixes & {*own.split()}), None):
        return held
    with open(path, "rb") as stream:
        if is_binary(stream.read(HEAD_BYTES)):
            return "code"
        stream.seek(0)
        for place, text in enumerate(filter(None, decoded(stream))):
            for pattern, opened in _OPENINGS.items() if place == 0 else ():
                if re.match(pattern, text.lstrip()):
                    return opened
            if held := next((kind for line, kind in _LINES.items() if re.search(line, text, re.M)), None):
                return held
    return None


def _guard(path: str, inputs: Iterable[str], may_replace: str | None) -> None:
    if not path:
        raise UsageError("an output's name is empty; if it comes from a variable, set that")
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError:
        folder = next(each for each in Path(os.path.realpath(path)).parents if each.exists())
        if not os.access(folder, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES)) from None
        mode = 0
    if stat.S_ISDIR(mode) or not os.path.basename(path):
        raise UsageError("cannot write: it is a folder; name a file", path)
    if not stat.S_ISREG(mode):
        return
    if any(_is_same(path, each) for each in inputs):
        cause = "it is an input"
    elif not mode & 0o222 or not (os.access(path, os.W_OK) or _STREAM.fullmatch(path)):
        cause = "it is read-only"
    elif not _is_appended(path) and (held := _held_in(path)) not in (None, may_replace):
        cause = f"it holds {held}"
    else:
        return
    raise UsageError(f"{cause}, so it is not replaced; give the output a name of its own", path)


def guard_outputs(options: Mapping[str, object]) -> None:
    """Refuse each output among a command's options that cannot be written, or that would destroy a file."""
    values = [options.get(name) for name in _INPUT_OPTIONS]
    inputs = [str(each) for own in values if own for each in (own if isinstance(own, list) else [own])]
    replaced: list[str] = []
    for output in (value for value in options.values() if isinstance(value, OutputFile)):
        for file in output.files():
            with _writing(output if not os.path.lexists(file) else file):
                _guard(file, inputs, _BASELINE if isinstance(output, BaselineFile) else None)
            if not isinstance(output, OutputPrefix) and not _is_appended(file):
                if any(_is_same(file, other) for other in replaced):
                    raise UsageError("two outputs would go to this file; give each a name of its own", file)
                replaced.append(file)


def _append(path: str | Path, data: bytes) -> None:
    sys.stdout.flush()
    # A second opening of a redirected stream would have a position of its own, and be written over.
    own = next((number for number in (1, 2) if _is_same(path, f"/dev/fd/{number}")), None)
    with open(own or path, "ab", closefd=own is None) as stream:
        stream.write(data)


def write_file(path: str | Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a failed run leaves the old file whole."""
    if path == "-":
        raise UsageError("this output does not go to standard output; name a file")
    data = content.encode() if isinstance(content, str) else content
    with _writing(path):
        if _is_appended(path):
            _append(path, data)
            return
        destination = Path(os.path.realpath(path))
        destination.parent.mkdir(parents=True, exist_ok=True)
        draft = destination.with_name(f".amdgcn-{os.urandom(8).hex()}.tmp")
        try:
            draft.write_bytes(data)
            if destination.exists():
                draft.chmod(destination.stat().st_mode)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)


def write_or_print(file: str, text: str) -> None:
    """As `write_file`, but `-` is standard output."""
    if file == "-":
        sys.stdout.write(text)
    else:
        write_file(file, text)
