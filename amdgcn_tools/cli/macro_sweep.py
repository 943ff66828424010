"""`amdgcn tune` on a source file: a build for each choice of its macros, each with its own launch."""

from __future__ import annotations

import argparse
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product as combinations
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from amdgcn_tools.cli import options
from amdgcn_tools.errors import AmdgcnError, InputError, UsageError
from amdgcn_tools.inputs import ReadOptions
from amdgcn_tools.inputs.compiling.compiler import CompileError, jobs_of_source
from amdgcn_tools.inputs.compiling.read import compile_all, functions_in
from amdgcn_tools.inputs.formats import is_database
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given, parse_grid, parse_workgroup_size
from amdgcn_tools.launch.sizes import sizes
from amdgcn_tools.model import Function
from amdgcn_tools.names import spellings
from amdgcn_tools.products import Product
from amdgcn_tools.reading import Options, kernels_of

Settings = Mapping[str, str]


class Sweep(Struct, frozen=True):
    kernels: Mapping[str, list[tuple[Settings, Kernel]]]  # by name, without template arguments
    failures: tuple[tuple[Settings, str], ...]  # those that do not compile, and why
    refusals: tuple[tuple[Settings, str], ...]  # those that cannot be launched as given


def add_source_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a source file", "Sizes and arguments may be expressions over macros.")
    group.add_argument("--grid", metavar="X[,Y[,Z]]", help="workgroups, such as 'cdiv(N,TILE),N/TILE'")
    group.add_argument("--workgroup-size", metavar="X[,Y[,Z]]", help="threads per workgroup")
    group.add_argument("--lds", metavar="BYTES", help="dynamic LDS per workgroup")
    group.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="NAME=N",
        help="a scalar argument, by name or by place from 0",
    )
    options.add_compiler_options(group)


def has_source_options(args: argparse.Namespace) -> bool:
    return any((args.grid, args.workgroup_size, args.lds, args.arg, args.include, args.macros, args.compiler))


def as_flags(settings: Settings) -> str:
    return shlex.join(f"-D{name}={value}" for name, value in settings.items())


def _numbers(macros: Mapping[str, str]) -> dict[str, int]:
    found = {}
    for name, value in macros.items():
        with suppress(ValueError):
            found[name] = int(value, 0)
    return found


def _given(args: argparse.Namespace, macros: Mapping[str, str], product: Product) -> Given | str:
    """Words, if these macros give no launch."""
    names = _numbers(macros)

    def one(text: str) -> int:
        if len(values := sizes(text, names)) != 1:
            raise UsageError(f"'{text}' has several values; give one")
        return values[0]

    def argument(text: str) -> int | float:
        with suppress(ValueError):
            return float(text) if "." in text else one(text)
        return one(text)

    try:
        grid, shape = sizes(args.grid, names), args.workgroup_size
        threads = shape if shape in (None, "max") else sizes(shape, names)
        lds_bytes = args.lds and one(args.lds)
        arguments = {name: argument(text) for name, _, text in (each.partition("=") for each in args.arg)}
    except ArithmeticError as error:
        return f"its sizes cannot be worked out: {error}"
    if min(*grid, *(threads if isinstance(threads, tuple) else ()), (lds_bytes or 0) + 1) < 1:
        return "one of its sizes is below 1"
    return Given(
        lds_bytes, threads and parse_workgroup_size(threads), arguments, parse_grid(grid), product.name
    )


def _named(kernels: Sequence[Kernel]) -> Iterator[tuple[str, Kernel]]:
    """A macro may be a template's argument, so builds are matched by the bare name and the order."""

    def stem(function: Function) -> str:
        return spellings(function.name, function.demangled_name)[0].partition("<")[0]

    counts, seen = Counter(stem(each.function) for each in kernels), Counter[str]()
    for kernel in kernels:
        seen[name := stem(kernel.function)] += 1
        yield f"{name} #{seen[name]}" if counts[name] > 1 else name, kernel


def _check_usage(args: argparse.Namespace, file: str) -> None:
    if is_database(file):
        raise UsageError("tune takes one source; name it, and give its flags with --compiler", file)
    if not args.set:
        raise UsageError("give the values of a macro to try, such as --set TILE=16,32", file)
    if args.grid is None:
        raise UsageError(
            "give its launch, such as --grid 'N/TILE,N/TILE' --workgroup-size TILE,TILE -D N=4096", file
        )


def _check_effect(file: str, name: str, builds: Sequence[tuple[Settings, object]]) -> None:
    """A misspelt macro would give a ranking of equals."""
    others = [(str({**settings, name: ""}), build) for settings, build in builds]
    is_idle = len(set(others)) == len(dict(others)) < len(others)
    if is_idle and name not in Path(file).read_text(errors="replace"):
        raise UsageError(f"the macro {name} changes neither its code nor its launch; check --set", file)


def sweep_macros(
    args: argparse.Namespace, file: str, values: Mapping[str, Sequence[str]], product: Product
) -> Sweep:
    _check_usage(args, file)
    fixed = {
        name: value if equals else "1"
        for name, equals, value in (each.partition("=") for each in args.macros)
    }
    every = [
        dict(zip(values, own, strict=True)) for own in combinations(*map(dict.fromkeys, values.values()))
    ]
    launches = [_given(args, fixed | settings, product) for settings in every]
    read = ReadOptions(product.target, tuple(args.include), compiler=args.compiler)
    macros = (tuple(f"{name}={value}" for name, value in (fixed | settings).items()) for settings in every)
    builds = compile_all([jobs_of_source(file, replace(read, macros=own))[0] for own in macros])
    errors = [build for build in builds if isinstance(build, AmdgcnError)]
    for error in errors:
        if len(errors) == len(builds) or not isinstance(error, CompileError):
            raise error
    kernels: dict[str, list[tuple[Settings, Kernel]]] = {}
    failures, refusals, outcomes = [], [], []
    for settings, given, build in zip(every, launches, builds, strict=True):
        if isinstance(build, AmdgcnError):
            failures.append((settings, build.message))
        elif isinstance(given, str):
            refusals.append((settings, given))
        else:
            outcomes.append((settings, (build, str(given))))
            found = list(kernels_of(functions_in(build, read), Options(read, args.kernel, given)))
            refusals += [(settings, each.message) for each in found if isinstance(each, AmdgcnError)]
            for name, kernel in _named(
                [each for each in found if isinstance(each, Kernel) and each.function.is_kernel]
            ):
                kernels.setdefault(name, []).append((settings, kernel))
    if not kernels:
        raise InputError(
            refusals[0][1] if refusals else "it has no such kernel; check the file and --kernel", file
        )
    for name in values:
        _check_effect(file, name, outcomes)
    return Sweep(kernels, tuple(failures), tuple(refusals))
