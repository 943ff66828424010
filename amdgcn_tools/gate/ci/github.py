"""Check results as GitHub Actions workflow commands, which show as annotations on the source."""

from __future__ import annotations

from amdgcn_tools.gate.words import CheckRun, place
from amdgcn_tools.show.text import printable


def _data(text: str) -> str:
    """`printable` leaves no line break, so the text cannot start a command of its own."""
    return printable(text).replace("%", "%25")


def _command(message: str, **properties: object) -> str:
    listed = ",".join(
        f"{name}={_data(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::error {listed}::{_data(message)}\n"


def github_annotations(run: CheckRun) -> str:
    commands = []
    for title, kernel in run.titled():
        for result in kernel.results:
            if not result:
                path, line = run.anchor(kernel, result)
                message = f"{result.message} (at {place(result)})"
                commands.append(_command(message, file=path.as_posix(), line=line, title=title))
    commands += [_command(str(error), title="amdgcn check") for error in run.errors]
    return "".join(commands)
