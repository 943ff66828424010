"""Keeps the results of each kernel on disk, so that after a build only the changed kernels are analysed.

The input is always read, and the key is made of the kernel as it was read. So whatever the readers depend
on (side files, includes, traces, LLVM's programs) is in the key by its effect, and needs no list.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options

Result = TypeVar("Result")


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


@dataclass(frozen=True)
class _Kept(Generic[Result]):
    view: Callable[[Kernel], Result]
    folder: Path
    records: Sequence[type]
    source_folders: Sequence[str] | None  # None if the result shows no source and is not for a terminal

    def _surroundings(self, kernel: Kernel) -> object:
        from amdgcn_tools.cli.cache.keys import surroundings

        return None if self.source_folders is None else surroundings(kernel, self.source_folders)

    def __call__(self, kernel: Kernel) -> Result:
        from amdgcn_tools.cli.cache import keys, records, store

        try:
            around = self._surroundings(kernel)
            key = keys.key_of(kernel, self.view, around)
        except (OSError, *records.UNENCODABLE):
            return self.view(kernel)
        if (data := store.load(self.folder, key)) is not None:
            with suppress(*records.UNDECODABLE):
                found: Result = records.decoded(data, self.records)
                return found
        result = self.view(kernel)
        with suppress(OSError, *records.UNENCODABLE):
            # What was edited during the analysis may have gone into the result, and is not in the key.
            if keys.program().is_unchanged() and self._surroundings(kernel) == around:
                store.save(self.folder, key, records.encoded(result, self.records))
        return result


def kept(
    view: Callable[[Kernel], Result], options: Options, *records: type, is_screen: bool = False
) -> Callable[[Kernel], Result]:
    """`view`, but it runs only where the cache lacks its result.

    `view` is a function of a module, or a `partial` of one, and depends only on its arguments. A screen may
    also depend on the terminal, the current folder and the kernel's source files. `records` are the
    dataclasses and named tuples in the result.
    """
    # Resources alone are worked out faster than they are looked up.
    if not (options.uses_cache and options.read.needs_code and (folder := cache_folder())):
        return view
    return _Kept(view, folder, records, options.read.include_folders if is_screen else None)
