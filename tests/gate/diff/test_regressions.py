"""What the diff sees beyond the main loop, and which kernels it holds against each other."""

import json
import shutil

import pytest

from amdgcn_tools import load

from support import CASES, CORPUS, snippet

FAULTS = CASES / "faults"
KPACK2, KPACK1 = CORPUS / "gemm_f16_kp2_n16-gfx942-t39", CORPUS / "gemm_f16_kp1_n16-gfx942-t39"
XOR, PLAIN = CORPUS / "gluon_gemm_xor-gfx942-t39", CORPUS / "gluon_gemm_plain-gfx942-t39"
WIDE, NARROW = "global_load_dwordx4 v[0:3], v[4:5], off", "global_load_dword v0, v[4:5], off"
MFMA, SCRATCH = "v_mfma_f32_16x16x16_f16 a[0:3], v[8:9], v[8:9], a[0:3]", "scratch_store_dword off, v0, off"
SLEEP, STORE = "s_sleep 1", "global_store_dword v[4:5], v6, off"


def loops(*bodies):
    return "\n".join(f".L{index}:\n{body}\ns_cbranch_scc1 .L{index}" for index, body in enumerate(bodies))


@pytest.fixture
def gate(cli):
    return lambda old, new: cli("diff", old, new, "--fail-on-regression", "--json")


@pytest.fixture
def regressions(gate, write):
    def messages(old, new, pattern):
        paths = (write(snippet(f"{code}\ns_endpgm"), name) for code, name in ((old, "old.s"), (new, "new.s")))
        verdicts = gate(*paths).kernel["verdicts"]
        return [
            each["message"]
            for each in verdicts
            if each["status"] == "regressed" and pattern in each["message"]
        ]

    return messages


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (loops(MFMA, WIDE), loops(MFMA, NARROW), 9),
        (loops(MFMA, f"{WIDE}\n{STORE}"), loops(SLEEP, MFMA, f"{NARROW}\n{STORE}"), 12),  # a loop comes first
        (
            loops(SLEEP, f"{WIDE}\n{STORE}", MFMA),
            loops(f"{NARROW}\n{STORE}", MFMA),
            6,
        ),  # one is unrolled away
    ],
)
def test_each_loop_is_held_against_its_own_partner(regressions, old, new, line):
    (message,) = regressions(old, new, "narrower")
    assert f"in the loop at line {line} " in message


def test_loops_that_have_nothing_in_common_are_not_paired(regressions):
    assert (
        regressions(loops(MFMA, f"{WIDE}\n{SLEEP}"), loops(STORE, MFMA, f"{NARROW}\ns_nop 0"), "narrower")
        == []
    )


def test_loops_that_change_places_are_no_regression(regressions):
    assert regressions(loops(f"{MFMA}\n{WIDE}", NARROW), loops(NARROW, f"{MFMA}\n{WIDE}"), "") == []


def test_an_outer_loop_is_compared_and_does_not_repeat_an_inner_one(regressions):
    def nest(outer, inner):
        return f".Louter:\n{outer}\n{loops(inner)}\ns_cbranch_vccz .Louter"

    assert len(regressions(nest(WIDE, MFMA), nest(NARROW, MFMA), "narrower")) == 1
    assert len(regressions(nest(SLEEP, WIDE), nest(SLEEP, NARROW), "narrower")) == 1


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        (SLEEP, SCRATCH, 1),
        (SCRATCH, f"{SCRATCH}\n{SCRATCH}", 1),
        (f"{SCRATCH}\n{loops(SLEEP)}", loops(SCRATCH), 1),
        (SLEEP, "s_mov_b64 s[2:3], src_private_base", 1),
        (SCRATCH, SCRATCH, 0),
        (SCRATCH, SLEEP, 0),
    ],
)
def test_new_scratch_shows_with_no_descriptor(regressions, old, new, count):
    assert len(regressions(old, new, "scratch")) == count


@pytest.mark.parametrize(("old", "new"), [(MFMA, SLEEP), (loops(MFMA), f"{loops(SLEEP)}\n{MFMA}")])
def test_matrix_instructions_that_vanish(gate, write, old, new):
    run = gate(*(write(snippet(f"{code}\ns_endpgm"), f"{len(code)}.s") for code in (old, new)))
    assert (run.status, "are gone" in run.out) == (1, True)


def test_a_new_opcode_that_we_do_not_know_does_not_pass(gate, write):
    known, unknown = (
        write(snippet(f"{name} v0, v1\ns_endpgm"), f"{name}.s") for name in ("v_mov_b32", "v_mvo_b32")
    )
    assert (gate(known, unknown).status, gate(unknown, unknown).status) == (2, 0)


def test_one_kernel_against_one_whatever_their_names(gate, write):
    old, new = (
        write(snippet(f"{code}\ns_endpgm", name=name), f"{name}.s")
        for name, code in (("a", WIDE), ("b", NARROW))
    )
    assert (gate(old, new).status, gate(new, old).status) == (1, 0)
    assert "has another name, a" in gate(old, new).out
    assert gate(old, write(snippet(f"{WIDE}\ns_endpgm", "gfx950", "a"))).status == 2


@pytest.mark.parametrize(
    ("good", "worse"), [(XOR, PLAIN), (KPACK2, KPACK1)], ids=["same options", "other options"]
)
def test_a_regressed_kernel_beside_its_stale_twin_is_ambiguous(gate, tmp_path, good, worse):
    for each in (good, worse):
        shutil.copytree(each, tmp_path / each.name)
    run = gate(good, tmp_path)
    assert (run.status, sorted(each["status"] for each in run.json["kernels"])) == (
        2,
        ["ambiguous", "unchanged"],
    )


def test_builds_of_one_tile_are_paired_and_named_by_their_argument_types(cli, gate, write):
    entry = load(KPACK2)[0].to_json()

    def stored(name, spills_by_type):
        kernels = [
            entry
            | {
                "signature": {"n": "i32", "a": kind, "b": kind},
                "resources": entry["resources"] | {"vgpr_spills": spills},
            }
            for kind, spills in spills_by_type.items()
        ]
        return write(json.dumps({"schema": 1, "kernels": kernels}), name)

    old, new = stored("old.json", {"*fp16": 1, "*i8": 2}), stored("new.json", {"*i8": 1, "*fp16": 2})
    statuses = {each["new"][0]["signature"]["a"]: each["status"] for each in gate(old, new).json["kernels"]}
    assert statuses == {"*fp16": "regressed", "*i8": "changed"}
    assert "gemm gfx942 a=*fp16  regressed" in cli("diff", old, new).out


def test_tiles_are_paired_and_named_by_their_constants(cli, gate, write):
    entry = load(KPACK2)[0].to_json()

    def stored(name, spills_by_tile):
        kernels = [
            entry
            | {
                "constants": {"BLOCK_M": tile, "EVEN": True},
                "resources": entry["resources"] | {"vgpr_spills": spills},
            }
            for tile, spills in spills_by_tile.items()
        ]
        return write(json.dumps({"schema": 1, "kernels": kernels}), name)

    old, new = (
        stored("old.json", {64: 0, 128: 1, 256: 2}),
        stored("new.json", {512: 9, 256: 1, 128: 2, 64: 0}),
    )
    statuses = {
        each["new"][0]["constants"]["BLOCK_M"]: each["status"] for each in gate(old, new).json["kernels"]
    }
    assert statuses == {64: "unchanged", 128: "regressed", 256: "changed", 512: "added"}
    assert "gemm gfx942 BLOCK_M=128  regressed" in cli("diff", old, new).out
