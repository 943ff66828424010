"""The cache of results. The right answer is always that of the same command with --no-cache."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial

import msgpack
import pytest
from msgspec.structs import replace

import amdgcn_tools
from amdgcn_tools.cache import cache_folder, kept, keys, records, store
from amdgcn_tools.cli import batch
from amdgcn_tools.inputs import ReadOptions, read_text
from amdgcn_tools.inputs.contents import contents
from amdgcn_tools.kernel import Kernel
from amdgcn_tools.launch.counts import RunCounts
from amdgcn_tools.model import Source, ThreadTrace
from amdgcn_tools.reading import Options

from support import CASES, CORPUS, ROOT, corpus_file, llvm_tool

GEMM = "gemm_f16_kp2_n16-gfx942-t39"
TARGET = '.amdgcn_target "amdgcn-amd-amdhsa--gfx942"\n'
# The add uses a load that nothing has waited for, so a finding quotes line 2 of k.hip.
FAULTY = """.file 1 "{source}"
k:
    .loc 1 1 0
    global_load_dword v1, v0, s[0:1]
    .loc 1 2 0
    v_add_f32 v2, v1, v1
    global_store_dword v0, v2, s[0:1]
    s_endpgm
"""
CALLER = """.type helper,@function
helper:
    s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)
    {instruction}
    s_setpc_b64 s[30:31]
.Lfunc_end0:
k:
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, helper@rel32@lo+4
    s_addc_u32 s5, s5, helper@rel32@hi+12
    s_swappc_b64 s[30:31], s[4:5]
    s_endpgm
.amdhsa_kernel k
    .amdhsa_next_free_vgpr 8
    .amdhsa_next_free_sgpr 40
    .amdhsa_accum_offset 8
.end_amdhsa_kernel
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("AMDGCN_NO_CACHE")
    monkeypatch.setenv("AMDGCN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def misses(monkeypatch):
    """The keys of the results that were worked out, and not found."""
    found, save = [], store.save

    def noting(cache, key, data):
        if isinstance(msgpack.unpackb(data, strict_map_key=False)[0], str):  # else it lists a file's kernels
            found.append(key)
        save(cache, key, data)

    monkeypatch.setattr(store, "save", noting)
    return found


@pytest.fixture
def parsed(monkeypatch):
    """The files that were read."""
    found, read = [], batch.read_parts
    monkeypatch.setattr(batch, "read_parts", lambda file, options: found.append(file) or read(file, options))
    return found


@pytest.fixture
def checked(cli, misses):
    """Runs a command from the cache as it is, again, and without it. All three have to agree."""

    def run(*arguments):
        first = cli(*arguments)
        assert misses, "the cache was not asked, or it answered"
        misses.clear()
        assert first == cli(*arguments) == cli(*arguments, "--no-cache")
        assert not misses
        return first

    return run


@pytest.fixture
def faulty(write):
    source = write("float x = *p;\n*p = x + x;\n", "k.hip")
    return write(TARGET + FAULTY.format(source=source))


def entries(folder):
    return sorted(folder.rglob("*.amdgcn-result"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "command",
    [
        "report --json",
        "report",
        "report --csv",
        "report --where loop.cycles>1 --sort findings",
        "report --details -v",
        "report --source",
        "report --diagnostics",
        "check --require loop.mfma>900 --require waves_per_simd>=1 --require time_us<1",
        "check --require loop.mfma>900 --require waves_per_simd>=1 --json",
        "check --forbid v_* --sarif -",
        "hazards",
        "hazards --json",
        "banks -v",
        "banks --worst",
        "memory --worst",
        "cycles",
        "pressure",
        "cfg -o graph",
        "report --html -",
        "check --init --rules -",
    ],
)
def test_a_kept_result_prints_as_a_new_one(cli, checked, parsed, faulty, tmp_path, command):
    shutil.copytree(CORPUS / GEMM, tmp_path / "build" / "gemm")
    shutil.copy(faulty, tmp_path / "build")
    (tmp_path / "build" / "bare.s").write_text("bare:\n ds_read_b32 v0, v1\n s_endpgm\n")
    assert checked(*command.split(), "build").out
    parsed.clear()
    cli(*command.split(), "build")
    assert not parsed


@pytest.mark.parametrize("file_format", ["dot", "svg", "png"])
def test_a_kept_graph_is_drawn_again_when_its_source_changes(cli, faulty, misses, tmp_path, file_format):
    def drawn(*more):
        assert cli("cfg", faulty, "-v", "-f", file_format, "-o", "graph", *more).status == 0
        return (tmp_path / f"graph.kernel-0.{file_format}").read_bytes()

    first = drawn()
    assert (drawn(), len(misses)) == (first, 1)
    edit(tmp_path / "k.hip", "x + x", "2 * x")
    assert first != drawn() == drawn("--no-cache")


def test_an_unchanged_code_object_is_not_disassembled(cli, checked, parsed, monkeypatch, write):
    llvm_tool("llvm-objdump")
    code = corpus_file(GEMM).with_suffix(".hsaco")
    before = checked("report", code)
    parsed.clear()
    assert (cli("report", code), parsed) == (before, [])
    write("#!/bin/sh\nexit 1\n", "other/llvm-objdump").chmod(0o755)
    monkeypatch.setenv("PATH", "other")
    assert cli("report", code) == cli("report", code, "--no-cache") != before


@pytest.mark.parametrize("command", ["report --json", "report --details", "report --csv"])
def test_a_file_is_read_when_any_result_of_it_is_gone(cli, write, folder, command):
    path = write(TARGET + "".join(f"k{n}:\n v_mov_b32 v{n}, 0\n s_endpgm\n" for n in (1, 2, 3)))
    before = cli(*command.split(), path)
    for entry in entries(folder):
        entry.unlink()
        assert cli(*command.split(), path) == before


def test_the_complaints_about_a_file_come_again(checked, write):
    assert checked("report", "--json", write(TARGET + "k:\n s_branch nowhere\n s_endpgm\n")).err


def test_the_choice_of_kernels_counts(cli, write):
    path = write(TARGET + "a:\n s_endpgm\nb:\n s_endpgm\n")
    for globs in 2 * [["a"], ["b"], ["a", "c"], ["*"]]:
        command = ["report", "--json", path, *(f"--kernel={each}" for each in globs)]
        assert cli(*command) == cli(*command, "--no-cache")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_included_file_counts(checked, write, encoding):
    llvm_tool("llvm-mc")
    (path := write("")).write_text(TARGET + 'k:\n.include "body.inc"\n s_endpgm\n', encoding)
    for mnemonic in ("v_sin_f32", "v_cos_f32"):
        write(f"{mnemonic} v0, v0\n", "body.inc")
        assert mnemonic in checked("audit", "--json", path).out


@pytest.mark.parametrize(
    "start", [b"!<thin>\n", b"\x7fELF" + bytes((1 << 20) - 12) + b".rocm_kpack_ref"], ids=len
)
def test_a_binary_that_points_to_others_is_always_read(tmp_path, start):
    (tmp_path / "k.a").write_bytes(start)
    assert contents("k.a") is None


def test_a_file_that_changes_while_it_is_read_is_not_remembered(cli, faulty, monkeypatch):
    text, read = faulty.read_text(), batch.read_parts
    with monkeypatch.context() as patches:
        patches.setattr(batch, "read_parts", lambda *both: edit(faulty, "v_add", "v_sub") or read(*both))
        cli("report", "--json", faulty)
    faulty.write_text(text)
    assert cli("report", "--json", faulty) == cli("report", "--json", faulty, "--no-cache")


def test_a_page_follows_the_text_of_assembly_with_no_source(checked, write):
    for comment in ("first", "second"):
        path = write(TARGET + f".set n, 1\nk:\n.rept n\n v_mov_b32 v0, n ; {comment}\n.endr\n s_endpgm\n")
        checked("report", "--html", "-", path)


def test_a_copy_of_a_build_takes_the_results_of_the_original(cli, misses, faulty):
    shutil.copy(faulty, shutil.copytree(CORPUS / GEMM, "build"))
    cli("report", "--json", "build")
    misses.clear()
    shutil.copytree("build", 'old "é"')
    for command in (["report", "--json", 'old "é"'], ["diff", 'old "é"', "build", "--json"]):
        assert (cli(*command), misses) == (cli(*command, "--no-cache"), [])


def test_a_diff_takes_the_results_of_a_report(cli, checked, misses):
    old, new = corpus_file(GEMM), corpus_file("gemm_spill-gfx942-t39")
    assert checked("diff", old, new, "--fail-on-regression").status == 1
    cli("report", "--json", old, new)
    assert not misses


def _asked_from_python(path, **launch):
    (kernel,) = amdgcn_tools.load(path, **launch)
    with pytest.raises(amdgcn_tools.CheckError) as failure:
        kernel.require("findings.error == 0", "waves_per_simd > 8")
    figures = kernel.figure("loop.cache_lines"), kernel.figure("time_us")
    return kernel.to_json(), kernel.check("loop.bank_conflicts == 0"), figures, str(failure.value)


def test_the_python_api_keeps_its_results(misses, monkeypatch):
    launches = [{}, {"grid": (4, 4), "arguments": dict.fromkeys((3, 4, 5, 6), 520)}]
    first = [_asked_from_python(CORPUS / GEMM, **each) for each in launches]
    assert (len(misses), first[0] != first[1]) == (10, True)
    assert first == [_asked_from_python(CORPUS / GEMM, **each) for each in launches]
    monkeypatch.setenv("AMDGCN_NO_CACHE", "1")
    assert first == [_asked_from_python(CORPUS / GEMM, **each) for each in launches]
    assert len(misses) == 10


def test_the_python_api_takes_the_results_of_a_report(cli, misses):
    (entry,) = json.loads(cli("report", "--json", CORPUS / GEMM).out)["kernels"]
    misses.clear()
    assert (amdgcn_tools.load(CORPUS / GEMM)[0].to_json(), misses) == (entry, [])


def test_counts_and_resources_from_python_leave_no_files(folder):
    amdgcn_tools.load(CORPUS / GEMM).require("loop.ds_read_b128 >= 16", "spills == 0")
    assert not folder.exists()


def test_only_the_changed_kernel_of_a_file_is_analysed(cli, write, misses):
    path = write(TARGET + "".join(f"k{n}:\n v_mov_b32 v{n}, 0\n s_endpgm\n" for n in (1, 2, 3)))
    cli("report", "--json", path)
    assert len(misses) == 3
    edit(path, "v2", "v9")
    assert cli("report", "--json", path) == cli("report", "--json", path, "--no-cache")
    assert len(misses) == 4


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("v_add_f32 v2, v1, v1", "v_add_f32 v2, v3, v3"),
        ("k:", "\nk:"),
        (".loc 1 2", ".loc 1 1"),
        ("942", "90a"),
    ],
)
@pytest.mark.parametrize("form", ["--json", "--details"])
def test_code_and_line_numbers_count(checked, faulty, form, old, new):
    before = checked("report", form, faulty)
    edit(faulty, old, new)
    assert checked("report", form, faulty) != before


@pytest.mark.parametrize("form", ["--json", "--details", "--csv"])
@pytest.mark.parametrize("ending", ["s_endpgm", "s_branch nowhere"])
def test_the_path_counts(cli, faulty, form, ending):
    edit(faulty, "s_endpgm", ending)
    assert cli("report", form, faulty) != (moved := cli("report", form, faulty.name))
    assert moved == cli("report", form, faulty.name, "--no-cache")


def test_the_call_that_inlined_a_line_counts(checked, faulty):
    edit(faulty, ".loc 1 2 0", ".loc 1 2 0 ; k.hip:2:0 @[ k.hip:7:1 ]")
    assert "called from k.hip:7" in checked("report", faulty).out
    edit(faulty, "k.hip:7", "k.hip:8")
    assert "called from k.hip:8" in checked("report", faulty).out


@pytest.mark.parametrize("command", ["report", "report --source", "hazards", "report --html -"])
def test_quoted_source_counts(checked, faulty, tmp_path, command):
    source, run = tmp_path / "k.hip", partial(checked, *command.split(), faulty)
    assert "x + x" in run().out
    edit(source, "x + x", "x * 2")
    assert "x * 2" in run().out
    os.utime(source, (0, faulty.stat().st_mtime + 3600))
    assert "changed after this build" in run().words
    source.unlink()
    assert "x * 2" not in run().out


def test_a_moved_source_counts(checked, faulty, tmp_path):
    (tmp_path / "moved").mkdir()
    moved = shutil.move(tmp_path / "k.hip", tmp_path / "moved" / "k.hip")
    assert "x + x" in checked("report", faulty, "-I", "moved").out
    edit(moved, "x + x", "x * 2")
    assert "x * 2" in checked("report", faulty, "-I", "moved").out


def test_the_terminal_and_the_current_folder_count(checked, faulty, monkeypatch):
    narrow, here = checked("report", faulty), checked("report", "--diagnostics", faulty)
    monkeypatch.setenv("COLUMNS", "200")
    assert checked("report", faulty) != narrow
    monkeypatch.chdir("..")
    assert checked("report", "--diagnostics", faulty) != here
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[" in checked("report", faulty).out


def test_a_callee_counts(checked, write):
    def status(instruction):
        path = write(TARGET + CALLER.format(instruction=instruction))
        return checked("check", path, "--forbid", "v_sin_f32").status

    assert (status("v_cos_f32 v0, v0"), status("v_sin_f32 v0, v0")) == (0, 1)


def test_side_files_launches_and_options_count(checked, tmp_path):
    entry = shutil.copytree(CORPUS / "vec_add-gfx950-t39", tmp_path / "entry")
    (side,), seen = entry.glob("*.amdgcn"), []

    def is_new(*flags):
        seen.append(checked("report", "--json", entry, *flags).out)
        return seen.count(seen[-1]) == 1

    assert is_new()
    side = side.with_suffix(".json")
    side.write_text(json.dumps(json.loads(side.read_text()) | {"shared": 32768}))
    assert is_new()
    for grid in (64, 4096):
        record = {"parameters": [], "constants": {}, "launches": [{"grid": [grid, 1, 1], "arguments": {}}]}
        side.with_suffix(".launches.json").write_text(json.dumps(record))
        assert is_new()
    side.with_suffix(".ttgir").unlink()
    checked("report", "--json", entry)
    assert is_new("--grid", "9")
    assert is_new("--lds", "1024")
    assert is_new("--gpu", "MI350X")
    for grid in (7, 8):
        (tmp_path / "amdgcn.toml").write_text(f"version = 1\n[[rules]]\ngrid = {grid}\n")
        assert is_new()


def test_a_thread_trace_file_counts(checked, write):
    path = write((CASES / "traces" / "stats.csv").read_text(), "stats.csv")
    before = checked("cycles", "--json", "--target", "gfx942", path)
    edit(path, "8,640,640", "8,960,960")
    assert checked("cycles", "--json", "--target", "gfx942", path) != before


def test_a_profilers_launches_count(checked, write):
    code = corpus_file("vec_add-gfx950-t39")
    sizes = ",".join(f"{kind}_Size_{axis}" for kind in ("Workgroup", "Grid") for axis in "XYZ")
    for workgroups in (64, 4096):
        trace = write(f"Kernel_Name,{sizes}\n{code.stem},256,1,1,{256 * workgroups},1,1\n", "trace.csv")
        (launch,) = checked("report", "--json", code, "--launches", trace).kernel["launches"]
        assert launch["grid"] == [workgroups, 1, 1]


def test_rules_count(checked, faulty, write):
    for limit, status in ((1, 0), (0, 1)):
        write(f'version = 1\n[[rules]]\nrequire = ["v_add_f32 <= {limit}"]\n', "amdgcn.toml")
        assert checked("check", faulty).status == status


def test_what_llvm_prints_counts(checked, write, monkeypatch):
    path = write(TARGET + "_Z1kv:\n s_endpgm\n")
    for name in ("older", "newer"):
        program = write(f"#!/bin/sh\necho '{name}()'\n", f"{name}/llvm-cxxfilt")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(program.parent))
        assert checked("report", "--json", path).kernel["demangled_name"] == f"{name}()"


def function():
    (only,) = read_text(TARGET + "k:\n s_nop 0\n s_endpgm\n", "k.s", ReadOptions())
    return only


def measured(kernel):
    trace, counts = kernel.function.trace, kernel.launch.counts
    return trace and trace.cycles, counts and counts.instructions


def test_a_thread_trace_and_the_counts_of_a_run_count(folder):
    view = kept(measured, Options(uses_cache=True))
    for n in (4, 8):
        traced = Kernel(replace(function(), trace=ThreadTrace((1, 1), (n, 4), None, True)))
        assert view(traced) == ((n, 4), None)
        plain = Kernel(function())
        counted = plain.at(replace(plain.launch, counts=RunCounts(1, {"k": [n, 1]}, {}, {}, {}, {})))
        assert view(counted) == (None, n + 1)
    assert len(entries(folder)) == 4


def test_a_closure_is_never_kept(folder):
    for n in (1, 2):
        assert kept(lambda _, n=n: n, Options(uses_cache=True))(Kernel(function())) == n
    assert not folder.exists()


def test_our_own_source_counts(faulty, tmp_path, folder):
    package = tmp_path / "installed" / "amdgcn_tools"
    shutil.copytree(ROOT / "amdgcn_tools", package)
    shutil.copytree(ROOT / "grammars", package / "grammars", dirs_exist_ok=True)
    command = [sys.executable, "-m", "amdgcn_tools", "cfg", "--json", faulty]
    run = partial(subprocess.check_output, command, cwd=package.parent, text=True)
    assert json.loads(run())["kernels"][0]["name"] == "k"
    assert entries(folder)
    edit(package / "gate" / "report.py", "identity.to_json() | keys", "identity.to_json() | {'name': 'new'}")
    assert json.loads(run())["kernels"][0]["name"] == "new"


def test_nothing_is_kept_if_our_source_was_edited_after_the_start(cli, faulty, folder, monkeypatch):
    monkeypatch.setattr(keys, "STARTED_NS", min(keys.program().stamps))
    assert cli("report", "--json", faulty).kernel
    assert not folder.exists()


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:50] + bytes([data[50] ^ 1]) + data[51:]],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(checked, faulty, folder, damage):
    before = checked("report", "--json", faulty)
    for entry in entries(folder):
        entry.write_bytes(damage(entry.read_bytes()))
    assert checked("report", "--json", faulty) == before


def test_an_entry_under_another_key_is_a_miss(folder):
    for key in (b"a" * 32, b"b" * 32):
        store.save(folder, key, key)
    shutil.copy(*entries(folder))
    assert (store.load(folder, b"a" * 32), store.load(folder, b"b" * 32)) == (b"a" * 32, None)


def test_a_cache_that_cannot_be_written_is_a_miss(cli, faulty, folder):
    folder.write_text("mine")
    assert cli("report", faulty) == cli("report", faulty, "--no-cache")
    assert folder.read_text() == "mine"


def test_a_number_too_large_for_a_key_is_a_miss(cli, write):
    path = write(TARGET + f"k:\n v_mov_b32 v0, {2**70}\n s_endpgm\n")
    assert cli("report", "--json", path) == cli("report", "--json", path, "--no-cache")


def test_only_the_named_records_are_made():
    data = records.encoded(
        Options(), [Options, ReadOptions, type(Options().given), type(Options().given.origin)]
    )
    with pytest.raises(records.UNDECODABLE):
        records.decoded(data, [ReadOptions])


def test_values_come_back_as_they_were():
    source = Source("a.hip", 1)
    source.callers = (Source("b.hip", 2),)
    value = [(3, 3.0, float("inf"), None, True), {1: [source]}]
    found = records.decoded(records.encoded(value, [Source]), [Source])
    assert repr(found) == repr(value)
    assert found[1][1][0].callers == source.callers


def test_eviction_takes_the_least_recently_used_and_only_our_own(folder, monkeypatch):
    monkeypatch.setattr(store, "MAX_FOLDER_BYTES", 3 * 4096)
    names = [bytes([0, n]) * 16 for n in range(4)]
    for key in names[:3]:
        store.save(folder, key, b"result")
    theirs = [entries(folder)[0].with_name(name) for name in ("notes.txt", "0" * 64, "my.amdgcn-result.bak")]
    for path in theirs:
        path.write_bytes(bytes(20_000))
    for age, path in enumerate([*theirs, *entries(folder)]):
        os.utime(path, (age, age))
    store.load(folder, names[0])
    store.save(folder, names[3], b"result")
    assert [store.load(folder, key) for key in names] == [b"result", None, b"result", b"result"]
    assert all(path.exists() for path in theirs)


def test_concurrent_runs_agree(cli, faulty, folder):
    command = [sys.executable, "-m", "amdgcn_tools", "report", "--json", faulty]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert {each.communicate()[0] for each in runs} == {cli("report", "--json", faulty, "--no-cache").out}
    assert len([each for each in folder.rglob("*") if each.is_file()]) == 2  # the result and the file


def test_workers_fill_the_cache_and_it_is_not_taken_for_input(cli, write, folder):
    for n in range(100):
        write(TARGET + f"k{n}:\n s_endpgm\n", f"{n}.s")
    first = cli("hazards", "--json", ".")
    assert len(entries(folder)) == 200
    assert first == cli("hazards", "--json", ".")


def test_it_can_be_switched_off(cli, faulty, folder, monkeypatch):
    cli("report", faulty, "--no-cache")
    monkeypatch.setenv("AMDGCN_NO_CACHE", "1")
    cli("report", faulty)
    assert not folder.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have another place")
def test_its_usual_place(tmp_path, monkeypatch):
    monkeypatch.delenv("AMDGCN_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "amdgcn-tools"
