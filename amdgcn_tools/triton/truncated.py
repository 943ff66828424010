"""Keeps a stop from costing the user a file.

In `with open("model.pkl", "wb") as file: pickle.dump(result, file)` the old model is gone before the result
is read. So a file is copied before the program truncates it, and put back if it is still open at a stop.
"""

from __future__ import annotations

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO, Any

_copies: dict[str, IO[bytes]] = {}  # by the real path of the file
_keepers: list[None] = []  # an audit hook cannot be removed, so it works only while this has an item


def _open_paths() -> set[str]:
    folder = "/proc/self/fd"  # Triton runs only on Linux
    return {os.path.realpath(f"{folder}/{number}") for number in os.listdir(folder)}


def forget(keep: frozenset[str] | set[str] = frozenset()) -> None:
    for path in _copies.keys() - keep:
        _copies.pop(path).close()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _keepers or not arguments[2] & os.O_TRUNC or isinstance(arguments[0], int):
        return
    with suppress(OSError):
        path = os.path.realpath(os.fsdecode(arguments[0]))
        found = os.stat(path)
        if stat.S_ISREG(found.st_mode) and found.st_size:
            forget(keep=_open_paths() - {path})
            with open(path, "rb") as old:
                copy = TemporaryFile()  # noqa: SIM115 (`forget` closes it)
                shutil.copyfileobj(old, copy)
                _copies[path] = copy


@cache
def _install_hook() -> None:
    sys.addaudithook(_audit)


@contextmanager
def keeping_copies() -> Iterator[None]:
    _install_hook()
    _keepers.append(None)
    try:
        yield
    finally:
        _keepers.pop()
        if not _keepers:
            forget()


def restore_open_files() -> list[str]:
    """Each gets a new inode, so that what the program has yet to flush goes to the truncated one."""
    paths = sorted(_copies.keys() & _open_paths()) if _copies else []
    for path in paths:
        with NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as draft:
            _copies[path].seek(0)
            shutil.copyfileobj(_copies[path], draft)
        shutil.copymode(path, draft.name)
        os.replace(draft.name, path)
    forget()
    return paths
