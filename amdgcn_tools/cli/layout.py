"""Which thread holds which element, and where a tile lies in LDS.

Each kind prints a summary; -o draws it as SVG or PDF.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from amdgcn_tools.cli import layout_kinds
from amdgcn_tools.cli.output import (
    EXIT_OK,
    EXIT_UNDECIDED,
    OutputFile,
    complain,
    print_apart,
    rendered,
    write_file,
)
from amdgcn_tools.errors import UsageError
from amdgcn_tools.layout.exhibits import Exhibit
from amdgcn_tools.layout.kernel import KernelLayouts
from amdgcn_tools.layout.queries import Answer, lane_holds, require_warp, who_holds
from amdgcn_tools.questions.layouts.picture import FORMATS, pages, sheet


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o", "--output", type=OutputFile, metavar="FILE", help="draw to FILE.svg or FILE.pdf"
    )
    output.add_argument("--json", action="store_true", help="print JSON")
    queries = parser.add_argument_group("queries")
    queries.add_argument("--element", type=int, nargs="+", metavar="I", help="who holds this element?")
    queries.add_argument("--lane", type=int, metavar="N", help="what does this lane hold?")
    queries.add_argument(
        "--warp", "--warpId", type=int, default=0, metavar="N", help="the warp to ask about and to draw"
    )


def configure(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(metavar="KIND", required=True)
    for name, (summary, add_options, build) in layout_kinds.KINDS.items():
        kind = kinds.add_parser(name, help=summary, description=f"Show {summary}.", allow_abbrev=False)
        add_options(kind)
        _add_shared_options(kind)
        kind.set_defaults(build=build)


def _draw(path: str, exhibits: Sequence[Exhibit], warp: int) -> None:
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        raise UsageError(
            f"the name of a picture ends in .svg or .pdf, as in -o {Path(path).stem or 'layout'}.svg"
        )
    write_file(path, pages(exhibits, warp) if file_format == "pdf" else sheet(exhibits, warp))


def _print_json(subject: Exhibit | KernelLayouts, answers: Sequence[Answer]) -> None:
    from amdgcn_tools.gate.report import SCHEMA_VERSION
    from amdgcn_tools.questions.layouts.data import answer_json, exhibit_json, kernel_json

    document = kernel_json(subject) if isinstance(subject, KernelLayouts) else exhibit_json(subject)
    print(json.dumps({"schema": SCHEMA_VERSION, **document, "answers": list(map(answer_json, answers))}))


def _print_text(subject: Exhibit | KernelLayouts, answers: Sequence[Answer]) -> None:
    from amdgcn_tools.questions.layouts.screen import answer_text, exhibit_text, kernel_text

    if answers:
        print_apart(rendered(answer_text(answer)) for answer in answers)
    else:
        print_apart(
            map(
                rendered,
                kernel_text(subject) if isinstance(subject, KernelLayouts) else [exhibit_text(subject)],
            )
        )


def run(args: argparse.Namespace) -> int:
    subject: Exhibit | KernelLayouts = args.build(args)
    asked = subject.layouts if isinstance(subject, KernelLayouts) else [subject]
    require_warp(asked, args.warp)
    answers = [] if args.element is None else who_holds(asked, tuple(args.element))
    answers += [] if args.lane is None else lane_holds(asked, args.warp, args.lane)
    if args.output is not None:
        _draw(args.output, subject.exhibits if isinstance(subject, KernelLayouts) else asked, args.warp)
    (_print_json if args.json else _print_text)(subject, answers)
    problems = subject.problems if isinstance(subject, KernelLayouts) else ()
    for problem in problems:
        complain(problem)
    return EXIT_UNDECIDED if problems else EXIT_OK
