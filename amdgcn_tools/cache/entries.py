"""A kernel's entry in the JSON report, which the commands and the Python API take from one another."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from functools import partial

from amdgcn_tools.cache import kept
from amdgcn_tools.gate.report import function_json
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options


def json_entry(sections: Sequence[str] | None, kernel: Kernel) -> tuple[bool, str]:
    return kernel.function.is_kernel, json.dumps(function_json(kernel, sections))


def _moved(entry: tuple[bool, str], old_file: str, new_file: str) -> tuple[bool, str] | None:
    """Not if a message names the file too."""
    (is_kernel, text), old, new = entry, json.dumps(old_file), json.dumps(new_file)
    if text.count(json.dumps(os.path.basename(old_file))[1:-1]) != 1 or f'"file": {old}' not in text:
        return None
    return is_kernel, text.replace(f'"file": {old}', f'"file": {new}')


def kept_entry(sections: Sequence[str] | None, options: Options) -> Callable[[Kernel], tuple[bool, str]]:
    """A copy of a build, such as the old side of a diff, takes the results of the original."""
    return kept(partial(json_entry, sections), options, moved=_moved)
