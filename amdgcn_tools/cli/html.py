"""`--html FILE`, of `amdgcn report` and of `amdgcn run`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from markupsafe import Markup

from amdgcn_tools.cache import kept
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import write_file, write_or_print
from amdgcn_tools.document.figure import Measurement
from amdgcn_tools.errors import AmdgcnError
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.model import BuildFacts, Function
from amdgcn_tools.reading import Options
from amdgcn_tools.views.page import KernelPage, kernel_section, page
from amdgcn_tools.views.page.notes import CheckedRun
from amdgcn_tools.views.page.table import Cell, Facts, Rate, page_query
from amdgcn_tools.views.table import Summary

_RECORDS = (KernelPage, Markup, Facts, Cell, Rate, Summary, Measurement, Function, BuildFacts)


def write_html(file: str, paths: Sequence[str], options: Options, sort: str | None) -> int:
    """A bad input is named on the page too. With no kernel at all, `file` is left as it is."""
    query = page_query(sort)
    view = partial(kernel_section, options.read.include_folders, query)
    batch = Batch(paths, options, kept(view, options, *_RECORDS, is_page=True))
    if sections := list(batch):
        write_or_print(file, page(sections, list(batch.errors.values()), query))
    return batch.status


def write_run_html(
    file: str, runs: Sequence[tuple[Kernel, CheckedRun]], stops: Sequence[str], source_folders: Sequence[str]
) -> None:
    """`stops` says why other launches could not run. With no kernel at all, `file` is left as it is."""
    query = page_query(None)
    if sections := [kernel_section(source_folders, query, kernel, run) for kernel, run in runs]:
        write_file(file, page(sections, [AmdgcnError(each) for each in stops], query))
