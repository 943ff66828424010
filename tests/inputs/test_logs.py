"""Triton's logs and side files, as programs, terminals and CI systems leave them."""

import io
import json
import random
import re
import sys
import tracemalloc
from itertools import repeat

import pytest

from amdgcn_tools.inputs import ReadOptions, read_file

from support import SAMPLES, corpus_file

TRUTH = json.loads((SAMPLES / "truth.json").read_text())
LOGS = sorted((SAMPLES / "logs").iterdir())
MLIR_LOG = SAMPLES / "logs" / "mlir_amdgcn_small-t39.log"
GEMM = corpus_file("gemm_f16_kp2_n16-gfx942-t39")
BANNER = "// -----// AMDGCN Dump //----- //"


def each_line(change):
    return lambda text: "".join(
        change(number, line) for number, line in enumerate(text.splitlines(True))
    ).encode()


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last line end": lambda text: text.rstrip().encode(),
    "spaces for tabs": lambda text: text.expandtabs().encode(),
    "colours": each_line(lambda _, line: f"\x1b[0;32m{line[:-1]}\x1b[0m\n"),
    "github": each_line(lambda number, line: f"2026-01-02T03:04:{number % 60:02}.{number:07}Z {line}"),
    "torchrun": each_line(lambda _, line: f"[rank0]:{line}"),
}


def figures(run):
    assert (run.status, run.err) == (0, "")
    keys = ("name", "line", "target", "resources", "occupancy", "cfg", "mnemonics", "lds_accesses")
    return [{key: kernel[key] for key in keys} for kernel in run.json["kernels"]]


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_a_log_gives_its_kernels_in_order(cli, log):
    truths = [TRUTH[entry] for entry in re.findall(r"^compiling (\S+)", log.read_text(), re.MULTILINE)]
    kernels = figures(cli("report", log, "--json"))
    assert len(kernels) == len(truths) > 1
    for kernel, truth in zip(kernels, truths, strict=True):
        assert (kernel["name"], kernel["target"]) == (truth["name"], truth["target"])
        assert kernel["resources"]["vgprs"] == truth["resources"]["vgprs"]
        assert kernel["cfg"]["edges"] == truth["cfg"]["edges"]
        size = truth["resources"]["lds_bytes"]
        assert kernel["resources"]["lds_bytes"] == (size if "mlir" in log.name or size == 0 else None)


@pytest.mark.parametrize("way", SAVED_AS)
@pytest.mark.parametrize("file", [MLIR_LOG, corpus_file("softmax-gfx90a-t32")], ids=["log", "dump"])
def test_a_file_as_people_save_it(cli, write, file, way):
    clean, saved = write(file.read_text(), "clean.txt"), write(SAVED_AS[way](file.read_text()), "saved")
    assert figures(cli("report", saved, "--json")) == figures(cli("report", clean, "--json"))


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(MLIR_LOG.read_bytes())))
    assert figures(cli("report", "-", "--json")) == figures(cli("report", MLIR_LOG, "--json"))


def test_pytest_noise_around_a_dump(cli, write):
    text = f"test_k.py::test[128] {BANNER}\n{GEMM.read_text()}\nPASSED\ns_nop 0\n=== 1 passed ===\n"
    run = cli("audit", write(text, "out.txt"), "--json")
    assert (run.status, run.kernel["mnemonics"]) == (0, cli("audit", GEMM, "--json").kernel["mnemonics"])


def test_a_module_serves_only_its_own_kernel(cli, write):
    module = (
        'module attributes {"ttg.num-warps" = 4 : i32, ttg.shared = 40000 : i32} {\n llvm.func @%s()\n}\n'
    )
    header, dump = "// -----// IR Dump Before X //----- //\n", f"{BANNER}\n{GEMM.read_text()}\n"
    log = header + module % "gemm" + dump + dump + header + module % "other" + dump
    kernels = cli("occupancy", write(log), "--json").json["kernels"]
    assert [kernel["resources"]["lds_bytes"] for kernel in kernels] == [40000, None, None]


def test_a_log_that_stops_inside_a_dump_keeps_the_earlier_kernels(cli, write):
    text = MLIR_LOG.read_text()
    run = cli("occupancy", write(text[: text.rindex("s_endpgm")]), "--json")
    assert (run.status, run.json["kernels"][0]["name"]) == (2, "row_softmax")
    assert "cut off" in run.err


def test_memory_does_not_follow_the_length_of_a_log(write):
    dump = f"{BANNER}\n{corpus_file('vec_add-gfx950-t39').read_text()}\n"
    log = write((dump + "loss 0.25, and more of the program's output\n" * 100_000) * 20)
    tracemalloc.start()
    try:
        names = [function.name for function in read_file(str(log), ReadOptions())]
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert names == ["vec_add"] * 20
    assert peak_bytes < log.stat().st_size / 3


@pytest.mark.parametrize(
    ("side_file", "cause"),
    [
        ('{"shared": 327', "not valid JSON"),
        ('{"shared": -1}', "not a number"),
        ('{"shared": 1, "name": "x"}', "describes x"),
    ],
)
def test_a_bad_side_file_gives_no_lds_size(cli, write, side_file, cause):
    write(side_file, "gemm.json")
    run = cli("occupancy", write(GEMM.read_text(), "gemm.amdgcn"), "--json")
    assert (run.status, run.kernel["resources"]["lds_bytes"]) == (2, None)
    assert cause in run.err


@pytest.mark.parametrize(
    "tag", ["[rank{}]:", "(Worker pid={}) ", "(Core pid=9) (Worker_TP{} pid=7) ", "[1,{}]<stdout>:", "{}: "]
)
def test_ranks_that_interleave(cli, write, tag):
    logs = [MLIR_LOG, SAMPLES / "logs" / "mlir_amdgcn_small-t32.log"]
    ranks = [
        [tag.format(rank) + line for line in log.read_text().splitlines(True)]
        for rank, log in enumerate(logs)
    ]
    turns = [rank for rank, lines in enumerate(ranks) for _ in lines] + [2] * 50
    random.Random(1).shuffle(turns)
    sources = [*map(iter, ranks), repeat("launcher: still running\n")]
    lines = [next(sources[rank]) for rank in turns]
    kernels = figures(cli("report", write("".join(lines)), "--json"))
    expected = [kernel for log in logs for kernel in figures(cli("report", log, "--json"))]

    def facts(kernel):
        return str([kernel["name"], kernel["target"], kernel["resources"]["lds_bytes"], kernel["mnemonics"]])

    assert sorted(map(facts, kernels)) == sorted(map(facts, expected))
    assert all(f"{kernel['name']}:" in lines[kernel["line"] - 1] for kernel in kernels)


def test_a_logger_that_tags_only_the_first_line(cli, write):
    text = "".join(
        f"[rank{rank}]: {BANNER}\n{GEMM.read_text()}\n" + f"[rank{rank}]: step\n" * 20 for rank in (0, 1)
    )
    assert len(figures(cli("report", write(text), "--json"))) == 2


@pytest.mark.parametrize(("ranks", "is_refused"), [(256, False), (257, True)])
def test_a_log_of_too_many_ranks_names_the_limit(cli, write, ranks, is_refused):
    dump = [
        BANNER,
        '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"',
        ".globl k",
        "k:",
        *["s_nop 0"] * 8,
        "s_endpgm",
    ]
    dump += [".amdgpu_metadata", "amdhsa.kernels: []", ".end_amdgpu_metadata"]
    log = write("".join(f"[rank{rank}]:{line}\n" for line in dump for rank in range(ranks)), "run.log")
    run = cli("audit", log, "--json")
    assert ("limited to 256 ranks" in run.err, run.status) == (is_refused, 2 if is_refused else 0)
