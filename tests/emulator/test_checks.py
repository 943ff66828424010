"""Each check finds its fault and says where, and leaves the correct twin alone."""

import numpy as np
import pytest
from emulator.hip_kernels import faults_of, ids_of, kernel_of

import amdgcn_tools

from support import CASES

HAND = (CASES / "running" / "hand.s").read_text()


def floats(count=256):
    return np.zeros(count, np.float32), np.arange(1, count + 1, dtype=np.float32)


def by_hand(old="", new=""):
    """The faults of `hand.s` after an edit, and whether it still reverses three blocks."""
    assert old in HAND
    (kernel,) = amdgcn_tools.loads(HAND.replace(old, new))
    x, out = np.arange(3072, dtype=np.uint32).reshape(3, 256, 4), np.zeros((3, 256, 4), np.uint32)
    return faults_of(kernel, out, x, 3, grid=1), np.array_equal(out, x[:, ::-1])


def test_the_hand_written_kernel_is_right():
    assert by_hand() == ([], True)


@pytest.mark.parametrize(
    ("old", "new", "fault", "line", "words"),
    [
        (
            "s_barrier ; B2",
            "",
            "lds-race",
            16,
            "reads by the ds_read_b128 at line 19. No barrier lies between",
        ),
        ("s_barrier ; B1", "", "lds-race", 19, "writes by the ds_write_b128 at line 16"),
        ("s_waitcnt lgkmcnt(0) ; W2", "", "lds-race", 19, "no wait before it has completed the earlier one"),
        (
            "s_waitcnt lgkmcnt(0) ; W0",
            "",
            "missing-wait",
            14,
            "reads s6, s7 while the s_load_dwordx4 at line 8",
        ),
        (
            "s_waitcnt vmcnt(0) ; W1",
            "",
            "missing-wait",
            16,
            "reads v[4:7] while the global_load_dwordx4 at line 14",
        ),
        (
            "0xff0, v1",
            "0x1000, v1",
            "out-of-bounds",
            19,
            "bytes 4,096 to 4,111 of LDS, of which the workgroup has 4,096",
        ),
        (
            "0xff0, v1",
            "0x7f0, v1",
            "out-of-bounds",
            19,
            "Lane 0 of wave 2 of workgroup 0 reads bytes -16 to -1",
        ),
        ("fixed_size 4096", "fixed_size 2048", "out-of-bounds", 16, "writes bytes 2,048 to 2,063 of LDS"),
        (
            "s[0:1], 0x10",
            "s[0:1], 0x18",
            "out-of-bounds",
            9,
            "byte 24 of the kernel's arguments, which has 20 bytes",
        ),
        (
            "s_sub_u32 s8, s8, 1",
            "",
            "out-of-bounds",
            14,
            "element 3,072 of argument 1, which has 3,072 elements",
        ),
        ("store_dwordx4 v1", "store_dwordx4 v3", "uninitialized-read", 22, "an address that depends on v3"),
        ("segment_ptr 1", "segment_ptr 0", "uninitialized-read", 8, "an address that depends on s1"),
        (
            "ds_write_b128 v1",
            "v_and_b32 v3, 0x3f0, v1\nds_write_b128 v3",
            "lds-race",
            17,
            "writes by the ds_write",
        ),
    ],
)
def test_an_edit_by_hand_is_found_at_its_line(old, new, fault, line, words):
    faults, _ = by_hand(old, new)
    assert [
        each.message for each in faults if (each.id, each.line) == (fault, line) and words in each.message
    ], faults


def test_a_test_that_is_overwritten_gives_its_wrong_result():
    assert by_hand("s_cbranch_scc1", "s_add_u32 s6, s6, 0\ns_cbranch_scc1") == ([], False)


def test_a_loop_that_never_advances_hangs_though_a_sum_grows():
    (kernel,) = amdgcn_tools.loads(
        HAND.replace("0x1000", "0").replace("s_sub_u32 s8, s8, 1", "v_add_u32 v0, 1, v0")
    )
    (fault,) = faults_of(kernel, *np.zeros((2, 1024), np.uint32), 3, grid=1)
    assert (fault.id, fault.line) == ("hang", 14)


@pytest.mark.parametrize(
    ("file", "faulty", "clean", "threads", "fault", "line", "other_line"),
    [
        ("hazards/lds-reuse.s", "share_early", "share_fenced", 256, "lds-race", 150, 131),
        ("hazards/dma-barrier.s", "one_left", "drained", 128, "lds-race", 29, 23),
        ("hazards/early-use.s", "split_wait", "tied_wait", 64, "missing-wait", 19, 16),
    ],
)
def test_a_reported_fault_is_shown_with_both_sides(file, faulty, clean, threads, fault, line, other_line):
    kernels = {each.name: each for each in amdgcn_tools.load(CASES / file, workgroup_size=threads)}
    (found,) = faults_of(kernels[faulty], *np.ones((2, 4096), np.float32), grid=1)
    assert (found.id, found.line, found.evidence["other_line"]) == (fault, line, other_line)
    assert not faults_of(kernels[clean], *np.ones((2, 4096), np.float32), grid=1)


# Bounds.


def test_an_overrun_is_found_where_it_lands_in_another_argument():
    both = np.zeros(512, np.float32)
    (fault,) = faults_of(kernel_of("out[TX + 1] = x[TX];"), both[:256], both[256:], 0, grid=1)
    assert (fault.id, fault.evidence["argument"], fault.evidence["index"]) == (
        "out-of-bounds",
        "argument 0",
        256,
    )
    assert (fault.evidence["wave"], fault.evidence["lane"]) == (3, 63)


@pytest.mark.parametrize("check", [True, False])
def test_no_byte_outside_the_buffers_is_touched(check):
    memory = np.zeros(1024, np.float32)
    assert ids_of(kernel_of("out[TX - 3] = 1;"), memory[256:500], None, 0, grid=1, check=check) == [
        "out-of-bounds"
    ]
    assert not memory[:256].any() and not memory[500:].any()


def test_a_view_ends_where_its_last_element_does():
    table, kernel = np.zeros((4, 64), np.float32), kernel_of("if (TX < n) out[TX] = 1;")
    assert not ids_of(kernel, table[:, :10], None, 3 * 64 + 10, grid=1)
    assert ids_of(kernel, table[:, :10], None, 3 * 64 + 11, grid=1) == ["out-of-bounds"]


def test_a_pointer_that_is_chosen_by_each_lane_keeps_its_buffer():
    kernel, both = (
        kernel_of("(TX % 2 ? out : other)[TX + n] = 1;", "float *out, float *other, int n"),
        np.zeros(512, np.float32),
    )
    assert not ids_of(kernel, both[:256], both[256:], 0, grid=1)
    assert ids_of(kernel, both[:256], both[256:], 1, grid=1) == ["out-of-bounds"]


def test_a_pointer_from_memory_may_lead_to_what_is_reachable():
    kernel, (out, x) = kernel_of("out[TX] = rows[0][TX];", "float *out, const float **rows"), floats()
    rows = np.array([x.ctypes.data], np.uint64)
    assert ids_of(kernel, out, rows, grid=1) == ["out-of-bounds"]
    kernel.run(out, rows, grid=1, reachable=[x])
    assert (out == x).all()


def test_an_offset_that_wraps_is_named():
    pool = np.zeros(2**31 + 2**20, np.uint8)  # never touched, so it takes no memory
    (fault,) = faults_of(
        kernel_of("out[TX] = x[int(BX * unsigned(n)) + TX];", "char *out, const char *x, int n"),
        np.zeros(256, np.uint8),
        pool,
        2**30,
        grid=3,
    )
    assert "32-bit offset has wrapped" in fault.message and fault.evidence["index"] == -(2**31)


# Unwritten values.


def test_an_argument_that_is_left_out_matters_only_where_it_is_used():
    assert not ids_of(kernel_of("out[TX] = 1;"), floats()[0], grid=1)
    (fault,) = faults_of(kernel_of("out[TX] = n;"), floats()[0], grid=1)
    assert fault.id == "uninitialized-read" and "number 2, which the launch leaves out" in fault.message


@pytest.mark.parametrize(
    ("use", "ids"),
    [
        ("out[TX] = TX < n ? junk : 0;", []),
        ("out[TX] = __builtin_bit_cast(int, junk) & n;", []),
        ("out[TX] = junk * n;", ["uninitialized-read"]),  # a NaN times 0 is no 0
        ("out[TX] = __builtin_fmaxf(junk, x[TX]);", ["uninitialized-read"]),
        ("out[TX] = __builtin_fminf(junk, x[TX]);", ["uninitialized-read"]),
        ("out[TX] = x[__builtin_bit_cast(int, junk) & 255];", ["uninitialized-read"]),
        ("if (junk > 0) out[TX] = x[TX];", ["uninitialized-read"]),
    ],
)
def test_unwritten_lds_is_a_fault_only_where_it_can_change_the_result(use, ids):
    kernel = kernel_of(f"SHARED float lds[256]; ESCAPE(lds); float junk = ((volatile float *)lds)[TX]; {use}")
    assert ids_of(kernel, *floats(), 0, grid=1) == ids


def test_the_padding_of_a_struct_is_no_fault():
    body = (
        "typedef float four __attribute__((ext_vector_type(4))); four v; v.x = v.y = v.z = x[TX]; ((four "
        "*)out)[TX] = v;"
    )
    assert not ids_of(kernel_of(body), *floats(1024), 0, grid=1)


# Races in global memory.


@pytest.mark.parametrize(
    ("body", "grid", "ids"),
    [
        ("out[0] = BX;", 2, ["global-race"]),
        ("out[0] = BX / 200;", 300, ["global-race"]),  # in two batches
        ("out[0] = 7;", 300, []),
        ("out[0] += 1;", 1, ["global-race"]),
        ("out[TX] = out[TX + 1] + 1;", 1, ["global-race"]),
        ("float next = out[TX + 1]; SYNC(-1) out[TX] = next + 1;", 1, []),
        ("float next = out[TX + 1]; SYNC(-1) out[TX] = next + 1;", 2, ["global-race"]),
        ("float own = ((volatile float *)out)[TX % 8]; if (TX < 8) out[TX] = own + 1;", 1, []),
        ("__hip_atomic_fetch_add(out, x[TX], AGENT(__ATOMIC_RELAXED));", 3, []),
        (
            "if (!BX && !TX) *out = 5; __hip_atomic_fetch_add((int *)out, 1, AGENT(__ATOMIC_RELAXED));",
            3,
            ["global-race"],
        ),
        ("((char *)out)[TX % 64 * 4 + TX / 64] = TX;", 1, []),
    ],
)
def test_a_race_in_global_memory(body, grid, ids):
    assert sorted(set(ids_of(kernel_of(body), *floats(1024), 0, grid=grid))) == ids


def test_the_last_workgroup_to_finish_may_read_what_the_others_wrote():
    body = """if (TX) return; out[2 + BX] = x[BX];
        if (__hip_atomic_fetch_add((int *)out, 1, AGENT(__ATOMIC_ACQ_REL)) == n - 1)
            for (int i = 0; i < n; i++) out[1] += out[2 + i];"""
    out, x = floats(256)
    kernel_of(body).run(out, x, 200, grid=200)
    assert out[1] == 200 * 201 / 2


# Barriers and hangs.


@pytest.mark.parametrize(
    ("body", "ids"),
    [
        ("if (TX >= 128) return; SYNC(-1) out[TX] = 1;", []),
        ("if (TX < 128) { SYNC(-1) } out[TX] = 1;", ["divergent-barrier"]),
        ("if (TX < 128) { SYNC(-1) } out[TX] = 1; SYNC(-1)", ["divergent-barrier"]),
        (
            "if (TX < 128) { out[TX] = 1; SYNC(-1) out[TX + 256] = 3; } else { SYNC(-1) out[TX] = x[TX]; }",
            ["divergent-barrier"],
        ),
        ("for (int i = TX; i < n; i += 256) { SYNC(-1) out[i] = 1; } SYNC(-1)", ["divergent-barrier"]),
        ("if (BX) { SYNC(-1) out[TX] = 1; } SYNC(-1)", []),
    ],
)
def test_a_barrier_that_only_some_waves_reach(body, ids):
    assert ids_of(kernel_of(body), *floats(1024), 320, grid=2) == ids


def test_a_wait_for_a_flag_that_nobody_sets_is_a_hang():
    kernel = kernel_of("int tries = 0; while (!((volatile int *)x)[0]) tries++; out[TX] = tries;")
    for check in (True, False):
        (fault,) = faults_of(kernel, *np.zeros((2, 256), np.float32), 0, grid=3, check=check)
        assert fault.id == "hang" and "waits for memory to change" in fault.message


def test_a_long_loop_is_no_hang():
    out, x = floats()
    kernel_of(
        "float sum = 0; for (int i = 0; i < n; i++) sum += ((volatile float *)x)[0]; out[TX] = sum;"
    ).run(out, x, 600, grid=1)
    assert (out == 600).all()


def test_a_trap_is_a_fault():
    assert ids_of(kernel_of("if (x[TX] > n) __builtin_trap(); out[TX] = 1;"), *floats(), 255, grid=1) == [
        "trap"
    ]


def test_a_race_is_found_among_many_lanes_that_share_an_address():
    """Only wave 0 uses what it reads, and its read is one of many of those bytes."""
    body = """SHARED volatile float sums[4];
        sums[TX / 64] = x[TX / 64];
        float sum = sums[TX % 4];
        if (TX < 4) out[TX] = sum;"""
    assert ids_of(kernel_of(body), *floats(), 0, grid=1) == ["lds-race"]
    with_barrier = body.replace("float sum =", "SYNC(1) float sum =")
    assert ids_of(kernel_of(with_barrier), *floats(), 0, grid=1) == []


# What a user asks to see.


def test_the_first_nan_that_is_stored_is_named_and_one_that_is_not_is_passed_over():
    body = """float masked = __builtin_amdgcn_exp2f(-__builtin_amdgcn_rcpf(x[TX] - 1) * x[0]);
        float root = __builtin_amdgcn_sqrtf(x[TX] - n);
        out[TX] = masked + root * 3;"""
    kernel = kernel_of(body)
    assert not faults_of(kernel, *floats(), 0, grid=1, nan=True)
    assert not faults_of(kernel, *floats(), 2, grid=1)
    (fault,) = faults_of(kernel, *floats(), 2, grid=1, nan=True)
    assert fault.id == "nan" and fault.evidence["index"] == 0
    assert "v_sqrt_f32" in next(
        each.op.text for each in kernel._inner.function.instructions if each.line == fault.line
    )


def test_the_values_of_a_line_show_the_votes_that_are_lost():
    kernel = amdgcn_tools.load(CASES / "running" / "warp32.s", workgroup_size=128)[0]
    x = np.where((np.arange(128) % 3 == 0) & (np.arange(128) % 64 >= 32), 1, -1).astype(np.float32)
    line = next(
        each.line
        for each in kernel._inner.function.instructions
        if each.op.mnemonic.startswith("v_cmp_lt_f32")
    )
    printed = kernel.run(x, np.zeros(4, np.uint32), grid=1, print_line=line).printed
    assert "  vcc_lo = 0x00000000 (0)" in printed and "  vcc_hi = 0x92492492 (2454267026)" in printed
