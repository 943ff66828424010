"""`Kernel.run` as a caller sees it: arguments, limits, counts, and what keeps a kernel from running."""

import ml_dtypes
import numpy as np
import pytest
from emulator.hip_kernels import kernel_of

import amdgcn_tools

from support import CASES, CORPUS

HAND = (CASES / "running" / "hand.s").read_text()


def by_hand(old="", new=""):
    return amdgcn_tools.loads(HAND.replace(old, new))[0]


def blocks():
    return np.zeros((256, 4), np.uint32), np.arange(1024, dtype=np.uint32).reshape(256, 4)


def test_arguments_go_in_order_or_by_place():
    out, x = blocks()
    by_hand().run(out, arguments={2: np.int32(1), 1: x}, grid=1)
    assert (out == x[::-1]).all()


def test_a_kernel_with_no_metadata_takes_its_arguments_as_a_struct():
    out, x = blocks()
    amdgcn_tools.loads(HAND[: HAND.index("  .amdgpu_metadata")])[0].run(out, x, 1, grid=1, workgroup_size=256)
    assert (out == x[::-1]).all()


def test_a_number_takes_its_parameters_size_and_bytes_are_a_struct():
    kernel = kernel_of(
        "out[0] = a; out[1] = b; out[2] = c; out[3] = d.x + d.y;",
        "double *out, float a, double b, short c, Two d",
        before="struct Two { int x, y; };",
    )
    out = np.zeros(4)
    kernel.run(out, 0.5, 0.1, -3, np.array([4, 5], np.int32).tobytes(), grid=1)
    assert out.tolist() == [0.5, 0.1, -3, 9]


@pytest.mark.parametrize("name", ["float8_e5m2", "float8_e4m3fnuz", "bfloat16"])
def test_an_array_of_a_narrow_float_type_is_written_in_place(name):
    out = np.zeros((4, 64), getattr(ml_dtypes, name))
    kernel_of("out[TX] = 0x3C;", "unsigned char *out").run(out, grid=1)
    assert (out.view(np.uint8).ravel()[:256] == 0x3C).all()


def test_a_tensor_is_written_in_place():
    torch = pytest.importorskip("torch")
    x, out = torch.arange(2048).bfloat16().reshape(256, 8), torch.zeros(300, 8, dtype=torch.bfloat16)
    by_hand().run(out[44:], x, 1, grid=1)
    assert torch.equal(out[44:], x.flip(0)) and not out[:44].any()


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((1, 2, 3, 4), {"grid": 1}, "takes 3 arguments, not 4"),
        ((), {"grid": 1, "arguments": {"n": 1}}, "has no argument 'n'; choose from 0, 1, 2"),
        ((0, 0, 2**32), {"grid": 1}, "argument 2 has 4 bytes, which cannot hold 4294967296"),
        ((0, 0, np.zeros(2)), {"grid": 1}, "argument 2 has 4 bytes, so it is no pointer"),
        (([1.0],), {"grid": 1}, "argument 0 is a list"),
        ((np.zeros(4)[::-1],), {"grid": 1}, "argument 0 is reversed"),
        ((), {}, "its grid is not known"),
        ((), {"grid": 1, "workgroup_size": 512}, "at most 256 threads"),
        ((), {"grid": 1, "lds_bytes": 65536}, "a workgroup can have 65,536"),
    ],
)
def test_a_launch_that_makes_no_sense_is_refused(arguments, options, words):
    with pytest.raises(amdgcn_tools.UsageError, match=words):
        by_hand().run(*arguments, **options)


def test_an_instruction_with_no_meaning_stops_the_run_only_where_it_is_reached():
    out, x = blocks()
    by_hand("s_endpgm", "s_endpgm\nv_next_year_b32 v0, v1\ns_endpgm").run(out, x, 1, grid=1)
    with pytest.raises(
        amdgcn_tools.AmdgcnError, match="<string>:10: v_next_year_b32 is not modelled"
    ) as caught:
        by_hand("v_lshlrev_b32 v1, 4, v0", "v_next_year_b32 v1, v0").run(out, x, 1, grid=1)
    assert not isinstance(caught.value, amdgcn_tools.RunError)


def test_a_read_only_array_is_never_written():
    out, x = blocks()
    out.flags.writeable = False
    with pytest.raises(amdgcn_tools.AmdgcnError, match="writes to argument 0, which is read-only"):
        by_hand().run(out, x, 1, grid=1)
    assert not out.any()


def test_a_launch_that_would_take_too_long_stops_early():
    (kernel,) = amdgcn_tools.load(CORPUS / "vec_add-gfx950-t39")
    with pytest.raises(amdgcn_tools.AmdgcnError, match=r"would take at least [\d,]+ s on this CPU"):
        kernel.run(*np.zeros((3, 16), np.float32), 0, grid=(2**20, 2**15), limit_seconds=3600)


def test_atomics_take_their_turns_in_the_same_order_in_each_run():
    kernel = kernel_of(
        "out[1 + __hip_atomic_fetch_add(out, 1, AGENT(__ATOMIC_RELAXED))] = BX * 256 + TX;", "int *out"
    )
    first, second = np.zeros((2, 1 + 200 * 256), np.int32)
    kernel.run(first, grid=200)
    kernel.run(second, grid=200, check=False)
    assert (first == second).all() and sorted(first[1:]) == list(range(200 * 256))


def test_a_run_counts_what_the_code_leaves_open():
    body = """SHARED float table[2048]; ESCAPE(table);
        _Pragma("unroll") for (int i = 0; i < 8; i++) table[256 * i + TX] = i;
        SYNC(-1)
        float sum = table[index[TX]];
        _Pragma("unroll 1") for (int i = 0; i < index[256 + BX]; i++) sum += x[index[TX] + i];
        out[BX * 256 + TX] = sum;"""
    kernel = kernel_of(body, "float *out, const float *x, const int *index")
    index = np.append(np.arange(256) % 64 * 32, [2, 5]).astype(np.int32)
    assert kernel.figure("loop.cache_lines").value is None and kernel.figure("bank_conflicts").value is None
    run = kernel.run(np.zeros(512, np.float32), np.zeros(4096, np.float32), index, grid=2, counts=True)
    # Lanes are 128 bytes apart: each has a line of its own, and all 32 of each half share a bank.
    for name, value in {"loop.cache_lines": 64, "bank_conflicts": 2 * 31}.items():
        figure = run.kernel.figure(name)
        assert figure.value == value and "one run" in figure.assumed
    assert [(each["least"], each["most"], each["total"]) for each in run.counts["trips"]][-1] == (2, 5, 4 * 7)
    assert run.counts["waves"] == 8 and run.counts["by_kind"]["barrier"] == 8
