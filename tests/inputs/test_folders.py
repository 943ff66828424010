"""Directories, such as Triton's cache."""

import shutil
import subprocess

import pytest

from amdgcn_tools.limits import MAX_LINE_CHARS

from support import CASES, CORPUS, SAMPLES, corpus_file, llvm_tool


def cache(folder, *entries):
    for number, entry in enumerate(entries):
        shutil.copytree(CORPUS / entry, folder / f"HASH{number:03}")
    return folder


def test_the_code_objects_that_a_profiler_saved_beside_a_trace_are_not_read_again(cli, write):
    trace = write((CASES / "traces" / "rocprofv3.json").read_text(), "ui_output_agent_7_dispatch_1/code.json")
    binary = (SAMPLES / "clang" / "kernels-gfx942.hsaco").read_bytes()
    saved = write(binary, "host/7_gfx942_code_object_id_2.out")
    assert cli("occupancy", trace.parents[1], "--json").kernel["name"] == "tiny"
    assert cli("occupancy", saved.parent, "--json").json["kernels"]


def test_each_kernel_comes_once(cli):
    assert len(cli("occupancy", CORPUS, "--json").json["kernels"]) == len([*CORPUS.iterdir()])


def test_a_code_object_counts_unless_it_is_a_copy(cli, tmp_path):
    cache(tmp_path / "triton", "vec_add-gfx950-t39")
    shutil.copy(corpus_file("vec_add-gfx950-t39", ".hsaco"), tmp_path / "copied.hsaco")
    shutil.copy(corpus_file("softmax-gfx942-t39", ".hsaco"), tmp_path / "alone.hsaco")
    shutil.copy(SAMPLES / "make_triton.py", tmp_path)
    kernels = cli("occupancy", tmp_path, "--json").json["kernels"]
    assert sorted(kernel["name"] for kernel in kernels) == ["row_softmax", "vec_add"]


def test_the_table_of_a_cache(cli, tmp_path):
    names = ["f16_kp2_n16", "spill", "lds_overflow", "f16_pingpong", "one_warp"]
    run = cli("occupancy", cache(tmp_path, *(f"gemm_{name}-gfx942-t39" for name in names)), "--sort", "waves")
    assert run.out.splitlines()[1].split()[:2] == ["0", "LDS"]
    assert "CANNOT LAUNCH: gemm num_warps=4 num_stages=3" in run.words
    assert "5 kernels, of which 1 spills registers and 1 cannot launch" in run.words


@pytest.mark.parametrize(
    ("filler", "count", "status"), [("\0", 4096, 1), ("#", 2 * MAX_LINE_CHARS, 2)], ids=["NULs", "bar"]
)
def test_a_dump_after_what_is_not_lines_is_not_passed_over(cli, tmp_path, filler, count, status):
    cache(tmp_path, "vec_add-gfx950-t39")
    log, start = tmp_path / "run.log", filler * count
    log.write_text(start)
    assert cli("check", tmp_path, "--require", "spills == 0").status == 0
    dump = corpus_file("gemm_spill-gfx942-t39").read_text()
    log.write_text(f"{start}\n// -----// AMDGCN Dump //----- //\n{dump}")
    run = cli("check", tmp_path, "--require", "spills == 0")
    assert run.status == status
    assert "run.log" in run.out + run.err


def test_one_bad_file_does_not_stop_the_rest(cli, tmp_path, write):
    cache(tmp_path, "vec_add-gfx950-t39", "softmax-gfx942-t39")
    bad = write("", "HASH000/empty.amdgcn")
    run = cli("occupancy", tmp_path, "--json")
    assert (run.status, len(run.json["kernels"])) == (2, 2)
    assert [error["file"] for error in run.json["errors"]] == [str(bad)]


def test_workers_keep_the_order_and_the_results(cli, tmp_path):
    entries = ["vec_add-gfx950-t39", "softmax-gfx942-t39", "vec_add-gfx942-t32"]
    alone = [cli("occupancy", CORPUS / entry, "--json").kernel["resources"] for entry in entries]
    kernels = cli("occupancy", cache(tmp_path, *entries * 40), "--json").json["kernels"]
    assert [kernel["resources"] for kernel in kernels] == alone * 40


def test_the_kernels_of_one_large_file_are_shared_out_in_order(cli, write):
    files = sorted(CORPUS.glob("attn*/*.amdgcn")) * 2
    joined = write("".join(file.read_text() for file in files))
    alone = [cli("audit", file, "--json").kernel["mnemonics"] for file in files]
    assert sum(sum(each.values()) for each in alone) > 20_000
    assert [each["mnemonics"] for each in cli("audit", joined, "--json").json["kernels"]] == alone


def test_a_directory_with_no_kernel_is_an_error(cli, tmp_path):
    run = cli("report", tmp_path)
    assert (run.status, run.out) == (2, "")
    assert "no assembly" in run.err


def test_a_build_folder_lists_each_kernel_once(cli, tmp_path):
    objects = tmp_path / "CMakeFiles"
    objects.mkdir()
    shutil.copy(SAMPLES / "clang" / "host.o", objects / "kernels.hip.o")
    alone = cli("occupancy", tmp_path, "--json").json["kernels"]
    subprocess.run([llvm_tool("llvm-ar"), "rc", tmp_path / "libk.a", objects / "kernels.hip.o"], check=True)
    subprocess.run(
        [llvm_tool("ld.lld"), "-r", "-o", tmp_path / "libk.so", objects / "kernels.hip.o"], check=True
    )
    assert cli("occupancy", tmp_path, "--json").json["kernels"] == alone != []

    (objects / "kernels.hip.o").unlink()
    assert len(cli("occupancy", tmp_path, "--json").json["kernels"]) == len(alone)


def test_a_library_with_other_code_than_the_objects_is_read(cli, tmp_path):
    shutil.copy(SAMPLES / "clang" / "host.o", tmp_path)
    shutil.copy(SAMPLES / "libraries" / "openmp.so", tmp_path)
    files = {kernel["file"] for kernel in cli("occupancy", tmp_path, "--json").json["kernels"]}
    assert files == {str(tmp_path / "host.o"), str(tmp_path / "openmp.so")}


def test_a_baseline_with_the_linked_copies_still_compares(cli, tmp_path):
    build = tmp_path / "build"
    build.mkdir()
    files = [shutil.copy(SAMPLES / "clang" / "host.o", build / name) for name in ("k.o", "libk.so")]
    llvm_tool("llvm-objdump")
    chosen = ["--target", "gfx942", "--workgroup-size", "max"]
    assert cli("report", *files, *chosen, "--save", tmp_path / "old.json").status == 0
    run = cli("diff", tmp_path / "old.json", build, *chosen, "--fail-on-regression")
    assert (run.status, "removed" in run.out) == (0, False)
