"""Remembers what is known of each operation, so that the analyses of a kernel decode it only once."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from functools import _lru_cache_wrapper

Known = TypeVar("Known")

# Each analysis walks the whole kernel, so a memo that is smaller than the kernel would never hit.
_MAX_OPERATIONS = 131_072
# A long log would fill the memos with operations that do not come again.
_MAX_OPERATIONS_BETWEEN_KERNELS = 32_768
_memos: list[_lru_cache_wrapper[Any]] = []


def per_operation(function: Callable[..., Known]) -> _lru_cache_wrapper[Known]:
    memo = lru_cache(maxsize=_MAX_OPERATIONS)(function)
    _memos.append(memo)
    return memo


def trim_memos() -> None:
    """Call when a kernel is done with."""
    for memo in _memos:
        if memo.cache_info().currsize > _MAX_OPERATIONS_BETWEEN_KERNELS:
            memo.cache_clear()
