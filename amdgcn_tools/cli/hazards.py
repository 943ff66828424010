"""`amdgcn hazards`: a view like the others, whose exit status says whether it found an error."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from amdgcn_tools.cache import kept
from amdgcn_tools.cache.entries import json_entry
from amdgcn_tools.cli import options
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.json_report import print_json_entries
from amdgcn_tools.cli.output import EXIT_FAILED, print_apart
from amdgcn_tools.cli.screens import framed
from amdgcn_tools.cli.view import configure, screen_of
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.questions.hazards.ask import hazards_of

__all__ = ["configure", "run"]

Shown = TypeVar("Shown")


def _judged(view: Callable[[Kernel], Shown], kernel: Kernel) -> tuple[Shown, bool]:
    return view(kernel), any(hazards_of(kernel).errors.values())


def run(args: argparse.Namespace) -> int:
    chosen, verdicts = options.input_options(args), set[bool]()

    def shown(batch: Batch[tuple[Shown, bool]]) -> Iterator[Shown]:
        for result, has_errors in batch:
            verdicts.add(has_errors)
            yield result

    if args.json:
        entry = partial(_judged, partial(json_entry, ["hazards"]))
        entries = Batch(args.paths, chosen, kept(entry, chosen), with_functions=True)
        status = print_json_entries(shown(entries), entries)
    else:
        screen = partial(_judged, partial(framed, partial(screen_of, "hazards")))
        screens = Batch(args.paths, chosen, kept(screen, chosen, is_screen=True))
        print_apart(shown(screens))
        status = screens.status
    return EXIT_FAILED if any(verdicts) else status
