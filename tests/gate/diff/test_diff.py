"""`amdgcn diff`. By their layouts, the Gluon GEMMs lose 24 cycles a read if plain, and 0 with XOR."""

import copy
import json
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amdgcn_tools import load
from amdgcn_tools.errors import InputError
from amdgcn_tools.gate.ci.markdown import diff_markdown
from amdgcn_tools.gate.diff.pairing import compare
from amdgcn_tools.gate.diff.snapshot import snapshot
from amdgcn_tools.gate.stored import stored_entries
from amdgcn_tools.questions.audit.document import AuditKeys

from support import CASES, CORPUS, SAMPLES, corpus_file, snippet

KPACK2, KPACK1 = corpus_file("gemm_f16_kp2_n16-gfx942-t39"), corpus_file("gemm_f16_kp1_n16-gfx942-t39")
XOR, PLAIN = corpus_file("gluon_gemm_xor-gfx942-t39"), corpus_file("gluon_gemm_plain-gfx942-t39")
VEC_ADD = corpus_file("vec_add-gfx942-t32")


@pytest.fixture
def gate(cli):
    return lambda old, new, *options: cli("diff", old, new, "--fail-on-regression", *options)


@pytest.fixture(scope="module")
def entry():
    return load(KPACK2)[0].to_json()


def document(*entries):
    return json.dumps({"schema": 1, "kernels": entries})


@pytest.fixture
def gate_entries(gate, write):
    """Compare two stored reports with these entries."""
    return lambda old, new: gate(
        write(document(*old), "old.json"), write(document(*new), "new.json"), "--json"
    )


def edited(entry, **sections):
    return entry | {key: entry[key] | value for key, value in sections.items()}


def statuses(run):
    return sorted(kernel["status"] for kernel in run.json["kernels"])


def test_kpack_2_to_1(cli, gate):
    run = gate(KPACK2, KPACK1)
    assert run.status == 1
    assert (
        "LDS reads in the main loop are narrower: 16 ds_read_b128 (128 bits) became 16 ds_read2st64_b64"
        in run.words
    )
    assert all(row in run.words for row in ("kpack 2 1", "src0.k_width 8 4", "loop.ds_read_b128 16 0"))
    assert cli("diff", KPACK2, KPACK1).status == 0
    assert "narrower" not in gate(KPACK1, KPACK2).out


def test_xor_to_plain(gate):
    run = gate(XOR, PLAIN)
    assert (run.status, run.out.count("REGRESSED")) == (1, 2)  # the conflicts, and the cycles that they cost
    assert (
        f"in the main loop rose from 0 to {16 * 24} cycles per iteration; the worst is 24 for ds_read_b128"
        in run.words
    )
    assert gate(PLAIN, XOR).status == 0


def test_conflicts_count_in_a_kernel_with_no_loop(gate):
    run = gate(CORPUS / "gluon_transpose_xor-gfx942-t39", CORPUS / "gluon_transpose_plain-gfx942-t39")
    assert (run.status, "LDS bank conflicts rose from" in run.words) == (1, True)


def test_new_spills(gate):
    run = gate(KPACK1, corpus_file("gemm_spill-gfx942-t39"))
    assert (run.status, "VGPR spills rose from 0 to 323" in run.words) == (1, True)


def test_lower_occupancy(gate):
    run = gate(KPACK1, corpus_file("gemm_lds_overflow-gfx942-t39"))
    assert (run.status, "occupancy fell from 2 to 0 waves per SIMD; it cannot launch" in run.words) == (
        1,
        True,
    )


@pytest.mark.parametrize(
    "path",
    [
        KPACK2,
        PLAIN,
        SAMPLES / "logs" / "amdgcn_multi-t39.log",
        CASES / "banks" / "data_dependent-gfx942.s",
        CASES / "text" / "hot_loop.s",
    ],
    ids=lambda path: path.name,
)
def test_a_build_passes_against_its_own_stored_report(cli, gate, tmp_path, path):
    assert cli("report", path, "--save", tmp_path / "base.json").status == 0
    run = gate(tmp_path / "base.json", path, "--json")
    assert (run.status, set(statuses(run))) == (0, {"unchanged"})


def test_renamed_registers_and_labels_are_no_change(gate, write):
    def moved_up(register):  # v0 holds the work-item id, so it and the ranges that follow on from it stay
        return re.sub(r"\d+", lambda n: str(int(n[0]) + 8 * (int(n[0]) >= first_moved)), register[0])

    # Both sides declare enough registers for the moved ones.
    original = re.sub(r"(next_free_vgpr|accum_offset|\.vgpr_count:) +\d+", r"\1 256", XOR.read_text())
    spanned = {
        n
        for low, high in re.findall(r"v\[(\d+):(\d+)\]", original)
        for n in range(int(low) + 1, int(high) + 1)
    }
    first_moved = min(set(range(2, 256)) - spanned)
    text = re.sub(r"\bv\d+\b|\bv\[\d+:\d+\]", moved_up, original)
    assert text != original
    write(XOR.with_suffix(".json").read_text(), "gluon_gemm.json")
    write(XOR.with_suffix(".json").read_text(), "old/gluon_gemm.json")
    old = write(original, "old/gluon_gemm.amdgcn")
    run = gate(old, write("\n\n" + text.replace(".LBB0_", ".LBB7_"), "gluon_gemm.amdgcn"))
    assert (run.status, run.out) == (0, "1 kernel: 1 unchanged\n")


B128, B64 = "ds_read_b128 v[0:3], v4", "ds_read_b64 v[0:1], v4"
WIDE_LOAD = "global_load_dwordx4 v[0:3], v[4:5], off"


@pytest.mark.parametrize(
    ("old", "new", "is_narrower"),
    [
        ([B128], [B64, B64], True),
        ([B128], ["ds_read2_b64 v[0:3], v4 offset1:8"], True),
        ([B128, B128], [B128, B64, B64], True),  # the widest stays
        ([B128], [B128, B64, B64], True),  # unrolled, and half of it narrower
        ([WIDE_LOAD], ["global_load_lds_dword v[4:5], off"] * 4, True),
        ([B128, B64], [B128, B64] * 2, False),  # unrolled
        ([B128, B64, B64], [B64, B64], False),  # an operand no longer passes through LDS
        ([B64, B64], [B128], False),
        ([WIDE_LOAD], ["buffer_load_dwordx4 v0, s[0:3], 0 offen lds"], False),
        ([WIDE_LOAD], [WIDE_LOAD, B64], False),
    ],
)
@pytest.mark.parametrize("end", ["s_cbranch_scc1 .Lloop", "s_nop 0"], ids=["loop", "no loop"])
def test_what_counts_as_narrower(gate, write, old, new, is_narrower, end):
    paths = [
        write(snippet("\n".join(["v_mov_b32 v4, 0", ".Lloop:", *body, end, "s_endpgm"]), "gfx950"), name)
        for name, body in (("old.s", old), ("new.s", new))
    ]
    assert ("are narrower" in gate(*paths).words) == is_narrower


def test_a_figure_that_turned_unknown_does_not_pass(gate, write):
    run = gate(KPACK2, write(KPACK2.read_text(), "gemm.amdgcn"))  # no gemm.json beside it
    assert (run.status, "turned unknown: LDS is allocated at launch" in run.words) == (2, True)


def test_a_main_loop_that_is_gone_does_not_pass(gate, write):
    looped = snippet(f".Lloop:\n{WIDE_LOAD}\ns_cbranch_scc1 .Lloop\ns_endpgm")
    run = gate(write(looped, "old.s"), write(snippet(f"{WIDE_LOAD}\ns_endpgm"), "new.s"))
    assert (run.status, "the main loop is gone" in run.words) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ((2, 2), (None, 1), 1),  # the bound proves it
        ((2, 2), (None, 4), 2),
        ((None, 4), (None, 2), 2),
        ((None, 4), (2, 2), 2),
        ((None, 2), (2, 2), 0),
        ((None, 2), (None, 2), 0),
        ((None, None), (None, None), 0),
    ],
)
def test_occupancy_with_bounds(gate_entries, entry, old, new, status):
    sides = (
        [edited(entry, occupancy={"waves_per_simd": waves, "at_most": bound})] for waves, bound in (old, new)
    )
    assert gate_entries(*sides).status == status


def with_src0(entry, **keys):
    return edited(entry, matrix_operands={"src0": entry["matrix_operands"]["src0"] | keys})


LOSSES = {
    "code": lambda entry: entry | dict.fromkeys(AuditKeys.__struct_fields__),
    "conflicts": lambda entry: entry | {"lds_accesses": None, "bank_conflicts": None},
    "resources": lambda entry: entry | {"resources": None, "occupancy": None, "launch": None},
    "figures": lambda entry: entry | {"figures": None},
    "source": lambda entry: with_src0(entry, source=None),
    "k_width": lambda entry: with_src0(entry, k_width=None),
    "lines": lambda entry: entry | {"problems": [{"line": 9, "message": "cut off"}]},
}


@pytest.mark.parametrize("loss", LOSSES)
def test_no_loss_of_knowledge_passes(gate_entries, entry, loss):
    run = gate_entries([entry], [LOSSES[loss](entry)])
    assert (run.status, statuses(run)) == (2, ["undecided"])


def test_added_and_removed(gate_entries, entry):
    other = entry | {"target": "gfx950"}
    added, removed = gate_entries([entry], [entry, other]), gate_entries([entry, other], [entry])
    assert (added.status, statuses(added)) == (0, ["added", "unchanged"])
    assert (removed.status, statuses(removed)) == (2, ["removed", "unchanged"])


def test_configurations_are_paired_in_any_order(gate_entries, entry):
    good = edited(entry, configuration={"num_warps": 8})
    bad = edited(entry, resources={"vgpr_spills": 9})
    assert gate_entries([good, bad], [bad, good]).status == 0
    swapped = [good | {"configuration": bad["configuration"]}, bad | {"configuration": good["configuration"]}]
    assert statuses(gate_entries([good, bad], swapped)) == ["changed", "regressed"]
    newer_triton = [edited(each, configuration={"new_option": 1}) for each in (bad, good)]
    assert statuses(gate_entries([good, bad], newer_triton)) == ["unchanged", "unchanged"]


def test_lookalikes_are_paired_by_elimination_or_called_ambiguous(gate_entries, entry):
    a, b, c, d = (edited(entry, resources={"vgpr_spills": count}) for count in range(4))
    assert statuses(gate_entries([a, b], [c, a])) == ["regressed", "unchanged"]
    run = gate_entries([a, b], [c, d])
    assert (run.status, statuses(run)) == (2, ["ambiguous"])


def test_lookalikes_are_paired_by_folder(gate, tmp_path):
    for side, entries in (("old", (XOR, PLAIN)), ("new", (PLAIN, XOR))):
        for folder, path in zip(("small", "large"), entries, strict=True):
            shutil.copytree(path.parent, tmp_path / side / folder)
    assert statuses(gate(tmp_path / "old", tmp_path / "new", "--json")) == ["changed", "regressed"]


def test_kernel_selects_from_a_stored_report_too(gate, write, entry):
    stored = write(document(entry, entry | {"name": "other"}), "base.json")
    assert [gate(stored, KPACK2, "--kernel", glob).status for glob in ("*", "gemm", "none")] == [2, 0, 2]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_report_as_people_save_it(gate, write, entry, encoding):
    text = json.dumps(json.loads(document(entry)), indent=2, sort_keys=True).replace("\n", "\r\n")
    assert gate(write(text.encode(encoding), "baseline"), KPACK2).status == 0


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")
@pytest.mark.parametrize("sides", ['<(cat "$1") - <"$2"', '- <(cat "$2") <"$1"'])
def test_sides_from_pipes(write, entry, sides):
    command = f'"$0" -m amdgcn_tools diff --lds 32768 --fail-on-regression {sides}'
    stored = write(document(entry), "base.json")
    done = subprocess.run(
        ["bash", "-c", command, sys.executable, stored, KPACK1], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, "are narrower" in done.stdout) == (1, "", True)


NO_CODE = {"instructions": 0, "mnemonics": {}, "memory": {}, "bytes_per_lane": {}, "matrix": []}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ('{"schema": 1, "kernels": [\n{"na', "base.json:2: it is not valid JSON, or it is cut off"),
        pytest.param("[" * 99999, "not valid JSON", id="deep"),
        ('{"shared": 32768}', "not a report"),
        ('{"schema": 2, "kernels": []}', "upgrade"),
        ('{"schema": 1, "kernels": []}', "no kernel"),
        ('{"schema": 1, "kernels": [], "errors": [{"file": "k.s", "message": "cut off"}]}', "k.s: cut off"),
        (document({"name": "k", "resources": {"vgprs": "9"}}), "kernels[0].resources.vgprs is damaged"),
        (document({"name": "k", "resources": {"vgprs": float("nan")}}), "got `float`"),
        (document({"name": "k", "cfg": {"blocks": 3}}), "missing required field `edges`"),
        (document({"name": "k", "mnemonics": {"s_nop": -1}}), "expected `int` >= 0"),
        (document({"name": "k", "loops": [], "main_loop": 0} | NO_CODE), "main_loop is not a place"),
        ('{"schema": "1", "kernels": []}', "base.json: schema is damaged"),
    ],
)
def test_a_bad_stored_report_gets_one_line(cli, write, text, cause):
    run = cli("diff", write(text, "base.json"), KPACK2)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err


def test_a_failed_run_leaves_the_old_baseline_whole(cli, write):
    baseline = write("old", "base.json")
    assert (cli("report", KPACK2, "missing.s", "--save", baseline).status, baseline.read_text()) == (2, "old")


def test_markdown(gate):
    text = gate(KPACK2, KPACK1, "--markdown", "-").out
    assert text.startswith("## amdgcn diff\n\n1 kernel: 1 regressed\n\n### `gemm gfx942`: regressed")
    assert "| `loop.ds_read_b128` | `16` | `0` |" in text


JUNK = st.sampled_from(
    [None, True, -1, 0, 1.5, 10**30, float("inf"), "", "x\ud800", [], [None], {}, {"a": None}]
)


@given(st.data())
def test_any_damage_gives_a_result_or_our_error(entry, data):
    damaged = node = copy.deepcopy(entry)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not node[key] or not isinstance(node[key], dict | list) or data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = data.draw(JUNK)
    try:
        old, new = ([*map(snapshot, stored_entries(document(each), "r.json"))] for each in (entry, damaged))
    except InputError as error:
        assert error.file == "r.json"
    else:
        assert diff_markdown(compare(old, new) + compare(new, old), []).encode().startswith(b"## amdgcn diff")


def test_more_unresolved_accesses_do_not_pass(gate_entries, entry):
    def with_unresolved(count):
        accesses = [
            each | {"conflict_cycles": None, "unknown": "why"} for each in entry["lds_accesses"][:count]
        ]
        totals = entry["bank_conflicts"]["kernel"] | {"cycles": None}
        partial = edited(entry, bank_conflicts={"kernel": totals})
        return [partial | {"lds_accesses": accesses}]

    assert gate_entries(with_unresolved(1), with_unresolved(1)).status == 0
    assert gate_entries(with_unresolved(1), with_unresolved(2)).status == 2
