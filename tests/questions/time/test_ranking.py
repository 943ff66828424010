"""The ranking's arithmetic, by hand, and its inputs from a kept kernel and the record of its launches."""

import json
import shutil
from functools import partial

import pytest
from msgspec.structs import replace

from amdgcn_tools.causes import Common, Unknown
from amdgcn_tools.products import PRODUCTS
from amdgcn_tools.questions.time.ranking import rank, recorded_workload
from amdgcn_tools.questions.time.records import TimeCause
from amdgcn_tools.questions.time.totals import Totals
from amdgcn_tools.questions.time.workload import Pace, Part, Workload, deal_out, launch_time
from amdgcn_tools.reading import Options, read_kernels
from amdgcn_tools.targets import TARGETS

from support import CORPUS

# 10 units at 1,000 MHz, so that a cycle is a nanosecond. DRAM gives 100 bytes a cycle and L2 1,000.
MEMORY = replace(
    PRODUCTS["MI300X"].memory, l2_bytes_per_cycle=1000, fabric_gb_per_second=500, streamed_share=1
)
TOY = replace(
    PRODUCTS["MI300X"],
    units=10,
    clock_mhz=1000,
    sustained_mhz=None,
    memory_gb_per_second=100,
    memory=MEMORY,
    launch_ns=0,
)


def part(cycles_by_size, runs, loop=0, is_guessed=False):
    return Part(
        loop, runs, {size: Pace(each, each, "matrix") for size, each in cycles_by_size.items()}, is_guessed
    )


def workload(workgroups, per_unit, *parts, product=TOY, **others):
    shares = (1 / len(parts[0].runs),) * len(parts[0].runs)
    others.setdefault("totals", Totals())
    return Workload(product, workgroups, deal_out(workgroups, per_unit, TOY), shares, parts, **others)


def guessed(cycles, flops):
    """As a sketch leaves it: three trips, of which the code outside the loop holds one."""
    parts = part({1: cycles}, (1,), None), part({1: cycles}, (2,), is_guessed=True)
    totals = Totals(matrix_flops=3 * flops, matrix_cycles=3)
    return workload(10, 1, *parts, guessed_totals=totals, guessed=Unknown(TimeCause.LOADED_TRIPS, line=7))


@pytest.mark.parametrize(
    ("workgroups", "rounds"), [(1, {1: 1}), (304, {1: 1}), (305, {2: 1}), (700, {2: 1, 1: 1}), (1216, {2: 2})]
)
def test_the_fullest_unit_sets_the_rounds(workgroups, rounds):
    assert deal_out(workgroups, 2, PRODUCTS["MI300X"]) == rounds


def test_a_last_round_that_is_not_full_is_shorter():
    time = launch_time(workload(50, 2, part({2: 500, 1: 300}, (1,), None), part({2: 200, 1: 150}, (8,))))
    assert time.cycles == pytest.approx(2 * (500 + 8 * 200) + (300 + 8 * 150))
    assert (time.rounds, time.iteration_cycles, time.bound_by) == (3, 200, "matrix")


@pytest.mark.parametrize(("workgroups", "cycles"), [(10, 9 * 100), (40, 4 * 5 * 100)])
def test_unequal_workgroups_even_out_only_over_several_rounds(workgroups, cycles):
    assert launch_time(workload(workgroups, 1, part({1: 100}, (1, 5, 9)))).cycles == pytest.approx(cycles)


@pytest.mark.parametrize(
    ("fabric_bytes", "footprint_bytes", "cycles", "bound_by"),
    [(400_000, None, 4000, "dram"), (400_000, 1000, 800, "fabric"), (1000, 1000, 400, "l2")],
)
def test_the_slowest_level_of_memory_binds(fabric_bytes, footprint_bytes, cycles, bound_by):
    totals = Totals(l2_bytes=400_000, fabric_bytes=fabric_bytes)
    time = launch_time(workload(10, 1, part({1: 1}, (10,)), totals=totals, footprint_bytes=footprint_bytes))
    assert (time.cycles, time.bound_by) == (pytest.approx(cycles), bound_by)


@pytest.mark.parametrize(("name", "clock_mhz"), [("MI300X", 1207), ("MI325X", 1447)])
def test_amds_best_gemm_runs_at_the_clock_that_amd_measured(name, clock_mhz):
    cycles, product = 10**7, replace(PRODUCTS[name], units=10)
    totals = Totals(matrix_flops=1, matrix_cycles=0.94 * cycles * 40)
    time = launch_time(workload(10, 1, part({1: cycles}, (1,)), product=product, totals=totals))
    assert time.clock_mhz == pytest.approx(clock_mhz, rel=0.01)


def test_with_unknown_trips_a_tile_of_twice_the_work_takes_half_as_many():
    first, second = rank([guessed(100, 1), guessed(150, 2)])
    assert (first.place, first.time.trips, first.time.assumed.kind) == (1, None, TimeCause.EQUAL_WORK)
    assert first.time.cycles / second.time.cycles == pytest.approx(150 / (2 * 100))


def test_unknown_trips_follow_the_work_of_the_candidates_that_know_theirs():
    known = workload(10, 1, part({1: 100}, (1000,)), totals=Totals(matrix_flops=1000, matrix_cycles=1))
    cycles = [row.time.cycles for row in rank([guessed(300, 2), known])]
    assert cycles == pytest.approx([1000 * 100, 500 * 300])


def test_what_has_no_estimate_gets_no_rank_and_what_cannot_launch_comes_last():
    candidates = [
        Unknown(TimeCause.CANNOT_LAUNCH, ("too large",)),
        Unknown(Common.UNREAD_CODE),
        workload(1, 1, part({1: 9}, (1,))),
        workload(1, 1, part({1: 5}, (1,))),
    ]
    assert [(row.place, row.rank) for row in rank(candidates)] == [(3, 1), (2, 2), (1, None), (0, 4)]


def test_the_rows_give_the_bandwidths_of_the_white_papers():
    def l2_tb_per_second(name):
        return PRODUCTS[name].memory.l2_bytes_per_cycle * PRODUCTS[name].clock_mhz / 1e6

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
    workload_of = partial(recorded_workload, kept(*launches), product=PRODUCTS["MI300X"])
    short, long = (launch_time(workload_of(each)) for each in launches)
    assert (short.trips, long.trips) == (1024 // 64 - 1, 4096 // 64 - 1)
    assert (long.rounds, long.waves_per_simd) == (2, 2)  # 1,024 workgroups, so 4 on the fullest of 304 CUs
    tile_bytes = (128 + 128) * 64 * 2
    assert long.l2_bytes - short.l2_bytes == pytest.approx(1024 * 48 * tile_bytes)
    assert long.flops == 2 * 4096**3
    # The matrix units do 1,024 multiply-adds a cycle on each CU, and no estimate can beat them.
    assert long.compute_cycles >= 4 * 128 * 128 * 4096 / 1024


def test_a_missing_size_and_an_empty_grid_leave_no_estimate(kept):
    no_size = launch(1024) | {"arguments": {"sam": 4096, "sbn": 4096, "scm": 4096}}
    workload_of = partial(recorded_workload, kept(no_size), product=PRODUCTS["MI300X"])
    assert (workload_of(no_size).kind, workload_of(no_size).facts) == (
        TimeCause.NO_ARGUMENTS,
        ("the argument K",),
    )
    assert workload_of(launch(1024, (0, 1, 1))) == Unknown(TimeCause.EMPTY_GRID)
