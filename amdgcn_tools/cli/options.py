"""The options that every command that reads kernels takes."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from amdgcn_tools.cli.launches import Labels, with_launches
from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.settings_file import find_settings_file
from amdgcn_tools.inputs import ReadOptions
from amdgcn_tools.launch.given import LAUNCH_KEYS, Given
from amdgcn_tools.products import PRODUCTS
from amdgcn_tools.reading import Options
from amdgcn_tools.targets import processor_name, target_features


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}|0x[0-9a-fA-F]{1,8}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 0 or more")
    return int(text, 16 if text.startswith("0x") else 10)


def _parsed(key: str, text: str) -> Any:
    try:
        return LAUNCH_KEYS[key](text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(error.message) from None


def target_name(text: str) -> str:
    if (name := processor_name(text)) is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a GPU name such as gfx942")
    return ":".join([name, *target_features(text)])


def assignment(text: str) -> tuple[str, int]:
    name, _, value = text.partition("=")
    try:
        return name, int(value, 0)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=NUMBER") from None


def add_paths(parser: argparse.ArgumentParser, nargs: str = "+") -> None:
    parser.add_argument(
        "paths",
        nargs=nargs,
        metavar="PATH",
        help="assembly, a source file, a log, a code object, a directory, or - for stdin",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_compiler_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "-I",
        dest="include",
        action="append",
        default=[],
        metavar="DIR",
        help="where includes and sources are",
    )
    group.add_argument(
        "-D",
        dest="macros",
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="a macro of a source file",
    )
    group.add_argument(
        "--compiler", metavar="COMMAND", help="what compiles a source file; default: hipcc or clang"
    )


def add_input_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    group.add_argument(
        "--kernel",
        action="append",
        metavar="GLOB",
        help="only the kernels whose name matches; may be repeated",
    )
    group.add_argument(
        "--target",
        type=target_name,
        metavar="GFX",
        help="the GPU to compile for, or for input that names none",
    )
    group.add_argument("--lds", type=count, metavar="BYTES", help="dynamic LDS per workgroup")
    group.add_argument(
        "--workgroup-size",
        type=partial(_parsed, "workgroup_size"),
        metavar="X[,Y[,Z]]",
        help="threads per workgroup; max is each kernel's declared bound",
    )
    group.add_argument(
        "--grid", type=partial(_parsed, "grid"), metavar="X[,Y[,Z]]", help="workgroups of the launch"
    )
    group.add_argument(
        "--gpu", type=partial(_parsed, "gpu"), metavar="NAME", help="the product, such as MI300X"
    )
    group.add_argument(
        "--arg",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=N",
        help="a scalar kernel argument, by name or by place from 0",
    )
    group.add_argument(
        "--launches",
        action="append",
        default=[],
        metavar="FILE",
        help="more launches than the nearest amdgcn.toml has: such a file, or rocprofv3's kernel_trace.csv",
    )
    add_compiler_options(group)
    group.add_argument(
        "--defsym", type=assignment, action="append", default=[], metavar="NAME=N", help="an assembler symbol"
    )
    group.add_argument("--no-cache", action="store_true", help="neither use nor keep results on disk")


def flag_options(args: argparse.Namespace) -> Options:
    """What the flags alone say."""
    target = args.target or (PRODUCTS[args.gpu].target if args.gpu else "")
    read = ReadOptions(
        processor_name(target),
        tuple(args.include),
        dict(args.defsym),
        target_features=target_features(target),
        compiler=args.compiler,
        macros=tuple(args.macros),
    )
    given = Given(args.lds, args.workgroup_size, dict(args.arg), args.grid, args.gpu)
    return Options(read, args.kernel, given, uses_cache=not args.no_cache)


def input_options(
    args: argparse.Namespace, paths: Sequence[str] = (), more_launches: Sequence[str] = ()
) -> Options:
    """With the launches that files describe. `paths` is for a command that has more than `args.paths`."""
    chosen = flag_options(args)
    files = [find_settings_file(), *more_launches, *args.launches]
    return with_launches(chosen, files, Labels(paths or args.paths, chosen.read))
