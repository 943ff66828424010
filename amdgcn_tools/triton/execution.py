"""Runs one launch in the emulator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from amdgcn_tools.triton.pending import Failure


def execute(call: Any, storages: Mapping[int, Any]) -> Failure | None:
    return Failure("did not run, as there is no GPU")
