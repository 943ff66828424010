"""`amdgcn report --html FILE`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import write_or_print
from amdgcn_tools.reading import Options
from amdgcn_tools.views.page import kernel_section, page
from amdgcn_tools.views.page.table import page_query


def write_html(file: str, paths: Sequence[str], options: Options, sort: str | None) -> int:
    """A bad input is named on the page too. With no kernel at all, `file` is left as it is."""
    query = page_query(sort)
    batch = Batch(paths, options, partial(kernel_section, options.read.include_folders, query))
    if sections := list(batch):
        write_or_print(file, page(sections, list(batch.errors.values()), query))
    return batch.status
