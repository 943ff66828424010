"""Files as users keep them in their repositories. They are never made again: new formats get new files.

report-1.json is what `amdgcn report GOOD... --save` wrote in version 0.1.0, and
report-1-calls.json the same for the kernel `apply` of samples/clang/kernels-gfx942.s, and
report-1-unknown.json for tests/cases/faults/workgroup_id_modulo.s.
report-1-figures.json is what commit c9b8250 wrote for GOOD without GLUON.
"""

import json

import pytest
from jsonschema import validate

from amdgcn_tools.document.common import Identity
from amdgcn_tools.gate.diff.snapshot import snapshot
from amdgcn_tools.gate.report import report_schema, report_sections
from amdgcn_tools.gate.stored import stored_entries

from support import CASES, CORPUS, ROOT, SAMPLES

REPORT, RULES = (ROOT / "tests" / "compatibility" / name for name in ("report-1.json", "rules-1.toml"))
GEMM, GLUON = CORPUS / "gemm_f16_kp2_n16-gfx942-t39", CORPUS / "gluon_gemm_xor-gfx942-t39"
GOOD = [GEMM, GLUON, CORPUS / "guarded_call-gfx942-t39", CASES / "text" / "hot_loop.s"]
WORSE = [(GEMM, CORPUS / "gemm_f16_kp1_n16-gfx942-t39"), (GLUON, CORPUS / "gluon_gemm_plain-gfx942-t39")]
WITH_FIGURES = REPORT.with_name("report-1-figures.json")
SCHEMA = report_schema()


def keys(value, schema, path=""):
    """The paths of the keys in `value`. Those of maps, such as mnemonics, are data and are left out."""
    schema = schema.get("anyOf", [schema])[0]
    if "$ref" in schema:
        schema = SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]
    if isinstance(value, list):
        return {key for item in value for key in keys(item, schema["items"], path)}
    if not isinstance(value, dict) or "properties" not in schema:
        return {path}
    return {path}.union(
        *(keys(item, schema["properties"][key], f"{path}.{key}") for key, item in value.items())
    )


@pytest.mark.parametrize("path", sorted(REPORT.parent.glob("*.json")), ids=lambda path: path.name)
def test_a_stored_report_is_valid_and_opens_whole(path):
    """This fails if a record gains a key with no default."""
    document = json.loads(path.read_text())
    validate(document, SCHEMA)
    for entry, kept in zip(stored_entries(path.read_text(), path.name), document["kernels"], strict=True):
        records = [entry.read(Identity), *(entry.section(each.keys) for each in report_sections().values())]
        read = {key: value for each in records if each for key, value in each.to_json().items()}
        assert holds(json.loads(json.dumps(read)), kept)


def holds(read, kept):
    if isinstance(kept, dict):
        return all(holds(read[key], value) for key, value in kept.items())
    if isinstance(kept, list):
        return len(read) == len(kept) and all(map(holds, read, kept))
    return read == kept


@pytest.mark.parametrize("path", [REPORT, WITH_FIGURES], ids=lambda path: path.name)
def test_no_key_is_gone(cli, path):
    stored = keys(json.loads(path.read_text()), SCHEMA)
    assert ".kernels.matrix_operands.src0.k_width" in stored
    assert stored - keys(cli("report", *GOOD, "--json").json, SCHEMA) == set()


def test_a_report_with_figures_is_still_a_baseline(cli):
    options = ["--fail-on-regression", "--kernel", "gemm"]
    assert [cli("diff", WITH_FIGURES, build, *options).status for build in WORSE[0]] == [0, 1]


def test_the_first_release_left_callees_out_of_its_count_of_instructions():
    path = REPORT.with_name("report-1-calls.json")
    (entry,) = stored_entries(path.read_text(), path.name)
    found, own = snapshot(entry).figures["instructions"], json.loads(path.read_text())["kernels"][0]
    assert (found.value, found.at_least) == (None, own["instructions"])


@pytest.mark.parametrize(("good", "worse"), WORSE, ids=["kpack", "swizzle"])
def test_the_stored_report_is_still_a_baseline(cli, good, worse):
    options = ["--fail-on-regression", "--kernel", next(good.glob("*.amdgcn")).stem]
    assert [cli("diff", REPORT, build, *options).status for build in (good, worse)] == [0, 1]


def test_figures_that_were_overstated_do_not_fail_an_unchanged_kernel(cli, write):
    """`apply` calls through a pointer, and 0.1.0 gave it exact spills, scratch and LDS all the same."""
    baseline, hip = REPORT.with_name("report-1-calls.json"), SAMPLES / "clang" / "kernels-gfx942.s"
    options = ["--fail-on-regression", "--kernel", "*apply*"]
    assert cli("diff", baseline, hip, *options).status == 0
    edited = write(hip.read_text().replace("s_swappc_b64", "s_nop 0\ns_swappc_b64"))
    assert cli("diff", baseline, edited, *options).status == 2


def test_conflicts_that_a_baseline_could_not_tell_do_not_fail_an_unchanged_kernel(cli, write):
    baseline, path = REPORT.with_name("report-1-unknown.json"), CASES / "faults" / "workgroup_id_modulo.s"
    run = cli("diff", baseline, path, "--fail-on-regression")
    assert (run.status, "store the baseline again" in run.words) == (0, True)
    edited = write(path.read_text().replace("s_endpgm", "s_nop 0\ns_endpgm"))
    assert cli("diff", baseline, edited, "--fail-on-regression").status == 2


def test_a_new_side_that_lacks_figures_is_undecided(cli):
    assert cli("diff", GEMM, REPORT, "--fail-on-regression", "--kernel", "gemm").status == 2


def test_the_stored_rules_still_pass_and_fail(cli):
    assert cli("check", GEMM, GLUON, "--rules", RULES).status == 0
    for good, worse in WORSE:
        builds = [worse if each == good else each for each in (GEMM, GLUON)]
        assert cli("check", *builds, "--rules", RULES).status == 1
