"""Where results and messages go."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from amdgcn_tools.errors import UsageError
from amdgcn_tools.render.text import printable

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

EXIT_OK, EXIT_FAILED, EXIT_UNDECIDED = 0, 1, 2


def console() -> Console:
    """Standard output. Markup is off, so a name such as `k[red]` stays as it is."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)


def rendered(*parts: RenderableType) -> str:
    """`parts` as standard output would show them. Worker processes pass such text to their parent."""
    terminal = console()
    with terminal.capture() as capture:
        for part in parts:
            terminal.print(part)
    return "".join(line.rstrip() + "\n" for line in capture.get().splitlines())


def print_apart(blocks: Iterable[str]) -> None:
    """Print rendered blocks as they come, with an empty line between them."""
    for place, block in enumerate(blocks):
        sys.stdout.write("\n" * (place > 0) + block)


def complain(message: object) -> None:
    """One line on standard error."""
    print("amdgcn: " + printable(" ".join(str(message).splitlines())), file=sys.stderr)


def write_file(path: str | Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a failed run leaves the old file whole."""
    data = content.encode() if isinstance(content, str) else content
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # a pipe or a device, such as /dev/stdout, cannot be replaced
            return
        destination = Path(path).resolve()
        destination.parent.mkdir(parents=True, exist_ok=True)
        draft = destination.with_name(f".amdgcn-{os.urandom(8).hex()}.tmp")
        try:
            draft.write_bytes(data)
            if destination.exists():
                draft.chmod(destination.stat().st_mode)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write: {error.strerror}; choose another output path", str(path)) from error


def write_or_print(file: str, text: str) -> None:
    """As `write_file`, but `-` is standard output."""
    if file == "-":
        sys.stdout.write(text)
    else:
        write_file(file, text)
