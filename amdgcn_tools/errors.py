"""The exceptions that amdgcn-tools raises. The command line prints each as one line and exits 2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class AmdgcnError(Exception):
    """The root of all our errors. `message` gives the cause and, where there is one, the remedy."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message, file, line)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return f"{place}: {self.message}"


class InputError(AmdgcnError):
    """A file is missing, cut off, too large or not what it should be."""


class UsageError(AmdgcnError):
    """An option, a rule or a layout parameter makes no sense."""


class ToolError(AmdgcnError):
    """An outside program or optional package is missing, or it failed."""


class CheckError(AmdgcnError, AssertionError):
    """A required rule failed, or could not be decided. Test runners count it as a failed assertion."""


class RunError(AmdgcnError, AssertionError):
    """A kernel has a fault that showed when it ran. Test runners count it as a failed assertion."""

    findings: Sequence[Any] = ()  # each has `id`, `line` and `message`
