"""Keeps the results of each kernel on disk, so that after a build only the changed kernels are analysed.

A result's key is made of the kernel as it was read. So whatever the readers depend on (side files, includes,
traces, LLVM's programs) is in the key by its effect. Where all of that is known without reading, `files`
saves the reading too.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Generic, Literal, NoReturn, TypeAlias, TypeVar

from msgspec import Struct

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options

if TYPE_CHECKING:
    from amdgcn_tools.cache.keys import Outline

Result = TypeVar("Result")
Form: TypeAlias = Literal["data", "screen", "page"]
# From a result, its old path and a new one: the same kernel's result there, or None if that is in doubt.
Moved: TypeAlias = Callable[[Result, str, str], Result | None]


def cache_folder() -> Path | None:
    """None if the environment switches the cache off."""
    if os.environ.get("AMDGCN_NO_CACHE", "") not in ("", "0"):
        return None
    if named := os.environ.get("AMDGCN_CACHE_DIR"):
        return Path(os.path.expanduser(named))
    from platformdirs import user_cache_path

    try:
        folder = user_cache_path("amdgcn-tools", appauthor=False)
    except RuntimeError:  # the user has no home folder, as in some containers
        return None
    return folder if folder.is_absolute() else None


class MissError(Exception):
    """A view needs more of an `Unread` kernel than the cache has."""


class Unread:
    """Stands in for a kernel of an unchanged file, and for its function. Only its names are at hand."""

    def __init__(self, outline: Outline) -> None:
        self.outline, self.function = outline, self
        self.name, self.target, self.file = outline.name, outline.target, outline.file

    def __getattr__(self, name: str) -> NoReturn:
        raise MissError(name)


class _Kept(Struct, Generic[Result], frozen=True, dict=True):
    view: Callable[[Kernel], Result]
    folder: Path
    records: Sequence[type]
    form: Form
    source_folders: Sequence[str]
    moved: Moved[Result] | None

    @cached_property
    def _view_key(self) -> bytes:
        """Once, as a view may hold the rules of thousands of kernels."""
        from amdgcn_tools.cache import keys

        return keys.key_of(self.view)

    def _key(self, kernel: Kernel | Unread) -> bytes:
        from amdgcn_tools.cache import keys

        own = kernel.outline if isinstance(kernel, Unread) else keys.outline_of(kernel)
        files = [*own.cited_files, *([own.file] if self.form == "page" and own.has_own_lines else [])]
        return keys.key_of(
            self._view_key,
            own.digest,
            None if self.moved else own.file,
            None if self.form == "data" else keys.sources(own, self.source_folders, files),
            keys.terminal() if self.form == "screen" else None,
        )

    def __call__(self, kernel: Kernel) -> Result:
        from amdgcn_tools.cache import keys, records, store

        try:
            key, file = self._key(kernel), kernel.function.file
        except (OSError, *records.UNENCODABLE):
            return self.view(kernel)
        if (data := store.load(self.folder, key)) is not None:
            with suppress(*records.UNDECODABLE):
                found: Result
                old_file, found = records.decoded(data, self.records)
                if old_file == file:
                    return found
                if self.moved and (changed := self.moved(found, old_file, file)):
                    return changed
        result = self.view(kernel)
        with suppress(OSError, *records.UNENCODABLE):
            # What was edited during the analysis may have gone into the result, and is not in the key.
            if keys.program().is_unchanged() and self._key(kernel) == key:
                store.save(self.folder, key, records.encoded([file, result], self.records))
        return result


def kept(
    view: Callable[[Kernel], Result],
    options: Options,
    *records: type,
    is_screen: bool = False,
    is_page: bool = False,
    moved: Moved[Result] | None = None,
) -> Callable[[Kernel], Result]:
    """`view`, but it runs only where the cache lacks its result.

    `view` is a function of a module, or a `partial` of one, and depends only on its arguments. A screen may
    also depend on the terminal, the current folder and the kernel's source files, and a page on those files
    and on the text of the assembly. `records` are the classes of the records in the result.
    """
    # Resources alone are worked out faster than they are looked up.
    if not (options.uses_cache and options.read.needs_code and (folder := cache_folder())):
        return view
    form: Form = "screen" if is_screen else "page" if is_page else "data"
    return _Kept(view, folder, records, form, options.read.include_folders, moved)


def folder_of(view: object) -> Path | None:
    """Where a view keeps its results, itself or through one that it was given. None if it keeps none."""
    if isinstance(view, partial):
        return next(filter(None, map(folder_of, view.args)), None)
    return view.folder if isinstance(view, _Kept) else None


def outline_if_kept(view: object, kernel: Kernel) -> Outline | None:
    """Not of a kernel with no code: the program that failed to give it may work the next time."""
    if folder_of(view) and not kernel.function.code_missing:
        from amdgcn_tools.cache import keys, records

        with suppress(*records.UNENCODABLE):
            return keys.outline_of(kernel)
    return None
