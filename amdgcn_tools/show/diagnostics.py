"""Messages in a compiler's form, which editors and CI systems already read."""

from __future__ import annotations

from pathlib import Path

from amdgcn_tools.show.text import printable


def from_here(file: str) -> str:
    """The path from the current folder, if the file is under that."""
    path = Path(file)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else file


def diagnostic(file: str, line: int, severity: str, message: str, name: str) -> str:
    return printable(f"{from_here(file)}:{max(line, 1)}: {severity}: {message} [{name}]")
