"""The time of whole launches: against published measurements, against full runs, and by hand."""

import json

import numpy as np
import pytest
from emulator.hip_kernels import kernel_of

from amdgcn_tools.emulator.memory import Buffer
from amdgcn_tools.emulator.run import Options, run_kernel
from amdgcn_tools.isa.describe import Unit, positions_of
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.given import Given
from amdgcn_tools.questions.cycles.records import Change
from amdgcn_tools.questions.time.ask import model_of, time_of, timed_launch
from amdgcn_tools.questions.time.records import TimeCause
from amdgcn_tools.reading import Options as ReadOptions
from amdgcn_tools.reading import read_kernels

from support import CASES, corpus_file

HAND = CASES / "running" / "hand.s"  # each trip copies 4,096 bytes
GEMM = corpus_file("gemm_f16_kp2_n16-gfx942-t39")  # tiles of 128 x 128 x 64
GEMM_FLAGS = ("--grid", "32,32", *(f"--arg={place}=4096" for place in range(3, 7)))
MIB = 1 << 20


def launched(function, grid, arguments, size=256, **others):
    grid = (*grid, 1, 1)[:3] if isinstance(grid, tuple) else (grid, 1, 1)
    named = {str(place): value for place, value in arguments.items()}
    return Kernel(function, [Given(workgroup_size=size and (size,), grid=grid, arguments=named, **others)])


def from_file(path, grid, arguments, **others):
    (kernel,) = read_kernels(str(path), ReadOptions())
    return launched(kernel.function, grid, arguments, **others)


def hip(body, grid, n=None, parameters="float *out, const float *x, int n", target="gfx942", **others):
    arguments = others.pop("arguments", {} if n is None else {2: n})
    return launched(kernel_of(body, parameters, target)._inner.function, grid, arguments, **others)


def gemm(size, **others):
    return from_file(GEMM, (size // 128, size // 128), dict.fromkeys(range(3, 7), size), **others)


def kinds(time):
    return [each.kind for each in time.assumed.parts] if time.assumed else []


@pytest.mark.parametrize("trips", [1, 2, 9, 10, 13, 14, 1000, 3_000_001])
def test_a_loop_of_any_length_has_its_exact_trips_and_bytes(trips):
    model = model_of(from_file(HAND, 1, {2: trips}))
    assert (model.trips(0), model.time.l2_bytes) == (trips, pytest.approx(trips * 2 * 4096, abs=256))


@pytest.mark.parametrize(
    "loops",
    [
        "for (int i = BX * 256 + TX; i < 200 * n; i += 256 * 5) s += x[i];",
        "for (int i = 0; i < n + 37 * BX; i++) s += x[i + TX];",
        "for (int i = n; i != 0; i--) { s += x[i]; if (i % 3 == 0) out[TX] = s; }",
        "for (int i = 0; i < 30; i++) for (int j = i; j < n; j += 7) s += x[i * j + TX];",
        "for (int i = 0; i < n; i++) for (int j = 0; j < n / 9; j++) s = s * x[i] + x[j + TX];",
        "for (const float *p = x + TX; p < x + 100 * n; p += 64) s += *p;",
        "for (int i = 1; i < n; i *= 2) s += x[i + TX];",
        "for (int i = 0; i < n; i++) { s += x[i]; if (i == 150 + BX) out[TX] = s; }",
    ],
)
@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_each_instruction_runs_as_often_as_in_a_full_run(loops, target):
    kernel = hip(f"float s = 0; {loops} out[BX * 256 + TX] = s;", 5, 333, target=target)
    out, x = (Buffer.of(np.zeros(1 << 17, np.float32), name) for name in ("out", "x"))
    options = Options(check=False, counts=True)
    counts = run_kernel(
        kernel, {0: out, 1: x, 2: 333}, grid=(5, 1, 1), shape=(256, 1, 1), options=options
    ).counts
    runs = list(counts.runs["k"])
    assert [round(model_of(kernel).runs(position)) for position in range(len(runs))] == runs


# RRZE-HPC/gpu-benches, gpu-stream: A[i] = B[i] * D[i] + C[i] in doubles, two workgroups of 256 on a CU.
@pytest.mark.parametrize(
    ("gpu", "target", "gb_per_second"), [("MI300X", "gfx942", 3740), ("MI210", "gfx90a", 1144)]
)
def test_a_triad_is_near_its_published_bandwidth(gpu, target, gb_per_second):
    body = "long i = BX * 256L + TX; a[i] = b[i] * d[i] + c[i];"
    parameters = "double *a, double *b, double *c, double *d"
    time = time_of(hip(body, MIB, parameters=parameters, target=target, gpu=gpu, lds_bytes=30_000))
    assert time.dram_bytes == pytest.approx(4 * 8 * 256 * MIB, rel=0.01)
    assert (time.gb_per_second, time.bound_by) == (pytest.approx(gb_per_second, rel=0.2), "dram")


def test_a_tiny_launch_is_bound_by_the_launch():
    time = time_of(hip("out[TX] = x[TX];", 1))
    assert (time.bound_by, time.time_us) == ("launch", pytest.approx(2.5, abs=1))


def test_a_stride_moves_whole_lines_and_a_shared_table_stays_in_l2():
    dense, strided, shared = (
        time_of(hip(f"long i = BX * 256L + TX; out[i] = x[{index}];", 1 << 16))
        for index in ("i", "32 * i", "TX")
    )
    assert [round(each.dram_bytes / (64 * MIB)) for each in (dense, strided, shared)] == [2, 33, 1]
    assert shared.time_us < dense.time_us < strided.time_us / 10


def test_workgroups_share_lines_only_on_one_die():
    def fetched_mib(tile):
        body = (
            f"float s = 0; for (int i = 0; i < n; i++) s += x[({tile}) * n * 256L + i * 256 + TX]; out[0] = "
            "s;"
        )
        return time_of(hip(body, 256, 1024)).fabric_bytes / MIB

    # Workgroups take the eight dies in turns. Each reads 1 MiB, which eight of them share.
    assert (fetched_mib("BX / 8"), fetched_mib("BX % 32")) == (
        pytest.approx(256, rel=0.05),
        pytest.approx(32, rel=0.05),
    )


@pytest.mark.parametrize(("row_kib", "passes_fetched"), [(16, 1), (1024, 2)])
def test_a_second_pass_hits_only_if_the_rows_fit_l2(row_kib, passes_fetched):
    body = """const float *row = x + BX * 256L * n + TX; float s = 0;
        _Pragma("nounroll") for (int i = 0; i < n; i++) s += row[i * 256];
        _Pragma("nounroll") for (int i = 0; i < n; i++) s = s * row[i * 256] + 1;
        out[0] = s;"""
    time = time_of(hip(body, 304, row_kib))
    assert time.fabric_bytes == pytest.approx(passes_fetched * 304 * row_kib * 1024, rel=0.05)


def test_an_argument_matters_only_to_an_address_or_a_branch():
    body, parameters = (
        "if (TX < n) out[TX * step] = x[TX] * scale + bias;",
        "float *out, float *x, int n, int step, float scale, int bias",
    )
    assert time_of(hip(body, 9, parameters=parameters, arguments={2: 9, 3: 1})).assumed is None
    for given, name in (({2: 9}, "3"), ({3: 1}, "2")):
        unknown = time_of(hip(body, 9, parameters=parameters, arguments=given))
        assert (unknown.kind, unknown.facts) == (TimeCause.NO_ARGUMENTS, (f"the argument {name}",))


def test_an_argument_of_a_path_that_is_not_taken_does_not_matter():
    body, parameters = (
        "out[TX] = 1; if (has_bias) out[TX] = x[TX * step];",
        "float *out, float *x, int has_bias, int step",
    )
    assert time_of(hip(body, 9, parameters=parameters, arguments={2: 0})).time_us > 0
    assert time_of(hip(body, 9, parameters=parameters, arguments={2: 1})).kind is TimeCause.NO_ARGUMENTS


def test_a_loaded_bound_is_unknown_until_its_buffer_is_given():
    body = '_Pragma("nounroll") for (int i = 0; i < lengths[BX]; i++) out[(BX * 1000L + i) * 256 + TX] = i;'
    kernel = hip(body, 20, parameters="float *__restrict out, const int *__restrict lengths")
    assert time_of(kernel).kind is TimeCause.LOADED_TRIPS
    out = np.zeros(20 * 1000 * 256, np.float32)
    time = timed_launch(
        kernel, {0: Buffer.of(out, "out"), 1: Buffer.of(np.full(20, 700, np.int32), "lengths")}
    ).time
    assert (time.l2_bytes, time.assumed, out.any()) == (pytest.approx(20 * 700 * 1024, rel=0.01), None, False)


def test_loaded_indices_and_branches_are_assumptions_and_leave_the_trips_known():
    gather = time_of(
        hip(
            "out[BX * 256 + TX] = x[index[BX * 256 + TX]];",
            4096,
            parameters="float *out, float *x, int *index",
        )
    )
    assert kinds(gather) == [TimeCause.LOADED_ADDRESS]
    body = "for (int i = BX * 256 + TX; i < n; i += 1024) if (x[i] > 0) out[i] = 1;"
    masked = time_of(hip(body, 4, 1024 * 500))
    assert TimeCause.LOADED_BRANCH in kinds(masked) and masked.trips == 500


def test_atomics_of_all_workgroups_on_one_address_are_a_caveat():
    body = "__hip_atomic_fetch_add((int *)out + {}, TX, AGENT(__ATOMIC_RELAXED));"
    assert kinds(time_of(hip(body.format("TX"), 4096))) == [TimeCause.NO_CONTENTION]
    assert kinds(time_of(hip(body.format("BX * 256 + TX"), 4096))) == []


def test_a_large_gemm_is_held_below_the_most_that_amd_reaches():
    """AMD's best f16 GEMM does 654 TFLOPS of a peak of 1,307, and the best bf16 one 708."""
    time = time_of(gemm(16384))
    assert (time.flops, round(time.peak_tflops), time.bound_by) == (2 * 16384**3, 1307, "matrix")
    assert 400 < time.tflops < 708 and time.clock_mhz < 1500
    assert (
        time_of(gemm(16384, gpu="MI325X")).time_us < time.time_us < time_of(gemm(16384, gpu="MI308X")).time_us
    )


def test_a_change_is_priced_by_its_share_of_the_launch():
    long, short = (model_of(from_file(GEMM, (32, 32), {3: k, 4: k, 5: k, 6: 4096})) for k in (8192, 64))
    kernel = from_file(GEMM, (32, 32), {})
    products = set(positions_of(kernel.function, lambda found: found.unit is Unit.MATRIX))
    change = Change(dropped=frozenset(products.intersection(kernel.loop_positions(0))))
    assert long.loop_share(0) > 0.9 and long.gain(change) > 0.1
    assert (short.trips(0), short.loop_share(0), short.gain(change)) == (0, 0, 0)


def test_report_cycles_and_tables_open_with_the_time(cli):
    (launch,) = json.loads(cli("report", "--json", GEMM, *GEMM_FLAGS).out)["kernels"][0]["launches"]
    assert (launch["grid"], launch["gpu"], launch["bound_by"]) == ([32, 32, 1], "MI300X", "matrix")
    assert launch["tflops"] * launch["time_us"] == pytest.approx(2 * 4096**3 / 1e6, rel=0.001)
    assert json.loads(cli("cycles", "--json", GEMM, *GEMM_FLAGS).out)["kernels"][0]["launches"] == [launch]
    for command in ("report", "cycles"):
        text = cli(command, GEMM, *GEMM_FLAGS, "-v").words
        time = text.index(f"The launch takes {launch['time_us']:.0f} us on MI300X.")
        assert 0 < time < text.index("Bound by the matrix unit.") < text.index("Cycles")
    assert json.loads(cli("report", "--json", GEMM).out)["kernels"][0]["launches"] == []


@pytest.mark.parametrize(
    ("limit_us", "flags", "status"),
    [(1000, GEMM_FLAGS, 0), (100, GEMM_FLAGS, 1), (1000, (), 2), (1000, GEMM_FLAGS[:2], 2)],
)
def test_a_rule_on_the_time_passes_only_where_it_is_known(cli, limit_us, flags, status):
    """The peak of 1,307 TFLOPS would take 105 us."""
    assert cli("check", GEMM, "--require", f"time_us <= {limit_us}", *flags).status == status


def test_a_run_has_the_time_that_a_report_predicts(cli):
    run = cli("run", HAND, "--json", "--grid=1", "--arg=0=u32[3072]", "--arg=1=u32[3072]", "--arg=2=3")
    report = cli("report", HAND, "--json", "--grid=1", "--arg=2=3")
    ours, theirs = (json.loads(each.out)["kernels"][0]["launches"] for each in (run, report))
    assert ours == theirs and ours[0]["time_us"] > 0


@pytest.mark.parametrize(
    ("grid", "trips", "kind"),
    [
        ((1 << 24, 1), 1, TimeCause.CANNOT_LAUNCH),
        ((1 << 23, 1 << 31, 1 << 31), 1, TimeCause.CANNOT_LAUNCH),
        (1, 1 << 40, TimeCause.CANNOT_RUN),
    ],
)
def test_a_launch_that_no_gpu_would_take_has_no_time(grid, trips, kind):
    assert time_of(from_file(HAND, grid, {2: trips})).kind is kind


def test_a_cut_tile_at_the_edge_of_the_grid_counts_for_its_exact_share():
    body = """int rows = n - 100 * __builtin_amdgcn_workgroup_id_y();
        _Pragma("clang loop unroll(disable) interleave(disable) vectorize(disable)")
        for (int i = 0; i < (rows < 100 ? rows : 100); i++) out[i * 256 + TX] = i;"""
    assert model_of(hip(body, (1000, 3), 210)).trips(0) == pytest.approx(70, rel=0.001)


def test_a_multiply_add_counts_as_two_operations():
    time = time_of(hip("long i = BX * 256L + TX; out[i] = __builtin_fmaf(x[i], x[i], out[i]);", 4096))
    assert (round(time.flops), time.is_matrix, round(time.peak_tflops, 1)) == (2 * 256 * 4096, False, 163.4)
