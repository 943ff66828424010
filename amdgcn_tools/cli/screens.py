"""What the commands that print a screen for each kernel share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from amdgcn_tools.cache import kept
from amdgcn_tools.cli.batch import Batch
from amdgcn_tools.cli.output import OutputPrefix, print_apart, rendered, write_file
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.reading import Options
from amdgcn_tools.show.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

Body: TypeAlias = "Callable[[Kernel], Iterable[RenderableType]]"


def framed(body: Body, kernel: Kernel) -> str:
    """A kernel's heading, and under it `body`, or why its code is missing."""
    from amdgcn_tools.show.terminal import heading, missing_code_section

    parts = [missing_code_section(kernel)] if kernel.function.code_missing else body(kernel)
    return rendered(heading(kernel), *parts)


def print_framed(paths: Sequence[str], chosen: Options, body: Body, *, with_functions: bool = False) -> int:
    view = kept(partial(framed, body), chosen, is_screen=True)
    batch = Batch(paths, chosen, view, with_functions=with_functions)
    print_apart(batch)
    return batch.status


def print_with_pictures(batch: Batch[tuple[str, Mapping[str, str]]], prefix: OutputPrefix) -> int:
    """Each result is a kernel's text, and its pictures by the ends of their file names."""
    for index, (text, pictures) in enumerate(batch):
        print(f"\n{text}" if index else text, end="")
        for ending, picture in pictures.items():
            path = prefix.file(f"kernel-{index}{ending}")
            write_file(path, picture)
            print(printable(f"Wrote {path}"))
    return batch.status
