"""Occupancy from files and from numbers. The expected values are worked out beside each case."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from amdgcn_tools.questions.occupancy.formula import Demand, fit, next_step, staircase
from amdgcn_tools.targets import TARGETS, processor_name

from support import CASES, corpus_file

TRUTH = json.loads((CASES / "occupancy" / "truth.json").read_text())


def from_numbers(cli, arguments):
    return cli("occupancy", "--json", "--target", *arguments.split()).kernel["occupancy"]


def case_text(name):
    return (CASES / "occupancy" / name).read_text()


@pytest.mark.parametrize("name", TRUTH)
def test_clang_cases(cli, name):
    occupancy = cli("occupancy", "--json", CASES / "occupancy" / name).kernel["occupancy"]
    assert {key: occupancy[key] for key in TRUTH[name]} == TRUTH[name]


@pytest.mark.parametrize(
    ("arguments", "waves", "limited_by", "next_waves", "cuts"),
    [
        ("gfx942 --vgprs 170", 2, ["vgprs"], 3, {"vgprs": 2}),  # 512 // 168 = 3
        ("gfx942 --vgprs 65 --agprs 61", 3, ["vgprs"], 4, {"vgprs": 1}),  # 68 + 61 = 129
        ("gfx908 --vgprs 65 --agprs 61", 3, ["vgprs"], 4, {"vgprs": 1}),  # the larger; 256 // 64 = 4
        ("gfx942 --vgprs 168 --workgroup-size 512", 2, ["vgprs"], 4, {"vgprs": 40}),  # 12 slots, 8 waves
        ("gfx942 --vgprs 32 --sgprs 92", 7, ["sgprs"], 8, {"sgprs": 12}),  # 800 // (80 + 16) = 8
        ("gfx950 --vgprs 32 --lds 32768", 4, ["lds"], 5, {"lds": 768}),  # 25 granules of 1280
        ("gfx942 --vgprs 200 --lds 32768", 2, ["vgprs", "lds"], 3, {"vgprs": 32, "lds": 11264}),
        ("gfx942 --vgprs 32 --lds 65536 --workgroup-size 64", 0.25, ["lds"], 0.5, {"lds": 32768}),
        ("gfx1100 --vgprs 97", 12, ["vgprs"], 16, {"vgprs": 1}),  # 1536 // 120 = 12
        ("gfx1100 --vgprs 97 --wave-size 64", 7, ["vgprs"], 8, {"vgprs": 1}),  # 768 // 108 = 7
        # A WGP holds three workgroups on four SIMDs. A CU has half the LDS, so one on two.
        ("gfx1100 --vgprs 32 --lds 40960", 6, ["lds"], 8, {"lds": 8192}),
        ("gfx1100 --vgprs 32 --lds 40960 --cu-mode", 4, ["lds"], 8, {"lds": 8192}),
        ("gfx1250 --vgprs 1024 --workgroup-size 128", 1, ["vgprs"], 2, {"vgprs": 512}),
    ],
)
def test_limit_and_next_step(cli, arguments, waves, limited_by, next_waves, cuts):
    occupancy = from_numbers(cli, arguments)
    assert (occupancy["waves_per_simd"], occupancy["limited_by"]) == (waves, limited_by)
    assert occupancy["next_step"] == {"waves_per_simd": next_waves, "cuts": cuts}


@pytest.mark.parametrize(
    ("arguments", "waves", "limited_by"),
    [
        ("gfx942 --vgprs 64", 8, ["wave_slots"]),
        ("gfx906 --vgprs 8 --workgroup-size 128", 8, ["workgroup_cap"]),  # 16 barriers, 2 waves each
        ("gfx906 --vgprs 8 --workgroup-size 64", 10, ["wave_slots"]),  # one wave needs no barrier
        ("gfx942 --vgprs 8 --workgroup-size 320", 7.5, ["wave_slots"]),  # 32 // 5 workgroups
    ],
)
def test_no_cut_helps(cli, arguments, waves, limited_by):
    occupancy = from_numbers(cli, arguments)
    assert (occupancy["waves_per_simd"], occupancy["limited_by"]) == (waves, limited_by)
    assert occupancy["next_step"] is None


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("gfx942 --vgprs 32 --lds 65537", "65,537 bytes of LDS"),
        ("gfx1100 --vgprs 32 --lds 70000", "at most 65,536"),  # though the WGP has 128 KiB
        ("gfx1100 --vgprs 257", "257 VGPRs"),
        ("gfx942 --vgprs 32 --sgprs 200", "200 SGPRs"),
        ("gfx942 --vgprs 32 --workgroup-size 64,32", "2,048 threads"),
        ("gfx942 --vgprs 129 --workgroup-size 1024", "do not fit in one CU"),
    ],
)
def test_cannot_launch(cli, arguments, reason):
    occupancy = from_numbers(cli, arguments)
    assert occupancy["waves_per_simd"] == 0
    assert reason in occupancy["cannot_launch"]
    assert "cannot launch" in cli("occupancy", "--target", *arguments.split()).words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a file, or --target and --vgprs"),
        ("--target gfx803 --vgprs 8", "no occupancy rules for gfx803"),
        ("--target gfx942 --vgprs 8 --wave-size 32", "has no wave32"),
        ("--target gfx1100 --vgprs 8 --agprs 8", "has no AGPRs"),
        ("--target gfx942 --vgprs 8 --cu-mode", "leave out --cu-mode"),
        ("--target gfx942 --vgprs 300 --agprs 44", "leave out --agprs"),
        ("--target gfx942 --vgprs many", "not a whole number"),
        ("k.s --vgprs 8", "either a file or numbers"),
    ],
)
def test_bad_numbers_get_one_line(cli, arguments, message):
    run = cli("occupancy", *arguments.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert message in run.err


@st.composite
def launches(draw):
    target = draw(st.sampled_from(list(TARGETS.values())))
    return target, Demand(
        vgprs=draw(st.integers(1, target.max_vgprs_per_wave)),
        sgprs=draw(st.integers(1, 108)),
        lds_bytes=draw(st.integers(0, target.max_lds_bytes_per_workgroup + 4096)),
        workgroup_size=draw(st.integers(1, 1024)),
        wave_size=draw(st.sampled_from(target.wave_sizes)),
        cu_mode=draw(st.booleans()),
    )


@given(launches())
def test_the_next_step_is_reached_and_no_smaller_cut_reaches_it(launch):
    target, demand = launch
    fields = {"vgprs": "vgprs", "sgprs": "sgprs", "lds": "lds_bytes"}

    def after(cuts):
        left = {fields[name]: getattr(demand, fields[name]) - cut for name, cut in cuts.items()}
        return fit(target, replace(demand, **left)).waves_per_simd

    step = next_step(target, demand, fit(target, demand).workgroups_per_unit)
    if step is None:
        assert after({name: getattr(demand, field) for name, field in fields.items()}) == after({})
    else:
        assert after(step.cuts) == step.waves_per_simd > after({})
        assert all(after({**step.cuts, name: cut - 1}) == after({}) for name, cut in step.cuts.items())


def test_staircases():
    target, demand = TARGETS["gfx942"], Demand(128, 32, 8192, 256, 64)
    # 512 // waves in eights, and 65536 // workgroups in granules of 512, up to the other's limit.
    by_vgprs = [(64, 8), (72, 7), (80, 6), (96, 5), (128, 4), (168, 3), (256, 2), (512, 1)]
    assert staircase(target, demand, "vgprs") == by_vgprs
    assert staircase(target, demand, "lds") == [(16384, 4), (21504, 3), (32768, 2), (65536, 1)]


def test_triton_assembly_alone_gives_a_bound_and_a_remedy(cli, write):
    alone = write(corpus_file("gemm_f16_kp2_n16-gfx942-t39").read_text(), "gemm.amdgcn")
    kernel = cli("occupancy", "--json", alone).kernel
    assert (kernel["resources"]["lds_bytes"], kernel["occupancy"]["waves_per_simd"]) == (None, None)
    assert re.search(r"Occupancy at most \d waves per SIMD .*pass --lds BYTES", cli("occupancy", alone).words)
    assert cli("occupancy", "--json", alone, "--lds", 65536).kernel["occupancy"]["waves_per_simd"] == 1


def test_a_size_bound_is_not_a_size(cli, write):
    text = re.sub(r" *\.reqd_workgroup_size:\n( +- \d+\n){3}", "", case_text("whole_workgroups-gfx942.s"))
    occupancy = cli("occupancy", "--json", write(text)).kernel["occupancy"]
    assert (occupancy["waves_per_simd"], occupancy["at_most"]) == (None, 3)
    assert "pass --workgroup-size" in occupancy["unknown"]
    assert (
        cli("occupancy", "--json", write(text), "--workgroup-size", 512).kernel["occupancy"]["at_most"] == 2
    )


def test_padding_that_mirrors_lds_is_not_blamed(cli):
    kernel = cli("occupancy", "--json", CASES / "occupancy" / "lds_pool-gfx942.s").kernel
    assert kernel["resources"]["declared_vgprs"] == 257
    assert kernel["occupancy"]["limited_by"] == ["lds"]
    assert list(kernel["occupancy"]["next_step"]["cuts"]) == ["lds"]


def test_padding_for_waves_per_eu_is_explained(cli):
    words = cli("occupancy", corpus_file("gemm_wpe_cap-gfx942-t39")).words
    assert "2 waves per SIMD out of 8, limited by VGPRs" in words
    assert "The code uses 30 VGPRs, but the kernel asks for 169" in words
    assert "a higher waves_per_eu" in words


def test_rounded_counts_do_not_inflate_the_cut(cli, write):
    # A code object can only say 176 for 170 VGPRs.
    text = re.sub(r"next_free_vgpr \d+", "next_free_vgpr 176", case_text("vgpr_granule-gfx942.s"))
    text = re.sub(r"\.vgpr_count: +\d+", ".vgpr_count: 170", text)
    words = cli("occupancy", write(text)).words
    assert "With 2 fewer VGPRs, 3 waves would fit" in words
    assert "LLVM pads" not in words


def test_spills_and_the_compilers_figure_are_shown(cli):
    words = cli("occupancy", corpus_file("gemm_spill-gfx942-t39")).words
    assert "The compiler says 4, as it does not count LDS that is allocated at launch." in words
    assert "Spills 323 VGPRs and 0 SGPRs; 444 bytes of scratch memory per lane" in words


def test_an_unknown_target_has_counts_but_no_occupancy(cli, write):
    path = write(case_text("sgprs-gfx942.s").replace("gfx942", "gfx1999"))
    kernel = cli("report", "--json", path).kernel
    assert (kernel["occupancy"]["waves_per_simd"], kernel["occupancy"]["at_most"]) == (None, None)
    assert "no occupancy rules for gfx1999" in kernel["occupancy"]["unknown"]
    assert (kernel["cfg"]["blocks"], kernel["mnemonics"]["global_store_dword"]) == (1, 1)
    assert cli("occupancy", "--json", path, "--target", "gfx942").kernel["occupancy"]["waves_per_simd"] == 7


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a"),
        ("amdgpu9.42-amd-amdhsa-unknown-gfx942", "gfx942"),
        ("amdgcn-amd-amdhsa--gfx9-4-generic", "gfx9-4-generic"),
        ("GFX1100", "gfx1100"),
        ("x86_64-linux-gnu", None),
    ],
)
def test_processor_name(spelling, name):
    assert processor_name(spelling) == name
