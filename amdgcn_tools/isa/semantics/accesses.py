"""Loads, stores and atomics."""

from __future__ import annotations

import re

from amdgcn_tools.isa import registers
from amdgcn_tools.isa.describe import describe
from amdgcn_tools.isa.opcodes import Access, canonical
from amdgcn_tools.isa.semantics.addresses import lds_places, memory_place
from amdgcn_tools.isa.semantics.effects import (
    Atomic,
    Dialect,
    Effects,
    Load,
    NoMeaning,
    Place,
    Store,
    Transposition,
)
from amdgcn_tools.isa.semantics.operands import accept_only, all_words, assign, word
from amdgcn_tools.isa.semantics.terms import Term, loaded, low_bits, with_bits
from amdgcn_tools.model import Operand, Operation, Register

_MODIFIERS = frozenset({
    "offset", "offset0", "offset1", "offen", "idxen", "lds", "scale_offset",
    "glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope",
})  # fmt: skip
_ATOMIC = re.compile(
    r"(?:ds|\w+?_atomic)_(?P<packed>pk_)?(?P<sign>[suf](?=min|max|cmpswap))?(?P<verb>[a-z_]+?)(?:_num)?(?:_rtn)?"
    r"(?:_(?P<kind>[biuf](?:32|64)|b?f16|x2))?"
)
_ATOMIC_VERBS = {
    "wrxchg": "swap", "storexchg": "swap", "cmpst": "cmpswap", "cmpstore": "cmpswap", "csub": "sub_clamp",
    **{verb: verb for verb in (
        "add", "sub", "rsub", "min", "max", "and", "or", "xor", "inc", "dec", "swap", "cmpswap", "cond_sub",
        "sub_clamp", "mskor",
    )},
}  # fmt: skip


def _in_runs(length: int, order: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length * run + lane for run in order for lane in range(length))


# The manuals lack these. They are as Triton's `queryLDSTransLoadParams` and AMD's rocjitsu have them.
_TRANSPOSITIONS = {
    **{f"ds_read_b64_tr_b{bits}": Transposition(bits, 16) for bits in (4, 8, 16)},
    "ds_read_b96_tr_b6": Transposition(6, 16),
    **dict.fromkeys(
        ("ds_load_tr16_b128", "global_load_tr16_b128", "global_load_tr_b128"), Transposition(16, 8)
    ),
    **dict.fromkeys(("global_load_tr8_b64", "global_load_tr_b64"), Transposition(8, 8)),
    "ds_load_tr8_b64": Transposition(8, 8, _in_runs(4, (0, 2, 1, 3, 4, 6, 5, 7))),
    "ds_load_tr6_b96": Transposition(6, 16, _in_runs(4, (0, 2, 4, 6, 1, 3, 5, 7))),
    "ds_load_tr4_b64": Transposition(4, 16, _in_runs(8, (0, 2, 1, 3))),
}


def _is_high_half(name: str, operand: Operand) -> bool:
    return "_hi" in name or (isinstance(operand, Register) and operand.half == "h")


def _loaded_words(name: str, size_bytes: int, count: int) -> list[Term]:
    if size_bytes < 4 and re.search(r"_i(8|16)", name):
        return [low_bits(loaded(0), 8 * size_bytes, signed=True)]
    return [loaded(index) for index in range(count)]


def _transposition(name: str, memory: Access, dialect: Dialect) -> Transposition | None:
    if not memory.transposing:
        return None
    found = _TRANSPOSITIONS.get(name)
    if found is None or (dialect.wave_size == 64 and memory.space != "lds"):
        raise NoMeaning
    return found


def _load(op: Operation, memory: Access, places: list[Place], size_bytes: int, dialect: Dialect) -> Effects:
    name, result = canonical(op.mnemonic), describe(op).roles.result
    loads = tuple(Load(place, size_bytes, _transposition(op.mnemonic, memory, dialect)) for place in places)
    if result is None:
        return loads
    values = _loaded_words(name, size_bytes, len(registers.span(result)))
    if "d16" in name:
        other_half = word(0 if dialect.target.half_loads_clear_other_half else result)
        values = [with_bits(other_half, values[0], 16 if _is_high_half(name, result) else 0, 16)]
    return loads + assign(result, *values)


def _atomic(op: Operation, place: Place) -> Effects:
    found, roles = _ATOMIC.fullmatch(op.mnemonic), describe(op).roles
    if found is None or found["verb"] not in _ATOMIC_VERBS:
        raise NoMeaning
    named = found["kind"] or "32"
    if found["packed"]:
        kind = f"pk_{named}"
    else:
        letter = found["sign"] or named[0]
        kind = {"s": "i", "i": "i", "f": "f"}.get(letter, "u") + (
            "64" if named[-2:] in ("64", "x2") else "32"
        )
    # The oldest compare-and-swap of LDS has the expected value first.
    operands = reversed(roles.data) if found["verb"] == "cmpst" else roles.data
    data = tuple(each for operand in operands for each in all_words(operand))
    effect = Atomic(place, _ATOMIC_VERBS[found["verb"]], kind, data)
    if roles.result is None:
        return (effect,)
    return effect, *assign(roles.result, *map(loaded, range(effect.size_bytes // 4)))


def access_meaning(op: Operation, memory: Access, dialect: Dialect) -> Effects:
    accept_only(op, _MODIFIERS)
    target, size_bytes, name = dialect.target, memory.width_bytes, canonical(op.mnemonic)
    places = lds_places(op, memory, target) if memory.space == "lds" else [memory_place(op, memory, target)]
    if memory.action == "atomic":
        return _atomic(op, places[0])
    if size_bytes is None or "format" in name or "block" in name or name.startswith("cluster"):
        raise NoMeaning
    if memory.action == "load":
        return _load(op, memory, places, size_bytes, dialect)
    if memory.action == "store":
        return tuple(
            Store(place, size_bytes, (word(data) >> 16,) if _is_high_half(name, data) else all_words(data))
            for place, data in zip(places, describe(op).roles.data, strict=True)
        )
    (outside,), (inside,) = places, lds_places(op, memory, target)
    data = tuple(_loaded_words(name, size_bytes, -(-size_bytes // 4)))
    if memory.action == "store_from_lds":
        return Load(inside, size_bytes), Store(outside, size_bytes, data)
    # Where M0 gives the address, a narrow load still fills a dword for each lane.
    stored_bytes = size_bytes if describe(op).roles.lds_address else max(size_bytes, 4)
    return Load(outside, size_bytes), Store(inside, stored_bytes, data)
