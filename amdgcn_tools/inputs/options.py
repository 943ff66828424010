"""What a caller can tell the readers."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from msgspec import Struct


class ReadOptions(Struct, frozen=True):
    target: str | None = None  # for input that names none
    include_folders: tuple[str, ...] = ()
    symbols: Mapping[str, int] = {}
    needs_code: bool = True  # False for a caller that shows only resources and occupancy
    target_features: tuple[str, ...] = ()  # such as xnack-, to choose among the builds in a library
    # By symbol and C++ name. A reader may leave out the functions that this rejects, to save the work.
    selects: Callable[[str, str | None], bool] | None = None
    compiler: str | None = None  # the command that compiles a named source file, with its flags
    macros: tuple[str, ...] = ()  # for that compiler, each as NAME or NAME=VALUE
    is_glance: bool = False  # with `needs_code` off: take a code object's resources as it declares them
