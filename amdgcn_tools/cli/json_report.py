"""Printing the JSON report, one kernel to a line, as the kernels come."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence

from amdgcn_tools.cache.entries import kept_entry
from amdgcn_tools.cli.batch import Batch, Result
from amdgcn_tools.document.common import error_json
from amdgcn_tools.gate.report import SCHEMA_VERSION
from amdgcn_tools.reading import Options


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
