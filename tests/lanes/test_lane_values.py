"""The arithmetic on partly known values never excludes what plain arithmetic gives."""

import operator
import random
from functools import reduce

import numpy as np
import pytest

from amdgcn_tools.isa.semantics.terms import ARITHMETIC
from amdgcn_tools.lanes import values
from amdgcn_tools.lanes.concrete import CONCRETE
from amdgcn_tools.lanes.values import Value
from amdgcn_tools.lanes.words import Words, each_lane, in_any_lane, varying_bits

WORD, LANES = 0xFFFFFFFF, 8
OPERATIONS = {
    "add": (values.add, operator.add),
    "subtract": (values.subtract, operator.sub),
    "multiply": (values.multiply, operator.mul),
    "and": (values.BITWISE[operator.and_], operator.and_),
    "or": (values.BITWISE[operator.or_], operator.or_),
    "xor": (values.BITWISE[operator.xor], operator.xor),
    "shift_left": (values.shift_left, lambda a, b: a << (b & 31)),
    "shift_right": (values.shift_right, lambda a, b: a >> (b & 31)),
    "below": (values.below, lambda a, b: (a < b) * 1),
    "equal": (values.equal, lambda a, b: (a == b) * 1),
    "join_first": (values.join, lambda a, b: a),
    "join_second": (values.join, lambda a, b: b),
}


def some_bits(rng):
    run = (1 << rng.choice([1, 2, 3, 8, 24, 32])) - 1
    return rng.choice([run, run << rng.randrange(12), rng.getrandbits(5), rng.getrandbits(32)]) & WORD


def some_lanes(rng):
    if rng.random() < 0.4:
        return some_bits(rng)
    stride = rng.choice([1, 4, 16, 24, some_bits(rng)])
    first = rng.choice([0, some_bits(rng)])
    return Words.of(first + lane * stride for lane in range(LANES))


def array(words):
    return np.array([*each_lane(words, LANES)])


def some_value(rng):
    """A value, and lanes that it stands for."""
    noise = some_lanes(rng) if rng.random() < 0.2 else 0
    value = values.make(some_lanes(rng), some_bits(rng) if rng.random() < 0.5 else 0, noise)
    term = value.free & rng.choice([0, WORD, rng.getrandbits(32)])
    garbage = np.array([rng.getrandbits(32) for _ in range(LANES)]) & array(value.noise)
    return value, ((array(value.base) + term) & WORD) ^ garbage


def stands_for(value, lanes):
    """Searches the unknown term bit by bit, from the lowest."""
    terms, base, noise = [0], array(value.base), array(value.noise)
    for bit in range(32):
        terms += [term | 1 << bit for term in terms if value.free >> bit & 1]
        terms = [term for term in terms if not (((base + term) ^ lanes) & ~noise & 1 << bit).any()]
        # Terms that carry alike into the next bit have the same future.
        low = (2 << bit) - 1
        terms = list({(((base & low) + term) >> bit + 1).tobytes(): term for term in terms}.values())
    return bool(terms)


@pytest.mark.parametrize("name", OPERATIONS)
def test_results_stand_for_the_true_lanes(name):
    abstract, concrete = OPERATIONS[name]
    rng = random.Random(name)
    for _ in range(400):
        (a, a_lanes), (b, b_lanes) = some_value(rng), some_value(rng)
        assert stands_for(abstract(a, b), concrete(a_lanes, b_lanes) & WORD), (a, b)


def test_select_stands_for_the_true_lanes():
    rng = random.Random(1)
    for _ in range(400):
        (a, a_lanes), (b, b_lanes), (c, c_lanes) = (some_value(rng) for _ in range(3))
        chosen = values.select(values.below(c, a), a, b)
        assert stands_for(chosen, np.where(c_lanes < a_lanes, a_lanes, b_lanes)), (a, b, c)


def test_the_check_itself_rejects_other_lanes():
    rows = Value(Words.of(range(0, 4 * LANES, 4)), free=0xFFFFFC00)
    assert stands_for(rows, np.arange(LANES) * 4 + 0x1400)
    assert not stands_for(rows, np.arange(LANES) * 4 + 0x200)
    assert not stands_for(rows, np.arange(LANES) * 0x404)


@pytest.mark.parametrize(
    "function",
    [*ARITHMETIC.values(), operator.le, operator.ge, lambda a, b: ~a & -b & WORD],
    ids=[*ARITHMETIC, "at_most", "at_least", "signs"],
)
def test_words_compute_what_each_lane_would(function):
    rng = random.Random(2)
    for _ in range(300):
        a, b = some_lanes(rng), some_lanes(rng)
        found, expected = function(a, b) * 1, [*map(function, each_lane(a, LANES), each_lane(b, LANES))]
        assert [*each_lane(found, LANES)] == expected
        assert in_any_lane(found) == reduce(operator.or_, expected)
        assert varying_bits(found) == reduce(operator.or_, (each ^ expected[0] for each in expected))


@pytest.mark.parametrize(
    ("name", "sources", "expected"),
    [
        ("reciprocal", [0x4000_0000], 0x3F00_0000),  # 1 / 2
        ("reciprocal", [0x8000_0000], 0xFF80_0000),  # 1 / -0 is -infinity
        ("reciprocal", [1], 0x7F80_0000),  # it overflows
        ("truncate", [0xBF00_0000], 0x8000_0000),  # -0.5 keeps its sign
        ("truncate", [0x7F80_0000], 0x7F80_0000),
        ("float_to_unsigned", [0x7FC0_0000], 0),  # not a number
        ("float_to_unsigned", [0x7F80_0000], WORD),
        ("unsigned_to_float", [WORD], 0x4F80_0000),  # it rounds to 2^32
        ("reverse", [6], 0x6000_0000),
    ],
)
def test_the_edges_of_concrete_operators(name, sources, expected):
    assert CONCRETE[name][0](*sources) == expected
