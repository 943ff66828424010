"""Rank the configurations of a Triton script, or a source's macros, with no GPU.

  amdgcn tune --target gfx942 matmul.py --size 4096
  amdgcn tune --gpu MI355X --set BLOCK_M=64,128,256 --set num_warps=4,8 matmul.py
  amdgcn tune --gpu MI300X --set B=16,32 --grid 4096/B,4096/B --workgroup-size B,B k.hip

With no --set, it ranks an autotuner's candidates, and tries Triton's options on every other kernel.
It is a ranking, not a promise of time: measure the best few. Options come before the script.
"""

from __future__ import annotations

import argparse
import ast
import sys
from collections.abc import Iterator, Mapping
from functools import partial
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

from msgspec import Struct

from amdgcn_tools.causes import Unknown
from amdgcn_tools.cli import options, workers
from amdgcn_tools.cli.macro_sweep import add_source_options, as_flags, has_source_options, sweep_macros
from amdgcn_tools.cli.output import EXIT_OK, EXIT_UNDECIDED, print_apart, rendered
from amdgcn_tools.cli.program import Event, Run, add_program_options, run_program
from amdgcn_tools.document.common import Json
from amdgcn_tools.errors import UsageError
from amdgcn_tools.gate.report import SCHEMA_VERSION, function_json
from amdgcn_tools.inputs import is_source
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.products import PRODUCTS, Product
from amdgcn_tools.questions.occupancy.resources import resources_of
from amdgcn_tools.questions.time.ask import model_of
from amdgcn_tools.questions.time.document import ranked_json
from amdgcn_tools.questions.time.ranking import rank, recorded_workload, with_same_output, with_usual_output
from amdgcn_tools.questions.time.records import TimeCause
from amdgcn_tools.questions.time.tuning import Choice, Tuning
from amdgcn_tools.questions.time.workload import Workload
from amdgcn_tools.show.causes import json_text
from amdgcn_tools.show.text import listed, printable
from amdgcn_tools.triton.device import Device, find_devices

_CONFIG_OPTIONS = ("num_warps", "num_stages")  # keywords of `triton.Config`; most others go in its dict
_RARE_OPTIONS = {"num_ctas": "1", "maxnreg": "None", "ir_override": "None"}  # the rest, with their defaults


def _value(text: str) -> Any:
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, int | float | str | None) else text


def _sweep(text: str) -> tuple[str, list[str]]:
    name, _, values = text.partition("=")
    if not name.isidentifier() or "" in values.split(","):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE,VALUE,...")
    return name, [each.strip() for each in values.split(",")]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "amdgcn tune --target GFX [OPTION...] (SCRIPT [ARG...] | SOURCE)"
    parser.add_argument(
        "--set",
        type=_sweep,
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="try each of these values for a constexpr, a macro, or an option such as num_warps",
    )
    parser.add_argument(
        "--top",
        type=options.count,
        default=5,
        metavar="N",
        help="how many to print for pasting (default: 5)",
    )
    options.add_json(parser)
    add_program_options(parser)
    add_source_options(parser)
    parser.set_defaults(parse_again=parser.parse_args)


def _devices(args: argparse.Namespace) -> Iterator[tuple[Device, Product]]:
    known = ", ".join(f"{row.name} ({row.target})" for row in PRODUCTS.values())
    if args.target is None and args.gpu is None:
        raise UsageError(f"give --target or --gpu; choose from {known}")
    for device in find_devices(args.target, args.gpu):
        if device.product is None:
            raise UsageError(f"there are no figures for a {device.target.name} product; choose from {known}")
        yield device, device.product


def _with_progress(events: Iterator[Event]) -> Iterator[Event]:
    if not sys.stderr.isatty():
        yield from events
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Running the script", total=None)
        for kind, content in events:
            if kind == "progress":
                name, done, total = content
                progress.update(task, description=f"Compiling {escape(name)}", completed=done, total=total)
            yield kind, content


class _Analysed(Struct, frozen=True):
    """What is needed of a compiled kernel once its report is gone."""

    entry: Json
    configuration: Mapping[str, int | str]
    spills: int | None
    workloads: Mapping[str, Workload | Unknown]  # by the text of each launch


def _analyse(product: Product, item: tuple[Kernel, Mapping[str, Json]]) -> _Analysed:
    kernel, launches = item
    return _with_workloads(
        kernel, {key: recorded_workload(kernel, each, product) for key, each in launches.items()}
    )


def _analyse_as_given(kernel: Kernel) -> _Analysed:
    model = model_of(kernel)
    return _with_workloads(kernel, {"": model if isinstance(model, Unknown) else model.workload})


def _with_workloads(kernel: Kernel, workloads: Mapping[str, Workload | Unknown]) -> _Analysed:
    entry = function_json(kernel, ["occupancy"])
    return _Analysed(entry, kernel.function.build.configuration, resources_of(kernel).vgpr_spills, workloads)


def _analysed(done: Run, launches: list[Json], product: Product) -> dict[str, _Analysed]:
    by_hash: dict[str, dict[str, Json]] = {}
    for candidate in (each for launch in launches for each in launch["candidates"] if each["hash"]):
        for build in filter(None, (candidate, candidate["origin"])):
            by_hash.setdefault(build["hash"], {})[str(build["launch"])] = build["launch"]
    items = ((done.kernel(key), own) for key, own in by_hash.items())
    results = workers.for_each_kernel(
        partial(_analyse, product), items, lambda item: len(item[0].function.instructions) * len(item[1])
    )
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        # Without `auto_refresh` there is no thread, whose locks the forked workers would inherit.
        results = iter(
            track(
                results,
                "Estimating",
                len(by_hash),
                auto_refresh=False,
                console=Console(stderr=True),
                transient=True,
            )
        )
    return dict(zip(by_hash, results, strict=True))


def _config(candidate: Json, configuration: Mapping[str, int | str]) -> str:
    """A launch and a `triton.Config` have different defaults, so the options are always spelled out."""
    settings, hook = candidate["settings"], candidate["pre_hook"]
    own = {name: value for name, value in settings.items() if name not in (*_CONFIG_OPTIONS, *_RARE_OPTIONS)}
    pairs = ", ".join(f'"{name}": {value}' for name, value in own.items())
    keywords = [f"{name}={configuration[name]}" for name in _CONFIG_OPTIONS]
    keywords += [
        f"{name}={settings[name]}"
        for name, usual in _RARE_OPTIONS.items()
        if settings.get(name, usual) != usual
    ]
    keywords += [f"pre_hook={hook}"] if hook else []
    return f"triton.Config({{{pairs}}}, {', '.join(keywords)})"


def _tuning(
    launch: Json, kernels: Mapping[str, _Analysed], product: Product
) -> tuple[Tuning, list[_Analysed]]:
    """With the kernel of each row."""

    def workload(build: Json) -> Workload | Unknown:
        return kernels[build["hash"]].workloads[str(build["launch"])]

    def is_present(each: Json) -> bool:
        return not launch.get("is_autotuned") and each["origin"] == {
            key: each[key] for key in ("hash", "launch")
        }

    compiled = [each for each in launch["candidates"] if each["hash"]]
    workloads = [
        with_same_output(workload(each), workload(each["origin"]), "the script's own configuration")
        if each["origin"] and "tried" not in launch
        else workload(each)
        for each in compiled
    ]
    names = launch.get("ignored_by_grid")
    rows = rank(workloads, Unknown(TimeCause.FIXED_GRID, (listed(names),)) if names else None)
    own = [kernels[each["hash"]] for each in compiled]
    choices = (
        Choice(
            each["settings"],
            _config(each, kernel.configuration),
            each["launch"],
            kernel.spills,
            is_present(each),
        )
        for each, kernel in ((compiled[row.place], own[row.place]) for row in rows)
    )
    failures = tuple((each["settings"], each["error"]) for each in launch["candidates"] if each["error"])
    pairs = tuple(zip(choices, rows, strict=True))
    tuning = Tuning(launch["kernel"], product, pairs, failures, tried_options=launch.get("tried", ()))
    tuning = tuning.only_gains() if tuning.tried_options else tuning
    return tuning, [own[row.place] for _, row in tuning.rows]


def _print_json(tunings: list[tuple[Tuning, list[_Analysed]]], script: str) -> None:
    entries, errors = [], []
    for number, (tuning, kernels) in enumerate(tunings):
        for (choice, row), kernel in zip(tuning.rows, kernels, strict=True):
            facts = {
                "launch": number,
                "gpu": tuning.product.name,
                "config": choice.config,
                "is_present": choice.is_present,
            }
            entries.append(
                kernel.entry
                | ranked_json(row, facts | {key: choice.launch[key] for key in ("grid", "arguments")})
            )
        failed = [("does not compile", *each) for each in tuning.failures]
        for verb, settings, why in failed + [("cannot launch", *each) for each in tuning.refusals]:
            given = " ".join(f"{name}={value}" for name, value in settings.items())
            errors.append(
                {
                    "file": script,
                    "line": None,
                    "message": f"{tuning.kernel} {verb} with {given}: {why}",
                }
            )
    print(json_text({"schema": SCHEMA_VERSION, "kernels": entries, "functions": [], "errors": errors}))


def _screen(tuning: Tuning, top: int, ending: str) -> str:
    from amdgcn_tools.questions.time.screen import gains, ranking

    if tuning.tried_options and tuning.present:
        return rendered(gains(tuning, *tuning.present))
    best = [choice.config for choice, row in tuning.rows if row.time][:top]
    # These lines are for pasting, so they are not folded.
    return (
        rendered(ranking(tuning))
        + "\n" * bool(best)
        + "".join(f"{printable(each)}{ending}\n" for each in best)
    )


def _check_sweeps(args: argparse.Namespace, done: Run, launches: list[Json]) -> None:
    swept = {name for launch in launches for name in launch.get("swept", ())}
    if unused := next((name for name, _ in args.set if name not in swept), None):
        message = (
            f"it launches no kernel with a constexpr or an option '{unused}' that can be set; check --set"
        )
        raise UsageError(message + " and --kernel" * bool(args.kernel), done.name)
    if not launches:
        message = "it launches no autotuned kernel, and none whose options can be tried"
        raise UsageError(message + "; check --kernel" * bool(args.kernel), done.name)


def _swept(args: argparse.Namespace) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for name, own in args.set:
        values.setdefault(name, []).extend(own)
    return values


def _source_tunings(
    args: argparse.Namespace, file: str, product: Product
) -> Iterator[tuple[Tuning, list[_Analysed]]]:
    sweep = sweep_macros(args, file, _swept(args), product)
    for name, builds in sweep.kernels.items():
        kernels = [kernel for _, kernel in builds]
        analysed = list(
            workers.for_each_kernel(_analyse_as_given, kernels, lambda each: len(each.function.instructions))
        )
        choices = [
            Choice(
                settings,
                as_flags(settings),
                {
                    "grid": kernel.launch.grid,
                    "arguments": {str(key): value for key, value in kernel.launch.arguments.items()},
                },
                own.spills,
            )
            for (settings, kernel), own in zip(builds, analysed, strict=True)
        ]
        rows = rank(with_usual_output([each.workloads[""] for each in analysed]))
        pairs = tuple((choices[row.place], row) for row in rows)
        yield (
            Tuning(name, product, pairs, sweep.failures, sweep.refusals),
            [analysed[row.place] for row in rows],
        )


def _run_for(
    args: argparse.Namespace, device: Device, product: Product
) -> tuple[Run, list[tuple[Tuning, list[_Analysed]]]]:
    values = {name: [*map(_value, own)] for name, own in _swept(args).items()}
    sweep = {"values": values, "globs": args.kernel or ["*"]}
    with (
        TemporaryFile() as output,
        run_program(args, device, sweep=sweep, stdout=output, stderr=output, watch=_with_progress) as done,
    ):
        launches = [content for kind, content in done.events if kind == "candidates"]
        if done.is_whole:
            _check_sweeps(args, done, launches)
        else:
            output.seek(0)
            copyfileobj(output, sys.stderr.buffer)
        kernels = _analysed(done, launches, product)
        return done, [_tuning(each, kernels, product) for each in launches]


def _print(
    args: argparse.Namespace, tunings: list[tuple[Tuning, list[_Analysed]]], name: str, ending: str
) -> int:
    if args.json:
        _print_json(tunings, name)
    else:
        print_apart(_screen(tuning, args.top, ending) for tuning, _ in tunings)
    is_whole = not any(row.is_undecided for tuning, _ in tunings for _, row in tuning.rows)
    return EXIT_OK if is_whole else EXIT_UNDECIDED


def _tune_source(args: argparse.Namespace) -> int:
    file, *rest = args.program
    args.parse_again(rest, args)  # a source has no arguments of its own, so options may follow it
    if args.program or args.keep:
        raise UsageError("give one source file, and leave out --keep, which is for a script", file)
    tunings = [each for _, product in list(_devices(args)) for each in _source_tunings(args, file, product)]
    return _print(args, tunings, file, "")


def run(args: argparse.Namespace) -> int:
    if args.program and is_source(args.program[0]):
        return _tune_source(args)
    if has_source_options(args):
        raise UsageError(
            "a launch's sizes and a compiler's options are for a .hip, .cu or .cl file; name one"
        )
    runs = [_run_for(args, device, product) for device, product in list(_devices(args))]
    status = _print(args, [tuning for _, own in runs for tuning in own], runs[0][0].name, ",")
    return max(done.conclude(status) for done, _ in runs)
