"""Run machine code on the CPU, and look for accesses out of bounds, races, missing waits and hangs.

  amdgcn run --target gfx942 softmax.py --rows 64
  amdgcn run scale.s --kernel scale --grid 4 --arg x=x.npy --arg 'y=f32[1024]' --arg n=1024 --save out

The first runs every launch of a Triton script; options come before the script. The second runs one kernel.
The status is 1 if a kernel has a fault, 2 if one cannot run, and otherwise the script's.
"""

from __future__ import annotations

import argparse
import os
import pickle
from collections.abc import Sequence
from pathlib import Path
from shutil import which
from typing import Any

from msgspec.structs import replace

from amdgcn_tools.cli import buffers, options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import (
    EXIT_FAILED,
    EXIT_UNDECIDED,
    OutputFile,
    complain,
    guard_outputs,
)
from amdgcn_tools.cli.program import STANDARD_ERROR, Run, add_keep_and_time_limit, run_program
from amdgcn_tools.cli.run_results import KernelRuns, show_runs
from amdgcn_tools.emulator.arguments import bound_arguments
from amdgcn_tools.emulator.faults import TooSlow
from amdgcn_tools.emulator.run import Options as RunOptions
from amdgcn_tools.errors import InputError, UsageError
from amdgcn_tools.finding import Finding
from amdgcn_tools.findings.run import findings_of_run, run_launch
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.time.ask import timed_launch
from amdgcn_tools.show.progress import shown_progress, too_slow_words
from amdgcn_tools.show.text import listed
from amdgcn_tools.triton.device import Device, find_devices

_FILE_OPTIONS = {
    "kernel": "--kernel",
    "grid": "--grid",
    "arg": "--arg",
    "lds": "--lds",
    "workgroup_size": "--workgroup-size",
}


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _source_line(text: str) -> str:
    if not text.rpartition(":")[2].isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not LINE, FILE:LINE or asm:LINE")
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "amdgcn run --target GFX [OPTION...] SCRIPT [ARG...]\n"
        "       amdgcn run PATH --kernel NAME --grid X[,Y[,Z]] [OPTION...]"
    )
    parser.conflict_handler = "resolve"  # two of the common options take more here
    parser.set_defaults(parser=parser)
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options.add_json(parser)
    parser.add_argument("-v", "--verbose", action="store_true", help="count for every line and loop")
    parser.add_argument(
        "--html", type=OutputFile, metavar="FILE", help="also write a page with the faults in the code"
    )
    parser.add_argument("--save", type=Path, metavar="DIR", help="write each buffer to this folder, as .npy")
    parser.add_argument(
        "--nan", action="store_true", help="find what makes a NaN or an infinity that is stored"
    )
    parser.add_argument(
        "--print",
        type=_source_line,
        metavar="LINE",
        help="show what a line computes in one wave: LINE or FILE:LINE of the source, or asm:LINE",
    )
    parser.add_argument(
        "--no-check",
        action="store_true",
        help="do not look for races and the like, or count, which is faster",
    )
    parser.add_argument("--junit", type=OutputFile, metavar="FILE", help="also write the faults as JUnit XML")
    parser.add_argument(
        "--sarif", type=OutputFile, metavar="FILE", help="also write the faults as SARIF 2.1.0"
    )
    add_keep_and_time_limit(parser)
    options.add_input_options(parser)
    group = parser.add_argument_group("launch")
    group.add_argument(
        "--target", metavar="GFX[,GFX]", help="the GPU to compile for, or of input that names none"
    )
    group.add_argument(
        "--arg",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument, by name or by place from 0: a number, FILE.npy, or a buffer such as f16[4096]",
    )


def _is_program(word: str, rest: Sequence[str]) -> bool:
    """A HIP program is executable too, and is then read for its kernels if a grid is given."""
    if word == "--" or word.endswith(".py"):
        return True
    is_command = bool(which(word) or which(os.path.join(os.curdir, word)))
    return is_command and not any(each.startswith("--grid") for each in rest)


def _itself(kernel: Kernel) -> Kernel:
    return kernel


def _placed(kernel: Kernel, finding: Finding, line: int | None) -> Finding:
    code = (item for each in (kernel, *kernel.callees().entered) for item in each.function.instructions)
    return replace(finding, instruction=next((item for item in code if item.line == line), None))


def _run_script(
    args: argparse.Namespace, device: Device, folder: Path | None
) -> tuple[Run, list[KernelRuns]]:
    policy = {
        "runs": "at once", "check": not args.no_check, "finds_nan": args.nan, "print_line": args.print,
        "keeps_tensors": folder is not None, "gpu": device.product.name if device.product else None,
    }  # fmt: skip
    # A sweep of no kernel compiles only the candidate of an autotuner that is launched.
    sweep: dict[str, Any] = {"values": {}, "globs": []}
    stdout = STANDARD_ERROR if args.json else None
    with run_program(args, device, sweep=sweep, policy=policy, stdout=stdout) as done:
        results: dict[str, KernelRuns] = {}
        for number, file in enumerate((content for kind, content in done.events if kind == "ran"), 1):
            ran = pickle.loads(Path(file).read_bytes())
            if ran.key not in results:
                kernel = done.kernel(ran.key)
                if not args.keep:  # its folder is about to go
                    kernel = Kernel(replace(kernel.function, file=os.path.basename(kernel.function.file)))
                results[ran.key] = KernelRuns(kernel)
            results[ran.key].add(
                [_placed(results[ran.key].kernel, *each) for each in ran.findings], ran.printed
            )
            results[ran.key].timed += [ran.timed] if ran.timed else []
            results[ran.key].count(ran.grid, ran.counts)
            if folder:
                name = buffers.saved_path(folder, f"{number}-{results[ran.key].kernel.function.name}")
                buffers.save(name.with_suffix(""), ran.tensors)
        return done, list(results.values())


def _run_scripts(args: argparse.Namespace) -> int:
    if wrong := next(
        (flag for name, flag in _FILE_OPTIONS.items() if getattr(args, name) not in (None, [])), None
    ):
        raise UsageError(
            f"{wrong} is for a kernel in a file, and a script makes its own launches; leave it out"
        )
    if not (devices := find_devices(args.target, args.gpu)):
        raise UsageError("give the GPU to compile for, such as --target gfx942")
    runs = [
        _run_script(args, device, args.save and (args.save / device.name if devices[1:] else args.save))
        for device in devices
    ]
    for done, own in runs:
        if done.is_whole and not own:
            raise InputError(
                "it launched no Triton kernel; check that it does, and that TRITON_INTERPRET is not set",
                done.name,
            )
    results = [each for _, own in runs for each in own]
    status = show_runs(results, args, [message for done, _ in runs for message in done.stops])
    statuses = [done.conclude(status, has_shown_faults=True) for done, _ in runs]
    return status if status == EXIT_FAILED else max(statuses)


def _chosen_kernel(args: argparse.Namespace, path: str) -> Kernel | None:
    """None if the file is bad, which has then been said."""
    try:
        target = args.target and options.target_name(args.target)
    except argparse.ArgumentTypeError as error:
        raise UsageError(str(error)) from None
    batch = Batch(
        [path],
        options.input_options(argparse.Namespace(**vars(args) | {"arg": [], "target": target}), [path]),
        _itself,
        may_fork=False,  # a kernel cannot be sent back from a worker
    )
    kernels = list(batch)
    if batch.errors:
        return None
    if kernels[1:]:
        names = list(dict.fromkeys(each.function.name for each in kernels))
        remedy = (
            f"choose one of {listed(names[:8])} with --kernel"
            if names[1:]
            else "name one file, or a --target"
        )
        raise UsageError(f"it holds {len(kernels)} kernels; {remedy}", path)
    kernel, launch = kernels[0], kernels[0].launch
    if launch.grid is None or launch.workgroup_shape is None:
        words = (
            "grid is not known; pass --grid"
            if launch.workgroup_shape
            else "workgroup size is not known; pass --workgroup-size"
        )
        raise UsageError(f"{kernel.function.name} cannot run, as its {words}", path)
    return kernel


def _run_file(args: argparse.Namespace, path: str) -> int:
    if args.keep:
        raise UsageError("--keep is for the kernels of a script; leave it out")
    if (kernel := _chosen_kernel(args, path)) is None:
        return EXIT_UNDECIDED
    values = {name: buffers.argument_value(text, seed) for seed, (name, text) in enumerate(args.arg)}
    arrays = {name: value for name, value in values.items() if hasattr(value, "shape")}
    if args.save:
        buffers.guard_inputs(args.save, arrays, [text for _, text in args.arg])
    timed = timed_launch(kernel, bound_arguments(kernel.function, (), values))  # before the buffers change
    try:
        with shown_progress(kernel.function.name) as progress:
            how = RunOptions(
                check=not args.no_check,
                limit_seconds=args.time_limit,
                progress=progress,
                finds_nan=args.nan,
                counts=not args.no_check,
                print_line=args.print,
            )
            outcome = run_launch(kernel, (), values, how)
    except TooSlow as error:
        words = too_slow_words(error.estimate_seconds, args.time_limit, "--time-limit")
        raise UsageError(f"{kernel.function.name} {words}", path) from None
    result = KernelRuns(kernel, timed=[timed])
    result.add(findings_of_run(kernel, outcome), outcome.printed)
    result.count(kernel.launch.grid, outcome.counts)
    if args.save and outcome.is_complete:
        buffers.save(args.save, arrays)
    elif args.save:
        complain("a fault ended the run, so no buffer is saved")
    return show_runs([result], args, [])


def run(args: argparse.Namespace) -> int:
    if not args.program:
        raise UsageError("give a Triton script, or a file with a kernel; see 'amdgcn run --help'")
    word, *rest = args.program
    is_program = _is_program(word, [*rest, "--grid"] if args.grid else rest)
    if not is_program and args.parser.parse_args(rest, args).program:
        raise UsageError(f"give one file, and no '{args.program[0]}'; see 'amdgcn run --help'")
    outputs = {name: getattr(args, name) for name in ("html", "junit", "sarif")}
    if wrong := next((name for name, file in outputs.items() if file == "-"), None):
        raise UsageError(f"--{wrong} does not go to standard output here; name a file")
    # Options that follow a file have only now been read.
    guard_outputs({**outputs, "paths": [word, *rest * is_program, *(text for _, text in args.arg)]})
    if args.save and args.save.exists() and not args.save.is_dir():
        raise UsageError("it is not a folder; give --save another path", str(args.save))
    return _run_scripts(args) if is_program else _run_file(args, word)
