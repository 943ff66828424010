"""Correct kernels raise nothing, and the checks catch them once a guard is taken out."""

import json
import random
import re

import pytest
from emulator.hip_kernels import LAUNCHES, SOURCE, assembly, launch
from emulator.triton_samples import ENTRIES, check

import amdgcn_tools

from support import corpus_file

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
def test_a_guard_that_is_taken_out_of_the_source_is_caught(number):
    name, kind = GUARDS[number]
    source = SOURCE[: SOURCE.index("KERNEL scale")] + "KERNEL " + BODIES[name]
    ids, _ = launch(named(assembly(source, TARGETS[number % len(TARGETS)], f"-DFAULT={number}"), name))
    assert OTHERWISE.get(number, EXPECTED[kind]) <= set(ids)


_GUARD = re.compile(r"\s*(s_barrier(_signal -1)?\s*$|s_waitcnt .*(vm|lgkm)cnt|s_wait_(load|ds|km)cnt)")


def without_a_guard(entry, draw):
    """A sample, less one of the barriers or waits that its compiler put in."""
    lines = corpus_file(entry).read_text().split("\n")
    place = draw.choice([at for at, line in enumerate(lines) if _GUARD.match(line)])
    if "signal" in lines[place]:
        lines[next(at for at in range(place, len(lines)) if "s_barrier_wait" in lines[at])] = ""
    lines[place] = ""
    facts = json.loads(corpus_file(entry, ".json").read_text())
    size = facts["num_warps"] * facts["warp_size"]
    return amdgcn_tools.loads("\n".join(lines), lds_bytes=facts["shared"], workgroup_size=size)[0]


# One sample cannot launch. Two have waits that change nothing here: for a path not taken, and around a call.
GUARDED = [each for each in ENTRIES if not re.search("overflow|f16_async|guarded_call", each)]


@pytest.mark.parametrize("entry", random.Random(1).sample(GUARDED, 12))
def test_a_barrier_or_wait_that_is_taken_out_of_tritons_output_is_caught(entry):
    with pytest.raises(amdgcn_tools.RunError) as caught:
        check(without_a_guard(entry, random.Random(entry)), entry)
    assert {each.id for each in caught.value.findings} <= {"lds-race", "missing-wait"}
