"""A source file or a compilation database, to functions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

from msgspec.structs import replace

from amdgcn_tools.errors import AmdgcnError, InputError
from amdgcn_tools.inputs.assembly import read_lazily
from amdgcn_tools.inputs.compiling.compiler import CALL, Compiled, Job, compile_job, jobs_of_source
from amdgcn_tools.inputs.compiling.database import jobs_of_database
from amdgcn_tools.inputs.formats import has_instructions, is_database
from amdgcn_tools.inputs.items import Deferred, Item, changed
from amdgcn_tools.inputs.options import ReadOptions
from amdgcn_tools.model import Function
from amdgcn_tools.names import short_name


def _attempt(job: Job | AmdgcnError) -> tuple[str, Compiled] | AmdgcnError:
    try:
        return job if isinstance(job, AmdgcnError) else (job.file, compile_job(job))
    except AmdgcnError as error:
        return error


def compile_all(jobs: Sequence[Job | AmdgcnError]) -> list[tuple[str, Compiled] | AmdgcnError]:
    """The threads have ended when this returns, so that workers can be forked."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(pool.map(_attempt, jobs))
    finally:
        pool.shutdown(cancel_futures=True)


def _missing_function(function: Function, names: frozenset[str]) -> str | None:
    """The first of `names` that it calls, itself or through others."""
    reached, callables = [function], function.callables or {}
    for each in reached if names else ():
        for name in (name for item in each.instructions for name in CALL.findall(item.op.text)):
            if name in names:
                return str(name)
            if name in callables and callables[name] not in reached:
                reached.append(callables[name])
    return None


def _as_compiled(compiled: Compiled, function: Function) -> Function:
    """A real build inlines the device library, so a call to it gives other registers and other code."""
    problems = function.problems
    if function.is_kernel and (name := _missing_function(function, compiled.library_calls)):
        message = (
            f"{short_name(function)} calls {name}, so its figures are not those of a real build; "
            "install ROCm's device library (rocm-device-libs) for this compiler"
        )
        problems += (InputError(message, function.file),)
    build = replace(function.build, compiled_by=compiled.compiled_by)
    return replace(function, build=build, problems=problems)


def functions_in(
    result: tuple[str, Compiled] | AmdgcnError, options: ReadOptions
) -> Iterator[Item | Deferred]:
    if isinstance(result, AmdgcnError):
        yield result
        return
    file, compiled = result
    if has_instructions(compiled.assembly):  # a source may have only the host's code
        yield from changed(read_lazily(compiled.assembly, file, options, 1), partial(_as_compiled, compiled))


def read_compiled(file: str, options: ReadOptions) -> Iterator[Item | Deferred]:
    """A source that is built twice to the same code, as for a static and a shared library, counts once."""
    jobs = jobs_of_database(file, options) if is_database(file) else jobs_of_source(file, options)
    results = dict.fromkeys(compile_all(jobs))
    return chain.from_iterable(functions_in(result, options) for result in results)
