"""Sizes as expressions over macros."""

import pytest

from amdgcn_tools.errors import UsageError
from amdgcn_tools.launch.sizes import sizes


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("256", (256,)),
        ("cdiv(N, TILE), N / TILE", (4, 3)),
        ("(N + TILE - 1) / TILE * 2", (8,)),
        ("1 << TILE / 8, min(N, 0x10), -N / TILE, -N % TILE", (16, 16, -3, -4)),
    ],
)
def test_values_are_those_of_c(text, values):
    assert sizes(text, {"N": 100, "TILE": 32}) == values


@pytest.mark.parametrize(
    "text", ["", "M", "1.5", "2 ** 3", "N.real", "abs(N)", "__import__('os')", "N +", "(" * 400]
)
def test_anything_else_is_refused(text):
    with pytest.raises(UsageError):
        sizes(text, {"N": 100})
