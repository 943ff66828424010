"""The pytest plugin. Every test run imports it, so it imports nothing until its fixture is used."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from amdgcn_tools.api import Kernels


@pytest.fixture
def amdgcn() -> Iterator[Kernels]:
    """The AMD kernels that Triton compiles or launches in this test. `amdgcn.require(RULE)` checks them."""
    from amdgcn_tools.api import capture

    with capture() as kernels:
        yield kernels
