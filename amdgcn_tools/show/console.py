"""The terminal that screens are drawn for. Importing this does not yet load rich."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console


def console() -> Console:
    """Standard output. Markup is off, so a name such as `k[red]` stays as it is."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False)
