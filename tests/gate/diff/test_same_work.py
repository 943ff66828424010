"""The diff holds loops to the same work, and says what got better."""

import re

import pytest

from support import CORPUS, snippet

LOAD = "global_load_dword v1, v0, s[0:1]\ns_waitcnt vmcnt(0)"
BUSY = "\n".join(["v_xor_b32 v2, v3, v4"] * 16)


def sums(count):
    return "\n".join(f"v_fmac_f32 v{10 + index}, v3, v4" for index in range(count))


def loop(*body):
    return "\n".join([".L:", *body, "s_cbranch_vccnz .L"])


@pytest.fixture
def diff(cli, write):
    def compared(old, new):
        sides = ((old, "old.s"), (new, "new.s"))
        paths = (write(snippet(f"v_lshlrev_b32 v0, 2, v0\n{code}\ns_endpgm"), name) for code, name in sides)
        return cli("diff", *paths, "--workgroup-size", 256, "--json").kernel

    return compared


def said(kernel, word):
    sentences = [(each["status"], each["message"]) for each in kernel["verdicts"]]
    sentences += [(each["kind"], each["message"]) for each in kernel["highlights"]]
    return {kind: message for kind, message in sentences if kind != "note" and word in message}


def test_a_longer_loop_that_sums_more_for_each_load_is_better(diff):
    small, large = loop(LOAD, sums(1)), loop(LOAD, sums(32))
    assert "for 32 times the distinct multiply-adds" in said(diff(small, large), "cycles in")["better"]
    assert list(said(diff(large, small), "cycles in")) == ["regressed"]


def test_multiply_adds_that_sum_nothing_are_no_work(diff):
    polynomial = "\n".join(["v_mov_b32 v5, 1.0", *["v_fma_f32 v5, v5, v3, v4"] * 64])
    found = said(diff(loop(LOAD), loop(LOAD, polynomial)), "cycles in")
    assert "VALU" in found["regressed"]


def test_a_new_load_is_not_taken_for_more_work(diff):
    assert list(said(diff(loop("s_nop 0"), loop(LOAD, BUSY)), "cycles in")) == ["regressed"]


def test_an_unrolled_loop_is_held_against_the_nest_that_it_came_from(diff):
    inner = f"s_mov_b32 s8, 0\n.I:\n{sums(8)}\ns_add_i32 s8, s8, 1\ns_cmp_lt_u32 s8, 4\ns_cbranch_scc1 .I"
    nest, flat = (loop(LOAD, "s_barrier", code) for code in (inner, "\n".join([sums(8)] * 4)))
    kernel = diff(nest, flat)
    assert (kernel["status"], said(kernel, "times the")) == ("changed", {})
    slower = loop(LOAD, "s_barrier", *[sums(8), BUSY] * 4)
    assert list(said(diff(nest, slower), "cycles in")) == ["regressed"]


def test_a_peeled_iteration_is_no_regression_of_the_kernels_cache_lines(diff):
    def rows(offset):  # a line for each lane
        return f"global_load_dword v1, v6, s[{offset}:{offset + 1}]"

    pointers = [f"s_mov_b64 s[{first}:{first + 1}], {first + 1 << 20}" for first in (0, 2, 4)]
    start, store = "\n".join([*pointers, "v_lshlrev_b32 v6, 5, v0"]), "global_store_dword v0, v1, s[2:3]"
    old = "\n".join([start, loop(rows(0)), store])
    peeled = "\n".join([start, rows(4), loop(rows(0)), store])
    assert said(diff(old, peeled), "cache lines") == {}
    assert list(said(diff(old, old.replace("dword v0, v1", "dword v6, v1")), "cache lines")) == ["regressed"]


def test_the_reverse_of_a_regression_is_told_as_a_gain(cli):
    plain, xor = (CORPUS / f"gluon_gemm_{name}-gfx942-t39" for name in ("plain", "xor"))
    run = cli("diff", plain, xor, "--fail-on-regression")
    # By the layouts: 16 reads of 24 conflict cycles each, and then none.
    assert "LDS bank conflicts in the main loop fell from 384 to 0 cycles" in run.words
    assert (run.status, bool(re.search(r"LDS is busy \d+% less", run.words))) == (0, True)
    assert "gone: lds-bank-conflicts" in run.words
    assert "**better:**" in cli("diff", plain, xor, "--markdown", "-").out
