"""Lane values against kernels that clang compiles from random address formulas."""

from itertools import islice

import numpy as np
import pytest
from address_kernels import ELEMENTS, compile_kernels, random_kernels

from amdgcn_tools.isa.banks import bank_rule, conflict_cycles
from amdgcn_tools.lanes.words import each_lane
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.reading import read_kernels

from support import given_options

BUILDS = [
    "gfx906 -O2", "gfx90a -O1", "gfx942 -O3", "gfx950 -O3", "gfx1030 -O2", "gfx1100 -O3",
    "gfx1100 -O2 -mwavefrontsize64", "gfx1201 -O3", "gfx1250 -O3",
    "gfx942 -O3 -mllvm -amdgpu-kernarg-preload-count=3",
]  # fmt: skip
LAUNCHES = [(1, 0), (4, 5), (7, 77), (13, 0xFFFFFF03)]


def allows(sighting, offset, addresses, active):
    """Whether what the analysis claims for one wave is true of these addresses and active lanes."""
    lanes = sum(1 << int(lane) for lane in np.flatnonzero(active))
    if sighting.certain_lanes & ~lanes or lanes & ~sighting.possible_lanes:
        return False
    base, noise = (
        np.resize([*each_lane(part, 1)], len(active))[active]
        for part in (sighting.address.base, sighting.address.noise)
    )
    found = (addresses[active] - offset) % 2**32
    if not sighting.address.free:
        return not ((found ^ base) & ~noise).any()
    known = (noise & -noise) - 1 & 0xFFFFFFFF
    terms = (found - base) & known
    term = terms[known.argmax()]
    return not term & ~sighting.address.free and not ((terms ^ term) & known).any()


def wrong_reads(case, kernel, n, p):
    flow, size = banks_of(kernel).flow, kernel.wave_size
    claims = [
        (sighting, offset)
        for position in flow.accesses
        for sighting in flow.addresses.sightings[position]
        for offset in flow.offsets_bytes(position)
    ]
    for turn, (addresses, active) in enumerate(case.reads(n, p)):
        for wave, first in enumerate(range(0, len(active), size)):
            lanes = addresses[first : first + size], active[first : first + size]
            if lanes[1].any() and not any(
                s.wave == wave and allows(s, offset, *lanes) for s, offset in claims
            ):
                yield f"n={n} p={p}, iteration {turn}, wave {wave}"


def true_figures(case, kernel, n, p):
    """The worst conflict cycles and the highest byte of one launch."""
    size, width = kernel.wave_size, ELEMENTS[case.element]
    rule = bank_rule(kernel.target, "read", width, size)
    cycles = reach = 0
    for addresses, active in case.reads(n, p):
        waves = [np.pad(each, (0, -len(each) % size)).reshape(-1, size) for each in (addresses, active)]
        cycles = max(cycles, conflict_cycles(rule, width, *waves).max())
        reach = max(reach, addresses.max(where=active, initial=-width) + width)
    return cycles, reach


def faults(case, kernel, launches):
    accesses = banks_of(kernel).accesses
    # The optimiser may split a vector read, and the formula then no longer gives its addresses.
    if not accesses or any(access.width_bytes != ELEMENTS[case.element] for access in accesses):
        return
    bounds = [access.at_most for access in accesses]
    for n, p in launches:
        yield from wrong_reads(case, kernel, n, p)
        cycles, reach = true_figures(case, kernel, n, p)
        if None not in bounds and max(bounds) < cycles:
            yield f"n={n} p={p}: {cycles} conflict cycles, not {max(bounds)}"
    if len(launches) == 1 and 0 < reach < banks_of(kernel).reach_bytes():
        yield f"it uses {reach} bytes, not {banks_of(kernel).reach_bytes()}"
    if len(launches) == 1 and max(access.at_least for access in accesses) > cycles:
        yield f"only {cycles} conflict cycles"


def check_build(build, seed, count, folder):
    """Returns the wrong claims, and the reports made with both arguments given."""
    cases = {case.name: case for case in random_kernels(seed, count)}
    path = compile_kernels(cases.values(), build, folder)
    wrong, supplied = [], []
    for arguments, launches in [({}, LAUNCHES), ({"1": 7, "2": 77}, [(7, 77)])]:
        for kernel in read_kernels(path, given_options(kernel="k[0-9]*", arguments=arguments)):
            case = cases[kernel.function.name]
            wrong += [(fault, arguments, case) for fault in islice(faults(case, kernel, launches), 1)]
            supplied += [kernel] * bool(arguments)
    return wrong, supplied


@pytest.mark.parametrize("build", BUILDS)
def test_no_address_is_wrong_and_nearly_all_resolve(build, tmp_path):
    wrong, kernels = check_build(build, build, 25, tmp_path)
    assert wrong == []
    accesses = [access for kernel in kernels for access in banks_of(kernel).accesses]
    assert len(accesses) >= 20
    assert sum(access.conflict_cycles is not None for access in accesses) >= 0.9 * len(accesses)
