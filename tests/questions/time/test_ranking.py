"""The ranking's arithmetic, by hand, and its inputs from a kept kernel and the record of its launches."""

import json
import shutil
from dataclasses import replace

import pytest

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.products import PRODUCTS, Product
from amdgcn_tools.questions.cycles.records import Estimate, Residents
from amdgcn_tools.questions.time.profile import Profile
from amdgcn_tools.questions.time.ranking import Part, RankCause, Workload, deal_out, launch_time, rank
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.targets import TARGETS

from support import CORPUS

# 10 units, 100 bytes a cycle from memory and 1,000 from L2.
TOY = Product("toy", "gfx942", 10, 1000, 100, 64, 1000, 800, 0)


def part(cycles_by_size, runs, traffic_bytes=0, flops=1, is_guessed=False):
    timings = {
        size: Estimate(cycles, Residents(size, 4, 4), {"matrix": cycles}, {"issue": 0}, flops, 0, 0, 1, None)
        for size, cycles in cycles_by_size.items()
    }
    return Part(timings, traffic_bytes, runs, is_guessed)


def workload(workgroups, per_unit, *parts, tensor_bytes=None):
    return Workload(
        workgroups, 4, deal_out(workgroups, per_unit, TOY), parts, len(parts) - 1, tensor_bytes, None
    )


@pytest.mark.parametrize(
    ("workgroups", "rounds"), [(1, {1: 1}), (304, {1: 1}), (305, {2: 1}), (700, {2: 1, 1: 1}), (1216, {2: 2})]
)
def test_the_fullest_unit_sets_the_rounds(workgroups, rounds):
    assert deal_out(workgroups, 2, PRODUCTS["MI300X"]) == rounds


def test_a_last_round_that_is_not_full_is_shorter():
    outside, loop = part({2: 500, 1: 300}, (1,)), part({2: 200, 1: 150}, (8,))
    time = launch_time(workload(50, 2, outside, loop), TOY)
    assert time.compute_cycles == 2 * (500 + 8 * 200) + (300 + 8 * 150)
    assert (time.rounds, time.trips, time.iteration_cycles, time.bound_by) == (3, 8, 200, "matrix")


@pytest.mark.parametrize(("workgroups", "cycles"), [(10, 9 * 100), (40, 4 * 5 * 100)])
def test_unequal_workgroups_even_out_only_over_several_rounds(workgroups, cycles):
    assert launch_time(workload(workgroups, 1, part({1: 100}, (1, 5, 9))), TOY).compute_cycles == cycles


@pytest.mark.parametrize(
    ("tensor_bytes", "memory_cycles", "bound_by"),
    [(None, 4000, "dram"), (10**9, 4000, "dram"), (1000, 10, "l2")],
)
def test_only_the_tensors_come_from_memory(tensor_bytes, memory_cycles, bound_by):
    loop = part({1: 1}, (10,), traffic_bytes=1000)  # 10 workgroups x 4 waves x 10 trips: 400,000 bytes
    time = launch_time(workload(10, 1, loop, tensor_bytes=tensor_bytes), TOY)
    assert (time.l2_cycles, time.memory_cycles, time.bound_by) == (400, memory_cycles, bound_by)


def test_with_unknown_trips_a_tile_of_twice_the_work_takes_half_as_many():
    small = workload(10, 1, part({1: 100}, (1,), flops=1, is_guessed=True))
    large = workload(10, 1, part({1: 150}, (1,), flops=2, is_guessed=True))
    first, second = rank([small, large], TOY)
    assert (first.place, first.time.trips) == (1, None)
    assert first.time.cycles / second.time.cycles == pytest.approx(150 / (2 * 100))


def test_unknown_trips_follow_the_work_of_the_candidates_that_know_theirs():
    known = workload(10, 1, part({1: 100}, (1000,), flops=1))
    guessed = workload(10, 1, part({1: 300}, (1,), flops=2, is_guessed=True))
    assert [row.time.compute_cycles for row in rank([guessed, known], TOY)] == [1000 * 100, 500 * 300]


def test_what_has_no_estimate_gets_no_rank_and_what_cannot_launch_comes_last():
    candidates = [
        Unknown(RankCause.CANNOT_LAUNCH, ("too large",)),
        Unknown(Common.UNREAD_CODE),
        workload(1, 1, part({1: 9}, (1,))),
        workload(1, 1, part({1: 5}, (1,))),
    ]
    assert [(row.place, row.rank) for row in rank(candidates, TOY)] == [(3, 1), (2, 2), (1, None), (0, 4)]


def test_the_rows_give_the_bandwidths_of_the_white_papers():
    def l2_tb_per_second(name):
        return PRODUCTS[name].l2_bytes_per_cycle * PRODUCTS[name].clock_mhz / 1e6

    assert (round(l2_tb_per_second("MI300X"), 1), round(l2_tb_per_second("MI250X"), 2)) == (34.4, 6.96)
    assert all(row.target in TARGETS for row in PRODUCTS.values())


def launch(k, grid=(32, 32, 1)):
    return {
        "grid": list(grid),
        "arguments": {"K": k, "sam": 4096, "sbn": 4096, "scm": 4096},
        "tensor_bytes": None,
    }


@pytest.fixture
def kept(tmp_path):
    """A 128x128x64 f16 GEMM of 2 stages and 4 waves, with 2 workgroups a CU, and a record of launches."""

    def keep(*launches):
        shutil.copytree(CORPUS / "gemm_f16_kp2_n16-gfx942-t39", tmp_path, dirs_exist_ok=True)
        parameters = ["a", "b", "c", "K", "sam", "sbn", "scm"]
        record = {"constants": {"BM": 128}, "parameters": parameters, "launches": launches}
        (tmp_path / "gemm.launches.json").write_text(json.dumps(record))
        (kernel,) = read_kernels(str(tmp_path / "gemm.amdgcn"), Options())
        return kernel

    return keep


def test_only_what_all_launches_share_is_known(kept):
    found = kept(launch(512, (4, 4, 1)), launch(1024, (2, 64, 1)))
    assert (found.launch.arguments, found.launch.grid, found.function.build.constants) == (
        {4: 4096, 5: 4096, 6: 4096},
        (2, 64, 1),
        {"BM": 128},
    )


@pytest.mark.parametrize(
    "text", ["", "[]", '{"launches": [{"grid": [1]}], "parameters": [], "constants": {}}']
)
def test_a_broken_record_is_bad_input(kept, cli, tmp_path, text):
    kept()
    (tmp_path / "gemm.launches.json").write_text(text)
    done = cli("occupancy", tmp_path)
    assert done.status == 2 and "gemm.launches.json: it is not a record of launches" in done.err


def test_each_launch_of_a_kernel_has_its_own_trips_and_traffic(kept):
    launches = [launch(1024), launch(4096)]
    profile, product = Profile(kept(*launches), PRODUCTS["MI300X"]), PRODUCTS["MI300X"]
    short, long = (launch_time(profile.workload(each), product) for each in launches)
    assert (short.trips, long.trips) == (1024 // 64 - 1, 4096 // 64 - 1)
    assert (long.rounds, long.waves_per_simd) == (2, 2)  # 1,024 workgroups, so 4 on the fullest of 304 CUs
    tile_bytes = (128 + 128) * 64 * 2
    assert long.l2_cycles - short.l2_cycles == pytest.approx(1024 * 48 * tile_bytes / 16384)
    # The matrix units do 1,024 multiply-adds a cycle on each CU, and no estimate can beat them.
    assert long.compute_cycles >= 4 * 128 * 128 * 4096 / 1024


def test_unknown_trips_are_an_assumption_and_an_empty_grid_has_no_estimate(kept):
    no_size = launch(1024) | {"arguments": {}}
    profile = Profile(kept(no_size), replace(TOY, units=304))
    assert RankCause.EQUAL_WORK in [each.kind for each in profile.workload(no_size).assumed.parts]
    assert profile.workload(launch(1024, (0, 1, 1))) == Unknown(RankCause.EMPTY_GRID)
