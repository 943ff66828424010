"""The bank model against hardware counters that others published. `isa/banks.py` lists the sources.

Each pattern goes through the whole analysis: a kernel writes the addresses into the lanes, then accesses LDS.
"""

from itertools import combinations

import numpy as np
import pytest

from amdgcn_tools.isa.banks import bank_rule, conflict_cycles, group_cycles
from amdgcn_tools.questions.banks.ask import banks_of
from amdgcn_tools.reading import read_kernels
from amdgcn_tools.targets import TARGETS

from support import given_options, snippet

LANES = range(64)


@pytest.fixture
def judge(write):
    def access(target, instruction, addresses):
        """`addresses` maps each active lane to its address, which the instruction finds in v1."""
        mask = sum(1 << lane for lane in addresses)
        code = [
            f"s_mov_b32 s0, {address}\nv_writelane_b32 v1, s0, {lane}" for lane, address in addresses.items()
        ]
        code += [
            f"s_mov_b32 exec_lo, {mask & 0xFFFFFFFF}",
            f"s_mov_b32 exec_hi, {mask >> 32}",
            instruction,
            "s_endpgm",
        ]
        options = given_options(workgroup_shape=(TARGETS[target].wave_sizes[0], 1, 1))
        (kernel,) = read_kernels(str(write(snippet("\n".join(code), target))), options)
        return banks_of(kernel).accesses[0]

    return access


def every_lane(address):
    return {lane: address(lane) for lane in LANES}


@pytest.mark.parametrize(
    ("instruction", "counters"),
    [
        ("ds_read_b32 v2, v1", {4: 0, 8: 128, 16: 384, 32: 896, 64: 1920, 128: 3968, 256: 3968, 512: 3968}),
        ("ds_read_b64 v[2:3], v1", {8: 0, 16: 256, 32: 768, 64: 1792, 128: 3840, 256: 3840, 512: 3840}),
        ("ds_read_b128 v[4:7], v1", {16: 0, 32: 512, 64: 1536, 128: 3584, 256: 3584, 512: 3584}),
    ],
)
def test_64_strided_reads_on_mi300x(judge, instruction, counters):
    for stride, counter in counters.items():
        assert (
            64 * judge("gfx942", instruction, {lane: lane * stride for lane in LANES}).conflict_cycles
            == counter
        )


def test_the_first_lanes_on_one_bank_on_mi250(judge):
    rule, addresses = bank_rule(TARGETS["gfx90a"], "read", 4, 64), np.arange(64) * 128
    for count in range(1, 21):
        found = judge("gfx90a", "ds_read_b32 v2, v1", {lane: 128 * lane for lane in range(count)})
        assert found.conflict_cycles == count - 1
        assert group_cycles(rule, 4, addresses, np.arange(64) < count).sum() == count + 1  # SQ_LDS_IDX_ACTIVE


def test_a_write_on_one_bank_on_gfx950(judge):
    assert (
        judge("gfx950", "ds_write_b64 v1, v[2:3]", every_lane(lambda lane: 256 * lane)).conflict_cycles == 60
    )


def runs(*pairs):
    return {lane for first, last in pairs for lane in range(first, last + 1)}


def with_upper_half(*groups):
    return [*groups, *({lane + 32 for lane in group} for group in groups)]


@pytest.mark.parametrize(
    ("direction", "width_bytes", "groups"),
    [
        ("read", 16, with_upper_half(runs((0, 3), (12, 15), (20, 27)), runs((4, 11), (16, 19), (28, 31)))),
        ("read", 8, with_upper_half(runs((0, 31)))),
        (
            "read",
            12,
            with_upper_half(
                runs((0, 3), (20, 23)),
                runs((4, 7), (16, 19)),
                runs((8, 11), (28, 31)),
                runs((12, 15), (24, 27)),
            ),
        ),
        ("write", 8, with_upper_half(runs((0, 15)), runs((16, 31)))),
    ],
)
def test_every_pair_of_lanes_on_gfx950(direction, width_bytes, groups):
    pairs = list(combinations(LANES, 2))
    active = np.array([[lane in pair for lane in LANES] for pair in pairs])
    addresses = np.broadcast_to(np.arange(64) * 256, active.shape)
    found = conflict_cycles(
        bank_rule(TARGETS["gfx950"], direction, width_bytes, 64), width_bytes, addresses, active
    )
    assert found.tolist() == [int(any(set(pair) <= group for group in groups)) for pair in pairs]


@pytest.mark.parametrize(
    ("instruction", "step", "conflicting"),
    [
        ("ds_read_b64 v[2:3], v1", 2, [64]),
        ("ds_read_b128 v[4:7], v1", 4, [64]),
        ("ds_read_b96 v[4:6], v1", 4, [32, 64, 96]),
        ("ds_write_b64 v1, v[2:3]", 2, [32, 64, 96]),
    ],
)
def test_two_lanes_at_each_aligned_distance_on_gfx950(judge, instruction, step, conflicting):
    distances = range(step, 128, step)
    assert [
        d for d in distances if judge("gfx950", instruction, {0: 0, 1: 4 * d}).conflict_cycles
    ] == conflicting


def test_a_misaligned_read_is_outside_the_model(judge):
    found = judge("gfx950", "ds_read_b128 v[4:7], v1", {0: 0, 1: 4 * 61})
    assert (found.conflict_cycles, found.is_misaligned) == (None, True)


def transposed_tile(judge, address, writes, reads):
    """Conflicts of wave 0 on a 64 x 32 fp16 tile. `writes` and `reads` are (instruction, elements each)."""
    way_in = sum(
        judge(
            "gfx942", writes[0], {lane: address(lane // 4, 8 * (lane % 4) + i) for lane in LANES}
        ).conflict_cycles
        for i in range(0, 8, writes[1])
    )
    way_out = sum(
        judge(
            "gfx942", reads[0], {lane: address(8 * (lane % 8) + i, lane // 8) for lane in LANES}
        ).conflict_cycles
        for i in range(0, 8, reads[1])
    )
    return way_in + way_out


WIDE_WRITE, HALF_READ = ("ds_write_b128 v1, v[4:7]", 8), ("ds_read_u16 v2, v1", 1)


@pytest.mark.parametrize(
    ("address", "writes", "reads", "counter"),
    [
        (lambda m, k: 64 * m + 2 * k, WIDE_WRITE, HALF_READ, 3_670_016),
        (lambda m, k: 2 * m + 128 * k, ("ds_write_b16 v1, v2", 1), ("ds_read_b128 v[4:7], v1", 8), 1_572_864),
        (lambda m, k: 68 * m + 2 * k, ("ds_write2_b32 v1, v2, v3 offset1:1", 4), HALF_READ, 786_432),
    ],
)
def test_composable_kernels_transposes(judge, address, writes, reads, counter):
    assert 32768 * transposed_tile(judge, address, writes, reads) == counter


def test_composable_kernels_16_bit_reads(judge):
    def cycles(addresses):
        return judge("gfx942", HALF_READ[0], addresses).conflict_cycles

    def swizzled(m, k):
        return 128 * (m // 2) + 16 * ((4 * (m % 2) + k // 8) ^ (m // 2 % 8)) + 2 * (k % 8)

    assert cycles({lane: 2 * lane for lane in range(8)}) == 0
    assert cycles({lane: 128 * lane for lane in range(8)}) == 7
    assert 512 * cycles(every_lane(lambda lane: 64 * 8 * (lane % 8) + 2 * (lane // 8))) == 7168
    assert 512 * cycles(every_lane(lambda lane: swizzled(8 * (lane % 8), lane // 8))) == 3072


@pytest.mark.parametrize(
    ("pads", "traced_cycles"),
    [
        ({1024: 16}, 32), ({1024: 32}, 32), ({1024: 64}, 32), ({1024: 128}, 64), ({1024: 256}, 128),
        ({1024: 16, 2048: 32}, 16),
    ],
)  # fmt: skip
def test_thread_traces_of_padded_reads_on_gfx950(judge, pads, traced_cycles):
    def address(lane):
        offset = 1024 * (lane % 16) + 32 * (lane // 16)
        return offset + sum(pad * (offset // interval) for interval, pad in pads.items())

    waves, groups = 4, 4
    found = judge("gfx950", "ds_read_b128 v[4:7], v1", every_lane(address))
    assert waves * (groups + found.conflict_cycles) == traced_cycles


@pytest.mark.parametrize(
    ("target", "instruction", "first_stride", "levelling_stride"),
    [
        ("gfx950", "ds_read_b64 v[2:3], v1", 8, 256),
        ("gfx1100", "ds_load_b32 v2, v1", 4, 128),
        ("gfx1201", "ds_load_b32 v2, v1", 4, 128),
    ],
)
def test_conflicts_level_off_where_the_timings_do(judge, target, instruction, first_stride, levelling_stride):
    lanes = range(TARGETS[target].wave_sizes[0])
    strides = [first_stride << doubling for doubling in range(7)]
    cycles = [
        judge(target, instruction, {lane: lane * stride for lane in lanes}).conflict_cycles
        for stride in strides
    ]
    assert strides[cycles.index(max(cycles))] == levelling_stride
