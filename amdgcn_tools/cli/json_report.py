"""Printing the JSON report, one kernel to a line, as the kernels come."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from amdgcn_tools.cli.batch import Batch, Result
from amdgcn_tools.cli.cache import kept
from amdgcn_tools.document.common import error_json
from amdgcn_tools.gate.report import SCHEMA_VERSION, function_json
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


def print_json(paths: Sequence[str], options: Options, sections: Sequence[str] | None = None) -> int:
    batch = Batch(paths, options, kept_entry(sections, options), with_functions=True)
    return print_json_entries(batch, batch)


def print_json_entries(entries: Iterable[tuple[bool, str]], batch: Batch[Result]) -> int:
    """Print encoded entries, each marked as a kernel or not, and then the errors of their batch."""
    opening = f'{{"schema": {SCHEMA_VERSION}, "kernels": [\n'
    functions: list[str] = []
    has_kernels = False
    for is_kernel, entry in entries:
        if is_kernel:
            sys.stdout.write((",\n" if has_kernels else opening) + entry)
            has_kernels = True
        else:
            functions.append(entry)
    if has_kernels or functions:
        errors = [error_json(error) for error in batch.errors.values()]
        rest = ",\n".join(functions)
        print(f'{"" if has_kernels else opening}\n], "functions": [{rest}], "errors": {json.dumps(errors)}}}')
    return batch.status
