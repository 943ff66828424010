"""A digest of all that a result depends on: the kernel, what is asked of it, and this program.

Records go in whole, so a field that is added to one is in the key with no change here.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from hashlib import sha256
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

import msgspec

from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.inputs.sources import SourceFiles
from amdgcn_tools.isa.control import Flow, flow
from amdgcn_tools.kernel import Kernel, question
from amdgcn_tools.model import BuildFacts, Function
from amdgcn_tools.show.console import console
from amdgcn_tools.started import STARTED_NS

_PACKAGES = ("amdgcn_tools", "amdgcn_tools.grammars")  # in a checkout, the second is beside the first
# Those that read a kernel, or compute or format a result.
_LIBRARIES = (
    "graphviz", "jinja2", "lark", "markupsafe", "ml_dtypes", "msgpack", "msgspec", "networkx", "numpy",
    "pygraphviz", "pyyaml", "rich", "webencodings", "zstandard",
)  # fmt: skip


def _plain(value: object) -> object:
    """Raises TypeError for what may have state that cannot be seen, such as a closure."""
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, FunctionType) and "<" not in value.__qualname__:
        return value.__module__, value.__qualname__
    if isinstance(value, AmdgcnError):
        return type(value).__name__, vars(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be part of a key")


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_plain)


def _digest(*values: object) -> bytes:
    return sha256(_ENCODER.encode(values)).digest()


def _stamps(files: Iterable[str]) -> list[int]:
    """When each was last changed. Windows gives the time of creation as `st_ctime`."""
    return [max(each.st_ctime_ns, each.st_mtime_ns) for each in map(os.stat, files)]


class Program(NamedTuple):
    """Our own files count by their content, as an edit or a git checkout leaves the version as it was."""

    digest: bytes
    files: Sequence[str]
    stamps: Sequence[int]

    def is_unchanged(self) -> bool:
        """Since the package was imported. If not, the code that runs may differ from that of `digest`."""
        running = range(STARTED_NS, time.time_ns())
        return _stamps(self.files) == self.stamps and not any(each in running for each in self.stamps)


@cache
def program() -> Program:
    names: dict[str, str] = {}
    for root in (each for name in _PACKAGES for each in import_module(name).__path__):
        for folder, _, files in os.walk(root):
            if os.path.basename(folder) != "__pycache__":
                paths = (os.path.join(folder, each) for each in files if not each.startswith("."))
                names |= {path: path.removeprefix(root) for path in paths}
    if not names:
        raise FileNotFoundError("the package is not in a folder, so its files cannot be compared")
    files = sorted(names)
    stamps = _stamps(files)
    contents = [(names[file], Path(file).read_bytes()) for file in files]
    versions = [[each.version for each in distributions(name=name)] for name in _LIBRARIES]
    return Program(_digest(sys.version, sys.platform, versions, contents), files, stamps)


def _own_digest(function: Function) -> bytes:
    """Without its path, and without the functions that it can call, which may call it in turn."""
    code = function.instructions
    rest = [
        getattr(function, name)
        for name in function.__struct_fields__
        if name not in ("file", "callables", "instructions")
    ]
    encoded = {op: _ENCODER.encode(op) for op in {item.op for item in code}}
    # A source line is a tuple, and its callers are not among its items.
    return _digest(rest, [(encoded[item.op], item[1:], item.source and item.source.callers) for item in code])


_callee_digest = lru_cache(maxsize=256)(_own_digest)  # the kernels of a library share its device functions


def _may_call(function: Function) -> bool:
    return bool(function.positions(lambda name: flow(name) in (Flow.CALL, Flow.INDIRECT)))


def _callables(function: Function) -> object:
    """A kernel that calls nothing stays the same when another function of its file is edited."""
    if function.callables is None:
        return None
    may_call = _may_call(function)
    return {
        name: _callee_digest(each) if may_call else bool(each.instructions)
        for name, each in function.callables.items()
    }


def _cited_files(function: Function) -> set[str]:
    sources = {id(item.source): item.source for item in function.instructions}  # equal ones differ in callers
    return {frame.file for each in sources.values() if each for frame in (each, *each.callers)}


class Outline(NamedTuple):
    """Enough of a kernel to look up its results."""

    digest: bytes  # of its code, callees and launches
    name: str
    demangled_name: str | None
    target: str | None
    is_kernel: bool
    file: str
    compiled_by: str | None
    cited_files: list[str]  # by it and by its callees
    has_own_lines: bool  # it or a callee cites no source, so that its assembly stands in for that


@question
def outline_of(kernel: Kernel) -> Outline:
    """Raises one of `records.UNENCODABLE` if some part of the kernel cannot be in a key."""
    own = kernel.function
    cited = [_cited_files(each.function) for each in (kernel, *kernel.callees().entered)]
    digest = _digest(_own_digest(own), _callables(own), kernel.launches)
    names = own.name, own.demangled_name, own.target
    files = sorted(set[str]().union(*cited))
    return Outline(digest, *names, own.is_kernel, own.file, own.build.compiled_by, files, not all(cited))


def sources(kernel: Outline, folders: Sequence[str], files: Sequence[str]) -> bytes:
    """What a view can learn of these source files."""
    function = Function(kernel.name, kernel.file, 0, (), {}, build=BuildFacts(compiled_by=kernel.compiled_by))
    return _digest(files, list(map(SourceFiles(function, folders).state, files)))


def terminal() -> object:
    """What a screen depends on besides the kernel and its sources."""
    own = console()
    colours = own.color_system, own.no_color, own.is_terminal, own.legacy_windows
    return own.width, own.encoding, colours, os.getcwd()


def key_of(*values: object) -> bytes:
    return _digest(program().digest, values)
