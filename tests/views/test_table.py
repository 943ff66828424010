"""The table of many kernels. Registers and spills are those of samples/truth.json."""

import csv
import json
import random
import shutil
import subprocess

import pytest

from amdgcn_tools.model import BuildFacts, Function
from amdgcn_tools.names import fitted, labels, short_name

from support import CASES, CORPUS, SAMPLES, llvm_tool, snippet

ENTRIES = [
    "gemm_f16_kp2_n16-gfx942-t39",
    "gemm_spill-gfx942-t39",
    "vec_add-gfx942-t32",
    "gemm_lds_overflow-gfx942-t39",
]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    for entry in ENTRIES:
        shutil.copytree(CORPUS / entry, folder / entry)
    return folder


def rows(run):
    return list(csv.DictReader(run.out.splitlines()))


def test_one_line_a_kernel_and_a_summary_by_finding(cli, cache):
    table, closing = cli("report", cache, "--sort", "spills").out.split("\n\n")
    header, *lines = table.splitlines()
    worst = dict(zip(header.split(), lines[0].split(), strict=False))
    assert (len(lines), worst["vspill"], worst["scratch"], "findings" in worst) == (4, "323", "444", True)
    tally = "4 kernels, of which 1 spills registers and 1 cannot launch."
    assert closing.startswith(f"{tally}\nerror   cannot-launch in 1 kernel\n")
    assert "warning spills-in-loop in 1 kernel" in closing


def test_the_closing_lines_explain_only_the_columns_and_marks_that_are_shown(cli, cache):
    spilling, clean = (cli("report", cache, "--where", rule).words for rule in ("spills > 0", "spills == 0"))
    assert ("'vspill' is spilled VGPRs" in spilling, "does not apply" in spilling) == (True, False)
    assert ("'vspill'" in clean, "A - does not apply." in clean) == (False, True)


@pytest.mark.parametrize(
    ("options", "vgprs"),
    [
        (["--sort", "vgprs"], [268, 182, 128, 10]),
        (["--sort", "VGPRs", "--top", "2"], [268, 182]),
        (["--sort", "waves", "--top", "1"], [268]),
        (["--sort", "loop.instructions"], [268, 128, 182, 10]),
        (["--where", "spills > 0"], [128]),
        (["--where", "findings.cannot-launch"], [268]),
        (["--where", "loop.ds_read_b128"], [182]),
        (["--where", "vgprs > 100", "--where", "waves_per_simd", "--sort", "vgprs"], [182, 128]),
        (["--where", "vgprs > 999"], []),
    ],
)
def test_order_and_choice(cli, cache, options, vgprs):
    run = cli("occupancy", cache, "--csv", *options)
    assert (run.status, [int(row["vgprs"]) for row in rows(run)]) == (0, vgprs)


def test_a_search_takes_a_bound_for_proof_and_owns_up_to_the_rest(cli):
    hip = SAMPLES / "clang" / "kernels-gfx942.s"  # 32 KiB of LDS allow reverse<2048> at most 2 waves
    run = cli("occupancy", hip, "--where", "waves_per_simd <= 2", "--csv")
    assert [(row["waves_per_simd"], row["waves_per_simd_at_most"]) for row in rows(run)] == [("", "2")]
    assert "3 kernels that may match too" in run.err


def test_screens_follow_the_query(cli, cache):
    run = cli("report", cache, "--details", "--sort", "spills", "--top", "1")
    assert (run.out.count("Occupancy "), "323 VGPRs" in run.out) == (1, True)


@pytest.mark.parametrize(("count", "screens"), [(2, 2), (21, 0)])
def test_a_binary_with_many_kernels_gives_only_the_table(cli, tmp_path, count, screens):
    source = "".join(f"kernel void k{index}(global int *p) {{ *p = {index}; }}" for index in range(count))
    command = [
        llvm_tool("clang"),
        "-xcl",
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx942",
        "-nogpulib",
        "-c",
        "-",
    ]
    subprocess.run([*command, "-o", tmp_path / "k.o"], input=source, text=True, check=True)
    run = cli("report", tmp_path / "k.o")
    assert (run.status, run.out.count("Occupancy "), f"\n{count} kernels" in run.out) == (0, screens, True)


def test_a_stored_report_gives_the_same_table(cli, cache, write):
    stored = write(cli("report", cache, "--json").out, "base.json")
    for command in (
        ["report", "--csv"],
        ["occupancy"],
        ["report", "--where", "findings.warning", "--sort", "peak_vgprs"],
    ):
        assert (
            cli(*command, stored).out.split("Not known")[0] == cli(*command, cache).out.split("Not known")[0]
        )
    assert [cli("report", stored, each).status for each in ("--where=mfma", "--lds=1", "--details")] == [
        2,
        2,
        2,
    ]


def test_a_released_report_gives_what_it_has(cli):
    first = rows(cli("report", CASES.parent / "compatibility" / "report-1.json", "--csv"))[0]
    assert (first["vgprs"], first["loop.bank_conflicts"], first["findings"]) == ("182", "0", "")


def test_names_stay_text_in_a_spreadsheet(cli, write):
    names = ["=1+1", "@a,b", "-x"]
    stored = write(json.dumps({"schema": 1, "kernels": [{"name": name} for name in names]}), "r.json")
    assert [row["kernel"] for row in rows(cli("report", stored, "--csv"))] == ["'" + name for name in names]


@pytest.mark.parametrize(
    "options",
    [
        ["--sort", "vpgrs"],
        ["--sort", "vgprs > 1"],
        ["--where", "spils"],
        ["--top", "1", "--json"],
        ["--csv", "--details"],
    ],
)
def test_bad_usage_gets_one_line(cli, write, options):
    run = cli("report", write(snippet("s_endpgm")), *options)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)


def named(name, **launch):
    return Function(name, "k.s", 1, (), {}, build=BuildFacts(**launch))


def gemm(tile, element="ck::half_t"):
    filler = ", ".join(["ck::Sequence<4, 64, 1>"] * 60)
    return (
        f"void ck::kernel_gemm<ck::Grid<{filler}, ck::Tile<256u, {tile}u>, {element}>, true>(ck::Args, int)"
    )


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["scale(float*)", "copy"], ["scale(float*)", "copy"]),
        ([gemm(64), gemm(128)], ["kernel_gemm<64, ...>", "kernel_gemm<128, ...>"]),
        (
            [gemm(64), gemm(128), gemm(128, "float")],
            ["kernel_gemm<64, ...>", "kernel_gemm<128, half_t, ...>", "kernel_gemm<128, float, ...>"],
        ),
        ([gemm(64, "a::x"), gemm(64, "b::x")], ["kernel_gemm<a::x, ...>", "kernel_gemm<b::x, ...>"]),
        (
            [
                f"void lib::multiply_by_a_long_name<{'int, ' * 9}{each}>(int)"
                for each in ("pair<float>", "pair<int>", "int")
            ],
            [f"multiply_by_a_long_name<{each}, ...>" for each in ("pair<float>", "pair<int>", "int")],
        ),
        (["void (anonymous namespace)::axpy<256u, float>(int, float const*, float*)"], ["axpy<256, float>"]),
        (
            [f"Cijk_Ailk_Bljk_HHS_BH_MT{tile}x64" + "_GRVW8" * 40 for tile in (64, 128)],
            ["Cijk_Ailk_Bljk_HHS_B<MT64x64, ...>", "Cijk_Ailk_Bljk_HHS_B<MT128x64, ...>"],
        ),
    ],
)
def test_long_names_are_cut_to_what_tells_them_apart(names, short):
    assert labels(list(map(named, names))) == short
    assert all(len(short_name(named(name))) <= 64 for name in names)


def test_different_names_never_become_one():
    draw = random.Random(0)
    pieces = ["a", "b::", "<", ">", "(", ")", ", ", "1u", "1", "void ", "_", "x" * 30]
    for _ in range(300):
        names = {"".join(draw.choices(pieces, k=draw.randint(1, 12))) for _ in range(8)}
        found = labels(list(map(named, sorted(names))))
        assert len(set(found)) == len(names), names


def test_configurations_are_named_by_the_constants_that_differ():
    tiles = [named("k", constants={"M": tile, "K": 64}, configuration={"num_warps": 4}) for tile in (32, 256)]
    assert labels(tiles) == ["k M=32", "k M=256"]


def test_names_are_cut_to_fit_only_where_they_stay_distinct():
    names = [
        "k<unsigned int, philox_device_engine> gfx942",
        *(f"k<a_long_common_start_{n}>" for n in ("one" * 9, "two" * 9)),
    ]
    assert fitted(names, 26) == ["k<uint,philox_d..> gfx942", *names[1:]]
    assert fitted(names, 10) == fitted(names, 80) == names


def test_named_folders_stand_in_for_a_long_list_of_options():
    def built(folder, value):
        options = dict.fromkeys(["num_warps", "num_stages", "waves_per_eu"], value)
        return Function("k", f"{folder}/k.amdgcn", 1, (), {}, build=BuildFacts(configuration=options))

    assert labels([built("before", 1), built("after", 2)]) == ["k [before]", "k [after]"]
    assert labels([built("A" * 52, 1), built("B" * 52, 2)])[0] == "k num_warps=1 num_stages=1 waves_per_eu=1"


def test_details_has_the_whole_name(cli, write):
    name = "k_" + "long_" * 30
    path = write(snippet("s_endpgm", name=name))
    assert [name in cli("report", path, *more).out.replace("\n", "") for more in ([], ["--details"])] == [
        False,
        True,
    ]
