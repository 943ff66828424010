"""Correct kernels raise nothing, and the checks catch them once a guard is taken out."""

import re

import pytest
from emulator.hip_kernels import LAUNCHES, SOURCE, assembly, launch

import amdgcn_tools

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
BODIES = {text.partition("(")[0]: text for text in SOURCE.split("\nKERNEL ")[1:]}
GUARDS = {
    int(number): (name, kind)
    for name, body in BODIES.items()
    for kind, number in re.findall(r"(BELOW|SYNC|INITIALLY|FAULT ==)[( ](\d+)", body)
}
EXPECTED = {
    "BELOW": {"out-of-bounds"}, "FAULT ==": {"out-of-bounds"}, "SYNC": {"lds-race"},
    "INITIALLY": {"uninitialized-read"},
}  # fmt: skip
# These guard a lock or a flag.
OTHERWISE = {28: {"global-race"}, 29: {"global-race"}, 30: {"hang"}, 31: {"global-race"}}


def named(text, name):
    return next(each for each in amdgcn_tools.loads(text) if each.name == name)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", LAUNCHES)
def test_a_correct_kernel_is_right_and_raises_nothing(name, target):
    assert launch(named(assembly(SOURCE, target), name)) == ([], True)


@pytest.mark.parametrize("number", GUARDS)
def test_a_guard_that_is_taken_out_of_the_source_is_missed(number):
    name, kind = GUARDS[number]
    source = SOURCE[: SOURCE.index("KERNEL scale")] + "KERNEL " + BODIES[name]
    ids, _ = launch(named(assembly(source, TARGETS[number % len(TARGETS)], f"-DFAULT={number}"), name))
    assert OTHERWISE.get(number, EXPECTED[kind]) <= set(ids)
