"""Wording that several output formats share."""

from __future__ import annotations


def printable(text: str) -> str:
    """`text` without control characters, which would steer a terminal or break XML."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)
