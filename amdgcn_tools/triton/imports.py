"""Patches a module once the program has imported it, so that we import nothing that it does not use."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType


class _Finder:
    def __init__(self, name: str, patch: Callable[[], object]) -> None:
        self._name, self._patch, self._is_finding = name, patch, False

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != self._name or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec = find_spec(name)
        finally:
            self._is_finding = False
        if spec and spec.loader and spec.origin:  # a mere folder of that name has no origin
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                self._patch()

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


@contextmanager
def when_imported(name: str, patch: Callable[[], object]) -> Iterator[None]:
    """Call `patch` now if the module is there, and else as soon as it is imported in the block."""
    finder = _Finder(name, patch)
    if name in sys.modules:
        patch()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
