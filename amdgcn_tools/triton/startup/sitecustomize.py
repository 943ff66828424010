"""Patches Triton and torch as soon as the program has imported them, in each of its Python processes."""

from __future__ import annotations

import os
import sys
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

_FOLDER = Path(__file__).parent


def _load(name: str, folders: list[str]) -> None:
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def _patch(name: str) -> None:
    getattr(import_module("amdgcn_tools.triton.program"), f"patch_{name}")()


if __name__ == "sitecustomize":
    sys.path[:] = [each for each in sys.path if os.path.abspath(each) != str(_FOLDER)]
    # Our package is loaded by its path: the program's environment may not have it, or have another version.
    _load("amdgcn_tools", [str(_FOLDER.parents[2])])
    _hooks = [  # they last as long as the process
        import_module("amdgcn_tools.triton.imports").when_imported(name, partial(_patch, name))
        for name in ("torch", "triton")
    ]
    for _hook in _hooks:
        _hook.__enter__()
    _load("sitecustomize", sys.path)  # the one that this file hides
