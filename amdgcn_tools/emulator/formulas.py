"""Turns terms into a Python function of arrays, once for each instruction."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from amdgcn_tools.emulator.arithmetic import TESTS, operator_of
from amdgcn_tools.emulator.arrays import Array, Words, uniform
from amdgcn_tools.isa.semantics.effects import NoMeaning
from amdgcn_tools.isa.semantics.terms import WORD, Term

# The high words of the flat addresses that lead to LDS and to scratch. No host address has these bits.
# On gfx1250, all bits of the second below its own may be set too, and hold a lane's number.
SHARED_HIGH_WORD, PRIVATE_HIGH_WORD = 0x1_0000, 0x400_0000

_SHIFTS = ("shift_left", "shift_right", "signed_shift")
_TAKES_A_TEST = ("select", "ballot", "from_lane")  # as its first argument
_AS_WORD = partial(np.ndarray.astype, dtype=np.uint32)


class _Node(NamedTuple):
    text: str  # a Python expression
    is_test: bool = False  # its array has bools, which take a quarter of the room
    value: Array | None = None  # where it reads no register


@lru_cache(maxsize=4096)
def _factory(source: str) -> Any:
    """The source has only names that we made. Most instructions share theirs with many others."""
    scope: dict[str, Any] = {}
    exec(source, scope)
    return scope["make"]


class _Compiler:
    def __init__(self, wave_size: int, next_address: int) -> None:
        self._wave_size, self._next_address = wave_size, next_address
        self._nodes: dict[Term, _Node] = {}
        self._bound: list[object] = []
        self._lines: list[str] = []

    def _name_of(self, thing: object) -> str:
        self._bound.append(thing)
        return f"k{len(self._bound) - 1}"

    def _constant(self, value: Array) -> _Node:
        return _Node(self._name_of(value), value.dtype == bool, value)

    def _call(self, function: Callable[..., Array], *arguments: _Node, is_test: bool = False) -> _Node:
        if all(each.value is not None for each in arguments):
            return self._constant(function(*(each.value for each in arguments)))
        name = f"t{len(self._lines)}"
        self._lines.append(
            f"{name} = {self._name_of(function)}({', '.join(each.text for each in arguments)})"
        )
        return _Node(name, is_test)

    def _word(self, node: _Node) -> _Node:
        return self._call(_AS_WORD, node) if node.is_test else node

    def _leaf(self, term: Term) -> _Node:
        match term.operator:
            case "vector" | "scalar":
                return _Node(f"registers[{self._name_of(term.number)}]")
            case "loaded":
                return _Node(f"loaded[{term.number}]")
            case "constant":
                return self._constant(uniform(term.number))
            case "lane":
                return self._constant(np.arange(self._wave_size, dtype=np.uint32).reshape(1, 1, -1))
            case "next_address":
                return self._constant(uniform(self._next_address >> 32 * term.number & WORD))
            case "shared_aperture" | "private_aperture" as name:
                return self._constant(uniform(SHARED_HIGH_WORD if name[0] == "s" else PRIVATE_HIGH_WORD))
        raise NoMeaning("has an operand whose value is not known")

    def _as_test(self, node: _Node) -> _Node | None:
        if node.value is not None and node.value.max() <= 1:
            return self._constant(node.value.astype(bool))
        return node if node.is_test else None

    def _operation(self, term: Term) -> _Node:
        name, function = term.operator, operator_of(term)
        first, *others = map(self.node, term.arguments)
        if name in ("and", "or", "xor") and (first.is_test or others[0].is_test):
            a, b = self._as_test(first), self._as_test(others[0])
            if a and b:
                return self._call(function, a, b, is_test=True)
        arguments = [first if name in _TAKES_A_TEST else self._word(first), *map(self._word, others)]
        if name in _SHIFTS:
            arguments[1] = self._call(np.bitwise_and, arguments[1], self._constant(uniform(31)))
        return self._call(
            function, *arguments, is_test=name in TESTS or (name == "from_lane" and first.is_test)
        )

    def node(self, term: Term) -> _Node:
        if term not in self._nodes:
            self._nodes[term] = self._operation(term) if term.arguments else self._leaf(term)
        return self._nodes[term]

    def function(self, terms: Sequence[Term]) -> Callable[[Mapping[int, Array], Words], Words]:
        results = "".join(self._word(self.node(term)).text + ", " for term in terms)
        names = ", ".join(f"k{place}" for place in range(len(self._bound)))
        body = "; ".join([*self._lines, f"return ({results})"])
        source = f"def make({names}):\n def formula(registers, loaded=()): {body}\n return formula"
        return _factory(source)(*self._bound)


class Formula:
    """`evaluate(registers, loaded)` gives an array of words for each term. Raises NoMeaning."""

    __slots__ = ("derived", "evaluate", "next_address", "terms", "uses", "wave_size")

    def __init__(self, terms: Sequence[Term], wave_size: int, next_address: int) -> None:
        self.terms, self.wave_size, self.next_address = terms, wave_size, next_address
        self.evaluate = _Compiler(wave_size, next_address).function(terms)
        self.derived: dict[object, Formula | None] = {}  # what each kind of shadow evaluates beside it
        self.uses = 0
        for term in terms:
            self.uses |= term.uses
