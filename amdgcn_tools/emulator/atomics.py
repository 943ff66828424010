"""Atomics of many lanes.

Lanes with one address take their turns in order, and each finds its own old value.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from amdgcn_tools.emulator.arrays import Array
from amdgcn_tools.emulator.memory import read, write
from amdgcn_tools.isa.semantics.effects import Atomic

# A packed kind has two values in a word.
_DTYPES: dict[str, Any] = {
    "u32": np.uint32, "i32": np.int32, "f32": np.float32, "u64": np.uint64, "i64": np.int64,
    "f64": np.float64,
    "pk_f16": np.float16, "pk_bf16": ml_dtypes.bfloat16,
}  # fmt: skip
_RUNNING: dict[str, np.ufunc] = {
    "add": np.add, "sub": np.subtract, "min": np.fmin, "max": np.fmax,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
}  # fmt: skip
_OTHERS: dict[str, Callable[..., Array]] = {
    "rsub": lambda old, new: new - old,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "cond_sub": lambda old, new: np.where(old >= new, old - new, old),
    "sub_clamp": lambda old, new: np.where(old >= new, old - new, 0),
    "mskor": lambda old, mask, new: (old & ~mask) | new,
}
_LONG_QUEUE = 32  # so many lanes on one address are worth a call of their own


def _compare_and_swap(held: Array, queue: Array, new: Array, expected: Array) -> Array:
    """Each round goes up to the next lane of each address that changes it."""
    old, waiting = np.empty_like(new), np.arange(len(queue))
    while waiting.size:
        own = queue[waiting]
        old[waiting] = held[own]
        winners = waiting[((old[waiting] == expected[waiting]) & (new[waiting] != expected[waiting]))[:, 0]]
        changed, firsts = np.unique(queue[winners], return_index=True)
        held[changed] = new[winners[firsts]]
        served = np.full(len(held), len(queue))
        served[changed] = winners[firsts]
        waiting = waiting[waiting > served[own]]
    return old


def _in_turns(operation: str, held: Array, starts: Array, ends: Array, *operands: Array) -> Array:
    old = np.empty_like(operands[0])
    if operation == "swap":
        old[1:], old[starts], held[:] = operands[0][:-1], held, operands[0][ends - 1]
        return old
    is_long = (ends - starts > _LONG_QUEUE) & (operation in _RUNNING)
    for queue in np.flatnonzero(is_long):
        own = slice(starts[queue], ends[queue])
        values = np.concatenate([held[queue, None], operands[0][own]])
        running = _RUNNING[operation].accumulate(values, dtype=values.dtype)
        old[own], held[queue] = running[:-1], running[-1]
    combine = _RUNNING.get(operation) or _OTHERS[operation]
    queues, turns = np.flatnonzero(~is_long), starts[~is_long]
    while queues.size:
        old[turns] = held[queues]
        held[queues] = combine(old[turns], *(each[turns] for each in operands))
        goes_on = turns + 1 < ends[queues]
        queues, turns = queues[goes_on], turns[goes_on] + 1
    return old


def apply_atomic(effect: Atomic, data: Array, offsets: Array, words: Array) -> tuple[Array, bool]:
    """`offsets` has an entry for each lane, and `words` a row.

    Gives the old words, and whether any changed.
    """
    order = np.argsort(offsets, kind="stable")
    places, starts, queue = np.unique(offsets[order], return_index=True, return_inverse=True)
    before = read(data, places, effect.size_bytes)
    held = before.copy().view(_DTYPES[effect.kind])
    values, width = words[order].view(held.dtype), held.shape[1]
    operands = [values[:, first : first + width] for first in range(0, values.shape[1], width)]
    if effect.operation == "cmpswap":
        old = _compare_and_swap(held, queue, *operands)
    else:
        old = _in_turns(effect.operation, held, starts, np.append(starts[1:], len(order)), *operands)
    write(data, places, effect.size_bytes, held.view(np.uint32))
    found = np.empty((len(order), before.shape[1]), np.uint32)
    found[order] = old.view(np.uint32)
    return found, bool((before != held.view(np.uint32)).any())
